"""Members train in a pool of threads, which a forked child does not inherit."""

import multiprocessing
import sys

import numpy as np
import pytest

import fastfc


def probabilities():
    X, y = fastfc.datasets.rings(100)
    return fastfc.train(X, y, hidden=8, ensemble=3, epochs=2, threads=2).predict_proba(X)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_trains_an_ensemble_with_threads():
    expected = probabilities()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(probabilities).get(300), expected)
