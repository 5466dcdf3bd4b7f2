"""Prediction, size, importances and the exports all read a model as one sum of trees."""

import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import forest_of, model_of, random_model, with_linear_leaves
from test_exports import queried, run_onnx

from obtrees import TAOClassifier, TAORegressor, explain
from obtrees.core.base import HardModel, Regressor
from obtrees.core.tree import LinearLeaves, complete_tree
from obtrees.core.tree_sum import TreeSum

X = np.random.default_rng(0).normal(size=(200, 3))


class Weighted(HardModel, Regressor):
    """A kind of model that the library has never heard of."""

    def _tree_sum(self):
        return self.total


@pytest.mark.parametrize("n_trees", [1, 3])
def test_a_new_kind_of_model_needs_only_its_sum(n_trees):
    members = [random_model(X, 3, "yz", seed, kind=TAORegressor) for seed in range(n_trees)]
    with_linear_leaves(members[-1])
    weights, intercept = np.array([-0.5, 2, 1])[:n_trees], np.array([-7.0, 0])
    model = Weighted()
    model._read_like(members[0])
    model.total = TreeSum(tuple(member.tree_ for member in members), weights, intercept)
    expected = intercept + sum(w * member.predict(X) for w, member in zip(weights, members, strict=True))
    in_sql = [queried(dialect, model, X) for dialect in ("sqlite", "duckdb")]
    for found in (model.predict(X), run_onnx(model, X)[0], *in_sql):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert model.n_parameters_ == 1 + sum(member.n_parameters_ for member in members)
    assert model.feature_importances_.sum() == pytest.approx(1)
    np.testing.assert_allclose(explain(model, X[0]).margins, expected[0])


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("kind", [TAOClassifier, TAORegressor])
def test_the_size_is_that_of_the_saved_file(kind, linear, tmp_path):
    model = random_model(X, 5, kind=kind)
    (with_linear_leaves(model) if linear else model).save(tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())["tree"]
    leaves = [node for node, child in enumerate(saved["left"]) if child < 0]
    expected = sum(map(len, saved["weights"])) + np.count_nonzero(saved["bias"])
    if linear:
        parts = [part for name, part in saved["linear"].items() if name != "features"]
        expected += sum(np.count_nonzero(p[3 * node + k]) for p in parts for node in leaves for k in range(3))
    else:
        expected += len(leaves) * (3 if kind is TAORegressor else 2)
    assert model.n_parameters_ == expected
    assert forest_of([model, model]).n_parameters_ == 2 * expected + (kind is TAOClassifier)


def two_targets(factor, shift=0.0, linear=False):
    """The first target follows x0, and the second, in other units, follows x1."""
    values = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * [1, factor] + [0, shift]
    tree = complete_tree(np.eye(3)[[0, 1, 1]], np.zeros(3), values, regression=True)
    if linear:
        slopes = np.tile(np.eye(3)[:2] * [[1], [factor]], (7, 1, 1))
        ends = tree.values - [1, factor], tree.values + np.array([1, factor])
        tree = replace(tree, linear=LinearLeaves(slopes, tree.values, *ends))
    return model_of(replace(tree, support=[4, 2, 2, 1, 1, 1, 1]), X, None, TAORegressor)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (1e6, 0), (1e-9, 0), (1e200, 0), (1, 1e6)])
def test_importances_do_not_depend_on_the_targets_units(factor, shift, linear):
    model = two_targets(factor, shift, linear)
    for each in (model, forest_of([model, model])):
        np.testing.assert_allclose(each.feature_importances_, [0.5, 0.5, 0], atol=1e-9)


def test_a_constant_target_gives_no_column_credit():
    np.testing.assert_allclose(two_targets(1e-16, shift=0.1).feature_importances_, [1, 0, 0], atol=1e-9)


def test_trees_that_do_not_belong_together_are_refused():
    with pytest.raises(ValueError, match="same features and outputs"):
        TreeSum.mean_of(random_model(X, 1, "ab").tree_, random_model(X, 1, "abc").tree_)
