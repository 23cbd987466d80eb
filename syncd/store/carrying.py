"""Taking the files that only the person has from one version of a skill to the next, inodes and all.

They are hard-linked into the new folder just before the exchange, and what changed in the old one meanwhile
is handed over after it. A note of the links tells a later pass the same, should this one be killed.
"""

import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from syncd.content.files import RECEIPT, NoBlob, parents
from syncd.content.limits import PATH_DEPTH
from syncd.content.litter import PACKAGES, is_disposable
from syncd.content.naming import folded
from syncd.store.layout import Store
from syncd.store.receipt import DamagedReceiptError, read_receipt
from syncd.store.scan import read_file
from syncd.store.swap import make_durable
from syncd.store.writers import SIDECARS, databases_at_rest
from syncd.util import jsontext
from syncd.util.files import is_real_folder, read_bytes, remove_tree, replace_file, walk


class _Link(Struct, frozen=True, array_like=True):
    inode: int
    modified: int


_REFUSED = _Link(0, 0)  # The disk made no hard link, so the file is moved instead.


class Carrier:
    """Carries one skill's files to its next folder, apart from those that `stay`: upstream's, or trash."""

    def __init__(self, store: Store, name: str, stay: Collection[str]) -> None:
        self._store = store
        self._note = f"{store.carrying}/{name}"
        self._stay = {RECEIPT, *stay}
        self._folders = {folder for path in stay for folder in parents(path)}  # They hold what stays.
        self._links: dict[str, _Link] = {}

    @contextmanager
    def across(self, old: str, new: str) -> Iterator[None]:
        """Link the files into `new`. Inside this context, exchange the folders and call `hand_over`."""
        self._links = {}
        folders = self._link(old, new, lambda path: not path.endswith(SIDECARS))
        if folders:
            make_durable(self._store.staging, folders)
        files = [entry.path for _, entry in walk(old, _is_outside_packages) if _is_plain(entry)]
        with databases_at_rest(files):
            self._link(old, new, lambda path: path not in self._links, _is_outside_packages)
            if self._links:
                replace_file(self._note, jsontext.encode(self._links), durable=False)
            else:
                remove_tree(self._note)
            yield

    def resume(self) -> None:
        """Take up the links of a pass that was cut short."""
        with suppress(OSError, ValueError):
            self._links = jsontext.decode(read_bytes(self._note), dict[str, _Link])

    def hand_over(self, old: str, live: str) -> bool:
        """Bring `live` up to date with what happened in `old`. False if some bytes are left only there."""
        for path, link in self._links.items():
            if not os.path.lexists(f"{old}/{path}") and _link_at(f"{live}/{path}") == link:
                os.unlink(f"{live}/{path}")  # It was deleted after it was linked.

        def is_mixed(folder: str) -> bool:
            """Whether its entries go one by one. Any other folder moves whole."""
            return is_real_folder(f"{live}/{folder}") or folder in self._folders

        is_complete = True
        for path, entry in walk(old, lambda folder: folder not in self._stay and is_mixed(folder)):
            is_folder = entry.is_dir(follow_symlinks=False)
            if path in self._stay:
                is_complete &= not is_folder
            elif not (is_folder and is_mixed(path) and _is_readable(entry.path)):
                is_complete &= self._move(path, old, live) or is_disposable(path)
        return is_complete

    def _link(
        self, old: str, new: str, wanted: Callable[[str], bool], enter: Callable[[str], bool] = bool
    ) -> list[str]:
        """Hard-link the wanted files into `new`, and give the folders that gained an entry."""
        changed = set()
        for path, entry in walk(old, lambda path: self._may_enter(old, path) and enter(path)):
            target = f"{new}/{path}"
            if path in self._stay or not wanted(path):
                continue
            try:
                if not entry.is_dir(follow_symlinks=False):
                    _make_folders(old, new, os.path.dirname(path))
                    os.link(entry.path, target, follow_symlinks=False)
                    self._links[path] = _link_at(target) or _REFUSED
                    changed.add(os.path.dirname(target))
                elif self._may_enter(old, path) and path not in self._folders:
                    _make_folders(old, new, path)
            except FileExistsError:
                if (link := _link_at(target)) and link == _link_at(entry.path):
                    self._links[path] = link
            except (FileNotFoundError, NotADirectoryError):
                continue  # `hand_over` settles it.
            except (OSError, NotImplementedError):
                self._links[path] = _REFUSED
        return sorted(changed)

    def _may_enter(self, old: str, folder: str) -> bool:
        """Whether a folder's files are linked one by one. Any other is moved whole, after the exchange."""
        return folder not in self._stay and folder.count("/") < PATH_DEPTH and _is_readable(f"{old}/{folder}")

    def _move(self, path: str, old: str, live: str) -> bool:
        """Bring one entry to `live`, where the newer of two versions wins. False if `old` keeps bytes."""
        source, target = f"{old}/{path}", f"{live}/{path}"
        linked, in_old, in_live = self._links.get(path), _link_at(source), _link_at(target)
        if in_old is None or (in_live and in_live.inode == in_old.inode):
            return True
        if linked and linked.inode == in_old.inode:  # It was live, and was replaced or deleted there since.
            os.unlink(source)
        elif in_live is None:
            try:
                _make_folders(old, live, os.path.dirname(path))
            except FileExistsError:  # Upstream has a file there.
                return False
            return _move_to_vacant(source, target)
        elif is_real_folder(source) or is_real_folder(target) or folded(path) in map(folded, self._stay):
            return False
        elif linked and linked.inode == in_live.inode and in_old.modified >= in_live.modified:
            os.replace(source, target)
        elif not _is_duplicate(source, target):
            if linked == _REFUSED or in_old.modified > in_live.modified:
                _trade_places(source, target)
            return False
        return True

    def refit(self, old: str, live: str) -> bool:
        """Make `old` the same version as `live`, out of hard links. False if that cannot be done."""
        try:
            link = f"{self._store.new_slot(self._store.staging)}/link"
            for path in sorted(self._stay, key=lambda path: path == RECEIPT):  # It never lacks a receipt.
                if os.path.lexists(f"{live}/{path}"):
                    _make_folders(live, old, os.path.dirname(path))
                    os.link(f"{live}/{path}", link, follow_symlinks=False)
                    os.replace(link, f"{old}/{path}")
                    remove_tree(link)  # Renaming onto the same file leaves it.
                else:
                    remove_tree(f"{old}/{path}")
            for folder in sorted(self._folders, reverse=True):
                if not os.path.lexists(f"{live}/{folder}"):
                    with suppress(OSError):
                        os.rmdir(f"{old}/{folder}")
            make_durable(self._store.staging, [old])
        except (OSError, NotImplementedError):
            return False
        return True

    def separate(self, old: str, live: str) -> None:
        """Make `old` fit for the trash: without what was carried, and sharing no file with `live`."""
        # After a kill, the note would make each file that goes here look deleted by the person.
        remove_tree(self._note)
        for path, entry in walk(old, lambda path: is_real_folder(f"{live}/{path}")):
            here, there = _link_at(entry.path), _link_at(f"{live}/{path}")
            if not (here and there and here.inode == there.inode):
                continue
            if path not in self._stay:
                os.unlink(entry.path)
            elif _is_plain(entry):
                copy = shutil.copy2(entry.path, f"{self._store.new_slot(self._store.staging)}/copy")
                make_durable(self._store.staging, [copy])
                os.replace(copy, entry.path)


def carry_back(store: Store, displaced: str, restored: str) -> None:
    """Give a folder from before a merge the carried files, which did not go to the trash with it."""
    with suppress(DamagedReceiptError):
        if receipt := read_receipt(displaced):
            carrier = Carrier(store, receipt.name, receipt.files)
            carrier.hand_over(displaced, restored)
            carrier.separate(displaced, restored)


def _make_folders(old: str, new: str, path: str) -> None:
    """Give `new` a folder that `old` has, as closed to others as it is there."""
    if path and not is_real_folder(f"{new}/{path}"):
        _make_folders(old, new, os.path.dirname(path))
        os.mkdir(f"{new}/{path}", 0o700)
        with suppress(OSError):  # Some disks have no modes.
            os.chmod(f"{new}/{path}", stat.S_IMODE(os.stat(f"{old}/{path}").st_mode) | 0o700)


def _trade_places(source: str, target: str) -> None:
    aside = f"{source}.{os.urandom(3).hex()}"
    os.rename(target, aside)
    os.rename(source, target)
    os.rename(aside, source)


def _move_to_vacant(source: str, target: str) -> bool:
    try:
        os.link(source, target, follow_symlinks=False)  # Unlike a rename, it never replaces a newcomer.
    except FileExistsError:
        return False
    except (OSError, NotImplementedError):
        try:
            os.rename(source, target)
        except OSError:
            return False
    return True


def _link_at(path: str) -> _Link | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return _Link(status.st_ino, status.st_mtime_ns)


def _is_readable(folder: str) -> bool:
    try:
        os.scandir(folder).close()
    except OSError:
        return False
    return True


def _is_duplicate(path: str, other: str) -> bool:
    file = read_file(path)
    return file == read_file(other) and not (file and file.blob == NoBlob.UNREADABLE)


def _is_plain(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False)


def _is_outside_packages(folder: str) -> bool:
    return os.path.basename(folder) not in PACKAGES and folder.count("/") < PATH_DEPTH
