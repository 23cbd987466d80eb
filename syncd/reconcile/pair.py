"""Which installed folder belongs to which offer, and what becomes of those that belong to none."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import Config, Source
from syncd.content.offers import Offer
from syncd.reconcile import holds
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.moves import former_names
from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.store.folder import Folder
from syncd.store.ledger import SourceRecord

Key = tuple[str, str]


class Pairing(Struct, frozen=True):
    candidates: list[Candidate]  # Each source's in the order that settles a repeated name.
    leaving: list[Folder]  # No longer offered.
    leftovers: list[Folder]  # Second instances, which an interrupted pass left parked.
    welcome: frozenset[str] = frozenset()  # The sources whose powers are accepted, as they are new.


def pair(site: Site, found: Found, given: holds.Given) -> Pairing:
    """Make a candidate of each offer and of each folder that stays, and find the folders that go."""
    config = site.config
    installed = [folder for folder in found.folders if folder.receipt]
    offers = [
        (config.sources[name], offer) for name, catalog in found.catalogs.items() for offer in catalog.offers
    ]
    matches = _match(offers, installed, config)
    candidates = [
        Candidate(folder.name, None, folder=folder)
        for folder in found.folders + found.grouped
        if not folder.receipt
    ]
    matched = Counter(offers[index][0].name for index in matches)
    gate = holds.Gate(site, found, given, set(matched))
    for index, (source, offer) in enumerate(offers):
        folder = matches.get(index)
        if folder or not offer.doubtful:
            candidate = Candidate(offer.name, source, offer, folder, found.catalogs[source.name].commit)
            if agents := found.provided.get(candidate.identity):
                candidate = replace(candidate, provided_to=agents)
            if formers := former_names(found.ledger, source.name, offer.path):
                candidate = replace(candidate, former_names=formers)
            candidates.append(gate.check(candidate))
    unmatched, leftovers = _unmatched(site, installed, list(matches.values()))
    leaving = []
    for name, folders in unmatched.items():
        staying = _staying(site, found, folders, matched[name], given)
        candidates += staying
        kept = {candidate.folder.path for candidate in staying if candidate.folder}
        leaving += [folder for folder in folders if folder.path not in kept]
    kept_beside = _still_needed(config, candidates, leaving)
    leaving = [folder for folder in leaving if all(folder is not other.folder for other in kept_beside)]
    return Pairing(candidates + kept_beside, leaving, leftovers, gate.welcome)


def _still_needed(config: Config, candidates: list[Candidate], leaving: list[Folder]) -> list[Candidate]:
    """Keep the companions that are no longer offered, of skills that may stay at an older version."""
    companions = [folder for folder in leaving if folder.is_companion and folder.source in config.sources]
    if not companions:
        return []
    needed = set[Key]()
    for candidate in candidates:
        if (folder := candidate.folder) and folder.receipt and (not candidate.usable_offer or folder.edits):
            needed.update((folder.source, name) for name in folder.receipt.companions)
    return [
        Candidate(folder.name, config.sources[folder.source], folder=folder)
        for folder in companions
        if (folder.source, folder.name) in needed
    ]


def _unmatched(
    site: Site, installed: list[Folder], matched: list[Folder]
) -> tuple[dict[str, list[Folder]], list[Folder]]:
    """Split the folders that no offer matched into skills, by source, and parked second instances."""
    taken, known = {folder.path for folder in matched}, {folder.identity for folder in matched}
    by_source: dict[str, list[Folder]] = {}
    leftovers = []
    for folder in (folder for folder in installed if folder.path not in taken):
        if folder.identity in known and site.store.is_parked(folder.path):
            leftovers.append(folder)
        else:
            known.add(folder.identity)
            by_source.setdefault(folder.source, []).append(folder)
    return by_source, leftovers


def _match(offers: list[tuple[Source, Offer]], installed: list[Folder], config: Config) -> dict[int, Folder]:
    """Find each offer's folder, by index, even if the skill was renamed, moved or left to another source."""

    def if_orphaned(folder: Folder) -> Key | None:
        assert folder.receipt
        return None if folder.source in config.sources else (folder.receipt.repository, folder.receipt.path)

    rules: tuple[tuple[Callable[[Source, Offer], Key], Callable[[Folder], Key | None]], ...] = (
        (lambda source, offer: (source.name, offer.path), lambda folder: folder.identity),
        (lambda source, offer: (source.name, offer.name), lambda folder: (folder.source, folder.name)),
        (lambda source, offer: (source.repository, offer.path), if_orphaned),
    )
    matches: dict[int, Folder] = {}
    free = installed
    for of_offer, of_folder in rules:
        index = {of_folder(folder): folder for folder in reversed(free)}  # A live one comes first.
        for number, (source, offer) in enumerate(offers):
            if number not in matches and (folder := index.pop(of_offer(source, offer), None)):
                matches[number] = folder
        taken = {folder.identity for folder in matches.values()}
        if not (free := [folder for folder in free if folder.identity not in taken]):
            break
    return matches


def _staying(
    site: Site, found: Found, folders: list[Folder], matched: int, given: holds.Given
) -> list[Candidate]:
    """Pick those of a source's folders that stay although nothing offers them."""
    name = folders[0].source
    source, record = site.config.sources.get(name), found.ledger.sources.get(name, SourceRecord())
    if source and name in found.catalogs:
        held = holds.held_removals(site, source, found.catalogs[name], record, folders, matched)
        return [
            Candidate(folder.name, source, folder=folder, removal_held=True)
            for folder in folders
            if folder.identity[1] in held and folder.identity not in given.approved
        ]
    if source:  # It cannot be read just now.
        return [Candidate(folder.name, source, folder=folder) for folder in folders]
    if record.stranded or site.config.lacks_file_for(record.scope):
        # A missing or empty config may be an accident, so everything stays where it is.
        source = Source(name=name, scope=record.scope, agents=record.agents)
        return [
            Candidate(folder.name, source, folder=folder, stays_parked=site.store.is_parked(folder.path))
            for folder in folders
        ]
    return []
