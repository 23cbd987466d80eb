"""What a skill names without a path: other skills, subagents and MCP servers."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from syncd.content.naming import stem
from syncd.content.needs import Mentions, Reference
from syncd.content.rewriting import decode
from syncd.kinds.skill.needs.references import qualified_names

_COMMAND = re.compile(rb"/(?<=[\s`(*]/)(?:[\w-]{1,64}:)?([a-z][a-z0-9-]{0,63})(?![\w/-]|\.\w)")
_WORD = re.compile(rb"[\w-]")
_SERVER = re.compile(rb"mcp__([\w-]{1,100}?)(?:__|(?![\w-]))")


def mentions(skill_md: bytes, subagents: Iterable[str], prefix: str = "") -> Mentions:
    """`subagents` are the files of those that the skill names, and `prefix` is its plugin's."""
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
