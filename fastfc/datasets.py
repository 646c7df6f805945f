"""Two small problems to learn from, and a reader for IDX files such as Fashion-MNIST's."""

import gzip
import math
import os
import struct
import zlib
from io import BufferedIOBase

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array

__all__ = ["read_idx", "rings", "threshold"]

_IDX_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_DIMENSIONS = 32
_PIECE = 1 << 18  # bytes read at a time, few enough to stay in the cache


def rings(rows: int = 1000, seed: int = 0) -> tuple[Array, Array]:
    """Return points of shape (rows, 2) and their classes: 0 in a blob, 1 in a ring around it.

    Class `c` lies at a radius of `50 c + U(0, 10)`, and each coordinate then gains `U(0, 30)`.
    """
    rows = checks.integer("rows", rows)
    random = np.random.default_rng(checks.integer("seed", seed, 0, math.inf))
    y = random.integers(2, size=rows)
    radius = 50 * y + random.uniform(0, 10, rows)
    angle = random.uniform(0, 2 * np.pi, rows)
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return X + random.uniform(0, 30, X.shape), y


def threshold(rows: int = 100, seed: int = 0, *, noise: float = 0.0) -> tuple[Array, Array]:
    """Return a column of even steps from -50 to 50, and their classes: 1 above zero, else 0.

    With `noise`, each row has a threshold of its own, drawn from N(0, noise^2) by the seed.
    """
    x = np.linspace(-50, 50, checks.integer("rows", rows))
    random = np.random.default_rng(checks.integer("seed", seed, 0, math.inf))
    y = x > random.normal(0, checks.number("noise", noise), len(x))
    return x[:, None], y.astype(np.int64)


def read_idx(path: str | os.PathLike[str], *, max_bytes: int = 8 << 30) -> Array:
    """Return the array in an IDX file, plain or gzipped, with the file's shape and type.

    A damaged file raises `ValueError`, as does an array of over `max_bytes` (8 GiB) or over 32
    dimensions. Memory follows the data that are really there, whatever the header claims.
    """
    path, max_bytes = os.fspath(path), checks.integer("max_bytes", max_bytes)
    with open(path, "rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        try:
            return _read_array(stream, max_bytes)
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            cause = str(error)  # the error itself would keep the data in memory, in a cycle
            if not isinstance(error, ValueError):
                cause = f"its gzip is damaged ({cause})"
            raise ValueError(f"cannot read {path!r} as IDX: {cause}") from None


def _read_array(stream: BufferedIOBase, max_bytes: int) -> Array:
    zeros, code, dimensions = struct.unpack(">HBB", _take(stream, 4, "its header"))
    if zeros or code not in _IDX_TYPES:
        raise ValueError("it does not begin with two zero bytes and a known type code")
    if not 1 <= dimensions <= _MAX_DIMENSIONS:
        raise ValueError(f"it has {dimensions} dimensions, not 1 to {_MAX_DIMENSIONS}")
    shape = struct.unpack(f">{dimensions}I", _take(stream, 4 * dimensions, "its shape"))
    dtype = np.dtype(_IDX_TYPES[code])
    # An empty array has to pass too: NumPy cannot shape one whose other sides overflow.
    if math.prod(filter(None, shape)) * dtype.itemsize > max_bytes:
        raise ValueError(f"the shape {shape} is over the limit of max_bytes={max_bytes:,}")
    data = _take(stream, math.prod(shape) * dtype.itemsize, f"the shape {shape}")
    if stream.read(1):  # reaching the end also makes gzip compare its checksum
        raise ValueError(f"it holds more data than the shape {shape} needs")
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder())


def _take(stream: BufferedIOBase, size: int, purpose: str) -> bytearray:
    """Read `size` bytes into a buffer that grows only as they arrive."""
    data = bytearray()
    while piece := stream.read(min(size - len(data), _PIECE)):
        data += piece
    if len(data) < size:
        raise ValueError(f"it ends after {len(data):,} of the {size:,} bytes for {purpose}")
    return data
