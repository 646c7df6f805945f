"""The names that a network understands, and the options of a training run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastfc import _validation as checks


class Optimizer(NamedTuple):
    """What the engine must know of an optimizer. Its arithmetic is in src_c/optimizers.h."""

    moments: int  # arrays that it keeps, each as large as the parameters
    decay_rates: Callable[[Any], tuple[float, float]]  # of those, from the options


# src_c/ has a kernel for each of these names.
ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu", "leaky_relu", "silu")
OPTIMIZERS = {
    "sgd": Optimizer(moments=0, decay_rates=lambda options: (0, 0)),
    "momentum": Optimizer(moments=1, decay_rates=lambda options: (options.momentum, 0)),
    "adam": Optimizer(moments=2, decay_rates=lambda options: options.betas),
}
SCHEDULES = ("constant", "linear", "cosine")

DEFAULT_QUANTILE, DEFAULT_POWER = 0.5, 1.5

MAX_LAYERS = 1_000
MAX_PARAMETERS = 1_000_000_000


def check_quantile(quantile: Any) -> float | tuple[float, ...]:
    """Return one level, or a tuple of them."""
    levels = quantile.tolist() if isinstance(quantile, np.ndarray) else quantile
    if isinstance(levels, (tuple, list)):
        return tuple(checks.number("quantile", level, positive=True, below=1) for level in levels)
    return checks.number("quantile", levels, positive=True, below=1)


def check_power(power: Any) -> float:
    """Return the power of a Tweedie loss."""
    if not 1 <= checks.number("power", power) <= 2:
        raise ValueError(f"power must be from 1 (Poisson) to 2 (gamma), not {power}")
    return float(power)


def parameter_count(sizes: Sequence[int]) -> int:
    """Return the number of weights and biases in a network."""
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))


def layer_sizes(sizes: object) -> tuple[int, ...]:
    """Return `sizes` as a tuple of positive integers, within the limits above."""
    if isinstance(sizes, (str, bytes)) or not hasattr(sizes, "__iter__"):
        raise TypeError(f"sizes must be a sequence (inputs, *hidden, outputs), not {sizes!r}")
    widths: list[int] = []
    parameters = 0
    for size in sizes:
        widths.append(checks.integer(f"sizes[{len(widths)}]", size))
        parameters += (widths[-2] + 1) * widths[-1] if len(widths) > 1 else 0
        if len(widths) > MAX_LAYERS + 1:
            raise ValueError(f"sizes asks for more than the limit of {MAX_LAYERS:,} layers")
        if parameters > MAX_PARAMETERS:
            raise ValueError(f"sizes asks for more than the limit of {MAX_PARAMETERS:,} parameters")
    if len(widths) < 2:
        raise ValueError(f"sizes must give at least the inputs and the outputs, not {widths}")
    return tuple(widths)


@dataclass(frozen=True, slots=True)
class Options:
    """How to turn gradients into steps. `Network.fit` describes each field."""

    learning_rate: float = 0.01
    batch_size: int = 1
    optimizer: str = "sgd"
    momentum: float = 0.9
    nesterov: bool = False
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    l2: float = 0.0
    weight_decay: float = 0.0
    clip: float | None = None
    schedule: str = "constant"
    dropout: float = 0.0
    hidden_dropout: float = 0.0

    def __post_init__(self) -> None:
        checks.integer("batch_size", self.batch_size)
        checks.choice("optimizer", self.optimizer, OPTIMIZERS)
        checks.choice("schedule", self.schedule, SCHEDULES)
        checks.flag("nesterov", self.nesterov)
        if self.nesterov and self.optimizer != "momentum":
            raise ValueError(f"nesterov needs optimizer='momentum', not {self.optimizer!r}")
        if not isinstance(self.betas, (tuple, list)) or len(self.betas) != 2:
            raise TypeError(f"betas must be a pair of numbers, not {self.betas!r}")
        for beta in self.betas:
            checks.number("betas", beta, below=1)
        for name in ("momentum", "dropout", "hidden_dropout"):
            checks.number(name, getattr(self, name), below=1)
        if self.optimizer == "sgd" and self.momentum not in (0, 0.9):
            raise ValueError("momentum needs optimizer='momentum': 'sgd' has none")
        checks.number("epsilon", self.epsilon, positive=True)
        if self.clip is not None:
            checks.number("clip", self.clip, positive=True)
        self._check_decay()
        # NumPy's small types would overflow or round in the schedule.
        for name in self.__dataclass_fields__:
            if isinstance(value := getattr(self, name), np.generic):
                object.__setattr__(self, name, value.item())
        object.__setattr__(self, "betas", tuple(map(float, self.betas)))

    @property
    def decay_rates(self) -> tuple[float, float]:
        """How much of each of the optimizer's moments a step keeps."""
        return OPTIMIZERS[self.optimizer].decay_rates(self)

    def _check_decay(self) -> None:
        rate = checks.number("learning_rate", self.learning_rate, positive=True)
        l2 = checks.number("l2", self.l2)
        decay = checks.number("weight_decay", self.weight_decay)
        if rate * (decay + (l2 if self.optimizer == "sgd" else 0)) >= 1:
            also = f" and weight_decay={decay:g}" if decay else ""
            raise ValueError(
                f"learning_rate={rate:g} with l2={l2:g}{also} would zero or flip the weights at "
                "every step: keep the rate times the decay below 1"
            )


_recent_options = lru_cache(maxsize=32, typed=True)(Options)


def cached_options(*values: Any, **named: Any) -> Options:
    """Return `Options` without checking the same values again, which costs a small epoch."""
    try:
        return _recent_options(*values, **named)
    except TypeError:  # a list cannot be looked up
        pass
    return Options(*values, **named)
