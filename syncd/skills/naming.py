"""The name that a skill goes by."""

import re
import unicodedata

LONGEST = 64
_CLEAN = re.compile(r"[a-z0-9_]+(-[a-z0-9_]+)*")


def skill_name(text: str) -> str:
    """Letters of any script, digits and `_`, in lower case and joined by `-`. Empty if there are none."""
    if len(text) <= LONGEST and _CLEAN.fullmatch(text):
        return text
    lowered = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text[:1000]).lower())
    # Marks count as letters: Hindi and Thai write their vowels with them.
    kept = "".join(c if c == "_" or unicodedata.category(c)[0] in "LMN" else " " for c in lowered)
    name = "-".join(kept.split())[:LONGEST]
    return name.encode()[:255].decode(errors="ignore").rstrip("-")  # File systems count bytes.


def folded(path: str) -> str:
    """What two names share when a disk that ignores case and normalisation takes them for one."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFD", path.casefold())
