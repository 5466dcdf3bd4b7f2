"""Time and memory of the commands on a messy CSV file, at two sizes a factor of ten apart.

Each measurement runs in a process of its own, after a warm-up on a tiny file, so that imports and
compilation are not counted. Memory is the rise in the process's peak resident size.

It also times `read_table` against pandas on a very wide file, and the whole `obtrees fit` process
against a random forest, on `$OBTREES_DATA/tables/bank.csv`. Needs Linux or macOS.

    python benchmarks/table_scaling.py [--rows 20000]
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import write_results
from sklearn.ensemble import RandomForestClassifier

from obtrees import cli, read_table

STEPS = ("read_table", "fit", "predict")


def write_table(path: Path, n_rows: int) -> None:
    """Write numbers, blanks, categories, dates and an id, with semicolons and decimal commas."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 10)).round(4)).add_prefix("size_")
    table["town"] = rng.choice(["Köln", "Bonn", "Trier", "Mainz"], n_rows)
    table["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, n_rows)
    table["ticket"] = [f"T-{i}" for i in range(n_rows)]
    signal = table["size_0"] * table["size_1"] + table["size_2"] + (table["town"] == "Bonn")
    table["label"] = np.where(signal + rng.normal(0, 0.3, n_rows) > 0, "yes", "no")
    table["size_3"] = table["size_3"].mask(rng.random(n_rows) < 0.1)
    table.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="?", index=False)


def run(step: str, file: Path) -> None:
    model, out = str(file.with_suffix(".json")), str(file.with_suffix(".out"))
    if step == "read_table":
        read_table(file, target="label")
        return
    arguments = {
        "fit": [str(file), "--target", "label", "--max-depth", "4", "--no-holdout", "--out", model],
        "predict": [model, str(file), "--proba", "--out", out],
    }
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        if cli.main([step, *arguments[step]]):
            raise RuntimeError(errors.getvalue())


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(step: str, warm_up: Path, file: Path) -> dict[str, float]:
    run(step, warm_up)
    start, before = time.process_time(), peak_megabytes()
    run(step, file)
    return {"cpu_seconds": time.process_time() - start, "megabytes": peak_megabytes() - before}


def wide_file(n_columns: int) -> pd.DataFrame:
    """Time both readers on 200 rows of numbers."""
    numbers = np.random.default_rng(0).normal(size=(200, n_columns))
    np.savetxt(
        file := io.BytesIO(),
        numbers,
        "%.6f",
        ",",
        header=",".join(f"c{i}" for i in range(n_columns)),
        comments="",
    )
    seconds = {}
    for name, read in {"pandas": pd.read_csv, "read_table": read_table}.items():
        start = time.process_time()
        read(io.BytesIO(file.getvalue()))
        seconds[name] = time.process_time() - start
    return pd.DataFrame(
        [{"columns": n_columns, **seconds, "ratio": seconds["read_table"] / seconds["pandas"]}]
    )


def whole_fit(file: Path, target: str) -> pd.DataFrame:
    """Time the whole `obtrees fit` process, with its kernels cached, beside a random forest's fit."""
    X = read_table(file, target=target)
    y = X.pop(target)
    X, start = pd.get_dummies(X), time.perf_counter()
    RandomForestClassifier(random_state=0).fit(X, y)
    forest = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "obtrees.cli", "fit", str(file), "--target", target]
        for _ in range(2):  # the first run may compile
            start = time.perf_counter()
            subprocess.run([*command, "--out", f"{folder}/tree.json"], check=True, capture_output=True)
            seconds = time.perf_counter() - start
    return pd.DataFrame(
        [{"file": file.name, "forest": forest, "obtrees fit": seconds, "ratio": seconds / forest}]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000, help="rows of the smaller file")
    parser.add_argument("--columns", type=int, default=20_000, help="columns of the wide file")
    bank = Path(os.environ.get("OBTREES_DATA", ""), "tables", "bank.csv")
    parser.add_argument("--file", type=Path, default=bank, help="the file for `obtrees fit`")
    parser.add_argument("--target", default="y", help="its target")
    options = parser.parse_args()
    sizes, measured = (options.rows, 10 * options.rows), []
    workers = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, workers:
        files = {n_rows: Path(folder, f"{n_rows}.csv") for n_rows in (200, *sizes)}
        workers.starmap(write_table, [(file, n_rows) for n_rows, file in files.items()], chunksize=len(files))
        for step in STEPS:
            for n_rows in sizes:
                cost = workers.apply(measure, (step, files[200], files[n_rows]))
                measured.append({"step": step, "rows": n_rows, **cost})
    results = pd.DataFrame(measured)
    smaller = results.groupby("step").transform("first")
    results["time_ratio"] = results["cpu_seconds"] / smaller["cpu_seconds"]
    results["memory_ratio"] = results["megabytes"] / smaller["megabytes"]
    write_results("table_scaling", results)
    others = {
        "table_wide": wide_file(options.columns),
        "table_command": whole_fit(options.file, options.target),
    }
    for name, table in others.items():
        write_results(name, table)
    for table in (results, *others.values()):
        print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
