"""Moving a project's lock, and checking it for `sync --locked`."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from syncd.config.address import parse_address
from syncd.config.model import Config, GitSource
from syncd.content.files import Files
from syncd.git.linked import is_on_its_ref
from syncd.git.remote import Remote
from syncd.projects.lockfile import (
    LOCK,
    Locked,
    locked_at,
    pinned,
    read_lock,
    read_sides,
    still_valid,
    write_lock,
)
from syncd.projects.manifest import MANIFEST
from syncd.projects.merging import settled_receipts
from syncd.projects.project import Project
from syncd.reconcile.apply.adopting import set_receipts
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan, make_plan
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.reconcile.steps import Install
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import fetch_one, fetch_sources, linked_pins_for, source_problem, with_remote
from syncd.store.history import Change
from syncd.store.ledger import note_sources, read_ledger
from syncd.store.receipt import DamagedReceiptError, Receipt, read_receipt
from syncd.util.problems import SyncdError, UsageError
from syncd.util.text import some


def move_lock(
    project: Project,
    update: Collection[str] | None,
    tips: Mapping[tuple[str, str], str],
    *,
    online: bool,
    dry_run: bool,
) -> tuple[Config, Report, dict[str, Receipt]]:
    """Lock the sources that are new. Gives the project's config at the lock's commits.

    `tips` has commits that were just fetched, by repository and revision, which a new source is locked at.
    With `update`, also move those sources to their newest commits, and settle what a merge left. The
    receipts that settle it come last, by folder.
    """
    config, report = project.load(), Report(dry_run=dry_run)
    sides = [read_lock(project.lock_path)] if update is None else read_sides(project.lock_path)
    receipts = settled_receipts(project.checkout) if config.commit and update is not None else {}
    lock, disputed = _agreed([still_valid(side, config) for side in sides])
    if config.is_blank:
        return pinned(config, lock), report, receipts
    lock |= {
        name: locked_at(source, commit, _followed(project, source, commit))
        for name, source in config.git_sources.items()
        if name not in lock and (commit := tips.get((source.repository, source.revision)))
    }
    if online:
        moving = [
            source for name, source in config.sources.items() if name in (update or ()) or name not in lock
        ]
        for name, tip in fetch_sources(project.paths, moving, config.timeout, dry_run=dry_run).items():
            if tip.problem and name in disputed:
                raise SyncdError(tip.problem.code, tip.problem.message, tip.problem.remedy)
            if tip.problem:
                report.problems.append(tip.problem)
            if tip.commit:
                source = config.git_sources[name]
                lock[name] = locked_at(source, tip.commit, _followed(project, source, tip.commit))
        staying = [name for name in lock if config.sources[name] not in moving]
        lock |= {name: _with_new_entries(project, config, name, lock[name], dry_run) for name in staying}
    has_moved = sides != [lock]
    if has_moved:
        report.changes.append(Change("lock", "", path=project.lock_path, project=project.root))
    if not dry_run and (has_moved or receipts):
        with project.locked():
            set_receipts(receipts)
            if config.commit and has_moved:
                set_receipts(_dated_receipts(project, _agreed(sides)[0], lock))
            if config.commit:  # A clone has no other record that a dropped source's skills were syncd's.
                note_sources(project.paths, project.work, _dropped(sides, lock))
            if has_moved:
                write_lock(project.lock_path, lock)
    return pinned(config, lock), report, receipts


def _followed(project: Project, source: GitSource, commit: str) -> dict[str, str]:
    paths = project.paths
    return catalog_of(source, paths.cache, paths.store, commit).followed if source.selection.plugins else {}


def _with_new_entries(project: Project, config: Config, name: str, entry: Locked, dry_run: bool) -> Locked:
    """Lock the branches that newly chosen plugins follow, for a source that stays at its commit."""
    source = replace(config.git_sources[name], pin=entry.commit, linked_pins=entry.linked)
    with suppress(SyncdError):  # The fetch that follows reports it.
        return replace(entry, linked=linked_pins_for(project.paths, source, config.timeout, dry_run=dry_run))
    return entry


def check_lock(project: Project, *, online: bool) -> None:
    """Raise unless the lock fits the manifest, the followed refs and what the project commits."""
    config, written = project.load(), read_lock(project.lock_path)
    lock = still_valid(written, config)
    if stale := sorted((config.git_sources.keys() | written.keys()) - (lock.keys() & written.keys())):
        message = f"{project.lock_path} does not agree with {MANIFEST} about {some(stale)}."
        raise UsageError("lock-outdated", message, f"Run `syncd sync` without --locked, and commit {LOCK}.")
    for name, source in config.git_sources.items() if online else ():
        _require_on_ref(project, source, lock[name].commit, config.timeout)
        if source.selection.plugins:
            _require_entries_on_refs(project, pinned(config, lock).git_sources[name], config.timeout)
    for source in () if online else pinned(config, lock).git_sources.values():
        _require_cached(project, source)
    if not config.commit:
        return
    if online:
        fetch_sources(project.paths, pinned(config, lock).sources.values(), config.timeout)
    skills = make_plan(project.site())
    others = [make_plan(site, skills.for_others) for site in project.other_sites(skills.site, skills.ledger)]
    stores = [plan.site.store for plan in (skills, *others)]
    places = [place for store in stores for place in (store.live, store.limited)]
    # Until its first skill is committed, a checkout lacks them all, and the pass installs them.
    is_in_git = bool(project.checkout.tracked_entries(places) - skills.site.untouchable)
    names: set[str] = set()
    for plan in skills, *others:
        candidates = (candidate for candidate in plan.store.candidates if is_in_git or candidate.folder)
        names.update(candidate.name for candidate in candidates if _is_off_lock(candidate))
        changes = (step.change for step in plan.store.steps if is_in_git or not isinstance(step, Install))
        names.update(change.skill for change in changes if change.source in lock)
        if is_in_git and not names:
            names.update(_unsettled_for_agents(project, plan))
    if names:
        message = f"The project does not have {some(sorted(names))} as {project.lock_path} asks."
        raise UsageError(
            "lock-outdated", message, "Run `syncd sync` without --locked, and commit the result."
        )


def _require_cached(project: Project, source: GitSource) -> None:
    try:
        catalog_of(source, project.paths.cache, project.store, source.pin)
    except SyncdError as error:
        message = f"The skills of {source.name} cannot be checked against {LOCK}: {error.problem.message}"
        raise UsageError(error.problem.code, message, "Run it without --offline.") from None


def _unsettled_for_agents(project: Project, plan: Plan) -> set[str]:
    """The paths of the agents' links, copies and files that the pass would change in git's sight."""
    sources = ((candidate.name, candidate.source) for candidate in plan.store.candidates)
    hidden = {name for name, source in sources if source and not isinstance(source, GitSource)}
    paths = [
        step.change.path
        for agent_folder in plan.agent_folders
        for step in agent_folder.steps
        if os.path.dirname(step.change.path) in plan.site.shared_folders and step.change.skill not in hidden
    ]
    return {os.path.relpath(path, project.root) for path in paths} - set(project.checkout.ignored(paths))


def _is_off_lock(candidate: Candidate) -> bool:
    """Whether the lock's version cannot be installed, and another stays in its place or none does."""
    is_kept = candidate.state == "invalid" and candidate.is_live
    is_damaged = bool(candidate.folder and candidate.folder.receipt_fault)
    return is_kept or is_damaged or candidate.state in ("held", "conflict")


def _require_on_ref(project: Project, source: GitSource, commit: str, timeout: float) -> None:
    """Raise unless a commit is on the source's ref. Hosts also serve those of forks and unmerged branches."""

    def is_on_ref(remote: Remote) -> bool:
        return remote.has_in_history(remote.newest(source.revision), commit)

    try:
        if with_remote(project.paths.cache, source, timeout, is_on_ref):
            return
    except SyncdError as error:
        problem = source_problem(source, error.problem)
        raise SyncdError(problem.code, problem.message, problem.remedy) from None
    ref = f"`{source.revision}`" if source.revision else "its default branch"
    message = f"{project.lock_path} has {source.name} at {commit[:10]}, which is not on {ref}."
    raise UsageError("off-ref", message, f"Run `syncd sync --update {source.name}`, and commit the result.")


def _require_entries_on_refs(project: Project, source: GitSource, timeout: float) -> None:
    """Raise unless each marketplace entry that follows a branch or a tag has a commit that is on it."""
    paths, remedy = project.paths, f"Run `syncd sync --update {source.name}`, and commit the result."
    try:
        commit = fetch_one(paths, source, timeout)
    except SyncdError as error:
        if error.problem.code == "unpinned":
            raise UsageError("lock-outdated", error.problem.message, remedy) from None
        raise
    for link in catalog_of(source, paths.cache, paths.store, commit).linked.values():
        is_on_ref = partial(is_on_its_ref, source=source, link=link)
        if link.follows and not with_remote(paths.cache, source, timeout, is_on_ref):
            message = f"{project.lock_path} has {link.commit[:10]}, which is not on {link.follows}."
            raise UsageError("off-ref", message, remedy)


def _dated_receipts(
    project: Project, before: dict[str, Locked], after: dict[str, Locked]
) -> dict[str, Receipt]:
    """By folder, receipts that name the commit which the lock leaves, for skills that may stay behind it.

    The pass takes the commit out again where it updates the skill.
    """
    left = {name: old.commit for name, old in before.items() if after.get(name, old).commit != old.commit}
    if not left:
        return {}
    skills, dated = project.site(pinned(project.load(), after)), {}
    for site in skills, *project.other_sites(skills, read_ledger(project.paths, project.work)):
        offered = {name: _offered_files(site, name) for name in left}
        for path in site.store.live_paths():
            with suppress(DamagedReceiptError):
                is_ours = not os.path.islink(path) and path not in site.untouchable
                receipt = read_receipt(path) if is_ours else None
                if receipt is None or receipt.commit or receipt.source not in left:
                    continue
                if offered[receipt.source].get(receipt.path) != receipt.committed:
                    dated[path] = replace(receipt, commit=left[receipt.source])
    return dated


def _offered_files(site: Site, name: str) -> dict[str, Files]:
    """By path, the files of each skill that a source has at its locked commit. Empty if that is unknown."""
    with suppress(SyncdError):
        if source := site.config.git_sources.get(name):
            catalog = catalog_of(source, site.paths.cache, site.store.live, source.pin, site.kind)
            return {offer.path: offer.committed for offer in catalog.offers if not offer.fault}
    return {}


def _agreed(sides: list[dict[str, Locked]]) -> tuple[dict[str, Locked], set[str]]:
    """The entries that no side of a merge contradicts, and the names of the others."""
    entries = {name: entry for side in sides for name, entry in side.items()}
    disputed = {name for side in sides for name, entry in side.items() if entry != entries[name]}
    return {name: entry for name, entry in entries.items() if name not in disputed}, disputed


def _dropped(sides: list[dict[str, Locked]], lock: dict[str, Locked]) -> dict[str, str]:
    """The repository of each source that leaves the lock."""
    repositories = {}
    for side in sides:
        for name in side.keys() - lock.keys():
            with suppress(UsageError):
                repositories[name] = parse_address(side[name].url).repository
    return repositories
