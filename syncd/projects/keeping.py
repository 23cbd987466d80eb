"""Copies of a project's edited skills, kept in the home's trash.

Git sees a clean tree, so `git clean`, `git worktree remove` and a pull destroy such an edit unasked. A copy
follows its edit while that is there. Once the edit is gone the copy is final, and a later edit gets another.
"""

import filecmp
import os
from contextlib import AbstractContextManager

from msgspec.structs import replace

from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.store.folder import Folder, read_folder
from syncd.store.layout import Store
from syncd.store.scan import Scanner
from syncd.store.trash import Entry, Trash, TrashReason, Undo
from syncd.util.files import read_bytes, walk
from syncd.util.problems import Problem, disk_problem

# The reasons in their notes.
_FOLLOWING: TrashReason = "project-edit"
_FINAL: TrashReason = "project-edit-gone"


def keep_edits(site: Site, found: Found, home_lock: AbstractContextManager[None]) -> list[Problem]:
    """Bring the copies up to date. Hold the project's lock. `home_lock` is entered only for a change."""
    trash, edited = Trash(site.paths.work), {} if site.kind.generate else _edited(site, found)
    paths = {site.store.live, *(agent_folder.path for agent_folder in found.agent_folders)}
    following = (entry for entry in trash.entries() if entry.note.reason == _FOLLOWING)
    copies = [entry for entry in following if os.path.dirname(entry.note.origin) in paths]
    gone = [entry for entry in copies if entry.note.origin not in edited]
    for entry in copies:
        if (folder := edited.get(entry.note.origin)) and _is_copy_of(entry, folder):
            del edited[entry.note.origin]
    generated = (file for own in found.agent_folders for file in own.files if file.path.startswith(own.path))
    home = Store(site.paths.store, site.paths.work)
    try:
        files = [file for file in generated if file.is_edited and not _has_copy(trash, file.path)]
        if not (edited or gone or files):
            return []
        with home_lock:
            for entry in gone:
                trash.renew(replace(entry, note=replace(entry.note, reason=_FINAL)))
            for origin, folder in edited.items():
                # As hard links, a skill's state costs no space and stays current between passes.
                state = frozenset(f"{folder.path}/{path}" for path in _ignored_files(folder))
                trash.put(home.staged_copy(folder.path, state), origin, _FOLLOWING)
                for entry in copies:
                    if entry.note.origin == origin:
                        trash.forget(entry)
            for file in files:
                undo = Undo(role="file", skill=file.origin.name)
                trash.put(home.staged_copy(file.path), file.path, _FINAL, undo=undo)
            home.tidy()
    except OSError as error:
        return [disk_problem(error, f"keep a copy of your edits in {site.project}")]
    return []


def _has_copy(trash: Trash, path: str) -> bool:
    copies = (entry.path for entry in trash.entries() if entry.note.origin == path)
    return any(read_bytes(copy) == read_bytes(path) for copy in copies)


def is_kept_copy(entry: Entry) -> bool:
    return entry.note.reason in (_FOLLOWING, _FINAL)


def is_still_there(entry: Entry, site: Site, found: Found) -> bool:
    """Whether the project has this very edit, so that restoring the copy would change nothing."""
    folder = _edited(site, found).get(entry.note.origin)
    return folder is not None and _is_copy_of(entry, folder)


def _edited(site: Site, found: Found) -> dict[str, Folder]:
    """The folders that need a copy, by the path at which each is live, or would be if it were in use."""
    paths = [(site.store.live, found.folders), *((own.path, own.copies) for own in found.agent_folders)]
    return {
        f"{place}/{folder.name}": folder
        for place, folders in paths
        for folder in reversed(folders)  # Of two with one name, the live one counts.
        if _is_at_risk(site, folder)
    }


def _is_at_risk(site: Site, folder: Folder) -> bool:
    """Whether it holds bytes of the person's that git does not see."""
    if folder.path in site.untouchable:
        return False
    is_seen = site.config.commit and os.path.dirname(folder.path) in (site.store.live, *site.shared_folders)
    return bool(folder.carried if is_seen else folder.edits or folder.ignored)


def _ignored_files(folder: Folder) -> list[str]:
    """The plain files that the skill's ignore rules name, such as its state."""
    files = []
    for path in folder.ignored:
        whole = f"{folder.path}/{path}"
        if os.path.islink(whole):
            continue
        if os.path.isdir(whole):
            files += [f"{path}/{name}" for name, entry in walk(whole) if entry.is_file(follow_symlinks=False)]
        else:
            files.append(path)
    return files


def _is_copy_of(entry: Entry, folder: Folder) -> bool:
    assert folder.receipt
    copy = read_folder(entry.path, Scanner(), copy=folder.receipt.copy)
    if (copy.receipt, copy.files) != (folder.receipt, folder.files):
        return False
    # A scan does not read every file that the person added.
    edits = (path for path in folder.edits if not os.path.islink(f"{folder.path}/{path}"))
    files = [path for path in edits if os.path.isfile(f"{folder.path}/{path}")] + _ignored_files(folder)
    same, _, _ = filecmp.cmpfiles(entry.path, folder.path, files)
    return same == files
