"""Making a commit in a mirror, which may lack files, and pushing it to a followed branch, never by force."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from syncd.actions.publish.draft import Draft, Subject, draft_of
from syncd.content.files import as_committed, differing
from syncd.content.limits import InvalidSkillError
from syncd.content.offers import Offer
from syncd.git import runner
from syncd.git.branch import NO_COMMITS, followed_branch, newest_or_empty
from syncd.git.errors import GitError
from syncd.git.linked import LinkedCommit
from syncd.git.remote import Remote
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan_store import offered_version
from syncd.reconcile.transfers import await_merge
from syncd.sources import catalog
from syncd.sources.fetch import with_remote
from syncd.store.anchoring import anchored
from syncd.util.files import scratch_folder
from syncd.util.problems import SyncdError, UsageError

_TRIES = 5


def _settings(url: str) -> tuple[str, ...]:
    """Git settings that find the person's identity, even under `includeIf "hasconfig:remote.*.url:…"`."""
    # Without useConfigOnly, git makes an address up from the machine's name.
    return ("user.useConfigOnly=true", f"remote.syncd.url={url}")


def with_identity(subject: Subject, send: Callable[[Remote], Draft]) -> Draft:
    """Work on the source's remote, provided that git knows whom to commit as."""
    site, source = subject.site, subject.source
    try:
        for role in ("AUTHOR", "COMMITTER"):
            runner.run(None, "var", f"GIT_{role}_IDENT", settings=_settings(source.address.url))
    except GitError:
        remedy = "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`."
        raise UsageError("no-identity", "Git has no name and address to commit under.", remedy) from None
    return with_remote(site.paths.cache, source, site.config.timeout, send)


def make_commit(remote: Remote, subject: Subject, parent: str, draft: Draft) -> str:
    """Commit a draft on top of `parent`, signed if the person's git config asks for that.

    GitPython's `Commit.create_from_tree` would neither sign nor find an identity as git does.
    """
    from syncd.git.repo import open_repo

    settings = (*_settings(subject.source.address.url), "core.splitIndex=false", "core.sparseCheckout=false")
    message = subject.message.strip() or f"{'Update' if draft.offer else 'Add'} the {draft.name} skill"
    written = {path: content for path, content in draft.changes.items() if content}
    texts = {str(number): content.data for number, content in enumerate(written.values())}
    entries = [f"0 {'0' * len(parent)}\t{path}\0" for path in draft.changes if path not in written]
    try:
        with open_repo(remote.mirror.path, settings) as repo, scratch_folder(texts) as folder:
            git, index = repo.git, {"GIT_INDEX_FILE": f"{folder}/index"}
            names = "".join(f"{folder}/{name}\n" for name in texts)
            blobs = git.hash_object(w=True, no_filters=True, stdin_paths=True, istream=names).split()
            for (path, content), blob in zip(written.items(), blobs, strict=True):
                entries.append(f"{content.mode} {blob}\t{path}\0")
            git.read_tree(parent, env=index)
            git.update_index("-z", "--index-info", istream="".join(entries), env=index)
            commit = git.commit_tree(
                git.write_tree(missing_ok=True, env=index),
                p=None if parent == NO_COMMITS else parent,
                gpg_sign=git.config("commit.gpgSign", type="bool", default="false") == "true",
                istream=f"{message}\n",
                kill_after_timeout=subject.site.config.timeout,
            )
            return str(commit)
    except GitError as error:
        remedy = "Check that `git commit` works for you without a prompt, signing included."
        raise SyncdError("commit", f"Could not make the commit: {error.problem.message}", remedy) from None


class BehindError(Exception):
    """The branch has a version of the skill that a pass has yet to merge."""


def push_draft(subject: Subject, remote: Remote) -> Draft:
    """Push to the followed branch, on top of whatever arrives there meanwhile."""
    source = subject.source
    tip = newest_or_empty(remote, source.ref)
    branch = followed_branch(remote, source.ref, tip)
    for _ in range(_TRIES):
        draft = draft_of(remote, tip, subject)
        is_merged = _is_merged(subject, draft.offer)
        if subject.is_automatic and not (is_merged or subject.dry_run):  # A dry run merged only in the draft.
            raise BehindError
        if subject.dry_run or not draft.changes:
            return replace(draft, branch=branch) if draft.changes else draft
        commit = make_commit(remote, subject, tip, draft)
        offers = catalog.build(LinkedCommit(remote.mirror, source, commit, remote)).offers
        place = draft.offer or draft.receipt
        sent = next((offer for offer in offers if place and offer.path == place.path), None)
        # Nobody reviews this commit, and an invalid skill would take no further edit, not even its repair.
        if sent and sent.fault:
            raise InvalidSkillError(sent.fault)
        try:
            remote.push(commit, branch)
        except GitError as error:
            before, tip = tip, newest_or_empty(remote, source.ref)
            if tip == before:
                remedy = f"Check that your git login may push to {branch}. The edit stays here until it can."
                message = f"Could not push to {branch}: {error.problem.message}"
                raise SyncdError("push", message, remedy) from None
            if not remote.has_in_history(tip, commit):  # Else only the host's answer was lost.
                continue
        with suppress(SyncdError, OSError):  # The next fetch brings the commit in any case.
            _follow(remote, subject, commit, sent if is_merged else None)
        return replace(draft, branch=branch, commit=commit, pushed=True)
    raise SyncdError("busy", f"Others kept pushing to {branch}.", "Try again.")


def _is_merged(subject: Subject, offer: Offer | None) -> bool:
    """Whether the installed skill has all that upstream changed in it."""
    stored = subject.stored
    if not (offer and stored):
        return False
    changed = differing(as_committed(stored.offered, stored.originals), offer.committed)
    return set(changed) <= offer.inner.keys()  # The link to a skill inside it is absent while that is off.


def _follow(remote: Remote, subject: Subject, commit: str, offer: Offer | None) -> None:
    """Make a pushed commit the source's tip, and the base for further edits of the skill."""
    source, site, before = subject.source, subject.site, subject.stored
    if source.pin:
        return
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
