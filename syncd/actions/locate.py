"""From what a person typed after `subscribe` to the keys of a source."""

import os
import re
from collections.abc import Collection
from itertools import chain, count

from msgspec import Struct

from syncd.actions.pasted import parse_pasted, refuse_archive
from syncd.config.address import Address, require_allowed
from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.git.mirror import Mirror
from syncd.git.remote import Remote
from syncd.util.files import is_within
from syncd.util.problems import SyncdError, UsageError

_KINDS_OF_REF = ("refs/heads/", "refs/tags/")
_SAYS_LITTLE = ("skills", "agent-skills", "agents", "claude-skills")


class Location(Struct, frozen=True):
    keys: dict[str, str]  # `url` or `folder`, and what a pasted page says of `ref` and `path`.
    repository: str
    names: list[str]  # For the source, best first.
    skill: str = ""  # The one that the address names, if any.

    def free_name(self, taken: Collection[str]) -> str:
        numbered = (f"{self.names[0]}-{number}" for number in count(2))
        return next(name for name in chain(self.names, numbered) if name not in taken)


def locate(paths: Paths, text: str, timeout: float, project_root: str = "") -> Location:
    path = os.path.abspath(os.path.expanduser(text))
    if text and os.path.isdir(path) and not _is_bare_repository(path):
        return _folder(paths, path, project_root)
    refuse_archive(text)
    if text.startswith((".", "/", "~")) and not any(map(_exists, (path, path.partition("#")[0]))):
        raise UsageError("no-folder", f"There is no folder {path}.", "Check the path, or give a git URL.")
    pasted = parse_pasted(path if text and (os.path.isdir(path) or text.startswith(".")) else text)
    address = pasted.address
    keys = {"url": address.url} | ({"path": pasted.path} if pasted.path else {})
    if address.page:
        require_allowed(address, load_config(paths).allowed)
        keys |= _split_page(paths, address, timeout)
    elif address.ref:
        keys["ref"] = address.ref
    steps, name = address.repository.split("/"), address.name
    owner = steps[-2] if len(steps) > 2 else ""  # The first step is the host.
    hosted = not address.repository.startswith("/") and owner
    names = [owner if hosted and name.lower() in _SAYS_LITTLE else name, f"{owner}-{name}"]
    return Location(keys, address.repository, [_source_name(name) for name in names], pasted.skill)


def _folder(paths: Paths, path: str, project_root: str) -> Location:
    real = os.path.realpath(path)
    if is_within(real, paths.store) or is_within(real, paths.work):
        raise UsageError(
            "in-store", f"{path} is in the store already.", "Run `syncd sync` to link what is there."
        )
    if project_root:
        written, path = os.path.relpath(real, project_root), real
    else:
        written = "~" + path[len(paths.home) :] if is_within(path, paths.home) else path
    return Location({"folder": written}, path, [_source_name(os.path.basename(path))])


def _exists(path: str) -> bool:
    return os.path.exists(path) or os.path.exists(f"{path}.git")


def _is_bare_repository(path: str) -> bool:
    return os.path.isfile(f"{path}/HEAD") and os.path.isdir(f"{path}/objects")


def _split_page(paths: Paths, address: Address, timeout: float) -> dict[str, str]:
    """Split a page's address into ref and path. A ref may hold slashes, so only the remote can tell."""
    remote = Remote(Mirror(paths.cache, address.repository), address.url, timeout)
    refs = remote.refs("--heads", "--tags")
    kind = next((kind for kind in _KINDS_OF_REF if address.page.startswith(kind)), "")
    parts = address.page.removeprefix(kind).split("/")
    for length in range(len(parts), 0, -1):
        ref = "/".join(parts[:length])
        matches = [prefix for prefix in _KINDS_OF_REF if prefix + ref in refs]
        if matches or re.fullmatch(r"[0-9a-f]{7,64}|HEAD", ref):
            keys = {"ref": kind + ref if len(matches) > 1 else ref, "path": "/".join(parts[length:])}
            return {key: value for key, value in keys.items() if value}
    message = f"No branch or tag of {address.repository} starts `{address.page}`."
    raise SyncdError("no-ref", message, "Give the repository's URL with --ref and --path.")


def _source_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-")[:56] or "skills"
