"""Wide, many-class and oddly named tables, on which a plain peer or the mathematics gives the answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from obtrees import (
    TAOBoostingClassifier,
    TAOBoostingRegressor,
    TAOClassifier,
    TAOForestRegressor,
    TAORegressor,
    load,
)


def beside_cart(X, y, n_rows, seed=0):
    models = TAOClassifier(random_state=seed), DecisionTreeClassifier(random_state=seed)
    return [model.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:]) for model in models]


def test_ten_telling_columns_are_found_among_a_thousand():
    X = np.random.default_rng(0).normal(size=(6000, 1000))
    ours, cart = beside_cart(X, X[:, :10].sum(axis=1) > 0, 3000)
    assert ours >= cart


@pytest.mark.parametrize("seed", range(30))
def test_a_checkerboard_is_learned(seed):
    X = np.random.default_rng(seed).uniform(0, 4, (5000, 2))
    ours, cart = beside_cart(X, X.astype(int).sum(axis=1) % 2, 2000, seed)
    assert ours > cart - 0.02


@pytest.mark.parametrize(("spread", "least_gain"), [(0.8, 0.5), (0.4, -0.01)])
def test_many_overlapping_classes_do_no_worse_than_a_guess(spread, least_gain):
    rng = np.random.default_rng(0)
    y = rng.integers(200, size=9000)
    X = spread * rng.normal(size=(200, 30))[y] + rng.normal(size=(9000, 30))
    model = TAOClassifier(random_state=0).fit(X[:6000], y[:6000])
    assert log_loss(y[6000:], model.predict_proba(X[6000:])) < np.log(200) - least_gain


@pytest.mark.parametrize("seed", range(4))
def test_a_stump_makes_the_fewest_mistakes_that_one_threshold_can(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(5000, 14)), rng.random((5000, 2)) < 0.1])
    y = rng.random(5000) < 0.05 + 0.3 * X[:, 14] + 0.25 * X[:, 15] + 0.1 * (X[:, 1:5] > 1).sum(
        1
    ) * 0.5 + 0.6 * (X[:, 0] > 2.2)
    saved = max(
        np.cumsum(2 * y[order] - 1).max() for x in X.T[:14] for order in (x.argsort(), (-x).argsort())
    )
    stump = TAOClassifier(loss="zero_one", max_depth=1, max_terms=1, random_state=0).fit(X, y)
    assert np.count_nonzero(stump.predict(X) != y) == y.sum() - saved


@pytest.mark.parametrize(
    ("options", "most_error"), [({"max_parameters": 10}, 0.02), ({"monotonic_cst": [1]}, 0.1)], ids=str
)
def test_a_line_with_blanks_is_a_slope_and_a_flag(options, most_error):
    x = np.random.default_rng(0).normal(size=(2000, 1))
    x[::10] = np.nan
    y = np.nan_to_num(x[:, 0], nan=10)
    assert np.std(TAOBoostingRegressor(random_state=0, **options).fit(x, y).predict(x) - y) < most_error


def test_a_budget_that_is_too_small_for_the_classes_gets_a_message():
    y = np.arange(640) % 32
    with pytest.warns(UserWarning, match="max_parameters=60 is too small for 32 classes"):
        TAOBoostingClassifier(max_parameters=60, random_state=0).fit(np.c_[y, y % 5], y)


def test_a_list_of_constraints_goes_by_position():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=[2, 1, 0])
    model = TAORegressor(monotonic_cst=[1, 0, 0], random_state=0).fit(X, -X[2] - X[0])
    assert (model.predict(X + np.array([1, 0, 0])) >= model.predict(X)).all() and model.score(X, -X[0]) > 0.7


@pytest.mark.parametrize("kind", [TAOClassifier, TAOBoostingClassifier])
def test_a_constraint_refers_to_the_positive_class(kind):
    X = pd.DataFrame({"Amount": np.linspace(0, 1, 300)})
    y = np.where(X["Amount"] > 0.6, "bad", "good")
    assert kind(pos_label="bad", monotonic_cst={"Amount": 1}, random_state=0).fit(X, y).score(X, y) > 0.99


def test_scikit_learns_tools_get_no_false_warnings(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).lognormal(0, 2.5, size=(300, 3)))
    with warnings.catch_warnings(action="error"):
        selector = SelectFromModel(TAORegressor(random_state=0)).fit(X, np.log(X[1]))
        assert selector.transform(X).shape == (300, 1)
        assert np.ptp(partial_dependence(selector.estimator_, X, [1])["average"]) > 3
    selector.estimator_.save(tmp_path / "tree.json")
    assert not hasattr(load(tmp_path / "tree.json"), "feature_names_in_")


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_threshold_gives_two_leaves(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 6))
    model = TAOClassifier(random_state=0).fit(X, (X[:, 0] > 0.5) ^ (rng.random(2000) < 0.1))
    assert model.tree_.n_leaves == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_forest_learns_little_from_a_small_wide_table_of_noise(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(3000, 40)), rng.normal(size=3000)
    assert TAOForestRegressor(10, random_state=0).fit(X[:150], y[:150]).score(X[150:], y[150:]) > -0.1


@pytest.mark.parametrize("seed", range(8))
def test_a_card_finds_two_flags_that_interact(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((3000, 30)) < 0.27
    risk = 0.2 + 0.1 * X[:, 0] + 0.55 * (X[:, 1] ^ X[:, 2])
    card = TAOBoostingClassifier(max_parameters=40, random_state=0).fit(X, rng.random(3000) < risk)
    assert np.abs(card.predict_proba(X)[:, 1] - risk).mean() < 0.05


@pytest.mark.filterwarnings("ignore:The tree is a single leaf")
@pytest.mark.parametrize("seed", range(6))
def test_a_zero_one_tree_does_not_memorise_a_rare_class(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(5000, 8)), rng.random(5000) < 0.07
    model = TAOClassifier(loss="zero_one", random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.91 and log_loss(y[1000:], model.predict_proba(X[1000:])) < 0.3
