"""Columns of categories."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLAG, TEXT, ListOf, Schema, require
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.grouping import group_spellings
from fastfc.tables.text.blanks import NULLS, is_missing
from fastfc.tables.text.levels import match_key, other_spellings, spell, spell_plainly, tidy
from fastfc.tables.values import is_single

MAX_LEVELS = 2_000_000
UNKNOWN = -1
_CLOSED_SHARE, _CLOSED_ROWS = 0.95, 5  # of rows in known levels, and the mean rows of such a level
_MANY_ROWS = 20  # without a known level, which are then no accident
_MISSING_AS_TEXT = ("", "nan", "None", "<NA>", "NaT")  # what `str` makes of a missing value


@dataclass
class Category(Column):
    """A position in `levels`, or -1. The level "" stands for missing values.

    `aliases` are the other spellings of levels that training saw. In a `closed` column, training
    saw its levels again and again. A `verbatim` one, from a version 1 model, matches exact text.
    """

    kind = "category"
    keys: ClassVar[dict[str, Schema]] = {
        "levels": ListOf(TEXT),
        "aliases": ListOf(TEXT),
        "closed": FLAG,
        "verbatim": FLAG,
    }

    levels: list[str]
    aliases: list[str] = field(default_factory=list)
    closed: bool = False
    verbatim: bool = False

    def __post_init__(self) -> None:
        require(len(set(self.levels)) == len(self.levels), "the levels are not distinct")

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Category:
        """Take any column, and keep each level that occurs twice or more."""
        if not survey.is_tallied:
            raise ValueError(
                f"{survey.label} has numbers or dates in some chunks and categories in others: "
                "give it one type in all of them, or name it in categorical="
            )
        texts, rows = [""], np.array([survey.rows - survey.filled])
        identifiers = survey.count_distinct() == survey.filled > _MANY_ROWS
        if survey.tally and not identifiers:
            texts, rows = ["", *survey.tally.total.texts], np.append(rows, survey.tally.total.rows)
        levels, aliases, covered = group_spellings(texts, rows, 2, MAX_LEVELS)
        closed = covered >= max(_CLOSED_SHARE * survey.rows, _CLOSED_ROWS * len(levels))
        return cls(levels, aliases, closed)

    @property
    def width(self) -> int:
        """No number: a category gives a code."""
        return 0

    @cached_property
    def codes(self) -> dict[str, int]:
        """The code of each spelling that training saw."""
        return self._exact | {alias: self._match(alias) for alias in self.aliases}

    def read(self, cells: Cells) -> Array:
        """Return each row's code."""
        if not self.levels:
            return np.full(len(cells), float(UNKNOWN))
        cells, values = cells.coded()
        codes = np.full(len(values), float(UNKNOWN))
        wanted = cells.used if len(values) > len(cells) else np.arange(len(values))
        found, known = values.take(wanted), self.codes
        codes[wanted] = [known[own] if own in known else self._code(own) for own in found]
        if self.closed and len(cells) >= _MANY_ROWS and codes.min(initial=0) == UNKNOWN:
            self._warn_if_all_unknown(cells, values.take(cells.used), codes[cells.used])
        return cells.spread(codes, self._missing)

    def read_value(self, value: Any) -> int | None:
        """Return the code of one plain Python value."""
        # Verbatim text depends on the type, and libraries give one value another than an array's.
        plain = value is None or isinstance(value, (str, int, float))
        return self._code(value) if plain or (is_single(value) and not self.verbatim) else None

    def with_levels_of(self, cells: Cells) -> Category:
        """Return this column with the new levels of some cells after its own.

        They must occur twice, unless training has shown that this column's levels come again.
        """
        cells, values = cells.coded()
        found = [None, *values.take(cells.used)]
        rows = np.append(len(cells) - cells.filled, cells.counts[cells.used])
        new = [at for at, value in enumerate(found) if self._code(value) == UNKNOWN]
        spelling = spell_plainly if self.verbatim else spell
        texts = [spelling(found[at]) if at else "" for at in new]
        room = max(MAX_LEVELS - len(self.levels), 0)
        levels, aliases, _ = group_spellings(texts, rows[new], 1 if self.closed else 2, room)
        if not levels:
            return self
        return replace(self, levels=self.levels + levels, aliases=self.aliases + aliases)

    def spellings(self) -> dict[str, int]:
        """Return the code of each text that `str` may make of a value in this column."""
        texts = [*self.codes, *(other for own in self.codes for other in other_spellings(own))]
        codes = {text: self._code(text) for text in texts}
        if self.verbatim:
            whole = (level for level in self.levels if level.removeprefix("-").isdecimal())
            codes |= {
                f"{level}.0": self.codes.get(f"{level}.0", self.codes[level]) for level in whole
            }
        gaps = {text: self.codes.get(text, self._missing) for text in _MISSING_AS_TEXT}
        return {text: code for text, code in (codes | gaps).items() if code >= 0}

    def describe(self) -> str:
        """Say how the column is read, or why it is unused."""
        if not self.levels:
            return "unused: no value occurs twice"
        return f"categories, {len(self.levels):,} level{'s' * (len(self.levels) > 1)}"

    def _code(self, value: Any) -> int:
        if type(value) is not str:
            if is_missing(value):
                return self._missing
            if hasattr(value, "closed_left"):  # the ends of pandas' intervals change type
                return self.codes.get(str(value), self._by_key.get(match_key(str(value)), UNKNOWN))
            value = spell_plainly(value) if self.verbatim else spell(value)
        code = self.codes.get(value)
        return self._match(value) if code is None else code

    def _match(self, text: str) -> int:
        """Return the code of a text that is not spelt as its level is."""
        if self.verbatim:
            return UNKNOWN
        key = match_key(text)
        if key not in self._by_key:
            return self._missing if key in NULLS else UNKNOWN
        return self._by_tidy_text.get(tidy(text), self._by_key[key])

    def _warn_if_all_unknown(self, cells: Cells, found: list[Any], codes: Array) -> None:
        unknown = codes == UNKNOWN
        rows = int(cells.counts[cells.used] @ unknown)
        if (unknown | (codes == self._missing)).all() and unknown.sum() > 1 and rows >= _MANY_ROWS:
            cells.warn(
                f"has no known level in {rows:,} rows: it has "
                f"{found[unknown.argmax()]!r:.80}, where training had {self.levels[-1]!r:.80}"
            )

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _missing(self) -> int:
        """The code of a gap. A level such as "None" becomes a gap on its way through CSV."""
        if "" in self._exact or self.verbatim:
            return self._exact.get("", UNKNOWN)
        nulls = (code for code, level in enumerate(self.levels) if level.lower() in NULLS)
        return next(nulls, UNKNOWN)

    @cached_property
    def _by_tidy_text(self) -> dict[str, int]:
        return _first_codes(list(map(tidy, self.levels)))

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return _first_codes(list(map(match_key, self.levels)))


def _first_codes(keys: list[str]) -> dict[str, int]:
    return dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
