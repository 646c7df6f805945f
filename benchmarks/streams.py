"""Train on files sorted by class under a cap on memory, and on the same rows shuffled in memory.

    python -m benchmarks.streams [--gigabytes 4] [--columns 256] [--epochs 6] [--hidden 128 64]

Each way runs on one thread in a process of its own. The cap is RLIMIT_DATA, which counts all
memory that the process can write, and not the system's cache of files. The files, three times
the size given, go to the temporary folder. Linux only.
"""

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import fastfc
from benchmarks.pages import publishing

CAP = 10**9
CHUNK_BYTES = 32 << 20
CLASSES, CLUSTERS = 10, 4


def draw(y: np.ndarray, columns: int, seed: int) -> np.ndarray:
    """Return rows for these labels. Each class is a few clusters, which overlap the others."""
    centers = np.random.default_rng(0).normal(0, 3 / columns**0.5, (CLASSES, CLUSTERS, columns))
    random = np.random.default_rng([1, seed])
    X = random.standard_normal((len(y), columns), np.float32)
    return X + centers.astype(np.float32)[y, random.integers(CLUSTERS, size=len(y))]


def write(folder: Path, rows: int, columns: int) -> None:
    """Write the same rows as a pair of .npy files, and as Parquet."""
    y, step = np.arange(rows) * CLASSES // rows, CHUNK_BYTES // (4 * columns)
    np.save(folder / "y.npy", y)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (rows, columns))
    schema = pa.schema({f"x{j}": pa.float32() for j in range(columns)} | {"y": pa.int64()})
    with pq.ParquetWriter(folder / "rows.parquet", schema, use_dictionary=False) as parquet:
        for at in range(0, rows, step):
            labels = y[at : at + step]
            X[at : at + step] = chunk = draw(labels, columns, at + 1)
            parquet.write_table(pa.table([*chunk.T.copy(), labels], schema=schema))
    X.flush()


def memory_map(folder: Path) -> tuple[Any, ...]:
    """Return both arrays, mapped."""
    return tuple(np.load(folder / f"{name}.npy", mmap_mode="r") for name in "Xy")


def memory(folder: Path) -> tuple[Any, ...]:
    """Return both arrays in memory, shuffled."""
    X, y = memory_map(folder)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def array_chunks(folder: Path) -> tuple[Any, ...]:
    """Return a source that copies a chunk at a time from the arrays' files."""
    X, y = memory_map(folder)
    step = CHUNK_BYTES // X[0].nbytes
    spans = [slice(at, at + step) for at in range(0, len(y), step)]
    return (lambda: ((np.array(X[span]), np.array(y[span])) for span in spans),)


def parquet_row_groups(folder: Path) -> tuple[Any, ...]:
    """Return a source of Arrow tables."""
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own reserves more than the cap at once

    def row_groups() -> Iterator[tuple[pa.Table, pa.ChunkedArray]]:
        file = pq.ParquetFile(folder / "rows.parquet")
        for number in range(file.num_row_groups):
            table = file.read_row_group(number, use_threads=False)
            yield table.drop_columns("y"), table["y"]

    return (row_groups,)


WAYS = {way.__name__: way for way in (memory, memory_map, array_chunks, parquet_row_groups)}


def measure(way: Any, folder: Path, options: dict[str, Any]) -> tuple[float, float, float, int]:
    """Return the CPU seconds to train and to predict, the test accuracy, and the peak bytes."""
    if way is not memory:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    data, process, peak = way(folder), psutil.Process(), [0]

    def watch() -> None:
        while True:
            used = process.memory_info()
            peak[0] = max(peak[0], used.rss - used.shared)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    began = time.process_time()
    model = fastfc.train(*data, dtype="float32", ensemble=1, threads=1, progress=False, **options)
    trained = time.process_time()
    model.predict(data[0], threads=1)
    predicted = time.process_time()
    y = np.arange(100_000) % CLASSES
    score = model.score(draw(y, len(model.predictor.reader.kinds), 0), y)
    return trained - began, predicted - trained, score, peak[0]


def print_table(arguments: argparse.Namespace) -> None:
    """Write the files, and print a line for each way of reading them."""
    rows = int(arguments.gigabytes * 1e9 / (4 * arguments.columns))
    options, first = {"epochs": arguments.epochs, "hidden": arguments.hidden}, None
    print(
        "| rows from | trained a second | of the first | accuracy | predicted a second | peak MB |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), rows, arguments.columns)
        for name in arguments.ways:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(measure, WAYS[name], Path(folder), options)
            training, predicting, score, peak = job.result()
            first = first or training
            print(
                f"| {name.replace('_', ' ')} | {rows * arguments.epochs / training:,.0f} "
                f"| {first / training:.0%} | {score:.4f} | {rows / predicting:,.0f} "
                f"| {peak / 1e6:,.0f} |",
                flush=True,
            )


def main() -> None:
    """Print a Markdown table, and publish it if the job is the usual one."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--columns", type=int, default=256, help="of float32")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--hidden", type=int, nargs="*", default=[128, 64])
    parser.add_argument("--ways", choices=WAYS, nargs="+", default=list(WAYS))
    arguments = parser.parse_args()
    with publishing("streams", arguments == parser.parse_args([])):
        print_table(arguments)


if __name__ == "__main__":
    main()
