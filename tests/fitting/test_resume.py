import signal
import threading

import numpy as np
import pytest

import fastfc
from fastfc.fitting import feed

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1500, 4))
Y = (X[:, :3] + RANDOM.normal(size=(1500, 3))).argmax(axis=1)


def interrupt_at(epoch):
    def callback(model):
        if model.history["epoch"][-1] == epoch:
            raise KeyboardInterrupt

    return callback


@pytest.mark.parametrize("window_rows", [512, 8192], ids=["part of an epoch", "several epochs"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "optimizer": "adam",
            "batch_size": 8,
            "ensemble": 2,
            "validation": 0.2,
            "class_weight": {0: 3},
        },
    ],
    ids=["plain", "with state"],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch, window_rows, options):
    monkeypatch.setattr(feed, "WINDOW_ROWS", window_rows)
    options, path = options | {"hidden": (8,), "epochs": 9}, tmp_path / "checkpoint"
    unbroken = fastfc.train(X, Y, **options)
    with pytest.raises(KeyboardInterrupt):
        fastfc.train(X, Y, checkpoint=path, checkpoint_every=0, callback=interrupt_at(4), **options)
    assert fastfc.load(path).position.window > 0
    for again in ({}, options):
        resumed = fastfc.train(X, Y, resume=path, **again)
        np.testing.assert_array_equal(resumed.predict_proba(X), unbroken.predict_proba(X))
        assert resumed.history == unbroken.history


def test_a_checkpoint_is_brought_up_to_date_at_the_end(tmp_path):
    model = fastfc.train(X, Y, hidden=(8,), epochs=2, checkpoint=tmp_path / "run")
    assert fastfc.load(tmp_path / "run").history == model.history
    resumed = fastfc.train(X, Y, resume=tmp_path / "run")
    np.testing.assert_array_equal(resumed.predict_proba(X), model.predict_proba(X))


def test_resume_refuses_other_data_and_other_options():
    with pytest.raises(KeyboardInterrupt) as caught:
        fastfc.train(X, Y, hidden=(8,), epochs=4, callback=interrupt_at(2))
    unfinished = caught.value.model
    with pytest.raises(ValueError, match="the same X, y"):
        fastfc.train(X + 1, Y, resume=unfinished)
    with pytest.raises(ValueError, match="epochs=4, which cannot change to 5"):
        fastfc.train(X, Y, resume=unfinished, epochs=5)
    finished = fastfc.train(X, Y, resume=unfinished)
    assert finished.history["epoch"] == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="use partial_fit"):
        fastfc.train(X, Y, resume=finished)


def test_resume_knows_text_labels_and_ignores_how_numpy_prints(tmp_path):
    path, names = tmp_path / "run", np.array(["a", "b", "c"])[Y]
    model = fastfc.train(X, X[:, 0], hidden=(8,), epochs=2, checkpoint=path)
    with np.printoptions(precision=2):
        assert fastfc.train(X, X[:, 0], resume=path).history == model.history
    fastfc.train(X, names, hidden=(8,), epochs=2, checkpoint=path)
    with pytest.raises(ValueError, match="the same X, y"):
        fastfc.train(X, names[::-1], resume=path)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_leaves_the_model_so_far(threads):
    timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
    running = set(threading.enumerate())

    def arm(model):
        if model.history["epoch"][-1] == 2:
            timer.start()

    with pytest.raises(KeyboardInterrupt) as caught:
        fastfc.train(X, Y, hidden=(32,), epochs=10**6, ensemble=2, threads=threads, callback=arm)
    timer.join()
    assert "unfinished" in repr(caught.value.model)
    assert caught.value.model.score(X, Y) > 0.5
    for thread in set(threading.enumerate()) - running:
        thread.join(5)  # one that Ctrl-C met starting has no work, and ends by itself
    assert set(threading.enumerate()) <= running


def test_ctrl_c_while_a_thread_starts_leaves_no_member_training(monkeypatch):
    start, started = threading.Thread.start, []

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        thread.join(0.002)  # it takes up whatever work there is
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        fastfc.train(X, Y, hidden=(32,), epochs=10**6, ensemble=2, threads=2)
    started[0].join()
    assert not any(network.get_parameters()[1][-1].any() for network in caught.value.model.networks)
