"""Fashion-MNIST, in partitions sorted by class, on a local cluster of one-thread workers.

    python -m benchmarks.cluster accuracy   # 1, 2, 4 and 8 workers, and one killed in mid-run
    python -m benchmarks.cluster speed      # a job of over a minute, on one worker and on two
    python -m benchmarks.cluster rounds     # what a round costs besides training

Times run from the call of `train` to its return, on a cluster that is already up.
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import fastfc
import fastfc.dask
from benchmarks.fashion_mnist import DEBIAN_FOLDER, read
from benchmarks.pages import publishing
from fastfc.dask.shards import Layout

LONG_JOB = {"hidden": (512, 256), "ensemble": 1, "epochs": 20}


@contextmanager
def cluster(workers: int) -> Iterator[Client]:
    """Start worker processes on loopback, and let them finish their imports."""
    options = {"threads_per_worker": 1, "memory_limit": 0, "dashboard_address": None}
    with (
        LocalCluster(n_workers=workers, host="127.0.0.1", **options) as local,
        Client(local) as client,
    ):
        client.run(exec, "import fastfc.dask")
        yield client


class Fashion:
    """The training rows as ten partitions of one class each, and the test rows."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        (X, y), self.test = (read(folder, part) for part in ("train", "t10k"))
        order = np.argsort(y, kind="stable")
        self.rows = X[order], y[order]
        for name, array in zip("Xy", self.rows, strict=True):
            da.to_npy_stack(scratch / name, da.from_array(array, 6000))
        self.lazy = [da.from_npy_stack(scratch / name) for name in "Xy"]

    def run(self, label: str, train: Callable[..., Any], rows: Any, **options: Any) -> None:
        """Train, and print a line of a table."""
        began = time.perf_counter()
        model = train(*rows, progress=False, **options)
        seconds = time.perf_counter() - began
        print(f"| {label} | {model.score(*self.test):.4f} | {seconds:.1f} |", flush=True)


def kill_a_worker(client: Client) -> Callable[[fastfc.Model], None]:
    """Return a callback that kills a worker during the second half of training."""
    victim = min(client.run(os.getpid).values())

    def callback(model: fastfc.Model) -> None:
        if model.history["epoch"][-1] == model.recipe.epochs // 2:
            threading.Timer(0.1, os.kill, (victim, signal.SIGKILL)).start()

    return callback


def accuracy(data: Fashion, workers: list[int]) -> None:
    """Train with the defaults."""
    print("| trained by | test accuracy | seconds |\n|---|--:|--:|")
    data.run("fastfc.train", fastfc.train, data.rows, threads=1)
    for count in workers or [1, 2, 4, 8]:
        with cluster(count) as client:
            data.run(f"workers: {count}", fastfc.dask.train, data.lazy, replicas=count)
            if count == 2:
                options = {"replicas": count, "callback": kill_a_worker(client)}
                data.run("workers: 2, one killed", fastfc.dask.train, data.lazy, **options)


def speed(data: Fashion, workers: list[int]) -> None:
    """Time the long job."""
    print("| trained by | test accuracy | seconds |\n|---|--:|--:|")
    for count in workers or [1, 2]:
        with cluster(count):
            data.run(f"workers: {count}", fastfc.dask.train, data.lazy, **LONG_JOB)


def rounds(data: Fashion, workers: list[int]) -> None:
    """Time rounds of 16 rows for each replica, so that only Dask and the weights count."""
    print("| replicas | network | MB of weights | ms a round |\n|--:|---|--:|--:|")
    for count in workers or [2, 4, 8]:
        X, y = (
            da.from_array(array[:: len(array) // (64 * count)][: 64 * count]) for array in data.rows
        )
        with cluster(count), patch("fastfc.dask.shards.lay_out") as lay_out:
            lay_out.return_value = Layout(count, depth=1, parts=4, momentum=0.5, seed=0)
            for hidden in [(), (128, 64), (512, 256)]:
                ends: list[float] = []
                options = {"hidden": hidden, "ensemble": 1, "epochs": 6, "task": "classification"}
                model = fastfc.dask.train(
                    X, y, callback=lambda _, ends=ends: ends.append(time.perf_counter()), **options
                )
                sizes = model.networks[0].sizes
                megabytes = 8e-6 * sum(a * b for a, b in pairwise(sizes))
                figures = f"{megabytes:.2f} | {1000 * np.median(np.diff(ends)) / 4:.0f}"
                print(f"| {count} | {'-'.join(map(str, sizes))} | {figures} |", flush=True)


def main() -> None:
    """Print a Markdown table, and publish it if the clusters are the usual ones."""
    jobs = {job.__name__: job for job in (accuracy, speed, rounds)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--workers", type=int, nargs="+", help="the sizes of cluster to run")
    parser.add_argument("--folder", type=Path, default=DEBIAN_FOLDER, help="of IDX files")
    arguments = parser.parse_args()
    name, as_documented = f"cluster_{arguments.job}", not arguments.workers
    with tempfile.TemporaryDirectory() as scratch, publishing(name, as_documented):
        jobs[arguments.job](Fashion(arguments.folder, Path(scratch)), arguments.workers)


if __name__ == "__main__":
    main()
