"""Settling what awaits a decision: approving a held update, or giving up an edit."""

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
from syncd.store.folder import Folder
from syncd.store.ledger import SourceRecord
from syncd.util import cache
from syncd.util.files import remove_tree
from syncd.util.problems import Problem, UsageError
from syncd.workspace import candidates_named, find_named, locked_plans, reconcile_locked, unknown_skill


def approve(paths: Paths, words: Collection[str], source: str = "") -> Report:
    with locked_plans(paths) as plans:
        for word in words:
            find_named(plans, word)
        if source and not any(source in plan.site.config.sources for plan in plans):
            source = find_source(plans[0].site.config, source).name
        report, names = Report(), set[str]()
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
        return report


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
    """Tied to what is installed, so that it lapses once the hold is over."""
    files = candidate.receipt and candidate.receipt.files
    key = cache.digest(site.store.live, candidate.name, candidate.owner, files)
    return f"{site.paths.state}/shown/{key}"


def _content(candidate: Candidate) -> str:
    return cache.digest(candidate.offer.files if candidate.offer else "removal")
