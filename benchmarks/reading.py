"""Time counterfactuals on the depth-11 Letter tree, and check its exports on every test row.

PostgreSQL is included if OBTREES_POSTGRES holds a connection string.
"""

import argparse
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from typing import Any

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
from harness import write_results

from obtrees import SoftTreeClassifier, TAOClassifier, counterfactual, load_dataset, to_onnx, to_sql
from obtrees.export.onnx import onnx_inputs

Record = tuple[str, str, float]


def time_counterfactuals(model: TAOClassifier, X: np.ndarray, case: str, **options: Any) -> Iterator[Record]:
    """Ask each row for a random class other than its own."""
    rng, seconds, reached = np.random.default_rng(0), [], []
    for row, label in zip(X, model.predict(X), strict=True):
        target = rng.choice(model.classes_[model.classes_ != label])
        start = time.perf_counter()
        found = counterfactual(model, row, target, **options)
        seconds.append(time.perf_counter() - start)
        reached.append(found is not None and model.predict(found.row[None])[0] == target)
    yield case, "rows", len(X)
    yield case, "share predicted as the target", float(np.mean(reached))
    yield case, "median seconds", float(np.median(seconds))
    yield case, "longest seconds", max(seconds)


def in_onnxruntime(model: Any, X: np.ndarray) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString(), options)
    return session.run(None, onnx_inputs(model, X))[0].tolist()


def in_sqlite(model: Any, X: np.ndarray) -> list[Any]:
    database = sqlite3.connect(":memory:")
    pd.DataFrame(X).add_prefix("x").to_sql("rows", database)
    return [label for (label,) in database.execute(to_sql(model))]


def in_duckdb(model: Any, X: np.ndarray) -> list[Any]:
    database = duckdb.connect(config={"threads": 1})
    database.register("rows", pd.DataFrame(X).add_prefix("x"))
    return [label for (label,) in database.execute(to_sql(model)).fetchall()]


def in_postgres(model: Any, X: np.ndarray) -> list[Any]:
    with psycopg.connect(os.environ["OBTREES_POSTGRES"]) as database, database.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE rows ({', '.join(f'x{j} float8' for j in range(X.shape[1]))})")
        with cursor.copy("COPY rows FROM STDIN") as copy:
            for row in X.tolist():
                copy.write_row(row)
        return [label for (label,) in cursor.execute(to_sql(model, dialect="postgres"))]


def check_export(model: Any, X: np.ndarray, case: str, run: Callable[..., list[Any]]) -> Iterator[Record]:
    start = time.perf_counter()
    labels = run(model, X)
    yield case, "seconds to export, load and predict", time.perf_counter() - start
    yield case, "rows", len(X)
    yield case, "labels equal to predict", int((np.array(labels) == model.predict(X)).sum())


def measure(n_rows: int) -> Iterator[Record]:
    X_train, X_test, y_train, _ = load_dataset("letter")
    hard = TAOClassifier(loss="zero_one", max_depth=11, random_state=0).fit(X_train, y_train)
    yield "hard tree", "leaves", hard.get_n_leaves()
    yield from time_counterfactuals(hard, X_test[:n_rows], "counterfactual", whole=False)
    yield from time_counterfactuals(
        hard, X_test[:n_rows], "counterfactual, whole and in range", whole=True, bounds="training"
    )
    engines = {"onnxruntime": in_onnxruntime, "SQLite": in_sqlite, "DuckDB": in_duckdb}
    if os.environ.get("OBTREES_POSTGRES"):
        engines["PostgreSQL"] = in_postgres
    for engine, run in engines.items():
        yield from check_export(hard, X_test, f"hard tree in {engine}", run)
    soft = SoftTreeClassifier(max_depth=8, max_iter=10, weight_decay=0.0, random_state=0).fit(
        X_train, y_train
    )
    yield from check_export(soft, X_test, "soft tree in onnxruntime", in_onnxruntime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100, help="test rows to find counterfactuals for")
    options = parser.parse_args()
    results = pd.DataFrame(measure(options.rows), columns=["case", "measure", "value"])
    print(results.to_string(index=False, float_format="{:.4g}".format))
    write_results("reading", results, ["onnxruntime", "duckdb"])


if __name__ == "__main__":
    main()
