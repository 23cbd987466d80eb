"""Every skill that syncd knows of, and which agents get it."""

from msgspec import Struct

from syncd.config.places import Places
from syncd.projects.project import sites_here
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.passes import Survey, survey
from syncd.reconcile.plan import live_path
from syncd.reconcile.serve import agents_reached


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


def rows_of(seen: Survey) -> list[Row]:
    """By name, and within a name the winner first."""
    rows = [_row(seen, one) for one in seen.store.candidates if not one.folder or one.folder.is_skill]
    for plan in seen.shelves:
        for name, folder in plan.shelf.others.items():
            if folder.is_skill and name not in plan.serves:
                agents = [agent.id for agent in seen.site.agents if plan.shelf.path in agent.reads]
                reason, project = f"it is in {plan.agent.row.name}'s own folder", seen.site.project or None
                rows.append(
                    Row(
                        name,
                        "local",
                        "personal",
                        None,
                        None,
                        folder.path,
                        agents,
                        folder.path,
                        project,
                        reason,
                    )
                )
    return sorted(rows, key=lambda row: row.name.lower())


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
    return Row(
        candidate.name,
        state,
        candidate.scope,
        candidate.source.name if candidate.source else None,
        commit or None,
        offer.path if offer else receipt.path if receipt else on_disk or "",
        [agent.id for agent in agents_reached(site, candidate, seen.shelves)],
        on_disk,
        site.project or None,
        candidate.reason,
    )
