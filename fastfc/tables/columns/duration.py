"""Columns of durations, and of times of day."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.tables.cells import Cells
from fastfc.tables.columns import measure
from fastfc.tables.columns.base import ColumnSurvey
from fastfc.tables.columns.measure import Measure
from fastfc.tables.text import layouts
from fastfc.tables.text.durations import duration_layout, duration_seconds
from fastfc.tables.values import Form, Shape, Values, form_of


@dataclass
class Duration(Measure):
    """Seconds. A plain number is refused, since nothing tells its unit."""

    kind, form = "duration", Form.DURATION

    @classmethod
    def is_certain(cls, survey: ColumnSurvey) -> bool:
        """Tell whether nearly all rows are durations."""
        rows = sum(survey.shapes[shape] for shape in _shapes(survey))
        return rows >= measure.CERTAIN * survey.filled and cls.kind not in survey.evidence

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Duration | None:
        """Take durations with at most a few stray cells."""
        if not (shapes := _shapes(survey)) or cls.kind in survey.evidence:
            return None
        if (strays := measure.find_strays(survey, shapes)) is not None:
            return cls(strays)
        measure.refuse_mixture(
            survey, "durations", sum(map(survey.shapes.__getitem__, shapes)), shapes
        )
        return None

    @staticmethod
    def survey(cells: Cells) -> _Invalid | None:
        """Note a text that has the shape of a duration and is none, such as the ratio 30:70."""
        shapes = cells.shapes[0]
        if cells.values is None or not any(isinstance(s, str) and _fits(s) for s in shapes):
            return None
        fits = np.array([_fits(shape) for shape in cells.values.shapes])[cells.values.shape_codes]
        invalid = fits & np.isnan(Duration().read_values(cells, cells.values))
        return _Invalid() if invalid[cells.used].any() else None

    def read_array(self, cells: Cells) -> Array:
        """Return the seconds of NumPy's durations."""
        return cells.array / np.timedelta64(1, "s")

    def read_values(self, cells: Cells, values: Values) -> Array:
        """Return the seconds of each distinct value, or NaN where it has none."""
        found = [isinstance(shape, str) and duration_layout(shape) for shape in values.shapes]
        codes = values.shape_codes[: len(values.texts)]
        fields = layouts.fields_of(
            values.plain_texts, codes, [own or layouts.UNREAD for own in found]
        )
        others = np.array([self.read_value(value) for value in values.objects], float)
        return np.concatenate([layouts.seconds_of(fields[layouts.DAY], fields), others])

    def read_value(self, value: Any) -> float | None:
        """Return the seconds of one Python value that is no text."""
        if value is None:
            return np.nan
        return duration_seconds(value) if form_of(value) is Form.DURATION else None

    def describe(self) -> str:
        """Say how the column is read."""
        return f"durations, in seconds{self.describe_strays()}"


class _Invalid:
    def merge(self, other: _Invalid) -> _Invalid:
        return self


def _fits(shape: Shape) -> bool:
    if isinstance(shape, Form):
        return shape is Form.DURATION
    return (":" in shape or "day" in shape.lower()) and duration_layout(shape) is not None


def _shapes(survey: ColumnSurvey) -> list[Shape]:
    return list(filter(_fits, survey.shapes))
