"""What the person has accepted, by repository. It is kept apart from every store, and outlasts them."""

import os
from collections.abc import Collection, Mapping

from msgspec import Struct

from syncd.config.paths import Paths
from syncd.content.files import Files
from syncd.content.power import Power
from syncd.util import jsontext
from syncd.util.cache import digest
from syncd.util.files import locked, read_bytes, replace_file
from syncd.util.problems import SyncdError

_FORMAT = 1


class Accepted(Struct, frozen=True, omit_defaults=True):
    """One version of a skill that the person accepted, with all its powers."""

    powers: frozenset[Power] = frozenset()
    human_only: frozenset[str] = frozenset()  # The agents that it tells so.
    files: str = ""  # See `files_id`.
    in_project: bool = False  # Only a project has had it, and nobody approved it as a whole there.


Consent = dict[str, tuple[Accepted, ...]]  # By a skill's path in its repository, oldest first.


class _Stored(Struct, frozen=True):
    version: int
    repository: str
    skills: Consent


def files_id(files: Files) -> str:
    """Digest a version of a skill. The result is stored, so it must not change."""
    return digest(sorted(files.items()))


def read_consent(paths: Paths, repository: str) -> Consent | None:
    """What was accepted of a repository. None if this home has never had it."""
    path = _path(paths, repository)
    try:
        stored = jsontext.decode(read_bytes(path), _Stored)
    except FileNotFoundError:
        return None
    except ValueError as error:
        remedy = "Upgrade syncd, restore the file, or delete it. Without it, new powers wait for approval."
        raise SyncdError("consent", f"{path} cannot be read: {error}.", remedy) from None
    if stored.version != _FORMAT:
        raise SyncdError("consent", f"{path} comes from a newer syncd.", "Upgrade syncd.")
    return stored.skills


def write_consent(paths: Paths, changes: Mapping[str, Consent]) -> None:
    """Replace the entries of some skills, by repository. Even with none, the repository is then known."""
    for repository, skills in changes.items():
        with locked(f"{paths.data}/consent/lock"):  # Projects and the home have separate locks.
            merged = (read_consent(paths, repository) or {}) | skills
            replace_file(_path(paths, repository), jsontext.encode(_Stored(_FORMAT, repository, merged)))


def unknown_project_names(paths: Paths, names: Collection[str]) -> list[str]:
    """Those of a project's names under which this home has never synced it."""
    return [name for name in names if not os.path.exists(_project_path(paths, name))]


def note_project(paths: Paths, names: Collection[str]) -> None:
    for name in unknown_project_names(paths, names):
        replace_file(_project_path(paths, name), os.fsencode(f"{name}\n"), durable=False)


def _path(paths: Paths, repository: str) -> str:
    return f"{paths.data}/consent/{digest(repository)}.json"


def _project_path(paths: Paths, name: str) -> str:
    return f"{paths.data}/consent/projects/{digest(name)}"
