"""BLAS is held to one thread while fastfc uses it, from any thread, and then given back."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import scipy.linalg  # noqa: F401 (it loads a second BLAS)
from threadpoolctl import ThreadpoolController

from fastfc import _blas
from fastfc._blas import one_blas_thread

LIBRARIES = ThreadpoolController().select(user_api="blas")


def blas_threads():
    return {library["num_threads"] for library in LIBRARIES.info()}


@pytest.fixture
def two_threads():
    """Give BLAS two threads, from a thread that then ends and so keeps no say over them."""
    if not LIBRARIES.info():
        pytest.skip("threadpoolctl finds no BLAS")
    with ThreadPoolExecutor(1) as setter:
        limiter = setter.submit(LIBRARIES.limit, limits=2).result()
    yield
    with limiter:
        pass


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_holders_may_overlap_and_leave_in_any_order(first_to_leave):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        holders = [(one, one_blas_thread()), (other, one_blas_thread())]
        before = [thread.submit(blas_threads).result() for thread in (one, other)]
        for thread, hold in holders:
            thread.submit(hold.__enter__).result()
        for thread, hold in (holders[first_to_leave], holders[1 - first_to_leave]):
            assert thread.submit(blas_threads).result() == {1}
            thread.submit(hold.__exit__, None, None, None).result()
        assert [thread.submit(blas_threads).result() for thread in (one, other)] == before


@pytest.mark.usefixtures("two_threads")
def test_a_thread_holds_it_after_another_has():
    held = one_blas_thread()(blas_threads)
    assert held() == {1}
    with ThreadPoolExecutor(1) as other:
        assert other.submit(held).result() == {1}


def test_accelerate_is_held_through_its_own_functions(monkeypatch):
    settings = [0]
    accelerate = SimpleNamespace(
        BLASGetThreading=lambda: settings[-1], BLASSetThreading=settings.append
    )
    monkeypatch.setattr(_blas, "_accelerate", lambda: accelerate)
    with pytest.raises(KeyError), one_blas_thread():
        with one_blas_thread():
            pass
        assert settings == [0, 1]
        raise KeyError
    assert settings == [0, 1, 0]
