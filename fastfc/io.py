"""Models and networks in files: our own format, which docs/format.md defines, and the exports."""

import os
from typing import Any

from fastfc import storage
from fastfc._typing import Path
from fastfc.engine.base import BaseNetwork
from fastfc.model import Model, from_plain
from fastfc.predictor.predictor import Predictor
from fastfc.predictor.saving import NETWORK

__all__ = ["load", "to_c", "to_onnx"]


def load(path: Path) -> Any:
    """Return the `Model` or the `Network` in a file that `save` wrote, in this release or before.

    A damaged, foreign or newer file raises `ValueError`. Nothing in a file is run as code, and
    memory follows the bytes that are really there.
    """
    path = os.fspath(path)
    try:
        description = storage.read(path)
        if list(description) == ["network"]:
            return NETWORK.read(description["network"], "network")
        if list(description) == ["model"]:
            return from_plain(description["model"])
        raise ValueError(f"it must hold a 'model' or a 'network', not {list(description)}")
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load {path!r}: {error!s:.500}") from None


def to_onnx(model: Model | BaseNetwork, path: Path) -> None:
    """Write a `Model` or a `Network` as one ONNX graph, from raw inputs to predictions."""
    from fastfc.export import onnx

    storage.write_bytes(path, onnx.serialize(_exported(model)))


def to_c(model: Model | BaseNetwork, path: Path, name: str = "model") -> None:
    """Write a `Model` or a `Network` as one C99 file, with the function `NAME_predict`."""
    from fastfc.export import c

    storage.write_bytes(path, c.source(_exported(model), name).encode())


def _exported(model: Any) -> Predictor | BaseNetwork:
    if not isinstance(model, (Model, BaseNetwork)):
        raise TypeError(f"only a Model or a Network can be exported, not a {type(model).__name__}")
    return model.predictor if isinstance(model, Model) else model
