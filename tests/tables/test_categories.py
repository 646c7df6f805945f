"""A level is the same level in any spelling and any type."""

import datetime
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import read, reader_for, reader_of

from fastfc.storage.migrations.columns import from_version_1
from fastfc.tables import tally
from fastfc.tables.columns import category
from fastfc.tables.reader import READER

pytestmark = pytest.mark.filterwarnings("error")

TOWNS = ["Genève", "Málaga", "New York", "Zürich"]
CODES = np.arange(120) % 3
RESPELLINGS = {
    "upper": str.upper,
    "lower": str.lower,
    "padded": lambda text: f" {text}\t".replace("w Y", "w\xa0 Y"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "bytes": str.encode,
}


@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_another_spelling_is_the_same_level(respell):
    others = list(map(respell, TOWNS))
    assert read(others, reader_for(TOWNS * 2)).tolist() == [0, 1, 2, 3]
    for share in (1, 25):
        reader = reader_for(TOWNS * 50, others * share)
        assert reader.levels == [TOWNS]
        assert read(others, reader).tolist() == [0, 1, 2, 3]
    assert read(TOWNS, reader_for(others * 2)).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("levels", [["A", "B", "a", "b"], ["Polish", "Thai", "Welsh", "polish"]])
def test_spellings_in_real_use_stay_apart(levels):
    reader = reader_for(levels * 30)
    assert sorted(reader.levels[0]) == levels
    np.testing.assert_array_equal(read([f"{own} " for own in levels], reader), read(levels, reader))


LEVELS = {
    "padded digits": ["04101", "10115", "80331"],
    "truths": ["false", "true", "None"],
    "integers": [10, 20, 30],
    "large integers": [10**17 + 1, 10**17 + 3, 10**17 + 5],
    "floats": [0.1, 0.2, 1 / 3],
    "dates": pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]),
    "times": pd.date_range("2020-01-01 10:30", periods=3, tz="Asia/Tokyo"),
    "durations": pd.to_timedelta([1, 2, 3], "D"),
    "intervals": pd.IntervalIndex.from_breaks([0, 18, 65, 100]),
}


@pytest.mark.parametrize("name", LEVELS)
@pytest.mark.parametrize("gap", [False, True])
def test_a_categorical_may_come_back_in_any_type(name, gap):
    whole = pd.DataFrame({"c": pd.Categorical.from_codes(CODES, LEVELS[name]), "x": 1})
    frame = whole.copy()
    frame.loc[119 if gap else [], "c"] = None
    reader = reader_of(whole)
    expected = reader.read(whole)[:-1, 1]
    assert set(expected) == {0, 1, 2}
    forms = [frame, frame.to_dict("records"), frame.astype({"c": object}), frame.astype({"c": str})]
    forms.append(pd.read_csv(io.StringIO(frame.to_csv(index=False))))
    if gap and name == "large integers":  # which pandas rounds to floats on each of those ways
        forms = [frame]
    if name != "intervals":
        forms += [pa.table(frame), pl.from_pandas(frame)]
    if name == "floats":
        forms.append(frame.astype({"c": "float32"}))
    spellings = reader.columns[0].spellings()
    for form in forms:
        np.testing.assert_array_equal(reader.read(form)[:-1, 1], expected)
        np.testing.assert_array_equal(reader.read(form[:3])[:, 1], expected[:3])
        if isinstance(form, pd.DataFrame):
            assert [spellings[str(value)] for value in form["c"][:3]] == expected[:3].tolist()


def test_every_spelling_for_the_exports_has_the_code_that_it_is_read_as():
    reader = reader_for(["Oslo", "3", "A", "a", None] * 30 + ["OSLO ", " Oslo"])
    spellings = reader.columns[0].spellings()
    assert {"OSLO ", " Oslo", "oslo", "3.0", "nan", ""} <= set(spellings)
    assert read(list(spellings), reader).tolist() == list(spellings.values())


def test_no_known_level_in_many_rows_is_reported():
    reader = reader_for(TOWNS * 30)
    with pytest.warns(UserWarning, match="'c' has no known level in 40 rows: it has 'GE'"):
        reader.read({"c": ["GE", "ZH", None] * 20})
    for later in (["Oslo"] * 50, ["Oslo", "Rome"], ["Oslo", "Rome", "Málaga"] * 20):
        assert reader.read({"c": later})[0, 0] == -1
    open_ended = reader_for([f"u{row % 80}" for row in range(100)])
    assert (open_ended.read({"c": [f"v{row}" for row in range(50)]}) == -1).all()


def test_categorical_takes_names_and_positions():
    table = {"zip": CODES * 1000, "x": CODES * 0.5, "day": ["01/02/2024"] * 120}
    for chosen in (["zip", "day"], [0, -1]):
        assert reader_of(table, categorical=chosen).levels == [
            ["0", "1000", "2000"],
            ["01/02/2024"],
        ]
    assert reader_of(np.c_[CODES, CODES], categorical=[1]).kinds == ["number", "category"]
    with pytest.raises(ValueError, match="categorical names 'town', which is not a column"):
        reader_of(table, categorical=["town"])
    with pytest.raises(ValueError, match="a position in categorical must be at most 2"):
        reader_of(table, categorical=[3])


def test_a_level_that_repeats_across_chunks_is_kept():
    chunks = [[f"s{number}" for number in range(at, at + 1500)] for at in range(0, 9000, 1000)]
    assert len(reader_for(*chunks).levels[0]) == 8 * 500


def test_chunks_of_numbers_and_of_categories_are_refused():
    with pytest.raises(ValueError, match="'c' has numbers or dates in some chunks and categories"):
        reader_for([1, 2] * 9, ["a", "b"] * 9)


def test_past_the_limits_the_commonest_levels_are_kept(monkeypatch):
    monkeypatch.setattr(tally, "MAX_TEXTS", 50)
    monkeypatch.setattr(category, "MAX_LEVELS", 2)
    chunks = [["a", "b", "b", "c", "c", *(f"u{at}x{k}" for k in range(40))] for at in range(30)]
    assert reader_for(*chunks).levels == [["b", "c"]]


def test_new_levels_follow_the_known_ones():
    table = {"town": TOWNS * 30, "id": [f"u{row}" for row in range(120)]}
    reader = reader_of(table)
    later = {"town": ["Bern", "ZÜRICH", None, "bern "], "id": ["v1", "v2", "v3", "v4"]}
    assert reader.with_levels_of(later).levels == [[*TOWNS, "", "Bern"], []]
    assert reader.with_levels_of(table) is reader


def test_a_version_1_model_reads_its_columns_as_it_did():
    encoding = {
        "names": ["c", "x", "day"],
        "kinds": ["category", "number", "date"],
        "levels": [["", "3", "Oslo"]],
        "phase_column": np.array([2]),
        "phase_period": np.array([86400.0]),
        "sparse": False,
    }
    reader = READER.read(from_version_1(encoding), "reader")
    table = {
        "c": ["Oslo", "oslo ", 3.0, "n/a", None],
        "x": [1, "2.5", datetime.timedelta(1), "n/a", None],
        "day": ["1970-01-02T09:00+09:00", "1970-01-01 01:00", None, None, None],
    }
    expected = [
        [1, 2.5, 86400, np.nan, np.nan],
        [86400, 3600, np.nan, np.nan, np.nan],
        [0, 3600, np.nan, np.nan, np.nan],
        [2, -1, 1, -1, 0],
    ]
    np.testing.assert_array_equal(reader.read(table).T, expected)
