"""Whether a path in Markdown is part of a shell command, and how it is quoted there."""

import re
from enum import Enum

from msgspec import Struct

from syncd.content.rewriting import FRONTMATTER

_FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[ \t]*(?P<language>[^\s`]*)[^\n]*\n(?P<code>.*?)^[ \t]*\1")
_SHELLS = ("sh", "bash", "zsh", "shell", "console", "!")
_NOT_BARE = re.compile(r"""\\.|(?<!\S)#.*|'[^']*'|"(?:\\(?s:.)|[^"\\])*\"""")
_OPEN_SUBSTITUTION = re.compile(r"(?<!\\)\$\([^()\n]*\Z")


class Quoting(Enum):
    NONE = ""
    SINGLE = "'"
    DOUBLE = '"'


class Spot(Struct, frozen=True):
    """Where a path stands in a command."""

    quoting: Quoting
    is_argument: bool  # A whole word, and not the first.
    is_run_unasked: bool  # The agent runs the command as it loads the skill.


def spot_at(text: str, start: int, end: int, *, is_script: bool) -> Spot | None:
    """None if the path is in no command. Outside a block of shell code, only a script's is taken for one."""
    header = FRONTMATTER.match(text)
    if (header and start < header.end()) or text.endswith(("](", "@"), 0, start):
        return None
    block = next((block for block in _FENCED.finditer(text) if block.start() < start < block.end()), None)
    if block:
        is_shell = block["language"] in _SHELLS or (is_script and not block["language"])
        begins, is_run_unasked = block.start("code"), block["language"] == "!"
    else:
        line = text.rfind("\n", 0, start) + 1
        is_in_span = text.count("`", line, start) % 2 == 1
        # In prose an apostrophe is no quote, so only the word counts.
        begins = max(line, text.rfind("`" if is_in_span else " ", line, start) + 1)
        is_run_unasked = is_in_span and text.endswith("!`", 0, begins)
        is_shell = is_script or is_run_unasked
    if not is_shell or "<<" in text[begins:start]:  # A here-document may be in any language.
        return None
    quote = _quote_around(text, begins, start)
    if quote != "'" and (inner := _OPEN_SUBSTITUTION.search(text, begins, start)):
        quote = _quote_around(text, inner.start(), start)  # Quoting starts afresh in there.
    is_argument = re.search(rf"[\w-] +{quote}$", text[begins:start]) and re.match(
        rf"{quote}[\s`]", text[end : end + 2]
    )
    return Spot(Quoting(quote), bool(is_argument), is_run_unasked)


def _quote_around(text: str, begins: int, start: int) -> str:
    """The quote that is open at `start` in the command that starts at `begins`, if any is."""
    around = next((found for found in _NOT_BARE.finditer(text, begins) if found.end() > start), None)
    return around[0][0] if around and around.start() < start and around[0][0] in "'\"" else ""
