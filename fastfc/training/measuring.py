"""Measuring a data set with trials, and choosing the encoding and the kind of model by them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from fastfc.data.examples import Examples
from fastfc.data.summary import Summary
from fastfc.encoding import DenseEncoding, Encoding, fit_encoding
from fastfc.losses import LOG
from fastfc.tables.reader import Reader
from fastfc.tables.targets import Target
from fastfc.training import defaults
from fastfc.training.diagnostics import Diagnostics
from fastfc.training.facts import Facts
from fastfc.training.findings import Findings
from fastfc.training.options import Recipe
from fastfc.training.trial import Trial
from fastfc.training.weighing import Weighing

# Relative losses at which another trial is worth its time.
_NOTHING_FOUND, _MUCH_LEFT, _SOME_LEFT, _NEARLY_EXACT = 0.97, 0.6, 0.35, 0.06
_AGREEMENT, _LINEAR_SHARE = 0.2, 0.05  # the same, for what the residuals show
_WIDE, _ROWS_PER_INPUT = 100, 8  # a wide table has so many inputs, and fewer rows for each
# The share of one trial's loss that another must be under.
_BARELY_BETTER, _CLEARLY_BETTER, _FAR_BETTER = 0.995, 0.95, 0.7
_NO_NOISE = 0.015  # under this loss, a smooth model gains most from its longer run
_PENALTY_STEP, _PENALTY_TRIES = 8.0, 7
_RISE = 2.0  # in place of that step for a network, whose range of good penalties is narrow
_FAINT = 0.75  # the noise from which any signal is faint
_ENOUGH_TO_TUNE = 50  # held-out rows: fewer may raise the penalty only where the signal is faint
_MANY_INPUTS, _WIDE_GAP = 50, 0.75  # of an encoded row's mean squared norm, and of `Trial.gap`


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
        if diagnostics and self._is_wide and not self.facts.texts:
            # Idle columns drowned the trial, and now weigh less.
            again = self._run(choice.encoding, pattern)
            if again.relative_loss < trial.relative_loss:
                trial, choice = again, self._weigh_inputs(again, pattern)
        if pattern == "ordinary" and self._may_memorise(trial, choice):
            return self._against_memorising(choice)
        exact = trial.relative_loss < _NEARLY_EXACT and self.target.task == "regression"
        if exact and diagnostics and self._may_be_smooth(trial):
            smooth = self._run(self._plain_encoding(linear=False), "smooth")
            if self._is_smooth(smooth, trial):
                trial = smooth
                choice = Choice(smooth.encoding, smooth.findings("smooth"), self.asked)
        # A network suits words alone, where it can drop most inputs out, but not beside columns.
        wide = self._is_wide and self.facts.texts < 1
        if (exact or missed_a_line or wide) and defaults.allows_linear(self.asked):
            linear = self._linear(self._plain_encoding(linear=True).bounded())
            if self._is_linear(linear, trial, choice.findings):
                choice = self._adopt_linear(linear)
        return choice

    def choose_penalty(self, encoding: Encoding) -> Choice:
        """Find the penalty of a linear model."""
        return self._adopt_linear(self._linear(encoding, search=True))

    def _run(self, encoding: Encoding, pattern: str, **options: float) -> Trial:
        recipe = defaults.for_trial(self.asked, encoding, self._seen_facts, pattern, **options)
        return Trial(self.reader, encoding, self.target, recipe, self.sides)

    @property
    def _seen_facts(self) -> Facts:
        return replace(self.facts, rows=len(self.sides[0].y))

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

    def _may_memorise(self, trial: Trial, choice: Choice) -> bool:
        """Of many inputs or levels, some fit the noise well enough to repay the usual penalty."""
        least = _SOME_LEFT if choice.findings.rows >= _ENOUGH_TO_TUNE else _FAINT
        if self.asked.l2 != "auto" or self.facts.texts or choice.findings.noise < least:
            return False
        return choice.encoding.squared_norm > _MANY_INPUTS or trial.gap > _WIDE_GAP

    def _against_memorising(self, choice: Choice) -> Choice:
        """Raise the members' penalty as far as that helps, unless a linear model does as well."""
        encoding, findings = choice.encoding, choice.findings

        def run(**options: float) -> Trial:
            facts = self._seen_facts
            recipe = defaults.for_rehearsal(self.asked, encoding, facts, findings, **options)
            return Trial(self.reader, encoding, self.target, recipe, self.sides)

        first = run()
        best = _search(run, first, _RISE)
        faint = findings.noise > _FAINT
        if (faint or best is not first or self._is_wide) and defaults.allows_linear(self.asked):
            linear = self._linear(self._plain_encoding(linear=True).bounded(), search=True)
            # A faint signal is safer with a linear model, which a penalty never switches off.
            if linear.beats(best, 1) or (faint and not best.beats(linear, 1)):
                return self._adopt_linear(linear)
        usual = defaults.resolve(self.asked, encoding, self.facts, findings)
        asked = defaults.fill(self.asked, l2=usual.l2 * best.recipe.l2 / first.recipe.l2)
        return replace(choice, recipe=asked)

    def _may_be_smooth(self, trial: Trial) -> bool:
        """Without a penalty, the logarithm of a target that is zero would fall without end."""
        finite = trial.predictor.loss.link is not LOG or self.summary.least_target.min() > 0
        return finite and defaults.allows_smooth(self.asked)

    def _is_smooth(self, smooth: Trial, trial: Trial) -> bool:
        return smooth.beats(trial, _FAR_BETTER if trial.relative_loss > _NO_NOISE else 1)

    def _is_linear(self, linear: Trial, trial: Trial, findings: Findings) -> bool:
        if self.facts.texts:  # a network must earn its place, being the likelier to go astray
            return not trial.beats(linear, 1)
        return linear.beats(trial, _CLEARLY_BETTER) and linear.relative_loss < findings.noise

    def _may_be_intricate(self, trial: Trial, diagnostics: Diagnostics | None) -> bool:
        """A short trial takes parity or a chequerboard for noise."""
        loss = trial.relative_loss
        if loss < _SOME_LEFT or self._is_wide:
            return False
        if diagnostics is None:
            return loss > _NOTHING_FOUND
        if not diagnostics.main_effect:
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
        run = partial(self._run, encoding, "linear")
        first = run(l2=max(encoding.squared_norm, 1) ** 0.5 / rows)
        higher = _search(run, first, _PENALTY_STEP)
        return _search(run, first, 1 / _PENALTY_STEP) if higher is first else higher

    def _weigh_inputs(self, trial: Trial, pattern: str, known: Diagnostics | None = None) -> Choice:
        if not isinstance(trial.encoding, DenseEncoding):
            return Choice(trial.encoding, trial.findings(pattern, stand_ins=1), self.asked)
        own = known if known and known.trial is trial else Diagnostics(trial, trial.encoding)
        weighing = Weighing(own, self.summary, self.facts, self.asked)
        return Choice(*weighing.apply(pattern), self.asked)


def _search(run: Callable[..., Trial], first: Trial, step: float) -> Trial:
    """Multiply a trial's penalty by `step` for as long as that helps, and return the best trial.

    Where the rows can be learnt by heart, the first few rises may change nothing.
    """
    best = last = first
    for _ in range(_PENALTY_TRIES):
        last = run(l2=last.recipe.l2 * step)
        if last.plain_loss < _BARELY_BETTER * best.plain_loss:
            best = last
        elif step < 1 or not last.is_overconfident:
            break
    return best
