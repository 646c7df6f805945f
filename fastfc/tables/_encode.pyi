from typing import Any

import numpy as np

from fastfc.tables.encoding import Encoding

AXES: int

def factorize(values: np.ndarray) -> tuple[list[Any], np.ndarray]: ...

class Encoder:
    def __init__(self, encoding: Encoding) -> None: ...
    def encode(self, values: np.ndarray, dtype: Any) -> np.ndarray: ...
