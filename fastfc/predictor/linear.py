"""A linear model's weights, in the user's own units."""

import numpy as np

from fastfc._typing import Array
from fastfc.losses import LOG
from fastfc.predictor.predictor import Predictor


def require_linear(predictor: Predictor) -> None:
    """Raise `AttributeError` unless the predictor is linear in the user's columns."""
    if len(predictor.networks[0].sizes) > 2:
        raise AttributeError("only a linear model has coefficients: train it with hidden=()")


def linear_form(predictor: Predictor) -> tuple[Array, Array]:
    """Return the coefficients and the intercepts, with a column for each output of each head."""
    require_linear(predictor)
    parameters = (network.get_parameters() for network in predictor.networks)
    members = np.hstack([np.vstack([*weights, *biases]) for weights, biases in parameters])
    copies = np.split(members.astype(np.float64), predictor.combiner.copies, axis=1)
    layer, target = np.mean(copies, axis=0), predictor.target
    weights, biases = predictor.encoding.unscale(layer[:-1], layer[-1])
    if predictor.loss.link is LOG:
        return weights, biases + np.log(target.scale)
    if target.task == "regression":
        return weights * target.scale, biases * target.scale + target.center
    return weights, biases
