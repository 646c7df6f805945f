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

from fastfc.storage.schema import Joined

FORMAT, VERSION = "fastfc", 2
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
_ZIP_BYTES = 4096  # more than the zip's own records take
_UNIX = 3
_PIECE = 1 << 19  # bytes at a time: the checksum finds them in the cache, and Ctrl-C is heard


def write(file: BinaryIO, description: dict[str, Any]) -> None:
    """Write plain values and arrays. The same description always gives the same bytes."""
    arrays: dict[str, list[np.ndarray]] = {pool: [] for pool in _POOLS}
    counts = dict.fromkeys(_POOLS, 0)

    def refer_to(value: np.ndarray | Joined) -> dict[str, Any]:
        parts = value.arrays if isinstance(value, Joined) else [value]
        pool, size = _POOL_NAMES[parts[0].dtype], sum(part.size for part in parts)
        arrays[pool] += parts
        counts[pool] += size
        shape = [size] if isinstance(value, Joined) else value.shape
        return {"pool": pool, "start": counts[pool] - size, "shape": shape}

    whole = {"format": FORMAT, "version": VERSION, **description}
    text = json.dumps(whole, allow_nan=False, separators=(",", ":"), default=refer_to).encode()
    sizes = {pool: count * _POOLS[pool].itemsize for pool, count in counts.items()}
    _check_size("the description", len(text), MAX_DESCRIPTION_BYTES)
    _check_size("the file", len(text) + sum(sizes.values()) + _ZIP_BYTES, MAX_FILE_BYTES)
    zipped = zipfile.ZipFile(file, "w")
    try:
        zipped.writestr(_entry(DESCRIPTION, len(text)), text)
        for pool in filter(arrays.get, _POOLS):
            with zipped.open(_entry(f"{pool}.npy", _HEADER_BYTES + sizes[pool]), "w") as member:
                member.write(_header(pool, counts[pool]))
                for piece in _pieces(arrays[pool]):
                    member.write(piece.astype(_POOLS[pool], copy=False).data)
    except BaseException:
        with suppress(ValueError):  # its complaint of an open member would hide a Ctrl-C
            zipped.close()
        raise
    zipped.close()


def _entry(name: str, size: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.file_size = size  # decides whether zip64 is needed
    entry.create_system = _UNIX  # or the bytes would differ on Windows
    return entry


def read(file: BinaryIO) -> tuple[int, dict[str, Any]]:
    """Return an archive's version, and its description with a view of each array in place."""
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
            version, description = _parse(_member(zipped, entries[DESCRIPTION], size).tobytes())
            pools = {
                pool: _values(pool, _member(zipped, entries[f"{pool}.npy"], size))
                for pool in _POOLS
                if f"{pool}.npy" in entries
            }
    except (zipfile.BadZipFile, EOFError, NotImplementedError, UnicodeError) as error:
        raise ValueError(f"it is damaged or cut short ({error})") from None
    return version, _Pools(pools).resolve(description)


class _Pools:
    """Hands out arrays, and never more values than the file holds."""

    def __init__(self, pools: dict[str, np.ndarray]) -> None:
        self.pools = pools
        self.left = {pool: len(values) for pool, values in pools.items()}

    def resolve(self, node: Any) -> Any:
        """Return a part of the description, with an array in place of each reference."""
        if type(node) is list and not {list, dict}.isdisjoint(map(type, node)):
            return [self.resolve(item) for item in node]
        if type(node) is not dict:
            return node
        if node.keys() == {"pool", "start", "shape"} and type(node["shape"]) is list:
            return self._take(node)
        return {key: self.resolve(item) for key, item in node.items()}

    def _take(self, reference: dict[str, Any]) -> np.ndarray:
        pool, start, shape = reference["pool"], reference["start"], reference["shape"]
        with suppress(KeyError, TypeError, ValueError):
            if 1 <= len(shape) <= 2 and all(type(n) is int and n >= 0 for n in (start, *shape)):
                size = math.prod(shape)
                self.left[pool] -= size
                if self.left[pool] >= 0:
                    return self.pools[pool][start : start + size].reshape(shape)
        raise ValueError(f"the file does not hold the array {reference!r:.200}")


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


def _parse(text: bytes) -> tuple[int, dict[str, Any]]:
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
            f"it has format version {version}, from a newer fastfc. This one reads up to "
            f"version {VERSION}: upgrade it"
        )
    return version, description
