from collections.abc import Sequence
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from fastfc._typing import Array, Matrix

from .options import Options
from .plan import Plan, Storage
from .session import NetworkState

ISA: str
MOST_LANE_UNITS: int

class Result(IntEnum):
    OUTPUTS = 0
    SCORES = 1
    LOSSES = 2
    ACTIVATIONS = 3
    DELTAS = 4

class Architecture:
    dtype: np.dtype
    def __init__(
        self,
        sizes: Sequence[int],
        shapes: Sequence[Storage],
        activation: str,
        loss: str,
        loss_parameter: float | tuple[float, ...] | None,
        dtype: np.dtype,
    ) -> None: ...
    def pack(self, weights: Sequence[Array], biases: Sequence[Array]) -> Array: ...
    def unpack(self, flat: Array) -> tuple[list[Array], list[Array]]: ...

class ThreadPool:
    def __init__(self, size: int, optional: bool = False) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

class Trainer:
    def __init__(
        self,
        shape: Architecture,
        state: NetworkState,
        X: Matrix,
        Y: Array,
        weights: Array | None,
        options: Options,
        plan: Plan,
        mask_seed: int,
    ) -> None: ...
    def load(self, order: Array) -> None: ...
    def advance(self, table: Array, threads: ThreadPool, squared_norms: Array | None) -> float: ...
    def state(self, copy: bool) -> tuple[Array, tuple[Array, ...], int, int]: ...

def are_examples(
    shape: Architecture, X: object, Y: object, low: float, high: float, sums_to_one: bool
) -> bool: ...
def are_inputs(shape: Architecture, X: object) -> bool: ...
def have_finite_squares(shape: Architecture, *arrays: Array) -> bool: ...
def infer(
    shape: Architecture,
    parameters: Array,
    X: Matrix,
    Y: Array | None,
    baseline: Matrix | None,
    wanted: Result,
    results: list[Array],
    threads: ThreadPool,
) -> bool: ...
def infer_small(shape: Architecture, parameters: Array, X: object) -> Array | None: ...
def multiply_adds(dtype: DTypeLike, rounds: int) -> float: ...
def step_table(
    options: Options, steps: range, total: int, span: tuple[float, float], taken: int
) -> Array: ...
def supported_isas() -> list[str]: ...
