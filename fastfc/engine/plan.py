"""How the engine stores and trains each layer, chosen from its shape alone.

Nothing here may depend on the number of threads, or results would.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ._loop import MOST_LANE_UNITS

LINE_BYTES = 64
BATCH_ROWS = 256  # larger batches are summed in pieces
# Batches take a row in each lane if layers are so small that calls and padding would cost more.
LANE_WEIGHTS = 160  # in the mean layer
LANE_WIDTH = 32  # a layer's weights must lie in one panel

LANE_SUM_LINES = 2  # a sum across lanes costs as much as reading so many cache lines
TRANSPOSED_SHARE = 0.85  # of the plain layout's cost, below which transposing repays its trouble
FEW_OUTPUTS = 20
# So many inputs are likely to be sparse, and then each should touch few cache lines.
SPARSE_INPUTS, FEW_OUTPUTS_IF_SPARSE = 20_000, 3
SKIPPED_LINES = 256  # a smaller layer is done before its zeros are found

# A block saves passes over the first layer's weights, but its Gram matrix costs as much as six more
# outputs. It pays from these sizes.
BLOCKED_INPUTS, BLOCKED_OUTPUTS = 16, 6
BLOCKED_BYTES, BLOCKED_BYTES_IF_TRANSPOSED = 24_000, 4_000
SHORT_BLOCK, LONG_BLOCK = 12, 24  # rows
LONG_BLOCK_BYTES = 400_000  # weights that crowd the L2 cache are visited less often
FEW_UNITS = 150  # a long block of so narrow a network still fits the L1 cache

SMALL_WEIGHTS = 85_000  # so many stay in the L2 cache, and gain nothing from threads
LATE_BYTES = 10_000  # blocks gain nothing on a smaller first layer
LATE_ROWS = 4  # the samples before and after the one in hand, and one to spare


class Storage(NamedTuple):
    """How a layer's weights lie in memory."""

    transposed: bool  # vectors run along the inputs, because the outputs are few
    skips: bool  # its inputs are ReLUs, whose zeros are worth skipping


class Plan(NamedTuple):
    """How many rows the loop holds at once and, for per-sample SGD, each layer's method."""

    rows: int
    methods: tuple[str, ...] = ()  # see `Method` in types.pxi
    small: bool = False  # whether the loops of _small.pyx take the steps


def storage(sizes: tuple[int, ...], activation: str, itemsize: int) -> list[Storage]:
    """Return how to store each layer."""
    lanes, result = LINE_BYTES // itemsize, []
    for layer, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        plain_lines = fan_in * -(-fan_out // lanes)
        transposed_lines = fan_out * (-(-fan_in // lanes) + LANE_SUM_LINES)
        few = FEW_OUTPUTS_IF_SPARSE if layer == 0 and fan_in > SPARSE_INPUTS else FEW_OUTPUTS
        transposed = fan_out <= few and transposed_lines < TRANSPOSED_SHARE * plain_lines
        has_zeros = layer > 0 and activation == "relu"
        skips = has_zeros and not transposed and plain_lines >= SKIPPED_LINES
        result.append(Storage(transposed, skips))
    return result


@lru_cache(maxsize=64)
def per_sample_plan(
    sizes: tuple[int, ...], activation: str, itemsize: int, dense: int, hidden_dropout: bool
) -> Plan:
    """Return the plan for per-sample SGD, on rows whose first `dense` inputs are not looked up."""
    layers = storage(sizes, activation, itemsize)
    methods = ["direct" if any(layer) else "fused" for layer in layers]
    fan_in, fan_out = dense, sizes[1]
    weight_bytes = fan_in * fan_out * itemsize
    if _weights((dense, *sizes[1:])) <= SMALL_WEIGHTS and not hidden_dropout:
        narrow = fan_in < BLOCKED_INPUTS or fan_out < BLOCKED_OUTPUTS
        if narrow or weight_bytes <= LATE_BYTES:
            return Plan(LATE_ROWS, ("late",), small=True)
        return Plan(SHORT_BLOCK, ("blocked",), small=True)
    large = weight_bytes >= (BLOCKED_BYTES_IF_TRANSPOSED if layers[0].transposed else BLOCKED_BYTES)
    if dense == 0:
        methods[0] = "direct"
    elif large and fan_in >= BLOCKED_INPUTS and fan_out >= BLOCKED_OUTPUTS:
        rows = LONG_BLOCK if weight_bytes > LONG_BLOCK_BYTES else SHORT_BLOCK
        return Plan(rows, ("blocked", *methods[1:]))
    return Plan(LONG_BLOCK if dense + sum(sizes[1:]) < FEW_UNITS else SHORT_BLOCK, tuple(methods))


@lru_cache(maxsize=64)
def batch_plan(sizes: tuple[int, ...], rows: int, plain: bool) -> Plan:
    """Return the plan for batches of `rows`. `plain` ones are dense, with no dropout or clip."""
    tiny = _weights(sizes) <= LANE_WEIGHTS * (len(sizes) - 1)
    fits = sum(sizes) <= MOST_LANE_UNITS and max(sizes) <= LANE_WIDTH
    return Plan(min(rows, BATCH_ROWS), small=plain and fits and tiny)


def _weights(sizes: tuple[int, ...]) -> int:
    return sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes))
