"""Other repositories that a commit points to, as submodules and marketplace entries do.

Their commits are fetched into the source's own mirror, and their files appear in a folder of its tree.
"""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress

from syncd.config.address import Address, parse_address, require_allowed
from syncd.config.model import GitSource
from syncd.content.files import join
from syncd.content.offers import Linked
from syncd.git import runner
from syncd.git.errors import NotFetchedError, OtherFormatError, TakesTooMuchError
from syncd.git.mirror import FULL_COMMIT, Mirror
from syncd.git.remote import Remote
from syncd.git.signatures import fetch_signature, require_signed
from syncd.git.tree import Commit
from syncd.util import cache
from syncd.util.cache import digest
from syncd.util.problems import Problem, SyncdError

_MOST_LINKED = 300
_ASK_OWNER = "Ask its owner to correct it."
_URL = r"(?P<host>\w+://[^/]*/|[^/]+:)(?P<path>[^?]*)"


def supplied_address(source: GitSource, text: str) -> Address:
    """Check an address that a source's repository supplies. Nothing else may turn one into a fetch."""
    try:
        address = parse_address(text)
    except SyncdError as error:
        raise SyncdError("bad-address", error.problem.message, _ASK_OWNER) from None
    if address.url.startswith("file:") and not source.address.url.startswith("file:"):
        message = "It names a repository on this machine, which only a local source may do."
        raise SyncdError("bad-address", message, _ASK_OWNER)
    require_allowed(address, source.allowed)
    return address


def have_moved(remote: Remote, source: GitSource, linked: Iterable[Linked]) -> bool:
    """Whether a branch or tag that an entry follows has moved, or a host that had failed now answers."""
    for link in linked:
        if link.follows and not source.pin:
            if _look_up(remote.at(supplied_address(source, link.url).url), link.ref) != link.commit:
                return True
        elif link.is_unreachable:
            with suppress(SyncdError):
                return bool(remote.at(supplied_address(source, link.url).url).refs())
    return False


def is_on_its_ref(remote: Remote, source: GitSource, link: Linked) -> bool:
    """Whether the commit that was taken for an entry is on the branch or tag that the entry follows."""
    other = remote.at(supplied_address(source, link.url).url)
    return other.has_in_history(other.commit(_look_up(other, link.ref)), link.commit)


class LinkedCommit(Commit):
    """A commit into whose folders other repositories can be mounted. Without a `remote` it is offline."""

    def __init__(self, mirror: Mirror, source: GitSource, commit: str, remote: Remote | None) -> None:
        super().__init__(mirror.path, commit, remote.blobs if remote else None)
        self.mirror, self.source, self._remote = mirror, source, remote
        self._suppliers: dict[str, Commit] = {}  # By blob.
        self.linked: dict[str, Linked] = {}  # By folder.

    def mount(self, folder: str, url: str, ref: str) -> None:
        """Put another repository's files at `folder`. `ref` is a commit, a branch, a tag or empty."""
        if len(self.linked) >= _MOST_LINKED:
            raise TakesTooMuchError(f"It points to more than {_MOST_LINKED} other repositories.", "--plugin")
        self.linked[folder] = Linked(url, ref)
        address = supplied_address(self.source, url)
        remote = self._remote.at(address.url) if self._remote else None
        follows = "" if FULL_COMMIT.fullmatch(ref) else f"{address.repository}#{ref or 'HEAD'}"
        revision = self._pinned(follows) if follows and self.source.pin else ref
        anchor = f"{_anchors(folder)}/{digest(self.source.revision, follows and revision)}"
        failure = f"{self.git_dir}/failures/{digest(address.url, revision)}"
        try:
            commit = self._commit(remote, revision, anchor)
        except OtherFormatError as error:  # Not this mirror's fault, so it must not be replaced.
            raise SyncdError("git", error.problem.message, "Subscribe to that repository itself.") from None
        except SyncdError as error:
            # Offline, it fails as its last fetch did. Or it would hold up the rest of the source.
            if remote:
                cache.save(failure, error.problem, lasting=True)
            elif last := cache.load(failure, Problem, lasting=True):
                error = SyncdError(last.code, last.message, last.remedy)
            self.linked[folder] = Linked(url, ref, is_unreachable=error.problem.code != "no-ref")
            raise error from None
        if follows and (signers := self.source.signers):  # The source's signature covers only a commit id.
            if remote:
                fetch_signature(remote, commit, signers)
            require_signed(self.mirror, commit, signers)
        other = Commit(self.git_dir, commit, remote.blobs if remote else None)
        other.under("")  # Lists all of it, however large.
        self.linked[folder] = Linked(url, ref, commit, follows=follows)
        self._suppliers |= {file.blob: other for file in other.files.values()}
        self.sizes |= other.sizes
        for path in (folder, *self.under(folder)):
            self.files.pop(path, None)
        self.files.update((join(folder, path), file) for path, file in other.files.items())
        self._files_changed()

    def was_mounted(self, folder: str) -> bool:
        """Whether an earlier commit had a repository at this folder that could be fetched."""
        return os.path.isdir(f"{self.git_dir}/{_anchors(folder)}")

    def submodule_url(self, path: str) -> str:
        """The address that `.gitmodules` gives a submodule, with a relative one resolved."""
        mounts = (folder for folder in self.linked if path.startswith(f"{folder}/"))
        root = max(mounts, key=len, default="")
        text = self.read_one(join(root, ".gitmodules")) or b""
        listing = runner.run(None, "config", "--no-includes", "--file", "-", "--list", "-z", stdin=text)
        rows = (row.partition("\n") for row in os.fsdecode(listing).split("\0"))
        values = {key: value for key, _, value in rows}
        keys = (key for key in values if key.endswith(".path") and join(root, values[key]) == path)
        url = values.get(next(keys, "").removesuffix("path") + "url", "")
        if not url:
            raise SyncdError("bad-address", ".gitmodules gives it no address.", _ASK_OWNER)
        parent = re.match(_URL, parse_address(self.linked[root].url).url if root else self.source.address.url)
        if parent and url.startswith(("./", "../")):
            return parent["host"] + posixpath.normpath(f"{parent['path']}/{url}")
        return url

    def require(self, wanted: Iterable[str]) -> None:
        absent = set(wanted).difference(self.sizes)
        foreign = absent & self._suppliers.keys()
        for other in {self._suppliers[blob] for blob in foreign}:
            other.require(blob for blob in foreign if self._suppliers[blob] is other)
            self.sizes |= other.sizes
        super().require(absent)

    def _pinned(self, follows: str) -> str:
        """The commit at which a pinned source holds another repository's branch or tag."""
        if FULL_COMMIT.fullmatch(commit := self.source.linked_pins.get(follows, "")):
            return commit
        message = f"It follows {follows}, for which the pinned source has no commit."
        remedy = f'Add `"{follows}" = "WHOLE COMMIT ID"` to its `linked_pins`.'
        raise SyncdError("unpinned", message, f"{remedy} In a project, run `syncd sync`.")

    def _commit(self, remote: Remote | None, ref: str, anchor: str) -> str:
        """Fetch a ref's commit and point the mirror's ref `anchor` at it. Offline, read that ref."""
        if remote is None:
            if commit := self.mirror.find_commit(ref if FULL_COMMIT.fullmatch(ref) else anchor):
                return commit
            raise NotFetchedError
        commit = remote.commit(ref if FULL_COMMIT.fullmatch(ref) else _look_up(remote, ref))
        runner.run(self.git_dir, "update-ref", anchor, commit)  # So that compacting keeps it.
        return commit


def _anchors(folder: str) -> str:
    return f"refs/linked/{digest(folder)}"


def _look_up(remote: Remote, ref: str) -> str:
    """The commit that a branch or tag names, or with no `ref` the default branch."""
    refs = remote.refs("--heads", "--tags") if ref else remote.refs()
    found = {refs[name] for name in (ref or "HEAD", f"refs/heads/{ref}", f"refs/tags/{ref}") if name in refs}
    if len(found) != 1:
        message = f"It has {'both a tag and a branch' if found else 'no branch or tag'} `{ref or 'HEAD'}`."
        raise SyncdError("no-ref", message, "Ask the marketplace's owner to correct its entry.")
    return found.pop()
