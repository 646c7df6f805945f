"""How the engine stores and trains each layer, chosen from its shape alone.

Nothing here may depend on the number of threads, or results would.
"""

import os
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ._loop import Method

LINE_BYTES = 64
BATCH_ROWS = 256  # larger batches are summed in pieces
T = lambda name, default: int(os.environ.get(name, default))


class Storage(NamedTuple):
    """How a layer's weights lie in memory."""

    transposed: bool  # vectors run along the inputs, because the outputs are few
    skips: bool  # its inputs are ReLUs, whose zeros are worth skipping


class Plan(NamedTuple):
    """How many rows the loop holds at once and, for per-sample SGD, each layer's method."""

    rows: int
    methods: tuple[tuple[Method, int], ...] = ()  # with the updates that may be pending


def storage(sizes: tuple[int, ...], activation: str, itemsize: int) -> list[Storage]:
    """Return how to store each layer."""
    lanes, result = LINE_BYTES // itemsize, []
    for layer, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        plain_lines = fan_in * -(-fan_out // lanes)
        transposed_lines = fan_out * (-(-fan_in // lanes) + 2)  # a sum across lanes costs two
        # So many inputs are likely to be sparse, and then each should touch few cache lines.
        few = 3 if layer == 0 and fan_in > 20_000 else 20
        transposed = fan_out <= few and transposed_lines < 0.85 * plain_lines
        skips = layer > 0 and activation == "relu" and not transposed and plain_lines >= T("SK", 256)
        result.append(Storage(transposed, skips))
    return result


@lru_cache(maxsize=64)
def per_sample_plan(sizes: tuple[int, ...], activation: str, itemsize: int, sparse: bool) -> Plan:
    """Return the plan for per-sample SGD."""
    methods = []
    for layer, stored in enumerate(storage(sizes, activation, itemsize)):
        fan_in, fan_out = sizes[layer : layer + 2]
        size = fan_in * fan_out * itemsize
        if stored.transposed or (layer == 0 and sparse):
            methods.append((Method.DIRECT, 1))
        elif layer == 0 and size >= T("BL", 24000) and min(fan_in, fan_out) >= 24:
            methods.append((Method.BLOCKED, T("B", 24)))
        elif layer > 0 and size >= T("DL", 200000) and min(fan_in, fan_out) >= 48:
            methods.append((Method.DELAYED, T("D", 12)))
        else:
            methods.append((Method.DIRECT, 1) if stored.skips else (Method.FUSED, 2))
    return Plan(max(T("R", 12), *(pending for _, pending in methods)), tuple(methods))
