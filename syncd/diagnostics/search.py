"""Searching agents' folders as agents do. Many read the same ones, so nothing is read twice."""

import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Literal

from msgspec import Struct

from syncd.content.files import SKILL_MD
from syncd.diagnostics.facts import Facts, read_facts
from syncd.diagnostics.loading_rules import LoadingRules
from syncd.util.files import entries

EntryKind = Literal["skill", "command"]
_DEEPEST = 6


class SkillPath(Struct, frozen=True):
    """A skill's folder, or a Markdown file."""

    path: str
    real: str
    label: str  # Its own name. A file's has no `.md`, and starts with its subfolders, as in `git:push`.


class _Listing(Struct, frozen=True):
    is_skill: bool
    folders: list[tuple[str, str]]  # Each one's name and real path.
    markdown: list[str]
    broken: list[str]


class FolderSearch:
    def __init__(self) -> None:
        self.known: dict[str, Facts] = {}  # Skills that need not be read, by their real paths.
        self._list = cache(partial(_read_listing, cache(_real_path)))
        self._facts = cache(read_facts)
        self._searches: dict[tuple[str, str, bool], list[SkillPath]] = {}

    def skills(self, folder: str, rules: LoadingRules) -> list[SkillPath]:
        """Find the skills in a folder, as deep as the rules allow."""
        key = folder, rules.depth, rules.lists_dotted
        if key not in self._searches:
            real = os.path.realpath(folder)
            self._searches[key] = list(self._search(folder, real, rules, (real,)))
        return self._searches[key]

    def skill_at(self, folder: str) -> list[SkillPath]:
        real = os.path.realpath(folder)
        return [SkillPath(folder, real, os.path.basename(folder))] if self._list(real).is_skill else []

    def markdown(self, folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[SkillPath]:
        """Find the Markdown files in a folder and below it."""
        real = os.path.realpath(folder)
        if real in above:
            return
        listing = self._list(real)
        for name in listing.markdown:
            yield SkillPath(f"{folder}/{name}", os.path.realpath(f"{real}/{name}"), prefix + name[:-3])
        for name, inner in listing.folders:
            if _may_enter(real, name, inner, len(above) + 1):
                yield from self.markdown(f"{folder}/{name}", f"{prefix}{name}:", (*above, real))

    def facts(self, entry: SkillPath) -> Facts:
        return self.known.get(entry.real) or self._facts(entry.real)

    def broken_links(self, folder: str) -> list[str]:
        """Find dead links: the folder itself, its entries, and their SKILL.md files."""
        if os.path.islink(folder) and not os.path.exists(folder):
            return [folder]
        listing = self._list(os.path.realpath(folder))
        inner = [
            f"{name}/{SKILL_MD}" for name, real in listing.folders if SKILL_MD in self._list(real).broken
        ]
        return [f"{folder}/{name}" for name in listing.broken + inner]

    def _search(
        self, path: str, real: str, rules: LoadingRules, above: tuple[str, ...]
    ) -> Iterator[SkillPath]:
        for name, inner in self._list(real).folders:
            if inner in above or name == ".git" or (name[0] == "." and not rules.lists_dotted):
                continue
            is_skill = inner in self.known or self._list(inner).is_skill
            if is_skill:
                yield SkillPath(f"{path}/{name}", inner, name)
            goes_on = rules.depth == "inside-skills" or (rules.depth == "groups" and not is_skill)
            if goes_on and _may_enter(real, name, inner, len(above)):
                yield from self._search(f"{path}/{name}", inner, rules, (*above, inner))


def _may_enter(parent: str, name: str, real: str, depth: int) -> bool:
    """Say whether to search a subfolder. A link further down could lead to a search of the whole disk."""
    return depth == 1 or (depth < _DEEPEST and real == f"{parent}/{name}")


def _real_path(folder: str, path: str) -> str:
    return os.path.realpath(os.path.join(folder, path))


def _target(link: str, folder: str, resolve: Callable[[str, str], str]) -> str:
    """Give a link's real path. Most in a folder lead to the same other one, which is resolved once."""
    parent, slash, name = os.readlink(link).rpartition("/")
    path = f"{resolve(folder, parent + slash)}/{name}"
    return os.path.realpath(path) if name in ("", ".", "..") or os.path.islink(path) else path


def _read_listing(resolve: Callable[[str, str], str], real: str) -> _Listing:
    folders, markdown, broken = [], [], []
    try:
        found = entries(real)
    except OSError:
        found = []
    for entry in found:
        is_link = entry.is_symlink()
        if os.path.isdir(entry.path) if is_link else entry.is_dir():
            folders.append((entry.name, _target(entry.path, real, resolve) if is_link else entry.path))
        elif is_link and not os.path.exists(entry.path):
            broken.append(entry.name)
        elif entry.name.endswith(".md"):
            markdown.append(entry.name)
    return _Listing(SKILL_MD in markdown, folders, markdown, broken)
