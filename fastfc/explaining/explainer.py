"""A model's contributions, against one set of references."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._matrices import MixedRows, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.explaining import estimators
from fastfc.explaining._contributions import Estimator, settle
from fastfc.explaining.budget import Budget, budget, work
from fastfc.explaining.combining import combine_changes, is_linear_combination
from fastfc.explaining.estimators import Member, Routes
from fastfc.explaining.importances import importances
from fastfc.explaining.profile import Profile
from fastfc.explaining.references import References
from fastfc.predictor.predictor import Predictor

_CELLS, _WORK = 1 << 19, 1 << 31  # the values and the multiply-adds of one slice of rows
_COPIES = 4  # of a row's values, on their way through the combiner


@dataclass(eq=False)
class Explanation:
    """Each column's contribution to each prediction, which is `baseline + values.sum(axis=1)`.

    Attributes:
        values: of shape (rows, columns, outputs), in the units of `predict` or `predict_proba`.
            The last axis is dropped where `predict` gives one real number for a row.
        baseline: the mean prediction for the rows that are compared with, for each output.
        columns: the columns' names, or "x0", "x1" and so on.
    """

    values: Array
    baseline: Array | float
    columns: list[str]


class Explainer:
    """Estimates Shapley values against rows like those of a `Profile`, or a prepared `background`.

    It has its own copy of the weights, so it serves only until the networks change.
    """

    @one_blas_thread()
    def __init__(self, predictor: Predictor, profile: Profile, background: Matrix = None) -> None:
        self.predictor, self.profile, reader = predictor, profile, predictor.reader
        self.revisions = [network.revision for network in predictor.networks]
        self.names = list(reader.names or (f"x{j}" for j in range(len(reader.columns))))
        self.encoding = predictor.encoding.unwhitened()
        self.one_copy = replace(predictor.combiner, copies=1)
        sources = self.encoding.sources(reader)
        self.used = np.unique(sources[sources >= 0]).astype(np.int64)
        slots = np.where(sources >= 0, np.searchsorted(self.used, sources), -1).astype(np.int64)
        allowed = budget(predictor, len(self.used), background is not None)
        random = np.random.default_rng(0)
        if background is None:
            references = References.typical(self.encoding, profile, allowed.references, random)
        else:
            predictions = predictor.run(background, self._finish, "auto")
            references = References.given(
                self.encoding, background, predictions, allowed.references
            )
        if estimators.is_linear(predictor):
            references, allowed = References.single(references.mean), Budget(1, walked=False)
        # Where the heads combine in no linear way, each mixed row goes through the combiner.
        self.combines_steps = allowed.walked and not is_linear_combination(self.one_copy)
        self.estimators: list[Estimator] = []
        self.routes: list[Routes] = []
        self.outputs = self._prepare(references, allowed, slots, random)
        outputs = self.outputs.reshape(-1, self.outputs.shape[2])
        self.before = outputs.mean(axis=0, keepdims=True)
        if background is None:
            predictions = self._finish(self.one_copy.combine(outputs))
        self.baseline = predictions.mean(axis=0)
        self.rows_at_once = self._rows_at_once()

    def serves(self, predictor: Predictor, profile: Profile) -> bool:
        """Tell whether this was made of these two, as they are now."""
        revisions = [network.revision for network in predictor.networks]
        same = predictor is self.predictor and profile is self.profile
        return same and all(map(operator.is_, revisions, self.revisions, strict=True))

    @cached_property
    def importances(self) -> Array:
        """Each column's share of the mean size of the contributions, for made-up rows."""
        return importances(self.predictor, self.profile, self.explain, self.rows_at_once)

    def explain(self, prepared: Matrix) -> Array:
        """Return the contributions for prepared rows, of shape (rows, columns, outputs)."""
        rows, step = prepared.shape[0], self.rows_at_once
        if 0 < rows <= step:
            return self._explain(prepared)
        values = np.empty((rows, len(self.names), len(self.baseline)))
        for at in range(0, rows, step):
            values[at : at + step] = self._explain(prepared[at : at + step])
        return values

    def explanation(self, values: Array) -> Explanation:
        """Return contributions as a user gets them."""
        if self.predictor.target.task == "regression" and self.predictor.decoder.flat:
            return Explanation(values[:, :, 0], float(self.baseline[0]), self.names.copy())
        return Explanation(values, self.baseline.copy(), self.names.copy())

    def _prepare(
        self, references: References, allowed: Budget, slots: Array, random: np.random.Generator
    ) -> Array:
        """Make each member's estimator. Return the heads' outputs, by copy and by its reference."""
        predictor, sparse = self.predictor, self.predictor.reader.sparse
        dealt = allowed.deal(references.rows.shape[0], predictor.combiner.copies)
        # A few rows miss the mean of those that they stand for, so all are moved by the difference.
        shift = None if sparse else references.mean - references.rows[dealt.ravel()].mean(axis=0)
        if allowed.walked:
            orders = _orders(dealt.size, len(self.used), random)
            self.routes = list(map(Routes.of, np.split(orders, len(dealt))))
        outputs = np.empty((*dealt.shape, self.one_copy.heads, self.one_copy.outputs))
        for at, network in enumerate(predictor.networks):
            copy, head = divmod(at, self.one_copy.heads)
            member = Member.of(predictor, network, slots, self.used, sparse and not allowed.walked)
            given = member, references.rows[dealt[copy]], shift
            estimator, outputs[copy, :, head] = (
                estimators.walks(*given, self.routes[copy], credited=not self.combines_steps)
                if allowed.walked
                else estimators.secants(*given)
            )
            self.estimators.append(estimator)
        if estimators.has_floor(predictor):
            outputs += predictor.decoder.floor
        return outputs.reshape(*dealt.shape, -1)

    def _explain(self, prepared: Matrix) -> Array:
        predictor, combiner = self.predictor, self.predictor.combiner
        encoded = predictor.encode(prepared)
        each = np.concatenate([network.predict(encoded, 1) for network in predictor.networks], 1)
        inputs = _parts(self.encoding.encode(prepared, np.float64))
        if self.combines_steps:
            values = self._combine_steps(inputs)
        else:
            values = self._estimate(self.estimators, inputs, len(self.names))
            if combiner.classes:
                values = combine_changes(combiner, values, each, self.before)
        if not settle(values, self._finish(combiner.combine(each)), self.baseline):
            raise ValueError("X is too large for this model: its contributions overflow")
        return values

    def _estimate(self, members: list[Estimator], inputs: tuple[Any, ...], count: int) -> Array:
        """Return so many results for each row and for each output of each head."""
        outputs, width = self.one_copy.outputs, self.before.size
        results = np.zeros((len(inputs[0]), count, width))
        for at, member in enumerate(members):
            member.add_to(results, at * outputs % width, *inputs)
        return results

    def _combine_steps(self, inputs: tuple[Any, ...]) -> Array:
        combine, heads = self.one_copy.combine, self.one_copy.heads
        values = np.zeros((len(inputs[0]), len(self.names), len(self.baseline)))
        for copy, routes in enumerate(self.routes):
            members = self.estimators[copy * heads : (copy + 1) * heads]
            steps = self._estimate(members, inputs, routes.credits.shape[1])
            steps = combine(steps.reshape(-1, steps.shape[2])).reshape(*steps.shape[:2], -1)
            values[:, self.used] += np.einsum("jm,rmk->rjk", routes.credits, steps)
            values[:, self.used] -= np.einsum(
                "jm,mk->jk", routes.debits, combine(self.outputs[copy])
            )
        return values / len(self.routes)

    def _finish(self, outputs: Array) -> Array:
        if self.predictor.target.task == "regression":
            outputs = self.predictor.decoder.values(outputs)
        return np.ascontiguousarray(outputs, np.float64)

    def _rows_at_once(self) -> int:
        sizes, references = self.predictor.networks[0].sizes, self.outputs.shape[1]
        passes = self.routes[0].credits.shape[1] if self.routes else references * sizes[-1]
        results = passes if self.combines_steps else len(self.names)
        cells = _COPIES * (results * self.before.size + len(self.estimators))
        cells += 2 * self.encoding.dense_width
        terms = 0 if self.predictor.reader.sparse else len(self.used)
        multiply_adds = len(self.estimators) * passes * (work(sizes) + (terms + 1) * sizes[1])
        return min(_CELLS // cells, _WORK // multiply_adds) + 1


def _orders(count: int, columns: int, random: np.random.Generator) -> Array:
    """Return random orders of the columns, in which each comes early as often as late."""
    times = random.permuted(np.tile(np.arange(count)[:, None], columns), axis=0)
    return (times + random.random(times.shape)).argsort().argsort()


def _parts(inputs: Matrix) -> tuple[Any, ...]:
    """Return the dense block of some inputs, and the starts, indices and values of the rest."""
    if isinstance(inputs, MixedRows):
        return inputs.dense, inputs.starts, inputs.indices, inputs.values
    if not is_sparse(inputs):
        return inputs, None, None, None
    starts, indices = inputs.indptr.astype(np.int64), inputs.indices.astype(np.int32)
    return np.empty((inputs.shape[0], 0)), starts, indices, inputs.data
