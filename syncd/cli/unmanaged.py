"""The sections that `list --all` adds."""

import os
from collections.abc import Iterator

from syncd.cli.agent_names import agent_name
from syncd.cli.output import indented, styled
from syncd.diagnostics.claude import ListedPlugin
from syncd.diagnostics.unmanaged import SkillsFolder, UnmanagedItem, UnmanagedParts
from syncd.util.text import count, some

_MOST_SYNCED = 5  # More of syncd's own links than this would only repeat the main list.


def sections(found: UnmanagedParts, *, verbose: bool) -> Iterator[str]:
    bodies = {
        "Skills in agents' and projects' folders": [
            line for folder in found.folders for line in _folder(folder, verbose)
        ],
        "Legacy commands": list(_files(found.commands, verbose)),
        "Subagents": list(_files(found.subagents, verbose)),
        "Plugins": [line for plugin in found.plugins for line in _plugin(plugin, verbose)],
    }
    for title, lines in bodies.items():
        yield from ("", styled(title, bold=True), *(lines or ["  None."]))


def _folder(folder: SkillsFolder, verbose: bool) -> Iterator[str]:
    readers = some(map(agent_name, folder.agents), 7)
    yield from indented(1, f"{folder.path}{_arrow(folder.link)} ({folder.scope}; read by {readers})")
    synced = [item for item in folder.skills if item.state == "synced"]
    summarise = len(synced) > _MOST_SYNCED and not verbose
    for item in folder.skills:
        if item.state != "synced" or not summarise:
            kinds = {"broken": " (broken link)", "synced": f" (syncd's {'link' if item.link else 'copy'})"}
            yield from indented(
                2, item.name + _arrow(item.link) + kinds.get(item.state, " (link)" if item.link else "")
            )
    if summarise:
        kind = "links" if synced[0].link else "copies"
        yield from indented(2, f"{len(synced):,} {kind} that syncd keeps; --verbose shows them.")


def _files(items: list[UnmanagedItem], verbose: bool) -> Iterator[str]:
    """Give each file a line. Where a folder has many with nothing to remark, only name them."""
    plain: dict[str, list[UnmanagedItem]] = {}
    for item in items:
        if verbose or item.reason or item.link:
            yield from _file(item)
        else:
            plain.setdefault(f"{os.path.dirname(item.path)} ({item.scope})", []).append(item)
    for folder, group in plain.items():
        if len(group) > _MOST_SYNCED:
            yield from indented(1, f"{folder}: {', '.join(item.name for item in group)}")
        else:
            yield from (line for item in group for line in _file(item))


def _file(item: UnmanagedItem) -> list[str]:
    state = f"; {item.state}: {item.reason}" if item.reason else ""
    return indented(1, f"{item.name} ({item.scope}{state}) {item.path}{_arrow(item.link)}")


def _plugin(plugin: ListedPlugin, verbose: bool) -> Iterator[str]:
    state = "enabled" if plugin.enabled else "not enabled"
    yield from indented(1, f"{plugin.id} {plugin.version} ({plugin.scope}; {state})")
    parts = {
        "skill": plugin.skills,
        "command": plugin.commands,
        "subagent": plugin.subagents,
        "hook event": plugin.hooks,
        "MCP server": plugin.mcp_servers,
    }
    for noun, names in parts.items():
        if names:
            yield from indented(2, f"{count(len(names), noun)}: {some(names, len(names) if verbose else 10)}")


def _arrow(link: str | None) -> str:
    return f" -> {link}" if link else ""
