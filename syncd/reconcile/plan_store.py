"""The steps from what the store holds to what was ranked. Files are read only to merge them."""

import os
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import FolderSource
from syncd.content.files import join
from syncd.content.needs import PROJECT_ROOT
from syncd.git.mirror import Mirror
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.pair import Pairing
from syncd.reconcile.report import LostBase
from syncd.reconcile.site import Site
from syncd.reconcile.steps import Move, Park, Remove, Step, bring_to
from syncd.store.folder import Folder
from syncd.store.history import Action, Change
from syncd.store.receipt import Receipt
from syncd.store.scan import Contents
from syncd.store.version import Version, installed_version
from syncd.util.files import is_within


class StorePlan(Struct, frozen=True):
    candidates: list[Candidate]  # Now with their final states.
    steps: list[Step]
    versions: dict[str, Version]  # What each live name will hold. The person's own are not in here.
    lost_bases: list[LostBase]


def plan_store(site: Site, ranked: list[Candidate], pairing: Pairing, reset: Collection[str]) -> StorePlan:
    """Plan the steps that put each ranked candidate in its place, with the person's edits merged."""
    plan = StorePlan([], [], {}, [])
    mirrors = {
        name: Mirror(site.paths.cache, source.repository).path for name, source in site.config.sources.items()
    }
    live = {candidate.identity: candidate for candidate in ranked if candidate.is_live}
    for candidate in ranked:
        folder, source = candidate.folder, candidate.source
        to = live_path(site, candidate)
        source_name = source.name if source and source.table else ""
        change = Change("install", candidate.name, source_name, candidate.commit, "", to, site.project)
        if not candidate.is_live:
            if folder and not site.store.is_parked(folder.path):
                change = replace(change, action=_parking_action(candidate), path=folder.path)
                plan.steps.append(Park(change, folder))
        elif source is None:
            if folder and folder.path != to:
                plan.steps.append(Move(replace(change, action="return"), folder))
        else:
            wanted = None
            if offer := candidate.usable_offer:
                wanted = offered_version(site, candidate, mirrors[source.name])
                wanted = _without_dead_links(wanted, candidate, live) if offer.inner else wanted
                wanted = for_its_place(site, candidate, wanted)
            candidate = _plan_live(site, plan, candidate, wanted, change, reset=candidate.name in reset)
        plan.candidates.append(candidate)
    heirs = {candidate.folder.identity: candidate.folder for candidate in ranked if candidate.folder}
    for folder in pairing.leaving + pairing.leftovers:
        change = Change("remove", folder.name, folder.source, path=folder.path, project=site.project)
        heir = None if folder.link else heirs.get(folder.identity)
        if folder in pairing.leftovers:
            plan.steps.append(Remove(change, folder, heir, "interrupted", is_reported=False))
        else:
            plan.steps.append(Remove(change, folder, heir))
    return plan


def _without_dead_links(
    version: Version, outer: Candidate, live: Mapping[tuple[str, str], Candidate]
) -> Version:
    """Leave out the links to those of the skills inside it that are off, held or in another place."""
    assert outer.offer
    inner = {link: live.get((outer.identity[0], path)) for link, path in outer.offer.inner.items()}
    dead = {link for link, skill in inner.items() if not skill or skill.place != outer.place}
    files = {path: file for path, file in version.files.items() if path not in dead}
    return replace(version, files=files, receipt=replace(version.receipt, files=files))


def live_path(site: Site, candidate: Candidate) -> str:
    if candidate.folder and candidate.folder.is_grouped:
        return candidate.folder.path
    return f"{site.store.limited if candidate.place == 'limited' else site.store.live}/{candidate.name}"


def for_its_place(site: Site, candidate: Candidate, version: Version) -> Version:
    """Give a version paths that any shell resolves. A committed one must be the same on every machine."""
    if not version.receipt.rewrites:
        return version
    from syncd.store.anchoring import anchored  # Few skills have rewrites.

    return anchored(version, _anchor(site, candidate), site.paths.home)


def _anchor(site: Site, candidate: Candidate) -> str:
    from syncd.store.anchoring import can_be_spelled

    path = live_path(site, candidate)
    if site.project and (site.config.commit or not can_be_spelled(path, site.paths.home)):
        is_inside = is_within(path, site.project)
        return f"{PROJECT_ROOT}/{os.path.relpath(path, site.project)}" if is_inside else path
    if candidate.place == "limited" or site.project:
        return path
    return f"{site.paths.store_link}/{candidate.name}"  # That holds wherever the store is moved to.


def offered_version(site: Site, candidate: Candidate, git_dir: str) -> Version:
    """Make the version that a candidate's offer would install, before any edit is merged."""
    source, offer = candidate.source, candidate.offer
    assert source and offer
    receipt = Receipt(
        name=candidate.name,
        source=source.name,
        repository=source.repository,
        commit="" if site.config.commit else candidate.commit,
        path=offer.path,
        human_only=bool(offer.human_only),
        files=offer.files,
        originals=offer.originals,
        ignores=offer.ignores,
        copies=offer.needs.copies,
        rewrites=offer.needs.rewrites,
        companions=tuple(offer.needs.companions.values()),
        is_companion=offer.is_companion,
    )
    is_linked = isinstance(source, FolderSource) and not offer.files
    link = join(f"{site.store.source_links}/{source.name}", offer.path) if is_linked else ""
    return Version(receipt, offer.files, offer.rewritten, git_dir, link=link)


def _plan_live(
    site: Site, plan: StorePlan, candidate: Candidate, wanted: Version | None, change: Change, *, reset: bool
) -> Candidate:
    """Add a winner's step and version to the plan, and give it its final state."""
    folder, cache_folder = candidate.folder, site.paths.cache
    if wanted and folder:
        candidate = replace(candidate, folder=folder.facing(wanted.receipt))
    elif folder and (reset or folder.is_incomplete or _has_moved(site, candidate, folder)):
        wanted = installed_version(folder, candidate.name, cache_folder)
        wanted = wanted and for_its_place(site, candidate, replace(wanted, disk_path=folder.path))
    elif not (wanted or folder):  # It was deleted while its update is held.
        gone = Folder(change.path, candidate.name, candidate.last_live, kind=site.kind)
        if not (wanted := installed_version(gone, candidate.name, cache_folder)):
            if (receipt := candidate.last_live) and not receipt.unvetted:
                plan.lost_bases.append(LostBase(change.source, receipt, sorted(receipt.files)))
            return replace(candidate, place="parked")
        wanted = for_its_place(site, candidate, wanted)
        change = replace(change, commit=wanted.receipt.commit or change.commit)
    outcome = bring_to(
        folder,
        wanted,
        change,
        cache_folder,
        reset=reset,
        is_managed=candidate.scope == "managed",
        is_committed=bool(site.config.commit),
    )
    if isinstance(step := outcome.step, Move) and site.store.is_parked(step.folder.path):
        step = replace(step, change=replace(change, action="return"))
    if step:
        plan.steps.append(step)
    plan.versions[candidate.name] = outcome.version
    if outcome.lost_bases and folder and folder.receipt and wanted:
        upstream = {wanted.files[path].blob for path in outcome.lost_bases} - wanted.inline.keys()
        plan.lost_bases.append(LostBase(change.source, folder.receipt, outcome.lost_bases, sorted(upstream)))
    if outcome.conflicts:
        reason = "your edit and upstream's change do not merge"
        return replace(candidate, state="conflict", reason=reason, clashes=outcome.clashes)
    is_edited = candidate.state == "current" and outcome.is_edited
    return replace(candidate, state="edited") if is_edited else candidate


def _has_moved(site: Site, candidate: Candidate, folder: Folder) -> bool:
    return bool(folder.receipt and folder.receipt.anchor not in ("", _anchor(site, candidate)))


def _parking_action(candidate: Candidate) -> Action:
    if candidate.state == "disabled":
        return "disable"
    return "shadow" if candidate.source else "set-aside"


def as_applied(site: Site, plan: StorePlan) -> StorePlan:
    """Give each candidate its folder as the steps would leave it, for a dry run."""
    candidates = []
    for candidate in plan.candidates:
        source = candidate.source
        version = plan.versions.get(candidate.name) if candidate.is_live and source else None
        if version and source and version.link:
            path = os.path.join(source.repository, version.receipt.path)
            candidate = replace(candidate, folder=Folder(path, candidate.name))
        elif version:
            path, contents = live_path(site, candidate), Contents(version.files)
            candidate = replace(candidate, folder=Folder(path, candidate.name, version.receipt, contents))
        candidates.append(candidate)
    return replace(plan, candidates=candidates)
