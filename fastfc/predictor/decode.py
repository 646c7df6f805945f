"""From a model's outputs to the user's labels or units."""

from __future__ import annotations

from dataclasses import dataclass

from fastfc._typing import Array
from fastfc.tables.targets import Target


@dataclass(eq=False)
class Decoder:
    """Undoes the encoding of a `target`."""

    target: Target

    @property
    def flat(self) -> bool:
        """Whether a prediction is one value for each row."""
        return self.target.flat

    def values(self, outputs: Array) -> Array:
        """Return standardised outputs in the user's units. The exports trace this."""
        return outputs * self.target.scale + self.target.center

    def decode(self, outputs: Array) -> Array:
        """Return a label, a value or a row of them for each row of outputs."""
        if self.target.task != "regression":
            return self.target.decode(outputs)
        values = self.values(outputs)
        return values[:, 0] if self.flat else values
