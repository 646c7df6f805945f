"""A spreadsheet's row of totals, which would be learnt as if it were data."""

import math
import re
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from fastfc._typing import Array
from fastfc.tables.cells import Cells
from fastfc.tables.values import Form

_LABEL = re.compile(
    r"\s*(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|合計|合计|итого)\W*", re.I
)
_LEAST_ROWS = 5  # fewer may add up by chance
_COLUMNS_TRIED = 4
_ROUNDING = 1e-5


def refuse_total_row(
    columns: list[Cells], numbers: Iterable[Array], rows: int, argument: str
) -> None:
    """Raise if the last row has two signs of a total: the sum of a column, or a label."""
    if rows < _LEAST_ROWS:
        return
    numbers = chain(numbers, (cells.array for cells in columns if cells.form is Form.NUMBER))
    filled = (array for array in numbers if array.dtype.kind != "b" and not math.isnan(array[-1]))
    sums = [_ends_with_sum(array) for array in islice(filled, _COLUMNS_TRIED)]
    labelled = any(map(_ends_with_label, columns))
    if sum(sums) + labelled >= 2 or (labelled and not sums):
        raise ValueError(
            f"the last row of {argument}, row {rows - 1}, holds the totals of the others: "
            "leave it out of X and y"
        )


def _ends_with_sum(array: Array) -> bool:
    last, rest = float(array[-1]), array[:-1]
    with np.errstate(all="ignore"):
        total = float(rest.sum(dtype=float, where=rest == rest))
    # Rare flags, and small numbers of both signs, add up by chance.
    close = math.isclose(total, last, rel_tol=_ROUNDING)
    return close and last != 0 and not (rest == last).any()


def _ends_with_label(cells: Cells) -> bool:
    if cells.values is None or (code := int(cells.array[-1])) < 0:
        return False
    last = cells.values[code]
    return isinstance(last, str) and bool(_LABEL.fullmatch(last)) and cells.counts[code] == 1
