"""Looking at the disk. Nothing here writes to it, other than to caches."""

import os
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.config.model import FolderSource, Source
from syncd.content.naming import NOT_FOR_USE, key_for
from syncd.content.offers import Catalog
from syncd.kinds import managers
from syncd.reconcile import moves, sharing
from syncd.reconcile.accepted import consent_for, elsewhere_if_new
from syncd.reconcile.site import Site, check_config_is_followed
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import source_problem
from syncd.store.consent import Consent
from syncd.store.folder import Folder, folder_by, read_folder
from syncd.store.history import Action, Change
from syncd.store.layout import Store
from syncd.store.ledger import Ledger, SourceRecord, read_ledger
from syncd.store.scan import Scanner
from syncd.util.files import entries, is_within
from syncd.util.problems import Problem, SyncdError, disk_problem

if TYPE_CHECKING:
    from syncd.store.loose import LooseFile

_DEEPEST_GROUP = 4


class AgentFolder(Struct, frozen=True):
    """An agent's own skills folder. Agents that share a real folder share one of these."""

    path: str
    agents: list[Agent]
    store: Store
    links: dict[str, str]  # syncd's, with their targets.
    copies: list[Folder]  # syncd's, live or parked.
    others: dict[str, Folder]  # Everything else.
    borrowed: set[str] = set()  # Those of the links that another store made, and that therefore stay.
    files: "list[LooseFile]" = []  # For a kind of generated files: syncd's, live and then parked,
    taken: dict[str, str] = {}  # and the paths of the others, by name and by file name.

    def change(self, action: Action, name: str, path: str, site: Site, source: str = "") -> Change:
        return Change(action, name, source, agent=self.agents[0].id, path=path, project=site.project)


class Found(Struct, frozen=True):
    """All that a pass reads before it plans."""

    stored: Ledger
    ledger: Ledger  # The same, under the sources' present names.
    catalogs: dict[str, Catalog]  # A source that is missing here cannot be read just now.
    folders: list[Folder]  # The store's, the limited ones, then the parked ones.
    agent_folders: list[AgentFolder]
    problems: list[Problem]
    consent: dict[str, Consent] = {}  # By repository, for those that this home has had.
    unsaved_consent: dict[str, Consent] = {}  # The part of it that is still in a ledger of format 1.
    elsewhere: list[SourceRecord] | None = None  # In a project's first sync: the machine's other sources.
    grouped: list[Folder] = []  # The person's own, in subfolders of the store.
    provided: managers.Provided = {}  # What agents have through their own managers.

    @property
    def copies(self) -> list[Folder]:
        """syncd's copies, in all the agents' folders."""
        return [copy for agent_folder in self.agent_folders for copy in agent_folder.copies]

    @property
    def others(self) -> list[Folder]:
        """What is not syncd's there."""
        return [other for agent_folder in self.agent_folders for other in agent_folder.others.values()]

    @property
    def link_paths(self) -> set[str]:
        return {f"{folder.path}/{name}" for folder in self.agent_folders for name in folder.links}


def observe(site: Site, scanner: Scanner, commits: Mapping[str, str]) -> Found:
    """Read the ledger, the catalogs and the folders. `commits` stand in for their sources' fetched tips."""
    stored = read_ledger(site.paths, site.store.work)
    check_config_is_followed(site.paths, stored)  # A project's ledger names no config.
    ledger = moves.following_renames(stored, site.config)
    if site.stranded is not None:
        records = {name: replace(old, stranded=name in site.stranded) for name, old in ledger.sources.items()}
        ledger = replace(ledger, sources=records)
    catalogs, problems = {}, []
    checked = sharing.times_checked(site)  # First, as a fetch may end once a catalog has been read.
    for name, source in site.config.sources.items():
        try:
            catalogs[name] = _catalog(site, source, commits.get(name))
        except SyncdError as error:
            problems.append(source_problem(source, error.problem))

    folders = _read_store(site, scanner, ledger)
    folders, left_alone = sharing.yield_to_others(site, ledger, catalogs, checked, folders)
    catalogs = {name: catalog for name, catalog in catalogs.items() if name not in left_alone}
    problems += left_alone.values()
    for name, source in site.config.git_sources.items():
        if name in catalogs and name in ledger.sources and catalogs[name].skills:
            try:
                ledger, catalogs[name] = moves.follow_moves(site, source, ledger, catalogs[name], folders)
            except SyncdError as error:
                problems.append(source_problem(source, error.problem))
                del catalogs[name]
    folders = [moves.with_new_path(folder, ledger) for folder in folders]
    offered = {offer.name for catalog in catalogs.values() for offer in catalog.offers}
    grouped = _grouped(site, folders, offered)

    had = ledger.served.union(folder.name for folder in folders + grouped)
    agent_folders = []
    for path, agents in _agents_by_folder(site).items():
        try:
            agent_folders.append(_read_agent_folder(site, path, agents, scanner, ledger, had, offered))
        except OSError as error:
            if not agents[0].excluded:
                problems.append(disk_problem(error, f"read {agents[0].row.name}'s folder"))
    folders = _with_own_companions(site, folders, agent_folders)
    consent, unsaved = consent_for(site, ledger)
    found = Found(stored, ledger, catalogs, folders, agent_folders, problems, consent, unsaved)
    agents = [] if site.project else site.agents  # What a project holds is the same for everyone.
    provided = managers.provided(agents, site.config.sources, catalogs, os.path.dirname(site.paths.cache))
    return replace(found, elsewhere=elsewhere_if_new(site, ledger), grouped=grouped, provided=provided)


def _read_store(site: Site, scanner: Scanner, ledger: Ledger) -> list[Folder]:
    paths = [path for path in site.store.live_paths() if path not in site.untouchable]
    folders = _tracked(site, site.store.live)
    for path in paths + site.store.parked_paths():
        folder = moves.with_owner(_read(site, path, scanner), ledger, site.config)
        # Anyone can commit a receipt, so it does not vouch for files that syncd has yet to write.
        if site.config.commit and folder.receipt and folder.is_incomplete:
            folder = replace(folder, receipt=replace(folder.receipt, unvetted=True))
        folders.append(folder)
    return folders


def _read(site: Site, path: str, scanner: Scanner, *, copy: bool = False) -> Folder:
    if receipt := site.receipts.get(path):
        return folder_by(receipt, path, scanner, site.kind)
    return read_folder(path, scanner, copy=copy, kind=site.kind)


def _grouped(site: Site, folders: list[Folder], offered: set[str]) -> list[Folder]:
    """Find the person's skills in the store's subfolders, such as `pack/lint`, whose names are free."""
    groups = [folder.path for folder in folders if not (folder.is_skill or folder.receipt or site.project)]
    groups = [path for path in groups if os.path.dirname(path) == site.store.live]
    if not groups:
        return []
    taken = offered | {key_for(folder.name) for folder in folders}
    found = []
    for _ in range(_DEEPEST_GROUP):
        inner = []
        for group in groups:
            with suppress(OSError):
                inner += [entry for entry in entries(group) if entry.name[0] != "." and entry.is_dir()]
        groups = []
        for entry in sorted(inner, key=lambda entry: entry.path):
            if not os.path.isfile(f"{entry.path}/{site.kind.marker}"):
                if not entry.is_symlink() and entry.name not in NOT_FOR_USE:
                    groups.append(entry.path)
            elif key_for(entry.name) not in taken:
                taken.add(key_for(entry.name))
                found.append(Folder(entry.path, entry.name, kind=site.kind, is_grouped=True))
    return found


def _with_own_companions(site: Site, folders: list[Folder], agent_folders: list[AgentFolder]) -> list[Folder]:
    """Mark the person's plain folders that their own skills need beside them, so that agents get both."""
    own = [folder for folder in folders if not folder.receipt]
    plain = {folder.path for folder in own if not folder.is_skill and os.path.isdir(folder.path)}
    if not (plain and (paths_out_of := site.kind.paths_out_of)):
        return folders
    own += [other for agent_folder in agent_folders for other in agent_folder.others.values()]
    needed = {path.split("/")[1] for folder in own if folder.is_skill for path in paths_out_of(folder.path)}
    return [
        replace(folder, is_companion=True) if folder.path in plain and folder.name in needed else folder
        for folder in folders
    ]


def _catalog(site: Site, source: Source, commit: str | None) -> Catalog:
    catalog = catalog_of(source, site.paths.cache, site.store.live, commit, site.kind)
    if site.kind.comes_unasked:
        catalog = taken_parts(catalog, source, is_asked_for=site.kind.is_asked_for(source))
    if not (site.project and isinstance(source, FolderSource)):
        return catalog
    real = {offer.path: os.path.realpath(f"{source.root}/{offer.path}") for offer in catalog.offers}
    return replace(
        catalog, offers=[offer for offer in catalog.offers if is_within(real[offer.path], site.project)]
    )


def taken_parts(catalog: Catalog, source: Source, *, is_asked_for: bool) -> Catalog:
    """Narrow a catalog to what the config takes and what skills need, under the names that they get."""
    selection, offers, passed_over = source.selection, [], dict(catalog.passed_over)
    for offer in catalog.offers:
        is_needed = offer.path in selection.needed and selection.allows(offer.name, offer.path)
        if is_needed or (is_asked_for and selection.takes(offer.name, offer.path)):
            offers.append(replace(offer, name=selection.name_for(offer.name, offer.path)))
        else:
            passed_over[offer.path] = offer.name
    return replace(catalog, offers=offers, passed_over=passed_over)


def _tracked(site: Site, place: str) -> list[Folder]:
    """List what git tracks in a folder. It is never ours, and keeps its name even while it is deleted."""
    paths = sorted(path for path in site.untouchable if os.path.dirname(path) == place)
    folders = (
        Folder(path, os.path.basename(path), is_skill=os.path.isfile(f"{path}/{site.kind.marker}"))
        for path in paths
    )
    return [folder for folder in folders if folder.name[0] != "."]


def _agents_by_folder(site: Site) -> dict[str, list[Agent]]:
    agents: dict[str, list[Agent]] = {}
    for agent in site.agents:
        agents.setdefault(agent.real_path, []).append(agent)
    if not site.project:
        for agent in site.agents:
            for former in agent.former_folders:  # Served nothing, so that our links and copies leave it.
                agents.setdefault(former, [replace(agent, excluded=True)])
    return {folder: readers for folder, readers in agents.items() if not is_within(folder, site.store.live)}


def _read_agent_folder(
    site: Site, path: str, agents: list[Agent], scanner: Scanner, ledger: Ledger, had: Set[str], new: Set[str]
) -> AgentFolder:
    """Tell syncd's entries from the rest. They bear a name that the store has `had`, or a `new` one."""
    store, served = site.store.for_copies(path), had | new
    if site.kind.generate:
        from syncd.store.loose import read_loose, read_loose_folder  # Few homes have such a kind.

        files, taken = read_loose_folder(path, served, site.untouchable)
        files += filter(None, map(read_loose, store.parked_paths()))
        return AgentFolder(path, agents, store, {}, [], {}, files=files, taken=taken)
    links, copies, others = {}, [], {folder.name: folder for folder in _tracked(site, path)}
    usual = os.path.relpath(site.store.live, path)  # Most links are told by this, without a look at the disk.
    for entry in entries(path):
        if entry.path in site.untouchable:
            continue
        # A container that mounts an agent's folder finds links and copies there that its host made.
        target = _link_target(entry) if entry.name in served else ""
        if target and (
            (target.startswith(f"{usual}/") and target.endswith(f"/{entry.name}"))
            or site.store.is_our_link(entry.path, target, ledger.stores)
        ):
            links[entry.name] = target
        elif entry.name[0] != ".":
            folder = _read(site, entry.path, scanner, copy=True)
            if folder.receipt and entry.name in served:
                copies.append(folder)
            else:
                is_another_kinds = folder.receipt and site.kind.marker not in folder.files
                others[entry.name] = replace(folder, is_skill=False) if is_another_kinds else folder
    copies += [_read(site, parked, scanner, copy=True) for parked in store.parked_paths()]
    copies = [moves.with_new_path(moves.with_owner(copy, ledger, site.config), ledger) for copy in copies]
    borrowed = {
        name for name in links if name not in had or ledger.borrowed.get(f"{path}/{name}") == links[name]
    }
    return AgentFolder(path, agents, store, links, copies, others, borrowed)


def _link_target(entry: os.DirEntry[str]) -> str:
    try:
        return os.readlink(entry) if entry.is_symlink() else ""
    except FileNotFoundError:
        return ""
