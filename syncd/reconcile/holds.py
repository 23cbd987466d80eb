"""What waits for approval. Pure."""

from msgspec.structs import replace

from syncd.base.cache import digest
from syncd.config.model import Source
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.site import Site
from syncd.skills import consent
from syncd.skills.files import Files, as_committed
from syncd.sources.offers import Catalog, Offer
from syncd.store.folder import Folder
from syncd.store.ledger import SourceRecord

_MASS_REMOVAL = 5
_VERSIONS_KEPT = 5


def gained(source: Source, offer: Offer, folder: Folder | None, record: SourceRecord | None) -> list[str]:
    receipt = folder.receipt if folder else None
    if source.trust or source.folder or offer.fault:
        return []
    is_installed = receipt and (
        receipt.files == offer.files or as_committed(receipt.files, receipt.originals) == offer.committed
    )
    if receipt and is_installed and not receipt.unvetted:
        return []
    if record is None:
        return consent.gained(offer.powers, without_a_record(folder))
    if source.pin and _version(offer.files) in record.once_live.get(offer.path, ()):
        return []
    moved_from = record.accepted.get(receipt.path, ()) if receipt else ()
    return consent.gained(offer.powers, record.accepted.get(offer.path, moved_from))


def without_a_record(folder: Folder | None) -> frozenset[str]:
    """What counts as accepted once the ledger is lost."""
    return frozenset([consent.HUMAN_ONLY] if folder and folder.receipt and folder.receipt.human_only else [])


def held_removals(
    site: Site, source: Source, catalog: Catalog, record: SourceRecord, unoffered: list[Folder], offered: int
) -> frozenset[str]:
    """The paths of the skills that stay although upstream dropped them."""
    vanished = (
        frozenset(folder.identity[1] for folder in unoffered if not folder.link) - record.approved_removals
    )
    if record.filters != filters_of(source):
        vanished = vanished.difference(catalog.passed_over)
    installed = len(unoffered) + offered
    is_mass = len(vanished) == installed or _MASS_REMOVAL <= len(vanished) > installed / 2
    is_moved = record.settings not in ("", settings_of(source)) and bool(catalog.offers)
    is_pinned = bool(source.pin) and not site.project  # A project's lock moves with a pull.
    return vanished if is_mass and not (is_moved or is_pinned) else vanished & record.held_removals


def settings_of(source: Source) -> str:
    return digest(source.repository, source.ref, source.selection.path, source.selection.plugins)


def filters_of(source: Source) -> str:
    return digest(source.selection.include, source.selection.exclude, source.selection.rename)


def accepting(record: SourceRecord, candidates: list[Candidate]) -> SourceRecord:
    """The record once the powers that these candidates offer are the accepted ones."""
    accepted, once_live = dict(record.accepted), dict(record.once_live)
    for candidate in candidates:
        offer, folder = candidate.offer, candidate.folder
        if offer and accepted.get(offer.path, frozenset()) != offer.powers:
            accepted[offer.path] = offer.powers
            if folder and folder.receipt and folder.receipt.files != offer.files:
                earlier = (*once_live.get(offer.path, ()), _version(folder.receipt.files))
                once_live[offer.path] = earlier[-_VERSIONS_KEPT:]
    return replace(record, accepted={path: one for path, one in accepted.items() if one}, once_live=once_live)


def _version(files: Files) -> str:
    return digest(sorted(files.items()))
