import datetime as dt
import tracemalloc
from itertools import pairwise, product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from obtrees import SoftTreeClassifier
from obtrees.tables.encoding import Encoding, IgnoredColumnsWarning, fit_encoding


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "size": pd.array([1, None, 3, 8], dtype="Int64"),
            "port": pd.array(["a", "b", pd.NA, "a"], dtype="string"),
            "grade": pd.Categorical([2, 1, 2, 2]),
            "alone": [True, False, True, True],
            "seen": pd.to_datetime(["1970-01-02", "1970-01-03", None, "1970-01-11"]),
        }
    )


def test_each_kind_is_encoded_as_documented(table):
    encoding = fit_encoding(table)
    encoded = pd.DataFrame(encoding.transform(table), columns=encoding.feature_names)
    assert encoded.to_dict("list") == {
        "size": [1, 3, 3, 8],
        "size is blank": [0, 1, 0, 0],
        "port=a": [1, 0, 0, 1],
        "port=b": [0, 1, 0, 0],
        "port is blank": [0, 0, 1, 0],
        "grade=1": [0, 1, 0, 0],
        "grade=2": [1, 0, 1, 1],
        "alone": [1, 0, 1, 1],
        "seen": [1, 2, 2, 10],
        "seen is blank": [0, 0, 1, 0],
    }


def test_a_row_is_encoded_alike_however_it_is_passed(table):
    encoding = fit_encoding(table)
    expected = encoding.transform(table)
    for other in (table.astype(object), table.to_numpy(), table.iloc[:, ::-1].assign(extra="x")):
        np.testing.assert_array_equal(encoding.transform(other), expected)
    for i in range(len(table)):
        np.testing.assert_array_equal(
            encoding.transform(pd.DataFrame([table.iloc[i].to_dict()])), expected[[i]]
        )


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA, pd.NaT, ""])
def test_a_blank_first_met_later_is_the_median_or_no_level(blank):
    encoding = fit_encoding(pd.DataFrame({"x": [1.0, 2.0, 9.0], "c": list("aba"), "b": [True, True, False]}))
    assert encoding.transform(pd.DataFrame({"x": [blank], "c": [blank], "b": [blank]})).tolist() == [
        [2, 0, 0, 1]
    ]


def test_one_moment_is_one_number_in_every_form():
    encoding = fit_encoding(pd.DataFrame({"t": [dt.date(2024, 1, 1), dt.date(2024, 6, 1)]}))
    forms = [pd.Timestamp("2024-03-01 01:00+01:00"), dt.date(2024, 3, 1), "2024-03-01", pd.Period("2024-03")]
    assert {encoding.transform(pd.DataFrame({"t": [form]})).item() for form in forms} == {19783}


def test_useless_columns_are_named_and_need_not_come_back():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.integers(0, 10**6, 200),
            "record": rng.permutation(200),
            "customerID": rng.integers(0, 10**6, 200),
            "ticket": [f"T{i}" for i in range(200)],
            "comment": [f"it was the best of all {i % 60} times" for i in range(200)],
            "empty": np.nan,
        }
    )
    with pytest.warns(IgnoredColumnsWarning, match="'record'.*'customerID'.*'ticket'.*'comment'.*'empty'"):
        encoding = fit_encoding(table)
    assert encoding.feature_names == ("x",) and encoding.transform(table[["x"]]).shape == (200, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns=["port", "seen"]), "missing.*'port', 'seen'"),
        (lambda t: t.assign(size="tall"), "'size'.*'tall'"),
        (lambda t: t.assign(size=np.inf), "'size'.*infinity"),
        (lambda t: t.assign(seen="03/04/2024"), "'seen'.*not a date"),
        (lambda t: pd.concat([t, t[["port"]]], axis=1), "repeated: 'port'"),
        (lambda t: t[:0], "empty"),
        (lambda t: t.to_numpy()[:, :2], "2 features.*expecting 5"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, change, message):
    with pytest.raises(ValueError, match=message):
        fit_encoding(table).transform(change(table))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "2D array"),
        (np.ones((0, 3)), "0 sample"),
        (np.ones((2, 2), dtype=complex), "Complex"),
        ([[1, np.inf]], "'x1'.*infinity"),
        ([["a", "b"]], "DataFrame"),
        ([[np.nan]], "No column"),
        (sparse.csr_array([[1, np.inf]]), "'x1'.*infinity"),
        (sparse.csr_array((0, 3)), "0 sample"),
        (np.nan * sparse.eye(10**5, format="csr"), "limit is 4 GiB"),
    ],
)
def test_a_bad_array_is_refused_with_its_cause(X, message):
    with pytest.raises(ValueError, match=message):
        fit_encoding(X)


def test_a_clean_array_is_not_copied():
    X = np.random.default_rng(0).random((2000, 400), dtype=np.float32)
    tracemalloc.start()
    encoded = fit_encoding(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert encoded is X and peak < X.nbytes / 4


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_array, sparse.lil_matrix])
@pytest.mark.parametrize("X", [1e9 + np.arange(6).reshape(3, 2) / 7, 10**12 + np.arange(6).reshape(3, 2)])
def test_large_values_keep_their_precision(form, X):
    np.testing.assert_array_equal(fit_encoding(form(X)).transform(form(X)), X)


JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.lists(st.integers())


@given(st.integers(0, 1), st.sampled_from(["name", "kind", "fill", "flagged", "levels", "low", "high"]), JUNK)
def test_a_damaged_description_is_refused_or_still_gives_finite_numbers(position, key, junk):
    X = pd.DataFrame({"x": [1, None], "c": ["a", "b"]})
    content = fit_encoding(X).to_dict()
    content["columns"][position][key] = junk
    try:
        encoded = Encoding.from_dict(content).transform(X)
    except ValueError as error:
        assert "damaged" in str(error) or "missing" in str(error)
    else:
        assert np.isfinite(encoded).all()


@pytest.mark.parametrize("library", ["arrow", "record batch", "polars", "lazy polars"])
def test_every_kind_of_frame_is_read_by_name(table, library):
    arrow = pa.Table.from_pandas(table.assign(grade=table["grade"].astype(str).astype("category")))
    other = arrow.select(arrow.column_names[::-1]).replace_schema_metadata()
    if library == "record batch":
        other = other.to_batches()[0]
    elif library != "arrow":
        other = pl.from_arrow(other)
        other = other.lazy() if library == "lazy polars" else other
    encoding = fit_encoding(table)
    np.testing.assert_array_equal(encoding.transform(other), encoding.transform(table))
    assert fit_encoding(other).columns == encoding.columns[::-1]


ZONES = pd.DataFrame({"size": [1.5, 2, 3, 4], "zone": [7, 30, 7, np.nan]})


@pytest.mark.parametrize(
    ("X", "declared"),
    [
        (ZONES, ["zone"]),
        (ZONES, [False, True]),
        (ZONES.set_axis([1, 0], axis=1), [0]),
        (ZONES.to_numpy(), np.array([1])),
        (ZONES.to_numpy().tolist(), [-1]),
        (sparse.csr_array(ZONES.to_numpy()), [1]),
        ([[1.5, "b"], [2, "a"], [3, "b"], [4, None]], [1]),
    ],
)
def test_declared_columns_are_categories(X, declared):
    encoding = Encoding.from_dict(fit_encoding(X, categorical_features=declared).to_dict())
    assert encoding.transform(X).tolist() == [[1.5, 0, 1, 0], [2, 1, 0, 0], [3, 0, 1, 0], [4, 0, 0, 1]]


@pytest.mark.parametrize("declared", [["town"], [2], [True], [0.5], "auto"])
def test_a_bad_declaration_is_refused(declared):
    assert fit_encoding(ZONES, categorical_features="from_dtype") == fit_encoding(ZONES)
    with pytest.raises(ValueError, match="categorical_features"):
        fit_encoding(ZONES, categorical_features=declared)


def test_levels_that_cover_few_rows_are_reported():
    with pytest.warns(IgnoredColumnsWarning, match="5,000 levels.* 200 .* only 4%"):
        fit_encoding(pd.DataFrame({"shop": [f"s{i % 5000}" for i in range(50_000)]}))


def test_the_size_check_counts_the_copies_of_a_fit():
    X = sparse.eye_array(20_000, 50_000, dtype=np.float32, format="csr")  # 3.7 GiB when dense
    with pytest.raises(ValueError, match=r"Fitting .* 14\.9 GiB"):
        SoftTreeClassifier().fit(X, np.arange(20_000) % 2)


@pytest.mark.parametrize("name", ["year", "NO", "key_count", "serial_interval", "day"])
def test_integers_are_kept_unless_named_as_an_id(name):
    assert fit_encoding(pd.DataFrame({name: range(200), "x": 0.5})).feature_names == (name, "x")


def test_a_code_that_became_a_number_keeps_its_level():
    encoding = fit_encoding(pd.DataFrame({"zip": ["02134", "10001"]}))
    assert encoding.transform(pd.DataFrame({"zip": [2134, 10001, 5]})).tolist() == [[1, 0], [0, 1], [0, 0]]


WORDS = sparse.random_array((30, 8), density=0.3, rng=0, format="csr")


def untidy(X):
    """Return `X` as a CSR matrix that lists each row backwards, twice over, in 64-bit indices."""
    rows = [np.tile(np.arange(start, end)[::-1], 2) for start, end in pairwise(X.indptr)]
    order = np.concatenate(rows)
    messy = sparse.csr_matrix((X.data[order] / 2, X.indices[order], 2 * X.indptr), shape=X.shape)
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    return messy


@pytest.mark.parametrize("form", ["csc", "coo", "lil", "dok", "bsr", "dia", "untidy"])
def test_every_sparse_format_gives_the_tidy_matrix_and_is_left_as_it_was(form):
    X = untidy(WORDS) if form == "untidy" else WORDS.asformat(form)
    n_entries, encoding = X.nnz, fit_encoding(X)
    found = encoding.transform(X, keep_sparse=True)
    assert encoding == fit_encoding(WORDS) and X.nnz == n_entries
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(WORDS, part), strict=True)


def test_either_form_is_encoded_for_a_model_of_the_other():
    dense = WORDS.toarray() + 5 * np.eye(1, 8)
    later = np.where(np.eye(30, 8), np.nan, dense)
    expected = fit_encoding(dense).transform(later)
    for trained, form in product([np.array, sparse.csr_array], [np.array, pd.DataFrame, sparse.csr_array]):
        found = fit_encoding(trained(dense)).transform(form(later), keep_sparse=True)
        np.testing.assert_array_equal(sparse.csr_array(found).toarray(), expected)


def test_half_a_million_columns_take_little_memory_and_a_short_description():
    X = sparse.random_array((1000, 500_000), density=1e-4, rng=0, format="csr")
    chosen = np.unique(X.indices[:50])
    tracemalloc.start()
    encoding = fit_encoding(X).narrowed(chosen).keeping(np.arange(5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64e6 and len(str(encoding.to_dict())) < 2000
    found = Encoding.from_dict(encoding.to_dict()).transform(X, keep_sparse=True)
    assert not (found != X[:, chosen]).nnz and encoding.feature_names[0] == f"x{chosen[0]}"


def test_counts_describe_a_table_as_its_expanded_rows_do(table):
    counts = np.array([40, 1, 3, 20])
    assert fit_encoding(table, counts=1.0 * counts) == fit_encoding(table.loc[table.index.repeat(counts)])


@pytest.mark.parametrize("library", [pa.table, pl.from_pandas])
def test_long_codes_with_a_null_stay_apart(library):
    codes = pd.DataFrame({"code": pd.array([2**53, 2**53 + 1, None], dtype="Int64")})
    expected = fit_encoding(codes, categorical_features=["code"])
    assert fit_encoding(library(codes), categorical_features=["code"]) == expected
    assert expected.transform(library(codes)).tolist() == np.eye(3).tolist()


def test_an_arrow_column_that_was_an_index_is_a_column(table):
    assert set(fit_encoding(pa.table(table.set_index("port"))).names) == set(table)
    assert fit_encoding(pa.table(table.iloc[[2, 0, 3, 1]])).names == list(table)  # row numbers are none


def test_a_few_texts_among_numbers_are_quoted_and_flagged():
    doses = pd.DataFrame({"dose": ["<5", "<5", *map(str, range(5, 26))]})
    with pytest.warns(UserWarning, match="'dose' holds numbers, but also '<5'"):
        encoding = fit_encoding(doses)
    assert encoding.transform(doses[1:3]).tolist() == [[15, 1], [5, 0]]
