"""Two threads and "auto" against one thread."""

from functools import partial

import pytest

from benchmarks import machine
from benchmarks.jobs import Job, native, native_prediction
from benchmarks.tables import Table

THREADS = {"auto": "auto", "two threads": 2, "one thread": 1}
SPEEDUPS = {"two vs one": ("two threads", "one thread"), "auto vs one": ("auto", "one thread")}
SHAPES = ["16-32-4", "64-128-128-10", "784-128-10", "784-512-256-10", "1024-1024-1024-10"]
WORK = {
    "sgd": ("Per-sample SGD", native, 1),
    "adam": ("Adam in batches of 128", native, 128),
    "predict": ("Bulk prediction", native_prediction, 1),
}


@pytest.fixture(autouse=True)
def all_cores(monkeypatch):
    if len(machine.CORES) < 2:
        pytest.skip("needs two cores")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    machine.use_cores(len(machine.CORES))
    yield
    machine.use_cores(1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("work", WORK)
def test_speed(race, shape, work):
    title, build, batch_size = WORK[work]
    job = Job(shape, batch_size, rows=max(Job(shape, batch_size).rows, 4096))
    table = Table(f"threads_{work}", f"{title}, float64", speedups=SPEEDUPS)
    race(table, shape, {name: partial(build, job, threads) for name, threads in THREADS.items()})
