"""Which folders to watch, and which events in each of them matter."""

import os
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from syncd.content.litter import BY_PRODUCTS
from syncd.git.tree import may_be_a_part
from syncd.util.files import is_within

# skills: any change at any depth. layout: only folders and SKILL.md files.
Depth = Literal["skills", "layout"]

# Never watched. `site-packages` covers a Python environment of any name.
LITTER = BY_PRODUCTS | {".git", ".hg", ".svn", ".jj", ".tox", ".nox", "site-packages", "bower_components"}
_MOST_LINKS = 40


class FileEvent(NamedTuple):
    """A change at a path. At a watched folder itself, it means that the watch may have missed others."""

    path: str
    is_directory: bool = True
    is_write: bool = False  # Else the entry came or went.


@dataclass
class Watch:
    """What matters in one real folder."""

    names: set[str] = field(default_factory=set)  # That these entries appear, go or are replaced.
    files: set[str] = field(default_factory=set)  # That these are written, too.
    every_entry: bool = False
    depth: Depth | None = None
    holds_home: bool = False  # It is the home, or above it.

    def covers(self, names: list[str], event: FileEvent) -> bool:
        """Whether an event matters. `names` lead to it from this folder."""
        if len(names) == 1 and names[0] in (self.files if event.is_write else self.names):
            return True
        if not LITTER.isdisjoint(names):
            return False
        if len(names) == 1:
            return self.every_entry and (not event.is_write or names[0] == "SKILL.md")
        if self.depth == "layout":
            is_part = may_be_a_part("/".join(names))
            return event.is_directory or names[-1] == "SKILL.md" or ".claude-plugin" in names or is_part
        return self.depth == "skills"

    def is_urgent(self, names: list[str], event: FileEvent) -> bool:
        if not names or names[-1] == "SKILL.md":
            return True
        if len(names) > 1:
            return False
        # A local source may itself be a skill, with its own files at the top.
        return self.depth != "layout" or event.is_directory or names[0] in self.names


class WatchList:
    def __init__(self, home: str) -> None:
        self.folders: dict[str, Watch] = {}
        self._home = os.path.realpath(home)
        self._look = cache(_look)  # Most paths share their first steps.

    def path(self, path: str) -> str | None:
        """Notice when `path` comes to mean something else. Gives its real path, if it exists."""
        folder, ahead, links = "/", _steps(path), 0
        while ahead:
            name = ahead.pop()
            entry = os.path.dirname(folder) if name == ".." else f"{folder.rstrip('/')}/{name}"
            exists, target = self._look(entry)
            # Above the home, folders such as /tmp are busy, and the way through them hardly changes.
            if target or not exists or not ahead or is_within(folder, self._home):
                self._in(folder).names.add(name)
            if not exists or links > _MOST_LINKS:
                return None
            if target:
                links += 1
                ahead += _steps(target)
                folder = "/" if os.path.isabs(target) else folder
            else:
                folder = entry
        return folder

    def file(self, path: str) -> None:
        if real := self.path(path):
            self._in(os.path.dirname(real)).files.add(os.path.basename(real))

    def folder(self, path: str, depth: Depth | None = None) -> None:
        if (real := self.path(path)) and os.path.isdir(real):
            wanted = self._in(real)
            wanted.every_entry = True
            if not wanted.holds_home:
                wanted.depth = wanted.depth or depth

    def _in(self, folder: str) -> Watch:
        if folder not in self.folders:
            self.folders[folder] = Watch(holds_home=is_within(self._home, folder))
        return self.folders[folder]


def _look(entry: str) -> tuple[bool, str | None]:
    """Say whether an entry exists, and give its target if it is a link."""
    try:
        return True, os.readlink(entry)
    except OSError:
        return os.path.lexists(entry), None


def _steps(path: str) -> list[str]:
    """The names in a path, last first."""
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]
