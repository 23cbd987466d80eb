"""The commands that add a plugin's servers to the agents that have no drop-in place."""

import re
import shlex
from collections.abc import Callable
from functools import partial

from syncd.kinds.plugin import servers
from syncd.kinds.plugin.model import Plugin, UntranslatableError
from syncd.kinds.plugin.servers import Server
from syncd.kinds.protocol import Layout

_VARIABLE = re.compile(r"(\$\{[A-Za-z_][A-Za-z0-9_]*(?::-[\w./:@-]*)?\})")
_BEARER = re.compile(r"Bearer \$\{(\w+)\}")


def _codex(name: str, server: Server) -> str:
    if server.command:
        words = [
            *(f"--env={key}={value}" for key, value in server.env.items()),
            "--",
            server.command,
            *server.args,
        ]
    else:
        bearer = _BEARER.fullmatch(server.headers.get("Authorization", ""))
        if server.type != "http" or len(server.headers) > (1 if bearer else 0):
            raise UntranslatableError("the agent's command takes only plain HTTP with a bearer token")
        words = [f"--url={server.url}", *([f"--bearer-token-env-var={bearer[1]}"] if bearer else [])]
    return " ".join(["codex mcp add", name, *map(_expanding, words)])


def _copilot(name: str, server: Server) -> str:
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


DIALECTS: dict[str, Callable[[str, Server], str]] = {"codex": _codex, "github-copilot": _copilot}


def instructions(plugin: Plugin, agent: str, root: str) -> Layout:
    """What to paste into a POSIX shell for an agent. `root` is where the plugin's `drop_in` lies.

    These add servers alone: installing the whole plugin would offer its skills a second time.
    """
    commands, lacks = servers.translated(plugin, root, partial(_command, agent))
    hooks = ["its hooks: the agent has no command that adds them alone"] if plugin.hooks else []
    return Layout(is_needed=bool(commands), lacks=(*hooks, *lacks), commands=tuple(commands))


def _command(agent: str, name: str, server: Server) -> str:
    if server.cwd:
        raise UntranslatableError("the agent's command cannot set its working folder")
    line = DIALECTS[agent](name, server)
    if not line.isprintable():
        raise UntranslatableError("it holds characters that are not safe to paste")
    return line


def _expanding(word: str) -> str:
    """Quote a word, but let the shell fill in each `${NAME}`, as Codex would not."""
    pieces = filter(None, _VARIABLE.split(word))
    return (
        "".join(f'"{piece}"' if _VARIABLE.fullmatch(piece) else shlex.quote(piece) for piece in pieces)
        or "''"
    )
