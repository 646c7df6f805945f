"""pandas objects are matched by position, so their indexes must not say otherwise."""

from typing import Any

from fastfc.tables.containers import is_from


def check_indexes(**arguments: Any) -> None:
    """Raise if two of the arguments have the same index labels in another order."""
    indexes = [
        (name, data.index)
        for name, data in arguments.items()
        if is_from(data, "pandas", "DataFrame", "Series")
    ]
    for at, (name, index) in enumerate(indexes):
        for first, other in indexes[:at]:
            if len(index) == len(other) and not index.equals(other) and _same_labels(index, other):
                raise ValueError(
                    f"{first} and {name} have the same index labels in another order, but rows are "
                    f"matched by position: pass {name}.loc[{first}.index] to match them by label, "
                    f"or {name}.to_numpy() to keep their order"
                )


def _same_labels(index: Any, other: Any) -> bool:
    return index.nlevels == other.nlevels and index.isin(other).all() and other.isin(index).all()
