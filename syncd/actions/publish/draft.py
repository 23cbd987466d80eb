"""What publishing a folder would change in its repository: the person's bytes, and none of syncd's."""

import os
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.publish import sharing
from syncd.actions.publish.sharing import Content, WhyLeftOut
from syncd.actions.settle import copies_of
from syncd.config.model import GitSource, exact_pattern
from syncd.content import frontmatter
from syncd.content.files import (
    LINK,
    OPENAI_YAML,
    SKILL_MD,
    File,
    Files,
    blob_id,
    inlined,
    is_markdown,
    join,
    parents,
)
from syncd.content.ignoring import Ignoring, patterns_of
from syncd.content.naming import skill_name
from syncd.content.needs import SKILL_FOLDER, Rewrite
from syncd.content.offers import Catalog, Offer
from syncd.content.rewriting import unrewrite, with_rewrites, without_rewrites
from syncd.git import runner
from syncd.git.linked import LinkedCommit
from syncd.git.remote import Remote
from syncd.git.tree import Commit
from syncd.kinds.skill import adapt
from syncd.kinds.skill.contents import rules_above
from syncd.projects.manifest import MANIFEST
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
from syncd.store.version import Version, committed_blobs, read_base
from syncd.util.files import read_bytes
from syncd.util.problems import SyncdError, UsageError
from syncd.util.text import one_line, redact, some

_POLICY_LINE = re.compile(rb"(?m)^[ \t]+allow_implicit_invocation[ \t]*:.*\n?")
_EMPTY_POLICY = re.compile(rb"(?m)^policy:[ \t]*\r?\n(?![ \t]+\S)")


Changes = dict[str, Content | None]  # By path in the repository. None removes the file.


class Subject(Struct, frozen=True):
    """A folder to publish, and how."""

    site: Site  # The one that has the source.
    source: GitSource
    folder: Folder
    stored: Receipt | None = None  # The store's, even for an agent's copy. None: it is new to the source.
    origin: Offer | None = None  # For a new skill that another source installed: that one's offer.
    is_automatic: bool = False  # Nobody asked, so it changes only the files that both sides have.
    add: Collection[str] = ()  # Files to send that would be left out.
    message: str = ""  # For the commit, in place of the usual one.
    dry_run: bool = False


def subject_of_edit(plan: Plan, candidate: Candidate) -> Subject:
    """An edit of a source's skill. It is in the store's folder, unless it was made to an agent's copy."""
    source, stored = candidate.source, candidate.folder
    assert stored and isinstance(source, GitSource)
    edited = [folder for folder in (stored, *copies_of(plan, candidate)) if folder.edits]
    if any(folder.files != edited[0].files for folder in edited):
        message = f"{candidate.name} has different edits in {some(folder.path for folder in edited)}."
        raise UsageError("copies-differ", message, "Make them the same, then publish again.")
    return Subject(plan.site, source, edited[0] if edited else stored, stored.receipt)


class Draft(Struct, frozen=True):
    """The changes to send, and what has become of them."""

    name: str
    changes: Changes
    left_out: dict[str, WhyLeftOut]
    receipt: Receipt | None = None  # For a new skill, which gets it once it is merged.
    offer: Offer | None = None  # For an edit: what it changes.
    unsent: list[str] = []  # The files that an automatic push does not add or remove.
    lacks: list[str] = []  # What a new skill needs outside its folder, and its new source does not have.
    branch: str = ""  # Where it goes.
    commit: str = ""  # Once the branch has it.
    pushed: bool = False  # Just now.
    url: str | None = None  # Where to open the pull request.


def draft_of(remote: Remote, tip: str, subject: Subject) -> Draft:
    """What publishing would change in the commit `tip`."""
    mirror, source = remote.mirror, subject.source
    offered = catalog.cached(mirror, source, tip) or catalog.build(LinkedCommit(mirror, source, tip, remote))
    tree = Commit(mirror.path, tip, remote.blobs)
    if subject.stored:
        draft = _of_edit(remote, tree, offered, subject)
    else:
        draft = _of_new_skill(tree, offered, subject)
    for folder, link in offered.linked.items():  # A submodule, or a plugin's own repository.
        if any(path.startswith(f"{folder}/") for path in draft.changes):
            message = f"The changed files belong to another repository, {one_line(redact(link.url))}."
            raise UsageError("no-target", message, "Make the change there. `syncd diff` prints it.")
    return replace(draft, left_out=dict(sorted(draft.left_out.items())))


def _of_edit(remote: Remote, tree: Commit, offered: Catalog, subject: Subject) -> Draft:
    folder, receipt, site = subject.folder, subject.folder.receipt, subject.site
    assert receipt
    at_its_path = (offer for offer in offered.offers if offer.path == folder.identity[1])
    of_its_name = (offer for offer in offered.offers if offer.name == folder.name)
    offer = next(at_its_path, None) or next(of_its_name, None)
    if offer is None or offer.fault:
        cause = f"{folder.name} is gone from its branch, or invalid there"
        remedy = "Ask the repository's owner about it."
        raise SyncdError("no-such-skill", f"{cause}, so the edit has nothing to change.", remedy)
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
    ignored = _ignored(tree, offer.path, folder.path, mine.keys() - offer.files.keys())
    shared = sharing.select(
        folder.path, mine, ignored=ignored, add=subject.add, upstream=theirs, merged=merged.version.inline
    )
    if text := shared.files.get(SKILL_MD):
        frontmatter.parse(text.data)  # Raises for one that is empty, as in the middle of a save.
    unsent = []
    if subject.is_automatic:
        _refuse_markers(folder.name, shared, theirs)
        unsent = sorted(path for path, sent in shared.files.items() if not (sent and path in offer.files))
        shared.files = {path: sent for path, sent in shared.files.items() if path not in unsent}
    sharing.withhold_stray_links(folder.path, shared, offer.own_files)
    changes = _in_repository(tree, offer, shared.files, receipt.anchor)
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
    inline: dict[str, bytes] = {}
    texts = _without_adaptations(folder, files, subject.site.paths.cache)
    for path, data in texts.items():
        if data:
            files[path] = inlined(inline, files[path].mode, data)
        elif path == OPENAI_YAML:  # All of it was generated.
            del files[path]
    document = frontmatter.parse(texts.get(SKILL_MD) or read_bytes(f"{folder.path}/{SKILL_MD}"))
    spellings = document.text("name"), os.path.basename(folder.identity[1]), folder.name
    name = next(filter(None, map(skill_name, spellings)), "unnamed")
    root = _place_for(tree, subject, offered, name)
    ignored = _ignored(tree, root, folder.path, files)
    shared = sharing.select(folder.path, files, ignored=ignored, add=subject.add, merged=inline)
    sharing.withhold_stray_links(folder.path, shared)
    if shared.left_out.get(SKILL_MD) is WhyLeftOut.LINK:
        message = f"{folder.path}/{SKILL_MD} is a link that would not work elsewhere, so nothing was sent."
        raise UsageError("invalid", message, sharing.COPY_IT)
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
    lacks = _lacks(subject.origin, offered) if subject.origin else []
    return Draft(name, changes, shared.left_out, receipt, lacks=lacks)


def _without_adaptations(folder: Folder, files: Files, cache_folder: str) -> dict[str, bytes]:
    """The texts that installing changed, by path, with the person's edits and nothing else of this home.

    The copies of what the skill needs go along with it, so the paths to them stay rewritten.
    """
    receipt = folder.receipt
    if receipt is None:
        return {}
    paths = [path for path, file in files.items() if file.mode != LINK]
    changed = receipt.originals.keys() & paths
    installed = read_base(receipt, changed, cache_folder)
    as_committed = replace(receipt, files=receipt.committed, originals={}, rewrites={})
    committed = read_base(as_committed, changed & as_committed.files.keys(), cache_folder)
    if lost := changed - installed.keys():
        message = f"The cache lacks {some(sorted(lost))} of {folder.name} as {receipt.source} has it."
        raise SyncdError("not-fetched", message, "Run `syncd sync`, then publish again.")
    texts = {}
    for path in changed.union(filter(is_markdown, paths) if receipt.anchor else ()):
        data = read_bytes(f"{folder.path}/{path}")
        if path in changed:
            rewrites = receipt.rewrites.get(path, ())
            plain = unrewrite(installed[path], rewrites) or installed[path]
            data = _unadapted(path, data, committed.get(path, b""), installed[path], rewrites)
            data = with_rewrites(data, plain, _portable_rewrites(receipt, path)) if rewrites else data
        texts[path] = _unanchored(data, receipt.anchor)
    return texts


def _portable_rewrites(receipt: Receipt, path: str) -> list[Rewrite]:
    """A file's rewrites as they were before the skill's folder was spelled out."""
    installed = receipt.rewrites[path]
    offered = receipt.portable[path].rewrites if path in receipt.portable else installed
    # Renaming a held skill shifts only the installed ones.
    offsets = (each.offset for each in installed if each.old)
    return [replace(each, offset=next(offsets)) if each.old else each for each in offered]


def _lacks(origin: Offer, offered: Catalog) -> list[str]:
    """What a skill needs outside its folder and would not find in a catalog, by its path upstream."""
    names = {offer.name for offer in offered.offers} | {*offered.passed_over.values()}
    needs = origin.needs
    beside = [path for path, name in (needs.skills | needs.companions).items() if name not in names]
    return sorted({*beside, *origin.mentions.subagents, *(lack.path for lack in needs.lacks)})


def _place_for(tree: Commit, subject: Subject, catalog: Catalog, name: str) -> str:
    """The path for a new skill: beside most of the repository's skills."""
    source = subject.source
    names = catalog.passed_over | {
        offer.path: offer.name for offer in catalog.offers if not offer.is_companion
    }
    if source.selection.path in names:
        message = f"Source {source.name} is a single skill, so another would become a part of it."
        raise UsageError("single-skill", message, "Name another source with --to.")
    usual = Counter(posixpath.dirname(path) for path in names).most_common(1)
    root = join(usual[0][0] if usual else source.selection.path or "skills", name)
    if name in names.values() or root in tree.files or tree.is_folder(root):
        remedy = f"Give yours another `name` in its {SKILL_MD}."
        path = next((path for path in names if names[path] == name), None)
        if path is not None and not subject.folder.receipt:
            first = how_to_take(subject, name, path)
            remedy += f" If it is the same skill, {first and f'{first}, then '}run `syncd sync`."
            remedy += f" If yours is still `local` then, `syncd adopt {name}` makes it an edit to publish."
        raise UsageError("name-taken", f"Source {source.name} has a {name} already.", remedy)
    return root


def how_to_take(subject: Subject, name: str, path: str, *, gets_included: bool = False) -> str:
    """What has to change in the config for a source to install a skill of its branch. Empty if nothing."""
    site, source, steps = subject.site, subject.source, []
    if not source.selection.allows(name, path):
        steps.append(f"take {name} out of `exclude`")
    if not gets_included and not replace(source.selection, exclude=()).takes(name, path):
        steps.append(f'add "{exact_pattern(path)}" to `include`')
    if source.pin and not site.project:  # A project's pin is its lock.
        steps.append("see that `pin` is a commit that has it")
    if not steps:
        return ""
    if source.scope == "managed":
        return f"ask your administrator to {' and '.join(steps)} in {site.paths.managed_config}"
    return f"{' and '.join(steps)} in {f'{site.project}/{MANIFEST}' if site.project else site.paths.config}"


def _ignored(tree: Commit, root: str, folder: str, added: Iterable[str]) -> set[str]:
    """Those of the files added to the skill at `root` that `git add` would skip."""
    rules = (rules_above(tree, root), {"": _global_excludes()})
    ignorings = [Ignoring(folder, root, above) for above in rules]
    return {path for path in added if any(ignoring.ignores(path) for ignoring in ignorings)}


def _global_excludes() -> str:
    named = runner.run(None, "config", "--path", "core.excludesFile", ok=(0, 1)).removesuffix(b"\n")
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    path = os.fsdecode(named) or f"{config_home}/git/ignore"
    return patterns_of(read_bytes(path)) if os.path.isfile(path) else ""


def _in_repository(tree: Commit, offer: Offer, edited: Mapping[str, Content | None], anchor: str) -> Changes:
    """The repository's changes for an edit. `edited` has the changed files, by path within the skill.

    `anchor` is the skill's folder on this machine, if its text spells that out.
    """
    changes: Changes = {}
    copies = next(iter(offer.needs.copies), "").partition("/")[0]  # The folder that holds them all.
    for path, content in edited.items():
        before = offer.files.get(path)
        is_copy = bool(copies) and path.startswith(f"{copies}/")
        if is_copy and content is None:
            continue  # Other skills may need the file.
        if content and before and path in offer.originals:
            committed, adapted = offer.originals[path], offer.rewritten[before.blob]
            original = tree.read_blob(committed.blob) if committed else b""
            data = _unadapted(path, content.data, original, adapted, offer.needs.rewrites.get(path, ()))
            content = Content(content.mode, data)
        if content and is_markdown(path):
            content = Content(content.mode, _unanchored(content.data, anchor))
        if content and copies and not is_copy and is_markdown(path):
            content = _with_paths_from_root(content, copies, offer.path)
        was_copied_in = bool(content and before and LINK not in (before.mode, content.mode))
        origin = offer.needs.copies.get(path, path.partition("/")[2]) if is_copy else join(offer.path, path)
        origin = tree.marker_of(offer.path) if path == SKILL_MD and not offer.is_command else origin
        changes[_real_path(tree, origin, through_link=was_copied_in)] = content
    return {path: content for path, content in changes.items() if _as_file(content) != tree.files.get(path)}


def _as_file(content: Content | None) -> File | None:
    return File(content.mode, blob_id(content.data)) if content else None


def _real_path(tree: Commit, path: str, *, through_link: bool) -> str:
    """Where a file lives in the repository. An edit of a link's content belongs to the link's target."""
    for parent in reversed(parents(path)):
        if (real := tree.follow(parent)) is not None and tree.is_folder(real):
            path = join(real, path[len(parent) + 1 :])
            break
    return (through_link and tree.follow(path)) or path


def _with_paths_from_root(content: Content, copies: str, skill: str) -> Content:
    """A path that the person wrote into the folder of copies, as one to the repository's own file."""
    into_copies = rb"(?:(?<![\w./-])|(?<=[.}]/))%b/" % copies.encode()
    return Content(content.mode, re.sub(into_copies, b"../" * (skill.count("/") + 1), content.data))


def _unanchored(text: bytes, anchor: str) -> bytes:
    return text.replace(os.fsencode(f"{anchor}/"), f"{SKILL_FOLDER}/".encode()) if anchor else text


def _unadapted(
    path: str, edited: bytes, original: bytes, adapted: bytes, rewrites: Sequence[Rewrite]
) -> bytes:
    """An edit of an adapted file, as if it had been made to the original."""
    if rewrites and (plain := unrewrite(adapted, rewrites)):
        edited, adapted = without_rewrites(edited, plain, rewrites), plain
    if path == SKILL_MD:
        return adapt.unadapt(edited, original=original, adapted=adapted)
    return _without_policy(edited, original, adapted) if path == OPENAI_YAML else edited


def _without_policy(edited: bytes, original: bytes, adapted: bytes) -> bytes:
    """Put Codex's human-only flag back as it was, unless the person changed that very line."""
    added, before = _POLICY_LINE.search(adapted), _POLICY_LINE.search(original)
    if not added or added[0] not in edited:
        return edited
    return _EMPTY_POLICY.sub(b"", edited.replace(added[0], before[0] if before else b"", 1))
