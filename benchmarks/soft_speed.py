"""Time an epoch of soft-tree training: our fused step, our torch module, and neural-trees.

All three get the same rows, depth and batch size, and one thread. An epoch's time is the difference
between a long fit and a one-epoch fit, so that set-up costs count for nobody.

    python benchmarks/soft_speed.py
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from harness import write_results
from neural_trees import SoftDecisionTree
from threadpoolctl import threadpool_limits

from obtrees import SoftTreeClassifier, load_dataset
from obtrees.arrays import FloatArray
from obtrees.core.scaling import fit_scaling

# Data set, depth, batch size and rows. An epoch's time is proportional to its rows, so a sample will do.
CASES = [
    ("letter", 8, 256, 4096),
    ("letter", 8, 64, 2048),
    ("pendigits", 6, 256, 7168),
    ("satimage", 6, 128, 4096),
    ("mnist", 8, 256, 4096),
]


def plain_soft_tree(depth: int, epochs: int, **rest: Any) -> SoftTreeClassifier:
    """Build our soft tree without its validation run, whose fits are not the epochs that we time."""
    return SoftTreeClassifier(max_depth=depth, max_iter=epochs, weight_decay=0.0, **rest)


# How to build each, and the epochs that are timed: more where they are short.
TRAINERS: dict[str, tuple[Callable[..., Any], int]] = {
    "fused": (partial(plain_soft_tree, device="cpu"), 15),
    "torch": (partial(plain_soft_tree, device="cpu:0"), 4),
    "neural_trees": (
        lambda depth, epochs, **rest: SoftDecisionTree(depth=depth, max_epochs=epochs, **rest),
        2,
    ),
}


def epoch_seconds(trainer: str, X: FloatArray, y: Any, depth: int, batch_size: int, repeats: int) -> float:
    build, epochs = TRAINERS[trainer]

    def fit_seconds(n_epochs: int) -> float:
        model = build(depth, n_epochs, batch_size=batch_size, random_state=0)
        start = time.process_time()
        model.fit(X, y)
        return time.process_time() - start

    short = min(fit_seconds(1) for _ in range(repeats + 1))  # the first also compiles and warms up
    return (min(fit_seconds(1 + epochs) for _ in range(repeats)) - short) / epochs


def measure(name: str, depth: int, batch_size: int, n_rows: int, repeats: int) -> dict[str, Any]:
    X, _, y, _ = load_dataset(name)
    rows = np.random.default_rng(0).permutation(len(X))[:n_rows]
    X, y = fit_scaling(X).transform(X[rows]), y[rows]
    seconds = {
        f"{trainer}_s": epoch_seconds(trainer, X, y, depth, batch_size, repeats) for trainer in TRAINERS
    }
    speedups = {
        f"speedup_over_{t}": seconds[f"{t}_s"] / seconds["fused_s"] for t in ("torch", "neural_trees")
    }
    return {"dataset": name, "rows": len(X), "depth": depth, "batch_size": batch_size} | seconds | speedups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=2, help="fits per timing; the fastest counts")
    args = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        table = pd.DataFrame([measure(*case, args.repeats) for case in CASES])
    write_results("soft_speed", table, ["neural-trees"])
    print(table.to_string(index=False, float_format="%.4g"))


if __name__ == "__main__":
    main()
