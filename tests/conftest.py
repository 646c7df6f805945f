import signal

import numpy as np
import pytest

# A job that a script starts in the background ignores Ctrl-C, and some tests wait for one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def random():
    """Return a generator of the test's own, so that no test depends on those before it."""
    return np.random.default_rng(7)
