"""What numbers, durations and dates share: they may come as text, with a few stray cells."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NoReturn

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import TEXT, ListOf, Schema
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.text.blanks import is_placeholder
from fastfc.tables.values import Form, Shape, Values, has_digits

CERTAIN = 0.99  # the share of a part's rows that leaves no doubt of their kind
_STRAYS = 0.05  # the share of rows that may be strays
_CODES = 0.01  # and of those with digits where values repeat: "V57" among numbers makes them codes
_FEW_WORDS, _FEW_VALUES = 5, 20  # so few words may stand in for more than so few values, anywhere
_LEVEL_ROWS = 5  # from which a stray may be a level
_REPEATS = 10  # the mean rows of a value, from which categories learn a column well


@dataclass
class Measure(Column):
    """One number for each row. Texts in `strays`, or of their shapes, count as missing."""

    form: ClassVar[Form]
    keys: ClassVar[dict[str, Schema]] = {"strays": ListOf(TEXT)}

    strays: list[str] = field(default_factory=list)

    @abstractmethod
    def read_array(self, cells: Cells) -> Array:
        """Return the number of each row of a NumPy array of this kind."""

    @abstractmethod
    def read_values(self, cells: Cells, values: Values) -> Array:
        """Return the number of each distinct value, or NaN where it has none."""

    def read(self, cells: Cells) -> Array:
        """Return each row's number, or NaN."""
        if cells.values is not None:
            numbers = self.read_values(cells, cells.values)
            self._check_unread(cells, cells.values, np.isnan(numbers))
            return cells.spread(numbers)
        if cells.form is self.form:
            return self.read_array(cells)
        if cells.form and cells.filled:
            self.refuse(cells, cells.form.value)
        return np.full(len(cells), np.nan)

    def refuse(self, cells: Cells, found: str) -> NoReturn:
        """Raise the error for a value that this column cannot read."""
        raise ValueError(f"{cells.label} held {self.held()} in training, but holds {found} now")

    def held(self) -> str:
        """Say what the column held in training."""
        return self.form.value

    def describe(self) -> str:
        """Say how the column is read."""
        return self.held() + self.describe_strays()

    def describe_strays(self) -> str:
        """Return a clause that names a few of the strays, if there are any."""
        strays = ", ".join(map(repr, self.strays[:3]))
        return f"; cells like {strays} are missing" if strays else ""

    def _check_unread(self, cells: Cells, values: Values, unread: Array) -> None:
        """A new word among good values gets a warning. Anything else that is new is an error."""
        if not unread.any():
            return
        strays, words = set(self.strays), []
        for at in cells.used[unread[cells.used]].tolist():
            shape, value = values.shapes[values.shape_codes[at]], values[at]
            if isinstance(shape, Form):
                self.refuse(cells, f"{shape.value}, such as {value!r},")
            if shape in strays or value in strays or is_placeholder(shape):
                continue
            if has_digits(shape) or unread[cells.used].all():
                self.refuse(cells, f"{value!r:.80}")
            words.append(value)
        if words:
            cells.warn(f"has {words[0]!r:.80} among its {self.form.value}, taken as missing")


def find_strays(
    survey: ColumnSurvey, shapes: Collection[Shape], invalid: int = 0
) -> list[str] | None:
    """Return the shapes that are to count as missing, if the others fit a kind.

    The rows of `shapes` fit, but for `invalid` of them. Return None if too many rows do not.
    """
    good = sum(survey.shapes[shape] for shape in shapes) - invalid
    others = [shape for shape in survey.shapes if shape not in shapes]
    if good <= 0 or any(isinstance(shape, Form) for shape in others):
        return None
    strays = [str(shape) for shape in others if not is_placeholder(str(shape))]
    unlisted = survey.filled - sum(survey.shapes.values())
    bad = sum(survey.shapes[shape] for shape in strays) + invalid + unlisted
    if not bad:
        return []
    coded = sum(survey.shapes[shape] for shape in strays if has_digits(shape)) + unlisted
    if coded > max(1, _CODES * good) and repeats(survey):
        return None
    levels = sum(survey.shapes[shape] >= _LEVEL_ROWS for shape in strays)
    if levels > 1 and survey.count_distinct() <= _FEW_VALUES:  # as in "0", "a" and "b"
        return None
    few_rows = bad <= _STRAYS * good or (bad == 1 and good >= _FEW_WORDS)
    few_words = not coded + invalid and len(strays) <= _FEW_WORDS
    if few_rows or (few_words and survey.count_distinct() > _FEW_VALUES):
        return sorted(strays)
    return None


def repeats(survey: ColumnSurvey) -> bool:
    """Tell whether a column's values are few enough to be learnt as categories."""
    return survey.count_distinct() <= max(_FEW_VALUES, survey.filled / _REPEATS)


def refuse_mixture(
    survey: ColumnSurvey, what: str, rows: int, shapes: Sequence[Shape], odd: str | None = None
) -> None:
    """Raise if most `rows` are `what`, and reading them as categories would lose the column.

    The message shows a value of `shapes`, and an `odd` one or else one of another shape.
    """
    if 2 * rows <= survey.filled or repeats(survey):
        return
    others = (own for own in survey.shapes if own not in shapes and not is_placeholder(str(own)))
    other = repr(odd) if odd else _example(survey, next(others, Form.OTHER))
    raise ValueError(
        f"{survey.label} mixes {_example(survey, shapes[0])} with {other:.80}, so it could be "
        f"{what} or categories: write all its values in one way, or name it in categorical="
    )


def _example(survey: ColumnSurvey, shape: Shape) -> str:
    return shape.value if isinstance(shape, Form) else repr(survey.examples[shape])
