"""Wide float32 rows reach the leaves that float64 sums give them."""

import numpy as np
import pytest

from obtrees.core.routing import NotFiniteError, apply_tree
from obtrees.core.tree import complete_tree

rng = np.random.default_rng(0)
X, weights = rng.normal(size=(500, 300)).astype(np.float32), rng.normal(size=(7, 300))


def stump(weights, bias):
    return complete_tree(weights[None], np.array([bias]), np.eye(2))


@pytest.mark.parametrize(
    ("weight_unit", "row_unit"), [(1, 1), (1e-44, 1e30), (1e-22, 1e-22), (1e45, 1e-30), (1e20, 1e20)]
)
def test_rows_within_float32s_error_of_a_split_take_the_right_side(weight_unit, row_unit):
    w = weight_unit * weights[0]
    rows = (row_unit * (X[0] + 1e-7 * X.astype(np.float64))).astype(np.float32)
    sums = rows.astype(np.float64) @ w
    threshold = np.median(sums)
    assert np.array_equal(apply_tree(stump(w, -threshold), rows), np.where(sums >= threshold, 2, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_narrow_types_reach_the_leaves_of_float64(dtype):
    tree, rows = complete_tree(weights.round(), np.zeros(7), np.eye(8)), (X > 1).astype(dtype)
    assert (rows @ tree.weights[0] == 0).any()  # some rows lie exactly on a split
    assert np.array_equal(apply_tree(tree, rows), apply_tree(tree, rows.astype(np.float64)))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weight", [0, 1])
def test_a_cell_that_is_not_finite_is_noticed_whatever_its_weight(value, weight):
    rows = X.copy()
    rows[321, -1] = value
    with pytest.raises(NotFiniteError):
        apply_tree(stump(np.append(weights[0, :-1], weight), 0.0), rows)
