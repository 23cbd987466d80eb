"""A bounded record of what changed and when."""

import json
import os
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from syncd.git.history import UpstreamCommit
from syncd.util.cache import digest
from syncd.util.files import entries, read_bytes, remove_tree, replace_file

_LARGEST = 4_000_000
_LONGEST_PATCH = 200_000  # Of one file.


Action = Literal[
    "install", "update", "merge", "repair", "rename", "reset", "remove", "restore", "adopt", "keep", "lock",
    "shadow", "disable", "set-aside", "return", "move",
    "link", "unlink", "copy", "uncopy",
    "hold", "approve", "conflict", "resolve", "push",
]  # fmt: skip


class Change(Struct, frozen=True):
    action: Action
    skill: str
    source: str = ""
    commit: str = ""
    agent: str = ""  # Set for a change in an agent's folder.
    path: str = ""
    project: str = ""
    kind: str = "skill"  # Of the thing that `skill` names.


class Size(Struct, frozen=True):
    files: int = 0
    added: int = 0  # Lines.
    removed: int = 0


class Event(Struct, omit_defaults=True):
    time: float
    change: Change
    note: str = ""  # Why it is held, what was approved, or which files clash.
    formerly: str = ""  # The skill's name before this change.
    commits: list[UpstreamCommit] = []  # These three are set where upstream changed it. Newest first.
    size: Size | None = None
    patch: str = ""  # For `read_patch`.


def noteworthy(changes: list[Change]) -> list[Change]:
    """Leave out the links and copies that merely follow a change in the store."""
    changed = {(change.project, change.skill) for change in changes if not change.agent}
    return [change for change in changes if not change.agent or (change.project, change.skill) not in changed]


def record(state_folder: str, events: Iterable[Event]) -> None:
    """Append events, and drop the older half of a history that has grown too large."""
    path = f"{state_folder}/history.jsonl"
    lines = _lines(events)
    if not lines:
        return
    with suppress(OSError):  # Losing history must not fail a sync.
        os.makedirs(state_folder, exist_ok=True)
        with open(path, "a", encoding="ascii") as file:
            file.write(lines)
        if os.path.getsize(path) > _LARGEST:
            replace_file(path, read_bytes(path)[-_LARGEST // 2 :], durable=False)
            _drop_unnamed_patches(state_folder)


def forget_content(state_folder: str, sources: Collection[str]) -> None:
    """Keep only the bare events of the home's sources: no patch, commit subject or grant."""
    events = list(_newest_first(state_folder))[::-1]
    bare = [
        Event(event.time, event.change, formerly=event.formerly)
        if event.change.source in sources and not event.change.project
        else event
        for event in events
    ]
    if bare != events:
        replace_file(f"{state_folder}/history.jsonl", _lines(bare).encode(), durable=False)
        _drop_unnamed_patches(state_folder)


def _lines(events: Iterable[Event]) -> str:
    return "".join(f"\n{json.dumps(msgspec.to_builtins(event))}" for event in events)


def _drop_unnamed_patches(state_folder: str) -> None:
    kept = {event.patch for event in _newest_first(state_folder)}
    for entry in entries(f"{state_folder}/patches"):
        if entry.name not in kept:
            remove_tree(entry.path)


def recent(
    state_folder: str,
    most: int | None,
    skill: str | None = None,
    *,
    source: str | None = None,
    since: float = 0,
) -> list[Event]:
    """The newest events, oldest first. A skill's include those under its earlier names."""
    events: list[Event] = []
    names = {skill}
    for event in _newest_first(state_folder):
        if len(events) == most or event.time < since:
            break
        is_its = skill is None or event.change.skill in names or event.formerly == skill
        if is_its and source in (None, event.change.source):
            events.append(event)
            names.add(event.formerly or skill)
    return events[::-1]


def keep_patch(state_folder: str, files: Iterable[str]) -> str:
    """Store an update's patch, given that of each file. It stays for as long as an event names it."""
    cut = "\n(not shown: the rest of a very long patch)\n"
    text = "".join(file if len(file) <= _LONGEST_PATCH else file[:_LONGEST_PATCH] + cut for file in files)
    key = digest(text)
    replace_file(f"{state_folder}/patches/{key}", zlib.compress(os.fsencode(text)), durable=False)
    return key


def read_patch(state_folder: str, event: Event) -> str | None:
    if not event.patch:
        return None
    try:
        return os.fsdecode(zlib.decompress(read_bytes(f"{state_folder}/patches/{event.patch}")))
    except (OSError, zlib.error):
        return "(not shown: the patch is no longer on record)\n"


def _newest_first(state_folder: str) -> Iterator[Event]:
    with suppress(FileNotFoundError):
        for line in reversed(read_bytes(f"{state_folder}/history.jsonl").splitlines()):
            with suppress(ValueError):  # A line that a crash or the trimming cut short.
                yield msgspec.convert(json.loads(line), Event)
