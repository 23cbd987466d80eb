"""What the `skills` installer and `gh skill` leave behind: their lock files, and their changes to a skill."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncd.config.paths import Paths
from syncd.content import frontmatter
from syncd.content.limits import InvalidSkillError
from syncd.content.yamltext import Value
from syncd.util.files import read_bytes, replace_file
from syncd.util.problems import Problem
from syncd.util.text import some

_LOCK = ".skill-lock.json"
_VERSION = 3
_LOCK_FAULTS = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
_FROM_GIT = ("github", "gitlab", "git", "local")
_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"


class LockListing(Struct, frozen=True):
    """A skill's entry in one lock file, as it is written there."""

    lock: str
    name: str
    fields: dict[str, Any]


class LockEntry(Struct, frozen=True, rename="camel"):
    source: str = ""
    source_url: str = ""
    source_type: str = ""
    ref: str | None = None
    pinned_ref: str = ""
    skill_path: str | None = None
    skill_folder_hash: str = ""
    name: str = ""  # The entry's key.
    listings: list[LockListing] = []  # It may be in both lock files.

    @property
    def address(self) -> str:
        """Its repository or folder. Empty for a skill that came from a web site or a package."""
        return (self.source_url or self.source) if self.source_type in _FROM_GIT else ""

    @property
    def path(self) -> str | None:
        return None if self.skill_path is None else posixpath.dirname(self.skill_path)


def read_locks(paths: Paths) -> tuple[dict[str, LockEntry], list[Problem]]:
    """Read the lock files' entries, by the name of the folder that each was installed in."""
    state = os.environ.get("XDG_STATE_HOME") or f"{paths.home}/.local/state"
    locks = [f"{paths.home}/.agents/{_LOCK}", f"{state}/skills/{_LOCK}"]
    found: dict[str, LockEntry] = {}
    problems = []
    for path in sorted(filter(os.path.exists, locks), key=os.path.getmtime):  # The newer one wins.
        try:
            for name, fields in json.loads(read_bytes(path))["skills"].items():
                entry = msgspec.convert(fields | {"name": name}, LockEntry)
                older = found.get(folder := _folder_name(entry), LockEntry())
                found[folder] = replace(entry, listings=[*older.listings, LockListing(path, name, fields)])
        except _LOCK_FAULTS as error:
            message = f"{path} cannot be read ({error}), so skills in it may stay your own."
            remedy = "Repair it, or run `syncd subscribe SOURCE` and then `syncd adopt SKILL`."
            problems.append(Problem("bad-lock", message, remedy))
    return found, problems


def encode_listings(listings: list[LockListing]) -> str:
    return json.dumps(msgspec.to_builtins(listings))


def decode_listings(text: str) -> list[LockListing]:
    return msgspec.convert(json.loads(text), list[LockListing])


def set_in_locks(listings: Iterable[LockListing], *, listed: bool) -> list[Problem]:
    """Take skills out of their lock files, as `skills update` replaces every listed folder, or put them back.

    A skill that has been installed again since keeps its newer entry.
    """
    by_lock: dict[str, list[LockListing]] = {}
    for listing in listings:
        by_lock.setdefault(listing.lock, []).append(listing)
    problems = []
    for path, group in by_lock.items():
        try:
            blank = {"version": _VERSION, "skills": {}}
            lock: Any = json.loads(read_bytes(path)) if os.path.exists(path) else blank
            for listing in group:
                if listed:
                    lock["skills"].setdefault(listing.name, listing.fields)
                else:
                    lock["skills"].pop(listing.name, None)
            replace_file(path, json.dumps(lock, indent=2, ensure_ascii=False).encode(), mode=0o666)
        except _LOCK_FAULTS as error:
            if listed:
                remedy = "Install them again with that tool, for it to update them."
            else:
                remedy = "Correct that and run `syncd adopt`. Until then, `skills update` would replace them."
            message = f"Could not change {some(listing.name for listing in group)} in {path} ({error})."
            problems.append(Problem("bad-lock", message, remedy))
    return problems


def is_never_copied(path: str) -> bool:
    *folders, name = path.split("/")
    return name == "metadata.json" or not {"__pycache__", "__pypackages__"}.isdisjoint(folders)


def folder_hash(contents: Mapping[str, bytes]) -> str:
    """The lock's SHA-256 of a folder's regular files."""
    hasher = hashlib.sha256()
    for path in sorted(contents, key=_as_javascript_sorts):
        if "node_modules" not in path.split("/")[:-1]:
            hasher.update(os.fsencode(path) + contents[path])
    return hasher.hexdigest()


def _as_javascript_sorts(path: str) -> tuple[list[int], str]:
    """Sort as `localeCompare` does ASCII. Beyond that a hash may differ, and the closest version is used."""
    order = [_COLLATION.index(char) if char in _COLLATION else ord(char) for char in path.lower()]
    return order, path.swapcase()


def _folder_name(entry: LockEntry) -> str:
    if "/" in entry.name and f"/{entry.path}".endswith(f"/{entry.name}"):
        return posixpath.basename(entry.name)  # `gh` lists skills/AUTHOR/NAME as AUTHOR/NAME.
    return re.sub(r"[^a-z0-9._]+", "-", entry.name.lower()).strip(".-")[:255] or "unnamed-skill"


_PREFIX = "github-"
_TRACKING_LINE = re.compile(rf"(?m)^[ \t]+{_PREFIX}[\w-]+:.*\n")


def without_gh_changes(installed: bytes, original: bytes) -> bytes:
    """`original`, with the changes that the person made to `installed`. A file not from gh is left alone.

    gh adds `metadata.github-*`, sorts the frontmatter's keys and trims the body, none of which is an edit.
    `gh skill update` replaces any folder that has those keys.
    """
    try:
        mine, theirs = frontmatter.parse(installed), frontmatter.parse(original)
    except InvalidSkillError:
        return installed
    metadata = mine.fields.get("metadata")
    if not isinstance(metadata, dict) or f"{_PREFIX}tree-sha" not in metadata:
        return installed

    entries, edited = frontmatter.split(theirs.written or ""), frontmatter.split(mine.header)
    edited["metadata"] = _TRACKING_LINE.sub("", edited["metadata"])
    before, after = _meaning(theirs.fields), _meaning(mine.fields)
    if edited[""].strip():
        entries[""] = edited[""]
    for key in before | after:
        if before.get(key) != after.get(key):
            notes = frontmatter.split_notes(entries.get(key, ""))[1]
            entries[key] = (edited.get(key, "") if key in after else "") + notes
    header = "".join(entries.values())

    body = mine.body
    if theirs.written is not None:
        body = theirs.body.removesuffix(theirs.body.lstrip("\r\n")) + body
    if not theirs.body.endswith("\n"):
        body = body.removesuffix("\n")
    if theirs.written is None and not header:
        return body.encode()
    return f"{theirs.fences[0]}{header}{theirs.fences[1]}{body}".encode()


def _meaning(fields: dict[str, Value]) -> dict[str, object]:
    """The fields without gh's own, in a form that its respelling does not change."""
    meaning = {key: _plain(value) for key, value in fields.items()}
    metadata = meaning.pop("metadata", None)
    if isinstance(metadata, dict):
        own = {key: value for key, value in metadata.items() if not key.startswith(_PREFIX)}
        meaning |= {"metadata": own} if own else {}
    return meaning


def _plain(value: Value) -> object:
    """One spelling of a value.

    Go writes `1.0` as `1`, `True` as `true`, nothing as `null`, and a date with its midnight.
    """
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    text = value.strip().removesuffix("T00:00:00Z")
    with suppress(ValueError):
        return repr(float(text))
    if text.lower() in ("", "~", "null"):
        return ""
    return text.lower() if text.lower() in ("true", "false") else text
