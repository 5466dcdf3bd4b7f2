"""What weights, counts, groups and the user's own held-out rows mean, for every kind of model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import obtrees
from obtrees import TAOBoostingClassifier, TAOClassifier, TAOClassifierCV, size_path

KINDS = {
    "tree": ("TAO{}", {}),
    "cv": ("TAO{}CV", {"cv": 3}),
    "forest": ("TAOForest{}", {"n_estimators": 20}),
    "sum": ("TAOBoosting{}", {}),
    "card": ("TAOBoosting{}", {"max_parameters": 60}),
    "soft": ("SoftTree{}", {"max_depth": 3}),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def make(task, kind, **more):
    name, options = KINDS[kind]
    return getattr(obtrees, name.format(task))(**{"random_state": 0} | options | more)


classifier, regressor = partial(make, "Classifier"), partial(make, "Regressor")


def survey(n_rows, rng):
    X = rng.integers(4, size=(n_rows, 6))
    return X, rng.random(n_rows) < expit(0.6 * (X[:, 0] - 1.5))


def customers(n_customers, rng):
    """Six near-equal rows for each customer, who has one label."""
    traits = rng.normal(size=(n_customers, 5))
    y, group = rng.random(n_customers) < expit(traits[:, 0]), np.arange(n_customers).repeat(6)
    return traits[group] + rng.normal(0, 0.01, (len(group), 5)), y[group], group


def table_of_counts():
    rng = np.random.default_rng(0)
    cells = np.array([(a, b) for a in range(4) for b in range(3)])
    risk = expit(cells[:, 0] - 1.5 + 2 * (cells[:, 1] == 1) - 1)
    ones = rng.binomial(400, risk)
    return np.tile(cells, (2, 1)), np.repeat([1, 0], 12), np.append(ones, 400 - ones), risk


@every_kind
def test_the_unit_of_the_weights_changes_nothing(kind):
    rng = np.random.default_rng(0)
    X, y = survey(400, rng)
    weight = rng.integers(500, 1500, 400)
    first, *others = (
        classifier(kind).fit(X, y, unit * weight).predict_proba(X) for unit in (1, 1 / 365, 1e9)
    )
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-9)


@pytest.mark.parametrize("kind", ["tree", "forest", "sum", "card"])
def test_an_exposure_in_days_gives_the_flat_rate_of_one_in_years(kind):
    rng = np.random.default_rng(0)
    X, days = rng.integers(5, size=(5000, 4)), rng.integers(1, 366, 5000)
    claims = rng.poisson(0.1 * days / 365)
    by_day, by_year = (
        regressor(kind, loss="poisson").fit(X, claims / exposure, exposure).predict(X)
        for exposure in (days, days / 365)
    )
    np.testing.assert_allclose(365 * by_day, by_year, rtol=1e-6)
    assert by_year.min() > 0.05 and by_year.max() < 0.2


@every_kind
@pytest.mark.parametrize("twist", ["survey weights", "every row three times"])
def test_weights_and_copies_do_not_make_a_model_sure(kind, twist):
    rng = np.random.default_rng(0)
    (X, y), (X_new, y_new) = survey(1500, rng), survey(5000, rng)
    rows = (X, y, rng.integers(500, 1500, 1500)) if "weights" in twist else (X.repeat(3, 0), y.repeat(3))
    assert log_loss(y_new, classifier(kind).fit(*rows).predict_proba(X_new)) < 0.675  # the truth has 0.643


@every_kind
def test_repeating_the_table_changes_nothing(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    y = X[:, 0] + rng.normal(size=200) > 0
    once, often = classifier(kind).fit(X, y), classifier(kind).fit(np.tile(X, (5, 1)), np.tile(y, 5))
    np.testing.assert_allclose(once.predict_proba(X), often.predict_proba(X), atol=1e-9)


@every_kind
def test_counts_give_the_model_of_the_expanded_table(kind):
    X, y, counts, risk = table_of_counts()
    counted, expanded = classifier(kind).fit(X, y, counts=counts), classifier(kind)
    expanded.fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(counted.predict_proba(X), expanded.predict_proba(X), atol=1e-9)
    np.testing.assert_allclose(counted.predict_proba(X[:12])[:, 1], risk, atol=0.07)


def test_counts_given_as_weights_get_a_message():
    X, y, counts, _ = table_of_counts()
    for weight in (counts, counts + 0.5 * (np.arange(24) == 0)):
        with pytest.warns(UserWarning, match="`counts`"):
            TAOClassifier(random_state=0).fit(X, y, weight)


@pytest.mark.parametrize("kind", ["tree", "sum"])
def test_the_rows_of_one_town_are_not_taken_for_copies(kind):
    rng = np.random.default_rng(0)
    town, risk = rng.integers(300, size=3000), rng.choice([0.1, 0.7], 300)
    model = classifier(kind).fit(pd.DataFrame({"town": pd.Categorical(town)}), rng.random(3000) < risk[town])
    predicted = model.predict_proba(pd.DataFrame({"town": np.arange(300)}))[:, 1]
    assert np.abs(predicted - risk).mean() < 0.12  # the overall rate is 0.3 away


@pytest.mark.parametrize("kind", ["tree", "forest", "sum", "card"])
def test_heavy_rows_count_in_full(kind):
    X, y = np.random.default_rng(0).normal(size=(2000, 4)), np.arange(2000) >= 30
    weight = np.where(y, 1, 500.5)
    risk = classifier(kind).fit(X, y, weight).predict_proba(X)[:, 1]
    assert np.average(risk, weights=weight) == pytest.approx(np.average(y, weights=weight), abs=0.03)


@every_kind
def test_groups_keep_a_model_from_memorising_its_customers(kind):
    rng = np.random.default_rng(0)
    (X, y, group), (X_new, y_new, _) = customers(400, rng), customers(2000, rng)
    assert log_loss(y_new, classifier(kind).fit(X, y, groups=group).predict_proba(X_new)) < 0.67  # not 0.693


@pytest.mark.filterwarnings("ignore:The tree is a single leaf")
@pytest.mark.parametrize("seed", range(4))
def test_the_rows_of_a_few_customers_are_no_proof_of_a_rare_class(seed):
    rng, group = np.random.default_rng(seed), np.arange(4000) // 8
    X, y = rng.normal(size=(4000, 6)), rng.random(4000) < 0.08
    model = TAOClassifier(random_state=0).fit(rng.normal(X[group], 0.01), y[group], groups=group)
    assert log_loss(y[500:], model.predict_proba(X[500:])) < 0.3  # the base rate gives 0.28


@every_kind
def test_the_users_held_out_rows_make_the_choices(kind):
    """The training labels follow a rule. Held-out labels that do not must give a less confident model."""
    rng = np.random.default_rng(0)
    X, X_val = rng.normal(size=(2, 400, 3))
    sure = [
        np.abs(classifier(kind).fit(X, X[:, 0] > 0, X_val=X_val, y_val=y_val).predict_proba(X) - 0.5).mean()
        for y_val in (X_val[:, 0] > 0, rng.random(400) < 0.5)
    ]
    assert sure[1] < sure[0] - 0.005


def test_size_path_scores_honestly_with_groups_counts_or_held_out_rows():
    rng, card = np.random.default_rng(0), TAOBoostingClassifier(max_parameters=20, random_state=0)
    (X, y, group), (X_val, y_val, _) = customers(200, rng), customers(200, rng)
    assert size_path(TAOClassifier(random_state=0), X, y, cv=3, groups=group).scores.max() < -0.55
    path = size_path(card, X, y, groups=group, X_val=X_val, y_val=y_val)
    assert path.scores[-1] == pytest.approx(-log_loss(y_val, path.models[-1].predict_proba(X_val)))
    X, y, counts, risk = table_of_counts()
    best = -log_loss(y, np.tile(risk, 2), sample_weight=counts)
    assert size_path(card, X, y, cv=3, counts=counts).scores.max() == pytest.approx(best, abs=0.02)


def test_the_new_arguments_are_routed():
    X, y, group = customers(100, np.random.default_rng(0))
    with sklearn.config_context(enable_metadata_routing=True):
        tree = TAOClassifier(random_state=0).set_fit_request(groups=True, counts=True, X_val=True, y_val=True)
        scores = cross_val_score(
            tree, X, y, cv=GroupKFold(3), params={"groups": group}, scoring="neg_log_loss"
        )
        pipeline = make_pipeline(StandardScaler(), tree, transform_input=["X_val"])
        pipeline.fit(X + 100, y, X_val=X + 100, y_val=y)
    assert scores.mean() > -0.8 and pipeline.score(X + 100, y) > 0.95


def test_cross_validation_holds_out_whole_groups_and_scores_every_row():
    X, y, group = customers(50, np.random.default_rng(0))
    seen = []

    def scoring(model, rows, labels):
        seen.append(group[np.isin(X[:, 0], rows[:, 0])])
        return 0.0

    TAOClassifierCV(alphas=[1.0], cv=4, scoring=scoring).fit(X, y, groups=group)
    assert sum(map(len, seen)) == len(y) and all(set(np.bincount(fold)) <= {0, 6} for fold in seen)


@pytest.mark.parametrize("kind", ["tree", "soft"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"counts": [1, 2]}, "counts has shape"),
        ({"counts": [1, -1, 1, 1]}, "counts must be finite and not negative"),
        ({"counts": [1, 1.5, 1, 1]}, "counts must be whole numbers"),
        ({"groups": [1, 2]}, "groups has shape"),
        ({"groups": list("aaaa")}, "single group"),
        ({"groups": ["a", None, "b", "b"]}, "groups is blank in 1 rows"),
        ({"X_val": [[0]]}, "both X_val and y_val"),
        ({"X_val": [[0]], "y_val": [0, 1]}, "X_val.*inconsistent numbers"),
        ({"X_val": [[0, 1]], "y_val": [0]}, "X_val.*features"),
        ({"X_val": [[0]], "y_val": [7]}, r"y_val.*not fitted on: \[7\]"),
    ],
)
def test_bad_arguments_are_named(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier(kind).fit([[0], [1], [2], [3]], [0, 0, 1, 1], **arguments)
