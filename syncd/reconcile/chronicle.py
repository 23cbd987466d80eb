"""What a pass adds to the history. Commits and patches are taken now, since the mirror forgets them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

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
from syncd.reconcile.steps import Install, Remove, Replace, Step
from syncd.store import history
from syncd.store.history import Action, Change, Event, Size
from syncd.store.ledger import SourceRecord
from syncd.store.receipt import Receipt
from syncd.util import cache
from syncd.util.problems import SyncdError
from syncd.util.text import some


class _Update(Struct, frozen=True):
    """What upstream did to one skill."""

    span: tuple[str, str, str]  # The repository, and its old and new commit.
    paths: list[str]  # In the repository.
    old: Files
    new: Files


def record(site: Site, rounds: Sequence[Plan], changes: list[Change]) -> None:
    """Record the changes that were made, and the holds and conflicts that are new."""
    now, changes = time.time(), history.noteworthy(changes)
    events = [Event(now, change) for change in changes]
    steps = {
        (step.change.action, step.change.path): (step, each) for each in rounds for step in each.store.steps
    }
    updates: dict[tuple[str, str, str], dict[int, _Update]] = {}
    for number, change in enumerate(changes):
        if planned := steps.get((change.action, change.path)):
            step = planned[0]
            if isinstance(step, Replace) and step.folder.name != change.skill:
                events[number] = replace(events[number], formerly=step.folder.name)
            if update := _update_of(*planned):
                updates.setdefault(update.span, {})[number] = update
    for alike in updates.values():
        with suppress(OSError, SyncdError):  # Losing history must not fail a sync.
            detailed = _detailed(site, [(events[number], update) for number, update in alike.items()])
            for number, event in zip(alike, detailed, strict=True):
                events[number] = event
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


def _update_of(step: Step, applied: Plan) -> _Update | None:
    """None unless upstream is the cause. A source's first skills are no update."""
    old = step.folder.receipt if isinstance(step, Replace | Remove) else None
    new = step.version.receipt if isinstance(step, Install | Replace) else None
    receipt, source = new or old, step.change.source
    before, after = (
        ledger.sources.get(source, SourceRecord()) for ledger in (applied.found.ledger, applied.ledger)
    )
    if not (receipt and after.commit):
        return None
    has_moved = before.commit not in ("", after.commit)
    was_held = receipt.path in before.holds or receipt.path in before.held_removals
    if not (has_moved or was_held or (old and new)):
        return None
    start = before.commit
    if not has_moved or was_held or (old and old.commit in before.kept):
        start = old.commit if old else ""
    files = [side.committed if side else {} for side in (old, new)]
    if files[0] == files[1]:
        return None
    return _Update((receipt.repository, start, after.commit), paths_of(applied.site.kind, old, new), *files)


def _detailed(site: Site, updates: list[tuple[Event, _Update]]) -> Iterator[Event]:
    """Add commits, size and patch to events of one span."""
    from syncd.store.patches import Sides, patches  # Most passes change nothing.

    repository, start, end = updates[0][1].span
    git_dir = Mirror(site.paths.cache, repository).path
    commits = commits_touching(git_dir, start, end, [update.paths for _, update in updates])
    files = [
        [(path, update.old.get(path), update.new.get(path)) for path in differing(update.old, update.new)]
        for _, update in updates
    ]
    changed = [change for its in files for change in its]
    data = blobs.read(git_dir, list({file.blob for _, old, new in changed for file in (old, new) if file}))
    sides = [
        Sides(path, old, new, data.get(old.blob) if old else None, data.get(new.blob) if new else None)
        for path, old, new in changed
    ]
    made = iter(patches(sides))
    for (event, _), its_commits, its_files in zip(updates, commits, files, strict=True):
        its = sorted((next(made) for _ in its_files), key=lambda patch: not patch.is_code)
        size = Size(len(its), sum(patch.added for patch in its), sum(patch.removed for patch in its))
        key = history.keep_patch(site.paths.state, [patch.text() for patch in its])
        yield replace(event, commits=its_commits, size=size, patch=key)


def _newly_waiting(site: Site, store: StorePlan, now: float) -> list[Event]:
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
