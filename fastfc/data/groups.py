"""Groups of rows, such as people or sites, that stay on one side of every split."""

from typing import Any

import numpy as np

from fastfc import _validation as checks
from fastfc._typing import Array
from fastfc.tables.containers import as_array, column_cells, is_frame


def group_keys(groups: Any, rows: int, name: str) -> Array:
    """Return a number from 0 to 1 for each row: a hash of its group, in whatever type it comes."""
    cells, values = column_cells(
        name, as_array(groups, name) if is_frame(groups) else groups
    ).coded()
    if len(cells) != rows:
        raise ValueError(f"{name} must have one value for each of {rows} rows, not {len(cells)}")
    checks.every_row(name, cells.array >= 0, "be present")
    return cells.spread(values.spelled.hashes() / 2**32)


def held_out_groups(keys: Array, share: float, seed: int, whole: bool) -> Array:
    """Tell which rows are held out. A group falls on the same side in every chunk.

    If these are the `whole` data, the share is as near as groups allow, with one on each side.
    """
    draws = (keys + np.random.default_rng(seed).random()) % 1
    if not whole:
        return draws < share
    order, sizes = np.unique(draws, return_counts=True)
    if len(order) < 2:
        raise ValueError("groups has only one group, so no rows can be held out for validation")
    return draws <= order[np.abs(sizes[:-1].cumsum() - share * len(keys)).argmin()]
