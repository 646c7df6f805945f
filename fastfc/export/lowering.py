"""From a predictor to a `Program`, by tracing the NumPy form of each of its stages.

The encoding is traced in float64 whatever the networks' type, as `predict` computes it, so that
large offsets lose nothing.
"""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from fastfc import losses, reference
from fastfc.engine.base import BaseNetwork
from fastfc.engine.options import parameter_count
from fastfc.predictor.predictor import Predictor
from fastfc.tables.columns import Category, Column
from fastfc.tables.reader import Reader
from fastfc.tables.text.blanks import NULLS

from .program import Input, Program
from .tracing import Node, Tracer, record

Exportable = Predictor | BaseNetwork

_GAPS = sorted({*NULLS, *map(str.upper, NULLS), "NaN"})  # as files spell a missing value


class Size(NamedTuple):
    """What an export checks against its limits, before it does any work."""

    parameters: int
    dtype: np.dtype
    levels: int = 0


def measure(model: Exportable) -> Size:
    """Return the size of a model, without touching its parameters."""
    if isinstance(model, BaseNetwork):
        return Size(parameter_count(model.sizes), model.dtype)
    first, levels = model.networks[0], sum(map(len, model.reader.levels))
    return Size(len(model.networks) * parameter_count(first.sizes), first.dtype, levels)


def lower(model: Exportable, double: bool = False) -> Program:
    """Return a model's program. With `double`, it takes and gives float64 whatever its dtype."""
    return (_lower_network if isinstance(model, BaseNetwork) else _lower_predictor)(model, double)


def _lower_network(network: Any, double: bool) -> Program:
    width, outer = network.sizes[0], np.float64 if double else network.dtype
    numbers, codes = record("input", [], outer, width), record("input", [], np.int64, 0)
    inputs = numbers.astype(network.dtype)
    output, outputs = _members([network], [inputs])
    results = _stages(
        encode={"inputs": inputs},
        member={"output": output},
        members={"outputs": outputs},
        decode={"out": outputs.astype(outer)},
    )
    return Program([Input("X", "number", width)], True, numbers.node, codes.node, results)


def _lower_predictor(predictor: Any, double: bool) -> Program:
    reader, target, dtype = predictor.reader, predictor.target, predictor.networks[0].dtype
    numbers = record("input", [], np.float64, len(reader.plain_columns))
    codes = record("input", [], np.int64, len(reader.category_columns))
    inputs = _inputs(reader)

    prepared = reader.expand(numbers)
    dense, indices, values = predictor.encoding.apply(prepared, codes)
    encoded = {"inputs": dense.astype(dtype)}
    if indices is not None and indices.width:
        encoded |= {"indices": indices, "values": values.astype(dtype)}
    output, outputs = _members(predictor.networks, list(encoded.values()))
    combined = predictor.combiner.combine(outputs)
    result = predictor.decoder.values(combined) if target.task == "regression" else combined

    results = _stages(
        read={"prepared": prepared},
        encode=encoded,
        member={"output": output},
        members={"outputs": outputs},
        combine={"combined": combined},
        decode={"out": result.astype(np.float64) if double else result},
    )
    return Program(
        inputs,
        packed=reader.names is None and not reader.levels,
        numbers=numbers.node,
        codes=codes.node,
        results=results,
        task=target.task,
        classes=None if target.classes is None else _plain_labels(target.classes),
        flat=predictor.decoder.flat,
        names=_constant_names([reader, predictor.encoding, predictor.decoder]),
    )


def _stages(**stages: dict[str, Tracer]) -> dict[str, dict[str, Node]]:
    return {stage: {name: x.node for name, x in own.items()} for stage, own in stages.items()}


def _inputs(reader: Reader) -> list[Input]:
    names = reader.names or [f"x{j}" for j in range(len(reader.columns))]
    if reader.names is None and set(reader.kinds) == {"number"}:
        return [Input("X", "number", len(names))]
    return [_input(name, column) for name, column in zip(names, reader.columns, strict=True)]


def _input(name: str, column: Column) -> Input:
    if column.kind == "words":
        raise ValueError(
            f"column {name!r} is read as words, which an export cannot carry: "
            "train without it, or name it in categorical="
        )
    if not isinstance(column, Category):
        return Input(name, column.kind, column.width)
    # "" stays even if it is unknown, since neither export can hold an empty table.
    gaps = {text: column.read_value(text) for text in _GAPS}
    known = {
        text: code for text, code in gaps.items() if code is not None and (code >= 0 or not text)
    }
    return Input(name, column.kind, 1, column.spellings() | known, column.verbatim)


def _members(networks: list[BaseNetwork], inputs: list[Tracer]) -> tuple[Tracer, Tracer]:
    """Return the outputs of one member, and those of all members side by side."""
    first = networks[0]
    weights, biases = zip(*(network.get_parameters() for network in networks), strict=True)
    activate = reference.ACTIVATIONS[first.activation][0]
    z: Any = None
    for at, width in enumerate(first.sizes[1:]):
        own = {"weights": [W[at] for W in weights], "biases": [b[at] for b in biases]}
        z = record("layer", [activate(z)] if at else inputs, first.dtype, width, **own)
    if first.output == "softmax":
        output: Any = record("softmax", [z], z.dtype, z.width)
    else:
        output = losses.find(first.output, first.loss).inverse_link(z)
    return output, record("members", [output], output.dtype, len(networks) * output.width)


def _plain_labels(classes: np.ndarray) -> np.ndarray:
    """Return labels in a type that exports have: numbers and booleans stay, the rest are text."""
    if classes.dtype.kind in "biuf":
        unusual = classes.dtype.kind == "f" and classes.itemsize not in (4, 8)
        return classes.astype(np.float64) if unusual else classes
    texts = [
        label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
        for label in classes
    ]
    if len(set(texts)) < len(texts):
        twice = next(text for text in texts if texts.count(text) > 1)
        raise ValueError(f"two labels both read {twice!r} as text, which is how exports give them")
    return np.array(texts, dtype=object)


def _constant_names(owners: list[Any]) -> dict[int, str]:
    """Name each array inside these dataclasses after its field, for the C file's reader."""
    names = {}
    for owner in owners:
        for field in fields(owner) if is_dataclass(owner) else ():
            value = getattr(owner, field.name)
            if isinstance(value, np.ndarray):
                names[id(value)] = field.name
            elif field.name != "columns":
                names |= _constant_names(
                    list(value) if isinstance(value, (list, tuple)) else [value]
                )
    return names
