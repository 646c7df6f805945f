"""Scaling each input by how much a trial shows it to matter, and finding codes among the numbers.

A larger input needs a smaller weight, so it is penalised less and is learnt sooner.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastfc._matrices import dense_part
from fastfc._typing import Array
from fastfc.data.summary import Summary
from fastfc.encoding import DenseEncoding
from fastfc.encoding.transforms.lookups import Codes
from fastfc.training import defaults
from fastfc.training.diagnostics import Diagnostics, Effect
from fastfc.training.facts import Facts
from fastfc.training.findings import Findings
from fastfc.training.options import Recipe

_RELEVANCE_POWER, _LOOKUP_POWER = 0.4, 0.5  # of a squared gradient, in a gain
_RELEVANCE_FLOOR = 0.03  # of the mean squared gradient: no input is switched off for good
_LEVEL_PRIOR = 1.5  # the variance that a level may have, over the one that was measured
_BIN_SHRINKAGE = 0.55  # at a noise of 1: the noisier the data, the smoother an effect should be
_LOOKUP_GAIN = 1.25
_MANY_LEVELS = 8  # a short trial learns fewer by itself
_WORDS_GAIN = 1.5  # for words that the residuals speak for
_FEWEST_CODES = 12  # distinct values
_MOST_CANDIDATES = 256  # more columns of whole numbers than this are pixels or counts
_CODE_SHARE = 0.03  # of the residuals: the least that codes must explain
_FIRST_ROWS = 64  # show whether a column has whole numbers
_WORTH_ASKING = 0.35  # below this relative loss, neighbours are not compared
_MOST_EXPLAINED, _MOST_LOCAL = 0.9, 0.5  # of a trial's loss, by levels and by neighbours
_REDUNDANT = 0.3  # numbers count in full once the others explain this much of them


@dataclass
class Weighing:
    """The gains that follow from one trial on a table."""

    diagnostics: Diagnostics
    summary: Summary
    facts: Facts
    asked: Recipe

    def apply(self, pattern: str) -> tuple[DenseEncoding, Findings]:
        """Return the trial's encoding with new gains and codes, and the findings."""
        diagnostics, trial = self.diagnostics, self.diagnostics.trial
        encoding, effects = self._with_effects(diagnostics.encoding.scaled(self._relevance()))
        shares = [effect.share for effect in effects.values()]
        if trial.relative_loss > _WORTH_ASKING:  # one neighbour shows about half of what is local
            shares.append(min(2 * diagnostics.agreement, _MOST_LOCAL))
        if trial.relative_loss > _WORTH_ASKING and trial.seen.Y.shape[1] == 1:
            # On few held-out rows, a trial may seem by chance to know less than one input does.
            shares.append(1 - (1 - diagnostics.main_effect) / min(trial.relative_loss, 1))
        explained = min(max([*shares, 0]), _MOST_EXPLAINED)
        findings = trial.findings(pattern, explained, self._stand_ins())
        # A short trial sees each of many levels or words too seldom to show what it is worth.
        gains, factors = encoding.lookups.gains, np.ones(len(encoding.lookups.gains))
        # The members see each one more often in a longer run, and would then learn it by heart.
        longer = defaults.lengthening(self.asked, encoding, self.facts, findings)
        for j, effect in effects.items():
            gain = self._level_gain(effect, findings.noise) / longer**0.5
            factors[j] = math.hypot(1, gain / gains[j])
        if 0 < self.facts.texts < 1 and diagnostics.word_effect().share:
            factors[-1] = max(_WORDS_GAIN / gains[-1], 1)
        dense, numbers = np.ones(encoding.dense_width), len(encoding.scaling.scale)
        dense[numbers : numbers + len(encoding.bins.column)] = 1 - _BIN_SHRINKAGE * findings.noise
        return encoding.scaled(np.append(dense, factors * _LOOKUP_GAIN)), findings

    def _relevance(self) -> Array:
        """Return a factor on each gain, which rises with its gradient and keeps the norm."""
        gradients, squares = self.diagnostics.sensitivities
        typical = gradients[squares > 0].mean() if squares.any() else 0
        if not typical > 0:
            return np.ones(len(gradients))
        dense = np.arange(len(gradients)) < self.diagnostics.encoding.dense_width
        powers = np.where(dense, _RELEVANCE_POWER, _LOOKUP_POWER)
        factors = (gradients / typical + _RELEVANCE_FLOOR) ** powers
        factors[squares == 0] = 1  # nothing is known of an input that the trial never saw
        return factors * (squares.sum() / (squares @ factors**2)) ** 0.5

    def _level_gain(self, effect: Effect, noise: float) -> float:
        """Return the gain at which the penalty acts as a prior of the effect's variance."""
        spread = max(noise, 0.05) if self.facts.regression else 1  # of one row's gradient
        return (_LEVEL_PRIOR * defaults.penalty(noise) * effect.variance / spread) ** 0.5

    def _with_effects(self, encoding: DenseEncoding) -> tuple[DenseEncoding, dict[int, Effect]]:
        """Add codes, and return the effects of those and of large categories, by look-up."""
        diagnostics, effects = self.diagnostics, {}
        categories = diagnostics.table[:, len(encoding.scaling.scale) :]
        for j in np.flatnonzero(encoding.lookups.sizes > _MANY_LEVELS).tolist():
            effects[j] = diagnostics.level_effect(categories[:, j].astype(np.intp))
        # Where classes barely overlap, a few hard rows that are alike would pass for a code.
        matters = 1 if self.facts.regression else diagnostics.trial.relative_loss
        for j, levels in self._possible_codes():
            effect = diagnostics.level_effect(levels)
            if effect.share * matters > _CODE_SHARE and (codes := self._codes(j)):
                effects[len(encoding.lookups.gains) - 1] = effect
                encoding = encoding.with_codes(codes)
        return encoding, effects

    def _stand_ins(self) -> float:
        """Return about how many columns matter, as far as they can stand in for one another."""
        diagnostics, reader = self.diagnostics, self.diagnostics.trial.predictor.reader
        by_column = diagnostics.importances
        count = by_column.sum() ** 2 / (by_column @ by_column or 1)  # the participation ratio
        of_numbers = by_column[reader.number_columns]
        if not of_numbers.any():
            return float(count)
        redundant = min(diagnostics.redundancy(of_numbers) / _REDUNDANT, 1)
        share = min(of_numbers.sum() / by_column.sum(), 1)
        return max(float(count * (share * redundant + 1 - share)), 1.0)

    def _possible_codes(self) -> Iterator[tuple[int, Array]]:
        """Yield each column of whole numbers that has many values, with a level for each row."""
        table, statistics = self.diagnostics.table, self.summary.statistics
        reader = self.diagnostics.trial.predictor.reader
        taken = [codes.column for codes in self.diagnostics.encoding.lookups.codes]
        first = table[:_FIRST_ROWS, : len(statistics.low)]
        whole = ((first == np.rint(first)) | (first != first)).all(axis=0)
        with np.errstate(over="ignore"):
            spans = statistics.high - statistics.low
        candidates = np.flatnonzero(whole & (spans >= _FEWEST_CODES)).tolist()
        for j in candidates if len(candidates) <= _MOST_CANDIDATES else []:
            if reader.kinds[reader.number_columns[j]] != "number" or j in taken:
                continue
            values = table[:, j] - statistics.low[j]
            if spans[j] > len(table):  # they are too far apart to count by their values
                values = np.where(values == values, np.unique(values, return_inverse=True)[1], -1)
            yield j, np.fmax(values, -1).astype(np.intp)

    def _codes(self, column: int) -> Codes | None:
        """Return the values of a number that repeat, if they are many and fill most rows."""
        sample = dense_part(self.summary.sample.X)[:, column]
        values, counts = np.unique(sample.astype(np.float64), return_counts=True)
        repeated = (counts > 1) & (values == values)
        if repeated.sum() < _FEWEST_CODES or counts[repeated].sum() < len(sample) / 2:
            return None
        return Codes(column, values[repeated])
