"""How many threads a job gets."""

import os

from fastfc import _validation as checks

MAX_THREADS = 1024


def check_threads(threads: int | str) -> None:
    """Raise unless `threads` is "auto" or a positive integer."""
    if isinstance(threads, str):
        if threads != "auto":
            raise ValueError(f"threads must be 'auto' or a positive integer, not {threads!r}")
    else:
        checks.integer("threads", threads, high=MAX_THREADS)


def thread_count(threads: int | str, useful: int) -> int:
    """Return the threads to use for a job that would keep `useful` of them busy.

    A number is taken as it is. "auto" stays within the process's affinity, its container's
    quota and OMP_NUM_THREADS.
    """
    check_threads(threads)
    if not isinstance(threads, str):
        return int(threads)
    if useful <= 1:
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        useful = min(useful, int(limit))
    if useful <= 1:
        return 1
    from joblib import cpu_count

    return min(useful, cpu_count())
