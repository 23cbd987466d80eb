"""Records that may be lost at any time: one that is missing, damaged or outdated reads as absent."""

import hashlib
import os
import zlib
from contextlib import suppress
from typing import TypeVar

import msgspec

from syncd import __version__
from syncd.base.files import read_bytes, replace_file

T = TypeVar("T")


def digest(*parts: object) -> str:
    """A short name for some values, fit for a file name."""
    return hashlib.sha256(os.fsencode(repr(parts))).hexdigest()[:20]


def load(path: str, kind: type[T]) -> T | None:
    try:
        data = read_bytes(path)
        return msgspec.msgpack.decode(data[4:], type=kind) if data[:4] == _checksum(data[4:]) else None
    except (OSError, msgspec.DecodeError):
        return None


def save(path: str, record: object) -> None:
    with suppress(OSError, UnicodeEncodeError):
        write(path, record)


def write(path: str, record: object) -> None:
    """For a record whose failure to arrive must be heard of."""
    data = msgspec.msgpack.encode(record)
    replace_file(path, _checksum(data) + data, durable=False)


def _checksum(data: bytes) -> bytes:
    # Seeded with the version, so that what one release worked out is never taken for another's.
    return zlib.crc32(data, zlib.crc32(__version__.encode())).to_bytes(4)
