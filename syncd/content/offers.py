"""What a source has to offer at one commit."""

import posixpath
import shlex
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncd.content.files import REGULAR, File, Files, as_committed, inlined
from syncd.content.naming import Moves
from syncd.content.needs import Mentions, Needs, Reference
from syncd.content.power import Power
from syncd.util.problems import Problem


class Head(Struct, frozen=True, gc=False):
    """What discovery needs from a SKILL.md."""

    name: str = ""
    summary: str = ""
    internal: bool = False
    fault: str = ""
    is_portable: bool = False  # It has only the fields that every agent knows.


class SkillFingerprint(Struct, frozen=True, gc=False, array_like=True):
    """What tells a skill apart when upstream moves it: its own name, and its SKILL.md."""

    name: str
    blob: str


class Skipped(Struct, frozen=True, gc=False, array_like=True):
    """Something that may be a skill or hold some, and that a source passes over."""

    path: str
    reason: str
    option: str = ""  # Of `subscribe`, which takes it when given `value`.
    value: str = ""

    @property
    def how(self) -> str:
        return f"{self.option} {shlex.quote(self.value)}" if self.option else ""

    def __str__(self) -> str:
        return f"{self.path or '.'}: {self.reason}" + (f"; `{self.how}` takes it" if self.option else "")


class Linked(Struct, frozen=True):
    """Another repository that a commit points to."""

    url: str
    ref: str
    commit: str = ""  # Empty if it could not be had.
    is_unreachable: bool = False
    follows: str = ""  # `REPOSITORY#REF`, if `ref` is no commit. It is the key in `linked_pins`.


class Offer(Struct, frozen=True):
    """One skill, as it would be installed."""

    name: str
    path: str  # In the repository.
    summary: str = ""
    files: Files = {}  # After adapting. Empty for a skill in a local folder, which is linked.
    originals: dict[str, File | None] = {}  # What adapting replaced, by path. None where it added a file.
    rewritten: dict[str, bytes] = {}  # What adapting wrote, by blob. Git does not have these.
    size: int = 0
    powers: frozenset[Power] = frozenset()
    human_only: frozenset[str] = frozenset()  # The agents that it tells to keep it from the model.
    fault: str = ""  # Why it cannot be installed, if it cannot.
    doubtful: bool = False  # Its name is unreadable, so it counts only where it is installed already.
    notes: tuple[Problem, ...] = ()
    key: str = ""  # Stands for everything that it was worked out from.
    ignores: dict[str, str] = {}  # The patterns of each `.gitignore` above it, by folder.
    inner: dict[str, str] = {}  # The paths of the skills inside it, by the link that stands for each.
    references: dict[str, tuple[Reference, ...]] = {}  # Those that may lead out of it, by file.
    mentions: Mentions = Mentions()
    needs: Needs = Needs()
    is_companion: bool = False  # No skill, but a folder that skills' scripts expect beside them.
    is_command: bool = False  # It is made of a plugin's command, which `path` names.

    @property
    def committed(self) -> Files:
        """The files before adapting."""
        return as_committed(self.files, self.originals)

    @property
    def own_files(self) -> Files:
        """Its folder in the repository: the files before adapting, without what it needs from elsewhere."""
        return {path: file for path, file in self.committed.items() if path not in self.needs.copies}

    def with_changed(self, changed: Mapping[str, bytes]) -> "Offer":
        """Put in the bytes that adapting wrote, by path, and keep note of the files that they replace."""
        files, originals, rewritten = dict(self.files), dict(self.originals), dict(self.rewritten)
        for path, data in changed.items():
            originals.setdefault(path, files.get(path))
            files[path] = inlined(rewritten, files[path].mode if path in files else REGULAR, data)
        return replace(self, files=files, originals=originals, rewritten=rewritten)


class Others(Struct, frozen=True):
    """The skills that a source has and does not take."""

    spare: list[Offer] = []  # Outlines of those that only `include` leaves out.
    excluded: dict[str, str] = {}  # The names of the rest, by folder.


class Catalog(Struct, frozen=True):
    """All that a source offers of one kind, at one commit."""

    commit: str
    offers: list[Offer]
    passed_over: dict[str, str] = {}  # The names of the skills that the selection leaves out, by path.
    problems: list[Problem] = []
    heads: dict[str, Head] = {}
    parts: dict[str, dict[str, list[str]]] = {}  # By plugin and part: the names of all that is no skill.
    parts_key: str = ""  # Stands for those of them that are taken.
    skipped: list[Skipped] = []
    skills: dict[str, SkillFingerprint] = {}  # By path, taken or not.
    linked: dict[str, Linked] = {}  # By the folder in which its files appear.
    moves: Moves = {}  # Those that the selection was read with.

    @property
    def followed(self) -> dict[str, str]:
        """The `linked_pins` that would keep it as it is."""
        return {link.follows: link.commit for link in self.linked.values() if link.follows}


def plugin_path(home: str, name: str) -> str:
    """The path of a plugin's offer. Its folder may be a skill's, or another plugin's too."""
    return f"{home}/.claude-plugin/{name}".removeprefix("/")


def home_of(path: str) -> str:
    """A plugin's folder in its repository, from its `plugin_path` or the path of its manifest."""
    return posixpath.dirname(posixpath.dirname(path))
