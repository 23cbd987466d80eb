"""Looking at the disk. Nothing here writes to it, other than to caches."""

import os
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.base.files import entries, is_within
from syncd.base.problems import Problem, SyncdError, disk_problem
from syncd.config.model import Source
from syncd.reconcile.ownership import following_renames, with_owner
from syncd.reconcile.site import Site, check_config_is_followed
from syncd.skills.files import SKILL_MD
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import source_problem
from syncd.sources.offers import Catalog
from syncd.store.area import Area
from syncd.store.folder import Folder, read_folder
from syncd.store.ledger import Ledger, read_ledger
from syncd.store.scan import Scanner


class Shelf(Struct, frozen=True):
    """An agent's own skills folder. Agents that share a real folder share a shelf."""

    path: str
    agents: list[Agent]
    area: Area
    links: dict[str, str]  # syncd's, with their targets.
    copies: list[Folder]  # syncd's, live or parked.
    others: dict[str, Folder]  # Everything else.


class Found(Struct, frozen=True):
    stored: Ledger
    ledger: Ledger  # The same, under the sources' present names.
    catalogs: dict[str, Catalog]  # A source that is missing here cannot be read just now.
    folders: list[Folder]  # The store's, the limited ones, then the parked ones.
    shelves: list[Shelf]
    problems: list[Problem]


def observe(site: Site, scanner: Scanner, commits: Mapping[str, str]) -> Found:
    """`commits` stands in for the fetched tips of the sources that it names."""
    area = site.area
    stored = read_ledger(area.work)
    check_config_is_followed(site.places, stored)  # A project's ledger names no config.
    ledger = following_renames(stored, site.config)
    catalogs, problems = {}, []
    for name, source in site.config.sources.items():
        try:
            catalogs[name] = _catalog(site, source, commits.get(name))
        except SyncdError as error:
            problems.append(source_problem(source, error.problem))

    paths = [
        entry.path
        for place in (area.live, area.limited)
        for entry in entries(place)
        if entry.name[0] != "." and entry.path not in site.untouchable and not _is_empty_folder(entry)
    ]
    folders = [
        *_tracked(site, area.live),
        *(read_folder(path, scanner) for path in paths + area.parked_paths()),
    ]

    sharing: dict[str, list[Agent]] = {}
    for agent in site.agents:
        if not is_within(agent.folder, area.live):
            sharing.setdefault(agent.folder, []).append(agent)
    shelves = []
    for path, agents in sharing.items():
        try:
            shelves.append(_read_shelf(site, path, agents, scanner))
        except OSError as error:
            problems += (
                [] if agents[0].excluded else [disk_problem(error, f"read {agents[0].row.name}'s folder")]
            )
    for found in (folders, *(shelf.copies for shelf in shelves)):
        found[:] = [with_owner(folder, ledger, site.config) for folder in found]
    return Found(stored, ledger, catalogs, folders, shelves, problems)


def _catalog(site: Site, source: Source, commit: str | None) -> Catalog:
    catalog = catalog_of(source, site.places.cache, site.area.live, commit)
    if not (site.project and source.folder):
        return catalog
    real = {offer.path: os.path.realpath(f"{source.folder}/{offer.path}") for offer in catalog.offers}
    return replace(catalog, offers=[one for one in catalog.offers if is_within(real[one.path], site.project)])


def _tracked(site: Site, place: str) -> list[Folder]:
    """What git tracks is never ours, receipt or not, and keeps its name even while it is deleted."""
    paths = sorted(path for path in site.untouchable if os.path.dirname(path) == place)
    folders = (
        Folder(path, os.path.basename(path), is_skill=os.path.isfile(f"{path}/{SKILL_MD}")) for path in paths
    )
    return [folder for folder in folders if folder.name[0] != "."]


def _is_empty_folder(entry: os.DirEntry[str]) -> bool:
    try:
        with os.scandir(entry) as listing:
            return not entry.is_symlink() and next(listing, None) is None
    except OSError:
        return False


def _read_shelf(site: Site, path: str, agents: list[Agent], scanner: Scanner) -> Shelf:
    area = site.area.for_copies(path)
    shelf = Shelf(path, agents, area, {}, [], {folder.name: folder for folder in _tracked(site, path)})
    usual = os.path.relpath(site.area.live, path)
    for entry in entries(path):
        if entry.path in site.untouchable:
            continue
        if (target := _link_target(entry)) and (
            target == f"{usual}/{entry.name}" or _is_our_link(site.area, entry, target)
        ):
            shelf.links[entry.name] = target
        elif entry.name[0] != ".":
            folder = read_folder(entry.path, scanner, copy=True)
            if folder.receipt:
                shelf.copies.append(folder)
            else:
                shelf.others[entry.name] = folder
    shelf.copies.extend(read_folder(parked, scanner, copy=True) for parked in area.parked_paths())
    return shelf


def _link_target(entry: os.DirEntry[str]) -> str:
    try:
        return os.readlink(entry) if entry.is_symlink() else ""
    except FileNotFoundError:
        return ""


def _is_our_link(area: Area, entry: os.DirEntry[str], target: str) -> bool:
    """Whether it leads to the store's entry of the same name, or into the work area."""
    parent, name = os.path.split(os.path.join(os.path.dirname(entry.path), target.rstrip("/")))
    parent = os.path.realpath(parent)
    if (parent == area.live and name == entry.name) or is_within(parent, area.work):
        return True
    # Moving the home, or the agent's folder, leaves our links dangling.
    endings = (f".agents/skills/{entry.name}", f"syncd/limited/{entry.name}")
    return target.endswith(endings) and not os.path.exists(entry.path)
