"""A version of a skill, and where its bytes are to be had."""

import os
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from syncd.content.files import LINK, File, Files, blob_id
from syncd.content.limits import MERGE_BYTES
from syncd.git import blobs
from syncd.git.mirror import Mirror
from syncd.kinds.known import KINDS, SKILLS
from syncd.kinds.protocol import Kind
from syncd.store.folder import Folder
from syncd.store.receipt import Receipt
from syncd.util.files import read_bytes
from syncd.util.problems import SyncdError


class Version(Struct, frozen=True):
    """The files that a folder is to hold, and where their bytes are."""

    receipt: Receipt
    files: Files  # The receipt's, unless a person's edits are merged in.
    inline: dict[str, bytes] = {}  # By blob: what adapting or merging wrote.
    git_dir: str = ""  # The rest comes from this mirror,
    disk_path: str = ""  # or from this folder.
    link: str = ""  # Set where the skill is only a link to here.
    within: str = ""  # The part of it that `disk_path` stands for, if not the whole.

    def in_folder(self, path: str) -> str:
        """Where `disk_path` has one of its files."""
        return path.removeprefix(f"{self.within}/")

    def read(self, paths: Collection[str]) -> dict[str, bytes]:
        """Read files, by path. What cannot be read, or is too large to merge or show, is left out."""
        found, in_git = {}, {}
        for path in paths:
            file = self.files[path]
            data = self.inline.get(file.blob)
            if data is None and self.disk_path:
                data = _read_exactly(f"{self.disk_path}/{self.in_folder(path)}", file)
            if data is not None:
                found[path] = data
            elif self.git_dir:
                in_git[path] = file.blob
        with suppress(SyncdError):
            from_git = blobs.read(self.git_dir, list(in_git.values()))
            found |= {path: from_git[blob] for path, blob in in_git.items() if blob in from_git}
        return {path: data for path, data in found.items() if len(data) <= MERGE_BYTES}


def read_from(folder: str, files: Files) -> dict[str, bytes]:
    """Read those of the files that a folder has with these very bytes. It may have older ones."""
    found = {path: _read_exactly(f"{folder}/{path}", file) for path, file in files.items()}
    return {path: data for path, data in found.items() if data is not None}


def _read_exactly(path: str, file: File) -> bytes | None:
    try:
        data = os.fsencode(os.readlink(path)) if file.mode == LINK else read_bytes(path, MERGE_BYTES + 1)
    except OSError:
        return None
    return data if blob_id(data) == file.blob else None


def committed_blobs(receipt: Receipt, paths: Collection[str]) -> list[str]:
    """The blobs that git has to supply for `read_base` to read these paths."""
    adapted = [path for kind in KINDS for path in kind.adapted] if receipt.originals.keys() & paths else []
    files = (receipt.originals.get(path, receipt.files.get(path)) for path in {*paths, *adapted})
    return [file.blob for file in files if file]


def read_base(
    receipt: Receipt, paths: Collection[str], cache_folder: str, kind: Kind = SKILLS
) -> dict[str, bytes]:
    """Read files as they were installed, by path. Whatever the mirror no longer has is left out."""
    found: dict[str, bytes] = {}
    with suppress(SyncdError):
        found = blobs.read(Mirror(cache_folder, receipt.repository).path, committed_blobs(receipt, paths))
    adapted, committed = [], receipt.committed
    if receipt.originals.keys() & paths:
        originals = {path: found[file.blob] for path, file in committed.items() if file.blob in found}
        adapted = kind.handler().adapt_again(receipt.name, originals)
        found |= {blob_id(data): data for data in adapted}
    if rewritten := receipt.rewrites.keys() & paths:
        from syncd.content.rewriting import rewrite  # Few passes read a base.

        for path in rewritten & committed.keys():
            texts = (
                rewrite(data, receipt.rewrites[path])
                for data in (found.get(committed[path].blob, b""), *adapted)
            )
            found |= {blob_id(data): data for data in texts}
    wanted = {path: receipt.files[path].blob for path in paths}
    return {path: found[blob] for path, blob in wanted.items() if blob in found}


def installed_version(folder: Folder, name: str, cache_folder: str) -> Version | None:
    """What was installed here, for when no newer version may be. None if that cannot be had."""
    receipt = folder.receipt
    if receipt is None or receipt.name != name or receipt.unvetted or folder.link:
        return None
    paths = [path for path, file in receipt.files.items() if folder.files.get(path) != file]
    found = read_base(receipt, paths, cache_folder, folder.kind)
    inline = {receipt.files[path].blob: data for path, data in found.items()}
    return Version(receipt, receipt.files, inline) if len(found) == len(paths) else None
