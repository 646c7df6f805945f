from typing import Any

from fastfc._typing import Array

def factorize(values: Array) -> tuple[list[Any], Array]: ...
