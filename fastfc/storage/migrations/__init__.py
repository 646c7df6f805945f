"""Each version of the format to the next, as plain values and arrays.

A migration never follows the code: it states the older and the newer keys itself. The schemas
check its result, as they check any file.
"""

from typing import Any

from fastfc.storage.migrations import version_1

_TO_THE_NEXT = {1: version_1.upgrade}


def upgrade(version: int, description: dict[str, Any]) -> dict[str, Any]:
    """Return the description of a file of this version as the present version has it."""
    while version in _TO_THE_NEXT:
        try:
            description = _TO_THE_NEXT[version](description)
        except (LookupError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"it is not a file of version {version}: {error!r}") from None
        version += 1
    return description
