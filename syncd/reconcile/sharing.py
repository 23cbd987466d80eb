"""Getting along with whatever else writes to a store: another home that shares it, or a `git pull`.

What such a writer installed may be newer than anything in this home's mirror. A pass that went by the
mirror would undo it, so it leaves those skills alone until their source has been checked again.
"""

import os
from contextlib import suppress

from msgspec import Struct

from syncd.config.model import Config, Source
from syncd.content.files import RECEIPT
from syncd.content.offers import Catalog
from syncd.git.mirror import Mirror
from syncd.reconcile.site import Site
from syncd.store.folder import Folder
from syncd.store.ledger import Ledger, SourceRecord
from syncd.util import cache
from syncd.util.problems import Problem, SyncdError


class Applied(Struct, frozen=True):
    """What the last pass over a store, from any home, made of one source."""

    repository: str
    commit: str
    wishes: str
    time: float


def wishes_of(config: Config, repository: str) -> str:
    """Digest all that a config asks of one repository's skills."""
    sources = [
        (name, source.versioning, source.selection, source.agents and sorted(source.agents))
        for name, source in config.sources.items()
        if source.repository == repository
    ]
    return cache.digest(sources, sorted(config.disabled), config.agents.disabled, config.prefer)


def _read_applied(site: Site) -> dict[str, Applied]:
    """Read what was last applied, by source. A project has none, as it has one ledger whoever syncs it."""
    return {} if site.project else cache.load(f"{site.store.work}/applied", dict[str, Applied]) or {}


def note_applied(site: Site, ledger: Ledger, sources: list[str], now: float) -> None:
    before = _read_applied(site)
    records = {name: ledger.sources[name] for name in sources}
    wishes = {record.repository: record.wishes for record in records.values()}
    after = {
        name: last for name, last in before.items() if wishes.get(last.repository) in (None, last.wishes)
    }
    for name, record in records.items():
        if name not in after or after[name].commit != record.commit or after[name].wishes != record.wishes:
            after[name] = Applied(record.repository, record.commit, record.wishes, now)
    if after != before and not site.project:
        cache.save(f"{site.store.work}/applied", after)


def times_checked(site: Site) -> dict[str, float]:
    """When this home last checked each source that follows a branch."""
    return {
        name: Mirror(site.paths.cache, source.repository).checked_at(source.revision)
        for name, source in site.config.git_sources.items()
        if not source.pin
    }


def yield_to_others(
    site: Site, ledger: Ledger, catalogs: dict[str, Catalog], checked: dict[str, float], folders: list[Folder]
) -> tuple[list[Folder], dict[str, Problem]]:
    """Find the sources that this pass must leave to another writer, and the folders that remain its own."""
    applied = _read_applied(site)
    by_repository: dict[str, list[Folder]] = {}
    for folder in folders:
        if folder.receipt:
            by_repository.setdefault(folder.receipt.repository, []).append(folder)
    left_alone = {}
    for name, catalog in catalogs.items():
        source, record = site.config.sources[name], ledger.sources.get(name, SourceRecord())
        its_own = by_repository.get(source.repository, [])
        if name in ledger.sources and _is_left_to_another_home(site, source, record, applied):
            message = (
                f"Source {name} is left to another home that shares {site.store.live}, "
                "whose config asks something else of it."
            )
            remedy = "Give both homes the same sources and choices. `syncd sync` makes this one's count."
            left_alone[name] = Problem("shared-store", message, remedy, source=name)
            live = [folder for folder in its_own if os.path.dirname(folder.path) == site.store.live]
            theirs = {folder.path for folder in its_own}
            folders = [folder for folder in folders if folder.path not in theirs]
            folders += [Folder(folder.path, folder.name) for folder in live]
        elif name in checked and (
            _was_applied_since(checked[name], applied.get(name), source, catalog, record)
            or _was_installed_since(checked[name], its_own, site, catalog, record)
        ):
            message = f"Source {name}: the store has a commit that has not been fetched here yet."
            remedy = "Run `syncd sync` while online."
            left_alone[name] = Problem("not-fetched", message, remedy, "error", source=name)
    return folders, left_alone


def _is_left_to_another_home(
    site: Site, source: Source, record: SourceRecord, applied: dict[str, Applied]
) -> bool:
    """Whether two homes ask different things of a source. The last one in which a person acted wins."""
    if not site.unattended or source.scope == "managed":
        return False
    theirs = {last.wishes for last in applied.values() if last.repository == source.repository}
    if not theirs or record.wishes in theirs:
        return False
    return record.wishes == wishes_of(site.config, source.repository)


def _was_applied_since(
    checked: float, applied: Applied | None, source: Source, catalog: Catalog, record: SourceRecord
) -> bool:
    """Whether another home has applied another commit of a source since this one checked it."""
    if applied is None or applied.repository != source.repository:
        return False
    return applied.commit not in (catalog.commit, record.commit) and applied.time > checked


def _was_installed_since(
    checked: float, folders: list[Folder], site: Site, catalog: Catalog, record: SourceRecord
) -> bool:
    """Whether a folder has arrived since the check, at a commit that the mirror lacks."""
    offered = {offer.path: offer.files for offer in catalog.offers}
    for folder in folders:
        receipt = folder.receipt
        if not receipt or receipt.commit in (catalog.commit, record.commit):
            continue
        if receipt.offered == offered.get(receipt.path) or receipt.commit in (*record.past, *record.kept):
            continue
        with suppress(OSError, SyncdError):
            is_newer = os.stat(f"{folder.path}/{RECEIPT}").st_ctime > checked
            if is_newer and not Mirror(site.paths.cache, receipt.repository).find_commit(receipt.commit):
                return True
    return False
