"""The losses that take a parameter, and the records that describe every loss."""

import numpy as np
import pytest
from cases import assert_close, problem
from numpy.testing import assert_allclose

import fastfc
from fastfc import losses


def tweedie(power, sizes=(4, 6, 2), **options):
    return fastfc.Network(sizes, "tanh", "identity", "tweedie", power=power, **options)


def test_tweedie_at_power_one_is_poisson():
    X, Y = problem((4, 2), output="identity", loss="poisson")
    nets = tweedie(1), fastfc.Network((4, 6, 2), "tanh", "identity", "poisson")
    assert_close(*(net.fit(X, Y) for net in nets), 1e-14)
    assert nets[0].evaluate(X, Y) == pytest.approx(nets[1].evaluate(X, Y))


@pytest.mark.parametrize("power", [1, 1.2, 1.9, 2])
def test_tweedie_has_scikit_learns_deviance_and_optimum(power):
    linear_model = pytest.importorskip("sklearn.linear_model")
    from sklearn.metrics import mean_tweedie_deviance

    X, Y = problem((3, 1), 200, "identity", "tweedie")
    Y *= (Y > 0.5) | (power == 2)
    net = tweedie(power, (3, 1)).fit(X, Y, 300, 0.3, batch_size=200)
    peer = linear_model.TweedieRegressor(power=power, alpha=0, tol=1e-10).fit(X, Y[:, 0])
    assert_allclose(net.predict(X)[:, 0], peer.predict(X), rtol=1e-6)
    deviance = losses.find("identity", "tweedie").deviance(net.predict(X), Y, power)
    assert 2 * deviance.mean() == pytest.approx(
        mean_tweedie_deviance(Y, net.predict(X), power=power)
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_tweedie_refuses_what_it_cannot_mean(dtype):
    X = np.ones((2, 1), dtype)
    with pytest.raises(ValueError, match=r"above zero at power=2.* row 1"):
        tweedie(2, (1, 1), dtype=dtype).fit(X, np.array([[1], [0]], dtype))
    with pytest.raises(ValueError, match=r"zero or more.* row 1"):
        tweedie(1.5, (1, 1), dtype=dtype).fit(X, np.array([[0], [-1]], dtype))
    with pytest.raises(ValueError, match="power must be from 1"):
        tweedie(2.5)
    with pytest.raises(ValueError, match="power needs loss='tweedie'"):
        fastfc.Network((1, 1), power=1.2)


@pytest.mark.parametrize("batch_size", [1, 20])
def test_each_output_finds_its_own_quantile(batch_size):
    levels, Y = (0.1, 0.5, 0.8), np.linspace(0, 1, 500)[:, None].repeat(3, axis=1)
    net = fastfc.Network((1, 3), output="identity", loss="quantile", quantile=levels)
    net.fit(np.zeros((500, 1)), Y, 20, 0.05, batch_size, schedule="linear")
    assert_allclose(net.predict([[0]])[0], levels, atol=0.02)
    with pytest.raises(ValueError, match="one for each output"):
        fastfc.Network((1, 2), output="identity", loss="quantile", quantile=levels)


@pytest.mark.parametrize(
    "options", [{"loss": "tweedie", "power": 1.2}, {"loss": "quantile", "quantile": (0.1, 0.9)}]
)
def test_a_loss_keeps_its_parameter_in_a_file(options, tmp_path):
    net = fastfc.Network((3, 2), output="identity", **options)
    net.save(tmp_path / "network")
    loaded = fastfc.load(tmp_path / "network")
    assert (loaded.power, loaded.quantile) == (net.power, net.quantile)


@pytest.mark.parametrize("loss", losses.LOSSES, ids=lambda loss: loss.kernel)
def test_a_record_describes_its_kernel(loss):
    nets = [fastfc.Network((3, 4), output=loss.output, loss=loss.name, seed=s) for s in (0, 1)]
    X, Y = problem((3, 4), output=loss.output, loss=loss.name)
    assert_allclose(loss.inverse_link(nets[0].scores(X)), nets[0].predict(X))
    # The deviance and the kernel's loss differ by what depends on the targets alone.
    gaps = [
        loss.deviance(net.predict(X), Y, loss.parameter_of(net)).sum(axis=1).mean()
        - net.evaluate(X, Y)["loss"]
        for net in nets
    ]
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-10)
