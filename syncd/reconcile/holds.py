"""What waits for approval: an update that gains a power, or one that removes most of a source."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import GitSource, HoldLevel, Source
from syncd.content.files import Files, lies_in
from syncd.content.offers import Catalog, Offer, home_of
from syncd.content.power import CODE_KINDS, COMMAND_KINDS, HUMAN_ONLY_AGENTS, MODEL_START, Power, PowerKind
from syncd.kinds.known import BUNDLE_KINDS
from syncd.kinds.protocol import Installed, RunByOthers
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.sources.catalog import maker
from syncd.store.consent import Accepted, files_id
from syncd.store.folder import Folder, read_folder
from syncd.store.ledger import SourceRecord
from syncd.store.scan import Scanner
from syncd.store.version import read_from
from syncd.util.cache import CacheFile, digest
from syncd.util.files import entries

_MASS_REMOVAL = 5
_VERSIONS_KEPT = 20


class Given(Struct, frozen=True):
    """The consent that the person gives with the command at hand."""

    added: frozenset[str] = frozenset()  # Sources.
    asked_for: frozenset[tuple[str, str]] = frozenset()  # A source, and a skill's name.
    parts: frozenset[tuple[str, str]] = frozenset()  # A source, and a part that it newly asks for.
    welcome: frozenset[str] = frozenset()  # Sources that were new to the pass over their skills.
    approved: frozenset[tuple[str, str]] = frozenset()  # A source, and a skill's path there.


def gained(
    offer: Offer, folder: Folder | None, copies: Sequence[Folder], accepted: Sequence[Accepted]
) -> list[Power]:
    """The powers of what would go live that the person has neither accepted nor got live already."""
    receipt = folder.receipt if folder else None
    if not _is_new(offer, folder, accepted):
        return []
    from syncd.content.covering import uncovered  # Few passes have an update.

    latest = accepted[-1] if accepted else _as_installed(folder)
    wanted = offer.powers.union(*(_run_by_edits(offer, edited) for edited in (folder, *copies) if edited))
    new: set[Power] = set()
    if wanted and all(uncovered(wanted, version.powers) for version in accepted):
        live = _live_powers(folder) if folder else latest.powers
        new.update(uncovered(wanted, live))
    if not latest.human_only <= offer.human_only and (receipt is None or receipt.human_only):
        new.add(MODEL_START)
    return sorted(new)


def waiting(
    hold: HoldLevel, powers: set[Power], offer: Offer, folder: Folder | None, accepted: Sequence[Accepted]
) -> list[Power]:
    """What an offer that gains these powers has to wait for, at its source's level."""
    if hold == "all" and _is_new(offer, folder, accepted):
        return sorted({*powers, Power(PowerKind.UPDATE, "all of its files", files_id(offer.files))})
    if hold == "grants":
        # A plugin's hooks and servers are declared in JSON files, so a change to those may be a grant.
        is_plugin = any(power.kind == PowerKind.PLUGIN for power in offer.powers)
        return sorted(
            power
            for power in powers
            if power.kind not in CODE_KINDS or (is_plugin and power.subject.lower().endswith(".json"))
        )
    return sorted(powers)


def after_accepting(
    accepted: tuple[Accepted, ...], candidate: Candidate, *, in_project: bool
) -> tuple[Accepted, ...]:
    """A skill's consent once the candidate's offer is part of it. Most offers add nothing."""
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


def _is_new(offer: Offer, folder: Folder | None, accepted: Sequence[Accepted]) -> bool:
    if offer.fault or (folder and is_installed(offer, folder)):
        return False
    return not accepted or files_id(offer.files) not in {version.files for version in accepted}


def is_installed(offer: Offer, folder: Folder) -> bool:
    receipt = folder.receipt
    if receipt is None or receipt.unvetted:
        return False
    return receipt.files == offer.files or receipt.committed == offer.committed


def _as_installed(folder: Folder | None) -> Accepted:
    """What a receipt tells, where no consent is on record."""
    is_human_only = folder and folder.receipt and folder.receipt.human_only
    return Accepted(human_only=HUMAN_ONLY_AGENTS if is_human_only else frozenset())


def _live_powers(folder: Folder) -> frozenset[Power]:
    """A folder's powers, spelled as an offer's are: with the paths and names that the repository has."""
    from syncd.content.rewriting import with_old_spellings  # Few passes have an update.

    receipt, contents = folder.receipt, read_from(folder.path, folder.files)
    files = dict(folder.files)
    if receipt:
        files |= {path: receipt.offered[path] for path in receipt.portable if path not in folder.edits}
        for path in receipt.rewrites.keys() & contents.keys():
            contents[path] = with_old_spellings(contents[path], receipt.rewrites[path])
    return folder.kind.handler().powers_of(files, contents)


def _run_by_edits(offer: Offer, folder: Folder) -> set[Power]:
    """The offer's changed files that an edit of the person's would run unasked."""
    folder = folder.with_ignored()  # Upstream's .gitignore must not hide the person's own grant.
    if not folder.edits or folder.receipt is None:
        return set()
    installed, edits = folder.receipt.offered, {path: folder.files[path] for path in folder.edits}
    return {
        power
        for power in folder.kind.handler().powers_of(edits | offer.files, read_from(folder.path, edits))
        if power.kind == PowerKind.RUNNABLE
        and offer.files.get(power.subject) not in (None, installed.get(power.subject))
    }


class Neighbours:
    """What agents load along with a site's skills. It is read from disk, and only once an update is due."""

    def __init__(self, site: Site, found: Found) -> None:
        self._site, self._found = site, found

    def gained(
        self, source: Source, offer: Offer, folder: Folder | None, accepted: Sequence[Accepted]
    ) -> set[Power]:
        """The offer's changed files that another skill or a bundle would run, and which that is."""
        receipt = folder.receipt if folder else None
        vetted = receipt.offered if receipt and not receipt.unvetted else {}
        if offer.files == vetted or files_id(offer.files) in {version.files for version in accepted}:
            return set()
        if folder and is_installed(offer, folder):  # Only the adapting differs, as for `on_request`.
            return set()
        live = folder.files if folder else {}
        changed = {
            path: file
            for path, file in offer.files.items()
            # A link to a skill inside it brings nothing: that skill is held by itself.
            if file not in (vetted.get(path), live.get(path)) and path not in offer.inner
        }
        if not changed:
            return set()
        return self._run_by_others(offer.name, changed).union(*self._run_by_bundles(source, offer, changed))

    def _run_by_bundles(self, source: Source, offer: Offer, changed: Files) -> Iterator[set[Power]]:
        for bundle, contents in self._bundles:
            assert bundle.receipt
            home = home_of(bundle.receipt.path)
            if bundle.receipt.repository == source.repository and lies_in(offer.path, home):
                # Only its own files are read, and so only they say what runs.
                files = bundle.files | {f"{offer.name}/{path}": file for path, file in changed.items()}
                running = {power.subject for power in bundle.kind.handler().powers_of(files, contents)}
                if code := [path for path in changed if f"{offer.name}/{path}" in running]:
                    yield {Power(PowerKind.RUNNABLE, path, changed[path].blob) for path in code}
                    yield {Power(PowerKind.CALLER, bundle.name)}

    @cached_property
    def _bundles(self) -> list[tuple[Folder, dict[str, bytes]]]:
        """The installed bundles, with their files. One that is switched off may come back unasked."""
        stores = [] if self._site.skills else [self._site.for_kind(kind).store for kind in BUNDLE_KINDS]
        folders = (
            read_folder(path, Scanner(), kind=store.kind)
            for store in stores
            for path in store.live_paths() + store.parked_paths()
        )
        return [(folder, read_from(folder.path, folder.files)) for folder in folders if folder.receipt]

    @cached_property
    def _run_by_others(self) -> RunByOthers:
        installed = [*self._here(), *self._elsewhere()]
        if not any(map(_may_run_commands, installed)):  # This spares loading the handler.
            return lambda name, changed: set()
        path = f"{self._site.paths.cache}/callers/{digest(self._site.store.live)}"
        return self._site.kind.handler().run_by_others(installed, CacheFile(path, maker()))

    def _here(self) -> Iterator[Installed]:
        found = self._found
        offers = {
            (name, offer.path): offer for name, catalog in found.catalogs.items() for offer in catalog.offers
        }
        # Reading a local source that did not answer would block the pass.
        folders = [folder for folder in found.folders if not folder.link or folder.source in found.catalogs]
        for agent_folder in found.agent_folders:
            folders += [*agent_folder.others.values(), *(copy for copy in agent_folder.copies if copy.edits)]
        for folder in (folder for folder in folders if folder.is_skill):
            receipt, offer = folder.receipt, offers.get(folder.identity)
            versions = found.consent.get(receipt.repository, {}).get(receipt.path, ()) if receipt else ()
            accepted = frozenset(power for version in versions for power in version.powers)
            powers = offer.powers if offer and folder.files and offer.files == folder.files else None
            yield Installed(folder.name, folder.path, folder.files, powers, accepted)

    def _elsewhere(self) -> list[Installed]:
        """The home's skills for a project, and every project's for the home."""
        site, kind = self._site, self._site.kind
        roots = [site.paths.home] if site.project else self._found.ledger.projects
        names: dict[str, str] = {}
        for place in (f"{root}/{folder}" for root in roots for folder in kind.loaded_together):
            with suppress(OSError):
                names |= {os.path.realpath(entry): entry.name for entry in entries(place)}
        return [
            Installed(name, path) for path, name in names.items() if os.path.isfile(f"{path}/{kind.marker}")
        ]


def _may_run_commands(skill: Installed) -> bool:
    return skill.powers is None or any(power.kind in COMMAND_KINDS for power in skill.powers | skill.accepted)


def held_removals(
    site: Site, source: Source, catalog: Catalog, record: SourceRecord, unoffered: list[Folder], offered: int
) -> frozenset[str]:
    """The paths of the skills that stay although upstream dropped them."""
    if source.scope == "managed" or site.kind.bundling:  # A hook that upstream withdrew must not run on.
        return frozenset()
    vanished = (
        frozenset(folder.identity[1] for folder in unoffered if not folder.link) - record.approved_removals
    )
    if record.filters != filters_of(source):
        vanished = vanished.difference(catalog.passed_over)
    installed = len(unoffered) + offered
    is_most = len(vanished) >= _MASS_REMOVAL and len(vanished) > installed / 2
    is_mass = is_most or len(vanished) == installed or source.hold == "all"
    is_moved = record.settings not in ("", settings_of(source)) and bool(catalog.offers)
    is_pinned = isinstance(source, GitSource) and bool(source.pin) and not site.project  # A lock moves.
    return vanished if is_mass and not (is_moved or is_pinned) else vanished & record.held_removals


def settings_of(source: Source) -> str:
    ref, _ = source.versioning
    return digest(
        source.repository, ref, source.selection.path, source.selection.plugins, *source.selection.parts
    )


def filters_of(source: Source) -> str:
    selection = source.selection
    return digest(selection.include, selection.exclude, selection.rename, *selection.needed)
