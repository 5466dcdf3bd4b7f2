"""The whole study: its files, its fairness, and what it survives."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from study_jobs import TINY, die_once, local_cluster, tiny_study, without_timings

from obtrees import SoftTreeClassifier, TAOClassifier, compare, load_dataset
from obtrees.study import comparison, topics
from obtrees.study.data import make_data
from obtrees.study.design import FOREST, HARDENABLE, Contender, Settings, Study, wide
from obtrees.study.hardening import EXPERIMENTS
from obtrees.study.topics import verdicts

TOPICS = ["accuracy", "specialization", "time", "hardening", "singularities", "sparsity"]
N_FIGURES = sum(len(topic.panels) + len(topic.pictures) for topic in topics.TOPICS)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return tiny_study(out=tmp_path_factory.mktemp("study"))


@pytest.fixture
def no_report(monkeypatch):
    """Skip the drawing of the report, which takes longer than a tiny study's fits."""
    monkeypatch.setattr(comparison, "render_report", lambda *_: "")


def test_the_files_hold_every_topic_and_no_pickle(finished):
    table, page = pd.read_csv(finished.out / "results.csv"), (finished.out / "report.html").read_text("utf-8")
    assert table["topic"].unique().tolist() == TOPICS and np.isfinite(table["value"]).all()
    assert not table.drop(columns="value").duplicated().any()
    assert verdicts(table).equals(verdicts(finished.results))
    assert not finished.failures and "could not be shown" not in page and "://" not in page
    assert page.count("data:image/png") == N_FIGURES and finished.about["hardware"]["system"] in page
    assert all(json.loads(file.read_bytes()) for file in (finished.out / "cache").iterdir())
    assert finished.summary().isascii() and str(finished.out / "report.html") in finished.summary()


def test_every_contender_gets_the_same_trials_and_is_chosen_on_validation_rows(finished):
    trials = wide(finished.results, "trials").groupby(["model", "depth", "seed"], dropna=False)
    tuned = wide(finished.results, "tuned").set_index(["model", "depth", "seed"]).sort_index()
    assert set(trials.size().drop(FOREST)) == {TINY.trials}
    for model, rows in tuned.groupby("model"):
        metric = "validation_accuracy_hardened" if model == HARDENABLE else "validation_accuracy"
        assert rows[metric].tolist() == trials[metric].max()[model].tolist()
    for topic in ("accuracy", "time", "hardening"):
        assert {"TAO", "TAO (published)"} <= set(
            finished.results["model"][finished.results["topic"] == topic]
        )


def test_the_report_opens_with_the_answer_and_describes_its_figures(finished):
    page = (finished.out / "report.html").read_text("utf-8")
    landmarks = [
        "Which tree should I use",
        "logistic regression",
        "log loss",
        "<dt>AUC",
        "The paper's claims",
    ]
    assert all(
        page.index(landmarks[0]) < page.index(one) < page.index(landmarks[-1]) for one in landmarks[1:-1]
    )
    assert 'alt=""' not in page and 'alt="not measured"' not in page and "Pros and cons" in page


def test_both_recipes_and_the_forest_reach_their_topics(finished):
    models = finished.results.groupby("experiment")["model"].agg(set)
    assert all(HARDENABLE in models[name] for name in ("leaves", "root", "waste", "training", "fit"))
    assert all({"tao_weight", "tao_leaf_probability"} <= models[name] for name in EXPERIMENTS.values())
    assert FOREST in models["tuned"] & models["fit"]
    growth = wide(finished.results, "growth").query("model == 'TAO (published)'")
    assert (growth["care_seconds"] > 0).all() and (growth["nodes_seconds"] < growth["pass_seconds"]).all()


class SizedBayes(GaussianNB):
    def fit(self, X, y):
        super().fit(X, y)
        self.n_parameters_ = self.theta_.size + self.var_.size
        return self


def test_own_models_report_their_size_and_a_trees_measure_passes_over_the_forest():
    X, X_test, y, y_test = load_dataset("iris")
    own = [Contender("Bayes", SizedBayes()), Contender("unsized", GaussianNB())]
    study = Study(
        make_data(X, y, X_test, y_test), replace(TINY, depths=(1,), seeds=(0,), trials=1), None, own
    )
    table = topics.headline(topics.ACCURACY.measure(study))
    assert table.loc[["Bayes", "unsized", "logistic regression"], "nonzeros"].tolist() == ["24", "", "15"]

    leaves = topics.measure_own(study, "leaves", lambda model, data: model.get_n_leaves())
    assert FOREST not in set(leaves["model"])
    assert [failure.job.split(", ")[1] for failure in study.runner.failures.values()] == [
        "model Bayes",
        "model unsized",
    ]


def test_a_finished_study_fits_and_times_nothing(finished, monkeypatch, tmp_path, no_report):
    for kind in (SoftTreeClassifier, TAOClassifier):
        monkeypatch.setattr(kind, "fit", None)
    shutil.copytree(finished.out / "cache", tmp_path / "cache")
    assert tiny_study(out=tmp_path).n_jobs_run == 0
    assert (tmp_path / "results.csv").read_bytes() == (finished.out / "results.csv").read_bytes()


def test_a_killed_study_resumes(finished, tmp_path, no_report):
    script = "import sys, study_jobs; study_jobs.tiny_study(out=sys.argv[1], n_jobs=2)"
    child = subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parent, stdout=subprocess.PIPE
    )
    while len(list(tmp_path.glob("cache/*.json"))) < 30 and child.poll() is None:
        time.sleep(0.005)
    child.kill()
    child.communicate(timeout=60)  # the pipe closes once the workers have ended too
    assert child.wait() == -signal.SIGKILL and not (tmp_path / "results.csv").exists()
    kept = [file for file in tmp_path.glob("cache/*.json") if not file.name.endswith(".model.json")]

    resumed = tiny_study(out=tmp_path)
    assert resumed.n_jobs_run == finished.n_jobs_run - len(kept) < finished.n_jobs_run
    pd.testing.assert_frame_equal(without_timings(resumed.results), without_timings(finished.results))


def test_failures_are_reported_and_users_text_stays_text(finished, tmp_path):
    def broken(model, data):
        raise RuntimeError("<i>no luck</i>")

    contenders = [
        Contender("@linear $x$", LogisticRegression(max_iter=1000)),
        Contender("bad", LogisticRegression(C=-1)),
    ]
    measures = {"broken": broken, "+<b>": lambda model, data: {"-$\\frac$": -1}}
    found = tiny_study(out=tmp_path, name='=HYPERLINK("x")<script>', contenders=contenders, measures=measures)

    page = (tmp_path / "report.html").read_text("utf-8")
    assert (
        "RuntimeError: &lt;i&gt;no luck" in page and "model bad" in page and "Failed jobs" in found.summary()
    )
    assert (
        not any(tag in page for tag in ("<script>", "<i>", "<b>"))
        and page.count("data:image/png") == N_FIGURES + 1
    )
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row[:-1])
    assert rows[-1][-1] == "-1"
    others = found.results.query("topic in @TOPICS and model != '@linear $x$'").assign(dataset="data")
    pd.testing.assert_frame_equal(without_timings(others), without_timings(finished.results))


def test_the_report_outlives_the_failure_of_every_soft_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(SoftTreeClassifier, "fit", lambda *_, **__: 1 / 0)
    found = tiny_study(out=tmp_path, settings=replace(TINY, seeds=(0,), trials=1))
    assert "ZeroDivisionError" in (tmp_path / "report.html").read_text("utf-8")
    assert "TAO (published)" in found.summary() and "not measured" in found.summary()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(finished, tmp_path):
    with local_cluster(n_workers=2) as cluster:
        before = {worker.pid for worker in cluster.workers.values()}
        measures = {"own": partial(die_once, str(tmp_path / "died"))}
        found = tiny_study(scheduler=cluster.scheduler_address, measures=measures)
        assert len(before - {worker.pid for worker in cluster.workers.values()}) == 1
    assert not found.failures and os.getpid() not in before

    own = found.results["topic"] == "own"
    pd.testing.assert_frame_equal(without_timings(found.results[~own]), without_timings(finished.results))
    assert wide(found.results, "own")["own"].equals(wide(finished.results, "tuned")["test_accuracy"])


def test_a_table_with_blanks_text_and_rare_classes(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=120), "port": rng.choice(["Cork", "$Brest$", None], 120)})
    table["day"], table["empty"] = pd.date_range("2020-01-01", periods=120), np.nan
    labels = np.where(table["size"] > 0, "<big>", "$\\small$").astype(object)
    labels[:3] = ["once", "twice", "twice"]
    table.loc[::7, "size"] = np.nan
    table.index = rng.permutation(120)
    with pytest.warns(UserWarning, match="empty"):
        found = compare(
            table, pd.Series(labels, table.index), out=tmp_path, settings=replace(TINY, seeds=(0,), trials=1)
        )
    assert not found.failures and "could not be shown" not in (tmp_path / "report.html").read_text("utf-8")
    assert wide(found.results, "tuned").groupby("model")["test_accuracy"].max().min() > 0.7


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.coo_matrix, pd.DataFrame])
def test_no_row_is_in_two_parts(form):
    X = np.c_[np.arange(100) + 0.5, np.ones(100)]
    data = make_data(form(X), np.arange(100) % 3, max_rows=60)
    parts = [data.X_train[:, 0], data.X_valid[:, 0], data.X_test[:, 0]]
    assert list(map(len, parts)) == [51, 9, 20] and len(set(np.concatenate(parts))) == 80
    assert np.array_equal(data.X_train[:, 0].astype(int) % 3, data.y_train)


def test_a_class_met_only_in_the_test_rows_counts_as_an_error():
    data = make_data(np.arange(20.0)[:, None], ["a", "b"] * 10, [[0.0], [1.0]], ["b", "c"])
    assert data.y_test.tolist() == [1, -1]


X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: compare(X, np.zeros(20)), "two classes"),
        (lambda: compare(X[:4], y[:4]), "eight rows"),
        (lambda: compare(X, y[:5]), "inconsistent"),
        (lambda: compare(X[:, 0], y), "shape"),
        (lambda: compare(X, np.linspace(0, 1, 20)), "continuous"),
        (lambda: compare(X, y, X_test=X), "both X_test and y_test"),
        (lambda: compare(X, y, X_test=X[:, :1], y_test=y), "1 features"),
        (lambda: compare(X, y, X_test=X, y_test=y.astype(str)), "same type"),
        (lambda: compare(X, y, n_jobs=0), "n_jobs"),
        (lambda: compare(X, y, settings={}), "settings"),
        (lambda: compare(X, y, measures={"time": len}), "name"),
        (lambda: compare(X, y, contenders=[LogisticRegression()]), "Contender"),
        (lambda: compare(X, y, contenders=[Contender("soft", LogisticRegression())]), "name of its own"),
        (lambda: compare(X, y, settings=Settings(image_shape=(3, 3))), "image_shape"),
        (lambda: Settings(forest_sizes=(0,)), "forest_sizes"),
        (lambda: Settings(depths=()), "depths"),
        (lambda: Settings(seeds=(0.5,)), "seeds"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parents[1] / "nbs" / "study").glob("[1-6]*.ipynb")), ids=lambda f: f.stem
)
def test_each_explorer_is_stored_as_a_still_picture(file):
    cells = [c for c in json.loads(file.read_bytes())["cells"] if "\nexplore(" in "".join(c["source"])]
    assert cells and all("image/png" in cell["outputs"][-1]["data"] for cell in cells)
