"""Patches between two versions of files. They are made of bytes, since an edit is in no repository."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from syncd.content.files import EXECUTABLE, LINK, REGULAR, File
from syncd.content.passive import is_passive
from syncd.git import runner
from syncd.store.history import Size
from syncd.util.files import scratch_folder

_KINDS = {EXECUTABLE: "executable", LINK: "a link"}
_PLAIN = ("--no-index", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--text", "-U3")
_HEADER = re.compile(rb'(?m)^diff --git .*/(\d+)"?\n(?:[^@].*\n)*')


class Sides(Struct, frozen=True):
    """A file before and after a change. Bytes that cannot be had are None."""

    path: str
    old: File | None
    new: File | None
    before: bytes | None
    after: bytes | None
    is_private: bool = False


class FilePatch(Struct, frozen=True):
    path: str
    body: str
    was_there: bool
    is_there: bool
    is_code: bool

    def text(self) -> str:
        name = self.path.replace("\n", "\\n")
        old = f"a/{name}" if self.was_there else "/dev/null"
        new = f"b/{name}" if self.is_there else "/dev/null"
        return f"--- {old}\n+++ {new}\n{self.body}"


def patches(changes: Sequence[Sides]) -> list[FilePatch]:
    """One patch for each change, in order."""
    notes = [_instead_of_lines(change) for change in changes]
    hunks = _hunks({number: change for number, change in enumerate(changes) if not notes[number]})
    found = []
    for number, change in enumerate(changes):
        old, new = change.old, change.new
        body = notes[number] or hunks.get(number, "")
        if not body and old and new and change.before != change.after:
            body = "(only line endings differ)\n"
        if new and new.mode != (old.mode if old else REGULAR):
            body = f"(now {_KINDS.get(new.mode, 'a plain file')})\n{body}"
        is_code = any(file and not is_passive(change.path, file) for file in (old, new))
        found.append(FilePatch(change.path, body, bool(old), bool(new), is_code))
    return found


def code_first(files: Iterable[FilePatch]) -> list[FilePatch]:
    return sorted(files, key=lambda file: not file.is_code)


def size_of(files: Sequence[FilePatch]) -> Size:
    added, removed = (sum(file.body.count(mark) for file in files) for mark in ("\n+", "\n-"))
    return Size(len(files), added, removed)


def _instead_of_lines(change: Sides) -> str:
    """The note that stands for a file whose lines cannot be shown. Empty if they can."""
    if change.is_private:
        return "(not shown: it is a private file)\n"
    if (change.old and change.before is None) or (change.new and change.after is None):
        return "(not shown: one side is very large, or no longer in the cache)\n"
    before, after = change.before or b"", change.after or b""
    if b"\0" in before[:8000] or b"\0" in after[:8000]:
        return f"(binary: {len(before):,} bytes before, {len(after):,} after)\n"
    return ""


def _hunks(changes: dict[int, Sides]) -> dict[int, str]:
    """Give the hunks of each numbered change, from one run of git."""
    if not changes:
        return {}
    files = {
        f"{side}/{number}": (data or b"").replace(b"\r\n", b"\n")
        for number, change in changes.items()
        for side, data in (("old", change.before), ("new", change.after))
    }
    with scratch_folder(files) as folder:
        patch = runner.run(None, "diff", *_PLAIN, f"{folder}/old", f"{folder}/new", ok=(0, 1))
    _, *parts = _HEADER.split(patch)
    return {
        int(number): text.decode(errors="replace")
        for number, text in zip(parts[::2], parts[1::2], strict=True)
    }
