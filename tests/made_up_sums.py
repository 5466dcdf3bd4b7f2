"""Random sums of slopes and small trees, to test reading them without training."""

import numpy as np
from made_up import random_model
from sklearn.base import is_regressor

from obtrees import TAORegressor
from obtrees.core.base import Classifier, Regressor, SumModel
from obtrees.core.tree import LinearLeaves, Tree
from obtrees.core.tree_sum import Link, TreeSum

LINKS = {"logistic": 1, "softmax": 3, "identity": 1, "exp": 1, "sort": 2}  # with their numbers of scores


class SumClassifier(Classifier, SumModel):
    def __init__(self, threshold=None, pos_label=None):
        self.threshold, self.pos_label = threshold, pos_label

    def predict_proba(self, X):
        return self._outputs(X)


class SumRegressor(Regressor, SumModel):
    pass


def slope(rows, feature, weights):
    """A term that is linear in one feature, and for an odd one only between its 10% and 90% quantiles."""
    ends = np.quantile(rows[:, feature], [0.1, 0.9])
    ends = ends if np.ptp(ends) else np.quantile(rows[:, feature], [0, 1])
    rates = weights / (np.ptp(ends) or 1)
    low, high = np.sort(np.outer(ends - ends.mean(), rates), axis=0)
    own = np.outer(rates, np.arange(rows.shape[1]) == feature)
    linear = LinearLeaves(own[None], [-rates * ends.mean()], *([[low], [high]] * (feature % 2)))
    return Tree([-1], [-1], 0 * own[:1], [0], [0 * rates], [len(rows)], regression=True, linear=linear)


def random_sum(X, link="logistic", seed=0, n_trees=4, n_slopes=4, n_splits=2, density=0.15):
    rng, n_scores = np.random.default_rng(seed), LINKS[link]
    members = [
        random_model(
            X, rng.integers(n_splits) + 1, range(n_scores), 100 * seed + k, density, kind=TAORegressor
        )
        for k in range(n_trees)
    ]
    model = SumClassifier() if link in ("logistic", "softmax") else SumRegressor()
    model._read_like(members[0])
    rows = model.encoding_.transform(X)
    features = rng.permutation(rows.shape[1])[:n_slopes]
    trees = [member.tree_ for member in members] + [
        slope(rows, j, rng.normal(0, 150, n_scores)) for j in features
    ]
    intercept = 6.0 * np.arange(n_scores) if link == "sort" else rng.normal(0, 0.2, n_scores)
    model.sum_ = TreeSum(tuple(trees), rng.choice([-0.005, 0.005], len(trees)), intercept, Link(link))
    if not is_regressor(model):
        model.classes_ = np.array(["bad", "good", "odd"][: model.sum_.n_outputs])
    return model


def scores_of(model, X):
    return model.sum_.totals(model.encoding_.transform(X))
