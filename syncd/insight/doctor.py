"""What keeps skills from working on this machine, in the current folder."""

import os
import shlex
from collections.abc import Iterator

from syncd.base.problems import Problem
from syncd.base.text import some
from syncd.config.places import Places
from syncd.insight import budget, frontmatter_checks
from syncd.insight.clashes import clashes
from syncd.insight.facts import Flaw
from syncd.insight.folders import project_folders
from syncd.insight.habits import Habits, habits_of
from syncd.insight.inventory import surveys_here, troubles
from syncd.insight.loading import Outlook
from syncd.projects.manifest import MANIFEST
from syncd.projects.project import project_at
from syncd.reconcile.passes import Survey
from syncd.service.presence import running_daemon


def check_machine(places: Places) -> tuple[int, list[Problem]]:
    """How many skills the agents find, and the problems."""
    surveys = surveys_here(places)
    outlook = Outlook(surveys[0].site, nested=False)
    problems = list(_of_service(places, surveys))
    for seen in surveys:
        problems += troubles(seen)
    if not outlook.agents:
        remedy = "Start your agent once, so that it makes its folder. `syncd agents --all` shows those known."
        problems.append(Problem("no-agents", "No coding agent was found in this home.", remedy))
    problems += [*_broken_links(outlook, surveys), *clashes(outlook), *_of_frontmatter(outlook, surveys)]
    problems += _unshared(outlook) if len(surveys) == 1 else ()
    problems += budget.listing_overflow(outlook) + outlook.problems
    names = {one.name for agent in outlook.agents for one in outlook.sightings(agent)}
    return len(names), list(dict.fromkeys(problems))


def _of_service(places: Places, surveys: list[Survey]) -> Iterator[Problem]:
    if daemon := running_daemon(places):
        yield from daemon.problems
        return
    from syncd.service.control import find_manager  # Slow to import, and seldom needed.

    if os.path.lexists(find_manager(places).path):
        message = "The service is installed but not running, so skills are not being kept current."
        remedy = "`syncd service logs` may say why, and `syncd service install` starts it."
        yield Problem("service-not-running", message, remedy)
    elif any(one.is_scheduled for one in surveys[0].site.config.sources.values()):
        message = "The service is not installed, so skills change only when you run `syncd sync`."
        yield Problem("no-service", message, "Run `syncd service install`.", "note")


def _broken_links(outlook: Outlook, surveys: list[Survey]) -> Iterator[Problem]:
    ours = {
        f"{shelf.path}/{name}" for seen in surveys for shelf in seen.found.shelves for name in shelf.links
    }
    folders = [outlook.here.places.store_link]
    for agent in outlook.agents:
        folders += [agent.path, *(folder for _, folder in outlook.folders(agent))]
    unique = {os.path.realpath(folder): folder for folder in reversed(folders)}
    for real, folder in sorted(unique.items()):
        for path in outlook.disk.broken_links(folder):
            message = f"{path} is a link to {os.readlink(path)}, which leads nowhere."
            remedy = f"Bring back what it pointed to, or remove it with `rm {shlex.quote(path)}`."
            yield Problem(
                "broken-link", message, "Run `syncd sync`." if real + path[len(folder) :] in ours else remedy
            )


def _unshared(outlook: Outlook) -> Iterator[Problem]:
    """In a checkout that syncd does not look after, nothing links its skills for the other agents."""
    root = outlook.here.root
    if not root or outlook.here.cwd != root or not project_at(outlook.here.places, root):
        return
    found = {
        agent.row.name: {
            entry.label
            for folder in project_folders(outlook.here, agent)
            for entry in outlook.disk.skills(folder, Habits())
        }
        for agent in outlook.agents
    }
    everything = set().union(*found.values())
    if lacking := {agent: everything - names for agent, names in found.items() if names != everything}:
        names = sorted(set().union(*lacking.values()))
        message = (
            f"Not all of this project's skills ({some(names)}) are in a folder read by {some(lacking, 7)}."
        )
        remedy = f"Put a {MANIFEST} that holds just `[sources]` in its root, and run `syncd sync`."
        yield Problem("project-not-synced", message, remedy, "note")


def _of_frontmatter(outlook: Outlook, surveys: list[Survey]) -> Iterator[Problem]:
    sources = {
        one.folder.path: one.source
        for seen in surveys
        for one in seen.store.candidates
        if one.folder and one.source and one.source.address
    }
    droppers: dict[tuple[str, str, Flaw], list[str]] = {}
    remarked = set()
    longest = budget.longest_summary(outlook.claude)
    for agent in outlook.agents:
        for one in outlook.sightings(agent):
            if one.kind != "skill" or one.level == "plugin":  # Those are meant for Claude Code alone.
                continue
            for flaw in habits_of(agent.id).reasons_to_drop(one.facts, one.entry.label):
                droppers.setdefault((one.entry.label, one.entry.real, flaw), []).append(agent.row.name)
            if one.entry.real not in remarked:
                remarked.add(one.entry.real)
                yield from frontmatter_checks.remarks(one.name, one.facts, longest)
    for (name, folder, flaw), agents in droppers.items():
        more = ""
        if source := sources.get(folder):
            more = (
                f"It comes from {source.name}: ask its owner, or edit it here and run `syncd publish {name}`."
            )
            more += " Without `verbatim`, syncd mends what it can." if source.selection.verbatim else ""
        yield frontmatter_checks.dropped(name, folder, flaw, agents, more)
