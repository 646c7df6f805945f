"""Fully connected networks, trained fast on the CPU."""

from . import reference
from .engine.checks import DivergenceError

__all__ = ["DivergenceError", "reference"]
