"""Where an edit and an update clash, and how the person settles that."""

import re
from typing import Literal

from msgspec import Struct

from syncd.content.files import File

Side = Literal["mine", "theirs"]
LABELS = ("yours", "before", "upstream")
_MARKER = rb"(?m)^(?:\xef\xbb\xbf)?(?:<{7}|={7}|>{7})(?: |\r?$)"
CONFLICT_MARKER = re.compile(rb"(?m)^(?:<{7}|>{7})(?: |\r?$)")  # A line of `=` also underlines a heading.


class Clash(Struct, frozen=True):
    """One file that does not merge. A side that lacks the file is None."""

    path: str
    mine: File | None
    theirs: File | None
    marked: bytes | None = None  # Both versions in one text, between markers. None unless both are text.
    own_markers: int = 0  # Lines of the two versions that merely look like markers.

    def is_settled_by(self, text: bytes) -> bool:
        return markers_in(text) <= self.own_markers


class Resolution(Struct, frozen=True):
    """The side that wins every clash, or the person's own text for each."""

    side: Side | None = None
    texts: dict[Clash, bytes] = {}  # One lapses if either version changes meanwhile.


def markers_in(text: bytes) -> int:
    return len(re.findall(_MARKER, text))
