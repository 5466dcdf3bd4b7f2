"""What the benchmark scripts share: their data sets, a measured fit, and the result files."""

import json
import shlex
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from obtrees import TAOClassifier
from obtrees.study.costs import cost
from obtrees.study.store import hardware, versions
from obtrees.tables.datasets import Split

Record = dict[str, Any]
RESULTS = Path(__file__).parent / "results"
SEEDS = (0, 1, 2)
DEPTHS = {"letter": 11, "pendigits": 8, "satimage": 6, "segment": 8, "connect4": 8, "mnist": 8}


def warm_up() -> None:
    """Compile the hard tree's kernels, or load them, so that no timing includes that."""
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = TAOClassifier(random_state=0).fit(X, X.sum(axis=1) > 0)
    model.predict(X.astype(np.float32))


def fastest(call: Callable[[], object], repeats: int = 5) -> float:
    """Return the least wall time of a call, from `repeats` runs of at least 20 ms each."""
    number = max(int(0.02 / timeit.timeit(call, number=1)), 1)
    return min(timeit.repeat(call, number=number, repeat=repeats)) / number


def fit_and_score(model: Any, data: Split) -> Record:
    """Fit on one thread, and return the processor time of that and the accuracy on the test rows."""
    warm_up()
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(data.X_train, data.y_train)
        seconds = time.process_time() - start
        return {"accuracy": 100 * np.mean(model.predict(data.X_test) == data.y_test), "fit_seconds": seconds}


def size_of(model: Any, X: Any) -> Record:
    """Return the size and cost of one of our trees, or of a scikit-learn tree or forest."""
    counted = cost(model, X[:2000])
    return {"leaves": counted.leaves, "nonzeros": counted.nonzeros, "multiply_adds": counted.multiply_adds}


def in_parallel(measure: Callable[..., list[Record]], jobs: Sequence[tuple[Any, ...]]) -> list[Record]:
    """Call `measure(*job)` for each job, with a process for each core, and join the records."""
    pool = joblib.Parallel(-1, return_as="generator", batch_size=1)
    found = pool(joblib.delayed(measure)(*job) for job in jobs)
    return [record for records in tqdm(found, total=len(jobs), unit="job") for record in records]


def write_results(name: str, rows: Iterable[Record] | pd.DataFrame, packages: Sequence[str] = ()) -> None:
    """Write results/NAME.csv, and note the command, versions and hardware in results/runs.json."""
    RESULTS.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.5g")
    file = RESULTS / "runs.json"
    runs = json.loads(file.read_text()) if file.exists() else {}
    runs[name] = {
        "command": shlex.join(["python", f"benchmarks/{Path(sys.argv[0]).name}", *sys.argv[1:]]),
        "versions": versions() | {package: version(package) for package in packages},
        "hardware": hardware(),
    }
    file.write_text(json.dumps(runs, indent=1, sort_keys=True) + "\n")
    print(f"Wrote benchmarks/results/{name}.csv")
