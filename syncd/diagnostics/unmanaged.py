"""What `list --all` adds: agents' own folders, and Claude Code's commands, subagents and plugins."""

import os
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncd.diagnostics.agent_view import AgentView
from syncd.diagnostics.claude import Claude, ListedPlugin
from syncd.diagnostics.loading_rules import Origin, loading_rules_of
from syncd.reconcile.plan import Plan
from syncd.util.problems import Problem

ItemState = Literal["local", "synced", "broken", "shadowed", "invalid"]  # synced: syncd's link or copy.
_SUBAGENT_ORDER: tuple[Origin, ...] = ("enterprise", "project", "personal")  # Not the order of skills.


class UnmanagedItem(Struct, frozen=True):
    name: str
    path: str
    scope: Origin
    link: str | None = None  # Its target, if it is a link.
    state: ItemState = "local"
    reason: str = ""


class SkillsFolder(Struct, frozen=True):
    path: str
    scope: Origin
    link: str | None
    agents: list[str]  # Those that read it.
    skills: list[UnmanagedItem]


class UnmanagedParts(Struct, frozen=True):
    folders: list[SkillsFolder]
    commands: list[UnmanagedItem]
    subagents: list[UnmanagedItem]
    plugins: list[ListedPlugin]
    problems: list[Problem]


def find_unmanaged_parts(
    plans: list[Plan], view: AgentView | None = None, *, quick: bool = False
) -> UnmanagedParts:
    """Find what agents have besides the stores. `quick` skips folders with only syncd's links and copies."""
    view = view or AgentView(plans[0].site)
    claude = view.claude
    return UnmanagedParts(
        list(_skills_folders(view, plans, quick)),
        list(_commands(view, claude)) if claude else [],
        list(_subagents(view, claude)) if claude else [],
        [installed.plugin for installed in view.plugins],
        view.problems,
    )


def _skills_folders(view: AgentView, plans: list[Plan], quick: bool) -> Iterator[SkillsFolder]:
    """Describe the folders that agents read, other than the stores, which the main list covers."""
    passed_over = {plan.site.store.live for plan in plans}
    ours: set[str] = set()
    for found in (plan.found for plan in plans):
        passed_over.update(folder.path for folder in found.agent_folders if quick and not folder.others)
        plugins = [other for other in found.others if other.receipt and other.receipt.links]
        ours.update(found.link_paths, (folder.path for folder in found.copies + plugins))
    readers: dict[tuple[Origin, str], list[str]] = {}
    for agent in view.agents:
        for origin, folder in view.folders(agent):
            spelled = agent.path if folder == agent.real_path else folder
            readers.setdefault((origin, spelled), []).append(agent.id)
    for (origin, folder), agents in readers.items():
        real, link = os.path.realpath(folder), _target(folder)
        items = []
        if real not in passed_over:
            searches = (view.search.skills(folder, loading_rules_of(agent)) for agent in agents)
            skills = {entry.path for search in searches for entry in search}
            broken = set(view.search.broken_links(folder)) - {folder}
            for path in sorted(skills | broken):
                name = path[len(folder) + 1 :]
                if "/" in name and f"{real}/{name.partition('/')[0]}" in ours:
                    continue  # Part of a skill that syncd serves.
                state: ItemState = "synced" if f"{real}/{name}" in ours else "local"
                items.append(
                    UnmanagedItem(name, path, origin, _target(path), "broken" if path in broken else state)
                )
        if items or (link and folder != view.start.paths.store_link):
            yield SkillsFolder(folder, origin, link, agents, items)


def _commands(view: AgentView, claude: Claude) -> Iterator[UnmanagedItem]:
    if not any(any(view.search.markdown(folder)) for _, folder in claude.folders("commands")):
        return  # Judging them means reading every skill.
    for visible in view.visible_skills(claude.agent):
        if visible.kind == "command" and visible.origin != "plugin":
            path = visible.entry.path
            item = UnmanagedItem(visible.name, path, visible.origin, _target(path))
            yield replace(item, state="shadowed", reason=visible.reason) if visible.hidden_by else item


def _subagents(view: AgentView, claude: Claude) -> Iterator[UnmanagedItem]:
    winners: dict[str, UnmanagedItem] = {}
    for origin, folder in sorted(claude.folders("agents"), key=lambda pair: _SUBAGENT_ORDER.index(pair[0])):
        for entry in view.search.markdown(folder):
            name = view.search.facts(entry).name
            item = UnmanagedItem(name or entry.label, entry.path, origin, _target(entry.path))
            if not name:
                yield replace(item, state="invalid", reason="it has no `name`")
            elif (winner := winners.setdefault(name, item)) is item:
                yield item
            elif winner.scope == origin:
                yield replace(item, state="shadowed", reason=f"{winner.path} comes first")
            else:
                yield replace(item, state="shadowed", reason=f"{winner.scope} comes before {origin}")


def _target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None
