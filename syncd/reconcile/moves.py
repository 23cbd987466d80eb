"""Skills that upstream renames or moves, and sources that get a new name. The ledger says what they were."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from msgspec.structs import replace

from syncd.config.model import EXCEPT, Config, GitSource, matches
from syncd.content.naming import Former, Moves
from syncd.content.offers import Catalog, SkillFingerprint
from syncd.git import blobs
from syncd.git.mirror import Mirror
from syncd.reconcile.site import Site
from syncd.sources.catalog import catalog_of, note_moves
from syncd.store.consent import Consent
from syncd.store.folder import Folder
from syncd.store.ledger import Ledger, SourceRecord
from syncd.util.files import read_bytes
from syncd.util.problems import SyncdError

_MOST_COMPARED = 200


def follow_moves(
    site: Site, source: GitSource, ledger: Ledger, catalog: Catalog, folders: list[Folder]
) -> tuple[Ledger, Catalog]:
    """Add a source's moves since its last pass to the ledger, and read its catalog with those in mind."""
    record = ledger.sources[source.name]
    if record.skills != catalog.skills:
        installed = {folder.identity[1]: folder for folder in folders if folder.source == source.name}
        moves = _moves(site, source, record, catalog, installed)
        record = replace(record, skills=catalog.skills, moves=moves)
    if any(not set(formers) <= set(catalog.moves.get(path, ())) for path, formers in record.moves.items()):
        note_moves(site.paths.cache, source, record.moves)
        catalog = catalog_of(source, site.paths.cache, site.store.live, catalog.commit, site.kind)
    return replace(ledger, sources=ledger.sources | {source.name: record}), catalog


def following_renames(ledger: Ledger, config: Config) -> Ledger:
    """Give a renamed source its old record: that of the same repository, which has lost its source."""
    repositories = {name: source.repository for name, source in config.sources.items()}
    orphans = {
        name: record for name, record in ledger.sources.items() if repositories.get(name) != record.repository
    }
    heirs = {}
    for name, repository in repositories.items():
        former = next((old for old, record in orphans.items() if record.repository == repository), None)
        if former and former not in heirs and (name not in ledger.sources or name in orphans):
            heirs[former] = name
    records = {name: record for name, record in ledger.sources.items() if name not in heirs}
    for former, name in heirs.items():
        records[name] = replace(orphans[former], formerly=orphans[former].formerly | {former})
    return replace(ledger, sources=records)


def with_owner(folder: Folder, ledger: Ledger, config: Config) -> Folder:
    """Name a folder's source as it is called now. One that this store never had makes it the person's."""
    receipt = folder.receipt
    if receipt is None or folder.link:
        return folder
    named = config.sources.get(receipt.source)
    if named and named.repository == receipt.repository:
        return folder
    is_known = bool(named) or receipt.source in ledger.sources
    for name, source in config.sources.items():
        record = ledger.sources.get(name)
        if source.repository == receipt.repository and (
            receipt.source in record.formerly if record else not is_known
        ):
            return replace(folder, source=name)
    for name, record in ledger.sources.items():
        if (
            not is_known and receipt.source in record.formerly
        ):  # Renamed, and then removed or pointed elsewhere.
            return replace(folder, source=name)
    is_committed_part = config.commit and folder.kind.parts  # Nobody keeps their own in such a store.
    if is_known or config.is_blank or receipt.copy or is_committed_part:
        return folder
    return Folder(folder.path, folder.name, is_skill=folder.kind.marker in folder.files, kind=folder.kind)


def with_new_path(folder: Folder, ledger: Ledger) -> Folder:
    """Give a folder the path that its skill has now, where that is not the receipt's."""
    record = ledger.sources.get(folder.source)
    if not (record and record.moves and folder.receipt) or folder.receipt.path in record.skills:
        return folder
    return replace(folder, moved_to=_new_paths(record).get(folder.receipt.path))


def moved_consent(record: SourceRecord, consent: Consent) -> Consent:
    """What was accepted under former paths, by the present ones that have no consent of their own."""
    return {
        new: consent[old] for old, new in _new_paths(record).items() if old in consent and new not in consent
    }


def former_names(ledger: Ledger, source: str, path: str) -> tuple[str, ...]:
    record = ledger.sources.get(source)
    return tuple(former.name for former in record.moves.get(path, ())) if record else ()


def with_new_names(site: Site, names: Mapping[str, str]) -> Site:
    """The site, with what its config says of a former name said of the one that `names` maps it to."""
    config = site.config
    if not names:
        return site

    def renamed(words: Collection[str]) -> list[str]:
        listed = [new for old, new in names.items() if matches(old, words)]
        for old, new in names.items():
            # Only from the patterns that it was excepted from. Another may be the managed config's.
            if EXCEPT + old in words and all(matches(old, [word]) for word in words if matches(new, [word])):
                listed.append(EXCEPT + new)
        return listed

    for_agents = {agent: (*words, *renamed(words)) for agent, words in config.agents.disabled.items()}
    config = replace(
        config,
        disabled=config.disabled.union(renamed(config.disabled)),
        prefer={new: config.prefer[old] for old, new in names.items() if old in config.prefer}
        | config.prefer,
        agents=replace(config.agents, disabled=for_agents),
    )
    return replace(site, config=config)


def _new_paths(record: SourceRecord) -> dict[str, str]:
    return {
        former.path: path
        for path, formers in record.moves.items()
        if path in record.skills
        for former in formers
    }


def _moves(
    site: Site, source: GitSource, record: SourceRecord, catalog: Catalog, installed: Mapping[str, Folder]
) -> Moves:
    """Pair the skills that are gone with those that are new, by name and then by their text."""
    before, now = record.skills or _by_receipts(source, installed), catalog.skills
    gone = {path: skill for path, skill in before.items() if path not in now}
    new = {path: skill for path, skill in now.items() if path not in before}
    pairs = _by_name(gone, new)
    gone = {path: skill for path, skill in gone.items() if path not in pairs}
    new = {path: skill for path, skill in new.items() if path not in pairs.values()}
    if new and 0 < len(gone) <= _MOST_COMPARED:
        pairs |= _by_similarity(Mirror(site.paths.cache, source.repository), gone, new, installed)
    pairs |= {path: path for path in before.keys() & now.keys() if before[path].name != now[path].name}
    moves = {path: formers for path, formers in record.moves.items() if path not in pairs}
    for old, path in sorted(pairs.items()):
        formers = dict.fromkeys([*record.moves.get(old, ()), Former(before[old].name, old)])
        moves[path] = tuple(former for former in formers if former != Former(now[path].name, path))
    return moves


def _by_receipts(source: GitSource, installed: Mapping[str, Folder]) -> dict[str, SkillFingerprint]:
    """What the folders tell, for a ledger that lists no skills yet."""
    upstream_names = {new: old for old, new in source.selection.rename.items()}
    return {
        path: SkillFingerprint(upstream_names.get(folder.name, folder.name), file.blob)
        for path, folder in installed.items()
        if folder.receipt
        and (file := (folder.receipt.files | folder.receipt.originals).get(folder.kind.marker))
    }


def _by_name(gone: Mapping[str, SkillFingerprint], new: Mapping[str, SkillFingerprint]) -> dict[str, str]:
    def unique(skills: Mapping[str, SkillFingerprint]) -> dict[str, str]:
        paths: dict[str, list[str]] = {}
        for path, skill in skills.items():
            paths.setdefault(skill.name, []).append(path)
        return {name: same[0] for name, same in paths.items() if len(same) == 1}

    old_paths, new_paths = unique(gone), unique(new)
    return {old_paths[name]: new_paths[name] for name in old_paths.keys() & new_paths.keys()}


def _by_similarity(
    mirror: Mirror,
    gone: Mapping[str, SkillFingerprint],
    new: Mapping[str, SkillFingerprint],
    installed: Mapping[str, Folder],
) -> dict[str, str]:
    from syncd.git.similarity import unique_matches  # Few passes need it.

    texts: dict[str, bytes] = {}
    with suppress(SyncdError):
        texts = blobs.read(mirror.path, [skill.blob for skill in (*gone.values(), *new.values())])
    for path in gone.keys() & installed.keys():  # For when the cache was deleted.
        if gone[path].blob not in texts:
            with suppress(OSError):
                texts[gone[path].blob] = read_bytes(f"{installed[path].path}/{installed[path].kind.marker}")
    old_texts, new_texts = (
        {path: texts[skill.blob] for path, skill in skills.items() if skill.blob in texts}
        for skills in (gone, new)
    )
    return unique_matches(old_texts, new_texts)
