"""Test R² and RMSE with default settings, on nine regression tables and the published splits of two."""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import (
    Record,
    encoded,
    everyday_table,
    in_parallel,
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

from obtrees import SoftTreeRegressor, TAOForestRegressor, TAORegressor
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
    "soft": SoftTreeRegressor,
    "TAO forest": TAOForestRegressor,
}
PEERS = {
    "CART, tuned": tuned_cart,
    "ridge": ridge,
    "random forest": partial(RandomForestRegressor, max_features=1 / 3),
    "LightGBM": partial(LGBMRegressor, n_jobs=1, verbose=-1),
    "obliquetree": ObliqueTree,
}
ON_PUBLISHED = "TAO", "TAO, linear leaves", "TAO forest", "random forest", "LightGBM"


def measure(table: str, split: int | None) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    if split is None:
        given = everyday_table("regression", table)
    else:
        arrays = np.load(Path(os.environ["OBTREES_DATA"], "regression", "published", f"{table}{split}.npz"))
        given = Split(
            arrays["X_train"], arrays["X_test"], arrays["y_train"].ravel(), arrays["y_test"].ravel()
        )
    records = []
    for name in OURS | PEERS if split is None else ON_PUBLISHED:
        data, model = given if name in OURS else encoded(given), (OURS | PEERS)[name](random_state=0)
        record = {"table": table, "split": split, "model": name, "fit_seconds": timed_fit(model, data)}
        pair = data.y_test, model.predict(data.X_test)
        leaves = model.get_n_leaves() if hasattr(model, "get_n_leaves") else np.nan
        records.append(
            record | {"r2": 100 * r2_score(*pair), "rmse": root_mean_squared_error(*pair), "leaves": leaves}
        )
    return records


if __name__ == "__main__":
    jobs = [(table, None) for table in table_names("regression")]
    jobs += [(table, split) for table in ("cpu_act", "abalone") for split in range(5)]
    write_results("regression", in_parallel(measure, jobs), ["lightgbm", "obliquetree"])
