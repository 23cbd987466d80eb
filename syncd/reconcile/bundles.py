"""What ties a bundle to its skills, which lie in another store."""

import os
from collections.abc import Mapping

from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.content.files import LINK, REGULAR, File, blob_id, inlined, join, lies_in, parents
from syncd.content.naming import folded
from syncd.content.offers import home_of
from syncd.kinds.known import BUNDLE_KINDS
from syncd.kinds.protocol import Layout
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import AgentFolder
from syncd.reconcile.plan_store import StorePlan, live_path
from syncd.reconcile.site import Site
from syncd.store.folder import Folder
from syncd.store.version import Version
from syncd.util.problems import Problem


class SkillLinks:
    """Which skills each bundle links to: its own source's, that are live and lie in its folder."""

    def __init__(self, site: Site, bundles: StorePlan, skills: list[Candidate]) -> None:
        assert site.skills and site.kind.bundling
        self._bundler = site.kind.bundling.bundler()
        self._skills_site = site.skills
        self._skills: dict[str, dict[str, Candidate]] = {}
        self._bundles = {each.name: each for each in bundles.candidates if each.is_live and each.source}
        self._versions = bundles.versions
        homes = {name: (each.identity[0], home_of(each.identity[1])) for name, each in self._bundles.items()}
        owners = {skill.folder.path: skill.identity for skill in skills if skill.folder}
        for skill in filter(_is_linkable, skills):
            # A rival keeps its place if the skills' own pass failed.
            if owners.get(live_path(site.skills, skill), skill.identity) != skill.identity:
                continue
            source, path = skill.identity
            around = [name for name, (its, home) in homes.items() if its == source and lies_in(path, home)]
            if around:
                name = max(around, key=lambda name: len(homes[name][1]))
                inside = path.removeprefix(homes[name][1]).removeprefix("/")
                self._skills.setdefault(name, {})[inside] = skill

    def layouts(self, names: set[str], agent: Agent) -> dict[str, Layout]:
        """How an agent gets these bundles."""
        return {name: self._layout(name, agent) for name in self._versions if name in names}

    def _layout(self, name: str, agent: Agent) -> Layout:
        folder, version, skills = self._bundles[name].folder, self._versions[name], self._skills.get(name, {})
        stored = replace(version, disk_path=folder.path) if folder else version

        def read(path: str) -> bytes | None:
            return stored.read([path]).get(path) if path in stored.files else None

        names = {inside: skill.name for inside, skill in skills.items() if agent.id not in skill.denied}
        return self._bundler.lay_out(agent, f"{agent.real_path}/{name}", read, names)

    def copy(self, version: Version, layout: Layout, agent: Agent) -> Version:
        """An agent's copy of a bundle, from the `version` that a plain copy would be."""
        name = version.receipt.name
        places = {skill.name: self._place(skill, agent) for skill in self._skills.get(name, {}).values()}
        root = join(f"{agent.real_path}/{name}", layout.within)
        ways = {link: _way(f"{root}/{link}", places[skill]) for link, skill in layout.links.items()}
        return laid_out(version, layout, ways)

    def _place(self, skill: Candidate, agent: Agent) -> str:
        """Where an agent has a skill. One that gets copies may not be able to reach the store."""
        own = next(other for other in self._skills_site.agents if other.id == agent.id)
        return f"{own.real_path}/{skill.name}" if own.mode == "copy" else live_path(self._skills_site, skill)


def laid_out(version: Version, layout: Layout, targets: Mapping[str, bytes]) -> Version:
    """Add an agent's own files, and links with these targets. No file stays in a link's way."""
    links = {folded(link) for link in layout.links}
    above = {parent for link in links for parent in parents(link)}
    files = {
        join(layout.within, path): file
        for path, file in version.files.items()
        if folded(path) not in above and links.isdisjoint(map(folded, (*parents(path), path)))
    }
    inline = dict(version.inline)
    files |= {path: inlined(inline, REGULAR, data) for path, data in layout.written.items()}
    files |= {join(layout.within, link): inlined(inline, LINK, target) for link, target in targets.items()}
    named = {join(layout.within, link): name for link, name in layout.links.items()}
    receipt = replace(version.receipt, files=files, links=named)
    return replace(version, receipt=receipt, files=files, inline=inline, within=layout.within)


def relinked(copy: Folder, wanted: Version) -> Version:
    """A copy that has to stay at its old version, but with the links of the `wanted` one."""
    assert copy.receipt
    old, links = copy.receipt, wanted.receipt.links
    files = {path: file for path, file in old.files.items() if path not in old.links}
    files |= {path: wanted.files[path] for path in links}
    return Version(replace(old, files=files, links=links), files, wanted.inline, disk_path=copy.path)


def offered_through_bundles(
    site: Site, agent_folder: AgentFolder, live: Mapping[str, Candidate], foreseen: frozenset[str] | None
) -> set[str]:
    """The skills that an agent finds in the bundles in its skills folder, or as `foreseen`."""
    found: set[str] = set()
    for kind, bundling in BUNDLE_KINDS.items():
        if any(agent.id != bundling.agent or agent.mode != "link" for agent in agent_folder.agents):
            continue
        if foreseen is not None:
            return set(foreseen)
        for copy in agent_folder.others.values():
            links = copy.receipt.links if copy.receipt and kind.marker in copy.files else {}
            for path, name in links.items():
                if name in live and os.path.dirname(path) == bundling.links_in:
                    way = _way(f"{copy.path}/{path}", live_path(site, live[name]))
                    if copy.files.get(path) == File(LINK, blob_id(way)):
                        found.add(name)
    return found


def notes(site: Site, bundle: Candidate, layouts: Mapping[str, Layout]) -> list[Problem]:
    """What each agent lacks of a bundle, and what to do by hand. `layouts` are by the agent's id."""
    assert site.skills and site.kind.bundling
    placed = {agent.id for agent in site.agents}
    agents = [
        agent
        for agent in site.skills.agents
        if agent.id in layouts
        or not (agent.id in placed or agent.excluded or _is_barred(site, bundle, agent))
    ]
    found = site.kind.bundling.bundler().notes(bundle.name, layouts, agents, in_project=bool(site.project))
    return [replace(note, source=bundle.identity[0]) for note in found]


def _is_barred(site: Site, bundle: Candidate, agent: Agent) -> bool:
    only = bundle.source.agents if bundle.source else None
    return (only is not None and agent.id not in only) or site.config.is_disabled(bundle.name, agent.id)


def _is_linkable(skill: Candidate) -> bool:
    """Whether a bundle may link to it. Commands and companions are no part of its skills folder."""
    return bool(skill.is_live and skill.source and skill.is_skill) and not skill.identity[1].endswith(".md")


def _way(link: str, target: str) -> bytes:
    return os.fsencode(os.path.relpath(target, os.path.dirname(link)))
