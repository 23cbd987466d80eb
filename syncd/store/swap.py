"""Exchanging two folders in one step, and copying and flushing so that a crash loses nothing."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from syncd.util.files import flush, is_real_folder, opened, walk

if TYPE_CHECKING:
    from ctypes import CDLL

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EXDEV)
_FEW_FILES = 16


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


def same_mount(folder: str, other: str) -> bool:
    """Whether a rename can lead from one folder to the other. Neither need exist yet."""
    folder, other = _nearest_existing(folder), _nearest_existing(other)
    try:
        # A bind mount shares its device. "." is never renamed, but Linux compares the mounts first.
        os.rename(f"{folder}/.", f"{other}/.")
    except OSError as error:
        if error.errno == errno.EXDEV:
            return False
    return os.stat(folder).st_dev == os.stat(other).st_dev


def copy_durably(source: str, target: str, linked: Collection[str] = ()) -> None:
    """Copy a file, link or folder, and wait for the disk. Sockets and pipes, which hold no bytes, stay.

    The files at the `linked` paths become hard links, where the disk allows that.
    """
    written = []

    def copy(file: str, to: str) -> None:
        if file in linked:
            with suppress(OSError):
                os.link(file, to)
                return
        if os.path.islink(file):
            os.symlink(os.readlink(file), to)
        elif os.path.isfile(file):
            written.append(shutil.copy2(file, to))

    if is_real_folder(source):
        folders = copy_tree(source, target, copy)
        written += folders
    else:
        copy(source, target)
    make_durable(os.path.dirname(target), written)


def copy_tree(source: str, target: str, copy: Callable[[str, str], object]) -> list[str]:
    """Copy a folder of any depth, with `copy` for all that is no folder. Gives the folders that it made."""
    os.makedirs(target)
    folders = {source: target}
    for path, entry in walk(source):
        if entry.is_dir(follow_symlinks=False):
            os.listdir(entry.path)  # One that cannot be read must not pass for empty.
            os.mkdir(folders.setdefault(entry.path, f"{target}/{path}"))
        else:
            copy(entry.path, f"{target}/{path}")
    for original, folder in folders.items():
        shutil.copystat(original, folder)
    return list(folders.values())


def make_durable(root: str, paths: Collection[str]) -> None:
    """Wait until these files and folders, all on the file system of `root`, are on the disk."""
    if sys.platform == "linux" and len(paths) > _FEW_FILES:
        from ctypes import get_errno

        # One call for the whole file system is far quicker than one for each of many files.
        with opened(root) as descriptor:
            if _libc().syncfs(descriptor):
                raise OSError(get_errno(), os.strerror(get_errno()), root)
        return
    for path in paths:
        flush(path)
    if sys.platform == "darwin":
        import fcntl

        # Only this empties the drive's own cache. Network disks refuse it, and there fsync has done all.
        with opened(root) as descriptor, suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _nearest_existing(path: str) -> str:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


@cache
def _libc() -> "CDLL":
    from ctypes import CDLL

    return CDLL(None, use_errno=True)
