"""The links and copies that let each agent reach each live skill, once."""

import os
from collections.abc import Collection, Iterator, Set
from functools import cached_property

from msgspec import Struct, field
from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.config.model import FolderSource, matches
from syncd.content.files import join
from syncd.content.ignoring import Ignoring
from syncd.content.naming import folded, key_for
from syncd.kinds.protocol import Layout
from syncd.reconcile import bundles
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import AgentFolder
from syncd.reconcile.plan_store import StorePlan, live_path
from syncd.reconcile.site import Site
from syncd.reconcile.steps import AgentStep, FilePlan, Link, Outcome, Park, Remove, Unlink, bring_to
from syncd.store.folder import Folder
from syncd.store.history import Change
from syncd.store.receipt import Receipt
from syncd.store.scan import Scanner
from syncd.store.version import Version
from syncd.util.files import is_within

_TOP_LEVEL_ONLY = ("gemini-cli", "qwen-code")  # They read the store, and none of its subfolders.


class AgentFolderPlan(Struct, frozen=True):
    agent_folder: AgentFolder
    serves: set[str]  # The live skills that will be reachable in this folder, by our doing or not.
    blocked: list[str]  # Names under which the folder holds something else.
    steps: list[AgentStep]
    copies: dict[str, Outcome] = {}
    in_bundles: set[str] = set()  # The skills that its agent finds in a bundle there.
    layouts: dict[str, Layout] = {}  # Of bundles, by name.
    files: FilePlan = field(default_factory=FilePlan)

    @property
    def agent(self) -> Agent:
        return self.agent_folder.agents[0]


class AgentPlanner:
    """Plans the links and copies of every agent's folder."""

    def __init__(
        self,
        site: Site,
        store: StorePlan,
        scanner: Scanner,
        reset: Collection[str],
        skill_links: bundles.SkillLinks | None,
        in_bundles: frozenset[str] | None,
    ) -> None:
        self._site, self._store, self._scanner, self._reset = site, store, scanner, reset
        self._skill_links, self._in_bundles = skill_links, in_bundles
        self._live = {candidate.name: candidate for candidate in store.candidates if _is_served(candidate)}
        self._plans: dict[str, AgentFolderPlan] = {}

    def plan(self, agent_folders: list[AgentFolder]) -> list[AgentFolderPlan]:
        # An agent that also reads another's folder comes last, to see what it is offered there.
        for folder in sorted(agent_folders, key=lambda each: max(len(agent.reads) for agent in each.agents)):
            self._plans[folder.path] = self._plan_folder(folder)
        return list(self._plans.values())

    def _plan_folder(self, folder: AgentFolder) -> AgentFolderPlan:
        leading_to = (self._by_real_path.get(os.path.realpath(own.path)) for own in folder.others.values())
        reached = set(filter(None, leading_to))  # Through links of the person's own.
        wanted = set[str]().union(*map(self._wanted, folder.agents)) - reached
        in_bundles = bundles.offered_through_bundles(self._site, folder, self._live, self._in_bundles)
        layouts = self._skill_links.layouts(wanted, folder.agents[0]) if self._skill_links else {}
        wanted -= in_bundles | {name for name, layout in layouts.items() if not layout.is_needed}
        blocked = sorted(_blocked(folder, wanted))
        wanted.difference_update(blocked)
        copied = wanted if any(agent.mode == "copy" for agent in folder.agents) else set()
        versions, made = {}, {copy.name: copy for copy in reversed(folder.copies)}
        for name in sorted(copied):
            versions[name] = self._copy_of(self._live[name], f"{folder.path}/{name}", made.get(name))
            if self._skill_links and name in layouts:
                versions[name] = self._skill_links.copy(versions[name], layouts[name], folder.agents[0])
        steps, copies = self._plan_copies(folder, versions, wanted - copied)
        steps += self._plan_links(folder, wanted - copied, copies.keys())
        return AgentFolderPlan(folder, wanted | reached, blocked, steps, copies, in_bundles, layouts)

    @cached_property
    def _by_real_path(self) -> dict[str, str]:
        return {_real_path(self._site, candidate): name for name, candidate in self._live.items()}

    def _wanted(self, agent: Agent) -> set[str]:
        """Name the skills that an agent needs in its own folder."""
        if agent.excluded:
            return set()
        live, config, native = self._live, self._site.config, agent.mode == "native"
        names = {
            name
            for name, candidate in live.items()
            if agent.id not in candidate.denied and not (native and _is_found_in_store(agent, candidate))
        }
        if native:  # Its tools take `..` from the link to a limited skill, and so stay in this folder.
            needed = {need for name in names for need in live[name].needs_beside}
            names |= {name for name in needed & live.keys() if agent.id not in live[name].denied}
        if config.commit and config.managed_disabled and agent.real_path not in self._site.shared_folders:
            # What is committed is the same on every machine. This machine's own links follow its policy.
            names = {name for name in names if not matches(key_for(name), config.managed_disabled)}
        if agent.id in config.agents.link + config.agents.copy:
            return names
        return names.difference(
            *(self._plans[path].serves for path in agent.reads[1:] if path in self._plans)
        )

    def _plan_links(self, folder: AgentFolder, linked: set[str], copied: Set[str]) -> Iterator[Link | Unlink]:
        """Plan the links to these skills, and the end of the others. A copy takes its link's place itself."""
        site = self._site
        # Another store's link stays, unless the agent would see the skill twice.
        is_native = all(agent.mode == "native" and not agent.excluded for agent in folder.agents)
        staying = linked | copied | folder.borrowed.difference(self._live if is_native else ())
        for name in folder.links:
            if name not in staying:
                yield Unlink(folder.change("unlink", name, f"{folder.path}/{name}", site))
        ways = {
            "store": os.path.relpath(site.store.live, folder.path),
            "limited": os.path.relpath(site.store.limited, folder.path),
        }
        for name in sorted(linked):
            candidate = self._live[name]
            target = f"{ways[candidate.place]}/{name}"
            if candidate.folder and candidate.folder.is_grouped:
                target = os.path.relpath(candidate.folder.path, folder.path)
            if folder.links.get(name) != target:
                yield Link(folder.change("link", name, f"{folder.path}/{name}", site), target)

    def _copy_of(self, candidate: Candidate, to: str, copy: Folder | None) -> Version:
        """Work out an agent's copy at `to`. Its upstream is the store, the person's edits included."""
        from syncd.store.state import with_state_linked  # Most passes make no copy.

        site, folder, version = self._site, candidate.folder, self._store.versions.get(candidate.name)
        path = live_path(site, candidate)
        receipt = version.receipt if version else Receipt(name=candidate.name, source="", path=candidate.name)
        if version and not version.link:
            now, files = folder.path if folder else path, version.files
            ignored, upstream = folder.ignored if folder else [], receipt.files
            originals = {
                path: file
                for path, file in receipt.originals.items()
                if files.get(path) == receipt.files[path]
            }
        else:
            now = folder.path if folder and not version else _real_path(site, candidate)
            contents = self._scanner.scan(now, [site.kind.marker], Ignoring(now))
            if folder and not (version or contents.files):  # A dry run's, which is not on the disk.
                contents = folder.contents
            files = {path: file for path, file in contents.files.items() if not path.startswith(".git/")}
            ignored = [path for path in contents.ignored if not is_within(path, ".git")]
            upstream, originals = None, {}
        receipt = replace(
            receipt,
            is_companion=not candidate.is_skill,
            copy=True,
            source=candidate.identity[0],
            originals=originals,
            outdated={},
        )
        inline, git_dir = (version.inline, version.git_dir) if version else ({}, "")
        whole = Version(receipt, files, inline, git_dir, path)
        return with_state_linked(whole, now, upstream, ignored, to, copy, site.kind.marker)

    def _plan_copies(
        self, folder: AgentFolder, wanted: dict[str, Version], linked: set[str]
    ) -> tuple[list[AgentStep], dict[str, Outcome]]:
        """Plan the steps that bring the wanted copies up to date and take the others away."""
        steps: list[AgentStep] = []
        by_identity: dict[tuple[str, str], Folder] = {}
        for copy in folder.copies:
            if copy.receipt:  # An interrupted pass may have parked a link.
                by_identity.setdefault(copy.identity, copy)
        identities = {(version.receipt.source, version.receipt.path) for version in wanted.values()}
        moved = {(copy.source, copy.name): copy for key, copy in by_identity.items() if key not in identities}
        outcomes, kept = {}, set()
        for name, version in wanted.items():
            source = version.receipt.source
            old = by_identity.get((source, version.receipt.path)) or moved.get((source, name))
            change = folder.change("copy", name, f"{folder.path}/{name}", self._site, source)
            if outcome := self._bring_copy(old, version, change):
                outcomes[name] = outcome
                steps += [replace(outcome.step, change=change)] if outcome.step else []
            if old:
                kept.add(old.path)
        known = {candidate.folder.identity for candidate in self._store.candidates if candidate.folder}
        is_served = folder.agents[0].real_path == folder.path  # Not so the folder that an agent used to have.
        for copy in (copy for copy in folder.copies if copy.path not in kept):
            change, first = (
                folder.change("uncopy", copy.name, copy.path, self._site),
                by_identity.get(copy.identity),
            )
            is_live = copy.path == f"{folder.path}/{copy.name}"
            may_return = is_served and copy.identity in known and first is copy and copy.name not in linked
            if not (copy.has_own_bytes and may_return):
                heir = first if first and first.path in kept else None
                steps.append(Remove(change, copy, heir, is_reported=is_live))
            elif is_live:
                steps.append(Park(change, copy))
        return steps, outcomes

    def _bring_copy(self, old: Folder | None, version: Version, change: Change) -> Outcome | None:
        """Plan one copy. None if there is none yet, and its local source is away."""
        site = self._site
        is_whole = version.receipt.is_companion or join(version.within, site.kind.marker) in version.files
        if not (is_whole or old):
            return None
        outcome = bring_to(
            old,
            version if is_whole else None,
            change,
            site.paths.cache,
            reset=change.skill in self._reset,
            is_managed=self._live[change.skill].scope == "managed",
            is_committed=os.path.dirname(change.path) in site.shared_folders,
        )
        if outcome.conflicts and old and site.kind.bundling:  # Its links follow the skills all the same.
            relinking = bring_to(old, bundles.relinked(old, version), change, site.paths.cache)
            return replace(outcome, step=relinking.step, version=relinking.version)
        return outcome


def agents_reached(site: Site, candidate: Candidate, plans: list[AgentFolderPlan]) -> list[Agent]:
    """The detected agents that are offered a skill, whether they are meant to be or not."""
    if not candidate.is_live:
        return []
    folders = {plan.agent_folder.path for plan in plans if candidate.name in plan.serves}
    if candidate.place == "store":
        folders.add(site.store.live)
    refused = {plan.agent.id for plan in plans if candidate.name in plan.files.refused}
    through_bundles = {plan.agent.id for plan in plans if candidate.name in plan.in_bundles}
    return [
        agent
        for agent in site.agents
        if agent.id in through_bundles or (not folders.isdisjoint(agent.reads) and agent.id not in refused)
    ]


def _blocked(agent_folder: AgentFolder, wanted: set[str]) -> list[str]:
    """The names that something else holds, under whatever spelling this disk takes for the same."""
    if not agent_folder.others:
        return []
    taken = set(map(folded, agent_folder.others))
    ours = agent_folder.links.keys() | {
        copy.name for copy in agent_folder.copies if os.path.dirname(copy.path) == agent_folder.path
    }
    return [
        name
        for name in wanted - ours
        if name in agent_folder.others
        or (folded(name) in taken and os.path.lexists(f"{agent_folder.path}/{name}"))
    ]


def _is_served(candidate: Candidate) -> bool:
    """Whether agents are to reach it. A stray file of the person's only takes up its name."""
    folder = candidate.folder
    return candidate.is_live and bool(
        candidate.source or (folder and (folder.is_skill or folder.is_companion))
    )


def _real_path(site: Site, candidate: Candidate) -> str:
    source, offer = candidate.source, candidate.offer
    if isinstance(source, FolderSource) and offer and not offer.files:
        return os.path.realpath(os.path.join(source.root, offer.path))
    return live_path(site, candidate) if source else os.path.realpath(live_path(site, candidate))


def _is_found_in_store(agent: Agent, candidate: Candidate) -> bool:
    """Whether an agent that reads the store finds the skill there by itself."""
    is_grouped = candidate.folder and candidate.folder.is_grouped
    return candidate.place == "store" and not (is_grouped and agent.id in _TOP_LEVEL_ONLY)
