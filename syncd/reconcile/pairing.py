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
from syncd.store.receipt import Receipt

Key = tuple[str, str]


class Pairing(Struct, frozen=True):
    candidates: list[Candidate]  # Each source's in the order that settles a repeated name.
    leaving: list[Folder]  # No longer offered.
    leftovers: list[Folder]  # Second instances, which an interrupted pass left parked.


def pair(site: Site, found: Found) -> Pairing:
    config, parked = site.config, site.area.parked
    installed = [(folder, folder.receipt) for folder in found.folders if folder.receipt]
    offers = [
        (config.sources[name], offer) for name, catalog in found.catalogs.items() for offer in catalog.offers
    ]
    matches = _match(offers, installed, config)
    candidates = [
        Candidate(folder.name, None, folder=folder) for folder in found.folders if not folder.receipt
    ]
    known_sources = found.ledger.sources.keys() | {receipt.source for _, receipt in installed}
    known_sources |= {offers[index][0].name for index in matches}
    known_sources.update(config.sources if site.unattended else ())
    for index, (source, offer) in enumerate(offers):
        folder = matches.get(index)
        if folder or not offer.doubtful:
            record = found.ledger.sources.get(source.name, SourceRecord())
            gained = holds.gained(source, offer, folder, record) if source.name in known_sources else []
            name = folder.name if folder and offer.fault else offer.name  # A broken SKILL.md hides the name.
            candidates.append(
                Candidate(name, source, offer, folder, found.catalogs[source.name].commit, gained)
            )

    taken = {folder.path for folder in matches.values()}
    seen = {(receipt.source, receipt.path) for folder, receipt in installed if folder.path in taken}
    unmatched: dict[str, list[Folder]] = {}
    pairing = Pairing(candidates, [], [])
    for folder, receipt in installed:
        if folder.path in taken:
            continue
        if (receipt.source, receipt.path) in seen and folder.path.startswith(parked):
            pairing.leftovers.append(folder)
        else:
            seen.add((receipt.source, receipt.path))
            unmatched.setdefault(receipt.source, []).append(folder)
    for name, folders in unmatched.items():
        matched = sum(offers[index][0].name == name for index in matches)
        _settle_unmatched(pairing, name, folders, matched, config, found, parked)
    return pairing


def _match(
    offers: list[tuple[Source, Offer]], installed: list[tuple[Folder, Receipt]], config: Config
) -> dict[int, Folder]:
    """By the offer's index. The rules follow a renamed or moved skill, and a renamed source."""
    rules: tuple[tuple[Callable[[Source, Offer], Key], Callable[[Receipt], Key | None]], ...] = (
        (lambda source, offer: (source.name, offer.path), lambda receipt: (receipt.source, receipt.path)),
        (lambda source, offer: (source.name, offer.name), lambda receipt: (receipt.source, receipt.name)),
        (
            lambda source, offer: (source.repository, offer.path),
            lambda receipt: None if receipt.source in config.sources else (receipt.repository, receipt.path),
        ),
    )
    matches: dict[int, Folder] = {}
    free = installed
    for of_offer, of_receipt in rules:
        index = {of_receipt(receipt): folder for folder, receipt in reversed(free)}  # A live one comes first.
        for number, (source, offer) in enumerate(offers if free else ()):
            if number not in matches and (folder := index.pop(of_offer(source, offer), None)):
                matches[number] = folder
        taken = {
            (folder.receipt.source, folder.receipt.path) for folder in matches.values() if folder.receipt
        }
        free = [(folder, receipt) for folder, receipt in free if (receipt.source, receipt.path) not in taken]
    return matches


def _settle_unmatched(
    pairing: Pairing,
    name: str,
    folders: list[Folder],
    matched: int,
    config: Config,
    found: Found,
    parked: str,
) -> None:
    source, record = config.sources.get(name), found.ledger.sources.get(name, SourceRecord())
    if source and name in found.catalogs:
        held = holds.held_removals(source, found.catalogs[name], record, folders, matched)
        for folder in folders:
            if folder.receipt and folder.receipt.path in held:
                pairing.candidates.append(Candidate(folder.name, source, folder=folder, removal_held=True))
            else:
                pairing.leaving.append(folder)
    elif source:
        pairing.candidates.extend(Candidate(folder.name, source, folder=folder) for folder in folders)
    elif record.stranded or (config.is_blank and record.scope != "managed"):
        # A missing or empty config may be an accident, so everything stays where it is.
        source = Source(name, record.scope, agents=record.agents)
        pairing.candidates.extend(
            Candidate(folder.name, source, folder=folder, stays_parked=folder.path.startswith(parked))
            for folder in folders
        )
    else:
        pairing.leaving.extend(folders)
