"""GitPython's `Repo`, on the runner's git. Import it only where it is used, as it is slow to load."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from io import BytesIO
from itertools import pairwise
from typing import Any

from syncd.content import limits
from syncd.content.files import SUBMODULE, File, Files, mode_of
from syncd.git import runner
from syncd.git.blobs import SHA256_DIGITS
from syncd.git.errors import GitError, OutputTooLargeError

try:
    import git
    from git import Commit, Object, Tree
except ImportError:
    runner.run(None, "version")  # GitPython does not load without git, and this gives the remedy.
    raise

# What GitPython raises for a commit or a tree that it finds malformed.
_MALFORMED = (ValueError, LookupError, RecursionError)
_SHA256_ID = re.compile(rb"(?m)^(tree |parent |)([0-9a-f]{64})$")
_SHA256_ENTRY = re.compile(rb"(?s)(\d+ [^\0]+\0)(.{32})")


class _Git(git.Git):
    """Hands each command to the runner. GitPython's own way inherits GIT_DIR, and leaves helpers running.

    GitPython's objects take only ids as long as SHA-1's, so they get the start of a SHA-256 id.
    """

    git_dir: str
    settings: Sequence[str]
    stack: ExitStack
    whole_ids: dict[str, str]

    def execute(self, command: Any, *_: Any, **options: Any) -> Any:
        """Run a command to its end. `istream` is the text of its input."""
        output = runner.run(
            self.git_dir,
            *command[1:],
            stdin=os.fsencode(options.get("istream", "")),
            settings=self.settings,
            env=options.get("env"),
            idle_timeout=options.get("kill_after_timeout"),
            max_bytes=limits.TREE_LISTING_BYTES,
        )
        if options.get("as_process"):  # A list of commits.
            return BytesIO(self._with_short_ids(output))
        return os.fsdecode(output).removesuffix("\n")

    def get_object_header(self, ref: str | bytes) -> Any:
        return self.stream_object_data(ref)[:3]

    def stream_object_data(self, ref: str | bytes) -> Any:
        assert self._objects.stdin and self._objects.stdout
        with suppress(BrokenPipeError):
            self._objects.stdin.write(os.fsencode(ref).replace(b"\n", b" ") + b"\n")
            self._objects.stdin.flush()
        header = re.fullmatch(r"(\w+) (\w+) (\d+)\n", os.fsdecode(self._objects.stdout.readline()))
        if not header:
            raise GitError(f"Cannot read {os.fsdecode(ref)}")
        whole_id, kind, size = header[1], header[2], int(header[3])
        if kind != "blob" and size > limits.TREE_LISTING_BYTES:
            raise OutputTooLargeError(limits.TREE_LISTING_BYTES)
        data = self._objects.stdout.read(size + 1)[:size]
        if len(whole_id) == SHA256_DIGITS and kind == "tree":
            data = _SHA256_ENTRY.sub(
                lambda entry: entry[1] + bytes.fromhex(self._short(entry[2].hex())), data
            )
        elif kind == "commit":
            data = self._with_short_ids(data)
        return self._short(whole_id), kind.encode(), len(data), BytesIO(data)

    @cached_property
    def _objects(self) -> runner.Process:
        return self.stack.enter_context(runner.started(self.git_dir, "cat-file", "--batch"))

    def _with_short_ids(self, text: bytes) -> bytes:
        return _SHA256_ID.sub(lambda line: line[1] + self._short(line[2].decode()).encode(), text)

    def _short(self, whole_id: str) -> str:
        if len(whole_id) == SHA256_DIGITS:
            self.whole_ids[whole_id[:40]] = whole_id
        return whole_id[:40]


class Repo(git.Repo):
    """A repository whose commands keep the runner's limits. Get one from `open_repo`."""

    GitCommandWrapperType = _Git
    git: _Git

    def __init__(self, path: str, settings: Sequence[str], stack: ExitStack) -> None:
        super().__init__(path, expand_vars=False)
        self.git.git_dir, self.git.settings = str(self.git_dir), settings
        self.git.stack, self.git.whole_ids = stack, {}

    def rev_parse(self, rev: str) -> Any:
        """Ask git, as GitPython reads refs from their files and knows only the oldest format."""
        return Object.new_from_sha(self, self.odb.partial_to_complete_sha_hex(rev))

    def id_of(self, item: Object) -> str:
        """Its whole id, which in a SHA-256 repository `hexsha` is not."""
        return self.git.whole_ids.get(item.hexsha, item.hexsha)

    def id_at(self, commit: str, path: str) -> str:
        """The whole id of what a commit has at a path. Empty if it has nothing there."""
        with suppress(GitError):
            return self.id_of(self.rev_parse(f"{commit}:{path}"))
        return ""

    def changes(self, tip: str, paths: Sequence[str], most: int) -> Iterator[tuple[str, str, File, File]]:
        """Newest first: the commit before each change within `paths`, its path, and the old and new entry.

        One git compares all the trees. Reading each of them as a `Tree` takes up to ten times as long.
        """
        commits = map(self.id_of, self.iter_commits(tip, first_parent=True, max_count=most))
        parent_of = dict(pairwise(commits))
        pairs = "".join(f"{child} {parent}\n" for child, parent in parent_of.items())
        literal = [f":(top,literal){path}" for path in paths]
        output = self.git.diff_tree("--", literal, stdin=True, t=True, z=True, no_renames=True, istream=pairs)
        fields, parent = iter(output.split("\0")[:-1]), ""
        for field in fields:
            if field.startswith(":"):
                old_mode, new_mode, old, new, _ = field[1:].split()
                yield parent, next(fields), File(old_mode, old), File(new_mode, new)
            else:
                parent = parent_of[field]

    def text_of(self, file: File) -> str:
        return os.fsdecode(self.rev_parse(file.blob).data_stream.read())

    def entry_at(self, commit: Commit, path: str) -> Any:
        """The tree, blob or submodule at a path, or None."""
        try:
            return commit.tree / path if path else commit.tree
        except KeyError:
            return None

    def file_of(self, entry: Any) -> File | None:
        """Make a `File` of a tree's entry. None for a folder, and for no entry."""
        if entry is None or isinstance(entry, Tree):
            return None
        return File(mode_of(entry.mode) or SUBMODULE, self.id_of(entry))

    def files_in(self, folder: Any) -> Files:
        """The files below an entry. There are none unless it is a folder."""
        files: Files = {}
        entries: Any = folder.traverse() if isinstance(folder, Tree) else ()
        for entry in entries:
            if file := self.file_of(entry):
                files[entry.path.removeprefix(f"{folder.path}/")] = file
            if len(files) > limits.SOURCE_FILES:
                raise OutputTooLargeError(limits.TREE_LISTING_BYTES)
        return files


@contextmanager
def open_repo(path: str, settings: Sequence[str] = ()) -> Iterator[Repo]:
    """Open a mirror, or the checkout with this root, and end its git on the way out."""
    try:
        with ExitStack() as stack:
            yield Repo(path, settings, stack)
    except (git.GitError, *_MALFORMED) as error:
        raise GitError(f"Cannot read the repository {path}: {error}") from None
