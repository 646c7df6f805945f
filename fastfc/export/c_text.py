"""Numbers and users' text as C. Whatever the text holds, it stays inside its quotes."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

COLUMNS = 100
INDENT = "    "
MAX_LITERAL = 4095  # C99 promises no longer string literal

_TYPES = {"float64": "double", "float32": "float", "int64": "int", "bool": "int"}
# A question mark can start a trigraph. An octal escape ends after three digits, unlike a hex one.
_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_ESCAPES |= {ord(mark): f"\\{mark}" for mark in '"\\?'}


def type_name(dtype: np.dtype) -> str:
    """Return the C type that holds values of a NumPy type."""
    return _TYPES[dtype.name]


def size_of(dtype: np.dtype) -> int:
    """Return the bytes in that type."""
    return 8 if dtype == np.float64 else 4


def numbers(values: np.ndarray) -> list[str]:
    """Return the shortest literals that give exactly these values."""
    flat = values.ravel()
    if flat.dtype.kind != "f":
        return [str(value) for value in flat.astype(np.int64).tolist()]
    if flat.dtype == np.float32:
        literals = [f"{text}f" for text in flat.astype(str).tolist()]
    else:
        literals = [repr(value) for value in flat.tolist()]
    for at in np.flatnonzero(~np.isfinite(flat)):
        literals[at] = {math.inf: "INFINITY", -math.inf: "-INFINITY"}.get(flat[at], "NAN")
    return literals


def string(text: bytes) -> str:
    """Return a string literal in plain ASCII."""
    return '"' + text.decode("latin-1").translate(_ESCAPES) + '"'


def characters(text: bytes) -> list[str]:
    """Return the entries of an array that holds a string too long for a literal."""
    return [f"'\\{byte:03o}'" for byte in text + b"\0"]


def commented(value: Any) -> str:
    """Return a name or a label as JSON that cannot end a comment, open one or continue a line."""
    text = json.dumps(value, ensure_ascii=False)
    text = "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
    return re.sub(r"(?<=\*)/|/(?=\*)|\?(?=\?)", lambda found: f"\\u{ord(found[0]):04x}", text)


def table(declaration: str, entries: list[str]) -> str:
    """Return the definition of a constant array."""
    head = f"static const {declaration} = {{"
    if sum(len(entry) + 2 for entry in entries[:COLUMNS]) + len(head) <= COLUMNS:
        return f"{head}{', '.join(entries)}}};"
    return "\n".join([head, *rows(entries), "};"])


def rows(entries: list[str]) -> list[str]:
    """Return the indented lines of an initialiser."""
    each = max((COLUMNS - len(INDENT)) // (max(map(len, entries)) + 2), 1)
    return [f"{INDENT}{', '.join(entries[at : at + each])}," for at in range(0, len(entries), each)]


def indented(lines: Iterable[str]) -> list[str]:
    """Return lines one level deeper."""
    return [INDENT + line if line else "" for line in lines]
