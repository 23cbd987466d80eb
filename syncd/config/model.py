"""The config: as a file spells it, and as the rest of syncd uses it."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from syncd.agents.detect import AgentChoices
from syncd.config.address import Address, Allowed
from syncd.content.naming import Moves, skill_name

Scope = Literal["managed", "personal", "team"]
SCOPES: tuple[Scope, ...] = ("managed", "personal", "team")  # Strongest first.

Part = Literal["subagents", "commands", "hooks", "mcp"]  # What a plugin may hold besides skills.
PARTS: tuple[Part, ...] = ("subagents", "commands", "hooks", "mcp")
ALL_PARTS = "all"
HoldLevel = Literal["all", "code", "grants"]
HOLD_LEVELS: tuple[HoldLevel, ...] = ("all", "code", "grants")

EXCEPT = "!"  # Before a name in `disabled` or `on_request`: no pattern in that list covers it.

DEFAULT_INTERVAL = 300.0
DEFAULT_TIMEOUT = 30.0


class SourceTable(Struct, frozen=True, forbid_unknown_fields=True):
    url: str = ""
    folder: str = ""
    ref: str = ""
    pin: str = ""
    linked_pins: dict[str, str] = {}
    path: str = ""
    plugins: tuple[str, ...] = ()
    parts: tuple[str, ...] = field(default=(), name="with")
    scope: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    agents: tuple[str, ...] | None = None
    rename: dict[str, str] = {}
    interval: str | int | float | None = None
    trust: bool | None = None
    hold: str = ""
    verbatim: bool = False
    push: bool = False
    signers: str = ""


class ConfigFile(Struct, frozen=True, forbid_unknown_fields=True):
    interval: str | int | float | None = None
    timeout: str | int | float | None = None
    adopt: bool | None = None
    notify: bool | None = None
    allow: tuple[str, ...] | None = None
    disabled: tuple[str, ...] = ()
    on_request: tuple[str, ...] = ()
    prefer: dict[str, str] = {}
    agents: AgentChoices = AgentChoices()
    sources: dict[str, SourceTable] = {}


class ManifestFile(ConfigFile, frozen=True, forbid_unknown_fields=True):
    commit: bool | None = None


class Selection(Struct, frozen=True, dict=True):
    """Which of a repository's skills a source takes, and under what names."""

    path: str = ""
    plugins: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    rename: dict[str, str] = {}  # From a name or a path in the repository.
    verbatim: bool = False
    only: tuple[str, ...] = ()  # If set, just these paths. No config key sets it.
    parts: tuple[str, ...] = ()  # The words of `with`, sorted.
    needed: tuple[str, ...] = ()  # The paths of the parts that its live skills need. No config key sets it.
    moves: Moves = {}  # What was said of a skill before it moved still counts. No config key sets it.
    on_request: tuple[str, ...] = ()  # The config's own list, as it changes what is installed.

    def asks_for(self, part: Part) -> bool:
        return part in self.parts or ALL_PARTS in self.parts

    def name_for(self, name: str, path: str) -> str:
        formers = (
            word for former in reversed(self.moves.get(path, ())) for word in (former.path, former.name)
        )
        return next((self.rename[word] for word in (path, name, *formers) if word in self.rename), name)

    def allows(self, name: str, path: str) -> bool:
        """Whether it would be taken if `include` did not narrow the choice."""
        return replace(self, include=()).takes(name, path)

    def is_on_request(self, name: str, path: str) -> bool:
        names = (name, *(former.name for former in self.moves.get(path, ())))
        return any(matches(each, self.on_request) for each in names)

    def takes(self, name: str, path: str) -> bool:
        if self.only:
            return path in self._only
        spellings = {name, self.name_for(name, path), path.lower()}
        spellings.update(
            word for former in self.moves.get(path, ()) for word in (former.name, former.path.lower())
        )

        def any_match(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(word, pattern) for pattern in patterns for word in spellings)

        included = not self.include or not spellings.isdisjoint(self.exact_names) or any_match(self._globs)
        return included and not any_match(self.exclude)

    @cached_property
    def _only(self) -> frozenset[str]:
        return frozenset(self.only)

    @cached_property
    def _globs(self) -> tuple[str, ...]:
        return tuple(pattern for pattern in self.include if pattern not in self.exact_names)

    @cached_property
    def exact_names(self) -> set[str]:
        return {pattern for pattern in self.include if skill_name(pattern) == pattern}


def is_pattern(word: str) -> bool:
    return "*" in word or "?" in word or "[" in word


def name_or_pattern(word: str) -> str:
    """The one spelling of a name or a pattern."""
    return word.strip().lower() if is_pattern(word) else skill_name(word)


def list_entry(word: str) -> str:
    """The one spelling of an entry of `disabled` or `on_request`."""
    is_exception = word.startswith(EXCEPT) and not is_pattern(word)
    return EXCEPT + skill_name(word) if is_exception else name_or_pattern(word)


def matches(name: str, words: Collection[str]) -> bool:
    """Whether a name is among these names and patterns."""
    if name in words:
        return True
    return any(fnmatchcase(name, word) for word in words if is_pattern(word)) and EXCEPT + name not in words


def either(first: Collection[str], second: Collection[str]) -> frozenset[str]:
    """The list that matches what either of two does. One's exception lifts no pattern of the other."""
    return frozenset(
        word
        for word in (*first, *second)
        if not (word.startswith(EXCEPT) and (matches(word[1:], first) or matches(word[1:], second)))
    )


def exact_pattern(path: str) -> str:
    """The `include` pattern for just this path. Without a slash or a bracket it would count as a name."""
    escaped = re.sub(r"[*?\[]", r"[\g<0>]", path.lower())
    return escaped if "/" in escaped or "[" in escaped else f"[{escaped[:1]}]{escaped[1:]}"


class Source(Struct, frozen=True, kw_only=True):
    """What every source has. Alone, it stands for one whose config has been lost."""

    name: str
    scope: Scope
    selection: Selection = Selection()
    agents: frozenset[str] | None = None  # None: all of them.
    trust: bool = False  # No power waits. A `hold` in the config overrides that.
    hold: HoldLevel = "code"
    table: str = ""  # Its key under [sources], which is its name unless a managed source has that.

    @property
    def repository(self) -> str:
        return ""

    @property
    def repository_name(self) -> str:
        """What a skill or a plugin at its root is called, if it has no name of its own."""
        return self.address.name if isinstance(self, GitSource) else self.repository.rpartition("/")[2]

    @property
    def versioning(self) -> tuple[str, str]:
        """The ref that it follows and the commit that it is pinned to, where it has those."""
        return "", ""


class GitSource(Source, frozen=True, kw_only=True):
    address: Address
    ref: str = ""
    pin: str = ""
    linked_pins: dict[str, str] = {}  # While it is pinned: the commit of each ref that an entry follows.
    interval: float | None = DEFAULT_INTERVAL  # None: only when asked.
    signers: str = ""  # The path of an `allowed_signers` file.
    push: bool = False  # It is the person's own, and their edits go to the branch that it follows.
    allowed: Allowed = None  # For its own address, and for those that its repository supplies.

    @property
    def repository(self) -> str:
        return self.address.repository

    @property
    def versioning(self) -> tuple[str, str]:
        return self.ref, self.pin

    @property
    def revision(self) -> str:
        """What to install: empty for the remote's default branch."""
        return self.pin or self.ref


class UnlockedSource(GitSource, frozen=True, kw_only=True):
    """A project's source that syncd.lock has no commit for. Its skills stay as they are."""


class FolderSource(Source, frozen=True, kw_only=True):
    """A local folder, whose skills are linked as they are."""

    root: str

    @property
    def repository(self) -> str:
        return self.root


class CommittedSource(FolderSource, frozen=True, kw_only=True):
    """The skills that a project commits in one agent's folder. No config names it."""


class Config(Struct, frozen=True):
    path: str
    is_blank: bool  # Missing or empty: perhaps an accident, so it removes nothing.
    sources: dict[str, Source]  # Strongest first.
    timeout: float = DEFAULT_TIMEOUT
    adopt: bool = False
    notify: bool = True
    disabled: frozenset[str] = frozenset()  # Names and patterns, the managed config's included.
    on_request: frozenset[str] = frozenset()  # Names and patterns to keep out of the model's listing.
    prefer: dict[str, str] = {}
    agents: AgentChoices = AgentChoices()
    managed_disabled: frozenset[str] = frozenset()  # These hold in projects too.
    managed_is_blank: bool = True
    allowed: Allowed = None
    commit: bool | None = None  # Whether a project commits its skills. None: it does not say, so it does not.
    shared_agents: frozenset[str] = frozenset()  # Those whose links and files it commits with them.

    @property
    def git_sources(self) -> dict[str, GitSource]:
        return {name: source for name, source in self.sources.items() if isinstance(source, GitSource)}

    @property
    def scheduled_sources(self) -> dict[str, GitSource]:
        return {name: source for name, source in self.git_sources.items() if source.interval}

    @property
    def pushed_sources(self) -> dict[str, GitSource]:
        return {name: source for name, source in self.git_sources.items() if source.push}

    @property
    def folder_sources(self) -> dict[str, FolderSource]:
        return {name: source for name, source in self.sources.items() if isinstance(source, FolderSource)}

    def lacks_file_for(self, scope: Scope) -> bool:
        """Whether the file that names sources of this scope is missing or empty."""
        return self.managed_is_blank if scope == "managed" else self.is_blank

    def is_disabled(self, name: str, agent_id: str = "") -> bool:
        """Whether a skill is in `disabled`, or with an agent's id, in that agent's own list."""
        return matches(name, self.agents.disabled.get(agent_id, ()) if agent_id else self.disabled)
