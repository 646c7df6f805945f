"""Record what NumPy code does to a matrix of rows, so that an export can do the same.

Traceable code uses the functions in `ELEMENTWISE` and `_FUNCTIONS` and the methods of `Tracer`.
Its constants are scalars, or vectors with one entry for each column. It never assigns into an
array, and never branches on a value.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

ELEMENTWISE = frozenset(
    {"add", "subtract", "multiply", "divide", "fmod", "negative", "absolute", "sign"}
    | {"exp", "log", "sqrt", "tanh", "maximum", "minimum", "isnan"}
    | {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
    | {"bitwise_and", "bitwise_or", "invert"}
    | {"cast", "clip", "where", "take", "searchsorted"}  # these are no ufuncs in NumPy
)
REDUCTIONS = frozenset({"sum", "max", "argmax"})

_serials = count()


@dataclass(frozen=True, eq=False)
class Node:
    """One operation, and the (rows, width) matrix that it gives.

    An operand is a node or a constant, already of the type that the operation works in. Besides
    `ELEMENTWISE`, whose `take` and `searchsorted` have a `table`, the kinds are:

    - `input`;
    - `columns`, at the `positions`, and `concatenate`;
    - `REDUCTIONS`, each over runs of neighbouring columns, and `sort` and `softmax` over the row;
    - `matmul`, by a `matrix`;
    - `layer` and `members`, which `program` describes.
    """

    kind: str
    operands: tuple[Node | np.ndarray, ...]
    dtype: np.dtype
    width: int
    attributes: dict[str, Any] = field(default_factory=dict)
    origin: str = ""  # the class or the function whose code was traced
    serial: int = field(default_factory=lambda: next(_serials))  # operands come first in this order

    @property
    def sources(self) -> list[Node]:
        """The operands that are not constants."""
        return [operand for operand in self.operands if isinstance(operand, Node)]


def record(
    kind: str, operands: Sequence[Any], dtype: DTypeLike, width: int, **attributes: Any
) -> Tracer:
    """Return the result of a new operation on tracers and constants."""
    nodes = tuple(x.node if isinstance(x, Tracer) else x for x in operands)
    # One type serves for all integers: ONNX has few operators for the others.
    dtype = np.dtype(np.int64 if np.dtype(dtype).kind in "iu" else dtype)
    return Tracer(Node(kind, nodes, dtype, width, attributes, _origin()))


def _origin() -> str:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, NDArrayOperatorsMixin.__module__):
        frame = frame.f_back
    return frame.f_code.co_qualname.partition(".")[0] if frame else ""


class Tracer(NDArrayOperatorsMixin):
    """Stands in for an array of shape (rows, width), whatever the number of rows."""

    ndim = 2

    def __init__(self, node: Node) -> None:
        self.node = node
        self.dtype = node.dtype
        self.width = node.width
        self.shape = (-1, node.width)

    def __array__(self, *arguments: Any, **options: Any) -> np.ndarray:
        raise TypeError("a traced array has no values")

    def __bool__(self) -> bool:
        raise TypeError("traced code cannot branch on a value")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc in _FUNCTIONS:
            return _FUNCTIONS[ufunc](*inputs)
        if ufunc.__name__ not in ELEMENTWISE:
            return NotImplemented
        result = ufunc(*map(_no_rows, inputs))
        dtype = np.result_type(*map(_no_rows, inputs)) if result.dtype == bool else result.dtype
        operands = [_as_type(x, dtype) for x in inputs]
        return record(ufunc.__name__, operands, result.dtype, result.shape[1])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](*arguments, **options)

    def __getitem__(self, key: tuple[slice, Any]) -> Tracer:
        """Select columns. A single position gives a matrix of one column."""
        if not isinstance(key, tuple) or key[0] != slice(None):
            raise TypeError("traced code can select columns, but not rows")
        every = np.arange(self.width, dtype=np.int64)
        positions = every[key[1]].reshape(-1)
        if np.array_equal(positions, every):
            return self
        if self.node.kind == "columns":
            return Tracer(self.node.sources[0])[:, self.node.attributes["positions"][positions]]
        return record("columns", [self], self.dtype, len(positions), positions=positions)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Tracer:
        """Convert to another type."""
        converted = record("cast", [self], dtype, self.width)
        return self if converted.dtype == self.dtype else converted

    def reshape(self, rows: int, runs: int, length: int) -> Runs:
        """Cut each row into runs of neighbouring columns, which must then be reduced."""
        if rows != -1 or runs * length != self.width:
            raise ValueError(f"cannot reshape {self.shape} into {(rows, runs, length)}")
        return Runs(self, runs, length)

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        """Return the sum of each row."""
        return self._whole_row(axis, keepdims).sum(axis=2)

    def max(self, axis: int, keepdims: bool = False) -> Any:
        """Return the largest value in each row."""
        return self._whole_row(axis, keepdims).reduce("max", 2, self.dtype)

    def argmax(self, axis: int, keepdims: bool = False) -> Any:
        """Return the first position of the largest value in each row."""
        return self._whole_row(axis, keepdims).reduce("argmax", 2, np.int64)

    def _whole_row(self, axis: int, keepdims: bool) -> Runs:
        if axis != 1 or not keepdims:
            raise TypeError("traced code reduces with axis=1 and keepdims=True")
        return Runs(self, 1, self.width)


@dataclass(frozen=True)
class Runs:
    """A traced array of shape (rows, runs, length)."""

    flat: Tracer
    runs: int
    length: int

    def sum(self, axis: int) -> Any:
        """Add along the second or the third axis."""
        return self.reduce("sum", axis, np.int64 if self.flat.dtype == bool else self.flat.dtype)

    def reduce(self, kind: str, axis: int, dtype: DTypeLike) -> Any:
        """Apply one of `REDUCTIONS` along the second or the third axis."""
        positions = np.arange(self.flat.width).reshape(self.runs, self.length)
        positions = {1: positions.T, 2: positions}[axis]
        width, length = positions.shape
        x = self.flat[:, positions]
        if kind == "sum":
            x = x.astype(dtype)
        if length == 0:
            return np.zeros(width, dtype)
        return x if length == 1 and kind != "argmax" else record(kind, [x], dtype, width)


def _no_rows(x: Any) -> Any:
    """Return an empty stand-in, on which NumPy itself works out a result's type and width."""
    return np.empty((0, x.width), x.dtype) if isinstance(x, Tracer) else x


def _as_type(x: Any, dtype: np.dtype) -> Any:
    dtype = np.dtype(np.int64) if dtype.kind in "iu" else dtype
    return x.astype(dtype) if isinstance(x, Tracer) else np.asarray(x, dtype)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Tracer:
    result = np.where(*map(_no_rows, (condition, chosen, otherwise)))
    choices = [_as_type(x, result.dtype) for x in (chosen, otherwise)]
    operands = [_as_type(condition, np.dtype(bool)), *choices]
    return record("where", operands, result.dtype, result.shape[1])


def _clip(x: Tracer, low: Any, high: Any) -> Tracer:
    result = np.clip(*map(_no_rows, (x, low, high)))
    operands = [_as_type(operand, result.dtype) for operand in (x, low, high)]
    return record("clip", operands, result.dtype, result.shape[1])


def _remainder(x: Any, period: np.ndarray) -> Any:
    """Return `x % period` for a positive period. C and ONNX give the sign of `x` instead."""
    rest = np.fmod(x, period)
    return np.where(rest < 0, rest + period, rest)


def _matmul(x: Tracer, matrix: np.ndarray) -> Any:
    result = _no_rows(x) @ matrix
    if not x.width:
        return np.zeros(result.shape[1], result.dtype)
    x, matrix = _as_type(x, result.dtype), _as_type(matrix, result.dtype)
    return record("matmul", [x], result.dtype, result.shape[1], matrix=matrix)


def _concatenate(blocks: Sequence[Tracer], axis: int) -> Tracer:
    result = np.concatenate([_no_rows(block) for block in blocks], axis=axis)
    filled = [block.astype(result.dtype) for block in blocks if block.width]
    if len(filled) == 1:
        return filled[0]
    return record("concatenate", filled, result.dtype, result.shape[1])


def _sort(x: Tracer, axis: int) -> Tracer:
    if axis != 1:
        raise TypeError("traced code sorts with axis=1")
    return record("sort", [x], x.dtype, x.width) if x.width > 1 else x


def _take(tables: np.ndarray, positions: Tracer, axis: int) -> Tracer:
    """Look positions up in a table. `np.take` would never hand them to a tracer."""
    if axis != 1 or len(tables) != 1:
        raise TypeError("traced code takes from a table of one row, with axis=1")
    table = _as_type(tables[0], tables.dtype)
    return record("take", [positions], table.dtype, positions.width, table=table)


def _searchsorted(table: Any, x: Tracer, side: str = "left") -> Tracer:
    dtype = np.result_type(np.asarray(table), x.dtype)
    table = _as_type(table, dtype)
    return record("searchsorted", [x.astype(dtype)], np.int64, x.width, table=table, side=side)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.remainder: _remainder,
    np.matmul: _matmul,
    np.concatenate: _concatenate,
    np.sort: _sort,
    np.take_along_axis: _take,
    np.searchsorted: _searchsorted,
}
