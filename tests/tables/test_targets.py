import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastfc
from fastfc.tables.targets import MAX_CLASSES, summarize_targets

RANDOM = np.random.default_rng(0)
ROWS = np.arange(600)


def quick(y, **options):
    return fastfc.train(np.arange(len(y)) % 2, y, hidden=(), epochs=2, **options)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (ROWS % 2 == 0, "classification"),
        ([0, 1], "classification"),
        (ROWS % 7 * 100.0, "classification"),
        (ROWS % 60 + 1, "classification"),
        (pd.Series(ROWS % 40 * 2.5, dtype="category"), "classification"),
        (pd.Categorical(ROWS % 70 * 3), "classification"),
        (pl.Series((ROWS % 3).astype(str), dtype=pl.Categorical), "classification"),
        (pa.array(ROWS % 70 * 3).dictionary_encode(), "classification"),
        (ROWS % 3 + 0.5, "regression"),
        (RANDOM.integers(10_000, 900_000, 600), "regression"),
        (RANDOM.normal(size=(600, 2)), "regression"),
        (RANDOM.integers(0, 2, (600, 3)), "multilabel"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert quick(y).task == task


@pytest.mark.parametrize(
    "y", [ROWS % 30 + 20, RANDOM.poisson(5, 600), ROWS, [3, 9, 4, 20], [f"u{row}" for row in ROWS]]
)
def test_targets_that_could_be_either_ask_for_the_task(y):
    with pytest.raises(ValueError, match="pass task="):
        quick(y)
    assert quick(y, task="classification").task == "classification"


def test_options_that_imply_a_task_settle_it():
    assert quick(ROWS % 3, loss="poisson").task == "regression"
    assert quick(ROWS % 30 + 20, multiclass="one_vs_rest").task == "classification"


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([2**62, 2**62 + 1]),
        np.array([3, 7], dtype=np.uint8),
        np.array(["no", "yes, é"]),
        np.array([b"a", b"b"]),
        np.array([1, "1"], dtype=object),
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[ns]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=str,
)
def test_labels_come_back_as_they_went_in(labels):
    y = labels[ROWS % 2]
    model = quick(y)
    assert model.classes.dtype == labels.dtype
    np.testing.assert_array_equal(model.predict(ROWS % 2), y)
    assert model.score(ROWS % 2, y) == 1


def test_empty_text_is_a_label_but_never_silently():
    with pytest.warns(UserWarning, match="y is empty text in 2 rows"):
        assert quick(["a", "", "b", "", "a", "b"]).classes.tolist() == ["", "a", "b"]


def test_a_score_against_labels_of_another_type_is_refused():
    with pytest.raises(ValueError, match="none of the model's labels"):
        quick(ROWS % 2).score(ROWS % 2, (ROWS % 2).astype(str))


def test_a_constant_target_is_predicted_perfectly():
    constant = np.full(600, 2.5)
    assert fastfc.train(ROWS, constant, hidden=4, epochs=1).score(ROWS, constant) == 1


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="limit of 50,000 classes"):
        quick(np.arange(MAX_CLASSES + 1), task="classification")
    with pytest.raises(ValueError, match="244,650 networks, over the limit"):
        quick(np.arange(1400) % 700, multiclass="one_vs_one")


def test_merged_moments_are_those_of_the_whole(random):
    y, weights = 1e200 * random.normal(3, 2, (90, 2)), random.random(90)
    first, second = (summarize_targets(y[s], weights[s], "auto", False) for s in np.s_[:20, 20:])
    merged, mean = first.merge(second), np.average(y, axis=0, weights=weights)
    variance = np.average(((y - mean) / 1e200) ** 2, axis=0, weights=weights)
    np.testing.assert_allclose([merged.mean, merged.spread], [mean, 1e200 * variance**0.5])


def test_many_codes_that_all_repeat_ask_for_the_task():
    codes = np.random.default_rng(0).choice(9000, 60, replace=False)[ROWS % 60]
    with pytest.raises(ValueError, match=r"60 different values .* pass task="):
        quick(codes)
    assert quick(codes.astype(str)).task == "classification"


@pytest.mark.parametrize("layout", ["{:,}", "${:,.2f}", "{} kg", "{}"])
def test_a_target_of_numbers_as_text_is_read_as_a_column_is(layout):
    prices = (ROWS**2 * 7 + 500).tolist()
    text = [layout.format(price) for price in prices]
    expected = quick(np.array(prices, float)).predict([0, 1])
    np.testing.assert_array_equal(quick(text).predict([0, 1]), expected)
    assert quick(text).score(ROWS % 2, text) == quick(prices).score(ROWS % 2, prices)
    chunks = [(ROWS[span] % 2, text[span]) for span in np.s_[300:, :300]]
    assert fastfc.train(chunks, hidden=(), epochs=1).task == "regression"


@pytest.mark.parametrize(
    ("bad", "options", "message"),
    [
        (-3, {"loss": "poisson"}, "y must be zero or more for this loss, but row 7 has -3"),
        ("oops", {"task": "regression"}, "y must hold numbers .* but row 7 is 'oops'"),
        ("#DIV/0!", {}, "y must hold numbers .* but row 7 is '#DIV/0!'"),
        (2, {"task": "multilabel"}, "y must be 0 or 1 for task='multilabel', but row 7 has 2"),
    ],
)
def test_a_bad_target_is_named_with_its_row(bad, options, message):
    y = (ROWS % 2 if bad == 2 else ROWS + 0.5).tolist()
    y[7] = bad
    with pytest.raises(ValueError, match=message):
        quick(y, sample_weight=ROWS > 2, **options)


def test_labels_keep_their_time_zone():
    y = pd.Series(pd.date_range("2024", periods=2, tz="Europe/Paris")[ROWS % 2])
    for labels in (y, pl.from_pandas(y), pa.array(y)):
        assert (quick(labels).predict(ROWS % 2) == y).all()


def test_named_targets_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), columns=["a", "b"])
    Y = pd.DataFrame({"p": X["a"], "q": 100 - X["b"]})
    swapped = Y[["q", "p"]]
    model = fastfc.train([(X[:300], Y[:300]), (X[300:], swapped[300:])], hidden=())
    assert model.score(X, swapped) == model.score(X, Y.to_numpy()) > 0.99
    assert model.partial_fit(X, swapped).score(X, Y) > 0.99
    with pytest.raises(ValueError, match=r"y has the columns \['p', 'r'\], but they were"):
        model.score(X, Y.rename(columns={"q": "r"}))


def test_indexes_in_another_order_are_refused():
    X, y = pd.DataFrame({"a": ROWS % 2}), pd.Series(ROWS % 2)
    with pytest.raises(ValueError, match="X and y have the same index labels in another order"):
        fastfc.train(X[::-1], y)
    with pytest.raises(ValueError, match="X and sample_weight have the same index labels"):
        quick(y).score(X, y, sample_weight=y[::-1] + 1)
    assert quick(y).score(X.set_axis(ROWS + 1), y) == 1
