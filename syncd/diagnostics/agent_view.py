"""What each agent really loads in the current folder, judged from the disk and its loading rules."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct

from syncd.agents.detect import Agent
from syncd.agents.table import CLAUDE
from syncd.diagnostics.claude import Claude, InstalledPlugin, installed_plugins
from syncd.diagnostics.facts import FLAWS, Facts
from syncd.diagnostics.loading_rules import Origin, find_start_folder, loading_rules_of
from syncd.diagnostics.search import EntryKind, FolderSearch, SkillPath
from syncd.reconcile.site import Site
from syncd.store.loose import name_in
from syncd.util.files import walk
from syncd.util.problems import Problem

# varies: it or a rival is loaded. on-demand: once certain files are touched. hidden: a rival has the name.
LoadState = Literal["loaded", "varies", "human-only", "on-demand", "hidden", "dropped", "off"]


class VisibleSkill(Struct):
    """A skill or a legacy command, as one agent finds it."""

    name: str
    kind: EntryKind
    origin: Origin
    entry: SkillPath
    facts: Facts
    outcome: LoadState = "loaded"
    reason: str = ""
    hidden_by: "VisibleSkill | None" = None

    @property
    def is_offered(self) -> bool:
        return self.outcome in ("loaded", "varies")

    @property
    def bare_name(self) -> str:
        return self.name.rpartition(":")[2] if self.origin in ("plugin", "nested") else self.name

    def mark(self, outcome: LoadState, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


class SubagentFile(Struct, frozen=True):
    name: str
    path: str
    scope: Origin


class AgentView:
    """The detected agents' view from the current folder."""

    def __init__(self, home: Site, *, nested: bool = True) -> None:
        self.start = find_start_folder(home.paths)
        self.agents = home.agents
        self.search = FolderSearch()
        self.claude = next((Claude(self.start, agent) for agent in home.agents if agent.id == CLAUDE), None)
        self._nested = nested  # Finding those takes git.
        self._visible_skills: dict[str, list[VisibleSkill]] = {}

    @cached_property
    def plugins(self) -> list[InstalledPlugin]:
        return installed_plugins(self.claude, self.search) if self.claude else []

    @property
    def problems(self) -> list[Problem]:
        """List the problems with other programs' files that were read so far."""
        return list(dict.fromkeys(self.claude.problems)) if self.claude else []

    def folders(self, agent: Agent) -> list[tuple[Origin, str]]:
        """List the skills folders that an agent reads, strongest first."""
        if self.claude and agent.id == CLAUDE:
            return self.claude.folders("skills") + [("nested", folder) for folder in self._nested_folders]
        folders: list[tuple[Origin, str]] = []
        for folder in self.start.project_folders(agent):
            if os.path.realpath(folder) not in agent.reads:
                folders.append(("project", folder))
        personal = list(agent.reads)
        if loading_rules_of(agent.id).store_first:
            personal.sort(key=lambda folder: folder != self.start.paths.store)
        return folders + [("personal", folder) for folder in personal]

    def visible_skills(self, agent: Agent) -> list[VisibleSkill]:
        """List what an agent finds, strongest first. A skill that several paths lead to comes once."""
        if agent.id not in self._visible_skills:
            unique: dict[str, VisibleSkill] = {}
            for visible in self._find(agent):
                unique.setdefault(visible.entry.real, visible)
            found = self._visible_skills[agent.id] = list(unique.values())
            _mark_clashes(agent, found, self.start.cwd)
            overrides = self.claude.merged("skillOverrides") if self.claude and agent.id == CLAUDE else {}
            for visible in found:
                _mark_withheld(agent, visible, overrides.get(visible.name))
        return self._visible_skills[agent.id]

    def subagent_files(self, agent: Agent) -> list[SubagentFile]:
        """List the files that an agent of the subagents' site reads, each name's winner first."""
        root = self.start.root or self.start.cwd
        in_project = [f"{root}/{folder}" for folder in agent.row.project_subagents.split()]
        folders: list[tuple[Origin, str]] = [
            ("project", folder) for folder in in_project if os.path.realpath(folder) != agent.real_path
        ]
        folders.insert(0 if agent.row.subagent_clash == "user" else len(folders), ("personal", agent.path))
        ending = ".toml" if agent.id == "codex" else ".md"
        return [
            SubagentFile(name, entry.path, scope)
            for scope, folder in folders
            for path, entry in walk(folder)
            if path.endswith(ending) and (name := name_in(entry))
        ]

    @cached_property
    def _nested_folders(self) -> list[str]:
        return self.start.nested_folders() if self._nested else []

    def _find(self, agent: Agent) -> Iterator[VisibleSkill]:
        rules = loading_rules_of(agent.id)
        for origin, folder in self.folders(agent):
            for entry in self.search.skills(folder, rules):
                facts = self.search.facts(entry)
                name = entry.label if rules.goes_by_folder else facts.name or entry.label
                visible = VisibleSkill(name, "skill", origin, entry, facts)
                if flaws := rules.reasons_to_drop(facts, entry.label):
                    cause, _ = FLAWS[flaws[0]]
                    visible.mark("dropped", cause)
                yield visible
        if self.claude and agent.id == CLAUDE:
            for origin, folder in self.claude.folders("commands"):
                yield from (self._command(origin, entry) for entry in self.search.markdown(folder))
            yield from self._of_plugins()
        elif rules.project_commands:
            for folder in self.start.climb(agent, ".claude/commands"):
                files = self.search.markdown(folder)
                yield from (self._command("project", entry) for entry in files if ":" not in entry.label)

    def _command(self, origin: Origin, entry: SkillPath) -> VisibleSkill:
        return VisibleSkill(entry.label, "command", origin, entry, self.search.facts(entry))

    def _of_plugins(self) -> Iterator[VisibleSkill]:
        for installed in self.plugins:
            plugin, kinds = installed.plugin, installed.entries
            for kind, entry in ((kind, entry) for kind, listed in kinds.items() for entry in listed):
                facts = self.search.facts(entry)
                visible = VisibleSkill(f"{installed.prefix}:{entry.label}", kind, "plugin", entry, facts)
                if not plugin.enabled:
                    visible.mark("off", f"the plugin {plugin.id} is not enabled")
                yield visible


def _mark_clashes(agent: Agent, found: list[VisibleSkill], cwd: str) -> None:
    """Apply the agent's rule for skills that share a name."""
    rivals: dict[str, list[VisibleSkill]] = {}
    for visible in found:
        if visible.origin == "nested":
            base = os.path.relpath(f"{visible.entry.path}/../../..", cwd)
            if visible.name in rivals:
                visible.name = f"{base}:{visible.name}"
            if visible.is_offered:
                visible.mark("on-demand", f"it appears once the agent works on files in {base}")
        elif visible.is_offered:
            rivals.setdefault(visible.name, []).append(visible)
    rule = agent.row.clash
    for first, *rest in (group for group in rivals.values() if len(group) > 1):
        if rule in ("user", "project"):
            for loser in rest:
                loser.hidden_by = first
                loser.mark("hidden", _why_it_wins(first, loser))
        elif rule == "both":
            for rival in (first, *rest):
                rival.reason = "it lists every skill of one name"
        else:
            why = "it picks one, and not always the same" if rule else "its rule for a clash is not measured"
            for rival in (first, *rest):
                rival.mark("varies", why)


def _why_it_wins(winner: VisibleSkill, loser: VisibleSkill) -> str:
    if winner.kind != loser.kind:
        return "a skill comes before a legacy command"
    if winner.origin != loser.origin:
        return f"{winner.origin} comes before {loser.origin}"
    return f"{winner.entry.path} comes first"


def _mark_withheld(agent: Agent, visible: VisibleSkill, override: object) -> None:
    """Mark a skill that is kept from the model. It still takes its name, so this follows the clashes."""
    if not visible.is_offered:
        return
    rules, flags = loading_rules_of(agent.id), visible.facts.human_flags
    if override == "off":
        visible.mark("off", "`skillOverrides` in its settings switches it off")
    elif override == "user-invocable-only":
        visible.mark("human-only", "`skillOverrides` in its settings keeps it from the model")
    elif rules.human_flag in flags:
        visible.mark("human-only", "you can start it, and the model is not told of it")
    elif rules.waits_for_paths and "paths" in visible.facts.keys:
        visible.mark("on-demand", "it appears once the agent works on files that match its `paths`")
    elif flags and agent.row.is_measured and not visible.reason:
        visible.reason = "it is marked human-only, in a way that this agent ignores"
