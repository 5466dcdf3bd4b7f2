"""The search for a start: jittered rows, the pilot run, and high effort's choices."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification

from obtrees import TAOClassifier
from obtrees.hard.distillation import choose_recipe
from obtrees.hard.problem import Problem
from obtrees.hard.search import row_supply
from obtrees.hard.synthetic import Jitter

X, y = make_classification(1200, 8, n_informative=5, n_classes=3, class_sep=1.5, random_state=0)
PROBLEM = Problem(X, y, np.linspace(0.5, 1.5, len(y)), n_classes=3, alpha=0.1)


def rng():
    return np.random.default_rng(0)


def test_jittered_copies_share_their_rows_weight():
    larger = row_supply(PROBLEM, 8, rng())()
    assert len(larger.y) > len(y)
    np.testing.assert_allclose(np.bincount(larger.y, larger.weight), np.bincount(y, PROBLEM.weight))


def test_a_tree_that_stays_small_gets_no_copies():
    assert row_supply(PROBLEM, 2, rng()) is None
    assert row_supply(replace(PROBLEM, alpha=5), 8, rng()) is None
    assert row_supply(PROBLEM, np.int64(100), rng()) is not None


def test_a_tree_from_jittered_rows_reports_on_the_real_ones():
    one, two = (TAOClassifier(alpha=0.1, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert np.array_equal(one.tree_.weights, two.tree_.weights)
    assert np.array_equal(one.decision_path(X).toarray().sum(axis=0), one.tree_.support)
    penalty = 0.1 * np.abs(one.tree_.weights * one.scaling_.scale).sum()
    assert one.objective_history_[-1] == pytest.approx((one.predict(X) != y).sum() + penalty, rel=0.02)


def test_jitter_keeps_ranges_and_yes_no_columns():
    rows = np.column_stack([X, X[:, 0] > 0, np.full(len(y), 7)]).astype(np.float32)
    moved = Jitter(replace(PROBLEM, X=rows), rng())(np.arange(len(y)), 2.0)
    assert (moved >= rows.min(axis=0)).all() and (moved <= rows.max(axis=0)).all()
    assert set(moved[:, -2]) == {0, 1} and (moved[:, -2] != rows[:, -2]).any()


def test_high_effort_does_without_a_teacher_where_thresholds_decide():
    rows = rng().standard_t(1.5, size=(3000, 10))
    labels = (rows[:, 2] > 0.5) ^ (rows[:, 6] > -1)
    problem = Problem(rows, labels, np.ones(3000), n_classes=2, alpha=0.1, max_terms=1)
    assert choose_recipe(problem, 0.1, 4, rng()) is None


def test_high_effort_keeps_a_penalty_that_the_user_gave():
    model = TAOClassifier(max_depth=3, alpha=2.0, effort="high", random_state=0).fit(X[:200], y[:200])
    assert model.alpha_ == 2.0 and model.score(X, y) > 0.7
