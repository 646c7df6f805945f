"""A user's `y` to an array of labels or of numbers."""

from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._matrices import is_sparse
from fastfc._typing import Array
from fastfc.tables.cells import Cells, array_cells
from fastfc.tables.columns import Duration, Number, survey_column
from fastfc.tables.containers import as_array, frame_columns, is_frame
from fastfc.tables.text.numbers import number_shape
from fastfc.tables.values import Form, Shape

_PRESENT = "be present and finite"


def target_names(y: Any) -> list[str] | None:
    """Return the names of several targets, if they have distinct ones."""
    names = [str(key) for key in frame_columns(y, "y")[0]] if is_frame(y) else []
    return names if len(set(names)) == len(names) > 1 else None


def match_targets(own: list[str] | None, names: list[str] | None, name: str) -> list[int] | slice:
    """Return where each of `names` is among `own`. Without both, targets go by position."""
    if own is None or names is None or own == names:
        return slice(None)
    if set(own) != set(names):
        raise ValueError(f"{name} has the columns {own[:10]}, but they were {names[:10]} before")
    position = {key: j for j, key in enumerate(own)}
    return [position[key] for key in names]


def read_targets(y: Any, rows: int, task: str = "auto", name: str = "y") -> Array:
    """Return `y` flat, or with two or more columns. Labels keep their type."""
    array = y.toarray() if is_sparse(y) else as_array(y, name)
    if array.ndim == 2 and (array.shape[1] == 1 or array.shape == (1, rows)) and rows > 0:
        array = array.reshape(-1) if rows in (len(array), array.size) else array
    if array.ndim > 2 or 0 in array.shape[1:] or len(array) != rows:
        raise ValueError(f"{name} has shape {array.shape}, but X has {rows} rows")
    if array.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers")
    if array.dtype.kind not in "biuf" and array.ndim == 2:
        array = np.column_stack([_read_objects(own, "regression", name) for own in array.T])
    elif array.dtype.kind not in "biuf":
        array = _read_objects(array, task, name)
    if array.dtype.kind == "f":
        checks.every_row(name, np.isfinite(array), _PRESENT)
    return array


def read_quantities(cells: Cells) -> Array | None:
    """Read targets as a column of X is read. Return None unless they are numbers or durations."""
    survey = survey_column(cells)
    survey.label, survey.rows = cells.label, len(cells)
    column = Duration.settle(survey, True) or Number.settle(survey, True)
    return None if column is None else column.read(cells)


def is_number(shape: Shape) -> bool:
    """Tell whether the values of a shape are numbers, however they are written."""
    return shape is Form.NUMBER if isinstance(shape, Form) else number_shape(shape) is not None


def _read_objects(array: Array, task: str, name: str) -> Array:
    cells, values = array_cells(name, array).coded()
    checks.every_row(name, cells.array >= 0, _PRESENT)
    objects = [] if len(values.texts) else values.objects
    if objects and all(isinstance(own, (int, float, np.integer, np.floating)) for own in objects):
        return np.array(array.tolist()) if array.dtype == object else array
    decimal = objects and all(type(own).__name__ == "Decimal" for own in objects)
    if task == "classification" or (task == "auto" and not decimal) or not len(array):
        return array
    numbers = read_quantities(cells)
    if numbers is None:  # codes such as "007", or too much that is no number
        readable = np.array(list(map(is_number, values.shapes)))[values.shape_codes]
        numbers = (
            Number().read(cells) if readable.all() else np.where(readable, 0, np.nan)[cells.array]
        )
    for row in np.flatnonzero(np.isnan(numbers))[:1]:
        raise ValueError(
            f"{name} must hold numbers for regression or several targets, "
            f"but row {row} is {values[cells.array[row]]!r:.80}"
        )
    return numbers
