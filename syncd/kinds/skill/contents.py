"""Which files make up a skill in a commit, once its links are settled and its paths checked."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from syncd.content import limits
from syncd.content.files import (
    EXECUTABLE,
    LINK,
    MCP_JSON,
    OPENAI_YAML,
    RECEIPT,
    REGULAR,
    SKILL_MD,
    SUBMODULE,
    File,
    Files,
    is_markdown,
    is_safe,
    join,
    parents,
)
from syncd.content.ignoring import GITIGNORE, Rules, patterns_of
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import folded
from syncd.content.offers import Offer
from syncd.git.tree import Commit
from syncd.util.files import is_within
from syncd.util.problems import Code, Problem
from syncd.util.text import one_line, some

# HFS+ ignores these characters, so to it they can spell `.git`.
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_MOST_NESTED_LINKS = 8
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
LFS_POINTER_SIZES = range(120, 200)
# By a note's code, what only the repository's owner can do about it.
OWNERS_FIXES: dict[Code, str] = {
    "dropped-link": "commit the files",
    "submodule": "commit the files",
    "nested-skill": "move them out",
    "lfs": "commit them without LFS",
}


def gather(tree: Commit, root: str, inner: Collection[str] = ()) -> tuple[Files, list[Problem]]:
    """A skill's files. The SKILL.md of each skill inside it, which `inner` lists, is left out."""
    marker = tree.marker_of(root)
    left_out = {join(root, path) for path in inner}
    files: Files = {}
    dropped, submodules = [], []
    for path, file in _listing(tree, root, left_out):
        if file is None:
            dropped.append(path)
        elif file.mode == SUBMODULE:
            submodules.append(path)
        elif folded(path).partition("/")[0] != RECEIPT:
            files[SKILL_MD if join(root, path) == marker else path] = file
    if SKILL_MD not in files:
        raise InvalidSkillError("its SKILL.md is not a file in the repository")
    check_paths(files)
    nested = [path for path in files if path.endswith(f"/{SKILL_MD}")]
    findings: tuple[tuple[Code, list[str], str], ...] = (
        ("dropped-link", dropped, "links that loop or leave the repository were left out"),
        ("submodule", submodules, "submodules were left out"),
        ("nested-skill", nested, "Codex and OpenCode will also offer the skills inside it"),
    )
    return files, [note(*finding) for finding in findings if finding[1]]


def files_of(tree: Commit, root: str) -> Files:
    """The files of a folder that need not be a skill, with its links settled as a skill's are."""
    return {path: file for path, file in _listing(tree, root, set()) if file and file.mode != SUBMODULE}


def _listing(tree: Commit, root: str, left_out: set[str]) -> list[tuple[str, File | None]]:
    found = list(islice(_walk(tree, root, root, "", (), left_out), limits.SKILL_FILES + 1))
    if len(found) > limits.SKILL_FILES:
        raise InvalidSkillError(f"it has more than {limits.SKILL_FILES:,} files")
    return found


def note(code: Code, paths: list[str], what: str) -> Problem:
    message = f"{what}: {one_line(some(paths))}."
    return Problem(
        code, message, f"If that matters, ask the repository's owner to {OWNERS_FIXES[code]}.", "note"
    )


def _walk(
    tree: Commit, root: str, folder: str, prefix: str, entered: tuple[str, ...], left_out: set[str]
) -> Iterator[tuple[str, File | None]]:
    """The files of `folder`, which is the skill itself or, through the links in `entered`, a part of it."""
    for source in tree.under(folder):
        path, file = prefix + source[len(folder) :].removeprefix("/" if folder else ""), tree.files[source]
        if source in left_out:
            continue
        if file.mode != LINK:
            yield path, file
            continue
        target = tree.follow(source)
        if not target or any(is_within(link, target) for link in (*entered, source)):
            yield path, None
        elif not entered and _may_stay_a_link(path, target) and tree.follow(source, within=root) is not None:
            yield path, file
        elif target in tree.files:
            yield path, tree.files[target]
        elif len(entered) < _MOST_NESTED_LINKS:
            yield from _walk(tree, root, target, f"{path}/", (*entered, source), left_out)
        else:
            yield path, None


def _may_stay_a_link(path: str, target: str) -> bool:
    """Whether a link is installed as one. Codex skips a linked SKILL.md, and a link could hide a power."""
    return (
        folded(path) not in (OPENAI_YAML, *parents(OPENAI_YAML))
        and folded(path).rpartition("/")[2] not in (folded(SKILL_MD), MCP_JSON)
        and is_markdown(target) == is_markdown(path)
    )


def check_paths(files: Files) -> None:
    """Raise InvalidSkillError unless these paths can be written safely on every disk."""
    spellings: dict[str, str] = {}
    for path in files:
        plain = path if path.isascii() else _IGNORED_BY_HFS.sub("", path)
        parts = plain.split("/")
        if "" in parts or not is_safe(plain):
            raise InvalidSkillError(f"it holds the unsafe path {one_line(path)}")
        try:
            encoded = path.encode()
        except UnicodeEncodeError:
            raise InvalidSkillError(f"the name of {one_line(path)} is not UTF-8") from None
        longest = max(map(len, encoded.split(b"/")))
        if len(parts) > limits.PATH_DEPTH or len(encoded) > limits.PATH_BYTES or longest > 255:
            raise InvalidSkillError(f"the path {one_line(path[:80])}... is too long or too deep")
        for spelling in (*(f"{parent}/" for parent in parents(path)), path):
            other = spellings.setdefault(folded(spelling.rstrip("/")), spelling)
            if other != spelling:
                raise InvalidSkillError(
                    f"{one_line(other)} and {one_line(spelling)} are one name on some disks"
                )


def ignore_blobs(tree: Commit, offers: Iterable[Offer]) -> set[str]:
    """What `with_ignores` reads, so that it can be fetched along with the skills."""
    return {tree.files[path].blob for offer in offers for path in _files_above(tree, offer.path).values()}


def with_ignores(tree: Commit, offers: list[Offer]) -> list[Offer]:
    """Give each offer the patterns of the `.gitignore` files above it."""
    above = [_files_above(tree, offer.path) for offer in offers]
    paths = {path for files in above for path in files.values()}
    texts = {path: patterns_of(data or b"") for path, data in tree.read(paths)}
    return [
        replace(offer, ignores={folder: texts[path] for folder, path in files.items()})
        for offer, files in zip(offers, above, strict=True)
    ]


def rules_above(tree: Commit, root: str) -> Rules:
    """The rules for a skill at `root`, which the repository need not have yet."""
    return with_ignores(tree, [Offer("", root)])[0].ignores


def _files_above(tree: Commit, root: str) -> dict[str, str]:
    paths = {folder: join(folder, GITIGNORE) for folder in ("", *parents(root)) if root}
    return {
        folder: path
        for folder, path in paths.items()
        if path in tree.files and tree.files[path].mode in (REGULAR, EXECUTABLE)
    }
