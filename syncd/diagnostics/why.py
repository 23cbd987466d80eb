"""Everything that has one name, and what each agent ends up with."""

import os
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.config.model import CommittedSource, Source
from syncd.config.paths import Paths
from syncd.content.naming import key_for
from syncd.diagnostics.agent_view import AgentView, LoadState, VisibleSkill
from syncd.diagnostics.facts import read_small
from syncd.diagnostics.inventory import ListedSkill, list_skills, misspelled_markers, unapplied
from syncd.git.tree import is_our_copy
from syncd.kinds.known import PLUGINS, SUBAGENTS
from syncd.kinds.protocol import Kind
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.lacks import Lacks
from syncd.reconcile.plan import Plan
from syncd.store.loose import read_loose
from syncd.util.problems import Problem
from syncd.util.text import some
from syncd.workspace import candidates_named, plans_here, unknown_skill

_Winners = list[tuple[Plan, Candidate]]  # The name's winner in each plan that has one.

_NOT_FOUND = "no folder that it reads has the name"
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
    """Work out who has a name, and what each agent gets under it."""
    plans = plans_here(paths)
    view, key = AgentView(plans[0].site), _key(word)
    visible_skills = {
        agent.id: [skill for skill in view.visible_skills(agent) if _goes_by(skill, key)]
        for agent in view.agents
    }
    everything = [skill for found in visible_skills.values() for skill in found]
    rows = [row for plan in plans for row in list_skills(plan, own_folders=False) if _key(row.name) == key]
    winners = [(plan, named[0]) for plan in plans if (named := candidates_named(plan, word))]
    subagents = {
        agent.id: _subagent_answer(view, agent, winners, key_for(word))
        for agent in plans[0].site.for_kind(SUBAGENTS).agents
    }
    candidates = [_of_row(row, rows) for row in rows]
    candidates += [*_unmanaged(everything, rows), *_left_out(plans, key), *_own_subagents(subagents.values())]
    for problem in misspelled_markers(plans):
        if _key(problem.skill) == key:
            reason = f"{problem.message} {problem.remedy}".removesuffix(".")
            candidates.append(ShownCandidate(problem.skill, None, "personal", "invalid", reason))
    if not candidates:
        raise unknown_skill(word, plans)

    answers = []
    for agent in view.agents:
        skill = _skill_answer(view, agent, visible_skills[agent.id], winners)
        subagent = subagents.get(agent.id) or _answer(agent, [], "syncd gives it no subagents")
        if {row.kind for row in rows} == {PLUGINS.name}:
            answers.append(_plugin_answer(agent, winners))
        elif all(candidate.kind == SUBAGENTS.name for candidate in candidates):
            answers.append(subagent)
        elif any(candidate.kind == SUBAGENTS.name for candidate in candidates):
            answers.append(_answer(agent, skill.found + subagent.found, skill.reason))
        else:
            answers.append(skill)
    problems = [problem for plan in plans for problem in unapplied(plan)] + view.problems
    for plan in plans:
        problems += plan.bundle_notes([key])
        problems += [lack for lack in Lacks(plan.store.candidates).problems() if _key(lack.skill) == key]
    return Explanation(rows[0].name if rows else word, candidates, answers, problems)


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
    """List what agents find that syncd does not look after."""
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


def _left_out(plans: list[Plan], key: str) -> Iterator[ShownCandidate]:
    """Find what a source has under this name, and is told not to install under it."""
    for plan in plans:
        kind, project = plan.site.kind, plan.site.project
        parts = (part for part in plans if part.site.kind is SUBAGENTS and part.site.project == project)
        gives_subagents = {name for part in parts for name in part.found.catalogs}
        for name, catalog in plan.found.catalogs.items():
            source = plan.site.config.sources[name]
            if isinstance(source, CommittedSource):
                continue
            shown = partial(ShownCandidate, key, name, source.scope, project=project or None)
            new = source.selection.rename.get(key)
            if key in catalog.passed_over.values():
                yield shown("disabled", _how_to_take(key, kind, source, project), kind.name)
            elif new and any(offer.name == new for offer in catalog.offers):
                yield shown("renamed", f"you renamed it to {new}")
            # A source that gives no subagents has no catalog of them, but that of its skills names them.
            is_subagent = any(key in names.get("subagents", ()) for names in catalog.parts.values())
            if is_subagent and name not in gives_subagents:
                yield shown("disabled", _how_to_take(key, SUBAGENTS, source, project), SUBAGENTS.name)


def _how_to_take(name: str, kind: Kind, source: Source, project: str) -> str:
    again = f"syncd subscribe --project {source.name}" if project else f"syncd subscribe {source.name}"
    if kind.parts and not kind.is_asked_for(source):
        return f"it is not asked for; `{again} --with {kind.parts[0]}` takes it"
    if source.selection.exclude and name not in source.selection.exclude:
        return f"it is left out; `{again} --only` takes everything"
    return f"it is left out; `{again} --skill {name}` takes it"


def _own_subagents(answers: Iterable[AgentAnswer]) -> Iterator[ShownCandidate]:
    reason = "it is your own file"
    for path, file in {file.path: file for answer in answers for file in answer.found}.items():
        if not read_loose(path):
            yield ShownCandidate(file.name, None, file.scope, "local", reason, file.kind, path)


def _answer(agent: Agent, found: list[FoundSkill], absence: str) -> AgentAnswer:
    """Sum up what an agent finds. `absence` is the reason if that is nothing."""
    loads = [each.folder for each in found if each.outcome in ("loaded", "varies")]
    varies = any(each.outcome == "varies" for each in found)
    return AgentAnswer(agent.id, loads, varies, found, "" if found else absence)


def _skill_answer(view: AgentView, agent: Agent, seen: list[VisibleSkill], winners: _Winners) -> AgentAnswer:
    unserved = [(skill, cause) for plan, skill in winners if (cause := _why_not_served(agent, plan, skill))]
    leaks = {os.path.realpath(skill.folder.path): cause for skill, cause in unserved if skill.folder}
    found = []
    for skill in seen:
        path, real, reason = skill.entry.path, skill.entry.real, skill.reason
        if skill.is_offered and real in leaks:
            reason = f"{leaks[real]}, but the agent reads {os.path.dirname(path)} all the same"
        found.append(FoundSkill(skill.name, skill.kind, skill.origin, path, real, skill.outcome, reason))
    is_below_root = any(plan.site.project not in ("", view.start.cwd) for plan, _ in winners)
    if unserved:
        return _answer(agent, found, unserved[0][1])
    if agent.row.climbs == "never" and is_below_root:
        return _answer(agent, found, "it reads a project's skills only when started in the project's root")
    return _answer(agent, found, _NOT_FOUND)


def _subagent_answer(view: AgentView, agent: Agent, winners: _Winners, name: str) -> AgentAnswer:
    """Say which subagent of this name an agent starts."""
    files = [file for file in view.subagent_files(agent) if file.name == name]
    cause, generated = "", {}  # By scope, the subagents from which syncd generates a file for this agent.
    for plan, winner in winners:
        if plan.site.kind is SUBAGENTS:
            folders = [
                each
                for each in plan.agent_folders
                if any(reader.id == agent.id for reader in each.agent_folder.agents)
            ]
            refusal = folders[0].files.refused.get(winner.name, "") if folders else ""
            cause = cause or _why_not_served(agent, plan, winner) or refusal
            if any(name in folder.serves for folder in folders):
                generated[_scope(plan)] = winner
    found = []
    for file in files:
        loaded = FoundSkill(name, "subagent", file.scope, file.path, file.path, "loaded", "")
        if file is not files[0]:
            found.append(replace(loaded, outcome="hidden", reason=f"{files[0].path} comes first"))
        elif file.scope in generated:
            found.append(replace(loaded, left_out=_lost_in_dialect(agent, generated[file.scope])))
        else:
            found.append(loaded if generated else replace(loaded, reason=cause))
    return _answer(agent, found, cause or _NOT_FOUND)


def _lost_in_dialect(agent: Agent, subagent: Candidate) -> tuple[str, ...]:
    """List the tools and fields that a subagent lacks in the file that syncd generated for an agent."""
    assert SUBAGENTS.generate
    if not subagent.folder:
        return ()
    marker = read_small(f"{subagent.folder.path}/{SUBAGENTS.marker}") or b""
    return SUBAGENTS.generate(agent.id, subagent.name, marker, subagent.folder.path).left_out


def _plugin_answer(agent: Agent, winners: _Winners) -> AgentAnswer:
    found, absence = [], "it has no place for hooks and servers"
    for plan, plugin in (winner for winner in winners if winner[0].site.kind is PLUGINS):
        absence = _why_not_served(agent, plan, plugin) or absence
        for folder in (folder for folder in plan.agent_folders if folder.agent.id == agent.id):
            path, layout = f"{folder.agent_folder.path}/{plugin.name}", folder.layouts.get(plugin.name)
            if plugin.name in folder.blocked:
                absence = f"{path} is not syncd's"
            elif layout and layout.commands:
                absence = "it takes the servers only by its own command"
            elif plugin.name in folder.copies:
                found.append(FoundSkill(plugin.name, PLUGINS.name, _scope(plan), path, path, "loaded", ""))
    return _answer(agent, found, absence)


def _scope(plan: Plan) -> str:
    return "project" if plan.site.project else "personal"


def _why_not_served(agent: Agent, plan: Plan, winner: Candidate) -> str:
    """Say why syncd does not serve a skill to an agent. Empty if it does."""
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
    return "the config excludes this agent" if agent.id in plan.site.config.agents.exclude else ""
