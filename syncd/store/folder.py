"""One entry of the store, or of a place like it, as it was found."""

import os
import re

from msgspec import Struct
from msgspec.structs import replace

from syncd.content.files import Files, NoBlob, parents
from syncd.content.ignoring import Ignoring
from syncd.content.litter import is_disposable
from syncd.kinds.known import SKILLS
from syncd.kinds.protocol import Kind
from syncd.store.clashes import Resolution
from syncd.store.receipt import DamagedReceiptError, Receipt, read_receipt
from syncd.store.scan import Contents, Scanner, read_file

# syncd links a local source's skills by way of its work area, which is how it knows the links as its own.
_LOCAL_LINK = re.compile(r"(?P<work>/.*/\.?syncd)/folders/(?P<source>[^/]+)/?(?P<path>.*)", re.DOTALL)
_USUAL_WORK = re.compile(r"/(\.syncd|\.git/(.+/)?syncd)$", re.DOTALL)


class Folder(Struct, frozen=True):
    """One entry as it was found on the disk. With a receipt it is syncd's; without, the person's."""

    path: str
    name: str
    receipt: Receipt | None = None  # None: it is the person's.
    contents: Contents = Contents()  # Scanned only where there is a receipt.
    link: str = ""  # The target, if it is syncd's link to a skill in a local folder.
    is_skill: bool = True  # False for a stray file, say, which still takes up its name.
    receipt_fault: str = ""
    source: str = ""  # The receipt's, or what that source has been renamed to.
    kind: Kind = SKILLS
    is_companion: bool = False  # No skill, but a folder that skills beside it need.
    moved_to: str | None = None  # Its path in the repository, if upstream has moved it since the receipt.
    is_grouped: bool = False  # It is the person's own, and lies in a folder of several within the store.
    resolution: Resolution | None = None  # How the person settles its conflict in this pass.

    @property
    def identity(self) -> tuple[str, str]:
        """Its source, and its path there."""
        if self.moved_to is not None:
            return self.source, self.moved_to
        return self.source, self.receipt.path if self.receipt else self.name

    @property
    def files(self) -> Files:
        return self.contents.files

    @property
    def edits(self) -> list[str]:
        """The files that a person changed or added. One that is merely gone holds no bytes of theirs."""
        if self.receipt is None or self.files == self.receipt.files:
            return []
        known = self.receipt.files, self.receipt.outdated
        return sorted(
            path for path, file in self.files.items() if all(file != files.get(path) for files in known)
        )

    @property
    def outdated(self) -> list[str]:
        """The files that a late part of a restored backup has put back to an older version."""
        older = self.receipt.outdated if self.receipt else {}
        return [path for path, file in older.items() if self.files.get(path) == file]

    @property
    def is_incomplete(self) -> bool:
        return bool(self.receipt and (self.outdated or self.receipt.files.keys() - self.files.keys()))

    @property
    def ignored(self) -> list[str]:
        return self.contents.ignored

    @property
    def carried(self) -> list[str]:
        """What upstream does not have, other than by-products."""
        upstream = self.receipt.files if self.receipt else {}
        return [*(path for path in self.edits if path not in upstream), *self.ignored]

    @property
    def has_own_bytes(self) -> bool:
        """Whether deleting it could destroy something that a person, or the skill's script, wrote."""
        return bool(self.edits or self.ignored or self.contents.packages)

    def with_ignored(self) -> "Folder":
        """The folder as agents see it, to whom a `.gitignore` means nothing."""
        if not (self.receipt and self.ignored):
            return self
        found = Scanner().scan(self.path, self.receipt.files, sparing=True).files
        return replace(self, contents=replace(self.contents, files=found | self.files, ignored=[]))

    def facing(self, upstream: Receipt) -> "Folder":
        """The folder under a new version's ignore rules, with any file read that is in that version's way."""
        if self.receipt is None or not self.has_own_bytes:
            return self
        carried, packages = self.carried, self.contents.packages
        if not (carried or packages):
            return self
        files, ignored = dict(self.files), list(self.ignored)
        if upstream.ignores != self.receipt.ignores:
            rules = Ignoring(self.path, upstream.path, upstream.ignores)
            for path in filter(rules.ignores, files.keys() & carried):
                ignored.append(path)
                del files[path]
        unread = {
            *ignored,
            *packages,
            *(path for path, file in files.items() if file.blob == NoBlob.TOO_LARGE),
        }
        for new in upstream.files.keys() - self.receipt.files.keys():
            way = [*parents(new), new]
            for path in () if unread.isdisjoint(way) else way:
                if file := read_file(f"{self.path}/{path}"):
                    files[path] = file
                    break
        return replace(self, contents=replace(self.contents, files=files, ignored=ignored))


def read_folder(path: str, scanner: Scanner, *, copy: bool = False, kind: Kind = SKILLS) -> Folder:
    """Read one entry. `copy` says whether a copy's receipt counts in this place, or the store's."""
    name = path.rpartition("/")[2]
    fault = ""
    if os.path.islink(path):
        if not copy and (local := _LOCAL_LINK.fullmatch(os.readlink(path))) and _is_by_a_work_area(local):
            linked = Receipt(name=name, source=local["source"], path=local["path"])
            return Folder(path, name, linked, link=local[0], source=linked.source, kind=kind)
    else:
        try:
            receipt = read_receipt(path)
            if receipt and receipt.name == name and receipt.copy == copy:
                return folder_by(receipt, path, scanner, kind)
        except DamagedReceiptError as error:
            fault = str(error)
    return Folder(
        path, name, is_skill=os.path.isfile(f"{path}/{kind.marker}"), receipt_fault=fault, kind=kind
    )


def is_own_skill(path: str) -> bool:
    """Whether there is a real folder with a skill and no receipt."""
    folder = read_folder(path, Scanner())
    return folder.is_skill and not folder.receipt and not os.path.islink(path)


def folder_by(receipt: Receipt, path: str, scanner: Scanner, kind: Kind = SKILLS) -> Folder:
    """The folder at `path`, taken to have this receipt."""
    contents = scanner.scan(path, receipt.files, Ignoring(path, receipt.path, receipt.ignores), sparing=True)
    if contents.files != receipt.files:
        # Python rewrites a .pyc that upstream committed, and that is nobody's edit.
        remade = filter(is_disposable, contents.files.keys() & receipt.files.keys())
        contents.files.update({file: receipt.files[file] for file in remade})
    folder = Folder(path, os.path.basename(path), receipt, contents, source=receipt.source, kind=kind)
    return replace(folder, is_skill=False, is_companion=True) if receipt.is_companion else folder


def _is_by_a_work_area(link: re.Match[str]) -> bool:
    """Whether a link leads through a work area. Once a home or project has moved, only its name tells."""
    work = link["work"]
    if _USUAL_WORK.search(work):
        return os.path.islink(way := f"{work}/folders/{link['source']}") or not os.path.exists(way)
    return os.path.isfile(f"{work}/ledger.json") and os.path.isfile(f"{work}/lock")
