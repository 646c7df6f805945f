"""From a user's rows to prepared rows, in the way that training settled."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._typing import Array, Matrix
from fastfc.storage.schema import FLAG, TEXT, ListOf, Nullable, OneOf, Record, require
from fastfc.tables.columns import KINDS, Category, Column, Number
from fastfc.tables.survey import Survey
from fastfc.tables.table import Table, check_width, match_names, refuse_infinity, split_table

_LEVELS, _ALL_LEVELS = 1024, 4096


@dataclass(eq=False)
class Reader:
    """The user's columns, each with the way in which it is read.

    A prepared row has the numbers (NaN where missing; the columns' own, then the dates' phases),
    followed by each category's position in its levels, or -1.
    """

    names: list[str] | None
    columns: list[Column]
    sparse: bool = False

    def __post_init__(self) -> None:
        require(self.columns, "there are no columns")
        require(
            self.names is None or len(self.names) == len(set(self.names)) == len(self.columns),
            "names does not name each column once",
        )
        require(not self.sparse or self._only_numbers, "sparse rows have more than numbers")

    @cached_property
    def kinds(self) -> list[str]:
        """The kind of each column."""
        return [column.kind for column in self.columns]

    @cached_property
    def levels(self) -> list[list[str]]:
        """The levels of each column of categories. "" is the level of missing values."""
        return [column.levels for column in self.columns if isinstance(column, Category)]

    @cached_property
    def number_columns(self) -> Array:
        """The column that each number comes from."""
        return np.concatenate([self.plain_columns, self.plain_columns[self._phases[0]]])

    @cached_property
    def category_columns(self) -> Array:
        """The column that each code comes from."""
        return np.flatnonzero([kind == "category" for kind in self.kinds])

    @cached_property
    def word_columns(self) -> Array:
        """The column that each word of the vocabulary comes from."""
        return np.empty(0, np.intp)

    def number_names(self) -> list[str]:
        """Name the numbers."""
        return [self.names[j] if self.names else f"x{j}" for j in self.number_columns]

    def read(self, X: Any, argument: str = "X") -> Matrix:
        """Check a user's `X` against the columns of training, and return its prepared rows."""
        return self._prepare(split_table(X, argument, self.names, len(self.columns)), argument)

    def prepare(self, table: Table, argument: str = "X") -> Matrix:
        """Return the prepared rows of a table. One of plain numbers is not copied."""
        if table.names and self.names and table.names != self.names:
            order = match_names(table.names, self.names, argument)
            if table.columns:
                table = Table(self.names, columns=[table.columns[j] for j in order])
            else:
                table = Table(self.names, table.matrix[:, order])  # type: ignore[index]
        check_width(table.width, len(self.columns), argument)
        return self._prepare(table, argument)

    def expand(self, plain: Array) -> Array:
        """Return the prepared numbers, given the columns' own. The exports trace this."""
        sources, periods = self._phases
        if not len(sources):
            return plain
        return np.concatenate([plain, plain[:, sources] % periods], axis=1)

    def _prepare(self, table: Table, argument: str) -> Matrix:
        if table.matrix is not None and self._only_numbers:
            return table.matrix
        if table.sparse:
            raise TypeError(
                f"{argument} is sparse, but training had columns of categories or dates"
            )
        cells, plain, numbers = table.cells(argument), self.plain_columns, len(self.number_columns)
        out = np.empty((len(table), numbers + len(self.levels)), order="F")
        for at, j in (*enumerate(plain), *enumerate(self.category_columns, numbers)):
            out[:, at] = self.columns[j].read(cells[j])
        names = [self.names[j] if self.names else int(j) for j in plain]
        refuse_infinity(out[:, : len(plain)], names, argument)
        if numbers > len(plain):
            out[:, :numbers] = self.expand(out[:, : len(plain)])
        return out

    @cached_property
    def _only_numbers(self) -> bool:
        return self.kinds.count("number") == len(self.kinds)

    @cached_property
    def plain_columns(self) -> Array:
        """The column that each input of `expand` comes from."""
        return np.flatnonzero([kind != "category" for kind in self.kinds])

    @cached_property
    def _phases(self) -> tuple[Array, Array]:
        """The number that each phase is taken of, and its period."""
        periods = [self.columns[j].phases() for j in self.plain_columns]
        sources = np.repeat(np.arange(len(periods)), [len(own) for own in periods])
        return sources, np.array([period for own in periods for period in own])


def fit_reader(survey: Survey, linear: bool = False) -> Reader:
    """Settle how each column is read. For a `linear` model, dates give no phases."""
    if survey.columns is None:
        return Reader(None, [Number()] * survey.width, sparse=True)
    categories = sum(column.kind == "category" for column in survey.columns)
    room = min(max(survey.rows // 20, 64), _LEVELS, max(_ALL_LEVELS // (categories or 1), 8))
    kinds = {kind.kind: kind for kind in KINDS}
    columns = [kinds.get(own.kind, Number).settle(own, linear, room) for own in survey.columns]
    return Reader(survey.names, columns)


READER = Record(
    Reader,
    names=Nullable(ListOf(TEXT)),
    columns=ListOf(OneOf({kind.kind: Record(kind, **kind.keys) for kind in KINDS})),
    sparse=FLAG,
)
