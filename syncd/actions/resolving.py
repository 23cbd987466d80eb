"""Settling a conflict: by a side, or by the person's own text. The pass carries it out."""

import os
import shlex
import subprocess
import tempfile

from syncd.config.paths import Paths
from syncd.reconcile.plan import PassOptions, Plan
from syncd.reconcile.report import Report
from syncd.store.clashes import Clash, Resolution, Side
from syncd.util.files import read_bytes, remove_tree, replace_file
from syncd.util.problems import Problem, UsageError
from syncd.util.text import some
from syncd.workspace import find_named, locked_plans, plans_here, reconcile_locked


def resolve(paths: Paths, word: str, side: Side | None) -> Report:
    """With no side, the person edits a scratch copy. No lock is held meanwhile."""
    if side:
        return _settle(paths, word, Resolution(side))
    _, name, clashes = _conflict(plans_here(paths), word)
    if not clashes:
        return _no_conflict(name)
    editor = _editor(name, clashes)
    os.makedirs(paths.state, exist_ok=True)
    scratch = tempfile.mkdtemp(prefix="resolve-", dir=paths.state)
    files = {clash: f"{scratch}/{number}/{clash.path}" for number, clash in enumerate(clashes)}
    for clash, path in files.items():
        replace_file(path, clash.marked or b"", durable=False)
    status = subprocess.call(f"{editor} {shlex.join(files.values())}", shell=True)  # As git runs an editor.
    texts = {clash: read_bytes(path) for clash, path in files.items()}
    is_untouched = all(text == clash.marked for clash, text in texts.items())
    kept = "" if is_untouched else f" Your text is in {scratch}."
    if status:
        report = _unresolved(name, f"The editor failed (exit status {status}).", kept)
    elif marked := [clash.path for clash, text in texts.items() if not clash.is_settled_by(text)]:
        report = _unresolved(name, f"Conflict markers are left in {some(marked)}.", kept)
    else:
        report = _settle(paths, word, Resolution(texts=texts), kept)
    if is_untouched or any(change.skill == name for change in report.changes):
        remove_tree(scratch)
    return report


def clashes_in(plan: Plan, name: str) -> list[Clash]:
    """A skill's clashes in the store or, if it has none there, in agents' copies and files."""
    in_store = [clash for each in plan.store.candidates if each.name == name for clash in each.clashes]
    copies = [folder.copies[name] for folder in plan.agent_folders if name in folder.copies]
    in_files = [folder.files.clashes[name] for folder in plan.agent_folders if name in folder.files.clashes]
    return in_store or list(dict.fromkeys([*(clash for copy in copies for clash in copy.clashes), *in_files]))


def _conflict(plans: list[Plan], word: str) -> tuple[Plan, str, list[Clash]]:
    found = [(plan, skill.name, clashes_in(plan, skill.name)) for plan, skill in find_named(plans, word)]
    return max(found, key=lambda conflict: bool(conflict[2]))


def _editor(name: str, clashes: list[Clash]) -> str:
    by_side = f"`syncd resolve {name} --mine` or `--theirs`"
    if whole := [clash.path for clash in clashes if clash.marked is None]:
        message = f"{some(whole)} cannot be merged line by line."
        raise UsageError("not-resolved", message, f"Choose a side, with {by_side}.")
    if editor := os.environ.get("VISUAL") or os.environ.get("EDITOR"):
        return editor
    raise UsageError("not-resolved", "Neither VISUAL nor EDITOR is set.", f"Set one, or use {by_side}.")


def _settle(paths: Paths, word: str, resolution: Resolution, kept: str = "") -> Report:
    with locked_plans(paths) as plans:
        plan, name, clashes = _conflict(plans, word)
        if not clashes:
            return _no_conflict(name, kept)
        resolutions = dict.fromkeys(_places(plan, name), resolution)
        report = reconcile_locked(plan.site, PassOptions(resolutions=resolutions))
    if not any(change.skill == name for change in report.changes):
        is_stale = not resolution.side and resolution.texts.keys() != set(clashes)
        cause = "It changed meanwhile." if is_stale else "Agents could not read the result."
        if not any(problem.level == "error" for problem in report.problems):
            report.problems += _unresolved(name, cause, kept).problems
    return report


def _places(plan: Plan, name: str) -> list[str]:
    """The folders and files that have the clashes of `clashes_in`."""
    skills = [each for each in plan.store.candidates if each.name == name and each.clashes]
    copies = [copy for copy in plan.found.copies if copy.name == name]
    files = [each.files.edited[name] for each in plan.agent_folders if name in each.files.clashes]
    in_store = [skill.folder.path for skill in skills if skill.folder]
    return in_store or [copy.path for copy in copies] + [file.path for file in files]


def _no_conflict(name: str, kept: str = "") -> Report:
    return Report(problems=[Problem("no-conflict", f"{name} has no conflict.", kept.strip(), "note")])


def _unresolved(name: str, cause: str, more: str) -> Report:
    remedy = f"Run `syncd resolve {name}` to settle it in an editor.{more}"
    return Report(problems=[Problem("not-resolved", f"{name} is as it was. {cause}", remedy, "error", name)])
