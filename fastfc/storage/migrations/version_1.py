"""Version 1 to version 2. A bare network is the same in both."""

from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.storage.migrations import columns
from fastfc.storage.schema import FLOATS, NUMBER, require

Plain = dict[str, Any]

_QUANTILES = 32
_UNCHANGED_PROGRESS = (
    "schedule", "epoch", "step", "records", "loss_sum", "loss_rows", "best_epoch", "best_loss"
)  # fmt: skip


def upgrade(description: Plain) -> Plain:
    """Return the description in version 2."""
    if list(description) != ["model"]:
        return description
    model = description["model"]
    recipe, shares = model["recipe"], _level_shares(model["encoding"])
    networks = [_looking_up(network, shares) for network in model["networks"]]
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
        "decoder": {"target": model["target"], "several_quantiles": False, "never_negative": []},
        "training": {
            "recipe": recipe | {"patience": None, "power": 1.5},
            "history": model["history"],
            "digests": {},  # version 1 had a checksum of a few rows, which proves too little
            "findings": None,
            "progress": model["position"]
            and _progress(model["position"], recipe, networks, shares),
            "profile": _profile(model["encoding"], shares, networks[0]["rows"] / recipe["epochs"]),
        },
    }
    return {"model": upgraded}


def _encoding(old: Plain) -> Plain:
    offset = FLOATS.read(old["offset"], "encoding.offset")
    bound = np.full(len(old["scale"]), NUMBER.read(old["limit"], "encoding.limit"))
    require(np.array_equal(old["fill"], old["center"]), "encoding.fill is not its center")
    scaling = {
        "center": old["center"],
        "scale": old["scale"],
        "low": -bound,
        "high": bound,
        "knee": NUMBER.read(old["limit"], "encoding.limit"),
    }
    if old["sparse"]:
        return {"kind": "sparse", "scaling": scaling, "squared_norm": old["energy"]}
    sizes = np.array([len(levels) for levels in old["levels"]], np.int64)
    mean = offset[: len(offset) - sizes.sum()]
    gains = np.full(len(mean), NUMBER.read(old["gain"], "encoding.gain"))
    return {
        "kind": "dense",
        "sentinels": {"column": np.empty(0, np.int64), "value": np.empty(0)},
        "scaling": scaling,
        "bins": {"column": old["bin_column"], "start": old["bin_start"], "slope": old["bin_slope"]},
        "flags": {"column": old["flag_column"]},
        "whitening": {"mean": mean, "components": old["axes"], "gains": gains},
        "lookups": {"sizes": sizes, "codes": [], "words": 0, "gains": np.ones(len(sizes) + 1)},
        "squared_norm": old["energy"],
    }


def _profile(old: Plain, shares: list[Array], rows: float) -> Plain:
    """Return what the encoding tells of its columns. A number without bins is taken as normal."""
    center, scale = (FLOATS.read(old[key], f"encoding.{key}") for key in ("center", "scale"))
    profile = {"rows": max(int(rows), 1), "levels": shares, "word_weight": 1.0}
    profile["correlations"] = np.empty(0)
    if old["sparse"]:  # its energy is twice the non-zeros of a row
        terms = (scale > 0) * min(old["energy"] / 2 / max(np.count_nonzero(scale), 1), 1)
        return profile | {"quantiles": np.empty(0), "missing": np.empty(0), "terms": terms}
    means, bins, flags, _ = np.split(
        old["offset"], np.cumsum([len(scale), len(old["bin_column"]), len(old["flag_column"])])
    )
    places = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    standard = means[:, None] + [NormalDist().inv_cdf(place) for place in places]
    for j in np.unique(old["bin_column"]):  # a bin's mean is the share of rows above its middle
        own = old["bin_column"] == j
        starts, widths = old["bin_start"][own], 1 / old["bin_slope"][own]
        middles = [starts[0], *(starts + widths / 2), starts[-1] + widths[-1]]
        standard[j] = np.interp(places, [0, *(1 - bins[own]), 1], middles)
    quantiles = center[:, None] + standard / np.where(scale > 0, scale, np.inf)[:, None]
    missing = np.zeros(len(scale))
    missing[old["flag_column"]] = flags
    return profile | {"quantiles": quantiles.ravel(), "missing": missing, "terms": np.empty(0)}


def _level_shares(old: Plain) -> list[Array]:
    """Return, for each category, what was taken off its one-hot inputs."""
    offset, sizes = FLOATS.read(old["offset"], "encoding.offset"), list(map(len, old["levels"]))
    ends = len(offset) - sum(sizes) + np.cumsum([0, *sizes])
    return [offset[start:end] for start, end in pairwise(ends)]


def _looking_up(network: Plain, shares: list[Array]) -> Plain:
    """Return a network that looks each level up, and gives the outputs that it gave before.

    A known level's inputs were one-hot less the shares, so its row of the first layer loses the
    shares' mean of the rows. An unknown level adds nothing in either version.
    """
    inputs, units = network["sizes"][:2]
    parameters = network["parameters"].copy()
    first = parameters[: inputs * units].reshape(inputs, units)
    at = inputs - sum(map(len, shares))
    with np.errstate(all="ignore"):  # weights that are not finite are refused later
        for own in shares:
            first[at : at + len(own)] -= own @ first[at : at + len(own)]
            at += len(own)
    return network | {"parameters": parameters}


def _progress(old: Plain, recipe: Plain, networks: list[Plain], shares: list[Array]) -> Plain:
    # A time limit makes the schedule run ahead of the epochs.
    done = min(old["schedule"] * recipe["epochs"], old["epoch"] + 0.99)
    best: list[Plain] = []
    layers = len(networks[0]["sizes"]) - 1
    for at in range(0, len(old["best"]), 2 * layers):  # a member's weights, then its biases
        weights, biases = old["best"][at : at + layers], old["best"][at + layers : at + 2 * layers]
        arrays = [array.ravel() for layer in zip(weights, biases, strict=True) for array in layer]
        network = networks[len(best)] | {"parameters": np.concatenate(arrays)}
        best.append(_looking_up(network, shares))
    unchanged = {key: old[key] for key in _UNCHANGED_PROGRESS}
    return unchanged | {"done": done, "best": best, "restart": []}
