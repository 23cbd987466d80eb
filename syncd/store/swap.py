"""The two things that the standard library cannot ask of a file system."""

import errno
import os
import sys
from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

from syncd.base.files import flush

if TYPE_CHECKING:
    from ctypes import CDLL

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_FEW_FILES = 32


def exchange(live: str, other: str) -> bool:
    """Make two entries trade places in one step. False if this file system cannot."""
    from ctypes import get_errno

    # With the live path first, inotify keeps watching the folder that takes its place.
    one, two, libc = os.fsencode(live), os.fsencode(other), _libc()
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_CURRENT_FOLDER, one, _CURRENT_FOLDER, two, _EXCHANGE)
    elif hasattr(libc, "renamex_np"):
        failed = libc.renamex_np(one, two, _EXCHANGE)
    else:
        return False
    if failed and (number := get_errno()) not in _UNSUPPORTED:
        raise OSError(number, os.strerror(number), live)
    return not failed


def make_durable(root: str, paths: Collection[str]) -> None:
    """Wait until these files and folders, all on the file system of `root`, are on the disk."""
    if sys.platform == "linux" and len(paths) > _FEW_FILES:
        from ctypes import get_errno

        # One call for the whole file system is far quicker than one for each of many files.
        descriptor = os.open(root, os.O_RDONLY)
        try:
            if _libc().syncfs(descriptor):
                raise OSError(get_errno(), os.strerror(get_errno()), root)
        finally:
            os.close(descriptor)
        return
    for path in paths:
        flush(path)
    if sys.platform == "darwin":
        import fcntl

        with open(f"{root}/flush", "wb") as file:  # Only this empties the drive's own cache.
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


@cache
def _libc() -> "CDLL":
    from ctypes import CDLL

    return CDLL(None, use_errno=True)
