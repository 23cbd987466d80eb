"""What a git merge leaves of committed skills when both branches moved the lock.

Git then mixes two upstream versions, with or without conflict markers. None of that is anyone's edit, so
a receipt that calls it outdated lets the next pass replace it, and merge only what people changed.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncd.config.reading import parse_toml
from syncd.content.files import RECEIPT, Files
from syncd.git.checkout import Checkout, tracked_files
from syncd.git.errors import GitError
from syncd.projects.lockfile import LOCK, entries_of, has_markers, sides_of
from syncd.store.receipt import Receipt
from syncd.store.scan import read_file
from syncd.util.files import read_bytes
from syncd.util.problems import UsageError
from syncd.util.text import some

if TYPE_CHECKING:
    from syncd.git.repo import Repo

_INCOMING = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD")
_LOCKS_TRIED = 10


class _Side(Struct, frozen=True):
    """One branch's version of a skill."""

    receipt: Receipt
    files: Files  # As it committed them.

    def has_edited(self, path: str) -> bool:
        return path in self.files and self.files[path] != self.receipt.files.get(path)


def settled_receipts(checkout: Checkout) -> dict[str, Receipt]:
    """By folder, what should replace each receipt that holds conflict markers."""
    paths = {f"{checkout.root}/{path}": path for path in tracked_files(checkout.root, f":(glob)**/{RECEIPT}")}
    marked = [path for whole, path in paths.items() if checkout.holds(whole) and has_markers(_text(whole))]
    if not marked:
        return {}
    from syncd.git.repo import open_repo

    with open_repo(checkout.root) as repo:
        return {
            f"{checkout.root}/{folder}": _settled(checkout, repo, folder, sides)
            for folder in map(os.path.dirname, marked)
            if (sides := _sides(checkout, repo, folder))
        }


def formerly_locked(checkout: Checkout, source: str) -> Iterator[str]:
    """The commits at which the lock has had a source, newest first, on both sides of a merge."""
    from syncd.git.repo import open_repo

    versions = [_text(f"{checkout.root}/{LOCK}")]
    with suppress(GitError), open_repo(checkout.root) as repo:  # The project may have no commit yet.
        for head in "HEAD", *_incoming(checkout):
            for commit in repo.iter_commits(head, LOCK, max_count=_LOCKS_TRIED):
                if lock := repo.file_of(repo.entry_at(commit, LOCK)):
                    versions.append(repo.text_of(lock))
    for text in (side for version in versions for side in sides_of(version)):
        with suppress(UsageError):
            if entry := entries_of(parse_toml(text, LOCK), LOCK).get(source):
                yield entry.commit


def _settled(checkout: Checkout, repo: "Repo", folder: str, sides: list[_Side]) -> Receipt:
    outdated, disputed = {}, []
    for path in sorted({path for side in sides for path in side.receipt.files}):
        whole = f"{checkout.root}/{folder}/{path}"
        if not (checkout.holds(os.path.dirname(whole)) and (file := read_file(whole))):
            continue
        text = _text(whole)
        is_upstreams = any(file == side.receipt.files.get(path) for side in sides)
        if is_upstreams or _is_mix(repo, path, text, sides):
            outdated[path] = file
        elif has_markers(text) and all(file != side.files.get(path) for side in sides):
            disputed.append(f"{folder}/{path}")
    if disputed:
        message = f"The conflict in {some(disputed)} involves someone's edit."
        raise UsageError("conflict", message, "Settle its markers, then run `syncd sync --update` again.")
    # An edit is merged from the version that it was made on.
    base = max(sides, key=lambda side: sum(map(side.has_edited, side.files))).receipt
    return replace(
        base, outdated={path: file for path, file in outdated.items() if file != base.files.get(path)}
    )


def _is_mix(repo: "Repo", path: str, text: str, sides: list[_Side]) -> bool:
    """Whether a file holds nothing but lines of the two upstream versions."""
    versions = [side.files[path] for side in sides if path in side.files]
    if not (versions and text) or any(side.has_edited(path) for side in sides):
        return False
    known = {line for file in versions for line in repo.text_of(file).splitlines()}
    return all(known.issuperset(side.splitlines()) for side in sides_of(text))


def _sides(checkout: Checkout, repo: "Repo", folder: str) -> list[_Side]:
    """Each branch's version, as far as it is known.

    A squash or a stash names no commit, so the index tells of the files that clash. Once those are added,
    only the receipts in the markers are left.
    """
    if incoming := _incoming(checkout):
        trees = [repo.files_in(repo.entry_at(repo.commit(head), folder)) for head in ("HEAD", *incoming)]
    else:
        trees = checkout.unmerged(folder)
    versions: list[tuple[str, Files]] = []
    for files in trees:
        if receipt := files.pop(RECEIPT, None):
            versions.append((repo.text_of(receipt), files))
    if len(versions) < 2:
        versions = [(text, {}) for text in sides_of(_text(f"{checkout.root}/{folder}/{RECEIPT}"))]
    sides = []
    for text, files in versions:
        with suppress(msgspec.DecodeError):
            sides.append(_Side(msgspec.json.decode(os.fsencode(text), type=Receipt), files))
    return sides


def _incoming(checkout: Checkout) -> list[str]:
    return [name for name in _INCOMING if os.path.exists(f"{checkout.git_dir}/{name}")][:1]


def _text(path: str) -> str:
    return os.fsdecode(read_bytes(path)) if os.path.isfile(path) and not os.path.islink(path) else ""
