"""Fetching what skills need, within limits. Each round asks git once for all of them."""

from msgspec import Struct

from syncd.content import limits
from syncd.content.files import RECEIPT, Files, is_markdown, parents
from syncd.content.limits import MB, InvalidSkillError
from syncd.content.naming import folded
from syncd.content.needs import Lack, Reason, Reference
from syncd.content.offers import Offer
from syncd.content.rewriting import decode
from syncd.git.tree import Commit
from syncd.kinds.skill import powers
from syncd.kinds.skill.contents import LFS_POINTER, LFS_POINTER_SIZES, check_paths
from syncd.kinds.skill.needs.closure import MOST_FILES, Closure, Parcel
from syncd.kinds.skill.needs.references import every, is_searched
from syncd.util.files import is_within

MOST_ROUNDS = 12  # Needs of needs.
MOST_BYTES = 50 * MB  # That one skill brings along.
MOST_SOURCE_FILES = 100_000
MOST_SOURCE_BYTES = 1_000 * MB


class Load(Struct):
    """What has been brought for one skill."""

    offer: Offer
    closure: Closure
    files: Files = {}  # By place, as are the next two.
    origins: dict[str, str] = {}
    invisible: dict[str, str] = {}
    spellings: dict[str, str] = {}  # Each place and its folders, by folded name.
    read: set[str] = set()
    size: int = 0


class Gatherer:
    """Fetches what a source's skills need, within limits."""

    def __init__(self, tree: Commit) -> None:
        self._tree = tree
        self._files = self._size = 0  # For the whole source.
        self._found: dict[tuple[str, bool], list[Reference]] = {}  # By blob, and whether it is Markdown.

    def gather(self, loads: list[Load]) -> None:
        """Fetch what the closures wait for, and what that needs in turn. A round asks git once for all."""
        for _ in range(MOST_ROUNDS):
            waiting = [(load, parcel) for load in loads for parcel in load.closure.take_waiting()]
            if not waiting:
                return
            self._tree.require(file.blob for _, parcel in waiting for file in parcel.files.values())
            self._search([(load, self._admit(load, parcel)) for load, parcel in waiting])
        for load in loads:
            for parcel in load.closure.take_waiting():
                load.closure.refuse(parcel.path, Reason.TOO_LARGE)

    def _admit(self, load: Load, parcel: Parcel) -> Files:
        """Add a parcel if it is within the limits, and return those of its files that are yet to be read."""
        new = {place: file for place, file in parcel.files.items() if place not in load.files}
        sizes = {place: self._tree.sizes[file.blob] for place, file in new.items()}
        size = sum(sizes.values())
        if new and (
            len(load.files) + len(new) > min(MOST_FILES, limits.SKILL_FILES - len(load.offer.files))
            or load.size + size > min(MOST_BYTES, limits.SKILL_BYTES - load.offer.size)
            or self._files + len(new) > MOST_SOURCE_FILES
            or self._size + size > MOST_SOURCE_BYTES
            or any(is_markdown(place) and sizes[place] > limits.SKILL_MD_BYTES for place in new)
        ):
            load.closure.refuse(parcel.path, Reason.TOO_LARGE)
            return {}
        if new and not _are_safe(new, load.spellings):
            load.closure.refuse(parcel.path, Reason.UNSAFE)
            return {}
        load.files |= new
        load.origins |= parcel.origins
        load.size += size
        self._files, self._size = self._files + len(new), self._size + size
        unread = {
            place: file
            for place, file in parcel.files.items()
            if is_within(place, parcel.used) and place not in load.read
        }
        load.read.update(unread)
        return unread

    def _search(self, arrivals: list[tuple[Load, Files]]) -> None:
        """Read the files that came, each once, for their own needs and for invisible text."""
        readers: dict[str, list[tuple[Load, str]]] = {}
        for load, files in arrivals:
            for place, file in files.items():
                size = self._tree.sizes[file.blob]
                is_wanted = is_markdown(place) or is_searched(place, file.mode) or size in LFS_POINTER_SIZES
                if is_wanted and size <= limits.SKILL_MD_BYTES:
                    readers.setdefault(file.blob, []).append((load, place))
        for blob, chunks in self._tree.stream(list(readers)):
            data = b"".join(chunks)
            text, invisible = decode(data), powers.invisible_text([data])
            for load, place in readers[blob]:
                if data.startswith(LFS_POINTER):
                    load.closure.lacks.add(Lack(load.origins[place], Reason.NOT_A_FILE))
                if is_markdown(place):
                    load.invisible[place] = invisible
                is_shared_text = is_markdown(place) and place.startswith("../")  # So it is never rewritten.
                if is_searched(place, load.files[place].mode) and not is_shared_text:
                    self._follow(load, place, blob, text)

    def _follow(self, load: Load, place: str, blob: str, text: str) -> None:
        key = (blob, is_markdown(place))
        if key not in self._found:
            self._found[key] = every(place, text, nearby=True)
        load.closure.follow(place, load.origins[place], self._found[key])
        if not is_markdown(place) and not place.startswith("../"):
            load.closure.bring_neighbours(load.origins[place], text)


def _are_safe(new: Files, spellings: dict[str, str]) -> bool:
    """Whether the files can be written on every disk. `spellings` has the earlier ones', and gains these."""
    try:
        check_paths({place.removeprefix("../"): file for place, file in new.items()})
    except InvalidSkillError:
        return False
    if any(folded(place).endswith(f"/{RECEIPT}") for place in new):
        return False
    added = {folded(path): path for place in new for path in (*parents(place), place)}
    if any(spellings.get(key, path) != path for key, path in added.items()):
        return False
    spellings |= added
    return True
