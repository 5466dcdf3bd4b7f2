"""A later table gives the training result, or a warning with the column and the share of rows."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from obtrees import SoftTreeClassifier, TAOClassifier, harden, load, read_table
from obtrees.tables.drift import DriftWarning, UnknownLevelWarning
from obtrees.tables.encoding import fit_encoding

pytestmark = pytest.mark.filterwarnings("error")


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "plan": rng.choice(["basic", "plus", "pro"], n_rows),
            "rate": rng.choice([0.1, 0.2, 0.7], n_rows),
            "member": rng.random(n_rows) < 0.5,
            "paid": rng.random(n_rows) < 0.5,
            "wait": pd.to_timedelta(rng.integers(1, 30, n_rows), "D"),
            "mass": rng.normal(70, 12, n_rows),
            "change": rng.normal(0, 500, n_rows),
            "note": np.where(rng.random(n_rows) < 0.02, "late", None),
            "year": rng.integers(2015, 2020, n_rows) + 5 * seed,
            "day": pd.Timestamp(2020 + seed, 1, 1) + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
            "income": rng.exponential(30_000, n_rows) * (rng.random(n_rows) < 0.9),
        }
    )


ENCODING, LATER = fit_encoding(customers(1000, 0), categorical_features=["rate", "member"]), customers(200, 1)
LIBRARIES = pytest.mark.parametrize("library", [pd.DataFrame, pa.table, pl.from_pandas])


@LIBRARIES
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("plan", LATER["plan"].str.title()),
        ("plan", (LATER["plan"].str.upper() + " ").astype("category")),
        ("rate", LATER["rate"].astype(np.float32)),
        ("member", LATER["member"].astype(int)),
        ("paid", LATER["paid"].astype(float)),
        ("wait", LATER["wait"].dt.as_unit("ms")),
        ("mass", LATER["mass"].map(repr)),
    ],
)
def test_another_spelling_gives_the_training_result(library, name, values):
    found = ENCODING.transform(library(LATER.assign(**{name: values})))
    np.testing.assert_array_equal(found, ENCODING.transform(LATER))


@LIBRARIES
@pytest.mark.parametrize(
    ("name", "values", "share"),
    [
        ("plan", LATER["plan"].astype("category").cat.codes, "100%"),
        ("plan", LATER["plan"].mask(LATER.index < 60, "premium"), "30%"),
        ("plan", None, "100%"),
        ("mass", np.nan, "100%"),
        ("day", pd.NaT, "100%"),
        ("paid", 1 + (LATER.index < 100), "50%"),
        ("wait", LATER["wait"].dt.days, "100%"),
        ("mass", pd.to_timedelta(LATER["mass"], "s"), "100%"),
        ("mass", LATER["mass"] * 2.2, r"\d\d%"),
        ("mass", LATER["mass"] / 1000, "100%"),
        ("mass", LATER["mass"].mask(LATER.index < 66, -999), "33%"),
        ("mass", LATER["mass"].mask(LATER.index < 66, 9999), "33%"),
        ("income", LATER["income"].mask(LATER.index < 66, -999), "33%"),
        ("change", LATER["change"] / 100, r"\d+%"),
    ],
)
def test_a_changed_column_is_named_with_its_share_of_rows(library, name, values, share):
    with pytest.warns(DriftWarning, match=f"'{name}' .* in {share} of the rows"):
        ENCODING.transform(library(LATER.assign(**{name: values})))


@LIBRARIES
def test_ordinary_tables_and_single_rows_pass_in_silence(library):
    some_blank = LATER.assign(mass=LATER["mass"].mask(LATER.index < 40))
    tables = [
        LATER,
        some_blank,
        LATER[LATER["mass"] > 80],
        LATER.assign(note=None)[:30],
    ]
    for table in [*tables, *(LATER[:1].assign(**{name: None}) for name in LATER)]:
        assert np.isfinite(ENCODING.transform(library(table))).all()


def test_a_file_is_checked_as_a_frame_is():
    class Fitted:
        encoding_ = fit_encoding(LATER[["plan", "mass"]])

    def encoded(table):
        return Fitted.encoding_.transform(read_table(io.StringIO(table.to_csv(index=False)), like=Fitted))

    np.testing.assert_array_equal(encoded(LATER.assign(plan=LATER["plan"].str.title())), encoded(LATER))
    for name, values in [("plan", LATER.index % 3), ("mass", None), ("mass", LATER["mass"] * 1000)]:
        with pytest.warns(DriftWarning, match=f"'{name}' .* in 100% of the rows"):
            encoded(LATER.assign(**{name: values}))


def test_bins_recount_the_training_shares():
    for column, (_, values) in zip(ENCODING.columns, customers(1000, 0).items(), strict=True):
        counted = np.bincount(column.bins(column.read(values)), minlength=len(column.shares))
        np.testing.assert_allclose(counted / 1000, column.shares)


@pytest.fixture
def insured():
    """A tree on a column of few levels, one of which is too rare for an indicator."""
    X = pd.DataFrame({"smoker": ["yes", "no"] * 200 + ["unsure"], "branch": "Cork"})
    return TAOClassifier(max_depth=1, random_state=0).fit(X, X["smoker"] == "yes")


def test_an_unknown_level_in_one_row_is_named_refused_or_ignored(insured, tmp_path):
    row = pd.DataFrame({"smoker": ["Y"]})
    with pytest.warns(UnknownLevelWarning, match="'smoker' holds 'Y'") as notes:
        warned = insured.predict_proba(row)
    assert len(notes) == 1
    np.testing.assert_array_equal(insured.set_params(handle_unknown="ignore").predict_proba(row), warned)
    insured.set_params(handle_unknown="error").save(tmp_path / "model.json")
    with pytest.raises(ValueError, match=r"'smoker' holds 'Y'.*handle_unknown"):
        load(tmp_path / "model.json").predict(row)


@pytest.mark.parametrize("method", ["greedy", "path", "tao_weight"])
def test_a_hardened_tree_refuses_an_unknown_level_if_its_soft_tree_does(method, tmp_path):
    X = pd.DataFrame({"smoker": ["yes", "no"] * 50})
    y = X["smoker"] == "yes"
    soft = SoftTreeClassifier(max_depth=1, handle_unknown="error", random_state=0).fit(X, y)
    harden(soft, method, X, y).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="'smoker' holds 'Y'"):
        load(tmp_path / "model.json").predict(pd.DataFrame({"smoker": ["Y"]}))


def test_what_training_had_or_the_model_does_not_read_is_not_unknown(insured, tmp_path):
    insured.set_params(handle_unknown="error").save(tmp_path / "model.json")
    rows = pd.DataFrame({"smoker": ["unsure", "Unsure", " YES", None], "branch": "Oslo"})
    assert load(tmp_path / "model.json").predict(rows)[2]


def test_a_column_of_many_levels_warns_only_of_many_new_ones():
    encoding = fit_encoding(pd.DataFrame({"town": [f"town {i % 50}" for i in range(500)]}), to_score=True)
    encoding.transform(pd.DataFrame({"town": ["Atlantis"]}), unknown="error")
    with pytest.warns(DriftWarning, match="'town' .*'Atlantis'"):
        encoding.transform(pd.DataFrame({"town": ["Atlantis", "town 1"] * 50}))


def test_a_small_level_that_a_model_keeps_may_be_rarer_later_but_may_not_vanish():
    shops = ["airport"] * 12 + [f"kiosk {i}" for i in range(38)] + [f"shop {i % 5}" for i in range(250)]
    encoding = fit_encoding(pd.DataFrame({"shop": shops})).keeping(np.array([0]))
    assert encoding.columns[0].levels == ("airport",)
    assert encoding.transform(pd.DataFrame({"shop": ["airport"] * 100 + ["shop 1"] * 4900})).sum() == 100
    with pytest.warns(DriftWarning, match="'shop' .* in 100% of the rows"):
        encoding.transform(pd.DataFrame({"shop": ["terminal"] * 100 + ["shop 1"] * 4900}))
