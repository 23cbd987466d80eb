"""A source's catalog: worked out once for each commit, and then read from the cache."""

import errno
import functools
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.address import require_allowed
from syncd.config.model import FolderSource, GitSource, Source, UnlockedSource
from syncd.content.naming import Moves
from syncd.content.needs import Mentions
from syncd.content.offers import Catalog, Linked
from syncd.git.errors import NotFetchedError
from syncd.git.linked import LinkedCommit, have_moved
from syncd.git.mirror import Mirror
from syncd.git.remote import Remote
from syncd.git.signatures import fetch_signature, read_signers, require_signed
from syncd.git.tree import LocalFolder
from syncd.kinds.known import OTHER_KINDS, SKILLS
from syncd.kinds.protocol import Kind
from syncd.util import cache, waiting
from syncd.util.files import entries, read_bytes, remove_tree, walk
from syncd.util.problems import SyncdError

FOLDER_PATIENCE = 5.0  # Seconds. The store is locked meanwhile.
_GRANT_ACCESS = (
    "On macOS, allow access under System Settings > Privacy & Security > Files and Folders, or move the "
    "folder out of Documents, Desktop, Downloads and iCloud Drive."
)


class Outline(Struct, frozen=True):
    """All that a check needs of a catalog."""

    linked: tuple[Linked, ...]
    needed: frozenset[str]  # The subagents that its skills name.


class _BriefOffer(Struct, frozen=True, gc=False):
    mentions: Mentions = Mentions()


class _BriefCatalog(Struct, frozen=True):
    """The fields of a `Catalog` that its outline is made from. Decoding skips the rest."""

    offers: list[_BriefOffer]
    linked: dict[str, Linked] = {}
    moves: Moves = {}


_outlines: dict[tuple[str, str], tuple[object, Outline]] = {}  # Each with how its file looked.


def catalog_of(
    source: Source, cache_folder: str, store: str, commit: str | None = None, kind: Kind = SKILLS
) -> Catalog:
    """What a source offers, without the network. `commit` stands in for the fetched tip."""
    if isinstance(source, FolderSource):
        return _of_folder(source, cache_folder, store, kind)
    assert isinstance(source, GitSource)
    require_allowed(source.address, source.allowed)
    mirror = Mirror(cache_folder, source.repository)
    commit = commit or mirror.tip(source.revision)
    if commit is None or isinstance(source, UnlockedSource) or not os.path.isdir(mirror.path):
        raise NotFetchedError
    found = cached(mirror, source, commit, kind)
    # A skill that stays at an older version may need what no skill of this commit does.
    if found and found.passed_over.keys().isdisjoint(source.selection.needed):
        return found
    if not mirror.find_commit(commit):
        raise NotFetchedError
    return build(LinkedCommit(mirror, source, commit, None), kind)


def cached(mirror: Mirror, source: GitSource, commit: str, kind: Kind = SKILLS) -> Catalog | None:
    catalog = cache.load(_path(mirror, source, commit, kind), Catalog, maker=maker())
    return catalog if catalog and catalog.moves == _moves(mirror) else None


def outline(mirror: Mirror, source: GitSource, commit: str, kind: Kind = SKILLS) -> Outline | None:
    """Outline a cached catalog. While its file stays the same, that takes no reading of its skills."""
    path, key = _path(mirror, source, commit, kind), (mirror.path, _key(source, kind))
    try:
        status = os.stat(path)
    except OSError:
        return None
    moves = _moves(mirror)
    look = (path, status.st_ino, status.st_ctime_ns, status.st_size, moves)
    if key not in _outlines or _outlines[key][0] != look:
        catalog = cache.load(path, _BriefCatalog, maker=maker())
        if not catalog or catalog.moves != moves:
            return None
        needed = frozenset(path for offer in catalog.offers for path in offer.mentions.subagents)
        _outlines[key] = look, Outline(tuple(catalog.linked.values()), needed)
    return _outlines[key][1]


def note_moves(cache_folder: str, source: GitSource, moves: Moves) -> None:
    """Have the repository's catalogs follow these moves. A fetch reads no ledger, so it learns them here."""
    mirror = Mirror(cache_folder, source.repository)
    known = _moves(mirror)
    known |= {path: tuple(dict.fromkeys(known.get(path, ()) + formers)) for path, formers in moves.items()}
    cache.save(f"{mirror.path}/moves", known, lasting=True)


def _moves(mirror: Mirror) -> Moves:
    return cache.load(f"{mirror.path}/moves", Moves, lasting=True) or {}


def uncatalogued(
    mirror: Mirror, source: GitSource, commit: str, remote: Remote | None = None
) -> Iterator[Kind]:
    """The kinds in use that lack a catalog. Skills come first, as their catalog tells what they need.

    With a `remote`, a catalog also lapses when another repository that it follows has moved.
    """
    skills = outline(mirror, source, commit)
    has_lapsed = skills and remote and have_moved(remote, source, skills.linked)
    if not skills or has_lapsed:
        yield SKILLS
        skills = outline(mirror, source, commit)
    has_needs = skills and skills.needed
    for kind in OTHER_KINDS:
        is_in_use = kind.is_asked_for(source) or (kind.comes_unasked and has_needs)
        if is_in_use and (has_lapsed or not outline(mirror, source, commit, kind)):
            yield kind


def build_missing(remote: Remote, source: GitSource, commit: str, *, follows_links: bool) -> None:
    """Catalogue a fetched commit for each kind in use. `follows_links` also asks the hosts that it names."""
    mirror, tree = remote.mirror, None
    with ExitStack() as open_trees:
        for kind in uncatalogued(mirror, source, commit, remote if follows_links else None):
            if tree is None:
                mirror.compact()
                if source.signers:
                    fetch_signature(remote, commit, source.signers)
            if tree is None or tree.linked:  # What one kind has mounted must not show to the next.
                tree = LinkedCommit(mirror, source, commit, remote)
                open_trees.enter_context(tree.kept_open())
            build(tree, kind)


def build(tree: LinkedCommit, kind: Kind = SKILLS) -> Catalog:
    """Work out a commit's catalog, and cache it in place of the source's earlier one."""
    mirror, source = tree.mirror, tree.source
    if source.signers:
        require_signed(mirror, tree.id, source.signers)
    key = _key(source, kind)
    outdated = _named(mirror, f"-{key}-")
    # A lock or a pin names a commit whose skills were just examined under the name of its branch.
    alike = outdated or (_named(mirror, f"{tree.id}-{_choice(source, kind)}-") if kind is SKILLS else [])
    earlier = cache.load(alike[0], Catalog, maker=maker()) if alike else None
    selection = replace(source.selection, moves=_moves(mirror))
    if kind.comes_unasked:
        skills = outline(mirror, source, tree.id)
        needed = {*selection.needed, *(skills.needed if skills else ())}
        needed.update(offer.path for offer in (earlier.offers if earlier else ()))
        selection = replace(selection, needed=tuple(sorted(needed)))
    with tree.kept_open():
        catalog = kind.handler().catalog(tree, replace(source, selection=selection), earlier)
    catalog = replace(catalog, moves=selection.moves)
    for path in outdated:
        remove_tree(path)
    if os.path.isdir(mirror.path):
        cache.save(_path(mirror, source, tree.id, kind), catalog, maker=maker())
    return catalog


def _named(mirror: Mirror, part: str) -> list[str]:
    """The paths of the catalogs that have this in their names."""
    return [entry.path for entry in entries(f"{mirror.path}/catalogs") if part in entry.name]


@functools.cache
def maker() -> str:
    """Stands for the code that makes catalogs, which can change while the version number does not."""
    root = os.path.dirname(os.path.dirname(__file__))
    checksums = [
        zlib.crc32(read_bytes(entry.path))
        for package in ("content", "git", "kinds", "sources")
        for path, entry in walk(f"{root}/{package}", lambda folder: not folder.endswith("__pycache__"))
        if path.endswith((".py", ".cjs"))
    ]
    return cache.digest(checksums)


def _path(mirror: Mirror, source: GitSource, commit: str, kind: Kind) -> str:
    # `allow` is outside the key, so that a catalog replaces the one that was made under another policy.
    return f"{mirror.path}/catalogs/{commit}-{_key(source, kind)}-{cache.digest(source.allowed)}"


def _key(source: GitSource, kind: Kind) -> str:
    # With the signers in the key, a cached catalog is one whose signature was verified.
    signers = source.signers and read_signers(source.signers).hex()
    pins = sorted(source.linked_pins.items()) if source.pin and source.selection.plugins else None
    return f"{_choice(source, kind)}-{cache.digest(source.revision, signers, pins)}"


def _choice(source: Source, kind: Kind) -> str:
    return cache.digest(kind.name, replace(source.selection, needed=()))


def _of_folder(source: FolderSource, cache_folder: str, store: str, kind: Kind) -> Catalog:
    handler = kind.handler()
    key = cache.digest(source.root, _choice(source, kind))
    path = f"{cache_folder}/folders/{key}"
    earlier = cache.load(path, Catalog, maker=maker())
    try:
        catalog = waiting.unless_stuck(
            source.root,
            lambda: handler.catalog(LocalFolder(source.root, store), source, earlier),
            FOLDER_PATIENCE,
        )
    except waiting.StuckError:
        remedy = f"{_GRANT_ACCESS} If the folder is on a network disk, reconnect that."
        raise SyncdError("no-folder", f"{source.root} does not answer.", remedy) from None
    except OSError as error:
        message = f"Cannot read {error.filename}: {error.strerror}."
        remedy = (
            _GRANT_ACCESS if error.errno == errno.EPERM else "Bring the folder back, or unsubscribe from it."
        )
        raise SyncdError("no-folder", message, remedy) from None
    if catalog != earlier:
        cache.save(path, catalog, maker=maker())
    return catalog
