"""The comment by which syncd knows a generated file, and whether it was edited since."""

import json
import re

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from syncd.content.files import blob_id

_FENCE = b"---\n"
_LABEL = b"# Installed by syncd "
_COMMENT = re.compile(rb"(?m)^" + _LABEL + rb"([0-9a-f]{40}) (\{.*\})[ \t\r]*\n")
# Where instructions start, in Markdown and in TOML. A receipt that they quote is not the file's own.
_INSTRUCTIONS = re.compile(rb"\n(?:---|developer_instructions)")


class GeneratedFrom(Struct, frozen=True, forbid_unknown_fields=True):
    """What a file was generated from."""

    name: str
    repository: str
    path: str
    file: str  # Its own name. Under another, it is a copy that the person made.


class Comment(Struct, frozen=True):
    origin: GeneratedFrom
    written: str  # The blob id of `content` when it was installed.
    content: bytes  # The file as it is now, without the comment.

    @property
    def is_edited(self) -> bool:
        return blob_id(self.content) != self.written


def with_receipt(data: bytes, origin: GeneratedFrom, written: str) -> bytes:
    """A file with a receipt at the top of its frontmatter or TOML. `written` is its blob before edits."""
    # Claude Code would end the frontmatter at `---`, even in a comment.
    record = json.dumps(asdict(origin), sort_keys=True, separators=(",", ":")).replace("--", r"-\u002d")
    start = len(_FENCE) if data.startswith(_FENCE) else 0
    return data[:start] + _LABEL + f"{written} {record}\n".encode() + data[start:]


def read_comment(data: bytes) -> Comment | None:
    """A file's receipt. None if it has no whole one, which makes it the person's own."""
    instructions = _INSTRUCTIONS.search(data)
    found = _COMMENT.search(data, 0, instructions.start() + 1 if instructions else len(data))
    if not found:
        return None
    try:
        origin = msgspec.convert(json.loads(found[2]), GeneratedFrom)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    return Comment(origin, found[1].decode(), data[: found.start()] + data[found.end() :])
