"""The extension that registers a plugin's hooks and servers, and nothing else, in Gemini CLI or Qwen Code."""

import os
import re
from collections.abc import Callable

from msgspec import Struct

from syncd.kinds.plugin import hooks, servers
from syncd.kinds.plugin.folder import PluginFiles, as_json
from syncd.kinds.plugin.model import HOOKS_JSON, Hook, Json, Plugin, UntranslatableError
from syncd.util.files import read_bytes


class Dialect(Struct, frozen=True):
    manifest: str
    translate: Callable[[Hook, str], tuple[str, list[Json]]]
    has_defaults: bool  # Whether it reads `${NAME:-default}`.


DIALECTS = {
    "gemini-cli": Dialect("gemini-extension.json", hooks.for_gemini, has_defaults=True),
    "qwen-code": Dialect("qwen-extension.json", hooks.for_qwen, has_defaults=False),
}


def render(plugin: Plugin, agent: str, root: str) -> PluginFiles:
    """The extension's files; none if nothing could be translated. `root` is where its `drop_in` lies."""
    dialect = DIALECTS[agent]
    events: Json = {}
    served: Json = {}
    files: dict[str, bytes] = {}
    left_out = []
    for hook in plugin.hooks:
        try:
            event, entries = dialect.translate(hook, root)
        except UntranslatableError as error:
            left_out.append(f"its {hook.event} hook: {error}")
            continue
        events.setdefault(event, []).extend(entries)
        if hook.event in hooks.TOOL_EVENTS:
            files[hooks.RELAY] = read_bytes(f"{os.path.dirname(__file__)}/{hooks.RELAY}")
    for name, written in plugin.servers.items():
        try:
            served[servers.plain_name(name)] = _server(servers.resolve(name, written, root), dialect)
        except UntranslatableError as error:
            left_out.append(f"the server `{name}`: {error}")
    manifest = {
        "name": plugin.name,
        "version": str(plugin.manifest.get("version") or "0"),
        "mcpServers": served,
    }
    files |= {dialect.manifest: as_json(manifest), HOOKS_JSON: as_json({"hooks": events})}
    return PluginFiles(files if events or served else {}, left_out=tuple(dict.fromkeys(left_out)))


def _server(server: servers.Server, dialect: Dialect) -> Json:
    entry = {
        "command": server.command,
        "args": server.args,
        "env": server.env,
        "cwd": server.cwd,
        "httpUrl" if server.type == "http" else "url": server.url,
        "headers": server.headers,
    }
    if not dialect.has_defaults and (found := re.search(r"\$\{(\w+):-", str(entry))):
        raise UntranslatableError(f"the agent cannot give `{found[1]}` a default")
    return {key: value for key, value in entry.items() if value}
