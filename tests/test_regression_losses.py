"""Counts, costs and ranges, in trees and in sums."""

import numpy as np
import pytest

from obtrees import TAOBoostingRegressor, TAOForestRegressor, TAORegressor, TAORegressorCV

both = pytest.mark.parametrize("make", [TAORegressor, TAOBoostingRegressor])
SIDES = np.array([[-1.0, 0], [1.0, 0]])


def rows(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, 2)), rng


@both
def test_poisson_finds_the_rates_behind_counts_with_exposure(make):
    X, rng = rows(4000)
    years = rng.uniform(0.05, 2, 4000)
    counts = rng.poisson(years * np.where(X[:, 0] > 0, 0.8, 0.1))
    model = make(loss="poisson", random_state=0).fit(X, counts / years, sample_weight=years)
    np.testing.assert_allclose(model.predict(SIDES), [0.1, 0.8], rtol=0.25)
    assert np.isclose(model.predict(X) @ years, counts.sum(), rtol=0.05)


@both
@pytest.mark.parametrize("seed", range(2))
def test_rare_events_in_short_exposures_are_not_taken_for_signal(make, seed):
    X, rng = rows(10_000, seed)
    years = rng.uniform(0.003, 1, 10_000)
    model = make(loss="poisson", random_state=0).fit(X, rng.poisson(0.15 * years) / years, years)
    assert np.abs(np.log(model.predict(rows(2000, 9)[0]) / 0.15)).mean() < 0.1


@pytest.mark.parametrize(
    "model",
    [TAORegressor(), TAOBoostingRegressor(), TAORegressorCV(cv=2), TAOForestRegressor(3, leaves="constant")],
    ids=lambda model: type(model).__name__,
)
def test_a_rate_is_never_zero(model):
    X, _ = rows(300)
    low, high = model.set_params(loss="poisson", random_state=0).fit(X, 5 * (X[:, 0] > 0)).predict(SIDES)
    assert 0 < low < 0.05 and np.isclose(high, 5, rtol=0.02)


@both
def test_gamma_is_as_exact_on_small_costs_as_on_large_ones(make):
    X, rng = rows(2000)
    y = np.select([X[:, 0] > 0, X[:, 1] > 0], [1e4, 3], 1) * rng.gamma(10, 0.1, 2000)
    model = make(loss="gamma", random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict([[1, 0], [-1, 1], [-1, -1]]), [1e4, 3, 1], rtol=0.15)


@both
def test_absolute_error_gives_the_median(make):
    X, rng = rows(2000)
    y = 10 * (X[:, 0] > 0) + rng.normal(size=2000) / 10 + 50 * (rng.random(2000) < 0.2)
    np.testing.assert_allclose(
        make(loss="absolute_error", random_state=0).fit(X, y).predict(SIDES), [0, 10], atol=0.3
    )


@both
@pytest.mark.parametrize("trend", [0, 3])
def test_a_range_covers_new_rows_and_follows_the_spread(make, trend):
    X, rng = rows(6000)
    y = trend * X[:, 1] + np.where(X[:, 0] > 0, 3, 0.5) * rng.normal(size=6000)
    model = make(loss="quantile", quantile=[0.05, 0.95], random_state=0).fit(X[:2000], y[:2000])
    low, high = model.predict(X[2000:]).T
    assert 0.86 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.94
    widths = [np.median((high - low)[side * X[2000:, 0] > 0]) for side in (-1, 1)]
    assert widths[1] > 2.5 * widths[0] and model.score(X[2000:], y[2000:]) > 0.1
    assert (np.diff(model.predict(100 * X), axis=1) >= 0).all()


@both
@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({"loss": "poisson"}, [1, -2], "never negative.*-2"),
        ({"loss": "poisson"}, [0, 0], "0 throughout"),
        ({"loss": "gamma"}, [1, 0], "always positive"),
        ({"loss": "quantile", "quantile": 1}, [1, 2], "quantile"),
        ({"loss": "quantile", "quantile": [0.9, 0.1]}, [1, 2], "rising order"),
        ({"loss": "quantile", "quantile": [0.1, 0.9]}, [[1, 2], [3, 4]], "single target"),
    ],
)
def test_what_a_loss_cannot_take_is_named(make, settings, y, cause):
    with pytest.raises(ValueError, match=cause):
        make(**settings).fit([[0], [1]], y)
