"""Columns of categories."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import TEXT, ListOf, Schema, require
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey

_COUNTED_LEVELS = 1 << 13
_MISSING_AS_TEXT = ("nan", "None", "<NA>")  # what `str` makes of a missing value


@dataclass
class _Tally:
    counts: Counter[str]

    def merge(self, other: _Tally) -> _Tally:
        return _Tally(Counter(dict((self.counts + other.counts).most_common(_COUNTED_LEVELS))))


@dataclass
class Category(Column):
    """A position in `levels`, or -1. The level "" stands for missing values."""

    kind = "category"
    keys: ClassVar[dict[str, Schema]] = {"levels": ListOf(TEXT)}

    levels: list[str]

    def __post_init__(self) -> None:
        require(len(set(self.levels)) == len(self.levels), "the levels are not distinct")

    @staticmethod
    def survey(cells: Cells) -> _Tally:
        """Count the commonest levels."""
        parsed = cells.read()
        codes = parsed.values[~np.isnan(parsed.values)].astype(np.intp)
        found, counts = np.unique(codes, return_counts=True)
        top = np.argsort(-counts, kind="stable")[:_COUNTED_LEVELS]
        return _Tally(Counter({parsed.levels[found[i]]: int(counts[i]) for i in top}))

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool, room: int) -> Category:
        """Keep the commonest levels that occur twice or more."""
        counts = {**survey.evidence.counts, "": survey.missing}
        repeated = [level for level, count in counts.items() if count > 1]
        return cls(sorted(sorted(repeated, key=lambda level: (-counts[level], level))[:room]))

    def read(self, cells: Cells) -> Array:
        """Return each row's code."""
        parsed = cells.read("category")
        lookup = np.array([self._codes.get(level, -1) for level in [*parsed.levels, ""]])
        return lookup[np.where(np.isnan(parsed.values), -1, parsed.values).astype(np.intp)]

    def spellings(self) -> dict[str, int]:
        """Return the code of each text that `str` may make of a value in this column."""
        codes = dict(self._codes)
        for code, level in enumerate(self.levels):
            whole = level.removeprefix("-").isdecimal()
            for spelling in (f"{level}.0",) if whole else () if level else _MISSING_AS_TEXT:
                codes.setdefault(spelling, code)
        return codes

    def describe(self) -> str:
        """Say how the column is read."""
        return f"{len(self.levels):,} levels" if self.levels else "unused: no value occurs twice"

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}
