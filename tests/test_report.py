"""The model report finds what was planted, raises no false alarm, and keeps users' text as text."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from made_up import forest_of, messy_table, model_of, random_model
from scipy.special import expit

import obtrees
from obtrees.core.tree import LinearLeaves, Tree
from obtrees.report.page import render_page

pytestmark = pytest.mark.filterwarnings("ignore::obtrees.tables.drift.DriftWarning")


class Page(HTMLParser):
    def __init__(self, model, X, y):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.html = render_page(model, X, np.asarray(y), target="status", source="a test")
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert attributes.get("href", "#").startswith("#") and not any(a.startswith("on") for a in attributes)
        if tag == "img":
            assert attributes["alt"]
            svg = base64.b64decode(
                attributes["src"].removeprefix("data:image/svg+xml;base64,"), validate=True
            )
            self.images.append("".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.text += data


def loans(seed, n=3000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": rng.uniform(0, 100, n).round(), "home": rng.choice(["own", "rent"], n)})
    risk = expit(X["debt"] / 25 - 3.5 + (X["home"] == "rent"))
    return X.assign(region=rng.choice(list("NSEW"), n)), np.where(rng.random(n) < risk, "bad", "good")


@pytest.fixture(scope="module")
def model():
    """The true risk of those loans."""
    odds = LinearLeaves(np.array([[[1 / 25, 0, 1], [0, 0, 0]]]), np.array([[-3.5, 0]]))
    tree = Tree([-1], [-1], np.zeros((1, 3)), [0], [[0.3, 0.7]], [1], linear=odds)
    model = model_of(tree, loans(0)[0].drop(columns="region"), ["bad", "good"])
    return model.set_params(threshold=0.2, pos_label="bad")


def test_an_ordinary_later_table_raises_no_alarm(model):
    X, y = loans(1)
    page = Page(model, X, y)
    assert "needs attention" not in page.text and "flatter" not in page.text
    assert obtrees.export_text(model) in page.text
    assert f"the model flags {np.mean(model.predict(X) == 'bad'):.1%} of the rows" in page.text


def test_the_training_rows_are_recognised(model):
    assert "flatter" in Page(model, *loans(0)).text


def test_drift_and_a_weak_segment_of_an_unused_column_are_named(model):
    X, y = loans(1)
    X, y = X[X["debt"] > 30], y[X["debt"] > 30]
    y[(X["region"] == "E") & (np.arange(len(y)) % 3 == 0)] = "bad"
    text = Page(model, X, y).text
    assert "1 of 2 columns shifted since training. The largest shift is in debt" in text
    assert "Where region is E, the share of 'bad' is" in text


@pytest.mark.parametrize("kind", ["classes", "forest", "soft", "number"])
def test_every_kind_of_column_and_model_keeps_users_text(kind):
    first = ["classes", "forest", "soft", "number"].index(kind)
    train, X = (
        table.iloc[:, [1, *range(first, 9, 4)][first == 1 :]]
        for table in (messy_table(200), messy_table(150, 1, True))
    )
    labels = ["<script>a</script>", "_$x^$", "</pre>{{ 7 * 7 }}\x00"][: 2 if kind == "forest" else 3]
    estimator = {"soft": obtrees.SoftTreeClassifier, "number": obtrees.TAORegressor}.get(
        kind, obtrees.TAOClassifier
    )
    model = random_model(train, 2, "y" if kind == "number" else labels, density=1, kind=estimator)
    model = forest_of([model, model]) if kind == "forest" else model
    page = Page(model, X, np.roll(model.predict(X), 1))
    assert not page.tags & {"script", "b", "link"} and "\x00" not in page.html
    assert all(name in page.text for name in train) and any('the "big" one' in image for image in page.images)


@pytest.mark.parametrize("n_rows", [1, 40])
def test_a_tiny_table_of_one_class(model, n_rows):
    assert "not defined" in Page(model, loans(1, n_rows)[0], ["good"] * n_rows).text


def test_a_model_that_uses_no_column():
    X, y = loans(1, 100)
    assert "uses no column" in Page(random_model(X, 0, ["bad", "good"]), X, y).text
