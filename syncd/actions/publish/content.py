"""What a publication changes in the repository: the person's bytes, and none of syncd's."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from syncd.config.model import Source
from syncd.content.files import LINK, OPENAI_YAML, SKILL_MD, File, blob_id, is_markdown, join, parents
from syncd.content.ignoring import Ignoring, patterns_of
from syncd.content.needs import SKILL_FOLDER
from syncd.content.offers import Catalog, Offer
from syncd.content.rewriting import unrewrite, without_rewrites
from syncd.git import runner
from syncd.git.tree import Commit
from syncd.kinds.skill import adapt
from syncd.kinds.skill.contents import rules_above
from syncd.util.files import read_bytes
from syncd.util.problems import SyncdError, UsageError
from syncd.util.text import one_line, redact

_POLICY_LINE = re.compile(rb"(?m)^[ \t]+allow_implicit_invocation[ \t]*:.*\n?")
_EMPTY_POLICY = re.compile(rb"(?m)^policy:[ \t]*\r?\n(?![ \t]+\S)")


class Content(Struct, frozen=True):
    mode: str
    data: bytes


Changes = dict[str, Content | None]  # By path in the repository. None removes the file.


def of_edit(tree: Commit, offer: Offer, edited: Mapping[str, Content | None], anchor: str) -> Changes:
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
            content = _unadapted(tree, offer, path, content)
        if content and anchor and is_markdown(path):
            data = content.data.replace(os.fsencode(f"{anchor}/"), f"{SKILL_FOLDER}/".encode())
            content = Content(content.mode, data)
        if content and copies and not is_copy and is_markdown(path):
            content = _with_paths_from_root(content, copies, offer.path)
        was_copied_in = bool(content and before and LINK not in (before.mode, content.mode))
        origin = offer.needs.copies.get(path, path.partition("/")[2]) if is_copy else join(offer.path, path)
        origin = tree.marker_of(offer.path) if path == SKILL_MD and not offer.is_command else origin
        changes[_real_path(tree, origin, through_link=was_copied_in)] = content
    return {path: content for path, content in changes.items() if _as_file(content) != tree.files.get(path)}


def refuse_linked(catalog: Catalog, changes: Changes) -> None:
    """Raise if a changed file belongs to a submodule, or to a plugin's own repository."""
    for folder, link in catalog.linked.items():
        if any(path.startswith(f"{folder}/") for path in changes):
            message = f"The changed files belong to another repository, {one_line(redact(link.url))}."
            raise UsageError("no-target", message, "Make the change there. `syncd diff` prints it.")


def read_content(folder: str, path: str, file: File, merged: Mapping[str, bytes]) -> Content:
    """Read a file as it was scanned. `merged` holds, by blob, the contents that are not in the folder."""
    if file.blob in merged:
        return Content(file.mode, merged[file.blob])
    whole = f"{folder}/{path}"
    data = os.fsencode(os.readlink(whole)) if file.mode == LINK else read_bytes(whole)
    if blob_id(data) != file.blob:
        raise SyncdError("busy", f"{whole} changed while it was being published.", "Run the command again.")
    return Content(file.mode, data)


def place_for(tree: Commit, source: Source, catalog: Catalog, name: str) -> str:
    """The path for a new skill: beside most of the repository's skills."""
    names = catalog.passed_over | {
        offer.path: offer.name for offer in catalog.offers if not offer.is_companion
    }
    if source.selection.path in names:
        message = f"Source {source.name} is a single skill, so another would become a part of it."
        raise UsageError("single-skill", message, "Name another source with --to.")
    usual = Counter(posixpath.dirname(path) for path in names).most_common(1)
    root = join(usual[0][0] if usual else source.selection.path or "skills", name)
    if name in names.values() or root in tree.files or tree.is_folder(root):
        remedy = f"Rename yours. Or make it an edit with `syncd adopt {name}`, and publish that."
        raise UsageError("name-taken", f"Source {source.name} has a {name} already.", remedy)
    return root


def ignored(tree: Commit, root: str, folder: str, added: Iterable[str]) -> set[str]:
    """Those of the files added to the skill at `root` that `git add` would skip."""
    rules = (rules_above(tree, root), {"": _global_excludes()})
    ignorings = [Ignoring(folder, root, above) for above in rules]
    return {path for path in added if any(ignoring.ignores(path) for ignoring in ignorings)}


def _global_excludes() -> str:
    named = runner.run(None, "config", "--path", "core.excludesFile", ok=(0, 1)).removesuffix(b"\n")
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    path = os.fsdecode(named) or f"{config_home}/git/ignore"
    return patterns_of(read_bytes(path)) if os.path.isfile(path) else ""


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


def _unadapted(tree: Commit, offer: Offer, path: str, content: Content) -> Content:
    committed, adapted = offer.originals[path], offer.rewritten[offer.files[path].blob]
    if (rewrites := offer.needs.rewrites.get(path)) and (plain := unrewrite(adapted, rewrites)):
        content, adapted = Content(content.mode, without_rewrites(content.data, plain, rewrites)), plain
    if path not in (SKILL_MD, OPENAI_YAML):
        return content
    original = tree.read_blob(committed.blob) if committed else b""
    if path == SKILL_MD:
        return Content(content.mode, adapt.unadapt(content.data, original=original, adapted=adapted))
    return Content(content.mode, _without_policy(content.data, original, adapted))


def _without_policy(edited: bytes, original: bytes, adapted: bytes) -> bytes:
    """Put Codex's human-only flag back as it was, unless the person changed that very line."""
    added, before = _POLICY_LINE.search(adapted), _POLICY_LINE.search(original)
    if not added or added[0] not in edited:
        return edited
    return _EMPTY_POLICY.sub(b"", edited.replace(added[0], before[0] if before else b"", 1))
