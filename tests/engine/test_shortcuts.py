"""The quick ways around the argument checks accept nothing that the checks refuse."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastfc

X = np.random.default_rng(0).normal(size=(9, 3))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("output", "loss", "row", "message"),
    [
        ("identity", "squared", [0, np.nan], "finite"),
        ("identity", "squared", [np.inf, -np.inf], "finite"),
        ("identity", "poisson", [3, -1e-9], "zero or more"),
        ("sigmoid", "cross_entropy", [0, 1.001], "between 0 and 1"),
        ("softmax", "cross_entropy", [1.5, -0.5], "between 0 and 1"),
        ("softmax", "cross_entropy", [0.5, 0.49], "sum to 1"),
        ("softmax", "cross_entropy", [np.nan, 1], "finite"),
    ],
)
def test_a_bad_last_target_is_named(output, loss, row, message, dtype):
    Y = np.array([[0, 1]] * 8 + [row], dtype)
    with pytest.raises(ValueError, match=f"{message}.*row 8"):
        fastfc.Network((3, 2), output=output, loss=loss, dtype=dtype).fit(X.astype(dtype), Y)


def test_weights_whose_squares_overflow_are_still_finite():
    start = [np.full((3, 1), 1e200)], [np.zeros(1)]
    network = fastfc.Network((3, 1), parameters=start).fit(X, np.ones((9, 1)))
    assert_array_equal(network.get_parameters()[0], start[0])


def test_starting_parameters_are_checked():
    with pytest.raises(ValueError, match=r"weights\[0\] must have shape"):
        fastfc.Network((3, 1), parameters=([np.zeros((1, 3))], [np.zeros(1)]))


@pytest.mark.parametrize("one", [True, 1.0])
def test_what_merely_equals_an_integer_is_refused(one):
    network, Y = fastfc.Network((3, 1)), np.ones((9, 1))
    network.fit(X, Y, batch_size=1)
    with pytest.raises(TypeError, match="batch_size"):
        network.fit(X, Y, batch_size=one)
    with pytest.raises(TypeError, match="threads"):
        network.predict(X, threads=one)


def test_options_need_not_be_hashable():
    def outputs(betas):
        network = fastfc.Network((3, 1))
        return network.fit(X, np.ones((9, 1)), optimizer="adam", betas=betas).predict(X)

    assert_array_equal(outputs([0.5, 0.6]), outputs((0.5, 0.6)))
