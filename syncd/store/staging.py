"""Building new versions of skills where no agent looks."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from syncd.content.files import EXECUTABLE, LINK, RECEIPT, REGULAR, File, Files, NoBlob, parents
from syncd.content.litter import is_disposable
from syncd.git import blobs
from syncd.store import receipt
from syncd.store.folder import Folder
from syncd.store.layout import Store
from syncd.store.scan import SETTLED_NS, Scanner
from syncd.store.swap import make_durable
from syncd.store.version import Version
from syncd.util import activity
from syncd.util.files import is_within, remove_tree
from syncd.util.problems import SyncdError
from syncd.util.text import count


class RaceError(Exception):
    """Someone changed a folder while it was being worked on."""


class Build(Struct):
    version: Version
    old: Folder | None
    path: str = ""
    error: Exception | None = None

    @property
    def files(self) -> Files:
        """The version's files, without those that are carried over from the old folder."""
        files, upstream = self.version.files, self.version.receipt.files
        if self.old is None or files is upstream:
            return files
        carried = set(self.old.carried)
        return {path: file for path, file in files.items() if path in upstream or path not in carried}


def stage(store: Store, builds: Sequence[Build], scanner: Scanner) -> None:
    """Give each build a complete, durable folder at its `path`, or an `error`."""
    activity.note(f"Writing {count(len(builds), 'skill')}")
    writer = _Writer(scanner)
    from_git: dict[str, list[tuple[Build, str]]] = {}
    slot = ""
    for build in builds:
        try:
            slot = slot or store.new_slot(store.staging)  # No two live skills have one name.
            build.path = f"{slot}/{build.version.receipt.name}"
            wanted = list(_write_what_is_at_hand(build, writer))
            from_git.setdefault(build.version.git_dir, []).extend((build, path) for path in wanted)
        except (OSError, UnicodeEncodeError) as error:
            writer.abandon(build, error)
    for git_dir, wanted_files in from_git.items():
        _write_from_git(git_dir, wanted_files, writer)
    for build in builds:
        try:
            if not build.error and not build.version.link:
                _finish(build, scanner)
        except (OSError, RaceError) as error:
            writer.abandon(build, error)
    try:
        make_durable(store.staging, writer.written)
    except OSError as error:
        for build in builds:
            build.error = build.error or error


class _Writer:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._settled = time.time_ns() - 2 * SETTLED_NS
        self.written: list[str] = []

    def abandon(self, build: Build, error: Exception) -> None:
        """Fail a build, and delete what it has written at once, as the others may need the space."""
        build.error = error
        if build.path:
            self.written = [path for path in self.written if not is_within(path, build.path)]
            with suppress(OSError):
                remove_tree(build.path)

    def folder(self, path: str) -> None:
        os.mkdir(path)
        self.written.append(path)

    def file(self, path: str, file: File, chunks: Iterable[bytes], *, verified: bool = True) -> None:
        if file.mode == LINK:
            os.symlink(b"".join(chunks), path)
            return
        mode = 0o777 if file.mode == EXECUTABLE else 0o666
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            for chunk in chunks:
                while chunk:
                    chunk = chunk[os.write(descriptor, chunk) :]
            if verified:
                # Dated a moment back, any later write shows, so the next pass need not read the file.
                os.utime(descriptor, ns=(self._settled, self._settled))
                self._scanner.remember(os.fstat(descriptor), file)
        finally:
            os.close(descriptor)
        self.written.append(path)

    def copy(self, source: str, path: str, file: File) -> None:
        if file.mode == LINK:
            os.symlink(os.readlink(source), path)
            return
        with open(source, "rb") as original:
            self.file(path, file, iter(partial(original.read, 1 << 20), b""), verified=False)
        shutil.copymode(source, path)  # A person's private file stays private.


def _write_what_is_at_hand(build: Build, writer: _Writer) -> Iterator[str]:
    """Write the files that are in memory or on the disk, and yield the paths of those that only git has."""
    version, old, files = build.version, build.old, build.files
    if version.link:
        os.symlink(version.link, build.path)
        return
    writer.folder(build.path)
    for folder in sorted({parent for path in files if "/" in path for parent in parents(path)}):
        writer.folder(f"{build.path}/{folder}")
    encoded = receipt.encode(version.receipt)
    writer.file(f"{build.path}/{RECEIPT}", File(REGULAR, NoBlob.NOT_NEEDED), [encoded], verified=False)
    for path, file in files.items():
        target = f"{build.path}/{path}"
        had = old.files.get(path) if old else None
        if old and had == file:
            _share(f"{old.path}/{path}", target)
        elif old and had and had.blob == file.blob and (had.mode == LINK) == (file.mode == LINK):
            writer.copy(f"{old.path}/{path}", target, file)
            if had.mode != file.mode:
                _set_executable(target, file.mode == EXECUTABLE)
        elif file.blob in version.inline:
            writer.file(target, file, [version.inline[file.blob]])
        elif version.disk_path:
            writer.copy(f"{version.disk_path}/{version.in_folder(path)}", target, file)
        else:
            yield path


def _write_from_git(git_dir: str, wanted: list[tuple[Build, str]], writer: _Writer) -> None:
    done = 0
    try:
        stream = blobs.stream(git_dir, [build.version.files[path].blob for build, path in wanted])
        for (build, path), chunks in zip(wanted, stream, strict=True):
            try:
                if not build.error:
                    writer.file(f"{build.path}/{path}", build.version.files[path], blobs.required(chunks))
            except OSError as error:
                writer.abandon(build, error)
            done += 1
    except (SyncdError, OSError) as error:
        for build, _ in wanted[done:]:
            build.error = build.error or error


def _finish(build: Build, scanner: Scanner) -> None:
    version, old = build.version, build.old
    if version.disk_path:
        built, had = scanner.scan(build.path, version.files).files, old.files if old else {}
        off = [path for path, file in build.files.items() if file not in (built.get(path), had.get(path))]
        if not all(map(is_disposable, off)):
            raise RaceError
    if old and not old.link:
        _keep_permissions(build, old)


def _keep_permissions(build: Build, old: Folder) -> None:
    """Close to others what the person had closed in the old folder."""
    for path in {"", *build.files, *(parent for file in build.files for parent in parents(file))}:
        before, after = f"{old.path}/{path}", f"{build.path}/{path}"
        if os.path.exists(before) and os.path.exists(after) and not os.path.islink(after):
            closed, mode = ~os.stat(before).st_mode & 0o066, os.stat(after).st_mode
            if mode & closed:
                os.chmod(after, mode & ~(closed | (closed & 0o044) >> 2))


def _share(source: str, target: str) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except (OSError, NotImplementedError):  # Not every file system has hard links.
        shutil.copy2(source, target, follow_symlinks=False)


def _set_executable(path: str, executable: bool) -> None:
    mode = os.stat(path).st_mode
    os.chmod(path, mode | (mode & 0o444) >> 2 if executable else mode & ~0o111)
