"""The histogram engine, as the sums show it: threads, limits, interactions, categories and interruption."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from obtrees import TAOBoostingClassifier, TAOBoostingRegressor
from obtrees.core.routing import tree_outputs
from obtrees.hard.boosting import Run


def products(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, (1 + X[:, 0]) * (1 + X[:, 1]) + np.abs(X[:, 2] + X[:, 3]) + X[:, 4] + rng.normal(0, 0.3, n_rows)


def paths_of(model):
    """Yield the set of features on each path of each term."""
    for term in model.sum_.trees:
        for leaf in term.leaves:
            yield set(np.flatnonzero(term.weights[term.path_to(leaf)].any(axis=0)))


def test_two_threads_give_the_sum_of_one():
    X, y = products(70_000)
    one, two = (TAOBoostingRegressor(max_iter=12, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert np.array_equal(one.predict(X), two.predict(X))


@pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csr_array])
def test_the_flat_form_predicts_what_the_terms_do(layout):
    X, y = products(1000)
    total = TAOBoostingRegressor(max_iter=60, random_state=0).fit(X, y).sum_
    expected = total.intercept + sum(tree_outputs(term, layout(X)) for term in total.trees)
    np.testing.assert_allclose(total.totals(layout(X)), expected, atol=1e-9)


@pytest.mark.parametrize("max_parameters", [60, None])
@pytest.mark.parametrize(
    ("constraint", "allowed"),
    [
        ("no_interactions", list(combinations(range(5), 1))),
        ("pairwise", list(combinations(range(5), 2))),
        ([{0, 1}], [(0, 1), (2, 3, 4)]),
    ],
)
def test_a_path_keeps_to_one_set_of_columns(constraint, allowed, max_parameters):
    X, y = products(1500)
    options = {"max_parameters": max_parameters, "max_iter": 80, "random_state": 0}
    paths = list(paths_of(TAOBoostingRegressor(interaction_cst=constraint, **options).fit(X, y)))
    assert all(any(path <= set(one) for one in allowed) for path in paths)
    assert ({0, 1} in paths) == (constraint != "no_interactions")


def test_no_band_of_an_additive_card_rests_on_a_handful_of_rows():
    X, y = products(3000)
    card = TAOBoostingRegressor(max_parameters=100, interaction_cst="no_interactions", random_state=0)
    for column in range(5):
        cuts = [
            -t.bias[n] / t.weights[n, column]
            for t in card.fit(X, y).sum_.trees
            for n in t.weights[:, column].nonzero()[0]
        ]
        sizes = np.bincount(np.searchsorted(np.sort(cuts), X[:, column]))
        assert sizes[sizes > 0].min() >= 40


@pytest.mark.parametrize("constraint", ["none", [0, 1], [["nowhere"]]], ids=str)
def test_a_bad_constraint_is_named(constraint):
    with pytest.raises(ValueError, match="interaction_cst"):
        TAOBoostingRegressor(interaction_cst=constraint).fit(*products(50))


def levels_and_a_number(n_rows):
    rng = np.random.default_rng(0)
    level = rng.integers(100, size=n_rows)
    return pd.DataFrame({"level": pd.Categorical(level), "x": rng.normal(size=n_rows)}), level, rng


def test_a_slope_may_differ_by_level():
    X, level, rng = levels_and_a_number(8000)
    y = np.where(level % 2, X["x"], -X["x"]) + rng.normal(0, 0.1, 8000)
    assert (
        TAOBoostingRegressor(max_iter=200, random_state=0).fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
        > 0.95
    )


@pytest.mark.parametrize("budget", [60, 150])
def test_a_card_finds_five_risky_towns_among_a_hundred(budget):
    X, level, rng = levels_and_a_number(5000)
    card = TAOBoostingClassifier(max_parameters=budget, random_state=0)
    risk = card.fit(X, rng.random(5000) < np.where(level < 5, 0.95, 0.1)).predict_proba(X)[:, 1]
    assert risk[level < 5].min() > 0.8 and risk[level >= 5].mean() < 0.12 and card.n_parameters_ <= budget


def test_an_interrupted_fit_keeps_the_old_model(monkeypatch):
    X, y = products(300)
    model = TAOBoostingRegressor(max_iter=10, random_state=0).fit(X, y)
    before = model.predict(X)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Run, "step", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :2], -y)
    assert np.array_equal(model.predict(X), before)


def test_the_gap_between_two_like_columns_is_learned():
    rng = np.random.default_rng(0)
    start, length = rng.uniform(10, 30, 4000), rng.uniform(0, 0.1, 4000)
    X, y = np.column_stack([start, start + length]), length + rng.normal(0, 0.003, 4000)
    assert TAOBoostingRegressor(random_state=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95


def test_a_column_in_two_units_does_no_harm():
    X, y = products(4000)
    scores = [
        TAOBoostingRegressor(max_iter=200, random_state=0)
        .fit(one[:2000], y[:2000])
        .score(one[2000:], y[2000:])
        for one in (X, np.column_stack([X, 1.8 * X[:, 0] + 32]))
    ]
    assert scores[1] > scores[0] - 0.01


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_sample_that_is_copied_together_gives_the_same_sum(layout, monkeypatch):
    X, y = products(1000)
    model, predictions = TAOBoostingRegressor(max_iter=30, random_state=0), []
    for share in (0, 2):
        monkeypatch.setattr("obtrees.hard.proposals._SCATTERED", share)
        predictions.append(model.fit(layout(X), y).predict(X))
    np.testing.assert_allclose(*predictions)
