"""Other libraries doing fastfc's work, one module each."""

from importlib import import_module
from typing import Any


def peer(module: str) -> Any:
    """Import a peer's module when it is needed, so that a missing library costs one column."""
    return import_module(f"{__name__}.{module}")
