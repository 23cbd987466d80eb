"""The name that a skill goes by, and those that it had."""

import re
import unicodedata

from msgspec import Struct

LONGEST = 64
_CLEAN = re.compile(r"[a-z0-9_]+(-[a-z0-9_]+)*")
# Folders whose skills are there to be read or tested, and are passed over.
NOT_FOR_USE = {"node_modules", "test", "tests", "fixtures", "templates", "examples"}


class Former(Struct, frozen=True):
    """A name and a path that a skill had before upstream renamed or moved it."""

    name: str
    path: str


Moves = dict[str, tuple[Former, ...]]  # By a skill's present path, oldest first.


def skill_name(text: str) -> str:
    """Make a name of a text's letters, digits and `_`, in lower case and joined by `-`. It may be empty."""
    if len(text) <= LONGEST and _CLEAN.fullmatch(text):
        return text
    lowered = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text[:1000]).lower())
    kept = " "
    for character in lowered:
        kind = unicodedata.category(character)[0]
        # Hindi and Thai write vowels as marks on a letter. The mark that follows an emoji has none.
        is_letter = character == "_" or kind in "LN" or (kind == "M" and kept[-1] != " ")
        kept += character if is_letter else " "
    name = "-".join(kept.split())[:LONGEST]
    return name.encode()[:255].decode(errors="ignore").rstrip("-")  # File systems count bytes.


def key_for(name: str) -> str:
    """What a typed name, or a person's folder, is looked up under. One with no letters stands for itself."""
    return skill_name(name) or name


def stem(path: str) -> str:
    """The name that a subagent's file gives it."""
    return path.rpartition("/")[2].removesuffix(".md").removesuffix(".agent")


def folded(path: str) -> str:
    """What two names share when a disk that ignores case and normalisation takes them for one."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFD", path.casefold())
