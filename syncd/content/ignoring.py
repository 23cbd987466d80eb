"""Whether a `.gitignore` names a path in a skill, worked out without git."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct

from syncd.content.files import join, parents
from syncd.util.files import read_bytes

GITIGNORE = ".gitignore"
_MOST_BYTES = 100_000
_MOST_WILDCARDS = 6  # Each more multiplies the time that a pattern can take to match.

Rules = dict[str, str]  # The patterns of each `.gitignore`, by its folder in the repository.


class _Pattern(Struct, frozen=True):
    regex: re.Pattern[str]
    ignores: bool  # False for a `!` pattern.
    only_folders: bool


class Ignoring:
    """The rules for one skill: those in its `folder` on the disk, and the repository's `above` it.

    `root` is the skill's path in its repository.
    """

    def __init__(self, folder: str, root: str = "", above: Mapping[str, str] | None = None) -> None:
        self._folder = folder
        self._root = root
        self._rules = dict(above or {})
        self._folders: dict[str, bool] = {}

    def ignores(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether a rule names a path, which is relative to the skill and need not exist."""
        whole = join(self._root, path)
        return any(map(self._ignores_folder, parents(whole))) or self._matches(whole, is_folder)

    def _ignores_folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = self._matches(path, is_folder=True)
        return self._folders[path]

    def _matches(self, path: str, is_folder: bool) -> bool:
        """Whether a pattern ignores the path itself. The nearest `.gitignore` that has one decides."""
        for folder in reversed(["", *parents(path)]):
            relative = path[len(folder) :].lstrip("/")
            for pattern in _patterns(self._rules_in(folder)):
                match = pattern.regex.search(relative) if is_folder or not pattern.only_folders else None
                if match and match.lastgroup is None:  # A group marks a match of a parent alone.
                    return pattern.ignores
        return False

    def _rules_in(self, folder: str) -> str:
        if folder not in self._rules:
            self._rules[folder] = ""
            file = f"{self._folder}/{folder[len(self._root) :]}/{GITIGNORE}"
            if len(folder) >= len(self._root) and os.path.isfile(file):
                with suppress(OSError):
                    self._rules[folder] = patterns_of(read_bytes(file, _MOST_BYTES))
        return self._rules[folder]


def patterns_of(gitignore: bytes) -> str:
    """The file's text without comments and blank lines."""
    lines = gitignore[:_MOST_BYTES].decode("utf-8-sig", errors="replace").splitlines()
    return "\n".join(line for line in lines if line.strip() and not line.startswith("#"))


@lru_cache(maxsize=64)
def _patterns(text: str) -> list[_Pattern]:
    """Compile a `.gitignore`'s patterns, last first, as the last that matches decides."""
    if not text:
        return []
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    patterns = []
    for line in reversed(text.split("\n")):
        only_folders = line.rstrip().endswith("/")
        with suppress(ValueError, re.error):  # Like git, pass over a pattern that makes no sense.
            regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(
                line.rstrip("/ ") if only_folders else line
            )
            if regex and len(re.findall(r"\*+", line)) <= _MOST_WILDCARDS:
                patterns.append(_Pattern(re.compile(regex), bool(ignores), only_folders))
    return patterns
