"""Files of version 1 load for good. If one of these fails, the format needs a new version."""

import datetime
import json
import re
from pathlib import Path

import numpy as np
import pytest
from file_samples import unpack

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
    assert model.position.epoch > 0 and model.position.best


def test_a_network_predicts_and_trains_as_it_did():
    network, X = load("network"), np.array(EXPECTED["numbers"])
    np.testing.assert_allclose(network.predict(X), EXPECTED["network"], 1e-12)
    network.fit(X, X > 0, optimizer="adam", shuffle=False, dropout=0.3)
    np.testing.assert_allclose(network.predict(X), EXPECTED["network, trained on"], 1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_what_is_written_today_is_still_version_1(tmp_path, name):
    load(name).save(tmp_path / name)
    then, now = (unpack(path.read_bytes()) for path in (FOLDER / f"{name}.fastfc", tmp_path / name))
    np.testing.assert_equal(now, then)


def test_the_page_on_the_format_names_every_key():
    page = (Path(__file__).parents[2] / "docs" / "format.md").read_text("utf-8")
    model = unpack((FOLDER / "checkpoint.fastfc").read_bytes())[0]["model"]
    parts = {"model": model, "network": model["networks"][0]}
    parts |= {name: model[name] for name in ("encoding", "target", "recipe", "position")}
    for name, part in parts.items():
        section = page.split(f"### `{name}`\n")[1].split("\n#")[0]
        first_cells = "".join(re.findall(r"^\|([^|]*)\|", section, re.MULTILINE))
        assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(part), name
