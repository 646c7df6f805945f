"""Sample weights, divergence, and the state that carries over from one call to the next."""

import copy
import pickle

import numpy as np
import pytest
from cases import assert_close, assert_same, flat, problem, random_network, random_options

import fastfc
from fastfc.engine.options import Options

SIZES = (6, 9, 3)
X, Y = problem(SIZES)
WAYS = [{}, {"batch_size": 7, "optimizer": "momentum"}, {"batch_size": 7, "optimizer": "adam"}]


def network():
    return fastfc.Network(SIZES, "relu", "softmax")


@pytest.mark.parametrize("clip", [None, 0.9])
def test_weights_of_100_to_1_count_at_batch_size_one(clip):
    y = np.arange(200) % 2
    net = fastfc.Network((1, 1), loss="cross_entropy")
    net.fit(np.ones((200, 1)), y, 50, 0.1, clip=clip, schedule="linear", sample_weight=1 + 99 * y)
    assert net.predict([[1]]) == pytest.approx(100 / 101, abs=0.005)


@pytest.mark.parametrize("options", WAYS)
def test_a_row_of_weight_zero_is_absent_and_the_weights_scale_is_nothing(options):
    weights = np.arange(len(X)) % 3
    kept, options = weights > 0, options | {"epochs": 2, "label_smoothing": 0.1, "dropout": 0.1}
    assert_close(
        network().fit(X, Y, sample_weight=weights * 1e307, **options),
        network().fit(X[kept], Y[kept], sample_weight=weights[kept], **options),
    )


def test_a_whole_weight_is_a_repeated_row():
    weights = np.arange(len(X)) % 4
    repeated = X.repeat(weights, axis=0), Y.repeat(weights, axis=0)
    assert_close(network().gradients(X, Y, weights), network().gradients(*repeated))
    assert network().evaluate(X, Y, weights) == pytest.approx(network().evaluate(*repeated))


@pytest.mark.parametrize("kind", [fastfc.Network, fastfc.reference.Network])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("options", [*WAYS[:2], {"monitor": True, "monitor_every": 1}])
def test_divergence_is_prompt_names_the_rate_and_changes_nothing(kind, dtype, options):
    net, fresh = (kind(SIZES, "leaky_relu", "identity", dtype=dtype) for _ in range(2))
    with pytest.raises(fastfc.DivergenceError, match="learning_rate=50"):
        net.fit(X, Y, epochs=10**12, learning_rate=50, **options)
    assert net.history == {}
    assert_same(net.fit(X, Y, **options), fresh.fit(X, Y, **options))


@pytest.mark.parametrize("options", WAYS)
def test_a_last_step_that_overflows_is_divergence_too(options):
    net = fastfc.Network(SIZES, "relu", "identity", dtype="float32")
    with pytest.raises(fastfc.DivergenceError):
        net.fit(X, Y, steps=1, learning_rate=1e300, **options)
    assert np.isfinite(flat(net)).all()


def test_a_schedule_that_is_not_a_number_is_divergence():
    opened = network().session(X, Y, Options(schedule="linear", l2=0.1))
    with pytest.raises(fastfc.DivergenceError), opened as session:
        session.load(range(len(X)), (0, np.nan))
        session.advance()


def test_the_revision_changes_with_the_parameters():
    net = network()
    first = net.revision
    net.predict(X)
    assert net.revision is first
    assert net.fit(X, Y).revision is not first


@pytest.mark.parametrize("seed", range(30))
def test_calls_of_one_epoch_add_up_through_pickle_and_deepcopy(seed):
    rng = np.random.default_rng(seed)
    shape = random_network(rng) | {"dtype": ["float64", "float32"][seed % 2]}
    x, y = problem(shape["sizes"], 53, shape["output"], shape["loss"])
    options = random_options(rng, 53, per_sample=seed % 3 == 0) | {"schedule": "constant"}
    net = fastfc.Network(**shape)
    for carry in (copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net)), copy.copy):
        net = carry(net.fit(x, y, **options | {"epochs": 1}))
    assert_same(net, fastfc.Network(**shape).fit(x, y, **options | {"epochs": 3}))


@pytest.mark.parametrize("options", WAYS)
def test_a_later_call_uses_its_own_rate_and_a_copy_is_independent(options):
    start = network().fit(X, Y, **options)
    slow, fast = (
        flat(copy.copy(start).fit(X, Y, steps=1, learning_rate=rate, **options)) - flat(start)
        for rate in (0.001, 0.1)
    )
    assert slow.any()
    np.testing.assert_allclose(fast, 100 * slow, atol=1e-12)


@pytest.mark.parametrize("threads", [1, 2])
def test_late_moments_vanish_and_never_linger_as_subnormals(threads):
    net = fastfc.Network((200, 200), dtype="float32")
    options = {"optimizer": "adam", "betas": (0.7, 0.7), "threads": threads}
    net.fit(np.ones((1, 200)), np.ones((1, 200)), **options)
    net.fit(np.zeros((1, 200)), np.ones((1, 200)), epochs=300, **options)
    for weights, _ in net.__getstate__()["moments"]:
        # Without fused multiply-adds, a moment stops just above the subnormal numbers.
        assert (abs(weights[0]) < 1e-36).all()
        assert ((weights[0] == 0) | (abs(weights[0]) >= np.finfo("float32").tiny)).all()
