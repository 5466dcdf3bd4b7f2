"""Soft routing, gradients and pruning on random trees, against direct computations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from obtrees.core.tree import Tree, complete_tree, cut
from obtrees.soft.module import SoftTree, to_module, to_tree
from obtrees.soft.pruning import constant_gates, drop_constant_gates, merge_constant_gates
from obtrees.soft.routing import leaf_proba, likeliest_leaf, search_leaves, soft_proba
from obtrees.soft.training import Settings, cross_entropy, gradient_norms, random_soft_tree, train


@st.composite
def trees_and_rows(draw, sharpness=(0.1, 1, 30, 1e6)):
    """Soft trees from one leaf to depth 6, incomplete, dense or sparse, blunt or sharp."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n_splits, width = 2 ** rng.integers(1, 7) - 1, rng.choice([1, 3, 40])
    weights = rng.normal(size=(n_splits, width)) * (
        rng.random((n_splits, width)) < rng.choice([0.05, 0.5, 1])
    )
    weights *= rng.choice(sharpness)
    full = complete_tree(weights, rng.normal(size=n_splits), rng.normal(size=(n_splits + 1, 3)), soft=True)
    full = replace(full, values=rng.normal(size=full.values.shape))
    return cut(full, make_leaf=rng.random(full.n_nodes) < 0.1), rng.normal(size=(rng.choice([1, 700]), width))


def path_products(tree, X):
    products = np.ones((len(X), tree.n_leaves))
    for column, leaf in enumerate(tree.leaves):
        for node in tree.path_to(leaf)[1:]:
            parent = tree.parents[node]
            margins = X @ tree.weights[parent] + tree.bias[parent]
            products[:, column] *= expit(margins if node == tree.right[parent] else -margins)
    return products


@given(trees_and_rows())
def test_routing_is_the_product_along_each_path(case):
    tree, X = case
    expected = path_products(tree, X)
    np.testing.assert_allclose(leaf_proba(tree, X).sum(axis=1), 1, rtol=1e-12)
    np.testing.assert_allclose(leaf_proba(tree, X), expected, atol=1e-9)
    np.testing.assert_allclose(
        soft_proba(tree, X), softmax(expected @ tree.values[tree.leaves], 1), atol=1e-9
    )


@given(trees_and_rows())
def test_the_search_finds_the_likeliest_leaf_alone_or_in_a_batch(case):
    tree, X = case
    found = likeliest_leaf(tree, X)
    assert np.array_equal(found, tree.leaves[path_products(tree, X).argmax(axis=1)])
    assert found[:10].tolist() == [likeliest_leaf(tree, row[None])[0] for row in X[:10]]


def test_the_search_opens_one_path_of_sharp_gates_and_all_of_undecided_ones():
    tree = complete_tree(np.ones((15, 1)), np.zeros(15), np.eye(16), soft=True)
    (sharp,), work = search_leaves(tree, [[50.0]])
    assert (sharp, work) == (30, 4 * 3)
    (first_of_equals,), work = search_leaves(tree, [[0.0]])
    assert (first_of_equals, work) == (15, 15 * 3)


@pytest.mark.parametrize("function", [leaf_proba, soft_proba, likeliest_leaf])
@pytest.mark.parametrize("X", [[[np.nan, 0]], [[np.inf, 0]], [[1e308, 1e308]], [[1.0]], [1, 2], [["a", "b"]]])
def test_bad_rows_are_refused(function, X):
    with pytest.raises(ValueError, match=r"not finite|must be numbers of shape \(rows, 2\)"):
        function(complete_tree(np.full((1, 2), 5), np.zeros(1), np.eye(2), soft=True), X)


@given(trees_and_rows())
def test_merging_constant_gates_is_exact_and_dropping_leaves_none(case):
    tree, X = case
    np.testing.assert_allclose(soft_proba(merge_constant_gates(tree), X), soft_proba(tree, X), atol=1e-12)
    assert not constant_gates(drop_constant_gates(tree)).any()


@given(trees_and_rows(sharpness=(0.1, 1)))
def test_gradient_norms_match_finite_differences_on_incomplete_trees(case):
    tree, X = case
    y, weight = np.arange(len(X)) % 3, np.linspace(1, 2, len(X))

    def slope(name, index):
        step = np.zeros_like(getattr(tree, name))
        step[index] = 1e-5
        above, below = (replace(tree, **{name: getattr(tree, name) + way * step}) for way in (1, -1))
        return (cross_entropy(above, X, y, weight) - cross_entropy(below, X, y, weight)) / 2e-5 / weight.sum()

    norms, leaf = gradient_norms(tree, X, y, weight), tree.leaves[-1]
    assert norms[leaf] == pytest.approx(
        np.linalg.norm([slope("values", (leaf, k)) for k in range(3)]), abs=1e-5
    )
    if tree.n_leaves > 1 and tree.n_features < 10:
        at_root = [slope("bias", 0), *(slope("weights", (0, j)) for j in range(tree.n_features))]
        assert norms[0] == pytest.approx(np.linalg.norm(at_root), abs=1e-5)


def test_a_deep_sharp_tree_in_float32_has_finite_gradients():
    rng = np.random.default_rng(0)
    tree, X, y = random_soft_tree(12, 5, 3, rng), rng.normal(size=(32, 5)), rng.integers(3, size=32)
    tree = replace(tree, weights=100 * tree.weights)
    module, rows = to_module(tree), torch.tensor(X, dtype=torch.float32)
    torch.nn.functional.cross_entropy(module(rows), torch.tensor(y)).backward()
    torch.testing.assert_close(module.leaf_proba(rows).sum(dim=1), torch.ones(32))
    gates = torch.column_stack([module.gates.weight.grad, module.gates.bias.grad])
    expected = torch.cat([gates.norm(dim=1), module.leaf_logits.grad.norm(dim=1)])
    assert expected.isfinite().all()
    np.testing.assert_allclose(gradient_norms(tree, X, y, np.ones(32)), expected, atol=1e-5)


def test_the_module_is_an_ordinary_layer():
    network = torch.nn.Sequential(torch.nn.Linear(4, 2), SoftTree(n_features=2, n_classes=3, depth=2))
    assert network(torch.ones(5, 6, 4)).shape == (5, 6, 3)
    state = torch.get_rng_state()
    copy = to_module(to_tree(network[1]))
    assert torch.equal(state, torch.get_rng_state())
    assert all(
        torch.equal(a, b) and a.requires_grad
        for a, b in zip(copy.parameters(), network[1].parameters(), strict=True)
    )


def test_an_incomplete_tree_trains_but_is_no_module():
    rng = np.random.default_rng(0)
    weights = np.array([[1.0], [1], [0], [0], [0]])
    tree = Tree(
        [1, 3, -1, -1, -1], [2, 4, -1, -1, -1], weights, np.zeros(5), np.eye(5, 3), np.zeros(5), soft=True
    )
    X, y = np.repeat([[-2.0], [0], [2]], 10, axis=0), np.repeat([0, 1, 2], 10)
    trained = train(tree, X, y, np.ones(30), Settings(max_iter=200), rng).tree
    assert np.array_equal(soft_proba(trained, X).argmax(axis=1), y)
    with pytest.raises(ValueError, match="complete soft tree"):
        to_module(tree)
