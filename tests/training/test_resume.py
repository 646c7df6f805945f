import shutil
import signal
import threading
import time

import numpy as np
import pytest

import fastfc
from fastfc.data import loader

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1500, 4))
Y = (X[:, :3] + RANDOM.normal(size=(1500, 3))).argmax(axis=1)
QUICK = {"hidden": (8,), "epochs": 9}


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
    monkeypatch.setattr(loader, "WINDOW_ROWS", window_rows)
    options, path = options | {"hidden": (8,), "epochs": 9}, tmp_path / "checkpoint"
    unbroken = fastfc.train(X, Y, **options)
    with pytest.raises(KeyboardInterrupt):
        fastfc.train(X, Y, checkpoint=path, checkpoint_every=0, callback=interrupt_at(4), **options)
    assert fastfc.load(path).state.progress.done > 0
    for again in ({}, options):
        resumed = fastfc.train(X, Y, resume=path, **again)
        np.testing.assert_array_equal(resumed.predict_proba(X), unbroken.predict_proba(X))
        assert resumed.history == unbroken.history


STOPS = {
    "the end": {},
    "validation": {"validation": 0.2, "patience": 1},
    "a time limit": {"epochs": 10**6, "time_limit": 0.05},
    "a callback": {"callback": lambda model: model.history["epoch"][-1] == 3},
}


@pytest.mark.parametrize("stop", STOPS.values(), ids=STOPS)
def test_a_finished_run_leaves_its_model_in_the_checkpoint(tmp_path, stop):
    path = tmp_path / "run"
    model = fastfc.train(X, Y, checkpoint=path, **QUICK | stop)
    for again in (fastfc.load(path), fastfc.train(X, Y, resume=path)):
        assert again.history == model.history
        np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def interrupted(epoch, **options):
    with pytest.raises(KeyboardInterrupt) as caught:
        fastfc.train(X, Y, callback=interrupt_at(epoch), **QUICK | options)
    return caught.value.model


def test_ctrl_c_leaves_the_model_so_far_in_the_checkpoint(tmp_path):
    model = interrupted(5, checkpoint=tmp_path / "run")
    assert model.score(X, Y) > 0.55
    np.testing.assert_array_equal(
        fastfc.load(tmp_path / "run").predict_proba(X), model.predict_proba(X)
    )


def test_the_same_call_carries_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "WINDOW_ROWS", 2048)
    path, epochs = tmp_path / "run", []
    interrupted(5, checkpoint=path)
    model = fastfc.train(
        X, Y, checkpoint=path, callback=lambda m: epochs.append(m.history["epoch"][-1]), **QUICK
    )
    assert epochs == [5, 6, 7, 8, 9]
    np.testing.assert_array_equal(
        model.predict_proba(X), fastfc.train(X, Y, **QUICK).predict_proba(X)
    )


ONE_CELL = X.copy()
ONE_CELL[701, 2] += 1e-9
CHANGES = {
    "one cell": (ONE_CELL, Y, {}),
    "another column": (np.column_stack([X, Y]), Y, {}),
    "swapped labels": (X, 2 - Y, {}),
    "other labels": (X, Y + 1, {}),
    "sample_weight": (X, Y, {"sample_weight": 1 + Y}),
    "class_weight": (X, Y, {"class_weight": {0: 2}}),
    "validation rows": (X, Y, {"validation": (X, Y)}),
    "validation share": (X, Y, {"validation": 0.1}),
    "batch_size": (X, Y, {"batch_size": 4}),
    "epochs": (X, Y, {"epochs": 10}),
    "clip": (X, Y, {"clip": None}),
    "seed": (X, Y, {"seed": 1}),
}


@pytest.mark.parametrize(("X", "y", "options"), CHANGES.values(), ids=CHANGES)
def test_another_run_neither_resumes_nor_replaces_an_unfinished_one(tmp_path, X, y, options):
    path = tmp_path / "run"
    interrupted(2, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"^resume (needs the same|has \w+=)"):
        fastfc.train(X, y, resume=path, **options)
    with pytest.raises(FileExistsError, match="an unfinished run with other"):
        fastfc.train(X, y, checkpoint=path, **QUICK | options)
    assert path.read_bytes() == before


def test_an_option_cannot_change_back_to_its_default():
    with pytest.raises(ValueError, match="batch_size=4, which cannot change to 1"):
        fastfc.train(X, Y, resume=interrupted(2, batch_size=4), batch_size=1)


def test_a_model_that_was_trained_on_is_not_resumed():
    finished = fastfc.train(X, Y, resume=interrupted(2))
    assert finished.history["epoch"] == list(range(1, 10))
    with pytest.raises(ValueError, match="use partial_fit"):
        fastfc.train(X, Y, resume=finished.partial_fit(X, Y))


def test_a_checkpoint_that_cannot_be_written_loses_no_work(tmp_path):
    folder = tmp_path / "folder"
    with pytest.raises(FileNotFoundError):
        fastfc.train(X, Y, checkpoint=folder / "run", callback=pytest.fail, **QUICK)
    folder.mkdir()
    with pytest.raises(FileNotFoundError) as caught:
        fastfc.train(
            X, Y, checkpoint=folder / "run", callback=lambda _: shutil.rmtree(folder, True), **QUICK
        )
    expected = fastfc.train(X, Y, **QUICK).predict_proba(X)
    np.testing.assert_array_equal(caught.value.model.predict_proba(X), expected)


def test_the_clock_decides_no_byte_of_a_model(tmp_path, monkeypatch, random):
    fastfc.train(X, Y, **QUICK).save(tmp_path / "quiet")
    ticks = iter(random.lognormal(-5, 3, 10_000).cumsum())
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    fastfc.train(X, Y, **QUICK).save(tmp_path / "busy")
    assert (tmp_path / "busy").read_bytes() == (tmp_path / "quiet").read_bytes()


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
    assert not any(network.get_parameters()[1][0].any() for network in caught.value.model.networks)
