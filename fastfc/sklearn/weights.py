"""`coefs_` and `intercepts_`, which users read, assign and change in place, over a `Network`.

The network alone holds the weights until someone asks for them. From then on the arrays are the
truth: each call compares them with a snapshot of the network's, and training writes to them.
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

from .hyperparameters import NETWORK_ACTIVATIONS

ATTRIBUTES = ("coefs_", "intercepts_")

# For each `out_activation_`, the output and the loss of the `Network`.
OUTPUT_LAYERS = {
    "softmax": ("softmax", "cross_entropy"),
    "logistic": ("sigmoid", "cross_entropy"),
    "identity": ("identity", "squared"),
    "exp": ("identity", "poisson"),
}

Snapshot = list[tuple[tuple[int, ...], bytearray]]  # the shape and the bytes of each layer's array


class WeightsMixin:
    """The part of an MLP that keeps its weights."""

    activation: str
    out_activation_: str
    _network: Network
    _snapshots: dict[str, Snapshot] = {}  # noqa: RUF012 (replaced, never changed)

    @cached_property
    def coefs_(self) -> list[Array]:
        """The weights of each layer, of shape (fan_in, fan_out)."""
        return self._expose("coefs_")

    @cached_property
    def intercepts_(self) -> list[Array]:
        """The biases of each layer."""
        return self._expose("intercepts_")

    def __sklearn_is_fitted__(self) -> bool:
        return "_network" in vars(self) or "coefs_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_snapshots"}

    def _expose(self, name: str) -> list[Array]:
        if "_network" not in vars(self):
            raise AttributeError(f"{type(self).__name__} has no {name} before it is fitted")
        arrays = self._network.get_parameters()[ATTRIBUTES.index(name)]
        self._snapshots = self._snapshots | {name: _snapshot(arrays)}
        return arrays

    def _draw_weights(self, sizes: list[int], dtype: np.dtype, random: Any) -> None:
        """Start afresh, from Glorot's uniform distribution."""
        layer_sizes(sizes)  # refuses what is too large to draw
        weights, biases = [], []
        gain = 2 if self.activation == "logistic" else 6  # as in scikit-learn
        for shape in pairwise(sizes):
            bound = np.sqrt(gain / sum(shape))
            weights.append(random.uniform(-bound, bound, shape))
            biases.append(random.uniform(-bound, bound, shape[1]))
        self._network = self._new_network((weights, biases), dtype)
        for name in (*ATTRIBUTES, "_snapshots"):
            vars(self).pop(name, None)

    def _new_network(self, parameters: Parameters, dtype: DTypeLike) -> Network:
        checks.choice("activation", self.activation, NETWORK_ACTIVATIONS)
        sizes, activation = _sizes(parameters[0]), NETWORK_ACTIVATIONS[self.activation]
        output, loss = OUTPUT_LAYERS[self.out_activation_]
        return Network(sizes, activation, output, loss, dtype, parameters=parameters)

    def _current_network(self, keep_optimizer: bool = True) -> Network:
        """Return the network, with whatever the user has changed since the last call."""
        state = vars(self)
        # Read in this order and written in the other, so that threads may predict together.
        snapshots, network = self._snapshots, state.get("_network")
        if (
            network is None
            or not keep_optimizer
            or network.activation != NETWORK_ACTIVATIONS.get(self.activation)
            or (network.output, network.loss) != OUTPUT_LAYERS[self.out_activation_]
        ):
            return self._rebuild(None)
        for name in ATTRIBUTES:
            if name in state and not _matches(state[name], snapshots.get(name, [])):
                return self._rebuild(network)
        return network

    def _rebuild(self, old: Network | None) -> Network:
        """Make a network of the user's arrays, with the old one's optimizer if that fits them."""
        state = vars(self)
        own = self._network.get_parameters() if "_network" in state else ([], [])
        weights, biases = map(state.get, ATTRIBUTES, own, strict=True)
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
        self._snapshots = {name: _snapshot(state[name]) for name in ATTRIBUTES if name in state}
        return network

    def _write_back(self) -> None:
        """Bring the arrays that the user holds up to date, in place as scikit-learn does."""
        state = vars(self)
        held = [name for name in ATTRIBUTES if name in state]
        if not held:
            return
        trained = dict(zip(ATTRIBUTES, self._network.get_parameters(), strict=True))
        for name in held:
            if type(state[name]) is not list:
                state[name] = list(state[name])
            arrays = state[name]
            for layer, (old, new) in enumerate(zip(arrays, trained[name], strict=True)):
                if isinstance(old, np.ndarray) and old.dtype == new.dtype and old.flags.writeable:
                    old[...] = new
                else:
                    arrays[layer] = new
        self._snapshots = {name: _snapshot(trained[name]) for name in held}


def _sizes(weights: Any) -> tuple[int, ...]:
    return len(weights[0]), *(np.shape(layer)[1] for layer in weights)


def _snapshot(arrays: Any) -> Snapshot:
    return [(array.shape, bytearray(array.data)) for array in map(np.ascontiguousarray, arrays)]


def _matches(arrays: Any, snapshot: Snapshot) -> bool:
    # A bytearray compares with any buffer by memcmp, which is far quicker than `array_equal`.
    return 0 < len(snapshot) == len(arrays) and all(
        array.shape == shape and values == array.data
        for array, (shape, values) in zip(map(np.ascontiguousarray, arrays), snapshot, strict=True)
    )
