"""The kernels against the reference. test_isa.py runs this file on each instruction set."""

import numpy as np
import pytest
from cases import (
    OUTPUT_LAYERS,
    assert_close,
    assert_same,
    flat,
    in_any_form,
    pick,
    problem,
    random_network,
    random_options,
    twins,
)

import fastfc
from fastfc.engine import plan
from fastfc.engine.options import ACTIVATIONS, Options
from fastfc.losses import LOG, find


def random_case(seed, per_sample):
    rng = np.random.default_rng(seed)
    shape, rows = random_network(rng), pick(rng, [23, 24, 25, 97, 130] + [300] * (not per_sample))
    X, Y = problem(shape["sizes"], rows, shape["output"], shape["loss"], seed)
    X, options = in_any_form(rng, X), random_options(rng, rows, per_sample)
    if find(shape["output"], shape["loss"]).link is LOG:  # e^z would run away
        options["clip"] = 1.5
    return shape, X, Y, options


@pytest.mark.parametrize("per_sample", [True, False])
@pytest.mark.parametrize("seed", range(60))
def test_any_options_agree_with_the_reference(seed, per_sample):
    shape, X, Y, options = random_case(seed, per_sample)
    native, reference = (net.fit(X, Y, **options) for net in twins(**shape, seed=seed))
    assert_close(native, reference)
    np.testing.assert_allclose(native.predict(X), reference.predict(X), rtol=1e-10, atol=1e-10)
    assert native.evaluate(X, Y) == pytest.approx(reference.evaluate(X, Y), rel=1e-10)
    assert_close(native.gradients(X, Y), reference.gradients(X, Y))


@pytest.mark.parametrize("per_sample", [True, False])
@pytest.mark.parametrize("seed", range(100, 130))
def test_float32_stays_near_the_float64_reference(seed, per_sample):
    shape, X, Y, options = random_case(seed, per_sample)
    native = fastfc.Network(**shape, dtype="float32").fit(X, Y, **options)
    assert native.predict(X).dtype == flat(native).dtype == np.float32
    assert_close(native, fastfc.reference.Network(**shape).fit(X, Y, **options), 1e-4)


@pytest.mark.parametrize(
    ("method", "small"),
    [("direct", False), ("fused", False), ("blocked", False), ("blocked", True), ("late", True)],
)
@pytest.mark.parametrize("seed", range(200, 220))
def test_each_method_is_exact_on_any_shape(seed, method, small, monkeypatch):
    def forced(sizes, activation, itemsize, dense, hidden_dropout):
        layers = plan.storage(sizes, activation, itemsize)
        methods = ["direct" if any(layer) or method == "direct" else "fused" for layer in layers]
        if small:
            return plan.Plan(12, (method if dense else "late",), True)
        direct = not dense or (layers[0].transposed and method == "fused")
        return plan.Plan(12, ("direct" if direct else method, *methods[1:]))

    monkeypatch.setattr(plan, "per_sample_plan", forced)
    shape, X, Y, options = random_case(seed, per_sample=True)
    if small:
        options["hidden_dropout"] = 0
    assert_close(*(net.fit(X, Y, **options) for net in twins(**shape)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
@pytest.mark.parametrize("seed", range(500, 540))
def test_tiny_batches_in_lanes_agree_with_the_reference(seed, dtype, tolerance):
    rng = np.random.default_rng(seed)
    shape = random_network(rng, [1, 2, 3, 4, 5, 7, 8, 9, 12]) if seed % 4 else narrow_network(rng)
    X, Y = problem(shape["sizes"], 130, shape["output"], shape["loss"], seed)
    options = random_options(rng, 130, per_sample=False)
    options |= {"dropout": 0, "hidden_dropout": 0, "clip": None, "learning_rate": 1e-4}
    assert plan.batch_plan(tuple(shape["sizes"]), 1, True).small
    native = fastfc.Network(**shape, dtype=dtype).fit(X, Y, **options)
    reference = fastfc.reference.Network(**shape).fit(X, Y, **options)
    assert_close(native, reference, tolerance)
    ours, expected = (net.loss_and_gradients(X, Y)[0] for net in (native, reference))
    assert ours == pytest.approx(expected, rel=tolerance)


def test_tiny_batches_of_rows_beyond_the_cache_agree_too():
    X, Y = problem((4, 3), 40_000)
    nets = twins((4, 5, 3), "relu", "softmax")
    assert_close(*(net.fit(X, Y, batch_size=700, optimizer="momentum") for net in nets))


def narrow_network(rng):
    """The widest layers that go in lanes, which are stored either way round."""
    sizes = pick(rng, [[32, 2, 31, 3], [3, 17, 4, 25], [30, 5]])
    return {"sizes": sizes, "activation": "tanh", "output": "softmax", "loss": "auto"}


@pytest.mark.parametrize("per_sample", [True, False])
@pytest.mark.parametrize("seed", range(600, 625))
def test_a_session_returns_the_losses_and_may_pause_anywhere(seed, per_sample):
    shape, X, Y, chosen = random_case(seed, per_sample)
    options = Options(**{k: v for k, v in chosen.items() if k in Options.__dataclass_fields__})
    order = np.random.default_rng(seed).integers(len(Y), size=(2, 37))

    def trained(net, pause):
        with net.session(X, Y, options, chosen["sample_weight"]) as session:
            session.load(order)
            losses = []
            while session.step < session.steps:
                losses.append(session.advance(pause))
                session.publish()
        return net, sum(losses)

    (native, loss), (reference, expected) = (trained(net, None) for net in twins(**shape))
    assert loss == pytest.approx(expected, rel=1e-10)
    assert_close(native, reference)
    assert_same(trained(fastfc.Network(**shape), 1)[0], native)


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize("batch_size", [1, 100])
def test_wide_layers_agree_with_the_reference(activation, batch_size):
    sizes = (1030, 259, 193, 10)
    X, Y = problem(sizes, 110)
    options = {"l2": 0.01, "clip": 20, "batch_size": batch_size}
    assert_close(*(net.fit(X, Y, **options) for net in twins(sizes, activation, "softmax")))


def test_the_engine_picks_methods_by_shape():
    def chosen(*sizes, dense=None):
        return plan.per_sample_plan(sizes, "sigmoid", 8, dense or sizes[0], False)[1:]

    assert chosen(2, 200, 2) == (("late",), True)
    assert chosen(784, 10) == (("blocked",), True)
    assert chosen(784, 512, 256, 10) == (("blocked", "fused", "direct"), False)
    assert chosen(10**6, 32, 1, dense=20) == chosen(20, 32, 1)


@pytest.mark.parametrize("sizes", [(5, 20, 16, 3), (100, 64, 3), (400, 300, 3)], ids=str)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_decay_that_nearly_zeroes_the_weights_is_exact(dtype, sizes):
    X, Y = problem(sizes, 200)
    nets = twins(sizes, output="softmax", dtype=dtype)
    tolerance = 1e-10 if dtype == "float64" else 1e-4
    assert_close(*(net.fit(X, Y, learning_rate=0.1, l2=9.9) for net in nets), tolerance)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("output", "loss"), OUTPUT_LAYERS)
def test_gradients_agree_with_finite_differences(activation, output, loss):
    level = 0.8 if loss == "quantile" else 0.5
    net = fastfc.Network((3, 5, 4, 2), activation, output, loss, seed=1, quantile=level)
    X, Y = problem(net.sizes, 7, output, loss)
    weights, biases = net.get_parameters()
    biases = [bias + 0.1 for bias in biases]  # off the kink of a ReLU with no active input
    net.set_parameters(weights, biases)
    gradients, estimates = flat(net.gradients(X, Y)), []
    for array in weights + biases:
        for index in np.ndindex(array.shape):
            losses, value = [], array[index]
            for step in (1e-6, -1e-6):
                array[index] = value + step
                net.set_parameters(weights, biases)
                losses.append(net.evaluate(X, Y)["loss"])
            array[index] = value
            estimates.append((losses[0] - losses[1]) / 2e-6)
    np.testing.assert_allclose(gradients, estimates, atol=1e-8)


def through(function, z, dtype):
    sizes, output, loss = {
        "exp": ((1, 1), "identity", "poisson"),
        "sigmoid": ((1, 1), "sigmoid", "auto"),
        "tanh": ((1, 1, 1), "identity", "auto"),
    }[function]
    net = fastfc.Network(sizes, "tanh", output, loss, dtype)
    net.set_parameters([[[1]]] * (len(sizes) - 1), [[0]] * (len(sizes) - 1))
    return net.predict(np.array(z, dtype)[:, None])[:, 0]


@pytest.mark.parametrize(("dtype", "limit"), [("float64", 708), ("float32", 87)])
@pytest.mark.parametrize("function", ["exp", "sigmoid", "tanh"])
def test_vector_maths_is_within_4_ulp(function, dtype, limit):
    rng = np.random.default_rng(0)
    z = np.concatenate([rng.uniform(-reach, reach, 50_000) for reach in (1e-6, 1, 20, limit)])
    wide = z.astype(dtype).astype(np.longdouble)
    exact = {"exp": np.exp, "sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh}[function](
        wide
    )
    ulps = abs(through(function, z, dtype) - exact) / np.spacing(abs(exact).astype(dtype))
    assert ulps.max() <= 4


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_vector_maths_has_the_right_limits(dtype):
    huge = np.finfo(dtype).max
    z = [-huge, -1000, 0, 1000, huge]
    assert through("sigmoid", z, dtype).tolist() == [0, 0, 0.5, 1, 1]
    assert through("tanh", z, dtype).tolist() == [-1, -1, 0, 1, 1]
    assert through("exp", z[:3], dtype).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="overflow"):
        through("exp", [1000], dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_extreme_scores_give_finite_probabilities_and_losses(dtype):
    net = fastfc.Network((1, 3), output="softmax", dtype=dtype)
    net.set_parameters([[[1000, -1000, 999]]], [[0, 0, 0]])
    expected = [[1 / (1 + np.exp(-1)), 0, 1 / (1 + np.e)], [0, 1, 0]]
    np.testing.assert_allclose(net.predict([[1], [-1]]), expected, atol=1e-6)
    assert net.evaluate([[-1]], [[1, 0, 0]])["loss"] == 2000


@pytest.mark.parametrize("seed", range(300, 310))
def test_a_row_is_predicted_alike_alone_and_among_others(seed):
    shape, X, _, _ = random_case(seed, per_sample=False)
    net = fastfc.Network(**shape)
    alone = np.concatenate([net.predict(X[row : row + 1]) for row in range(X.shape[0])])
    np.testing.assert_array_equal(alone, net.predict(X))


@pytest.mark.parametrize("seed", range(400, 410))
def test_the_monitor_does_not_change_a_bit(seed):
    shape, X, Y, options = random_case(seed, per_sample=seed % 3 > 0)
    watched = fastfc.Network(**shape).fit(X, Y, **options, monitor=(X, Y), monitor_every=7)
    assert_same(watched, fastfc.Network(**shape).fit(X, Y, **options))
    reference = fastfc.reference.Network(**shape)
    reference.fit(X, Y, **options, monitor=(X, Y), monitor_every=7)
    for name, values in reference.history.items():
        np.testing.assert_allclose(watched.history[name], values, rtol=1e-10)
