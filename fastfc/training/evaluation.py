"""How well a predictor does on rows with targets."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._typing import Array, Threads
from fastfc.data.chunks import Chunk, merge
from fastfc.data.loader import Loader
from fastfc.engine.base import mistakes
from fastfc.predictor.predictor import Predictor
from fastfc.tables.targets import TargetSummary, summarize_targets
from fastfc.training.backend import Dataset
from fastfc.training.members import members


def evaluate(dataset: Dataset, threads: Threads) -> dict[str, float]:
    """Return the members' mean "loss" and, for labels, the whole model's "error" rate."""
    parts = dataset.map(partial(_totals, threads=threads))
    if not parts:
        raise ValueError("validation or monitor has no rows, or none with any weight")
    totals = {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}
    return {name: float(total / (weight or 1)) for name, (total, weight) in totals.items()}


@one_blas_thread()
def _totals(loader: Loader, threads: Threads) -> dict[str, Any]:
    """Return each score's weighted sum, and the sum of its weights."""
    predictor, task = loader.predictor, loader.predictor.target.task
    loss, error = np.zeros((2, 2))
    for window in loader.windows():
        for member in members(predictor, window):
            X, Y, weights = member.examples(window)
            if weight := weights.sum():
                loss += weight * member.network.evaluate(X, Y, weights, threads)["loss"], weight
        if task != "regression":
            outputs, weights = predictor.outputs(window.X, threads), window.row_weights()
            error += weights @ mistakes(outputs, window.Y, task == "classification"), weights.sum()
    return {"loss": loss} if task == "regression" else {"loss": loss, "error": error}


@one_blas_thread()
def score(predictor: Predictor, chunks: Iterable[Chunk]) -> float:
    """Return the share of rows that are wholly right or, for regression, the mean R²."""
    compared = [_compare(predictor, chunk) for chunk in chunks if len(chunk)]
    truth, target = merge(own for own, _ in compared), predictor.target
    error = sum(own for _, own in compared) / truth.weight
    if target.task == "classification" and truth.high[0] < 0:
        raise ValueError(f"y has none of the model's labels, which are {target.classes!r}")
    if target.task != "regression":
        return float(1 - error)
    varies = truth.high > truth.low
    explained = 1 - error / np.where(varies, truth.spread**2, 1)
    return float(np.where(varies, explained, error == 0).mean())


def _compare(predictor: Predictor, chunk: Chunk) -> tuple[TargetSummary, Array]:
    """Summarize the targets, and weigh up the wrong rows or each column's squared errors."""
    rows, target = chunk.counted, predictor.target
    y = chunk.targets(target)
    weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights[rows]
    if target.task == "classification":
        truth = target.positions(y)
        errors = truth != predictor.run(chunk.X, lambda p: p.argmax(axis=1), "auto")[rows]
    else:
        truth = target.encode(target.prepare(y), np.float64)
        predicted = predictor.run(chunk.X, predictor.decoder.decode, "auto")[rows]
        if predictor.decoder.several_quantiles:  # the one nearest to the median stands for them
            levels = np.array(predictor.networks[0].quantile)
            predicted = predicted[:, np.abs(levels - 0.5).argmin()]
        errors = (truth - target.encode(predicted, np.float64)) ** 2
        errors = errors.any(axis=1) if target.task == "multilabel" else errors
    return summarize_targets(truth, weights, "regression", False), weights @ errors
