"""NumPy's products on one thread: BLAS splits sums among its threads, which changes the result."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_LOCK = threading.Lock()
_limits: list[Any] = []  # undone last first, whichever thread leaves: the setting is the process's


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, and give it back its own number when the last holder leaves."""
    libraries = _libraries()
    with _LOCK:
        _limits.append(libraries.limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            _limits.pop().restore_original_limits()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
