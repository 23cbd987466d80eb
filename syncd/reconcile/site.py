"""What a pass works on: the home's store or a project's, with its config and agents."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent, AgentChoices, detected_agents, expand, served_in
from syncd.config.load import load_config
from syncd.config.model import Config, either
from syncd.config.paths import Paths
from syncd.git.checkout import is_among_files
from syncd.kinds.known import OTHER_KINDS
from syncd.kinds.protocol import Kind
from syncd.store.layout import Store
from syncd.store.ledger import KINDS_FOLDER, Ledger, read_ledger
from syncd.store.receipt import Receipt
from syncd.store.trash import Trash
from syncd.util.files import is_within, locked, replace_file
from syncd.util.problems import UsageError


class Site(Struct, frozen=True):
    """One kind's store in the home or a project, with the config and the agents that it serves."""

    paths: Paths
    config: Config
    store: Store
    agents: list[Agent]  # The detected ones.
    project: str = ""  # The project's root; empty for the home.
    unattended: bool = False  # The daemon runs the pass, and no person reads what it prints.
    untouchable: frozenset[str] = frozenset()  # What a project tracks in git, other than syncd's own.
    known_as: frozenset[str] = frozenset()  # Names that a project shares with its worktrees and clones.
    stranded: frozenset[str] | None = None  # Of another kind: the sources that the skills' ledger calls so.
    skills: "Site | None" = None  # Of another kind: the site of the skills.
    receipts: Mapping[str, Receipt] = {}  # For a dry run: by folder, in place of those on the disk.

    @property
    def kind(self) -> Kind:
        return self.store.kind

    @property
    def is_of_skills(self) -> bool:
        return self.skills is None

    @property
    def trash(self) -> Trash:
        """The trash of the skills, which all kinds share."""
        return Trash((self.skills or self).store.work)

    @property
    def shared_folders(self) -> set[str]:
        """The agents' folders whose links and files a project commits."""
        return {agent.real_path for agent in self.agents if agent.id in self.config.shared_agents}

    def work_for(self, kind: Kind) -> str:
        return f"{self.store.work}/{KINDS_FOLDER}/{kind.name}"

    def for_kind(self, kind: Kind) -> "Site":
        """The same home or project as a site of another kind, with a store and a ledger of its own."""
        work = self.work_for(kind)
        agents = [served_in(agent, paths) for agent in self.agents if (paths := self._folders(agent, kind))]
        # An agent's folder may be a link to the store, where every agent would find what is meant for one.
        agents = [agent for agent in agents if not is_within(agent.real_path, self.store.live)]
        store = Store(f"{work}/store", work, kind)
        if self.config.commit:  # Beside the limited skills, so that a clone knows its files as syncd's.
            place = f"{os.path.dirname(self.store.limited)}/{kind.name}s"
            store = Store(place, work, kind, limited=f"{place}-limited")
        return replace(self, store=store, agents=agents, skills=self)

    def _folders(self, agent: Agent, kind: Kind) -> list[str]:
        assert kind.agent_paths
        at_home, in_project = kind.agent_paths(agent.row)
        if not self.project:
            return expand(at_home, agent.row.moved_by, self.paths.home)
        paths = [f"{self.project}/{folder}" for folder in in_project.split()]
        # A link that the project commits must not lead a write out of it, or into git's own folder.
        real = os.path.realpath(paths[0]) if paths else self.project
        return paths if real != self.project and is_among_files(real, self.project) else []


def home_site(paths: Paths, config: Config, *, unattended: bool = False) -> Site:
    store = Store(paths.store, paths.work)
    config = with_known_choices(paths, config, store.work)
    agents = detected_agents(paths.home, store.live, config.agents)
    return Site(paths, config, store, agents, unattended=unattended)


def other_sites(site: Site, ledger: Ledger) -> Iterator[Site]:
    """Make a site for each kind that a source asks for, that a skill needs, or that is still installed."""
    stranded = frozenset(name for name, record in ledger.sources.items() if record.stranded)
    for kind in OTHER_KINDS:
        sources = {}
        for name, source in site.config.sources.items():
            record = ledger.sources.get(name)
            needed = tuple(sorted(record.needed)) if record and kind.comes_unasked else ()
            if needed or kind.is_asked_for(source):
                sources[name] = replace(source, selection=replace(source.selection, needed=needed))
        if not sources:
            known = read_ledger(site.paths, site.work_for(kind))
            is_committed = site.config.commit and site.for_kind(kind).store.live_paths()
            if not (known.sources or known.served or is_committed):
                continue
        prefer = {name: source for name, source in site.config.prefer.items() if source in sources}
        config = replace(site.config, sources=sources, prefer=prefer)
        yield replace(site.for_kind(kind), config=config, stranded=stranded)


def with_known_choices(paths: Paths, config: Config, work: str) -> Config:
    """The config, with the choices of a missing or empty file as they last were. It may be an accident."""
    known = read_ledger(paths, work)
    if config.managed_is_blank and work == paths.work:
        off = known.managed_disabled
        config = replace(config, disabled=either(config.disabled, off), managed_disabled=off)
    if not config.is_blank:
        return config
    return replace(
        config,
        agents=config.agents if known.agents == AgentChoices() else known.agents,
        disabled=either(config.disabled, known.disabled),
        prefer=known.prefer | config.prefer,
    )


def followed_config(paths: Paths, table: dict[str, Any] | None = None) -> Config:
    """Load the home's config, unless its store follows another."""
    config = load_config(paths, table)
    check_config_is_followed(paths, read_ledger(paths, paths.work))
    return config


def check_config_is_followed(paths: Paths, ledger: Ledger) -> None:
    """Refuse a second config for one store, as two taking turns would remove each other's skills."""
    followed, given = ledger.config, paths.config
    if os.path.exists(followed) and os.path.realpath(followed) != os.path.realpath(given):
        remedy = f"Use that file (--config or SYNCD_CONFIG), or move it to {given}."
        raise UsageError("other-config", f"{paths.store} follows {followed}, not {given}.", remedy)


@contextmanager
def store_lock(work: str) -> Iterator[None]:
    """Hold the one lock over config edits and passes. It is not re-entrant."""
    with locked(f"{work}/lock"):
        if not os.path.exists(f"{work}/.gitignore"):  # Many keep ~/.agents in their dotfiles.
            with suppress(OSError):
                replace_file(f"{work}/.gitignore", b"*\n", durable=False)
        yield
