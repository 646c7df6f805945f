"""Models and networks to the values of a JSON description, and back.

The parts of a model are dataclasses, whose annotations say how each field is written and what is
accepted on loading. Their field names are the format's keys, which docs/format.md lists and the
tests hold still: to change one is to make a new version. No class is ever named in a file.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from fastfc import _validation as checks
from fastfc import reference
from fastfc.engine import saving
from fastfc.engine.base import BaseNetwork
from fastfc.engine.network import Network
from fastfc.model import Model
from fastfc.storage.labels import LABELS
from fastfc.tables.targets import Target

from . import consistency


class Labels:
    """Marks an array of labels, which may have any type."""


class Series:
    """Marks a list of numbers that is kept as an array: it may be long, and hold NaN."""


_ENGINES: dict[str, type[BaseNetwork]] = {"native": Network, "reference": reference.Network}
_HISTORY = dict[str, Series]
_OVERRIDES: dict[type, dict[str, Any]] = {
    Model: {"history": _HISTORY},
    Target: {"classes": Labels | None},
}
_KINDS = {"model": Model, "network": BaseNetwork}


def describe(model: Model | BaseNetwork) -> dict[str, Any]:
    """Return the description of a model or a network, whose arrays go to `arrays`."""
    if isinstance(model, Model):
        consistency.check_model(model)  # never put a file that cannot be loaded over one that can
    for key, kind in _KINDS.items():
        if isinstance(model, kind):
            return {key: _write(kind, model)}
    raise TypeError(f"only a Model or a Network can be saved, not a {type(model).__name__}")


def rebuild(description: dict[str, Any]) -> Model | BaseNetwork:
    """Return the model or the network of a description, with every part checked."""
    if list(description) not in (["model"], ["network"]):
        raise ValueError(f"it must hold a 'model' or a 'network', not {list(description)}")
    ((key, value),) = description.items()
    result = _read(_KINDS[key], value, key)
    if isinstance(result, Model):
        consistency.check_model(result)
    return result


@cache
def keys(kind: type) -> dict[str, Any]:
    """Return the keys of a part of the description, each with the type of its value."""
    hints = get_type_hints(kind) | _OVERRIDES.get(kind, {})
    return {field.name: hints[field.name] for field in fields(kind)}


@cache
def _form(hint: Any) -> tuple[Any, Any]:
    """Return the outer type of an annotation, and that of its items if it has any."""
    inner = [item for item in get_args(hint) if item not in (NoneType, Ellipsis)]
    return get_origin(hint) or hint, inner[-1] if inner else None


def _write(hint: Any, value: Any) -> Any:
    outer, inner = _form(hint)
    if outer in (str, Any) or value is None or (outer, inner) == (list, str):
        return value
    if outer in (int, bool):
        return outer(value)
    if outer is float:
        return float(value) if isfinite(value) else str(float(value))
    if outer is UnionType:
        return _write(inner, value)
    if outer in (list, tuple):
        return [_write(inner, item) for item in value]
    if outer is dict:
        return {name: _write(inner, item) for name, item in value.items()}
    if outer is np.ndarray:
        return np.asarray(value)
    if outer is Series:  # a callback may have added a list of its own
        values = checks.numbers("each list in history", value).ravel()
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    if outer is Labels:
        return LABELS.write(value)
    if outer is BaseNetwork:
        return saving.describe(value.__getstate__(), value._engine)
    state = vars(value)
    return {key: _write(part, state[key]) for key, part in keys(outer).items()}


def _read(hint: Any, value: Any, where: str) -> Any:
    outer, inner = _form(hint)
    if outer is Any or (type(value) is outer and inner is None):
        return value
    if outer is float and (type(value) is int or value in ("inf", "-inf", "nan")):
        return float(value)
    if outer is UnionType:
        return None if value is None else _read(inner, value, where)
    if outer in (list, tuple) and type(value) is list:
        if inner is str and set(map(type, value)) <= {str}:  # there may be millions of columns
            return outer(value)
        return outer(_read(inner, item, f"{where}[{i}]") for i, item in enumerate(value))
    if type(value) is np.ndarray and outer is Series:
        return value.reshape(-1).tolist()
    if type(value) is dict:
        if outer is dict:
            return {key: _read(inner, item, where) for key, item in value.items()}
        if outer is Labels:
            return LABELS.read(value, where)
        if outer is BaseNetwork:
            state = saving.read_state(value, where)
            return _ENGINES[checks.choice("engine", state["engine"], _ENGINES)]._from_state(state)
        if is_dataclass(outer):
            return _read_part(outer, value, where)
    raise ValueError(f"{where} cannot be {value!r:.80}")


def _read_part(kind: Any, value: dict[str, Any], where: str) -> Any:
    expected = keys(kind)
    for key in sorted(expected.keys() ^ value.keys()):
        raise ValueError(
            f"{where} {'lacks the' if key in expected else 'has the unknown'} key {key!r}"
        )
    state = {key: _read(part, value[key], f"{where}.{key}") for key, part in expected.items()}
    try:
        return kind(**state)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"in {where}, {error}") from None
