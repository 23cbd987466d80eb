"""The subagents that each agent finds in the current folder, whoever wrote them."""

import os
from collections.abc import Iterator

from msgspec import Struct

from syncd.agents.detect import Agent
from syncd.git.checkout import find_checkout
from syncd.kinds.known import SUBAGENTS
from syncd.reconcile.site import Site
from syncd.store.loose import name_in
from syncd.util.files import walk


class SubagentFile(Struct, frozen=True):
    name: str
    path: str
    scope: str  # "personal" or "project".


def agents_with_subagents(home: Site) -> list[Agent]:
    return home.for_kind(SUBAGENTS).agents


def subagent_files(agent: Agent) -> list[SubagentFile]:
    """List the files that one of `agents_with_subagents` reads, each name's winner first."""
    checkout = find_checkout(".")
    root = checkout.root if checkout else os.getcwd()
    in_project = [f"{root}/{folder}" for folder in agent.row.project_subagents.split()]
    own = list(_files(agent, agent.path, "personal"))
    theirs = [
        file
        for folder in in_project
        if os.path.realpath(folder) != agent.real_path
        for file in _files(agent, folder, "project")
    ]
    return own + theirs if agent.row.subagent_clash == "user" else theirs + own


def _files(agent: Agent, folder: str, scope: str) -> Iterator[SubagentFile]:
    ending = ".toml" if agent.id == "codex" else ".md"
    for path, entry in walk(folder):
        if path.endswith(ending) and (name := name_in(entry)):
            yield SubagentFile(name, entry.path, scope)
