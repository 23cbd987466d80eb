"""Records that may be lost at any time: one that is missing, damaged or outdated reads as absent."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

import msgspec

from syncd import __version__
from syncd.util.files import read_bytes, replace_file

T = TypeVar("T")
# What one release worked out is never taken for another's. A `lasting` record holds plain facts, which
# every release may use, and so it keeps the first one's mark.
# One with a `maker` also lapses when that changes.
_FIRST_RELEASE = "0.1.0"


def digest(*parts: object) -> str:
    """A short name for some values, fit for a file name."""
    return hashlib.sha256(os.fsencode(repr(parts))).hexdigest()[:20]


def load(path: str, kind: type[T], *, lasting: bool = False, maker: str = "") -> T | None:
    try:
        data = read_bytes(path)
        if data[:4] != _checksum(data[4:], lasting, maker):
            return None
        return msgspec.msgpack.decode(data[4:], type=kind)
    except (OSError, msgspec.DecodeError):
        return None


def save(path: str, record: object, *, lasting: bool = False, maker: str = "") -> None:
    with suppress(OSError, UnicodeEncodeError):
        write(path, record, lasting=lasting, maker=maker)


def write(path: str, record: object, *, lasting: bool = False, maker: str = "") -> None:
    """Save a record. Unlike `save`, this raises if it cannot."""
    data = msgspec.msgpack.encode(record)
    replace_file(path, _checksum(data, lasting, maker) + data, durable=False)


class CacheFile(NamedTuple):
    path: str
    maker: str


class Memo(Generic[T]):
    """Results that are slow to work out, by key. Saving drops those that were not asked for."""

    def __init__(self, file: CacheFile, kind: type[T]) -> None:
        self._file = file
        self._earlier = load(file.path, dict[str, kind], maker=file.maker) or {}  # type: ignore[valid-type]
        self._used: dict[str, T] = {}

    def get(self, key: str, work_out: Callable[[], T]) -> T:
        if key not in self._used:
            self._used[key] = self._earlier[key] if key in self._earlier else work_out()
        return self._used[key]

    def save(self) -> None:
        if self._used.keys() != self._earlier.keys():
            save(self._file.path, self._used, maker=self._file.maker)


def _checksum(data: bytes, lasting: bool, maker: str) -> bytes:
    release = _FIRST_RELEASE if lasting else __version__
    return zlib.crc32(data, zlib.crc32((release + maker).encode())).to_bytes(4)
