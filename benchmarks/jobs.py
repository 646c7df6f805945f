"""The work that every contender is given, and fastfc's way of doing it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

import fastfc.reference
from benchmarks.harness import Contender

RATE = 2.0**-10  # exact in the float32 that FANN keeps its rate in

Parameters = tuple[list[np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Job:
    """One pass, in order, over seeded random rows with one-hot targets.

    Batches of one row use SGD, sigmoid units and squared loss. Larger ones use Adam, ReLU and
    softmax with cross-entropy.
    """

    shape: str
    batch_size: int = 1
    dtype: str = "float64"
    rows: int = 0  # 0: enough to hide the cost of a call
    order: Any = "C"

    def __post_init__(self) -> None:
        if not self.rows:
            rows = min(16_384, 2_000_000_000 // self.training_flops, 4_000_000 // self.sizes[0])
            object.__setattr__(self, "rows", max(4, rows // self.batch_size) * self.batch_size)

    def __str__(self) -> str:
        return self.shape + (f", batch {self.batch_size}" if self.batch_size > 1 else "")

    def head(self, rows: int) -> Job:
        """Return the same job with no more than `rows` rows, for a slow contender."""
        return replace(self, rows=min(self.rows, rows))

    @property
    def sizes(self) -> list[int]:
        """The layer widths. In `shape`, "16x10" stands for ten layers of 16."""
        layers = (layer.partition("x") for layer in self.shape.split("-"))
        return [int(width) for width, _, count in layers for _ in range(int(count or 1))]

    @property
    def prediction_flops(self) -> int:
        """Flops per row: one multiply-add for each weight."""
        return sum(2 * fan_in * fan_out for fan_in, fan_out in pairwise(self.sizes))

    @property
    def training_flops(self) -> int:
        """Flops per row: forward, backward and update, with no backward in the first layer."""
        return 3 * self.prediction_flops - 2 * self.sizes[0] * self.sizes[1]

    @cached_property
    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """X and Y."""
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.rows, self.sizes[0]), dtype=self.dtype)
        labels = rng.integers(self.sizes[-1], size=(self.rows, 1))
        Y = (labels == np.arange(self.sizes[-1])).astype(self.dtype)
        return np.asarray(X, order=self.order), Y

    def parameters(self) -> Parameters:
        """Return a fresh copy of the starting weights and biases."""
        rng = np.random.default_rng(1)
        weights = [rng.normal(0, shape[0] ** -0.5, shape) for shape in pairwise(self.sizes)]
        biases = [rng.normal(0, 0.1, width) for width in self.sizes[1:]]
        return [W.astype(self.dtype) for W in weights], [b.astype(self.dtype) for b in biases]

    def network(self, kind: Any, **options: str) -> Any:
        """Build a native or reference network with the starting parameters."""
        units = {"activation": "relu", "output": "softmax"} if self.batch_size > 1 else {}
        network = kind(self.sizes, dtype=self.dtype, **units | options)
        network.set_parameters(*self.parameters())
        return network


def _fit(network: Any, job: Job, threads: int | str) -> Contender:
    fit = partial(
        network.fit,
        *job.data,
        learning_rate=RATE,
        batch_size=job.batch_size,
        optimizer="adam" if job.batch_size > 1 else "sgd",
        shuffle=False,
        threads=threads,
    )
    return Contender(fit, job.rows, network.get_parameters)


def native(job: Job, threads: int | str = 1) -> Contender:
    """Train with `fastfc.Network`."""
    return _fit(job.network(fastfc.Network), job, threads)


def reference(job: Job, **options: str) -> Contender:
    """Train with `fastfc.reference.Network`."""
    return _fit(job.network(fastfc.reference.Network, **options), job, threads=1)


def native_prediction(job: Job, threads: int | str = 1) -> Contender:
    """Predict with a `fastfc.Network` of ReLU units and a softmax."""
    network = job.network(fastfc.Network, activation="relu", output="softmax")
    return Contender(partial(network.predict, job.data[0], threads), job.rows)
