"""Reading a SKILL.md as leniently as the most lenient agent, and mending what stricter ones would drop."""

import re
from functools import lru_cache

from msgspec import Struct

from syncd.content import limits, yamltext
from syncd.content.limits import InvalidSkillError
from syncd.content.yamltext import Value

BOM = "\ufeff"
PORTABLE_FIELDS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}

_OPENING = re.compile(r"\s*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*(\r?\n|\Z)", re.MULTILINE)
# A key of one word may lack the space after its colon. With several words, that would be prose.
_KEY = re.compile(
    r"""(?P<quote>["']?)(?P<key>\$?\w[\w.-]*+(?:(?: [\w.-]++)++(?=["']?:\s))?|<<)(?P=quote)[ \t]*+:"""
)
_NESTED_PAIR = re.compile(r"([ ]++(?:- ++)?\w[\w.-]*+:)[ \t]++(\S.*?)(\r?\n)")
_LINE = re.compile(r"[^\n]*\n")

Entries = dict[str, str]  # Each top-level key's lines. Text before the first key goes under "".


class Document(Struct, frozen=True):
    fields: dict[str, Value]
    header: str  # Valid YAML with each key at the start of a line: as written, if it was so already.
    body: str
    fences: tuple[str, str]
    newline: str
    fault: str  # Why a strict agent could not read the frontmatter as written, if it could not.
    source: str = ""  # The whole file, with any BOM.
    written: str | None = None  # The header before any mending. None if there is no frontmatter.

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value.strip() if isinstance(value, str) else ""

    def with_header(self, header: str) -> bytes:
        return f"{self.fences[0]}{header}{self.fences[1]}{self.body}".encode()


def parse(data: bytes, called: str = "SKILL.md") -> Document:
    """Read a Markdown file. Raises InvalidSkillError, which speaks of the file as it is `called`."""
    source = _decode(data, called)
    text = source.removeprefix(BOM)
    newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    fence = f"---{newline}"
    bare = Document({}, "", text, (fence, fence), newline, "no frontmatter", source)
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        return bare
    written = text[opening.end() : closing.start()]
    header, fields, fault = (_understand_again if len(written) < 2000 else understand)(written, newline)
    if fault and not fields and written.strip():
        return bare  # Prose between two rules.
    if not text.startswith("---"):
        fault = "blank lines before the frontmatter"
    elif source != text:
        fault = "a byte order mark"
    fences = (opening[0].lstrip(), closing[0])
    return Document(fields, header, text[closing.end() :], fences, newline, fault, source, written)


def is_sound(marker: bytes) -> bool:
    """Whether even a strict agent can read a file's frontmatter."""
    try:
        return not parse(marker).fault
    except InvalidSkillError:
        return False


def split(header: str) -> Entries:
    """Cut a header at its top-level keys. Of a repeated key the last stays, as in lenient parsers."""
    lines: dict[str, list[str]] = {"": []}
    key = ""
    for line in _LINE.findall(header):
        if found := _KEY.match(line):
            key = found["key"]
            lines[key] = []
        lines[key].append(line)
    return {key: "".join(text) for key, text in lines.items()}


def split_notes(entry: str) -> tuple[str, str]:
    """An entry, and the comments and blank lines after it, which introduce the next one."""
    lines = _LINE.findall(entry)
    end = len(lines)
    while end and (lines[end - 1].startswith("#") or not lines[end - 1].strip(" \r\n")):
        end -= 1
    return "".join(lines[:end]), "".join(lines[end:])


def written_value(entry: str) -> str:
    """What follows an entry's key, on one line."""
    return " ".join(split_notes(entry)[0].partition(":")[2].split())


def _decode(data: bytes, called: str) -> str:
    if len(data) > limits.SKILL_MD_BYTES:
        raise InvalidSkillError(f"its {called} is larger than {limits.SKILL_MD_BYTES // limits.MB} MB")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise InvalidSkillError(f"its {called} is not UTF-8 (see byte {error.start})") from None
    if not text.removeprefix(BOM).strip():
        raise InvalidSkillError(f"its {called} is empty")
    if text.removeprefix(BOM).startswith("---\r") and "\n" not in text:
        raise InvalidSkillError(f"the lines of its {called} end in a bare CR, instead of LF or CRLF")
    return text


def understand(written: str, newline: str = "\n") -> tuple[str, dict[str, Value], str]:
    """A header as valid YAML, its fields, and what was wrong with it."""
    if len(written) > limits.FRONTMATTER_BYTES:
        raise InvalidSkillError(f"its frontmatter is longer than {limits.FRONTMATTER_BYTES:,} characters")
    fields = yamltext.read_mapping(written)
    header, fields = _mended(written, newline) if fields is None else (written, fields)
    if yamltext.is_loose(header) and (root := yamltext.compose(header)):
        header = yamltext.in_block_style(root).replace("\n", newline)
    is_valid = header == written != ""
    return header, fields, "" if is_valid else "frontmatter that is not valid YAML"


def _mended(written: str, newline: str) -> tuple[str, dict[str, Value]]:
    entries = {key: _mend(key, entry, newline) for key, entry in split(_dedented(written)).items()}
    header = "".join(entries.values())
    fields = yamltext.read_mapping(header)
    if fields is None:  # The entries are valid alone and not together: two define one anchor, say.
        header = "".join(_as_text(key, entry, newline) for key, entry in entries.items() if key)
        fields = yamltext.read_mapping(header)
    return (header if fields else ""), fields or {}


def _dedented(written: str) -> str:
    lines = _LINE.findall(written)
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    margin = first.removesuffix(first.lstrip(" \t"))
    return "".join(line.removeprefix(margin) for line in lines) if _KEY.match(first, len(margin)) else written


def _as_comments(text: str, newline: str) -> str:
    return "".join(
        line if _is_note(line.rstrip("\r\n")) else f"# {yamltext.quoted(line.strip())}{newline}"
        for line in _LINE.findall(text)
    )


def _is_note(line: str) -> bool:
    return line.isprintable() and line.strip()[:1] in ("", "#")


def _mend(key: str, entry: str, newline: str) -> str:
    if not key:
        return _as_comments(entry, newline)
    spaced = _KEY.sub(lambda found: f"{found[0]} ", entry, count=1)  # As in `name:pdf`.
    indented = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), entry)
    for attempt in (entry, spaced, indented):
        if _holds_only(key, attempt):
            return attempt
    first, ending, rest = entry.partition("\n")
    if _is_complete(key, first):
        return first + ending + _as_comments(rest, newline)
    nested = "".join(_quote_if_invalid(line) for line in _LINE.findall(indented))
    return nested if _holds_only(key, nested) else _as_text(key, entry, newline)


def _holds_only(key: str, entry: str) -> bool:
    return list(yamltext.read_mapping(entry) or ()) == [key]


def _is_complete(key: str, line: str) -> bool:
    """Whether the line holds a name or a flag. A stray line continues neither, as it would prose."""
    value = (yamltext.read_mapping(line) or {}).get(key)
    return yamltext.is_true(value) or yamltext.is_false(value) or (key == "name" and bool(value))


def _quote_if_invalid(line: str) -> str:
    pair = _NESTED_PAIR.fullmatch(line)
    if pair is None or yamltext.compose(f"key: {pair[2]}"):
        return line
    return f"{pair[1]} {yamltext.quoted(pair[2])}{pair[3]}"


def _as_text(key: str, entry: str, newline: str) -> str:
    value = re.sub(r"^[|>][-+]? ", "", written_value(entry))
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    label = yamltext.quoted(key) if key == "<<" else key
    return f"{label}: {yamltext.quoted(value)}{newline}{_as_comments(split_notes(entry)[1], newline)}"


# Naming, adapting and the listing's size each read a new skill's header, and nearly all are short.
_understand_again = lru_cache(512)(understand)
