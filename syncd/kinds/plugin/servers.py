"""A plugin's MCP servers for other agents: an extension's entries, or commands for the person to run."""

import json
import re
import shlex
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from syncd.content.needs import PLUGIN_ROOT
from syncd.kinds.plugin.model import Plugin, UntranslatableError
from syncd.util.jsontext import Json

T = TypeVar("T")
_ONLY_IN_CLAUDE = re.compile(r"\$\{(user_config\.[^}]*|CLAUDE_PLUGIN_DATA)\}|\$(CLAUDE_PLUGIN_DATA)\b")
_VARIABLE = re.compile(r"(\$\{[A-Za-z_][A-Za-z0-9_]*(?::-[\w./:@-]*)?\})")
_BEARER = re.compile(r"Bearer \$\{(\w+)\}")


class Server(Struct, frozen=True):
    """A server in no agent's dialect."""

    type: str = "stdio"
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}


def as_entries(plugin: Plugin, root: str, *, has_defaults: bool) -> tuple[Json, list[str]]:
    """Make an extension's `mcpServers`, and say which it goes without. `root` is the plugin's folder."""

    def entry(name: str, server: Server) -> Json:
        fields = {
            "command": server.command,
            "args": server.args,
            "env": server.env,
            "cwd": server.cwd,
            "httpUrl" if server.type == "http" else "url": server.url,
            "headers": server.headers,
        }
        if not has_defaults and (found := re.search(r"\$\{(\w+):-", str(fields))):
            raise UntranslatableError(f"the agent cannot give `{found[1]}` a default")
        return {key: value for key, value in fields.items() if value}

    return _translated(plugin, root, entry)


def as_commands(plugin: Plugin, root: str, agent: str) -> tuple[dict[str, str], list[str]]:
    """Make the line for a POSIX shell that adds each server to an agent, and say which it goes without."""

    def command(name: str, server: Server) -> str:
        if server.cwd:
            raise UntranslatableError("the agent's command cannot set its working folder")
        line = {"codex": _codex_command, "github-copilot": _copilot_command}[agent](name, server)
        if not line.isprintable():
            raise UntranslatableError("it holds characters that are not safe to paste")
        return line

    return _translated(plugin, root, command)


def _translated(
    plugin: Plugin, root: str, spell: Callable[[str, Server], T]
) -> tuple[dict[str, T], list[str]]:
    """Spell each server for an agent, by a name without spaces, and say which it goes without."""
    spelled, lacks = {}, []
    for name, written in plugin.servers.items():
        word = name.replace(" ", "-")
        try:
            spelled[word] = spell(word, _resolve(name, written, root))
        except UntranslatableError as error:
            lacks.append(f"the server `{name}`: {error}")
    return spelled, lacks


def _resolve(name: str, written: Json, root: str) -> Server:
    """Read a server and fill in the plugin's root. Keys such as Gemini CLI's `trust` are dropped."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_ -]*", name):
        raise UntranslatableError("its name has more than letters, digits, spaces, `-` and `_`")
    if special := written.keys() & {"headersHelper", "oauth"}:
        raise UntranslatableError(f"only Claude Code reads its `{min(special)}`")
    text = json.dumps(written)
    check_variables(text)
    if "${CLAUDE_PROJECT_DIR}" in text:  # Other agents set it for hooks only.
        raise UntranslatableError("only Claude Code has a value for `CLAUDE_PROJECT_DIR`")
    filled = json.loads(text.replace(PLUGIN_ROOT, json.dumps(root)[1:-1]))
    try:
        server = msgspec.convert({"type": "stdio" if "command" in filled else "http", **filled}, Server)
    except msgspec.ValidationError as error:
        raise UntranslatableError(f"it is not in Claude Code's format ({error})") from None
    if server.type == "stdio" and server.command:
        env = server.env | {"CLAUDE_PLUGIN_ROOT": root}
        return Server("stdio", server.command, server.args, env, server.cwd)
    if server.type in ("http", "sse") and server.url:
        return Server(server.type, url=server.url, headers=server.headers)
    raise UntranslatableError("it is neither a command nor an HTTP address")


def check_variables(text: str) -> None:
    """Refuse a text that has a variable which only Claude Code sets."""
    if found := _ONLY_IN_CLAUDE.search(text):
        raise UntranslatableError(f"only Claude Code has a value for `{found[1] or found[2]}`")


def _codex_command(name: str, server: Server) -> str:
    if server.command:
        words = [f"--env={key}={value}" for key, value in server.env.items()]
        words += ["--", server.command, *server.args]
    else:
        bearer = _BEARER.fullmatch(server.headers.get("Authorization", ""))
        if server.type != "http" or len(server.headers) > (1 if bearer else 0):
            raise UntranslatableError("the agent's command takes only plain HTTP with a bearer token")
        words = [f"--url={server.url}", *([f"--bearer-token-env-var={bearer[1]}"] if bearer else [])]
    return " ".join(["codex mcp add", name, *map(_expanding, words)])


def _copilot_command(name: str, server: Server) -> str:
    words = [f"--transport={server.type}"]
    words += [f"--env={key}={value}" for key, value in server.env.items()]
    words += [f"--header={key}: {value}" for key, value in server.headers.items()]
    if server.command:
        words += [name, "--", server.command, *server.args]
    elif server.url.startswith("-"):
        raise UntranslatableError("its address is not one")
    else:
        words += [name, server.url]
    return f"copilot mcp add {shlex.join(words)}"


def _expanding(word: str) -> str:
    """Quote a word, but let the shell fill in each `${NAME}`, as Codex would not."""
    pieces = filter(None, _VARIABLE.split(word))
    return (
        "".join(f'"{piece}"' if _VARIABLE.fullmatch(piece) else shlex.quote(piece) for piece in pieces)
        or "''"
    )
