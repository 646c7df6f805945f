"""A whole model as an ONNX graph.

The steps are those of prediction, and each names the function that it mirrors: `Encoding.encode`,
a network's forward pass, `members.respond` and `Target.decode`. As there, the encoding is
computed in float64 whatever the networks' type, so that large offsets lose nothing.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfc.engine.base import BaseNetwork
from fastfc.engine.options import parameter_count
from fastfc.fitting.members import TINY
from fastfc.model import Model
from fastfc.tables._encode import AXES
from fastfc.tables.encoding import Encoding
from fastfc.tables.targets import Target

from .graph import MAX_BYTES, ROWS, Graph, Value, new_model

_UNROLLED = 32  # more members than this run in a loop, or a runtime takes long to open the graph
_MISSING_AS_TEXT = ("nan", "None", "<NA>")  # what `str` makes of a missing value
_NAT = -(2.0**63)  # and what `astype(float)` makes of a missing date

_ACTIVATIONS: dict[str, Callable[[Graph, Value, Any], Value]] = {
    "identity": lambda g, z, real: z,
    "sigmoid": lambda g, z, real: g.op("Sigmoid", z),
    "tanh": lambda g, z, real: g.op("Tanh", z),
    "relu": lambda g, z, real: g.op("Relu", z),
    # ONNX Runtime has these two as operators for float32 alone, and fuses z * Sigmoid(z) into one.
    "leaky_relu": lambda g, z, real: g.op("Max", z, g.op("Mul", z, real(0.01))),
    "silu": lambda g, z, real: g.op("Div", z, _one_plus_exp_of_minus(g, z, real)),
}


def export(model: Model | BaseNetwork) -> bytes:
    """Return the ONNX file of a model, or of a bare network."""
    if not isinstance(model, Model | BaseNetwork):
        raise TypeError(f"only a Model or a Network can be exported, not a {type(model).__name__}")
    _check_size(model)
    proto = new_model()
    g = Graph(proto.graph)
    if isinstance(model, BaseNetwork):
        x = g.input("X", model.dtype, (ROWS, model.sizes[0]))
        outputs = _forward(g, model, x, _parameters(model))
        g.output("prediction", outputs, model.dtype, (ROWS, model.sizes[-1]))
    else:
        dtype = model.networks[0].dtype
        x = g.cast(_encode(g, model.encoding), dtype)
        _decode(g, model.target, _respond(g, model, x), dtype)
        if model.classes is not None:
            proto.metadata_props.add(
                key="classes", value=json.dumps(_labels(model.classes).tolist())
            )
    return proto.SerializeToString()


def _check_size(model: Model | BaseNetwork) -> None:
    networks = model.networks if isinstance(model, Model) else [model]
    parameters = len(networks) * parameter_count(networks[0].sizes)
    size = parameters * networks[0].dtype.itemsize
    size += 168 * model.encoding.width if isinstance(model, Model) else 0
    if size > MAX_BYTES:
        raise ValueError(f"the model needs {size:,} bytes, over ONNX's limit of {MAX_BYTES:,}")


def _encode(g: Graph, encoding: Encoding) -> Value:
    """Declare the inputs, and mirror `Encoding.prepare` and `Encoding.encode`."""
    kinds, blocks = encoding.kinds, []
    if encoding.names is None and not encoding.levels:
        plain, texts = g.input("X", np.float64, (ROWS, len(kinds))), []
    else:
        names = encoding.names or [f"x{j}" for j in range(len(kinds))]
        inputs: dict[bool, list[Value]] = {False: [], True: []}
        for name, kind in zip(names, kinds, strict=True):
            text = kind == "category"
            inputs[text].append(g.input(name, object if text else np.float64, (ROWS,)))
        plain, texts = g.stack(inputs[False], 1) if inputs[False] else "", inputs[True]
    if "date" in kinds:
        dates = [kind == "date" for kind in kinds if kind != "category"]
        plain = g.op("Where", g.op("And", g.op("Equal", plain, _NAT), dates), np.nan, plain)
    start = encoding.width - sum(map(len, encoding.levels))
    if start:
        numbers = _encode_numbers(g, encoding, _with_phases(g, encoding, plain))
        blocks.append(_damp(g, encoding, g.op("Sub", numbers, encoding.offset[:start]), start))
    if start < encoding.width:
        blocks.append(_encode_categories(g, encoding.levels, texts, encoding.offset[start:]))
    return g.join(blocks)


def _with_phases(g: Graph, encoding: Encoding, plain: Value) -> Value:
    if not len(encoding.phase_column):
        return plain
    places = np.cumsum([kind != "category" for kind in encoding.kinds]) - 1
    period = g.constant(encoding.phase_period)
    rest = g.op("Mod", g.columns(plain, places[encoding.phase_column]), period, fmod=1)
    before_1970 = g.op("Less", rest, 0.0)
    return g.join([plain, g.op("Where", before_1970, g.op("Add", rest, period), rest)])


def _encode_numbers(g: Graph, encoding: Encoding, x: Value) -> Value:
    missing = g.op("IsNaN", x)
    centered = _shift(g, g.op("Where", missing, encoding.fill, x), -encoding.center)
    u = g.op("Mul", centered, encoding.scale)
    blocks = [g.op("Clip", u, -encoding.limit, encoding.limit)]
    if len(encoding.bin_column):
        within = g.op("Sub", g.columns(u, encoding.bin_column), encoding.bin_start)
        blocks.append(g.op("Clip", g.op("Mul", within, encoding.bin_slope), 0.0, 1.0))
    if len(encoding.flag_column):
        blocks.append(g.cast(g.columns(missing, encoding.flag_column), np.float64))
    return g.join(blocks)


def _damp(g: Graph, encoding: Encoding, v: Value, width: int) -> Value:
    if len(encoding.axes):
        axes = encoding.axes.reshape(AXES, -1)
        v = g.op("Sub", v, g.op("MatMul", g.op("MatMul", v, axes.T), axes))
    return g.op("Mul", v, np.full(width, encoding.gain))


def _shift(g: Graph, x: Value, by: np.ndarray) -> Value:
    """Add in the user's units. ONNX Runtime drops an Add of one value that is 0 in float32."""
    return g.op("Sum", x, by)


def _encode_categories(
    g: Graph, levels: list[list[str]], texts: list[Value], offset: np.ndarray
) -> Value:
    used = [(text, own) for text, own in zip(texts, levels, strict=True) if own]
    codes = g.stack([_look_up(g, text, own) for text, own in used], 1)
    counts = [len(own) for _, own in used]
    spread = g.columns(codes, np.repeat(np.arange(len(used)), counts))  # a column for each level
    hot = g.op("Equal", spread, np.concatenate([np.arange(n, dtype=np.int64) for n in counts]))
    known = g.op("GreaterOrEqual", spread, np.int64(0))
    return g.op("Where", known, g.op("Sub", g.cast(hot, np.float64), offset), 0.0)


def _look_up(g: Graph, text: Value, levels: list[str]) -> Value:
    """Return each row's position in `levels`, or -1.

    A runtime turns the objects of a column into text with `str`. So None, NaN and 3.0 are
    recognised in that form too, unless training had a level that is spelt so.
    """
    codes = {level: code for code, level in enumerate(levels)}
    for code, level in enumerate(levels):
        whole = level.removeprefix("-").isdecimal()
        for spelling in (f"{level}.0",) if whole else () if level else _MISSING_AS_TEXT:
            codes.setdefault(spelling, code)
    keys, values = list(codes), list(codes.values())
    return g.op("LabelEncoder", text, keys_strings=keys, values_int64s=values, default_int64=-1)


def _parameters(network: BaseNetwork) -> list[np.ndarray]:
    return [array for layer in zip(*network.get_parameters(), strict=True) for array in layer]


def _forward(g: Graph, network: BaseNetwork, x: Value, parameters: list[Any]) -> Value:
    """Return the outputs of a network, given each layer's weights and biases in turn."""
    real = network.dtype.type
    for at in range(0, len(parameters), 2):
        x = _ACTIVATIONS[network.activation](g, x, real) if at else x
        x = g.op("Gemm", x, *parameters[at : at + 2])
    if network.output == "softmax":
        return g.op("Softmax", x, axis=1)
    if network.output == "sigmoid":
        # Runtimes round a small Sigmoid to 0, and the multi-class ways divide by these.
        return g.op("Reciprocal", _one_plus_exp_of_minus(g, x, real))
    return g.op("Exp", x) if network.loss == "poisson" else x


def _one_plus_exp_of_minus(g: Graph, z: Value, real: Any) -> Value:
    return g.op("Add", g.op("Exp", g.op("Neg", z)), real(1))


def _members(g: Graph, networks: list[BaseNetwork], x: Value) -> Value:
    """Return every member's outputs, in the shape (members, rows, outputs)."""
    first, parameters = networks[0], map(_parameters, networks)
    if len(networks) <= _UNROLLED:
        return g.stack([_forward(g, first, x, own) for own in parameters], 0)
    stacked, body = [np.stack(arrays) for arrays in zip(*parameters, strict=True)], g.body()
    own = [body.input(f"parameter_{i}", a.dtype, a.shape[1:]) for i, a in enumerate(stacked)]
    body.output("member", _forward(body, first, x, own), first.dtype, (ROWS, first.sizes[-1]))
    return g.op("Scan", *stacked, body=body.proto, num_scan_inputs=len(stacked))


def _respond(g: Graph, model: Model, x: Value) -> Value:
    """Mirror `members.respond`."""
    recipe, first, classes = model.recipe, model.networks[0], model.target.width
    real, heads = first.dtype.type, len(model.networks) // recipe.ensemble
    if len(model.networks) == 1 and recipe.multiclass == "joint":
        outputs = _forward(g, first, x, _parameters(first))
    else:
        each = _members(g, model.networks, x)
        if recipe.multiclass != "joint":
            each = g.op("Gather", each, np.int64(-1), axis=2)
            each = g.op(
                "Transpose", g.op("Reshape", each, [recipe.ensemble, heads, -1]), perm=[0, 2, 1]
            )
        outputs = g.op("ReduceMean", each, [0], keepdims=0)
    if model.task != "classification":
        return outputs
    if recipe.multiclass == "one_vs_one":
        outputs = g.cast(_vote(g, g.cast(outputs, np.float64), classes), real)
    elif recipe.multiclass == "joint" and recipe.output == "softmax":
        return outputs
    elif recipe.multiclass == "joint" and classes == 2:
        return g.join([g.op("Sub", real(1), outputs), outputs])
    else:
        outputs = g.op("Add", outputs, real(1e-30))
    return g.op("Div", outputs, g.op("ReduceSum", outputs, [1]))


def _vote(g: Graph, second_wins: Value, classes: int) -> Value:
    """Mirror `members._vote`. `wins[:, i]` has the chances of class i against each other class."""
    first, second = np.triu_indices(classes, 1)
    place = np.zeros((classes, classes), np.int64)
    place[second, first], place[first, second] = np.arange(2 * len(first)).reshape(2, -1)
    others = ~np.eye(classes, dtype=bool)
    second_wins = g.op("Clip", second_wins, TINY, 1 - TINY)
    both = g.join([second_wins, g.op("Sub", 1.0, second_wins)])
    wins, losses = (g.columns(both, at[others].reshape(classes, -1)) for at in (place, place.T))

    def total(x: Value) -> Value:
        return g.op("ReduceSum", x, [2], keepdims=0)

    votes = total(g.cast(g.op("Greater", wins, 0.5), np.float64))
    winner = g.op("ArgMax", g.op("Add", votes, g.op("Div", total(wins), float(classes))), axis=1)
    odds = total(g.op("Div", losses, g.op("Max", wins, TINY)))
    scores = g.op("Reciprocal", g.op("Add", odds, 1.0))
    won = g.op("Equal", winner, np.arange(classes, dtype=np.int64))
    best_loser = g.op("ReduceMax", g.op("Where", won, 0.0, scores), [1])
    return g.op("Where", won, g.op("Max", scores, g.op("Mul", best_loser, 1.001)), scores)


def _decode(g: Graph, target: Target, outputs: Value, dtype: np.dtype) -> None:
    """Mirror `Target.decode`, and declare the outputs."""
    name, shape = "label", (ROWS,) if target.flat else (ROWS, target.width)
    if target.task == "classification":
        labels = _labels(target.classes)
        decided = g.op("Gather", labels, g.op("ArgMax", outputs, axis=1, keepdims=0))
        g.output(name, decided, labels.dtype, shape)
    elif target.task == "multilabel":
        decided = g.cast(g.op("Greater", outputs, dtype.type(0.5)), np.int64)
        g.output(name, g.columns(decided, 0) if target.flat else decided, np.int64, shape)
    else:
        values = _shift(g, g.op("Mul", g.cast(outputs, np.float64), target.scale), target.center)
        g.output("prediction", g.columns(values, 0) if target.flat else values, np.float64, shape)
        return
    g.output("probabilities", outputs, dtype, (ROWS, target.width))


def _labels(classes: Any) -> np.ndarray:
    """Return labels in a type that ONNX has: numbers and booleans stay, and the rest are text."""
    if classes.dtype.kind in "biuf":
        wide = classes.dtype.kind == "f" and classes.itemsize not in (4, 8)
        return classes.astype(np.float64) if wide else classes
    texts = [
        label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
        for label in classes
    ]
    if len(set(texts)) < len(texts):
        twice = next(text for text in texts if texts.count(text) > 1)
        raise ValueError(f"two labels both read {twice!r} as text, which is how ONNX gives them")
    return np.array(texts, dtype=object)
