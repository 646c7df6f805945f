"""Fully connected networks, trained fast on the CPU."""

from . import datasets, plot, reference
from .engine.checks import DivergenceError
from .engine.network import Network, show_config
from .io import load
from .model import Model
from .training import train

__all__ = [
    "DivergenceError",
    "Model",
    "Network",
    "datasets",
    "load",
    "plot",
    "reference",
    "show_config",
    "train",
]
