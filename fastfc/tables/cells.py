"""One column's values, before it is settled how they are read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fastfc._typing import Array
from fastfc.tables.parsing import Parsed, distinct, read_column

__all__ = ["Cells", "distinct"]


@dataclass
class Cells:
    """Raw values, with the readings that have been made of them. `declared` ones are categories."""

    label: str
    raw: Array
    declared: bool = False
    readings: dict[str | None, Parsed] = field(default_factory=dict)

    def read(self, kind: str | None = None) -> Parsed:
        """Read the values as a kind, or as the kind that they show."""
        shown = self.readings.get(None)
        if shown is not None and shown.kind == kind:
            return shown
        if kind not in self.readings:
            wanted = kind or ("category" if self.declared else None)
            self.readings[kind] = read_column(self.label, self.raw, wanted)
        return self.readings[kind]

    def take(self, rows: Array | slice) -> Cells:
        """Return the cells of some rows."""
        readings = {k: replace(own, values=own.values[rows]) for k, own in self.readings.items()}
        return Cells(self.label, self.raw[rows], self.declared, readings)
