"""Awkward tables and random trees over them, to test reading and exporting without training."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from obtrees import TAOClassifier, TAOForestClassifier, TAOForestRegressor, TAORegressor
from obtrees.core.routing import class_counts
from obtrees.core.scaling import fit_scaling
from obtrees.core.tree import LinearLeaves, Tree, with_class_counts
from obtrees.tables.encoding import fit_encoding

AWKWARD = ['it\'s "$5" to $\\6', "<b>año</b> & más", "длина", "重さ; --", "label", "v3"]


def messy_table(n_rows, seed=0, unseen=False):
    """Every kind of column, with blanks. `unseen` adds new levels, and blanks where there were none."""
    rng = np.random.default_rng(seed)
    places = ["O'Hare", 'the "big" one', "$a$", "東京"] + ["Atlantis"] * unseen
    start = pd.Timestamp("1965-01-01")
    table = pd.DataFrame(
        {
            AWKWARD[0]: rng.normal(50, 10, n_rows),
            AWKWARD[1]: rng.choice(places, n_rows),
            AWKWARD[2]: pd.array(rng.integers(0, 9, n_rows), dtype="Int64"),
            AWKWARD[3]: pd.array(rng.random(n_rows) < 0.4, dtype="boolean"),
            AWKWARD[4]: pd.Categorical(rng.integers(1, 4 + unseen, n_rows)),
            AWKWARD[5]: start + pd.to_timedelta(rng.integers(0, 20000, n_rows), unit="D"),
            "moment": (start + pd.to_timedelta(rng.integers(0, 2e9, n_rows), unit="s")).tz_localize("+05:30"),
            "complete": rng.random(n_rows).astype(np.float32),
            "flag": rng.random(n_rows) < 0.5,
        }
    )
    if unseen:
        table["flag"] = table["flag"].astype("boolean")
    for name in table.columns if unseen else AWKWARD:
        table[name] = table[name].mask(rng.random(n_rows) < 0.1)
    return table


def model_of(tree, X, classes, kind=TAOClassifier):
    """A fitted model for the columns of `X` whose tree, in raw units, is `tree`."""
    model = kind()
    model.encoding_ = fit_encoding(X)
    model.scaling_ = fit_scaling(model.encoding_.transform(X))
    model.tree_ = tree
    if not is_regressor(model):
        model.classes_ = np.asarray(classes)
    return model


def random_model(X, n_splits, classes=("a", "b", "c"), seed=0, density=0.5, chain=False, kind=TAOClassifier):
    """A model whose random splits divide the rows of `X` that reach them. A `chain` is as deep as can be."""
    rng, model = np.random.default_rng(seed), model_of(None, X, classes, kind)
    rows, n_nodes = model.encoding_.transform(X), 2 * n_splits + 1
    left, weights, bias = np.full(n_nodes, -1), np.zeros((n_nodes, rows.shape[1])), np.zeros(n_nodes)
    leaves = {0: rows}
    for child in range(1, n_nodes, 2):
        node = max(leaves, key=lambda leaf: len(leaves[leaf]) * (1 if chain else rng.uniform(0.5, 1)))
        here, used = leaves.pop(node), rng.random(rows.shape[1]) < density
        used[rng.integers(len(used))] = True
        weights[node] = used * rng.normal(size=len(used)) / model.scaling_.scale
        sums, share = here @ weights[node], rng.choice([0.002, 0.998]) if chain else 0.5
        bias[node] = 1e-3 * rng.normal() - np.quantile(sums, share)
        left[node], right = child, sums + bias[node] >= 0
        leaves |= {child: here[~right], child + 1: here[right]}
    values = rng.dirichlet(np.full(len(classes), 0.3), n_nodes)
    tree = Tree(left, np.where(left < 0, -1, left + 1), weights, bias, values, np.zeros(n_nodes))
    support = with_class_counts(tree, class_counts(tree, rows, np.zeros(len(rows), dtype=int))).support
    soft, regression = kind not in (TAOClassifier, TAORegressor), is_regressor(model)
    values = 100 * rng.normal(size=values.shape) if regression else 5 * values if soft else values
    model.tree_ = replace(tree, support=support, soft=soft, values=values, regression=regression)
    return model


def with_linear_leaves(model, seed=0):
    """Give a hard tree's leaves sparse random models, which a regressor sometimes clips."""
    rng, tree, scaling = np.random.default_rng(seed), model.tree_, model.scaling_
    shape = (*tree.values.shape, tree.n_features)
    weights = (
        rng.normal(size=shape) * (rng.random(shape) < 0.5) / scaling.scale * (20 if tree.regression else 1)
    )
    ends = (tree.values - 30, tree.values + 30) if tree.regression else ()
    model.tree_ = replace(tree, linear=LinearLeaves(weights, tree.values - weights @ scaling.center, *ends))
    return model


def forest_of(members):
    first = members[0]
    forest = TAOForestRegressor() if is_regressor(first) else TAOForestClassifier()
    forest._read_like(first)
    forest.estimators_, forest.power_ = members, 1.7
    return forest


def stump(weights, bias):
    """One split, with class 0 on its left and class 1 on its right."""
    weights = np.pad([weights], [(0, 2), (0, 0)])
    return Tree([1, -1, -1], [2, -1, -1], weights, [bias, 0, 0], [[0.5, 0.5], [1, 0], [0, 1]], [2, 1, 1])
