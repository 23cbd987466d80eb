"""Taking back what a pass wrote into a project after someone deleted or moved it."""

import os
from contextlib import suppress

from syncd.store.folder import read_folder
from syncd.store.layout import Store
from syncd.store.scan import Scanner
from syncd.util.files import entries, remove_tree

_DEEPEST = 3  # Agents' folders lie no further down, as in .config/agent/skills.


def clear_remains(root: str, git_dir: str, lock_path: str) -> None:
    """Delete what syncd can make again: unedited skills, their links, bookkeeping and empty folders."""
    with suppress(OSError):
        if not os.path.exists(f"{git_dir}/HEAD"):
            _clear_work(f"{git_dir}/syncd")
            _prune(git_dir)
        if not os.path.lexists(f"{root}/.git"):
            _clear_work(f"{root}/.agents/.syncd")
            _clear_skills(Store(f"{root}/.agents/skills", f"{git_dir}/syncd"), root, _DEEPEST)
            remove_tree(lock_path)
            _prune(root)


def _clear_work(work: str) -> None:
    for name in ("lock", "exclude.lock", ".gitignore", "ledger.json", "staging", "folders"):
        remove_tree(f"{work}/{name}")


def _clear_skills(store: Store, folder: str, depth: int) -> None:
    for entry in entries(folder):
        if entry.is_symlink():
            if store.is_our_link(entry.path, os.readlink(entry.path)):
                os.unlink(entry.path)
        elif entry.is_dir():
            skill = read_folder(entry.path, Scanner())
            if skill.receipt and not skill.has_own_bytes:
                remove_tree(entry.path)
            elif depth and not skill.is_skill:
                _clear_skills(store, entry.path, depth - 1)


def _prune(top: str) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
