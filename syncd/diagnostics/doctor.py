"""What keeps skills from working on this machine, in the current folder."""

import os
import shlex
from collections.abc import Iterator

from msgspec import Struct

from syncd.agents.detect import Agent
from syncd.config.model import GitSource
from syncd.config.paths import Paths
from syncd.content.files import SKILL_MD
from syncd.content.needs import Reason
from syncd.diagnostics import budget
from syncd.diagnostics.agent_view import AgentView, VisibleSkill
from syncd.diagnostics.facts import Flaw, dropped_warning, frontmatter_remarks, read_small
from syncd.diagnostics.inventory import misspelled_markers, problems_of, skills_in_place
from syncd.diagnostics.loading_rules import LoadingRules, loading_rules_of
from syncd.projects.manifest import MANIFEST
from syncd.projects.project import project_at
from syncd.reconcile.lacks import Lacks
from syncd.reconcile.plan import Plan
from syncd.service.presence import running_daemon
from syncd.util.problems import Problem
from syncd.util.text import some
from syncd.workspace import candidates_in, of_skills, plans_here


class Checkup(Struct, frozen=True):
    in_place: int  # The skills that syncd serves.
    found: int  # The names that agents find, with commands and the skills of plugins and own folders.
    problems: list[Problem]


def check_machine(paths: Paths) -> Checkup:
    """Look for all that is wrong with the service, the skills here and what agents load."""
    plans = plans_here(paths)
    view = AgentView(plans[0].site, nested=False)
    problems = list(_of_service(paths, plans))
    for plan in plans:
        problems += [*problems_of(plan), *Lacks(plan.store.candidates).problems(but=Reason.REFUSED)]
        problems += _refused_subagents(plan, plans)
    if not view.agents:
        remedy = "Start your agent once, so that it makes its folder. `syncd agents --all` shows those known."
        problems.append(Problem("no-agents", "No coding agent was found in this home.", remedy))
    problems += misspelled_markers(plans)
    problems += [*_broken_links(view, plans), *_clashes(view), *_of_frontmatter(view, of_skills(plans))]
    if not any(plan.site.project for plan in plans):
        problems += _unshared(view)
    problems += budget.listing_overflow(view) + budget.subagent_overflow(plans[0].site, view)
    problems += view.problems
    # One of ours has a prefix where Claude Code gets it within a plugin.
    ours = {
        skill.folder.path: skill.name for plan in plans for skill in plan.store.candidates if skill.folder
    }
    names = {
        ours.get(skill.entry.real, skill.name) if skill.origin == "plugin" else skill.name
        for agent in view.agents
        for skill in view.visible_skills(agent)
    }
    return Checkup(skills_in_place(plans), len(names), list(dict.fromkeys(problems)))


def _refused_subagents(plan: Plan, plans: list[Plan]) -> Iterator[Problem]:
    """Warn once of all the plan's skills that need a subagent which some agent cannot take."""
    agents: dict[str, list[str]] = {}  # By the skills that they lack one for.
    for part in (part for part in plans if part.site.project == plan.site.project):
        for served in (served for served in part.agent_folders if served.files.refused):
            refused = {each.identity for each in part.store.candidates if each.name in served.files.refused}
            names = [
                skill.name
                for skill in plan.store.candidates
                if skill.is_live
                and served.agent.id not in skill.denied
                and any((skill.identity[0], lack.path) in refused for lack in skill.absent_subagents)
            ]
            if names:
                agents.setdefault(some(names, 20), []).append(served.agent.row.name)
    if agents:
        where = " ".join(f"In {', '.join(lacking)}: {skills}." for skills, lacking in agents.items())
        remedy = "`syncd why SKILL` names it. `syncd disable SKILL --agent ID` takes the skill away there."
        yield Problem("lacks", f"Some skills need a subagent that an agent cannot take. {where}", remedy)


def _of_service(paths: Paths, plans: list[Plan]) -> Iterator[Problem]:
    if daemon := running_daemon(paths):
        yield from daemon.problems
        return
    from syncd.service.control import find_manager  # Slow to import, and seldom needed.

    if os.path.lexists(find_manager(paths).path):
        message = "The service is installed but not running, so skills are not being kept current."
        remedy = "`syncd service logs` may say why, and `syncd service install` starts it."
        yield Problem("service-not-running", message, remedy)
    elif plans[0].site.config.scheduled_sources:
        message = "The service is not installed, so skills change only when you run `syncd sync`."
        yield Problem("no-service", message, "Run `syncd service install`.", "note")


def _broken_links(view: AgentView, plans: list[Plan]) -> Iterator[Problem]:
    ours = {path for plan in plans for path in plan.found.link_paths}
    folders = [view.start.paths.store_link]
    for agent in view.agents:
        folders += [agent.path, *(folder for _, folder in view.folders(agent))]
    unique = {os.path.realpath(folder): folder for folder in reversed(folders)}
    for real, folder in sorted(unique.items()):
        for path in view.search.broken_links(folder):
            message = f"{path} is a link to {os.readlink(path)}, which leads nowhere."
            remedy = f"Bring back what it pointed to, or remove it with `rm {shlex.quote(path)}`."
            if real + path.removeprefix(folder) in ours:
                remedy = "Run `syncd sync`."
            yield Problem("broken-link", message, remedy)


def _unshared(view: AgentView) -> Iterator[Problem]:
    """Note a project's skills that some agents miss, in a checkout that syncd does not look after."""
    root = view.start.root
    if not root or view.start.cwd != root or not project_at(view.start.paths, root):
        return
    found = {
        agent.row.name: {
            entry.label
            for folder in view.start.project_folders(agent)
            for entry in view.search.skills(folder, LoadingRules())
        }
        for agent in view.agents
    }
    everything = set().union(*found.values())
    if lacking := {agent: everything - names for agent, names in found.items() if names != everything}:
        names = sorted(set().union(*lacking.values()))
        message = (
            f"Not all of this project's skills ({some(names)}) are in a folder read by {some(lacking, 7)}."
        )
        remedy = f"Put a {MANIFEST} that holds just `[sources]` in its root, and run `syncd sync`."
        yield Problem("project-not-synced", message, remedy, "note")


def _of_frontmatter(view: AgentView, plans: list[Plan]) -> Iterator[Problem]:
    placed = {skill.folder.path: skill for skill in candidates_in(plans) if skill.folder}
    sources = {path: skill.source for path, skill in placed.items() if isinstance(skill.source, GitSource)}
    # Such a link is meant to be passed over, as the skill inside is installed on its own too.
    links = (f"{path}/{link}" for path, skill in placed.items() if skill.offer for link in skill.offer.inner)
    inner = set(map(os.path.dirname, links))
    droppers: dict[tuple[str, str, Flaw], list[str]] = {}
    remarked = set()
    longest = budget.longest_summary(view.claude)
    for agent in view.agents:
        for skill in view.visible_skills(agent):
            if skill.kind != "skill" or skill.origin == "plugin":  # Those are meant for Claude Code alone.
                continue
            if skill.entry.real in inner:
                continue
            for flaw in loading_rules_of(agent.id).reasons_to_drop(skill.facts, skill.entry.label):
                droppers.setdefault((skill.entry.label, skill.entry.real, flaw), []).append(agent.row.name)
            if skill.entry.real not in remarked:
                remarked.add(skill.entry.real)
                remarks = frontmatter_remarks(skill.name, skill.facts, longest)
                # Which fields a subscribed skill has is its author's business.
                is_theirs = skill.entry.real in sources
                yield from (each for each in remarks if not (is_theirs and each.code == "extra-fields"))
    for (name, folder, flaw), agents in droppers.items():
        more = ""
        if source := sources.get(folder):
            more = (
                f"It comes from {source.name}: ask its owner, or edit it here and run `syncd publish {name}`."
            )
            if source.selection.verbatim:
                more += f" After `syncd subscribe {source.name} --no-verbatim`, syncd mends what it can."
        yield dropped_warning(name, folder, flaw, agents, more)


def _clashes(view: AgentView) -> Iterator[Problem]:
    """Find skills that an agent sees more than once, and personal skills that hide a project's."""
    agents: dict[str, list[str]] = {}
    folders: dict[str, set[str]] = {}
    for agent in view.agents:
        rivals: dict[str, list[VisibleSkill]] = {}
        for skill in view.visible_skills(agent):
            if skill.kind == "skill" and skill.outcome not in ("dropped", "off"):
                rivals.setdefault(skill.facts.name or skill.bare_name, []).append(skill)
        yield from hidden_in_project(view, agent)
        for name, group in rivals.items():
            if len(group) > 1 and (doubles := _doubles(group)):
                agents.setdefault(name, []).append(agent.row.name)
                folders.setdefault(name, set()).update(skill.entry.real for skill in doubles)
    for name, paths in folders.items():
        times = "twice" if len(paths) == 2 else "more than once"
        message = f"{name} is seen {times} by {some(agents[name], 7)}: in {some(sorted(paths))}."
        remedy = f"Remove, rename or switch off all but one. `syncd why {shlex.quote(name)}` shows each."
        yield Problem("seen-twice", message, remedy, skill=name)


def hidden_in_project(view: AgentView, agent: Agent) -> Iterator[Problem]:
    """Find the project's skills that an agent passes over for another of the same name."""
    for loser in view.visible_skills(agent):
        winner = loser.hidden_by
        if not winner or loser.origin != "project" or winner.origin == "project":
            continue
        if loser.kind == winner.kind == "command":
            continue
        message = (
            f"In {agent.row.name}, the {winner.origin} {winner.name} ({winner.entry.path}) "
            f"hides the project's {loser.kind} ({loser.entry.path})."
        )
        remedy = "Rename the project's."
        if winner.origin == "personal":
            disable = f"syncd disable {shlex.quote(winner.name)}"
            remedy = f"Rename one of them, or switch yours off with `{disable}` if syncd serves it."
        if is_same := _content(winner) == _content(loser):
            message += " Their SKILL.md is the same for now."
        yield Problem("hides-project", message, remedy, "note" if is_same else "warning", loser.name)


def _doubles(group: list[VisibleSkill]) -> list[VisibleSkill]:
    """Pick the skills that are listed side by side, or that differ and win only by folder or by chance."""
    listed = [skill for skill in group if skill.outcome == "loaded"]
    if len(listed) > 1:
        # Two plugins may each have a `review`: that is what their prefixes are for.
        return listed if any(skill.origin != "plugin" for skill in listed) else []
    contenders = [skill for skill in group if skill.outcome == "varies"]
    for skill in group:
        if skill.hidden_by and skill.hidden_by.origin == skill.origin:
            if skill.hidden_by not in contenders:
                contenders.append(skill.hidden_by)
            contenders.append(skill)
    return contenders if len({_content(skill) for skill in contenders}) > 1 else []


def _content(visible: VisibleSkill) -> bytes | None:
    return read_small(f"{visible.entry.real}/{SKILL_MD}")
