"""Bringing something back from the trash."""

import os
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any, get_args

from msgspec.structs import replace

from syncd.actions.adopt.installer import decode_listings, set_in_locks
from syncd.actions.adopt.settled import decline
from syncd.actions.configure import ConfigEditor
from syncd.config.edit import remove_source
from syncd.config.paths import Paths
from syncd.content.files import RECEIPT
from syncd.kinds.known import PLUGINS, SKILLS, SUBAGENTS
from syncd.projects.keeping import is_kept_copy, is_still_there
from syncd.projects.project import current_project, project_at
from syncd.reconcile.plan import PassOptions, Plan, make_plan
from syncd.reconcile.relocation import former_work_areas
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, home_site
from syncd.reconcile.transfers import EditConfig, PutBack, Transfer
from syncd.store.folder import read_folder
from syncd.store.history import Change
from syncd.store.scan import Scanner
from syncd.store.trash import Entry, Role, Trash, Undo
from syncd.util.problems import UsageError, did_you_mean
from syncd.workspace import candidates_named, locked_plans, of_skills, reconcile_locked


def trash_entries(paths: Paths) -> list[Entry]:
    project = current_project(paths)
    work_areas = [*([project.work] if project else []), paths.work, *former_work_areas(paths)]
    return [entry for work in work_areas for entry in Trash(work).entries()]


def restore(paths: Paths, word: str) -> Report:
    """Restore the entry with this id, or the newest with this name. An adoption is undone whole."""
    word = os.path.normpath(word)

    def is_meant(entry: Entry) -> bool:
        return word == entry.id or word.lower() in (entry.note.name.lower(), entry.note.undo.skill)

    with locked_plans(paths) as plans:
        earlier = Report()
        if any(Trash(work).entries() for work in former_work_areas(paths)):
            earlier = reconcile_locked(plans[0].site)  # It brings that trash along.
            plans[0] = make_plan(plans[0].site)
        found = _find_trashed(of_skills(plans), is_meant)
        if found is None:
            names = {entry.note.name for entry in trash_entries(paths)}
            remedy = did_you_mean(word, names, "`syncd restore` lists it.")
            raise UsageError("not-in-trash", f"The trash holds nothing called `{word}`.", remedy)
        plan, trash, entry = found
        steps: list[Transfer]
        if entry.is_generated_file:
            plan = next((other for other in plans if _has_folder_of(other, entry)), plan)
            steps = [_put_file_back(plan, trash, entry)]
        elif _is_plugin(entry):
            plan, step = _put_plugin_back(plans, plan, trash, entry)
            steps = [step]
        elif entry.note.undo.role:
            steps = _undo_adoption(plan, trash, entry)
        else:
            steps = [_put_back(plan, trash, entry)]
        report = reconcile_locked(plan.site, PassOptions(transfers=steps))
    report.changes += earlier.changes
    return report


def _find_trashed(plans: list[Plan], is_meant: Callable[[Entry], bool]) -> tuple[Plan, Trash, Entry] | None:
    """The newest such entry, the project's before the home's, with the site that it returns to."""
    home, nearest = plans[0], plans[-1]
    trash = home.site.trash
    meant = list(filter(is_meant, trash.entries()))
    copies = list(filter(is_kept_copy, meant))
    if (site := nearest.site).project:
        trash_of = dict.fromkeys(filter(is_meant, site.trash.entries()), site.trash)
        trash_of |= {copy: trash for copy in copies if _belongs_to(nearest, copy)}
        if trash_of:
            best = min(
                trash_of, key=lambda each: (is_still_there(each, site, nearest.found), -each.note.time)
            )
            return nearest, trash_of[best], best
    if at_home := [entry for entry in meant if entry not in copies]:
        return home, trash, at_home[0]
    if not copies:
        return None
    if root := _project_of(home.site.paths, copies[0]):
        message = f"That is a copy of your edit to {copies[0].note.name} in the project {root}."
        raise UsageError("other-project", message, "Run `syncd restore` there.")
    return home, trash, copies[0]


def _belongs_to(plan: Plan, copy: Entry) -> bool:
    """Whether a copy may return to this project. One from a lost clone suits any that has the skill."""
    if root := _project_of(plan.site.paths, copy):
        return root == plan.site.project
    return bool(candidates_named(plan, copy.note.name))


def _project_of(paths: Paths, copy: Entry) -> str | None:
    """The root of the project that a copy came from. None if that is gone."""
    project = project_at(paths, os.path.dirname(copy.note.origin))
    return project.root if project and project.has_manifest else None


def _undo_adoption(plan: Plan, trash: Trash, meant: Entry) -> list[Transfer]:
    batch = [entry for entry in trash.entries() if entry.note.batch == meant.note.batch]
    # Of folders that moved together, one that can no longer return must not hold up the rest.
    stuck = _unable_to_return(plan, batch) - {meant.note.undo.key}
    batch = [entry for entry in batch if entry.note.undo.key not in stuck]
    batch.sort(key=lambda entry: get_args(Role).index(entry.note.undo.role))
    decline(plan.site.store.work, [entry.note.origin for entry in batch])
    steps: list[Transfer] = []
    last = {entry.note.undo.key: entry for entry in batch}
    for entry in batch:
        is_last = entry is last[entry.note.undo.key]
        change = Change("restore", entry.note.name, path=entry.note.origin) if is_last else None
        steps.append(replace(_put_back(plan, trash, entry), change=change))
        steps.append(EditConfig(partial(_return_to_installer, entry.note.undo)))
    return steps


def _unable_to_return(plan: Plan, batch: list[Entry]) -> set[str]:
    """Find the keys of the moved folders that have since gone from the store, or become a source's."""
    undos = [entry.note.undo for entry in batch]
    moved = {undo.key: f"{plan.site.store.live}/{undo.skill}" for undo in undos if undo.role == "moved"}
    taken_over = {undo.key for undo in undos if undo.role == "own"}
    return {
        key
        for key, path in moved.items()
        if key not in taken_over and (not os.path.isdir(path) or os.path.exists(f"{path}/{RECEIPT}"))
    }


def _return_to_installer(undo: Undo, site: Site, report: Report) -> Site:
    """List the skill in its lock files again, and take out of `include` what the adoption put in."""

    def edit(document: Any) -> None:
        include = document.get("sources", {}).get(undo.table, {}).get("include", [])
        if include == [undo.include]:  # An empty one would mean every skill.
            remove_source(undo.table)(document)
        elif undo.include in include:
            include.remove(undo.include)

    if undo.locks:
        report.problems += set_in_locks(decode_listings(undo.locks), listed=True)
    return home_site(site.paths, ConfigEditor(site.paths).write(edit)) if undo.table else site


def _put_back(plan: Plan, trash: Trash, entry: Entry) -> PutBack:
    site, name = plan.site, entry.note.name
    place = _place_for(plan, os.path.dirname(entry.note.origin))
    if place == site.store.live:
        store, was = site.store, read_folder(entry.path, Scanner()).source
        is_offered = any(rival.source and rival.source.name == was for rival in candidates_named(plan, name))
    else:
        store = site.store.for_copies(place)
        is_offered = any(
            each.agent_folder.path == place and name in each.copies for each in plan.agent_folders
        )
    links = [link for folder in plan.found.agent_folders if folder.path == place for link in folder.links]
    change = Change("restore", name, path=f"{place}/{name}", project=site.project)
    return PutBack(trash, entry, store, is_offered, frozenset(links), change)


def _has_folder_of(plan: Plan, entry: Entry) -> bool:
    return any(folder.path == os.path.dirname(entry.note.origin) for folder in plan.found.agent_folders)


def _put_file_back(plan: Plan, trash: Trash, entry: Entry) -> PutBack:
    """The step for an agent's generated file."""
    folder, name = os.path.dirname(entry.note.origin), entry.note.undo.skill
    store = (plan.site.for_kind(SUBAGENTS) if plan.is_of_skills else plan.site).store.for_copies(folder)
    is_offered = any(
        served.agent_folder.path == folder and name in served.serves for served in plan.agent_folders
    )
    change = Change("restore", name, path=entry.note.origin, project=plan.site.project)
    return PutBack(trash, entry, store, is_offered, frozenset(), change)


def _is_plugin(entry: Entry) -> bool:
    files = read_folder(entry.path, Scanner(), copy=True).files or read_folder(entry.path, Scanner()).files
    return SKILLS.marker not in files and any(path.endswith(PLUGINS.marker) for path in files)


def _put_plugin_back(plans: list[Plan], skills: Plan, trash: Trash, entry: Entry) -> tuple[Plan, PutBack]:
    """The plan and step for a plugin. It must be installed, or its links would follow no source."""
    for plan in plans:
        if plan.site.kind is PLUGINS and plan.site.project == skills.site.project:
            step = _put_back(plan, trash, entry)
            if step.keeps_receipt:
                return plan, step
    remedy = f"Subscribe with its parts again and then restore it, or take your files from {entry.path}."
    raise UsageError("not-restored", f"The plugin {entry.note.name} is not installed there.", remedy)


def _place_for(plan: Plan, was: str) -> str:
    """The store or the agent's folder whose path ends most like `was`, as it may have moved since.

    An agent's folder has to share two parts with it, and more than the store does.
    """
    site = plan.site

    def shared_parts(path: str) -> int:
        pairs = zip(reversed(path.split("/")), reversed(was.split("/")), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    usual_store = f"{site.project or site.paths.home}/.agents/skills"  # It may be a link to the real one.
    to_beat = max(1, shared_parts(site.store.live), shared_parts(usual_store))
    closer = [folder.path for folder in plan.found.agent_folders if shared_parts(folder.path) > to_beat]
    return max(closer, key=shared_parts, default=site.store.live)
