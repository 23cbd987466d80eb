"""Reading a SKILL.md as leniently as the most lenient agent, and mending what stricter ones would drop."""

import re

from msgspec import Struct

from syncd.skills import limits, yamltext
from syncd.skills.limits import InvalidSkillError
from syncd.skills.yamltext import Value

_OPENING = re.compile(r"\s*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*(\r?\n|\Z)", re.MULTILINE)
_KEY = re.compile(r"""(?P<quote>["']?)(?P<key>\w[\w.-]*+|<<)(?P=quote)[ \t]*+:""")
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

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value.strip() if isinstance(value, str) else ""

    def with_header(self, header: str) -> bytes:
        return f"{self.fences[0]}{header}{self.fences[1]}{self.body}".encode()


def parse(data: bytes) -> Document:
    text = _decode(data)
    newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    fence = f"---{newline}"
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        return Document({}, "", text, (fence, fence), newline, "no frontmatter")
    written = text[opening.end() : closing.start()]
    if len(written) > limits.FRONTMATTER_BYTES:
        raise InvalidSkillError(f"its frontmatter is longer than {limits.FRONTMATTER_BYTES:,} characters")

    header, fields, fault = _understand(written, newline)
    if fault and not fields and written.strip():  # Prose between two rules.
        return Document({}, "", text, (fence, fence), newline, "no frontmatter")
    if not text.startswith("---"):
        fault = "blank lines before the frontmatter"
    elif data.startswith(b"\xef\xbb\xbf"):
        fault = "a byte order mark"
    return Document(fields, header, text[closing.end() :], (opening[0].lstrip(), closing[0]), newline, fault)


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


def written_value(entry: str) -> str:
    """What follows an entry's key, on one line."""
    return " ".join(entry.partition(":")[2].split())


def _decode(data: bytes) -> str:
    if len(data) > limits.SKILL_MD_BYTES:
        raise InvalidSkillError(f"its SKILL.md is larger than {limits.SKILL_MD_BYTES // limits.MB} MB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidSkillError(f"its SKILL.md is not UTF-8 (see byte {error.start})") from None
    if not text.strip():
        raise InvalidSkillError("its SKILL.md is empty")
    return text


def _understand(written: str, newline: str) -> tuple[str, dict[str, Value], str]:
    fields = yamltext.read_mapping(written)
    if fields is not None:
        return written, fields, ""
    entries = {key: _mend(key, entry, newline) for key, entry in split(written).items()}
    header = "".join(entries.values())
    fields = yamltext.read_mapping(header)
    if fields is None:  # The entries are valid alone and not together: two define one anchor, say.
        header = "".join(_as_text(key, entry, newline) for key, entry in entries.items() if key)
        fields = yamltext.read_mapping(header)
    return (header if fields else ""), fields or {}, "frontmatter that is not valid YAML"


def _mend(key: str, entry: str, newline: str) -> str:
    if not key:
        return "".join(f"# {yamltext.quoted(line.strip())}{newline}" for line in _LINE.findall(entry))
    spaced = _KEY.sub(lambda found: f"{found[0]} ", entry, count=1)  # As in `name:pdf`.
    indented = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), entry)
    for attempt in (entry, spaced, indented):
        if _holds_only(key, attempt):
            return attempt
    nested = "".join(_quote_if_invalid(line) for line in _LINE.findall(indented))
    return nested if _holds_only(key, nested) else _as_text(key, entry, newline)


def _holds_only(key: str, entry: str) -> bool:
    return list(yamltext.read_mapping(entry) or ()) == [key]


def _quote_if_invalid(line: str) -> str:
    pair = _NESTED_PAIR.fullmatch(line)
    if pair is None or yamltext.compose(f"key: {pair[2]}"):
        return line
    return f"{pair[1]} {yamltext.quoted(pair[2])}{pair[3]}"


def _as_text(key: str, entry: str, newline: str) -> str:
    value = re.sub(r"^[|>][-+]? ", "", written_value(entry))
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value = value[1:-1]
    return f"{key}: {yamltext.quoted(value)}{newline}"
