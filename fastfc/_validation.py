"""Checks of arguments, with errors that name the argument and the first offending row."""

import math
import operator
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastfc._matrices import is_sparse
from fastfc._typing import Array, Matrix

CHUNK = 1 << 20  # values to convert or scan at a time


class DivergenceError(ValueError):
    """Training blew up. The network keeps the weights that it had before the call."""


def choice(name: str, value: str, allowed: Collection[str]) -> str:
    """Return `value`, which must be one of `allowed`."""
    if isinstance(value, str) and value in allowed:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def flag(name: str, value: Any) -> bool:
    """Return `value`, which must be True or False."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: Any, low: int = 1, high: float = 2**62) -> int:
    """Return `value`, which must be an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not low <= value <= high:
        bound = f"at least {low}" if value < low else f"at most {high:,}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return operator.index(value)


def number(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """Return `value`, which must be a real number in [0, below), and not 0 if `positive`."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < below or (positive and value == 0):
        low = "above 0" if positive else "at least 0"
        high = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {low} and {high}, not {value}")
    return float(value)


def float_type(dtype: DTypeLike) -> np.dtype:
    """Return `dtype`, which must be float64 or float32."""
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    return np.dtype(choice("dtype", name, ("float64", "float32")))


def numbers(name: str, values: ArrayLike) -> Array:
    """Return `values` as an array of real numbers, in their own type and layout."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def is_plain(array: Array, dtype: DTypeLike) -> bool:
    """Tell whether the kernels can read `array` as it is."""
    return array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned


def contiguous(array: Array, dtype: DTypeLike) -> Array:
    """Return `array` as the kernels read it, copying only if it is in another form."""
    if is_plain(array, dtype):
        return array
    with np.errstate(over="ignore"):  # what overflows is reported as not finite
        return array.astype(dtype, order="C")


def inputs(X: Any, width: int, dtype: DTypeLike, name: str = "X") -> Matrix:
    """Return `X` as rows of `width` numbers. Dense rows keep their type and layout."""
    X = X if is_sparse(X) else numbers(name, X)
    if X.ndim != 2 or X.shape[1] != width:
        raise ValueError(f"{name} must have shape (rows, {width}), not {X.shape}")
    if X.shape[0] == 0:
        raise ValueError(f"{name} has no rows")
    return canonical_csr(name, X, dtype) if is_sparse(X) else X


def canonical_csr(name: str, X: Any, dtype: DTypeLike) -> Matrix:
    """Return sparse `X` as CSR, with its indices in range, sorted and not repeated."""
    from scipy.sparse import csr_array

    X = X if hasattr(X, "indptr") else X.tocsr()
    parts = contiguous(numbers(name, X.data), dtype), X.indices, X.indptr
    try:  # before any conversion, in which SciPy takes the indices on trust
        X = type(X)(parts, shape=X.shape)  # a view: SciPy's checks write to the object
        X.check_format(full_check=True)
        if X.nnz == 0 and X.indptr.any():
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    X = X if isinstance(X, csr_array) else csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def targets(Y: ArrayLike, shape: tuple[int, int], dtype: DTypeLike, name: str = "Y") -> Array:
    """Return `Y` as finite, contiguous rows. A single output may be given flat."""
    array = numbers(name, Y)
    if shape[1] == 1 and array.shape in ((shape[0],), (1, shape[0])):
        array = array.reshape(shape)
    if array.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape}, a row for each row of X and a column for each "
            f"output, not {array.shape}"
        )
    array = contiguous(array, dtype)
    finite(name, array, dtype)
    return array


def sample_weights(values: ArrayLike, rows: int, name: str = "sample_weight") -> Array:
    """Return one finite, non-negative weight for each row, at least one of them above zero."""
    weights = numbers(name, values)
    if weights.shape not in ((rows,), (rows, 1), (1, rows)):
        raise ValueError(f"{name} must have one value for each of {rows} rows, not {weights.shape}")
    weights = contiguous(weights.reshape(rows), np.float64)
    every_row(name, np.isfinite(weights) & (weights >= 0), "be finite and not negative")
    if not weights.any():
        raise ValueError(f"{name} is zero for every row")
    return weights


def arrays(name: str, values: Any, shapes: Sequence[tuple]) -> list[Array]:
    """Return `values` as one array of numbers for each of `shapes`."""
    if not hasattr(values, "__len__"):
        raise TypeError(f"{name} must be a list with an array for each layer, not {values!r}")
    if len(values) != len(shapes):
        raise ValueError(f"{name} must have {len(shapes)} arrays, one a layer, not {len(values)}")
    result = [numbers(f"{name}[{layer}]", value) for layer, value in enumerate(values)]
    for layer, (array, shape) in enumerate(zip(result, shapes, strict=True)):
        if array.shape != shape:
            raise ValueError(f"{name}[{layer}] must have shape {shape}, not {array.shape}")
    return result


def every_row(name: str, good: Array, rule: str) -> None:
    """Raise, naming the first row where `good` is false."""
    if not good.all():
        row = np.unravel_index(good.argmin(), good.shape)[0]
        raise ValueError(f"{name} must {rule}, but row {row} does not")


def finite(name: str, X: Matrix, dtype: DTypeLike) -> None:
    """Raise, naming the first value of `X` that is not finite in `dtype`."""
    if is_sparse(X):
        for at in np.flatnonzero(~np.isfinite(X.data))[:1]:
            row = int(np.searchsorted(X.indptr, at, side="right")) - 1
            _not_finite(name, X.data[at], row, X.indices[at], dtype)
        return
    step = max(1, CHUNK // X.shape[1])
    for start in range(0, len(X), step):
        good = np.isfinite(contiguous(X[start : start + step], dtype))
        if not good.all():
            row, column = divmod(int(good.argmin()), X.shape[1])
            _not_finite(name, X[start + row, column], start + row, column, dtype)


def _not_finite(name: str, value: float, row: int, column: int, dtype: DTypeLike) -> NoReturn:
    raise ValueError(
        f"{name} must be finite in {np.dtype(dtype)}, but row {row}, column {column} is {value}"
    )
