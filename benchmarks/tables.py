"""Accuracy and size of `TAOClassifierCV` on real tables, beside tuned CART and logistic regression.

Every model is tuned inside each training fold, on the same encoding, and scored on the same held-out rows.
The tables are read from `$OBTREES_DATA/tables`.

    python benchmarks/tables.py [--only titanic penguins] [--jobs 2]
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import write_results
from joblib import Parallel, delayed
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from tqdm import tqdm

from obtrees import TAOClassifierCV, read_table
from obtrees.tables.encoding import fit_encoding

Table = tuple[pd.DataFrame, np.ndarray]


def from_file(name: str, target: str | int) -> Table:
    path = Path(os.environ["OBTREES_DATA"]) / "tables" / name
    table = read_table(path, target=target, header=isinstance(target, str))
    return table.drop(columns=table.attrs["target"]), table[table.attrs["target"]].to_numpy()


def cleveland() -> Table:
    X, severity = from_file("processed.cleveland.data", -1)
    return X, severity > 0


def noisy(n_rows: int, n_columns: int, n_informative: int) -> Table:
    """Two overlapping Gaussian classes among useless columns, a fifth of the labels drawn at random."""
    shape = {"n_informative": n_informative, "n_redundant": 0, "n_clusters_per_class": 1}
    X, y = make_classification(n_rows, n_columns, **shape, flip_y=0.2, random_state=0)
    return pd.DataFrame(X), y


AGAINST_CART: dict[str, Callable[[], Table]] = {
    "adult": lambda: from_file("adult.data", -1),
    "bank": lambda: from_file("bank.csv", "y"),
    "titanic": lambda: from_file("titanic.csv", "Survived"),
    "penguins": lambda: from_file("penguins.csv", "species"),
}
AGAINST_LOGISTIC: dict[str, Callable[[], Table]] = {
    "cleveland": cleveland,
    "noisy 200x10": lambda: noisy(200, 10, 5),
    "noisy 400x30": lambda: noisy(400, 30, 10),
}


def n_folds(y: np.ndarray) -> int:
    return 5 if len(y) <= 10_000 else 3


def tuned(kind: str, y: np.ndarray, seed: int) -> Any:
    if kind == "TAO":
        return TAOClassifierCV(random_state=seed)
    folds = StratifiedKFold(n_folds(y), shuffle=True, random_state=seed)
    if kind == "CART":
        grid = {"max_depth": [2, 3, 4, 6, 8, 10, 14], "min_samples_leaf": [1, 5, 20]}
        return GridSearchCV(DecisionTreeClassifier(random_state=seed), grid, cv=folds)
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return GridSearchCV(logistic, {"logisticregression__C": np.logspace(-3, 2, 6)}, cv=folds)


def measure(name: str, kind: str, table: Table, fold: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    X, y = table
    train, test = list(StratifiedKFold(n_folds(y), shuffle=True, random_state=0).split(X, y))[fold]
    X_train, X_test = X.iloc[train], X.iloc[test]
    if kind != "TAO":
        encoding = fit_encoding(X_train)
        X_train, X_test = encoding.transform(X_train), encoding.transform(X_test)
    start = time.process_time()
    model = tuned(kind, y[train], fold).fit(X_train, y[train])
    seconds = time.process_time() - start
    leaves = np.nan if kind == "logistic" else getattr(model, "best_estimator_", model).get_n_leaves()
    accuracy = 100 * model.score(X_test, y[test])
    return {"table": name, "model": kind, "accuracy": accuracy, "leaves": leaves, "cpu_seconds": seconds}


def verdicts(results: pd.DataFrame) -> dict[str, bool]:
    accuracy, leaves = results["accuracy"].unstack(), results["leaves"].unstack()
    lead = (accuracy["TAO"] - accuracy["CART"])[list(AGAINST_CART)]
    lag = (accuracy["logistic"] - accuracy["TAO"])[list(AGAINST_LOGISTIC)]
    return {
        "at most half a point below CART on each table": lead.min() >= -0.5,
        "above CART on average": lead.mean() > 0,
        "fewer leaves than CART on each table": (leaves["TAO"] < leaves["CART"])[list(AGAINST_CART)].all(),
        "within two points of logistic regression on each small noisy table": lag.max() <= 2,
    }


def main() -> None:
    loaders = AGAINST_CART | AGAINST_LOGISTIC
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=list(loaders), help="print these, and write nothing")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    tables = {name: loaders[name]() for name in options.only or loaders}
    jobs = [(name, kind, table) for name, table in tables.items() for kind in ("TAO", "CART", "logistic")]
    calls = [
        delayed(measure)(name, kind, (X, y), k) for name, kind, (X, y) in jobs for k in range(n_folds(y))
    ]
    rows = list(tqdm(Parallel(options.jobs, return_as="generator")(calls), total=len(calls), unit="fit"))
    folds = pd.DataFrame(rows).groupby(["table", "model"], sort=False)
    results = folds.mean().assign(standard_error=folds["accuracy"].sem()).round(2)
    print(results.to_string())
    if not options.only:
        write_results("tables", results.reset_index())
        for target, met in verdicts(results).items():
            print("met:   " if met else "MISSED:", target)


if __name__ == "__main__":
    main()
