"""What a decision needs: monotone and stable models, Shapley values, rates with exposure, and ranges."""

import os
import time
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import (
    SEEDS,
    Record,
    class_scores,
    encoded,
    in_parallel,
    load_table,
    table_names,
    timed_fit,
    warm_up_all,
    write_results,
)
from lightgbm import LGBMRegressor
from sklearn.metrics import d2_tweedie_score

import obtrees
from obtrees.tables.datasets import Split

# The signs are those that a lender would expect, for the later of the two labels in the alphabet.
CREDIT = {
    "heloc": {"ExternalRiskEstimate": 1, "AverageMInFile": 1, "PercentTradesNeverDelq": 1}
    | {"NetFractionRevolvingBurden": -1, "NumInqLast6M": -1},
    "home_equity": {"DEBTINC": 1, "DELINQ": 1, "DEROG": 1, "NINQ": 1, "CLAGE": -1},
    "mortgage_denial": {"pirat": 1, "lvrat": 1, "chist": 1, "mhist": 1},
}
CLASSIFIERS = {
    "tree": obtrees.TAOClassifier,
    "8 leaves, 3 terms": partial(obtrees.TAOClassifier, max_leaf_nodes=8, max_terms=3),
    "forest": obtrees.TAOForestClassifier,
    "sum, 60 parameters": partial(obtrees.TAOBoostingClassifier, max_parameters=60),
    "sum": obtrees.TAOBoostingClassifier,
}
REGRESSORS = {"tree": obtrees.TAORegressor, "sum": obtrees.TAOBoostingRegressor}
lightgbm = partial(LGBMRegressor, n_jobs=1, verbose=-1)
Found = list[tuple[str, str, float]]  # the model, the measure and its value


def credit(table: str) -> Found:
    data, found = load_table("business", table), []
    for name, make in CLASSIFIERS.items():
        for measure, constraints in (("AUC", None), ("AUC with constraints", CREDIT[table])):
            model = make(monotonic_cst=constraints, random_state=0).fit(data.X_train, data.y_train)
            found.append((name, measure, class_scores(model, data.X_test, data.y_test)["auc"]))
    small = [CLASSIFIERS[name := "8 leaves, 3 terms"](random_state=seed) for seed in SEEDS]
    decisions = [model.fit(data.X_train, data.y_train).predict(data.X_test) for model in small]
    found.append((name, "decisions changed", np.mean([a != b for a, b in combinations(decisions, 2)])))
    card = CLASSIFIERS[name := "sum, 60 parameters"](random_state=0)
    fit_seconds, start = timed_fit(card, data), time.process_time()
    obtrees.shapley_values(card, data.X_train[:1000], background=data.X_train[-100:])
    return [*found, (name, "Shapley / fit", (time.process_time() - start) / fit_seconds)]


def counts(table: str) -> Found:
    X = pd.read_csv(Path(os.environ["OBTREES_DATA"], "business", "counts", f"{table}.csv.gz"))
    train, years = (X.pop("split") == "train").to_numpy(), X.pop("exposure").to_numpy()
    rate = X.pop("target").to_numpy() / years
    frames, found = Split(X[train], X[~train], rate[train], rate[~train]), []
    models: dict[str, Any] = {name: make(loss="poisson", random_state=0) for name, make in REGRESSORS.items()}
    for name, model in (models | {"LightGBM": lightgbm(objective="poisson")}).items():
        data = frames if name in REGRESSORS else encoded(frames)
        rates = model.fit(data.X_train, data.y_train, sample_weight=years[train]).predict(data.X_test)
        explained = d2_tweedie_score(data.y_test, rates, sample_weight=years[~train], power=1)
        found.append((name, "deviance explained", explained))
    return found


def ranges(suite: str, table: str) -> Found:
    data, levels = load_table(suite, table), [0.05, 0.95]
    models = {
        name: make(loss="quantile", quantile=levels, random_state=0) for name, make in REGRESSORS.items()
    }
    ends = {
        name: model.fit(data.X_train, data.y_train).predict(data.X_test).T for name, model in models.items()
    }
    X, X_test, y, y_test = encoded(data)
    ends["LightGBM"] = [
        lightgbm(objective="quantile", alpha=level).fit(X, y).predict(X_test) for level in levels
    ]
    found: Found = []
    for name, (low, high) in ends.items():
        found.append((name, "coverage", np.mean((low <= y_test) & (y_test <= high))))
        found.append((name, "width", np.mean(high - low) / y.std()))
    return found


def measure(topic: Any, *table: str) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    return [
        dict(zip(("table", "model", "measure", "value"), (table[-1], *row), strict=True))
        for row in topic(*table)
    ]


if __name__ == "__main__":
    jobs: list[tuple[Any, ...]] = [(credit, table) for table in CREDIT]
    jobs += [
        (ranges, suite, table)
        for suite in ("business_regression", "regression")
        for table in table_names(suite)
    ]
    jobs += [(counts, table) for table in ("australian_car", "doctor_visits")]
    write_results("decisions", in_parallel(measure, jobs), ["lightgbm"])
