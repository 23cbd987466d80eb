"""The rows of agents.csv. docs/agents.md explains the columns."""

import csv
import os
from functools import cache
from typing import Literal

from msgspec import Struct, convert

CLAUDE = "claude-code"  # The one agent whose commands, plugins and settings syncd also reads.
COPILOT = "github-copilot"  # In a project it also runs Claude Code's subagents, without all their limits.

# How a row is known: by running the agent, from its own docs or code, second-hand, or from a list of folders.
Evidence = Literal["measured", "documented", "reported", "listed", "custom"]


class AgentRow(Struct, frozen=True):
    """One agent. A column that holds several values separates them with spaces."""

    id: str
    name: str
    home: str  # Folders that show it is installed; the first that exists counts.
    skills: str  # Its own skills folder: one, or one for each of `home`.
    project: str  # The folders that it reads in a project; syncd serves the first.
    evidence: Evidence
    moved_by: str = ""  # VARIABLE=prefix: the variable replaces that prefix in this row's paths.
    also: str = ""  # Other user folders that it reads. `path!VARIABLE` is not read when that is set.
    mode: Literal["", "link", "copy"] = ""  # What it gets even if it reads the store, unless the config says.
    formerly: str = ""  # Skills folders that an earlier syncd served, and that are now cleared.
    clash: str = ""  # Who wins between a user's and a project's skill. Empty where not known.
    climbs: str = ""  # Whether it reads the project folders of the current folder's parents.
    aliases: str = ""
    subagents: str = ""  # Its own folder of subagents. Empty if syncd has no dialect for it.
    project_subagents: str = ""  # The folders that it reads in a project, strongest first.
    subagent_clash: str = ""  # Who wins between a user's and a project's subagent.

    @property
    def is_measured(self) -> bool:
        return self.evidence == "measured"


@cache
def rows() -> dict[str, AgentRow]:
    with open(os.path.join(os.path.dirname(__file__), "agents.csv"), encoding="utf-8", newline="") as file:
        return {row["id"]: convert(row, AgentRow) for row in csv.DictReader(file)}


def known_id(word: str) -> str | None:
    """The id of the agent that people mean by a word, in any letter case."""
    word = "-".join(word.lower().replace("_", " ").split())
    if word in rows():
        return word
    for row in rows().values():
        if word in row.aliases.split() or word == row.name.lower().replace(" ", "-"):
            return row.id
    return None
