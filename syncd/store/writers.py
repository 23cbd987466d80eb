"""Other programs that have a skill's files open."""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from syncd.util.files import entries

SIDECARS = ("-journal", "-wal", "-shm")  # What SQLite adds to a database's name for its other files.

_SQLITE_HEADER = b"SQLite format 3\0"
_LOCK_START, _LOCK_BYTES = 0x40000000, 512  # SQLite's lock-byte page.
_PATIENCE_SECONDS = 2


@contextmanager
def databases_at_rest(files: Iterable[str]) -> Iterator[None]:
    """Hold SQLite's own lock on the databases among these files, so that no journal comes or goes.

    Closing one of the files anywhere in this process ends its lock.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as stack:
        for path in filter(_is_database, files):
            with suppress(OSError):
                descriptor = os.open(path, os.O_RDWR)
                stack.callback(os.close, descriptor)
                # A transaction that outlasts the wait keeps its journal, which is then carried like any file.
                while not _lock(descriptor, path) and time.monotonic() < deadline:
                    time.sleep(0.001)
        yield


def is_open_for_writing(path: str) -> bool:
    """Whether any process has the file open for writing. Only Linux tells."""
    if sys.platform != "linux":
        return False
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The usual signal of a broken lease is fatal.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:  # NFS also answers so, wherever its server has delegated nothing.
        return _grants_leases(os.path.dirname(path))
    except OSError:
        pass
    return False


def working_directories() -> set[str]:
    """The folders in which the person's processes run. Only Linux tells."""
    found = set()
    for process in entries("/proc") if sys.platform == "linux" else ():
        with suppress(OSError):
            found.add(os.readlink(f"{process.path}/cwd"))
    return found


def _grants_leases(folder: str) -> bool:
    import tempfile

    assert sys.platform == "linux"
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder) as unused:
        fcntl.fcntl(unused, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        return True
    return False


def _is_database(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False


def _lock(descriptor: int, path: str) -> bool:
    # Connections share a write-ahead log for as long as they are open, and a shared lock keeps it there.
    kind = fcntl.LOCK_SH if os.path.exists(f"{path}-wal") else fcntl.LOCK_EX
    try:
        fcntl.lockf(descriptor, kind | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_START)
    except (BlockingIOError, PermissionError):
        return False
    return True
