"""The loss and error rate that monitoring and validation record."""

import numpy as np

from fastfc.engine.base import mistakes
from fastfc.fitting.feed import Feed
from fastfc.fitting.members import lessons, respond
from fastfc.model import Model


def evaluate(model: Model, feed: Feed, threads: int | str) -> dict[str, float]:
    """Return the members' mean "loss" and, for labels, the whole model's "error" rate."""
    loss = loss_weight = wrong = weight = 0.0
    for window in feed.windows():
        weights = np.ones(len(window.Y)) if window.weights is None else window.weights
        each = lessons(model.recipe, model.target, window.Y)
        for network, (Y, rows) in zip(model.networks, each, strict=True):
            X, Y, own = (
                (window.X, Y, weights) if rows is None else (window.X[rows], Y[rows], weights[rows])
            )
            if own.any():
                loss += own.sum() * network.evaluate(X, Y, own, threads)["loss"]
                loss_weight += own.sum()
        if model.task != "regression":
            outputs = respond(model.networks, model.recipe, model.target, window.X, threads)
            wrong += float(weights @ mistakes(outputs, window.Y, model.task == "classification"))
            weight += weights.sum()
    scores = {"loss": float(loss / (loss_weight or 1))}
    return (
        scores if model.task == "regression" else scores | {"error": float(wrong / (weight or 1))}
    )
