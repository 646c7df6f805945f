"""Fully connected networks, trained fast on the CPU."""

import importlib
from typing import Any

from fastfc._validation import DivergenceError

from . import datasets, io, plot, reference
from .api import train
from .engine.network import Network, show_config
from .io import load
from .model import Model

__version__ = "0.1.0"
__all__ = [
    "DivergenceError",
    "Model",
    "Network",
    "datasets",
    "io",
    "load",
    "plot",
    "reference",
    "show_config",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import the adapters that need an extra when they are first asked for."""
    if name in ("dask", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
