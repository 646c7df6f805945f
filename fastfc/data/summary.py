"""What the second pass finds of the prepared rows, in a bounded form that merges across parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.data.blocks import MemoryBlocks, row_size
from fastfc.data.chunks import merge, slices
from fastfc.data.digests import digest
from fastfc.data.examples import Examples, join
from fastfc.encoding.statistics import measure
from fastfc.tables.reader import Reader

_SAMPLE_CELLS, _SAMPLE_ROWS = 1 << 21, (1000, 1 << 14)


@dataclass
class Summary:
    """Exact statistics, a uniform sample of the rows, and a digest of all of them.

    Each row draws a random number and the sample holds the `size` rows with the smallest `draws`,
    so the sample of two merged parts is as uniform as that of the whole.
    """

    statistics: Any
    sample: Examples
    draws: Array
    size: int
    digest: str
    least_target: Array

    def merge(self, other: Summary) -> Summary:
        """Return the summary of both parts."""
        draws, size = np.concatenate([self.draws, other.draws]), min(self.size, other.size)
        kept = _smallest(draws, size)
        sample = join([self.sample, other.sample]).take(kept)
        statistics = self.statistics.merge(other.statistics)
        return Summary(
            statistics,
            sample,
            draws[kept],
            size,
            digest(self.digest, other.digest),
            np.minimum(self.least_target, other.least_target),
        )


def summarize(blocks: MemoryBlocks, reader: Reader, part: int = 0) -> Summary | None:
    """Summarize rows, if there are any. Give each chunk of a data set its own `part`."""
    spans = slices(blocks.rows, row_size(blocks.examples.X)[0], reader.sparse)
    each = (_summarize(blocks.take(span), reader, (part, span.start)) for span in spans)
    return merge(each) if spans else None


def _summarize(examples: Examples, reader: Reader, seed: tuple[int, int]) -> Summary:
    dense, nonzeros = row_size(examples.X)
    cells = 2 * nonzeros + dense + 1
    size = int(np.clip(_SAMPLE_CELLS // cells, *_SAMPLE_ROWS))
    draws = np.random.default_rng(seed).random(len(examples.y))
    kept = _smallest(draws, size)
    statistics = measure(reader, examples.X)
    return Summary(
        statistics,
        examples.take(kept),
        draws[kept],
        size,
        digest(*examples),
        examples.y.reshape(len(examples.y), -1).min(axis=0),
    )


def _smallest(draws: Array, size: int) -> Array:
    if len(draws) <= size:
        return np.arange(len(draws))
    return np.flatnonzero(draws <= np.partition(draws, size - 1)[size - 1])
