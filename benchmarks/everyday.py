"""Accuracy, AUC, log loss, size and time on the business and everyday classification tables.

Every model has its default settings unless its name says otherwise. Ours get the tables as they are.
"""

import warnings
from functools import partial
from typing import Any

import pandas as pd
from catboost import CatBoostClassifier
from harness import (
    FOREST,
    SEEDS,
    CatBoost,
    Record,
    class_scores,
    command_line,
    encoded,
    fastest,
    in_parallel,
    leaves_and_parameters,
    load_table,
    relative,
    stored_rows,
    table_names,
    timed_fit,
    warm_up_all,
    write_results,
)
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from obtrees import SoftTreeClassifier, TAOBoostingClassifier, TAOClassifier, TAOForestClassifier


def tuned_cart(random_state: int) -> Any:
    return GridSearchCV(
        DecisionTreeClassifier(random_state=random_state), {"min_samples_leaf": [1, 3, 10, 30]}, cv=3
    )


def logistic(random_state: int) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, random_state=random_state))


SMALL_SUMS = {
    f"TAO sum, {n} parameters": partial(TAOBoostingClassifier, max_parameters=n) for n in (20, 60, 300)
}
OURS = {
    "TAO": TAOClassifier,
    "TAO, zero-one loss": partial(TAOClassifier, loss="zero_one"),
    "TAO, linear leaves": partial(TAOClassifier, leaves="linear"),
    "TAO, 8 leaves, 3 terms": partial(TAOClassifier, max_leaf_nodes=8, max_terms=3),
    "TAO forest": TAOForestClassifier,
    **SMALL_SUMS,
    "TAO sum": TAOBoostingClassifier,
    "soft": SoftTreeClassifier,
}
PEERS = {
    "CART, tuned": tuned_cart,
    "CART, 8 leaves": partial(DecisionTreeClassifier, max_leaf_nodes=8),
    "logistic regression": logistic,
    FOREST: RandomForestClassifier,
    "LightGBM": partial(LGBMClassifier, n_jobs=1, verbose=-1),
    "CatBoost": partial(CatBoost, CatBoostClassifier),
    # The default is 14 bags at a rate of 0.015, which takes hours on the tables of many classes.
    "EBM": partial(ExplainableBoostingClassifier, outer_bags=1, learning_rate=0.05, n_jobs=1),
}
MODELS = OURS | PEERS
# To keep the run short:
LEFT_OUT = {"business": ("soft", "EBM"), "everyday": ("CatBoost", "TAO, 8 leaves, 3 terms", *SMALL_SUMS)}


def measure(suite: str, table: str, names: list[str]) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    frames, records = load_table(suite, table), []
    arrays = encoded(frames)
    for name in names:
        data = frames if name in (*OURS, "CatBoost") else arrays
        for seed in SEEDS if name == "TAO" else SEEDS[:1]:  # one tree varies most from seed to seed
            model = MODELS[name](random_state=seed)
            record = {"table": table, "model": name, "seed": seed, "fit_seconds": timed_fit(model, data)}
            with threadpool_limits(1):
                record["predict_seconds"] = fastest(partial(model.predict, data.X_test), repeats=2)
                record |= class_scores(model, data.X_test, data.y_test)
            records.append(record | leaves_and_parameters(model))
    return records


def run(suite: str, keep_peers: bool) -> None:
    kept = stored_rows(suite, MODELS.keys() - {*OURS, FOREST} if keep_peers else ())
    names = [name for name in MODELS if name not in {*kept["model"], *LEFT_OUT[suite]}]
    rows = pd.DataFrame(in_parallel(measure, [(suite, table, names) for table in table_names(suite)]))
    rows["fit_ratio"] = relative(rows, "fit_seconds", FOREST)
    rows["predict_ratio"] = relative(rows, "predict_seconds", FOREST)
    write_results(suite, pd.concat([rows, kept]), ["lightgbm", "catboost", "interpret-core"])


if __name__ == "__main__":
    options = command_line(__doc__, "business", "everyday").parse_args()
    for suite in options.suites:
        run(suite, options.keep_peers)
