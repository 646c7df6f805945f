"""Values that stand for a missing one."""

from typing import Any

# What programs write for a missing value. `pandas.read_csv` turns these into NaN.
NULLS = frozenset(["", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "none", "null"])
# What people and spreadsheets write where a number or a date is wanting.
_PLACEHOLDERS = NULLS | {
    *("unknown", "missing", "n.a", "\\n"),
    *("#div/0!", "#value!", "#ref!", "#name", "#num!", "#null!"),
}
_FILLERS = " \t\r\n\xa0-?.\N{EN DASH}\N{EM DASH}"


def is_missing(value: Any) -> bool:
    """Tell whether a Python object is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_placeholder(text: str) -> bool:
    """Tell whether a text means that there is no value, in a column of numbers or dates."""
    return text.strip(_FILLERS).lower() in _PLACEHOLDERS
