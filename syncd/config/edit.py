"""Changing a config file in place, keeping its comments, order and line endings."""

from collections.abc import Callable, Mapping
from typing import Any

import tomlkit
from tomlkit.items import Comment, InlineTable, Table, Whitespace

from syncd.config.reading import parse_toml, read_text

Edit = Callable[[Any], None]  # Given the document, which behaves as nested dicts and lists.


def edited_text(path: str, edit: Edit) -> str:
    text = read_text(path)
    parse_toml(text, path)  # For its errors.
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    document = tomlkit.parse(text.removeprefix(mark).replace("\r\n", "\n"))
    edit(document)
    result = tomlkit.dumps(document)
    if not parse_toml(result, path):
        # An empty config removes nothing, so one that means "no sources" has to say it.
        result = f"{result.rstrip()}\n[sources]\n".lstrip("\n")
    return mark + (result.replace("\n", "\r\n") if "\r\n" in text else result)


def set_source(name: str, values: Mapping[str, object]) -> Edit:
    """Add a source, or change some of its keys. A value of None removes the key."""

    def edit(document: Any) -> None:
        sources = document.setdefault("sources", tomlkit.table(is_super_table=True))
        present = {key: value for key, value in values.items() if value is not None}
        if name not in sources:
            table = tomlkit.inline_table() if isinstance(sources, InlineTable) else tomlkit.table()
            table.update(present)
            sources[name] = table
            return
        sources[name].update(present)
        for key in values.keys() - present.keys():
            sources[name].pop(key, None)

    return edit


def remove_source(name: str) -> Edit:
    def edit(document: Any) -> None:
        sources = document.get("sources", {})
        if name not in sources:
            return
        _remove_keeping_comments(document, name)
        for skill in [skill for skill, source in document.get("prefer", {}).items() if source == name]:
            del document["prefer"][skill]

    return edit


def set_listed(keys: tuple[str, ...], word: str, same: Callable[[str], bool], *, listed: bool) -> Edit:
    """Put a word in the list at `keys`, or take every spelling of it out."""

    def edit(document: Any) -> None:
        table = document
        for depth, key in enumerate(keys[:-1]):
            if key not in table and not listed:
                return
            table = table.setdefault(key, tomlkit.inline_table() if depth else tomlkit.table())
        present = [item for item in table.get(keys[-1], []) if same(item)]
        if listed and not present:
            table.setdefault(keys[-1], []).append(word)
        elif not listed:
            for item in present:
                table[keys[-1]].remove(item)

    return edit


def _remove_keeping_comments(document: Any, name: str) -> None:
    """Comments at the end of a table introduce whatever follows it, so they stay."""
    table = document["sources"][name]
    body = table.value.body if isinstance(table, Table) else []
    last = max((index for index, (key, _) in enumerate(body) if key is not None), default=-1)
    trailing = [item for _, item in body[last + 1 :]]
    if not any(isinstance(item, Comment) for item in trailing):
        del document["sources"][name]
        return
    for holder in (item for key, item in document.body if key and key.key == "sources"):
        for index, (key, _) in enumerate(holder.value.body):
            if key and key.key == name:
                del holder[name]
                holder.value.body[index] = (None, Whitespace("".join(item.as_string() for item in trailing)))
