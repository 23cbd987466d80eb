"""All that the pass knows about a kind of thing to sync.

Whatever its kind, a thing is a folder in that kind's store, and so is swapped, merged, parked and trashed
alike. A single file is a folder with one file.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Protocol

from msgspec import Struct

from syncd.agents.detect import Agent
from syncd.agents.table import AgentRow
from syncd.config.model import Part, Source
from syncd.content.files import Files
from syncd.content.offers import Catalog
from syncd.content.power import Power
from syncd.git.tree import Tree
from syncd.util.cache import CacheFile
from syncd.util.problems import Problem

# Those in a home and in a project, spelled as in the table.
AgentPaths = Callable[[AgentRow], tuple[str, str]]
RunByOthers = Callable[[str, Files], set[Power]]  # From a name and its changed files, to what that gains.


class Installed(Struct, frozen=True):
    """A folder that an agent may load, whoever wrote it."""

    name: str
    path: str
    files: Files = {}  # Empty if it was not scanned.
    powers: frozenset[Power] | None = None  # None if they have yet to be read from its files.
    accepted: frozenset[Power] = frozenset()  # Those of other versions, which may return without a hold.


class Layout(Struct, frozen=True):
    """How one agent gets a folder that has skills in it."""

    within: str = ""  # Where in the agent's copy the stored files and the links go.
    written: dict[str, bytes] = {}  # The agent's own files, at the top.
    links: dict[str, str] = {}  # The name of the skill that each leads to.
    is_needed: bool = True  # False if the agent could use none of it.
    lacks: tuple[str, ...] = ()  # Each completes "It goes without ...".
    commands: tuple[str, ...] = ()  # For the person to run.


class Bundler(Protocol):
    """What makes each agent's copy of a bundle. A module with these functions is one."""

    def lay_out(
        self, agent: Agent, path: str, read: Callable[[str], bytes | None], skills: Mapping[str, str]
    ) -> Layout:
        """Lay out the copy at `path`, from the stored files and the skills' names by their folders."""

    def notes(
        self, name: str, layouts: Mapping[str, Layout], agents: Collection[Agent], *, in_project: bool
    ) -> Iterator[Problem]:
        """Say what these agents lack of a bundle. One with no layout, by its id, has no place for any."""


class Bundling(Struct, frozen=True):
    """Marks a kind whose folders are bundles: they link to the skills around them, and may run their code."""

    bundler: Callable[[], Bundler]  # Loaded like the handler.
    agent: str  # This one loads skills through its copy, and so gets no link of its own to them.
    links_in: str  # The folder of a copy in which it finds them.


class Generated(Struct, frozen=True):
    """An agent's own file for a thing. With a refusal, any file is a stand-in that can do nothing."""

    file_name: str = ""
    data: bytes = b""
    refusal: str = ""  # Why the agent does not get it.
    left_out: tuple[str, ...] = ()  # The tools and fields that it goes without there.


class Handler(ABC):
    """What reads a kind's files. The defaults suit one that is never adapted, and runs no other's files."""

    @abstractmethod
    def catalog(self, tree: Tree, source: Source, earlier: Catalog | None) -> Catalog:
        """Find, check and adapt what a commit offers, reusing what an `earlier` catalog knew.

        A local folder is linked, and so never adapted.
        """

    @abstractmethod
    def is_sound(self, marker: bytes) -> bool:
        """Tell whether agents can read a marker file. A merge that breaks it is a conflict."""

    @abstractmethod
    def powers_of(self, files: Files, contents: Mapping[str, bytes]) -> frozenset[Power]:
        """Find what lets a folder act without asking."""

    def adapt_again(self, name: str, originals: Mapping[str, bytes]) -> list[bytes]:
        """Make the bytes that adapting or renaming may have written, as a merge needs them for its base."""
        return []

    def renamed(self, marker: bytes, name: str, /) -> bytes:
        """Give the marker file another name. Raises InvalidSkillError."""
        return marker

    def run_by_others(self, installed: Iterable[Installed], cache_file: CacheFile) -> RunByOthers:
        """Work out which of these run each other's files unasked. The cache file is its own."""
        return lambda name, changed: set()


class Kind(Struct, frozen=True):
    """One sort of thing to sync. Every command loads this, but its handler only to parse a file."""

    name: str
    marker: str  # The file that makes a folder one of this kind, and that holds its name.
    handler: Callable[[], Handler]
    adapted: tuple[str, ...] = ()  # The files that adapting reads.
    loaded_together: tuple[str, ...] = ()  # A home's or project's folders that agents load with the other's.
    parts: tuple[Part, ...] = ()  # The words in a source's `with` that ask for it.
    comes_unasked: bool = False  # Whether the ones that a skill needs come with that skill.
    agent_paths: AgentPaths | None = None  # None for skills, whose folders an `Agent` starts with.
    # For a kind that agents take as one file: from an agent's id, a name, the marker and the live folder.
    generate: Callable[[str, str, bytes, str], Generated] | None = None
    bundling: Bundling | None = None
    paths_out_of: Callable[[str], set[str]] | None = None  # What a folder's files name above it, from there.

    def is_asked_for(self, source: Source) -> bool:
        return any(map(source.selection.asks_for, self.parts))
