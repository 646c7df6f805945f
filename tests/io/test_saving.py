"""What goes into a file comes out of it."""

import copy
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import os
import pickle
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from file_samples import RECIPES, bands, outputs, stopped, table, trained, unpack

import fastfc
from fastfc.engine.base import BaseNetwork
from fastfc.engine.options import ACTIVATIONS, OPTIMIZERS
from fastfc.losses import LOSSES
from fastfc.training.state import Progress


@pytest.fixture
def through_file(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model")
        return fastfc.load(tmp_path / "model")

    return save_and_load


def assert_same(a, b):
    """Compare every value, with its type."""
    assert type(a) is type(b) or (isinstance(a, float) and isinstance(b, float))
    if isinstance(a, BaseNetwork):
        assert_same(a.__getstate__(), b.__getstate__())
    elif dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    else:
        assert a == b or (a != a and b != b)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", RECIPES)
def test_a_loaded_model_predicts_and_trains_bit_for_bit(through_file, name, dtype):
    model, X, y = trained(name, 120, dtype=dtype)
    loaded = through_file(model)
    assert_same(loaded, model)
    assert_same(outputs(loaded, X), outputs(model, X))
    assert_same(through_file(loaded.partial_fit(X, y)), model.partial_fit(X, y))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("kind", [fastfc.Network, fastfc.reference.Network])
def test_files_between_epochs_change_nothing(through_file, kind, optimizer, dtype):
    X = np.random.default_rng(0).normal(size=(30, 5))
    options = {"optimizer": optimizer, "dropout": 0.2, "monitor": True}
    broken, unbroken = (kind((5, 37, 2), "relu", dtype=dtype, seed=3) for _ in range(2))
    for _ in range(3):
        broken = through_file(through_file(broken).fit(X, X[:, :2] > 0, **options))
        unbroken.fit(X, X[:, :2] > 0, **options)
    assert_same(broken, unbroken)


@pytest.mark.parametrize(("output", "loss"), [(loss.output, loss.name) for loss in LOSSES])
def test_every_kind_of_network(through_file, output, loss):
    for activation in ACTIVATIONS:
        level = 0.3 if loss == "quantile" else 0.5
        network = fastfc.Network((3, 1, 2), activation, output, loss, quantile=level)
        assert_same(through_file(network), network)


def test_a_sparse_model(through_file):
    X = scipy.sparse.random_array((100, 50), density=0.2, rng=0).tocsr()
    model = fastfc.train(X, X.sum(axis=1), hidden=4, epochs=2)
    assert_same(through_file(model).predict(X), model.predict(X))


def test_a_checkpoint_resumes_to_the_weights_of_an_unbroken_run(tmp_path):
    X, signal = table(5000)
    options = {"hidden": 3, "epochs": 20, "validation": 0.1, "patience": 99, "optimizer": "adam"}
    path = tmp_path / "checkpoint"
    unbroken = fastfc.train(X, signal, **options)
    stopped(X, signal, 10, checkpoint=path, **options)
    progress = fastfc.load(path).state.progress
    assert progress.epoch > 0 and progress.best
    assert_same(fastfc.train(X, signal, resume=path, **options).networks, unbroken.networks)


def objects(*values):
    return np.fromiter(values, object)


LABELS = [
    np.array([False, True]),
    np.array([-128, 127], np.int8),
    np.array([3, 2**64 - 1], np.uint64),
    np.array([1, 300], ">i4"),
    np.array([0.1, 1e30], np.float32),
    np.array([0.1, 2], np.longdouble),
    np.array(["", "007", "1e5", "=1+1", '北京\n"\\', "a\0b", "🙂"], "U20"),
    np.array(["a", "b\0"], np.dtypes.StringDType()),
    np.array([b"\xff\0a", b"b"]),
    np.array(["1969-12-31", "2020-02-29"], "M8[D]"),
    np.array([1, 2**60 + 1], "M8[ns]"),
    np.array([1, -5], "m8[15m]"),
    objects("true", "null", "NaN", "a\0", "\udc80"),
    objects(1, "1", 2.0, 0.1, False, b"1\0", 10**30, float("inf")),
    objects(dt.date(2020, 1, 2), dt.time(3, 4, 5, 6), dt.timedelta(-1, 2, 3)),
    objects(dt.datetime(2020, 1, 2, 3), dt.datetime(2020, 1, 2, 3, 0, 0, 1, dt.UTC)),
    objects(decimal.Decimal("0.10"), fractions.Fraction(1, 3), uuid.UUID(int=5)),
    objects(("a", 1), ("a", (2.5, None)), ()),
    objects(np.int8(3), np.float32(0.1), np.str_("a"), np.str_(""), np.datetime64("2020-01")),
    objects(pd.Timestamp(1, tz="Europe/Oslo"), pd.Timedelta(-1), pd.Period("2020Q1")),
    objects(*pd.cut([0, 1], 2), pd.Interval(5, 6, "left")),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
@pytest.mark.filterwarnings("ignore:y is empty text")
def test_labels_keep_their_types(through_file, labels):
    X, y = np.arange(40.0), labels[bands(np.arange(40), len(labels))]
    model = fastfc.train(X, y, task="classification", hidden=(), epochs=2)
    loaded = through_file(model)
    assert len(loaded.classes) == len(labels)
    assert_same(loaded.classes, model.classes)
    assert_same(loaded.partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X))


def test_labels_of_the_users_own_class_are_refused_and_nothing_is_lost(tmp_path):
    colour, path = enum.Enum("Colour", "RED BLUE"), tmp_path / "model"
    model = fastfc.train(np.arange(20.0), objects(*list(colour) * 10), hidden=())
    path.write_text("earlier")
    with pytest.raises(TypeError, match=r"cannot save the label <Colour\.BLUE"):
        model.save(path)
    assert path.read_text() == "earlier"


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    model, _, _ = trained("binary", 50)
    model.networks[0] = fastfc.Network((2, 2))
    with pytest.raises(ValueError, match="not the network that the recipe needs"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_names_and_levels_stay_text(through_file):
    texts = ["007", "1e5", "null", "pool", "=A1", "\udc80", "é\n\"'\\\0"]
    X = {name: np.array(texts * 4, object) for name in texts}
    model = fastfc.train(X, np.arange(28) / 3, hidden=())
    assert_same(through_file(model).encoding, model.encoding)


def test_numbers_that_json_lacks(through_file):
    model, _, _ = trained("binary", 50)
    model.history["loss"][:] = [np.nan, np.inf, -np.inf]
    model.state.progress = Progress(best_loss=np.inf, loss_sum=np.nan)
    assert_same(through_file(model), model)


def test_a_callback_may_add_its_own_numbers_to_the_history(tmp_path):
    model, path = fastfc.train(*fastfc.datasets.rings(50), epochs=2), tmp_path / "model"
    own = {"best": [True, False], "auc": [np.float32(0.5), np.float32(0.75)], "none_yet": []}
    model.history.update(own)
    model.save(path)
    assert fastfc.load(path).history == model.history
    model.history["note"] = ["slow"]
    with pytest.raises(TypeError, match="each list in history must hold real numbers"):
        model.save(path)


def test_equal_models_give_equal_bytes(tmp_path, through_file):
    model, X, _ = trained("absolute", 100)
    model.predict(X)
    model.save(tmp_path / "first")
    for twin in (through_file(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.save(tmp_path / "second")
        assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_numpy_alone_reads_the_weights(tmp_path):
    network = fastfc.Network((3, 17, 2), dtype="float32")
    network.save(tmp_path / "network")
    description, pools = unpack((tmp_path / "network").read_bytes())
    at = description["network"]["parameters"]
    weights = pools[at["pool"]][at["start"] + 4 * 17 :][: 17 * 2].reshape(17, 2)
    assert_same(weights, network.get_parameters()[0][1])
    assert len(pools["float32"]) == 4 * 17 + 18 * 2  # no padding


def test_zip64_is_read(through_file, monkeypatch):
    monkeypatch.setattr("zipfile.ZIP64_LIMIT", 1000)  # in place of a file of 2 GiB
    network = fastfc.Network((300, 300))
    assert_same(through_file(network), network)


@pytest.mark.parametrize("isa", fastfc.show_config()["supported_isas"])
def test_instruction_sets_agree_to_rounding(tmp_path, isa):
    X = np.random.default_rng(0).normal(size=(100, 40))
    model = fastfc.train(X, X[:, 0] > 0, hidden=(70, 9), epochs=2, optimizer="momentum")
    model.save(tmp_path / "before")
    np.save(tmp_path / "X.npy", X)
    script = (
        "import os, sys, fastfc, numpy; os.chdir(sys.argv[1]); X = numpy.load('X.npy');"
        "model = fastfc.load('before'); model.save('again');"
        "numpy.save('p.npy', model.predict_proba(X));"
        "model.partial_fit(X, X[:, 0] > 0).save('after')"
    )
    environment = os.environ | {"FASTFC_ISA": isa}
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    assert (tmp_path / "again").read_bytes() == (tmp_path / "before").read_bytes()
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), model.predict_proba(X), atol=1e-13)
    there, here = fastfc.load(tmp_path / "after"), model.partial_fit(X, X[:, 0] > 0)
    np.testing.assert_allclose(there.predict_proba(X), here.predict_proba(X), atol=1e-11)


def test_saving_and_loading_import_nothing_heavy(tmp_path):
    script = (
        "import sys, fastfc; assert 'fastfc.storage.archive' not in sys.modules;"
        "fastfc.Network((2, 2)).save(sys.argv[1]); fastfc.load(sys.argv[1]);"
        "assert not {'onnx', 'pandas', 'scipy', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "network"], check=True)
