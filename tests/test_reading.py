"""Text, drawings, explanations and the browser say what the tree does, in the user's words."""

import io
import re
import string
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import (
    AWKWARD,
    forest_of,
    messy_table,
    model_of,
    random_model,
    stump,
    with_linear_leaves,
)
from matplotlib.patches import FancyBboxPatch, PathPatch
from scipy.special import expit
from sklearn.base import is_regressor

from obtrees import (
    SoftTreeClassifier,
    SoftTreeRegressor,
    TAOClassifier,
    TAORegressor,
    Tree,
    counterfactual,
    explain,
    export_text,
    onnx_inputs,
    plot_tree,
)
from obtrees.inspection.widgets import TreeBrowser
from obtrees.soft.routing import reach

# Whether a script can be drawn depends on the fonts installed.
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from font")
NUMBERS = np.random.default_rng(0).normal(size=(2000, 3))
LETTERS = list(string.ascii_uppercase)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def large():
    return random_model(NUMBERS, 300, LETTERS)


def words(ax):
    return [label.get_text() for label in ax.texts]


def assert_legible(ax, smallest=5):
    """No label meets another or leaves the axes, and no card meets another."""
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent().padded(-0.5) for label in ax.texts]
    cards = [patch.get_window_extent() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    for group in (boxes, cards):
        assert all(box.count_overlaps(group) == 1 for box in group)
        assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in group)
    for box in boxes:
        touched = [card for card in cards if card.overlaps(box)]
        assert all(card.contains(*box.min) and card.contains(*box.max) for card in touched)
    assert min(label.get_fontsize() for label in ax.texts) >= smallest


def test_weights_of_a_plus_2b_are_shown_as_one_to_two():
    X = pd.DataFrame(NUMBERS[:, :2], columns=["a", "b"])
    model = TAOClassifier(loss="zero_one", max_depth=1, random_state=0).fit(X, X.a + 2 * X.b > 0)
    for text in (export_text(model), " ".join(words(plot_tree(model)))):
        weights = {
            name: float(weight or 1) for weight, name in re.findall(r"(?:([\d.]+) [*×] )?\b([ab])\b", text)
        }
        assert weights["b"] / weights["a"] == pytest.approx(2, rel=0.1) and "more term" not in text
    assert "+ 1 more term" in export_text(model, max_terms=1)
    assert "+ 1 more term" in words(plot_tree(model, max_terms=1))


def test_terms_are_ordered_by_influence_not_size():
    X = pd.DataFrame(NUMBERS * [1e-3, 1e3, 1], columns=["tiny", "huge", "plain"])
    assert re.findall("tiny|huge|plain", export_text(model_of(stump([100, 0.01, 1], 0), X, [0, 1]))) == [
        "huge",
        "plain",
        "tiny",
    ]


@given(st.integers(0, 10**6), st.sampled_from([0, 2000, 1e9]))
def test_the_printed_rule_sends_rows_where_the_tree_does(seed, shift):
    X = NUMBERS * [1e-6, 1, 1e6] + [0, shift, 0]
    model = random_model(X, 1, seed=seed)
    rule = export_text(model, max_terms=None).splitlines()[0].removeprefix("node 0: ")
    says_yes = pd.DataFrame(X).add_prefix("x").eval(rule)
    assert np.array_equal(says_yes, model.apply(X) == 2)


@pytest.mark.parametrize(
    ("values", "weights", "bias", "rule"),
    [
        ([1, 2, 5], [2], -3, "c >= 1.5"),
        ([2007, 2008, 2009], [-1], 2008.5, "c <= 2008.5"),
        ([0, 2000, 9000], [1], -2000.01, "c >= 2000.01"),
        ([1.5, 2.5, None], [1, 9], -2, "c >= 2 or blank"),
        ([1.5, 2.5, None], [1, 0], -2, "c >= 2 and not blank"),
        ([1.5, 2.5, None], [0, -1], 0.5, "c is not blank"),
        ([True, False], [-1], 0.5, "c is false"),
        ([True, False, None], [1, 1], -0.5, "c in {true, blank}"),
        (["x", "y", "z"], [0, 1, 0], -0.5, "c is y"),
        (["x", "y", "z", None], [-1, 0, 0, -1], 0.5, "c is none of {x, blank}"),
        (["x", "y, z", "blank"], [1, 0, 1], -0.5, 'c in {"blank", "y, z"}'),
        ([0, 1], [1], -0.5, "c is 1"),
        ([0, 2000, 9000], [1], -2919.99996, "c >= 2919.99996"),
        ([0, 2000, 9000], [1], -2920.0000000001, "c >= 2920.0000000001"),
        (pd.to_datetime(["1970-01-01", "1970-01-09"]), [1], -4, "c >= 1970-01-05"),
        ([1, 2], [0], -1, "never"),
    ],
)
def test_a_split_on_one_column_is_a_plain_question(values, weights, bias, rule):
    model = model_of(stump(weights, bias), pd.DataFrame({"c": values}), [0, 1])
    assert export_text(model).splitlines()[0] == f"node 0: {rule}"


def test_every_leaf_is_shown_or_counted(large):
    assert len(re.findall(r"leaf \d+: [A-Z] \(\S+% [A-Z], \d+ rows?\)", export_text(large))) == 301
    for text in (export_text(large, max_depth=3), "\n".join(words(plot_tree(large)))):
        hidden = sum(map(int, re.findall(r"(\d+) leaves not shown", text)))
        assert hidden and hidden + len(re.findall(r"leaf \d+", text)) == 301


def test_two_classes_show_the_chance_of_the_rarer_and_real_rows():
    values, counts = [[0.5, 0.5], [0.75, 0.25], [0.1, 0.9]], [[303, 97], [273, 27], [30, 70]]
    model = model_of(replace(stump([1, 0, 0], 0), values=values, counts=counts), NUMBERS, ["no", "yes"])
    assert "no (25% yes, 27 of 300 rows)" in export_text(model)
    assert "yes (90% yes, 70 of 100 rows)" in export_text(model)
    assert {"25% yes", "27 of 300 rows"} <= set(words(plot_tree(model)))


def test_weights_are_not_called_rows():
    old = model_of(replace(stump([1, 0, 0], 0), support=[29.2, 21.9, 7.3]), NUMBERS, ["no", "yes"])
    assert "no (0% yes, weight 22)" in export_text(old)


def holds(rule, row):
    """Read a printed formula as a person would."""
    rule = re.sub(
        r"(none|at least (\d)) of: ([^)]*)",
        lambda m: f"sum([{m[3].replace(';', ',')}]) {f'>= {m[2]}' if m[2] else '== 0'}",
        rule,
    )
    rule = re.sub(
        r"(\w) (in|is none of) {(.*?)}",
        lambda m: str((row[m[1]] in m[3].split(", ")) == (m[2] == "in")),
        rule,
    )
    rule = re.sub(r"(\w) is (not )?(\w+)", lambda m: str((row[m[1]] == m[3]) != bool(m[2])), rule)
    return eval(rule, {"always": True, "never": False})


@pytest.mark.filterwarnings("ignore::obtrees.tables.drift.DriftWarning")
def test_logic_is_true_of_every_row_even_with_unseen_levels():
    states = {"a": [True, False], "b": [True, False, None], "c": ["x", "y", "z", None], "d": [True, False]}
    X = pd.DataFrame(product(*states.values()), columns=list(states))
    later = pd.concat([X, X.assign(c="new")], ignore_index=True)
    rows, model, kinds = (
        later.fillna("blank").map(lambda cell: str(cell).lower()).to_dict("records"),
        model_of(None, X, [0, 1]),
        set(),
    )
    for seed in range(120):
        rng = np.random.default_rng(seed)
        model.tree_ = stump(rng.normal(size=8) * (rng.random(8) < 0.5), rng.normal())
        rule = export_text(model, max_terms=None).splitlines()[0].removeprefix("node 0: ")
        if "*" not in rule:
            assert [holds(rule, row) for row in rows] == (model.apply(later) == 2).tolist(), rule
            kinds |= {
                word for word in (" and ", " or ", "(", "none of:", "at least", " in {") if word in rule
            }
    assert len(kinds) == 6


def test_the_picture_and_the_text_give_one_threshold():
    X = np.random.default_rng(0).normal(5, 1, size=(300, 48))
    model = random_model(X, 1, density=1)
    texts = [export_text(model, max_terms=k) for k in (2, 6, None)] + [" ".join(words(plot_tree(model)))]
    assert len({re.search(r"(?:[<>]=|[≤≥]) ([-−\d.]+)", text)[1].replace("−", "-") for text in texts}) == 1


def evaluated(equation, X):
    formula = equation.partition(" = ")[2].partition(" (kept")[0]
    return eval(formula, {"sigmoid": expit, **pd.DataFrame(X).add_prefix("x")})


def test_a_linear_leafs_equations_give_its_predictions():
    X = NUMBERS[:50] * [1, 1000, 1] + [2000, 0, 0]
    two, three = (with_linear_leaves(random_model(X, 0, list(classes))) for classes in ("ab", "abc"))
    equation = export_text(two).splitlines()[1]
    shown = two.classes_.tolist().index(re.search(r"P\((.)\)", equation)[1])
    np.testing.assert_allclose(evaluated(equation, X), two.predict_proba(X)[:, shown], atol=0.005)
    scores = {
        line[8]: evaluated(line, X) for line in export_text(three, digits=8).splitlines() if "score(" in line
    }
    assert pd.DataFrame(scores).idxmax(axis=1).tolist() == three.predict(X).tolist()
    regressor = with_linear_leaves(random_model(X, 0, "y", kind=TAORegressor), seed=2)
    equation = export_text(regressor).splitlines()[1]
    ends = map(float, re.search(r"kept within (\S+) to (\S+)\)", equation).groups())
    np.testing.assert_allclose(np.clip(evaluated(equation, X), *ends), regressor.predict(X), atol=0.3)


NEW_KINDS = [
    (TAOClassifier, "ab", True),
    (TAOClassifier, "abcde", True),
    (SoftTreeRegressor, "y", False),
    (SoftTreeRegressor, "yz", False),
    *((TAORegressor, outputs, linear) for outputs in ("y", "yz") for linear in (False, True)),
]


@pytest.mark.parametrize(("kind", "outputs", "linear"), NEW_KINDS)
def test_linear_leaves_and_regressors_are_shown_and_explained(kind, outputs, linear):
    X = messy_table(200)
    model = random_model(X, 1, list(outputs), kind=kind)
    model = with_linear_leaves(model) if linear else model
    assert len(re.findall(r"leaf \d", export_text(model))) == 2
    assert_legible(plot_tree(model, row=X.iloc[0]))
    table, why = explain(model, X), explain(model, X.iloc[0])
    assert np.array_equal(table.filter(like="prediction").squeeze(axis=1), model.predict(X))
    assert why.reasons == [reason for reason in table.filter(like="reason").iloc[0] if reason] and why.reasons
    assert (why.probability is None) == is_regressor(model) and why.reasons[0] in repr(why)


def test_a_forest_points_to_its_trees():
    forest = forest_of([random_model(NUMBERS, 2, seed=seed) for seed in range(2)])
    for call in (
        export_text,
        plot_tree,
        TreeBrowser,
        lambda m: explain(m, NUMBERS[0]),
        lambda m: counterfactual(m, NUMBERS[0], "a"),
    ):
        with pytest.raises(TypeError, match="estimators_"):
            call(forest)
        call(forest.estimators_[0])


def test_a_very_deep_tree_prints_and_draws():
    nodes = np.arange(2201)
    left, ones = np.where(nodes % 2 == 0, nodes + 1, -1), np.ones((2201, 1))
    left[-1] = -1
    chain = Tree(left, np.where(left < 0, -1, left + 1), ones, -nodes, np.eye(2)[nodes // 2 % 2], ones[:, 0])
    model = model_of(chain, NUMBERS[:, :1], [0, 1])
    assert model.get_depth() > 1000 and export_text(model).count("leaf") == 1101
    assert_legible(plot_tree(model, ax=plt.subplots()[1]))


@pytest.mark.parametrize("options", [{}, {"node": 2, "max_depth": 4}, {"row": NUMBERS[0]}, {"max_depth": 0}])
def test_a_large_tree_stays_legible(large, options):
    ax = plot_tree(large, **options)
    assert_legible(ax)
    assert f"node {options.get('node', 0)}" in words(ax)
    assert "row" not in options or f"leaf {large.apply(NUMBERS[:1])[0]}" in words(ax)


def test_a_drawing_follows_its_axes_when_they_change(large):
    figure, (ax, _) = plt.subplots(2, figsize=(10, 10), layout="constrained")
    assert plot_tree(large, ax=ax) is ax
    assert_legible(ax)
    figure.set_size_inches(7, 8)
    assert_legible(ax, smallest=3)


@pytest.mark.parametrize("kind", [TAOClassifier, SoftTreeClassifier])
def test_awkward_names_stay_plain_text(kind):
    X = messy_table(300)
    model = random_model(X, 3, ["$x^$", "<i>ñ</i>", "two\nlines\x1b"], density=1, kind=kind)
    model.tree_ = replace(model.tree_, values=np.eye(3)[np.arange(7) % 3])
    text, ax = export_text(model, max_terms=None), plot_tree(model, max_terms=None, row=X.iloc[0])
    for name in [*AWKWARD, "$x^$", "<i>ñ</i>", r"two\nlines\x1b", "O'Hare"]:
        assert name in text and name in " ".join(words(ax))
    assert "a blank counts as" in text
    assert_legible(ax)
    ax.figure.savefig(io.BytesIO(), format="pdf" if model.tree_.soft else "svg")
    html = TreeBrowser(model).account.value
    assert "&lt;b&gt;año&lt;/b&gt; &amp; más" in html and "<b>año" not in html


@pytest.mark.parametrize("kind", [TAOClassifier, SoftTreeClassifier])
def test_a_single_leaf(kind):
    model = random_model(NUMBERS, 0, [False, True], kind=kind)
    label = model.predict(NUMBERS[:1])[0]
    assert export_text(model).startswith(f"leaf 0: {label} (") and "2,000 rows" in export_text(model)
    for options in ({}, {"row": NUMBERS[0], "max_terms": 0}):
        assert str(label) in words(plot_tree(model, **options))
    why = explain(model, NUMBERS[0])
    assert why.path == [0] and why.contributions.shape == (0, 3) and f"prediction: {label}" in repr(why)
    assert all(button.disabled for button in TreeBrowser(model, NUMBERS).buttons.values())


def test_soft_edges_are_as_thick_as_they_are_likely():
    model = random_model(NUMBERS, 1, kind=SoftTreeClassifier)
    shares = reach(model.tree_, NUMBERS[:8])[:, 1:]
    widths = [
        [patch.get_linewidth() for patch in plot_tree(model, row=row).patches if isinstance(patch, PathPatch)]
        for row in NUMBERS[:8]
    ]
    assert np.corrcoef(shares.ravel(), np.ravel(widths))[0, 1] > 0.999


@pytest.mark.parametrize("shape", [(2, 3), (1, 3, 2)])
def test_weights_as_images(shape):
    X, weights = np.repeat([[0.0], [1.0]], 6, axis=1), np.arange(6.0) - 2
    (image,) = plot_tree(model_of(stump(weights, 0), X, [0, 1]), image_shape=shape).images
    spread = np.sqrt(0.5)  # the root mean square distance from the median
    np.testing.assert_allclose(image.get_array(), spread * weights.reshape(*shape[:2], -1).sum(axis=2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"node": 9999}, "node"),
        ({"max_depth": -1}, "max_depth"),
        ({"max_terms": 1.5}, "max_terms"),
        ({"feature_names": ["a"]}, "3 columns"),
        ({"image_shape": (2, 2)}, "4 cells"),
        ({"image_shape": 3}, "image_shape"),
        ({"row": NUMBERS[:2]}, "single row"),
        ({"row": [1, 2]}, "expecting 3"),
    ],
)
def test_bad_options_name_the_cause(large, options, cause):
    with pytest.raises(ValueError, match=cause):
        plot_tree(large, **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda X: pl.from_pandas(X).lazy()])
def test_every_frame_is_read_by_name(convert):
    X = pd.DataFrame(NUMBERS[:5], columns=list("abc"))
    model, turned = random_model(X, 3, density=1), X[list("cab")]
    pd.testing.assert_frame_equal(explain(model, convert(turned)), explain(model, X))
    assert plot_pixels(plot_tree(model, row=convert(turned[:1]))) == plot_pixels(plot_tree(model, row=X[:1]))
    assert TreeBrowser(model, convert(turned)).account.value == TreeBrowser(model, X).account.value
    np.testing.assert_equal(onnx_inputs(model, convert(turned)), onnx_inputs(model, X))


def plot_pixels(ax):
    ax.figure.canvas.draw()
    return bytes(ax.figure.canvas.buffer_rgba())


@pytest.mark.filterwarnings("ignore")
def test_shaps_model_agnostic_explainers():
    shap = pytest.importorskip("shap")
    X = pd.DataFrame(NUMBERS[:200], columns=list("abc"))
    model = TAOClassifier(loss="zero_one", max_depth=1, random_state=0).fit(X, X.a + X.b > 0)
    explainer = shap.KernelExplainer(model.predict_proba, X[:20])
    values = explainer.shap_values(X[:3], silent=True)
    np.testing.assert_allclose(values.sum(axis=1) + explainer.expected_value, model.predict_proba(X[:3]))
    assert model.feature_names_in_.tolist() == list("abc")


def test_the_browser_shows_the_traced_rows_values():
    X = pd.DataFrame({"age": [31.5, 58], "port": ["<Cork>", None]})
    browser = TreeBrowser(model_of(stump([1, 0, 0], -40), X, [0, 1]), X)
    assert "age = 31.5, port = &lt;Cork&gt;" in browser.account.value
    browser.row.value = 1
    assert "age = 58, port = blank" in browser.account.value


def test_the_browser_walks_and_traces(large):
    browser, pictures = TreeBrowser(large, NUMBERS), set()
    assert browser.buttons["up"].disabled
    for direction, node in [("right", 2), ("left", large.tree_.left[2]), ("up", 2)]:
        browser.buttons[direction].click()
        assert browser.node.value == node and f"<b>node {node}:" in browser.account.value
    for control, value in [(browser.node, 0), (browser.row, 5), (browser.depth, 1), (browser.terms, 1)]:
        control.value = value
        pictures.add(bytes(browser.picture.value))
    assert len(pictures) == 4 and not plt.get_fignums()
    assert set(browser._repr_mimebundle_()) >= {"text/plain", "image/png"}
