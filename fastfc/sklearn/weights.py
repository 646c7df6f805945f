"""`coefs_` and `intercepts_`, which users read, assign and change in place, over a `Network`.

The network alone holds the weights until someone asks for them. From then on the arrays are the
truth: each call compares them with a record of what the network has, and training writes to them.
"""

import copy
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.engine.base import Parameters
from fastfc.engine.network import Network
from fastfc.engine.options import layer_sizes

from .parameters import ACTIVATIONS, HEADS

NAMES = ("coefs_", "intercepts_")

Record = list[tuple[tuple[int, ...], bytearray]]


class Weights:
    """The part of an MLP that keeps its weights."""

    activation: str
    out_activation_: str
    _network: Network
    _records: dict[str, Record] = {}  # noqa: RUF012 (replaced, never changed)

    @cached_property
    def coefs_(self) -> list[Array]:
        """The weights of each layer, of shape (fan_in, fan_out)."""
        return self._hand_out("coefs_")

    @cached_property
    def intercepts_(self) -> list[Array]:
        """The biases of each layer."""
        return self._hand_out("intercepts_")

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self) or "coefs_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_records"}

    def _hand_out(self, name: str) -> list[Array]:
        if "_network" not in vars(self):
            raise AttributeError(f"{type(self).__name__} has no {name} before it is fitted")
        arrays = self._network.get_parameters()[NAMES.index(name)]
        self._records = self._records | {name: _record(arrays)}
        return arrays

    def _draw_weights(self, sizes: list[int], dtype: np.dtype, random: Any) -> None:
        """Start afresh, from Glorot's uniform distribution."""
        layer_sizes(sizes)  # refuses what is too large to draw
        weights, biases = [], []
        for shape in pairwise(sizes):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / sum(shape))
            weights.append(random.uniform(-bound, bound, shape))
            biases.append(random.uniform(-bound, bound, shape[1]))
        self._network = self._new_network((weights, biases), dtype)
        for name in (*NAMES, "_records"):
            vars(self).pop(name, None)

    def _new_network(self, parameters: Parameters, dtype: DTypeLike) -> Network:
        activation = ACTIVATIONS[checks.choice("activation", self.activation, ACTIVATIONS)]
        head = HEADS[self.out_activation_]
        return Network(_sizes(parameters[0]), activation, *head, dtype, parameters=parameters)

    def _current_network(self, keep_optimizer: bool = True) -> Network:
        """Return the network, with whatever the user has changed since the last call."""
        state = vars(self)
        # Read in this order and written in the other, so that threads may predict together.
        records, network = self._records, state.get("_network")
        if (
            network is None
            or not keep_optimizer
            or network.activation != ACTIVATIONS.get(self.activation)
            or (network.output, network.loss) != HEADS[self.out_activation_]
        ):
            return self._rebuild(None)
        for name in NAMES:
            if name in state and not _matches(state[name], records.get(name, [])):
                return self._rebuild(network)
        return network

    def _rebuild(self, old: Network | None) -> Network:
        """Make a network of the user's arrays, with the old one's optimizer if that fits them."""
        state = vars(self)
        own = self._network.get_parameters() if "_network" in state else ([], [])
        weights, biases = map(state.get, NAMES, own)
        if not len(weights) or any(np.ndim(layer) != 2 for layer in weights):
            raise ValueError("coefs_ must have a matrix of shape (fan_in, fan_out) for each layer")
        single = all(np.asarray(layer).dtype == np.float32 for layer in weights)
        dtype = np.dtype(np.float32 if single else np.float64)
        try:
            if old and (old.sizes, old.dtype) == (_sizes(weights), dtype):
                network = copy.copy(old)
                network.set_parameters(weights, biases)
            else:
                network = self._new_network((weights, biases), dtype)
        except ValueError as error:
            raise ValueError(f"coefs_ and intercepts_ do not make a network: {error}") from None
        self._network = network
        self._records = {name: _record(state[name]) for name in NAMES if name in state}
        return network

    def _write_back(self) -> None:
        """Bring the arrays that the user holds up to date, in place as scikit-learn does."""
        state = vars(self)
        held = [name for name in NAMES if name in state]
        if not held:
            return
        trained = dict(zip(NAMES, self._network.get_parameters(), strict=True))
        for name in held:
            arrays = state[name] = state[name] if type(state[name]) is list else list(state[name])
            for layer, (old, new) in enumerate(zip(arrays, trained[name], strict=True)):
                if isinstance(old, np.ndarray) and old.dtype == new.dtype and old.flags.writeable:
                    old[...] = new
                else:
                    arrays[layer] = new
        self._records = {name: _record(trained[name]) for name in held}


def _sizes(weights: Any) -> tuple[int, ...]:
    return len(weights[0]), *(np.shape(layer)[1] for layer in weights)


def _record(arrays: Any) -> Record:
    return [(array.shape, bytearray(array.data)) for array in map(np.ascontiguousarray, arrays)]


def _matches(arrays: Any, record: Record) -> bool:
    # A bytearray compares with any buffer by memcmp, which is far quicker than `array_equal`.
    return 0 < len(record) == len(arrays) and all(
        array.shape == shape and values == array.data
        for array, (shape, values) in zip(map(np.ascontiguousarray, arrays), record, strict=True)
    )
