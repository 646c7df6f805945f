"""NumPy's products on one thread: BLAS splits sums among its threads, which changes the result."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_SINGLE_THREADED = 1  # in Accelerate's enum BLAS_THREADING

_LOCK = threading.Lock()
_limits: list[Any] = []  # undone last first, whichever thread leaves: the setting may be shared
_this_thread = threading.local()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, and give it back its own number when the last holder leaves.

    SciPy has a BLAS of its own, which is held only if `scipy.linalg` was imported beforehand.
    """
    libraries = _libraries("scipy.linalg" in sys.modules)
    outer = getattr(_this_thread, "libraries", None)
    if outer is libraries:
        yield
        return
    with _in_turn(libraries):
        _limits.append(libraries.limit(limits=1))
    try:
        _this_thread.libraries = libraries
        with _one_accelerate_thread():
            yield
    finally:
        _this_thread.libraries = outer
        with _in_turn(libraries):
            _limits.pop().restore_original_limits()


@contextmanager
def _in_turn(libraries: Any) -> Iterator[None]:
    """Let this thread change the limits, and then let others.

    Once a thread has set OpenBLAS's limit, threadpoolctl ignores the rest until that thread
    leaves a limiter's `with` block. One without limits changes nothing else.
    """
    with _LOCK:
        yield
        with libraries.limit():
            pass


@cache
def _libraries(with_scipy: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_accelerate_thread() -> Iterator[None]:
    """Hold Apple's BLAS, which threadpoolctl cannot. Each thread has its own setting."""
    accelerate = _accelerate()
    if not hasattr(accelerate, "BLASSetThreading"):  # it came with macOS 15
        yield
        return
    before = accelerate.BLASGetThreading()
    accelerate.BLASSetThreading(_SINGLE_THREADED)
    try:
        yield
    finally:
        accelerate.BLASSetThreading(before)


@cache
def _accelerate() -> Any:
    import ctypes

    return ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
