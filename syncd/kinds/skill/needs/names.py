"""What a skill names without a path: other skills, subagents and MCP servers, and their installed names."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise

from syncd.config.model import Selection
from syncd.content import frontmatter
from syncd.content.files import PLUGIN_MANIFEST
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import skill_name, stem
from syncd.content.needs import Mentions, Reference, Rewrite, Start
from syncd.content.rewriting import decode
from syncd.git.tree import Tree
from syncd.kinds.manifests import BadManifestError, read_manifest

_PREFIX = re.compile(r"(?<![\w:-])(?<![^\s`(*]/)(?<!Skill\()[\w-]{1,64}+\Z")
_AFTER_PREFIX = re.compile(r":(?<=[\w-]:)[\w-]{1,64}(?![\w:/-])")
_COMMAND = re.compile(rb"/(?<=[\s`(*]/)(?:[\w-]{1,64}:)?([a-z][a-z0-9-]{0,63})(?![\w/-]|\.\w)")
_WORD = re.compile(rb"[\w-]")
_SERVER = re.compile(rb"mcp__([\w-]{1,100}?)(?:__|(?![\w-]))")


def mentions(skill_md: bytes, subagents: Iterable[str], prefix: str = "") -> Mentions:
    """Find what a SKILL.md names. `subagents` are the files of those found, and `prefix` is its plugin's."""
    qualified = (reference.text.partition(":")[2] for reference in with_prefix(skill_md, prefix))
    return Mentions(
        commands=tuple(sorted({*_names(_COMMAND, skill_md), *qualified})),
        subagents=tuple(sorted(subagents)),
        servers=_names(_SERVER, skill_md) if b"mcp__" in skill_md else (),
    )


def named_subagents(data: bytes, own: Mapping[str, str]) -> list[str]:
    """The files of those subagents that a text names. `own` has what each calls itself, by its file."""
    named = []
    for path, name in own.items():
        short = stem(path)
        if short in name and short.encode(errors="surrogateescape") not in data:
            continue  # As for most, and one search has told.
        if any(_names_subagent(data, spelling) for spelling in {name, short}):
            named.append(path)
    return named


def qualified_names(text: str) -> Iterator[tuple[int, Reference]]:
    """Each `plugin:name`, with its offset."""
    # Starting from the colon is twenty times faster than trying every word.
    for name in _AFTER_PREFIX.finditer(text):
        if prefix := _PREFIX.search(text, max(0, name.start() - 64), name.start()):
            start = Start.CALLED if text.endswith("/", 0, prefix.start()) else Start.QUALIFIED
            yield prefix.start(), Reference(start, prefix[0] + name[0])


def with_prefix(data: bytes, prefix: str) -> tuple[Reference, ...]:
    """Where a text names a part of its own plugin as `prefix:name`."""
    if not prefix or f"{prefix}:".encode(errors="replace") not in data:
        return ()
    found = {reference for _, reference in qualified_names(decode(data))}
    return tuple(sorted(reference for reference in found if reference.text.startswith(f"{prefix}:")))


def _names(pattern: re.Pattern[bytes], data: bytes) -> tuple[str, ...]:
    return tuple(sorted(name.decode() for name in set(pattern.findall(data))))


def _names_subagent(data: bytes, spelling: str) -> bool:
    name = spelling.encode(errors="surrogateescape")
    if name not in data:
        return False
    if b"-" in name:
        pieces = data.split(name)
        return any(not (_WORD.match(left[-1:]) or _WORD.match(right)) for left, right in pairwise(pieces))
    word = re.escape(name)
    # A name such as `reviewer` is also a plain word.
    marked = rb"""(?:agent: *|\w:|[`"'@])%b(?![\w-])|(?<![\w-])%b\W{1,3}(?:sub)?agent""" % (word, word)
    return bool(re.search(marked, data))


def own_names(tree: Tree, paths: Collection[str]) -> dict[str, str]:
    """What each subagent calls itself, by its file."""
    names = {path: stem(path) for path in paths}
    for path, data in tree.read(paths) if paths else ():
        with suppress(InvalidSkillError):
            name = frontmatter.parse(data or b"").text("name")
            names[path] = name if skill_name(name) else stem(path)
    return names


def plugin_prefix(tree: Tree, home: str) -> str:
    """What the plugin in this folder puts before its parts' names."""
    with suppress(BadManifestError):
        if isinstance(name := read_manifest(tree, home, PLUGIN_MANIFEST).get("name"), str):
            return name
    return posixpath.basename(home)


def installed_names(tree: Tree, homes: Mapping[str, str], selection: Selection) -> dict[str, str]:
    """Each subagent's installed name, by its `plugin:name`. `homes` has the plugin's folder, by file."""
    prefixes = {home: plugin_prefix(tree, home) for home in set(homes.values())}
    own = own_names(tree, homes)
    installed = {path: selection.name_for(skill_name(name), path) for path, name in own.items()}
    spellings = [*((path, stem(path)) for path in own), *own.items()]  # A file's name yields to a real one.
    return {f"{prefixes[homes[path]]}:{name}": installed[path] for path, name in spellings if installed[path]}


def name_rewrites(text: str, installed: Mapping[str, str]) -> list[Rewrite]:
    """Rewrite each `plugin:name` of a subagent to its installed name."""
    return [
        Rewrite(offset, reference.text, installed[reference.text])
        for offset, reference in (qualified_names(text) if installed else ())
        if reference.text in installed and reference.start is Start.QUALIFIED
    ]
