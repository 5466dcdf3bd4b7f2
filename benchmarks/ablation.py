"""What each piece of training is worth: the default tree against the same with one piece switched off.

It is for choosing defaults, so it scores a quarter of the training rows and never sees a test row.
"""

import warnings
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import (
    DEPTHS,
    SEEDS,
    SUITES,
    Record,
    class_scores,
    in_parallel,
    leaves_and_parameters,
    load_table,
    table_names,
    timed_fit,
    warm_up_all,
    write_results,
)
from sklearn.model_selection import train_test_split

from obtrees import TAOClassifier, TAORegressor, load_dataset
from obtrees.hard.refinement import Jitter
from obtrees.hard.tao import descend
from obtrees.hard.training import _best_on
from obtrees.tables.datasets import Split

ZERO_ONE = "letter", "pendigits", "satimage"
MOST_ROWS = 3000  # to train on, for a suite's table


def best_unless_single_columns(path: list[Any], n_cases: np.ndarray) -> Any:
    """Choose as usual, but make a tree of single columns lose to any oblique tree."""
    best = _best_on(path, n_cases)
    return best._replace(losses=best.losses + 1e9) if best.plan.max_terms == 1 else best


NO_COPIES = partial(Jitter, most_copies=0)
# What each variant replaces in obtrees. `patch` raises if a name is gone.
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no teacher": {"hard.training._best_teacher": lambda *_: None},
    "no refinement": {"hard.starts.refine": lambda problem, tree, *_, **__: tree},
    "no jitter": {"hard.refinement.Jitter": NO_COPIES, "hard.distillation.Jitter": NO_COPIES},
    "never single columns only": {"hard.training._best_on": best_unless_single_columns},
    "no shrinkage": {"hard.training._STRENGTHS": (0.0,), "hard.training._LEAST_STRENGTH": 0},
    "no evidence term": {"core.shrinkage._evidence": lambda tree: tree.support},
    "one round of search": {"hard.starts._MOST_ROUNDS": 1},
    "plain sweeps": {"hard.training.descend": lambda rows, tree, most, _: descend(rows, tree, most, "plain")},
}


def validation_split(suite: str, table: str) -> Split:
    given = load_dataset(table) if suite == "zero_one" else load_table(suite, table)
    X, X_held, y, y_held = train_test_split(given.X_train, given.y_train, test_size=0.25, random_state=0)
    kept = slice(None if suite == "zero_one" else MOST_ROWS)
    return Split(X[kept], X_held, y[kept], y_held)


def build(suite: str, table: str, seed: int) -> Any:
    if suite == "zero_one":
        return TAOClassifier(loss="zero_one", max_depth=DEPTHS[table], random_state=seed)
    return (TAORegressor if suite.endswith("regression") else TAOClassifier)(random_state=seed)


def measure(suite: str, table: str, seed: int) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    data, records = validation_split(suite, table), []
    for variant, replaced in VARIANTS.items():
        if (suite, variant) == ("zero_one", "no teacher"):  # at normal effort, that loss never has one
            continue
        model, record = build(suite, table, seed), {"suite": suite, "table": table, "seed": seed}
        with ExitStack() as stack:
            for name, replacement in replaced.items():
                stack.enter_context(patch(f"obtrees.{name}", replacement))
            record |= {"variant": variant, "fit_seconds": timed_fit(model, data)}
        if isinstance(model, TAORegressor):
            record["r2"] = 100 * model.score(data.X_test, data.y_test)
        else:
            record |= class_scores(model, data.X_test, data.y_test)
        records.append(record | leaves_and_parameters(model))
    return records


if __name__ == "__main__":
    jobs = [(suite, table, 0) for suite in SUITES for table in table_names(suite)]
    jobs += [("zero_one", table, seed) for table in ZERO_ONE for seed in SEEDS]
    write_results("ablation", in_parallel(measure, jobs))
