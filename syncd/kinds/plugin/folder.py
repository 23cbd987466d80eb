"""The plugin as a folder: Claude Code's drop-in, and the root that hooks and servers run from elsewhere."""

import json
from collections.abc import Iterable, Mapping

from msgspec import Struct

from syncd.content.files import PLUGIN_MANIFEST, RECEIPT, SKILL_MD, parents
from syncd.content.naming import folded
from syncd.kinds.plugin.model import HOOKS_JSON, MCP_JSON, WHOLE, Plugin, ReadFile, load
from syncd.util.jsontext import Json

# What else Claude Code would load from a plugin's folder. Subagents and commands are delivered on their own.
_OTHER_PARTS = ("bin", "monitors", "output-styles", "themes", "workflows", ".lsp.json", "settings.json")
_OTHER_KEYS = ("channels", "experimental", "lspServers", "monitors", "outputStyles", "settings", "themes")
_DESCRIPTIVE = ("description", "version", "author", "homepage", "repository", "license", "userConfig")
_NOT_FOR_CLAUDE = ("skills", "source", "strict", "category", "tags")


class PluginFiles(Struct, frozen=True):
    """What to lay down, by path within the folder. No path lies below another."""

    written: dict[str, bytes]
    copied: tuple[str, ...] = ()  # From the same path in the plugin, with its mode.
    left_out: tuple[str, ...] = ()


def drop_in(plugin: Plugin, paths: Iterable[str], *, whole: bool = False) -> PluginFiles:
    """Lay out a plugin that has the files `paths`, less its skills, for which there are `links`.

    Unless `whole`, only hooks, servers and skills load.
    """
    paths = sorted(paths)
    if whole:
        kept = {key: value for key, value in plugin.manifest.items() if key not in _NOT_FOR_CLAUDE}
        written = {WHOLE: b"Claude Code loads every part of this plugin.\n"}
    else:
        kept = {key: value for key, value in plugin.manifest.items() if key in _DESCRIPTIVE}
        written = {
            HOOKS_JSON: as_json({"hooks": _hook_table(plugin)}),
            MCP_JSON: as_json({"mcpServers": plugin.servers}),
        }
    written[PLUGIN_MANIFEST] = as_json(kept | {"name": plugin.name, "agents": [], "commands": []})
    others = () if whole else _OTHER_PARTS
    # Agents that search this folder would offer any SKILL.md in it.
    skill_folders = {path.rpartition("/")[0] for path in paths if folded(f"/{path}").endswith("/skill.md")}
    taken = {
        folded(path) for path in (*written, *skill_folders, RECEIPT, SKILL_MD, ".claude-plugin", *others)
    }
    above = {folded(parent) for path in written for parent in parents(path)}
    copied = tuple(
        path
        for path in paths
        if folded(path) not in above and taken.isdisjoint(map(folded, (*parents(path), path)))
    )
    present = sorted({path.partition("/")[0] for path in paths}.intersection(others))
    return PluginFiles(written, copied, tuple(present))


def has_other_parts(plugin: Plugin, paths: Iterable[str], read: ReadFile) -> bool:
    """Whether a plugin has something that only Claude Code loads, and only with all its parts."""
    return (
        any(path.partition("/")[0] in _OTHER_PARTS for path in paths)
        or any(map(plugin.manifest.get, _OTHER_KEYS))
        or "modules" in load(read, HOOKS_JSON)
    )


def as_json(value: Json) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


def links(skills: Mapping[str, str]) -> dict[str, str]:
    """Place each skill directly under `skills`, where Claude Code looks, and where scripts expect it.

    `skills` has their names by their folders in the plugin, and the result has them by their links.
    """
    placed = {f"skills/{name}": name for name in sorted(skills.values())}
    taken = set(map(folded, (PLUGIN_MANIFEST, HOOKS_JSON, MCP_JSON, *placed)))
    above_taken = {parent for path in taken for parent in parents(path)}
    for folder, name in sorted(skills.items()):
        path = folded(folder)
        if path and path not in above_taken and taken.isdisjoint([*parents(path), path]):
            if folder.rpartition("/")[0] == "skills":  # Two links there would be two skills.
                del placed[f"skills/{name}"]
                taken.discard(folded(f"skills/{name}"))
            placed[folder] = name
            taken.add(path)
            above_taken.update(parents(path))
    return placed


def _hook_table(plugin: Plugin) -> Json:
    table: Json = {}
    for hook in plugin.hooks:
        table.setdefault(hook.event, []).append({"matcher": hook.matcher, "hooks": [hook.action]})
    return table
