"""Where each agent looks under the current environment, and whether it is installed."""

import os
import re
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
    custom = {name: AgentRow(name, name, "", path, "", "custom") for name, path in choices.custom.items()}
    return [_locate(row, home, store, choices) for row in (rows() | custom).values()]


def detected_agents(home: str, store: str, choices: AgentChoices) -> list[Agent]:
    return [agent for agent in find_agents(home, store, choices) if agent.detected]


def mode_for(agent_id: str, reads: list[str], store: str, choices: AgentChoices) -> Mode:
    """Decide whether an agent gets links, gets copies, or reads the store itself. Its own folder is first."""
    if reads[0] == store:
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


def _locate(row: AgentRow, home: str, store: str, choices: AgentChoices) -> Agent:
    if row.id in choices.custom:
        homes, owns, others = [os.path.dirname(row.skills)], [row.skills], []
    else:
        homes, owns, others = (
            expand(column, row.moved_by, home) for column in (row.home, row.skills, row.also)
        )
    present = [index for index, folder in enumerate(homes) if os.path.isdir(folder)]
    # An agent with no folder of its own to find is served once the config names it.
    detected = bool(present) if homes else row.id in choices.link + choices.copy
    path = owns[min(present[0], len(owns) - 1)] if present else owns[0]
    reads = [store if folder == f"{home}/.agents/skills" else folder for folder in (path, *others)]
    if detected:
        reads = [folder if folder == store else os.path.realpath(folder) for folder in reads]
    return Agent(
        id=row.id,
        row=row,
        homes=tuple(homes),
        detected=detected,
        path=path,
        real_path=reads[0],
        reads=tuple(dict.fromkeys(reads)),
        mode=mode_for(row.id, reads, store, choices),
        excluded=row.id in choices.exclude,
        former_folders=_former_folders(row, home, owns, reads[0]) if detected else (),
    )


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
