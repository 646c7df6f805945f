"""The derivatives of a model's predictions by the user's columns."""

from collections.abc import Iterator

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._matrices import dense_part, is_sparse
from fastfc._typing import Array, Matrix
from fastfc.explaining.combining import combine_changes
from fastfc.predictor.predictor import Predictor
from fastfc.tables.columns import Category, Vector, Words

_CELLS = 1 << 19  # in one slice of rows


@one_blas_thread()
def input_gradients(predictor: Predictor, prepared: Matrix) -> Array:
    """Return the derivatives, of shape (rows, columns, outputs). NaN is for no single number."""
    columns, combiner, at = predictor.reader.columns, predictor.combiner, 0
    gradients = np.empty((prepared.shape[0], len(columns), combiner.classes or combiner.outputs))
    for part in gradient_slices(predictor, prepared):
        gradients[at : at + len(part)] = part
        at += len(part)
    gradients[:, [isinstance(own, (Category, Vector, Words)) for own in columns]] = np.nan
    return gradients


def gradient_slices(predictor: Predictor, prepared: Matrix) -> Iterator[Array]:
    """Yield the derivatives for a few rows at a time, summed over each column's numbers."""
    reader, combiner = predictor.reader, predictor.combiner
    inputs = predictor.encoding.dense_width or len(reader.number_columns)
    layers = [
        predictor.encoding.before_whitening(network.get_parameters()[0][0][:inputs].astype(float))
        for network in predictor.networks
    ]
    heads = combiner.heads * combiner.outputs
    step = _CELLS // (inputs + 4 * len(reader.columns) * heads + len(layers) * combiner.outputs) + 1
    for at in range(0, prepared.shape[0], step):
        yield _gradients(predictor, prepared[at : at + step], layers)


def _gradients(predictor: Predictor, prepared: Matrix, layers: list[Array]) -> Array:
    from scipy.sparse import csr_array

    reader, combiner, encoded = predictor.reader, predictor.combiner, predictor.encode(prepared)
    table = prepared.toarray() if is_sparse(prepared) else dense_part(prepared)
    slopes, numbers = predictor.encoding.slopes(
        table[:, : len(reader.number_columns)].astype(float)
    )
    inputs = np.arange(len(numbers))
    by_column = csr_array(
        (np.ones(len(inputs)), (inputs, reader.number_columns[numbers])),
        (len(inputs), len(reader.columns)),
    )
    each = [network.predict(encoded) for network in predictor.networks]
    gradients: Array = np.zeros((len(table), len(reader.columns), combiner.heads, combiner.outputs))
    for at, (network, outputs) in enumerate(zip(predictor.networks, each, strict=True)):
        for k in range(combiner.outputs):
            deltas = network.backpropagate(encoded, predictor.loss.link.gradient(outputs, k))
            gradients[:, :, at % combiner.heads, k] += (deltas @ layers[at].T * slopes) @ by_column
    gradients = gradients.reshape(*gradients.shape[:2], -1) / combiner.copies
    outputs = np.concatenate(each, axis=1)
    if combiner.classes:
        return combine_changes(combiner, gradients, outputs)
    if predictor.target.task != "regression":
        return gradients
    return _decode(predictor, gradients, combiner.combine(outputs))


def _decode(predictor: Predictor, gradients: Array, outputs: Array) -> Array:
    """Return the derivatives of `Decoder.values`, given those of the outputs."""
    decoder = predictor.decoder
    gradients = gradients * predictor.target.scale
    if decoder.never_negative:
        gradients *= (outputs > decoder.floor)[:, None]
    if decoder.several_quantiles:
        return np.take_along_axis(gradients, outputs.argsort()[:, None], axis=2)
    return gradients
