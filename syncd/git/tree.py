"""A set of files to look for skills in: one commit, or a local folder."""

import errno
import os
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from syncd.content import limits
from syncd.content.files import (
    LINK,
    RECEIPT,
    REGULAR,
    SKILL_MD,
    SUBMODULE,
    File,
    Files,
    NoBlob,
    join,
    lies_in,
    parents,
)
from syncd.git import blobs, runner
from syncd.git.errors import GitError, NotFetchedError, OutputTooLargeError
from syncd.util import waiting
from syncd.util.cache import digest
from syncd.util.files import is_within, read_bytes

_MOST_HOPS = 40
_DEEPEST = 100  # Folders within folders. `os.walk` recurses.
_LONGEST_LINK = 4096
_LISTED_AT_ONCE = 2 * limits.MB  # About 20,000 files.


class _Row(msgspec.Struct, frozen=True):
    """A line of `git ls-tree -l`."""

    path: str
    mode: str
    kind: str
    id: str
    size: str


class Tree(ABC):
    id = ""  # Its commit, if it has one.

    def __init__(self, files: Files) -> None:
        self.files = files
        self._paths = sorted(files)

    def under(self, folder: str) -> list[str]:
        """The paths of the files below a folder, in order."""
        if not folder:
            return self._paths
        # "0" is the character after "/".
        return self._paths[bisect_left(self._paths, f"{folder}/") : bisect_left(self._paths, f"{folder}0")]

    def is_folder(self, path: str) -> bool:
        index = bisect_left(self._paths, f"{path}/")
        return not path or (index < len(self._paths) and self._paths[index].startswith(f"{path}/"))

    def names_in(self, folder: str) -> set[str]:
        """The names of what lies directly in a folder."""
        return _first_steps(folder, self.under(folder))

    def marker_of(self, folder: str) -> str:
        """The path of a folder's SKILL.md, in whatever letter case it has one."""
        exact = join(folder, SKILL_MD)
        if exact in self.files:
            return exact
        others = (path for path in self.under(folder) if len(path) == len(exact))
        return next((path for path in others if path.lower() == exact.lower()), exact)

    def stamp(self, path: str) -> str:
        """A key for what is worked out from a file, which changes when the file does. In git, its blob id."""
        return self.files[path].blob

    @abstractmethod
    def follow(self, path: str) -> str | None:
        """Where a path really leads; None if that is nowhere in the tree."""

    @abstractmethod
    def read(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        """Read small files, through any links. None for a dead link, or one too large for a SKILL.md."""

    def read_one(self, path: str) -> bytes | None:
        return dict(self.read([path]))[path]


class _FilesOnDemand(dict[str, File]):
    """Has `reach` list the folders above a path before it is looked up. Iterating gives what is listed."""

    def __init__(self, reach: Callable[[str], None]) -> None:
        self._reach = reach

    def __contains__(self, path: object) -> bool:
        self._reach(str(path))
        return super().__contains__(path)

    def __getitem__(self, path: str) -> File:
        self._reach(path)
        return super().__getitem__(path)

    def get(self, path: str, default: Any = None) -> Any:
        self._reach(path)
        return super().get(path, default)


class Commit(Tree):
    """A commit's files. A very large commit is listed a folder at a time, as each is looked at."""

    _unlisted: frozenset[str] = frozenset()  # Folders whose content is not in `files` yet.

    def __init__(self, git_dir: str, commit: str, fetch: Callable[[Collection[str]], None] | None) -> None:
        super().__init__({})
        self.git_dir = git_dir
        self.id = commit
        self._fetch = fetch
        self._bytes_listed = 0
        self._reader: blobs.Reader | None = None
        self.sizes: dict[str, int] = {}  # Of the listed blobs that the mirror has.
        try:
            self._add(self._list("", deep=True, max_bytes=_LISTED_AT_ONCE))
        except OutputTooLargeError:
            self.files, self._unlisted = _FilesOnDemand(self._reach), frozenset([""])

    def under(self, folder: str) -> list[str]:
        self._reach(folder)
        if inside := {path for path in self._unlisted if lies_in(path, folder)}:
            rows = self._list(folder, deep=True)
            if folder not in inside:  # The rest is listed, and may have had a repository mounted on it since.
                rows = (row for row in rows if not inside.isdisjoint(parents(row.path)))
            self._add(rows)
            self._unlisted -= inside
        return super().under(folder)

    def is_folder(self, path: str) -> bool:
        self._reach(path)
        return super().is_folder(path) or any(is_within(folder, path) for folder in self._unlisted)

    def names_in(self, folder: str) -> set[str]:
        self._reach(join(folder, "any"))  # Any path in the folder has it listed.
        inside = [path for path in self._unlisted if lies_in(path, folder)]
        return _first_steps(folder, [*super().under(folder), *inside])

    def _reach(self, path: str) -> None:
        """List each folder above a path, without what lies deeper."""
        for folder in ("", *parents(path)) if self._unlisted and path else ():
            if folder in self._unlisted:
                rows = list(self._list(folder, deep=False))
                self._add(rows)
                self._unlisted = self._unlisted - {folder} | {row.path for row in rows if row.kind == "tree"}

    def _list(self, folder: str, *, deep: bool, max_bytes: int = limits.TREE_LISTING_BYTES) -> Iterator[_Row]:
        if self._bytes_listed > max_bytes:
            raise OutputTooLargeError(max_bytes)
        # With -t, a tree of endless empty folders also runs into the limit.
        options = ["-l", "-z", *(["-r", "-t"] if deep else [])]
        tree = f"{self.id}:{folder}" if folder else self.id
        listing = runner.run(self.git_dir, "ls-tree", *options, tree, max_bytes=max_bytes)
        self._bytes_listed += len(listing)
        prefix = f"{folder}/" if folder else ""
        for line in listing.decode(errors="surrogateescape").split("\0")[:-1]:
            details, _, path = line.partition("\t")
            yield _Row(prefix + path, *details.split())

    def _add(self, rows: Iterable[_Row]) -> None:
        sha1_names = blobs.sha1_names(self.git_dir)
        for row in rows:
            if row.kind != "tree":
                blob = sha1_names.get(row.id, row.id)
                self.files[row.path] = File(row.mode, blob)
                if row.size.isdigit():
                    self.sizes[blob] = int(row.size)
        self._files_changed()

    def _files_changed(self) -> None:
        """Renew what is worked out from `files`."""
        self._paths = sorted(self.files)
        vars(self).pop("_link_targets", None)

    def require(self, wanted: Iterable[str]) -> None:
        """Fetch, in one request, those of the blobs that the mirror lacks."""
        absent = set(wanted).difference(self.sizes)
        if not absent:
            return
        if self._fetch is None:
            raise NotFetchedError
        self._fetch(absent)
        self.sizes |= blobs.sizes_of(self.git_dir, absent)
        if absent.difference(self.sizes):
            raise GitError("the host did not send every file")

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Have one git answer all the reads within, and each small file read once."""
        if self._reader:
            yield
            return
        with blobs.Reader(self.git_dir, remembers=True) as self._reader:
            try:
                yield
            finally:
                self._reader = None

    def stream(self, wanted: list[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Give each blob with its chunks, in order."""
        answers = self._reader.stream(wanted) if self._reader else blobs.stream(self.git_dir, wanted)
        return zip(wanted, map(blobs.required, answers), strict=True)

    def read_blob(self, blob: str) -> bytes:
        return b"".join(chunk for _, chunks in self.stream([blob]) for chunk in chunks)

    def read(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        real = {path: self.files.get(self.follow(path) or "") for path in paths}
        found = {path: file.blob for path, file in real.items() if file and file.mode != SUBMODULE}
        self.require(found.values())
        small = {path: blob for path, blob in found.items() if self.sizes[blob] <= limits.SKILL_MD_BYTES}
        yield from ((path, None) for path in paths if path not in small)
        for path, (_, chunks) in zip(small, self.stream(list(small.values())), strict=True):
            yield path, b"".join(chunks)

    def follow(self, path: str, within: str = "") -> str | None:
        """Where a path really leads; None if that is nowhere, or if the way there ever leaves `within`."""
        if path in self.files and self.files[path].mode != LINK:
            return path
        here, hops = within, 0
        steps = path.removeprefix(within).split("/")[::-1]
        while steps:
            step = steps.pop()
            if not self.is_folder(here) or (step == ".." and here == within):
                return None
            if step == ".":
                continue
            there = here.rpartition("/")[0] if step == ".." else join(here, step)
            file = self.files.get(there)
            if file and file.mode == LINK:
                target, hops = self._link_targets.get(file.blob, ""), hops + 1
                if not target or target.startswith("/") or hops > _MOST_HOPS:
                    return None
                steps += target.split("/")[::-1]
            else:
                here = there
        return here if here in self.files or self.is_folder(here) else None

    @cached_property
    def _link_targets(self) -> dict[str, str]:
        links = {file.blob for file in self.files.values() if file.mode == LINK}
        self.require(links)
        short = [blob for blob in links if self.sizes[blob] < _LONGEST_LINK]
        return {blob: os.fsdecode(b"".join(chunks)) for blob, chunks in self.stream(short)}


class LocalFolder(Tree):
    """The files of a folder that discovery looks at. They are not read, so they have no blob ids."""

    def __init__(self, root: str, store: str) -> None:
        # As a mount point is without its disk. Like a missing folder, it removes nothing.
        if not os.listdir(root):
            raise OSError(errno.ENOENT, "it is empty", root)
        self.root = root
        self._stamps: dict[str, str] = {}
        files: Files = {}
        real_root = os.path.realpath(root)
        for parent, folders, names in os.walk(root, onerror=_raise_if_serious):
            relative = parent[len(root) :].strip("/")
            waiting.made_progress()
            if relative.count("/") > _DEEPEST or (RECEIPT in names and is_our_copy(parent)):
                folders.clear()
                continue
            folders[:] = [
                name
                for name in folders
                if name not in (".git", ".venv", ".syncd", "node_modules")
                and os.path.join(real_root, relative, name) != store
            ]
            wanted = [
                name
                for name in names
                if name == SKILL_MD
                or parent.endswith("/.claude-plugin")
                or may_be_a_part(f"{relative}/{name}")
            ]
            for name in folders:
                if _links_elsewhere(parent, name, root, store):
                    wanted.append(f"{name}/{SKILL_MD}")
                elif parent.endswith("/skills") and os.path.islink(f"{parent}/{name}"):
                    files[join(relative, name)] = File(LINK, NoBlob.NOT_NEEDED)  # A plugin's link to a skill.
            for name in wanted:
                if os.path.isfile(f"{parent}/{name}"):
                    path, status = join(relative, name), os.stat(f"{parent}/{name}")
                    self._stamps[path] = digest(status.st_ino, status.st_size, status.st_ctime_ns)
                    files[path] = File(REGULAR, NoBlob.NOT_NEEDED)
        super().__init__(files)

    def stamp(self, path: str) -> str:
        return self._stamps.get(path, "")  # Nothing is worked out from a link.

    def follow(self, path: str) -> str | None:
        if path in self.files and self.files[path].mode != LINK:
            return path
        real = os.path.relpath(os.path.realpath(f"{self.root}/{path}"), os.path.realpath(self.root))
        return real if self.is_folder(real) else None

    def read(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        for path in paths:
            waiting.made_progress()
            yield path, read_bytes(f"{self.root}/{path}", limits.SKILL_MD_BYTES + 1)

    def read_one(self, path: str) -> bytes | None:
        return super().read_one(path) if os.path.isfile(f"{self.root}/{path}") else None


def _first_steps(folder: str, paths: Iterable[str]) -> set[str]:
    start = len(folder) + 1 if folder else 0
    return {path[start:].partition("/")[0] for path in paths}


def may_be_a_part(path: str) -> bool:
    """Whether a file lies where a plugin usually keeps a subagent, a command, its hooks or its servers."""
    *folders, name = path.split("/")
    is_prompt = name.endswith(".md") and ("agents" in folders or "commands" in folders)
    return is_prompt or name in ("hooks.json", ".mcp.json")


def _links_elsewhere(parent: str, name: str, root: str, store: str) -> bool:
    path = f"{parent}/{name}"
    if not os.path.islink(path):
        return False
    first_hop = os.path.realpath(os.path.join(parent, os.path.dirname(os.readlink(path))))
    is_ours = first_hop == store or first_hop.endswith(("/.syncd/limited", "/syncd/limited"))
    return not is_ours and not is_within(os.path.realpath(path), os.path.realpath(root))


def is_our_copy(folder: str) -> bool:
    """Whether syncd copied this folder for an agent. A local source that holds it must not offer it."""
    try:
        return msgspec.json.decode(read_bytes(f"{folder}/{RECEIPT}"), type=dict).get("copy") is True
    except (OSError, ValueError):
        return False


def _raise_if_serious(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | PermissionError):
        raise error
