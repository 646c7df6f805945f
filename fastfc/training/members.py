"""A model's networks: how they start, and what each one learns from."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fastfc._typing import Array, Matrix
from fastfc.data.loader import Window
from fastfc.encoding import Encoding
from fastfc.engine.base import BaseNetwork
from fastfc.engine.options import MAX_PARAMETERS, layer_sizes, parameter_count
from fastfc.predictor.combine import Combiner
from fastfc.predictor.decode import Decoder
from fastfc.predictor.predictor import Predictor
from fastfc.predictor.saving import ENGINES
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training.options import Recipe

MAX_MEMBERS = 20_000


def combiner_of(recipe: Recipe, target: Target) -> Combiner:
    """Return the arrangement of the members that a recipe asks for."""
    classes = target.width if target.task == "classification" else 0
    softmax = recipe.output == "softmax"
    binary = classes == 2 or recipe.multiclass != "joint"
    outputs = (2 if softmax else 1) if binary else target.width
    return Combiner(recipe.multiclass, recipe.ensemble, classes, outputs, softmax)


def new_predictor(reader: Reader, encoding: Encoding, target: Target, recipe: Recipe) -> Predictor:
    """Return an untrained predictor, or refuse quickly if it would be too large."""
    combiner = combiner_of(recipe, target)
    sizes = layer_sizes((encoding.width, *recipe.hidden, combiner.outputs))
    count = combiner.copies * combiner.heads
    asked = f"multiclass={recipe.multiclass!r} with ensemble={recipe.ensemble} needs"
    if count > MAX_MEMBERS:
        raise ValueError(f"{asked} {count:,} networks, over the limit of {MAX_MEMBERS:,}")
    if count * parameter_count(sizes) > MAX_PARAMETERS:
        raise ValueError(f"{asked} more than the limit of {MAX_PARAMETERS:,} parameters")
    seeds = np.random.SeedSequence(recipe.seed).generate_state(count).tolist()
    shape = sizes, recipe.activation, recipe.output, recipe.loss, recipe.dtype
    networks = [ENGINES[recipe.engine](*shape, seed, quantile=recipe.quantile) for seed in seeds]
    variance = 1.0 if encoding.kind == "sparse" else encoding.squared_norm / encoding.width
    for network in networks:
        _initialize(network, variance)
    return Predictor(reader, encoding, networks, combiner, Decoder(target))


def _initialize(network: BaseNetwork, variance: float) -> None:
    """Rescale the starting weights, so that inputs of this variance keep their size."""
    weights, biases = network.get_parameters()
    if len(weights) == 1:
        weights[0][:] = 0  # a column that tells nothing then keeps a coefficient of zero
    elif network.activation == "sigmoid":  # act as tanh units do: centred, with a slope of 1
        for layer, bias in zip(weights[1:], biases[1:], strict=True):
            layer *= 4
            bias -= layer.sum(axis=0) / 2
    elif network.activation not in ("identity", "tanh"):
        weights[0] /= max(variance, 0.25) ** 0.5
        for layer in weights[1:-1]:
            layer *= 2**0.5
    network.set_parameters(weights, biases)


class Member(NamedTuple):
    """A network, with its targets for all rows of a window, and its own `rows` or None for all."""

    network: BaseNetwork
    Y: Array
    rows: Array | None

    def examples(self, window: Window) -> tuple[Matrix, Array, Array]:
        """Return the inputs, the targets and the weights of its own rows."""
        if self.rows is None:
            return window.X, self.Y, window.row_weights()
        return window.X[self.rows], self.Y[self.rows], window.row_weights()[self.rows]


def members(predictor: Predictor, window: Window, smoothing: float = 0.0) -> Iterator[Member]:
    """Yield each network with what it learns from a window. Members share their arrays."""
    combiner, Y = predictor.combiner, window.Y
    pairwise = combiner.multiclass == "one_vs_one"
    by_class = [np.flatnonzero(column) for column in Y.T] if pairwise else []
    if smoothing:
        Y = Y * (1 - smoothing)
        Y += smoothing * (0.5 if pairwise else predictor.target.mean)
    targets = [Y]
    if combiner.classes == 2 or combiner.multiclass != "joint":
        own = Y.T[1:] if combiner.multiclass == "joint" else Y.T
        targets = [np.column_stack([1 - y, y] if combiner.softmax else [y]) for y in own]
    networks = iter(predictor.networks)
    for _ in range(combiner.copies):
        if pairwise:
            for i, j in combinations(range(combiner.classes), 2):
                yield Member(next(networks), targets[j], np.concatenate([by_class[i], by_class[j]]))
        else:
            yield from (Member(next(networks), own, None) for own in targets)
