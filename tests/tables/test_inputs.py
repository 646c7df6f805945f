"""Data as users have it gives the model of clean data, or a message that names the cause."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from reading import reader_of

import fastfc

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 200, (300, 4)).astype(float)
Y = (X[:, 0] + X[:, 1] > 200).astype(int)


def quick(X, y, **options):
    return fastfc.train(X, y, **{"hidden": (16,), "epochs": 8, "ensemble": 1} | options)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "read-only": read_only,
    "matrix": lambda a: np.atleast_2d(a).view(np.matrix),
    "list": lambda a: a.tolist(),
    "bytes": lambda a: a.astype(np.uint8),
    "integers": lambda a: a.astype(np.int64),
    "float32": lambda a: a.astype(np.float32),
    "objects": lambda a: a.astype(object),
    "pandas": pd.DataFrame,
    "nullable": lambda a: pd.DataFrame(a).astype("Int64"),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_gives_the_model_of_a_clean_copy(form):
    weights = 1.0 + Y + (X[:, 2] > 100)
    clean = quick(X, Y, sample_weight=weights)
    given = form(X), form(Y), form(weights)
    before = [np.array(np.asarray(part)) for part in given]
    model = quick(given[0], given[1], sample_weight=given[2])
    np.testing.assert_array_equal(model.predict_proba(given[0]), clean.predict_proba(X))
    for part, copy in zip(given, before, strict=True):
        np.testing.assert_array_equal(np.asarray(part), copy)


def test_booleans_are_numbers():
    np.testing.assert_array_equal(
        quick(X > 99, Y).predict_proba(X > 99), quick(1.0 * (X > 99), Y).predict_proba(X > 99)
    )


@pytest.mark.parametrize("y", [Y[:, None], Y[None], pd.Series(Y), pl.Series(Y), pa.array(Y)])
def test_targets_in_any_orientation_and_a_flat_X(y):
    expected = quick(X[:, :1], Y).predict(X[:, :1])
    np.testing.assert_array_equal(quick(X[:, 0], y).predict(X[:, 0]), expected)


def changed(array, index, value):
    array = array.astype(float if isinstance(value, float) else object)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X[:0], Y[:0], "X has no rows"),
        (X[:, :0], Y, "X has no columns"),
        (X, Y[:-1], r"y has shape \(299,\), but X has 300 rows"),
        (changed(X, (7, 2), np.inf), Y, "X column 2 is infinite in row 7"),
        (pd.DataFrame(changed(X, (7, 2), -np.inf), columns=[*"abcd"]), Y, "'c' is infinite"),
        (scipy.sparse.csr_array(changed(X, (7, 2), np.inf)), Y, "2 is infinite in row 7"),
        (X, changed(Y, 5, np.nan), "y must be present and finite, but row 5"),
        (X, changed(Y, 5, np.inf), "y must be present and finite, but row 5"),
        (X, changed(Y.astype(str), 6, None), "y must be present and finite, but row 6"),
        (X, np.ones(300, dtype=int), "only one class, 1"),
        ([[1, 2], [3]], [0, 1], "X has rows of different lengths"),
        ([["a", 2], ["b"]], [0, 1], "X has rows of different lengths"),
        (X.reshape(300, 2, 2), Y, "reshape"),
        ([f"id{i}" for i in range(300)], Y, "nothing to learn from"),
    ],
)
def test_bad_values_are_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        quick(X, y)


@pytest.mark.parametrize("X", [X * 1j, 3, pl.DataFrame(X).lazy(), {"a": [{}] * 300}])
def test_bad_types_are_named(X):
    with pytest.raises(TypeError, match="X"):
        quick(X, Y)


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=[*"abcd"])
    model = quick(frame, Y)
    other = frame[[*"dbca"]].assign(extra="x")
    rows = other.to_dict("records"), [row for _, row in other.iterrows()], other.to_records()
    columns = pl.from_pandas(other), pa.table(other), pa.record_batch(other), dict(other)
    for table in (other, *rows, *columns, X):
        np.testing.assert_array_equal(model.predict_proba(table), model.predict_proba(frame))
    with pytest.raises(ValueError, match=r"lacks columns that training had: \['c'\]"):
        model.predict(frame.drop(columns="c"))
    with pytest.raises(ValueError, match="X has 3 columns, but training had 4"):
        model.predict(X[:, :3])
    with pytest.raises(ValueError, match=r"pass one row as \[row\]"):
        model.predict(X[0])


DAY = datetime.datetime(2020, 1, 1)
COLUMNS = {
    "text": (["a", "b"], "str"),
    "object": (["a", "b"], object),
    "category": (["a", "b"], "category"),
    "numbered category": ([10, 20], "category"),
    "boolean": ([False, True], "boolean"),
    "nullable": ([1, 2], "Int32"),
    "decimal": ([decimal.Decimal("1.5"), decimal.Decimal("2.5")], object),
    "date": ([DAY.date(), DAY.date().replace(day=2)], object),
    "timestamp": ([DAY, DAY.replace(hour=5)], "datetime64[ns]"),
    "zoned": ([DAY, DAY.replace(hour=5)], "datetime64[us, Asia/Tokyo]"),
    "iso text": (["2020-01-01", "2020-03-01 12:00"], "str"),
    "duration": ([datetime.timedelta(1), datetime.timedelta(2)], "timedelta64[s]"),
}


@pytest.mark.parametrize(("values", "dtype"), COLUMNS.values(), ids=COLUMNS)
def test_every_kind_of_column_and_its_gaps_are_learnt(values, dtype):
    y = np.arange(240) % 3
    frame = pd.DataFrame({"c": pd.Series([[*values, None][i] for i in y], dtype=dtype)})
    model = quick(frame, y)
    for table in (frame, pl.from_pandas(frame), pa.table(frame)):
        np.testing.assert_array_equal(model.predict(table), y)
        if values == [10, 20] and isinstance(table, pl.DataFrame):
            continue  # Polars has no categories of numbers
        np.testing.assert_array_equal(
            quick(table, y).predict_proba(table), model.predict_proba(frame)
        )


def test_all_kinds_of_missing_are_alike_and_a_list_keeps_its_numbers():
    rows = [[x, "ab"[label]] for x, label in zip(X[:, 0], Y, strict=True)] + [[None, None]] * 9
    model = quick(rows, [*Y, *[2] * 9])
    assert model.predictor.reader.kinds == ["number", "category"]
    gaps = model.predict_proba([[gap, gap] for gap in (None, np.nan, pd.NA, pd.NaT)])
    np.testing.assert_array_equal(gaps, gaps[[0] * 4])


def test_a_categorical_type_counts_outside_a_frame_too():
    codes = pd.Series(Y * 10, dtype="category")
    for table in (codes, {"code": codes}, codes.array, pa.array(codes)):
        assert quick(table, Y).encoding.levels == [["0", "10"]]


DAYS = pd.date_range("2021-01-01", periods=300)


def test_numbers_are_not_taken_for_dates_but_gaps_are():
    model = quick({"day": DAYS, "x": X[:, 0]}, Y)
    for table in ({"day": [20210101], "x": [1]}, pd.DataFrame({"day": [44197], "x": 1}), X[:, :2]):
        with pytest.raises(ValueError, match="'day' held dates in training, but holds numbers"):
            model.predict(table)
    gaps = [model.predict_proba([{"day": gap, "x": gap}]) for gap in (None, np.nan, "n/a", "#N/A")]
    np.testing.assert_array_equal(gaps, [gaps[0]] * 4)


def test_dates_show_their_day_of_the_week():
    days = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=900)})
    weekend = days["day"].dt.day_of_week >= 5
    assert quick(days[:700], weekend[:700]).score(days[700:], weekend[700:]) > 0.97


def test_what_training_never_saw_adds_no_noise():
    frame = pd.DataFrame({"x": X[:, 0], "flat": 14.62, "gap": np.nan, "c": np.where(Y, "a", "b")})
    predictor = quick(frame, Y).predictor
    row = pd.DataFrame({"x": [np.nan], "flat": [-1e9], "gap": [3.0], "c": ["new"]})
    typical = row.assign(x=predictor.encoding.scaling.center[0], flat=14.62, gap=np.nan, c=None)
    inputs = [predictor.encode(predictor.reader.read(table)).toarray() for table in (row, typical)]
    np.testing.assert_array_equal(*inputs)
    assert not inputs[0][0, [1, 2, -2, -1]].any()


def test_repr_names_the_columns_that_give_no_input():
    table = {"id": [f"u{i}" for i in range(300)], "x": X[:, 0], "flat": np.ones(300), "day": DAYS}
    assert "unused: ['id', 'flat']" in repr(quick(table | {"c": np.where(Y, "a", "b")}, Y))
    assert "unused" not in repr(quick(changed(np.ones((300, 1)), slice(9), np.nan), Y))


@pytest.mark.parametrize("form", [dict, pl.DataFrame, lambda c: [[text] for text in c["note"]]])
def test_one_long_text_does_not_widen_the_other_rows(form):
    table = form({"note": ["ok"] * 299 + ["x" * 200_000]})  # 240 MB at a fixed width
    tracemalloc.start()
    quick(table, Y, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_different_text_in_each_row_takes_bounded_memory():
    rows = 30_000
    frame = {"id": [f"user{i}" for i in range(rows)], "pair": [f"p{i // 2}" for i in range(rows)]}
    tracemalloc.start()
    reader = reader_of(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [len(levels) for levels in reader.levels] == [0, 15_000]
    assert peak < 20e6


@pytest.mark.parametrize("hidden", [(), (16,)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("size", "offset"), [(1e-12, 0), (1e297, 1e300), (1e-3, 1.7e9)])
def test_a_telling_column_of_any_size_is_used(size, offset, dtype, hidden):
    table = np.column_stack([np.full(300, 14.62), offset + size * X[:, 0]])
    model = quick(table, X[:, 0] > 99, hidden=hidden, dtype=dtype)
    assert model.encoding.scaling.scale[0] == 0
    assert model.score(table, X[:, 0] > 99) > 0.95


@pytest.mark.parametrize("hidden", [(), (32,)])
def test_one_value_in_the_wrong_unit_leaves_its_column_useful(hidden):
    y, wild = X[:, 0] + 0.5, changed(X, (3, 0), 1e8)
    model = quick(wild, y, hidden=hidden, epochs=40)
    assert model.score(X, y) > 0.97
    predicted = model.predict(wild[3:4])[0]
    assert abs(predicted) < 1000 if hidden else predicted == pytest.approx(1e8, rel=0.1)


def test_a_column_of_nearly_one_value_is_used(random):
    y = np.arange(4000) % 400 == 0
    table = np.column_stack([5.0 * y, random.normal(size=4000)])
    assert quick(table, y, class_weight="balanced").score(table, y) == 1


@pytest.mark.parametrize("hidden", [(), (16,)])
def test_sparse_rows_in_any_form(hidden, random):
    dense = X * (random.random(X.shape) < 0.5)
    y, clean = dense[:, 0] > dense[:, 1], scipy.sparse.csr_array(dense)
    columns = np.tile([3, 2, 1, 0, 0], 300).astype(np.int64)
    halves = (dense[:, [3, 2, 1, 0, 0]] * [1, 1, 1, 0.5, 0.5]).ravel()
    messy = scipy.sparse.csr_array((halves, columns, np.arange(0, 1501, 5)), dense.shape)
    model = quick(clean, y, hidden=hidden, epochs=30)
    assert model.score(clean, y) > 0.9
    for table in (messy, clean.tocsc(), dense):
        np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(clean))
    other = quick(messy, y, hidden=hidden, epochs=30)
    np.testing.assert_allclose(other.predict_proba(clean), model.predict_proba(clean), atol=1e-9)
    assert len(messy.data) == 1500
    from_dense = quick(dense, y, hidden=hidden)
    np.testing.assert_array_equal(from_dense.predict(clean), from_dense.predict(dense))


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_sparse_rows_that_point_outside_themselves_are_refused(form):
    broken = form(X)
    broken.indices[5] = 10**8
    for call in (quick(X, Y).predict, quick(form(X), Y).predict, lambda rows: quick(rows, Y)):
        with pytest.raises(ValueError, match="X is not a valid sparse matrix"):
            call(broken)


def test_sparse_rows_are_never_made_dense():
    y = np.arange(20_000) % 2
    table = scipy.sparse.csr_array((np.ones(20_000), 199_999 * y, np.arange(20_001)))
    assert quick(table, y, hidden=()).score(table, y) == 1  # 32 GB if it were dense


def test_the_last_rows_of_more_than_two_billion_values(tmp_path):
    rows, columns = 2**21 + 300, 1024
    mapped = np.memmap(tmp_path / "rows", np.uint8, "w+", shape=(rows, columns))
    mapped[-300:, :4] = X
    y, weights = np.zeros(rows, dtype=np.uint8), np.zeros(rows)
    y[-300:], weights[-300:] = Y, 1
    last = np.array(mapped[-300:])
    model = quick(mapped, y, sample_weight=weights)
    np.testing.assert_array_equal(
        model.predict_proba(mapped[-300:]), quick(last, Y).predict_proba(last)
    )
