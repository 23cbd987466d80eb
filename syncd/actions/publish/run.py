"""`syncd publish`: one commit on top of the followed branch, pushed to a new branch or to that one."""

import os
import shlex
from collections.abc import Collection
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.configure import ConfigEditor, find_source
from syncd.actions.publish import sharing
from syncd.actions.publish.commit import make_commit, push_draft, with_identity
from syncd.actions.publish.draft import Draft, Subject, draft_of, how_to_take, subject_of_edit
from syncd.actions.publish.sharing import WhyLeftOut
from syncd.actions.settle import has_edits
from syncd.config.address import Address
from syncd.config.load import is_ref_name
from syncd.config.model import GitSource, exact_pattern
from syncd.config.paths import Paths
from syncd.content.limits import InvalidSkillError
from syncd.git.errors import GitError
from syncd.git.remote import Remote
from syncd.reconcile.plan import Plan
from syncd.reconcile.site import store_lock
from syncd.reconcile.transfers import await_merge
from syncd.sources.fetch import source_problem
from syncd.store.receipt import Receipt
from syncd.sync import SyncOptions, sync_home
from syncd.util import activity
from syncd.util.cache import digest
from syncd.util.problems import Problem, SyncdError, UsageError
from syncd.util.text import some
from syncd.workspace import candidates_named, of_skills, plans_here, unknown_skill

_RESERVED = ("HEAD", "refs", "tags", "heads")  # Git takes `tags/v1` and `refs/tags/v1` for the tag too.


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


def publish(
    paths: Paths, skill: str, *, to: str, message: str, branch: str, add: Collection[str], dry_run: bool
) -> tuple[Publication, list[Problem]]:
    """Commit a skill or its edits, and push that to a source."""
    subject = _find_subject(paths, skill, to)
    source, add = subject.source, sharing.paths_within(subject.folder.path, add)
    subject = replace(subject, add=add, message=message, dry_run=dry_run)
    if subject.stored and not subject.folder.edits and not add:
        return Publication(subject.folder.name, source.name, source.repository), []
    activity.note(f"Publishing to {source.name}")
    direct = source.push and not branch
    send = partial(push_draft, subject) if direct else partial(_propose, subject, branch)
    try:
        draft = with_identity(subject, send)
    except InvalidSkillError as error:
        cause = f"{subject.folder.name} is invalid: {error}."
        raise UsageError("invalid", cause, "Correct it, then publish again.") from None
    except UsageError:
        raise
    except SyncdError as error:
        problem = source_problem(source, error.problem)
        raise SyncdError(problem.code, problem.message, problem.remedy) from None
    problems = sharing.left_out_notes(draft.left_out)
    if draft.receipt:
        problems += _follow_once_merged(subject, draft.receipt)
    if draft.lacks:
        cause = (
            f"In {source.name}, {draft.name} lacks what it needs outside its folder: {some(draft.lacks, 20)}."
        )
        remedy = "Add those to the repository too. `syncd publish` sends a skill."
        problems.append(Problem("lacks", cause, remedy))
    if direct and draft.pushed:
        synced = sync_home(paths, SyncOptions(fetch="missing"))
        problems += [problem for problem in synced.problems if problem.skill == subject.folder.name]
    sent = (sorted(draft.changes), draft.branch, draft.commit, draft.url, draft.pushed)
    return Publication(draft.name, source.name, source.repository, *sent, direct, draft.left_out), problems


def _find_subject(paths: Paths, word: str, to: str) -> Subject:
    plans = of_skills(plans_here(paths))
    named = [
        (plan, match) for plan in reversed(plans) for match in candidates_named(plan, word) if match.folder
    ]
    if not named:
        raise _not_installed(word, plans)
    plan, candidate = max(named, key=lambda pair: (pair[1].is_live, has_edits(*pair)))
    assert candidate.folder
    if candidate.offer and candidate.offer.is_command:
        message = f"{candidate.name} is made of a command, and only skills can be published."
        raise UsageError("invalid", message, f"Change {candidate.offer.path} in its repository.")
    site, source = plan.site, candidate.source
    if to:
        site = next(
            (other.site for other in reversed(plans) if to in other.site.config.sources), plans[0].site
        )
        source = find_source(site.config, to)
    elif source is None and len(own := plans[0].site.config.pushed_sources) == 1:
        site, source = plans[0].site, next(iter(own.values()))
    if not isinstance(source, GitSource):
        known = [name for other in plans for name in other.site.config.git_sources]
        cause = f"{source.name} is a local folder" if source else f"{candidate.name} is your own skill"
        remedy = f"Name one with --to: {some(known, 20)}." if known else "Subscribe to one first."
        raise UsageError("no-target", f"There is no repository to publish to: {cause}.", remedy)
    if isinstance(candidate.source, GitSource) and candidate.source.repository == source.repository:
        return subject_of_edit(plan, candidate)
    if not candidate.folder.is_skill:
        raise UsageError("invalid", f"{candidate.folder.path} is no skill.", "Give it a SKILL.md.")
    return Subject(site, source, candidate.folder, origin=candidate.offer)


def _not_installed(word: str, plans: list[Plan]) -> UsageError:
    word = os.path.normpath(word)
    for agent_folder in plans[0].found.agent_folders:
        if word in agent_folder.others and not os.path.islink(path := agent_folder.others[word].path):
            remedy = f"Run `syncd adopt {shlex.quote(word)}` first."
            return UsageError("not-adopted", f"{path} is not in the store.", remedy)
    return unknown_skill(word, plans)


def _check_branch(name: str, refs: dict[str, str]) -> None:
    if f"refs/tags/{name}" in refs:
        message = f"`{name}` is a tag, and a branch of that name would stop whoever follows it."
        raise UsageError("bad-branch", message, "Name another branch.")
    if f"refs/heads/{name}" in refs or not is_ref_name(name) or name.split("/")[0] in _RESERVED:
        raise UsageError("bad-branch", f"`{name}` exists already, or is no branch name.", "Name a new one.")


def _propose(subject: Subject, branch: str, remote: Remote) -> Draft:
    """Push to a new branch, for a pull request."""
    source = subject.source
    refs = remote.refs("--heads", "--tags")
    # A tag or a pinned commit takes no pull request, so then the change is for the default branch.
    base = source.ref.removeprefix("refs/heads/")
    base = base if f"refs/heads/{base}" in refs else ""
    if branch:
        _check_branch(branch, refs)
    tip = remote.newest(f"refs/heads/{base}" if base else "")
    draft = draft_of(remote, tip, subject)
    if not draft.changes:
        return draft

    # Named by its content, so that publishing twice makes one branch and never moves it.
    branch = branch or f"syncd/{draft.name}-{digest(base, sorted(draft.changes.items()))[:7]}"
    draft = replace(draft, branch=branch, url=pull_request_url(source.address, branch, base))
    if subject.dry_run or f"refs/heads/{branch}" in refs:
        return replace(draft, commit=refs.get(f"refs/heads/{branch}", ""))
    commit = make_commit(remote, subject, tip, draft)
    try:
        remote.push(commit, branch)
    except GitError as error:
        remedy = (
            "Check that your git login may create branches there. If they need another name, give --branch."
        )
        raise SyncdError("push", f"Could not push {branch}: {error.problem.message}", remedy) from None
    return replace(draft, commit=commit, pushed=True)


def _follow_once_merged(subject: Subject, receipt: Receipt) -> list[Problem]:
    """Have the person's folder become the source's skill when it arrives there, or say what stops that."""
    site, source, folder, path = subject.site, subject.source, subject.folder, receipt.path
    name = os.path.basename(path)
    is_own = not (site.project or folder.receipt) and folder.path == f"{site.store.live}/{folder.name}"
    gets_included = is_own and source.scope != "managed"

    def include(document: Any) -> None:
        # By path: a name that the source lacks would draw a warning until the merge.
        if patterns := document.get("sources", {}).get(source.table, {}).get("include"):
            patterns.append(exact_pattern(path))

    if is_own and not subject.dry_run:
        with store_lock(site.store.work):
            await_merge(site.store, receipt)
            if gets_included and not source.selection.takes(name, path):
                ConfigEditor(site.paths).write(include)
    if not (change := how_to_take(subject, name, path, gets_included=gets_included)):
        return []
    message = f"Source {source.name} leaves {name} out here, so yours will not follow it."
    return [Problem("passed-over", message, f"To have it installed, {change}.")]


def pull_request_url(address: Address, branch: str, base: str) -> str | None:
    """The page that opens a pull request, if the host is known. An empty `base` is the default branch."""
    host, _, path = address.repository.partition("/")  # This spelling never holds credentials.
    scheme = address.url.partition("://")[0]
    if scheme not in ("http", "https"):  # An SSH account and port say nothing of the web site.
        scheme, host = "https", host.rpartition("@")[2].partition(":")[0]
    site, head, into = f"{scheme}://{host}/{quote(path)}", quote(branch), quote(base)
    if "github" in host:
        return f"{site}/compare/{into}...{head}?expand=1" if base else f"{site}/pull/new/{head}"
    if "gitlab" in host:
        target = f"&merge_request%5Btarget_branch%5D={into}" if base else ""
        return f"{site}/-/merge_requests/new?merge_request%5Bsource_branch%5D={head}{target}"
    if host == "bitbucket.org":
        return f"{site}/pull-requests/new?source={head}" + (f"&dest={into}" if base else "")
    if any(word in host for word in ("codeberg", "gitea", "forgejo")):
        return f"{site}/compare/{into}...{head}" if base else f"{site}/compare/{head}"
    return None
