"""Fetching each claim's source, to find the version that its folder started from. The rest is edits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.adopt.claims import Claim, subscribing
from syncd.actions.adopt.installer import folder_hash, is_never_copied, without_gh_changes
from syncd.actions.adopt.lineage import MOST_COMMITS, Lineage, Past, trace
from syncd.actions.configure import ConfigEditor
from syncd.config.model import FolderSource, GitSource, Source, exact_pattern
from syncd.content import frontmatter, power
from syncd.content.files import (
    EXECUTABLE,
    LINK,
    OPENAI_YAML,
    REGULAR,
    SKILL_MD,
    SUBMODULE,
    File,
    Files,
    blob_id,
    inlined,
)
from syncd.content.limits import InvalidSkillError
from syncd.content.offers import Catalog, Offer
from syncd.git import blobs
from syncd.git.remote import Remote
from syncd.git.tree import Commit
from syncd.kinds.skill import adapt, powers
from syncd.reconcile.site import Site
from syncd.reconcile.transfers import InstallerChange
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import fetch_one, with_remote
from syncd.store.receipt import Receipt
from syncd.store.scan import Scanner
from syncd.store.version import read_from
from syncd.util.problems import Problem, SyncdError, skill_problem
from syncd.util.text import some

_AT_ONCE = 50  # Skills whose old versions are in memory together.


class Base(Struct, frozen=True):
    """A claim that its source bears out, with a receipt for the version that the folder started from."""

    claim: Claim
    upstream_name: str
    receipt: Receipt
    notes: list[Problem] = []
    installer_change: InstallerChange | None = None
    tip: str = ""  # The source's newest commit, which a dry run does not record.


def check_claims(site: Site, claims: list[Claim], *, dry_run: bool) -> tuple[list[Base], list[Problem]]:
    """Fetch each claim's source, and find its base there. A source that fails stops no other."""
    groups: dict[str, list[Claim]] = {}
    for claim in claims:
        groups.setdefault(claim.source.name, []).append(claim)
    bases, problems = [], []
    for name, group in groups.items():
        try:
            found, doubts = _check_source(site, group, dry_run)
        except SyncdError as error:
            names = [claim.folder.name for claim in group]
            message = f"Could not take over {some(names)}. {error.problem.message}"
            remedy = f"{error.problem.remedy} Then run `syncd adopt` again."
            skill = names[0] if len(names) == 1 else ""
            problems.append(Problem(error.problem.code, message, remedy, "error", skill, name))
        else:
            bases += found
            problems += doubts
    return bases, problems


def _check_source(site: Site, claims: list[Claim], dry_run: bool) -> tuple[list[Base], list[Problem]]:
    source, catalog = _fetch_source(site, claims, dry_run)
    if (better := list(_corrected(claims, catalog))) != claims:
        claims = better
        source, catalog = _fetch_source(site, claims, dry_run)
    by_path: dict[str | None, Offer] = {offer.path: offer for offer in catalog.offers}
    by_name = {offer.name: offer for offer in reversed(catalog.offers)}
    offered, problems = [], []
    for claim in claims:
        offer = by_path.get(claim.path) or by_name.get(claim.word)
        if offer is None or offer.fault:
            cause = f"there it is invalid: {offer.fault}" if offer else "it is gone from there, or excluded"
            problems.append(_stays(claim, source, cause, "It works as before, with no updates."))
        elif isinstance(source, FolderSource) and not _is_unedited(claim, f"{source.root}/{offer.path}"):
            remedy = "Move your changes to that folder, then run `syncd adopt` again."
            problems.append(_stays(claim, source, "it differs, and a linked folder keeps no edits", remedy))
        else:
            # The selection stays as it was, to tell what has to be added to it.
            offered.append((replace(claim, source=replace(source, selection=claim.source.selection)), offer))
    if not isinstance(source, GitSource) or not offered:
        return [_linked(claim, offer) for claim, offer in offered], problems
    search = partial(_find_bases, commit=catalog.commit, offered=offered)
    return with_remote(site.paths.cache, source, site.config.timeout, search, rebuild=False), problems


def _fetch_source(site: Site, claims: list[Claim], dry_run: bool) -> tuple[Source, Catalog]:
    """Fetch the source that these claims share, as the config will have it."""
    source = ConfigEditor(site.paths).after(subscribing(claims)).sources[claims[0].source.name]
    commit = fetch_one(site.paths, source, site.config.timeout, dry_run=dry_run)
    return source, catalog_of(source, site.paths.cache, site.paths.store, commit)


def _corrected(claims: list[Claim], catalog: Catalog) -> Iterator[Claim]:
    """Call each skill what the catalog does. Upstream may have renamed it, or may use its name twice."""
    names = catalog.passed_over | {offer.path: offer.name for offer in catalog.offers if not offer.fault}
    first = {name: path for path, name in reversed(names.items())}
    for claim in claims:
        if claim.path in names and claim.path is not None and not claim.is_subscribed:
            name = names[claim.path]
            yield replace(claim, word=name if first[name] == claim.path else exact_pattern(claim.path))
        else:
            yield claim


def _stays(claim: Claim, source: Source, cause: str, remedy: str) -> Problem:
    message = f"<skill> stays your own and does not follow {source.repository}: {cause}."
    return skill_problem("not-adopted", message, remedy, "warning", claim.folder.name)


def _is_unedited(claim: Claim, original: str) -> bool:
    files = Scanner().scan(claim.folder.path).files
    is_as_locked = claim.lock_hash == folder_hash(read_from(claim.folder.path, files))
    return is_as_locked or files.items() <= Scanner().scan(original).files.items()


def _linked(claim: Claim, offer: Offer) -> Base:
    files = Scanner().scan(claim.folder.path).files
    receipt = Receipt(name=claim.folder.name, source=claim.source.name, path=offer.path, files=files)
    return Base(claim, offer.name, receipt)


class _BaseSearch(Struct):
    claim: Claim
    offer: Offer
    mine: Files
    lineages: list[Lineage]  # Of the offer's path, then of the lock's if that is another.

    @property
    def newest(self) -> Past:
        return self.lineages[0].versions[0]

    @property
    def versions(self) -> list[Past]:
        return [past for lineage in self.lineages for past in lineage.versions if SKILL_MD in past.files]

    @property
    def is_newest(self) -> bool:
        return self.mine in (_as_copied(self.newest.files, self.mine), self.offer.files)


def _find_bases(remote: Remote, commit: str, offered: list[tuple[Claim, Offer]]) -> list[Base]:
    git_dir = remote.mirror.path
    tree = Commit(git_dir, commit, remote.blobs)
    searches = []
    for claim, offer in offered:
        files = Scanner().scan(claim.folder.path, offer.files).files
        roots = dict.fromkeys([offer.path, offer.path if claim.path is None else claim.path])
        lineages = [Lineage(tree, commit, root, files) for root in roots]
        searches.append(_BaseSearch(claim, offer, files, lineages))
    if older := [search for search in searches if not search.is_newest]:
        remote.history(commit, MOST_COMMITS)
        trace(git_dir, commit, [lineage for search in older for lineage in search.lineages])
        _fetch_missing(remote, _blobs_of(older))
    bases = []
    for start in range(0, len(searches), _AT_ONCE):
        batch = searches[start : start + _AT_ONCE]
        contents = blobs.read(git_dir, _blobs_of(batch))
        bases += [_base(search, contents) for search in batch]
    return bases


def _blobs_of(searches: list[_BaseSearch]) -> list[str]:
    files = (file for search in searches for past in search.versions for file in past.files.values())
    return list({file.blob for file in files if file.mode != SUBMODULE})


def _fetch_missing(remote: Remote, wanted: list[str]) -> None:
    if blobs.is_sha256(remote.mirror.path):
        return  # Such a mirror has every file of its commits.
    if absent := set(wanted) - blobs.sizes_of(remote.mirror.path, wanted).keys():
        remote.blobs(absent)


def _base(search: _BaseSearch, contents: dict[str, bytes]) -> Base:
    claim, offer, mine = search.claim, search.offer, search.mine
    written = read_from(claim.folder.path, mine)
    recorded = [] if search.is_newest else list(_recorded(search, contents))
    past = _closest(search, recorded or search.versions or search.lineages[0].versions, contents, written)
    if installer_change := _without_gh(past, contents, written):
        written[SKILL_MD] = installer_change.new
        mine[SKILL_MD] = File(mine[SKILL_MD].mode, blob_id(installer_change.new))
    files = _as_copied(past.files, mine)
    adapted = _adapted(search, files, contents)
    is_certain = bool(recorded) or (files | adapted).items() <= mine.items()

    if past is search.newest:
        its_powers, human_only = offer.powers, bool(offer.human_only)
    else:
        texts = {path: contents[file.blob] for path, file in past.files.items() if file.blob in contents}
        its_powers, human_only = powers.of_contents(past.files, texts), _is_human_only(texts)
    had = powers.of_contents(mine, written)
    notes = []
    if lacked := its_powers - had:
        message = (
            f"Unlike your folder, upstream's {offer.name} can act without asking through: "
            f"{power.summary(lacked)}."
        )
        remedy = f"`syncd diff {offer.name}` compares them."
        notes.append(Problem("powers-accepted", message, remedy, "note", offer.name, claim.source.name))
        if not is_certain:  # Or a repair would bring the files in without a hold.
            files = {path: file for path, file in files.items() if path in mine}

    receipt = Receipt(
        name=claim.folder.name,
        source=claim.source.name,
        repository=claim.source.repository,
        commit=past.commit,
        path=offer.path,
        human_only=human_only,
        unvetted=bool(lacked) and not is_certain,
        ignores=offer.ignores,
        files=files | adapted,
        originals={path: files.get(path) for path in adapted},
    )
    return Base(claim, offer.name, receipt, notes, installer_change, search.newest.commit)


def _without_gh(
    past: Past, contents: dict[str, bytes], written: Mapping[str, bytes]
) -> InstallerChange | None:
    if SKILL_MD not in past.files or SKILL_MD not in written:
        return None
    new = without_gh_changes(written[SKILL_MD], contents.get(past.files[SKILL_MD].blob, b""))
    return InstallerChange(written[SKILL_MD], new) if new != written[SKILL_MD] else None


def _is_human_only(texts: Mapping[str, bytes]) -> bool:
    with suppress(InvalidSkillError):
        return adapt.is_human_only(frontmatter.parse(texts.get(SKILL_MD, b"")), texts.get(OPENAI_YAML))
    return False


def _as_copied(committed: Files, mine: Files) -> Files:
    """A version as an installer copies it. What that leaves out or loses is no edit."""
    files = {}
    for path, file in committed.items():
        if path in mine:
            lost_its_bit = file.mode == EXECUTABLE and mine[path] == File(REGULAR, file.blob)
            files[path] = mine[path] if lost_its_bit else file
        elif file.mode not in (LINK, SUBMODULE) and not is_never_copied(path):
            files[path] = file
    return files


def _recorded(search: _BaseSearch, contents: dict[str, bytes]) -> Iterator[Past]:
    """The versions that have the lock's hash."""
    for lineage in search.lineages if search.claim.lock_hash else ():
        for past in (past for past in lineage.versions if SKILL_MD in past.files):
            regular = {
                path: contents.get(file.blob, b"")
                for path, file in past.files.items()
                if file.mode in (REGULAR, EXECUTABLE) and path not in lineage.targets
            }
            if search.claim.lock_hash in (past.tree, folder_hash(regular)):
                yield past


def _closest(
    search: _BaseSearch, versions: list[Past], contents: dict[str, bytes], written: Mapping[str, bytes]
) -> Past:
    """The version with the fewest lines that differ from the folder's. Of equals, the newest."""
    mine = search.mine

    def distance(past: Past) -> int:
        theirs, lines = _as_copied(past.files, mine), 0
        theirs |= _adapted(search, theirs, contents)
        for path in theirs.keys() | mine.keys():
            if theirs.get(path) != mine.get(path):
                old = Counter(contents.get(theirs[path].blob, b"").splitlines() if path in theirs else [])
                old.subtract(written.get(path, b"").splitlines())
                lines += 1 + sum(map(abs, old.values()))
        return lines

    return min(versions, key=distance)


def _adapted(search: _BaseSearch, files: Files, contents: dict[str, bytes]) -> Files:
    """What adapting changed in this version, if it was syncd that installed it. Adds to `contents`."""
    folder, mine = search.claim.folder, search.mine
    if search.claim.source.selection.verbatim or SKILL_MD not in files:
        return {}
    changed = {}
    with suppress(InvalidSkillError):
        document = frontmatter.parse(contents.get(files[SKILL_MD].blob, b""))
        policy = contents.get(files[OPENAI_YAML].blob) if OPENAI_YAML in files else None
        changed = adapt.adapt(folder.name, document, policy)
    adapted = {
        path: inlined(contents, files[path].mode if path in files else REGULAR, data)
        for path, data in changed.items()
    }
    return {path: file for path, file in adapted.items() if folder.receipt_fault or mine.get(path) == file}
