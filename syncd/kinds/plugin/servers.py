"""An MCP server in no agent's dialect, with the plugin's root filled in."""

import json
import re
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from syncd.kinds.plugin.model import ROOT_VARIABLE, Plugin, UntranslatableError
from syncd.util.jsontext import Json

T = TypeVar("T")
_ONLY_IN_CLAUDE = re.compile(r"\$\{(user_config\.[^}]*|CLAUDE_PLUGIN_DATA)\}|\$(CLAUDE_PLUGIN_DATA)\b")


class Server(Struct, frozen=True):
    type: str = "stdio"
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}


def translated(plugin: Plugin, root: str, spell: Callable[[str, Server], T]) -> tuple[list[T], list[str]]:
    """Spell each server for an agent, by a name without spaces, and say which it goes without."""
    spelled, lacks = [], []
    for name, written in plugin.servers.items():
        try:
            spelled.append(spell(name.replace(" ", "-"), _resolve(name, written, root)))
        except UntranslatableError as error:
            lacks.append(f"the server `{name}`: {error}")
    return spelled, lacks


def _resolve(name: str, written: Json, root: str) -> Server:
    """Raises UntranslatableError. Keys such as Gemini CLI's `trust` are never carried over."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_ -]*", name):
        raise UntranslatableError("its name has more than letters, digits, spaces, `-` and `_`")
    if special := written.keys() & {"headersHelper", "oauth"}:
        raise UntranslatableError(f"only Claude Code reads its `{min(special)}`")
    text = json.dumps(written)
    check_variables(text)
    if "${CLAUDE_PROJECT_DIR}" in text:  # Other agents set it for hooks only.
        raise UntranslatableError("only Claude Code has a value for `CLAUDE_PROJECT_DIR`")
    filled = json.loads(text.replace(f"${{{ROOT_VARIABLE}}}", json.dumps(root)[1:-1]))
    try:
        server = msgspec.convert({"type": "stdio" if "command" in filled else "http", **filled}, Server)
    except msgspec.ValidationError as error:
        raise UntranslatableError(f"it is not in Claude Code's format ({error})") from None
    if server.type == "stdio" and server.command:
        return Server("stdio", server.command, server.args, {**server.env, ROOT_VARIABLE: root}, server.cwd)
    if server.type in ("http", "sse") and server.url:
        return Server(server.type, url=server.url, headers=server.headers)
    raise UntranslatableError("it is neither a command nor an HTTP address")


def check_variables(text: str) -> None:
    if found := _ONLY_IN_CLAUDE.search(text):
        raise UntranslatableError(f"only Claude Code has a value for `{found[1] or found[2]}`")
