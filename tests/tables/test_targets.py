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
    "y", [ROWS % 30 + 20, RANDOM.poisson(5, 600), ROWS, [3, 9, 4, 20], (ROWS / 7).astype(str)]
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
