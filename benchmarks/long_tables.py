"""Time and memory of `fastfc.train` with its defaults, on synthetic tables of growing length.

python -m benchmarks.long_tables [ROWS ...]
"""

import argparse
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

import fastfc
from benchmarks.pages import publishing

LENGTHS = [1_000, 10_000, 100_000, 1_000_000, 10_000_000]


def peak_megabytes(X: np.ndarray, y: np.ndarray) -> float:
    """Return the most that training allocates at once. One epoch shows it as well as many."""
    tracemalloc.start()
    fastfc.train(X, y, epochs=1, threads=1, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@threadpool_limits.wrap(1)
def print_table(lengths: list[int]) -> None:
    """Print the time and the memory of training on ten columns of each length."""
    print("| rows | networks | epochs | CPU seconds | MB beyond the input |\n" + "|--:" * 5 + "|")
    for rows in lengths:
        X = np.random.default_rng(0).normal(size=(rows, 10))
        y = X[:, 0] + X[:, 1] * X[:, 2] > 0
        began = time.process_time()
        recipe = fastfc.train(X, y, threads=1, progress=False).recipe
        figures = f"{time.process_time() - began:.2f} | {peak_megabytes(X, y):.0f}"
        print(f"| {rows:,} | {recipe.ensemble} | {recipe.epochs} | {figures} |", flush=True)


def main() -> None:
    """Print a Markdown table, and publish it if the lengths are the usual ones."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="*", default=LENGTHS)
    lengths = parser.parse_args().rows
    with publishing("long_tables", lengths == LENGTHS):
        print_table(lengths)


if __name__ == "__main__":
    main()
