"""From a user's rows to prepared rows, in the way that training settled."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._matrices import MixedRows
from fastfc._typing import Array, Matrix
from fastfc.storage.schema import FLAG, TEXT, ListOf, Nullable, OneOf, Record, require
from fastfc.tables.cells import Cells
from fastfc.tables.columns import KINDS, Category, Column, Number, Vector, Words, settle_column
from fastfc.tables.records import FewRows
from fastfc.tables.rows import fill_rows, scan_numbers
from fastfc.tables.survey import Survey
from fastfc.tables.table import Table, check_width, match_names, split_table
from fastfc.tables.values import is_single


@dataclass(eq=False)
class Reader:
    """The user's columns, each with the way in which it is read.

    A prepared row has the numbers (NaN where missing; the columns' own, then the dates' phases),
    followed by each category's position in its levels, or -1. With columns of sentences, those are
    the dense block of `MixedRows`, whose sparse part has the weights of the words.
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
    def plain_columns(self) -> Array:
        """The column that each number comes from, without the phases."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @cached_property
    def number_columns(self) -> Array:
        """The column that each number comes from."""
        return np.concatenate([self.plain_columns, self.plain_columns[self._phases[0]]])

    @cached_property
    def category_columns(self) -> Array:
        """The column that each code comes from."""
        return np.flatnonzero([kind == Category.kind for kind in self.kinds])

    @cached_property
    def word_columns(self) -> Array:
        """The column that each term of the vocabulary comes from."""
        sizes = [len(column.terms) for column in self._words.values()]
        return np.repeat(np.array(list(self._words), np.intp), sizes)

    def number_names(self) -> list[str]:
        """Name the numbers."""
        own, phases = [], []
        for j, column in enumerate(self.columns):
            name, is_vector = self._name(j), isinstance(column, Vector)
            own += [f"{name}[{k}]" if is_vector else name for k in range(column.width)]
            phases += [f"{name}: {phase}" for phase in column.phases]
        return own + phases

    def word_names(self) -> list[str]:
        """Name the terms of the vocabulary."""
        return [
            f"{self._name(j)} has {term}" for j, own in self._words.items() for term in own.terms
        ]

    def read(self, X: Any, argument: str = "X") -> Matrix:
        """Check a user's `X` against the columns of training, and return its prepared rows."""
        if type(X) is not np.ndarray and self._few_rows is not None:
            rows = self._few_rows.read(X, argument)
            if rows is not None:
                return self._with_phases(rows)
        return self._prepare(self._split(X, argument), argument)

    def prepare(self, table: Table, argument: str = "X") -> Matrix:
        """Return the prepared rows of a table. One of plain numbers is not copied."""
        if table.names and self.names and table.names != self.names:
            table = table.select(match_names(table.names, self.names, argument))
        check_width(table.width, len(self.columns), argument)
        return self._prepare(table, argument)

    def expand(self, plain: Array) -> Array:
        """Return the prepared numbers, given those that an export takes. This is traced."""
        dates = [at for at, j in enumerate(self.plain_columns) if self._is_changed_by_export(j)]
        if dates:
            blocks, done = [], 0
            for at in dates:
                column = self.columns[self.plain_columns[at]]
                blocks += [plain[:, done:at], column.from_export(plain[:, at : at + 1])]
                done = at + 1
            plain = np.concatenate([*blocks, plain[:, done:]], axis=1)
        sources, periods = self._phases
        if not len(sources):
            return plain
        return np.concatenate([plain, plain[:, sources] % periods], axis=1)

    def with_levels_of(self, X: Any, argument: str = "X") -> Reader:
        """Return a reader that also knows the new levels of `X`, or this one if there are none.

        They follow each column's own levels, so that known codes keep their values.
        """
        if not self.levels:
            return self
        cells, columns = self._split(X, argument).cells(argument), list(self.columns)
        for j, column in enumerate(self.columns):
            if isinstance(column, Category):
                columns[j] = column.with_levels_of(cells[j])
        same = all(new is old for new, old in zip(columns, self.columns, strict=True))
        return self if same else replace(self, columns=columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.names, [replace(own) for own in self.columns], self.sparse)  # type: ignore[type-var]

    def _split(self, X: Any, argument: str) -> Table:
        if isinstance(X, Mapping) and self._is_record(X):
            X = [X]
        return split_table(X, argument, self.names, len(self.columns))

    def _is_record(self, X: Mapping[Any, Any]) -> bool:
        """Tell a dict of one row's values from a dict of columns."""
        wanted = set(self.names or map(str, X))
        values = [value for key, value in X.items() if str(key) in wanted]
        if any(map(is_single, values)):
            return True
        only_vectors = all(isinstance(column, Vector) for column in self.columns)
        return only_vectors and any(np.isscalar(next(iter(own), None)) for own in values)

    def _prepare(self, table: Table, argument: str) -> Matrix:
        if self._only_numbers and table.numbers is not None:
            return table.numbers
        if table.sparse:
            raise TypeError(f"{argument} is sparse, but training had more than plain numbers")
        cells = table.cells(argument)
        rows = np.zeros((len(table), len(self.number_columns) + len(self.levels)))
        fill_rows(rows, self._read_columns(cells))
        scan_numbers(rows, lambda at: cells[self.plain_columns[at]].label)
        rows = self._with_phases(rows)
        if not self._words:
            return rows
        from scipy.sparse import hstack

        words = hstack([own.read(cells[j]) for j, own in self._words.items()], format="csr")
        starts, terms = words.indptr.astype(np.int64), words.indices.astype(np.int32)
        return MixedRows(rows, starts, terms, words.data, words.shape[1])

    def _read_columns(self, cells: list[Cells]) -> Iterator[tuple[int, Array]]:
        """Yield each dense column of the prepared rows, with its place."""
        for column, own, place in zip(self.columns, cells, self._places, strict=True):
            if isinstance(column, Vector):
                yield from enumerate(column.read(own).T, place)
            elif not isinstance(column, Words):
                yield place, column.read(own)

    def _with_phases(self, rows: Array) -> Array:
        sources, periods = self._phases
        if len(sources):
            first = len(self.plain_columns)
            rows[:, first : first + len(sources)] = rows.take(sources, axis=1) % periods
        return rows

    def _name(self, j: int) -> str:
        return self.names[j] if self.names else f"x{j}"

    def _is_changed_by_export(self, j: int) -> bool:
        return type(self.columns[j]).from_export is not Column.from_export

    @cached_property
    def _only_numbers(self) -> bool:
        return all(column.takes_numbers for column in self.columns)

    @cached_property
    def _words(self) -> dict[int, Words]:
        return {j: column for j, column in enumerate(self.columns) if isinstance(column, Words)}

    @cached_property
    def _places(self) -> list[int]:
        """Where each column's first number, or its code, is in a prepared row."""
        places = np.searchsorted(self.plain_columns, np.arange(len(self.columns)))
        places[self.category_columns] = len(self.number_columns) + np.arange(len(self.levels))
        return places.tolist()

    @cached_property
    def _phases(self) -> tuple[Array, Array]:
        """The number that each phase is taken of, and its period."""
        pairs = [
            (j, own) for j, column in enumerate(self.columns) for own in column.phases.values()
        ]
        sources = np.searchsorted(self.plain_columns, [j for j, _ in pairs])
        return sources, np.array([period for _, period in pairs])

    @cached_property
    def _few_rows(self) -> FewRows | None:
        if self.sparse or any(isinstance(column, (Vector, Words)) for column in self.columns):
            return None
        width = len(self.number_columns) + len(self.levels)
        return FewRows(self.names, self.columns, self._places, width)


def fit_reader(survey: Survey, linear: bool = False) -> Reader:
    """Settle how each column is read. For a `linear` model, dates give no phases."""
    columns: list[Column] = [Number()] * survey.width
    for j in sorted({*survey.others, *np.flatnonzero(survey.numbers == 0).tolist()}):
        columns[j] = settle_column(survey.column(j), linear)
    return Reader(survey.names, columns, survey.sparse)


READER = Record(
    Reader,
    names=Nullable(ListOf(TEXT)),
    columns=ListOf(OneOf({kind.kind: Record(kind, **kind.keys) for kind in KINDS})),
    sparse=FLAG,
)
