"""Whether a path in Markdown is part of a shell command, and how it is quoted there."""

import re
from enum import Enum

from msgspec import Struct

from syncd.content.rewriting import FRONTMATTER

_FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[ \t]*(?P<language>[^\s`]*)[^\n]*\n(?P<code>.*?)^[ \t]*\1")
_SHELLS = ("sh", "bash", "zsh", "shell", "console", "!")
_NOT_BARE = re.compile(r"""\\.|(?<!\S)#.*|'[^']*'|"(?:\\(?s:.)|[^"\\])*\"""")
_OPEN_SUBSTITUTION = re.compile(r"(?<!\\)\$\([^()\n]*\Z")
# What stands before a string that a shell reads a second time, as in `sh -c "..."`.
_TAKES_A_SCRIPT = re.compile(r"(?<![\w.-])(?:(?:ba|da|k|z)?sh(?: +(?:-[\w-]+|pipefail))* +-[a-z]*c|eval) +\Z")


class Quoting(Enum):
    NONE = ""
    SINGLE = "'"
    DOUBLE = '"'


class Spot(Struct, frozen=True):
    """Where a path stands in a command."""

    quoting: Quoting
    quote: str  # What keeps a path with spaces one word here. Empty if the quotes around it do.
    is_argument: bool  # A whole word, and not the first.
    is_run_unasked: bool  # The agent runs the command as it loads the skill.


def spot_at(text: str, start: int, end: int, *, is_script: bool) -> Spot | None:
    """Find how a path stands in a command, if it does. Outside a block of shell code, only a script may."""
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
    string = _string_around(text, begins, start)
    around = string[0][0] if string else ""
    is_argument = re.search(rf"[\w-] +{around}$", text[begins:start]) and re.match(
        rf"{around}[\s`]", text[end : end + 2]
    )
    if not string:
        return Spot(Quoting.NONE, '"', bool(is_argument), is_run_unasked)
    if _TAKES_A_SCRIPT.search(text, begins, string.start()) and _is_bare_in(string, start):
        if around == "'":
            return Spot(Quoting.NONE, '"', False, is_run_unasked)
        return Spot(Quoting.DOUBLE, r"\"", False, is_run_unasked)
    return Spot(Quoting(around), "", bool(is_argument), is_run_unasked)


def _is_bare_in(script: re.Match[str], start: int) -> bool:
    """Whether the shell that is given this quoted script finds no quotes around what stands at `start`."""
    before, after = script.string[script.start() + 1 : start], script.string[start : script.end() - 1]
    if script[0].startswith('"'):
        before, after = (re.sub(r'\\(["$\\])', r"\1", part) for part in (before, after))
    return not _string_around(before + after, 0, len(before))


def _string_around(text: str, begins: int, start: int) -> re.Match[str] | None:
    """Find the quoted string that holds `start`, in the command that starts at `begins`."""
    found = next((found for found in _NOT_BARE.finditer(text, begins) if found.end() > start), None)
    string = found if found and found.start() < start and found[0][0] in "'\"" else None
    is_literal = string and string[0].startswith("'")
    if not is_literal and (inner := _OPEN_SUBSTITUTION.search(text, begins, start)):
        return _string_around(text, inner.start() + 1, start)  # Quoting starts afresh in there.
    return string
