"""Each column's share of the mean size of the contributions, on made-up rows."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from fastfc._blas import one_blas_thread
from fastfc._typing import Array, Matrix
from fastfc.explaining.gradients import gradient_slices
from fastfc.explaining.profile import Profile
from fastfc.predictor.predictor import Predictor

_ROWS, _SLICES = (16, 256), 8  # fewer rows do for a model that explains few at a time
_SPARSE_ROWS = 16


@one_blas_thread()
def importances(
    predictor: Predictor, profile: Profile, explain: Callable[[Matrix], Array], step: int
) -> Array:
    """Return a share for each column, or equal ones if none matters. `step` rows go at once."""
    random = np.random.default_rng(1)  # not the references' seed
    if predictor.reader.sparse:
        sizes = _sparse_sizes(predictor, profile, random)
    else:
        count = int(np.clip(_SLICES * step, *_ROWS))
        rows = profile.draw(count, random)
        parts = (explain(rows[at : at + step]) for at in range(0, count, step))
        sizes = reduce(np.add, (np.abs(values).sum(axis=0) for values in parts))
    if predictor.target.task == "regression":  # or the target with the smallest unit would decide
        sizes = sizes / predictor.target.scale * ~predictor.target.constant
    sizes = sizes.sum(axis=1)
    return sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes))


def _sparse_sizes(predictor: Predictor, profile: Profile, random: np.random.Generator) -> Array:
    """A few rows would lack most columns, so take each one's share of rows times its slope."""
    from scipy.sparse import csr_array

    scaling, drawn = predictor.encoding.scaling, profile.draw(_SPARSE_ROWS, random)
    typical = np.divide(1, scaling.scale, out=np.zeros(len(scaling.scale)), where=scaling.scale > 0)
    values = (scaling.center + typical)[drawn.indices]
    rows = csr_array((values, drawn.indices, drawn.starts), drawn.shape)
    slopes = sum(np.abs(part).sum(axis=0) for part in gradient_slices(predictor, rows))
    return slopes * (profile.terms * typical)[:, None]
