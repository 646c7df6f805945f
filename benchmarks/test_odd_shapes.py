"""Shapes, batches and data that nobody tunes for, against JAX."""

from dataclasses import replace

import pytest

from benchmarks.jobs import Job, native
from benchmarks.peers import peer
from benchmarks.tables import Table

TABLE = Table("odd_shapes", "Training on odd shapes, float64")
JOBS = [
    Job(shape, batch_size)
    for shape in ("2-3-2", "50-64-700", "12000-32-5", "20-8x10-3", "30-3000-4")
    for batch_size in (1, 32)
]
JOBS += [Job("40-70-30-5", batch_size) for batch_size in (3, 7, 1000)]
CASES = {str(job): job for job in JOBS} | {
    "16-32-4, 20 rows": Job("16-32-4", rows=20),
    "2-3-2, batch 100, 10 million rows": Job("2-3-2", 100, rows=10_000_000),
    "300-64-10, Fortran order": Job("300-64-10", order="F"),
}


@pytest.mark.parametrize("case", CASES)
def test_speed(race, case):
    job = replace(CASES[case])  # a copy, so that its data are freed afterwards
    contenders = {"fastfc": lambda: native(job), "JAX": lambda: peer("jax").train(job)}
    race(TABLE, case, contenders, job.training_flops)
