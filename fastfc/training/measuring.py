"""Measuring a data set with trials, and choosing the encoding and the kind of model by them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastfc._matrices import dense_part
from fastfc._typing import Array
from fastfc.data.examples import Examples
from fastfc.data.summary import Summary
from fastfc.encoding import DenseEncoding, Encoding, fit_encoding
from fastfc.encoding.transforms.lookups import Codes
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training import defaults
from fastfc.training.defaults import Facts
from fastfc.training.diagnostics import Diagnostics
from fastfc.training.findings import Findings
from fastfc.training.options import Recipe
from fastfc.training.trial import Trial

# Relative losses at which another trial is worth its time.
_NOTHING_FOUND, _MUCH_LEFT, _SOME_LEFT, _NEARLY_EXACT = 0.97, 0.6, 0.35, 0.06
_AGREEMENT_SHARE = 2.0
_EXACT = 0.015
_AGREEMENT, _LINEAR_SHARE = 0.2, 0.05  # the same, for what the residuals show
_ROWS_PER_INPUT = 8  # with fewer, a table is wide
# The share of the ordinary trial's loss that another must be under.
_CLEARLY_BETTER, _FAR_BETTER = 0.95, 0.7
_PENALTY_STEP, _PENALTY_TRIES = 8.0, 5
_MANY_LEVELS = 8  # a short trial learns fewer by itself
_CODES, _CODE_SHARE = (
    12,
    0.03,
)  # the fewest distinct values of a code, and the least that it explains
_CURVE = 0.85
_WORDS_GAIN = 1.5
_FIRST_ROWS = 64  # show whether a column has whole numbers
_MOST_EXPLAINED = 0.9
_REDUNDANT = 0.3  # numbers count in full once the others explain this much of them
_WIDE = 100  # inputs


@dataclass(frozen=True)
class Choice:
    """An encoding, with the findings and any options that go with it."""

    encoding: Encoding
    findings: Findings
    recipe: Recipe


@dataclass
class Experiment:
    """The trials of one data set. `asked` has the user's options, with the loss resolved."""

    reader: Reader
    target: Target
    summary: Summary
    sides: tuple[Examples, Examples]
    asked: Recipe
    facts: Facts

    def choose(self, encoding: Encoding) -> Choice:
        """Try an ordinary network, and then whatever its result suggests."""
        trial, pattern = self._run(encoding, "ordinary"), "ordinary"
        diagnostics = Diagnostics(trial, encoding) if isinstance(encoding, DenseEncoding) else None
        missed_a_line = self._missed_a_line(diagnostics)
        if self._may_be_intricate(trial, diagnostics):
            longer = self._run(encoding, "intricate")
            if longer.beats(trial, _CLEARLY_BETTER):
                trial, pattern = longer, "intricate"
        choice = self._weigh_inputs(trial, pattern, diagnostics)
        if (
            self._is_wide and diagnostics and not self.facts.texts
        ):  # idle columns drowned the trial, and now weigh less
            again = self._run(choice.encoding, pattern)
            if again.relative_loss < trial.relative_loss:
                trial, choice = again, self._weigh_inputs(again, pattern)
        exact = trial.relative_loss < _NEARLY_EXACT and self.target.task == "regression"
        if exact and diagnostics and defaults.allows_smooth(self.asked):
            smooth = self._run(self._plain_encoding(linear=False), "smooth")
            if smooth.beats(trial, _FAR_BETTER if trial.relative_loss > _EXACT else 1):
                trial, choice = (
                    smooth,
                    Choice(smooth.encoding, smooth.findings("smooth"), self.asked),
                )
        # A network suits words alone, where it can drop most inputs out, but not beside columns.
        wide = self._is_wide and self.facts.texts < 1
        if (exact or missed_a_line or wide) and defaults.allows_linear(self.asked):
            linear = self._linear(self._plain_encoding(linear=True).bounded())
            if self.facts.texts:  # a network must earn its place, being the likelier to go astray
                better = not trial.beats(linear, 1)
            else:
                better = linear.beats(trial, _CLEARLY_BETTER)
                better &= linear.relative_loss < choice.findings.noise
            if better:
                choice = self._adopt_linear(linear)
        return choice

    def choose_penalty(self, encoding: Encoding) -> Choice:
        """Find the penalty of a linear model."""
        return self._adopt_linear(self._linear(encoding, search=True))

    def _run(self, encoding: Encoding, pattern: str, **options: float) -> Trial:
        facts = replace(self.facts, rows=len(self.sides[0].y))
        recipe = defaults.for_trial(self.asked, encoding, facts, pattern, **options)
        return Trial(self.reader, encoding, self.target, recipe, self.sides)

    def _plain_encoding(self, linear: bool) -> Encoding:
        return fit_encoding(self.reader, self.summary.statistics, self.summary.sample.X, linear)

    def _adopt_linear(self, trial: Trial) -> Choice:
        l2 = trial.recipe.l2 * len(self.sides[0].y) / self.facts.rows  # the same prior on more rows
        recipe = defaults.fill(self.asked, hidden=(), l2=l2)
        return Choice(trial.encoding, trial.findings("linear"), recipe)

    @property
    def _is_wide(self) -> bool:
        inputs = len(self.reader.number_columns) + len(self.reader.word_columns)
        return inputs >= _WIDE and inputs * _ROWS_PER_INPUT > self.facts.rows

    def _may_be_intricate(self, trial: Trial, diagnostics: Diagnostics | None) -> bool:
        """A short trial takes parity or a chequerboard for noise."""
        loss = trial.relative_loss
        if loss < _SOME_LEFT or self._is_wide:
            return False
        if diagnostics is None:
            return loss > _NOTHING_FOUND
        if not diagnostics.has_main_effect():
            return True
        return loss > _MUCH_LEFT and diagnostics.agreement > _AGREEMENT

    def _missed_a_line(self, diagnostics: Diagnostics | None) -> bool:
        """SGD is slow to find the small difference of two columns."""
        if diagnostics is None or not 0 < len(self.reader.number_columns) < _WIDE:
            return False
        return diagnostics.linear_share() > _LINEAR_SHARE

    def _linear(self, encoding: Encoding, search: bool = False) -> Trial:
        """Return the best linear trial, raising or lowering the penalty for as long as it helps."""
        if self.asked.l2 != "auto":
            return self._run(encoding, "linear", l2=self.asked.l2)
        rows = len(self.sides[0].y)
        if not (search or self._is_wide):
            return self._run(encoding, "linear", l2=defaults.LEAST_PENALTY / rows)
        best = self._run(encoding, "linear", l2=max(encoding.squared_norm, 1) ** 0.5 / rows)
        for step in (_PENALTY_STEP, 1 / _PENALTY_STEP):
            start = best
            for _ in range(_PENALTY_TRIES):
                other = self._run(encoding, "linear", l2=best.recipe.l2 * step)
                if other.plain_loss >= 0.995 * best.plain_loss:
                    break
                best = other
            if best is not start:
                break
        return best

    def _weigh_inputs(self, trial: Trial, pattern: str, known: Diagnostics | None = None) -> Choice:
        """Scale each input by how much it matters, and look up whole numbers that act as codes."""
        encoding = trial.encoding
        if not isinstance(encoding, DenseEncoding):
            return Choice(encoding, trial.findings(pattern, stand_ins=1), self.asked)
        diagnostics = known if known and known.trial is trial else Diagnostics(trial, encoding)
        gradients, squares = diagnostics.sensitivities
        stand_ins = self._stand_ins(diagnostics, encoding, gradients * squares)
        weighed = encoding.scaled(defaults.relevance(gradients, squares, encoding.dense_width))
        effects, numbers = {}, len(self.reader.number_columns)
        for j in np.flatnonzero(encoding.lookups.sizes > _MANY_LEVELS).tolist():
            effects[j] = diagnostics.level_effect(diagnostics.table[:, numbers + j].astype(np.intp))
        for j, levels in self._possible_codes(diagnostics.table, encoding):
            effect = diagnostics.level_effect(levels)
            # Where classes barely overlap, a few hard rows that are alike would pass for a code.
            matters = 1 if self.target.task == "regression" else trial.relative_loss
            if effect.share * matters <= _CODE_SHARE:
                continue
            # Pairs of codes keep half of the effect. Those along a curve that was missed keep all.
            curve = diagnostics.level_effect(levels // 2).share > _CURVE * effect.share
            if not curve and (codes := self._codes(j)):
                effects[len(weighed.lookups.gains) - 1] = effect
                weighed = weighed.with_codes(codes)
        shares = [effect.share for effect in effects.values()]
        if trial.relative_loss > _SOME_LEFT:
            shares.append(diagnostics.agreement * _AGREEMENT_SHARE)
        findings = trial.findings(pattern, min(max(shares, default=0), _MOST_EXPLAINED), stand_ins)
        # A short trial sees each of many levels too seldom to show what it is worth.
        factors = np.ones(weighed.dense_width + len(weighed.lookups.gains))
        for j, effect in effects.items():
            gain = defaults.level_gain(effect.variance, findings.noise, self.facts)
            factors[weighed.dense_width + j] = math.hypot(1, gain / weighed.lookups.gains[j])
        if 0 < self.facts.texts < 1 and diagnostics.word_effect().share:  # they are learnt last
            factors[-1] = max(_WORDS_GAIN / weighed.lookups.gains[-1], 1)
        return Choice(weighed.scaled(factors), findings, self.asked)

    def _stand_ins(
        self, diagnostics: Diagnostics, encoding: DenseEncoding, importances: Array
    ) -> float:
        """Return about how many columns matter, as far as they can stand in for one another."""
        by_column = np.bincount(
            encoding.gain_sources(self.reader), importances, len(self.reader.kinds)
        )
        count = by_column.sum() ** 2 / (by_column @ by_column or 1)  # the participation ratio
        of_numbers = by_column[self.reader.number_columns]
        if not of_numbers.any():
            return float(count)
        redundant = min(diagnostics.redundancy(of_numbers) / _REDUNDANT, 1)
        share = min(of_numbers.sum() / by_column.sum(), 1)
        return max(float(count * (share * redundant + 1 - share)), 1.0)

    def _possible_codes(self, table: Array, encoding: DenseEncoding) -> Iterator[tuple[int, Array]]:
        """Yield each column of whole numbers that has many values, with a level for each row."""
        statistics, kinds = self.summary.statistics, self.reader.kinds
        taken = [codes.column for codes in encoding.lookups.codes]
        first = table[:_FIRST_ROWS, : len(statistics.low)]
        whole = ((first == np.rint(first)) | (first != first)).all(axis=0)
        with np.errstate(over="ignore"):
            spans = statistics.high - statistics.low
        for j in np.flatnonzero(whole & (spans >= _CODES)).tolist():
            if kinds[self.reader.number_columns[j]] != "number" or j in taken:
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
        if repeated.sum() < _CODES or counts[repeated].sum() < len(sample) / 2:
            return None
        return Codes(column, values[repeated])
