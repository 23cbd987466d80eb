"""A skill's secrets and working state, of which there is never a second copy."""

import os
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from syncd.content.files import LINK, SKILL_MD, File, Files, NoBlob, inlined, parents
from syncd.content.secrets import is_private_mode, is_private_name
from syncd.store.folder import Folder
from syncd.store.version import Version
from syncd.store.writers import SIDECARS
from syncd.util.files import read_bytes

_STATE_ENDINGS = (".log", ".db", ".sqlite", ".sqlite3", ".duckdb", ".pid")


def is_private(folder: str, path: str) -> bool:
    """Whether a skill's file is private by its name, or because it or a folder above it was closed."""
    if is_private_name(path):
        return True
    try:
        usual = os.stat(folder).st_mode
        with suppress(FileNotFoundError):
            usual |= os.stat(f"{folder}/{SKILL_MD}").st_mode
        modes = [os.stat(f"{folder}/{part}").st_mode for part in (*parents(path), path)]
    except OSError:
        return False
    return path != SKILL_MD and any(is_private_mode(mode, usual) for mode in modes)


def with_state_linked(
    whole: Version,
    found_at: str,
    upstream: Files | None,
    ignored: Collection[str],
    to: str,
    copy: Folder | None,
    marker: str,
) -> Version:
    """The version for an agent's copy at `to`, with a link to the store in place of each secret or state.

    `upstream` is None for a skill that is all the person's. Where the `copy` has made its own, that stays.
    """
    files, inline = dict(whole.files), dict(whole.inline)
    added = files.keys() - (upstream or {}).keys() - {marker}
    state = {path for path in added if _is_state(found_at, path, files[path])}.union(ignored)
    own = {*copy.carried, *copy.edits} if copy else set()
    own_folders = {folder for path in own for folder in parents(path)}
    folders = {folder for path in files.keys() - state for folder in parents(path)}
    for path in sorted(state - (upstream or {}).keys()):
        files.pop(path, None)
        is_taken = path in own_folders or not own.isdisjoint([path, *parents(path)])
        if is_taken and copy and copy.receipt and path in copy.receipt.files:
            # So it stays an edit of the copy, and merges with nothing.
            files[path] = copy.receipt.files[path]
        elif not (is_taken or path.endswith(SIDECARS) or path in folders):
            target = os.fsencode(
                os.path.relpath(f"{whole.disk_path}/{path}", os.path.dirname(f"{to}/{path}"))
            )
            files[path] = inlined(inline, LINK, target)
    for path in added - state if upstream is not None else ():
        if files[path].mode != LINK and not (copy and copy.files.get(path) == files[path]):
            with suppress(OSError):  # Read here, a file that is written all the time cannot race the copying.
                files[path] = inlined(inline, files[path].mode, read_bytes(f"{found_at}/{path}"))
    return replace(whole, receipt=replace(whole.receipt, files=files), files=files, inline=inline)


def _is_state(folder: str, path: str, file: File) -> bool:
    is_state_name = path.endswith(_STATE_ENDINGS + SIDECARS)
    return file.blob in (NoBlob.TOO_LARGE, NoBlob.UNREADABLE) or is_state_name or is_private(folder, path)
