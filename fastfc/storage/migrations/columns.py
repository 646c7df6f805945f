"""The columns of a version 1 file, as the reader that reads them in the same way."""

from typing import Any

import numpy as np

from fastfc.storage.schema import FLOATS, INTEGERS, TEXT, ListOf, require


def from_version_1(encoding: dict[str, Any]) -> dict[str, Any]:
    """Return the plain form of the reader that is part of a version 1 `encoding`."""
    kinds = ListOf(TEXT).read(encoding["kinds"], "encoding.kinds")
    levels = ListOf(ListOf(TEXT)).read(encoding["levels"], "encoding.levels")
    dates = INTEGERS.read(encoding["phase_column"], "encoding.phase_column").tolist()
    periods = FLOATS.read(encoding["phase_period"], "encoding.phase_period").tolist()
    require(set(kinds) <= {"number", "date", "category"}, "a column has no known kind")
    require(
        len(levels) == kinds.count("category"),
        "encoding.levels does not give levels for each column of categories",
    )
    require(
        len(dates) == len(periods)
        and dates == sorted(dates)
        and all(0 <= j < len(kinds) and kinds[j] == "date" for j in dates),
        "a phase of the encoding has no date column, or no period",
    )
    unread = iter(levels)
    columns = [_column(kind, next(unread) if kind == "category" else []) for kind in kinds]
    for j, period in zip(dates, periods, strict=True):
        columns[j]["periods"].append(period)
    return {"names": encoding["names"], "columns": columns, "sparse": encoding["sparse"]}


def _column(kind: str, levels: list[str]) -> dict[str, Any]:
    """Levels matched exact text, every time was taken in UTC, and durations were numbers."""
    if kind == "category":
        return {"kind": kind, "levels": levels, "aliases": [], "closed": False, "verbatim": True}
    if kind == "number":
        return {"kind": kind, "strays": [], "unit": "", "decimal": "", "takes_durations": True}
    clock = {"zone": "UTC", "transitions": np.empty(0), "offsets": np.zeros(1)}
    return {"kind": kind, "strays": [], "periods": [], "order": "", **clock}
