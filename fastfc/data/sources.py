"""Sources of chunks: a collection of them, or a function that starts them afresh."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fastfc.tables.containers import is_frame


def is_source(X: Any) -> bool:
    """Tell a source of chunks from a table."""
    if type(X) is dict or (type(X) is list and X and type(X[0]) is dict):  # quickly, for a record
        return False
    if isinstance(X, (list, tuple)):
        first = X[0] if X else None
        if isinstance(first, tuple) and first:  # a row of values, or a chunk that starts with rows
            return hasattr(first[0], "__len__") and not isinstance(first[0], (str, bytes))
        return is_frame(first) or getattr(first, "ndim", 0) == 2
    if hasattr(X, "__array__") or is_frame(X) or hasattr(X, "shape"):
        return False
    return callable(X) or (isinstance(X, Iterable) and not isinstance(X, (str, Mapping, range)))


def require_source(X: Any, sample_weight: Any, caller: str) -> None:
    """Raise unless `X`, which came without `y`, is a source that brings any weights itself."""
    if not is_source(X):
        raise TypeError(f"{caller} needs y, unless X is a source of (X, y) chunks")
    if sample_weight is not None:
        raise TypeError("with chunks, yield (X, y, sample_weight) in place of sample_weight=")


def inputs_of(source: Any) -> Iterator[tuple[str, Any]]:
    """Yield the rows of each chunk, with or without its targets, after their name for messages."""
    for number, item in enumerate(_start(source)):
        yield f"chunk {number}: X", item[0] if isinstance(item, tuple) else item


def chunks_of(source: Any) -> Iterator[tuple[Any, ...]]:
    """Yield each chunk as `(prefix for messages, X, y)`, and any sample weights and groups."""
    for number, item in enumerate(_start(source)):
        if not isinstance(item, (tuple, list)) or len(item) not in (2, 3, 4):
            raise TypeError(
                f"without y, X must yield (X, y), (X, y, sample_weight) or "
                f"(X, y, sample_weight, groups), but chunk {number} is a {type(item).__name__}"
            )
        yield f"chunk {number}: ", *item


def _start(source: Any) -> Iterator[Any]:
    return iter(source if isinstance(source, Iterable) else source())
