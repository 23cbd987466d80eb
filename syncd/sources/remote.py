"""Talking to a git host, asking for as little as possible."""

import os
import re
from collections.abc import Collection

from syncd.base import waiting
from syncd.base.cache import digest
from syncd.base.problems import SyncdError, did_you_mean
from syncd.skills import limits
from syncd.sources import git
from syncd.sources.failures import GitError
from syncd.sources.mirror import FULL_COMMIT, Mirror

_SHORT_COMMIT = re.compile(r"[0-9a-fA-F]{7,40}")
_FETCH = (
    "fetch",
    "--progress",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--recurse-submodules=no",
)
# Damage is repaired by fetching again, so the mirror need not wait for the disk.
_SETTINGS = ("fetch.unpackLimit=1", "fetch.writeCommitGraph=false", "core.fsync=none")
_PARTIAL = ("remote.syncd.promisor=true", "remote.syncd.partialCloneFilter=blob:none")


class Remote:
    """One URL of a mirror's repository. Use it with the mirror's lock held."""

    def __init__(self, mirror: Mirror, url: str, patience: float, *, partial: bool = True) -> None:
        self.mirror = mirror
        self._url = url
        self._patience = patience
        self._partial = partial
        self._is_prepared = False

    def refs(self, *options: str) -> dict[str, str]:
        """Commits by full ref name."""
        words = [*options, "--", self._url] if options else ["--", self._url, "HEAD"]
        listing = git.run("", "ls-remote", *words, patience=self._patience, most=limits.TREE_LISTING_BYTES)
        pairs = (line.partition("\t") for line in os.fsdecode(listing).splitlines())
        return {name.removesuffix("^{}"): commit for commit, _, name in pairs}  # The peeled line comes last.

    def newest(self, revision: str) -> str:
        """The commit that a revision names now, fetched if it is new. Its files may still be absent."""
        known = self.mirror.tip(revision)
        if known and revision and known.startswith(revision.lower()):
            return self.commit(known)
        if revision in ("", "HEAD"):
            if known and self.refs().get("HEAD") == known:
                return known
            return self._fetch_default_branch()
        refs = self.refs("--heads", "--tags")
        for name in (f"refs/heads/{revision}", f"refs/tags/{revision}", revision):
            if name in refs:
                return known if known and refs[name] == known else self._fetch_ref(name)
        if _SHORT_COMMIT.fullmatch(revision):
            return self.commit(revision.lower())
        names = [name.split("/", 2)[2] for name in refs]
        remedy = did_you_mean(revision, names, "Name another with `ref`. Installed skills stay as they are.")
        raise SyncdError("no-ref", f"It has no branch or tag called `{revision}`.", remedy)

    def commit(self, prefix: str) -> str:
        """Make sure that the mirror has a commit, and give its whole id."""
        self._prepare()
        if found := self.mirror.find_commit(prefix):
            return found
        try:
            if FULL_COMMIT.fullmatch(prefix):
                self._fetch("--depth=1", "syncd", f"+{prefix}:refs/syncd/commit")
                return self.mirror.find_commit(prefix) or prefix
        except GitError as error:
            if error.problem.code != "no-ref":
                raise
        # Hosts cannot look up a short id, and some serve only what a ref leads to.
        deepen = ["--unshallow"] if os.path.exists(f"{self.mirror.path}/shallow") else []
        self._fetch(*deepen, "syncd", "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*")
        if found := self.mirror.find_commit(prefix):
            return found
        raise SyncdError("no-ref", f"It has no commit {prefix}.", "Check `ref` and `pin` in the config.")

    def blobs(self, blobs: Collection[str]) -> None:
        self._prepare()
        wanted = "".join(f"{blob}\n" for blob in blobs).encode()
        try:
            self._fetch("--stdin", "syncd", stdin=wanted, settings=("fetch.negotiationAlgorithm=noop",))
        except GitError as error:
            if error.problem.code == "no-ref":  # The host filters, yet will not serve single files.
                raise GitError("the host refused to send single files") from None
            raise

    def history(self, commit: str, depth: int) -> None:
        """Fetch the commits that lead up to one. Their files may still be absent."""
        if os.path.exists(f"{self.mirror.path}/shallow"):
            self._fetch(f"--depth={depth}", "syncd", commit)

    def push(self, commit: str, branch: str) -> None:
        # A thin pack would be built against files that the mirror may lack.
        options = ("--progress", "--no-thin", "--no-follow-tags", "--recurse-submodules=no")
        self._run("push", *options, "syncd", f"{commit}:refs/heads/{branch}")

    def _prepare(self) -> None:
        """Once is enough, as the lock is held throughout."""
        if not self._is_prepared:
            self.mirror.prepare()
            self._is_prepared = True

    def _fetch_default_branch(self) -> str:
        try:
            return self._fetch_ref("HEAD")
        except GitError as error:
            if error.problem.code != "no-ref":
                raise
        remedy = "Push a commit to it, or name another branch with `ref`."
        raise SyncdError("no-ref", "It is empty, or its default branch does not exist.", remedy)

    def _fetch_ref(self, name: str) -> str:
        self._prepare()
        local = f"refs/syncd/{digest(name)}"
        try:
            self._fetch("--depth=1", "syncd", f"+{name}:{local}")
        except GitError as error:
            if "does not support shallow" not in str(error):
                raise
            self._fetch("syncd", f"+{name}:{local}")
        if found := self.mirror.find_commit(local):
            return found
        raise SyncdError("no-ref", f"`{name}` does not name a commit.", "Name a branch or a tag with `ref`.")

    def _fetch(self, *arguments: str, stdin: bytes = b"", settings: tuple[str, ...] = ()) -> None:
        waiting.will_need("syncd.sources.survey", "ctypes")
        filtered = ["--filter=blob:none"] if self._partial else []
        self._run(*_FETCH, *filtered, *arguments, stdin=stdin, settings=settings)

    def _run(self, *arguments: str, stdin: bytes = b"", settings: tuple[str, ...] = ()) -> None:
        git.run(
            self.mirror.path,
            *arguments,
            stdin=stdin,
            settings=(f"remote.syncd.url={self._url}", *_SETTINGS, *settings, *_PARTIAL * self._partial),
            patience=self._patience,
            meanwhile=None if stdin else waiting.use_the_time,
        )
