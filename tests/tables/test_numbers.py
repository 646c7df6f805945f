"""Numbers and durations, however they are written."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
from reading import read, reader_for, reader_of

pytestmark = pytest.mark.filterwarnings("error")

AMOUNTS = (np.random.default_rng(0).lognormal(6, 3, 200) * np.resize([1, 1, -1], 200)).round(2)
PLAIN = [f"{value:.2f}" for value in AMOUNTS]
CONTINENTAL = str.maketrans(",.", ".,")
WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}

WRITERS = {
    "plain": "{:.2f}".format,
    "padded": "{:+14.2f} ".format,
    "exponent": "{:.16E}".format,
    "thousands": "{:,.2f}".format,
    "decimal comma": lambda x: f"{x:.2f}".translate(CONTINENTAL),
    "continental": lambda x: f"{x:,.2f} €".translate(CONTINENTAL),
    "french": lambda x: f"{x:,.2f}".replace(",", "\N{NARROW NO-BREAK SPACE}").replace(".", ","),
    "swiss": lambda x: f"CHF {x:,.2f}".replace(",", "'"),
    "dollars": lambda x: f"${x:,.2f}".replace("$-", "-$"),
    "accounting": lambda x: f"(${-x:,.2f})" if x < 0 else f" ${x:,.2f} ",
    "percent": "{:.2f}%".format,
    "unit": "{:.2f} km/h".format,
    "area": "{:.2f}m²".format,
    "typeset minus": lambda x: f"{x:.2f}".replace("-", "\N{MINUS SIGN}"),
    "full width": lambda x: f"{x:,.2f}".translate(WIDE),
    "devanagari": lambda x: f"{x:.2f}".translate({48 + d: 0x966 + d for d in range(10)}),
    "decimal": lambda x: decimal.Decimal(f"{x:.2f}"),
    "some text": lambda x: x if x > 400 else f"{x:.2f}".translate(CONTINENTAL),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_numbers_in_any_form_are_read_exactly(write):
    np.testing.assert_array_equal(read([write(value) for value in AMOUNTS]), AMOUNTS)


def test_any_float_comes_back_from_its_text(random):
    values = random.normal(size=3000) * 10.0 ** random.integers(-30, 30, 3000)
    np.testing.assert_array_equal(read(list(map(repr, values.tolist()))), values)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["4,25,000", "1,20,00,000", "9,500"], [425_000, 12_000_000, 9500]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.234.567", "1.250"], [1_234_567, 1250]),
        (["1.250", "2.125"], [1.25, 2.125]),
        (["$1,250", "$2,125", "80"], [1250, 2125, 80]),
        (["1,250"] * 10 + ["950"], [1250] * 10 + [950]),
        (["1 year", "2 Years", "0"], [1, 2, 0]),
        ([" True", " false"], [1, 0]),
    ],
)
def test_the_whole_column_settles_what_one_value_leaves_open(texts, numbers):
    assert read(texts).tolist() == numbers


@pytest.mark.parametrize(
    "texts", [["1,250", "12,500"], ["1,250", "1,5", "2.5"], ["1.250 €", "2.500 €"]]
)
def test_two_readings_are_both_named_with_a_remedy(texts):
    with pytest.raises(ValueError, match=r"'c' has .* could be 1250 or 1\.250: .*thousands="):
        reader_for(texts)


def test_a_later_chunk_settles_the_mark():
    for later, value in (("0,5", 1.25), ("1,000,000", 1250)):
        assert read(["1,250"], reader_for(["1,250", "2,500"], [later])) == value


@pytest.mark.parametrize("stray", ["unknown", "--", "#DIV/0!", "see note", "<5", " ", "n/a"])
def test_stray_cells_are_missing(stray):
    expected = np.where(np.arange(200) % 50 == 7, np.nan, AMOUNTS)
    texts = [stray if row % 50 == 7 else text for row, text in enumerate(PLAIN)]
    np.testing.assert_array_equal(read(texts), expected)
    np.testing.assert_array_equal(read(texts, reader_for(AMOUNTS, [stray], PLAIN)), expected)


def test_one_word_may_stand_for_many_gaps():
    assert np.isnan(read([*PLAIN, *["refused"] * 300])).sum() == 300


@pytest.mark.parametrize(
    "levels",
    [
        ["1st", "2nd", "3rd"],
        ["18-25", "26-40"],
        ["A12", "B12"],
        ["12A", "12B"],
        ["SKU 12", "SKU 13"],
        ["1000000000000000001", "1000000000000000002"],
        ["2", "3", "5more"],
        ["04101", "10115"],
        ["250.01", "428", "V57"],
        ["1.10.0", "1.2.3"],
        ["30:70", "50:50"],
        ["June", "May"],
        ["-", "?"],
        ["false", "true"],
    ],
)
def test_codes_stay_categories(levels):
    assert sorted(reader_for(np.resize(levels, 300)).levels[0]) == levels


def test_rare_levels_beside_one_number_stay_apart():
    assert reader_for(["0"] * 400 + ["a", "b"] * 6).levels == [["0", "a", "b"]]


@pytest.mark.parametrize(
    ("usual", "odd"), [("{} kg", "500 g"), ("{}", "1.2k"), ("${}", "€5"), ("{}%", "0.5")]
)
def test_two_units_are_an_error(usual, odd):
    with pytest.raises(ValueError, match=f"'c' mixes .* with '{odd}'.*categorical="):
        reader_for([*map(usual.format, AMOUNTS), odd])


def test_later_text_must_fit_the_form_of_training():
    kilograms, plain = reader_for([f"{text} kg" for text in PLAIN]), reader_for(AMOUNTS)
    assert read(["2 KG", "3", 4.5], kilograms).tolist() == [2, 3, 4.5]
    assert read(["1,5", "True", "2e3"], plain).tolist() == [1.5, 1, 2000]
    for reader, text in ((kilograms, "2 lb"), (plain, "2 kg"), (plain, "heavy")):
        with pytest.raises(ValueError, match=f"'c' held numbers.* in training, but holds '{text}'"):
            reader.read({"c": text})
    with pytest.raises(ValueError, match="could be 1234 or"):
        plain.read({"c": "1,234"})
    with pytest.warns(UserWarning, match="'c' has 'heavy' among its numbers"):
        assert np.isnan(plain.read({"c": ["1", "heavy"]})[1, 0])
    with pytest.raises(ValueError, match="'c' is infinite in row 1"):
        plain.read({"c": ["1", "1e999"]})


def test_durations_in_any_form_are_seconds(random):
    seconds = random.integers(-(10**6), 10**6, 50) + random.choice([0, 0.25], 50)
    durations = pd.to_timedelta(seconds, "s")
    objects = list(durations.to_pytimedelta())
    for form in (durations, durations.astype(str), objects, list(map(str, objects))):
        np.testing.assert_array_equal(read(form), seconds)
    times = [datetime.time(0, 5), "12:05 AM", "12:05 pm", "17:30:15", "3 days"]
    assert read(times).tolist() == [300, 300, 43_500, 63_015, 259_200]


def test_durations_and_plain_numbers_are_never_mixed():
    durations = pd.to_timedelta(np.arange(30), "D")
    for later in (np.arange(30), [3], ["3"]):
        with pytest.raises(ValueError, match="'c' held durations in training"):
            reader_for(durations).read({"c": later})
    with pytest.raises(ValueError, match="'c' held numbers in training, but holds durations"):
        reader_for(np.arange(30)).read({"c": durations})


def test_a_column_that_was_empty_takes_anything():
    for gap in (None, np.nan, ""):
        reader = reader_for([gap] * 5)
        assert reader.columns[0].describe() == "unused: it had no values"
        assert np.isnan(read(["hi", datetime.date(2020, 1, 1)], reader)).all()


@pytest.mark.parametrize("label", [["Total"], [None], []])
def test_a_row_of_totals_is_refused(label):
    table = {"a": np.append(AMOUNTS, AMOUNTS.sum()), "b": np.append(np.ones(200), 200)}
    table |= {"shop": ["x", "y"] * 100 + label} if label else {}
    with pytest.raises(ValueError, match="row 200, holds the totals"):
        reader_of(table)


def test_what_only_looks_like_a_total_is_kept():
    flags = np.eye(40)[0] + np.eye(40)[-1]
    assert reader_of({"a": flags, "b": flags, "fuel": ["Shell"] * 39 + ["Total"]}).levels
