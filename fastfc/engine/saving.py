"""A network's state in a file."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.engine.options import DEFAULT_POWER, layer_sizes, parameter_count
from fastfc.storage import schema
from fastfc.storage.schema import (
    HISTORY,
    INTEGER,
    NUMBER,
    PLAIN,
    TEXT,
    Added,
    Joined,
    ListOf,
    Record,
)

_NETWORK = Record(
    dict,
    engine=TEXT,
    sizes=ListOf(INTEGER),
    activation=TEXT,
    output=TEXT,
    loss=TEXT,
    dtype=TEXT,
    quantile=PLAIN,  # a number, or a list of them
    power=Added(NUMBER, DEFAULT_POWER),
    parameters=PLAIN,
    moments=ListOf(PLAIN),
    steps=INTEGER,
    rows=INTEGER,
    mask_seed=INTEGER,
    random=PLAIN,
    history=HISTORY,
)


def describe(state: dict[str, Any], engine: str) -> dict[str, Any]:
    """Return the plain form of what a network's `__getstate__` gives."""
    _check_random(state["random"])
    parameters = join(state["weights"], state["biases"])
    moments = [join(*moment) for moment in state["moments"]]
    return _NETWORK.write(state | {"engine": engine, "parameters": parameters, "moments": moments})


def read_state(plain: Any, where: str) -> dict[str, Any]:
    """Undo `describe`. The state also names its "engine"."""
    state = _NETWORK.read(plain, where)
    _check_random(state["random"])
    sizes = layer_sizes(state["sizes"])
    state["weights"], state["biases"] = split(state.pop("parameters"), sizes)
    state["moments"] = [split(moment, sizes) for moment in state["moments"]]
    return state


def join(weights: list[Array], biases: list[Array]) -> Joined:
    """Return each layer's weights and then its biases, to be written as one flat array."""
    return Joined([array for layer in zip(weights, biases, strict=True) for array in layer])


def split(flat: Any, sizes: tuple[int, ...]) -> tuple[list[Array], list[Array]]:
    """Return views of the weights and the biases that `join` wrote."""
    needed = parameter_count(sizes)
    if type(flat) is not np.ndarray or flat.shape != (needed,):
        raise ValueError(f"the sizes need {needed:,} parameters, not {flat!r:.80}")
    weights, biases = [], []
    for fan_in, fan_out in pairwise(sizes):
        size = (fan_in + 1) * fan_out
        layer, flat = flat[:size], flat[size:]
        weights.append(layer[:-fan_out].reshape(fan_in, fan_out))
        biases.append(layer[-fan_out:])
    return weights, biases


def _check_random(state: Any) -> None:
    """Raise unless this is a state of PCG64. With an even increment, a draw may never end."""
    try:
        increment = checks.integer("inc", state["state"]["inc"], 0, 2**128 - 1)
        good = state["bit_generator"] == "PCG64" and increment % 2 == 1
        checks.integer("the random state", state["state"]["state"], 0, 2**128 - 1)
        checks.integer("has_uint32", state["has_uint32"], 0, 1)
        checks.integer("uinteger", state["uinteger"], 0, 2**32 - 1)
    except LookupError, TypeError, ValueError:
        good = False
    schema.require(good, "random is not a state of the PCG64 generator")
