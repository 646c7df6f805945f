"""What users keep their data in (frames, series, dicts and lists) to NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np


def is_frame(data: Any) -> bool:
    """Tell whether `data` has named columns, without asking a lazy frame to work them out."""
    return hasattr(type(data), "columns")


def named_columns(X: Any, argument: str) -> Any:
    """Return a narwhals frame or a mapping of names to columns, or None if `X` has no names."""
    if isinstance(X, np.ndarray):
        return {name: X[name] for name in X.dtype.names} if X.dtype.names else None
    if isinstance(X, Mapping):
        return X
    if isinstance(X, list | tuple) and X and all(hasattr(row, "get") for row in X):
        keys = dict.fromkeys(key for row in X for key in row.keys())  # noqa: SIM118 (a Series)
        return {key: [row.get(key) for row in X] for key in keys}
    if not is_frame(X):
        return None
    if hasattr(X, "__dask_graph__"):
        raise TypeError(f"{argument} is a Dask frame: compute it, or pass it in chunks")
    import narwhals as nw

    frame = _wrap(X)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"{argument} is a {type(X).__name__}; collect it, or pass it in chunks")
    return frame


def as_array(data: Any, name: str) -> np.ndarray:
    """Convert like `np.asarray`, but keep gaps as gaps, and text and numbers as they are."""
    if type(data) is np.ndarray and data.ndim and data.dtype.kind != "T":
        return data
    if series := _series(data):
        columns = [series_values(each, each.dtype) for each in series]
        return np.column_stack(columns) if is_frame(data) else columns[0]
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        return np.where(data.mask, np.nan if data.dtype.kind in "iuf" else None, data.data)  # type: ignore[arg-type]
    first: Any = data[0] if isinstance(data, list | tuple) and data else None
    nested = isinstance(first, list | tuple)
    text = any(isinstance(value, str) for value in (first if nested else [first]))
    try:
        array = np.asarray(data, object if text else None)  # NumPy pads text to the longest
    except ValueError:
        array = None
    if array is None or (nested and array.ndim == 1):
        raise ValueError(f"{name} has rows of different lengths")
    if array.ndim == 0:
        hint = ": pass the values, not a name or a path" if isinstance(data, str) else ""
        raise TypeError(f"{name} must hold rows of data, not a single {type(data).__name__}{hint}")
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and not isinstance(data, np.ndarray)):
        return np.array(data, dtype=object)
    return array


def has_categories(data: Any) -> bool:
    """Tell whether `data` has a categorical type, which makes it categories whatever its values."""
    return any(is_categorical(series.dtype) for series in _series(data))


def is_categorical(dtype: Any) -> bool:
    """Tell whether a narwhals type is one of categories."""
    import narwhals as nw

    return isinstance(dtype, nw.Categorical | nw.Enum)


def series_values(series: Any, dtype: Any) -> np.ndarray:
    """Return the values of a narwhals series of the given type."""
    polars = series.implementation.is_polars()  # whose text narwhals would pad to the longest
    values = (series.to_native() if polars else series).to_numpy()
    if is_categorical(dtype) and series.null_count():
        # Arrow fills the gaps of a dictionary column with one of its levels.
        values = values.astype(object)
        values[series.is_null().to_numpy()] = None
    return values


def frame_numbers(frame: Any) -> np.ndarray:
    """Return a narwhals frame of numbers in one call: one for each column costs small data more."""
    if frame.implementation.is_pyarrow():  # narwhals would interleave the columns, slowly
        return np.stack([column.to_numpy() for column in frame.to_native().columns]).T
    return frame.to_numpy()


def _series(data: Any) -> list[Any]:
    """Return the columns of a pandas, Polars or Arrow object, and none for anything else."""
    if not hasattr(data, "to_numpy") and not is_frame(data):
        return []
    import narwhals as nw

    wrapped = _wrap(data)
    if isinstance(wrapped, nw.DataFrame):
        return list(wrapped.iter_columns())
    return [wrapped] if isinstance(wrapped, nw.Series) else []


def _wrap(data: Any) -> Any:
    """Return a narwhals frame or series, or else `data` itself."""
    import narwhals as nw

    arrow, pandas = sys.modules.get("pyarrow"), sys.modules.get("pandas")
    if arrow and isinstance(data, arrow.RecordBatch):
        data = arrow.table(data)
    elif arrow and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    elif pandas and isinstance(data, pandas.Categorical | pandas.CategoricalIndex):
        data = pandas.Series(data)
    return nw.from_native(data, allow_series=True, pass_through=True)
