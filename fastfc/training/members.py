"""A model's networks: how they start, and what each one learns from."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastfc import losses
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
_FOLDS = 5
_FOLD_SHARES = (0.05, 0.7)  # of the rows: with few groups, a fold may have too few or too many
_FARTHEST_START = 12.0  # a class without weight has no finite score


def combiner_of(recipe: Recipe, target: Target) -> Combiner:
    """Return the arrangement of the members that a recipe asks for."""
    classes = target.width if target.task == "classification" else 0
    softmax = recipe.output == "softmax"
    binary = classes == 2 or recipe.multiclass != "joint"
    outputs = (2 if softmax else 1) if binary else target.width
    if isinstance(recipe.quantile, tuple):
        outputs = len(recipe.quantile)
    return Combiner(recipe.multiclass, recipe.ensemble, classes, outputs, softmax)


def check_size(encoding: Encoding, target: Target, recipe: Recipe) -> tuple[tuple[int, ...], int]:
    """Return the members' layer sizes and their number, or refuse if that would be too much."""
    combiner = combiner_of(recipe, target)
    sizes = layer_sizes((encoding.width, *recipe.hidden, combiner.outputs))
    count = combiner.copies * combiner.heads
    asked = f"multiclass={recipe.multiclass!r} with ensemble={recipe.ensemble} needs"
    if count > MAX_MEMBERS:
        raise ValueError(f"{asked} {count:,} networks, over the limit of {MAX_MEMBERS:,}")
    if count * parameter_count(sizes) > MAX_PARAMETERS:
        raise ValueError(f"{asked} more than the limit of {MAX_PARAMETERS:,} parameters")
    return sizes, count


def new_predictor(reader: Reader, encoding: Encoding, target: Target, recipe: Recipe) -> Predictor:
    """Return an untrained predictor."""
    (sizes, count), combiner = check_size(encoding, target, recipe), combiner_of(recipe, target)
    definition = sizes, recipe.activation, recipe.output, recipe.loss, recipe.dtype
    random, networks = np.random.default_rng([recipe.seed, *sizes[1:]]), []
    deviations, start = (
        _deviations(encoding, sizes, recipe.activation),
        _start(recipe, target, combiner),
    )
    for seed in random.integers(2**32, size=count).tolist():
        weights = [
            own * random.standard_normal(shape)
            for own, shape in zip(deviations, pairwise(sizes), strict=True)
        ]
        biases = [np.zeros(size) for size in sizes[1:-1]] + [start.copy()]
        if recipe.activation == "sigmoid":  # centre the units, whose mean is a half
            for layer, bias in zip(weights[1:], biases[1:], strict=True):
                bias -= layer.sum(axis=0) / 2
        options = {
            "quantile": recipe.quantile,
            "power": recipe.power,
            "parameters": (weights, biases),
        }
        networks.append(ENGINES[recipe.engine](*definition, seed, **options))
    decoder = Decoder(target, several_quantiles=isinstance(recipe.quantile, tuple))
    return Predictor(reader, encoding, networks, combiner, decoder)


def _deviations(encoding: Encoding, sizes: tuple[int, ...], activation: str) -> list[Any]:
    """Return the spread of each layer's starting weights, at which its inputs keep their size."""
    if len(sizes) == 2:
        return [0.0]  # a column that tells nothing then keeps a coefficient of zero
    first = encoding.starting_deviations()[:, None]
    if activation == "sigmoid":  # whose slope is a quarter
        return [first, *(4 * size**-0.5 for size in sizes[1:-1])]
    gain = 1 if activation in ("identity", "tanh") else 2  # the others lose half of their inputs
    return [first, *((gain / size) ** 0.5 for size in sizes[1:-2]), sizes[-2] ** -0.5]


def _start(recipe: Recipe, target: Target, combiner: Combiner) -> Array:
    """Return output biases that predict the mean, if the members learn the targets as such."""
    loss = losses.find(recipe.output, recipe.loss)
    if combiner.multiclass != "joint" or not loss.smooth:
        return np.zeros(combiner.outputs)
    mean = target.mean[-combiner.outputs :]
    scores = loss.link.forward(mean).clip(-_FARTHEST_START, _FARTHEST_START)
    return scores - scores.mean() if loss.sums_to_one else scores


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


def members(
    predictor: Predictor, window: Window, smoothing: float = 0.0, held_out: bool | None = None
) -> Iterator[Member]:
    """Yield each network with what it learns from a window. Members share their arrays.

    Given `held_out`, each copy has a fold of the rows: it gets those rows, or else all others.
    Where no fold can be held out, as with one group, it gets all rows either way.
    """
    combiner, Y = predictor.combiner, window.Y
    in_pairs = combiner.multiclass == "one_vs_one"
    by_class = [np.flatnonzero(column) for column in Y.T] if in_pairs else []
    if smoothing:
        Y = Y * (1 - smoothing)
        Y += smoothing * (0.5 if in_pairs else predictor.target.mean)
    targets = [Y.repeat(combiner.outputs, axis=1) if predictor.decoder.several_quantiles else Y]
    if combiner.classes == 2 or combiner.multiclass != "joint":
        own = Y.T[1:] if combiner.multiclass == "joint" else Y.T
        targets = [np.column_stack([1 - y, y] if combiner.softmax else [y]) for y in own]
    networks = iter(predictor.networks)
    folds = [] if held_out is None or window.keys is None else _folds(window.keys)
    for copy in range(combiner.copies):
        rows = np.flatnonzero(folds[copy % len(folds)] == held_out) if folds else None
        if in_pairs:
            for i, j in combinations(range(combiner.classes), 2):
                yield Member(next(networks), targets[j], np.concatenate([by_class[i], by_class[j]]))
        else:
            yield from (Member(next(networks), own, rows) for own in targets)


def _folds(keys: Array) -> list[Array]:
    """Return a mask of the rows for each fold that is fit to be held out."""
    numbers, (least, most) = (keys * _FOLDS).astype(np.intp), _FOLD_SHARES
    masks = (numbers == fold for fold in range(_FOLDS))
    return [mask for mask in masks if least < mask.mean() < most]
