"""Committing to the followed branch of a person's own repository, never by force."""

from contextlib import suppress

from msgspec.structs import replace

from syncd.actions.publish.commit import make_commit
from syncd.actions.publish.draft import Draft, Subject, draft_of
from syncd.content.files import as_committed, differing
from syncd.content.limits import InvalidSkillError
from syncd.content.offers import Offer
from syncd.git.branch import followed_branch, newest_or_empty
from syncd.git.errors import GitError
from syncd.git.linked import LinkedCommit
from syncd.git.remote import Remote
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan_store import offered_version
from syncd.reconcile.transfers import await_merge
from syncd.sources import catalog
from syncd.store.anchoring import anchored
from syncd.util.problems import SyncdError

_TRIES = 5


class BehindError(Exception):
    """The branch has a version of the skill that a pass has yet to merge."""


def push_draft(subject: Subject, remote: Remote) -> Draft:
    """Push on top of whatever arrives meanwhile."""
    source = subject.source
    tip = newest_or_empty(remote, source.ref)
    branch = followed_branch(remote, source.ref, tip)
    for _ in range(_TRIES):
        draft = draft_of(remote, tip, subject)
        is_merged = _is_merged(subject, draft.offer)
        if not (is_merged or subject.adds_and_removes):
            raise BehindError
        if subject.dry_run or not draft.changes:
            return replace(draft, branch=branch) if draft.changes else draft
        commit = make_commit(remote, subject, tip, draft)
        _refuse_invalid(remote, subject, draft, commit)
        try:
            remote.push(commit, branch)
        except GitError as error:
            before, tip = tip, newest_or_empty(remote, source.ref)
            if tip == before:
                remedy = f"Check that your git login may push to {branch}. The edit stays here until it can."
                raise SyncdError(
                    "push", f"Could not push to {branch}: {error.problem.message}", remedy
                ) from None
            if not remote.has_in_history(tip, commit):  # Else only the host's answer was lost.
                continue
        with suppress(SyncdError, OSError):  # The next fetch brings the commit in any case.
            _follow(remote, subject, commit, draft.offer if is_merged else None)
        return replace(draft, branch=branch, commit=commit, pushed=True)
    raise SyncdError("busy", f"Others kept pushing to {branch}.", "Try again.")


def _refuse_invalid(remote: Remote, subject: Subject, draft: Draft, commit: str) -> None:
    """Nobody reviews this commit, and an invalid skill would take no further edit, not even its repair."""
    place = draft.offer or draft.receipt
    for offer in catalog.build(LinkedCommit(remote.mirror, subject.source, commit, remote)).offers:
        if place and offer.path == place.path and offer.fault:
            raise InvalidSkillError(offer.fault)


def _is_merged(subject: Subject, offer: Offer | None) -> bool:
    """Whether the installed skill has all that upstream changed in it."""
    stored = subject.stored
    if not (offer and stored):
        return False
    # The link to a skill inside it is absent while that one is off.
    return (
        set(differing(as_committed(stored.offered, stored.originals), offer.committed)) <= offer.inner.keys()
    )


def _follow(remote: Remote, subject: Subject, commit: str, edited: Offer | None) -> None:
    """Make a pushed commit the source's tip, and the base for further edits of the skill."""
    source, site, before = subject.source, subject.site, subject.stored
    if source.pin:
        return
    offers = catalog.build(LinkedCommit(remote.mirror, source, commit, remote)).offers
    offer = next(
        (offer for offer in offers if edited and offer.path == edited.path and not offer.fault), None
    )
    if offer and before and subject.folder.receipt == before:
        sent = offered_version(site, Candidate(before.name, source, offer, commit=commit), remote.mirror.path)
        if before.anchor:
            sent = anchored(sent, before.anchor, site.paths.home)
        # A file that the edit newly needs is not here yet, and must not pass for a deleted one.
        here = before.files.keys() | subject.folder.files.keys()
        files = {path: file for path, file in sent.files.items() if path in here}
        originals = {path: file for path, file in sent.receipt.originals.items() if path in here}
        await_merge(site.store, replace(sent.receipt, files=files, originals=originals), before)
    remote.mirror.move_tip(source.revision, commit)
