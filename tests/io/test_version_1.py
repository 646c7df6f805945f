"""Files of version 1 load for good. They predict, train on and resume."""

import datetime
import json
from pathlib import Path

import numpy as np
import pytest
from file_samples import outputs, unpack
from version_1_rows import interrupted_rows, training_rows

import fastfc

FOLDER = Path(__file__).with_name("version_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
NAMES = ["checkpoint", "linear", "values", "network"]


def load(name):
    return fastfc.load(FOLDER / f"{name}.fastfc")


def test_models_predict_as_they_did():
    rows = EXPECTED["rows"]
    np.testing.assert_allclose(load("values").predict(rows), EXPECTED["values"], 1e-12)
    np.testing.assert_allclose(load("linear").predict_proba(rows), EXPECTED["linear"], atol=1e-12)
    model = load("checkpoint")
    np.testing.assert_allclose(model.predict_proba(rows), EXPECTED["checkpoint"], atol=1e-5)
    assert model.classes.tolist() == [datetime.date(2007, 7, 7), 7, "seven"]
    assert model.state.progress.epoch > 0 and model.state.progress.best


def test_a_network_predicts_and_trains_as_it_did():
    network, X = load("network"), np.array(EXPECTED["numbers"])
    np.testing.assert_allclose(network.predict(X), EXPECTED["network"], 1e-12)
    network.fit(X, X > 0, optimizer="adam", shuffle=False, dropout=0.3)
    np.testing.assert_allclose(network.predict(X), EXPECTED["network, trained on"], 1e-12)


@pytest.mark.parametrize("name", NAMES[:3])
def test_a_model_survives_being_saved_in_the_present_version(tmp_path, name):
    load(name).save(tmp_path / name)
    assert unpack((tmp_path / name).read_bytes())[0]["version"] > 1
    then, now = (
        outputs(model, EXPECTED["rows"]) for model in (load(name), fastfc.load(tmp_path / name))
    )
    np.testing.assert_array_equal(now, then)


def test_a_model_trains_on():
    (X, _), model = training_rows(), load("values")
    shifted = model.predict(X) + 1
    before = model.score(X, shifted)
    assert model.partial_fit(X, shifted).score(X, shifted) > max(before, 0.9)
    assert model.history["epoch"] == [1, 2, 3, 4]


def test_a_checkpoint_at_its_end_is_finished():
    X, y = training_rows()
    model = fastfc.train(X, y, resume=FOLDER / "checkpoint.fastfc", validation=0.2, patience=60)
    assert "unfinished" not in repr(model)
    assert model.history == load("checkpoint").history
    assert model.score(X, y) > 0.8


def test_a_checkpoint_in_mid_run_ends_as_the_unbroken_run_did():
    X, y = interrupted_rows()
    model = fastfc.train(X, y, resume=FOLDER.with_name("version_1_interrupted") / "run.fastfc")
    assert model.history["epoch"] == list(range(1, 31))
    expected = np.load(FOLDER.with_name("version_1_interrupted") / "unbroken.npy")
    np.testing.assert_allclose(model.predict(X[:20]), expected, atol=1e-9)
