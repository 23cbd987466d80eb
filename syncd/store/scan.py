"""What a skill folder holds, without reading again the files that have not changed."""

import os
import stat
import time
from collections.abc import Collection
from functools import partial

from msgspec import Struct

from syncd.content.files import (
    LINK,
    RECEIPT,
    REGULAR,
    File,
    Files,
    NoBlob,
    blob_id,
    mode_of,
    parents,
    streamed_blob_id,
)
from syncd.content.ignoring import Ignoring
from syncd.content.limits import MB, PATH_DEPTH
from syncd.content.litter import PACKAGES, is_disposable, is_vacant
from syncd.util import cache

_MOST_READ = 1 * MB
# A file written twice within one tick of a coarse clock keeps its times, so young ones are always read.
SETTLED_NS = 2_000_000_000


class Contents(Struct, frozen=True):
    files: Files = {}
    ignored: list[str] = []  # No edits either, as a .gitignore names them. A folder stands for all in it.
    packages: list[str] = []  # Folders such as node_modules.


class Scanner:
    def __init__(self, cache_file: str = "") -> None:
        self._cache_file = cache_file
        self._known = cache.load(cache_file, dict[int, File]) or {}
        self._used: dict[int, File] = {}

    def scan(
        self,
        folder: str,
        tracked: Collection[str] = (),
        ignoring: Ignoring | None = None,
        *,
        sparing: bool = False,
    ) -> Contents:
        """List a folder's files with their blobs. By-products are left out, unless they are `tracked`.

        Of the rest, `ignoring` sets apart what is ignored, and a `sparing` scan reads nothing large.
        """
        found, ahead = Contents({}, [], []), [""]
        tracked_folders = {path.rpartition("/")[0] for path in tracked}
        tracked_folders.update(*(parents(path) for path in tracked_folders if "/" in path))
        while ahead:
            prefix = ahead.pop()
            for child in _children(folder, prefix, found):
                path, is_folder = prefix + child.name, child.is_dir(follow_symlinks=False)
                is_tracked = path in (tracked_folders if is_folder else tracked)
                if not is_tracked and _is_set_apart(path, child, ignoring, found):
                    continue
                if is_folder:
                    ahead.append(f"{path}/")
                elif file := self._file(child, only_small=sparing and not is_tracked):
                    found.files[path] = file
        return found

    def remember(self, status: os.stat_result, file: File) -> None:
        if time.time_ns() - status.st_mtime_ns > SETTLED_NS:
            self._used[_fingerprint(status)] = file

    def save(self) -> None:
        if self._used.keys() != self._known.keys():
            cache.save(self._cache_file, self._used)

    def _file(self, entry: os.DirEntry[str], *, only_small: bool) -> File | None:
        try:
            status = entry.stat(follow_symlinks=False)
        except FileNotFoundError:
            return None
        except OSError:
            return File(REGULAR, NoBlob.UNREADABLE)
        if only_small and status.st_size > _MOST_READ:
            return File(mode_of(status.st_mode), NoBlob.TOO_LARGE)
        if known := self._known.get(key := _fingerprint(status)):
            self._used[key] = known
            return known
        file = read_file(entry.path)
        if file and file.mode != LINK and file.blob != NoBlob.UNREADABLE:
            self.remember(status, file)
        return file


def read_file(path: str) -> File | None:
    """The mode and blob of a file or link. None if there is neither."""
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return File(LINK, blob_id(os.fsencode(os.readlink(path))))
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(path, "rb", buffering=0) as source:
            blob = streamed_blob_id(status.st_size, iter(partial(source.read, 1 << 18), b""))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return File(REGULAR, NoBlob.UNREADABLE)
    return File(mode_of(status.st_mode), blob)


def _children(folder: str, prefix: str, found: Contents) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(f"{folder}/{prefix}") as listing:
            return list(listing)
    except FileNotFoundError:
        return []
    except OSError:
        found.files[prefix.rstrip("/") or "."] = File(REGULAR, NoBlob.UNREADABLE)
        return []


def _is_set_apart(path: str, entry: os.DirEntry[str], ignoring: Ignoring | None, found: Contents) -> bool:
    """Whether an untracked entry is no edit. It is noted in `found` if it may hold a person's bytes."""
    if path == RECEIPT or is_disposable(path):
        return True
    is_folder = entry.is_dir(follow_symlinks=False)
    if not PACKAGES.isdisjoint(path.split("/")):
        noted = found.packages
    elif ignoring and (path.count("/") >= PATH_DEPTH or ignoring.ignores(path, is_folder=is_folder)):
        noted = found.ignored
    else:
        return False
    if (is_folder and not is_vacant(entry.path)) or entry.is_symlink() or entry.is_file():
        noted.append(path)
    return True


def _fingerprint(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns))
