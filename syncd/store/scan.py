"""What a skill folder holds, without reading again the files that have not changed."""

import os
import stat
import time
from collections.abc import Collection
from functools import partial

from msgspec import Struct

from syncd.base import cache
from syncd.skills.files import EXECUTABLE, LINK, RECEIPT, REGULAR, File, Files, blob_id, streamed_blob_id

BY_PRODUCTS = frozenset(
    "__pycache__ .DS_Store node_modules .venv Thumbs.db .pytest_cache .mypy_cache .ruff_cache".split()  # noqa: SIM905
)
# A file written twice within one tick of a coarse clock keeps its times, so young ones are always read.
SETTLED_NS = 2_000_000_000


class Contents(Struct, frozen=True):
    files: Files = {}
    extras: list[str] = []  # No edit, yet carried along: by-products, empty folders, sockets and pipes.


class Scanner:
    def __init__(self, cache_file: str = "") -> None:
        self._cache_file = cache_file
        self._known = cache.load(cache_file, dict[int, File]) or {}
        self._used: dict[int, File] = {}

    def scan(self, folder: str, tracked: Collection[str] = ()) -> Contents:
        """A path in `tracked` counts even if it looks like a by-product."""
        contents = Contents({}, [])
        self._walk(folder, "", tracked, contents, among_by_products=False)
        return contents

    def remember(self, status: os.stat_result, file: File) -> None:
        if time.time_ns() - status.st_mtime_ns > SETTLED_NS:
            self._used[_fingerprint(status)] = file

    def save(self) -> None:
        if self._used.keys() != self._known.keys():
            cache.save(self._cache_file, self._used)

    def _walk(
        self, folder: str, prefix: str, tracked: Collection[str], found: Contents, *, among_by_products: bool
    ) -> None:
        try:
            with os.scandir(folder) as listing:
                children = list(listing)
        except FileNotFoundError:
            return
        except OSError:
            found.files[prefix.rstrip("/") or "."] = File(REGULAR, "unreadable")
            return
        if prefix and not children:
            found.extras.append(prefix[:-1])
        for child in children:
            path = prefix + child.name
            by_product = among_by_products or child.name in BY_PRODUCTS
            if child.is_dir(follow_symlinks=False):
                if by_product and not any(other.startswith(f"{path}/") for other in tracked):
                    found.extras.append(path)
                else:
                    self._walk(child.path, f"{path}/", tracked, found, among_by_products=by_product)
            elif (by_product and path not in tracked) or not (child.is_symlink() or child.is_file()):
                found.extras.append(path)
            elif path != RECEIPT and (file := self._file(child)):
                found.files[path] = file

    def _file(self, entry: os.DirEntry[str]) -> File | None:
        try:
            status = entry.stat(follow_symlinks=False)
            if known := self._known.get(key := _fingerprint(status)):
                self._used[key] = known
                return known
            if stat.S_ISLNK(status.st_mode):
                return File(LINK, blob_id(os.fsencode(os.readlink(entry))))
            with open(entry, "rb", buffering=0) as source:
                blob = streamed_blob_id(status.st_size, iter(partial(source.read, 1 << 18), b""))
        except FileNotFoundError:
            return None
        except OSError:
            return File(REGULAR, "unreadable")
        file = File(EXECUTABLE if status.st_mode & stat.S_IXUSR else REGULAR, blob)
        self.remember(status, file)
        return file


def _fingerprint(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns))
