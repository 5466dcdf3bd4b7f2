"""Accuracy, AUC, log loss, size and time on the 27 everyday classification tables, with default settings.

AUC is one class against the rest, weighted by class size. Our models get the tables as they are.
"""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import (
    RESULTS,
    Record,
    encoded,
    everyday_table,
    fastest,
    in_parallel,
    table_names,
    timed_fit,
    warm_up_all,
    write_results,
)
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from obtrees import SoftTreeClassifier, TAOClassifier, TAOForestClassifier


def tuned_cart(random_state: int) -> Any:
    return GridSearchCV(
        DecisionTreeClassifier(random_state=random_state), {"min_samples_leaf": [1, 3, 10, 30]}, cv=3
    )


def logistic(random_state: int) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, random_state=random_state))


OURS = {
    "TAO": TAOClassifier,
    "TAO, log loss": partial(TAOClassifier, loss="log_loss"),
    "TAO, log loss, linear leaves": partial(TAOClassifier, loss="log_loss", leaves="linear"),
    "TAO, log loss, 8 leaves, 3 terms": partial(
        TAOClassifier, loss="log_loss", max_leaf_nodes=8, max_terms=3
    ),
    "soft": SoftTreeClassifier,
    "TAO forest": TAOForestClassifier,
}
PEERS = {
    "CART, tuned": tuned_cart,
    "CART, 8 leaves": partial(DecisionTreeClassifier, max_leaf_nodes=8),
    "logistic regression": logistic,
    "random forest": RandomForestClassifier,
    "LightGBM": partial(LGBMClassifier, n_jobs=1, verbose=-1),
    # The default is 14 bags at a rate of 0.015, which takes hours on the tables of many classes.
    "EBM": partial(ExplainableBoostingClassifier, outer_bags=1, learning_rate=0.05, n_jobs=1),
}
REPEATED = "TAO", "TAO, log loss", "random forest"  # one tree varies most from seed to seed


def scores(model: Any, X: Any, y: np.ndarray) -> Record:
    proba, truth = model.predict_proba(X), y[:, None] == model.classes_
    present = truth.any(axis=0)
    return {
        "accuracy": 100 * np.mean(model.classes_[proba.argmax(axis=1)] == y),
        "auc": roc_auc_score(truth[:, present], proba[:, present], average="weighted"),
        "log_loss": -np.log(np.maximum((proba * truth).sum(axis=1), 1e-15)).mean(),
    }


def parameters(model: Any) -> float:
    """Count a forest's numbers: the weights and thresholds, and its leaves' nonzero probabilities."""
    if not isinstance(model, RandomForestClassifier):
        return getattr(model, "n_parameters_", np.nan)
    trees = [member.tree_ for member in model.estimators_]
    return sum(2 * (t.n_leaves - 1) + np.count_nonzero(t.value[t.children_left < 0]) for t in trees)


def measure(table: str, skipped: list[str]) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    frames, records = everyday_table("classification", table), []
    for name, make in (OURS | PEERS).items():
        data = frames if name in OURS else encoded(frames)
        for seed in range(0 if name in skipped else 3 if name in REPEATED else 1):
            model = make(random_state=seed)
            record = {"table": table, "model": name, "seed": seed, "fit_seconds": timed_fit(model, data)}
            with threadpool_limits(1):
                record["predict_seconds"] = fastest(partial(model.predict, data.X_test), repeats=2)
            leaves = model.get_n_leaves() if hasattr(model, "get_n_leaves") else np.nan
            records.append(
                record
                | scores(model, data.X_test, data.y_test)
                | {"leaves": leaves, "parameters": parameters(model)}
            )
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", nargs="+", default=[], help="models whose stored scores are kept, without times"
    )
    kept = parser.parse_args().keep
    rows = in_parallel(measure, [(table, kept) for table in table_names("classification")])
    if kept:
        stored = pd.read_csv(RESULTS / "everyday.csv").query("model in @kept")
        rows += stored.drop(columns=["fit_seconds", "predict_seconds"]).to_dict("records")
    write_results("everyday", rows, ["lightgbm", "interpret-core"])
