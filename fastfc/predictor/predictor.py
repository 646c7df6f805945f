"""The stages of a prediction, in order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc import losses
from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix, Threads
from fastfc.encoding import Encoding
from fastfc.engine.base import BaseNetwork
from fastfc.predictor.combine import Combiner
from fastfc.predictor.decode import Decoder
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target

_FEW_ROWS = 256  # are always encoded together
_CELLS = 1 << 19  # and so many values more: 4 MB, which stays in the cache
_CELLS_PER_MEMBER = 4  # its outputs, and their copies on the way through `combine`


@dataclass(eq=False)
class Predictor:
    """All that a model needs to predict, and nothing of how it was trained."""

    reader: Reader
    encoding: Encoding
    networks: list[BaseNetwork]
    combiner: Combiner
    decoder: Decoder

    @property
    def target(self) -> Target:
        """The labels or the units of what is predicted."""
        return self.decoder.target

    @property
    def loss(self) -> losses.Loss:
        """The members' output layer and loss."""
        return losses.find(self.networks[0].output, self.networks[0].loss)

    def predict(self, X: Any, threads: Threads = "auto", argument: str = "X") -> Array:
        """Return labels or values for a user's rows, of which there may be none."""
        return self.run(self.reader.read(X, argument), self.decoder.decode, threads)

    def predict_proba(self, X: Any, threads: Threads = "auto", argument: str = "X") -> Array:
        """Return probabilities for a user's rows, of which there may be none."""
        return self.run(self.reader.read(X, argument), np.ascontiguousarray, threads)

    def encode(self, prepared: Matrix) -> Matrix:
        """Return the members' inputs. The reference takes the transforms' NumPy forms."""
        first = self.networks[0]
        return self.encoding.encode(prepared, first.dtype, first.engine == "native")

    def outputs(self, encoded: Matrix, threads: Threads = 1) -> Array:
        """Return the model's probabilities, or its standardised targets, for encoded rows."""
        if len(self.networks) == 1:
            return self.combiner.combine(self.networks[0].predict(encoded, threads))
        each = [network.predict(encoded, threads) for network in self.networks]
        return self.combiner.combine(np.concatenate(each, axis=1))

    def run(self, prepared: Matrix, finish: Callable[[Array], Array], threads: Threads) -> Array:
        """Return `finish` of the outputs for prepared rows, which go through a slice at a time."""
        rows = prepared.shape[0]
        if not rows:
            width = len(self.networks) * self.combiner.outputs
            return finish(self.combiner.combine(np.empty((0, width), self.networks[0].dtype)))
        if rows <= _FEW_ROWS or rows <= (step := self._rows_at_once(prepared)):
            return finish(self.outputs(self.encode(prepared), threads))
        first = self.run(prepared[:step], finish, threads)
        result = np.empty((rows, *first.shape[1:]), first.dtype)
        result[:step] = first
        for at in range(step, rows, step):
            result[at : at + step] = self.run(prepared[at : at + step], finish, threads)
        return result

    def _rows_at_once(self, prepared: Matrix) -> int:
        inputs = self.encoding.dense_width + 2 * len(self.reader.levels)
        if self.reader.sparse and not is_sparse(prepared):
            inputs = self.encoding.width
        cells = inputs + self.target.width + _CELLS_PER_MEMBER * len(self.networks)
        return _FEW_ROWS + _CELLS // cells
