"""Reading files out of a mirror, a piece at a time.

Everywhere else a file is named by its SHA-1 blob id, so that any two compare. Here that name is
translated for a SHA-256 repository, whose mirror therefore holds every file of its commits.
"""

import fcntl
import hashlib
import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import IO

from syncd.content.files import streamed_blob_id
from syncd.content.limits import MERGE_BYTES
from syncd.git import runner
from syncd.git.errors import DamagedMirrorError, GitError
from syncd.util import cache
from syncd.util.files import read_bytes

SHA256_DIGITS = 64
_CHUNK = 1 << 20


class Reader:
    """Answers many small requests with one git, as starting git costs more than a few files do."""

    MOST_BLOBS = 50  # The request must fit in a pipe, as nobody reads the answer until it is written.

    def __init__(self, git_dir: str) -> None:
        self._git_dir = git_dir
        self._stack = ExitStack()
        self._process: runner.Process | None = None

    def read(self, blobs: Sequence[str]) -> list[bytes]:
        """Read blobs by git's own ids. Raises if one is absent."""
        if self._process is None:
            self._process = self._stack.enter_context(runner.started(self._git_dir, "cat-file", "--batch"))
        assert self._process.stdin
        try:
            with suppress(BrokenPipeError):  # The answer then says why.
                self._process.stdin.write(runner.lines(blobs))
                self._process.stdin.flush()
            return [b"".join(required(chunks)) for chunks in _answers(self._process, blobs)]
        except BaseException:
            self.close()  # Half an answer may be left.
            raise

    def close(self) -> None:
        self._process = None
        self._stack.close()


def is_sha256(git_dir: str) -> bool:
    try:
        return b"sha256" in read_bytes(f"{git_dir}/config")
    except OSError:
        return False


def sha1_names(git_dir: str) -> dict[str, str]:
    """The SHA-1 id of each blob in a SHA-256 mirror, by git's id. Empty for any other mirror."""
    if not is_sha256(git_dir):
        return {}
    path, sizes = f"{git_dir}/sha1-names", sizes_of(git_dir)
    known = cache.load(path, dict[str, str]) or {}
    names = {blob: known[blob] for blob in sizes if blob in known}
    new = [blob for blob in sizes if blob not in known]
    for blob, chunks in zip(new, _stream(git_dir, new), strict=True):
        names[blob] = streamed_blob_id(sizes[blob], required(chunks))
    if names != known:
        cache.save(path, names)
    return names


def git_ids_of(git_dir: str, blobs: Collection[str]) -> list[str]:
    """Git's own ids for those of the blobs that the mirror has."""
    if not blobs:
        return []
    names = sha1_names(git_dir)
    return [blob for blob in sizes_of(git_dir) if names.get(blob, blob) in blobs]


def stream(git_dir: str, blobs: Sequence[str]) -> Iterator[Iterator[bytes] | None]:
    """Each blob's chunks, in order; None for one that is absent."""
    if blobs:
        git_ids = {name: blob for blob, name in sha1_names(git_dir).items()}
        yield from _stream(git_dir, [git_ids.get(blob, blob) for blob in blobs])


def verify(git_dir: str) -> None:
    """Read every blob. Raises GitError if one is not what its id says."""
    for chunks in _stream(git_dir, list(sizes_of(git_dir))):
        required(chunks)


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
        raise DamagedMirrorError
    return chunks


def sizes_of(git_dir: str, blobs: Collection[str] | None = None) -> dict[str, int]:
    """The size of every blob that the mirror has, or has among `blobs`, by git's id."""
    everything = ("--batch-all-objects", "--unordered") if blobs is None else ()
    listing = runner.run(git_dir, "cat-file", "--batch-check", *everything, stdin=runner.lines(blobs or ()))
    rows = [line.split() for line in listing.decode().splitlines()]
    return {row[0]: int(row[2]) for row in rows if row[1] == "blob"}


def _stream(git_dir: str, blobs: Sequence[str]) -> Iterator[Iterator[bytes] | None]:
    if not blobs:
        return
    with runner.started(git_dir, "cat-file", "--batch", "--buffer") as process:
        assert process.stdin and process.stdout
        if sys.platform == "linux":
            with suppress(OSError):  # So that git unpacks the next files while we write these.
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _CHUNK)
        asker = threading.Thread(target=_ask, args=(process.stdin, blobs), daemon=True)
        asker.start()
        yield from _answers(process, blobs)
        asker.join()


def _answers(process: runner.Process, blobs: Sequence[str]) -> Iterator[Iterator[bytes] | None]:
    assert process.stdout
    for blob in blobs:
        header = process.stdout.readline().split()
        if header[1:] == [b"missing"]:
            yield None
            continue
        if len(header) != 3:
            raise _why_it_ended(process)
        chunks = _chunks(process.stdout, blob, int(header[2]))
        yield chunks
        for _ in chunks:  # Whatever the caller left unread.
            pass


def _why_it_ended(process: runner.Process) -> GitError:
    """Git's own reason, if it has gone and left one."""
    assert process.stderr
    os.set_blocking(process.stderr.fileno(), False)
    said = process.stderr.read()
    return GitError(said.decode(errors="replace")) if said else DamagedMirrorError()


def _ask(pipe: IO[bytes], blobs: Sequence[str]) -> None:
    with suppress(OSError, ValueError), pipe:
        pipe.write(runner.lines(blobs))


def _chunks(pipe: IO[bytes], blob: str, size: int) -> Iterator[bytes]:
    algorithm = "sha256" if len(blob) == SHA256_DIGITS else "sha1"
    hasher = hashlib.new(algorithm, b"blob %d\0" % size, usedforsecurity=False)  # Git does not check.
    while size:
        chunk = pipe.read(min(size, _CHUNK))
        if not chunk:
            raise DamagedMirrorError
        size -= len(chunk)
        hasher.update(chunk)
        yield chunk
    if pipe.read(1) != b"\n" or hasher.hexdigest() != blob:
        raise DamagedMirrorError
