"""Reading files out of a mirror, a piece at a time."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO

from syncd.skills.limits import MERGE_BYTES
from syncd.sources import git
from syncd.sources.failures import GitError

_CHUNK = 1 << 20


def stream(git_dir: str, blobs: Sequence[str]) -> Iterator[Iterator[bytes] | None]:
    """Each blob's chunks, in order; None for one that is absent."""
    if not blobs:
        return
    with git.started(git_dir, "cat-file", "--batch", "--buffer") as process:
        assert process.stdin and process.stdout
        asker = threading.Thread(target=_ask, args=(process.stdin, blobs), daemon=True)
        asker.start()
        for blob in blobs:
            header = process.stdout.readline().split()
            if header[1:] == [b"missing"]:
                yield None
                continue
            if len(header) != 3:
                raise _damaged()
            chunks = _chunks(process.stdout, blob, int(header[2]))
            yield chunks
            for _ in chunks:  # Whatever the caller left unread.
                pass
        asker.join()


def read(git_dir: str, blobs: Sequence[str]) -> dict[str, bytes]:
    """Those of the blobs that are there and small enough to hold in memory."""
    found = {}
    for blob, chunks in zip(blobs, stream(git_dir, blobs), strict=True):
        if chunks and len(data := b"".join(islice(chunks, MERGE_BYTES // _CHUNK + 1))) <= MERGE_BYTES:
            found[blob] = data
    return found


def are_sound(git_dir: str, needed: Sequence[str], optional: Sequence[str]) -> bool:
    """Whether the mirror has every needed blob, and those that it has of either kind are undamaged."""
    try:
        present = [chunks is not None for chunks in stream(git_dir, [*needed, *optional])]
    except GitError:
        return False
    return all(present[: len(needed)])


def required(chunks: Iterator[bytes] | None) -> Iterator[bytes]:
    if chunks is None:
        raise _damaged()
    return chunks


def _ask(pipe: IO[bytes], blobs: Sequence[str]) -> None:
    with suppress(OSError, ValueError), pipe:
        pipe.write("".join(f"{blob}\n" for blob in blobs).encode())


def _chunks(pipe: IO[bytes], blob: str, size: int) -> Iterator[bytes]:
    hasher = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)  # Git serves without checking.
    while size:
        chunk = pipe.read(min(size, _CHUNK))
        if not chunk:
            raise _damaged()
        size -= len(chunk)
        hasher.update(chunk)
        yield chunk
    if pipe.read(1) != b"\n" or hasher.hexdigest() != blob:
        raise _damaged()


def _damaged() -> GitError:
    return GitError("the cached copy of the repository is damaged or gone")
