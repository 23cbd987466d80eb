"""Where a person's bytes go instead of being deleted. Nothing here expires."""

import errno
import os
import re
import time
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncd.content.litter import is_stray
from syncd.store import swap
from syncd.util import jsontext
from syncd.util.files import entries, read_bytes, remove_tree, replace_file

_NOTE = "entry.json"
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")

# The parts of an adoption, in the order to undo them, and last a generated file.
Role = Literal["own", "duplicate", "moved", "command", "replaced", "file"]
TrashReason = Literal[
    "merge", "reset", "removed", "replaced", "interrupted", "adopt", "project-edit", "project-edit-gone"
]


class Undo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What `restore` has to know of a part of an adoption, or of an agent's generated file."""

    include: str = ""  # The word that the adoption added to the `include` of the source's `table`.
    key: str = ""  # The name that was adopted.
    locks: str = ""  # The skill's entries in other tools' lock files.
    role: Role | None = None
    skill: str = ""
    table: str = ""


class Note(Struct, frozen=True, kw_only=True):
    version: int = 1
    name: str
    origin: str  # Where it lived.
    reason: TrashReason | Literal["unknown"]
    time: float
    batch: str = ""  # Shared by entries that one `restore` brings back together.
    undo: Undo = Undo()


class Entry(Struct, frozen=True):
    id: str
    path: str  # The folder or file itself.
    note: Note

    @property
    def is_generated_file(self) -> bool:
        return self.note.undo.role == "file"


class Trash:
    def __init__(self, work: str) -> None:
        self.path = f"{work}/trash"

    def put(
        self, path: str, origin: str, reason: TrashReason, batch: str = "", undo: Undo | None = None
    ) -> Entry:
        """Move something in, whole. From another mount it is copied, and the caller removes it."""
        name = os.path.basename(origin)
        note = Note(
            name=name, origin=origin, reason=reason, time=time.time(), batch=batch, undo=undo or Undo()
        )
        entry = self._entry(time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(3).hex(), note)
        self._write_note(entry.id, note)
        os.makedirs(os.path.dirname(entry.path))
        try:
            os.rename(path, entry.path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            partial = f"{self.path}/{entry.id}/partial"
            swap.copy_durably(path, partial)
            os.rename(partial, entry.path)
        return entry

    def renew(self, entry: Entry) -> None:
        """Make an entry the newest, which is the one that `restore NAME` takes."""
        self._write_note(entry.id, replace(entry.note, time=time.time()))

    def entries(self) -> list[Entry]:
        """What is in the trash, newest first."""
        found = (self._read(slot.name) for slot in entries(self.path))
        return sorted(filter(None, found), key=lambda entry: entry.note.time, reverse=True)

    def forget(self, entry: Entry) -> None:
        remove_tree(f"{self.path}/{entry.id}")

    def tidy(self) -> None:
        """Remove the notes of moves that a crash cut short."""
        with suppress(OSError):
            for slot in entries(self.path):
                if _ID.fullmatch(slot.name) and slot.is_dir() and not self._contents(slot.name):
                    remove_tree(slot.path)

    def _read(self, entry_id: str) -> Entry | None:
        contents = self._contents(entry_id)
        if not contents:
            return None
        try:
            note = jsontext.decode(read_bytes(f"{self.path}/{entry_id}/{_NOTE}"), Note)
        except (OSError, ValueError):  # The bytes matter more than the note.
            found = min(contents, key=lambda entry: entry.is_file())
            note = Note(name=found.name, origin="", reason="unknown", time=found.stat().st_ctime)
        entry = self._entry(entry_id, note)
        return entry if os.path.lexists(entry.path) else None

    def _contents(self, entry_id: str) -> list[os.DirEntry[str]]:
        return [entry for entry in entries(f"{self.path}/{entry_id}/content") if not is_stray(entry.name)]

    def _entry(self, entry_id: str, note: Note) -> Entry:
        return Entry(entry_id, f"{self.path}/{entry_id}/content/{note.name}", note)

    def _write_note(self, entry_id: str, note: Note) -> None:
        replace_file(f"{self.path}/{entry_id}/{_NOTE}", jsontext.encode(note))
