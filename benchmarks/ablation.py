"""What each piece of training is worth: a default model against the same with one piece switched off.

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
from sklearn.base import is_regressor
from sklearn.model_selection import train_test_split

import obtrees
from obtrees.hard.distillation import best_teacher
from obtrees.hard.proposals import Engine
from obtrees.hard.refinement import Jitter
from obtrees.hard.starts import regrow
from obtrees.hard.tao import descend
from obtrees.tables.datasets import Split

ZERO_ONE = "letter", "pendigits", "satimage"
MOST_ROWS = 3000  # to train on, for a suite's table
N_AWKWARD, N_CLASSES, N_RULES = 24, 12, 12  # generated tables


def engine_without(kind: str) -> type:
    class Narrower(Engine):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.kinds = tuple("spare" if other == kind else other for other in self.kinds)

        def propose(self, name: str, *arguments: Any) -> Any:
            return super().propose("columns" if name == "spare" else name, *arguments)

    return Narrower


def teacher_without_class_noise(*arguments: Any) -> Any:
    teacher = best_teacher(*arguments)
    return teacher and teacher._replace(class_noise=1.0)


def regrow_only_with_sweeps(problem: Any, tree: Any, rng: Any, sweeps: int, **options: Any) -> Any:
    return regrow(problem, tree, rng, sweeps, **options) if sweeps else tree


NO_EVIDENCE = {
    f"{module}.evidence_of": lambda tree: tree.support for module in ("core.shrinkage", "hard.training")
}
NO_COPIES = partial(Jitter, most_copies=0)
# What each variant of each model replaces in obtrees. `patch` raises if a name is gone.
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "tree": {
        "default": {},
        "no teacher": {"hard.training.best_teacher": lambda *_: None},
        "no refinement": {"hard.starts.refine": lambda problem, tree, *_, **__: tree},
        "no jitter": {"hard.refinement.Jitter": NO_COPIES, "hard.distillation.Jitter": NO_COPIES},
        "no shrinkage": {"hard.training._STRENGTHS": (0.0,), "hard.training._STUDENT_STRENGTH": 0},
        "no evidence term": NO_EVIDENCE,
        "always distilled": {"hard.training.without_teacher": lambda *_: None},
        "no allowance for many classes": {"hard.training.best_teacher": teacher_without_class_noise},
        "one round of search": {"hard.starts._MOST_ROUNDS": 1},
        "plain sweeps": {
            "hard.training.descend": lambda rows, tree, most, _: descend(rows, tree, most, "plain")
        },
    },
    "sum": {
        "default": {},
        "no slopes": {"hard.boosting.Engine": engine_without("slope")},
        "no oblique trees": {"hard.boosting.Engine": engine_without("oblique")},
        "no contrasts": {"hard.contrasts._LEAST_CORRELATION": 2},
        "no sampling": {"hard.boosting._ROW_SHARE": 1.0, "hard.boosting._COLUMN_SHARE": 1.0},
        "a ridge that never fades": {"hard.proposals._BY_CHANCE": 1e100},
    },
    "card": {
        "default": {},
        "no joint improvement": {
            "sums.compact.improve": lambda total: None,
            "sums.training.improve": lambda total: None,
        },
        "no search for interactions": {"sums.compact._N_ROOTS": 0},
    },
    "large card": {"default": {}, "no scaling down": {"sums.training._SCALES": (1.0,)}},
    "forest": {
        "default": {},
        "no evidence term": NO_EVIDENCE,
        "no last growth": {"hard.bagging.regrow": regrow_only_with_sweeps},
        "no lasso on the leaves": {"hard.bagging._LASSO_PER_NOISE": 0},
        "only oblique members": {"hard.bagging._SINGLE_COLUMNS_EVERY": 10**6},
    },
}
ON_TEACHERS = "no teacher", "always distilled", "no allowance for many classes"
LEFT_OUT = {  # to keep the run short
    ("card", "everyday"),
    ("card", "classes"),
    *(("forest", suite) for suite in ("everyday", "regression", "awkward")),
    *(("large card", suite) for suite in (*SUITES, "awkward", "classes") if suite != "everyday"),
}


def awkward_table(seed: int) -> tuple[Split, np.ndarray]:
    """Return a small table of coarse or skewed columns with blanks, with its uneven weights.

    The targets have rare large values or a long tail. The held-out targets are the true means.
    """
    rng = np.random.default_rng(seed)
    n_rows, Z = 500 * (1 + seed % 4), rng.normal(size=(7000, 6))
    signal = [Z[:, 0] - Z[:, 1], 2.0 * (Z[:, 0] * Z[:, 1] > 0), 3.0 * (Z[:, 0] > 1.5)][seed % 3]
    X = np.where(rng.random(Z.shape) < 0.05, np.nan, np.exp(Z) if seed // 2 % 2 else Z.round())
    mean = np.exp(0.5 * signal)
    noise = rng.lognormal(-0.5, 1, n_rows) if seed // 4 % 2 else 0.5 + 10 * (rng.random(n_rows) < 0.05)
    return Split(X[:n_rows], X[-5000:], mean[:n_rows] * noise, mean[-5000:]), np.ceil(
        rng.lognormal(3, 1, n_rows)
    )


def classes_table(seed: int) -> Split:
    """Return two noisy classes with a rare one far from them, or many classes that overlap.

    The held-out rows have as many of each class, so that the rare one counts.
    """
    rng = np.random.default_rng(seed)
    if seed % 3:
        y, centres = np.append(rng.integers(2, size=2000), [2] * (6 + seed)), np.eye(3, 5) * [[0], [1], [8]]
    else:
        y, centres = np.arange(2000) % (40 + 5 * seed), 0.5 * rng.normal(size=(40 + 5 * seed, 20))
    held = np.arange(3000) % len(centres)
    return Split(*(rng.normal(centres[labels]) for labels in (y, held)), y, held)


def rule_table(seed: int) -> Split:
    """Return labels that follow a short rule, with none or a tenth of them flipped."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 6))
    rule = [X[:, 0] > 0.5, X[:, 0] + X[:, 1] > 0, (X[:, 0] > 0) & (X[:, 1] > X[:, 2])][seed % 3]
    y = rule ^ (rng.random(len(X)) < 0.1 * (seed % 2))
    return Split(X[:2000], X[2000:], y[:2000], y[2000:])


def validation_split(suite: str, table: str) -> Split:
    given = obtrees.load_dataset(table) if suite == "zero_one" else load_table(suite, table)
    X, X_held, y, y_held = train_test_split(given.X_train, given.y_train, test_size=0.25, random_state=0)
    kept = slice(None if suite == "zero_one" else MOST_ROWS)
    return Split(X[kept], X_held, y[kept], y_held)


def build(kind: str, suite: str, table: str, seed: int) -> Any:
    if (kind, suite) == ("tree", "zero_one"):
        return obtrees.TAOClassifier(loss="zero_one", max_depth=DEPTHS[table], random_state=seed)
    family = {"tree": "TAO", "forest": "TAOForest"}.get(kind, "TAOBoosting")
    task = "Regressor" if suite == "awkward" or suite.endswith("regression") else "Classifier"
    model = getattr(obtrees, family + task)(random_state=seed)
    budgets = {"card": 1500 if suite == "zero_one" else 60, "large card": 5000}
    return model.set_params(max_parameters=budgets[kind]) if kind in budgets else model


def measure(kind: str, suite: str, table: str, seed: int) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    if suite == "awkward":
        data, weight = awkward_table(int(table))
    else:
        generate = {"classes": classes_table, "rules": rule_table}.get(suite)
        data, weight = generate(int(table)) if generate else validation_split(suite, table), None
    records = []
    for variant, replaced in VARIANTS[kind].items():
        if suite == "zero_one" and variant in ON_TEACHERS:  # at normal effort, that loss has none
            continue
        model = build(kind, suite, table, seed)
        record: Record = {"model": kind, "suite": suite, "table": table, "seed": seed}
        with ExitStack() as stack:
            for name, replacement in replaced.items():
                stack.enter_context(patch(f"obtrees.{name}", replacement))
            record |= {"variant": variant, "fit_seconds": timed_fit(model, data, sample_weight=weight)}
        if is_regressor(model):
            record["r2"] = 100 * model.score(data.X_test, data.y_test)
        else:
            record |= class_scores(model, data.X_test, data.y_test)
        records.append(record | leaves_and_parameters(model))
    return records


if __name__ == "__main__":
    tables = [(suite, table) for suite in SUITES for table in table_names(suite)]
    tables += [("awkward", str(seed)) for seed in range(N_AWKWARD)]
    tables += [("classes", str(seed)) for seed in range(N_CLASSES)]
    jobs = [(kind, *pair, 0) for kind in VARIANTS for pair in tables if (kind, pair[0]) not in LEFT_OUT]
    jobs += [("tree", "zero_one", table, seed) for table in ZERO_ONE for seed in SEEDS]
    jobs += [("tree", "rules", str(seed), 0) for seed in range(N_RULES)]
    jobs += [("card", "zero_one", table, 0) for table in ZERO_ONE]
    write_results("ablation", in_parallel(measure, jobs))
