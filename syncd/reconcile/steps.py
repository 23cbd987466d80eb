"""What has to happen to one folder to make it the wanted version, in the store or as an agent's copy."""

import os
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from syncd.content.files import RECEIPT, Files, differing, join
from syncd.content.ignoring import GITIGNORE, Ignoring, patterns_of
from syncd.store.clashes import Clash
from syncd.store.folder import Folder
from syncd.store.history import Action, Change
from syncd.store.merge import Merged, as_named, merge
from syncd.store.receipt import Receipt
from syncd.store.trash import TrashReason
from syncd.store.version import Version

if TYPE_CHECKING:
    from syncd.store.loose import LooseFile


class _Step(Struct, frozen=True, kw_only=True):
    is_reported: bool = True  # False for tidying that changes nothing for the person.


class Install(_Step, frozen=True):
    """Build a version at `change.path`."""

    change: Change
    version: Version


class Replace(_Step, frozen=True):
    """Build a version at `change.path`, in place of a folder."""

    change: Change
    folder: Folder
    version: Version
    trash_reason: TrashReason | None = None  # Set where the folder that goes holds a person's bytes.
    given_up: list[str] = []  # Carried files that go to the trash with it.


class Move(_Step, frozen=True):
    """Move a folder, as it is, to `change.path`."""

    change: Change
    folder: Folder


class Park(_Step, frozen=True):
    """Take a folder out of use, and keep it."""

    change: Change
    folder: Folder


class Remove(_Step, frozen=True):
    """Delete a folder. It goes to the trash instead if it holds a person's bytes."""

    change: Change
    folder: Folder
    heir: Folder | None = None  # Another instance of the same skill, which gets the carried files.
    trash_reason: TrashReason = "removed"


Arrival = Install | Replace | Move
Step = Arrival | Park | Remove


class FileStep(_Step, frozen=True):
    """Write a generated file at `change.path`, take an old one away, or both."""

    change: Change
    old: "LooseFile | None"
    data: bytes | None = None
    trash_reason: TrashReason | None = None  # Set where the old one holds a person's bytes.
    parks: bool = False  # The old one is kept, as it may return.


class Link(_Step, frozen=True):
    """Make or correct an agent's link at `change.path`."""

    change: Change
    target: str


class Unlink(_Step, frozen=True):
    """Delete an agent's link at `change.path`."""

    change: Change


AgentStep = Step | FileStep | Link | Unlink


class FilePlan(Struct, frozen=True):
    """How the generated files in one agent's folder stand. The tables are by name."""

    refused: dict[str, str] = {}  # Why the agent does not get each.
    edited: "dict[str, LooseFile]" = {}
    conflicts: dict[str, bytes] = {}  # The new files with which edits do not merge.
    bases: dict[str, bytes] = {}  # By blob: what edited files held at first.
    clashes: dict[str, Clash] = {}  # Of those conflicts.


class Outcome(Merged, frozen=True, kw_only=True):
    """The version that will be live, and the step that leads to it."""

    step: Step | None = None

    @property
    def is_edited(self) -> bool:
        upstream = self.version.receipt.files
        return self.version.files is not upstream and not self.version.files.items() <= upstream.items()


def bring_to(
    folder: Folder | None,
    wanted: Version | None,
    change: Change,
    cache_folder: str,
    *,
    reset: bool = False,
    is_managed: bool = False,
    is_committed: bool = False,
) -> Outcome:
    """Plan the step that makes a folder the `wanted` version, with the person's edits merged in.

    With no `wanted` version, the folder keeps its content. A managed version wins a conflict.
    A committed folder gets exactly the wanted receipt, so that it is the same whichever way it got there.
    """
    if folder is None:
        assert wanted
        return Outcome(wanted, step=Install(replace(change, action="install"), wanted))
    assert folder.receipt
    if wanted and folder.path == change.path and not is_committed and _is_already(folder, wanted):
        return Outcome(wanted)
    if wanted and not wanted.link:
        folder = _with_state_released(folder.facing(wanted.receipt), wanted)
        if not is_committed and (outdated := _outdated(folder, wanted.receipt.files)):
            wanted = replace(wanted, receipt=replace(wanted.receipt, outdated=outdated))
    assert folder.receipt
    edits = folder.edits
    if wanted is None:
        merged = Merged(as_named(folder, change.skill, cache_folder))
    elif edits and not reset and not wanted.link:
        merged = merge(folder, wanted, cache_folder)
    else:
        merged = Merged(wanted)
    if wanted and is_managed and merged.conflicts:
        lost = {*merged.conflicts, *folder.receipt.files, *wanted.files}
        kept = {path: file for path, file in folder.files.items() if path not in lost}
        version = replace(wanted, files=kept | wanted.files)
        overruling = Replace(replace(change, action="update"), folder, version, "merge", merged.conflicts)
        return Outcome(version, step=overruling)
    version = merged.version
    step: Step | None = None
    is_exact = is_committed and not version.link
    has_receipt = version.receipt == folder.receipt if is_exact else _same(version.receipt, folder)
    if version.files != folder.files or version.link != folder.link or not has_receipt:
        action, reason = _describe(folder, folder.receipt, version, edits, reset=reset)
        given_up = folder.carried if reason == "reset" else []
        if folder.resolution and action and not merged.clashes:
            action = "resolve"
            given_up = [path for path in folder.carried if path in folder.files.keys() - version.files.keys()]
        change = replace(change, action=action or "update")
        step = Replace(change, folder, version, reason, given_up, is_reported=action is not None)
    elif folder.path != change.path:
        step = Move(replace(change, action="move"), folder)
    return Outcome(version, merged.clashes, merged.lost_bases, step=step)


def _is_already(folder: Folder, wanted: Version) -> bool:
    """Whether an unedited folder is this version, as nearly every folder is in nearly every pass."""
    receipt = folder.receipt
    if not receipt or receipt.outdated or folder.link or wanted.link:
        return False
    return folder.files == receipt.files == wanted.files and _same(wanted.receipt, folder)


def _with_state_released(folder: Folder, wanted: Version) -> Folder:
    """Count as the person's, and so as carried, a changed file that upstream has removed and now ignores."""
    assert folder.receipt
    dropped = (folder.receipt.files.keys() - wanted.files.keys()).intersection(folder.edits)
    if not dropped:
        return folder
    upstream, rules = wanted.receipt, dict(wanted.receipt.ignores)
    gitignores = [path for path in wanted.files if os.path.basename(path) == GITIGNORE]
    for path, data in wanted.read(gitignores).items():
        rules[os.path.dirname(join(upstream.path, path))] = patterns_of(data)
    state = sorted(filter(Ignoring(folder.path, upstream.path, rules).ignores, dropped))
    files = {path: file for path, file in folder.files.items() if path not in state}
    return replace(folder, contents=replace(folder.contents, files=files, ignored=folder.ignored + state))


def _outdated(folder: Folder, upstream: Files) -> Files:
    """The older files that may yet arrive, if a backup is being restored and its receipt came first."""
    assert folder.receipt
    older = folder.receipt.files
    if older == upstream:
        return folder.receipt.outdated
    changed = [path for path in differing(older, upstream) if path in older]
    ahead = [
        path for path in changed if path in upstream and folder.files.get(path) in (None, upstream[path])
    ]
    # An edit that upstream has taken over looks the same, but it is younger than the receipt.
    if any(_changed_at(folder, path) < _changed_at(folder, RECEIPT) for path in ahead):
        return {path: older[path] for path in changed}
    return {}


def _changed_at(folder: Folder, path: str) -> int:
    try:
        return os.lstat(f"{folder.path}/{path}").st_ctime_ns
    except OSError:
        return 0


def _same(receipt: Receipt, folder: Folder) -> bool:
    found = folder.receipt
    assert found
    identity = attrgetter("name", "source", "path", "files")
    same_repository = bool(folder.link) or receipt.repository == found.repository  # A link names none.
    same_rules = receipt.ignores == found.ignores or not folder.carried
    return same_repository and same_rules and identity(receipt) == identity(found)


def _describe(
    folder: Folder, was: Receipt, version: Version, edits: list[str], *, reset: bool
) -> tuple[Action | None, TrashReason | None]:
    """Name the action to report, and the reason to keep the old folder. Either may be lacking."""
    upstream = version.receipt.files
    if edits and reset:
        return "reset", "reset"
    if version.link:
        return "update", "replaced" if folder.has_own_bytes else None
    is_rewritten = any(version.files.get(path) != folder.files[path] for path in edits)
    reason: TrashReason | None = "merge" if is_rewritten else None
    if version.receipt.name != was.name:
        return "rename", reason
    if upstream == was.files and version.files != folder.files:
        return "repair", None
    if _same(replace(version.receipt, ignores=was.ignores), folder):
        return None, None  # Only the repository's ignore rules changed, or the commit.
    still_edited = any(upstream.get(path) != folder.files[path] for path in edits)
    return "merge" if still_edited and upstream != was.files else "update", reason
