"""Time and memory of the commands on a messy CSV file, at two sizes a factor of ten apart.

Each measurement runs in a process of its own, after a warm-up on a tiny file, so that imports and
compilation are not counted. Memory is the rise in the process's peak resident size.
Needs Linux or macOS.

    python benchmarks/table_scaling.py [--rows 20000]
"""

import argparse
import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import write_results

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000, help="rows of the smaller file")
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
    print(results.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
