"""What else lies about: all that agents' folders hold, with Claude Code's commands, subagents and plugins."""

import os
from collections.abc import Iterator

from msgspec import Struct

from syncd.base.problems import Problem
from syncd.insight.claude import Claude
from syncd.insight.disk import Entry
from syncd.insight.folders import Level
from syncd.insight.habits import habits_of
from syncd.insight.loading import Outlook, Sighting
from syncd.insight.plugins import Plugin
from syncd.reconcile.passes import Survey

_SUBAGENT_ORDER: tuple[Level, ...] = ("enterprise", "project", "personal")  # Not the order of skills.


class Item(Struct, frozen=True):
    name: str
    path: str
    scope: str
    link: str | None = None  # Its target, if it is a link.
    state: str = "local"  # Or: synced (syncd's link or copy), broken, shadowed, invalid.
    reason: str = ""


class SkillsFolder(Struct, frozen=True):
    path: str
    scope: str
    link: str | None
    agents: list[str]  # Those that read it.
    skills: list[Item]


class PluginSummary(Struct, frozen=True):
    id: str
    version: str
    scope: str
    path: str
    enabled: bool
    skills: list[str]
    commands: list[str]
    subagents: list[str]
    hooks: list[str]
    mcp_servers: list[str]


class Scattered(Struct, frozen=True):
    folders: list[SkillsFolder]
    commands: list[Item]
    subagents: list[Item]
    plugins: list[PluginSummary]
    problems: list[Problem]


def scattered(surveys: list[Survey]) -> Scattered:
    outlook = Outlook(surveys[0].site)
    claude = outlook.claude
    return Scattered(
        list(_skills_folders(outlook, surveys)),
        list(_commands(outlook, claude)) if claude else [],
        list(_subagents(outlook, claude)) if claude else [],
        [_summary(plugin) for plugin in outlook.plugins],
        outlook.problems,
    )


def _skills_folders(outlook: Outlook, surveys: list[Survey]) -> Iterator[SkillsFolder]:
    """Other than the stores, which the main list covers."""
    stores = {seen.site.area.live for seen in surveys}
    shelves = [shelf for seen in surveys for shelf in seen.found.shelves]
    ours = {f"{shelf.path}/{name}" for shelf in shelves for name in shelf.links}
    ours |= {copy.path for shelf in shelves for copy in shelf.copies}
    readers: dict[tuple[Level, str], list[str]] = {}
    for agent in outlook.agents:
        for level, folder in outlook.folders(agent):
            spelled = agent.path if folder == agent.folder else folder
            readers.setdefault((level, spelled), []).append(agent.id)
    for (level, folder), agents in readers.items():
        real, link = os.path.realpath(folder), _target(folder)
        items = []
        if real not in stores:
            found = {one.path for agent in agents for one in outlook.disk.skills(folder, habits_of(agent))}
            broken = set(outlook.disk.broken_links(folder)) - {folder}
            for path in sorted(found | broken):
                name = path[len(folder) + 1 :]
                if f"{real}/{name.partition('/')[0]}" not in ours or "/" not in name:
                    state = "broken" if path in broken else "synced" if f"{real}/{name}" in ours else "local"
                    items.append(Item(name, path, level, _target(path), state))
        if items or (link and folder != outlook.here.places.store_link):
            yield SkillsFolder(folder, level, link, agents, items)


def _commands(outlook: Outlook, claude: Claude) -> Iterator[Item]:
    def is_legacy(one: Sighting) -> bool:
        return one.kind == "command" and one.level != "plugin"

    if not any(any(outlook.disk.markdown(folder)) for _, folder in claude.folders("commands")):
        return  # Judging them means reading every skill.
    for one in filter(is_legacy, outlook.sightings(claude.agent)):
        path = one.entry.path
        state, reason = ("shadowed", one.reason) if one.hidden_by else ("local", "")
        yield Item(one.name, path, one.level, _target(path), state, reason)


def _subagents(outlook: Outlook, claude: Claude) -> Iterator[Item]:
    winners: dict[str, Item] = {}
    for level, folder in sorted(claude.folders("agents"), key=lambda pair: _SUBAGENT_ORDER.index(pair[0])):
        for entry in outlook.disk.markdown(folder):
            name, path = outlook.disk.facts(entry).name, entry.path
            if not name:
                yield Item(entry.label, path, level, _target(path), "invalid", "it has no `name`")
            elif winner := winners.get(name):
                reason = (
                    f"{winner.scope} comes before {level}"
                    if winner.scope != level
                    else f"{winner.path} comes first"
                )
                yield Item(name, path, level, _target(path), "shadowed", reason)
            else:
                yield winners.setdefault(name, Item(name, path, level, _target(path)))


def _summary(plugin: Plugin) -> PluginSummary:
    def names(entries: list[Entry]) -> list[str]:
        return [f"{plugin.name}:{entry.label}" for entry in entries]

    return PluginSummary(
        plugin.id,
        plugin.version,
        plugin.scope,
        plugin.path,
        plugin.enabled,
        names(plugin.skills),
        names(plugin.commands),
        names(plugin.subagents),
        plugin.hooks,
        plugin.mcp_servers,
    )


def _target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None
