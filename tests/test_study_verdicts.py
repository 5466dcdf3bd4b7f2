"""Verdicts and advice claim no more than the measurements support."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from obtrees.study.accuracy import ACCURACY, soft_over_hard
from obtrees.study.advice import Finalists, standings, which_tree
from obtrees.study.design import COMMONEST, ENSEMBLE, LOGISTIC, PUBLISHED, SOFT_TREE, TAO, tidy
from obtrees.study.hardening import RESTARTED, hardening_table
from obtrees.study.scores import share_error
from obtrees.study.time import growth_table
from obtrees.study.topics import headline, verdicts

EQUAL_DEPTH = "At equal depth, a hard tree is as accurate"
SMALL_ENSEMBLE = "A small ensemble of hard trees beats the soft tree"


def scored(shares, n_test, seeds=(0, 1), auc=None):
    """Results in which each model has the given accuracy for every seed."""
    return tidy(
        [
            {"topic": "accuracy", "experiment": "floors" if name == COMMONEST else "tuned", "model": name}
            | {"depth": 4, "seed": seed, "validation_accuracy": share, "test_accuracy": share}
            | {"test_accuracy_se": share_error(share, n_test), "multiply_adds": 10}
            | ({"test_auc": auc[name], "test_auc_se": 0.01} if auc else {})
            for name, share in shares.items()
            for seed in seeds
        ]
    )


def test_a_gap_of_three_rows_in_178_decides_nothing():
    shares = {SOFT_TREE: 152 / 178, PUBLISHED: 149 / 178}
    assert headline(scored(shares, 178)).loc[PUBLISHED, "test accuracy (%)"] == "83.7 ± 5.6"
    assert verdicts(scored(shares, 178)).loc[EQUAL_DEPTH].tolist() == [
        "-1.7 ± 7.7 points",
        "too close to call",
    ]
    assert verdicts(scored(shares, 178_000)).loc[EQUAL_DEPTH, "verdict"] == "contradicted"
    assert verdicts(scored(shares, 178_000, seeds=(0,))).loc[EQUAL_DEPTH, "verdict"] == "not measured"


def test_each_claim_is_judged_alone_and_by_the_published_tao():
    results = scored({SOFT_TREE: 0.9, PUBLISHED: 0.8, TAO: 0.95, ENSEMBLE: 0.95}, 5000)
    found = verdicts(results)["verdict"]
    assert (found[EQUAL_DEPTH], found[SMALL_ENSEMBLE]) == ("contradicted", "supported")
    assert set(found.drop([EQUAL_DEPTH, SMALL_ENSEMBLE])) == {"not measured"}
    assert ACCURACY.findings(results).loc[EQUAL_DEPTH, "with a searched start"].endswith("supported")


def test_the_cost_of_equal_accuracy_barely_depends_on_the_depths_tried():
    def doublings(soft_depths):
        records = []
        for name, depths, factor in ((SOFT_TREE, soft_depths, 8), (TAO, (2, 4, 6, 8), 1)):
            for depth in depths:
                share = 1 - 0.8**depth
                labels = {
                    "topic": "accuracy",
                    "experiment": "trials",
                    "model": name,
                    "depth": depth,
                    "seed": 0,
                }
                scores = {"validation_accuracy": share, "test_accuracy": share}
                records.append(labels | scores | {"nonzeros": factor * 2**depth})
        return soft_over_hard(tidy(records), "nonzeros", TAO).mean

    grids = [(2, 4, 6, 8), (1, 2, 4, 6, 8), (6, 8), (3, 5, 7, 9, 11)]
    np.testing.assert_allclose([doublings(grid) for grid in grids], 3, atol=0.15)
    assert np.isnan(doublings((9, 11)))


@pytest.mark.parametrize(
    ("shares", "winner", "words"),
    [
        ({SOFT_TREE: 0.8, TAO: 0.9}, TAO, "clearly ahead of every other model"),
        ({SOFT_TREE: 0.901, TAO: 0.9}, SOFT_TREE, "cannot be told apart from TAO."),
        ({SOFT_TREE: 0.95, TAO: 0.9, ENSEMBLE: 0.951}, ENSEMBLE, "cannot be told apart from soft."),
        ({SOFT_TREE: 0.8, TAO: 0.8, LOGISTIC: 0.9}, LOGISTIC, "an accuracy of 90.0"),
        ({TAO: 0.8, "my own": 0.9}, "my own", "the next is TAO"),
        (
            {SOFT_TREE: 0.9, TAO: 0.901, COMMONEST: 0.9},
            TAO,
            "no model can be told apart from always guessing",
        ),
    ],
)
def test_the_advice_follows_the_scores(shares, winner, words):
    advice = which_tree(scored(shares, 5000))
    assert advice.winner == winner == standings(scored(shares, 5000)).index[0]
    assert advice.answer.startswith(f"Best model: {winner},") and words in advice.answer


def test_the_advice_turns_to_auc_when_a_class_is_rare():
    auc = {TAO: 0.7, SOFT_TREE: 0.9, COMMONEST: 0.5}
    assert "soft, with an AUC of 0.900" in which_tree(scored(dict.fromkeys(auc, 0.9), 900, auc=auc)).answer


def cross_validated(scores):
    """Results of two repeats of two folds, in which None is a failed fit."""
    records = []
    for name, shares in scores.items():
        labels = {"topic": "accuracy", "model": name, "seed": 0}
        records.append(labels | {"experiment": "finalists", "validation_accuracy": 0.5})
        labels |= {"experiment": "cross_validation", "test_to_training_rows": 1.0}
        folds = ((i, share) for i, share in enumerate(shares) if share is not None)
        records += [labels | {"seed": i // 2, "level": i % 2, "test_accuracy": share} for i, share in folds]
    return tidy(records)


def test_cross_validated_leads_are_paired_and_allow_for_shared_training_rows():
    lead = Finalists(cross_validated({"a": [0.6, 0.9, 0.7, 0.8], "b": [0.59, 0.87, 0.69, 0.77]})).lead(
        "a", "b"
    )
    assert (lead.mean, lead.margin) == pytest.approx((2, 2 * np.sqrt(4 / 3 * (1 / 4 + 1))))


def test_a_model_that_failed_in_a_fold_cannot_win():
    assert which_tree(cross_validated({"a": [0.5, 0.9, 0.5, 0.9], "b": [None, 0.8, None, 0.8]})).winner == "a"


def test_results_of_the_first_release_give_verdicts_and_say_what_they_lack():
    results = pd.read_csv(Path(__file__).parent / "fixtures" / "version1" / "results.csv")
    assert (headline(results)["AUC"] == "not measured").all() and RESTARTED in hardening_table(results).index
    assert growth_table(results).loc["hard sweep, fitting the nodes", "best law in depth"] == "not measured"
    found = verdicts(results)["verdict"]
    assert found[SMALL_ENSEMBLE] == "not measured" != found["Hardening a soft tree costs much accuracy"]
    assert "do not allow their differences to be paired" in which_tree(results).reasons[0]
