"""What users keep their data in (frames, series, dicts and lists) to cells and NumPy arrays.

pandas, Polars and Arrow are never imported here: whoever holds their objects has done that.
"""

import sys
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.tables import zones
from fastfc.tables.cells import Cells, array_cells, object_cells
from fastfc.tables.native._cells import factorize_arrow
from fastfc.tables.values import Values

_EXACT_INTEGERS = 2**53  # float64 holds every integer up to this
_ARROW_TEXT = ("string", "large_string", "string_view")


def is_frame(data: Any) -> bool:
    """Tell whether `data` has named columns, without asking a lazy frame to work them out."""
    return hasattr(type(data), "columns")


def is_from(data: Any, library: str, *classes: str) -> bool:
    """Tell whether `data` is of one of a library's classes."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, attrgetter(*classes)(module))


def named_columns(X: Any, argument: str) -> tuple[list[Any], list[Any]] | None:
    """Return the keys and the columns of a frame, a dict or records, or else None."""
    if isinstance(X, np.ndarray):
        return (list(X.dtype.names), [X[name] for name in X.dtype.names]) if X.dtype.names else None
    if isinstance(X, Mapping):
        return list(X), list(X.values())
    if isinstance(X, (list, tuple)) and X and all(hasattr(row, "get") for row in X):
        keys = list(dict.fromkeys(key for row in X for key in row.keys()))  # noqa: SIM118 (a Series)
        return keys, [Objects([row.get(key) for row in X]) for key in keys]
    return frame_columns(X, argument) if is_frame(X) else None


class Objects(list[Any]):
    """A column of Python values that NumPy is not to make an array of."""


def frame_columns(frame: Any, argument: str) -> tuple[list[Any], list[Any]]:
    """Return the keys and the columns of a frame, in its library's own types."""
    if is_from(frame, "pandas", "DataFrame"):
        # The public ways make a Series of each column, which costs thirty times as much.
        return frame.columns.tolist(), list(frame._iter_column_arrays())
    if is_from(frame, "polars", "DataFrame"):
        return frame.columns, frame.get_columns()
    if is_from(frame, "pyarrow", "Table", "RecordBatch"):
        return frame.schema.names, frame.columns
    if hasattr(frame, "__dask_graph__"):
        raise TypeError(f"{argument} is a Dask frame: compute it, or pass it in chunks")
    import narwhals as nw

    other = nw.from_native(frame, pass_through=True)
    if not isinstance(other, nw.DataFrame):
        raise TypeError(f"{argument} is a {type(frame).__name__}; collect it, or pass it in chunks")
    return frame_columns(other.to_pandas(), argument)


def column_cells(label: str, column: Any) -> Cells:
    """Return the cells of one column, from any library."""
    if type(column) is np.ndarray and column.ndim:
        return array_cells(label, column)
    if type(column) is list or type(column) is Objects:
        return object_cells(label, list(column))
    cells = _series_cells(label, column)
    return array_cells(label, as_array(column, label)) if cells is None else cells


def as_array(data: Any, name: str) -> Array:
    """Convert like `np.asarray`, but keep gaps as gaps, and text and numbers as they are."""
    if type(data) is np.ndarray and data.ndim and data.dtype.kind != "T":
        return data
    if is_frame(data):
        columns = frame_columns(data, name)[1]
        arrays = [as_array(column, name) for column in columns]
        return np.column_stack(arrays) if arrays else np.empty((len(data), 0))
    if is_from(data, "pandas", "Series") and isinstance(data.dtype, np.dtype):
        return data.to_numpy()
    if (cells := _series_cells(name, data)) is not None:
        return cells.to_array()
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        return np.where(data.mask, np.nan if data.dtype.kind in "iuf" else None, data.data)  # type: ignore[arg-type]
    first: Any = data[0] if isinstance(data, (list, tuple)) and data else None
    nested = isinstance(first, (list, tuple))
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
    columns: Iterable[Any] = frame_columns(data, "y")[1] if is_frame(data) else [data]
    dtypes = (getattr(column, "dtype", getattr(column, "type", None)) for column in columns)
    return any(
        is_from(dtype, "pandas", "CategoricalDtype")
        or is_from(dtype, "polars", "Categorical", "Enum")
        or is_from(getattr(dtype, "pyarrow_dtype", dtype), "pyarrow", "DictionaryType")
        for dtype in dtypes
        if not isinstance(dtype, np.dtype)
    )


def python_values(column: Any) -> Any:
    """Return a short column of a pandas or Arrow frame as a list, or else as it is."""
    if type(column) is np.ndarray:
        return column
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return column.__arrow_array__().to_pylist()
    if hasattr(column, "codes"):
        levels = column.dtype.categories.array
        return [levels[code] if code >= 0 else None for code in column.codes.tolist()]
    return [column[row] for row in range(len(column))]


def _series_cells(label: str, series: Any) -> Cells | None:
    """Return the cells of a pandas, Polars or Arrow column, and None for anything else."""
    if is_from(series, "pandas", "Series", "Index"):
        return _pandas_cells(label, series.array)
    if is_from(series, "pandas.api.extensions", "ExtensionArray"):
        return _pandas_cells(label, series)
    if is_from(series, "polars", "Series"):
        return _polars_cells(label, series)
    if is_from(series, "pyarrow", "ChunkedArray"):
        return _arrow_cells(label, series)
    if is_from(series, "pyarrow", "Array"):
        return _arrow_cells(label, sys.modules["pyarrow"].chunked_array([series]))
    return None


def _pandas_cells(label: str, array: Any) -> Cells:
    dtype = array.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return _arrow_cells(label, array.__arrow_array__())
    if is_from(array, "pandas", "Categorical"):
        return _pandas_cells(label, dtype.categories.array).as_categories(array.codes)
    if (zone := getattr(dtype, "tz", None)) is not None and (name := zones.name_of(zone)):
        return Cells(label, array.tz_convert(None).to_numpy(), zone=name)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype") and not array.isna().any():
        return Cells(label, array.to_numpy(dtype.numpy_dtype))
    if dtype.kind in "iuf":
        return _with_gaps(label, array.to_numpy(float, na_value=np.nan), array.tolist)
    return array_cells(label, np.asarray(array))


def _polars_cells(label: str, series: Any) -> Cells:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype == polars.String:
        return _text_cells(label, series)
    if isinstance(dtype, (polars.Categorical, polars.Enum)):
        return _text_cells(label, series.cast(polars.String)).as_categories()
    if isinstance(dtype, polars.Datetime):
        return Cells(label, series.to_numpy(), zone=dtype.time_zone or "")
    if dtype.is_integer() and (series.null_count() or "128" in str(dtype)):
        return _with_gaps(label, series.cast(polars.Float64).to_numpy(), series.to_list)
    if isinstance(dtype, polars.Struct):
        raise TypeError(f"{label} must hold one plain value in each row: unnest its fields")
    return array_cells(label, series.to_numpy())


def _arrow_cells(label: str, chunks: Any) -> Cells:
    arrow, kind = sys.modules["pyarrow"], chunks.type
    numeric = arrow.types.is_floating(kind) or arrow.types.is_integer(kind)
    if numeric and chunks.num_chunks and not chunks.null_count:  # `to_numpy` would import pandas
        parts = list(map(np.from_dlpack, chunks.chunks))
        return Cells(label, parts[0] if len(parts) == 1 else np.concatenate(parts))
    if str(kind) in _ARROW_TEXT:
        return _text_cells(label, chunks)
    if arrow.types.is_dictionary(kind):
        if str(kind.value_type) == "string_view":  # which Arrow cannot yet join across chunks
            chunks = chunks.cast(arrow.dictionary(kind.index_type, arrow.large_string()))
        whole = chunks.combine_chunks()
        codes = whole.indices.cast(arrow.int64()).fill_null(-1).to_numpy()
        return _arrow_cells(label, arrow.chunked_array([whole.dictionary])).as_categories(codes)
    if arrow.types.is_timestamp(kind):
        return Cells(label, chunks.to_numpy(), zone=kind.tz or "")
    if arrow.types.is_integer(kind) and chunks.null_count:
        return _with_gaps(label, chunks.to_numpy(), chunks.to_pylist)
    return array_cells(label, chunks.to_numpy())


def _text_cells(label: str, column: Any) -> Cells:
    texts, codes = factorize_arrow(column)
    return Cells(label, codes, Values(texts))


def _with_gaps(label: str, floats: Array, to_list: Any) -> Cells:
    """Return numbers as floats with NaN, unless that would run large identifiers together."""
    exact = not (np.abs(floats) >= _EXACT_INTEGERS).any()
    return Cells(label, floats) if exact else object_cells(label, to_list())
