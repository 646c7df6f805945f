"""Categories, whole-number codes and words, as rows of the first layer that are looked up.

These are the sparse part of the inputs, so a row's cost does not grow with the number of levels.
An unknown level adds nothing, which the penalty on the weights makes the typical level's share.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, INTEGER, INTEGERS, ListOf, Record, require


@dataclass(eq=False)
class Codes:
    """The number in `column` is also a category, whose levels are these rising `values`."""

    column: int
    values: Array

    def __post_init__(self) -> None:
        require(len(self.values) and (np.diff(self.values) > 0).all(), "codes must rise")

    def apply(self, numbers: Array) -> Array:
        """Return a column with each row's level, or -1."""
        own = numbers[:, self.column : self.column + 1]
        place = np.minimum(np.searchsorted(self.values, own, side="left"), len(self.values) - 1)
        found = np.take_along_axis(self.values[None], place, axis=1)  # an export can trace this
        return np.where(found == own, place, -1)


@dataclass(eq=False)
class Lookups:
    """The inputs are the levels of each category, then those of `codes`, and then the words.

    `sizes` counts each category's levels. `gains` has a value for each category, for each of
    `codes` and, last, for the words.
    """

    sizes: Array
    codes: list[Codes]
    words: int
    gains: Array

    def __post_init__(self) -> None:
        fits = len(self.gains) == len(self.sizes) + len(self.codes) + 1
        require(fits and min(self.words, *self.sizes, 0) == 0, "the look-ups do not fit together")

    @cached_property
    def starts(self) -> Array:
        """The first input of each category, of each of `codes` and of the words; and the end."""
        return np.cumsum([0, *self.sizes, *(len(own.values) for own in self.codes), self.words])

    @property
    def width(self) -> int:
        """The number of inputs."""
        return int(self.starts[-1])

    def gain_of(self, inputs: Array) -> Array:
        """Return the position in `gains` that belongs to each of some inputs."""
        return np.searchsorted(self.starts, inputs, side="right") - 1

    def levels_of(self, numbers: Array, categories: Array) -> Array:
        """Return the level of each category and of each of `codes`, or -1."""
        if not self.codes:
            return categories
        blocks = [categories] if len(self.sizes) else []
        return np.concatenate(blocks + [own.apply(numbers) for own in self.codes], axis=1)

    def apply(self, numbers: Array, categories: Array) -> tuple[Array, Array]:
        """Return the input that each level is, and its value, which is 0 for an unknown level."""
        levels = self.levels_of(numbers, categories)
        known = levels >= 0
        return np.where(known, levels + self.starts[:-2], 0), np.where(known, self.gains[:-1], 0.0)


SCHEMA = Record(
    Lookups,
    sizes=INTEGERS,
    codes=ListOf(Record(Codes, column=INTEGER, values=FLOATS)),
    words=INTEGER,
    gains=FLOATS,
)
