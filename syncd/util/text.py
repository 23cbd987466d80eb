"""Text that is safe to show or store, whoever wrote it."""

import re
from collections.abc import Iterable

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]{0,2000}\?)[^\s'\"`]*")
_UNPRINTABLE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)


def redact(text: str) -> str:
    """Hide the user, password and query of every URL in the text."""
    if "://" not in text:
        return text
    text = _USER_INFO.sub(lambda user: user[0] if user[0] == "git@" else "***@", text)
    return _QUERY.sub(r"\1***", text)


def printable(text: str) -> str:
    """Spell out control and invisible characters, other than newline and tab."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def toml_string(text: str) -> str:
    """Quote text for TOML 1.0, which reads a JSON string once DEL is escaped too."""
    import json  # Only commands that write a config need it this early.

    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    shown = ", ".join(listed[:limit])
    return f"{shown} and {len(listed) - limit:,} more" if len(listed) > limit else shown
