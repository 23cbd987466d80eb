"""Which installed folder belongs to which offer, and what becomes of those that belong to none. Pure."""

from collections.abc import Callable

from msgspec import Struct

from syncd.config.model import Config, Source
from syncd.reconcile import holds
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.sources.offers import Offer
from syncd.store.folder import Folder
from syncd.store.ledger import SourceRecord

Key = tuple[str, str]


class Pairing(Struct, frozen=True):
    candidates: list[Candidate]  # Each source's in the order that settles a repeated name.
    leaving: list[Folder]  # No longer offered.
    leftovers: list[Folder]  # Second instances, which an interrupted pass left parked.


def pair(site: Site, found: Found) -> Pairing:
    config = site.config
    installed = [folder for folder in found.folders if folder.receipt]
    offers = [
        (config.sources[name], offer) for name, catalog in found.catalogs.items() for offer in catalog.offers
    ]
    matches = _match(offers, installed, config)
    own = [Candidate(folder.name, None, folder=folder) for folder in found.folders if not folder.receipt]
    pairing = Pairing(own, [], [])
    # Only a source that is new in every way gets consent just by being there.
    known = found.ledger.sources.keys() | {folder.source for folder in installed}
    known |= {offers[index][0].name for index in matches} | set(config.sources if site.unattended else ())
    for index, (source, offer) in enumerate(offers):
        folder = matches.get(index)
        if folder or not offer.doubtful:
            record = found.ledger.sources.get(source.name)
            gained = holds.gained(source, offer, folder, record) if source.name in known else []
            # An update that does not go live brings no new name either, unless the config gave it.
            waits = (offer.fault or gained) and offer.name not in source.selection.rename.values()
            name, commit = folder.name if folder and waits else offer.name, found.catalogs[source.name].commit
            pairing.candidates.append(Candidate(name, source, offer, folder, commit, gained))

    taken = {folder.path for folder in matches.values()}
    seen = {folder.identity for folder in matches.values()}
    unmatched: dict[str, list[Folder]] = {}
    for folder in installed:
        if folder.path in taken:
            continue
        if folder.identity in seen and folder.path.startswith(site.area.parked):
            pairing.leftovers.append(folder)
        else:
            seen.add(folder.identity)
            unmatched.setdefault(folder.source, []).append(folder)
    for name, folders in unmatched.items():
        matched = sum(offers[index][0].name == name for index in matches)
        _settle_unmatched(site, found, pairing, folders, matched)
    return pairing


def _match(offers: list[tuple[Source, Offer]], installed: list[Folder], config: Config) -> dict[int, Folder]:
    """By the offer's index. The rules follow a skill that is renamed, moved, or left to another source."""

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
        for number, (source, offer) in enumerate(offers if free else ()):
            if number not in matches and (folder := index.pop(of_offer(source, offer), None)):
                matches[number] = folder
        taken = {folder.identity for folder in matches.values()}
        free = [folder for folder in free if folder.identity not in taken]
    return matches


def _settle_unmatched(
    site: Site, found: Found, pairing: Pairing, folders: list[Folder], matched: int
) -> None:
    name = folders[0].source
    source, record = site.config.sources.get(name), found.ledger.sources.get(name, SourceRecord())
    if source and name in found.catalogs:
        held = holds.held_removals(site, source, found.catalogs[name], record, folders, matched)
        for folder in folders:
            if folder.identity[1] in held:
                pairing.candidates.append(Candidate(folder.name, source, folder=folder, removal_held=True))
            else:
                pairing.leaving.append(folder)
    elif source:
        pairing.candidates.extend(Candidate(folder.name, source, folder=folder) for folder in folders)
    elif record.stranded or (site.config.is_blank and record.scope != "managed"):
        # A missing or empty config may be an accident, so everything stays where it is.
        source, parked = Source(name, record.scope, agents=record.agents), site.area.parked
        pairing.candidates.extend(
            Candidate(folder.name, source, folder=folder, stays_parked=folder.path.startswith(parked))
            for folder in folders
        )
    else:
        pairing.leaving.extend(folders)
