"""What `print(model)` shows."""

import math
import reprlib
from collections import Counter

from fastfc._typing import Array
from fastfc.predictor.predictor import Predictor
from fastfc.training.findings import Findings
from fastfc.training.state import TrainingState

_COLUMNS_SHOWN = 30
_IMPORTANT_SHOWN, _LEAST_SHARE = 4, 0.01
_NOISE = (
    (0.97, "next to nothing to learn"),
    (0.5, "noisy"),
    (0.1, "some noise"),
    (0, "little noise"),
)
_PATTERNS = {
    "ordinary": "",
    "intricate": "; a pattern that takes long to learn",
    "smooth": "; a smooth function",
    "linear": "; a linear model suits it",
}


def describe(predictor: Predictor, state: TrainingState, importances: Array) -> str:
    """Describe a model: its task, its columns, what the trial found, and its networks."""
    recipe, target = state.recipe, predictor.target
    unit = {"classification": "classes", "multilabel": "labels"}.get(target.task, "targets")
    layers = "-".join(map(str, predictor.networks[0].sizes))
    layers += f" {recipe.activation}" if recipe.hidden else ""
    scheme = "" if recipe.multiclass == "joint" else f", {recipe.multiclass}"
    epochs = (state.history.get("epoch") or [0])[-1]
    lines = [
        f"Model({target.task}, {unit}: {target.width}",
        *_columns(predictor),
        *_most_important(predictor, importances),
        *(_findings(state.findings, target.task) if state.findings else []),
        f"networks: {len(predictor.networks)} x {layers}, {recipe.output} output, "
        f"{recipe.loss} loss{scheme}",
        f"epochs: {epochs}{'' if state.progress is None else ', unfinished'})",
    ]
    return "\n      ".join(lines)


def _columns(predictor: Predictor) -> list[str]:
    """Count the kinds, and say how each column is read that is not just plain numbers."""
    reader, used = predictor.reader, set(predictor.encoding.sources(predictor.reader).tolist())
    names = reader.names or range(len(reader.kinds))
    kinds = ", ".join(f"{kind}: {count}" for kind, count in Counter(reader.kinds).items())
    if unused := [name for j, name in enumerate(names) if j not in used]:
        kinds += f"; unused: {reprlib.repr(unused)}"
    notes, lines = predictor.encoding.notes(reader), []
    for j, (name, column) in enumerate(zip(names, reader.columns, strict=True)):
        reading = column.describe() + notes.get(j, "")
        if j not in used and not reading.startswith("unused"):
            reading = "unused: it never varies"
        if reading != "numbers":
            lines.append(f"  {name!r}: {reading}")
    if len(lines) > _COLUMNS_SHOWN:
        lines[_COLUMNS_SHOWN:] = [f"  and {len(lines) - _COLUMNS_SHOWN:,} more"]
    return [f"columns: {len(names)} ({kinds})", *lines]


def _most_important(predictor: Predictor, shares: Array) -> list[str]:
    if shares.min() == shares.max():  # there is one column, or nothing has been learnt
        return []
    names = predictor.reader.names or range(len(shares))
    first = (-shares).argsort(kind="stable")[:_IMPORTANT_SHOWN]
    shown = [first[0], *(j for j in first[1:] if shares[j] >= _LEAST_SHARE)]
    return ["most important: " + ", ".join(f"{names[j]!r} {shares[j]:.0%}" for j in shown)]


def _findings(found: Findings, task: str) -> list[str]:
    noise = next((words for least, words in _NOISE if found.noise >= least), "unknown noise")
    scores = f"loss {found.relative_loss:.3g} of a constant's"
    if not math.isnan(found.score):
        metric = "RMSE" if task == "regression" else "accuracy"
        scores = f"{metric} {found.score:.3g} (a constant: {found.constant_score:.3g}), {scores}"
    return [
        f"data: {noise}{_PATTERNS[found.pattern]}",
        f"a short trial, on {found.rows:,} held-out rows: {scores}",
    ]
