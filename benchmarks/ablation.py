"""What each technique is worth: the test accuracy as they are added, one after another.

All steps of a seed share the penalty that the pilot run chose, and end with TAO sweeps and pruning.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from harness import DEPTHS, SEEDS, Record, in_parallel, warm_up, write_results
from threadpoolctl import threadpool_limits

from obtrees import load_dataset
from obtrees.core.scaling import fit_scaling
from obtrees.core.tree import Tree
from obtrees.hard.distillation import Recipe, School
from obtrees.hard.growth import random_start, single_leaf
from obtrees.hard.problem import Problem
from obtrees.hard.refinement import refine
from obtrees.hard.search import explore, grown, plan, relaxed, row_supply, search
from obtrees.hard.tao import Rule, descend
from obtrees.hard.training import finish

Start = tuple[str, Problem, Tree, Rule]


def problems(dataset: str) -> list[Problem]:
    X, X_test, y, y_test = load_dataset(dataset)
    scaling, classes = fit_scaling(X), np.unique(y)
    return [
        Problem(
            scaling.transform(rows), np.searchsorted(classes, labels), np.ones(len(rows)), len(classes), 0
        )
        for rows, labels in [(X, y), (X_test, y_test)]
    ]


def normal_starts(problem: Problem, depth: int, rng: np.random.Generator) -> Iterator[Start]:
    yield "random start, as published", problem, random_start(problem, depth, rng), "plain"
    tree = grown(problem, single_leaf(problem), depth, rng)
    yield "greedy growth", problem, tree, "plain"
    for _ in range(8):
        tree = relaxed(problem, tree, rng)
    yield "+ relaxed sweeps", problem, tree, "cautious"
    tree = explore(problem, depth, 8, rng)
    yield "+ regrowing", problem, tree, "cautious"
    tree = refine(problem, tree, 20, rng)
    yield "+ joint refinement, then plain sweeps", problem, tree, "plain"
    yield "+ cautious sweeps in their place", problem, tree, "cautious"
    if row_supply(problem, depth, rng) is not None:
        tree = search(problem, depth, rng)
    yield "+ jittered rows on small tables: normal effort", problem, tree, "cautious"


def taught_starts(problem: Problem, depth: int, rng: np.random.Generator) -> Iterator[Start]:
    school, recipe = School(problem, rng), Recipe()
    enlarged = school.draw(recipe)
    tree = refine(enlarged, explore(enlarged, depth, recipe.rounds, rng), 18, rng)
    yield "+ more rows, labelled by the teacher", enlarged, tree, "cautious"
    yield "+ fresh rows for each pass: high effort", *school.search(recipe, depth), "cautious"


def measure(dataset: str, seed: int) -> list[Record]:
    warm_up()
    (train, test), depth, rng = problems(dataset), DEPTHS[dataset], np.random.default_rng(seed)
    records = []
    with threadpool_limits(1):
        train = replace(train, alpha=plan(train, depth, rng, tune=True, try_columns=False).alpha)
        for starts in (normal_starts, taught_starts):
            for step, problem, start, rule in starts(train, depth, rng):
                tree = finish(problem, descend(problem, start, 30, rule)[0])
                found = {"accuracy": 100 - 100 * test.errors(tree) / len(test.y), "leaves": tree.n_leaves}
                records.append({"dataset": dataset, "seed": seed, "step": step} | found)
    return records


if __name__ == "__main__":
    write_results("ablation", in_parallel(measure, [(d, seed) for d in reversed(DEPTHS) for seed in SEEDS]))
