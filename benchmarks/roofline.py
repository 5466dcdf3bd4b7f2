"""How near routing and the node solver come to one core's memory bandwidth and arithmetic rate.

The limits are measured here too: a dot product of two large vectors, and a product of two large matrices.
A kernel's bytes are those of the rows it must read, and its operations are the multiplications and additions
that its dense loops perform on them.
"""

from collections.abc import Iterator

import numpy as np
from harness import DEPTHS, Record, fastest, write_results
from threadpoolctl import threadpool_limits

from obtrees import TAOClassifier, load_dataset
from obtrees.core.routing import apply_tree
from obtrees.hard.solver import Surrogate, fit_split


def rates(kernel: str, dataset: str, dtype: str, seconds: float, n_bytes: float, flops: float) -> Record:
    measured = {"gigabytes_per_second": n_bytes / seconds / 1e9, "gigaflops": flops / seconds / 1e9}
    return {"kernel": kernel, "dataset": dataset, "precision": dtype} | measured


def limits() -> Iterator[Record]:
    a, b = np.ones((2, 2**26), dtype=np.float32)
    yield rates("memory limit", "", "float32", fastest(lambda: a @ b), a.nbytes + b.nbytes, np.nan)
    for dtype in ("float32", "float64"):
        square = np.ones((1500, 1500), dtype=dtype)
        yield rates("arithmetic limit", "", dtype, fastest(lambda m=square: m @ m), np.nan, 2 * 1500**3)


def kernels(dataset: str) -> Iterator[Record]:
    X, _, y, _ = load_dataset(dataset)
    model = TAOClassifier(loss="zero_one", max_depth=DEPTHS[dataset], random_state=0)
    model.fit(X[:16_000], y[:16_000])
    visits = model.tree_.depths[model.apply(X)].sum()
    seconds = fastest(lambda: apply_tree(model.tree_, X))
    yield rates("routing", dataset, "float64", seconds, X.nbytes, 2 * X.shape[1] * visits)

    # One Newton step at the root reads every row three times: for margins, gradient and line search.
    scaled, rows = model.scaling_.transform(X), np.arange(len(X))
    signed = np.where(y < np.unique(y)[len(model.classes_) // 2], 1, -1).astype(np.float32)
    how = Surrogate(0.1, 1.0, max_steps=1)
    seconds = fastest(lambda: fit_split(scaled, rows, signed, np.zeros(X.shape[1] + 1, np.float32), how))
    yield rates("node solver", dataset, "float32", seconds, 3 * scaled.nbytes, 3 * 2 * scaled.size)


if __name__ == "__main__":
    with threadpool_limits(1):
        write_results("roofline", [*limits(), *kernels("letter"), *kernels("mnist")])
