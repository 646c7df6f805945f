import copy
import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse
from distributed import Client, LocalCluster, get_task_stream

import fastfc
import fastfc.dask
from fastfc.dask import shards

RANDOM = np.random.default_rng(0)
Y = np.repeat(np.arange(6), 1000)  # sorted by class
X = 2.5 * np.eye(6)[Y] + RANDOM.normal(size=(6000, 6))
BEST = np.mean(X.argmax(axis=1) == Y)
SIZES = (0, 1000, 1, 2499, 0, 2500)
DX, DY = da.from_array(X, (SIZES, 4)), da.from_array(Y, 700)
QUICK = {"hidden": (16,), "epochs": 2, "ensemble": 1, "replicas": 2}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(shards, "ROUNDS_PER_REPLICA", 4)


@pytest.fixture(scope="module")
def model():
    return fastfc.train(X, np.array(list("abcdef"))[Y], hidden=(16,), epochs=2)


def test_uneven_empty_and_sorted_partitions_train_as_well_as_memory(client):
    model = fastfc.dask.train(DX, DY, client, **QUICK)
    whole = fastfc.train(X, Y, hidden=(16,), epochs=2, ensemble=1)
    assert type(model) is fastfc.Model
    assert model.score(X, Y) > BEST - 0.01
    assert model.recipe == whole.recipe
    assert model.history["step"] == whole.history["step"]
    encoded = model.encoding.encode(X, float)
    np.testing.assert_allclose(encoded, whole.encoding.encode(X, float), atol=0.05)
    assert model.partial_fit(X, Y).score(X, Y) > BEST - 0.01


def test_a_killed_worker_changes_nothing(client):
    killed = []

    def kill(model):
        if not killed:
            killed.append(min(client.run(os.getpid).values()))
            psutil.Process(killed[0]).kill()

    unharmed = fastfc.dask.train(DX, DY, client, **QUICK)
    harmed = fastfc.dask.train(DX, DY, client, callback=kill, **QUICK)
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()
    np.testing.assert_array_equal(harmed.predict_proba(X), unharmed.predict_proba(X))


def test_rows_stay_on_the_workers_and_both_train(client, monkeypatch):
    received, gather = [], client._gather

    async def spy(*args, **kwargs):
        received.append(await gather(*args, **kwargs))
        return received[-1]

    monkeypatch.setattr(client, "_gather", spy)
    rows = da.random.default_rng(0).normal(size=(20_000, 20), chunks=(5000, 20))
    with get_task_stream(client) as tasks:
        model = fastfc.dask.train(rows, rows[:, 0] > 0, **QUICK | {"hidden": ()}, validation=0.1)
    assert model.history["validation_error"][-1] < 0.02
    assert 0 < sum(len(pickle.dumps(value)) for value in received) < rows.nbytes / 50
    assert len({task["worker"] for task in tasks.data if "replica" in str(task["key"])}) == 2


def test_a_frame_from_parquet_with_a_late_category_and_class(client, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "c": np.array([None, *"bcdef"])[Y], "y": Y, "w": 1 + Y})
    frame["y"] = frame["y"].map("k{}".format)
    dd.from_pandas(frame, npartitions=10).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy = lazy[(lazy["w"] != 3)]  # empties a partition
    model = fastfc.dask.train(lazy[["x", "c"]], lazy["y"], sample_weight=lazy["w"], **QUICK)
    assert model.encoding.levels == [["", *"bdef"]]
    expected = frame["y"][Y != 2]
    predicted = fastfc.dask.predict(model, lazy).compute()
    assert predicted.to_dict() == expected.to_dict()


def test_weights_count_across_partitions_and_the_mean_is_calibrated(client, random):
    noise, event = da.from_array(random.normal(size=(6000, 2)), 1000), Y == 5
    weights = np.array([0, 1, 1, 1, 1, 12])[Y]
    model = fastfc.dask.train(noise, event, sample_weight=weights, monitor=True, **QUICK)
    assert model.predict_proba(noise).compute()[:, 1].mean() == pytest.approx(0.75, abs=0.01)
    assert model.history["train_error"][-1] == pytest.approx(0.25, abs=0.01)


def test_many_shards_and_replicas_solve_a_regression(client, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 25_000)
    monkeypatch.setattr(shards, "PIECES", 4)
    monkeypatch.setattr(shards, "ROUNDS_PER_REPLICA", 1)
    truth = np.arange(12.0).reshape(6, 2)
    model = fastfc.dask.train(DX, X @ truth + 7, hidden=(), epochs=3, replicas=9)
    np.testing.assert_allclose(model.coefficients, truth, atol=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adam", "batch_size": 8, "learning_rate": 0.01, "dtype": "float32"},
        {"multiclass": "one_vs_one", "hidden": (), "ensemble": 2, "class_weight": "balanced"},
    ],
    ids=["adam", "one_vs_one"],
)
def test_other_recipes(client, options):
    assert fastfc.dask.train(DX, DY, **QUICK | options).score(X, Y) > BEST - 0.02


def test_sparse_chunks(client):
    model = fastfc.dask.train(DX.map_blocks(scipy.sparse.csr_matrix), DY, **QUICK)
    assert model.predictor.reader.sparse
    assert model.score(scipy.sparse.csr_array(X), Y) > BEST - 0.02


def test_lazy_and_local_rows_are_evaluated_alike(client):
    weights = 1.0 + Y
    lazy, local = (DX, DY, weights), (X, Y, weights)
    history = fastfc.dask.train(DX, DY, validation=lazy, monitor=local, **QUICK).history
    assert history["epoch"] == [0, 1, 2]
    assert history["validation_loss"] == pytest.approx(history["test_loss"])
    assert history["validation_error"] == pytest.approx(history["test_error"])


def test_a_run_is_interrupted_and_resumed_with_other_replicas(client, tmp_path):
    def interrupt(model):
        if model.history["epoch"][-1] == 2:
            raise KeyboardInterrupt

    path, options = tmp_path / "run.fastfc", QUICK | {"epochs": 3, "checkpoint_every": 0}
    with pytest.raises(KeyboardInterrupt) as caught:
        fastfc.dask.train(DX, DY, callback=interrupt, checkpoint=path, **options)
    assert caught.value.model.score(X, Y) > BEST - 0.05
    model = fastfc.dask.train(DX, DY, resume=path, replicas=1)
    assert model.history["epoch"] == [1, 2, 3]
    assert model.score(X, Y) > BEST - 0.01
    with pytest.raises(ValueError, match="resume needs the same X"):
        fastfc.dask.train(DX + 1, DY, resume=path)


def test_a_run_that_blows_up_is_an_error(client):
    with pytest.raises(fastfc.DivergenceError, match="learning_rate=50"):
        fastfc.dask.train(DX, DY, client, learning_rate=50, epochs=6, ensemble=1, replicas=2)


def test_a_time_limit_ends_a_long_run(client):
    model = fastfc.dask.train(DX, DY, time_limit=0.5, **QUICK | {"epochs": 100_000})
    assert model.state.progress is None
    assert model.history["epoch"][-1] < 100_000


def test_the_data_is_measured_and_a_group_stays_on_one_side(client, random):
    person = random.permutation(np.arange(3000) % 100)
    table, y = random.normal(size=(100, 10))[person], random.normal(size=100)[person]
    table += random.normal(0, 0.01, table.shape)  # exact copies would be found without groups
    rows, groups = [da.from_array(own, 1000) for own in (table, y)], da.from_array(person, 1000)
    options = {"epochs": 1, "replicas": 1}
    assert fastfc.dask.train(*rows, client, **options).state.findings.noise < 0.3
    model = fastfc.dask.train(*rows, client, groups=groups, validation=0.3, **options)
    assert model.state.findings.noise > 0.7
    assert model.state.findings.rows % 30 == 0


def test_quantiles_are_corrected_on_held_out_rows(client, random):
    values = X[:, 0] + random.exponential(size=6000)
    rows = da.from_array(X[::2], 1000), da.from_array(values[::2], 1000)
    model = fastfc.dask.train(*rows, client, loss="quantile", quantile=(0.1, 0.9), **QUICK)
    below = np.mean(values[1::2, None] < model.predict(X[1::2]), axis=0)
    np.testing.assert_allclose(below, [0.1, 0.9], atol=0.04)


def test_a_linear_model_is_solved_across_partitions(client):
    values = X[:, 0] ** 2 + Y
    model = fastfc.dask.train(DX, da.from_array(values, 700), client, hidden=(), replicas=2)
    best = np.linalg.lstsq(X - X.mean(axis=0), values)[0]
    np.testing.assert_allclose(model.coefficients[:, 0], best, rtol=1e-6)


def test_warnings_reach_the_client_once(client):
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": np.where(Y, "a", "")}), npartitions=3)
    with pytest.warns(UserWarning, match="y is empty text in 1,000 rows") as caught:
        fastfc.dask.train(frame[["x"]], frame["y"], hidden=(), epochs=1)
    assert len(caught) == 1


def test_bad_arguments_and_rows_name_the_cause(client):
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": Y}), npartitions=3)
    cases = [
        (TypeError, "for a ndarray, use fastfc.train", X, Y, {}),
        (TypeError, "y must be a Dask collection", frame, Y, {}),
        (TypeError, "unexpected keyword argument 'rate'", DX, DY, {"rate": 1}),
        (TypeError, "client must be a distributed.Client", DX, DY, {"client": "scheduler"}),
        (ValueError, "replicas", DX, DY, {"replicas": 0}),
        (ValueError, "monitor_every needs fastfc.train", DX, DY, {"monitor_every": 5}),
        (ValueError, "batch_size must be a number", DX, DY, {"batch_size": "full"}),
        (ValueError, "y has 5,999 rows, but X has 6,000", DX, DY[1:], {}),
        (ValueError, "y has 1 partitions, but X has 3", frame, frame["y"].partitions[0], {}),
        (ValueError, "X has no rows", DX[:0], DY[:0], {}),
        (ValueError, r"partition \d: X column 0 is infinite", DX + np.inf, DY, {}),
        (fastfc.DivergenceError, "diverged", DX, X[:, 0], {"learning_rate": 50, "clip": None}),
    ]
    for error, message, inputs, targets, options in cases:
        with pytest.raises(error, match=message):
            fastfc.dask.train(inputs, targets, **options)
    with pytest.raises(TypeError, match=r"use fastfc\.dask\.train"):
        fastfc.train(DX, DY)


def test_arrays_are_predicted_lazily_by_the_model_as_it_was(client, model):
    model = copy.deepcopy(model)
    labels, expected = model.predict(X), model.predict_proba(X)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed early")):
        lazy = model.predict(DX), fastfc.dask.predict_proba(model, DX)
    model.partial_fit(X, labels[::-1])
    assert (lazy[0].chunks, lazy[0].dtype) == ((SIZES,), labels.dtype)
    assert lazy[1].chunks == (SIZES, (6,))
    np.testing.assert_array_equal(lazy[0].compute(), labels)
    np.testing.assert_allclose(lazy[1].compute(), expected)


def test_frames_keep_their_index(client, model):
    frame = pd.DataFrame(X, 2 * np.arange(6000), list("uvwxyz"))
    lazy = model.predict_proba(dd.from_pandas(frame, npartitions=3))
    expected = pd.DataFrame(model.predict_proba(X), frame.index, model.classes)
    pd.testing.assert_frame_equal(lazy.compute(), expected)


def test_lazy_text_labels_can_be_written_to_parquet(client, model, tmp_path):
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("uvwxyz")), npartitions=2)
    labels = model.predict(frame)
    assert labels.dtype == labels.compute().dtype
    frame.assign(label=labels).to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path)["label"].tolist() == model.predict(X).tolist()


def test_a_flat_array_with_two_targets_is_predicted(client):
    model = fastfc.train(X[:, 0], X[:, :2], hidden=(), epochs=1)
    np.testing.assert_allclose(model.predict(DX[:, 0]).compute(), model.predict(X[:, 0]))
    with pytest.raises(ValueError, match="predict_proba needs labels"):
        fastfc.dask.predict_proba(model, DX)


@pytest.mark.parametrize("count", [1, 7, 64, 1000])
def test_every_shard_gets_its_share_in_a_linear_number_of_pieces(count):
    sizes = [*np.random.default_rng(count).integers(50_000, size=300).tolist(), 0, 1, 10**7]
    rows, pieces = np.zeros(count), 0
    for size, route in zip(sizes, shards.Layout(1, count, 1, 0, 0).routes(sizes), strict=True):
        rows[route] += size / max(len(route), 1)
        pieces += len(route)
    np.testing.assert_allclose(rows, sum(sizes) / count, rtol=0.25)
    assert pieces <= shards.PIECES * (len(sizes) + count)
