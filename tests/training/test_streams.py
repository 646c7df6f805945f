import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import fastfc
from fastfc.data import loader
from fastfc.data.blocks import MemoryBlocks
from fastfc.data.examples import Examples

RANDOM = np.random.default_rng(0)
Y = np.repeat(np.arange(6), 2000)  # sorted by class
X = 2.5 * np.eye(6)[Y] + RANDOM.normal(size=(12_000, 6))
QUICK = {"hidden": (16,), "epochs": 2, "ensemble": 1}


def chunks(*arrays, size=500):
    return [tuple(array[at : at + size] for array in arrays) for at in range(0, len(Y), size)]


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(loader, "WINDOW_ROWS", 1024)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_stream_that_fits_gives_the_model_of_its_rows(sparse):
    table, weights = scipy.sparse.csr_array(X) if sparse else X, Y % 3
    whole = fastfc.train(table, Y, sample_weight=weights, **QUICK)
    source = chunks(table, Y, weights)
    streamed = fastfc.train(lambda: iter(source), **QUICK)
    np.testing.assert_allclose(
        streamed.predict_proba(source), whole.predict_proba(table), atol=1e-6
    )


@pytest.mark.usefixtures("small_windows")
def test_rows_sorted_by_class_train_well_through_small_windows(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    best = np.mean(X.argmax(axis=1) == Y)
    assert fastfc.train(mapped, Y, **QUICK).score(mapped, Y) > best - 0.01
    model = fastfc.train(chunks(X, Y), validation=0.1, **QUICK)
    assert model.score(chunks(X, Y)) == model.score(X, Y) > best - 0.01
    assert model.history["step"] == pytest.approx([10_800, 21_600], rel=0.001)


@pytest.mark.usefixtures("small_windows")
def test_an_epoch_visits_each_row_once():
    blocks = MemoryBlocks(Examples(X, np.arange(12_000)))
    windows = list(loader.Loader(blocks, fastfc.train(X, X[:, 0], **QUICK).predictor).windows())
    assert [window.ends_epoch for window in windows] == [False] * 11 + [True]
    assert len(np.unique(np.concatenate([window.Y for window in windows]))) == 12_000
    assert sum(len(window.Y) for window in windows) == 12_000


def test_a_csv_with_a_late_category_and_a_late_class(tmp_path):
    frame = pd.DataFrame(
        {"x": X[:, 0], "c": np.array([None, *"bcdef"])[Y], "y": [f"k{y}" for y in Y]}
    )
    frame.to_csv(tmp_path / "rows.csv", index=False)

    def source():
        yield frame[:0].drop(columns="y"), frame["y"][:0]
        for chunk in pd.read_csv(tmp_path / "rows.csv", chunksize=1500):
            yield chunk.drop(columns="y"), chunk["y"]

    model = fastfc.train(source, **QUICK)
    assert model.encoding.levels == [["", *"bcdef"]]
    assert model.score(source) == 1


def test_parquet_batches_and_lists_of_any_table_are_sources(tmp_path):
    pq.write_table(pa.table({"x": X[:, 0], "y": Y}), tmp_path / "rows.parquet")

    def batches():
        for batch in pq.ParquetFile(tmp_path / "rows.parquet").iter_batches(5000):
            yield batch.drop_columns("y"), batch["y"]

    expected = fastfc.train(X[:, 0], Y, **QUICK).predict_proba(X[:, 0])
    for source in (batches, [({"x": X[:, 0]}, Y)], [(X[:, 0], Y)], [(X[:, :1].tolist(), Y)]):
        np.testing.assert_allclose(fastfc.train(source, **QUICK).predict_proba(source), expected)


def test_a_warning_about_a_column_is_the_same_for_each_chunk():
    model = fastfc.train({"x": [1, 2]}, [0, 1], epochs=1)
    with pytest.warns(UserWarning, match="^X column 'x' has 'oops' among its numbers") as caught:
        model.predict([({"x": ["1", "oops"]}, [0, 1])] * 3)
    assert len({str(warning.message) for warning in caught}) == 1


def test_memory_does_not_grow_with_the_stream(monkeypatch):
    monkeypatch.setattr(loader, "WINDOW_ROWS", 8192)

    def peak(count):
        tracemalloc.start()
        fastfc.train(lambda: ((X + i, Y) for i in range(count)), hidden=(), epochs=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(40) < 1.2 * peak(25)


def test_sources_that_cannot_be_read_twice_say_what_to_pass():
    once = iter(chunks(X, Y))
    with pytest.raises(TypeError, match="a function that starts them afresh"):
        fastfc.train(once)
    with pytest.raises(ValueError, match="chunk 0 of X changed"):
        fastfc.train(lambda: once)
    with pytest.raises(TypeError, match="train needs y"):
        fastfc.train(X)
    with pytest.raises(TypeError, match=r"must yield \(X, y\)"):
        fastfc.train([X, X])
    with pytest.raises(ValueError, match="chunk 1: X column 0 is infinite in row 0"):
        fastfc.train([(X, Y), (X + np.inf, Y)])


@pytest.mark.parametrize("changed", range(3), ids=["X", "y", "sample_weight"])
def test_a_source_that_changes_between_its_readings_is_refused(changed):
    first = [X, Y.astype(float), np.ones(len(Y))]
    second = [array.copy() for array in first]
    second[changed][777] += 1
    readings = [chunks(*second), chunks(*first)]
    with pytest.raises(ValueError, match="chunk 1 of X changed between its two readings"):
        fastfc.train(readings.pop, **QUICK)
