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
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import IO

from syncd.content.files import streamed_blob_id
from syncd.content.limits import MB, MERGE_BYTES
from syncd.git import runner
from syncd.git.errors import DamagedMirrorError, GitError
from syncd.util import cache
from syncd.util.files import read_bytes

SHA256_DIGITS = 64
_CHUNK = 1 << 20
_FIT_IN_A_PIPE = 50  # Blobs in a request that can be written before anybody reads the answer.
_REMEMBERED_FILE, _REMEMBERED_IN_ALL = 200_000, 16 * MB  # Bytes.

Chunks = Iterator[bytes]


class _Memory:
    """Small files that have been read, since naming, examining and installing a skill read the same ones."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.room = _REMEMBERED_IN_ALL
        self.users = 0
        self.lock = threading.Lock()

    def add(self, blob: str, data: bytes) -> None:
        with self.lock:
            if blob not in self.files:
                self.files[blob] = data
                self.room -= len(data)


_memory = _Memory()


@contextmanager
def remembering() -> Iterator[None]:
    """Keep the small files that a `Reader` remembers, for all threads, until the last such block ends."""
    with _memory.lock:
        _memory.users += 1
    try:
        yield
    finally:
        with _memory.lock:
            _memory.users -= 1
            if not _memory.users:
                _memory.files, _memory.room = {}, _REMEMBERED_IN_ALL


class Reader(ExitStack):
    """Answers one request after another with the same git, as starting it costs more than many files do."""

    def __init__(self, git_dir: str, *, remembers: bool = False) -> None:
        super().__init__()
        if remembers:
            self.enter_context(remembering())
        self._remembers = remembers
        self._git_dir = git_dir
        self._idle: list[runner.Process] = []

    def stream(self, blobs: Sequence[str]) -> Iterator[Chunks | None]:
        """Give each blob's chunks, in order; None for one that is absent."""
        known = _memory.files
        at_hand = {blob for blob in blobs if blob in known}
        answers = self.ask_git(git_ids(self._git_dir, [blob for blob in blobs if blob not in at_hand]))
        for blob in blobs:
            yield iter([known[blob]]) if blob in at_hand else next(answers)
        next(answers, None)  # Frees git for the next request.

    def ask_git(self, ids: Sequence[str]) -> Iterator[Chunks | None]:
        """As `stream`, but by git's own ids and with nothing from memory. The request is sent at once."""
        if not ids:
            return iter(())
        process = self._idle.pop() if self._idle else self._start()
        if len(ids) <= _FIT_IN_A_PIPE:
            _ask(process, ids)
        else:
            threading.Thread(target=_ask, args=(process, ids), daemon=True).start()
        return self._answers(process, ids)

    def _start(self) -> runner.Process:
        process = self.enter_context(runner.started(self._git_dir, "cat-file", "--batch"))
        if sys.platform == "linux" and process.stdout:
            with suppress(OSError):  # So that git unpacks the next files while we work on these.
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _CHUNK)
        return process

    def _answers(self, process: runner.Process, ids: Sequence[str]) -> Iterator[Chunks | None]:
        assert process.stdout
        for blob in ids:
            header = process.stdout.readline().split()
            if header[1:] == [b"missing"]:
                yield None
                continue
            if len(header) != 3:
                raise _why_it_ended(process)
            size = int(header[2])
            chunks = _chunks(process.stdout, blob, size)
            if self._remembers and size < min(_REMEMBERED_FILE, _memory.room):
                data = b"".join(chunks)
                _memory.add(blob, data)
                chunks = iter([data])
            yield chunks
            for _ in chunks:  # Whatever the caller left unread.
                pass
        self._idle.append(process)  # Never one whose answer was left half read.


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
    with Reader(git_dir) as reader:
        for blob, chunks in zip(new, reader.ask_git(new), strict=True):
            names[blob] = streamed_blob_id(sizes[blob], required(chunks))
    if names != known:
        cache.save(path, names)
    return names


def git_ids(git_dir: str, blobs: Collection[str]) -> list[str]:
    """Git's own id for each of these blobs."""
    ids = {name: blob for blob, name in sha1_names(git_dir).items()} if blobs else {}
    return [ids.get(blob, blob) for blob in blobs]


def stream(git_dir: str, blobs: Sequence[str]) -> Iterator[Chunks | None]:
    """Give each blob's chunks, in order; None for one that is absent."""
    with Reader(git_dir) as reader:
        yield from reader.stream(blobs)


def verify(git_dir: str) -> None:
    """Read every blob. Raises GitError if one is not what its id says."""
    with Reader(git_dir) as reader:
        for chunks in reader.ask_git(list(sizes_of(git_dir))):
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
        with Reader(git_dir) as reader:
            answers = reader.ask_git(git_ids(git_dir, [*needed, *optional]))
            present = [chunks is not None for chunks in answers]
    except GitError:
        return False
    return all(present[: len(needed)])


def required(chunks: Chunks | None) -> Chunks:
    """Give a blob's chunks, or raise if the mirror lacks it."""
    if chunks is None:
        raise DamagedMirrorError
    return chunks


def sizes_of(git_dir: str, blobs: Collection[str] | None = None) -> dict[str, int]:
    """The size of every blob that the mirror has, or has among `blobs`, by git's id."""
    everything = ("--batch-all-objects", "--unordered") if blobs is None else ()
    listing = runner.run(git_dir, "cat-file", "--batch-check", *everything, stdin=runner.lines(blobs or ()))
    rows = [line.split() for line in listing.decode().splitlines()]
    return {row[0]: int(row[2]) for row in rows if row[1] == "blob"}


def _why_it_ended(process: runner.Process) -> GitError:
    """Git's own reason, if it has gone and left one."""
    assert process.stderr
    os.set_blocking(process.stderr.fileno(), False)
    said = process.stderr.read()
    return GitError(said.decode(errors="replace")) if said else DamagedMirrorError()


def _ask(process: runner.Process, blobs: Sequence[str]) -> None:
    assert process.stdin
    with suppress(OSError, ValueError):  # The answer then says why.
        process.stdin.write(runner.lines(blobs))
        process.stdin.flush()


def _chunks(pipe: IO[bytes], blob: str, size: int) -> Chunks:
    """Read one blob from git's answer, and raise at its end if it is not what its id says."""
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
