"""Replace a file in one step, so that a reader finds all of the old one or all of the new."""

import errno
import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO

# Seconds between tries to replace a file that is open. A virus scanner or a reader soon lets go.
_WAITS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.1, 0.25, 0.25, 0.25)


@contextmanager
def replacing(path: str | os.PathLike[str], commit: bool = True) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` once all of it is on the disk.

    As with `open(path, "wb")`, a link is followed, and the file keeps its permissions.
    Without `commit`, the new file is thrown away. On Windows, a file that stays open elsewhere
    cannot be replaced: that is an `OSError` whose `errno` is `EBUSY`.
    """
    path = os.fsdecode(path)
    earlier, target = _earlier_file(path), os.path.realpath(path)
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".fastfc-{os.urandom(8).hex()}.tmp")
    create = partial(os.open, mode=0o600 if earlier else 0o666)
    try:
        with open(temporary, "xb", opener=create) as file:
            if earlier:
                _inherit(temporary, target, earlier)
            yield file
            file.flush()
            _sync(file.fileno())
        if commit:
            _replace(temporary, target)
        else:
            os.unlink(temporary)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, path) from None  # not the temporary name
        raise
    with suppress(OSError):  # the new name is in place, and some systems cannot sync a folder
        _sync_folder(folder)


def _earlier_file(path: str) -> os.stat_result | None:
    """Return the status of what is at `path`, and refuse what a rename must not replace."""
    if not os.path.basename(path) or os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "the path must name a file, not a folder", path)
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path!r} is a device, a pipe or a socket, not a file")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    return status


def _inherit(new: str, old: str, status: os.stat_result) -> None:
    """Pass on the group, the permissions and the owner, as far as we are allowed to."""
    own = os.stat(new)
    with suppress(OSError):  # where there is no chmod, the new file stays private
        try:
            if own.st_gid != status.st_gid:
                os.chown(new, -1, status.st_gid)
        except OSError:  # the group stays ours, and gets only what everyone had
            os.chmod(new, status.st_mode & 0o707 | (status.st_mode & 0o7) << 3)
            return
        shutil.copystat(old, new)  # with any access control list
    if own.st_uid != status.st_uid:
        with suppress(OSError):
            os.chown(new, status.st_uid, -1)


def _replace(new: str, old: str) -> None:
    for wait in _WAITS:
        try:
            return os.replace(new, old)
        except PermissionError:
            if sys.platform != "win32":
                raise
        time.sleep(wait)
    raise OSError(errno.EBUSY, "the file cannot be replaced while a program has it open")


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # whose fsync leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # not every file system can do more
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)
