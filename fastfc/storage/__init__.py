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


def rehearse(path: Path, description: dict[str, Any]) -> None:
    """Raise what `write` would raise, but leave `path` as it is."""
    from fastfc.storage import archive, atomic

    with atomic.replacing(path, commit=False) as file:
        archive.write(file, description)


def write_bytes(path: Path, data: bytes) -> None:
    """Write an export to exactly `path`. A failure leaves the earlier file."""
    from fastfc.storage import atomic

    with atomic.replacing(path) as file:
        file.write(data)


def read(path: Path) -> dict[str, Any]:
    """Return the plain values and arrays in a file, brought up to the present version."""
    from fastfc.storage import archive, migrations

    with open(path, "rb") as file:
        return migrations.upgrade(*archive.read(file))
