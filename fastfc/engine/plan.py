"""How the engine stores and trains each layer, chosen from its shape alone.

Nothing here may depend on the number of threads, or results would.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ._loop import Method

LINE_BYTES = 64
BATCH_ROWS = 256  # larger batches are summed in pieces


class Storage(NamedTuple):
    """How a layer's weights lie in memory."""

    transposed: bool  # vectors run along the inputs, because the outputs are few
    skips: bool  # its inputs are ReLUs, whose zeros are worth skipping


class Plan(NamedTuple):
    """How many rows the loop holds at once and, for per-sample SGD, each layer's method."""

    rows: int
    methods: tuple[Method, ...] = ()


def storage(sizes: tuple[int, ...], activation: str, itemsize: int) -> list[Storage]:
    """Return how to store each layer."""
    lanes, result = LINE_BYTES // itemsize, []
    for layer, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        plain_lines = fan_in * -(-fan_out // lanes)
        transposed_lines = fan_out * (-(-fan_in // lanes) + 2)  # a sum across lanes costs two
        # So many inputs are likely to be sparse, and then each should touch few cache lines.
        few = 3 if layer == 0 and fan_in > 20_000 else 20
        transposed = fan_out <= few and transposed_lines < 0.85 * plain_lines
        skips = layer > 0 and activation == "relu" and not transposed and plain_lines >= 256
        result.append(Storage(transposed, skips))
    return result


@lru_cache(maxsize=64)
def per_sample_plan(sizes: tuple[int, ...], activation: str, itemsize: int, sparse: bool) -> Plan:
    """Return the plan for per-sample SGD."""
    layers = storage(sizes, activation, itemsize)
    methods = [Method.DIRECT if any(layer) else Method.FUSED for layer in layers]
    fan_in, fan_out = sizes[:2]
    # Blocks save passes over the weights, but their overlaps cost as much as six more outputs.
    weight_bytes = fan_in * fan_out * itemsize
    wide = weight_bytes >= (4_000 if layers[0].transposed else 24_000) and fan_out >= 6
    if sparse:
        methods[0] = Method.DIRECT
    elif wide and fan_in >= 16:
        return Plan(24 if weight_bytes > 400_000 else 12, (Method.BLOCKED, *methods[1:]))
    return Plan(24 if sum(sizes) < 150 else 12, tuple(methods))
