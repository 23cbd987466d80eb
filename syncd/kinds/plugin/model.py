"""A plugin's hooks and MCP servers, read from its manifest and the files that Claude Code would read."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping

import msgspec
from msgspec import Struct

from syncd.content.files import PLUGIN_MANIFEST, Files
from syncd.content.limits import InvalidSkillError
from syncd.content.power import Power, PowerKind
from syncd.kinds.manifests import HOOKS_JSON, SERVERS_JSON
from syncd.kinds.skill import mcp
from syncd.kinds.skill.powers import commands, runnable
from syncd.util.cache import digest
from syncd.util.jsontext import Json, as_list

WHOLE = ".claude-plugin/whole"  # Marks a stored plugin of which every part loads.
_NOT_EVENTS = ("$schema", "description", "modules")

ReadFile = Callable[[str], bytes | None]  # A file by its path within the plugin, if there is one.


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    action: Json  # Its type, command, timeout and so on.


class Plugin(Struct, frozen=True):
    name: str  # Fit for a folder, and for an extension in every agent.
    manifest: Json
    hooks: tuple[Hook, ...]
    servers: dict[str, Json]


class UntranslatableError(Exception):
    """A hook or server that an agent cannot have. The message completes "It is left out: ..."."""


class _Group(Struct):
    hooks: list[Json]
    matcher: str | None = None


def parse(read: ReadFile, entry: Json | None = None) -> Plugin:
    """Read a plugin, with its `entry` in a marketplace laid over the manifest. Raises InvalidSkillError."""
    manifest = load(read, PLUGIN_MANIFEST) | (entry or {})
    name = "-".join(re.findall(r"[a-z0-9]+", str(manifest.get("name") or "").lower()))[:64]
    if not name:
        raise InvalidSkillError("its manifest has no name with an ASCII letter or digit")
    hooks: list[Hook] = []
    servers: dict[str, Json] = {}
    try:
        for table in _tables(read, manifest, "hooks", HOOKS_JSON):
            events = {key: value for key, value in table.items() if key not in _NOT_EVENTS}
            for event, groups in msgspec.convert(events, dict[str, list[_Group]]).items():
                hooks += [
                    Hook(event, group.matcher or "", action) for group in groups for action in group.hooks
                ]
        for table in _tables(read, manifest, "mcpServers", SERVERS_JSON):
            servers |= msgspec.convert(table, dict[str, Json])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidSkillError(f"its hooks or servers are not in Claude Code's format ({error})") from None
    return Plugin(name, manifest, tuple(hooks), servers)


def powers(plugin: Plugin, files: Files, *, whole: bool = False) -> frozenset[Power]:
    """Its hooks and servers, and the code among `files` that they can run."""
    found = set()
    for name, server in plugin.servers.items():
        found |= {Power(PowerKind.MCP, line) for line in mcp.in_mapping({name: server}) or {name}}
    for hook in plugin.hooks:
        when = f"{hook.event}({hook.matcher})" if hook.matcher else hook.event
        found.add(Power(PowerKind.HOOKS, f"{when} {json.dumps(hook.action, sort_keys=True)}"))
    if whole:  # Its manifest can then name more to run, such as language servers.
        found.add(
            Power(PowerKind.PLUGIN, ".claude-plugin", digest(json.dumps(plugin.manifest, sort_keys=True)))
        )
    lines = commands(found)
    if lines or any("headersHelper" in server for server in plugin.servers.values()):
        found |= runnable(files, lines)
    return frozenset(found)


def powers_of(files: Files, contents: Mapping[str, bytes]) -> frozenset[Power]:
    """The powers of a stored plugin. One that cannot be read here may yet run anything in an agent."""
    try:
        return powers(parse(contents.get), files, whole=WHOLE in files)
    except InvalidSkillError:
        return frozenset(runnable(files, []))


def _tables(read: ReadFile, manifest: Json, key: str, usual: str) -> Iterator[Json]:
    """The usual file's table, then each that the manifest holds or names."""
    seen = set()
    for item in [usual, *as_list(manifest.get(key) or [])]:
        table = item
        if isinstance(item, str):
            path = posixpath.normpath(item)
            if path in seen:
                continue
            seen.add(path)
            if path.split("/")[0] in ("", "..") or (path != usual and read(path) is None):
                raise InvalidSkillError(f"its manifest names `{item}`, which is not a file of the plugin")
            table = load(read, path)
        table = msgspec.convert(table, Json)
        yield msgspec.convert(table.get(key, table), Json)


def load(read: ReadFile, path: str) -> Json:
    """Read a JSON object. A missing file is an empty one."""
    data = read(path)
    try:
        return {} if data is None else msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=Json)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InvalidSkillError(f"its {path} is not a JSON object") from None


def as_json(value: Json) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
