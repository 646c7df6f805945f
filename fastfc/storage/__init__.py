"""Files of plain values and arrays, as docs/format.md defines them. Nothing here knows a model.

The archive is imported when a file is touched, so that `import fastfc` stays quick.
"""

from typing import Any

from fastfc._typing import Path


def write(path: Path, description: dict[str, Any]) -> None:
    """Write plain values and arrays to exactly `path`. A failure leaves the earlier file."""
    from fastfc.storage import archive, atomic

    with atomic.replacing(path) as file:
        archive.write(file, description)
