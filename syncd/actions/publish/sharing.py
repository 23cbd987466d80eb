"""Which of a person's files and lines a publication sends, and why the rest stay on the machine."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from enum import StrEnum
from urllib.parse import unquote

from msgspec import Struct

from syncd.content import secrets
from syncd.content.files import (
    LINK,
    RECEIPT,
    SKILL_MD,
    File,
    Files,
    blob_id,
    differing,
    lies_in,
    normal,
    parents,
)
from syncd.store.version import Version
from syncd.util.files import is_within, read_bytes
from syncd.util.problems import Problem, SyncdError, UsageError
from syncd.util.text import some

_WORD = re.compile(r"[\w./@+%-]+")
_QUOTED = re.compile(r"""["'`]([^"'`\n]{1,200})(?=["'`])|\]\(<?([^)>\n]{1,200})""")
_FROM_VARIABLE = re.compile(r"\$\w+(?=/)")
_PYTHON_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]{0,2000}\)|[\w.,* \t]+)|-m[ \t]+([\w.]+)"
)
_SCRIPT_IMPORT = re.compile(
    r"""\b(?:from|import|require|require_relative)[ \t(]{0,9}["']([^"'\n]{1,200})["']"""
)
_SCRIPT_ENDINGS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".json", ".rb", "/index.js", "/index.ts")
_EDITORS_LEFTOVER = re.compile(r"(^|/)\.[^/]*\.sw[op]$|~$")
COPY_IT = "To send what a link leads to, put a copy of that in its place."


class WhyLeftOut(StrEnum):
    IGNORED = "ignored"
    NAME = "private-name"
    MODE = "private-mode"
    KEY = "key"
    KEY_LINES = "key-lines"  # The file's other changes are sent.
    UNUSED = "not-named"
    LINK = "link"


_LEFT_OUT = {
    WhyLeftOut.IGNORED: "Left out, as ignored",
    WhyLeftOut.NAME: "Left out, as private by name",
    WhyLeftOut.MODE: "Left out, as only you may read them",
    WhyLeftOut.KEY: "Left out, for holding a key",
    WhyLeftOut.KEY_LINES: "Left out the changed lines that hold a key, and those that adjoin them, in",
    WhyLeftOut.UNUSED: "Left out, as your changes do not name them",
    WhyLeftOut.LINK: "Left out, as links that lead outside the skill or to nothing that is sent",
}


class Content(Struct, frozen=True):
    mode: str
    data: bytes


class Shared(Struct):
    """What is sent and what is not, by path within the skill."""

    files: dict[str, Content | None] = {}  # None removes the file.
    left_out: dict[str, WhyLeftOut] = {}


def left_out_notes(left_out: dict[str, WhyLeftOut], command: str = "--add PATH") -> list[Problem]:
    anyway, remedies = f"`{command}` sends one anyway.", {WhyLeftOut.LINK: COPY_IT}
    return [
        Problem("left-out", f"{opening}: {some(paths, 20)}.", remedies.get(reason, anyway), "note")
        for reason, opening in _LEFT_OUT.items()
        if (paths := [path for path in left_out if left_out[path] is reason])
    ]


def is_bookkeeping(path: str) -> bool:
    """Whether a path is git's or syncd's own, which not even `--add` sends."""
    return not {".git", RECEIPT}.isdisjoint(path.lower().split("/"))


def paths_within(folder: str, words: Collection[str]) -> list[str]:
    """The paths that `--add` was given, as paths within the skill."""
    root, paths = os.path.realpath(folder), []
    for word in words:
        for start in (root, os.getcwd()):
            parent, name = os.path.split(os.path.normpath(os.path.join(start, word)))
            whole = os.path.join(os.path.realpath(parent), name)
            path = os.path.relpath(whole, root)
            if is_within(whole, root) and os.path.lexists(whole) and not is_bookkeeping(path):
                paths.append(path)
                break
        else:
            remedy = "Give --add a path within the skill, such as scripts/run.py."
            raise UsageError("no-such-file", f"{folder} has no `{word}` that could be published.", remedy)
    return paths


def select(
    folder: str,
    mine: Files,
    *,
    ignored: Collection[str],
    add: Collection[str],
    upstream: Version | None = None,
    merged: Mapping[str, bytes] = {},
) -> Shared:
    """Decide on each file that differs from `upstream`, which a new skill does not have.

    `merged` holds, by blob, the contents that are not in the folder. A file that `add` names is sent as it
    is. One in a folder that it names must still not be private.
    """
    theirs = upstream.files if upstream else {}
    changed = [path for path in differing(theirs, mine) if not is_bookkeeping(path)]
    before = upstream.read([path for path in changed if path in theirs]) if upstream else {}
    usual_mode = _usual_mode(folder)
    shared = Shared({path: None for path in changed if path not in mine})
    for path in (path for path in changed if path in mine):
        reason = None if path in add else _why_private(folder, path, ignored, usual_mode)
        shared.left_out[path] = reason or WhyLeftOut.UNUSED

    # A file is read only once it is wanted: the rest may be large, or still being written.
    waiting = {path for path, reason in shared.left_out.items() if reason is WhyLeftOut.UNUSED}
    wanted = {
        path
        for path in waiting
        if upstream is None or path in theirs or not {".", *parents(path), path}.isdisjoint(add)
    }
    while wanted:
        path = wanted.pop()
        waiting.remove(path)
        del shared.left_out[path]
        content, old = _read_content(folder, path, mine[path], merged), before.get(path, b"")
        if path not in add and (lines := secrets.key_lines(content.data, public=old)):
            rest = _without_changes_at(lines, old, content.data)
            shared.left_out[path] = WhyLeftOut.KEY if rest == old else WhyLeftOut.KEY_LINES
            if rest == old:
                continue
            content = Content(content.mode, rest)
        shared.files[path] = content
        if waiting - wanted:
            # What upstream's text names and upstream lacks is the skill's state, such as its log.
            skill = os.path.basename(folder)
            wanted |= waiting & (
                mentioned(content.data, path, skill, mine) - mentioned(old, path, skill, mine)
            )
    return shared


def withhold_stray_links(folder: str, shared: Shared, upstream: Collection[str] = ()) -> None:
    """Leave out each link that would not work in the repository, where the skill has `upstream`."""
    while True:  # One link may lead to another.
        there = {path for path in {*upstream, *shared.files} if shared.files.get(path, True)}
        links = {path: sent.data for path, sent in shared.files.items() if sent and sent.mode == LINK}
        stray = {path for path, data in links.items() if not _leads_to(there, folder, path, data)}
        if not stray:
            return
        shared.left_out |= dict.fromkeys(stray, WhyLeftOut.LINK)
        # Nor do the files go of a folder that such a link has replaced.
        shared.files = {
            path: sent for path, sent in shared.files.items() if stray.isdisjoint((*parents(path), path))
        }


def _leads_to(files: Collection[str], folder: str, link: str, target: bytes) -> bool:
    """Whether a link leads to one of `files` or a folder of them, without leaving the skill or looping."""
    written, end = normal(posixpath.dirname(link), os.fsdecode(target)), os.path.realpath(f"{folder}/{link}")
    if not written or not os.path.exists(end) or end != os.path.realpath(f"{folder}/{written}"):
        return False
    real = normal("", os.path.relpath(end, os.path.realpath(folder)))
    if real is None or lies_in(link, real):
        return False
    is_by_a_link = any(step in files for step in (*parents(written), written))
    return (is_by_a_link or written == real) and any(lies_in(file, real) for file in files)


def _read_content(folder: str, path: str, file: File, merged: Mapping[str, bytes]) -> Content:
    """Read a file as it was scanned. `merged` holds, by blob, the contents that are not in the folder."""
    if file.blob in merged:
        return Content(file.mode, merged[file.blob])
    whole = f"{folder}/{path}"
    data = os.fsencode(os.readlink(whole)) if file.mode == LINK else read_bytes(whole)
    if blob_id(data) != file.blob:
        raise SyncdError("busy", f"{whole} changed while it was being published.", "Run the command again.")
    return Content(file.mode, data)


def _usual_mode(folder: str) -> int:
    """The permissions that a file in this skill has unless somebody closed it."""
    umask = os.umask(0o077)  # There is no reading it without setting it.
    os.umask(umask)
    mode = os.stat(folder).st_mode
    with suppress(FileNotFoundError):
        mode |= os.stat(f"{folder}/{SKILL_MD}").st_mode
    return mode & ~umask


def _why_private(folder: str, path: str, ignored: Collection[str], usual_mode: int) -> WhyLeftOut | None:
    if path == SKILL_MD:
        return None
    if secrets.is_private_name(path):
        return WhyLeftOut.NAME
    if path in ignored or _EDITORS_LEFTOVER.search(path):
        return WhyLeftOut.IGNORED
    modes = (os.lstat(f"{folder}/{part}").st_mode for part in (*parents(path), path))
    if os.path.lexists(f"{folder}/{path}") and any(secrets.is_private_mode(m, usual_mode) for m in modes):
        return WhyLeftOut.MODE
    return None


def _without_changes_at(lines: set[int], old: bytes, new: bytes) -> bytes:
    """`new`, with each run of changed lines that touches one of `lines` as it is in `old`."""
    if not old or b"\0" in new:
        return old
    before, after = old.split(b"\n"), new.split(b"\n")
    kept = []
    for _, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        kept += after[start:end] if lines.isdisjoint(range(start, end)) else before[old_start:old_end]
    return b"\n".join(kept)


def mentioned(data: bytes, path: str, skill: str, files: Collection[str]) -> set[str]:
    """Those of `files` that `data`, the content of `path`, leads to.

    A folder's name brings no file, as that is how a skill says where its output goes.
    """
    if b"\0" in data or posixpath.basename(path) == ".gitignore":
        return set()
    text = data.decode(errors="surrogateescape")
    names = Counter(map(posixpath.basename, files))
    only_one = {name: file for file in files if names[name := posixpath.basename(file)] == 1}
    found = set()
    for word in {*_written_paths(text, skill), *_imported_paths(text)}:
        paths = [posixpath.normpath(posixpath.join(start, word)) for start in (posixpath.dirname(path), "")]
        if known := [place for place in paths if place in files]:
            found.add(known[0])
        elif word in only_one:  # Scripts build paths from parts.
            found.add(only_one[word])
    return found


def _written_paths(text: str, skill: str) -> Iterator[str]:
    """The words that may be paths. One with no dot or slash is prose, unless it is quoted."""
    words = [word.rstrip(".") for word in _WORD.findall(_FROM_VARIABLE.sub(" ", text))]
    quoted = ["".join(groups) for groups in _QUOTED.findall(text)]
    for word in [word for word in words if "." in word or "/" in word] + quoted:
        yield unquote(word).removeprefix("@").lstrip("/")
        if f"/{skill}/" in word:
            yield word.partition(f"/{skill}/")[2]


def _imported_paths(text: str) -> Iterator[str]:
    for target in _SCRIPT_IMPORT.findall(text):
        yield from (target.removesuffix(".js") + ending for ending in _SCRIPT_ENDINGS)
    for package, names, module in _PYTHON_IMPORT.findall(text):
        dots = len(package) - len(package.lstrip("."))
        for name in [module] if module else re.findall(r"(?:^|[,(])\s*([\w.*]+)", names):
            stem = "../" * (dots - 1)
            for part in filter(None, f"{package}.{name}".split(".")):
                yield f"{stem}{part}.py"
                stem += f"{part}/"
                yield f"{stem}__init__.py"
