"""What the benchmark scripts share: their data sets, a measured fit, and the result files."""

import argparse
import json
import os
import shlex
import sys
import time
import timeit
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from obtrees import (
    SoftTreeClassifier,
    TAOBoostingClassifier,
    TAOClassifier,
    TAOForestClassifier,
    TAOForestRegressor,
    TAORegressor,
)
from obtrees.study.costs import cost
from obtrees.study.store import hardware, versions
from obtrees.tables.datasets import Split
from obtrees.tables.encoding import fit_encoding

Record = dict[str, Any]
RESULTS = Path(__file__).parent / "results"
SEEDS = (0, 1, 2)
DEPTHS = {"letter": 11, "pendigits": 8, "satimage": 6, "segment": 8, "connect4": 8, "mnist": 8}
FOREST = "random forest"
SUITES = {  # the name of each suite's result file, and its folder of tables
    "business": "business/classification",
    "everyday": "classification",
    "business_regression": "business/regression",
    "regression": "regression",
}


def command_line(description: str | None, *suites: str) -> argparse.ArgumentParser:
    """Return a parser with the options of the scripts that measure peers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--keep-peers",
        action="store_true",
        help="keep the stored rows of the peers, and fit only our models and those "
        "that their times are divided by",
    )
    if suites:
        parser.add_argument("--suites", nargs="+", choices=suites, default=suites, help="default: all")
    return parser


def table_names(suite: str) -> list[str]:
    """Return the tables of a suite, the largest file first."""
    folder = Path(os.environ["OBTREES_DATA"], SUITES[suite])
    if not (files := sorted(folder.glob("*.csv.gz"), key=lambda file: -file.stat().st_size)):
        raise FileNotFoundError(f"There is no .csv.gz table in {folder}.")
    return [file.name.removesuffix(".csv.gz") for file in files]


def load_table(suite: str, name: str) -> Split:
    """Return a suite's table as frames, on its fixed split."""
    table = pd.read_csv(Path(os.environ["OBTREES_DATA"], SUITES[suite], f"{name}.csv.gz"))
    train, y = table.pop("split") == "train", table.pop("target").to_numpy()
    return Split(table[train], table[~train], y[train], y[~train])


def encoded(data: Split) -> Split:
    """Return the table as the peers need it, with one-hot columns and blanks filled by medians."""
    encoding = fit_encoding(data.X_train)
    return Split(encoding.transform(data.X_train), encoding.transform(data.X_test), *data[2:])


def timed_fit(model: Any, data: Split, **arguments: Any) -> float:
    """Fit on one thread, and return the processor time."""
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(data.X_train, data.y_train, **arguments)
        return time.process_time() - start


def noisy_plane(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return normal columns and their noisy sum, on which a fit takes every step of training."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X.sum(axis=1) + rng.normal(size=n_rows)


@cache
def warm_up() -> None:
    """Compile the hard tree's kernels, or load them, so that no timing includes that."""
    X, y = noisy_plane(500, 5)
    for loss, rows in (("log_loss", X), ("zero_one", X.astype(np.float32))):  # each type has its own kernels
        TAOClassifier(loss=loss, random_state=0).fit(rows, np.digitize(y, [-1, 1])).predict(rows)


@cache
def warm_up_all() -> None:
    """Do the same for every other kind of model."""
    warm_up()
    X, y = noisy_plane(200, 60)
    for leaves in ("constant", "linear"):
        for tree, forest, target in (
            (TAOClassifier, TAOForestClassifier, y > 0),
            (TAORegressor, TAOForestRegressor, y),
        ):
            tree(leaves=leaves, alpha=1, random_state=0).fit(X, target).predict(X)
            forest(3, leaves=leaves, random_state=0).fit(X, target).predict(X)
    TAOBoostingClassifier(max_iter=5, random_state=0).fit(X, np.digitize(y, [-1, 1])).predict(X)
    SoftTreeClassifier(max_iter=1, weight_decay=0.1).fit(X, y > 0).predict(X)


def fastest(call: Callable[[], object], repeats: int = 5) -> float:
    """Return the least wall time of a call, from `repeats` runs of at least 20 ms each."""
    number = max(int(0.02 / timeit.timeit(call, number=1)), 1)
    return min(timeit.repeat(call, number=number, repeat=repeats)) / number


def fit_and_score(model: Any, data: Split) -> Record:
    """Fit on one thread, and return the processor time of that and the accuracy on the test rows."""
    warm_up()
    seconds = timed_fit(model, data)
    return {"accuracy": 100 * np.mean(model.predict(data.X_test) == data.y_test), "fit_seconds": seconds}


def class_scores(model: Any, X: Any, y: np.ndarray) -> Record:
    """Return the accuracy, the log loss, and the AUC of each class against the rest, weighted by its size."""
    proba, truth = model.predict_proba(X), y[:, None] == model.classes_
    present = truth.any(axis=0)
    return {
        "accuracy": 100 * np.mean(model.classes_[proba.argmax(axis=1)] == y),
        "auc": roc_auc_score(truth[:, present], proba[:, present], average="weighted"),
        "log_loss": -np.log(np.maximum((proba * truth).sum(axis=1), 1e-15)).mean(),
    }


def leaves_and_parameters(model: Any) -> Record:
    """Return a model's size, with NaN for a count that it does not offer."""
    leaves = model.get_n_leaves() if hasattr(model, "get_n_leaves") else np.nan
    return {"leaves": leaves, "parameters": n_parameters(model)}


def n_parameters(model: Any) -> float:
    """Count a peer as `n_parameters_` would: a weight and a threshold for a split, and what leaves hold."""
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "n_parameters_"):
        return model.n_parameters_
    if hasattr(model, "steps"):
        return np.size(model[-1].coef_) + np.size(model[-1].intercept_)
    if hasattr(model, "booster_"):
        return sum(3 * tree["num_leaves"] - 2 for tree in model.booster_.dump_model()["tree_info"])
    if isinstance(model, CatBoost):  # without its tables of levels
        return 2 * np.log2(model.model.get_tree_leaf_counts()).sum() + model.model.get_leaf_values().size
    if hasattr(model, "estimators_"):
        return sum(map(n_parameters, model.estimators_))
    if hasattr(model, "tree_"):
        return 2 * (model.tree_.n_leaves - 1) + model.tree_.n_leaves * max(model.tree_.max_n_classes - 1, 1)
    return np.nan


class CatBoost:
    """CatBoost with its defaults on one thread. It gets the raw table, and is told which columns are text."""

    def __init__(self, kind: Any, random_state: int) -> None:
        self.model = kind(random_seed=random_state, thread_count=1, verbose=False, allow_writing_files=False)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.text = list(X.select_dtypes(exclude="number"))
        self.model.fit(self._filled(X), y, cat_features=self.text)
        self.classes_ = np.unique(y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self._filled(X), thread_count=1).ravel()

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self._filled(X), thread_count=1)

    def _filled(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in self.text})


def size_of(model: Any, X: Any) -> Record:
    """Return the size and cost of one of our trees, or of a scikit-learn tree or forest."""
    counted = cost(model, X[:2000])
    return {"leaves": counted.leaves, "nonzeros": counted.nonzeros, "multiply_adds": counted.multiply_adds}


def in_parallel(measure: Callable[..., list[Record]], jobs: Sequence[tuple[Any, ...]]) -> list[Record]:
    """Call `measure(*job)` for each job, with a process for each core, and join the records."""
    pool = joblib.Parallel(-1, return_as="generator", batch_size=1)
    found = pool(joblib.delayed(measure)(*job) for job in jobs)
    return [record for records in tqdm(found, total=len(jobs), unit="job") for record in records]


def relative(rows: pd.DataFrame, measure: str, model: str, by: str = "table") -> pd.Series:
    """Return each row's measure over the mean of `model` on its table. The rows must be from one run."""
    return rows[measure] / rows[by].map(rows[rows["model"] == model].groupby(by)[measure].mean())


def stored_rows(name: str, models: Collection[str]) -> pd.DataFrame:
    """Return the rows of these models in results/NAME.csv. Their ratios are those of their own run."""
    if not models or not (file := RESULTS / f"{name}.csv").exists():
        return pd.DataFrame({"model": []})
    stored = pd.read_csv(file)
    return stored[stored["model"].isin(models)]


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
