"""The rows of one group stay on one side of a split."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastfc.data.chunks import read_chunk
from fastfc.tables.table import read_table

GROUPS = np.arange(600) % 100


def chunk(groups):
    return read_chunk(
        read_table, "auto", "", np.ones(len(groups)), np.ones(len(groups)), None, groups
    )


def test_a_group_has_one_key_in_any_type():
    keys = chunk(GROUPS).keys
    assert len(set(keys)) == 100
    for groups in (
        GROUPS * 1.0,
        GROUPS.tolist(),
        pd.Categorical(GROUPS),
        pl.Series(GROUPS.astype(str)),
    ):
        np.testing.assert_array_equal(chunk(groups).keys, keys)


def test_a_group_is_on_one_side_in_every_chunk():
    sides = [
        chunk(groups).split(0.3, [5, part]) for part, groups in enumerate([GROUPS, GROUPS[::-1]])
    ]
    held = set(GROUPS[sides[0][1].kept])
    assert held == set(GROUPS[::-1][sides[1][1].kept])
    assert held.isdisjoint(GROUPS[sides[0][0].kept])
    assert 15 < len(held) < 45


@pytest.mark.parametrize(("groups", "share", "rows"), [(GROUPS, 0.2, 120), (GROUPS % 2, 0.01, 300)])
def test_whole_data_holds_out_the_nearest_share(groups, share, rows):
    assert len(chunk(groups).split(share, [0, 0], whole=True)[1]) == rows


def test_bad_groups_are_named():
    with pytest.raises(ValueError, match="groups must be present, but row 1"):
        chunk(["a", None])
    with pytest.raises(ValueError, match="only one group"):
        chunk(["a", "a"]).split(0.5, [0, 0], whole=True)
