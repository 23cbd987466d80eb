"""The ledger and the consent that a pass leaves behind. Pure."""

from msgspec.structs import replace

from syncd.config.model import GitSource
from syncd.content.offers import Catalog
from syncd.content.power import PowerKind
from syncd.reconcile import holds
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import Found
from syncd.reconcile.sharing import wishes_of
from syncd.reconcile.site import Site
from syncd.store.consent import Accepted, Consent, files_id
from syncd.store.folder import Folder
from syncd.store.ledger import Hold, Ledger, SourceRecord
from syncd.util.cache import digest

_PAST_KEPT = 20
_VERSIONS_KEPT = 20


def next_ledger(site: Site, found: Found, candidates: list[Candidate]) -> Ledger:
    """Work out the ledger as it is to be after this pass."""
    by_source: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.source:
            by_source.setdefault(candidate.source.name, []).append(candidate)
    staying = site.config.sources.keys() | by_source.keys()
    records = {
        name: replace(record, old_consent={})
        for name, record in found.ledger.sources.items()
        if name in staying
    }
    for name, catalog in found.catalogs.items():
        source, before = site.config.sources[name], records.get(name, SourceRecord())
        offered = by_source.get(name, [])
        subagents = _subagents(before, offered)
        records[name] = replace(
            _at_commit(before, catalog),
            repository=source.repository,
            formerly=before.formerly | _names_on_receipts(offered) - {name},
            scope=source.scope,
            agents=source.agents,
            settings=holds.settings_of(source),
            filters=holds.filters_of(source),
            wishes=wishes_of(site.config, source.repository),
            kept=_kept_commits(offered),
            holds=_holds(site, before, offered),
            held_removals=frozenset(candidate.identity[1] for candidate in offered if candidate.removal_held),
            approved_removals=frozenset(),
            needed=_needed(subagents, offered),
            subagents=subagents,
            stranded=False,
            skills=catalog.skills,
        )
    served = {candidate.name for candidate in candidates if candidate.is_live}
    for agent_folder in found.agent_folders:
        served.update(agent_folder.links, (copy.name for copy in agent_folder.copies))
        served.update(file.origin.name for file in agent_folder.files)
    config = site.config
    ledger = replace(
        found.ledger,
        sources=records,
        stores=frozenset() if site.project else found.ledger.stores | {site.store.live},
        served=frozenset(served),
        agent_folders=found.ledger.agent_folders | {agent.id: agent.real_path for agent in site.agents},
        borrowed={
            f"{agent_folder.path}/{name}": agent_folder.links[name]
            for agent_folder in found.agent_folders
            for name in sorted(agent_folder.borrowed)
        },
        managed_disabled=config.managed_disabled,
    )
    if config.is_blank:
        return ledger
    return replace(
        ledger,
        config="" if site.project else config.path,
        agents=config.agents,
        disabled=config.disabled - config.managed_disabled,
        prefer=config.prefer,
    )


def new_consent(site: Site, found: Found, candidates: list[Candidate]) -> dict[str, Consent]:
    """By repository, the skills whose consent changes. A repository that is new is there even with none."""
    changes = {repository: dict(consent) for repository, consent in found.unsaved_consent.items()}
    for read in (site.config.sources[name] for name in found.catalogs):
        if isinstance(read, GitSource) and read.repository not in found.consent:
            changes.setdefault(read.repository, {})
    for candidate in candidates:
        source, offer = candidate.source, candidate.usable_offer
        # What git checks out is the project's to review, and no consent for use anywhere else.
        if isinstance(source, GitSource) and offer and (candidate.granted or not site.config.commit):
            before = found.consent.get(source.repository, {}).get(offer.path, ())
            if (after := _after_accepting(before, candidate, in_project=bool(site.project))) != before:
                changes.setdefault(source.repository, {})[offer.path] = after
    if site.kind.bundling:
        # Without the bundle, its skills' code changes unheld. So one that leaves must not return unasked.
        staying = {candidate.folder.identity for candidate in candidates if candidate.folder}
        for receipt in (folder.receipt for folder in found.folders if folder.identity not in staying):
            if receipt and found.consent.get(receipt.repository, {}).get(receipt.path):
                changes.setdefault(receipt.repository, {}).setdefault(receipt.path, ())
    return changes


def _after_accepting(
    accepted: tuple[Accepted, ...], candidate: Candidate, *, in_project: bool
) -> tuple[Accepted, ...]:
    """Add the candidate's offer to a skill's consent. Most offers add nothing."""
    offer, folder = candidate.offer, candidate.folder
    assert offer
    latest = accepted[-1] if accepted else Accepted()
    is_alike = (offer.powers, offer.human_only) == (latest.powers, latest.human_only)
    holds_all = candidate.source and candidate.source.hold == "all"
    # With no receipt to show that it has been checked, each pass would look for its callers again.
    stays_uninstalled = not folder and not candidate.is_live
    if is_alike and not (candidate.granted or holds_all or stays_uninstalled):
        return accepted
    at_home = Accepted(offer.powers, offer.human_only, files_id(offer.files))
    was_read = candidate.is_approved and any(power.kind == PowerKind.UPDATE for power in candidate.granted)
    version = replace(at_home, in_project=in_project and not was_read and at_home not in accepted)
    if version in accepted and not candidate.granted:
        return accepted  # A project and the home may be at different commits for good.
    is_change = candidate.granted or offer.human_only > latest.human_only
    if is_change and folder and folder.receipt and not folder.receipt.unvetted:
        # Its own powers may not stand for the outgoing version, so a revert to it is known by its files.
        outgoing = files_id(folder.receipt.offered)
        if outgoing not in {other.files for other in accepted if in_project or not other.in_project}:
            accepted = (*accepted, Accepted(files=outgoing, in_project=in_project))
    others = (other for other in accepted if replace(other, in_project=False) != at_home)
    return (*others, version)[-_VERSIONS_KEPT:]


def until_gone(before: Ledger, after: Ledger, leaving: list[Folder]) -> Ledger:
    """`after`, but still with what explains these removals, in case the pass is cut short."""
    records = dict(after.sources)
    for name in before.sources.keys() & {folder.source for folder in leaving}:
        record = before.sources[name]
        records[name] = replace(
            records.get(name, record),
            settings=record.settings,
            filters=record.filters,
            approved_removals=frozenset(folder.identity[1] for folder in leaving if folder.source == name),
        )
    return replace(after, sources=records, served=after.served | {folder.name for folder in leaving})


def _names_on_receipts(candidates: list[Candidate]) -> frozenset[str]:
    return frozenset(candidate.receipt.source for candidate in candidates if candidate.receipt)


def _subagents(record: SourceRecord, candidates: list[Candidate]) -> dict[str, frozenset[str]]:
    """The subagents that each skill needs. One that may stay at an older version keeps those it had."""
    by_path = {}
    for candidate in candidates:
        offer, folder = candidate.usable_offer, candidate.folder
        paths = set(offer.mentions.subagents if offer else ())
        if not offer or candidate.state == "conflict" or (folder and not candidate.is_live):
            paths.update(record.subagents.get(candidate.identity[1], ()))
            paths.update(record.subagents.get(folder.identity[1], ()) if folder else ())  # It may have moved.
        if paths:
            by_path[candidate.identity[1]] = frozenset(paths)
    return by_path


def _needed(subagents: dict[str, frozenset[str]], candidates: list[Candidate]) -> frozenset[str]:
    live = (candidate for candidate in candidates if candidate.is_live and candidate.state != "disabled")
    return frozenset(path for candidate in live for path in subagents.get(candidate.identity[1], ()))


def _kept_commits(candidates: list[Candidate]) -> frozenset[str]:
    kept = (candidate for candidate in candidates if candidate.state in ("conflict", "held", "invalid"))
    return frozenset(candidate.receipt.commit for candidate in kept if candidate.receipt)


def _at_commit(record: SourceRecord, catalog: Catalog) -> SourceRecord:
    before, now = (record.commit, record.followed), (catalog.commit, catalog.followed)
    if now == before:
        return record
    keys = [offer.key for offer in catalog.offers] + ([catalog.parts_key] if catalog.parts_key else [])
    content, past = digest(keys), record.past_versions
    # A plugin that the config adds or drops makes no new version of the source.
    is_update = catalog.commit != record.commit or catalog.followed.keys() == record.followed.keys()
    same = [index for index, version in enumerate(past) if _is_at(catalog, *version)]
    if same:  # A rollback. The next one goes further back.
        past = past[: same[-1]]
    elif record.commit and content != record.content and is_update:
        past = [*past, before][-_PAST_KEPT:]
    return replace(
        record,
        commit=catalog.commit,
        followed=catalog.followed,
        content=content,
        past=tuple(commit for commit, _ in past),
        past_followed={index: followed for index, (_, followed) in enumerate(past) if followed},
    )


def _is_at(catalog: Catalog, commit: str, followed: dict[str, str]) -> bool:
    """Whether a catalog is of this version, though the config may have added or dropped plugins since."""
    now, then = catalog.followed.items(), followed.items()
    return catalog.commit == commit and (now <= then or now >= then)


def _holds(site: Site, record: SourceRecord, candidates: list[Candidate]) -> dict[str, Hold]:
    waiting = {}
    for candidate in candidates:
        if candidate.offer and candidate.gained:
            before = record.holds.get(candidate.offer.path)
            # The daemon announces a hold once, and a command each time.
            reported = before.reported if before and site.unattended else frozenset(candidate.gained)
            live = candidate.folder.receipt if candidate.folder else candidate.last_live
            waiting[candidate.offer.path] = Hold(reported, live)
    return waiting
