"""A model's networks: what each one learns, and how their outputs combine.

A model has `ensemble` copies of a set of *heads*: one head for `joint`, one for each
class for `one_vs_rest`, and one for each pair `i < j`, in lexical order, for
`one_vs_one`. `networks` lists the first copy's heads, then the second's, and so on.
A head with two classes gives, in its last output, the probability of its own class:
the second of two, class `i` against the rest, or class `j` against `i`.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fastfc import reference
from fastfc.defaults import Recipe
from fastfc.engine.base import BaseNetwork
from fastfc.engine.network import Network
from fastfc.engine.options import MAX_PARAMETERS, layer_sizes, parameter_count
from fastfc.tables.encoding import Encoding
from fastfc.tables.table import Matrix
from fastfc.tables.targets import Target

MAX_MEMBERS = 20_000
TINY = 1e-12  # probabilities are kept this far from 0 and 1 before a division


def head_count(multiclass: str, classes: int) -> int:
    """Return the number of heads."""
    return {"joint": 1, "one_vs_rest": classes}.get(multiclass, classes * (classes - 1) // 2)


def _is_binary(recipe: Recipe, target: Target) -> bool:
    return target.task == "classification" and (recipe.multiclass != "joint" or target.width == 2)


def member_sizes(recipe: Recipe, target: Target, inputs: int) -> tuple[int, ...]:
    """Return the layer sizes of each member."""
    outputs = 1 + (recipe.output == "softmax") if _is_binary(recipe, target) else target.width
    return layer_sizes((inputs, *recipe.hidden, outputs))


def new_networks(recipe: Recipe, target: Target, encoding: Encoding) -> list[BaseNetwork]:
    """Return the untrained members, or refuse quickly if there would be too many."""
    sizes = member_sizes(recipe, target, encoding.width)
    count = recipe.ensemble * head_count(recipe.multiclass, target.width)
    asked = f"multiclass={recipe.multiclass!r} with ensemble={recipe.ensemble} needs"
    if count > MAX_MEMBERS:
        raise ValueError(f"{asked} {count:,} networks, over the limit of {MAX_MEMBERS:,}")
    if count * parameter_count(sizes) > MAX_PARAMETERS:
        raise ValueError(f"{asked} more than the limit of {MAX_PARAMETERS:,} parameters")
    kind = reference.Network if recipe.engine == "reference" else Network
    seeds = np.random.SeedSequence(recipe.seed).generate_state(count).tolist()
    shape = sizes, recipe.activation, recipe.output, recipe.loss, recipe.dtype
    networks: list[BaseNetwork] = [kind(*shape, seed, quantile=recipe.quantile) for seed in seeds]
    for network in networks:
        _initialize(network, 1.0 if encoding.sparse else encoding.energy / encoding.width)
    return networks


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


def lessons(
    recipe: Recipe, target: Target, Y: np.ndarray, smoothing: float = 0.0
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Yield each member's targets and its rows, or None for all. Members share these arrays."""
    members = None
    if recipe.multiclass == "one_vs_one":
        members = [np.flatnonzero(column) for column in Y.T]
    if smoothing:
        toward = target.mean if members is None else 0.5
        Y = Y * (1 - smoothing)
        Y += smoothing * toward
    columns = [Y]
    if _is_binary(recipe, target):
        own = Y.T[1:] if recipe.multiclass == "joint" else Y.T
        two = recipe.output == "softmax"
        columns = [np.column_stack([1 - y, y] if two else [y]) for y in own]
    for _ in range(recipe.ensemble):
        if members is None:
            yield from ((column, None) for column in columns)
        else:
            for i, j in combinations(range(target.width), 2):
                yield columns[j], np.concatenate([members[i], members[j]])


def respond(
    networks: list[BaseNetwork], recipe: Recipe, target: Target, X: Matrix, threads: int | str
) -> np.ndarray:
    """Return the model's probabilities, or its standardised targets, for encoded rows."""
    if recipe.multiclass == "joint":
        outputs = networks[0].predict(X, threads)
        if len(networks) > 1:
            for network in networks[1:]:
                outputs += network.predict(X, threads)
            outputs /= len(networks)
    else:
        each = np.array([network.predict(X, threads)[:, -1] for network in networks])
        outputs = each.reshape(recipe.ensemble, -1, X.shape[0]).mean(axis=0).T
    if target.task != "classification":
        return outputs
    if recipe.multiclass == "one_vs_one":
        outputs = _vote(outputs.astype(np.float64), target.width).astype(outputs.dtype)
    elif recipe.multiclass == "joint" and recipe.output == "softmax":
        return outputs
    elif outputs.shape[1] == 1:
        return np.concatenate((1 - outputs, outputs), axis=1)
    else:
        outputs = outputs + 1e-30  # every unit may be off
    return outputs / outputs.sum(axis=1, keepdims=True)


def _vote(second_wins: np.ndarray, classes: int) -> np.ndarray:
    """Return scores that are largest for the class with most votes, then most confidence.

    Votes alone make poor probabilities. So the scores are the pairwise coupling of Price
    et al., `1 / (1 + the sum of the odds against the class)`, with the winner's raised
    to just above the largest where the two disagree.
    """
    wins = np.zeros((len(second_wins), classes, classes))
    first, second = np.triu_indices(classes, 1)
    second_wins = second_wins.clip(TINY, 1 - TINY)
    wins[:, second, first], wins[:, first, second] = second_wins, 1 - second_wins
    winner = ((wins > 0.5).sum(axis=2) + wins.sum(axis=2) / classes).argmax(axis=1)
    scores = 1 / (1 + (wins.transpose(0, 2, 1) / np.maximum(wins, TINY)).sum(axis=2))
    won = np.arange(classes) == winner[:, None]
    best_loser = np.where(won, 0, scores).max(axis=1, keepdims=True)
    return np.where(won, np.maximum(scores, 1.001 * best_loser), scores)
