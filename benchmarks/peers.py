"""Accuracy, size and time of our trees and of the installable peers, on six data sets.

Each peer tries its settings on a fifth of the training rows, and is then fitted on all of them. Its
columns are standardised. Our hard trees have the zero-one loss. Our trees tune themselves, which counts
towards their fit time.
"""

import multiprocessing
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib
import numpy as np
import pandas as pd
from harness import (
    DEPTHS,
    FOREST,
    SEEDS,
    Record,
    command_line,
    fastest,
    fit_and_score,
    relative,
    size_of,
    stored_rows,
    write_results,
)
from rivals import PACKAGES, RIVALS
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from obtrees import SoftTreeClassifier, TAOClassifier, load_dataset
from obtrees.tables.datasets import Split

HIGH, NORMAL = "TAO, high effort", "TAO"
OURS = (HIGH, NORMAL, "soft")
SOFT_DEPTHS = {"letter": 8, "pendigits": 6, "satimage": 6, "segment": 6, "connect4": 6, "mnist": 8}
UNLIMITED = (*OURS, FOREST)


def rows_for(name: str, dataset: str, validating: bool) -> Split:
    X, X_test, y, y_test = load_dataset(dataset)
    classes = np.unique(y)
    y, y_test = np.searchsorted(classes, y), np.searchsorted(classes, y_test)
    if validating:
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    if name not in (*OURS, "CART", FOREST):
        # Pixels share one scale, which suits the peers better than a scale for each.
        scaler = StandardScaler(with_std=dataset != "mnist").fit(X)
        X, X_test = (scaler.transform(rows) / (255 if dataset == "mnist" else 1) for rows in (X, X_test))
    return Split(np.ascontiguousarray(X, np.float32), np.ascontiguousarray(X_test, np.float32), y, y_test)


def build(name: str, dataset: str, seed: int, settings: Record) -> Any:
    if name == "soft":
        return SoftTreeClassifier(max_depth=SOFT_DEPTHS[dataset], random_state=seed)
    if name in OURS:
        effort = "normal" if name == NORMAL else "high"
        return TAOClassifier(loss="zero_one", max_depth=DEPTHS[dataset], effort=effort, random_state=seed)
    return RIVALS[name](seed, SOFT_DEPTHS[dataset], **settings)


def prepare(name: str) -> None:
    """Get imports and compilation out of the way, on a few made-up rows."""
    warnings.simplefilter("ignore")
    X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
    fit_and_score(build(name, "satimage", 0, {}), Split(X, X, *2 * [(X[:, 0] > 0).astype(int)]))


def fit_once(name: str, dataset: str, seed: int, settings: Record, validating: bool) -> Record:
    data, model = rows_for(name, dataset, validating), build(name, dataset, seed, settings)
    record = fit_and_score(model, data)
    if validating:
        return record
    with threadpool_limits(1):
        seconds = fastest(lambda: model.predict(data.X_test), repeats=3)
    size = size_of(model, data.X_test) if name in OURS else model.size(data.X_test)
    return record | size | {"predict_microseconds": 1e6 * seconds / len(data.y_test)}


class Worker:
    """A process for one model, which is replaced if a fit outlasts the limit."""

    def __init__(self, name: str, limit: float) -> None:
        self.name, self.limit = name, None if name in UNLIMITED else limit
        self.pool: Any = None

    def fit(self, dataset: str, seed: int, settings: Record, validating: bool) -> Record | None:
        if self.pool is None:
            self.pool = multiprocessing.get_context("spawn").Pool(1)
            self.pool.apply(prepare, (self.name,))
        limit = self.limit and self.limit * (1 if validating else 2)
        try:
            return self.pool.apply_async(fit_once, (self.name, dataset, seed, settings, validating)).get(
                limit
            )
        except multiprocessing.TimeoutError:
            self.close()
            return None

    def close(self) -> None:
        if self.pool is not None:
            self.pool.terminate()
        self.pool = None


def tune(worker: Worker, dataset: str) -> Record | None:
    """Return the best of the settings tried before one ran out of time; None if the first did."""
    trials = RIVALS[worker.name].trials if worker.name in RIVALS else [{}]
    if len(trials) == 1:
        return trials[0]
    scores = []
    for settings in trials:
        if (record := worker.fit(dataset, 0, settings, validating=True)) is None:
            break
        scores.append(record["accuracy"])
    return trials[int(np.argmax(scores))] if scores else None


def measure(name: str, dataset: str, limit: float) -> Iterator[Record]:
    worker = Worker(name, limit)
    try:
        settings = tune(worker, dataset)
        is_slow = name == HIGH or (dataset == "mnist" and name != NORMAL)
        for seed in SEEDS[:1] if is_slow else SEEDS:
            record = None if settings is None else worker.fit(dataset, seed, settings, validating=False)
            labels = {"dataset": dataset, "model": name, "seed": seed, "settings": str(settings or "")}
            yield labels | {"limit_seconds": worker.limit} | (record or {})
            if record is None or record["fit_seconds"] > limit / 2:
                break
    finally:
        worker.close()


def main() -> None:
    parser = command_line(__doc__)
    limit = "seconds for a peer's trial, and twice that for its fit; any fit over half of it gets one seed"
    parser.add_argument("--limit", type=float, default=60, help=limit)
    options, everyone = parser.parse_args(), (*OURS, *RIVALS)
    kept = stored_rows("peers", {*everyone} - {*OURS, "CART", FOREST} if options.keep_peers else ())
    names = [name for name in everyone if name not in {*kept["model"]}]
    jobs = [(name, dataset) for dataset in reversed(DEPTHS) for name in names]
    with ThreadPoolExecutor(joblib.cpu_count()) as threads:
        found = threads.map(lambda job: list(measure(*job, options.limit)), jobs)
        rows = pd.DataFrame(row for records in tqdm(found, total=len(jobs), unit="model") for row in records)
    rows["fit_ratio"] = relative(rows, "fit_seconds", FOREST, by="dataset")
    rows["predict_ratio"] = relative(rows, "predict_microseconds", "CART", by="dataset")
    write_results("peers", pd.concat([rows, kept]), PACKAGES)


if __name__ == "__main__":
    main()
