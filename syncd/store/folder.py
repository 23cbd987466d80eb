"""One entry of the store, or of a place like it, as it was found."""

import os
import re

from msgspec import Struct

from syncd.skills.files import SKILL_MD, Files
from syncd.store.receipt import DamagedReceiptError, Receipt, read_receipt
from syncd.store.scan import Contents, Scanner

# syncd links a local source's skills by way of its work area, which is how it knows the links as its own.
_LOCAL_LINK = re.compile(r"/.*?/\.?syncd/folders/(?P<source>[^/]+)/?(?P<path>.*)", re.DOTALL)


class Folder(Struct, frozen=True):
    path: str
    name: str
    receipt: Receipt | None = None  # None: it is the person's.
    contents: Contents = Contents()  # Scanned only where there is a receipt.
    link: str = ""  # The target, if it is syncd's link to a skill in a local folder.
    is_skill: bool = True  # False for a stray file, say, which still takes up its name.
    receipt_fault: str = ""
    source: str = ""  # The receipt's, or what that source has been renamed to.

    @property
    def identity(self) -> tuple[str, str]:
        """Its source, and its path there."""
        return self.source, self.receipt.path if self.receipt else self.name

    @property
    def files(self) -> Files:
        return self.contents.files

    @property
    def edits(self) -> list[str]:
        """The files that a person changed or added. One that is merely gone holds no bytes of theirs."""
        if self.receipt is None or self.files == self.receipt.files:
            return []
        return sorted(path for path, file in self.files.items() if self.receipt.files.get(path) != file)


def read_folder(path: str, scanner: Scanner, *, copy: bool = False) -> Folder:
    """`copy` says which kind of receipt counts in this place."""
    name = path.rpartition("/")[2]
    fault = ""
    if os.path.islink(path):
        if not copy and (local := _LOCAL_LINK.fullmatch(os.readlink(path))):
            linked = Receipt(name=name, source=local["source"], path=local["path"])
            return Folder(path, name, linked, link=local[0], source=linked.source)
    else:
        try:
            receipt = read_receipt(path)
            if receipt and receipt.name == name and receipt.copy == copy:
                return Folder(path, name, receipt, scanner.scan(path, receipt.files), source=receipt.source)
        except DamagedReceiptError as error:
            fault = str(error)
    return Folder(path, name, is_skill=os.path.isfile(f"{path}/{SKILL_MD}"), receipt_fault=fault)
