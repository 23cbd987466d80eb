"""The git checkout that a project lives in."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from msgspec import Struct

from syncd.config.address import Address, parse_address
from syncd.content.files import File, Files
from syncd.git import runner
from syncd.util.files import entries, is_within, locked, read_bytes, replace_file
from syncd.util.problems import UsageError

_BLOCK = r"(?ms)^# Begin syncd[a-z ]* \(([^\n]*)\)$.*?^# End syncd[a-z ]* \(\1\)\n"
_REMOTE = r'(?ims)^\s*\[remote ".*?(?=^\s*\[|\Z)'
_URL = r'(?im)^\s*url\s*=\s*"?([^"\r\n]*[^"\s])'


class Checkout(Struct, frozen=True):
    root: str  # A real path.
    git_dir: str  # This worktree's own.

    @property
    def common_dir(self) -> str:
        """The git folder that all of a repository's worktrees share."""
        pointer = _text_of(f"{self.git_dir}/commondir").rstrip("\n")
        return os.path.realpath(os.path.join(self.git_dir, pointer)) if pointer else self.git_dir

    def names(self) -> frozenset[str]:
        """What it has in common with its worktrees and clones: its git folder and its remotes."""
        return frozenset({self.common_dir, *(name for url in self._urls() for name in self._names_of(url))})

    def remotes(self) -> list[Address]:
        """List the hosted repositories that it fetches from or pushes to, as git resolves their URLs."""
        listing = os.fsdecode(runner.run(None, "-C", self.root, "remote", "--verbose"))
        found = []
        for url in dict.fromkeys(re.findall(r"(?m)\t(.+) \((?:fetch|push)\)", listing)):
            if ":" in url.partition("/")[0] and not url.startswith("file:"):
                with suppress(UsageError):
                    found.append(parse_address(url))
        return found

    def _urls(self) -> list[str]:
        sections = re.findall(_REMOTE, _text_of(f"{self.common_dir}/config"))
        return [url for section in sections for url in re.findall(_URL, section)]

    def _names_of(self, url: str) -> list[str]:
        if url.startswith(("/", ".", "file:///")):
            path = os.path.realpath(os.path.join(self.root, url.removeprefix("file://")))
            return [path, f"{path}/.git"]
        with suppress(UsageError):
            return [parse_address(url).repository]
        return []

    def holds(self, path: str) -> bool:
        return is_among_files(path, self.root)

    def tracked_entries(self, folders: Collection[str]) -> frozenset[str]:
        """The entries of these folders that git tracks, or tracks something in."""
        inside = [os.path.relpath(folder, self.root) for folder in folders]
        return frozenset(
            f"{self.root}/{folder}/{path[len(folder) + 1 :].partition('/')[0]}"
            for path in tracked_files(self.root, *(f":(literal){folder}" for folder in inside))
            for folder in inside
            if path.startswith(f"{folder}/")
        )

    def unmerged(self, folder: str) -> list[Files]:
        """Our and their version of the files in a folder that git could not merge. Paths are from there."""
        listing = runner.run(None, "-C", f"{self.root}/{folder}", "ls-files", "-z", "--unmerged")
        found = re.findall(r"(\d+) (\w+) (\d)\t([^\0]*)\0", os.fsdecode(listing))
        return [
            {path: File(mode, blob) for mode, blob, stage, path in found if stage == side} for side in "23"
        ]

    def ignored(self, paths: Collection[str]) -> list[str]:
        """Those of these paths that git ignores and does not track, from the root."""
        if not paths:
            return []
        asked = b"".join(os.fsencode(path) + b"\0" for path in paths)
        listing = runner.run(None, "-C", self.root, "check-ignore", "-z", "--stdin", stdin=asked, ok=(0, 1))
        return sorted(os.path.relpath(path, self.root) for path in os.fsdecode(listing).split("\0")[:-1])

    @property
    def name(self) -> str:
        """What tells it from the repository's other worktrees."""
        return os.path.basename(self.git_dir)

    def hidden(self) -> dict[str, set[str]]:
        """The paths that `hide` keeps out of `git status`, by the `name` of the worktree that hid them."""
        paths: dict[str, set[str]] = {}
        for block in re.finditer(_BLOCK, _text_of(f"{self.common_dir}/info/exclude")):
            lines = re.findall(r"(?m)^/.*(?<!/\*\*)$", block[0])  # Neither guards nor their exceptions.
            paths.setdefault(block[1], set()).update(
                self.root + re.sub(r"\\(.)", r"\1", line) for line in lines
            )
        return paths

    def hide(self, paths: Iterable[str], guarded: Mapping[str, Iterable[str]], block_name: str = "") -> None:
        """Keep these out of `git status`, and of each `guarded` folder all but the files listed for it.

        So a file that is yet to be made there, such as a key, is hidden from its first instant.
        """
        listed = [f"{folder}/{path}" for folder, files in guarded.items() for path in files]
        guards = [f"{pattern}/**\n!{pattern}/**/" for pattern in self._patterns(guarded, self.root)]
        exceptions = [f"!{pattern}" for pattern in self._patterns(listed, self.root)]
        exclude = f"{self.common_dir}/info/exclude"
        # Later lines win, and a worktree at another commit lists other files, so all guards come first.
        self._write_block(exclude, f"{block_name} guards", guards, at_top=True)
        self._write_block(exclude, block_name, exceptions + self._patterns(paths, self.root))

    def show(self, folder: str, paths: Collection[str], block_name: str = "") -> None:
        """Let git see these entries of a folder in this worktree alone, whatever the exclude file says.

        That takes a `.gitignore` there, which ignores itself. One that is not syncd's is left as it is.
        """
        path = f"{folder}/.gitignore"
        if not os.path.lexists(path):
            is_due = bool(paths)
        else:
            is_due = (
                os.path.isfile(path)
                and not os.path.islink(path)
                and _text_of(path).startswith("# Begin syncd")
            )
        if is_due:
            shown = [f"!{pattern}" for pattern in self._patterns(paths, folder)]
            if not self._write_block(path, block_name, shown and ["/.gitignore", *shown]):
                os.unlink(path)

    def _patterns(self, paths: Iterable[str], folder: str) -> list[str]:
        inside = (path[len(folder) :] for path in paths if "\n" not in path)
        return sorted(re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in inside)

    def _write_block(self, path: str, name: str, patterns: list[str], *, at_top: bool = False) -> str:
        """Replace this worktree's block of patterns in a file, and give the file's new text."""
        common, label = self.common_dir, f"syncd{name} ({self.name})"
        block = "\n".join([f"# Begin {label}", *patterns, f"# End {label}\n"]) if patterns else ""
        with locked(f"{common}/syncd/exclude.lock"):
            before = _text_of(path)
            ours = rf"(?ms)^# Begin {re.escape(label)}$.*?^# End {re.escape(label)}\n"
            after, found = re.subn(ours, lambda _: block, before)
            if not found and at_top:
                after = block + after
            elif not found and block:
                after += ("\n" if after[-1:] not in ("", "\n") else "") + block
            present = {os.path.basename(common), *(entry.name for entry in entries(f"{common}/worktrees"))}
            after = re.sub(_BLOCK, lambda block: block[0] if block[1] in present else "", after)
            if after != before:
                replace_file(path, os.fsencode(after), mode=0o666)
        return after


def is_among_files(path: str, root: str) -> bool:
    """Whether a path, links and all, stays in a checkout and out of git's own folder."""
    real = os.path.realpath(path)
    return is_within(real, root) and ".git" not in real[len(root) :].lower().split("/")


def tracked_files(folder: str, *patterns: str, untracked_too: bool = False) -> list[str]:
    """The files that git tracks below a folder, by relative path. `untracked_too` adds no ignored ones."""
    options = ("--cached", "--others", "--exclude-standard") if untracked_too else ()
    listing = runner.run(None, "-C", folder, "ls-files", "-z", *options, "--", *patterns)
    return os.fsdecode(listing).split("\0")[:-1]


def find_checkout(folder: str) -> Checkout | None:
    """The checkout that holds a folder. Found without git, as every command asks."""
    root = os.path.realpath(folder)
    while not os.path.exists(marker := os.path.join(root, ".git")):
        if root == "/":
            return None
        root = os.path.dirname(root)
    if os.lstat(marker).st_uid != os.geteuid() and os.geteuid() != 0:
        return None  # As for git: somebody else's repository, in /tmp say, does not get to configure us.
    if os.path.isfile(marker):
        marker = os.path.join(root, _text_of(marker).removeprefix("gitdir:").strip())
    return Checkout(root, os.path.realpath(marker))


def _text_of(path: str) -> str:
    return os.fsdecode(read_bytes(path)) if os.path.exists(path) else ""
