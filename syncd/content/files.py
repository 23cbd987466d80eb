"""A skill's content, named as git names it, so that disk and repository compare without reading both."""

import hashlib
import posixpath
import stat
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

SKILL_MD = "SKILL.md"
SUBAGENT_MD = "SUBAGENT.md"
OPENAI_YAML = "agents/openai.yaml"
MCP_JSON = "mcp.json"
PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
RECEIPT = ".syncd.json"
REGULAR, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"


class NoBlob(StrEnum):
    """Why a file's blob is not known. An agent's copy may have these in its receipt, so they never change."""

    TOO_LARGE = "unread"  # And only the person has the file.
    UNREADABLE = "unreadable"
    NOT_NEEDED = ""


class File(Struct, frozen=True, gc=False):
    mode: str
    blob: str  # Git's id of its bytes, or a `NoBlob`. Stored records give back either as plain text.


Files = dict[str, File]  # By path within the skill.


def mode_of(bits: int) -> str:
    """Git's mode for a file or a link with these bits. Empty for anything else."""
    if stat.S_ISREG(bits):
        return EXECUTABLE if bits & stat.S_IXUSR else REGULAR
    return LINK if stat.S_ISLNK(bits) else ""


def blob_id(data: bytes) -> str:
    return streamed_blob_id(len(data), [data])


def inlined(contents: dict[str, bytes], mode: str, data: bytes) -> File:
    """Make a file of bytes that git does not have, and add them to `contents` under its blob."""
    file = File(mode, blob_id(data))
    contents[file.blob] = data
    return file


def streamed_blob_id(size: int, chunks: Iterable[bytes]) -> str:
    hasher = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def parents(path: str) -> list[str]:
    """The folders above a relative path, outermost first."""
    folders, end = [], path.find("/")
    while end >= 0:
        folders.append(path[:end])
        end = path.find("/", end + 1)
    return folders


def join(folder: str, path: str) -> str:
    """Join paths within a repository, whose root is the empty string."""
    return f"{folder}/{path}" if folder and path else folder or path


def lies_in(path: str, folder: str) -> bool:
    """Whether a path within a repository is a folder, or lies below it."""
    return not folder or f"{path}/".startswith(f"{folder}/")


def normal(folder: str, path: str) -> str | None:
    """Resolve a path in a folder, from the repository's root. None for one that leaves the repository."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    if joined.split("/")[0] in ("..", ""):
        return None
    return "" if joined == "." else joined


def is_safe(path: str) -> bool:
    """Whether no step of a path is `.`, `..` or git's own folder. Git itself lets a tree hold those."""
    return {".", "..", ".git"}.isdisjoint(path.lower().split("/"))


def as_committed(files: Files, originals: dict[str, File | None]) -> Files:
    """The files before adapting, given what that replaced."""
    return {path: file for path, file in (files | originals).items() if file}


def differing(old: Files, new: Files) -> list[str]:
    return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdx"))
