"""syncd.lock: the commit of each of a project's git sources."""

import os
import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from syncd.config.model import Config, GitSource, UnlockedSource
from syncd.config.reading import config_error, parse_toml, read_text
from syncd.git.mirror import FULL_COMMIT
from syncd.util.files import replace_file
from syncd.util.problems import UsageError

LOCK = "syncd.lock"
_FORMAT = 1
_HEADING = "# Written by syncd. Commit it. `syncd sync --update` moves it to the newest commits.\n"
_REMEDY = "Restore it from git, or delete it and run `syncd sync`."
_CONFLICT = r"(?ms)^<{7} [^\n]*\n(?P<ours>.*?)(?:^\|{7}.*?)?^={7}\r?\n(?P<theirs>.*?)^>{7} [^\n]*\n?"


class Locked(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One source's entry, with its keys in the order of the file."""

    url: str
    ref: str = ""
    commit: str
    linked: dict[str, str] = {}  # As a source's `linked_pins`.


def locked_at(source: GitSource, commit: str, linked: dict[str, str]) -> Locked:
    return Locked(url=source.address.url, ref=source.revision, commit=commit, linked=linked)


def read_lock(path: str) -> dict[str, Locked]:
    entries, *others = read_sides(path)
    if others:
        raise config_error(path, "it holds the conflict markers of a merge", "Run `syncd sync --update`.")
    return entries


def read_sides(path: str) -> list[dict[str, Locked]]:
    """The lock's entries, once for each side if it holds conflict markers."""
    try:
        tables = [parse_toml(text, path) for text in sides_of(read_text(path))]
    except UsageError as error:
        raise UsageError("config", error.problem.message, _REMEDY) from None
    return [entries_of(table, path) for table in tables]


def has_markers(text: str) -> bool:
    return bool(re.search(_CONFLICT, text))


def sides_of(text: str) -> list[str]:
    """A text as each side of a merge has it. Just itself, if it has no conflict markers."""
    if not has_markers(text):
        return [text]
    return [re.sub(_CONFLICT, side, text) for side in (r"\g<ours>", r"\g<theirs>")]


def entries_of(table: dict[str, Any], path: str) -> dict[str, Locked]:
    try:
        entries = msgspec.convert(table.get("sources", {}), dict[str, Locked])
    except msgspec.ValidationError as error:
        raise config_error(path, str(error), _REMEDY) from None
    if table.get("version", _FORMAT) != _FORMAT:
        raise config_error(path, "it comes from a newer syncd", "Upgrade syncd.")
    for name, entry in entries.items():
        if not FULL_COMMIT.fullmatch(entry.commit):
            raise config_error(path, f"`sources.{name}.commit` is not a whole commit id", _REMEDY)
    return entries


def still_valid(entries: dict[str, Locked], config: Config) -> dict[str, Locked]:
    """Find each source's entry: the one for its URL and ref, even under a name that it had before."""
    spare = [entry for name, entry in entries.items() if name not in config.sources]
    valid = {}
    for name, source in config.git_sources.items():
        for entry in [entries[name]] if name in entries else spare:
            if entry == locked_at(source, entry.commit, entry.linked):
                valid[name] = entry
    return valid


def pinned(config: Config, lock: dict[str, Locked]) -> Config:
    """The config with each git source at its locked commit."""
    sources = dict(config.sources)
    for name, source in config.git_sources.items():
        if name in lock:
            sources[name] = replace(source, pin=lock[name].commit, linked_pins=lock[name].linked)
        else:
            sources[name] = UnlockedSource(**asdict(source))
    return replace(config, sources=sources)


def write_lock(path: str, entries: dict[str, Locked]) -> None:
    import tomlkit

    tables = msgspec.to_builtins(entries, order="deterministic")
    text = _HEADING + tomlkit.dumps({"version": _FORMAT, "sources": tables})
    replace_file(path, os.fsencode(text), mode=0o666)
