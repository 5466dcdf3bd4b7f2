"""The four hardened models against their definitions, and as estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_soft import EXPECTED_FAILURES

from obtrees import SoftTreeClassifier, TAOClassifier, harden, prune
from obtrees.soft.hardening import METHODS, HardenedClassifier, PathClassifier
from obtrees.study.costs import cost

X, y = load_wine(return_X_y=True)
WEIGHT = np.random.default_rng(0).uniform(0.5, 2, len(y))
SMALL = SoftTreeClassifier(max_depth=3, max_iter=40, random_state=0)


@pytest.fixture(scope="module")
def soft():
    return SoftTreeClassifier(max_depth=5, random_state=0).fit(X, y)


def greedy_leaf(tree, row):
    node = 0
    while not tree.is_leaf[node]:
        node = tree.right[node] if tree.weights[node] @ row + tree.bias[node] >= 0 else tree.left[node]
    return node


@parametrize_with_checks(
    [HardenedClassifier(estimator=SMALL, method="weight"), PathClassifier(estimator=SMALL)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_follows_its_definition(soft, method):
    tree, p = soft.tree_, soft.leaf_proba(X)
    routed = np.array([greedy_leaf(tree, row) for row in X])
    leaves = tree.leaves[p.argmax(axis=1)] if method == "path" else routed
    expected = softmax(tree.values[leaves], axis=1)
    if method in ("weight", "leaf_probability"):
        membership = routed[:, None] == routed if method == "weight" else p[:, leaves - tree.leaves[0]]
        counts = membership.T @ (np.eye(3)[y] * WEIGHT[:, None])
        expected = counts / counts.sum(axis=1, keepdims=True)
    model = harden(soft, method, X, y, WEIGHT)
    assert np.array_equal(model.apply(X), leaves) and model.tree_.soft == (method == "path")
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected.argmax(axis=1))


def test_a_leaf_without_rows_keeps_the_softmax_of_its_logits(soft):
    tree = harden(soft, "weight", X, y).tree_
    empty = tree.is_leaf & (tree.support == 0)
    assert empty.any() and tree.support[0] == len(X)
    np.testing.assert_allclose(tree.values[empty], softmax(soft.tree_.values[empty], axis=1))
    np.testing.assert_allclose(tree.values[0], np.bincount(y) / len(y))


def test_class_weights_carry_over():
    rows, labels = np.zeros((40, 1)), np.repeat([0, 1], [30, 10])
    soft = clone(SMALL).set_params(class_weight={1: 9}).fit(rows, labels)
    np.testing.assert_allclose(harden(soft, "weight", rows, labels).predict_proba(rows[:1]), [[0.25, 0.75]])


@pytest.mark.parametrize("labels", [["007", "b", "ç"], [False, True, True], [-1, 3, 10], [1.0, 2.0, 5.0]])
def test_labels_and_column_names_come_back_as_given(labels):
    table, given = pd.DataFrame({"kind": np.array(["u", "v", "w"])[y], "size": X[:, 0]}), np.array(labels)[y]
    soft = clone(SMALL).fit(table, given)
    for model in [soft, *(harden(soft, method, table, given) for method in METHODS)]:
        predicted = model.predict(table[["size", "kind"]])
        assert predicted.dtype == given.dtype and set(predicted) == set(given)


@pytest.mark.parametrize("method", METHODS)
def test_a_clone_refits_to_the_same_model(soft, method):
    model = harden(soft, method, X, y)
    assert np.array_equal(clone(model).fit(X, y).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("method", ["greedy", "weight", "leaf_probability"])
def test_a_hardened_tree_prunes_and_starts_tao(soft, method):
    model = harden(soft, method, X, y)
    pruned = prune(model, X, y)
    assert np.array_equal(pruned.predict(X), model.predict(X))
    assert cost(pruned, X).leaves < cost(model, X).leaves == 32
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert TAOClassifier(init=model, max_depth=5, random_state=0).fit(X, y).score(X, y) > 0.95


def test_misuse_is_named(soft):
    with pytest.raises(ValueError, match="method must be one of 'greedy', 'path'"):
        harden(soft, "hard", X, y)
    with pytest.raises(ValueError, match="pass X and y"):
        harden(soft, "weight")
    with pytest.raises(ValueError, match="not fitted on"):
        harden(soft, "weight", X, y + 5)
    with pytest.raises(TypeError, match="not a HardenedClassifier"):
        harden(harden(soft))
    with pytest.raises(NotFittedError):
        harden(SoftTreeClassifier())
