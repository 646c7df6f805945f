"""Columns of sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fastfc._typing import Array
from fastfc.storage.schema import FLOATS, TEXT, ListOf, Schema, require
from fastfc.tables.cells import Cells
from fastfc.tables.columns.base import Column, ColumnSurvey
from fastfc.tables.native._cells import Texts, count_terms
from fastfc.tables.tally import Counts
from fastfc.tables.text.words import spaced_words, word_count

MAX_TERMS = 1 << 16
_LEARNT_BYTES = 1 << 24  # the vocabulary is learnt from a sample of so much text
_TEXTS_AT_ONCE = 1024
_JUDGED_TEXTS, _JUDGED_CHARACTERS = 32, 200
# Texts are sentences if they have so many words, and so many of them differ for each row.
_SENTENCES = ((3, 0.5), (5, 0.1))
_LEAST_TEXTS = 20
_WORD_TEXTS, _PAIR_TEXTS = 2, 3  # the texts that a word, or a pair of words, must occur in


@dataclass
class Words(Column):
    """The TF-IDF weights of a text's `terms`, which are words and pairs of neighbouring words.

    A term that occurs n times has `1 + log(n)` times its `rarity`, and each row has unit length.
    """

    kind = "words"
    keys: ClassVar[dict[str, Schema]] = {"terms": ListOf(TEXT), "rarity": FLOATS}

    terms: list[str]
    rarity: Array

    def __post_init__(self) -> None:
        require(
            len(set(self.terms)) == len(self.terms) == len(self.rarity) and (self.rarity > 0).all(),
            "the terms are not distinct, each with a rarity above 0",
        )

    @classmethod
    def settle(cls, survey: ColumnSurvey, linear: bool) -> Words | None:
        """Take texts of several words that seldom repeat, and keep their commonest terms."""
        if not survey.tally or not survey.is_tallied or not _are_sentences(survey.tally.total):
            return None
        texts = survey.tally.total.texts
        order = texts.hashes().argsort(kind="stable")
        sample = order[: np.searchsorted(texts.sizes()[order].cumsum(), _LEARNT_BYTES) + 1]
        vocabulary = Texts()
        found = [terms for _, terms, _ in _count(vocabulary, texts, sample, learn=True)]
        spread = np.bincount(np.concatenate(found), minlength=len(vocabulary))
        common = np.flatnonzero((spread >= _WORD_TEXTS) & (spread < len(sample)))
        is_word = np.array([" " not in term for term in vocabulary.take(common)], bool)
        common = common[is_word | (spread[common] >= _PAIR_TEXTS)]
        kept = common[np.argsort(-spread[common], kind="stable")[:MAX_TERMS]]
        rarity = 1 + np.log((1 + len(sample)) / (1 + spread[kept]))
        return cls(vocabulary.take(kept), rarity) if len(kept) else None

    @property
    def width(self) -> int:
        """No number: words are sparse columns."""
        return 0

    def read(self, cells: Cells) -> Any:
        """Return a sparse matrix with a column for each term."""
        from scipy.sparse import csr_array

        cells, values = cells.coded()
        parts = _count(self._vocabulary, values.spelled, cells.used, learn=False)
        nothing = np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int32)  # for gaps
        lengths, terms, counts = map(np.concatenate, zip(*parts, nothing, strict=True))
        weights = (1 + np.log(counts)) * self.rarity[terms]
        rows = np.repeat(np.arange(len(lengths)), lengths)
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        starts = np.concatenate([[0], lengths.cumsum()])
        each = csr_array((weights, terms, starts), shape=(len(lengths), len(self.terms)))
        each.sort_indices()
        return each[cells.spread((cells.counts > 0).cumsum() - 1, len(cells.used))]

    def describe(self) -> str:
        """Say how the column is read."""
        return f"sentences, {len(self.terms):,} words and pairs of words"

    @cached_property
    def _vocabulary(self) -> Texts:
        return Texts(self.terms)


def _are_sentences(total: Counts) -> bool:
    distinct = len(total.rows)
    share = distinct / max(total.rows.sum() - total.rows.max(initial=0), 1)  # one may be a default
    if distinct < _LEAST_TEXTS or share < _SENTENCES[-1][1]:
        return False
    judged = total.texts.take(total.texts.hashes().argsort()[:_JUDGED_TEXTS])
    words = np.mean([word_count(text[:_JUDGED_CHARACTERS]) for text in judged])
    return any(words >= least and share >= differing for least, differing in _SENTENCES)


def _count(
    vocabulary: Texts, texts: Texts, positions: Array, learn: bool
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield, for a few texts at a time, how many terms each has, those terms, and their counts."""
    for at in range(0, len(positions), _TEXTS_AT_ONCE):
        documents = list(map(spaced_words, texts.take(positions[at : at + _TEXTS_AT_ONCE])))
        starts, terms, counts = count_terms(vocabulary, documents, learn)
        yield np.diff(starts), terms, counts
