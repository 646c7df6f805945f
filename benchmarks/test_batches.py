"""Mini-batch Adam, against JAX and PyTorch."""

import pytest

from benchmarks.jobs import Job, native
from benchmarks.peers import peer
from benchmarks.tables import Table

CASES = [
    ("16-32-4", 32),
    ("16-32-4", 256),
    ("64-100-10", 200),
    ("64-128-128-10", 32),
    ("301-97-53-7", 64),
    ("784-128-10", 200),
    ("784-512-256-10", 32),
    ("784-512-256-10", 256),
]


@pytest.mark.parametrize(("shape", "batch_size"), CASES)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_speed(race, shape, batch_size, dtype):
    job = Job(shape, batch_size, dtype)
    contenders = {
        "fastfc": lambda: native(job),
        "JAX": lambda: peer("jax").train(job),
        "PyTorch": lambda: peer("torch").train(job.head(32 * batch_size)),
    }
    table = Table(f"batches_{dtype}", f"Mini-batch Adam, {dtype}")
    race(table, job, contenders, job.training_flops, dtype)
