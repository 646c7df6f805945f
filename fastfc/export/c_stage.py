"""Print one stage's operations as the statements of a C function, for one row.

A chain of elementwise operations becomes one expression in one loop. A node gets an array only
where it must: if several operations read it, or one reads it as a whole or out of order.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from . import c_text
from .c_file import File, Names
from .tracing import ELEMENTWISE, REDUCTIONS, Node

Index = int | str  # a position in the row: a number, or a C expression

# How tightly an expression binds.
_CHOICE, _LOGIC, _COMPARISON, _SUM, _PRODUCT, _UNARY, _ATOM = range(7)
_INFIX = {
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "equal": ("==", _COMPARISON),
    "not_equal": ("!=", _COMPARISON),
    "less": ("<", _COMPARISON),
    "less_equal": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON),
    "greater_equal": (">=", _COMPARISON),
    "bitwise_and": ("&&", _LOGIC),
    "bitwise_or": ("||", _LOGIC),
}
_PREFIX = {"negative": ("-", _UNARY), "invert": ("!", _COMPARISON)}  # compilers warn of !a == b
_MATHS = {"exp", "log", "sqrt", "tanh", "fmod"}
_IN_PLACE = {"sort", "softmax"}
_PRODUCTS = {"layer", "matmul"}
_ARRAY_NAMES = {
    "isnan": "missing",
    "concatenate": "joined",
    "layer": "units_{layer}",
    "matmul": "product",
    "sum": "total",
    "max": "largest",
    "argmax": "best",
}


class Expression(NamedTuple):
    """C text, with the precedence of its outermost operator."""

    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        """Return the text as an operand that must bind at least so tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


class Stage:
    """The body of a stage's function.

    Attributes:
        arrays: the name of each node's array. At first, those are the function's parameters.
        lines: the statements.
        stack: the bytes in the arrays that they declare.
    """

    def __init__(self, file: File, nodes: list[Node], parameters: dict[Node, str]) -> None:
        self.file, self.arrays = file, dict(parameters)
        self.lines: list[str] = []
        self.stack = 0
        self._parameters, self._names = parameters, Names(*parameters.values())
        self._readers: dict[Node, set[Node]] = defaultdict(set)
        for node in nodes:
            for source in node.sources:
                self._readers[source].add(node)
        self._layers, self._heading = 0, ""
        for node in nodes:
            if self._needs_array(node):
                self._compute(node)

    def _needs_array(self, node: Node) -> bool:
        readers = self._readers[node]
        if node in self._parameters or any(reader.kind in _PRODUCTS for reader in readers):
            return True
        if node.kind == "columns":
            return False
        if node.kind not in ELEMENTWISE or len(readers) > 1:
            return True
        (reader,) = readers
        broadcast = reader.kind in ELEMENTWISE and reader.width != node.width
        return broadcast or reader.kind == "columns" or reader.sources.count(node) > 1

    def _compute(self, node: Node) -> None:
        if node.kind == "layer":
            self._layers += 1
            self._start_section(f"Layer {self._layers}")
        elif not self._layers:
            self._start_section(_title(node.sources[0] if node.kind == "concatenate" else node))
        target = self.arrays[node] = self._array_for(node)
        if node.kind in _PRODUCTS:
            self._multiply(node, target)
        elif node.kind in REDUCTIONS:
            self._reduce(node, target)
        elif node.kind == "concatenate":
            start = 0
            for block in node.sources:
                self._start_section("" if block in self.arrays else _title(block))
                self._assign(target, start, block.width, self._at(block, _index(block)))
                start += block.width
        elif node.kind in _IN_PLACE:
            if self.arrays.get(node.sources[0]) != target:
                self._assign(target, 0, node.width, self._at(node.sources[0], _index(node)))
            self.lines.append(f"{self.file.helper(node.kind, node.dtype)}({target}, {node.width});")
        else:
            self._assign(target, 0, node.width, self._evaluate(node, _index(node)))

    def _start_section(self, heading: str) -> None:
        if heading and heading != self._heading:
            self.lines += [""] * bool(self.lines) + [f"/* {heading} */"]
            self._heading = heading

    def _array_for(self, node: Node) -> str:
        """Return a parameter, an array that nothing later reads, or a new array."""
        if node in self._parameters:
            return self._parameters[node]
        if node.kind in ELEMENTWISE | _IN_PLACE and (spent := self._spent_array(node)):
            return spent
        wanted = _ARRAY_NAMES.get(node.kind, "values").format(layer=self._layers)
        name = self._names.new(wanted)
        self.lines.append(f"{c_text.type_name(node.dtype)} {name}[{node.width}];")
        self.stack += node.width * c_text.size_of(node.dtype)
        return name

    def _spent_array(self, node: Node) -> str | None:
        """Find a local array that only this node's loop reads, each entry at its own position."""
        fused = [node]
        for member in fused:
            fused += [x for x in member.sources if x not in self.arrays and x.kind in ELEMENTWISE]
        for source in (x for member in fused for x in member.sources):
            local = source in self.arrays and source not in self._parameters
            fits = (source.dtype, source.width) == (node.dtype, node.width)
            if local and fits and self._readers[source] <= set(fused):
                return self.arrays[source]
        return None

    def _assign(self, target: str, start: int, width: int, value: Expression) -> None:
        if width == 1:
            self.lines.append(f"{target}[{start}] = {value.text};")
        else:
            self.lines += loop("i", width, [f"{target}[{_affine('i', 1, start)}] = {value.text};"])

    def _reduce(self, node: Node, target: str) -> None:
        source, run = node.sources[0], _index(node)
        length, result = source.width // node.width, f"{target}[{run}]"
        start = _affine(run, length, 0)
        later = self._at(source, _affine("k", 1, start)).text
        real = c_text.type_name(source.dtype)
        if node.kind == "sum":
            body = [f"{result} = 0;", *loop("k", length, [f"{result} += {later};"])]
        elif node.kind == "max":
            keep = f"{result} = {self.file.helper('maximum', node.dtype)}({result}, {later});"
            body = [f"{result} = {self._at(source, start).text};", *loop("k", length, [keep])]
        else:
            best = self._at(source, _affine(result, 1, start)).text
            compare = [f"{real} next = {later}, most = {best};", f"if (next > most) {result} = k;"]
            body = [f"{result} = 0;", *loop("k", length, compare)]
        self.lines += loop("i", node.width, body) if node.width > 1 else body

    def _multiply(self, node: Node, target: str) -> None:
        x, *look_ups = node.sources
        if node.kind == "matmul":
            weights, biases = self.file.vector(node.attributes["matrix"], "matrix"), "NULL"
        else:
            weights, biases = (
                self.file.by_member(node.attributes[name], f"{name}_{self._layers}") + "[member]"
                for name in ("weights", "biases")
            )
        layer, z = self.file.helper("layer", node.dtype), f"{target}, {node.width}"
        inputs = self.arrays[x] if x.width else "NULL"
        self.lines.append(f"{layer}({inputs}, {x.width}, {weights}, {biases}, {z});")
        if look_ups:
            indices, values = (self.arrays[part] for part in look_ups)
            add_rows, table = self.file.helper("add_rows", node.dtype), x.width * node.width
            count = look_ups[0].width
            self.lines.append(
                f"{add_rows}({indices}, {values}, {count}, {weights} + {table}, {z});"
            )

    def _at(self, operand: Node | np.ndarray, index: Index) -> Expression:
        """Return one entry of an operand, which is broadcast if it has only one."""
        if isinstance(operand, np.ndarray):
            return self._constant(operand, index)
        index = 0 if operand.width == 1 else index
        if operand in self.arrays:
            return Expression(f"{self.arrays[operand]}[{index}]")
        return self._evaluate(operand, index)

    def _constant(self, values: np.ndarray, index: Index) -> Expression:
        flat = values.reshape(-1)
        if (flat == flat[0]).all() or flat.size == 1:
            index = 0
        if isinstance(index, str):
            return Expression(f"{self.file.vector(values)}[{index}]")
        (text,) = c_text.numbers(flat[index : index + 1])
        return Expression(text, _UNARY if text.startswith("-") else _ATOM)

    def _evaluate(self, node: Node, index: Index) -> Expression:
        if node.kind == "columns":
            return self._at(node.sources[0], self._position(node.attributes["positions"], index))
        kind, operands = node.kind, [self._at(operand, index) for operand in node.operands]
        x, real = operands[0], c_text.type_name(node.dtype)
        if kind in _INFIX:
            symbol, binding = _INFIX[kind]
            left = x.within(binding if binding >= _SUM else binding + 1)
            return Expression(f"{left} {symbol} {operands[1].within(binding + 1)}", binding)
        if kind in _PREFIX:
            symbol, binding = _PREFIX[kind]
            return Expression(symbol + x.within(_ATOM), binding)
        if kind == "where":
            parts = [operand.within(_LOGIC) for operand in operands]
            return Expression("{} ? {} : {}".format(*parts), _CHOICE)
        if kind == "cast" and node.dtype == bool:
            return Expression(f"{x.within(_SUM)} != 0", _COMPARISON)
        if kind == "cast":
            return Expression(f"({real}){x.within(_UNARY)}", _UNARY)
        if kind in ("take", "searchsorted"):
            return self._use_table(node, x)
        if kind == "fmod" and real == "int":
            return Expression(f"{x.within(_PRODUCT)} % {operands[1].within(_UNARY)}", _PRODUCT)
        if kind == "isnan":  # the macro may give any number for true, and flags are inputs
            return Expression(f"isnan({x.text}) != 0", _COMPARISON)
        if kind in _MATHS:
            function = f"{kind}f" if real == "float" else kind
        else:
            function = self.file.helper(kind, node.dtype)
        return Expression(f"{function}({', '.join(operand.text for operand in operands)})")

    def _use_table(self, node: Node, x: Expression) -> Expression:
        table = node.attributes["table"]
        if not table.size:
            return Expression("0")
        name = self.file.vector(table)
        if node.kind == "take":
            return Expression(f"{name}[{self.file.helper('wrap')}({x.text}, {table.size})]")
        search, right = self.file.helper(node.kind, table.dtype), node.attributes["side"] == "right"
        return Expression(f"{search}({name}, {table.size}, {x.text}, {right:d})")

    def _position(self, positions: np.ndarray, index: Index) -> Index:
        if isinstance(index, int):
            return int(positions[index])
        steps = np.unique(np.diff(positions))
        if steps.tolist() == [0]:
            return int(positions[0])
        if len(steps) == 1 and steps[0] > 0:
            return _affine(index, int(steps[0]), int(positions[0]))
        return f"{self.file.vector(positions, 'columns')}[{index}]"


def loop(variable: str, count: int | str, body: list[str]) -> list[str]:
    """Return a `for` loop."""
    head = f"for (int {variable} = 0; {variable} < {count}; {variable}++)"
    fits = len(body) == 1 and len(f"{c_text.INDENT * 2}{head} {body[0]}") <= c_text.COLUMNS
    return [f"{head} {body[0]}"] if fits else [f"{head} {{", *c_text.indented(body), "}"]


def _title(node: Node) -> str:
    """Return the name of the class whose method was traced, such as "Bins"."""
    return node.origin if node.origin[:1].isupper() else ""


def _index(node: Node) -> Index:
    """Return the position in a loop over a node. One entry needs no loop."""
    return "i" if node.width > 1 else 0


def _affine(index: Index, step: int, start: Index) -> Index:
    """Return `start + step * index`, without the terms that do nothing."""
    if isinstance(index, int) and isinstance(start, int):
        return start + step * index
    if step != 1:
        index = f"{step} * {index}" if str(index).isalnum() else f"{step} * ({index})"
    return f"{start} + {index}" if start else index
