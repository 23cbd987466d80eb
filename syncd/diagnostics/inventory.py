"""Every skill that syncd knows of, and which agents get it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import CommittedSource, matches
from syncd.content.files import SKILL_MD
from syncd.content.needs import Lack
from syncd.reconcile.candidate import Candidate, State
from syncd.reconcile.lacks import Lacks
from syncd.reconcile.plan import Plan
from syncd.reconcile.plan_agents import agents_reached
from syncd.reconcile.plan_store import live_path
from syncd.sources.health import health_of
from syncd.util.files import entries
from syncd.util.problems import Problem
from syncd.util.text import some


class ListedSkill(Struct, frozen=True):
    """A skill as `list` shows it."""

    name: str
    state: State
    scope: str
    source: str | None
    commit: str | None
    path: str  # In its repository. For a skill without one, on the disk.
    agents: list[str]
    folder: str | None  # On the disk.
    project: str | None
    reason: str
    kind: str = "skill"
    lacks: list[Lack] = []
    on_request: bool = False

    # Known only once every skill is read.
    description: str | None = None
    cost: int | None = None  # Characters in Claude Code's listing. Zero if it is not in that.
    loses_description: bool | None = None

    def has_words(self, words: Iterable[str]) -> bool:
        text = f"{self.name} {self.description or ''}".casefold()
        return all(word.casefold() in text for word in words)


def list_skills(plan: Plan, *, own_folders: bool = True) -> list[ListedSkill]:
    """List a plan's skills by name, each name's winner first. `own_folders` adds those in agents' own."""
    lacks = Lacks(plan.store.candidates)
    listed = filter(is_listed, plan.store.candidates)
    rows = [replace(listed_skill(plan, candidate), lacks=lacks.of(candidate)) for candidate in listed]
    if own_folders and plan.is_of_skills:
        rows += _in_own_folders(plan)
    return sorted(rows, key=lambda row: row.name.lower())


def is_listed(candidate: Candidate) -> bool:
    return candidate.is_skill or candidate.state in ("held", "conflict")


def skills_in_place(plans: list[Plan]) -> int:
    """Count the skills that syncd serves. Every command gives this count."""
    return sum(plan.live for plan in plans)


def unapplied(plan: Plan) -> list[Problem]:
    """Warn if the disk is not yet as the config and the fetched commits would have it."""
    if plan.site.project and plan.site.config.is_blank:  # As in a merge. Nothing says what is wanted.
        return []
    names = list(dict.fromkeys(change.skill for change in plan.pending))
    where = f" in {plan.site.project}" if plan.site.project else ""
    message = f"Changes to {some(names)}{where} are not applied yet."
    return [Problem("pending", message, "Run `syncd sync`.")] if names else []


def problems_of(plan: Plan) -> list[Problem]:
    """Gather failed fetches, what the pass reports, and what it has yet to do."""
    errors = (health_of(plan.site.paths.state, source).error for source in plan.site.config.sources.values())
    return [*filter(None, errors), *plan.problems, *unapplied(plan)]


def misspelled_markers(plans: list[Plan]) -> Iterator[Problem]:
    """Find own folders that no agent loads, only because of how their SKILL.md is spelled."""
    for found in (plan.found for plan in plans if plan.site.kind.marker == SKILL_MD):
        for folder in (folder for folder in found.folders + found.others if not folder.is_skill):
            with suppress(OSError):
                for entry in entries(folder.path):
                    if entry.name != SKILL_MD and entry.name.lower() == SKILL_MD.lower():
                        message = f"No agent loads {folder.path}, as its {SKILL_MD} is spelled {entry.name}."
                        yield Problem(
                            "misspelled-marker", message, f"Rename it to {SKILL_MD}.", skill=folder.name
                        )


def _in_own_folders(plan: Plan) -> Iterator[ListedSkill]:
    project = plan.site.project or None
    for served in plan.agent_folders:
        agents = [agent.id for agent in plan.site.agents if served.agent_folder.path in agent.reads]
        reason = f"it is in {served.agent.row.name}'s own folder"
        scope = "project" if project else "personal"
        for name, folder in served.agent_folder.others.items():
            if folder.is_skill and name not in served.serves:
                yield ListedSkill(
                    name, "local", scope, None, None, folder.path, agents, folder.path, project, reason
                )


def _shown_state(plan: Plan, candidate: Candidate) -> State:
    """Give a skill's state, counting the edits and conflicts in agents' copies and generated files."""
    name, state = candidate.name, candidate.state
    copies = [served.copies[name] for served in plan.agent_folders if name in served.copies]
    files = [served.files for served in plan.agent_folders if candidate.is_live]
    has_conflict = any(copy.conflicts for copy in copies) or any(name in each.conflicts for each in files)
    if has_conflict and candidate.is_live and state in ("current", "edited", "local"):
        return "conflict"
    is_edited = any(copy.is_edited for copy in copies) or any(name in each.edited for each in files)
    return "edited" if is_edited and state == "current" else state


def _is_on_request(skill: Candidate) -> bool:
    return bool(skill.is_live and skill.source and matches(skill.name, skill.source.selection.on_request))


def listed_skill(plan: Plan, candidate: Candidate) -> ListedSkill:
    """Make a candidate's row for `list`."""
    site, folder, offer, receipt = plan.site, candidate.folder, candidate.offer, candidate.receipt
    on_disk = folder.path if folder else None
    if not folder and candidate.is_live:
        on_disk = live_path(site, candidate)
    upstream = offer or receipt
    commit = candidate.commit
    if receipt and not (offer and offer.files == receipt.offered):
        commit = receipt.commit or commit  # What is installed is not what is on offer.
    state = _shown_state(plan, candidate)
    row = ListedSkill(
        name=candidate.name,
        state=state,
        scope="project" if site.project and not candidate.source else candidate.scope,
        source=candidate.source.name if candidate.source else None,
        commit=commit or None,
        path=upstream.path if upstream else on_disk or "",
        agents=[agent.id for agent in agents_reached(site, candidate, plan.agent_folders)],
        folder=on_disk,
        project=site.project or None,
        reason=candidate.reason,
        kind=site.kind.name,
        on_request=plan.is_of_skills and _is_on_request(candidate),
    )
    if isinstance(candidate.source, CommittedSource) and offer:
        path = f"{candidate.source.root}/{offer.path}"
        row = replace(row, scope="project", source=None, path=path, folder=path)
        return replace(row, state="local", reason="the project commits it") if state == "current" else row
    return row
