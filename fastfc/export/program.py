"""A lowered model: what both printers read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .tracing import Node


@dataclass(frozen=True)
class Input:
    """One of the user's columns.

    A category's `spellings` map its texts to its codes. Unless it is `exact`, `predict` also
    accepts them padded, or in another case.
    """

    name: str
    kind: str
    width: int = 1
    spellings: dict[str, int] = field(default_factory=dict)
    exact: bool = False


@dataclass(frozen=True)
class Program:
    """The operations from a row's `numbers` and category `codes` to its `result`.

    The stage "member" is traced once, and runs for each member in turn. Its `layer` nodes have a
    list of `weights` and one of `biases`, with an entry for each member. A first layer with
    look-ups has three operands: the dense inputs, then indices and values, which select and scale
    the weights' later rows. The `members` node puts the members' outputs side by side.

    Attributes:
        inputs: the user's columns, in order.
        packed: whether the user has one matrix, rather than separate columns.
        results: the stages in order, each with the nodes that it hands on, by name.
        task: classification, multilabel or regression.
        classes: the labels, as numbers, booleans or text.
        flat: whether `predict` gives one value for each row, rather than a matrix.
        names: what the model calls its constants, by their `id`.
    """

    inputs: list[Input]
    packed: bool
    numbers: Node
    codes: Node
    results: dict[str, dict[str, Node]]
    task: str = "regression"
    classes: np.ndarray | None = None
    flat: bool = False
    names: dict[int, str] = field(default_factory=dict)

    @property
    def plain(self) -> list[Input]:
        """The columns that make up `numbers`."""
        return [column for column in self.inputs if column.kind != "category"]

    @property
    def categories(self) -> list[Input]:
        """The columns that make up `codes`."""
        return [column for column in self.inputs if column.kind == "category"]

    @property
    def result(self) -> Node:
        """The probabilities, or the values in the user's units."""
        return self.results["decode"]["out"]

    @cached_property
    def stages(self) -> dict[str, list[Node]]:
        """The operations of each stage that the result depends on, in the order that they run."""
        remaining = _ancestors([self.result]) - {self.numbers, self.codes}
        stages = {}
        for name, results in self.results.items():
            own = _ancestors(results.values()) & remaining
            remaining -= own
            stages[name] = sorted(own, key=lambda node: node.serial)
        return stages

    @property
    def members(self) -> int:
        """The number of networks."""
        return len(self.stages["member"][0].attributes["weights"])


def _ancestors(nodes: Iterable[Node]) -> set[Node]:
    found: set[Node] = set()
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if node.width and node not in found:
            found.add(node)
            waiting += node.sources
    return found
