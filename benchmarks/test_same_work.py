"""Every contender computes what the reference computes."""

import numpy as np
import pytest

import fastfc
from benchmarks.jobs import Job, native, native_prediction, reference

SHAPE = "13-37-19-3"  # layers that widen and layers that narrow
TOLERANCES = {"float64": 1e-8, "float32": 1e-3}


def build(name, job):
    if name == "fastfc":
        return native(job)
    return pytest.importorskip(f"benchmarks.peers.{name}").train(job)


def changes(job, contender):
    """Run one pass, and return how it moved each array."""
    contender.run()
    (weights, biases), (first_weights, first_biases) = contender.result(), job.parameters()
    pairs = zip([*weights, *biases], first_weights + first_biases, strict=True)
    return [np.asarray(after) - before for after, before in pairs]


def assert_same_changes(job, contender, twin):
    for actual, expected in zip(changes(job, contender), changes(job, twin), strict=True):
        assert np.linalg.norm(actual - expected) < TOLERANCES[job.dtype] * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["fastfc", "numba", "jax", "fann", "torch", "sklearn"])
def test_per_sample(name):
    job = Job(SHAPE, rows=50)
    twin = reference(job, output="identity" if name == "sklearn" else "sigmoid")
    assert_same_changes(job, build(name, job), twin)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", ["fastfc", "jax", "torch"])
def test_batches(name, dtype):
    job = Job(SHAPE, 32, dtype, rows=320)
    assert_same_changes(job, build(name, job), reference(job))


@pytest.mark.parametrize("rows", [1, 100])
def test_prediction(rows):
    job = Job(SHAPE, dtype="float32", rows=rows)
    twin = job.network(fastfc.reference.Network, activation="relu", output="softmax")
    expected = twin.predict(job.data[0])
    np.testing.assert_allclose(native_prediction(job).run(), expected, atol=1e-6)
    (predicted,) = pytest.importorskip("benchmarks.peers.onnxruntime").predict(job).run()
    np.testing.assert_allclose(predicted, expected, atol=1e-6)
