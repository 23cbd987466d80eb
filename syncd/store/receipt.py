"""The note inside an installed skill that says whose it is and what upstream's version held."""

import msgspec
from msgspec import Struct

from syncd.content.files import RECEIPT, File, Files, as_committed
from syncd.content.needs import Rewrite
from syncd.util.files import read_bytes

FORMAT = 1


class Portable(Struct, frozen=True):
    """A file as it was offered, before the skill's folder was spelled out in it."""

    file: File
    rewrites: tuple[Rewrite, ...]


class Receipt(Struct, frozen=True, kw_only=True):
    """An installed folder's record of its source, and of upstream's files."""

    version: int = FORMAT
    name: str
    source: str
    repository: str = ""
    # One at which the skill had these files, which need not be the newest. A project that commits the
    # receipt leaves that to its lock, except while the skill stays behind the lock.
    commit: str = ""
    path: str
    copy: bool = False  # In an agent's folder, where "upstream" is the store.
    human_only: bool = False
    unvetted: bool = False  # Adopted onto a version whose powers nobody accepted, so that must not go live.
    files: Files = {}
    originals: dict[str, File | None] = {}  # What adapting replaced.
    ignores: dict[str, str] = {}  # The patterns of each `.gitignore` above it in the repository, by folder.
    outdated: Files = {}  # Of an older version that was being copied over this one. They are no edits.
    copies: dict[str, str] = {}  # Where each file that was brought into it lies in the repository.
    rewrites: dict[str, tuple[Rewrite, ...]] = {}  # The paths that adapting changed, by file.
    anchor: str = ""  # Its own folder, where those paths spell that out.
    portable: dict[str, Portable] = {}  # For each file that does so.
    companions: tuple[str, ...] = ()  # The names of the plain folders that it needs beside it.
    is_companion: bool = False
    links: dict[str, str] = {}  # In a plugin's copy: the name of the skill that each link leads to.

    @property
    def committed(self) -> Files:
        """The files before adapting."""
        return as_committed(self.files, self.originals)

    @property
    def offered(self) -> Files:
        """The files as they are wherever the skill lies, which is what consent goes by."""
        if not self.portable:
            return self.files
        return self.files | {path: portable.file for path, portable in self.portable.items()}


class DamagedReceiptError(Exception):
    pass


_decoder = msgspec.json.Decoder(Receipt)


def read_receipt(folder: str) -> Receipt | None:
    try:
        receipt = _decoder.decode(read_bytes(f"{folder}/{RECEIPT}"))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        raise DamagedReceiptError("cannot be read") from None
    if receipt.version != FORMAT:
        raise DamagedReceiptError("comes from a newer syncd")
    return receipt


def encode(receipt: Receipt) -> bytes:
    return msgspec.json.format(msgspec.json.encode(receipt), indent=1) + b"\n"
