"""What the benchmark scripts share: their data sets, a measured fit, and the result files."""

import json
import os
import shlex
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from obtrees import SoftTreeClassifier, TAOClassifier, TAORegressor
from obtrees.study.costs import cost
from obtrees.study.store import hardware, versions
from obtrees.tables.datasets import Split
from obtrees.tables.encoding import fit_encoding

Record = dict[str, Any]
RESULTS = Path(__file__).parent / "results"
SEEDS = (0, 1, 2)
DEPTHS = {"letter": 11, "pendigits": 8, "satimage": 6, "segment": 8, "connect4": 8, "mnist": 8}


def table_names(task: str) -> list[str]:
    """Return the everyday tables for "classification" or "regression", the largest file first."""
    files = Path(os.environ["OBTREES_DATA"], task).glob("*.csv.gz")
    return [file.name.removesuffix(".csv.gz") for file in sorted(files, key=lambda f: -f.stat().st_size)]


def everyday_table(task: str, name: str) -> Split:
    """Return an everyday table as frames, on its fixed split."""
    table = pd.read_csv(Path(os.environ["OBTREES_DATA"], task, f"{name}.csv.gz"))
    train, y = table.pop("split") == "train", table.pop("target").to_numpy()
    return Split(table[train], table[~train], y[train], y[~train])


def encoded(data: Split) -> Split:
    """Return the table as the peers need it, with one-hot columns and blanks filled by medians."""
    encoding = fit_encoding(data.X_train)
    return Split(encoding.transform(data.X_train), encoding.transform(data.X_test), *data[2:])


def timed_fit(model: Any, data: Split) -> float:
    """Fit on one thread, and return the processor time."""
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(data.X_train, data.y_train)
        return time.process_time() - start


@cache
def warm_up() -> None:
    """Compile the hard tree's kernels, or load them, so that no timing includes that."""
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = TAOClassifier(random_state=0).fit(X, X.sum(axis=1) > 0)
    model.predict(X.astype(np.float32))


@cache
def warm_up_all() -> None:
    """Do the same for every other kind of model."""
    warm_up()
    X = np.random.default_rng(0).normal(size=(200, 60))
    for leaves in ("constant", "linear"):
        TAOClassifier(loss="log_loss", leaves=leaves, alpha=1).fit(X, X[:, 0] > X[:, 1]).predict(X)
        TAORegressor(leaves=leaves, alpha=1).fit(X, X[:, 0]).predict(X)
    SoftTreeClassifier(max_iter=1, weight_decay=0.1).fit(X, X[:, 0] > 0).predict(X)


def fastest(call: Callable[[], object], repeats: int = 5) -> float:
    """Return the least wall time of a call, from `repeats` runs of at least 20 ms each."""
    number = max(int(0.02 / timeit.timeit(call, number=1)), 1)
    return min(timeit.repeat(call, number=number, repeat=repeats)) / number


def fit_and_score(model: Any, data: Split) -> Record:
    """Fit on one thread, and return the processor time of that and the accuracy on the test rows."""
    warm_up()
    seconds = timed_fit(model, data)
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
