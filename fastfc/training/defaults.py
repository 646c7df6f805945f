"""Every choice that "auto" makes, from the size of the data and from what the trial found.

The figures were tuned on the tables of docs/accuracy.md and others of their kinds.
"""

from dataclasses import dataclass, replace
from typing import Any

from fastfc import _validation as checks
from fastfc import losses
from fastfc.encoding import Encoding
from fastfc.training.facts import Facts
from fastfc.training.findings import Findings
from fastfc.training.options import SOLVER, Recipe

LEAST_PENALTY = 1e-3  # times the rows: keeps a linear model finite where classes do not overlap

# Noise is a trial's held-out loss over a constant's.
_UNMEASURED_NOISE = 0.15  # is assumed where no trial is run
_INTRICATE_NOISE = 0.2  # is assumed in the longer trial
# From each of these on, a smaller network does as well.
_MIDDLING_VALUES, _MIDDLING_LABELS, _NOISY = 0.42, 0.52, 0.64
_SHORT_NOISY = 0.75  # higher, since a trial on few rows finds less than the members will

_SHORT, _LONG, _VERY_LONG = 1000, 6000, 200_000  # rows
_MANY_CELLS = 2_000_000  # repay a wider network
_FEW_OUTPUTS, _MANY_OUTPUTS = 16, 32
_HEAVY_TAIL = 3.0  # of `Facts.tail`

_BINS, _ALL_BINS, _ROWS_PER_BIN = 32, 144, 13
_RATE, _ADAM_RATE, _CLIP = 0.055, 1.5e-3, 10.0
_USUAL_WIDTH, _USUAL_DEPTH, _USUAL_NORM = 256, 3, 100  # the most that `_RATE` is safe for
_SPARE_WORK, _FEWEST_UPDATES = 2e9, 500  # products in about a tenth of a second; and steps
_LOG_CLIP = 4  # under a log link, a rare cost's gradient is larger than its error shows
_LEAST_SMOOTHING, _SMOOTHING, _MOST_SMOOTHING = 0.0005, 0.025, 0.008  # of labels, by the noise
_DROPOUT_PER_COLUMN, _DROPOUT_POWER, _MOST_DROPOUT = 0.022, 0.8, 0.28
_EXACT_VALUES = 0.45  # the noise below which regression takes less dropout
_SILU_HIDDEN, _SILU_PACE = (64, 32), 1.5  # SiLUs need fewer units than ReLUs, and bear more

# Penalties are `l2` times the rows.
_CLEAN_PENALTY, _NOISY_PENALTY, _NOISE_POWER = 0.45, 22.0, 1.8
_FEW_ROWS, _FEW_ROWS_POWER = 2000, 0.6  # below this, scarcity passes for noise
# Where there is next to nothing to learn, the penalty rises by so many times itself. It rises more
# for real targets, whose noise most units fit eagerly. Small SiLUs pass on only half of a signal.
_NOTHING_POWER, _NOTHING, _NOTHING_IF_EAGER = 6, 0.4, 2.0
_DOUBT = 1.0  # over the root of the rows: about the standard error of the noise
_LONGEST = 10  # times the usual epochs: by then a run has settled
_TRIAL_PENALTY, _MOST_TRIAL_L2 = 4.0, 0.03  # a higher `l2` would leave it nothing to show
# A larger penalty keeps the many weak inputs of a text from being learnt at all.
_WORDS_PENALTY, _WORDS_DROPOUT = 10.0, 0.7


@dataclass(frozen=True)
class Budget:
    """The size of a run: about so many `visits` of a row, within a range of `epochs`.

    Few rows or large batches go on until `updates`. `pace` and `dropout` are factors on the usual.
    """

    hidden: tuple[int, ...]
    members: int
    visits: int
    epochs: tuple[int, int]
    updates: int
    pace: float = 1.0
    dropout: float = 1.0
    activation: str = "relu"


BUDGETS = {
    "trial": Budget((32, 16), 1, 18_000, (2, 10), 2000, pace=0.6, dropout=0.7),
    "short": Budget((48, 32), 4, 0, (22, 22), 4000, pace=0.7),
    "ordinary": Budget((96, 32), 2, 250_000, (6, 25), 4000, pace=0.9),
    "long": Budget((96, 48), 1, 520_000, (6, 40), 4000, pace=0.9),
    "large": Budget((128, 64), 1, 380_000, (6, 25), 4000),
    "noisy": Budget((32, 16), 1, 80_000, (3, 10), 2000, pace=0.6, dropout=0.8),
    "middling": Budget((32, 16), 2, 130_000, (4, 13), 4000, pace=0.75),
    "short noisy": Budget((32, 16), 3, 0, (14, 14), 3000, pace=0.6, dropout=0.7),
    "linear": Budget((), 1, 380_000, (6, 100), 5000),
    "smooth trial": Budget((64, 32), 1, 60_000, (4, 100), 500, dropout=0.0),
    "smooth": Budget((64, 32), 1, 500_000, (10, 150), 15_000, dropout=0.0),
}
# With next to no noise, bins, kinks and the jitter of single rows are what is left of the error.
_SMOOTH = {
    "activation": "silu",
    "optimizer": "adam",
    "batch_size": 16,
    "learning_rate": 0.01,
    "schedule": "cosine",
}


def fill(recipe: Recipe, **defaults: Any) -> Recipe:
    """Return the recipe with these values for the options that are still "auto"."""
    unset = {name: own for name, own in defaults.items() if getattr(recipe, name) == "auto"}
    return recipe.changed(**unset)


def resolve_loss(recipe: Recipe, task: str, classes: int) -> Recipe:
    """Return the recipe with its task, its output and its loss."""
    outputs = ["sigmoid"]
    if task == "regression":
        outputs = ["identity"]
    elif task == "classification":
        many = classes > 2 and recipe.multiclass == "joint" and recipe.loss != "squared"
        outputs = ["softmax", "sigmoid"] if many else ["sigmoid", "softmax"]
    if task != "classification":
        checks.choice(f"for {task}, multiclass", recipe.multiclass, ["joint"])
    if task == "regression" and recipe.label_smoothing not in ("auto", 0):
        raise ValueError("label_smoothing needs labels, but the task is 'regression'")
    loss = "squared" if task == "regression" else "cross_entropy"
    recipe = fill(recipe.changed(task=task), output=outputs[0], loss=loss)
    found = losses.find(checks.choice(f"for {task}, output", recipe.output, outputs), recipe.loss)
    for name in {own.parameter for own in losses.LOSSES} - {None, found.parameter}:
        if getattr(recipe, str(name)) != getattr(Recipe, str(name)):
            owner = next(own.name for own in losses.LOSSES if own.parameter == name)
            raise ValueError(f"{name} needs loss={owner!r}, not {recipe.loss!r}")
    return recipe


def bins(rows: int, numbers: int) -> int:
    """Return the bins for each number: as many as the rows support, within a total."""
    return int(min(_BINS, min(_ALL_BINS, rows / _ROWS_PER_BIN) / max(numbers, 1)))


def penalty(noise: float, evidence: float = 1) -> float:
    """Return `l2` times the rows. `evidence` is how far the noise is taken at its word."""
    return _CLEAN_PENALTY + _NOISY_PENALTY * noise**_NOISE_POWER * evidence


def needs_trial(asked: Recipe, encoding: Encoding, facts: Facts) -> bool:
    """Tell whether any choice is left that depends on the noise."""
    if asked.hidden == ():  # the plain optimum, unless it would only fit the noise
        return asked.l2 == "auto" and _is_solved(asked) and 2 * encoding.width > facts.rows
    return "auto" in (asked.hidden, asked.l2)


def allows_smooth(asked: Recipe) -> bool:
    """Tell whether the user left the steps open, and so the smooth recipe may be taken."""
    return _unset(asked, "optimizer", "batch_size", "learning_rate")


def allows_linear(asked: Recipe) -> bool:
    """Tell whether the user asked for nothing that a solved linear model would pass over."""
    no_layers = _unset(asked, "hidden", "activation") and not asked.hidden_dropout
    return no_layers and _is_solved(asked.changed(holdout=0.0, patience=None))


def _unset(recipe: Recipe, *names: str) -> bool:
    return all(getattr(recipe, name) == "auto" for name in names)


def _is_solved(recipe: Recipe) -> bool:
    """Tell whether a linear model of this recipe is solved, and not trained by steps."""
    steps = "optimizer", "learning_rate", "epochs", "schedule", "clip"
    plain = recipe.dropout in ("auto", 0) and recipe.label_smoothing in ("auto", 0)
    open_steps = _unset(recipe, *steps) and recipe.batch_size in ("auto", "full") and plain
    smooth = losses.find(recipe.output, recipe.loss).smooth
    return recipe.optimizer == SOLVER or (smooth and open_steps)


def for_trial(
    asked: Recipe, encoding: Encoding, facts: Facts, pattern: str, **options: Any
) -> Recipe:
    """Return a trial's recipe."""
    recipe = _same_problem(asked, **options)
    if pattern == "linear":
        return _linear(fill(recipe, hidden=()), encoding, facts)
    if pattern == "smooth":
        return _layered(
            fill(recipe, l2=0.0, **_SMOOTH), encoding, facts, BUDGETS["smooth trial"], 0
        )
    if pattern == "intricate":
        return _layered(recipe, encoding, facts, BUDGETS["ordinary"], _INTRICATE_NOISE, stand_ins=1)
    total = _TRIAL_PENALTY * facts.dispersion * facts.unevenness
    recipe = fill(recipe, l2=min(total / facts.rows, _MOST_TRIAL_L2))
    return _layered(recipe, encoding, facts, BUDGETS["trial"], 0)


def for_rehearsal(
    asked: Recipe, encoding: Encoding, facts: Facts, findings: Findings, **options: Any
) -> Recipe:
    """Return the recipe of a trial that has the members' penalty, and is as long as noisy ones."""
    recipe, budget = _same_problem(asked, **options), BUDGETS["noisy"]
    if _suits_silu(recipe, facts, findings):
        budget = _with_silu(budget)
    return _layered(recipe, encoding, facts, budget, findings.noise, findings.stand_ins)


def _same_problem(asked: Recipe, **options: Any) -> Recipe:
    """A trial takes only the problem and the arithmetic from the user."""
    kept = "task", "output", "loss", "quantile", "power", "engine", "dtype", "seed"
    return Recipe(**{name: getattr(asked, name) for name in kept}, ensemble=1, **options)


def resolve(
    recipe: Recipe, encoding: Encoding, facts: Facts, findings: Findings | None = None
) -> Recipe:
    """Return the recipe with a value for each "auto". Later choices follow the earlier ones."""
    solvable = recipe.hidden == () and losses.find(recipe.output, recipe.loss).smooth
    if recipe.optimizer == SOLVER and not solvable:
        raise ValueError(f"optimizer={SOLVER!r} needs hidden=() and a smooth, convex loss")
    if recipe.hidden == ():
        recipe = _linear(recipe, encoding, facts)
    elif findings is None:
        recipe = _layered(recipe, encoding, facts, _budget(facts, 0), _UNMEASURED_NOISE)
    elif findings.pattern == "smooth":
        l2 = _NOISY_PENALTY * findings.noise**2 * facts.dispersion / facts.rows
        recipe = _layered(fill(recipe, l2=l2, **_SMOOTH), encoding, facts, BUDGETS["smooth"], 0)
    else:
        noise = findings.noise
        if findings.pattern == "intricate":  # a strong penalty would keep it from being found
            noise = min(noise, 2 * _INTRICATE_NOISE)
        budget = _budget(facts, noise)
        if _suits_silu(recipe, facts, findings):
            budget = _with_silu(budget)
        if facts.texts == 1:  # so much dropout makes each step jitter
            budget = replace(budget, pace=budget.pace / 2)
        recipe = _layered(recipe, encoding, facts, budget, noise, findings.stand_ins)
    recipe.engine_options()  # raises if the options do not go together
    return recipe


def lengthening(asked: Recipe, encoding: Encoding, facts: Facts, findings: Findings) -> float:
    """Return how many times the usual epochs the user has asked for, as far as that matters."""
    if asked.epochs == "auto":
        return 1.0
    usual = resolve(replace(asked, epochs="auto"), encoding, facts, findings).epochs
    return _lengthening(asked.epochs, usual)


def _lengthening(epochs: int, usual: int) -> float:
    return min(max(epochs / usual, 1), _LONGEST)


def _suits_silu(recipe: Recipe, facts: Facts, findings: Findings) -> bool:
    """Penalised SiLUs favour gentle curves, which is what the mean of a real target follows."""
    plain_mean = facts.regression and recipe.loss == "squared" and facts.tail <= _HEAVY_TAIL
    small = facts.rows * facts.columns < _MANY_CELLS and facts.outputs <= _FEW_OUTPUTS
    table = small and not facts.texts
    open_layers = _unset(recipe, "hidden", "activation")
    return plain_mean and table and open_layers and findings.pattern == "ordinary"


def _with_silu(budget: Budget) -> Budget:
    hidden = tuple(map(min, budget.hidden, _SILU_HIDDEN, strict=True))
    return replace(budget, hidden=hidden, pace=_SILU_PACE * budget.pace, activation="silu")


def _budget(facts: Facts, noise: float) -> Budget:
    narrow = facts.outputs <= _FEW_OUTPUTS  # more would not pass through a small last layer
    if facts.rows < _SHORT:
        return BUDGETS["short noisy" if noise > _SHORT_NOISY and narrow else "short"]
    middling = _MIDDLING_VALUES if facts.regression else _MIDDLING_LABELS
    if noise > middling and facts.rows < _VERY_LONG and narrow:
        return BUDGETS["noisy" if noise > _NOISY else "middling"]
    if facts.rows * facts.columns >= _MANY_CELLS or facts.outputs > _MANY_OUTPUTS:
        return BUDGETS["large"]
    return BUDGETS["ordinary" if facts.rows < _LONG else "long"]


def _layered(
    recipe: Recipe,
    encoding: Encoding,
    facts: Facts,
    budget: Budget,
    noise: float,
    stand_ins: float = 0,
) -> Recipe:
    """Resolve the options of a network with hidden layers."""
    smoothing = min(_LEAST_SMOOTHING + _SMOOTHING * noise, _MOST_SMOOTHING)
    recipe = fill(
        _with_batch(recipe, facts.rows),
        ensemble=_members(recipe, facts, budget),
        hidden=budget.hidden,
        activation=budget.activation,
        schedule="linear",
        clip=_CLIP * facts.tail * (_LOG_CLIP if _has_log_link(recipe) else 1),
        dropout=round(_dropout(facts, budget, noise, stand_ins), 3),
        label_smoothing=0.0 if facts.regression else round(smoothing, 4),
    )
    epochs = _epochs(recipe, facts, budget, _inputs_read(encoding) * recipe.hidden[0])
    recipe = fill(recipe, epochs=epochs)
    longer = _lengthening(recipe.epochs, epochs)
    l2 = _l2(recipe, facts, noise, longer) if recipe.l2 == "auto" else recipe.l2
    single = _single_rate(recipe, encoding) * budget.pace / facts.tail
    # A batch may raise the rate so many times. Squared loss has no bound on its errors.
    ceiling = min((4 if recipe.task == "regression" else 15) * single, _decay_limit(l2))
    rate = _rate(recipe, min(single, ceiling), ceiling, _ADAM_RATE)
    return fill(recipe, l2=l2, learning_rate=rate)


def _dropout(facts: Facts, budget: Budget, noise: float, stand_ins: float) -> float:
    """The more columns can stand in for one another, the more of them may be dropped."""
    columns = stand_ins or facts.columns**0.5
    dropout = min(_DROPOUT_PER_COLUMN * columns**_DROPOUT_POWER, _MOST_DROPOUT) * budget.dropout
    if facts.rows >= _LONG:
        dropout *= max((_LONG / facts.rows) ** 0.5, 0.25)
    if facts.regression and noise:  # it adds noise of its own, which shows in exact values
        dropout *= min(noise / _EXACT_VALUES, 1)
    return max(dropout, _WORDS_DROPOUT * facts.texts**2)  # numbers beside words bear little of it


def _single_rate(recipe: Recipe, encoding: Encoding) -> float:
    """A step moves a unit by the rate times the squared norm of its inputs. Depth compounds it."""
    rate = _RATE * min((_USUAL_WIDTH / max(recipe.hidden)) ** 0.75, 1)
    rate *= min(_USUAL_DEPTH / len(recipe.hidden), 1)
    rate *= min((_USUAL_NORM / (encoding.squared_norm + 1)) ** 0.5, 1)
    if recipe.activation == "sigmoid" and recipe.task != "regression":
        rate *= 2  # its slope is small
    if recipe.activation == "identity":
        rate /= 5  # no unit is ever off, so all of them move each score
    return 4 * rate if _saturates(recipe) else rate


def _linear(recipe: Recipe, encoding: Encoding, facts: Facts) -> Recipe:
    """No dropout or smoothing, so that the coefficients are those of the textbook."""
    if _is_solved(recipe):
        recipe = fill(recipe, optimizer=SOLVER, epochs=1)
    recipe = _with_batch(recipe, facts.rows)
    squared_norm, loss = encoding.squared_norm + 1, losses.find(recipe.output, recipe.loss)
    exact = recipe.batch_size == facts.rows and recipe.loss in ("squared", "cross_entropy")
    labels_l2 = LEAST_PENALTY / facts.rows if recipe.optimizer == SOLVER else 1e-4
    recipe = fill(
        recipe,
        activation="relu",
        ensemble=1,
        schedule="constant" if exact and recipe.optimizer != "adam" else "cosine",
        l2=0.0 if recipe.task == "regression" else labels_l2,
        clip=8 * squared_norm**0.5 * facts.tail,
        dropout=0.0,
        label_smoothing=0.0,
    )
    # The loss bends by at most this much along any direction of the weights.
    curvature = loss.curvature * squared_norm + recipe.l2
    ceiling = min(1.9 / curvature, _decay_limit(recipe.l2))  # descent diverges from 2 on
    single = min((0.2 if recipe.task == "regression" else 0.5) / curvature / facts.tail, ceiling)
    return fill(
        recipe,
        epochs=_epochs(recipe, facts, BUDGETS["linear"], _inputs_read(encoding) * facts.outputs),
        learning_rate=_rate(recipe, single, ceiling, adam=0.02 / squared_norm**0.5),
    )


def _with_batch(recipe: Recipe, rows: int) -> Recipe:
    size = {"auto": 1, "full": rows}.get(recipe.batch_size, recipe.batch_size)
    return fill(recipe, optimizer="sgd").changed(batch_size=min(size, rows))


def _members(recipe: Recipe, facts: Facts, budget: Budget) -> int:
    if recipe.hidden != "auto" or recipe.multiclass != "joint":
        return 1
    if recipe.loss == "quantile":  # each holds a fifth of the rows out, to be corrected on
        return max(budget.members, 5 if facts.rows < _LONG else 2)
    if facts.tail > _HEAVY_TAIL:  # each is jolted by the few rows that make up the mean
        return max(budget.members, 3)
    return budget.members


def _l2(recipe: Recipe, facts: Facts, noise: float, longer: float) -> float:
    """`longer` is the run's length over the usual one, whose early end is a penalty too."""
    surely = max(noise - _DOUBT / facts.rows**0.5, 0)
    nothing = surely**_NOTHING_POWER  # near 1 only where there is next to nothing to learn
    evidence = max(min((facts.rows / _FEW_ROWS) ** _FEW_ROWS_POWER, 1), nothing)
    total = penalty(noise, evidence * facts.unevenness) * facts.dispersion
    eager = facts.regression and recipe.activation != "silu"
    total *= 1 + nothing * (_NOTHING_IF_EAGER if eager else _NOTHING)
    total *= longer ** (noise / 4)
    if facts.texts:
        total = min(total, _WORDS_PENALTY / facts.texts)
    # Sigmoids and deep networks need larger weights for the same function.
    if recipe.activation == "sigmoid" or _saturates(recipe):
        total /= 4
    total *= min(2 / len(recipe.hidden), 1) ** 2
    l2 = total / max(facts.rows, 100)  # a handful of rows is to be fitted all the same
    return float(f"{l2:.3g}")  # the noise is measured less exactly than that


def _has_log_link(recipe: Recipe) -> bool:
    return losses.find(recipe.output, recipe.loss).link is losses.LOG


def _saturates(recipe: Recipe) -> bool:
    """Squared loss passes its errors through the sigmoid's slope, which is a quarter at most."""
    return (recipe.output, recipe.loss) == ("sigmoid", "squared")


def _inputs_read(encoding: Encoding) -> float:
    return encoding.dense_width or encoding.squared_norm + 1


def _epochs(recipe: Recipe, facts: Facts, budget: Budget, weights: float) -> int:
    fewest, most = budget.epochs
    affordable = _SPARE_WORK / (weights * recipe.batch_size)
    updates = max(min(affordable, budget.updates), _FEWEST_UPDATES)
    for_the_updates = updates / -(-facts.rows // recipe.batch_size)
    return round(max(min(budget.visits / facts.rows, most), fewest, for_the_updates))


def _decay_limit(l2: float) -> float:
    """Return the rate at which the penalty would halve the weights in one step."""
    return 0.5 / (l2 or 1e-9)


def _rate(recipe: Recipe, single: float, ceiling: float, adam: float) -> float:
    """Carry a rate for single rows over to the optimizer and the batch size.

    SGD's rate grows with the batch while noise limits it, up to a `ceiling` set by curvature.
    """
    size = recipe.batch_size
    if recipe.optimizer == "adam":
        return adam * min(size, 200) ** 0.5
    kept = 1 - recipe.momentum if recipe.optimizer == "momentum" else 1
    return 1 / (1 / (single * size * kept) + (1 - 1 / size) / ceiling)
