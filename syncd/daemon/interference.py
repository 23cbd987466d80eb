"""Keeping out of other programs' way: `rm -rf`, and whatever undoes each repair."""

import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from syncd.reconcile.site import Site
from syncd.store.history import Change
from syncd.util.files import is_within
from syncd.util.problems import Problem
from syncd.util.text import some

_SETTLE_SECONDS = 2
_MOST_FOLDERS = 50_000

MOST_REPAIRS = 20
WINDOW_SECONDS = 600
_LONGEST_PAUSE = 300
_LASTING_SECONDS = 5  # A repair that stood for so long was not undone by a program that waits for it.
_REPAIRS = ("link", "unlink", "install", "repair", "move", "uncopy", "adopt")
_REMOVALS = ("unlink", "uncopy", "remove", "shadow", "disable", "set-aside")


class Removals:
    """Holds passes back while a tree shrinks. `rm -rf` fails if what it has deleted is made again."""

    def __init__(self) -> None:
        self._trees: dict[str, str] = {}  # Each such folder that was there, and the tree around it.
        self._size: int | None = None
        self._count_at = 0.0

    def after_pass(self, sites: list[Site]) -> None:
        self._trees = {}
        for site in sites:
            trees = {folder: os.path.dirname(folder) for folder in (site.store.live, site.store.work)}
            for agent in site.agents:
                if not agent.excluded and agent.real_path != site.store.live:
                    homes = (home for home in agent.homes if is_within(agent.path, home))
                    trees[agent.path] = next(homes, os.path.dirname(agent.path))
            for folder, tree in trees.items():
                if os.path.isdir(folder) and not is_within(site.paths.home, tree):
                    self._trees[folder] = tree

    def is_under_way(self) -> bool:
        emptied = (tree for folder, tree in self._trees.items() if not os.path.lexists(folder))
        trees = set(filter(os.path.isdir, emptied))
        if trees and time.monotonic() < self._count_at:
            return True
        before, self._size = self._size, sum(map(_count_entries, trees))
        if trees and (before is None or self._size < before):
            self._count_at = time.monotonic() + _SETTLE_SECONDS
            return True
        self._trees, self._size, self._count_at = {}, None, 0
        return False


def _count_entries(tree: str) -> int:
    return sum(1 + len(files) for _, _, files in islice(os.walk(tree), _MOST_FOLDERS))


@dataclass(slots=True)
class _Past:
    """What syncd has lately done to one path."""

    changed: float  # On the monotonic clock.
    was_removed: bool
    was_copied: bool = False
    repairs: int = 0  # In a row, each undone before it had lasted.
    paused_until: float = 0


class Repairs:
    """Pauses the repair of a path that is undone at once, again and again: twice as long each time."""

    def __init__(self) -> None:
        self._paths: dict[str, _Past] = {}
        self._lost_copies: set[str] = set()

    def before_pass(self) -> None:
        """Note which copies are gone. Copying any other follows an edit, and is no repair."""
        copies = (path for path, past in self._paths.items() if past.was_copied)
        self._lost_copies = {path for path in copies if not os.path.lexists(path)}

    def record(self, changes: Collection[Change]) -> None:
        now, repaired = time.monotonic(), {}
        for change in changes:
            removes = change.action in _REMOVALS
            past = self._paths.setdefault(change.path, _Past(now, removes))
            # Undoing its own change, as when a local source switches branches, is no repair.
            if past.was_removed == removes and (
                change.action in _REPAIRS or change.path in self._lost_copies
            ):
                repaired[change.path] = past
            past.was_removed = removes
            past.was_copied |= change.action == "copy"
        for past in repaired.values():
            has_lasted = now > max(past.changed, past.paused_until) + _LASTING_SECONDS
            past.repairs = 1 if has_lasted else past.repairs + 1
            if past.repairs >= MOST_REPAIRS:
                past.paused_until = now + min(2 ** min(past.repairs - MOST_REPAIRS, 10), _LONGEST_PAUSE)
        for change in changes:
            self._paths[change.path].changed = now
        self._paths = {
            path: past for path, past in self._paths.items() if past.changed > now - WINDOW_SECONDS
        }

    def paused(self) -> dict[str, float]:
        """The paths to leave alone, each until a time on the monotonic clock."""
        now = time.monotonic()
        return {path: past.paused_until for path, past in self._paths.items() if past.paused_until > now}

    @property
    def problems(self) -> list[Problem]:
        paths = [path for path, past in self._paths.items() if past.repairs >= MOST_REPAIRS]
        if not paths:
            return []
        message = f"Another program keeps undoing the repair of {some(paths, 3)}, so syncd tries less often."
        remedy = "Stop that program, or leave the skill to it with `syncd disable SKILL --agent ID`."
        return [Problem("contested", message, remedy)]
