"""A spool gives back the rows of any blocks, whether or not its chunks have one type."""

from contextlib import ExitStack

import numpy as np
import pytest

from fastfc.data.blocks import MemoryBlocks
from fastfc.data.examples import Examples
from fastfc.data.spool import Spool


@pytest.mark.parametrize("dtypes", [("f8", "f8", "f8"), ("f8", "i2", "f4")])
def test_blocks_come_back_in_any_order(dtypes):
    X, y = np.arange(6000).reshape(2000, 3), np.arange(2000)
    with ExitStack() as files:
        spool = Spool(files)
        for dtype, span in zip(dtypes, np.s_[:700, 700:701, 701:], strict=True):
            spool.append(MemoryBlocks(Examples(X[span].astype(dtype), y[span])))
        take, rows = spool.open(np.array([5, 1, 2]))  # each has up to 512 rows of one chunk
        found = take(rows)
    expected = np.r_[1725:2000, 512:701]
    np.testing.assert_array_equal(found.y, expected)
    np.testing.assert_array_equal(found.X, X[expected])
