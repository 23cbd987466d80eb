"""The links and copies that let each agent reach each live skill, once."""

import os
from collections.abc import Collection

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
from syncd.reconcile.steps import FilePlan, Outcome, Park, Remove, Step, bring_to
from syncd.store.folder import Folder
from syncd.store.history import Action, Change
from syncd.store.receipt import Receipt
from syncd.store.scan import Scanner
from syncd.store.version import Version
from syncd.util.files import is_within

_TOP_LEVEL_ONLY = ("gemini-cli", "qwen-code")  # They read the store, and none of its subfolders.


class AgentFolderPlan(Struct, frozen=True):
    agent_folder: AgentFolder
    serves: set[str]  # The live skills that will be reachable in this folder, by our doing or not.
    blocked: list[str]  # Names under which the folder holds something else.
    links: dict[str, str]  # To make or correct, with their targets.
    unlinks: list[str]
    steps: list[Step]
    copies: dict[str, Outcome]
    in_bundles: set[str] = set()  # The skills that its agent finds in a bundle there.
    layouts: dict[str, Layout] = {}  # Of bundles, by name.
    files: FilePlan = field(default_factory=FilePlan)

    @property
    def agent(self) -> Agent:
        return self.agent_folder.agents[0]

    def link_change(self, action: Action, name: str, site: Site) -> Change:
        return Change(action, name, "", "", self.agent.id, f"{self.agent_folder.path}/{name}", site.project)


def plan_agent_folders(
    site: Site,
    agent_folders: list[AgentFolder],
    store: StorePlan,
    scanner: Scanner,
    reset: Collection[str],
    skill_links: bundles.Links | None,
    foreseen: frozenset[str] | None,
) -> list[AgentFolderPlan]:
    """Plan the links and copies of every agent's folder."""
    live = {candidate.name: candidate for candidate in store.candidates if _is_served(candidate)}
    plans: dict[str, AgentFolderPlan] = {}
    real_paths: dict[str, str] = {}
    # An agent that also reads another's folder comes last, to see what it is offered there.
    for agent_folder in sorted(
        agent_folders, key=lambda agent_folder: max(len(agent.reads) for agent in agent_folder.agents)
    ):
        if agent_folder.others and not real_paths:
            real_paths = {_real_path(site, candidate): name for name, candidate in live.items()}
        reached = {real_paths.get(os.path.realpath(other.path)) for other in agent_folder.others.values()}
        wanted = set().union(*(_wanted(site, agent, live, plans) for agent in agent_folder.agents)) - reached
        in_bundles = bundles.offered_through_bundles(site, agent_folder, live, foreseen)
        layouts = skill_links.layouts(wanted, agent_folder.agents[0]) if skill_links else {}
        wanted -= in_bundles | {name for name, layout in layouts.items() if not layout.is_needed}
        blocked = sorted(_blocked(agent_folder, wanted))
        wanted.difference_update(blocked)
        serves = wanted.union(filter(None, reached))
        copied = wanted if any(agent.mode == "copy" for agent in agent_folder.agents) else set()
        targets = _link_targets(site, agent_folder, [live[name] for name in sorted(wanted - copied)])
        links = {name: target for name, target in targets.items() if agent_folder.links.get(name) != target}
        # Another store's link stays, unless a copy takes its place or the agent would see the skill twice.
        is_native = all(agent.mode == "native" and not agent.excluded for agent in agent_folder.agents)
        staying = targets.keys() | agent_folder.borrowed.difference(wanted, live if is_native else ())
        unlinks = [name for name in agent_folder.links if name not in staying]
        made = {copy.name: copy for copy in reversed(agent_folder.copies)}
        versions = {
            name: _copy_of(site, live[name], store, scanner, f"{agent_folder.path}/{name}", made.get(name))
            for name in sorted(copied)
        }
        for name in versions.keys() & layouts.keys():
            assert skill_links
            versions[name] = skill_links.copy(versions[name], layouts[name], agent_folder.agents[0])
        steps, copies = _plan_copies(site, agent_folder, versions, targets.keys(), store, reset)
        plans[agent_folder.path] = AgentFolderPlan(
            agent_folder, serves, blocked, links, unlinks, steps, copies, in_bundles, layouts
        )
    return list(plans.values())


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


def _wanted(
    site: Site, agent: Agent, live: dict[str, Candidate], plans: dict[str, AgentFolderPlan]
) -> set[str]:
    if agent.excluded:
        return set()
    native = agent.mode == "native"
    names = {
        name
        for name, candidate in live.items()
        if agent.id not in candidate.denied and not (native and _is_found_in_store(agent, candidate))
    }
    if native:  # Its tools take `..` from the link to a limited skill, and so stay in this folder.
        needed = {need for name in names for need in live[name].needs_beside}
        names |= {name for name in needed & live.keys() if agent.id not in live[name].denied}
    if site.config.commit and site.config.managed_disabled and agent.real_path not in site.shared_folders:
        # What is committed is the same on every machine. This machine's own links follow its policy.
        names = {name for name in names if not matches(key_for(name), site.config.managed_disabled)}
    elsewhere = [plans[folder].serves for folder in agent.reads[1:] if folder in plans]
    forced = agent.id in site.config.agents.link + site.config.agents.copy
    return names if forced else names.difference(*elsewhere)


def _link_targets(site: Site, agent_folder: AgentFolder, linked: list[Candidate]) -> dict[str, str]:
    ways = {
        "store": os.path.relpath(site.store.live, agent_folder.path),
        "limited": os.path.relpath(site.store.limited, agent_folder.path),
    }
    return {
        candidate.name: os.path.relpath(candidate.folder.path, agent_folder.path)
        if candidate.folder and candidate.folder.is_grouped
        else f"{ways[candidate.place]}/{candidate.name}"
        for candidate in linked
    }


def _is_found_in_store(agent: Agent, candidate: Candidate) -> bool:
    """Whether an agent that reads the store finds the skill there by itself."""
    is_grouped = candidate.folder and candidate.folder.is_grouped
    return candidate.place == "store" and not (is_grouped and agent.id in _TOP_LEVEL_ONLY)


def _copy_of(
    site: Site, candidate: Candidate, store: StorePlan, scanner: Scanner, to: str, copy: Folder | None
) -> Version:
    """Work out an agent's copy at `to`. Its upstream is the store, the person's edits included."""
    from syncd.store.state import with_state_linked  # Most passes make no copy.

    path, version = live_path(site, candidate), store.versions.get(candidate.name)
    receipt = version.receipt if version else Receipt(name=candidate.name, source="", path=candidate.name)
    if version and not version.link:
        folder = candidate.folder
        now, files = folder.path if folder else path, version.files
        ignored, upstream = folder.ignored if folder else [], receipt.files
        originals = {
            path: file for path, file in receipt.originals.items() if files.get(path) == receipt.files[path]
        }
    else:
        now = candidate.folder.path if candidate.folder and not version else _real_path(site, candidate)
        contents = scanner.scan(now, [site.kind.marker], Ignoring(now))
        if candidate.folder and not (version or contents.files):  # A dry run's, which is not on the disk.
            contents = candidate.folder.contents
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
    whole = Version(
        receipt, files, version.inline if version else {}, version.git_dir if version else "", path
    )
    return with_state_linked(whole, now, upstream, ignored, to, copy, site.kind.marker)


def _plan_copies(
    site: Site,
    agent_folder: AgentFolder,
    wanted: dict[str, Version],
    linked: Collection[str],
    store: StorePlan,
    reset: Collection[str],
) -> tuple[list[Step], dict[str, Outcome]]:
    """Plan the steps that bring the wanted copies up to date and take the others away."""
    agent, steps, outcomes = agent_folder.agents[0], [], {}
    by_identity: dict[tuple[str, str], Folder] = {}
    for copy in agent_folder.copies:
        if copy.receipt:  # An interrupted pass may have parked a link.
            by_identity.setdefault(copy.identity, copy)
    by_name = {(key[0], copy.name): copy for key, copy in by_identity.items()}
    identities = {(version.receipt.source, version.receipt.path) for version in wanted.values()}
    managed = {
        candidate.name for candidate in store.candidates if candidate.is_live and candidate.scope == "managed"
    }
    kept = set()
    for name, version in wanted.items():
        receipt = version.receipt
        folder = by_identity.get((receipt.source, receipt.path))
        if not folder and (moved := by_name.get((receipt.source, name))) and moved.identity not in identities:
            folder = moved
        change = Change(
            "copy", name, receipt.source, "", agent.id, f"{agent_folder.path}/{name}", site.project
        )
        # Not so while a local source is away.
        is_whole = receipt.is_companion or join(version.within, site.kind.marker) in version.files
        if not (is_whole or folder):
            continue
        outcome = bring_to(
            folder,
            version if is_whole else None,
            change,
            site.paths.cache,
            reset=name in reset,
            is_managed=name in managed,
            is_committed=agent_folder.path in site.shared_folders,
        )
        if outcome.conflicts and folder and site.kind.bundling:  # Its links follow the skills all the same.
            relinked = bundles.relinked(folder, version)
            relinking = bring_to(folder, relinked, change, site.paths.cache, reset=False, is_managed=False)
            outcome = replace(outcome, step=relinking.step, version=relinking.version)
        outcomes[name] = outcome
        if folder:
            kept.add(folder.path)
        if step := outcome.step:
            steps.append(replace(step, change=change))
    known = {candidate.folder.identity for candidate in store.candidates if candidate.folder}
    for copy in (copy for copy in agent_folder.copies if copy.path not in kept):
        is_live = copy.path == f"{agent_folder.path}/{copy.name}"
        change = Change("uncopy", copy.name, agent=agent.id, path=copy.path, project=site.project)
        is_served = agent.real_path == agent_folder.path  # Not so the folder that an agent used to have.
        may_return = is_served and copy.identity in known and by_identity.get(copy.identity) is copy
        heir = by_identity.get(copy.identity)
        if not copy.has_own_bytes or not may_return or copy.name in linked:
            steps.append(
                Remove(change, copy, heir if heir and heir.path in kept else None, is_reported=is_live)
            )
        elif is_live:
            steps.append(Park(change, copy))
    return steps, outcomes
