"""The cached part of one repository: recent commits, and of a large one only the files that skills need.

It stores no URL, so it holds no credentials and git never fetches behind our back.
"""

import copy
import fcntl
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from msgspec import Struct

from syncd.config.model import DEFAULT_TIMEOUT
from syncd.git import blobs, runner
from syncd.git.errors import DamagedMirrorError, GitError
from syncd.util import cache
from syncd.util.files import entries, locked, read_bytes, remove_tree, replace_file
from syncd.util.problems import SyncdError

FULL_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_COMMITS_KEPT = 21  # The tip, and the versions remembered before it.
_CATALOGS_KEPT = 100
_VERSIONS_KEPT = 1000
_MOST_PACKS = 8
_CONFIG = b"[core]\nbare = true\n"
_SHA256_CONFIG = _CONFIG + b"repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


class Tips(Struct):
    commits: dict[str, str] = {}  # By revision. A tip moves only once its files are all here.
    recent: list[str] = []


class Mirror:
    def __init__(self, cache_folder: str, repository: str) -> None:
        self._stem = f"{cache_folder}/git/{cache.digest(repository)}"
        self.path = f"{self._stem}.git"

    def lock(self, idle_timeout: float = DEFAULT_TIMEOUT) -> AbstractContextManager[None]:
        """Hold the mirror's lock. Gives up once another holder has been idle for `idle_timeout` seconds."""
        return locked(f"{self._stem}.lock", lambda descriptor: _acquire(descriptor, idle_timeout))

    def show_life(self) -> None:
        """Tell whoever waits for the lock that its holder is still at work."""
        with suppress(OSError):
            os.utime(f"{self._stem}.lock")

    def bytes_in_transit(self) -> int:
        """The size of what a running fetch has written so far."""
        total = 0
        for parent, _, names in os.walk(f"{self.path}/objects"):
            for name in filter(_is_unfinished, names):
                with suppress(OSError):
                    total += os.path.getsize(f"{parent}/{name}")
        return total

    @property
    def is_empty(self) -> bool:
        return not self._pack_files()

    @property
    def size(self) -> int:
        return sum(pack.stat().st_size for pack in self._pack_files(".pack"))

    @property
    def takes_files(self) -> str:
        """Git's filter for the files that come with each commit. Empty unless the repository is small."""
        return cache.load(f"{self.path}/takes-files", str, lasting=True) or ""

    @takes_files.setter
    def takes_files(self, files: str) -> None:
        if files != self.takes_files:
            cache.save(f"{self.path}/takes-files", files, lasting=True)

    def tip(self, revision: str) -> str | None:
        """The commit that a revision named when it was last fetched. A whole id stands for itself."""
        return self._tips().commits.get(revision) or (revision if FULL_COMMIT.fullmatch(revision) else None)

    def move_tip(self, revision: str, commit: str) -> None:
        tips = self._tips()
        named = {} if revision == commit else {revision: commit}
        if commit not in tips.recent or not named.items() <= tips.commits.items():
            recent = [commit, *(other for other in tips.recent if other != commit)][:_COMMITS_KEPT]
            cache.write(f"{self.path}/tips", Tips(tips.commits | named, recent), lasting=True)

    def checked_at(self, revision: str) -> float:
        """When the last successful check of a revision started, in seconds since the epoch. 0 if unknown."""
        try:
            return os.stat(self._check_mark(revision)).st_mtime
        except OSError:
            return 0

    def mark_checked(self, revision: str, started: float) -> None:
        """Record when a successful check started. Call with the lock held, once the tip has moved."""
        with suppress(OSError), open(self._check_mark(revision), "ab") as mark:
            os.utime(mark.fileno(), (started, started))  # Far quicker than replacing a file.

    def keep(self, wanted: Iterable[str]) -> None:
        """Spare the blobs of a version that stays installed while the tip moves on."""
        listing = sorted(wanted)
        path = f"{self.path}/kept/{cache.digest(listing)}"
        if os.path.isdir(self.path) and not os.path.exists(path):
            cache.save(path, listing, lasting=True)

    def find_commit(self, revision: str) -> str | None:
        found = runner.run(self.path, "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}", ok=(0, 1))
        return found.decode().strip() or None

    def commit_at(self, ref: str, *, is_branch: bool) -> str | None:
        """The commit of a ref that was just fetched. Only a new tag needs git to tell."""
        with suppress(OSError):
            target = read_bytes(f"{self.path}/{ref}").decode(errors="replace").strip()
            if (is_branch and FULL_COMMIT.fullmatch(target)) or target in self._tips().commits.values():
                return target
        return self.find_commit(ref)

    def prepare(self, *, sha256: bool = False) -> None:
        """Make it ready for a fetch. `sha256` is for one that does not exist yet. Call with the lock held."""
        is_new = not os.path.isdir(self.path)
        # All that gitrepository-layout(5) asks for, without the person's templates or defaults.
        os.makedirs(self.path, 0o700, exist_ok=True)
        for folder in ("objects/pack", "refs"):
            os.makedirs(f"{self.path}/{folder}", exist_ok=True)
        files = {"config": _SHA256_CONFIG if sha256 else _CONFIG, "HEAD": b"ref: refs/heads/unused\n"}
        for name, content in files.items():
            if not os.path.exists(f"{self.path}/{name}"):
                replace_file(f"{self.path}/{name}", content, durable=False)
        if is_new:
            return
        self._check_refs()  # Older git would try to fetch a lost commit from within each fetch, for ever.
        for parent, _, names in os.walk(self.path):
            for name in names:
                if name.endswith((".lock", ".keep")) or _is_unfinished(name):  # From a killed git.
                    remove_tree(f"{parent}/{name}")

    def doubt(self) -> None:
        """Have the next fetch look for damage, as something could not be read."""
        with suppress(OSError), open(f"{self.path}/doubted", "wb"):
            pass

    def check_if_doubted(self) -> None:
        """Raise if it was doubted and is damaged. If sound, void its catalogs, to fetch any absent files."""
        if not os.path.exists(f"{self.path}/doubted"):
            return
        if self.is_damaged():
            raise DamagedMirrorError
        for catalog in entries(f"{self.path}/catalogs"):
            replace_file(catalog.path, b"", durable=False)  # The name stays, as it keeps the commit.
        remove_tree(f"{self.path}/doubted")

    def is_damaged(self) -> bool:
        """Check every object, offline. Absent files are no damage: most are never fetched."""
        try:
            self._check_refs()
            walk = ("--quiet", "--objects", "--filter=blob:none", "--all", "--stdin")
            runner.run(self.path, "rev-list", *walk, stdin=runner.lines(self._tips().commits.values()))
            for index in self._pack_files(".idx"):
                self.show_life()
                runner.run(self.path, "verify-pack", index.path)
            blobs.verify(self.path)
        except GitError as error:
            if not error.is_unexplained:
                raise
            return True
        return False

    @contextmanager
    def replacement(self, *, sha256: bool) -> Iterator["Mirror"]:
        """An empty mirror, which takes this one's place if filling it succeeds. Call with the lock held."""
        fresh = copy.copy(self)
        fresh.path = f"{self._stem}.new.git"
        try:
            remove_tree(fresh.path)
            fresh.prepare(sha256=sha256)
            yield fresh
            self._remove()
            os.rename(fresh.path, self.path)
        finally:
            with suppress(OSError):
                remove_tree(fresh.path)

    def discard(self) -> None:
        """Delete a mirror that no source uses. Call with the lock held."""
        with suppress(OSError):
            remove_tree(f"{self._stem}.new.git")
            self._remove()

    def compact(self) -> None:
        """Drop old commits once enough fetches have piled up. Call with the lock held."""
        if len(self._pack_files(".pack")) <= _MOST_PACKS:
            return
        folder, packs, tips = f"{self.path}/objects/pack", self._pack_files(), self._tips()
        # Each pin and each project's lock has a catalog of its own, however far the tip has moved on.
        catalogs = sorted(entries(f"{self.path}/catalogs"), key=_age)
        in_use = filter(FULL_COMMIT.fullmatch, map(_commit_of, catalogs[:_CATALOGS_KEPT]))
        asked = runner.lines({*tips.recent, *tips.commits.values(), *in_use})
        listing = runner.run(self.path, "rev-list", "--ignore-missing", "--all", "--stdin", stdin=asked)
        kept = set(listing.split())
        listing += runner.lines(self._kept_blobs())
        options = ("--quiet", "--revs", "--missing=allow-any", "--window=0")
        printed = runner.run(self.path, "pack-objects", *options, f"{folder}/pack", stdin=listing)
        name = printed.decode().strip()
        replace_file(f"{folder}/pack-{name}.promisor", b"", durable=False)
        with suppress(FileNotFoundError):
            shallow = [commit for commit in read_bytes(f"{self.path}/shallow").split() if commit in kept]
            replace_file(f"{self.path}/shallow", runner.lines(map(bytes.decode, shallow)), durable=False)
        for pack in packs:
            if name not in pack.name:
                remove_tree(pack.path)
        for catalog in catalogs:
            if _commit_of(catalog).encode() not in kept:
                remove_tree(catalog.path)

    def _kept_blobs(self) -> list[str]:
        """Git's ids for the blobs that `keep` was given and the mirror has. Old requests are forgotten."""
        requests = sorted(entries(f"{self.path}/kept"), key=_age)
        for request in requests[_VERSIONS_KEPT:]:
            remove_tree(request.path)
        lists = (cache.load(request.path, list[str], lasting=True) or [] for request in requests)
        wanted = blobs.git_ids(self.path, {blob for listing in lists for blob in listing})
        return list(blobs.sizes_of(self.path, wanted)) if wanted else []

    def _pack_files(self, ending: str = "") -> list[os.DirEntry[str]]:
        return [file for file in entries(f"{self.path}/objects/pack") if file.name.endswith(ending)]

    def _check_refs(self) -> None:
        """Raise GitError if a ref's commit is lost."""
        runner.run(self.path, "for-each-ref", "--format=%(objecttype)")

    def _remove(self) -> None:
        doomed = f"{self._stem}.old"
        remove_tree(doomed)
        with suppress(FileNotFoundError):
            os.rename(self.path, doomed)  # So that half a mirror never passes for a whole one.
        remove_tree(doomed)

    def _tips(self) -> Tips:
        return cache.load(f"{self.path}/tips", Tips, lasting=True) or Tips()

    def _check_mark(self, revision: str) -> str:
        return f"{self.path}/checked-{cache.digest(revision)}"


def _acquire(descriptor: int, idle_timeout: float) -> None:
    sign_of_life, deadline = None, 0.0
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        runner.check_not_stopped()
        if (touched := os.fstat(descriptor).st_mtime_ns) != sign_of_life:
            sign_of_life, deadline = touched, time.monotonic() + idle_timeout
        elif time.monotonic() > deadline:
            message = f"Another syncd is fetching it, and has done nothing for {idle_timeout:g} s."
            raise SyncdError(
                "busy", message, "If you suspended one with Ctrl-Z, resume it with `fg` or end it."
            )
        time.sleep(0.02)


def _is_unfinished(name: str) -> bool:
    return name.startswith("tmp_") or name.endswith(".temp")


def _commit_of(catalog: os.DirEntry[str]) -> str:
    return catalog.name.partition("-")[0]


def _age(entry: os.DirEntry[str]) -> float:
    try:
        return time.time() - entry.stat().st_mtime
    except FileNotFoundError:
        return float("inf")
