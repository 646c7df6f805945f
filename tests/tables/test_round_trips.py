"""Random tables give the same prepared rows in any container, through CSV, and a row at a time."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import reader_of

from fastfc._matrices import MixedRows
from fastfc.tables.table import read_table

ROWS = 90
WORDS = ["red", "Green", "naïve", "a,b", 'say "hi"', "東京", "x" * 30, " padded", "0x1F"]


def times(random):
    return pd.Timestamp("1965") + pd.to_timedelta(random.integers(0, 2 * 10**9, ROWS), "s")


COLUMNS = [
    lambda r: r.normal(size=ROWS) * 10.0 ** r.integers(-8, 8),
    lambda r: (r.integers(0, 999, ROWS) / 8).astype(np.float32),
    lambda r: r.integers(-1000, 1000, ROWS),
    lambda r: pd.array(r.integers(0, 9, ROWS), "UInt8"),
    lambda r: pd.array(r.random(ROWS) < 0.5, "boolean"),
    lambda r: r.choice(WORDS, ROWS),
    lambda r: pd.Categorical(r.choice(WORDS, ROWS)),
    lambda r: pd.Categorical(r.integers(0, 5, ROWS) * 100),
    lambda r: pd.Categorical(r.choice(["007", "042", "100"], ROWS)),
    lambda r: [f"${value:,.2f}" for value in r.lognormal(6, 2, ROWS)],
    lambda r: [" ".join(r.choice(WORDS[:3], 7)) for _ in range(ROWS)],
    times,
    lambda r: times(r).date,
    lambda r: times(r).time,
    lambda r: times(r).strftime("%d/%m/%Y %H:%M"),
    lambda r: times(r).tz_localize("UTC").tz_convert("America/Chicago"),
    lambda r: pd.to_timedelta(r.integers(-(10**6), 10**6, ROWS), "s"),
    lambda r: np.full(ROWS, np.nan),
]


def random_frame(seed):
    random = np.random.default_rng(seed)
    chosen = [seed % len(COLUMNS), *random.integers(len(COLUMNS), size=random.integers(4))]
    columns = (pd.Series(COLUMNS[kind](random)) for kind in chosen)
    gappy = (own.mask(random.random(ROWS) < random.choice([0, 0.2])) for own in columns)
    return pd.DataFrame({f"c{j}": own for j, own in enumerate(gappy)} | {"row": range(ROWS)})


def through_csv(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


def in_two_chunks(frame):
    table = pa.table(frame)
    return pa.concat_tables([table[:37], table[37:]])


CONTAINERS = [
    pl.from_pandas,
    in_two_chunks,
    pa.record_batch,
    lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    lambda frame: frame.astype(object),
    lambda frame: frame.to_dict("records"),
    lambda frame: pa.table(frame).to_pylist(),
    lambda frame: frame[frame.columns[::-1]].assign(extra="x"),
    through_csv,
]


def prepared(reader, X):
    rows = reader.read(X)
    return rows.toarray() if isinstance(rows, MixedRows) else rows


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(2 * len(COLUMNS)))
def test_a_table_is_read_alike_in_any_container_and_row_by_row(seed):
    frame = random_frame(seed)
    reader = reader_of(frame)
    expected = prepared(reader, frame)
    for table in (convert(frame) for convert in CONTAINERS):
        np.testing.assert_array_equal(prepared(reader, table), expected)
        for rows in (slice(0, 1), slice(35, 40), slice(30, 60)):
            np.testing.assert_array_equal(prepared(reader, table[rows]), expected[rows])
    for form in ("list", "series"):
        np.testing.assert_array_equal(prepared(reader, frame[:9].to_dict(form)), expected[:9])
    records = frame.to_dict("records")
    np.testing.assert_array_equal([prepared(reader, own)[0] for own in records[:9]], expected[:9])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(len(COLUMNS)))
def test_chunks_in_any_container_settle_the_same_reader(seed):
    frame = random_frame(seed)
    chunks = (
        pl.from_pandas(frame[:30]),
        frame[30:31],
        pa.table(frame[31:][frame.columns[::-1]].reset_index(drop=True)),
    )
    if any(dtype == "category" for dtype in frame.dtypes):  # Polars has none of numbers
        chunks = frame[:30], *chunks[1:]
    np.testing.assert_array_equal(*(prepared(reader_of(*own), frame) for own in (chunks, [frame])))


def test_any_change_of_a_value_changes_the_digest():
    frame = pd.DataFrame(
        {"x": [1.0, 2.0], "c": ["a", "b"], "day": pd.to_datetime(["2020", "2021"])}
    )
    changed = [frame.assign(**{name: frame[name][::-1].array}) for name in frame]
    tables = [frame, frame.copy(), frame[["x"]], changed[0][["x"]], *changed]
    assert len({read_table(table).digest() for table in tables}) == len(tables) - 1


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series([1, None, 2**100], dtype=pl.Int128), [1, np.nan, 2.0**100]),
        (pa.array(["u", None, "u", "long enough to lie apart"], pa.string_view()), [0, -1, 0, -1]),
        (
            pd.array(pa.array(["u", "v", "u"], pa.string_view()), pd.ArrowDtype(pa.string_view())),
            [0, -1, 0],
        ),
        (pl.Series(["u", "v", "u"], dtype=pl.Enum(["w", "v", "u"])), [0, -1, 0]),
        (pd.array(["u", None, "u"], "string[python]"), [0, -1, 0]),
        (pd.arrays.SparseArray([0, 1.5, 0]), [0, 1.5, 0]),
        (np.array(["u", "v", "u"], np.dtypes.StringDType()), [0, -1, 0]),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, np.nan, 3]),
        (["\ud800", "v", "\ud800"], [0, -1, 0]),
    ],
)
def test_the_rarer_types_of_each_library_are_read(column, expected):
    table = {"c": column}
    np.testing.assert_array_equal(reader_of(table).read(table)[:, 0], expected)
    if isinstance(column, pd.api.extensions.ExtensionArray):
        np.testing.assert_array_equal(reader_of(table).read(pd.DataFrame(table))[:, 0], expected)
