"""What waits for approval: an update that gains a power, or one that removes most of a source."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import GitSource, Source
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


class Given(Struct, frozen=True):
    """The consent that the person gives with the command at hand."""

    added: frozenset[str] = frozenset()  # Sources.
    asked_for: frozenset[tuple[str, str]] = frozenset()  # A source, and a skill's name.
    parts: frozenset[tuple[str, str]] = frozenset()  # A source, and a part that it newly asks for.
    welcome: frozenset[str] = frozenset()  # Sources that were new to the pass over their skills.
    approved: frozenset[tuple[str, str]] = frozenset()  # A source, and a skill's path there.


class Gate:
    """Decides which of an offer's powers wait for approval, and which this pass accepts."""

    def __init__(self, site: Site, found: Found, given: Given, with_folders: set[str]) -> None:
        self._site, self._found, self._given = site, found, given
        self._neighbours = _Neighbours(site, found)
        self._copies: dict[tuple[str, str], list[Folder]] = {}
        for copy in found.copies:
            self._copies.setdefault(copy.identity, []).append(copy)
        with_new_parts = {name for name, part in given.parts if part in site.kind.parts}
        self.welcome = given.added | given.welcome | with_new_parts | _first_syncs(site, found, with_folders)

    def check(self, candidate: Candidate) -> Candidate:
        """Note on a candidate the powers that wait, or those that this pass accepts."""
        source, offer, folder, given = candidate.source, candidate.offer, candidate.folder, self._given
        assert source and offer
        record = self._found.ledger.sources.get(source.name)
        if not folder and (self._is_asked_for(source, offer) or (source.trust and record is None)):
            return replace(candidate, granted=sorted(offer.powers))
        gained = self._waiting(source, offer, folder)
        if not (gained or offer.fault):
            return candidate
        asks_for_more = folder and any((source.name, part) in given.parts for part in folder.kind.parts)
        # The part that was asked for is all that it gains, unless an update has come or waits.
        if asks_for_more and record and record.commit == candidate.commit and offer.path not in record.holds:
            return replace(candidate, granted=gained)
        if gained and candidate.identity in given.approved:
            return replace(candidate, granted=gained, is_approved=True)
        # An update that does not go live brings no new name either, unless the config gave it.
        hold = record.holds.get(offer.path) if record and not folder else None
        last_live = hold.live if hold else None
        was = folder or last_live
        name = was.name if was and offer.name not in source.selection.rename.values() else offer.name
        return replace(candidate, name=name, gained=gained, last_live=last_live)

    def _is_asked_for(self, source: Source, offer: Offer) -> bool:
        if source.name in self._given.added or (source.name, offer.name) in self._given.asked_for:
            return True
        # A ledger of format 1 does not say which skills wait, so any of its repository's may.
        return source.name in self.welcome and not any(
            record.repository == source.repository and (offer.path in record.holds or record.old_consent)
            for record in self._found.elsewhere or ()
        )

    def _waiting(self, source: Source, offer: Offer, folder: Folder | None) -> list[Power]:
        """Find what an offer has to wait for, at its source's level."""
        is_checked = isinstance(source, GitSource) and not source.trust
        if not is_checked or offer.fault or (folder and is_installed(offer, folder)):
            return []
        accepted = self._found.consent.get(source.repository, {}).get(offer.path, ())
        if folder and folder.receipt and not accepted:  # It has moved, or its repository has.
            accepted = self._found.consent.get(folder.receipt.repository, {}).get(folder.receipt.path, ())
        files, powers = files_id(offer.files), set[Power]()
        same = [version for version in accepted if version.files == files]
        if not same:
            copies = self._copies.get(folder.identity, []) if folder else []
            powers = _gained(offer, folder, copies, accepted) | self._neighbours.gained(source, offer, folder)
        # A project's consent covers powers, but is no reading of the whole update for the home.
        is_read = any(self._site.project or not version.in_project for version in same)
        if source.hold == "all" and not is_read:
            powers.add(Power(PowerKind.UPDATE, "all of its files", files))
        return sorted(_grants_among(powers, offer) if source.hold == "grants" else powers)


def _first_syncs(site: Site, found: Found, with_folders: set[str]) -> set[str]:
    """Find the sources that get consent just by being there: a new project's, or the person's new ones."""
    if not site.is_of_skills:
        return set()  # The pass over the skills has decided that, and `Given.welcome` has its answer.
    known = found.ledger.sources.keys() | {folder.source for folder in found.folders} | with_folders
    new = {name: source for name, source in site.config.sources.items() if name not in known}
    if site.project:
        return set(new) if found.elsewhere is not None else set()
    return {name for name, source in new.items() if source.repository not in found.consent}


def _gained(
    offer: Offer, folder: Folder | None, copies: Sequence[Folder], accepted: Sequence[Accepted]
) -> set[Power]:
    """Find the powers of what would go live that the person has neither accepted nor got live already."""
    from syncd.content.covering import uncovered  # Few passes have an update.

    receipt = folder.receipt if folder else None
    # Where no consent is on record, the receipt tells whether the model could start it.
    unrecorded = Accepted(human_only=HUMAN_ONLY_AGENTS if receipt and receipt.human_only else frozenset())
    latest = accepted[-1] if accepted else unrecorded
    wanted = offer.powers.union(*(_run_by_edits(offer, edited) for edited in (folder, *copies) if edited))
    new: set[Power] = set()
    if wanted and all(uncovered(wanted, version.powers) for version in accepted):
        live = _live_powers(folder) if folder else latest.powers
        new.update(uncovered(wanted, live))
    if not latest.human_only <= offer.human_only and (receipt is None or receipt.human_only):
        new.add(MODEL_START)
    return new


def _grants_among(powers: set[Power], offer: Offer) -> set[Power]:
    """Leave out changed code. A plugin's JSON files declare its hooks and servers, so those are grants."""
    is_plugin = any(power.kind == PowerKind.PLUGIN for power in offer.powers)
    return {
        power
        for power in powers
        if power.kind not in CODE_KINDS or (is_plugin and power.subject.lower().endswith(".json"))
    }


def is_installed(offer: Offer, folder: Folder) -> bool:
    """Whether a folder has the offer's files, however they were adapted."""
    receipt = folder.receipt
    if receipt is None or receipt.unvetted:
        return False
    return receipt.files == offer.files or receipt.committed == offer.committed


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


class _Neighbours:
    """What agents load along with a site's skills. It is read from disk, and only once an update is due."""

    def __init__(self, site: Site, found: Found) -> None:
        self._site, self._found = site, found

    def gained(self, source: Source, offer: Offer, folder: Folder | None) -> set[Power]:
        """The offer's changed files that another skill or a bundle would run, and which that is."""
        receipt = folder.receipt if folder else None
        vetted = receipt.offered if receipt and not receipt.unvetted else {}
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
        stores = [self._site.for_kind(kind).store for kind in BUNDLE_KINDS if self._site.is_of_skills]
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
    """Digest the keys that say where a source's skills come from."""
    ref, _ = source.versioning
    return digest(
        source.repository, ref, source.selection.path, source.selection.plugins, *source.selection.parts
    )


def filters_of(source: Source) -> str:
    """Digest the keys that say which of them it takes."""
    selection = source.selection
    return digest(selection.include, selection.exclude, selection.rename, *selection.needed)
