"""Dask collections as lists of lazy partitions, and trees of tasks over such lists."""

from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np

from fastfc.predictor.lazy import whole_rows

_FAN_IN = 8


def require_collection(X: Any, instead: str) -> None:
    """Raise unless `X` is a Dask array or frame."""
    if not dask.is_dask_collection(X) or not hasattr(X, "to_delayed"):
        raise TypeError(f"X must be a Dask array or frame; for a {type(X).__name__}, use {instead}")


def partitions(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, prefix: str = ""
) -> list[tuple[Any, ...]]:
    """Return the lazy `(X, y, sample_weight, groups)` of each partition."""
    columns: list[list[Any]] = []
    for name, data in {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}.items():
        if name not in ("X", "y") and data is None:
            columns.append([None] * len(columns[0]))
            continue
        if isinstance(X, dask.array.Array) and isinstance(data, (dask.array.Array, np.ndarray)):
            data = whole_rows(dask.array.asarray(data))
            rows, expected = data.shape[0], X.shape[0]  # NaN while unknown
            if abs(rows - expected) > 0:
                raise ValueError(f"{prefix}{name} has {rows:,} rows, but X has {expected:,}")
            data = data.rechunk({0: X.chunks[0]}) if rows == expected else data
        if not hasattr(data, "to_delayed"):
            raise TypeError(f"{prefix}{name} must be a Dask collection, not {type(data).__name__}")
        # Optimized apart, columns of one frame would be read twice, and even be cut differently.
        columns.append(list(np.ravel(data.to_delayed(optimize_graph=False))))
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(
                f"{prefix}{name} has {len(columns[-1])} partitions, but X has {len(columns[0])}: "
                "they must hold the same rows in the same partitions"
            )
    return list(zip(*columns, strict=True))


def narrow(items: list[Any], combine: Callable[[list[Any]], Any]) -> list[Any]:
    """Combine items in a tree, until one task can take all that are left."""
    while len(items) > _FAN_IN:
        items = [combine(items[at : at + _FAN_IN]) for at in range(0, len(items), _FAN_IN)]
    return items
