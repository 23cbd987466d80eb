"""What waits for approval, and the ledger that a pass leaves behind. Pure."""

from msgspec.structs import replace

from syncd.base.cache import digest
from syncd.config.model import Source
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.skills import consent
from syncd.sources.offers import Catalog, Offer
from syncd.store.folder import Folder
from syncd.store.ledger import Ledger, SourceRecord

_MASS_REMOVAL = 5
_PAST_KEPT = 20


def gained(source: Source, offer: Offer, folder: Folder | None, record: SourceRecord) -> list[str]:
    receipt = folder.receipt if folder else None
    if source.trust or source.folder or offer.fault or (receipt and receipt.files == offer.files):
        return []
    if source.pin and record.accepted_before.get(offer.path) == offer.powers:
        return []
    moved_from = record.accepted.get(receipt.path, ()) if receipt else ()
    return consent.gained(offer.powers, record.accepted.get(offer.path, moved_from))


def held_removals(
    source: Source, catalog: Catalog, record: SourceRecord, unoffered: list[Folder], still_offered: int
) -> frozenset[str]:
    """The paths of the skills that stay although upstream dropped them."""
    paths = frozenset(folder.receipt.path for folder in unoffered if folder.receipt and not folder.link)
    vanished = paths.difference(catalog.passed_over, record.approved_removals)
    installed = len(unoffered) + still_offered
    is_mass = len(vanished) == installed or _MASS_REMOVAL <= len(vanished) > installed / 2
    asked_for = bool(source.pin) or (record.settings not in ("", _settings(source)) and bool(catalog.offers))
    return vanished if is_mass and not asked_for else vanished & record.held_removals


def next_ledger(site: Site, found: Found, candidates: list[Candidate], leaving: list[Folder]) -> Ledger:
    by_source: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.source:
            by_source.setdefault(candidate.source.name, []).append(candidate)
    going = {(folder.receipt.source, folder.receipt.path) for folder in leaving if folder.receipt}
    staying = site.config.sources.keys() | by_source.keys()
    records = {name: record for name, record in found.ledger.sources.items() if name in staying}
    for name, catalog in found.catalogs.items():
        source, before = site.config.sources[name], records.get(name, SourceRecord())
        record = _with_consent(
            _at_commit(before, catalog), by_source.get(name, []), first=name not in records
        )
        approved = frozenset(path for path in before.approved_removals if (name, path) in going)
        records[name] = replace(
            record,
            scope=source.scope,
            agents=source.agents,
            settings=_settings(source),
            approved_removals=approved,
            stranded=False,
        )
    config = found.ledger.config if site.config.is_blank or site.project else site.config.path
    return replace(found.ledger, config=config, sources=records)


def until_gone(before: Ledger, after: Ledger, leaving: list[Folder]) -> Ledger:
    """`after`, but still with what explains these removals, in case the pass is cut short."""
    records = dict(after.sources)
    for name in before.sources.keys() & {folder.receipt.source for folder in leaving if folder.receipt}:
        record = before.sources[name]
        records[name] = replace(records.get(name, record), settings=record.settings)
    return replace(after, sources=records)


def accepting(record: SourceRecord, offers: list[Offer]) -> SourceRecord:
    """The record once these offers' powers are the accepted ones."""
    changed = {
        offer.path: offer.powers
        for offer in offers
        if record.accepted.get(offer.path, frozenset()) != offer.powers
    }
    if not changed:
        return record
    before = record.accepted_before | {path: record.accepted.get(path, frozenset()) for path in changed}
    accepted = {path: powers for path, powers in (record.accepted | changed).items() if powers}
    return replace(record, accepted=accepted, accepted_before=before)


def _settings(source: Source) -> str:
    return digest(source.repository, source.ref, source.selection.path, source.selection.plugins)


def _at_commit(record: SourceRecord, catalog: Catalog) -> SourceRecord:
    if catalog.commit == record.commit:
        return record
    content, past = digest([offer.key for offer in catalog.offers]), record.past
    if catalog.commit in past:  # A rollback. The next one goes further back.
        past = past[: past.index(catalog.commit)]
    elif record.commit and content != record.content:
        past = (*past, record.commit)[-_PAST_KEPT:]
    return replace(record, commit=catalog.commit, content=content, past=past)


def _with_consent(record: SourceRecord, candidates: list[Candidate], *, first: bool) -> SourceRecord:
    usable = [offer for one in candidates if (first or one.is_live) and (offer := one.usable_offer)]
    record = accepting(record, usable)
    installed = [one.folder.receipt for one in candidates if one.folder and one.folder.receipt]
    paths = {receipt.path for receipt in installed} | {one.offer.path for one in candidates if one.offer}
    held = [one.folder.receipt for one in candidates if one.removal_held and one.folder]
    return replace(
        record,
        accepted={path: powers for path, powers in record.accepted.items() if path in paths},
        accepted_before={path: powers for path, powers in record.accepted_before.items() if path in paths},
        held_removals=frozenset(receipt.path for receipt in held if receipt),
    )
