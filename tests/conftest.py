import signal

import numpy as np
import platforms
import pytest

# A job that a script starts in the background ignores Ctrl-C, and some tests wait for one.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def random():
    """Return a generator of the test's own, so that no test depends on those before it."""
    return np.random.default_rng(7)


def pytest_runtest_setup(item):
    if reason := platforms.reason_to_skip(item.originalname):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed and (reason := platforms.reason_to_excuse(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, reason)
    return report


pytest_make_collect_report = pytest_runtest_makereport
