from typing import Any

from numpy.typing import DTypeLike

from fastfc._typing import Matrix

class Encoder:
    def __init__(self, encoding: Any) -> None: ...
    def encode(self, prepared: Matrix, dtype: DTypeLike) -> Matrix: ...
