"""Version 1 to version 2. A bare network is the same in both."""

from typing import Any

import numpy as np

from fastfc.storage.migrations import columns
from fastfc.storage.schema import FLOATS, NUMBER, require

Plain = dict[str, Any]

_UNCHANGED_PROGRESS = (
    "schedule", "epoch", "step", "records", "loss_sum", "loss_rows", "best_epoch", "best_loss"
)  # fmt: skip


def upgrade(description: Plain) -> Plain:
    """Return the description in version 2."""
    if list(description) != ["model"]:
        return description
    model = description["model"]
    recipe, networks = model["recipe"], model["networks"]
    classes = len(model["target"]["mean"]) if recipe["task"] == "classification" else 0
    upgraded = {
        "reader": columns.from_version_1(model["encoding"]),
        "encoding": _encoding(model["encoding"]),
        "networks": networks,
        "combiner": {
            "multiclass": recipe["multiclass"],
            "copies": recipe["ensemble"],
            "classes": classes,
            "outputs": networks[0]["sizes"][-1],
            "softmax": recipe["output"] == "softmax",
        },
        "decoder": {"target": model["target"]},
        "training": {
            "recipe": recipe | {"patience": None},
            "history": model["history"],
            "digests": {},  # version 1 had a checksum of a few rows, which proves too little
            "progress": model["position"] and _progress(model["position"], recipe, networks),
        },
    }
    return {"model": upgraded}


def _encoding(old: Plain) -> Plain:
    offset = FLOATS.read(old["offset"], "encoding.offset")
    bound = np.full(len(old["scale"]), NUMBER.read(old["limit"], "encoding.limit"))
    require(np.array_equal(old["fill"], old["center"]), "encoding.fill is not its center")
    scaling = {"center": old["center"], "scale": old["scale"], "low": -bound, "high": bound}
    if old["sparse"]:
        return {"kind": "sparse", "scaling": scaling, "squared_norm": old["energy"]}
    sizes = np.array([len(levels) for levels in old["levels"]], np.int64)
    mean, shares = np.split(offset, [len(offset) - sizes.sum()])
    return {
        "kind": "dense",
        "scaling": scaling,
        "bins": {"column": old["bin_column"], "start": old["bin_start"], "slope": old["bin_slope"]},
        "flags": {"column": old["flag_column"]},
        "whitening": {"mean": mean, "components": old["axes"], "gain": old["gain"]},
        "categories": {"sizes": sizes, "shares": shares},
        "squared_norm": old["energy"],
    }


def _progress(old: Plain, recipe: Plain, networks: list[Plain]) -> Plain:
    # A time limit makes the schedule run ahead of the epochs.
    done = min(old["schedule"] * recipe["epochs"], old["epoch"] + 0.99)
    best: list[Plain] = []
    layers = len(networks[0]["sizes"]) - 1
    for at in range(0, len(old["best"]), 2 * layers):  # a member's weights, then its biases
        weights, biases = old["best"][at : at + layers], old["best"][at + layers : at + 2 * layers]
        arrays = [array.ravel() for layer in zip(weights, biases, strict=True) for array in layer]
        best.append(networks[len(best)] | {"parameters": np.concatenate(arrays)})
    unchanged = {key: old[key] for key in _UNCHANGED_PROGRESS}
    return unchanged | {"done": done, "best": best, "restart": []}
