"""The extension that registers a plugin's hooks and servers, and nothing else, in Gemini CLI or Qwen Code."""

import os
import re
from collections.abc import Callable

from msgspec import Struct

from syncd.kinds.plugin import hooks, servers
from syncd.kinds.plugin.folder import as_json
from syncd.kinds.plugin.model import HOOKS_JSON, Hook, Plugin, UntranslatableError
from syncd.kinds.protocol import Layout
from syncd.util.files import read_bytes
from syncd.util.jsontext import Json


class ExtensionFormat(Struct, frozen=True):
    manifest: str
    translate: Callable[[Hook, str], tuple[str, list[Json]]]
    has_defaults: bool  # Whether it reads `${NAME:-default}`.


DIALECTS = {
    "gemini-cli": ExtensionFormat("gemini-extension.json", hooks.for_gemini, has_defaults=True),
    "qwen-code": ExtensionFormat("qwen-extension.json", hooks.for_qwen, has_defaults=False),
}


def render(plugin: Plugin, agent: str, root: str) -> Layout:
    """The extension's files; none if nothing could be translated. `root` is where its `drop_in` lies."""
    dialect = DIALECTS[agent]
    events: Json = {}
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
    served, lacks = servers.translated(plugin, root, lambda name, server: (name, _server(server, dialect)))
    manifest = {
        "name": plugin.name,
        "version": str(plugin.manifest.get("version") or "0"),
        "mcpServers": dict(served),
    }
    files |= {dialect.manifest: as_json(manifest), HOOKS_JSON: as_json({"hooks": events})}
    written = files if events or served else {}
    return Layout(written=written, is_needed=bool(written), lacks=tuple(dict.fromkeys(left_out + lacks)))


def _server(server: servers.Server, dialect: ExtensionFormat) -> Json:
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
