"""What each way of training a forest is worth, on validation rows of Letter and the everyday tables.

Every forest has 30 trees. The ideas that the library does not offer are built here from its parts.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
from harness import Record, encoded, everyday_table, in_parallel, table_names, warm_up_all, write_results
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from obtrees import load_dataset
from obtrees.core.routing import apply_tree, tree_outputs
from obtrees.core.scaling import fit_scaling
from obtrees.core.tree import Tree
from obtrees.hard.bagging import MEMBER_ALPHA, Bagging, bagged_tree, half_of
from obtrees.hard.finishing import shrunk
from obtrees.hard.problem import Problem
from obtrees.hard.pruning import without_empty_branches
from obtrees.hard.search import DEEPEST
from obtrees.hard.starts import random_start
from obtrees.hard.tao import sweep
from obtrees.hard.training import make_objective

N_TREES, SHARE = 30, 0.8
Rng = np.random.Generator


def member(problem: Problem, number: int, rng: Rng, **changes: int) -> tuple[Tree, np.ndarray]:
    """Return a tree as the default forest trains it, but for the `changes`, and the rows it did not see."""
    how = Bagging(DEEPEST, SHARE, half_of(problem.X.shape[1]), sweeps=2)._replace(**changes)
    tree, unseen = bagged_tree(problem, how, number, rng)
    return shrunk(tree, 1.0), unseen


def averaged(trees: list[Tree], X: np.ndarray) -> np.ndarray:
    return np.mean([tree_outputs(tree, X) for tree in trees], axis=0)


def bagged(problem: Problem, X: np.ndarray, rng: Rng, **changes: int) -> np.ndarray:
    return averaged([member(problem, number, rng, **changes)[0] for number in range(N_TREES)], X)


def linear_leaves(problem: Problem, X: np.ndarray, rng: Rng) -> np.ndarray:
    linear = make_objective("log_loss", "linear", problem.y, problem.weight, problem.n_classes)
    return bagged(replace(problem, objective=linear, min_rows=5).penalised(0.3), X, rng)


def random_starts(problem: Problem, X: np.ndarray, rng: Rng) -> np.ndarray:
    """Start each tree from random splits, deep enough for two rows in a leaf, and make ten sweeps."""
    trees = []
    for _ in range(N_TREES):
        own = problem.take(np.flatnonzero(rng.random(len(problem.y)) < SHARE))
        tree = random_start(own, int(np.log2(len(own.y))) - 1, rng)
        for _ in range(10):
            tree = without_empty_branches(sweep(own, tree, "relaxed"))
        trees.append(shrunk(own.averages(tree), 1.0))
    return averaged(trees, X)


def boosted(problem: Problem, X: np.ndarray, rng: Rng) -> np.ndarray:
    """Give more weight to the rows that earlier trees got wrong out of bag; in bag they get nearly none."""
    trees, missed, votes = [], np.zeros(len(problem.y)), np.ones(len(problem.y))
    for number in range(N_TREES):
        weight = 1 + 4 * missed / votes
        tree, unseen = member(replace(problem, weight=weight / weight.mean()), number, rng)
        missed[unseen] += tree_outputs(tree, problem.X[unseen]).argmax(axis=1) != problem.y[unseen]
        votes[unseen] += 1
        trees.append(tree)
    return averaged(trees, X)


def jointly_refitted(problem: Problem, X: np.ndarray, rng: Rng) -> np.ndarray:
    """Keep the splits, and fit all the leaves together as one penalised softmax model."""
    trees = [member(problem, number, rng)[0] for number in range(N_TREES)]
    seen, new = (np.column_stack([apply_tree(tree, rows) for tree in trees]) for rows in (problem.X, X))
    indicators = OneHotEncoder(handle_unknown="ignore").fit(seen)
    model = LogisticRegression(C=0.1, max_iter=50).fit(indicators.transform(seen), problem.y)
    return model.predict_proba(indicators.transform(new))


IDEAS: dict[str, Callable[[Problem, np.ndarray, Rng], np.ndarray]] = {
    "the default: subsampling, growth and two sweeps": bagged,
    "no sweeps": partial(bagged, sweeps=0),
    "the whole search for each tree": partial(bagged, searches=True),
    "random starts": random_starts,
    "linear leaves": linear_leaves,
    "boosting": boosted,
    "all leaves refitted jointly": jointly_refitted,
}


def measure(table: str) -> list[Record]:
    warnings.simplefilter("ignore")
    warm_up_all()
    data = load_dataset(table) if table == "letter" else encoded(everyday_table("classification", table))
    X, X_held, y, y_held = train_test_split(data.X_train, data.y_train, test_size=0.3, random_state=0)
    scaling, (classes, y), ones = fit_scaling(X), np.unique(y, return_inverse=True), np.ones(len(X))
    objective = make_objective("log_loss", "constant", y, ones, len(classes))
    problem = Problem(scaling.transform(X), y, ones, len(classes), MEMBER_ALPHA, objective=objective)
    truth, records = y_held[:, None] == classes, []
    present = truth.any(axis=0)
    for idea, forest in IDEAS.items():
        with threadpool_limits(1):
            start = process_time()
            proba = forest(problem, scaling.transform(X_held), np.random.default_rng(0))
        scores = {
            "seconds": process_time() - start,
            "accuracy": 100 * np.mean(classes[proba.argmax(axis=1)] == y_held),
            "auc": roc_auc_score(truth[:, present], proba[:, present], average="weighted"),
        }
        records.append({"table": table, "idea": idea} | scores)
    return records


if __name__ == "__main__":
    tables = ["letter", *table_names("classification")]
    write_results("forest_ideas", in_parallel(measure, [(table,) for table in tables]))
