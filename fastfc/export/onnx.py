"""Print a lowered model as an ONNX graph.

Several operations take a longer way round than ONNX asks for, because ONNX Runtime's optimiser
rewrites the short way as if every graph were float32.
"""

import json
from typing import Any

import numpy as np

from .lowering import Exportable, lower, measure
from .onnx_graph import MAX_BYTES, ROWS, Graph, Value, new_model
from .program import Program
from .tracing import REDUCTIONS, Node

_UNROLLED = 32  # more members than this run in a loop, or a runtime takes long to open the graph
_NAT = -(2.0**63)  # what `astype(float)` makes of a missing date

_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "sign": "Sign",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "tanh": "Tanh",
    "maximum": "Max",
    "minimum": "Min",
    "isnan": "IsNaN",
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "invert": "Not",
    "where": "Where",
}

Values = dict[Node, Value]


def serialize(model: Exportable) -> bytes:
    """Return the ONNX file of a predictor, or of a bare network."""
    size = measure(model)
    _check_size(size.parameters * size.dtype.itemsize)
    return print_program(lower(model))


def print_program(program: Program) -> bytes:
    """Return the ONNX file of a lowered model."""
    proto = new_model()
    g = Graph(proto.graph)
    values = _declare_inputs(g, program)
    for stage, nodes in program.stages.items():
        if stage == "member":
            continue
        for node in nodes:
            if node.kind == "members":
                values[node] = _members(g, program, node, values)
            else:
                values[node] = _operation(g, node, _operands(node, values))
    _declare_outputs(g, program, values[program.result])
    if program.classes is not None:
        proto.metadata_props.add(key="classes", value=json.dumps(program.classes.tolist()))
    _check_size(g.bytes)
    return proto.SerializeToString()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"the model needs {size:,} bytes, over ONNX's limit of {MAX_BYTES:,}")


def _declare_inputs(g: Graph, program: Program) -> Values:
    """Declare the graph's inputs, and return the program's numbers and codes."""
    if program.packed:
        numbers = g.input("X", program.numbers.dtype, (ROWS, program.numbers.width))
        return {program.numbers: _without_nat(g, program, numbers)}
    ports = []
    for column in program.inputs:
        dtype = object if column.kind == "category" else np.float64
        shape = (ROWS, column.width) if column.kind == "vector" else (ROWS,)
        ports.append(g.input(column.name, dtype, shape))
    plain, codes, axis = [], [], g.constant([1])
    for column, port in zip(program.inputs, ports, strict=True):
        if column.kind == "category":
            codes.append(g.op("Unsqueeze", _look_up(g, port, column.spellings), axis))
        else:
            plain.append(port if column.kind == "vector" else g.op("Unsqueeze", port, axis))
    values = {program.codes: g.join(codes)} if codes else {}
    if plain:
        values[program.numbers] = _without_nat(g, program, g.join(plain))
    return values


def _without_nat(g: Graph, program: Program, numbers: Value) -> Value:
    dates = [column.kind == "date" for column in program.plain for _ in range(column.width)]
    if not any(dates):
        return numbers
    return g.op("Where", g.op("And", g.op("Equal", numbers, _NAT), dates), np.nan, numbers)


def _look_up(g: Graph, text: Value, spellings: dict[str, int]) -> Value:
    """Return each row's code, or -1."""
    keys = [key.encode(errors="surrogatepass") for key in spellings]
    values = list(spellings.values())
    return g.op("LabelEncoder", text, keys_strings=keys, values_int64s=values, default_int64=-1)


def _declare_outputs(g: Graph, program: Program, result: Value) -> None:
    dtype, width = program.result.dtype, program.result.width

    def declare(name: str, x: Value, dtype: Any) -> None:
        x, shape = (g.columns(x, 0), (ROWS,)) if program.flat else (x, (ROWS, width))
        g.output(name, x, dtype, shape)

    if program.task == "regression":
        return declare("prediction", result, dtype)
    if program.task == "multilabel":
        declare("label", g.cast(g.op("Greater", result, dtype.type(0.5)), np.int64), np.int64)
    else:
        assert program.classes is not None
        labels = g.op("Gather", program.classes, g.op("ArgMax", result, axis=1, keepdims=0))
        g.output("label", labels, program.classes.dtype, (ROWS,))
    g.output("probabilities", result, dtype, (ROWS, width))


def _operands(node: Node, values: Values) -> list[Any]:
    """Return a node's operands as the graph takes them. One without columns is None."""
    return [values.get(x) if isinstance(x, Node) else x for x in node.operands]


def _operation(g: Graph, node: Node, operands: list[Any]) -> Value:
    x, attributes = operands[0], node.attributes
    match node.kind:
        case "add" | "subtract" | "multiply" | "divide" if node.dtype == np.float64:
            return _arithmetic(g, node.kind, *operands)
        case "maximum" if node.dtype == np.float32 and _is_zero(operands[1]):
            return g.op("Relu", x)
        case "clip" if all(_is_scalar(bound) for bound in operands[1:]):
            return g.op("Clip", *operands)
        case "clip":
            return g.op("Min", g.op("Max", x, operands[1]), operands[2])
        case "not_equal":
            return g.op("Not", g.op("Equal", *operands))
        case "fmod":
            return g.op("Mod", *operands, fmod=1)
        case "cast":
            return g.cast(x, node.dtype)
        case "take":
            return g.op("Gather", attributes["table"], x)
        case "searchsorted":
            return _binary_search(g, x, attributes["table"], attributes["side"])
        case "columns":
            return g.columns(x, attributes["positions"])
        case "concatenate":
            return g.join(operands)
        case "sort":
            return _sort(g, x, node)
        case "softmax":
            return g.op("Softmax", x, axis=1)
        case "matmul":
            return g.op("MatMul", x, attributes["matrix"])
        case kind if kind in REDUCTIONS:
            return _reduce(g, node, x)
    return g.op(_OPERATORS[node.kind], *operands)


def _is_scalar(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.ndim == 0


def _is_zero(x: Any) -> bool:
    return _is_scalar(x) and x == 0


def _arithmetic(g: Graph, kind: str, *operands: Any) -> Value:
    """Add, subtract, multiply or divide in float64.

    ONNX Runtime rounds a constant of one value to float32. It then drops the operation if that
    seems to do nothing, and folds a scalar factor into a neighbouring product.
    """
    left, right = (x.reshape(1, -1) if isinstance(x, np.ndarray) else x for x in operands)
    if kind in ("add", "multiply") and isinstance(left, np.ndarray):
        left, right = right, left
    if isinstance(right, np.ndarray) and right.size == 1:
        if kind in ("add", "subtract"):
            return g.op("Sum", left, right if kind == "add" else -right)
        if abs(right - 1) < np.finfo(np.float32).eps:
            left, right = g.op("Neg", left), -right
    return g.op(_OPERATORS[kind], left, right)


def _reduce(g: Graph, node: Node, x: Value) -> Value:
    length = node.sources[0].width // node.width
    runs = g.op("Reshape", x, [-1, node.width, length])
    if node.kind == "argmax":
        return g.op("ArgMax", runs, axis=2, keepdims=0)
    return g.op("ReduceSum" if node.kind == "sum" else "ReduceMax", runs, [2], keepdims=0)


def _sort(g: Graph, x: Value, node: Node) -> Value:
    """Sort each row. ONNX Runtime's TopK can crash on no rows, so it gets a spare one."""
    padded = g.join([np.zeros((1, node.width), node.dtype), x], axis=0)
    ordered = g.op("TopK", padded, [node.width], axis=1, largest=0, results=2)
    return g.op("Slice", ordered, [1], [np.iinfo(np.int64).max], [0])


def _binary_search(g: Graph, x: Value, table: np.ndarray, side: str) -> Value:
    """Return `np.searchsorted(table, x, side)`, which ONNX lacks, one bit at a time."""
    bits = max(len(table).bit_length(), 1)
    # The table is padded to a power of two with its last entry, and the result is cut back.
    entries = g.constant(
        np.pad(table, (1, 2**bits - len(table)), "edge" if len(table) else "constant")
    )
    found: Any = np.int64(0)
    for bit in reversed(range(bits)):
        probe = g.op("Add", found, np.int64(2**bit))
        before = g.op(
            "LessOrEqual" if side == "left" else "Less", x, g.op("Gather", entries, probe)
        )
        found = g.op("Where", before, found, probe)
    return g.op("Min", found, np.int64(len(table)))


def _members(g: Graph, program: Program, node: Node, values: Values) -> Value:
    """Run the stage "member" for each member, and return their outputs side by side."""
    stage, output = program.stages["member"], node.sources[0]
    each = [_parameters(stage, member) for member in range(program.members)]
    if len(each) <= _UNROLLED:
        return g.join([_member(g, stage, values, parameters) for parameters in each])
    stacked, body = [np.stack(arrays) for arrays in zip(*each, strict=True)], g.body()
    own = [body.input(f"parameter_{i}", a.dtype, a.shape[1:]) for i, a in enumerate(stacked)]
    body.output("member", _member(body, stage, values, own), output.dtype, (ROWS, output.width))
    outputs = g.op("Scan", *stacked, body=body.proto, num_scan_inputs=len(stacked))
    return g.op("Reshape", g.op("Transpose", outputs, perm=[1, 0, 2]), [-1, node.width])


def _parameters(stage: list[Node], member: int) -> list[np.ndarray]:
    """Return a member's arrays, in the order that `_layer` takes them."""
    arrays = []
    for layer in (node for node in stage if node.kind == "layer"):
        weights, dense = layer.attributes["weights"][member], layer.sources[0].width
        parts = layer.attributes["biases"][member], weights[:dense], weights[dense:]
        arrays += [part for part in parts if part.size]
    return arrays


def _member(g: Graph, stage: list[Node], outer: Values, parameters: list[Any]) -> Value:
    values, remaining = dict(outer), iter(parameters)
    for node in stage:
        operands = _operands(node, values)
        if node.kind == "layer":
            values[node] = _layer(g, node, operands, remaining)
        else:
            values[node] = _operation(g, node, operands)
    return values[stage[-1]]


def _layer(g: Graph, node: Node, operands: list[Any], parameters: Any) -> Value:
    dense, *look_ups = operands
    terms = [next(parameters)]
    if dense is not None and node.dtype == np.float32:
        terms = [g.op("Gemm", dense, next(parameters), *terms)]
    elif dense is not None:
        # Older runtimes fuse a Gemm with its activation, and have that kernel for float32 alone.
        terms.append(g.op("MatMul", dense, next(parameters)))
    if look_ups:
        indices, values = look_ups
        rows = g.op("Gather", next(parameters), indices)
        scaled = g.op("Mul", rows, g.op("Unsqueeze", values, [2]))
        terms.append(g.op("ReduceSum", scaled, [1], keepdims=0))
    return g.op("Sum", *terms) if len(terms) > 1 else terms[0]
