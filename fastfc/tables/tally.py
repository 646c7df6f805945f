"""The rows of each distinct text of a column, in a bounded form that merges across parts."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastfc._typing import Array
from fastfc.tables.native._cells import Texts

MAX_TEXTS, MAX_BYTES = 3_000_000, 1 << 26  # beyond these, the rarest texts are dropped


class Counts(NamedTuple):
    """The texts at `positions` have `rows`."""

    texts: Texts
    positions: Array
    rows: Array


@dataclass
class Tally:
    """Counts of `rows` in all. The parts are added up once the later ones outgrow the first.

    A stream of many chunks then takes time in proportion to its length.
    """

    parts: tuple[Counts, ...]
    rows: int
    later_size: int = 0

    def merge(self, other: Tally) -> Tally:
        """Return the tally of both."""
        later_size = self.later_size + other.parts[0].texts.nbytes + other.later_size
        both = Tally(self.parts + other.parts, self.rows + other.rows, later_size)
        return Tally((both.total,), both.rows) if later_size > self.parts[0].texts.nbytes else both

    @cached_property
    def total(self) -> Counts:
        """The counts of all parts, with each text once."""
        texts = Texts()
        places = [texts.add_from(part.texts, part.positions) for part in self.parts]
        each = np.concatenate([part.rows for part in self.parts])
        rows = np.bincount(np.concatenate(places), each, len(texts)).astype(np.int64)
        if len(texts) <= MAX_TEXTS and texts.sizes().sum() <= MAX_BYTES:
            return Counts(texts, np.arange(len(texts)), rows)
        # By their hashes, those that stay are a fair sample, and the same in every chunk.
        order = np.lexsort([texts.hashes(), -rows])[:MAX_TEXTS]
        order = np.sort(order[texts.sizes()[order].cumsum() <= MAX_BYTES])
        kept = Texts()
        return Counts(kept, kept.add_from(texts, order), rows[order])
