"""A project as a site: its store, its agents' folders and its sources at their locked commits."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from syncd.agents.detect import Agent, find_agents, mode_for
from syncd.agents.table import COPILOT
from syncd.config.load import load_config
from syncd.config.model import CommittedSource, Config, Selection, Source, matches
from syncd.config.paths import Paths
from syncd.content.files import SKILL_MD
from syncd.content.naming import key_for
from syncd.git.checkout import Checkout, find_checkout
from syncd.projects.lockfile import LOCK, pinned, read_lock, still_valid
from syncd.projects.manifest import MANIFEST, load_manifest, own_file
from syncd.reconcile.site import Site, other_sites, store_lock, with_known_choices
from syncd.store.layout import Store
from syncd.store.ledger import Ledger, read_ledger
from syncd.store.swap import same_mount
from syncd.util.files import entries
from syncd.util.problems import Problem, UsageError

if TYPE_CHECKING:
    from syncd.reconcile.plan import PassOptions
    from syncd.reconcile.report import Report

_STORE = ".agents/skills"
_LIMITED = ".agents/syncd/limited"  # Committed skills that only some agents are to see.


class Project:
    def __init__(self, paths: Paths, checkout: Checkout) -> None:
        self.paths = paths
        self.checkout = checkout
        self.root = checkout.root

    @property
    def config_path(self) -> str:
        return own_file(self.checkout, MANIFEST)

    @property
    def lock_path(self) -> str:
        return own_file(self.checkout, LOCK)

    @property
    def work(self) -> str:
        """Its work area: in git's own folder, where no commit can plant anything, if renames reach it."""
        if same_mount(self.checkout.git_dir, self.root):
            return f"{self.checkout.git_dir}/syncd"
        return self._inside(".agents/.syncd")

    @property
    def store(self) -> str:
        return self._inside(_STORE)

    def load(self, table: dict[str, Any] | None = None) -> Config:
        return load_manifest(self.checkout, load_config(self.paths), table)

    def load_pinned(self) -> Config:
        """Its config, with each git source at its locked commit."""
        config = self.load()
        return pinned(config, still_valid(read_lock(self.lock_path), config))

    @property
    def is_new(self) -> bool:
        """Whether it has yet to get its first source."""
        return self.load().is_blank and not os.path.exists(self.lock_path)

    @property
    def is_gone(self) -> bool:
        return not os.path.exists(f"{self.checkout.git_dir}/HEAD") or not os.path.exists(f"{self.root}/.git")

    @property
    def has_manifest(self) -> bool:
        return os.path.lexists(f"{self.root}/{MANIFEST}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold its store's lock. Writing makes missing folders, so a deleted project has to be noticed."""
        try:
            self._require_presence()
            with store_lock(self.work):
                self._require_presence()
                yield
        finally:
            self._require_presence()

    def fault(self) -> Problem | None:
        """What is wrong with its own files, if anything."""
        try:
            self._require_presence()
            load_manifest(self.checkout, Config(self.paths.config, True, {}))
            read_lock(self.lock_path)
            self._inside(_STORE)
        except UsageError as error:
            return error.problem
        return None

    def site(self, config: Config | None = None, *, unattended: bool = False) -> Site:
        """The site of its skills, at the locked commits. Any `config` must be `pinned` already."""
        config = config or self.load_pinned()
        self._require_presence()
        config = with_known_choices(self.paths, config, self.work)
        limited = self._inside(_LIMITED) if config.commit else ""
        store = Store(self.store, self.work, limited=limited)
        agents = self._agents(config, store.live)
        folders = {store.live, *(folder for agent in agents for folder in agent.reads)}
        tracked = self.checkout.tracked_entries([*folders, f"{self.root}/.agents"])
        if store.work in tracked:
            raise UsageError("project", f"The project commits {store.work}.", "Remove it from git.")
        site = Site(self.paths, config, store, agents, self.root, unattended, tracked, self.checkout.names())
        if config.commit:
            tracked -= self._committed_by_syncd(site)
        sources = self._committed(sorted(folders - {store.live}), tracked) | config.sources
        return replace(site, config=replace(config, sources=sources), untouchable=tracked)

    def other_sites(self, site: Site, ledger: Ledger) -> list[Site]:
        """The sites of the other kinds in use, given that of its skills and the ledger of that."""
        others = []
        for other in other_sites(site, ledger):
            if other.config.commit and other.kind.generate:
                other = self._with_copilot(site, other)
            tracked = self.checkout.tracked_entries({agent.real_path for agent in other.agents})
            if other.config.commit:
                for place in (other.store.live, other.store.limited):
                    if os.path.realpath(place) != place:
                        raise UsageError("project", f"{place} is a link.", "Make it a plain folder.")
                tracked -= self._committed_by_syncd(replace(other, untouchable=tracked))
            others.append(replace(other, untouchable=tracked))
        return others

    def frozen_site(self) -> Site:
        """Its site with an empty config, which leaves skills as they are while its files cannot be used."""
        return self.site(self.load({}), unattended=True)

    def reconcile(
        self, site: Site, options: "PassOptions", home_lock: AbstractContextManager[None] | None = None
    ) -> "Report":
        """Run a pass, hide from git what is not to be committed, and keep copies of edits. Hold its lock."""
        # Late, as every command loads this module, and most run outside a project.
        from syncd.projects.hiding import hide_from_git
        from syncd.projects.keeping import keep_edits
        from syncd.reconcile.engine import reconcile
        from syncd.reconcile.observe import observe
        from syncd.reconcile.plan import scanner_for

        report = reconcile(site, options)
        found = observe(site, scanner_for(site), {})
        if not self.is_gone:
            report.problems += hide_from_git(self.checkout, site, found)
            report.problems += keep_edits(site, found, home_lock or store_lock(self.paths.work))
        return report

    def _with_copilot(self, skills: Site, other: Site) -> Site:
        """Commit Copilot's files too. In a clone, only those keep it from running Claude Code's."""
        config = replace(other.config, shared_agents=other.config.shared_agents | {COPILOT})
        agents = replace(skills, agents=self._agents(config, skills.store.live)).for_kind(other.kind).agents
        return replace(other, config=config, agents=agents)

    def _committed_by_syncd(self, site: Site) -> frozenset[str]:
        from syncd.projects.hiding import committed_by_syncd

        return committed_by_syncd(self.checkout, site)

    def _require_presence(self) -> None:
        if self.is_gone:
            repair = "run `git worktree repair` in that repository"
            remedy = f"If it is a worktree whose repository has moved, {repair}."
            raise UsageError("project-gone", f"The git repository of {self.root} is gone.", remedy)

    def _inside(self, relative: str) -> str:
        path = f"{self.root}/{relative}"
        if not self.checkout.holds(path) or os.path.realpath(path) == self.root:
            raise UsageError("project", f"{path} leads outside the project.", "Make it a plain folder.")
        return os.path.realpath(path)

    def _agents(self, config: Config, store: str) -> list[Agent]:
        """The agents on this machine, and those that the project has a folder for or commits links for."""
        agents = []
        for agent in find_agents(self.paths.home, self.paths.store, config.agents):
            paths = sorted(agent.row.project.split(), key=lambda path: path == _STORE)  # Its own comes first.
            marker = paths[0].rpartition("/")[0]
            in_project = marker.startswith(".") and marker not in (".agents", ".github")
            has_folder = in_project and os.path.isdir(f"{self.root}/{marker}")
            if agent.detected or has_folder or agent.id in config.shared_agents:
                reads = [os.path.realpath(f"{self.root}/{path}") for path in paths]
                reads = [folder for folder in reads if folder != self.root and self.checkout.holds(folder)]
                if reads:
                    mode = mode_for(agent.id, reads, store, config.agents)
                    local = replace(
                        agent, path=reads[0], real_path=reads[0], reads=tuple(dict.fromkeys(reads))
                    )
                    agents.append(replace(local, homes=(self.root,), detected=True, mode=mode))
        return agents

    def _committed(self, folders: list[str], tracked: frozenset[str]) -> dict[str, Source]:
        """Make a source of each agent's folder that has committed skills, so that the others get them."""
        sources: dict[str, Source] = {}
        for folder in folders:
            paths = [path for path in tracked if os.path.dirname(path) == folder and not os.path.islink(path)]
            names = sorted(os.path.basename(path) for path in paths if os.path.isfile(f"{path}/{SKILL_MD}"))
            if names:
                name = "." + os.path.relpath(folder, self.root).replace("/", "-").lstrip(".")
                sources[name] = CommittedSource(
                    name=name, scope="personal", root=folder, selection=Selection(only=tuple(names))
                )
        return sources


def project_at(paths: Paths, folder: str) -> Project | None:
    """The project that holds a folder, unless its store is the home's, as in a dotfiles repository."""
    checkout = find_checkout(folder)
    if checkout is None or os.path.realpath(f"{checkout.root}/{_STORE}") == paths.store:
        return None
    return Project(paths, checkout)


def current_project(paths: Paths) -> Project | None:
    try:
        project = project_at(paths, os.getcwd())
    except FileNotFoundError:  # The current folder was deleted.
        return None
    return project if project and project.has_manifest else None


def remembered_projects(paths: Paths) -> list[Project]:
    """The projects that a person has synced and that are still there."""
    found = ((root, project_at(paths, root)) for root in read_ledger(paths, paths.work).projects)
    return [project for root, project in found if project and project.root == root]


def committed_against_policy(site: Site) -> list[Problem]:
    """Report the switched-off skills that a project commits. One machine's policy does not remove those."""
    paths = set(site.untouchable)
    if site.config.commit and site.config.managed_disabled:
        paths.update(
            entry.path for place in (site.store.live, site.store.limited) for entry in entries(place)
        )
    return [
        Problem(
            "managed-committed",
            f"{site.paths.managed_config} switches {name} off, but the project commits it in {path}.",
            "Agents that read that folder still load it. Remove it from the project.",
            skill=name,
        )
        for path in sorted(paths)
        if matches(name := key_for(os.path.basename(path)), site.config.managed_disabled)
        and os.path.isfile(f"{path}/{SKILL_MD}")
    ]
