"""Claude Code's own files: its settings, its plugins, and where it keeps commands and subagents."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.agents.table import CLAUDE
from syncd.content.files import PLUGIN_MANIFEST
from syncd.diagnostics.facts import read_small
from syncd.diagnostics.loading_rules import Origin, StartFolder, loading_rules_of
from syncd.diagnostics.search import EntryKind, FolderSearch, SkillPath
from syncd.kinds.manifests import listed_paths
from syncd.util.files import entries, is_within
from syncd.util.jsontext import Json, as_list, as_table
from syncd.util.problems import Problem

_DROPPED_IN = "@skills-dir"  # Ends the id of a plugin in a skills folder, which is on unless switched off.


class Claude:
    def __init__(self, start: StartFolder, agent: Agent) -> None:
        self.start = start
        self.agent = agent
        self.home = os.path.dirname(agent.path)
        self.problems: list[Problem] = []  # About the files read so far.

    def folders(self, name: str) -> list[tuple[Origin, str]]:
        """List its `skills`, `commands` or `agents` folders: enterprise, personal, then a project's."""
        found: list[tuple[Origin, str]] = [
            ("enterprise", f"{_managed_folder()}/.claude/{name}"),
            ("personal", f"{self.home}/{name}"),
        ]
        return found + [("project", folder) for folder in self.start.climb(self.agent, f".claude/{name}")]

    def setting(self, key: str) -> object:
        return next((layer[key] for layer in reversed(self._layers) if key in layer), None)

    def merged(self, key: str) -> Json:
        """Give a setting that is a table, to which every settings file adds."""
        return {name: value for layer in self._layers for name, value in as_table(layer.get(key)).items()}

    def read_json(self, path: str) -> Json:
        """Read a JSON object. Empty if the file is missing or damaged."""
        if not os.path.exists(path):
            return {}
        try:
            data = read_small(path)
            content = None if data is None else json.loads(data.strip() or b"{}")
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            message = f"{path} cannot be read as a JSON object, so what it says is left out here."
            self.problems.append(Problem("damaged-file", message, "Correct the file, or its permissions."))
        return as_table(content)

    @cached_property
    def _layers(self) -> list[Json]:
        """Read its settings files, weakest first."""
        bases = dict.fromkeys(filter(None, (self.start.root, self.start.cwd)))
        paths = [
            f"{self.home}/settings.json",
            *(f"{base}/.claude/settings{suffix}.json" for suffix in ("", ".local") for base in bases),
            f"{_managed_folder()}/managed-settings.json",
        ]
        return [self.read_json(path) for path in dict.fromkeys(paths)]


def _managed_folder() -> str:
    usual = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
    return os.environ.get("SYNCD_CLAUDE_MANAGED_DIR") or usual


class ListedPlugin(Struct, frozen=True):
    id: str  # name@marketplace
    version: str
    scope: str
    path: str
    enabled: bool
    skills: list[str]  # Like the next two, with the plugin's prefix.
    commands: list[str]
    subagents: list[str]
    hooks: list[str]  # The events.
    mcp_servers: list[str]


class InstalledPlugin(Struct, frozen=True):
    plugin: ListedPlugin
    prefix: str
    entries: dict[EntryKind, list[SkillPath]]


def installed_plugins(claude: Claude, search: FolderSearch) -> list[InstalledPlugin]:
    """List Claude Code's plugins that apply in the current folder."""
    registry = as_table(claude.read_json(f"{claude.home}/plugins/installed_plugins.json").get("plugins"))
    plugins = []
    for plugin_id, records in sorted(registry.items()):
        usable = [record for record in map(as_table, as_list(records)) if _applies(claude, record)]
        if usable:
            nearest = max(usable, key=lambda record: len(_text(record, "projectPath")))
            plugins.append(_read(claude, search, plugin_id, nearest))
    for origin, folder in claude.folders("skills"):
        with suppress(OSError):
            for entry in entries(folder):
                if os.path.isfile(f"{entry.path}/{PLUGIN_MANIFEST}") and not search.skill_at(entry.path):
                    name = _text(claude.read_json(f"{entry.path}/{PLUGIN_MANIFEST}"), "name") or entry.name
                    record = {
                        "installPath": entry.path,
                        "scope": "project" if origin == "project" else "user",
                    }
                    plugins.append(_read(claude, search, name + _DROPPED_IN, record))
    return plugins


def _applies(claude: Claude, record: Json) -> bool:
    project = _text(record, "projectPath")
    is_here = not project or is_within(claude.start.cwd, os.path.realpath(project))
    return is_here and os.path.isabs(_text(record, "installPath"))


def _read(claude: Claude, search: FolderSearch, plugin_id: str, record: Json) -> InstalledPlugin:
    path = os.path.normpath(_text(record, "installPath"))
    if not os.path.isdir(path):
        message = f"The plugin {plugin_id} is recorded as installed, but {path} is gone."
        claude.problems.append(
            Problem("damaged-file", message, "Install it again in Claude Code, or remove it.")
        )
    declared = as_table(record.get("entryDeclarations"))  # What its marketplace says about it.
    manifest = declared | claude.read_json(f"{path}/{PLUGIN_MANIFEST}")
    # Plugins that share their marketplace's root get only the skills that they name.
    shares_root = declared.get("relativeSource") in (".", "./") and manifest.get("skills")
    skills = [
        entry
        for folder in _places(path, manifest.get("skills"), None if shares_root else "skills")
        for entry in search.skill_at(folder) or search.skills(folder, loading_rules_of(CLAUDE))
    ]
    name = _text(manifest, "name") or plugin_id.partition("@")[0]
    # A skill at the root cannot go by its folder, which is named for the version.
    skills = [
        replace(entry, label=search.facts(entry).name or name) if entry.path == path else entry
        for entry in {entry.real: entry for entry in skills or search.skill_at(path)}.values()
    ]
    commands = list(_markdown(search, _places(path, manifest.get("commands", "commands"))))
    subagents = _markdown(search, _places(path, manifest.get("agents", "agents")))
    plugin = ListedPlugin(
        id=plugin_id,
        version=_text(record, "version"),
        scope=_text(record, "scope") or "user",
        path=path,
        enabled=bool(claude.merged("enabledPlugins").get(plugin_id, plugin_id.endswith(_DROPPED_IN))),
        skills=[f"{name}:{entry.label}" for entry in skills],
        commands=[f"{name}:{entry.label}" for entry in commands],
        subagents=[f"{name}:{entry.label}" for entry in subagents],
        hooks=_configured(claude, path, manifest, "hooks", "hooks/hooks.json"),
        mcp_servers=_configured(claude, path, manifest, "mcpServers", ".mcp.json"),
    )
    return InstalledPlugin(plugin, name, {"skill": skills, "command": commands})


def _places(home: str, listed: object, usual: str | None = None) -> list[str]:
    paths = listed_paths(home, [usual, *as_list(listed)])
    return [path for path in dict.fromkeys(paths) if is_within(path, home)]


def _markdown(search: FolderSearch, paths: list[str]) -> Iterator[SkillPath]:
    for path in paths:
        if path.endswith(".md") and os.path.isfile(path):
            yield SkillPath(path, os.path.realpath(path), os.path.basename(path)[:-3])
        else:
            yield from search.markdown(path)


def _configured(claude: Claude, home: str, manifest: Json, key: str, usual: str) -> list[str]:
    """List a plugin's hook events or servers, from its manifest, files named there, and the usual file."""
    inline = [as_table(item) for item in as_list(manifest.get(key))]
    files = [
        claude.read_json(path) for path in _places(home, manifest.get(key), usual) if path.endswith(".json")
    ]
    contents = (as_table(table.get(key, table)) for table in inline + files)
    return sorted(
        {name for table in contents for name, value in table.items() if isinstance(value, dict | list)}
    )


def _text(record: Json, key: str) -> str:
    value = record.get(key)
    return value if isinstance(value, str) and value.isprintable() else ""
