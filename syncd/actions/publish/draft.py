"""Which folder is published, and what that would change in its repository."""

import os
import shlex
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.configure import find_source
from syncd.actions.publish import content, sharing
from syncd.actions.publish.content import Changes
from syncd.actions.publish.sharing import WhyLeftOut
from syncd.actions.settle import copies_of, has_edits
from syncd.config.model import GitSource
from syncd.config.paths import Paths
from syncd.content import frontmatter
from syncd.content.files import SKILL_MD, join
from syncd.content.naming import skill_name
from syncd.content.offers import Catalog, Offer
from syncd.git.linked import LinkedCommit
from syncd.git.remote import Remote
from syncd.git.tree import Commit
from syncd.kinds.skill.contents import rules_above
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan
from syncd.reconcile.plan_store import offered_version
from syncd.reconcile.site import Site
from syncd.sources import catalog
from syncd.store.clashes import CONFLICT_MARKER
from syncd.store.folder import Folder
from syncd.store.merge import merge
from syncd.store.receipt import Receipt
from syncd.store.scan import Scanner
from syncd.store.version import Version, committed_blobs
from syncd.util.files import read_bytes
from syncd.util.problems import Problem, SyncdError, UsageError
from syncd.util.text import some
from syncd.workspace import candidates_named, of_skills, plans_here, unknown_skill

_LEFT_OUT = {
    WhyLeftOut.IGNORED: "Left out, as ignored",
    WhyLeftOut.NAME: "Left out, as private by name",
    WhyLeftOut.MODE: "Left out, as only you may read them",
    WhyLeftOut.KEY: "Left out, for holding a key",
    WhyLeftOut.KEY_LINES: "Left out the changed lines that hold a key, and those that adjoin them, in",
    WhyLeftOut.UNUSED: "Left out, as your changes do not name them",
}


class Subject(Struct, frozen=True):
    site: Site  # The one that has the source.
    source: GitSource
    folder: Folder
    is_edit: bool  # Of the source's own skill. Otherwise the skill is new to it.
    stored: Receipt | None = None  # For an edit: the store's, even if `folder` is an agent's copy.
    adds_and_removes: bool = True  # False: it changes only files that both sides have.
    add: Collection[str] = ()  # Files to send that would be left out.
    message: str = ""  # For the commit, in place of the usual one.
    dry_run: bool = False


def find_subject(paths: Paths, word: str, to: str) -> Subject:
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
        edited = edited_folder(plan, candidate, candidate.folder)
        return Subject(plan.site, candidate.source, edited, is_edit=True, stored=candidate.receipt)
    if not candidate.folder.is_skill:
        raise UsageError("invalid", f"{candidate.folder.path} is no skill.", "Give it a SKILL.md.")
    return Subject(site, source, candidate.folder, is_edit=False)


def edited_folder(plan: Plan, candidate: Candidate, stored: Folder) -> Folder:
    """The store's folder, unless the edit was made to an agent's copy."""
    edited = [folder for folder in (stored, *copies_of(plan, candidate)) if folder.edits]
    if any(folder.files != edited[0].files for folder in edited):
        message = f"{candidate.name} has different edits in {some(folder.path for folder in edited)}."
        raise UsageError("copies-differ", message, "Make them the same, then publish again.")
    return edited[0] if edited else stored


def _not_installed(word: str, plans: list[Plan]) -> UsageError:
    word = os.path.normpath(word)
    for agent_folder in plans[0].found.agent_folders:
        if word in agent_folder.others and not os.path.islink(path := agent_folder.others[word].path):
            remedy = f"Run `syncd adopt {shlex.quote(word)}` first."
            return UsageError("not-adopted", f"{path} is not in the store.", remedy)
    return unknown_skill(word, plans)


class Draft(Struct, frozen=True):
    name: str
    changes: Changes
    left_out: dict[str, WhyLeftOut]
    receipt: Receipt | None = None  # For a new skill, which gets it once it is merged.
    offer: Offer | None = None  # For an edit: what it changes.
    unsent: list[str] = []  # The files that only `adds_and_removes` would add or remove.
    branch: str = ""  # Where it goes.
    commit: str = ""  # Once the branch has it.
    pushed: bool = False  # Just now.
    url: str | None = None  # Where to open the pull request.


def draft_of(remote: Remote, tip: str, subject: Subject) -> Draft:
    """What publishing would change in the commit `tip`."""
    mirror, source = remote.mirror, subject.source
    offered = catalog.cached(mirror, source, tip) or catalog.build(LinkedCommit(mirror, source, tip, remote))
    tree = Commit(mirror.path, tip, remote.blobs)
    draft = (
        _of_edit(remote, tree, offered, subject) if subject.is_edit else _of_new_skill(tree, offered, subject)
    )
    content.refuse_linked(offered, draft.changes)
    return replace(draft, left_out=dict(sorted(draft.left_out.items())))


def left_out_notes(left_out: dict[str, WhyLeftOut]) -> list[Problem]:
    return [
        Problem("left-out", f"{opening}: {some(paths, 20)}.", "`--add PATH` sends one anyway.", "note")
        for reason, opening in _LEFT_OUT.items()
        if (paths := [path for path in left_out if left_out[path] is reason])
    ]


def _of_edit(remote: Remote, tree: Commit, offered: Catalog, subject: Subject) -> Draft:
    folder, receipt, site = subject.folder, subject.folder.receipt, subject.site
    assert receipt
    offers = [offer for offer in offered.offers if offer.path == receipt.path] or [
        offer for offer in offered.offers if offer.name == folder.name
    ]
    if not offers or offers[0].fault:
        message = (
            f"{folder.name} is gone from its branch, or invalid there, so the edit has nothing to change."
        )
        raise SyncdError("no-such-skill", message, "Ask the repository's owner about it.")
    offer = offers[0]
    upstream = Candidate(offer.name, subject.source, offer, commit=offered.commit)
    theirs = offered_version(site, upstream, remote.mirror.path)
    merged = merge(folder, theirs, site.paths.cache)
    if merged.lost_bases:
        old = Commit(remote.mirror.path, remote.commit(receipt.commit or subject.source.pin), remote.blobs)
        old.require(committed_blobs(receipt, merged.lost_bases))
        merged = merge(folder, theirs, site.paths.cache)
    if merged.conflicts:
        message = f"Your edit of {folder.name} and upstream's change do not merge ({some(merged.conflicts)})."
        remedy = f"Run `syncd sync` and `syncd diff {folder.name}`, settle the conflict, then publish again."
        raise SyncdError("conflict", message, remedy)
    # The scan adds what a merge passes over: ignored files, and the hashes of large ones.
    on_disk = Scanner().scan(folder.path, subject.add).files
    added = {path: on_disk[path] for path in on_disk.keys() - receipt.files.keys() - offer.files.keys()}
    mine = merged.version.files | added
    ignored = content.ignored(tree, offer.path, folder.path, mine.keys() - offer.files.keys())
    shared = sharing.select(
        folder.path, mine, ignored=ignored, add=subject.add, upstream=theirs, merged=merged.version.inline
    )
    if text := shared.files.get(SKILL_MD):
        frontmatter.parse(text.data)  # Raises for one that is empty, as in the middle of a save.
    if not subject.adds_and_removes:
        _refuse_markers(folder.name, shared, theirs)
    unsent = [path for path, sent in shared.files.items() if not (sent and path in offer.files)]
    unsent = [] if subject.adds_and_removes else sorted(unsent)
    changes = content.of_edit(
        tree, offer, {path: sent for path, sent in shared.files.items() if path not in unsent}, receipt.anchor
    )
    return Draft(offer.name, changes, shared.left_out, offer=offer, unsent=unsent)


def _refuse_markers(name: str, shared: sharing.Shared, upstream: Version) -> None:
    marked = [path for path, sent in shared.files.items() if sent and CONFLICT_MARKER.search(sent.data)]
    before = upstream.read(upstream.files.keys() & marked)
    if new := [path for path, data in before.items() if not CONFLICT_MARKER.search(data)]:
        remedy = f"Settle them. If they are an example, `syncd publish {shlex.quote(name)}` sends them."
        raise SyncdError("conflict-markers", f"There are conflict markers in {some(new)}.", remedy)


def _of_new_skill(tree: Commit, offered: Catalog, subject: Subject) -> Draft:
    folder, source = subject.folder, subject.source
    files = Scanner().scan(folder.path, subject.add).files
    document = frontmatter.parse(read_bytes(f"{folder.path}/{SKILL_MD}"))
    name = skill_name(document.text("name")) or skill_name(folder.name) or "unnamed"
    root = content.place_for(tree, source, offered, name)
    ignored = content.ignored(tree, root, folder.path, files)
    shared = sharing.select(folder.path, files, ignored=ignored, add=subject.add)
    if SKILL_MD in shared.left_out:
        remedy = f"Take the key out. If it is no secret, give `--add {SKILL_MD}`."
        raise UsageError("private", f"{folder.path}/{SKILL_MD} holds a key, so nothing was sent.", remedy)
    contents = {path: sent for path, sent in shared.files.items() if sent}
    files = {path: file for path, file in files.items() if path in contents}
    changes: Changes = {join(root, path): sent for path, sent in contents.items()}
    receipt = Receipt(
        name=folder.name,
        source=source.name,
        repository=source.repository,
        path=root,
        files=files,
        ignores=rules_above(tree, root),
    )
    return Draft(name, changes, shared.left_out, receipt)
