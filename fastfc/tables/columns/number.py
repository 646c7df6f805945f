"""Columns of numbers."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.storage.schema import FLAG, TEXT, Schema
from fastfc.tables.cells import Cells
from fastfc.tables.columns import measure
from fastfc.tables.columns.base import ColumnSurvey
from fastfc.tables.columns.measure import Measure
from fastfc.tables.native._cells import Texts, find_shapes, read_numbers
from fastfc.tables.text.blanks import is_missing
from fastfc.tables.text.durations import duration_seconds
from fastfc.tables.text.numbers import NumberShape, decimal_mark, is_money, number_shape
from fastfc.tables.values import Form, Shape, Values, form_of, has_digits, is_single

_FEW_UNITS = 6  # more are the names of streets, say


@dataclass
class Number(Measure):
    """Numbers and booleans. As text, they may have one `unit`, and have one `decimal` mark.

    A version 1 model did not tell durations from numbers, and `takes_durations` as seconds.
    """

    kind, form, takes_numbers = "number", Form.NUMBER, True
    keys: ClassVar[dict[str, Schema]] = Measure.keys | {
        "unit": TEXT,
        "decimal": TEXT,
        "takes_durations": FLAG,
    }

    unit: str = ""
    decimal: str = ""
    takes_durations: bool = False

    def __post_init__(self) -> None:
        checks.choice("decimal", self.decimal, ("", ".", ","))

    @classmethod
    def is_certain(cls, survey: ColumnSurvey) -> bool:
        """Tell whether nearly all rows are numbers, and none may be a code such as "04101"."""
        forms = _forms(survey)
        rows = sum(survey.shapes[shape] for shape in forms)
        return rows >= measure.CERTAIN * survey.filled and not _look_like_codes(forms)

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Number | None:
        """Take numbers that have one unit throughout, and at most a few stray cells."""
        forms = _forms(survey)
        truths = [shape for shape in survey.shapes if _truth(shape) is not None]
        if not forms and set(survey.shapes) == set(truths) and _are_bare(truths):
            return None  # the words "true" and "false" are levels like any others
        if not (forms or truths) or (_look_like_codes(forms) and _come_again(survey)):
            return None
        unit = _main_unit(survey, forms)
        fitting = [shape for shape, form in forms.items() if _fits(shape, form, unit)]
        strays = measure.find_strays(survey, {*fitting, *truths})
        if strays is None or len(fitting) < len(forms):
            units = {form.unit for form in forms.values() if form and form.quantity}
            if 0 < len(units) <= _FEW_UNITS:
                rows = sum(survey.shapes[shape] for shape in forms)
                measure.refuse_mixture(survey, "numbers", rows, fitting)
            return None
        return cls(strays, unit, _decimal_mark(survey.shapes, survey.examples, "", survey.label))

    def read(self, cells: Cells) -> Array:
        """Return each row's number, or NaN."""
        if self.takes_durations and cells.form is Form.DURATION:
            return cells.array / np.timedelta64(1, "s")
        return super().read(cells)

    def read_array(self, cells: Cells) -> Array:
        """Return the numbers as they are."""
        return cells.array

    def read_values(self, cells: Cells, values: Values) -> Array:
        """Return the number of each distinct value, or NaN where it has none."""
        decimal = _decimal_mark(*cells.shapes, self.decimal, cells.label)
        templates = [self._template(shape, decimal) for shape in values.shapes]
        codes = values.shape_codes[: len(values.texts)]
        numbers = read_numbers(values.plain_texts, codes, templates)
        if any(truths := [_truth(shape) is not None for shape in values.shapes]):
            each = np.array([bool(_truth(shape)) for shape in values.shapes])
            numbers = np.where(np.array(truths)[codes], each[codes], numbers)
        others = [self.read_value(value) for value in values.objects]
        return np.concatenate([numbers, np.array(others, float)]) if others else numbers

    def read_value(self, value: Any) -> float | None:
        """Return the number of one Python value."""
        if isinstance(value, str):
            return self._read_text(value)
        form = form_of(value)
        if form is Form.NUMBER:
            try:
                return float(value)
            except OverflowError:
                return math.inf
        if form is Form.DURATION and self.takes_durations:
            return duration_seconds(value)
        return math.nan if is_single(value) and is_missing(value) else None

    def held(self) -> str:
        """Say what the column held in training."""
        unit = f" in {self.unit!r}" if self.unit else ""
        return f"numbers{unit}{' with a decimal comma' if self.decimal == ',' else ''}"

    def _read_text(self, text: str) -> float | None:
        texts = Texts([text])
        (shape,), codes = find_shapes(texts)
        form = number_shape(shape)
        if form is None or form.ambiguous or (template := self._template(shape, "")) is None:
            return None if text else math.nan
        return read_numbers(texts, codes, [template])[0]

    def _template(self, shape: Shape, decimal: str) -> bytes | None:
        form = number_shape(shape) if isinstance(shape, str) else None
        return form.template(decimal) if form and form.unit in ("", self.unit) else None


def _forms(survey: ColumnSurvey) -> dict[Shape, NumberShape | None]:
    """Return the shapes that are numbers, with None for those that are no text."""
    texts = (str(shape) for shape in survey.shapes if has_digits(shape))
    forms: dict[Shape, Any] = {shape: form for shape in texts if (form := number_shape(shape))}
    return forms | {Form.NUMBER: None} if Form.NUMBER in survey.shapes else forms


def _decimal_mark(shapes: dict[Shape, int], examples: Any, settled: str, label: str) -> str:
    texts = {shape: rows for shape, rows in shapes.items() if isinstance(shape, str)}
    return decimal_mark(texts, examples, settled, label)


def _truth(shape: Shape) -> bool | None:
    word = shape.strip().lower() if isinstance(shape, str) else ""
    return word == "true" if word in ("true", "false") else None


def _are_bare(shapes: list[Shape]) -> bool:
    return all(str(shape).isalpha() for shape in shapes)


def _look_like_codes(forms: dict[Shape, NumberShape | None]) -> bool:
    """Tell whole numbers of which some have leading zeros, or very many digits."""
    texts = [form for form in forms.values() if form]
    return any(form.code for form in texts) and not any(form.quantity for form in texts)


def _come_again(survey: ColumnSurvey) -> bool:
    return survey.is_tallied and survey.count_distinct() <= survey.filled / 2


def _main_unit(survey: ColumnSurvey, forms: dict[Shape, NumberShape | None]) -> str:
    rows: Counter[str] = Counter()
    for shape, form in forms.items():
        if str(shape).strip() != "0":  # nothing needs no unit
            rows[form.unit if form else ""] += survey.shapes[shape]
    return max(rows, key=lambda unit: (is_money(unit), rows[unit]), default="")


def _fits(shape: Shape, form: NumberShape | None, unit: str) -> bool:
    """Only a currency may be left off some cells: "k" or "%" beside bare numbers changes them."""
    own = form.unit if form else ""
    return own == unit or (not own and (is_money(unit) or str(shape).strip() == "0"))
