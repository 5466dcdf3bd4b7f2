"""Verdicts and advice claim no more than the measurements support."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from obtrees.study.accuracy import accuracy_checks, soft_over_hard
from obtrees.study.advice import which_tree
from obtrees.study.design import CART_TREE, COMMONEST, FOREST, SOFT_TREE, TAO, tidy
from obtrees.study.hardening import RESTARTED, hardening_table
from obtrees.study.scores import share_error
from obtrees.study.time import growth_table, time_checks
from obtrees.study.topics import TOPICS, headline, verdicts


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
    shares = {SOFT_TREE: 152 / 178, TAO: 149 / 178}
    assert headline(scored(shares, 178)).loc[TAO, "test accuracy (%)"] == "83.7 ± 5.6"
    assert accuracy_checks(scored(shares, 178), TAO)[0].outcome == "too close"
    assert accuracy_checks(scored(shares, 178_000), TAO)[0].outcome == "fails"


@pytest.mark.parametrize(("times", "outcome"), [([1.18], "no spread"), ([1.18, 1.12], "too close")])
def test_a_timing_needs_a_spread(times, outcome):
    records = [
        {
            "topic": "time",
            "experiment": "fit",
            "model": name,
            "depth": 4,
            "seed": seed,
            "fit_seconds": seconds,
        }
        for seed, soft in enumerate(times)
        for name, seconds in ((SOFT_TREE, soft), (TAO, 1.14))
    ]
    assert time_checks(tidy(records), TAO)[-1].outcome == outcome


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
    ("shares", "opening"),
    [
        ({SOFT_TREE: 0.8, TAO: 0.9}, "Use the hard tree. It is clearly more accurate"),
        ({SOFT_TREE: 0.901, TAO: 0.9}, "Use the hard tree, whose every prediction"),
        ({SOFT_TREE: 0.95, TAO: 0.9}, "For accuracy, use the soft tree. If"),
        (
            {SOFT_TREE: 0.95, TAO: 0.9, FOREST: 0.951},
            "For accuracy, use the soft tree or the TAO forest, which",
        ),
        ({SOFT_TREE: 0.8, TAO: 0.9, FOREST: 0.95}, "For accuracy, use the TAO forest. If"),
        ({SOFT_TREE: 0.8, TAO: 0.8, CART_TREE: 0.9}, "Use CART."),
        ({SOFT_TREE: 0.9, TAO: 0.901, COMMONEST: 0.9}, "The data cannot tell by accuracy"),
        ({TAO: 0.9}, "The study cannot tell"),
    ],
)
def test_the_advice_follows_the_scores(shares, opening):
    assert which_tree(scored(shares, 5000)).answer.startswith(opening)


def test_the_advice_needs_two_seeds_and_turns_to_auc_when_a_class_is_rare():
    assert "one seed" in which_tree(scored({SOFT_TREE: 0.99, TAO: 0.5}, 5000, seeds=(0,))).answer
    auc = {SOFT_TREE: 0.9, TAO: 0.7, COMMONEST: 0.5}
    assert (
        "use the soft tree (best AUC 0.90" in which_tree(scored(dict.fromkeys(auc, 0.9), 900, auc=auc)).answer
    )


def test_results_of_the_first_release_give_verdicts_and_say_what_they_lack():
    results = pd.read_csv(Path(__file__).parent / "fixtures" / "version1" / "results.csv")
    assert (headline(results)["AUC"] == "not measured").all() and RESTARTED in hardening_table(results).index
    assert growth_table(results).loc["hard sweep, fitting the nodes", "best law in depth"] == "not measured"
    assert verdicts(results).loc["Hardening"].isin(["supported", "mixed", "not supported"]).all()
    assert (
        TOPICS[0].findings(results).loc["best forest minus best soft (points)"][1:] == "not measured"
    ).all()
    assert all(len(topic.findings(results)) > 2 for topic in TOPICS)
    assert "not measured" in which_tree(results).reasons[-1]
