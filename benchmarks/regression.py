"""Test R² and RMSE with default settings, on both regression suites and on two tables' published splits."""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from harness import (
    FOREST,
    SEEDS,
    CatBoost,
    Record,
    command_line,
    encoded,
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
from lightgbm import LGBMRegressor
from obliquetree import Regressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from obtrees import SoftTreeRegressor, TAOBoostingRegressor, TAOForestRegressor, TAORegressor
from obtrees.tables.datasets import Split


def tuned_cart(random_state: int) -> Any:
    return GridSearchCV(
        DecisionTreeRegressor(random_state=random_state), {"min_samples_leaf": [3, 10, 30, 100]}, cv=3
    )


def ridge(random_state: int) -> Any:
    return make_pipeline(StandardScaler(), RidgeCV())


class ObliqueTree:
    """obliquetree on standardised columns, with leaves of at least 20 rows."""

    def __init__(self, random_state: int) -> None:
        self.scaler, self.tree = (
            StandardScaler(),
            Regressor(min_samples_leaf=20, max_depth=10, random_state=random_state),
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.tree.fit(self.scaler.fit_transform(X), y.astype(float))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.tree.predict(self.scaler.transform(X))


OURS = {
    "TAO": TAORegressor,
    "TAO, linear leaves": partial(TAORegressor, leaves="linear"),
    "TAO forest": TAOForestRegressor,
    "TAO sum": TAOBoostingRegressor,
    "soft": SoftTreeRegressor,
}
PEERS = {
    "CART, tuned": tuned_cart,
    "ridge": ridge,
    FOREST: partial(RandomForestRegressor, max_features=1 / 3),
    "LightGBM": partial(LGBMRegressor, n_jobs=1, verbose=-1),
    "CatBoost": partial(CatBoost, CatBoostRegressor),
    "obliquetree": ObliqueTree,
}
MODELS = OURS | PEERS
LEFT_OUT = {"business_regression": ("soft", "obliquetree"), "regression": ()}  # to keep the run short
ON_PUBLISHED = "TAO", "TAO, linear leaves", FOREST, "LightGBM"


def published_split(table: str, split: int) -> Split:
    arrays = np.load(Path(os.environ["OBTREES_DATA"], "regression", "published", f"{table}{split}.npz"))
    return Split(arrays["X_train"], arrays["X_test"], arrays["y_train"].ravel(), arrays["y_test"].ravel())


def measure(suite: str, table: str, split: int | None, names: list[str]) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    given, records = load_table(suite, table) if split is None else published_split(table, split), []
    for name in names:
        data = given if name in (*OURS, "CatBoost") else encoded(given)
        for seed in SEEDS if name == "TAO" and split is None else SEEDS[:1]:
            model = MODELS[name](random_state=seed)
            record = {"table": table, "split": split, "model": name, "seed": seed}
            record["fit_seconds"] = timed_fit(model, data)
            pair = data.y_test, model.predict(data.X_test)
            record |= {"r2": 100 * r2_score(*pair), "rmse": root_mean_squared_error(*pair)}
            records.append(record | leaves_and_parameters(model))
    return records


def run(suite: str, keep_peers: bool) -> None:
    kept = stored_rows(suite, MODELS.keys() - {*OURS, FOREST} if keep_peers else ())
    names = [name for name in MODELS if name not in {*kept["model"], *LEFT_OUT[suite]}]
    jobs: list[tuple[Any, ...]] = [(suite, table, None, names) for table in table_names(suite)]
    if suite == "regression":
        fewer = [name for name in names if name in ON_PUBLISHED]
        jobs += [(suite, table, split, fewer) for table in ("cpu_act", "abalone") for split in range(5)]
    rows = pd.DataFrame(in_parallel(measure, jobs))
    rows["fit_ratio"] = relative(rows[rows["split"].isna()], "fit_seconds", FOREST)
    write_results(suite, pd.concat([rows, kept]), ["lightgbm", "catboost", "obliquetree"])


if __name__ == "__main__":
    options = command_line(__doc__, "business_regression", "regression").parse_args()
    for suite in options.suites:
        run(suite, options.keep_peers)
