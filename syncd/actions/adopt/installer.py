"""What the `skills` installer has recorded, and how it copies."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from syncd.base.files import read_bytes
from syncd.base.problems import Problem
from syncd.config.places import Places

_LOCK = ".skill-lock.json"
_FROM_GIT = ("github", "gitlab", "git", "local")
_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"


class Installed(Struct, frozen=True, rename="camel"):
    source: str = ""
    source_url: str = ""
    source_type: str = ""
    ref: str | None = None
    skill_path: str | None = None
    skill_folder_hash: str = ""
    name: str = ""  # The entry's key.

    @property
    def address(self) -> str:
        """Empty for a skill that came from a web site or a package."""
        return (self.source_url or self.source) if self.source_type in _FROM_GIT else ""

    @property
    def path(self) -> str | None:
        return None if self.skill_path is None else posixpath.dirname(self.skill_path)


def read_locks(places: Places) -> tuple[dict[str, Installed], list[Problem]]:
    """By the name of the folder that each was installed in."""
    state = os.environ.get("XDG_STATE_HOME") or f"{places.home}/.local/state"
    paths = [f"{places.home}/.agents/{_LOCK}", f"{state}/skills/{_LOCK}"]
    found, problems = {}, []
    for path in sorted(filter(os.path.exists, paths), key=os.path.getmtime):  # The newer one wins.
        try:
            for name, fields in json.loads(read_bytes(path))["skills"].items():
                found[_folder_name(name)] = msgspec.convert(fields | {"name": name}, Installed)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            message = f"{path} cannot be read ({error}), so skills in it may stay your own."
            remedy = "Repair it, or run `syncd subscribe SOURCE` and then `syncd adopt SKILL`."
            problems.append(Problem("bad-lock", message, remedy))
    return found, problems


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
    """`localeCompare`, for ASCII. Beyond that a hash may not match, and the closest version is used."""
    order = [_COLLATION.index(one) if one in _COLLATION else ord(one) for one in path.lower()]
    return order, path.swapcase()


def _folder_name(name: str) -> str:
    return re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip(".-")[:255] or "unnamed-skill"
