"""What each technique is worth: the test accuracy as they are added, one after another.

All steps of a seed share the penalty that the pilot run chose, and end with TAO sweeps and pruning.
"""

from collections.abc import Iterator

import numpy as np
from harness import DEPTHS, SEEDS, Record, in_parallel, warm_up, write_results
from threadpoolctl import threadpool_limits

from obtrees import load_dataset
from obtrees.core.scaling import fit_scaling
from obtrees.core.tree import Tree
from obtrees.hard.growth import grow_greedily, single_leaf
from obtrees.hard.pilot import plan
from obtrees.hard.problem import Problem
from obtrees.hard.pruning import prune_by_cost
from obtrees.hard.refinement import refine
from obtrees.hard.search import explore, search
from obtrees.hard.starts import random_start
from obtrees.hard.tao import Rule, descend, sweep

DATASETS = "connect4", "letter", "pendigits", "satimage", "segment"
Start = tuple[str, Tree, Rule]


def problems(dataset: str) -> list[Problem]:
    X, X_test, y, y_test = load_dataset(dataset)
    scaling, classes = fit_scaling(X), np.unique(y)
    return [
        Problem(
            scaling.transform(rows), np.searchsorted(classes, labels), np.ones(len(rows)), len(classes), 0
        )
        for rows, labels in [(X, y), (X_test, y_test)]
    ]


def starts(problem: Problem, depth: int, rng: np.random.Generator) -> Iterator[Start]:
    yield "random start, as published", random_start(problem, depth, rng), "plain"
    tree = grow_greedily(problem, single_leaf(problem), depth, rng)
    yield "greedy growth", tree, "plain"
    for _ in range(16):
        tree = sweep(problem, tree, "relaxed")
    yield "+ relaxed sweeps", tree, "cautious"
    tree = explore(problem, depth, 8, rng)
    yield "+ regrowing", tree, "cautious"
    tree = refine(problem, tree, 20, rng)
    yield "+ joint refinement, then plain sweeps", tree, "plain"
    yield "+ cautious sweeps in their place", tree, "cautious"
    yield "+ jittered rows and half the penalty: the whole search", search(problem, depth, rng), "cautious"


def measure(dataset: str, seed: int) -> list[Record]:
    warm_up()
    (train, test), depth, rng = problems(dataset), DEPTHS[dataset], np.random.default_rng(seed)
    records = []
    with threadpool_limits(1):
        train = train.penalised(plan(train, depth, rng, tune=True, searches=False).alpha)
        for step, start, rule in starts(train, depth, rng):
            tree = prune_by_cost(train, descend(train, start, 30, rule)[0])
            found = {"accuracy": 100 - 100 * test.errors(tree) / len(test.y), "leaves": tree.n_leaves}
            records.append({"dataset": dataset, "seed": seed, "step": step} | found)
    return records


if __name__ == "__main__":
    write_results("ablation", in_parallel(measure, [(name, seed) for name in DATASETS for seed in SEEDS]))
