"""A small builder of ONNX graphs, so that the printer adds one operator a call."""

from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

try:
    import onnx
    from onnx import helper
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "to_onnx needs the onnx package: install it, or fastfc with its `onnx` extra", name="onnx"
    ) from error

MAX_BYTES = 2_000_000_000  # protocol buffers end at 2 GiB
ROWS = "rows"

_OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8  # the oldest that has those, so that older runtimes read the file too

Value = str  # the name of a tensor


class Graph:
    """Appends nodes to a graph. An operand is a `Value`, or a NumPy constant."""

    def __init__(self, proto: onnx.GraphProto) -> None:
        self.proto = proto
        self.proto.name = "fastfc"
        self.names: set[str] = set()
        self.numbers = count()
        self.bytes = 0  # of the nodes and constants so far

    def op(self, kind: str, *operands: Any, results: int = 1, **attributes: Any) -> Value:
        """Add a node, and return the first of its results."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        outputs = [self.name(f"{kind}_{next(self.numbers)}") for _ in range(results)]
        node = self.proto.node.add(op_type=kind, input=inputs, output=outputs)
        node.domain = "ai.onnx.ml" if kind == "LabelEncoder" else ""
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.bytes += node.ByteSize()
        return outputs[0]

    def constant(self, values: Any) -> Value:
        """Add a constant. Text comes as an array of objects."""
        array, name = np.asarray(values), self.name(f"constant_{next(self.numbers)}")
        tensor = self.proto.initializer.add(name=name, dims=array.shape)
        tensor.data_type = _type(array.dtype)
        if array.dtype == object:
            tensor.string_data.extend(text.encode() for text in array)
        else:
            tensor.raw_data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        self.bytes += array.nbytes
        return name

    def cast(self, x: Value, dtype: DTypeLike) -> Value:
        """Convert to another type."""
        return self.op("Cast", x, to=_type(dtype))

    def columns(self, x: Value, positions: Any) -> Value:
        """Return `x[:, positions]`."""
        return self.op("Gather", x, np.asarray(positions, np.int64), axis=1)

    def join(self, blocks: list[Any], axis: int = 1) -> Value:
        """Put blocks side by side."""
        return blocks[0] if len(blocks) == 1 else self.op("Concat", *blocks, axis=axis)

    def input(self, name: str, dtype: DTypeLike, shape: tuple[Any, ...]) -> Value:
        """Declare an input. Declare all before any node, which then keeps clear of their names."""
        name = self.name(name)
        self.proto.input.append(helper.make_tensor_value_info(name, _type(dtype), shape))
        return name

    def output(self, name: str, x: Value, dtype: DTypeLike, shape: tuple[Any, ...]) -> None:
        """Declare an output."""
        name = self.name(name)
        self.proto.node.add(op_type="Identity", input=[x], output=[name])
        self.proto.output.append(helper.make_tensor_value_info(name, _type(dtype), shape))

    def body(self) -> Self:
        """Return an empty graph for the body of a loop, which can use this one's values."""
        inner = type(self)(onnx.GraphProto())
        inner.names, inner.numbers = self.names, self.numbers
        return inner

    def name(self, wanted: str) -> str:
        """Reserve a name, with underscores added while it is empty or taken."""
        while not wanted or wanted in self.names:
            wanted += "_"
        self.names.add(wanted)
        return wanted


def new_model() -> onnx.ModelProto:
    """Return a model with an empty graph."""
    opsets = [helper.make_opsetid(*item) for item in _OPSETS.items()]
    return onnx.ModelProto(ir_version=_IR_VERSION, opset_import=opsets, producer_name="fastfc")


def _type(dtype: DTypeLike) -> Any:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
