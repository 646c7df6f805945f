"""Models in files: our own format, which docs/format.md defines, and ONNX.

Each function imports what it needs when it is called, so that `import fastfc` stays quick.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastfc.engine.base import BaseNetwork
    from fastfc.model import Model

__all__ = ["load", "save", "to_onnx"]


def save(model: Model | BaseNetwork, path: str | os.PathLike[str]) -> None:
    """Write a `Model` or a `Network` to exactly `path`. A failure leaves the earlier file."""
    from . import archive, atomic, description

    arrays = archive.Writer()
    described = description.describe(model, arrays)
    with atomic.replacing(path) as file:
        arrays.write(file, described)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the `Model` or the `Network` in a file that `save` wrote.

    A damaged, foreign or newer file raises `ValueError`. Nothing in a file is run as code, and
    memory follows the bytes that are really there.
    """
    from . import archive, description

    path = os.fspath(path)
    with open(path, "rb") as file:
        try:
            return description.rebuild(*archive.read(file))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"cannot load {path!r}: {error!s:.500}") from None


def to_onnx(model: Model | BaseNetwork, path: str | os.PathLike[str]) -> None:
    """Write a `Model` or a `Network` as one ONNX graph, from raw inputs to predictions."""
    from . import atomic, export

    serialized = export.export(model)
    with atomic.replacing(path) as file:
        file.write(serialized)
