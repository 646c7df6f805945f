"""The rows that a prediction is compared with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfc._typing import Array, Matrix
from fastfc.encoding import DenseEncoding, Encoding
from fastfc.explaining.profile import Profile
from fastfc.reference import as_one_matrix

_CELLS = 1 << 19  # of a background are encoded at once


@dataclass(eq=False)
class References:
    """Sparse `rows` of inputs without their whitening, which stand for rows with this `mean`."""

    rows: Any
    mean: Array

    @classmethod
    def typical(
        cls, encoding: Encoding, profile: Profile, count: int, random: np.random.Generator
    ) -> References:
        """Make up rows like those of training. Sparse rows are compared with an empty one."""
        if not isinstance(encoding, DenseEncoding):
            return cls.single(np.zeros(encoding.width))
        lookups, table = encoding.lookups, profile.table
        codes = [
            np.bincount(own.apply(table)[:, 0] + 1, minlength=len(own.values) + 1)[1:] / len(table)
            for own in lookups.codes
        ]
        shares = np.concatenate([*profile.levels, *codes, profile.terms * profile.word_weight])
        looked_up = shares * np.repeat(lookups.gains, np.diff(lookups.starts))
        mean = np.append(np.zeros(encoding.dense_width), looked_up)  # the dense inputs are centred
        return cls(_inputs(encoding, profile.draw(count, random)), mean)

    @classmethod
    def given(cls, encoding: Encoding, prepared: Matrix, outputs: Array, count: int) -> References:
        """Take at most so many of some prepared rows, spread evenly over their `outputs`."""
        rows = prepared.shape[0]
        step = _CELLS // (encoding.dense_width + len(encoding.levels) + 1) + 1
        parts = (_inputs(encoding, prepared[at : at + step]) for at in range(0, rows, step))
        total = sum(part.sum(axis=0) for part in parts)
        order = np.lexsort([outputs.max(axis=1), outputs.argmax(axis=1)])
        count = min(count, rows)
        chosen = order[(2 * np.arange(count) + 1) * rows // (2 * count)]
        return cls(_inputs(encoding, prepared[chosen]), np.asarray(total) / rows)

    @classmethod
    def single(cls, inputs: Array) -> References:
        """Take one row of inputs."""
        from scipy.sparse import csr_array

        return cls(csr_array(inputs[None]), inputs)


def _inputs(encoding: Encoding, prepared: Matrix) -> Any:
    from scipy.sparse import csr_array

    return csr_array(as_one_matrix(encoding.encode(prepared, np.float64)))
