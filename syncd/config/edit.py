"""Changing a config file in place, keeping its comments, order and line endings."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from syncd.config.reading import parse_toml, read_text
from syncd.util.problems import UsageError

Edit = Callable[[Any], None]  # Changes the file's content, given as nested dicts and lists.


def edited_text(path: str, edit: Edit) -> str:
    """Give a TOML file's text after an edit, with all other lines as they were."""
    from syncd.config.layout import rewritten  # `subscribe` starts its fetch without it.

    text = read_text(path)
    old, new = parse_toml(text, path), parse_toml(text, path)
    edit(new)
    if new == old:
        return text
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    result = rewritten(text.removeprefix(mark), old, new, newline)
    if not parse_toml(result, path):
        # An empty config removes nothing, so one that means "no sources" has to say it.
        result = rewritten(result, {}, {"sources": {}}, newline)
    if re.search("[\ud800-\udfff]", result):  # How Python reads bytes that are not UTF-8.
        message = f"A name or path is not valid UTF-8, so {path} cannot hold it."
        raise UsageError("usage", message, "Correct it, or give the folder another name.")
    return mark + result


def set_source(name: str, values: Mapping[str, object]) -> Edit:
    """Add a source, or change some of its keys. A value of None removes the key."""

    def edit(document: Any) -> None:
        source = document.setdefault("sources", {}).setdefault(name, {})
        for key, value in values.items():
            if value is None:
                source.pop(key, None)
            else:
                source[key] = list(value) if isinstance(value, tuple) else value

    return edit


def remove_source(name: str) -> Edit:
    def edit(document: Any) -> None:
        if document.get("sources", {}).pop(name, None) is None:
            return
        for skill in [skill for skill, source in document.get("prefer", {}).items() if source == name]:
            del document["prefer"][skill]

    return edit


def set_listed(keys: tuple[str, ...], word: str, same: Callable[[str], bool], *, listed: bool) -> Edit:
    """Put a word in the list at `keys`, or take every spelling of it out."""

    def edit(document: Any) -> None:
        table = document
        for key in keys[:-1]:
            if key not in table and not listed:
                return
            table = table.setdefault(key, {})
        present = [item for item in table.get(keys[-1], []) if same(item)]
        if listed and not present:
            table.setdefault(keys[-1], []).append(word)
        elif not listed:
            for item in present:
                table[keys[-1]].remove(item)

    return edit
