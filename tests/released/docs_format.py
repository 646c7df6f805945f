# ruff: noqa
# fmt: off
# From docs/format.md as released.

import fastfc

X, y = fastfc.datasets.rings()
model = fastfc.train(X, y, epochs=2)
model.save("rings.fastfc")

loaded = fastfc.load("rings.fastfc")
assert (loaded.predict_proba(X) == model.predict_proba(X)).all()

import json

import numpy as np

with np.load("rings.fastfc") as archive:
    network = json.loads(archive["description.json"])["model"]["networks"][0]
    fan_in, fan_out = network["sizes"][:2]
    values = archive[network["parameters"]["pool"]][network["parameters"]["start"] :]

weights = values[: fan_in * fan_out].reshape(fan_in, fan_out)
assert (weights == model.networks[0].get_parameters()[0][0]).all()
