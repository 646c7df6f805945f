"""Scores, activations, input gradients and DeepLIFT's multipliers."""

import numpy as np
import pytest
from cases import OUTPUT_LAYERS, assert_close, flat, in_any_form, problem, random_network, twins
from numpy.testing import assert_allclose, assert_array_equal

import fastfc
from fastfc.engine.options import ACTIVATIONS


@pytest.mark.parametrize("seed", range(40))
def test_each_pass_agrees_with_the_reference(seed):
    rng = np.random.default_rng(seed)
    shape, rows = random_network(rng), [1, 2, 25, 130][seed % 4]
    X, baseline = (in_any_form(rng, rng.normal(size=(n, shape["sizes"][0]))) for n in (rows, 1))
    directions = rng.normal(size=(rows, shape["sizes"][-1]))

    def results(net, threads):
        return [
            net.scores(X, threads),
            *net.activations(X, threads),
            net.backpropagate(X, directions, threads=threads),
            net.backpropagate(X, directions, baseline, threads),
            net.input_gradients(X[:2], threads),
        ]

    native, reference = twins(**shape, seed=seed)
    passes = results(native, 1), results(native, 3), results(reference, 1)
    for ours, threaded, expected in zip(*passes, strict=True):
        assert_allclose(ours, expected, rtol=1e-9, atol=1e-10, strict=True)
        assert_array_equal(threaded, ours)
    assert_array_equal(native.activations(X)[-1], native.predict(X))


@pytest.mark.parametrize(("output", "loss"), OUTPUT_LAYERS)
def test_input_gradients_agree_with_finite_differences(output, loss):
    net = fastfc.Network((4, 9, 5, 3), "silu", output, loss)
    X, _ = problem(net.sizes, 6)
    estimates = [
        (net.predict(X + step) - net.predict(X - step)) / 2e-6 for step in 1e-6 * np.eye(4)
    ]
    assert_allclose(net.input_gradients(X), np.stack(estimates, axis=1), atol=1e-8)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_contributions_add_up_to_the_change_in_the_scores(activation, dtype, tolerance):
    net = fastfc.Network((6, 100, 40, 3), activation, "softmax", dtype=dtype)
    X, directions = problem(net.sizes)
    net.fit(X, directions)
    baseline = X[:1]
    multipliers = net.backpropagate(X, directions, baseline) @ net.get_parameters()[0][0].T
    change = (directions * (net.scores(X) - net.scores(baseline))).sum(axis=1)
    assert_allclose((multipliers * (X - baseline)).sum(axis=1), change, atol=tolerance)


@pytest.mark.parametrize("kind", [fastfc.Network, fastfc.reference.Network])
def test_bad_arguments_are_named(kind):
    net, X = kind((2, 3, 1), "relu"), np.ones((4, 2))
    with pytest.raises(ValueError, match="directions must have shape"):
        net.backpropagate(X, np.ones((4, 2)))
    with pytest.raises(ValueError, match="baseline must be one row"):
        net.backpropagate(X, np.ones(4), X)
    with pytest.raises(ValueError, match="baseline must be finite"):
        net.backpropagate(X, np.ones(4), [[0, np.nan]])
    for call in net.scores, net.activations, lambda X: net.backpropagate(X, [1]):
        with pytest.raises(ValueError, match="X must be finite"):
            call([[0, -np.inf]])


@pytest.mark.parametrize("kind", [fastfc.Network, fastfc.reference.Network])
def test_an_objective_gives_the_gradients_at_other_parameters(kind):
    net, other = (kind((5, 7, 3), output="softmax", seed=seed) for seed in (0, 1))
    (X, Y), weights, before = problem(net.sizes), np.arange(60) % 3, flat(net)
    loss, gradients = net.objective(X, Y, weights)(*other.get_parameters())
    assert loss == pytest.approx(other.evaluate(X, Y, weights)["loss"])
    assert_close(gradients, other.gradients(X, Y, weights))
    assert_array_equal(flat(net), before)
