"""The container: an uncompressed zip of one JSON description and a few flat NumPy arrays.

All arrays of one type lie end to end in one *pool*, and the description says where. So a file
has at most five members, however many networks it holds.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

FORMAT, VERSION = "fastfc", 1
DESCRIPTION = "description.json"
MAX_FILE_BYTES = 64 << 30
MAX_DESCRIPTION_BYTES = 1 << 30

_POOLS: dict[str, np.dtype] = {
    "float64": np.dtype("<f8"),
    "float32": np.dtype("<f4"),
    "int64": np.dtype("<i8"),
    "uint8": np.dtype("u1"),
}
_POOL_NAMES = {np.dtype(pool): pool for pool in _POOLS}
_HEADER_BYTES = 128
_PIECE = 1 << 19  # bytes at a time: the checksum finds them in the cache, and Ctrl-C is heard


class Writer:
    """Collects arrays, and then writes them beside the description that refers to them."""

    def __init__(self) -> None:
        self.arrays: dict[str, list[np.ndarray]] = {pool: [] for pool in _POOLS}
        self.counts = dict.fromkeys(_POOLS, 0)

    def put(self, *arrays: np.ndarray) -> dict[str, Any]:
        """Add an array to its pool, or several as one flat array, and return the reference."""
        pool = _POOL_NAMES[arrays[0].dtype]
        start, size = self.counts[pool], sum(array.size for array in arrays)
        self.arrays[pool] += arrays
        self.counts[pool] += size
        shape = arrays[0].shape if len(arrays) == 1 else [size]
        return {"pool": pool, "start": start, "shape": shape}

    def write(self, file: BinaryIO, description: dict[str, Any]) -> None:
        """Write the archive. The same model always gives the same bytes."""
        whole = {"format": FORMAT, "version": VERSION, **description}
        text = json.dumps(whole, allow_nan=False, separators=(",", ":")).encode()
        sizes = {pool: count * _POOLS[pool].itemsize for pool, count in self.counts.items()}
        _check_size("the description", len(text), MAX_DESCRIPTION_BYTES)
        _check_size("the file", len(text) + sum(sizes.values()) + 4096, MAX_FILE_BYTES)
        zipped = zipfile.ZipFile(file, "w")
        try:
            zipped.writestr(zipfile.ZipInfo(DESCRIPTION), text)
            for pool in filter(self.arrays.get, _POOLS):
                entry = zipfile.ZipInfo(f"{pool}.npy")
                entry.file_size = _HEADER_BYTES + sizes[pool]  # decides whether zip64 is needed
                with zipped.open(entry, "w") as member:
                    member.write(_header(pool, self.counts[pool]))
                    for piece in _pieces(self.arrays[pool]):
                        member.write(piece.astype(_POOLS[pool], copy=False).data)
        except BaseException:
            with suppress(ValueError):  # its complaint of an open member would hide a Ctrl-C
                zipped.close()
            raise
        zipped.close()


class Reader:
    """Hands out arrays from the pools, and never more values than the file holds."""

    def __init__(self, pools: dict[str, np.ndarray]) -> None:
        self.pools = pools
        self.left = {pool: len(values) for pool, values in pools.items()}

    def take(self, reference: Any) -> np.ndarray:
        """Return a view of the array that a reference names."""
        try:
            pool, start, shape = reference["pool"], reference["start"], reference["shape"]
            if 1 <= len(shape) <= 2 and all(type(n) is int and n >= 0 for n in (start, *shape)):
                size = math.prod(shape)
                self.left[pool] -= size
                if self.left[pool] >= 0:
                    return self.pools[pool][start : start + size].reshape(shape)
        except (KeyError, TypeError, ValueError):
            pass
        raise ValueError(f"the file does not hold the array {reference!r:.200}")


def read(file: BinaryIO) -> tuple[dict[str, Any], Reader]:
    """Return the description in an archive, without its format and version, and the arrays."""
    size = os.fstat(file.fileno()).st_size
    _check_size("the file", size, MAX_FILE_BYTES)
    if file.read(4) != b"PK\x03\x04":
        raise ValueError("it is not a fastfc model file" if size else "it is empty")
    try:
        with zipfile.ZipFile(file) as zipped:
            entries = {entry.filename: entry for entry in zipped.infolist()}
            if DESCRIPTION not in entries:
                raise ValueError(f"it is not a fastfc model file: the zip has no {DESCRIPTION}")
            _check_size("the description", entries[DESCRIPTION].file_size, MAX_DESCRIPTION_BYTES)
            description = _parse(_member(zipped, entries[DESCRIPTION], size).tobytes())
            pools = {
                pool: _values(pool, _member(zipped, entries[f"{pool}.npy"], size))
                for pool in _POOLS
                if f"{pool}.npy" in entries
            }
    except (zipfile.BadZipFile, EOFError, NotImplementedError, UnicodeError) as error:
        raise ValueError(f"it is damaged or cut short ({error})") from None
    return description, Reader(pools)


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"{what} has {size:,} bytes, over the limit of {limit:,}")


def _header(pool: str, count: int) -> bytes:
    """Return the .npy header of a pool. Comparing with it spares us parsing a stranger's."""
    fields = f"{{'descr': '{_POOLS[pool].str}', 'fortran_order': False, 'shape': ({count},), }}"
    return b"\x93NUMPY\x01\x00\x76\x00" + fields.encode().ljust(0x75) + b"\n"


def _pieces(arrays: list[np.ndarray]) -> Iterator[np.ndarray]:
    for flat in map(np.ravel, arrays):
        step = _PIECE // flat.itemsize
        yield from (flat[start : start + step] for start in range(0, len(flat), step))


def _member(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo, file_bytes: int) -> np.ndarray:
    """Return a member's bytes. zipfile compares their checksum as it reads the last one."""
    if entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & 1:
        raise ValueError(f"{entry.filename} is compressed or encrypted, which `save` never does")
    if not (
        0 < entry.file_size == entry.compress_size
        and 0 <= entry.header_offset <= file_bytes - entry.file_size
    ):
        raise zipfile.BadZipFile(f"{entry.filename} cannot have {entry.file_size:,} bytes")
    data = np.empty(entry.file_size, np.uint8)
    with zipped.open(entry) as member:
        for start in range(0, len(data), _PIECE):
            data.data[start : start + _PIECE] = member.read(_PIECE)
    return data


def _values(pool: str, data: np.ndarray) -> np.ndarray:
    count, rest = divmod(len(data) - _HEADER_BYTES, _POOLS[pool].itemsize)
    if rest or data[:_HEADER_BYTES].tobytes() != _header(pool, count):
        raise ValueError(f"the header of {pool}.npy does not describe its data as flat {pool}")
    return data[_HEADER_BYTES:].view(_POOLS[pool]).astype(pool, copy=False)


def _parse(text: bytes) -> dict[str, Any]:
    try:
        description = json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its {DESCRIPTION} is not valid JSON ({error})") from None
    if not isinstance(description, dict) or description.pop("format", None) != FORMAT:
        raise ValueError(f"it is not a fastfc model file: its format is not {FORMAT!r}")
    version = description.pop("version", None)
    if type(version) is not int or version < 1:
        raise ValueError(f"its version is {version!r:.40}, not a whole number from 1")
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, from a newer fastfc. This one reads version "
            f"{VERSION}: upgrade it"
        )
    return description
