"""The constructor parameters of scikit-learn's MLPs, and their checks."""

import math
import operator
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np

from fastfc import _validation as checks

# scikit-learn's name of each hidden activation, and `Network`'s.
NETWORK_ACTIVATIONS = {
    "identity": "identity",
    "logistic": "sigmoid",
    "tanh": "tanh",
    "relu": "relu",
}


class ParameterTypeError(TypeError, ValueError):
    """A parameter has the wrong type. Code written for scikit-learn catches it as either."""


@dataclass(eq=False, repr=False)
class Hyperparameters:
    """What both MLPs take. As scikit-learn requires, they are stored now and checked by `fit`."""

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int | float = 10
    max_fun: int = 15000

    def _check_parameters(self) -> None:
        """Check them unless they are the very objects that passed in the last call."""
        values, passed = _hyperparameter_values(self), vars(self).get("_last_checked")
        if passed is None or not all(map(operator.is_, values, passed, strict=True)):
            try:
                self._check_each()
            except TypeError as error:
                raise ParameterTypeError(str(error)) from None
            self._last_checked = values

    def _check_each(self) -> None:
        checks.choice("activation", self.activation, NETWORK_ACTIVATIONS)
        checks.choice("solver", self.solver, ("lbfgs", "sgd", "adam"))
        checks.choice("learning_rate", self.learning_rate, ("constant", "invscaling", "adaptive"))
        for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
            checks.flag(name, getattr(self, name))
        for name in ("alpha", "power_t", "tol"):
            checks.number(name, getattr(self, name))
        for name in ("learning_rate_init", "epsilon"):
            checks.number(name, getattr(self, name), positive=True)
        for name in ("validation_fraction", "beta_1", "beta_2"):
            checks.number(name, getattr(self, name), below=1)
        if checks.number("momentum", self.momentum) > 1:
            raise ValueError(f"momentum must be at most 1, not {self.momentum}")
        for name in ("max_iter", "max_fun"):
            checks.integer(name, getattr(self, name), high=math.inf)
        if self.n_iter_no_change != math.inf:
            checks.integer("n_iter_no_change", self.n_iter_no_change, high=math.inf)
        if isinstance(self.batch_size, str):
            checks.choice("unless it is an integer, batch_size", self.batch_size, ("auto",))
        else:
            checks.integer("batch_size", self.batch_size, high=math.inf)
        if not isinstance(self.verbose, (bool, np.bool_)):
            checks.integer("verbose", self.verbose, low=0)

    def _hidden_sizes(self) -> list[int]:
        sizes: Any = self.hidden_layer_sizes
        sizes = sizes if np.iterable(sizes) else [sizes]
        return [checks.integer("hidden_layer_sizes", size) for size in sizes]


_hyperparameter_values = operator.attrgetter(*(field.name for field in fields(Hyperparameters)))


@dataclass(eq=False, repr=False)
class RegressorHyperparameters:
    """What only the regressor takes. As a base class, it comes first in the signature."""

    loss: str = "squared_error"
