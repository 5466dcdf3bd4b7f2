"""Run a model's exports on a table, in each engine."""

import os
import sqlite3

import duckdb
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

from obtrees import onnx_inputs, to_onnx, to_sql


def as_table(X):
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")


def sqlite_rows(X, query):
    database = sqlite3.connect(":memory:")
    as_table(X).to_sql("rows", database, index=False)
    return database.execute(query)


DUCKDB = duckdb.connect(config={"threads": 1})


def duckdb_rows(X, query):
    database = DUCKDB.cursor()
    database.register("rows", as_table(X))
    return database.execute(query)


def postgres_rows(X, query, setting="SELECT"):
    if not (address := os.environ.get("OBTREES_POSTGRES")):
        pytest.skip("no PostgreSQL server: set OBTREES_POSTGRES to a connection string, as .ci/run does")
    table, types = as_table(X), {"floating": "float8", "integer": "bigint", "boolean": "boolean"}
    types |= {"datetime": "timestamptz", "date": "date", "decimal": "numeric", "timedelta": "interval"}
    cells = [[None if pd.isna(cell) else cell for cell in table[name].tolist()] for name in table]
    kinds = [types.get(pd.api.types.infer_dtype(column), "text") for column in cells]
    names = [psycopg.sql.Identifier(name).as_string() for name in table]
    with psycopg.connect(address, options="-c timezone=UTC -c jit=off") as database:
        cursor = database.cursor()
        cursor.execute(f"CREATE TEMP TABLE rows ({', '.join(map(' '.join, zip(names, kinds, strict=True)))})")
        with cursor.copy("COPY rows FROM STDIN") as copy:
            for row in zip(*cells, strict=True):
                copy.write_row(row)
        return cursor.execute(setting).execute(query)


ENGINES = {"sqlite": sqlite_rows, "duckdb": duckdb_rows, "postgres": postgres_rows}


def queried(dialect, model, X, **options):
    cursor = ENGINES[dialect](X, to_sql(model, dialect=dialect, **options))
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


def run_onnx(model, X):
    exported, options = to_onnx(model), onnxruntime.SessionOptions()
    onnx.checker.check_model(exported, full_check=True)
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options).run(
        None, onnx_inputs(model, X)
    )
