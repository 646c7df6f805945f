"""`MixedRows` give the results of their dense form, and damaged ones are refused."""

from dataclasses import replace

import numpy as np
import pytest
from cases import assert_close, assert_same, mixed, problem, random_options
from numpy.testing import assert_allclose, assert_array_equal

import fastfc
from fastfc._matrices import MixedRows

ENGINES = [fastfc.Network, fastfc.reference.Network]


def rows_and_targets(sizes, dense, rows=50):
    X, Y = problem(sizes, rows)
    X[:, dense:] *= X[:, dense:] > 1
    X[::7, dense:] = 0  # some rows look nothing up
    return mixed(X, dense), Y


@pytest.mark.parametrize("per_sample", [True, False])
@pytest.mark.parametrize("dense", [0, 1, 13, 64, 90])
@pytest.mark.parametrize("hidden", [(), (4,), (32, 16), (96, 32), (200,)], ids=str)
def test_mixed_rows_give_the_dense_result(hidden, dense, per_sample):
    sizes = (90, *hidden, 7)
    X, Y = rows_and_targets(sizes, dense)
    options = random_options(np.random.default_rng([*sizes, dense]), len(Y), per_sample)
    ours, plain = (
        fastfc.Network(sizes, "relu", "softmax").fit(x, Y, **options) for x in (X, X.toarray())
    )
    assert_close(ours, plain)
    assert_close(ours.gradients(X, Y), plain.gradients(X.toarray(), Y))
    assert_allclose(ours.predict(X), plain.predict(X.toarray()), rtol=1e-10)


def test_a_long_prediction_goes_in_chunks(monkeypatch):
    net = fastfc.Network((20, 9, 3))
    X, _ = rows_and_targets(net.sizes, 5)
    expected = net.predict(X)
    monkeypatch.setattr("fastfc.engine.network.WORK_AT_ONCE", 3000)
    assert_array_equal(net.predict(X, threads=2), expected)


@pytest.mark.parametrize("kind", ENGINES)
def test_a_million_levels_are_never_made_dense(kind):
    rows = 100_000 if kind is fastfc.Network else 10
    levels = np.arange(rows, dtype=np.int32) * 10
    X = MixedRows(np.zeros((rows, 2)), np.arange(rows + 1), levels, np.ones(rows), 10**6)
    labels = np.arange(rows) % 2
    net = kind((10**6 + 2, 1), loss="cross_entropy").fit(X, labels, 2, 0.1, l2=1e-9, clip=9)
    assert net.predict(X)[1::2].mean() > net.predict(X)[::2].mean() + 0.04


@pytest.mark.parametrize("hidden_dropout", [0, 0.1])
def test_a_table_larger_than_the_cache_gives_the_same_result(hidden_dropout):
    sizes = (4000, 40, 3)
    X, Y = problem(sizes, 30)
    X = mixed(X * (X > 2.5), 7)
    nets = (kind(sizes, "relu", "softmax") for kind in ENGINES)
    assert_close(*(net.fit(X, Y, l2=0.1, clip=2, hidden_dropout=hidden_dropout) for net in nets))


def two_rows(**changes):
    parts = np.array([0, 2, 3]), np.array([0, 2, 1], np.int32), np.array([1.0, 2.0, 3.0])
    return replace(MixedRows(np.ones((2, 1)), *parts, 3), **changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"indices": np.array([2, 0, 1], np.int32), "values": np.array([2.0, 1.0, 3.0])},
        {"indices": np.array([0, 2, 1]), "starts": np.array([0, 2, 3], np.uint8)},
        {"dense": np.ones((2, 2), "f4")[:, :1], "values": [1, 2, 3], "sparse_width": np.int8(3)},
    ],
)
def test_parts_may_come_in_any_order_and_type(changes):
    nets = [
        fastfc.Network((4, 1)).fit(X, [0, 1], dropout=0.3)
        for X in (two_rows(**changes), two_rows())
    ]
    assert_close(*nets)
    assert_allclose(nets[0].predict(two_rows(**changes)), nets[1].predict(two_rows()))


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": np.array([0, 3, 1], np.int32)}, "X.indices .* below 3"),
        ({"indices": np.array([-1, 2, 1], np.int32)}, "X.indices must be at least 0"),
        ({"indices": np.array([0, 2**32 + 2, 1])}, "X.indices .* below 3"),
        ({"indices": np.array([2, 2, 1], np.int32)}, "row 0 repeats 2"),
        ({"indices": np.array([0.0, 2, 1])}, "X.indices must be 3 integers"),
        ({"starts": np.array([0, 9, 3])}, "X.starts"),
        ({"starts": np.array([1, 2, 3])}, "X.starts"),
        ({"starts": np.array([0, 3])}, "X.starts must be 3 integers"),
        ({"starts": np.array([0, 2, 4])}, "X.indices must be 4 integers"),
        ({"values": np.ones(2)}, "X.values must have shape"),
        ({"sparse_width": 4}, "X.dense must have shape"),
        ({"sparse_width": -1, "dense": np.ones((2, 5))}, "X.sparse_width"),
        ({"values": np.array([1, 2, np.nan])}, "X must be finite .* row 1, column 2 is nan"),
        ({"dense": np.array([[0], [np.inf]])}, "X must be finite .* row 1, column 0 is inf"),
    ],
)
def test_damaged_rows_are_named_and_change_nothing(changes, message, kind):
    net, X = kind((4, 5, 1), "relu"), two_rows(**changes)
    for call in net.predict, lambda X: net.fit(X, np.ones((2, 1)), dropout=0.9):
        with pytest.raises(ValueError, match=message):
            call(X)
    assert_same(net, kind((4, 5, 1), "relu"))
