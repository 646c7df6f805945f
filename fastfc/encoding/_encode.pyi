from typing import Any

from numpy.typing import DTypeLike

from fastfc._typing import Array, Matrix

class Encoder:
    def __init__(self, encoding: Any) -> None: ...
    def encode(self, values: Array, dtype: DTypeLike) -> Matrix: ...
