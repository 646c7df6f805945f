"""Threads change no bit, stay within the process's share, and survive forks and each other."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from cases import assert_same, flat, mixed, problem
from scipy.sparse import csr_array

import fastfc
from fastfc.engine.options import Options

# Every layer is wide enough to be split. The last shapes store theirs the other way round.
SHAPES = [(301, 259, 193, 131), (40, 9001, 3), (30_001, 2)]
WAYS = {
    "per sample": {"l2": 0.1, "clip": 3, "dropout": 0.1},
    "small batches": {"batch_size": 5, "optimizer": "momentum", "hidden_dropout": 0.1},
    "large batches": {"batch_size": 37, "optimizer": "adam", "clip": 3, "dropout": 0.1},
}


def trained(threads, sizes=SHAPES[0], activation="relu", dtype="float64", dense=None, **options):
    X, Y = problem(sizes, options.pop("rows", 50))
    if dense is not None:
        X = mixed(X * (X > 1), dense) if dense else csr_array(X * (X > 1))
    net = fastfc.Network(sizes, activation, "softmax", dtype=dtype)
    net.fit(X, Y, learning_rate=1e-4, threads=threads, **options)
    loss = net.evaluate(X, Y, threads=threads)["loss"]
    return np.concatenate([flat(net), net.predict(X, threads).ravel(), [loss]])


def assert_threads_change_nothing(**case):
    expected = trained(1, **case)
    for threads in (2, 3, 5):
        np.testing.assert_array_equal(trained(threads, **case), expected)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("sizes", SHAPES, ids=str)
@pytest.mark.parametrize(("activation", "dtype"), [("relu", "float64"), ("sigmoid", "float32")])
def test_any_number_of_threads_gives_the_same_bits(activation, dtype, sizes, way):
    assert_threads_change_nothing(sizes=sizes, activation=activation, dtype=dtype, **WAYS[way])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("activation", "dtype"), [("relu", "float32"), ("sigmoid", "float64")])
@pytest.mark.parametrize("dense", [0, 203])
def test_sparse_and_mixed_rows_too(dense, activation, dtype, way):
    assert_threads_change_nothing(activation=activation, dtype=dtype, dense=dense, **WAYS[way])


def test_a_batch_that_is_summed_in_pieces_too():
    assert_threads_change_nothing(rows=700, batch_size=600, sample_weight=np.arange(700))


def test_threads_that_cannot_start_are_not_waited_for(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    expected = trained(1)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    np.testing.assert_array_equal(trained(3), expected)


def auto_threads():
    return fastfc.show_config()["threads"]


@pytest.mark.parametrize(("setting", "limit"), [("1", 1), ("1,4", 1), ("999", 999), ("many", 999)])
def test_auto_is_capped_by_omp_num_threads(setting, limit, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert auto_threads() == min(limit, joblib.cpu_count())


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_auto_is_capped_by_affinity(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    code = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}]); "
    code += "import fastfc; print(fastfc.show_config()['threads'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_auto_shares_the_cores_among_joblib_workers(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with joblib.parallel_config("loky", idle_worker_timeout=1):
        configs = joblib.Parallel(2)(joblib.delayed(fastfc.show_config)() for _ in range(2))
    assert max(config["threads"] for config in configs) <= max(1, joblib.cpu_count() // 2)


def test_auto_starts_no_thread_for_a_small_job(monkeypatch):
    started = []
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threading.Thread, "start", started.append)
    trained("auto", sizes=(16, 32, 4), rows=10_000)
    assert not started


@pytest.mark.parametrize("way", WAYS)
def test_auto_takes_up_and_lays_down_its_pool_without_changing_a_bit(way, monkeypatch):
    expected = trained(1, rows=1000, **WAYS[way])
    monkeypatch.setattr("fastfc.engine.network.thread_count", lambda threads, useful: 2)
    np.testing.assert_array_equal(trained("auto", rows=1000, **WAYS[way]), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_trains_with_threads():
    expected = trained(2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(trained(2), expected), daemon=True
    )
    child.start()
    child.join(300)
    assert child.exitcode == 0


def test_eight_threads_predict_from_one_network():
    net = fastfc.Network(SHAPES[0], "relu", "softmax")
    parts = [problem(net.sizes, rows, seed=rows)[0] for rows in (1, 2, 30, 200)] * 16
    with ThreadPoolExecutor(8) as pool:
        for part, outputs in zip(parts, pool.map(net.predict, parts), strict=True):
            np.testing.assert_array_equal(outputs, net.predict(part))


def test_a_network_in_training_refuses_other_trainers_and_predicts_from_its_last_state():
    net, alone = (fastfc.Network(SHAPES[0], output="softmax") for _ in range(2))
    X, Y = problem(net.sizes)
    before = net.predict(X)
    with net.session(X, Y, Options()) as session, ThreadPoolExecutor(1) as pool:
        session.load(range(len(X)))
        prediction = pool.submit(net.predict, X)
        session.advance()
        np.testing.assert_array_equal(prediction.result(), before)
        for call in (net.fit, X, Y), (net.set_parameters, *net.get_parameters()):
            with pytest.raises(RuntimeError, match="already being trained"):
                pool.submit(*call).result()
    assert_same(net, alone.fit(X, Y, shuffle=False))
