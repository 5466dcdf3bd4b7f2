"""Monotone constraints hold exactly, for any row, in every kind of hard model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import obtrees
from obtrees import TAOBoostingClassifier, TAOBoostingRegressor, TAOClassifier, TAORegressor

MODELS = {
    "tree": TAOClassifier,
    "zero-one, random start": partial(TAOClassifier, loss="zero_one", init="random", alpha=0.1),
    "regression tree": TAORegressor,
    "CART start": partial(TAORegressor, init="cart", max_depth=5, max_iter=1),
    "linear leaves": partial(TAORegressor, leaves="linear"),
    "range": partial(TAORegressor, loss="quantile", quantile=[0.1, 0.9]),
    "cv": partial(obtrees.TAOClassifierCV, alphas=[0.1], cv=2),
    "forest": partial(obtrees.TAOForestClassifier, 4),
    "regression forest": partial(obtrees.TAOForestRegressor, 4),
    "sum": partial(TAOBoostingClassifier, max_iter=40),
    "scorecard": partial(TAOBoostingRegressor, max_parameters=40),
}


@pytest.mark.filterwarnings("ignore:The tree is a single leaf")
@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=3, phases=[Phase.generate])
@given(st.integers(0, 2**31 - 1))
def test_raising_a_column_never_moves_the_prediction_the_wrong_way(kind, seed):
    rng, signs = np.random.default_rng(seed), [1, -1, 0, 0]
    X = rng.normal(size=(400, 4))
    y = X[:, 0] - X[:, 1] + np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + rng.normal(size=400) / 3
    model = MODELS[kind](monotonic_cst=signs, random_state=0)
    model.fit(X, y > 0 if hasattr(model, "predict_proba") else y)
    rows = rng.normal(size=(4000, 4)) * rng.choice([1, 1, 30], size=(4000, 4))
    for column in (0, 1):
        raised = rows + np.eye(4)[column] * 10 ** rng.uniform(-2, 2, (4000, 1))
        change = signs[column] * (model._outputs(raised) - model._outputs(rows))
        change = change[:, 1:] if hasattr(model, "classes_") else change
        assert change.min() >= -1e-12 and change.max() > 0


@pytest.mark.parametrize("make", [TAORegressor, TAOBoostingRegressor])
def test_a_true_constraint_costs_little_and_a_false_one_silences_the_column(make):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = 2.0 * (X[:, 0] > 0) + X[:, 1]
    assert (
        make(monotonic_cst={0: 1, 1: 1}, random_state=0).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.93
    )
    assert make(monotonic_cst={0: -1}, random_state=0).fit(X, y).feature_importances_[0] < 0.05


def test_columns_go_by_name_and_ordered_levels_by_their_order():
    rng = np.random.default_rng(0)
    grade = pd.Categorical(rng.choice(list("ABCD"), 600), list("DCBA"), ordered=True)
    X = pd.DataFrame({"town": rng.choice(list("xy"), 600), "grade": grade})
    y = np.array([0, 3, 1, 4])[grade.codes] + rng.normal(size=600) / 10
    grid = pd.DataFrame({"town": "x", "grade": list("DCBA")})
    predicted = TAORegressor(monotonic_cst={"grade": 1}, random_state=0).fit(X, y).predict(grid)
    np.testing.assert_allclose(predicted, [0, 2, 2, 4], atol=0.25)
    for constraints, cause in [
        ({"town": 1}, "'town', whose levels have no order"),
        ({"dept": 1}, "dept"),
        ({"grade": 2}, "1, -1 or 0"),
        ([1], "each of the 2 columns"),
    ]:
        with pytest.raises(ValueError, match=cause):
            TAORegressor(monotonic_cst=constraints).fit(X, y)
    with pytest.raises(ValueError, match="two classes"):
        TAOClassifier(monotonic_cst={"grade": 1}).fit(X, grade.codes)


@pytest.mark.parametrize("seed", range(6))
def test_a_constraint_never_costs_a_rule_on_other_columns(seed):
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((4000, 4)) < 0.27)
    y = 40 * X[:, 0] + 400 * X[:, 1] * X[:, 2]
    model = TAORegressor(monotonic_cst=[1, 0, 0, 0], random_state=0)
    assert model.fit(X, y, sample_weight=rng.lognormal(size=4000)).score(X, y) > 0.999
