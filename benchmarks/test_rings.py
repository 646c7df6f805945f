"""The rings example: 10,000 steps of a 2-200-2 network, with both error rates every 100 steps."""

from functools import partial

import numpy as np
import pytest

import fastfc
from benchmarks.harness import Contender
from benchmarks.tables import Table

TABLE = Table(
    "rings",
    "The rings example, 10,000 steps",
    unit="ms",
    per="run",
    speedups={"vs reference": ("fastfc", "reference")},
)
ENGINES = {"fastfc": fastfc.Network, "reference": fastfc.reference.Network}


def contender(engine, monitored):
    X, y = fastfc.datasets.rings()
    Y, network, random = np.eye(2)[y], engine((2, 200, 2)), np.random.default_rng(0)
    weights = [random.normal(0, 0.01, shape) for shape in [(2, 200), (200, 2)]]
    options = {"monitor": (X[800:], Y[800:]), "monitor_every": 100} if monitored else {}

    def run():
        network.set_parameters(weights, [np.zeros(200), np.zeros(2)])
        network.fit(X[:800], Y[:800], steps=10_000, shuffle=False, threads=1, **options)

    return Contender(run)


@pytest.mark.parametrize("monitored", [True, False])
def test_speed(race, monitored):
    builders = {name: partial(contender, engine, monitored) for name, engine in ENGINES.items()}
    race(TABLE, "errors recorded every 100 steps" if monitored else "training alone", builders)
