"""Zero-one TAO against CART, with every other setting at its default, then with three terms at depth 4.

It runs on ten benchmark sets, and on made-up sets where thresholds on single columns decide the label.
"""

from collections.abc import Callable

import numpy as np
from harness import SEEDS, Record, fit_and_score, in_parallel, size_of, write_results
from sklearn.tree import DecisionTreeClassifier

from obtrees import TAOClassifier, load_dataset
from obtrees.tables.datasets import Split

REAL = ["letter", "pendigits", "satimage", "segment", "connect4"]
REAL += ["optdigits", "spambase", "magic", "dry_bean", "covertype_50k"]
FEW_TERMS = ["letter", "pendigits", "satimage", "magic"]


def heavy_tails(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Two of twenty Cauchy columns decide, and one class has 0.2% of the rows."""
    X = rng.standard_cauchy((n_rows, 20))
    return X, np.where(X[:, 7] > np.tan(np.pi * 0.498), 2, X[:, 3] > 0.5)


def rules(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """A rule of five thresholds on twelve skewed columns."""
    X = rng.lognormal(size=(n_rows, 12))
    low = np.where(X[:, 1] > 2, 0, 1 + (X[:, 2] > 0.7))
    return X, np.where(X[:, 0] < 1, low, 3 * ((X[:, 3] > 0.5) & (X[:, 4] < 3)))


def noisy_rules(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The same, with a tenth of the labels drawn at random."""
    X, y = rules(rng, n_rows)
    return X, np.where(rng.random(n_rows) < 0.1, rng.integers(4, size=n_rows), y)


def checkerboard(rng: np.random.Generator, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Three by three squares, in two of four columns."""
    X = rng.uniform(0, 3, (n_rows, 4))
    return X, X[:, :2].astype(int).sum(axis=1) % 2


MADE_UP: dict[str, Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]] = {
    make.__name__: make for make in (heavy_tails, rules, noisy_rules, checkerboard)
}


def load(dataset: str) -> Split:
    if dataset not in MADE_UP:
        return load_dataset(dataset)
    X, y = MADE_UP[dataset](np.random.default_rng(0), 30_000)
    return Split(X[:10_000], X[10_000:], y[:10_000], y[10_000:])


def measure(case: str, dataset: str, seed: int) -> list[Record]:
    data, (depth, terms) = load(dataset), (None, None) if case == "defaults" else (4, 3)
    models = {
        "TAO": TAOClassifier(loss="zero_one", max_depth=depth, max_terms=terms, random_state=seed),
        "CART": DecisionTreeClassifier(max_depth=depth, random_state=seed),
    }
    labels = {"case": case, "dataset": dataset, "made_up": dataset in MADE_UP, "seed": seed}
    return [
        labels | {"model": name} | fit_and_score(model, data) | size_of(model, data.X_test)
        for name, model in models.items()
    ]


if __name__ == "__main__":
    cases = [("defaults", name) for name in (*REAL, *MADE_UP)] + [("few terms", name) for name in FEW_TERMS]
    write_results("defaults", in_parallel(measure, [(*case, seed) for case in cases for seed in SEEDS]))
