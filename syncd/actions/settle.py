"""Settling what awaits a decision: approving a held update, resolving a conflict, or giving up an edit."""

import os
import shlex
import subprocess
from collections.abc import Collection

from syncd.actions.configure import find_source
from syncd.config.model import FolderSource
from syncd.config.paths import Paths
from syncd.content import power
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.holds import Given
from syncd.reconcile.plan import PassOptions, Plan
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.store.clashes import Clash, Resolution, Side
from syncd.store.folder import Folder
from syncd.store.ledger import SourceRecord
from syncd.util import cache
from syncd.util.files import read_bytes, remove_tree, replace_file
from syncd.util.problems import Problem, UsageError
from syncd.util.text import some
from syncd.workspace import (
    candidates_named,
    find_named,
    locked_plans,
    plans_here,
    reconcile_locked,
    unknown_skill,
)


def approve(paths: Paths, words: Collection[str], source: str = "") -> Report:
    """Let through the held updates of the named skills, or all those of a source."""
    with locked_plans(paths) as plans:
        for word in words:
            find_named(plans, word)
        if source and not any(source in plan.site.config.sources for plan in plans):
            source = find_source(plans[0].site.config, source).name
        report, names, settled = Report(), set[str](), []
        for plan in reversed(plans):
            named = [candidate for word in words for candidate in candidates_named(plan, word)]
            named += [skill for skill in plan.store.candidates if source and skill.identity[0] == source]
            # One name may be held in the project and at home. `diff` shows the first, so only that counts.
            held = {
                skill.name: skill for skill in reversed(named) if is_held(skill) and skill.name not in names
            }
            names.update(held)
            if held:
                report.add(_approve_in(plan, list(held.values())))
                settled.append(plan)
        report.add(_still_waiting(plans, settled, names))
        if not names:
            report.problems.append(Problem("nothing-held", "Nothing there awaits approval.", "", "note"))
        return report


def _approve_in(plan: Plan, held: list[Candidate]) -> Report:
    refusals = {candidate.name: _refusal(plan, candidate) for candidate in held}
    approved = [candidate for candidate in held if not refusals[candidate.name]]
    given = Given(approved=frozenset(candidate.identity for candidate in approved))
    report = reconcile_locked(plan.site, PassOptions(given=given))
    for candidate in approved:
        remove_tree(_shown_path(plan.site, candidate))
    report.problems = [
        problem for problem in report.problems if not (problem.code == "held" and refusals.get(problem.skill))
    ]
    report.problems += filter(None, refusals.values())
    return report


def reset(paths: Paths, word: str) -> Report:
    """Give up a skill's edits, which go to the trash."""
    with locked_plans(paths) as plans:
        named = [
            (plan, candidates[0]) for plan in reversed(plans) if (candidates := candidates_named(plan, word))
        ]
        if not named:
            raise unknown_skill(word, plans)
        plan, candidate = next((pair for pair in named if has_edits(*pair)), named[0])
        name = candidate.name
        if not has_edits(plan, candidate):
            if candidate.source is None or isinstance(candidate.source, FolderSource):
                message = f"{name} is your own: it has no upstream version."
                raise UsageError("own-skill", message, "Nothing to reset.")
            return Report(problems=[Problem("no-edits", f"{name} has no edits.", "", "note")])
        if not candidate.is_live:
            remedy = f"See `syncd why {name}`, and bring it back first."
            raise UsageError("not-live", f"{name} is {candidate.state}.", remedy)
        report = reconcile_locked(plan.site, PassOptions(reset=frozenset([name])))
        if not any(change.skill == name for change in report.changes):
            report.problems.append(_why_not_reset(candidate))
        report.add(_still_waiting(plans, [plan], [name]))
        return report


def _still_waiting(plans: list[Plan], settled: list[Plan], names: Collection[str]) -> Report:
    """Report the other decisions under these names, as a skill and a subagent may share one."""
    others = (plan for plan in plans if all(plan is not done for done in settled))
    waiting = (problem for plan in others for problem in plan.problems if problem.level == "decision")
    return Report(problems=[problem for problem in waiting if problem.skill in names])


def _why_not_reset(candidate: Candidate) -> Problem:
    name = candidate.name
    if is_held(candidate):
        return Problem("not-reset", f"Upstream's version of {name} is held.", "Approve it first.", "error")
    message = f"Upstream's version of {name} is not in the cache."
    return Problem("not-reset", message, "Run `syncd sync`, then try again.", "error")


def is_held(candidate: Candidate) -> bool:
    return candidate.state == "held"


def copies_of(plan: Plan, candidate: Candidate) -> list[Folder]:
    """The copies that agents have of a skill."""
    return [copy for copy in plan.found.copies if copy.name == candidate.name]


def has_edits(plan: Plan, candidate: Candidate) -> bool:
    folders = candidate.folder, *copies_of(plan, candidate)
    has_edited_file = any(candidate.name in served.files.edited for served in plan.agent_folders)
    return has_edited_file or any(folder and folder.edits for folder in folders)


def note_as_shown(site: Site, candidate: Candidate) -> None:
    """Remember which update the person has read, so that `approve` takes no other."""
    cache.save(_shown_path(site, candidate), _content(candidate))


def _refusal(plan: Plan, candidate: Candidate) -> Problem | None:
    """Why an update cannot be approved yet: the daemon may have fetched more since the person last looked."""
    name = candidate.name
    remedy = f"Read it with `syncd diff {name}`, then approve it again."
    if shown := cache.load(_shown_path(plan.site, candidate), str):
        message = f"The update of {name} has changed since `syncd diff` showed it."
        is_same = shown == _content(candidate)
        return None if is_same else Problem("changed-since-diff", message, remedy, "error", name)
    source, path = candidate.identity
    record = plan.found.ledger.sources.get(source, SourceRecord())
    if hold := record.holds.get(path):
        unreported = set(candidate.gained) - hold.reported
    else:
        unreported = set(candidate.gained) if record.commit != candidate.commit else set()
    if not unreported:
        return None
    message = f"The update of {name} has gained more since it was reported: {power.summary(unreported)}."
    return Problem("changed-since-report", message, remedy, "error", name)


def _shown_path(site: Site, candidate: Candidate) -> str:
    """The file that says which update `diff` showed. It is tied to what is installed, and so lapses."""
    files = candidate.receipt and candidate.receipt.files
    key = cache.digest(site.store.live, candidate.name, candidate.owner, files)
    return f"{site.paths.state}/shown/{key}"


def _content(candidate: Candidate) -> str:
    return cache.digest(candidate.offer.files if candidate.offer else "removal")


def resolve(paths: Paths, word: str, side: Side | None) -> Report:
    """Settle a conflict. With no side, the person edits a scratch copy, and no lock is held meanwhile."""
    if side:
        return _carry_out(paths, word, Resolution(side))
    _, name, clashes = _conflict(plans_here(paths), word)
    if not clashes:
        return _no_conflict(name)
    editor = _editor(name, clashes)
    import tempfile  # `status` may load this module.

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
        report = _carry_out(paths, word, Resolution(texts=texts), kept)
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


def _carry_out(paths: Paths, word: str, resolution: Resolution, kept: str = "") -> Report:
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
    report.add(_still_waiting(plans, [plan], [name]))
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
