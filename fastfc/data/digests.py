"""Hashes that recognise the same rows and options again."""

from typing import Any

import numpy as np

from fastfc._matrices import MixedRows, is_sparse


def digest(*values: Any) -> str:
    """Return a hash of every byte of matrices and arrays, and of the `repr` of other values."""
    from xxhash import xxh3_128

    hashed = xxh3_128()
    for value in values:
        for part in _parts(value):
            if isinstance(part, np.ndarray):
                hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
            else:
                hashed.update(ascii(part).encode())
    return hashed.hexdigest()


def _parts(value: Any) -> list[Any]:
    if isinstance(value, MixedRows):
        return [value.dense, value.starts, value.indices, value.values]
    if is_sparse(value):  # SciPy picks the type of its indices by itself
        return [value.indptr.astype(np.int64), value.indices.astype(np.int64), value.data]
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        return [value.tolist()]
    return [value]
