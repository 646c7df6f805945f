"""Dates in any layout, and on the clock of their zone."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import read, reader_for

import fastfc

pytestmark = pytest.mark.filterwarnings("error")

TIMES = pd.Timestamp("2019") + pd.to_timedelta(np.arange(400) * 400_061, "s")
DAYS = TIMES.normalize()
PARIS = TIMES.tz_localize("UTC").tz_convert("Europe/Paris")


def seconds(times):
    return ((times.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(1, "s")).to_numpy()


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", " %Y-%m-%d "),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y/%m/%d"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%a, %b %dth %Y", "%Y-%b-%d"),
        *("%Y-%m", "%b %Y", "%m/%Y"),
        *("%Y-%m-%dT%H:%M:%S.%f", "%Y%m%dT%H%M%S", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p"),
        *(
            "%Y-%m-%d %H:%M:%S UTC",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%dT%H",
            "%Y-%m-%dZ",
        ),
    ],
)
@pytest.mark.parametrize("zeros", [True, False])
def test_any_layout_is_read_as_strptime_reads_it(layout, zeros):
    times = (TIMES + pd.Timedelta(123_456, "us")).to_pydatetime()[:: 9 if "%a" in layout else 1]
    texts = [time.strftime(layout) for time in times]
    expected = pd.DatetimeIndex([datetime.datetime.strptime(text, layout) for text in texts])
    if not zeros and layout.startswith(("%d/", "%m/%d", "%d %b")):
        texts = [text.lstrip("0").replace("/0", "/", 1).upper() for text in texts]
    np.testing.assert_array_equal(read(texts), seconds(expected))


def test_objects_and_arrays_of_dates_are_alike():
    forms = DAYS, list(DAYS), DAYS.date, list(DAYS.to_numpy()), DAYS.to_period("D")
    for form in (*forms, DAYS.to_numpy().astype("datetime64[D]")):
        np.testing.assert_array_equal(read(form), seconds(DAYS))
    assert read(["31/12/68", "13/01/69"], reader_for(DAYS.strftime("%d/%m/%y"))).tolist() == [
        *seconds(pd.DatetimeIndex(["2068-12-31", "1969-01-13"]))
    ]


def test_quarters_come_back_from_their_text():
    quarters = pd.period_range("1999Q3", periods=9, freq="Q")
    np.testing.assert_array_equal(read(quarters.astype(str)), seconds(quarters.to_timestamp()))


def test_two_readings_are_both_named_with_a_remedy():
    message = "'c' has '01/02/2024', which could be 2024-02-01 or 2024-01-02: .*format="
    with pytest.raises(ValueError, match=message):
        reader_for(["01/01/2024", "01/02/2024", "01/03/2024"])
    with pytest.raises(ValueError, match=message):
        reader_for(DAYS).read({"c": "01/02/2024"})
    with pytest.raises(ValueError, match="day first and others with the month first"):
        reader_for([*DAYS.strftime("%d/%m/%Y"), "12/25/2020"])


def test_the_order_is_settled_across_chunks_and_then_kept():
    for later, day in (("13/02/2024", "2024-02-01"), ("02/13/2024", "2024-01-02")):
        reader = reader_for(["01/02/2024"], pd.DatetimeIndex(["2020"]), [later])
        np.testing.assert_array_equal(*(read([text], reader) for text in ("01/02/2024", day)))
    with pytest.raises(ValueError, match="held dates, month first, in training, but holds '13/0"):
        reader.read({"c": ["02/13/2024", "13/02/2024"]})


@pytest.mark.parametrize("stray", ["unknown", "TBD", "0000-00-00", "2021-02-30"])
def test_stray_cells_are_missing(stray):
    texts = [stray, *DAYS.strftime("%Y-%m-%d")]
    np.testing.assert_array_equal(read(texts), [np.nan, *seconds(DAYS)])


def test_dates_among_much_else_are_an_error():
    with pytest.raises(ValueError, match=r"'c' mixes '2019-01-01' with '44197'.*categorical="):
        reader_for([*DAYS.strftime("%Y-%m-%d"), *["44197"] * 100])


ZONED = {
    "pandas": PARIS,
    "objects": list(PARIS.to_pydatetime()),
    "dateutil": PARIS.tz_convert("dateutil/Europe/Paris"),
    "polars": pl.Series(PARIS),
    "arrow": pa.array(PARIS),
    "offsets": PARIS.astype(str),
    "abbreviations": PARIS.strftime("%d %b %Y %H:%M:%S %Z"),
    "after UTC": PARIS.strftime("%Y-%m-%d %H:%M:%S UTC%z"),
    "places": PARIS.strftime("%Y-%m-%d %H:%M:%S Europe/Paris"),
    "both": PARIS.strftime("%Y-%m-%dT%H:%M:%S%z[Europe/Paris]"),
}


@pytest.mark.parametrize("times", ZONED.values(), ids=ZONED)
def test_times_are_on_the_clock_of_the_training_zone(times):
    reader = reader_for(times[:200], times[200:])
    assert reader.columns[0].describe() == "dates, on the clock of Europe/Paris"
    clock = reader_for(PARIS.tz_localize(None)).read({"c": PARIS.tz_localize(None)})
    for later in (times, PARIS.tz_convert("Asia/Tokyo"), PARIS.tz_localize(None)):
        np.testing.assert_array_equal(reader.read({"c": later}), clock)
    np.testing.assert_array_equal(
        read(list(PARIS.tz_convert("UTC").astype(str)), reader), clock[:, 0]
    )
    np.testing.assert_array_equal(reader.expand(seconds(TIMES)[:, None]), clock)


@pytest.mark.parametrize("zone", ["America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_the_clock_agrees_with_pandas_at_every_change(zone):
    times = pd.date_range("2017", "2020", freq="30min", tz=zone).append(
        pd.date_range("1950", "2090", periods=500, tz=zone).floor("D", True, "shift_forward")
    )
    np.testing.assert_array_equal(reader_for(times).read({"c": times})[:, 0], seconds(times))


def test_times_from_many_places_are_in_utc():
    texts = [f"2020-01-0{day}T12:00{offset}" for day in "123" for offset in ("+09:00", "-05:00")]
    assert reader_for(texts).columns[0].zone == "UTC"


def test_a_zone_after_training_without_one_has_two_readings():
    reader = reader_for(TIMES)
    np.testing.assert_array_equal(read(TIMES.tz_localize("UTC"), reader), seconds(TIMES))
    for later in (PARIS, PARIS[0], str(PARIS[0])):
        with pytest.raises(ValueError, match=r"'c' had no time zone in training.*tz_localize"):
            reader.read({"c": later})


def test_opening_hours_are_learnt_through_summer_time(random):
    times = (
        pd.Timestamp("2022", tz="UTC") + pd.to_timedelta(random.integers(0, 17_000, 3000), "h")
    ).tz_convert("America/New_York")
    is_open = (times.hour >= 9) & (times.hour < 17)
    model = fastfc.train({"c": times}, is_open, ensemble=1)
    assert model.score({"c": times.tz_localize(None)}, is_open) > 0.98
