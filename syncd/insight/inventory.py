"""Every skill that syncd knows of, and which agents get it."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from syncd.base.problems import Problem
from syncd.base.text import some
from syncd.config.model import Source
from syncd.config.places import Places
from syncd.projects.project import sites_here
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.passes import Survey, survey
from syncd.reconcile.plan import live_path
from syncd.reconcile.serve import agents_reached
from syncd.reconcile.site import Site
from syncd.sources.health import health_of


class Row(Struct, frozen=True):
    name: str
    state: str
    scope: str
    source: str | None
    commit: str | None
    path: str  # In its repository. For a skill without one, on the disk.
    agents: list[str]
    folder: str | None  # On the disk.
    project: str | None
    reason: str


def surveys_here(places: Places) -> list[Survey]:
    """The home's, and then the current project's."""
    return [survey(site) for site in reversed(sites_here(places))]


def rows_of(seen: Survey, *, own_folders: bool = True) -> list[Row]:
    """By name, and within a name the winner first. `own_folders` adds what lies in agents' own."""
    rows = [_row(seen, one) for one in seen.store.candidates if not one.folder or one.folder.is_skill]
    rows += _in_own_folders(seen) if own_folders else ()
    return sorted(rows, key=lambda row: row.name.lower())


def unapplied(seen: Survey) -> list[Problem]:
    """A warning, if the disk is not yet as the config and the fetched commits would have it."""
    names = list(dict.fromkeys(change.skill for change in seen.pending))
    where = f" in {seen.site.project}" if seen.site.project else ""
    message = f"Changes to {some(names)}{where} are not applied yet."
    return [Problem("pending", message, "Run `syncd sync`.")] if names else []


def troubles(seen: Survey) -> list[Problem]:
    """Failed checks, what the pass reports, and what it has yet to do."""
    errors = (health_of(seen.site.places.state, one).error for one in seen.site.config.sources.values())
    return [*filter(None, errors), *seen.problems, *unapplied(seen)]


def is_committed(site: Site, source: Source) -> bool:
    """Whether it only stands for what a project commits in an agent's folder. No config names it."""
    return bool(site.project) and source.name.startswith(".")


def _in_own_folders(seen: Survey) -> Iterator[Row]:
    project = seen.site.project or None
    for plan in seen.shelves:
        agents = [agent.id for agent in seen.site.agents if plan.shelf.path in agent.reads]
        reason = f"it is in {plan.agent.row.name}'s own folder"
        scope = "project" if project else "personal"
        for name, folder in plan.shelf.others.items():
            if folder.is_skill and name not in plan.serves:
                yield Row(name, "local", scope, None, None, folder.path, agents, folder.path, project, reason)


def _row(seen: Survey, candidate: Candidate) -> Row:
    site, folder, offer = seen.site, candidate.folder, candidate.offer
    receipt = folder.receipt if folder else None
    on_disk = folder.path if folder else live_path(site, candidate) if candidate.is_live else None
    commit = candidate.commit
    if receipt and not (offer and offer.files == receipt.files):
        commit = receipt.commit  # What is installed is not what is on offer.
    copies = [plan.copies[candidate.name] for plan in seen.shelves if candidate.name in plan.copies]
    state: str = candidate.state
    if (
        candidate.is_live
        and state in ("current", "edited", "local")
        and any(copy.conflicts for copy in copies)
    ):
        state = "conflict"
    elif state == "current" and any(copy.is_edited for copy in copies):
        state = "edited"
    row = Row(
        candidate.name,
        state,
        "project" if site.project and not candidate.source else candidate.scope,
        candidate.source.name if candidate.source else None,
        commit or None,
        offer.path if offer else receipt.path if receipt else on_disk or "",
        [agent.id for agent in agents_reached(site, candidate, seen.shelves)],
        on_disk,
        site.project or None,
        candidate.reason,
    )
    if candidate.source and offer and is_committed(site, candidate.source):
        path = f"{candidate.source.folder}/{offer.path}"
        row = replace(row, scope="project", source=None, path=path, folder=path)
        return replace(row, state="local", reason="the project commits it") if state == "current" else row
    return row
