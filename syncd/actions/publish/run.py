"""`syncd publish`: one commit on top of the followed branch, pushed to a new branch or to that one."""

import os
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.configure import ConfigEditor
from syncd.actions.publish import sharing
from syncd.actions.publish.commit import make_commit, pull_request_url, require_identity
from syncd.actions.publish.direct import push_draft
from syncd.actions.publish.draft import Draft, Subject, draft_of, find_subject, left_out_notes
from syncd.actions.publish.sharing import WhyLeftOut
from syncd.config.load import is_ref_name
from syncd.config.model import GitSource, exact_pattern
from syncd.config.paths import Paths
from syncd.content.limits import InvalidSkillError
from syncd.git.errors import GitError
from syncd.git.remote import Remote
from syncd.reconcile.site import store_lock
from syncd.reconcile.transfers import await_merge
from syncd.sources.fetch import source_problem, with_remote
from syncd.store.receipt import Receipt
from syncd.sync import SyncOptions, sync_home
from syncd.util import activity
from syncd.util.cache import digest
from syncd.util.problems import Problem, SyncdError, UsageError

_RESERVED = ("HEAD", "refs", "tags", "heads")  # Git takes `tags/v1` and `refs/tags/v1` for the tag too.


class PublishRequest(Struct, frozen=True):
    skill: str
    to: str = ""
    message: str = ""
    branch: str = ""
    add: tuple[str, ...] = ()
    dry_run: bool = False


class Publication(Struct, frozen=True):
    skill: str
    source: str
    repository: str
    files: list[str] = []  # In the repository. Empty if it has all of this already.
    branch: str = ""
    commit: str = ""
    url: str | None = None  # Where to open the pull request.
    pushed: bool = False
    direct: bool = False  # Whether `branch` is the followed one.
    left_out: dict[str, WhyLeftOut] = {}  # By path within the skill.


def publish(paths: Paths, request: PublishRequest) -> tuple[Publication, list[Problem]]:
    subject = find_subject(paths, request.skill, request.to)
    source = subject.source
    add = sharing.paths_within(subject.folder.path, request.add)
    request = replace(request, add=tuple(add))
    if subject.is_edit and not subject.folder.edits and not add:
        return Publication(subject.folder.name, source.name, source.repository), []
    require_identity(source.address.url)
    activity.note(f"Publishing to {source.name}")
    try:
        publication, draft = with_remote(
            paths.cache, source, subject.site.config.timeout, lambda remote: _send(remote, subject, request)
        )
    except InvalidSkillError as error:
        message = f"{subject.folder.name} is invalid: {error}."
        raise UsageError("invalid", message, "Correct it, then publish again.") from None
    except UsageError:
        raise
    except SyncdError as error:
        problem = source_problem(source, error.problem)
        raise SyncdError(problem.code, problem.message, problem.remedy) from None
    if draft.receipt and not request.dry_run:
        _follow_once_merged(subject, draft.receipt)
    problems = left_out_notes(publication.left_out)
    if publication.direct and publication.pushed:
        problems += [
            problem
            for problem in sync_home(paths, SyncOptions(fetch="missing")).problems
            if problem.skill == subject.folder.name
        ]
    return publication, problems


def _check_branch(name: str, refs: dict[str, str]) -> None:
    if f"refs/tags/{name}" in refs:
        message = f"`{name}` is a tag, and a branch of that name would stop whoever follows it."
        raise UsageError("bad-branch", message, "Name another branch.")
    if f"refs/heads/{name}" in refs or not is_ref_name(name) or name.split("/")[0] in _RESERVED:
        raise UsageError("bad-branch", f"`{name}` exists already, or is no branch name.", "Name a new one.")


def _publication(source: GitSource, draft: Draft) -> Publication:
    return Publication(
        draft.name, source.name, source.repository, sorted(draft.changes), left_out=draft.left_out
    )


def _send(remote: Remote, subject: Subject, request: PublishRequest) -> tuple[Publication, Draft]:
    source = subject.source
    if source.push and not request.branch:
        branch, draft, commit = push_draft(
            remote, subject, request.add, request.message, dry_run=request.dry_run
        )
        publication = replace(
            _publication(source, draft), branch=branch if draft.changes else "", direct=True
        )
        return replace(publication, commit=commit, pushed=bool(commit)), draft
    refs = remote.refs("--heads", "--tags")
    # A tag or a pinned commit takes no pull request, so then the change is for the default branch.
    base = source.ref.removeprefix("refs/heads/")
    base = base if f"refs/heads/{base}" in refs else ""
    if request.branch:
        _check_branch(request.branch, refs)
    tip = remote.newest(f"refs/heads/{base}" if base else "")
    draft = draft_of(remote, tip, subject, request.add)
    publication = _publication(source, draft)
    if not draft.changes:
        return publication, draft

    # Named by its content, so that publishing twice makes one branch and never moves it.
    branch = request.branch or f"syncd/{draft.name}-{digest(base, sorted(draft.changes.items()))[:7]}"
    publication = replace(publication, branch=branch, url=pull_request_url(source.address, branch, base))
    if request.dry_run or f"refs/heads/{branch}" in refs:
        return replace(publication, commit=refs.get(f"refs/heads/{branch}", "")), draft
    commit = make_commit(remote, subject, tip, draft.changes, request.message.strip() or draft.message)
    try:
        remote.push(commit, branch)
    except GitError as error:
        remedy = (
            "Check that your git login may create branches there. If they need another name, give --branch."
        )
        raise SyncdError("push", f"Could not push {branch}: {error.problem.message}", remedy) from None
    return replace(publication, commit=commit, pushed=True), draft


def _follow_once_merged(subject: Subject, receipt: Receipt) -> None:
    site, source, folder, path = subject.site, subject.source, subject.folder, receipt.path
    if site.project or folder.receipt or folder.path != f"{site.store.live}/{folder.name}":
        return

    def include(document: Any) -> None:
        # By path: a name that the source lacks would draw a warning until the merge.
        if patterns := document.get("sources", {}).get(source.table, {}).get("include"):
            patterns.append(exact_pattern(path))

    with store_lock(site.store.work):
        await_merge(site.store, receipt)
        if source.scope != "managed" and not source.selection.takes(os.path.basename(path), path):
            ConfigEditor(site.paths).write(include)
