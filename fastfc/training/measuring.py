"""Measuring a data set with trials, and choosing the encoding and the kind of model by them."""

from dataclasses import dataclass, replace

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
_PENALTY_STEP, _PENALTY_TRIES = 8.0, 5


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
        best = self._run(encoding, "linear", l2=max(encoding.squared_norm, 1) ** 0.5 / rows)
        for step in (_PENALTY_STEP, 1 / _PENALTY_STEP):
            start = best
            for _ in range(_PENALTY_TRIES):
                other = self._run(encoding, "linear", l2=best.recipe.l2 * step)
                if other.plain_loss >= _BARELY_BETTER * best.plain_loss:
                    break
                best = other
            if best is not start:
                break
        return best

    def _weigh_inputs(self, trial: Trial, pattern: str, known: Diagnostics | None = None) -> Choice:
        if not isinstance(trial.encoding, DenseEncoding):
            return Choice(trial.encoding, trial.findings(pattern, stand_ins=1), self.asked)
        own = known if known and known.trial is trial else Diagnostics(trial, trial.encoding)
        weighing = Weighing(own, self.summary, self.facts, self.asked)
        return Choice(*weighing.apply(pattern), self.asked)
