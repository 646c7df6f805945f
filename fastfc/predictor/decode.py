"""From a model's outputs to the user's labels or units."""

from dataclasses import dataclass, field

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLAG, ListOf, Record, require
from fastfc.tables.targets import TARGET, Target

_NO_FLOOR = -np.finfo(np.float64).max


@dataclass(eq=False)
class Decoder:
    """Undoes the encoding of a `target`.

    `several_quantiles` of one target are sorted, so that they never cross. `never_negative` is
    empty, or tells for each target whether its predictions are raised to zero.
    """

    target: Target
    several_quantiles: bool = False
    never_negative: list[bool] = field(default_factory=list)

    def __post_init__(self) -> None:
        values = self.target.width if self.target.task == "regression" else 0
        fits = len(self.never_negative) in (0, values) and (
            values == 1 or not self.several_quantiles
        )
        require(fits, "the decoder does not fit its target")

    @property
    def flat(self) -> bool:
        """Whether a prediction is one value for each row."""
        return self.target.flat and not self.several_quantiles

    @property
    def floor(self) -> Array:
        """The standardised output that is zero, for each target that is never negative."""
        return np.where(self.never_negative, -self.target.center / self.target.scale, -np.inf)

    def values(self, outputs: Array) -> Array:
        """Return standardised outputs in the user's units. The exports trace this."""
        values = self.target.unscale(outputs)
        if self.several_quantiles:
            values = np.sort(values, axis=1)
        if self.never_negative:
            values = np.maximum(values, np.where(self.never_negative, 0.0, _NO_FLOOR))
        return values

    def decode(self, outputs: Array) -> Array:
        """Return a label, a value or a row of them for each row of outputs."""
        if self.target.task != "regression":
            return self.target.decode(outputs)
        values = self.values(outputs)
        return values[:, 0] if self.flat else values


DECODER = Record(Decoder, target=TARGET, several_quantiles=FLAG, never_negative=ListOf(FLAG))
