"""Settling what awaits a decision: approving a held update, or giving up an edit."""

from collections.abc import Collection

from msgspec.structs import replace

from syncd.actions.configure import find_source
from syncd.actions.here import locked_surveys, run_pass
from syncd.base import cache
from syncd.base.files import remove_tree
from syncd.base.problems import Problem, SyncdError, UsageError
from syncd.config.places import Places
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.holds import accepting
from syncd.reconcile.lookup import candidates_named, unknown_skill
from syncd.reconcile.passes import Orders, Survey
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.store.ledger import Ledger, write_ledger


def approve(places: Places, words: Collection[str], source: str = "") -> Report:
    with locked_surveys(places) as surveys:
        for word in words:
            if not any(candidates_named(seen, word) for seen in surveys):
                raise unknown_skill(word, surveys)
        if source and not any(source in seen.site.config.sources for seen in surveys):
            source = find_source(surveys[-1].site.config, source).name
        # One name may be held in the project and at home. `diff` shows the first, so only that is approved.
        held: dict[str, tuple[Survey, Candidate]] = {}
        for seen in surveys:
            named = [one for word in words for one in candidates_named(seen, word)]
            named += [one for one in seen.store.candidates if one.source and one.source.name == source]
            for candidate in filter(is_held, named):
                held.setdefault(candidate.name, (seen, candidate))
        for seen, candidate in held.values():
            _check_against_what_was_shown(seen.site, candidate)

        report = Report()
        for seen in surveys:
            if chosen := [candidate for where, candidate in held.values() if where is seen]:
                write_ledger(seen.site.area.work, _approving(seen.ledger, chosen))
                report.add(run_pass(seen.site))
        for seen, candidate in held.values():
            remove_tree(_shown_path(seen.site, candidate))
        if not held:
            report.problems.append(Problem("nothing-held", "Nothing there awaits approval.", "", "note"))
        return report


def reset(places: Places, word: str) -> Report:
    with locked_surveys(places) as surveys:
        named = [(seen, candidates[0]) for seen in surveys if (candidates := candidates_named(seen, word))]
        if not named:
            raise unknown_skill(word, surveys)
        seen, candidate = next((pair for pair in named if has_edits(*pair)), named[0])
        name = candidate.name
        if not has_edits(seen, candidate):
            if candidate.source is None or candidate.source.folder:
                raise UsageError(
                    "own-skill", f"{name} is your own: it has no upstream version.", "Nothing to reset."
                )
            return Report(problems=[Problem("no-edits", f"{name} has no edits.", "", "note")])
        if not candidate.is_live:
            raise UsageError(
                "not-live",
                f"{name} is {candidate.state}.",
                f"See `syncd why {name}`, and bring it back first.",
            )
        report = run_pass(seen.site, Orders(reset=frozenset([name])))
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


def has_edits(seen: Survey, candidate: Candidate) -> bool:
    copies = [copy for shelf in seen.found.shelves for copy in shelf.copies if copy.name == candidate.name]
    return any(folder and folder.edits for folder in (candidate.folder, *copies))


def note_as_shown(site: Site, candidate: Candidate) -> None:
    cache.save(_shown_path(site, candidate), _content(candidate))


def _check_against_what_was_shown(site: Site, candidate: Candidate) -> None:
    """The daemon may fetch a newer update between a person's `diff` and their `approve`."""
    if cache.load(_shown_path(site, candidate), str) not in (None, _content(candidate)):
        message = f"The update of {candidate.name} has changed since `syncd diff` showed it."
        raise SyncdError("changed-since-diff", message, f"Read it again with `syncd diff {candidate.name}`.")


def _shown_path(site: Site, candidate: Candidate) -> str:
    """Tied to what is installed, so that it lapses once the hold is over."""
    receipt = candidate.folder.receipt if candidate.folder else None
    return (
        f"{site.area.work}/shown/{cache.digest(candidate.name, candidate.owner, receipt and receipt.commit)}"
    )


def _content(candidate: Candidate) -> str:
    return cache.digest(candidate.offer.files if candidate.offer else "removal")


def _approving(ledger: Ledger, candidates: list[Candidate]) -> Ledger:
    records = dict(ledger.sources)
    for candidate in candidates:
        assert candidate.source
        record = records[candidate.source.name]
        if candidate.offer:
            record = accepting(record, [candidate])
        elif candidate.folder and candidate.folder.receipt:
            record = replace(
                record, approved_removals=record.approved_removals | {candidate.folder.receipt.path}
            )
        records[candidate.source.name] = record
    return replace(ledger, sources=records)
