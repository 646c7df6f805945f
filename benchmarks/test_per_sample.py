"""Per-sample SGD in float64, against every way there is to do it."""

import pytest

from benchmarks.jobs import Job, native, reference
from benchmarks.peers import peer
from benchmarks.tables import Table

TABLE = Table(
    "per_sample",
    "Per-sample SGD, float64",
    speedups={"vs fastest peer": ("fastfc", None), "vs reference": ("fastfc", "reference")},
)
SHAPES = [
    "2-200-2",
    "16-32-4",
    "13-37-19-3",
    "64-100-10",
    "32-64x6-10",
    "64-128-128-10",
    "301-97-53-7",
    "784-10",
    "784-128-10",
    "784-512-256-10",
]


@pytest.mark.parametrize("shape", SHAPES)
def test_speed(race, shape):
    job = Job(shape)
    few = job.head(256)
    contenders = {
        "fastfc": lambda: native(job),
        "Numba": lambda: peer("numba").train(job),
        "JAX": lambda: peer("jax").train(job),
        "FANN": lambda: peer("fann").train(job.head(job.rows // 8)),
        "reference": lambda: reference(few),
        "PyTorch": lambda: peer("torch").train(few),
        "scikit-learn": lambda: peer("sklearn").train(few),
    }
    race(TABLE, job, contenders, job.training_flops)
