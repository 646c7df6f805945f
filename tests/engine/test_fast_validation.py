"""The quick ways around the argument checks accept nothing that the checks refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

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


@pytest.mark.parametrize("row", [[0.5, 0.4], [2, -1]])
def test_a_bad_target_far_into_the_rows_is_named(row):
    Y = np.array([[0.0, 1.0]] * 999 + [row])
    with pytest.raises(ValueError, match="row 999"):
        fastfc.Network((3, 2), output="softmax").fit(np.zeros((1000, 3)), Y)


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


def csr(columns, starts, kind):
    rows = sparse.csr_array((2, 3))
    rows.data = np.ones(len(columns))
    rows.indices, rows.indptr = np.array(columns, kind), np.array(starts, kind)
    return rows


@pytest.mark.parametrize("kind", ["int32", "int64"])
@pytest.mark.parametrize(
    ("columns", "starts"),
    [
        ([0, 3], [0, 1, 2]),
        ([-1, 2], [0, 1, 2]),
        ([0, 1], [0, 9, 2]),
        ([0, 1], [0, -1, 2]),
        ([0, 1], [-1, 1, 2]),
        ([0, 1], [0, 1, 3]),
        ([0, 1], [0, 2]),
    ],
)
def test_a_damaged_sparse_matrix_is_refused(columns, starts, kind):
    network = fastfc.Network((3, 1))
    for call in network.predict, lambda rows: network.fit(rows, np.ones((2, 1))):
        with pytest.raises(ValueError, match="not a valid sparse matrix"):
            call(csr(columns, starts, kind))


@pytest.mark.parametrize("kind", ["int32", "int64"])
@pytest.mark.parametrize("columns", [[0, 2, 1], [2, 0, 1], [2, 2, 1]])
@pytest.mark.parametrize("dtype", [float, int])
def test_a_few_sparse_rows_give_the_dense_result(columns, kind, dtype):
    rows = csr(columns, [0, 2, 3], kind)
    rows.data = rows.data.astype(dtype)
    ours, dense = (
        fastfc.Network((3, 1)).fit(given, np.ones((2, 1)), clip=0.1).predict(given)
        for given in (rows, rows.toarray())
    )
    assert_allclose(ours, dense, rtol=1e-12)
