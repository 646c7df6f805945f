"""Names for the types that every layer passes on."""

import os
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Matrix = Any  # a two-dimensional NumPy array, a SciPy CSR matrix, or `MixedRows`
Path = str | os.PathLike[str]
Threads = int | str  # a number, or "auto"
