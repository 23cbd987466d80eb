"""Where each agent looks under the current environment, and whether it is installed."""

import os
import re
from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.table import AgentRow, rows

Mode = Literal["link", "copy", "native"]


class AgentChoices(Struct, frozen=True, forbid_unknown_fields=True):
    """The config's [agents] table."""

    exclude: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    disabled: dict[str, tuple[str, ...]] = {}
    custom: dict[str, str] = {}


class Agent(Struct, frozen=True):
    id: str
    row: AgentRow
    homes: tuple[str, ...]  # It is detected once one of these exists.
    detected: bool
    path: str  # Its own skills folder, as the agent spells it.
    real_path: str  # The same with links resolved. Resolved for detected agents only, as is `reads`.
    reads: tuple[str, ...]  # Every folder that it reads, its own first.
    mode: Mode
    excluded: bool
    former_folders: tuple[str, ...] = ()  # Real paths where syncd may have served it before.


def find_agents(home: str, store: str, choices: AgentChoices) -> list[Agent]:
    """Every known and custom agent. `store` is the store's real path."""
    return [_locate(row, home, store, choices) for row in _rows_with(choices)]


def detected_agents(home: str, store: str, choices: AgentChoices) -> list[Agent]:
    """The agents that are installed. The rest, which are most, are not worked out."""
    return [
        _locate(row, home, store, choices)
        for row in _rows_with(choices)
        if _is_detected(row, _homes(row, home, choices), choices)
    ]


def _rows_with(choices: AgentChoices) -> list[AgentRow]:
    custom = {name: AgentRow(name, name, "", path, "", "custom") for name, path in choices.custom.items()}
    return list((rows() | custom).values())


def mode_for(agent_id: str, reads: Collection[str], folder: str, store: str, choices: AgentChoices) -> Mode:
    """Decide whether an agent gets links, gets copies, or reads the store itself."""
    if folder == store:
        return "native"
    if agent_id in choices.copy:
        return "copy"
    if agent_id in choices.link:
        return "link"
    if agent_id not in choices.custom and (asked := rows()[agent_id].mode):
        return asked
    return "native" if store in reads else "link"


def served_in(agent: Agent, paths: list[str]) -> Agent:
    """The agent with other folders in place of those for skills. It gets copies, in the first."""
    reads = tuple(dict.fromkeys(map(os.path.realpath, paths)))
    return replace(agent, path=paths[0], real_path=reads[0], reads=reads, mode="copy", former_folders=())


def variables() -> list[str]:
    """The environment variables that change where some agent looks."""
    text = " ".join(f"{row.home} {row.moved_by} {row.also}" for row in rows().values())
    return sorted(set(re.findall(r"[A-Z]+_[A-Z_]+", text)))


def _homes(row: AgentRow, home: str, choices: AgentChoices) -> list[str]:
    if row.id in choices.custom:
        return [os.path.dirname(row.skills)]
    return expand(row.home, row.moved_by, home)


def _is_detected(row: AgentRow, homes: list[str], choices: AgentChoices) -> bool:
    """An agent with no folder of its own to find is served once the config names it."""
    return any(map(os.path.isdir, homes)) if homes else row.id in choices.link + choices.copy


def _locate(row: AgentRow, home: str, store: str, choices: AgentChoices) -> Agent:
    if row.id in choices.custom:
        owns, others = [row.skills], []
    else:
        owns = expand(row.skills, row.moved_by, home)
        others = expand(row.also, row.moved_by, home)
    homes = _homes(row, home, choices)
    detected = _is_detected(row, homes, choices)
    present = next((index for index, path in enumerate(homes) if detected and os.path.isdir(path)), 0)
    path = owns[min(present, len(owns) - 1)]
    default_store = f"{home}/.agents/skills"
    resolve = os.path.realpath if detected else os.fspath
    reads = [store if folder == default_store else resolve(folder) for folder in (path, *others)]
    mode = mode_for(row.id, reads, reads[0], store, choices)
    unique = tuple(dict.fromkeys(reads))
    excluded = row.id in choices.exclude
    former = _former_folders(row, home, owns, reads[0]) if detected else ()
    return Agent(row.id, row, tuple(homes), detected, path, reads[0], unique, mode, excluded, former)


def _former_folders(row: AgentRow, home: str, owns: list[str], folder: str) -> tuple[str, ...]:
    """Find where an agent was served before the table changed, or before it made another of its homes."""
    paths = expand(row.formerly, "", home) + (owns if len(owns) > 1 else [])
    real_paths = (os.path.realpath(path) for path in paths if os.path.isdir(path))
    return tuple(path for path in real_paths if path != folder)


def expand(column: str, moved_by: str, home: str) -> list[str]:
    """Turn a column of the agent table into paths, under the current environment."""
    if not (moved_by or "$" in column or "!" in column):  # As for most agents.
        return [home + word[1:] for word in column.split()]
    mover, _, prefix = moved_by.partition("=")

    def setting(variable: str) -> str:
        value = os.environ.get(variable, "").strip()
        if variable.startswith("XDG_") and not value.startswith("/"):
            return ""  # The XDG specification says to ignore relative paths.
        value = re.sub(r"^~(?=/|$)", lambda _: home, value).rstrip("/")
        return "" if variable == mover and value == home + prefix[1:] else value

    paths = []
    for word in column.split():
        path, _, unless = word.partition("!")
        if unless and setting(unless).lower() not in ("", "0", "false"):
            continue
        if path.startswith("$"):
            variable, _, rest = path[1:].partition("/")
            if setting(variable):
                paths.append(os.path.abspath(f"{setting(variable)}/{rest}"))
        elif mover and f"{path}/".startswith(f"{prefix}/") and setting(mover):
            paths.append(os.path.abspath(setting(mover) + path[len(prefix) :]))
        else:
            paths.append(home + path[1:])
    return paths
