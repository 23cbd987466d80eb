"""File operations that survive a crash or a second process."""

import fcntl
import os
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import attrgetter

_LONGEST_WAY = 256  # Characters below a folder, well within any system's limit on a path.


def read_bytes(path: str, max_bytes: int = -1) -> bytes:
    with open(path, "rb", buffering=0 if max_bytes < 0 else -1) as file:  # A whole file needs no buffer.
        return file.read(max_bytes)


def entries(folder: str) -> list[os.DirEntry[str]]:
    """A folder's entries by name; none if it is missing."""
    try:
        with os.scandir(folder) as found:
            return sorted(found, key=attrgetter("name"))
    except (FileNotFoundError, NotADirectoryError):
        return []


def walk(folder: str, enter: Callable[[str], bool] = bool) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything that can be listed below a folder, at any depth, by relative path and parents first.

    It follows no link, and goes into a folder only if `enter` is true of its path.
    """
    ahead = [""]
    while ahead:
        prefix, children = ahead.pop(), []
        with suppress(PermissionError):
            children = entries(f"{folder}/{prefix}")
        for entry in children:
            path = prefix + entry.name
            if entry.is_dir(follow_symlinks=False) and enter(path):
                ahead.append(f"{path}/")
            yield path, entry


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


@contextmanager
def opened(path: str) -> Iterator[int]:
    """Give a descriptor for reading a file or a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def flush(path: str) -> None:
    with opened(path) as descriptor:
        os.fsync(descriptor)


def replace_file(path: str, data: bytes, *, durable: bool = True, mode: int = 0o600) -> None:
    """Write a whole file or nothing, through any link, keeping the permissions that it had."""
    path = os.path.realpath(path)
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    # Durable files are written under the store's lock, so a fixed name clears what a crash left.
    writer = "" if durable else f".{os.getpid()}.{threading.get_ident()}"
    temporary = f"{folder}/.{name}{writer}.new"
    try:
        with open(
            os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode), "wb"
        ) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
        if durable:
            flush(temporary)
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


@contextmanager
def scratch_folder(files: Mapping[str, bytes]) -> Iterator[str]:
    """Give a temporary folder that holds these files."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="syncd-") as folder:
        for parent in set(map(os.path.dirname, files)):
            os.makedirs(f"{folder}/{parent}", exist_ok=True)
        for path, data in files.items():
            with open(f"{folder}/{path}", "wb") as file:
                file.write(data)
        yield folder


def is_unfinished(name: str) -> bool:
    """Whether `replace_file` gives such a name to a file that it is still writing."""
    return name.startswith(".") and name.endswith(".new")


def remove_tree(path: str) -> None:
    """Remove a file, link or folder if it is there, read-only folders included."""
    if not is_real_folder(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    folders = [path]
    for folder in folders:  # It grows as the loop goes, which no depth can exhaust.
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(folder, 0o700)
        for entry in entries(folder):
            if not entry.is_dir(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    os.unlink(entry.path)
            elif len(entry.path) - len(path) < _LONGEST_WAY:
                folders.append(entry.path)
            else:
                folders.append(f"{path}/{os.urandom(8).hex()}")
                os.chmod(entry.path, 0o700)
                os.rename(entry.path, folders[-1])
    for folder in reversed(folders):
        os.rmdir(folder)


@contextmanager
def locked(
    path: str, acquire: Callable[[int], None] = lambda fd: fcntl.flock(fd, fcntl.LOCK_EX)
) -> Iterator[None]:
    """Hold an exclusive lock, waiting for it if need be. The kernel frees it when the holder dies."""
    while True:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "ab") as file:
            acquire(file.fileno())
            if is_same_file(file.fileno(), path):  # Else it was deleted while we waited.
                yield
                return


def is_same_file(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False
