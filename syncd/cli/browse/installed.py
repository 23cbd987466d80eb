"""The items of the browser: what syncd installs, and then what lies in agents' own folders."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from syncd.cli.browse.model import Inventory, Item, Reading, in_order
from syncd.cli.browse.reading import kind_name, plugin_finder, read_offer, read_path, tree_of
from syncd.cli.output import relative_time, tilde
from syncd.cli.patches import commit_line, size_text
from syncd.config.model import GitSource, Source
from syncd.config.paths import Paths
from syncd.content.files import RECEIPT
from syncd.diagnostics.agent_view import AgentView
from syncd.diagnostics.budget import listing_budget, listing_sizes
from syncd.diagnostics.inventory import is_listed, listed_skill, problems_of
from syncd.diagnostics.search import SkillPath
from syncd.diagnostics.unmanaged import UnmanagedItem, UnmanagedParts, find_unmanaged_parts
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.lacks import Lacks
from syncd.reconcile.plan import Plan, make_plan
from syncd.store import history
from syncd.util.files import entries
from syncd.util.problems import SyncdError
from syncd.workspace import Home, plans_here

_CHANGED = {
    "install": "installed",
    "update": "updated",
    "merge": "merged",
    "rename": "renamed",
    "reset": "reset",
    "restore": "restored",
    "adopt": "adopted",
    "resolve": "resolved",
}
_MOST_AT_ONCE = 400  # Skills. With more, reading every agent's folder makes the screen slow to open.
_NOT_OURS = "syncd does not manage this one."


def load_installed(paths: Paths, source: str | None) -> Inventory:
    """List everything, or what one source has. It writes nothing and uses no network."""
    plans = plans_here(paths)
    view = AgentView(plans[0].site)
    sizes = listing_sizes(view)
    items = [item for plan in plans for item in _managed(plan, view, source)]
    problems = [problem for plan in plans for problem in problems_of(plan) if problem.level != "note"]
    if not source:
        rest, listed = find_unmanaged_parts(plans, view, quick=True), {item.path for item in items}
        listed |= {
            file.path for plan in plans for folder in plan.found.agent_folders for file in folder.files
        }
        items += [item for item in _unmanaged(rest, view) if item.path not in listed]
        items += _of_plugins(view)
        problems += rest.problems
    agents = {agent.id: agent.row.name for plan in plans for agent in plan.site.agents}
    used = sum(sizes.values())
    return Inventory(
        in_order(_with_costs(items, view, sizes)), agents, used, listing_budget(view.claude), problems
    )


def first_look(paths: Paths, source: str | None) -> Inventory | None:
    """List the skills of a large store and their states, with no agents or costs yet. None if it is small."""
    if len(entries(paths.store)) <= _MOST_AT_ONCE:
        return None
    plan = make_plan(replace(Home(paths).site(), agents=[]))
    return Inventory(in_order(list(_managed(plan, None, source))), {}, 0, 0, [])


def _with_costs(items: list[Item], view: AgentView, sizes: dict[str, int]) -> list[Item]:
    """Give each name's cost to the first item that Claude Code gets under it."""
    names, claude = {item.name for item in items}, view.claude.agent.id if view.claude else None
    # A skill that Claude Code gets within one of syncd's plugins has that plugin's prefix there.
    left = {name if name in names else name.rpartition(":")[2]: size for name, size in sizes.items()}
    return [
        replace(item, cost=left.pop(item.name, 0))
        if claude in item.agents and item.kind in ("skill", "command")
        else item
        for item in items
    ]


def _managed(plan: Plan, view: AgentView | None, only: str | None) -> Iterator[Item]:
    by_source: dict[str, list[Candidate]] = {name: [] for name in (*plan.site.config.sources, "")}
    for candidate in filter(is_listed, plan.store.candidates):
        by_source.setdefault(candidate.identity[0], []).append(candidate)
    for name, candidates in by_source.items():
        if candidates and only in (None, name):
            plugin_of = _plugins_of(plan, candidates[0].source)
            yield from (_item(plan, view, candidate, plugin_of) for candidate in candidates)


def _plugins_of(plan: Plan, source: Source | None) -> Callable[[str], str]:
    if source and (catalog := plan.found.catalogs.get(source.name)):
        with suppress(SyncdError, OSError):  # The plan's own problems say what is wrong with it.
            return plugin_finder(tree_of(plan.site.paths, source, catalog.commit), source.selection.path)
    return lambda _: ""


def _item(plan: Plan, view: AgentView | None, candidate: Candidate, plugin_of: Callable[[str], str]) -> Item:
    site, row, folder = plan.site, listed_skill(plan, candidate), candidate.folder
    heading = row.source or "Your own"
    if row.project:
        heading = f"{row.source} (this project)" if row.source else "This project's own"
    description = candidate.offer.summary if candidate.offer else ""
    is_link = bool(folder and (folder.link or not folder.receipt) and os.path.islink(folder.path))
    real = os.path.realpath(folder.path) if folder and is_link else row.folder
    if view and real and folder and plan.is_of_skills:
        description = view.search.facts(SkillPath(real, real, row.name)).summary or description
    return Item(
        name=row.name,
        source=heading,
        plugin=plugin_of(row.path) if row.source else "",
        kind=kind_name(site.kind, candidate.offer),
        path=row.path,
        state=row.state,
        reason="" if row.state in ("current", "local") else row.reason,
        description=description,
        agents=row.agents,
        is_off=site.config.is_disabled(row.name),
        off_for=[agent for agent in site.config.agents.disabled if site.config.is_disabled(row.name, agent)],
        on_request=row.on_request,
        can_be_on_request=plan.is_of_skills and candidate.is_live and isinstance(candidate.source, GitSource),
        is_of_project=bool(site.project),
        link=real if real and is_link else "",
        obstacle=_obstacle(plan, candidate),
        read=partial(_read, plan, candidate),
    )


def _obstacle(plan: Plan, candidate: Candidate) -> str:
    if plan.site.project:
        return "This one is the project's. Run `syncd disable NAME --project`."
    if candidate.scope == "managed":
        return "This one is managed. Ask whoever looks after this machine."
    if candidate.state == "shadowed":
        return f"Another {candidate.name} has the name. See `syncd why {candidate.name}`."
    return ""


def _read(plan: Plan, candidate: Candidate) -> Reading:
    site, reading = plan.site, Reading()
    if candidate.folder:
        reading = read_path(candidate.folder.path, site.kind)
    elif candidate.source and candidate.offer:
        reading = read_offer(site.paths, candidate.source, candidate.offer, site.kind)
    lacks = [f"{lack.path} ({lack.reason})" for lack in Lacks(plan.store.candidates).of(candidate)]
    return replace(reading, gained=candidate.gained, lacks=lacks, last_change=_last_change(plan, candidate))


def _last_change(plan: Plan, candidate: Candidate) -> list[str]:
    """Say when the installed files last changed, and with which of upstream's commits."""
    wanted = plan.site.project, plan.site.kind.name, candidate.identity[0], ""
    for event in reversed(history.recent(plan.site.paths.state, 50, candidate.name)):
        change = event.change
        if change.action in _CHANGED and (change.project, change.kind, change.source, change.agent) == wanted:
            when = f"{_CHANGED[change.action]} {relative_time(event.time)}"
            size = [size_text(event.size)] if event.size else []
            commits = [commit_line(commit) for commit in event.commits[:3]] or [change.commit[:7]]
            return [line for line in (when, *size, *commits) if line]
    return []


def _unmanaged(rest: UnmanagedParts, view: AgentView) -> Iterator[Item]:
    for folder in rest.folders:
        heading = tilde(folder.path) + (f" → {tilde(folder.link)}" if folder.link else "")
        for found in folder.skills:
            if found.state != "synced":
                yield _found(found, "skill", heading, folder.agents, view)
    claude = [view.claude.agent.id] if view.claude else []
    for kind, listed in (("command", rest.commands), ("subagent", rest.subagents)):
        yield from (_found(found, kind, f"Claude Code's {kind}s", claude, view) for found in listed)


def _found(found: UnmanagedItem, kind: str, heading: str, agents: list[str], view: AgentView) -> Item:
    advice = " `syncd adopt` brings it in." if kind == "skill" and found.scope == "personal" else ""
    return Item(
        name=found.name,
        source=heading,
        kind=kind,
        path=found.path,
        state=found.state,
        reason=found.reason or "it is not managed by syncd",
        description=view.search.facts(SkillPath(found.path, os.path.realpath(found.path), "")).summary,
        agents=agents if found.state == "local" else (),
        link=found.link or "",
        obstacle=_NOT_OURS + advice,
        read=partial(read_path, found.path),
    )


def _of_plugins(view: AgentView) -> Iterator[Item]:
    """List the parts of the plugins that Claude Code installed itself."""
    for installed in view.plugins:
        plugin = installed.plugin
        if os.path.exists(f"{plugin.path}/{RECEIPT}"):  # It is syncd's, and listed with its source.
            continue
        part = partial(
            Item,
            source="Claude Code's plugins",
            plugin=plugin.id,
            state="local" if plugin.enabled else "disabled",
            reason="Claude Code installed it" if plugin.enabled else "its plugin is not enabled",
            agents=[view.claude.agent.id] if view.claude and plugin.enabled else [],
            obstacle=f"{_NOT_OURS} Use /plugin in Claude Code.",
        )
        for kind, listed in installed.entries.items():
            for entry in listed:
                name, description = f"{installed.prefix}:{entry.label}", view.search.facts(entry).summary
                read = partial(read_path, entry.path)
                yield part(name=name, kind=kind, path=entry.path, description=description, read=read)
        others = {"subagent": plugin.subagents, "hook": plugin.hooks, "MCP server": plugin.mcp_servers}
        for other, names in others.items():
            yield from (part(name=name, kind=other, path=plugin.path) for name in names)
