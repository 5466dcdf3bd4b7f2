"""The hard tree's speed and memory, each as a ratio to something measured beside it. Needs Linux.

Run it on an idle machine. Times are wall times, on one thread unless the row says otherwise.
A single classification tree has the zero-one loss, except at the first fit, which has every default.
"""

import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import DEPTHS, Record, fastest, noisy_plane, warm_up, warm_up_all, write_results
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from obtrees import TAOBoostingRegressor, TAOClassifier, TAOForestClassifier, TAORegressor, load_dataset
from obtrees.hard.problem import Problem
from obtrees.hard.starts import random_start
from obtrees.hard.tao import sweep

zero_one_tree = partial(TAOClassifier, loss="zero_one", random_state=0)


def ratio(measure: str, dataset: str, unit: str, ours: float, other: float) -> Record:
    record = {"measure": measure, "dataset": dataset, "unit": unit, "ours": ours, "other": other}
    print(record | {"ratio": ours / other}, flush=True)
    return record | {"ratio": ours / other}


def seconds(call: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def fit_and_predict(dataset: str, repeats: int) -> Iterator[Record]:
    X, X_test, y, _ = load_dataset(dataset)
    tree = zero_one_tree(max_depth=DEPTHS[dataset])
    models = [tree, RandomForestClassifier(100, random_state=0)]
    if dataset == "mnist":
        models.append(zero_one_tree(max_depth=DEPTHS[dataset], n_jobs=2))
    ours, forest, *threaded = np.min([[seconds(m.fit, X, y) for m in models] for _ in range(repeats)], axis=0)
    yield ratio("fit / random forest", dataset, "s", ours, forest)
    if threaded:
        yield ratio("fit on two threads / on one", dataset, "s", threaded[0], ours)
    cart = DecisionTreeClassifier(random_state=0).fit(X, y)
    for name, rows in {"predict all test rows / CART": X_test, "predict one row / CART": X_test[:1]}.items():
        rows = np.ascontiguousarray(rows, dtype=np.float32)
        times = [1e6 * fastest(partial(model.predict, rows), repeats=15) for model in (tree, cart)]
        yield ratio(name, dataset, "µs", *times)


def forest_threads() -> Record:
    X, _, y, _ = load_dataset("letter")
    two, one = (seconds(TAOForestClassifier(n_jobs=n, random_state=0).fit, X, y) for n in (2, 1))
    return ratio("forest on two threads / on one", "letter", "s", two, one)


def clusters(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return 20 columns, with a normal cluster for each class."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    return rng.normal(size=(n_classes, 20))[y] + rng.normal(size=(n_rows, 20)), y


def many_classes(n_rows: int, n_classes: int, model: Any) -> tuple[float, float]:
    """Return the time of a fit, and the whole process's peak memory."""
    warm_up()
    with threadpool_limits(1):
        return seconds(model.fit, *clusters(n_rows, n_classes)), resident_megabytes("VmHWM")


def forest_memory(n_rows: int, n_classes: int) -> tuple[float, float]:
    """Return the whole process's peak memory after a default forest's fit, and its memory before."""
    warm_up()
    before = resident_megabytes("VmRSS")
    return many_classes(n_rows, n_classes, TAOForestClassifier(random_state=0))[1], before


def regression_fit(n_rows: int, model: Any) -> tuple[float, float]:
    """Return the time of a regressor's fit, and the rise in the peak memory."""
    warm_up_all()
    before, (X, y) = resident_megabytes("VmRSS"), make_friedman1(n_rows, noise=1, random_state=0)
    with threadpool_limits(1):
        return seconds(model.fit, X, y), resident_megabytes("VmHWM") - before


def in_two_processes(
    title: str, dataset: str, call: Callable[..., Any], *cases: tuple[Any, ...]
) -> Iterator[Record]:
    times, peaks = zip(*(in_new_process(call, *case) for case in cases), strict=True)
    yield ratio(f"fit / {title}", dataset, "s", *times)
    yield ratio(f"peak memory / {title}", dataset, "MiB", *peaks)


def made_up(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return 50 normal columns, and ten classes given by a small random network."""
    rng = np.random.default_rng(0)
    first, second = rng.standard_normal((50, 20), np.float32), rng.standard_normal((20, 10), np.float32)
    X = rng.standard_normal((n_rows, 50), np.float32)
    return X, (np.tanh(X @ first / 4) @ second).argmax(axis=1)


def sweep_seconds(n_rows: int) -> float:
    """Time the first three sweeps of a complete tree of depth 10."""
    problem = Problem(*made_up(n_rows), np.ones(n_rows), n_classes=10, alpha=0.1)
    start = random_start(problem, 10, np.random.default_rng(0))

    def three_sweeps() -> None:
        sweep(problem, sweep(problem, sweep(problem, start)))

    return min(seconds(three_sweeps) for _ in range(2)) / 3


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def peak_memory(folder: str, depth: int) -> tuple[float, float]:
    """Return the peak of a fit above that of the imports, the data included, and the data's own size."""
    warm_up()
    before = resident_megabytes("VmRSS")
    X, y = np.load(f"{folder}/X.npy"), np.load(f"{folder}/y.npy")
    with threadpool_limits(1):
        zero_one_tree(max_depth=depth).fit(X, y)
    return resident_megabytes("VmHWM") - before, X.nbytes / 2**20


def in_new_process(call: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(call, arguments)


def memory(dataset: str, X: np.ndarray, y: np.ndarray, depth: int) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X.astype(np.float32))
        np.save(f"{folder}/y.npy", y)
        return ratio(
            "peak memory / float32 data", dataset, "MiB", *in_new_process(peak_memory, folder, depth)
        )


def first_fit() -> float:
    X, y = noisy_plane(500, 5)
    return seconds(TAOClassifier(random_state=0).fit, X, y > 0)


def compilation() -> Record:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        cold, warm = (in_new_process(first_fit) for _ in range(2))
    return ratio("first fit ever / first fit of a later process", "500 × 5", "s", cold, warm)


def measure() -> Iterator[Record]:
    yield from fit_and_predict("letter", repeats=3)
    yield from fit_and_predict("mnist", repeats=1)
    yield forest_threads()
    cases = [(6000, 300, model) for model in (zero_one_tree(), RandomForestClassifier(random_state=0))]
    yield from in_two_processes("random forest", "300 classes", many_classes, *cases)
    peaks = in_new_process(forest_memory, 5000, 1000)
    yield ratio("forest's peak memory / before the fit", "1,000 classes", "MiB", *peaks)
    models = {"tree": TAORegressor(random_state=0), "sum": TAOBoostingRegressor(max_iter=200, random_state=0)}
    for name, model in models.items():
        cases = [(n_rows, model) for n_rows in (50_000, 5_000)]
        yield from in_two_processes("a tenth of the rows", f"{name}, 50,000 × 10", regression_fit, *cases)
    large, small = sweep_seconds(200_000), sweep_seconds(20_000)
    yield ratio("sweep / sweep on a tenth of the rows", "200,000 × 50", "s", large, small)
    yield memory("mnist", *load_dataset("mnist")[::2], DEPTHS["mnist"])
    yield compilation()


if __name__ == "__main__":
    warm_up_all()
    with threadpool_limits(1):
        write_results("speed", list(measure()))
