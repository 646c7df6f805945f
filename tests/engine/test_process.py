"""The engine as a guest in a process: it stops when asked, and leaves nothing behind."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from cases import flat, problem
from scipy.sparse import csr_array

import fastfc

# A sanitizer slows the kernels many times over, and has an allocator of its own.
SANITIZED = "san.so" in os.environ.get("LD_PRELOAD", "")


@contextmanager
def interrupted(threads=1):
    """Press Ctrl-C, and expect it within 0.2 s. The clock is CPU time, which load cannot upset."""
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    due = time.process_time() + 0.2
    signal.setitimer(signal.ITIMER_PROF, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
        assert SANITIZED or time.process_time() - due < 0.2 * threads
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("options", [{}, {"optimizer": "adam"}, {"batch_size": 10**6}], ids=str)
def test_ctrl_c_in_a_long_epoch_leaves_a_whole_network(options, threads):
    net = fastfc.Network((2, 400, 400, 2), output="softmax")
    X, Y = problem(net.sizes, 200_000)
    before, running = flat(net), threading.active_count()
    with interrupted(threads):
        net.fit(X, Y, threads=threads, **options)
    assert threading.active_count() <= running
    assert np.array_equal(flat(net), before) == ("batch_size" in options)  # whole steps are kept
    assert np.isfinite(flat(net.fit(X[:5], Y[:5], **options))).all()


def test_ctrl_c_keeps_exactly_the_steps_taken():
    net, twin = (fastfc.Network((100, 200, 200, 2), output="softmax") for _ in range(2))
    X, Y = problem(net.sizes, 100)
    with interrupted():
        net.fit(X, Y, epochs=10**9, l2=0.01, shuffle=False, threads=1)
    twin.fit(X, Y, steps=net.__getstate__()["steps"], l2=0.01, shuffle=False, threads=1)
    np.testing.assert_array_equal(flat(net), flat(twin))


def test_ctrl_c_stops_a_long_prediction():
    net, X = fastfc.Network((2, 1000, 1000, 2)), np.zeros((10**6, 2))
    with interrupted():
        net.predict(X, threads=1)


def test_the_floating_point_mode_and_numpys_global_state_are_untouched():
    def state():
        subnormal = sys.float_info.min / 2
        return subnormal > 0, np.geterr(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = state()
    assert before[0], "importing flushed subnormals"
    net = fastfc.Network((6, 9, 3), "leaky_relu", "identity")
    X, Y = problem(net.sizes)
    net.fit(X, Y, dropout=0.1, monitor=True, threads=2).predict(X)
    assert state() == before
    with pytest.raises(fastfc.DivergenceError):
        net.fit(X, Y, learning_rate=1e9)
    assert state() == before
    with interrupted():
        net.fit(X, Y, epochs=10**9)
    assert state() == before


def rounds(count):
    X, Y = problem((8, 3), 4)
    forms = X, csr_array(X)
    for turn in range(count):
        x, threads = forms[turn % 20 == 1], 2 if turn % 50 == 0 else 1
        net = fastfc.Network((8, 16, 3), "relu", "softmax")
        net.fit(x, Y, optimizer=["sgd", "adam"][turn % 2], threads=threads).predict(x, threads)
        if turn % 10 == 0:
            with pytest.raises(ValueError, match="finite"):
                net.predict(X * np.inf)


def usage():
    """Return the resident kilobytes, the threads and Python's allocations."""
    gc.collect()
    with open("/proc/self/status") as status:
        fields = dict(line.split(":", 1) for line in status)
    return int(fields["VmRSS"].split()[0]), int(fields["Threads"]), sys.getallocatedblocks()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ten_thousand_rounds_leave_memory_and_threads_flat(monkeypatch):
    # In a new process, whose heap has no free space for a leak to hide in.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    growth = subprocess.check_output([sys.executable, __file__], text=True)
    kilobytes, threads, objects = map(int, growth.split())
    assert SANITIZED or kilobytes < 300  # 30 bytes a round
    assert threads <= 0
    assert objects < 500


if __name__ == "__main__":
    rounds(1000)
    start = usage()
    rounds(10_000)
    time.sleep(0.1)  # a joined thread takes a moment to leave /proc
    print(*np.subtract(usage(), start))
