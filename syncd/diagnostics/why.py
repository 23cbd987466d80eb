"""Everything that has one name, and what each agent ends up with."""

import os
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.config.model import CommittedSource
from syncd.config.paths import Paths
from syncd.content.naming import key_for
from syncd.diagnostics.agent_view import AgentView, LoadState, SubagentFile, VisibleSkill, subagent_files
from syncd.diagnostics.facts import read_small
from syncd.diagnostics.inventory import ListedSkill, list_skills, misspelled_markers, unapplied
from syncd.diagnostics.loading_rules import find_start_folder
from syncd.git.tree import is_our_copy
from syncd.kinds.known import PLUGINS, SUBAGENTS
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.lacks import Lacks
from syncd.reconcile.plan import Plan
from syncd.reconcile.plan_agents import AgentFolderPlan
from syncd.reconcile.site import Site
from syncd.store.loose import read_loose
from syncd.util.problems import Problem
from syncd.util.text import some
from syncd.workspace import candidates_named, of_skills, plans_here, unknown_skill

_WHY_IT_STAYS = {
    "enterprise": "it comes first in Claude Code",
    "plugin": "its plugin's prefix keeps it out of any clash",
}


class ShownCandidate(Struct, frozen=True):
    """A skill or command that has the name, whether or not it wins."""

    name: str
    source: str | None
    scope: str
    state: str
    reason: str
    kind: str = "skill"
    folder: str | None = None  # For a command, its file.
    project: str | None = None


class FoundSkill(Struct, frozen=True):
    """What one agent finds under the name, and what it does with it."""

    name: str
    kind: str
    scope: str
    path: str  # As the agent reaches it.
    folder: str  # With links resolved.
    outcome: LoadState
    reason: str
    left_out: tuple[str, ...] = ()  # The tools and fields that a subagent goes without in this agent.


class AgentAnswer(Struct, frozen=True):
    id: str
    loads: list[str]  # The folders of what the model is offered. Where `varies`, it gets one of them.
    varies: bool
    found: list[FoundSkill]
    reason: str  # Why it finds nothing, if so.


class Explanation(Struct, frozen=True):
    name: str
    candidates: list[ShownCandidate]
    agents: list[AgentAnswer]
    problems: list[Problem]


def explain(paths: Paths, word: str) -> Explanation:
    plans = plans_here(paths)
    view, key = AgentView(plans[0].site), _key(word)
    visible_skills = {
        agent.id: [skill for skill in view.visible_skills(agent) if _goes_by(skill, key)]
        for agent in view.agents
    }
    everything = [skill for found in visible_skills.values() for skill in found]
    rows = [row for plan in plans for row in list_skills(plan, own_folders=False) if _key(row.name) == key]
    shown_candidates = [*(_of_row(row, rows) for row in rows), *_unmanaged(everything, rows)]
    shown_candidates += [shown for plan in plans for shown in _left_out(plan, key)]
    shown_candidates += _subagents_not_in_use(plans, key)
    subagents = _subagent_answers(plans, word)
    shown_candidates += _own_subagents(subagents)
    for problem in misspelled_markers(plans):
        if _key(problem.skill) == key:
            reason = f"{problem.message} {problem.remedy}".removesuffix(".")
            shown_candidates.append(ShownCandidate(problem.skill, None, "personal", "invalid", reason))
    if not shown_candidates:
        raise unknown_skill(word, plans)
    answers = [_answer(agent, visible_skills[agent.id], plans, word) for agent in view.agents]
    answers = [_joined(answer, subagents, shown_candidates) for answer in answers]
    if rows and all(row.kind == PLUGINS.name for row in rows):
        answers = [_answer_for_plugin(agent, plans, word) for agent in view.agents]
    problems = [problem for plan in plans for problem in unapplied(plan)] + view.problems
    for plan in plans:
        problems += plan.bundle_notes([key])
        problems += [
            problem for problem in Lacks(plan.store.candidates).problems() if _key(problem.skill) == key
        ]
    return Explanation(rows[0].name if rows else word, shown_candidates, answers, problems)


def _key(name: str) -> str:
    return ":".join(map(key_for, name.split(":")))


def _goes_by(visible: VisibleSkill, key: str) -> bool:
    return any(_key(name) == key for name in {visible.name, visible.bare_name, visible.entry.label})


def _of_row(row: ListedSkill, rows: list[ListedSkill]) -> ShownCandidate:
    reason = row.reason
    is_alone = sum((other.project, other.kind) == (row.project, row.kind) for other in rows) == 1
    if is_alone and row.state in ("current", "edited"):  # Within its store, that is. Agents read more.
        reason = f"no other source in {'the project' if row.project else 'your config'} has the name"
    return ShownCandidate(
        row.name, row.source, row.scope, row.state, reason, row.kind, row.folder, row.project
    )


def _unmanaged(visible_skills: list[VisibleSkill], rows: list[ListedSkill]) -> Iterator[ShownCandidate]:
    """What agents find that syncd does not look after."""
    known = {os.path.realpath(row.folder) for row in rows if row.folder}
    by_place: dict[str, list[VisibleSkill]] = {}
    for visible in visible_skills:
        real = visible.entry.real
        if real not in known and not is_our_copy(real):
            by_place.setdefault(real, []).append(visible)
    states = {"hidden": "shadowed", "dropped": "invalid", "off": "disabled"}
    for same in by_place.values():
        skill = min(same, key=lambda visible: visible.outcome in states)
        state = states.get(skill.outcome, "local")
        reason = skill.reason
        if state == "local":
            reason = _WHY_IT_STAYS.get(skill.origin, "each agent's own rule decides")
        yield ShownCandidate(skill.name, None, skill.origin, state, reason, skill.kind, skill.entry.path)


def _left_out(plan: Plan, key: str) -> Iterator[ShownCandidate]:
    """Skills of this name that a source has, and is told not to install under it."""
    project = plan.site.project or None
    again = "syncd subscribe --project" if project else "syncd subscribe"
    for name, catalog in plan.found.catalogs.items():
        source = plan.site.config.sources[name]
        if key in catalog.passed_over.values() and not isinstance(source, CommittedSource):
            reason = f"it is left out; `{again} {name} --skill {key}` takes it"
            if source.selection.exclude and key not in source.selection.exclude:
                reason = f"it is left out; `{again} {name} --only` takes everything"
            if plan.site.kind.parts and not plan.site.kind.is_asked_for(source):
                reason = f"it is not asked for; `{again} {name} --with {plan.site.kind.parts[0]}` takes it"
            yield ShownCandidate(
                key, name, source.scope, "disabled", reason, plan.site.kind.name, project=project
            )
        elif (new := source.selection.rename.get(key)) and any(offer.name == new for offer in catalog.offers):
            reason = f"you renamed it to {new}"
            yield ShownCandidate(key, name, source.scope, "renamed", reason, project=project)


def _subagents_not_in_use(plans: list[Plan], key: str) -> Iterator[ShownCandidate]:
    """Find subagents of this name in the sources that give none, which only their skills' catalog lists."""
    planned = {
        (plan.site.project, name)
        for plan in plans
        if plan.site.kind is SUBAGENTS
        for name in plan.found.catalogs
    }
    for plan in of_skills(plans):
        project = plan.site.project or None
        again = "syncd subscribe --project" if project else "syncd subscribe"
        for name, catalog in plan.found.catalogs.items():
            source = plan.site.config.sources[name]
            if (plan.site.project, name) in planned or isinstance(source, CommittedSource):
                continue
            if any(key in parts.get("subagents", ()) for parts in catalog.parts.values()):
                reason = f"it is not asked for; `{again} {name} --with subagents` takes it"
                yield ShownCandidate(key, name, source.scope, "disabled", reason, "subagent", project=project)


def _answer(agent: Agent, visible_skills: list[VisibleSkill], plans: list[Plan], word: str) -> AgentAnswer:
    winners = [(plan.site, skill) for plan in plans for skill in candidates_named(plan, word)[:1]]
    unserved = [(skill, cause) for site, skill in winners if (cause := _why_not_served(agent, site, skill))]
    leaks = {os.path.realpath(skill.folder.path): cause for skill, cause in unserved if skill.folder}
    found = []
    for skill in visible_skills:
        path, real, reason = skill.entry.path, skill.entry.real, skill.reason
        if skill.is_offered and real in leaks:
            reason = f"{leaks[real]}, but the agent reads {os.path.dirname(path)} all the same"
        found.append(FoundSkill(skill.name, skill.kind, skill.origin, path, real, skill.outcome, reason))
    projects = [site.project for site, _ in winners if site.project]
    if unserved:
        absence = unserved[0][1]
    elif agent.row.climbs == "never" and any(project != os.getcwd() for project in projects):
        absence = "it reads a project's skills only when started in the project's root"
    else:
        absence = "no folder that it reads has the name"
    loads = [skill.entry.real for skill in visible_skills if skill.is_offered]
    varies = any(skill.outcome == "varies" for skill in visible_skills)
    return AgentAnswer(agent.id, loads, varies, found, "" if found else absence)


def _subagent_answers(plans: list[Plan], word: str) -> dict[str, AgentAnswer]:
    """Say which subagent of this name each agent starts, by the agent's id."""
    answers, ours = {}, [plan for plan in plans if plan.site.kind is SUBAGENTS]
    for agent in plans[0].site.for_kind(SUBAGENTS).agents:
        files = [
            file
            for file in subagent_files(find_start_folder(plans[0].site.paths), agent)
            if file.name == key_for(word)
        ]
        causes = [cause for plan in ours if (cause := _why_no_subagent(agent, plan, word))]
        found = [
            FoundSkill(file.name, "subagent", file.scope, file.path, file.path, "loaded", "")
            for file in files
        ]
        if found:
            found[0] = replace(found[0], left_out=_lost_in_dialect(agent, ours, files[0]))
        is_served = any(key_for(word) in each.serves for plan in ours for each in _served(agent, plan))
        if found and causes and not is_served:
            found[0] = replace(found[0], reason=causes[0])
        for number, loser in enumerate(found[1:], 1):
            found[number] = replace(loser, outcome="hidden", reason=f"{found[0].path} comes first")
        reason = "" if found else next(iter(causes), "no folder that it reads has the name")
        answers[agent.id] = AgentAnswer(agent.id, [file.path for file in files[:1]], False, found, reason)
    return answers


def _lost_in_dialect(agent: Agent, plans: list[Plan], file: SubagentFile) -> tuple[str, ...]:
    """The tools and fields that a subagent lacks in the file that syncd generated for an agent."""
    assert SUBAGENTS.generate
    for plan in (plan for plan in plans if bool(plan.site.project) == (file.scope == "project")):
        is_generated = any(file.name in served.serves for served in _served(agent, plan))
        for winner in candidates_named(plan, file.name)[:1]:
            if is_generated and winner.folder:
                marker = read_small(f"{winner.folder.path}/{SUBAGENTS.marker}") or b""
                return SUBAGENTS.generate(agent.id, winner.name, marker, winner.folder.path).left_out
    return ()


def _served(agent: Agent, plan: Plan) -> Iterator[AgentFolderPlan]:
    for served in plan.agent_folders:
        if any(reader.id == agent.id for reader in served.agent_folder.agents):
            yield served


def _why_no_subagent(agent: Agent, plan: Plan, word: str) -> str:
    for winner in candidates_named(plan, word)[:1]:
        refusals = (served.files.refused.get(winner.name, "") for served in _served(agent, plan))
        return _why_not_served(agent, plan.site, winner) or next(refusals, "")
    return ""


def _own_subagents(answers: dict[str, AgentAnswer]) -> Iterator[ShownCandidate]:
    for found in {found.path: found for answer in answers.values() for found in answer.found}.values():
        if not read_loose(found.path):
            yield ShownCandidate(
                found.name, None, found.scope, "local", "it is your own file", "subagent", found.path
            )


def _joined(
    answer: AgentAnswer, subagents: dict[str, AgentAnswer], shown_candidates: list[ShownCandidate]
) -> AgentAnswer:
    """Add an agent's subagent to what it has under the name."""
    kinds = {shown.kind for shown in shown_candidates}
    other = subagents.get(answer.id, AgentAnswer(answer.id, [], False, [], "syncd gives it no subagents"))
    if "subagent" not in kinds:
        return answer
    if kinds == {"subagent"}:
        return other
    found = answer.found + other.found
    return replace(
        answer, loads=answer.loads + other.loads, found=found, reason="" if found else answer.reason
    )


def _answer_for_plugin(agent: Agent, plans: list[Plan], word: str) -> AgentAnswer:
    found, absence = [], "it has no place for hooks and servers"
    for plan in (plan for plan in plans if plan.site.kind is PLUGINS):
        for plugin in candidates_named(plan, word)[:1]:
            absence = _why_not_served(agent, plan.site, plugin) or absence
            for folder in (folder for folder in plan.agent_folders if folder.agent.id == agent.id):
                path, layout = f"{folder.agent_folder.path}/{plugin.name}", folder.layouts.get(plugin.name)
                if plugin.name in folder.blocked:
                    absence = f"{path} is not syncd's"
                elif layout and layout.commands:
                    absence = "it takes the servers only by its own command"
                elif plugin.name in folder.copies:
                    scope = "project" if plan.site.project else "personal"
                    found.append(FoundSkill(plugin.name, PLUGINS.name, scope, path, path, "loaded", ""))
    return AgentAnswer(agent.id, [plugin.folder for plugin in found], False, found, "" if found else absence)


def _why_not_served(agent: Agent, site: Site, winner: Candidate) -> str:
    """Why syncd does not serve a skill to an agent. Empty if it does."""
    only = winner.source.agents if winner.source else None
    if winner.state == "disabled":
        return winner.reason
    if not winner.is_live:
        return f"it is {winner.state}, and no version is installed"
    if only is not None and agent.id not in only:
        return f"{winner.owner} is limited to {some(sorted(only)) or 'no agent'}"
    if agent.id in winner.provided_to:
        return "it has the plugin from its own plugin manager"
    if agent.id in winner.denied:
        return "it is switched off for this agent"
    return "the config excludes this agent" if agent.id in site.config.agents.exclude else ""
