"""Sums of trees: their budget, limits and contract. Their known answers are in test_known_answers.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
from contract import with_checks
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from test_losses import Costs, Squares

from obtrees import (
    TAOBoostingClassifier,
    TAOBoostingRegressor,
    TAOClassifier,
    TAOForestRegressor,
    load,
    size_path,
)


def table(n_rows, seed=0):
    """Return a frame of mixed columns, and a score that is mostly a sum of their effects."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["kind"], X["town"] = rng.choice(list("xyz"), n_rows), pd.Categorical(rng.integers(150, size=n_rows))
    score = X["a"] + np.abs(X["b"]) + X["c"] * (X["kind"] == "x") + np.sin(X["town"].astype(int)) - 0.8
    return X.assign(d=X["d"].mask(rng.random(n_rows) < 0.1)), score.to_numpy() + rng.logistic(size=n_rows) / 2


@with_checks([TAOBoostingClassifier(max_iter=10), TAOBoostingRegressor(max_iter=10)])
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("budget", [5, 12, 60, 400])
@pytest.mark.parametrize("task", ["two classes", "four classes", "numbers"])
def test_the_budget_is_a_hard_limit_and_is_used(budget, task):
    X, score = table(1000)
    y = {"two classes": score > 0, "four classes": np.digitize(score, [-1, 0, 1]), "numbers": score}[task]
    make = TAOBoostingRegressor if task == "numbers" else TAOBoostingClassifier
    model = make(max_parameters=budget, random_state=0).fit(X, y)
    assert min(budget - 4, 9) <= model.n_parameters_ <= budget


def test_a_budget_too_small_for_any_model_is_refused():
    X, score = table(100)
    with pytest.raises(ValueError, match="intercept alone takes 4"):
        TAOBoostingClassifier(max_parameters=4).fit(X, np.digitize(score, [-1, 0, 1]))
    with pytest.raises(ValueError, match="max_parameters"):
        TAOBoostingRegressor(max_parameters=0).fit(X, score)


@pytest.mark.parametrize("rate", [0.2, 1])
def test_the_limits_of_a_tree_hold_in_every_term(rate):
    X, score = table(800)
    limits = {"max_depth": 3, "max_leaf_nodes": 4, "max_terms": 2, "min_samples_leaf": 40}
    model = TAOBoostingRegressor(learning_rate=rate, random_state=0, **limits).fit(X, score * X["a"])
    assert max(tree.n_leaves for tree in model.sum_.trees) > 2
    for tree in model.sum_.trees:
        assert tree.depth <= 3 and tree.n_leaves <= 4 and tree.support[tree.leaves].min() > 39.9
        assert np.count_nonzero(tree.weights, axis=1).max() <= 2


def test_a_small_sum_beats_a_tree_of_its_size_where_effects_add_up():
    (X, score), (X_test, test_score) = table(2000), table(4000, seed=1)
    X, X_test = X.drop(columns="town"), X_test.drop(columns="town")
    tree = TAOClassifier(max_leaf_nodes=8, max_terms=3, random_state=0).fit(X, score > 0)
    card = TAOBoostingClassifier(max_parameters=tree.n_parameters_, random_state=0).fit(X, score > 0)
    losses = [log_loss(test_score > 0, model.predict_proba(X_test)) for model in (card, tree)]
    assert losses[0] < losses[1]


def test_a_compact_sum_on_many_classes_is_not_overconfident():
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), train_size=600, random_state=0)
    model = TAOBoostingClassifier(max_parameters=2000, learning_rate=1, random_state=0).fit(X, y)
    scores = np.log(model.predict_proba(X_test))
    losses = [log_loss(y_test, softmax(scale * scores, axis=1)) for scale in (1, 0.85, 0.7, 0.55)]
    assert losses[0] < 1.05 * min(losses)


def test_threads_a_file_and_a_pickle_all_give_the_same_model(tmp_path):
    X, score = table(3000)
    y = np.digitize(score, [-1, 1])
    one, two = (TAOBoostingClassifier(max_iter=15, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    one.save(tmp_path / "sum.json")
    for other in (two, load(tmp_path / "sum.json"), pickle.loads(pickle.dumps(one))):
        assert np.array_equal(other.decision_function(X), one.decision_function(X))
        assert other.n_parameters_ == one.n_parameters_


def test_a_users_loss_needs_no_derivatives():
    X, score = table(600)
    own, ours = (
        TAOBoostingRegressor(max_parameters=20, loss=loss, random_state=0).fit(X, score).predict(X)
        for loss in (Squares(), "squared_error")
    )
    np.testing.assert_allclose(own, ours, atol=1e-3)
    y = np.repeat([0, 1, 2], [70, 15, 15])
    cheapest = ([0.7, 0.15, 0.15] @ Costs.matrix).argmin()
    assert TAOBoostingClassifier(loss=Costs()).fit(np.zeros((100, 1)), y).predict([[0]]) == cheapest != 0


def test_progress_is_shown_on_request(capsys):
    X, score = table(200)
    TAOBoostingRegressor(max_parameters=9, verbose=1).fit(X, score)
    assert "Boosting" in capsys.readouterr().err


@pytest.mark.parametrize(
    "estimator",
    [TAOBoostingClassifier(max_parameters=50), TAOClassifier(max_leaf_nodes=8), TAOForestRegressor(4)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_size_path_has_fitted_models_of_rising_size_and_honest_scores(estimator):
    X, score = table(800)
    X = X.drop(columns="town")
    y = score if isinstance(estimator, TAOForestRegressor) else np.where(score > 0, "yes", "no")
    path = size_path(estimator.set_params(random_state=0), X, y, cv=2)
    assert len(path.models) > 1 and (np.diff(path.sizes) > 0).all() and not hasattr(estimator, "encoding_")
    assert path.smallest(tolerance=10) is path.models[0]
    on_own_rows = (
        path.models[-1].score(X, y) if y is score else -log_loss(y, path.models[-1].predict_proba(X))
    )
    assert path.scores[-1] < on_own_rows


def test_a_sum_learns_many_levels_as_well_as_their_plain_means_do():
    rng = np.random.default_rng(0)
    town, effects = rng.integers(200, size=6000), rng.normal(size=200)
    X, y = pd.DataFrame({"town": pd.Categorical(town)}), effects[town] + rng.normal(size=6000) / 2
    model = TAOBoostingRegressor(random_state=0).fit(X[:4000], y[:4000])
    plain = pd.Series(y[:4000]).groupby(town[:4000]).mean()[town[4000:]]
    assert np.mean((model.predict(X[4000:]) - y[4000:]) ** 2) < 1.04 * np.mean((plain - y[4000:]) ** 2)
