"""Models in files: our own format, which docs/format.md defines, and ONNX.

Each function imports what it needs when it is called, so that `import fastfc` stays quick.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from fastfc import storage

if TYPE_CHECKING:
    from fastfc.engine.base import BaseNetwork
    from fastfc.model import Model

__all__ = ["load", "save", "to_onnx"]


def save(model: Model | BaseNetwork, path: str | os.PathLike[str]) -> None:
    """Write a `Model` or a `Network` to exactly `path`. A failure leaves the earlier file."""
    from . import description

    storage.write(path, description.describe(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Return the `Model` or the `Network` in a file that `save` wrote.

    A damaged, foreign or newer file raises `ValueError`. Nothing in a file is run as code, and
    memory follows the bytes that are really there.
    """
    from fastfc.storage import archive

    from . import description

    path = os.fspath(path)
    with open(path, "rb") as file:
        try:
            return description.rebuild(archive.read(file)[1])
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"cannot load {path!r}: {error!s:.500}") from None


def to_onnx(model: Model | BaseNetwork, path: str | os.PathLike[str]) -> None:
    """Write a `Model` or a `Network` as one ONNX graph, from raw inputs to predictions."""
    from fastfc.storage import atomic

    from . import export

    serialized = export.export(model)
    with atomic.replacing(path) as file:
        file.write(serialized)
