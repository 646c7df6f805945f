from typing import Any

from fastfc._typing import Array

class Matrices:
    def __init__(self, shapes: list[tuple[int, int]], item_bytes: int) -> None: ...

class Estimator:
    def __init__(self, member: Any) -> None: ...
    def add_to(
        self,
        values: Array,
        first_output: int,
        dense: Array,
        starts: Array | None,
        indices: Array | None,
        entries: Array | None,
    ) -> None: ...

class Walks(Estimator):
    def __init__(
        self,
        member: Any,
        taken: Array,
        rest: Array,
        credits: Array | None = None,
        start: Array | None = None,
    ) -> None: ...

class Secants(Estimator):
    def __init__(
        self,
        member: Any,
        sums: list[Array],
        outputs: list[Array],
        slopes: list[Array],
        terms: Array,
        starts: Array,
        columns: Array,
    ) -> None: ...

def settle(values: Array, predictions: Array, baseline: Array) -> bool: ...
