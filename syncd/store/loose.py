"""Single files that syncd generates into an agent's folder, each with its receipt in a comment."""

import os
import re
from collections.abc import Collection

from syncd.content.limits import MERGE_BYTES
from syncd.content.naming import key_for
from syncd.content.receipt_comment import Comment, read_comment
from syncd.store.clashes import Resolution
from syncd.util.files import read_bytes, walk

_NAME = re.compile(rb"""(?m)^name[ \t]*[:=][ \t]*["']?([^"'\r\n]+)""")
_ENDINGS = re.compile(r"(\.agent)?\.(md|toml)$")


class LooseFile(Comment, frozen=True):
    path: str
    resolution: Resolution | None = None  # How the person settles its conflict in this pass.


def read_loose(path: str) -> LooseFile | None:
    """Read a file that syncd generated. None for anything else."""
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    receipt = read_comment(data := read_bytes(path, MERGE_BYTES + 1))
    if receipt is None or len(data) > MERGE_BYTES or not path.endswith(f"/{receipt.origin.file}"):
        return None
    return LooseFile(receipt.origin, receipt.written, receipt.content, path)


def read_loose_folder(
    folder: str, served: Collection[str], untouchable: Collection[str]
) -> tuple[list[LooseFile], dict[str, str]]:
    """Read the files that this store generated, and the paths of all others by the names that they take."""
    ours, others = [], {}
    for path in untouchable:  # One that git tracks keeps its name even while it is deleted.
        if os.path.dirname(path) == folder:
            others[os.path.basename(path)] = path
    for path, entry in walk(folder):
        may_be_ours = _is_readable(entry) and "/" not in path and entry.path not in untouchable
        if may_be_ours and (file := read_loose(entry.path)) and file.origin.name in served:
            ours.append(file)
            continue
        others[path] = entry.path
        if name := name_in(entry):
            others[name] = entry.path
    return ours, others


def name_in(entry: os.DirEntry[str]) -> str:
    """The name that agents know a file by, which its own `name` decides. Empty if they cannot read it."""
    if not _is_readable(entry):
        return ""
    named = _NAME.search(read_bytes(entry.path, 8192))
    return key_for(named[1].decode(errors="replace") if named else _ENDINGS.sub("", entry.name))


def _is_readable(entry: os.DirEntry[str]) -> bool:
    return bool(_ENDINGS.search(entry.name)) and entry.is_file() and os.access(entry, os.R_OK)
