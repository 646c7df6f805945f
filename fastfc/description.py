"""What `print(model)` shows."""

import reprlib
from collections import Counter

from fastfc.predictor.predictor import Predictor
from fastfc.training.state import TrainingState


def describe(predictor: Predictor, state: TrainingState) -> str:
    """Describe a model in a few lines."""
    recipe, reader, target = state.recipe, predictor.reader, predictor.target
    unit = {"classification": "classes", "multilabel": "labels"}.get(target.task, "targets")
    kinds = ", ".join(f"{kind}: {count}" for kind, count in Counter(reader.kinds).items())
    used = set(predictor.encoding.sources(reader).tolist())
    names = reader.names or range(len(reader.kinds))
    if unused := [name for j, name in enumerate(names) if j not in used]:
        kinds += f"; unused: {reprlib.repr(unused)}"
    layers = "-".join(map(str, predictor.networks[0].sizes))
    layers += f" {recipe.activation}" if recipe.hidden else ""
    scheme = "" if recipe.multiclass == "joint" else f", {recipe.multiclass}"
    epochs = state.history.get("epoch", [0])[-1]
    return (
        f"Model({target.task}, {unit}: {target.width}\n"
        f"      columns: {len(reader.kinds)} ({kinds})\n"
        f"      networks: {len(predictor.networks)} x {layers}, {recipe.output} output, "
        f"{recipe.loss} loss{scheme}\n"
        f"      epochs: {epochs}{'' if state.progress is None else ', unfinished'})"
    )
