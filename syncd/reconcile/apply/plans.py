"""Carrying out one plan: consent and the ledger, the store's steps, and then each agent's folder."""

import errno
import os
import time
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from syncd.agents.detect import Agent
from syncd.kinds.known import BUNDLE_KINDS
from syncd.reconcile.apply.folders import Applier
from syncd.reconcile.observe import AgentFolder
from syncd.reconcile.plan import Plan
from syncd.reconcile.plan_agents import AgentFolderPlan
from syncd.reconcile.remember import until_gone
from syncd.reconcile.report import Report
from syncd.reconcile.sharing import note_applied
from syncd.reconcile.site import Site
from syncd.reconcile.steps import Arrival, FileStep, Install, Link, Move, Park, Remove, Step, Unlink
from syncd.store.consent import note_project, write_consent
from syncd.store.layout import Store
from syncd.store.ledger import Ledger, write_ledger
from syncd.store.receipt import DamagedReceiptError, read_receipt
from syncd.store.scan import Scanner
from syncd.store.staging import RaceError
from syncd.store.swap import same_mount
from syncd.util.files import entries
from syncd.util.problems import disk_problem


def apply_plan(plan: Plan, leave: frozenset[str], scanner: Scanner, report: Report) -> bool:
    """Apply a plan, short of repairing the paths to `leave`. True if another round is needed."""
    site = plan.site
    if not _may_write(site):
        plan = _short_of_committed(plan)
    steps = [
        step for step in plan.store.steps if not (isinstance(step, Arrival) and step.change.path in leave)
    ]
    applier = Applier(site, scanner, report)
    leaving = [step.folder for step in steps if isinstance(step, Remove)]
    interim = until_gone(plan.found.ledger, plan.ledger, leaving)
    try:
        _prepare(plan, interim, steps)
    except OSError as error:
        report.problems.append(disk_problem(error, "write to the work area"))
        applier.failed.update(step.change.skill for step in steps)
    else:
        report.problems += plan.notes()
        applier.apply(site.store, steps)
        if _may_write(site) and os.path.isdir(site.store.limited):
            _link_beside(plan, report)
        if interim != plan.ledger and applier.failed.isdisjoint(folder.name for folder in leaving):
            with suppress(OSError):  # The next pass writes it then.
                write_ledger(site.paths, site.store.work, plan.ledger)
    for served in plan.agent_folders:
        try:
            _serve(applier, _without(served, leave))
        except OSError as error:
            report.problems.append(disk_problem(error, f"update {served.agent.row.name}'s folder"))
        served.agent_folder.store.tidy()
    site.store.tidy()
    site.trash.tidy()
    # A copy is merged with the store's files, and some are there only once the store's steps are done.
    changed = {step.change.skill for step in steps} - applier.failed
    unmerged = {name for served in plan.agent_folders for name, copy in served.copies.items() if copy.clashes}
    return applier.raced or not changed.isdisjoint(unmerged)


def _short_of_committed(plan: Plan) -> Plan:
    """Leave out all that git would show. Only a person's command changes what a project commits."""
    left = {step.change.skill for step in plan.store.steps}
    agent_folders = [
        _without(served, {f"{served.agent_folder.path}/{name}" for name in left})
        for served in plan.agent_folders
        if served.agent_folder.path not in plan.site.shared_folders
    ]
    return replace(plan, store=replace(plan.store, steps=[]), agent_folders=agent_folders)


def _without(plan: AgentFolderPlan, paths: Collection[str]) -> AgentFolderPlan:
    return replace(plan, steps=[step for step in plan.steps if step.change.path not in paths])


def _prepare(plan: Plan, ledger: Ledger, steps: list[Step]) -> None:
    """Write what the steps rest on, starting with consent."""
    site = plan.site
    write_consent(site.paths, plan.consent)
    if plan.found.catalogs or not site.config.sources:  # A first sync that fetched nothing is none.
        note_project(site.paths, site.known_as)
    note_applied(site, plan.ledger, list(plan.found.catalogs), time.time())
    if ledger != plan.found.stored:
        write_ledger(site.paths, site.store.work, ledger)
    _link_local_sources(site, plan.ledger)
    if _may_write(site) and os.path.isdir(site.store.limited):
        _unlink_beside(plan)
    if plan.is_of_skills:
        _withdraw_from_bundles(site, steps)
    if site.kind.generate:
        from syncd.reconcile.apply.files import keep_bases

        keep_bases(site.store, plan.agent_folders)


def _may_write(site: Site) -> bool:
    return not (site.unattended and site.config.commit)


def _beside(plan: Plan) -> dict[str, str]:
    """Work out the links that limited skills need next to them, to what lies in the store."""
    store, candidates = plan.site.store, plan.store.candidates
    needed = {name for skill in candidates if skill.place == "limited" for name in skill.needs_beside}
    way = os.path.relpath(store.live, store.limited)
    return {
        each.name: f"{way}/{each.name}"
        for each in candidates
        if each.name in needed and each.place == "store"
    }


def _unlink_beside(plan: Plan) -> None:
    store, wanted = plan.site.store, _beside(plan)
    for entry in entries(store.limited):
        if store.is_link_beside(entry.path) and os.readlink(entry) != wanted.get(entry.name):
            os.unlink(entry.path)


def _link_beside(plan: Plan, report: Report) -> None:
    limited = plan.site.store.limited
    try:
        for name, target in _beside(plan).items():
            if not os.path.lexists(f"{limited}/{name}"):
                os.symlink(target, f"{limited}/{name}")
    except OSError as error:
        report.problems.append(disk_problem(error, "write to the work area"))


def _link_local_sources(site: Site, ledger: Ledger) -> None:
    """Link each local source into the work area. Those in the ledger stay, even if the config lost them."""
    store, wanted = site.store, site.config.folder_sources
    found = {entry.name: os.readlink(entry) for entry in entries(store.source_links) if entry.is_symlink()}
    for name, source in wanted.items():
        if found.get(name) != source.root:
            os.makedirs(store.source_links, exist_ok=True)
            _point(store, f"{store.source_links}/{name}", source.root)
    for name in found.keys() - wanted.keys() - ledger.sources.keys():
        os.unlink(f"{store.source_links}/{name}")


def _withdraw_from_bundles(site: Site, steps: list[Step]) -> None:
    """Take a name out of other sources' bundles, before a new skill gets it.

    Their own pass comes later, and a kill in between must not let a hook run a stranger's code.
    """
    arriving = {step.change.skill: step.change.source for step in steps if isinstance(step, Install | Move)}
    kinds = [kind for kind in BUNDLE_KINDS if arriving and os.path.isdir(site.work_for(kind))]
    folders = [agent.real_path for kind in kinds for agent in site.for_kind(kind).agents]
    for entry in (entry for folder in folders if os.access(folder, os.R_OK) for entry in entries(folder)):
        with suppress(DamagedReceiptError):
            if not entry.is_symlink() and (receipt := read_receipt(entry.path)):
                for path, name in receipt.links.items():
                    link = f"{entry.path}/{path}"
                    if arriving.get(name, receipt.source) != receipt.source and os.path.islink(link):
                        os.unlink(link)


def _serve(applier: Applier, plan: AgentFolderPlan) -> None:
    """Bring one agent's folder up to date: its generated files, links and copies."""
    folder = plan.agent_folder
    steps = [step for step in plan.steps if step.change.skill not in applier.failed]
    files = [step for step in steps if isinstance(step, FileStep)]
    has_arrivals = any(isinstance(step, Link | Arrival) for step in steps) or any(step.data for step in files)
    if has_arrivals and not _make_skills_folder(plan.agent):
        return
    if files:
        from syncd.reconcile.apply.files import apply_files  # Few homes have such a kind.

        apply_files(applier, folder.store, files)
    # Where a link and a copy replace each other they trade places, so that the name is never vacant.
    copies = [step for step in steps if isinstance(step, Step)]
    going = {step.folder.path for step in copies if isinstance(step, Park | Remove)}
    for step in steps:
        if isinstance(step, Unlink) or (isinstance(step, Link) and step.change.path in going):
            _link(applier, folder, step, going)
    applier.apply(folder.store, copies, yielding=folder.links)
    for step in steps:
        if isinstance(step, Link) and step.change.path not in going:
            _link(applier, folder, step, going)


def _link(applier: Applier, folder: AgentFolder, step: Link | Unlink, going: set[str]) -> None:
    """Make or delete a link. `going` are the paths of the copies that are to leave."""
    name, path = step.change.skill, step.change.path
    try:
        if name in folder.links and not os.path.islink(path):
            raise RaceError
        if isinstance(step, Unlink):
            os.unlink(path)
        elif path in going:
            applier.moved[path] = folder.store.exchange(path, folder.store.staged_link(name, step.target))
        elif name in folder.links:
            _point(folder.store, path, step.target)
        else:
            os.symlink(step.target, path)
    except (RaceError, FileExistsError):
        applier.raced = True
    else:
        applier.note_done(step)


def _point(store: Store, link: str, target: str) -> None:
    """Make or redirect a link, in one step unless its folder is a mount point."""
    if same_mount(os.path.dirname(link), store.work):
        os.rename(store.staged_link("link", target), link)
    else:
        os.unlink(link)
        os.symlink(target, link)


def _make_skills_folder(agent: Agent) -> bool:
    """Make an agent's folder, but never its home. False if the agent was removed since it was detected."""
    path = agent.path
    if os.path.islink(path) and not os.path.exists(path):
        raise OSError(errno.ENOENT, "it is a link that leads nowhere", path)
    if agent.homes and not any(map(os.path.isdir, agent.homes)):
        return False
    missing = []
    while not os.path.isdir(path) and path not in agent.homes:
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        try:
            os.mkdir(folder)
        except FileNotFoundError:
            return False
    return True
