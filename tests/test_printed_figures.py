"""A leaf's first figure is the one that is scored, wherever it is shown."""

import html
import io
import pickle
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from made_up import model_of, random_model, stump, with_linear_leaves
from sklearn.base import is_regressor
from test_storage import FIXTURES, TABLE

import obtrees
from obtrees import TAOClassifier, TAORegressor, TreeBrowser, explain, export_text, plot_tree
from obtrees.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from font")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
NUMBER = 1000 * (X.a + X.b + rng.normal(size=300))
TWO, THREE = np.where(NUMBER > 1200, "bad", "good"), np.array(list("pqr"))[np.digitize(NUMBER, [-600, 900])]
SMALL = {"max_depth": 2, "random_state": 0}


def soft():
    return obtrees.SoftTreeClassifier(max_iter=10, **SMALL).fit(X, TWO)


FITS = {
    "log loss": lambda: TAOClassifier(loss="log_loss", **SMALL).fit(X, TWO),
    "zero-one": lambda: TAOClassifier(loss="zero_one", **SMALL).fit(X, THREE),
    "class weights": lambda: TAOClassifier(class_weight={"bad": 5}, **SMALL).fit(X, TWO),
    "sample weights": lambda: TAOClassifier(**SMALL).fit(X, THREE, np.exp(X.c)),
    "regression": lambda: TAORegressor(**SMALL).fit(X, NUMBER),
    "member": lambda: obtrees.TAOForestClassifier(2, **SMALL).fit(X, TWO).estimators_[1],
    "pruned": lambda: obtrees.prune(FITS["log loss"](), X[:100], TWO[:100]),
    "greedy": lambda: obtrees.harden(soft(), "greedy"),
    "path": lambda: obtrees.harden(soft(), "path"),
    "leaf probability": lambda: obtrees.harden(soft(), "leaf_probability", X, TWO),
}
STORED = {
    "first release": lambda: obtrees.load(FIXTURES / "tao.json"),
    "second release": lambda: pickle.loads((FIXTURES.parent / "version2/pickles/tao.pickle").read_bytes()),
}


def assert_scored(text, leaf, scored):
    """`scored` is the row's number, or its probability by label."""
    said = re.search(rf"leaf {leaf}\b:? (.*)", text)[1]
    if not isinstance(scored, dict):
        assert float(re.match(r"-?[\d.]+", said.replace("−", "-"))[0]) == pytest.approx(scored, rel=5e-3)
        return
    answer, bound, figure, label = re.match(r"(\w+) \(?([<>]?)(\d+)% (\w+)", said).groups()
    assert answer == max(scored, key=scored.get)
    assert abs(int(figure) - 100 * scored[label]) <= (1 if bound else 0.5) + 1e-9


@pytest.mark.parametrize("kind", FITS | STORED)
def test_text_picture_browser_and_explanation_give_the_prediction(kind):
    model, rows = (FITS | STORED)[kind](), X if kind in FITS else TABLE
    leaves, first = np.unique(model.apply(rows), return_index=True)
    picture = " ".join(label.get_text() for label in plot_tree(model, max_depth=9).texts)
    plt.close("all")
    browser = TreeBrowser(model)
    browser.terms.value = 0  # dots are quick to draw
    for leaf, row in zip(leaves, (rows.iloc[[i]] for i in first), strict=True):
        if is_regressor(model):
            scored = model.predict(row)[0]
        else:
            scored = dict(zip(model.classes_, model.predict_proba(row)[0], strict=True))
        browser.node.value = leaf
        for text in (
            export_text(model),
            picture,
            html.unescape(browser.account.value),
            repr(explain(model, row)),
        ):
            assert_scored(text, leaf, scored)


def test_the_counts_are_of_real_rows():
    model = FITS["class weights"]()
    found = re.findall(r"leaf (\d+): \w+ \(\S+% bad, (\d+) of (\d+) rows?\)", export_text(model))
    assert len(found) == model.get_n_leaves() > 1
    for leaf, bad, size in found:
        labels = TWO[model.apply(X) == int(leaf)]
        assert (int(bad), int(size)) == ((labels == "bad").sum(), len(labels))


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_linear_leaf_gives_its_equation_and_no_single_chance(classes):
    text = export_text(with_linear_leaves(random_model(X, 2, list(classes))))
    assert "%" not in text and text.count("commonest: ") == 3 and " = " in text


@pytest.mark.parametrize("values", [[[1, 0], [1, 0], [0, 1]], [[-1, -4], [-1, -9], [-3, -1]]])
def test_markers_are_not_called_chances(values):
    tree = replace(
        stump([1, 0, 0], 0), values=values, support=[60, 40, 20], counts=[[55, 5], [39, 1], [16, 4]]
    )
    model = model_of(tree, X, ["no", "yes"])
    why, picture = explain(model, [1, 0, 0]), " ".join(label.get_text() for label in plot_tree(model).texts)
    plt.close("all")
    assert "leaf 2: yes (yes in 4 of 20 rows)" in export_text(model) and why.reasons
    assert not re.search("%|chance|probability", export_text(model) + repr(why) + picture)


@pytest.mark.parametrize(
    ("target", "options"), [(TWO, "--balanced"), (THREE, ""), (NUMBER, "--task regression")], ids=range(3)
)
def test_fit_and_show_print_what_predict_writes(target, options, tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    X.assign(y=target).to_csv("rows.csv", index=False)
    fitted = run(f"fit rows.csv --target y --max-leaf-nodes 5 --no-holdout --quiet --out m.json {options}")
    assert run("show m.json") in fitted
    written = pd.read_csv(io.StringIO(run("predict m.json rows.csv" + " --proba" * (target is not NUMBER))))
    leaves = pd.read_csv(io.StringIO(run("explain m.json rows.csv")))["leaf"]
    for leaf, (_, row) in zip(leaves, written.iterrows(), strict=True):
        chances = {name.removeprefix("proba_"): row[name] for name in written if name != "prediction"}
        assert_scored(fitted, leaf, chances or row["prediction"])
