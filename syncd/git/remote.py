"""Talking to a git host, asking for as little as possible."""

import os
import re
from collections.abc import Collection, Sequence

from syncd.content import limits
from syncd.git import blobs, runner
from syncd.git.errors import SKILLS_STAY, GitError, OtherFormatError, SingleFilesRefusedError, Symptom
from syncd.git.mirror import FULL_COMMIT, Mirror
from syncd.util.cache import digest
from syncd.util.files import remove_tree
from syncd.util.problems import SyncdError, did_you_mean

_SHORT_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_PLAIN_NAME = re.compile(r"\w[\w-]*([./]\w[\w-]*)*")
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
_NO_NEGOTIATION = "fetch.negotiationAlgorithm=noop"  # Or the host skips the files of commits that we have.
_RECENT_HISTORY = 100
_ALL_HISTORY = 2**31 - 1
_NO_FILES, _TINY_FILES, _SMALL_FILES = "blob:none", "blob:limit=32k", "blob:limit=1m"
_FEW_NAMES = 32_000  # Bytes of a commit without its files. This is some 500 files.
_MOST_UNASKED = 5 * limits.MB  # Past this, asking for less is quicker, even at one more connection.
_FOUND = "refs/found"


class _TooMuchError(Exception):
    """A fetch that takes more than is needed, to save a connection, is proving large."""


class Remote:
    """One URL of a mirror's repository. Use it with the mirror's lock held.

    With `afresh`, each commit is fetched with all its files, even if the mirror has that commit already.
    """

    def __init__(self, mirror: Mirror, url: str, idle_timeout: float, *, afresh: bool = False) -> None:
        self.mirror = mirror
        self.meanwhile: runner.Chores = ()  # The first is for any check, and the rest for a new commit.
        self.wants_most_files = False  # Whether a new mirror should take the files along with the commit.
        self._may_take_tiny_files = False
        self._most_bytes: int | None = None
        self._url = url
        self._idle_timeout = idle_timeout
        self._afresh = afresh
        self._is_prepared = False

    def at(self, url: str) -> "Remote":
        """Another repository, whose commits are fetched into the same mirror."""
        return Remote(self.mirror, url, self._idle_timeout, afresh=self._afresh)

    def refs(self, *options: str) -> dict[str, str]:
        """Ask the host for its commits by full ref name. `options` are ls-remote's; with none, only HEAD."""
        pairs = self._listing(*options, "syncd") if options else self._listing("syncd", "HEAD")
        return {name.removesuffix("^{}"): commit for commit, name in pairs}  # The peeled line comes last.

    def newest(self, revision: str) -> str:
        """The commit that a revision names now, fetched if it is new. Its files may still be absent."""
        known = self.mirror.tip(revision)
        if known and self._is_commit_id(revision, known):
            return self.commit(known)
        known = None if self._afresh else known
        # A fetch that finds nothing costs a host no more than a listing. On this disk, a listing is quicker.
        lists_first = known and self._url.startswith("file://")
        if revision in ("", "HEAD"):
            if known and lists_first and self.refs().get("HEAD") == known:
                return known
            return self._fetch_default_branch()
        if not lists_first and (found := self._fetch_if_unambiguous(revision)):
            return found
        refs = self.refs("--heads", "--tags")
        if name := self._full_name(revision, refs):
            return known if known and refs[name] == known else self._fetch_ref(name)
        if _SHORT_COMMIT.fullmatch(revision):
            return self.commit(revision.lower())
        names = [name.split("/", 2)[-1] for name in refs]
        remedy = did_you_mean(revision, names, f"Subscribe with another --ref. {SKILLS_STAY}")
        raise SyncdError("no-ref", f"It has no branch or tag called `{revision}`.", remedy)

    def commit(self, prefix: str) -> str:
        """Make sure that the mirror has a commit, and give its whole id."""
        self._prepare()
        if not self._afresh and (found := self.mirror.find_commit(prefix)):
            return found
        try:
            if FULL_COMMIT.fullmatch(prefix):
                self._fetch_tips([f"+{prefix}:refs/syncd/commit"], is_update=False)
                return self.mirror.find_commit(prefix) or prefix
        except GitError as error:
            if error.problem.code != "no-ref":
                raise
        # Hosts cannot look up a short id, and some serve only what a ref leads to.
        deepen = self._afresh or os.path.exists(f"{self.mirror.path}/shallow")
        everything = ("+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*")
        self._fetch(*everything, depth=_ALL_HISTORY if deepen else None)
        if found := self.mirror.find_commit(prefix):
            return found
        remedy = "Check the commit. `syncd subscribe SOURCE --ref REF` follows another."
        raise SyncdError("no-ref", f"It has no commit {prefix}.", remedy)

    def blobs(self, wanted: Collection[str]) -> None:
        """Fetch files by their blob ids."""
        self._prepare()
        if blobs.is_sha256(self.mirror.path):  # Its files come with their commits.
            if set(wanted) - set(blobs.sha1_names(self.mirror.path).values()):
                raise SingleFilesRefusedError
            return
        try:
            if not self._fetch_with_tiny_files(wanted):
                self._fetch("--stdin", stdin=runner.lines(wanted))
        except GitError as error:
            if error.problem.code == "no-ref":
                raise SingleFilesRefusedError from None
            raise

    def history(self, commit: str, depth: int) -> None:
        """Fetch the commits that lead up to one. Their files may still be absent."""
        if os.path.exists(f"{self.mirror.path}/shallow"):
            self._fetch(commit, depth=depth)

    def tag(self, name: str) -> None:
        """Fetch a tag by its full name. Another repository in this mirror may have one of that name."""
        self._fetch_tips([f"+{name}:{_local(f'{self._url} {name}')}"], is_update=False)

    def has_in_history(self, tip: str, commit: str) -> bool:
        """Whether a commit leads up to another. Fetches as much history as it takes to tell."""
        self.commit(commit)
        for depth in (0, _RECENT_HISTORY, _ALL_HISTORY):
            if depth:
                self.history(tip, depth)
            if not runner.run(self.mirror.path, "rev-list", "--max-count=1", commit, f"^{tip}"):
                return True
        return False

    def unborn_branch(self) -> str:
        """The default branch of an empty repository, which git tells only to a clone."""
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(prefix="syncd-") as folder:
            runner.run_with_host(
                None,
                *("clone", "--bare", "--depth=1", "--template=", "--", self._url, folder),
                settings=["init.defaultBranch=main"],  # For a host that does not say.
                idle_timeout=self._idle_timeout,
                received=self._received,
            )
            return os.fsdecode(runner.run(folder, "symbolic-ref", "--short", "HEAD")).strip()

    def default_branch(self) -> str:
        """Ask the host for the name of its default branch. Empty if that has no commit."""
        for target, name in self._listing("--symref", "syncd", "HEAD"):
            if name == "HEAD" and target.startswith("ref: "):
                return target.removeprefix("ref: refs/heads/")
        return ""

    def push(self, commit: str, branch: str) -> None:
        # A thin pack would be built against files that the mirror may lack.
        options = ("--progress", "--no-thin", "--no-follow-tags", "--recurse-submodules=no")
        self._run("push", *options, "syncd", f"{commit}:refs/heads/{branch}")

    def _listing(self, *arguments: str) -> list[tuple[str, str]]:
        listing = runner.run_with_host(
            None,
            "ls-remote",
            *arguments,
            # As a named remote, so that the person's `includeIf "hasconfig:remote.*.url:..."` applies.
            settings=[f"remote.syncd.url={self._url}"],
            idle_timeout=self._idle_timeout,
            received=self._received,
            max_bytes=limits.TREE_LISTING_BYTES,
            meanwhile=self.meanwhile[:1],
        )
        return [line.partition("\t")[::2] for line in os.fsdecode(listing).splitlines()]

    def _full_name(self, revision: str, refs: Collection[str]) -> str | None:
        """The branch or tag that a revision names. Whoever may push a branch must not replace a tag."""
        matches = [name for name in _full_names(revision) if name in refs]
        gone = [name for name in _full_names(revision) if name not in refs and self._has_fetched(name)]
        if len(matches) > 1:
            remedy = f"Subscribe with --ref `{matches[1]}` or `{matches[0]}`. {SKILLS_STAY}"
            raise SyncdError("ambiguous-ref", f"It has both a tag and a branch called `{revision}`.", remedy)
        if matches and gone:
            message = f"`{revision}` was `{gone[0]}`, which is gone, and is now `{matches[0]}`."
            remedy = f"Subscribe with --ref `{matches[0]}` to follow that. {SKILLS_STAY}"
            raise SyncdError("ambiguous-ref", message, remedy)
        return matches[0] if matches else None

    def _is_commit_id(self, revision: str, known: str) -> bool:
        """Whether a revision was a commit's id when last fetched. A branch's name may look like one."""
        return (
            bool(_SHORT_COMMIT.fullmatch(revision))
            and known.startswith(revision.lower())
            and not any(map(self._has_fetched, _full_names(revision)))
        )

    def _has_fetched(self, name: str) -> bool:
        return os.path.exists(f"{self.mirror.path}/{_local(name)}")

    def _prepare(self) -> None:
        """Prepare the mirror. Once is enough, as the lock is held throughout."""
        if not self._is_prepared:
            self.mirror.prepare()
            self._is_prepared = True

    def _fetch_default_branch(self) -> str:
        try:
            return self._fetch_ref("HEAD")
        except GitError as error:
            if error.problem.code != "no-ref":
                raise
        remedy = "Push a commit to it, or subscribe to another branch with --ref."
        raise SyncdError("no-ref", "It is empty, or its default branch does not exist.", remedy)

    def _fetch_ref(self, name: str) -> str:
        self._fetch_tips([f"+{name}:{_local(name)}"], is_update=self._has_fetched(name))
        return self._commit_of(name)

    def _fetch_if_unambiguous(self, revision: str) -> str | None:
        """Fetch a branch or a tag without listing every ref. None if only a listing can tell which."""
        if _SHORT_COMMIT.fullmatch(revision) or not _PLAIN_NAME.fullmatch(revision):
            return None
        names, folder = _full_names(revision), f"{self.mirror.path}/{_FOUND}"
        earlier = [name for name in names if self._has_fetched(name)]
        # Unlike a name, a pattern may match nothing, and git tries no other prefix for it.
        # The name itself is the match whose `*` is empty, so it arrives as `ref`.
        patterns = [f"+{name[:-1]}*{name[-1]}:{_FOUND}/{digest(name)}/re*f" for name in names]
        remove_tree(folder)
        try:
            self._fetch_tips(patterns, is_update=bool(earlier))
            found = [name for name in names if os.path.isfile(f"{folder}/{digest(name)}/ref")]
            if len(found) != 1 or earlier not in ([], found):
                return None
            os.renames(f"{folder}/{digest(found[0])}/ref", f"{self.mirror.path}/{_local(found[0])}")
        except GitError as error:
            if Symptom.NO_MESSAGE not in error.symptoms:  # Git may fail so when no pattern matches.
                raise
            return None
        finally:
            remove_tree(folder)
        return self._commit_of(found[0])

    def _fetch_tips(self, refspecs: Sequence[str], *, is_update: bool) -> None:
        """Fetch refs. Small files and an update's earlier commits come too, unless they prove too large."""
        self._prepare()
        depth = None if is_update and not self._afresh else 1
        is_new = self.mirror.is_empty
        if files := self.mirror.takes_files or (_SMALL_FILES if is_new and self.wants_most_files else ""):
            if self._fetch_if_small(refspecs, depth, files):
                self.mirror.takes_files = files
                return
            self.mirror.takes_files = ""
        if depth or not self._fetch_if_small(refspecs, None, _NO_FILES):
            self._fetch(*refspecs, depth=1)
        self._may_take_tiny_files = is_new and not files and self.mirror.size < _FEW_NAMES

    def _fetch_with_tiny_files(self, wanted: Collection[str]) -> bool:
        """Fetch the first blobs of a repository of few files with all its tiny ones, to save connections."""
        if not self._may_take_tiny_files:
            return False
        self._may_take_tiny_files = False
        commits = runner.run(self.mirror.path, "rev-list", "--all")
        if self._fetch_if_small(["--stdin"], 1, _TINY_FILES, commits + runner.lines(wanted)):
            self.mirror.takes_files = _TINY_FILES
        return bool(self.mirror.takes_files)

    def _fetch_if_small(
        self, refspecs: Sequence[str], depth: int | None, files: str, stdin: bytes = b""
    ) -> bool:
        """Fetch more than is needed, and give up once that proves large. Returns whether it all came."""
        self._most_bytes = _MOST_UNASKED
        try:
            self._fetch(*refspecs, depth=depth, files=files, stdin=stdin)
            return True
        except _TooMuchError:
            pass
        except GitError as error:
            # The host may send a file as its difference from one that was too large to come along.
            if Symptom.NO_DELTA_BASE not in error.symptoms:
                raise
        finally:
            self._most_bytes = None
        self.mirror.prepare()  # Clears away what that git left.
        return False

    def _commit_of(self, name: str) -> str:
        is_branch = name == "HEAD" or name.startswith("refs/heads/")
        if found := self.mirror.commit_at(_local(name), is_branch=is_branch):
            return found
        raise SyncdError("no-ref", f"`{name}` does not name a commit.", "Give --ref a branch or a tag.")

    def _fetch(
        self, *arguments: str, depth: int | None = None, stdin: bytes = b"", files: str = _NO_FILES
    ) -> None:
        whole = self._afresh or blobs.is_sha256(self.mirror.path)
        options = ["--no-filter" if whole else f"--filter={files}"]
        # The host's own copy may be shallow, and git would then quietly leave our ref where it is.
        options.append(f"--depth={depth}" if depth else "--update-shallow")
        settings = [_NO_NEGOTIATION] if stdin or self._afresh else []
        try:
            self._run(*_FETCH, *options, "syncd", *arguments, stdin=stdin, settings=settings)
        except GitError as error:
            may_be_the_format = error.is_unexplained or Symptom.OBJECT_FORMAT in error.symptoms
            if depth and Symptom.NO_SHALLOW_FETCH in error.symptoms:
                self._fetch(*arguments, stdin=stdin, files=files)
            elif may_be_the_format and self._has_other_format():
                raise OtherFormatError from None
            else:
                raise

    def _has_other_format(self) -> bool:
        """Whether just one of host and mirror uses SHA-256. Each protocol words that failure differently."""
        try:
            commits = self.refs("--heads", "--tags").values()
        except SyncdError:
            return False
        is_sha256 = blobs.is_sha256(self.mirror.path)
        return any((len(commit) == blobs.SHA256_DIGITS) != is_sha256 for commit in commits)

    def _run(self, *arguments: str, stdin: bytes = b"", settings: Sequence[str] = ()) -> None:
        runner.run_with_host(
            self.mirror.path,
            *arguments,
            stdin=stdin,
            settings=(f"remote.syncd.url={self._url}", *_SETTINGS, *settings, *_PARTIAL),
            idle_timeout=self._idle_timeout,
            received=self._received,
            meanwhile=() if stdin else self.meanwhile,
        )

    def _received(self) -> int:
        """How many bytes are arriving. Git says nothing during one large file, but that file grows."""
        self.mirror.show_life()
        count = self.mirror.bytes_in_transit()
        if self._most_bytes and count > self._most_bytes:
            raise _TooMuchError
        return count


def _full_names(revision: str) -> list[str]:
    return [revision] if revision.startswith("refs/") else [f"refs/heads/{revision}", f"refs/tags/{revision}"]


def _local(name: str) -> str:
    """The mirror's ref for one of the remote's."""
    return f"refs/syncd/{digest(name)}"
