"""The ledger that a pass leaves behind. Pure."""

from msgspec.structs import replace

from syncd.base.cache import digest
from syncd.reconcile import holds
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.sources.offers import Catalog
from syncd.store.folder import Folder
from syncd.store.ledger import Ledger, SourceRecord

_PAST_KEPT = 20


def next_ledger(site: Site, found: Found, candidates: list[Candidate], leaving: list[Folder]) -> Ledger:
    by_source: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.source:
            by_source.setdefault(candidate.source.name, []).append(candidate)
    going = {folder.identity for folder in leaving}
    staying = site.config.sources.keys() | by_source.keys()
    records = {name: record for name, record in found.ledger.sources.items() if name in staying}
    for name, catalog in found.catalogs.items():
        source, before = site.config.sources[name], records.get(name, SourceRecord())
        records[name] = replace(
            _with_consent(_at_commit(before, catalog), by_source.get(name, []), first=name not in records),
            repository=source.repository,
            formerly=before.formerly | _names_on_receipts(by_source.get(name, [])) - {name},
            scope=source.scope,
            agents=source.agents,
            settings=holds.settings_of(source),
            filters=holds.filters_of(source),
            approved_removals=frozenset(path for path in before.approved_removals if (name, path) in going),
            stranded=False,
        )
    ledger = replace(found.ledger, sources=records)
    if site.config.is_blank:
        return ledger
    return replace(ledger, config="" if site.project else site.config.path, agents=site.config.agents)


def until_gone(before: Ledger, after: Ledger, leaving: list[Folder]) -> Ledger:
    """`after`, but still with what explains these removals, in case the pass is cut short."""
    records = dict(after.sources)
    for name in before.sources.keys() & {folder.source for folder in leaving}:
        record = before.sources[name]
        records[name] = replace(records.get(name, record), settings=record.settings, filters=record.filters)
    return replace(after, sources=records)


def _names_on_receipts(candidates: list[Candidate]) -> frozenset[str]:
    return frozenset(one.folder.receipt.source for one in candidates if one.folder and one.folder.receipt)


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
    installed = {one.folder.identity[1]: one.folder for one in candidates if one.folder}
    if first:
        record = replace(
            record, accepted={path: holds.without_a_record(one) for path, one in installed.items()}
        )
    record = holds.accepting(
        record, [one for one in candidates if (first or one.is_live) and one.usable_offer]
    )
    paths = installed.keys() | {one.offer.path for one in candidates if one.offer}
    return replace(
        record,
        accepted={path: powers for path, powers in record.accepted.items() if path in paths},
        once_live={path: versions for path, versions in record.once_live.items() if path in paths},
        held_removals=frozenset(
            one.folder.identity[1] for one in candidates if one.removal_held and one.folder
        ),
    )
