"""Each member of a model, made ready for one of the two native estimators.

A *walk* goes from a reference to the row, a column at a time, and credits each column with the
change that it makes. The mean over all orders and references is the Shapley value, but a walk costs
a prediction for each column. *Secants* serve wider tables, with one backward pass for a reference.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc import losses
from fastfc._typing import Array
from fastfc.engine.base import BaseNetwork
from fastfc.explaining._contributions import Secants, Walks
from fastfc.predictor.predictor import Predictor
from fastfc.reference import ACTIVATIONS


@dataclass(eq=False)
class Member:
    """A network on inputs without their whitening, with what `Estimator` asks of it."""

    weights: list[Array]
    biases: list[Array]
    activation: str
    loss: losses.Loss | None
    dtype: np.dtype
    units: Array
    slots: Array
    columns: Array
    ragged: bool

    @classmethod
    def of(
        cls, predictor: Predictor, network: BaseNetwork, slots: Array, columns: Array, ragged: bool
    ) -> Member:
        """Describe one of a predictor's networks."""
        weights, biases = network.get_parameters()
        weights[0] = predictor.encoding.before_whitening(weights[0].astype(np.float64, copy=False))
        loss: losses.Loss | None = predictor.loss
        if has_floor(predictor):  # then a ReLU gives the height above it
            biases[-1], loss = biases[-1] - predictor.decoder.floor, None
        units = np.full(len(biases[-1]), 1 / predictor.combiner.copies)
        if predictor.target.task == "regression":
            units *= predictor.target.scale
        # The rounding of float32 is far below the error of sampling, which a line does not have.
        dtype = np.dtype(np.float64 if _has_linear_scores(network) else np.float32)
        return cls(weights, biases, network.activation, loss, dtype, units, slots, columns, ragged)

    def terms(self, rows: Any, shift: Array | None) -> tuple[Array, Array, Array]:
        """Return the terms of sparse rows of inputs, where each row's begin, and their columns.

        Unless they are ragged, each row has a term for each column, and any `shift` is added to it.
        """
        from scipy.sparse import csr_array

        if self.ragged:
            terms = rows.data[:, None] * self.weights[0][rows.indices]
            return terms, rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
        count, width, entries = rows.shape[0], len(self.columns), rows.tocoo()
        used = self.slots[entries.col] >= 0
        inputs = entries.col[used]
        places = entries.row[used] * width + self.slots[inputs], inputs
        terms = csr_array((entries.data[used], places), (count * width, len(self.slots)))
        terms = terms @ self.weights[0]
        if shift is not None:
            terms += np.tile(self.terms(csr_array(shift[None]), None)[0], (count, 1))
        return terms, np.arange(count + 1) * width, np.tile(self.columns, count)

    def forward(self, first_sums: Array) -> tuple[list[Array], list[Array], list[Array]]:
        """Return each layer's sums without their bias, its outputs and their slopes."""
        sums, slopes = [first_sums], []
        outputs: list[Array] = []
        for layer, bias in enumerate(self.biases):
            if layer:
                sums.append(outputs[-1] @ self.weights[layer])
            z, is_last = sums[-1] + bias, layer + 1 == len(self.biases)
            if is_last and self.loss:
                outputs.append(self.loss.link.inverse(z))
                slopes.append(
                    self.loss.link.gradient(outputs[-1].reshape(-1, 1), 0).reshape(z.shape)
                )
            else:
                function, slope = ACTIVATIONS["relu" if is_last else self.activation]
                outputs.append(function(z))
                slopes.append(np.broadcast_to(slope(z, outputs[-1]), z.shape))
        return sums, outputs, slopes


@dataclass(eq=False)
class Routes:
    """The walks from some references, each in a random order and in its reverse.

    The reverse cancels the errors from all interactions between two columns. `taken` tells, for
    each mixed row of each reference, which columns are the row's. The contributions are `credits`
    times the outputs of those and then of the row itself, less `debits` times the references'.
    """

    taken: Array
    credits: Array
    debits: Array

    @classmethod
    def of(cls, orders: Array) -> Routes:
        """Take a row for each reference, with the step at which each column changes."""
        count, width = orders.shape
        orders = np.stack([orders, width - 1 - orders], axis=1)[:, :, None]
        steps = np.arange(1, width)[:, None]  # the mixed rows lie between the ends of a walk
        credits = (1.0 * (orders == steps - 1) - (orders == steps)).reshape(-1, width)
        credits = np.vstack([credits, (orders == width - 1).sum(axis=(0, 1))])
        debits = (orders == 0).sum(axis=(1, 2))
        taken = (orders < steps).reshape(count, -1, width)
        return cls(taken, credits.T / (2 * count), debits.T / (2 * count))


def walks(
    member: Member, rows: Any, shift: Array | None, routes: Routes, credited: bool
) -> tuple[Walks, Array]:
    """Return an estimator that walks from each reference, and the member's outputs for those.

    Unless `credited`, it gives the outputs of the mixed rows in place of contributions.
    """
    count, _, width = routes.taken.shape
    terms = member.terms(rows, shift)[0].reshape(count, width, -1)
    outputs = member.forward(terms.sum(axis=1))[1][-1]
    taken = np.vstack([*routes.taken, np.ones(width)])
    rest = np.vstack([*(~routes.taken @ terms), np.zeros(terms.shape[2])])
    accounts = (routes.credits, -routes.debits @ outputs) if credited else ()
    return Walks(member, taken, rest, *accounts), outputs


def secants(member: Member, rows: Any, shift: Array | None) -> tuple[Secants, Array]:
    """Return an estimator by secants from each reference, and the member's outputs for those."""
    terms, starts, columns = member.terms(rows, shift)
    first_sums = np.array([own.sum(axis=0) for own in np.split(terms, starts[1:-1])])
    sums, outputs, slopes = member.forward(first_sums)
    return Secants(member, sums, outputs, slopes, terms, starts, columns), outputs[-1]


def has_floor(predictor: Predictor) -> bool:
    """Tell whether all of the predictor's outputs are kept from being negative."""
    return set(predictor.decoder.never_negative) == {True}


def is_linear(predictor: Predictor) -> bool:
    """Tell whether the members' outputs are linear in their inputs."""
    plain = predictor.loss.link is losses.IDENTITY and not has_floor(predictor)
    return plain and _has_linear_scores(predictor.networks[0])


def _has_linear_scores(network: BaseNetwork) -> bool:
    return len(network.sizes) == 2 or network.activation == "identity"
