"""JSON that may hold paths, or be of any shape. Unlike msgspec, `json` can spell a path that is not UTF-8."""

import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Json = dict[str, Any]


def encode(record: object) -> bytes:
    return json.dumps(msgspec.to_builtins(record, order="deterministic"), indent=1).encode() + b"\n"


def decode(data: bytes, kind: type[T]) -> T:
    """Parse a record of this kind, or raise ValueError."""
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), kind)


def as_table(value: object) -> Json:
    """Take anything but an object for an empty one."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Make a list of a value that may be one item or several."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
