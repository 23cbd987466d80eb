"""Writing changed values into TOML text where a person would put them. Other lines stay as they are."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from syncd.util.text import toml_string

Keys = tuple[str, ...]

_TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]|\\.)*+"'''
    r"""|'''.*?'{3,5}|'[^']*+'|#[^\r\n]*+|[^\s"'#=\[\]{}]++|.""",
    re.DOTALL,
)


class Statement(Struct, frozen=True):
    kind: Literal["header", "pair", "comment", "blank"]
    text: str  # Whole lines.
    table: Keys = ()  # The header that it stands under, or is.
    keys: Keys = ()  # What a header or a pair defines, from the top of the file.
    value: tuple[int, int] = (0, 0)  # Where a pair's value lies in `text`.

    def is_within(self, keys: Keys) -> bool:
        return bool(self.keys) and self.keys[: len(keys)] == keys


def split(text: str) -> list[Statement]:
    """Cut a text into statements. It has to end with a newline."""
    statements = []
    table: Keys = ()
    for tokens in _lines(text):
        line = "".join(tokens)
        if not line.strip():
            statements.append(Statement("blank", line, table))
        elif line.lstrip().startswith("#"):
            statements.append(Statement("comment", line, table))
        elif line.lstrip().startswith("["):
            table = _keys(line)
            statements.append(Statement("header", line, table, table))
        else:
            key = "".join(tokens[: tokens.index("=") + 1])
            code = line[: line.rindex(comment)] if (comment := _last_comment(tokens)) else line
            value = (len(line) - len(line[len(key) :].lstrip()), len(code.rstrip()))
            statements.append(Statement("pair", line, table, table + _keys(f"{key}0"), value))
    return statements


def _lines(text: str) -> Iterator[list[str]]:
    """The tokens of each line, taking a value that runs over several as one."""
    tokens, depth = [], 0
    for token in _TOKEN.findall(text):
        tokens.append(token)
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "\n" and not depth:
            yield tokens
            tokens = []


def _last_comment(tokens: list[str]) -> str:
    last = next(token for token in reversed(tokens) if token.strip())
    return last if last.startswith("#") else ""


def _keys(line: str) -> Keys:
    keys = []
    table = tomllib.loads(line)
    while isinstance(table, dict) and table:
        [(key, table)] = table.items()
        keys.append(key)
    return tuple(keys)


Table = dict[str, Any]


def rewritten(text: str, old: Table, new: Table, newline: str) -> str:
    """`text`, which holds `old`, changed to hold `new`."""
    layout = _Layout(text if text.endswith("\n") or not text else text + newline, newline)
    layout.change((), old, new)
    return layout.text


class _Layout:
    def __init__(self, text: str, newline: str) -> None:
        self._lines = split(text)
        self._newline = newline

    @property
    def text(self) -> str:
        return _joined(self._lines)

    def change(self, keys: Keys, old: Any, new: Any) -> None:
        if old == new:
            return
        for index, line in enumerate(self._lines):
            if line.kind == "pair" and line.keys == keys:
                start, end = line.value
                value = _changed_value(line.text[start:end].replace("\r\n", "\n"), old, new)
                self._put(index, index + 1, line.text[:start] + value + line.text[end:].rstrip("\r\n") + "\n")
                return
        for key, value in new.items():
            if key in old:
                self.change((*keys, key), old[key], value)
            else:
                self._add((*keys, key), value)
        for key in old.keys() - new.keys():
            self._remove((*keys, key))

    def _add(self, keys: Keys, value: Any) -> None:
        parent = keys[:-1]
        family = [index for index, line in enumerate(self._lines) if line.is_within(parent)]
        # A pair can join the parent's own table, or dotted keys that spell it from further up.
        siblings = [index for index in family if len(self._lines[index].table) <= len(parent)]
        if isinstance(value, dict) and parent == ("sources",):
            self._add_source(keys, value, family[-1] if family else None)
        elif isinstance(value, dict) and keys == ("sources",) and value:
            self.change(keys, {}, value)
        elif isinstance(value, dict) and not parent:
            self._put_apart(len(self._lines), _table(keys, value))
        elif siblings:
            self._put_below(siblings[-1], keys, value)
        else:
            place = self._introduction(family[0]) if family else len(self._lines)
            self._put_apart(place, _table(parent, {keys[-1]: value}) if parent else _pair(keys, value))

    def _add_source(self, keys: Keys, value: Table, last: int | None) -> None:
        """Add a source after all the others, as order is precedence."""
        if last is None:
            self._put_apart(len(self._lines), _table(keys, value))
        elif self._lines[last].kind == "pair" and len(self._lines[last].table) < len(keys):
            self._put_below(last, keys, value)
        elif self._lines[last].text.strip() == "[sources]" and self._kind(last + 1) != "comment":
            self._put(last, last + 1, "")
            self._put_apart(last, _table(keys, value))
        else:
            self._put_apart(self._end_of_table(last), _table(keys, value))

    def _remove(self, keys: Keys) -> None:
        while doomed := [index for index, line in enumerate(self._lines) if line.is_within(keys)]:
            start = end = doomed[0]
            if self._lines[start].kind == "pair":
                self._put(start, end + 1, "")
                continue
            # Comments between its keys go with a table. Those above and below may be about anything.
            end = max(index for index in doomed if self._lines[index].table == self._lines[start].table) + 1
            while self._kind(end) == "blank":
                end += 1
            while self._kind(start - 1) == "blank":
                start -= 1
            self._put(start, end, "\n" if start and self._kind(end) else "")

    def _kind(self, index: int) -> str:
        return self._lines[index].kind if 0 <= index < len(self._lines) else ""

    def _introduction(self, header: int) -> int:
        """Where the comments directly above a header begin."""
        while self._kind(header - 1) == "comment":
            header -= 1
        return header

    def _end_of_table(self, last_key: int) -> int:
        """Where a table ends: after the comments below its last key, unless they introduce the next."""
        if not any(line.keys for line in self._lines[last_key + 1 :]):
            return len(self._lines)
        end = last_key + 1
        while self._kind(end) == "comment":
            end += 1
        return end if self._kind(end) == "blank" else last_key + 1

    def _put_below(self, index: int, keys: Keys, value: Any) -> None:
        line = self._lines[index]
        indent = line.text.removesuffix(line.text.lstrip())
        self._put(index + 1, index + 1, indent + _pair(keys[len(line.table) :], value))

    def _put_apart(self, index: int, text: str) -> None:
        above, below = ("" if self._kind(at) in ("", "blank") else "\n" for at in (index - 1, index))
        self._put(index, index, above + text + below)

    def _put(self, start: int, end: int, text: str) -> None:
        text = text.replace("\n", self._newline)
        self._lines = split(_joined(self._lines[:start]) + text + _joined(self._lines[end:]))


def _joined(lines: list[Statement]) -> str:
    return "".join(line.text for line in lines)


def _table(keys: Keys, table: Table) -> str:
    return f"[{_dotted(keys)}]\n" + "".join(_pair((key,), value) for key, value in table.items())


def _pair(keys: Keys, value: Any) -> str:
    return f"{_dotted(keys)} = {_value(value)}\n"


def _dotted(keys: Keys) -> str:
    return ".".join(key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_string(key) for key in keys)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(_pair((key,), item).rstrip() for key, item in value.items())
        return f"{{ {pairs} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return toml_string(value) if isinstance(value, str) else str(value).lower()


def _changed_value(written: str, old: Any, new: Any) -> str:
    if not (isinstance(old, list) and isinstance(new, list)) and not (
        isinstance(old, dict) and "\n" in written
    ):
        return _value(new)
    import tomlkit  # It keeps the comments in a list. A new source does without it, and starts sooner.

    document = tomlkit.parse(f"key = {written}")
    _patch(document, "key", old, new)
    return tomlkit.dumps(document).removeprefix("key = ")


def _patch(holder: Any, key: str, old: Any, new: Any) -> None:
    import tomlkit

    if isinstance(old, dict) and isinstance(new, dict):
        for inner in old.keys() - new.keys():
            del holder[key][inner]
        for inner, value in new.items():
            _patch(holder[key], inner, old.get(inner), value)
    elif isinstance(old, list) and isinstance(new, list):
        kept = 0
        for item in old:
            if new[kept : kept + 1] == [item]:
                kept += 1
            else:
                del holder[key][kept]
        holder[key].extend(new[kept:])
    elif old != new:
        holder[key] = tomlkit.value(_value(new))
