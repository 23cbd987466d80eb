"""A folder of live skills, and the work area that serves it.

`staging` holds only what may be thrown away. `parked` holds only whole skills that are not live, each
known by its receipt. A skill goes from one state to the next in a single rename, so whatever a crash
leaves behind is a state that the next pass handles like any other.
"""

import errno
import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from syncd.content.files import RECEIPT
from syncd.content.litter import is_stray, is_vacant, remove_vacant
from syncd.content.naming import folded
from syncd.kinds.known import SKILLS
from syncd.kinds.protocol import Kind
from syncd.store import swap
from syncd.util.cache import digest
from syncd.util.files import entries, is_unfinished, is_within, read_bytes, remove_tree, replace_file, walk

# A slot's name ends in a digest of its entry's, which tells that from a stray file. Older slots have none.
_SLOT = re.compile(r"[0-9a-f]{12}(?:-(?P<digest>[0-9a-f]+))?")


class Store:
    """The folder of live skills, or with `is_an_agents` an agent's folder of copies, and its work area."""

    def __init__(
        self, live: str, work: str, kind: Kind = SKILLS, *, is_an_agents: bool = False, limited: str = ""
    ) -> None:
        self.kind = kind
        self.is_an_agents = is_an_agents
        self.live = live
        self.work = work
        self.staging = f"{work}/staging"
        self.parked = f"{work}/parked"
        self.limited = limited or f"{work}/limited"  # Live for the agents that have a link to it.
        self.source_links = f"{work}/folders"  # A link to each local source.
        self.bases = f"{work}/bases"  # What generated files held before they were edited, by blob.
        self.carrying = f"{work}/carrying"  # Notes on the carried files of skills that are being exchanged.
        self.left_behind: list[Store] = []  # For a dry run: former work areas, which a pass would empty.

    def for_copies(self, folder: str) -> "Store":
        """The store of an agent's copies. Its work area lies beside it if it is on another mount."""
        work = self.work if swap.same_mount(folder, self.work) else f"{os.path.dirname(folder)}/.syncd"
        # The usual name holds when both move together, and the note when only the work area does.
        usual = f"{work}/copies/{digest(os.path.relpath(folder, work))}"
        noted = (store.path for store in entries(f"{work}/copies") if _noted_folder(store.path) == folder)
        area = Store(folder, next(noted, usual), self.kind, is_an_agents=True)
        area.left_behind = [former.for_copies(folder) for former in self.left_behind]
        return area

    def is_parked(self, path: str) -> bool:
        return any(path.startswith(area.parked) for area in (self, *self.left_behind))

    def is_our_link(self, link: str, target: str, former_stores: Collection[str] = ()) -> bool:
        """Whether a link leads to this store's entry of the same name, or into its work area."""
        folder, name = os.path.split(link)
        parent, target_name = os.path.split(os.path.join(folder, target.rstrip("/")))
        parent = os.path.realpath(parent)
        if (parent in (self.live, self.limited) and target_name == name) or is_within(parent, self.work):
            return True
        if target_name == name and any(parent == former.limited for former in self.left_behind):
            return True
        # Moving the home, the store or the agent's folder leaves our links dangling.
        endings = (f".agents/skills/{name}", f"syncd/limited/{name}")
        led_here = target.endswith(endings) or (parent in former_stores and target_name == name)
        return led_here and not os.path.exists(link)

    def is_link_beside(self, path: str) -> bool:
        """Whether an entry among the limited skills is only a link to the store's, for those that need it."""
        folder, name = os.path.split(path)
        target = os.readlink(path) if os.path.islink(path) else ""
        leads_here = (
            target.endswith(f"/{name}") and os.path.realpath(f"{folder}/{target[: -len(name)]}") == self.live
        )
        return leads_here or target == f"../../skills/{name}"  # The store may have moved since.

    def live_paths(self) -> list[str]:
        """The entries that take up a name: the store's, then the limited ones."""
        places = [self.limited, f"{self.work}/limited", *(former.limited for former in self.left_behind)]
        limited = [entry for place in dict.fromkeys(places) for entry in entries(place)]
        found = entries(self.live) + list(filter(self._is_limited_skill, limited))
        return [entry.path for entry in found if _takes_a_name(entry)]

    def _is_limited_skill(self, entry: os.DirEntry[str]) -> bool:
        if entry.is_symlink():
            return not self.is_link_beside(entry.path)
        return any(os.path.lexists(f"{entry.path}/{name}") for name in (RECEIPT, self.kind.marker))

    def parked_paths(self) -> list[str]:
        paths = []
        for slot in entries(self.parked):
            if match := _SLOT.fullmatch(slot.name):
                found = [entry for entry in entries(slot.path) if not is_stray(entry.name)]
                found = [entry for entry in found if match["digest"] in (None, digest(entry.name))]
                paths += [min(found, key=lambda entry: entry.is_file()).path] if found else []
        return paths + [path for former in self.left_behind for path in former.parked_paths()]

    def new_slot(self, within: str, suffix: str = "") -> str:
        slot = f"{within}/{os.urandom(6).hex()}{suffix}"
        os.makedirs(slot)
        return slot

    def staged_copy(self, folder: str, linked: frozenset[str] = frozenset()) -> str:
        """Copy a folder durably into staging, for where it cannot be moved."""
        copy = f"{self.new_slot(self.staging)}/{os.path.basename(folder)}"
        swap.copy_durably(folder, copy, linked)
        return copy

    def staged_link(self, name: str, target: str) -> str:
        link = f"{self.new_slot(self.staging)}/{name}"
        os.symlink(target, link)
        return link

    def put_in_place(self, incoming: str, to: str, holders: Collection[str] = ()) -> dict[str, str]:
        """Make `incoming` live at `to`, then park the name's `holders`. Gives where each of them now is.

        Anything else at `to`, other than a vacant folder, raises FileExistsError.
        """
        parked = {}
        if to in holders:
            parked[to] = self.exchange(to, incoming)
        else:
            if (twin := as_spelled(to)) in holders:
                parked[twin] = self.park(twin)
            if not (self.is_an_agents or os.path.isdir(os.path.dirname(to))):
                os.makedirs(os.path.dirname(to), exist_ok=True)
            try:
                if os.path.lexists(to):
                    remove_vacant(to)
                self.move(incoming, to)
            except OSError as error:
                if error.errno in (errno.ENOTEMPTY, errno.ENOTDIR, errno.EISDIR):
                    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), to) from None
                raise
        return parked | {path: self.park(path) for path in holders if path not in parked}

    def park(self, path: str) -> str:
        """Take an entry out of use, whole, and give its new path."""
        slot, _, name = path.rpartition("/")
        if os.path.dirname(slot) == self.parked:
            return path
        parked = f"{self.new_slot(self.parked, f'-{digest(name)}')}/{name}"
        self.move(path, parked)
        return parked

    def move(self, path: str, to: str) -> None:
        try:
            os.rename(path, to)
        except OSError as error:
            folders = os.path.dirname(path), os.path.dirname(to)
            if error.errno != errno.EXDEV or not swap.same_mount(*folders):
                raise
            # Overlayfs cannot rename a folder that came with a container's image, only the files in it.
            twin = f"{self.new_slot(self.staging)}/twin"
            swap.copy_tree(path, twin, partial(os.link, follow_symlinks=False))
            os.rename(twin, to)
            _empty_into(path, to, self.kind.marker)

    def exchange(self, live: str, incoming: str) -> str:
        """Put `incoming` in the place of `live`, and give the path where that is now parked."""
        parked = self.park(incoming)
        try:
            return parked if swap.exchange(live, parked) else self._exchange_in_steps(live, parked)
        except OSError:
            with suppress(OSError):  # Left parked, a merge that never went live would go to the trash.
                os.rename(parked, incoming)
            raise

    def _exchange_in_steps(self, live: str, incoming: str) -> str:
        displaced = self.park(live)  # The name is missing from here until the next rename.
        try:
            self.move(incoming, live)
        except OSError:
            os.rename(displaced, live)
            raise
        return displaced

    def drop(self, parked: str) -> None:
        """Move a parked entry to staging, where `tidy` deletes it."""
        slot = os.path.dirname(parked)
        os.makedirs(self.staging, exist_ok=True)
        self.move(slot, f"{self.staging}/dropped-{os.path.basename(slot)}")

    def tidy(self) -> None:
        with suppress(OSError):  # What cannot go now goes in a later pass.
            unfinished = [entry for entry in entries(self.work) if is_unfinished(entry.name)]
            for entry in entries(self.staging) + unfinished:
                with suppress(OSError):
                    remove_tree(entry.path)
            for slot in entries(self.parked):
                if is_vacant(slot.path):
                    remove_vacant(slot.path)
            if self.is_an_agents and entries(self.parked) and _noted_folder(self.work) != self.live:
                replace_file(f"{self.work}/folder", os.fsencode(self.live), durable=False)


def as_spelled(path: str) -> str:
    """The path of the entry that `path` opens. On a disk that ignores case, `PDF` may open `pdf`."""
    folder, name = os.path.split(path)
    names = os.listdir(folder) if os.path.lexists(path) else []
    same = (other for other in names if name not in names and folded(other) == folded(name))
    return f"{folder}/{next(same, name)}"


def _takes_a_name(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or is_stray(entry.name):
        return False
    # Asking for the receipt spares most folders a listing.
    return entry.is_symlink() or os.access(f"{entry.path}/{RECEIPT}", os.F_OK) or not is_vacant(entry.path)


def _noted_folder(work: str) -> str:
    """The agent's folder whose copies are parked in this area."""
    try:
        return os.fsdecode(read_bytes(f"{work}/folder"))
    except OSError:
        return ""


def _empty_into(folder: str, twin: str, marker: str) -> None:
    """Move a folder's files into its twin, and remove it."""
    # The marker goes first, so agents see no part of a skill, and the receipt last, so it stays ours.
    folders = [folder]
    for path, entry in sorted(walk(folder), key=lambda found: (found[0] == RECEIPT, found[0] != marker)):
        if entry.is_dir(follow_symlinks=False):
            os.makedirs(f"{twin}/{path}", exist_ok=True)
            folders.append(entry.path)
            continue
        while path == RECEIPT and len(folders) > 1:
            os.rmdir(folders.pop())
        os.replace(entry.path, f"{twin}/{path}")  # It brings a late edit, and does nothing to a hard link.
        with suppress(FileNotFoundError):
            os.unlink(entry.path)
    for emptied in reversed(folders):
        os.rmdir(emptied)
