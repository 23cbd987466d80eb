"""What a pass adds to the history. Commits and patches are taken now, since the mirror forgets them."""

import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from syncd.content import power
from syncd.content.files import Files, differing, join
from syncd.content.offers import home_of
from syncd.git import blobs
from syncd.git.history import commits_touching
from syncd.git.mirror import Mirror
from syncd.kinds.protocol import Kind
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan
from syncd.reconcile.plan_store import StorePlan
from syncd.reconcile.site import Site
from syncd.reconcile.steps import Install, Remove, Replace
from syncd.store import history
from syncd.store.history import Action, Change, Event
from syncd.store.ledger import SourceRecord
from syncd.store.receipt import Receipt
from syncd.util import cache
from syncd.util.problems import SyncdError
from syncd.util.text import some


class _Span(Struct, frozen=True):
    """The commits of a repository after `old`, up to `new`."""

    repository: str
    old: str
    new: str


class _Update(Struct, frozen=True):
    """What upstream did to one skill."""

    event: Event
    paths: list[str]  # In the repository.
    old: Files
    new: Files


def record(site: Site, rounds: Sequence[Plan], changes: list[Change]) -> None:
    """Record the changes that were made, and the holds and conflicts that are new."""
    now = time.time()
    events = [Event(now, change) for change in history.noteworthy(changes)]
    steps = {
        (step.change.action, step.change.path): (step, each) for each in rounds for step in each.store.steps
    }
    updates: dict[_Span, list[_Update]] = {}
    for event in events:
        if planned := steps.get((event.change.action, event.change.path)):
            step, plan = planned
            old = step.folder.receipt if isinstance(step, Replace | Remove) else None
            new = step.version.receipt if isinstance(step, Install | Replace) else None
            if isinstance(step, Replace) and step.folder.name != event.change.skill:
                event.formerly = step.folder.name
            if span := _upstream_span(plan, step.change.source, old, new):
                update = _Update(event, paths_of(plan.site.kind, old, new), _committed(old), _committed(new))
                updates.setdefault(span, []).append(update)
    for span, its_updates in updates.items():
        with suppress(OSError, SyncdError):  # Losing history must not fail a sync.
            _add_details(site, span, its_updates)
    approvals = [
        Event(now, _change(site, "approve", candidate), note=power.summary(candidate.granted))
        for candidate in (rounds[0].store.candidates if changes else ())
        if candidate.is_approved
    ]
    history.record(site.paths.state, [*approvals, *events, *_newly_waiting(site, rounds[-1].store, now)])


def paths_of(kind: Kind, *receipts: Receipt | None) -> list[str]:
    """Where the files of these receipts lie in their repository."""
    known = list(filter(None, receipts))
    if kind.bundling:
        return [join(home_of(receipt.path), path) for receipt in known for path in receipt.files]
    return [path for receipt in known for path in (receipt.path, *receipt.copies.values())]


def _committed(receipt: Receipt | None) -> Files:
    return receipt.committed if receipt else {}


def _upstream_span(plan: Plan, source: str, old: Receipt | None, new: Receipt | None) -> _Span | None:
    """The commits that led from one version of a skill to the next. None unless upstream is the cause."""
    receipt = new or old
    before, after = (
        ledger.sources.get(source, SourceRecord()) for ledger in (plan.found.ledger, plan.ledger)
    )
    if not (receipt and after.commit):
        return None
    has_moved = before.commit not in ("", after.commit)  # A source's first skills are no update.
    was_held = receipt.path in before.holds or receipt.path in before.held_removals
    if not (has_moved or was_held or (old and new)) or _committed(old) == _committed(new):
        return None
    start = before.commit
    if not has_moved or was_held or (old and old.commit in before.kept):
        start = old.commit if old else ""
    return _Span(receipt.repository, start, after.commit)


def _add_details(site: Site, span: _Span, updates: list[_Update]) -> None:
    """Give each update's event its commits, size and patch. Git runs once for all of them."""
    from syncd.store.patches import Sides, code_first, patches, size_of  # Most passes change nothing.

    git_dir = Mirror(site.paths.cache, span.repository).path
    commits = commits_touching(git_dir, span.old, span.new, [update.paths for update in updates])
    changed = [
        (path, update.old.get(path), update.new.get(path))
        for update in updates
        for path in differing(update.old, update.new)
    ]
    data = blobs.read(git_dir, list({file.blob for _, old, new in changed for file in (old, new) if file}))
    sides = [
        Sides(path, old, new, data.get(old.blob) if old else None, data.get(new.blob) if new else None)
        for path, old, new in changed
    ]
    made = iter(patches(sides))
    for update, its_commits in zip(updates, commits, strict=True):
        files = code_first(next(made) for _ in differing(update.old, update.new))
        update.event.patch = history.keep_patch(site.paths.state, [file.text() for file in files])
        update.event.commits, update.event.size = its_commits, size_of(files)


def _newly_waiting(site: Site, store: StorePlan, now: float) -> list[Event]:
    """Give an event for each hold and conflict that the last pass did not have, and remember them all."""
    waiting = {
        cache.digest(candidate.identity, candidate.state, candidate.offer and candidate.offer.key): candidate
        for candidate in store.candidates
        if candidate.state in ("held", "conflict")
    }
    path = f"{site.paths.state}/waiting/{cache.digest(site.store.live)}"
    known = cache.load(path, frozenset[str], lasting=True) or frozenset()
    if waiting.keys() != known:
        cache.save(path, frozenset(waiting), lasting=True)
    return [
        Event(
            now,
            _change(site, "hold" if candidate.state == "held" else "conflict", candidate),
            note=some(candidate.conflicts) or candidate.reason,
        )
        for key, candidate in waiting.items()
        if key not in known
    ]


def _change(site: Site, action: Action, candidate: Candidate) -> Change:
    source, _ = candidate.identity
    return Change(action, candidate.name, source, candidate.commit, project=site.project, kind=site.kind.name)
