"""Which source each of the person's folders belongs to, and how the config has to change for that."""

import os
from functools import cache, partial
from typing import Any

from msgspec import Struct

from syncd.actions.adopt.installer import LockEntry
from syncd.actions.locate import Location, locate
from syncd.config.address import parse_address
from syncd.config.edit import Edit
from syncd.config.model import Source
from syncd.content.files import RECEIPT, lies_in
from syncd.content.naming import key_for
from syncd.content.offers import Offer
from syncd.reconcile.plan import Plan
from syncd.reconcile.rank import key_of
from syncd.reconcile.site import Site
from syncd.store.folder import Folder
from syncd.util.problems import Problem, SyncdError, skill_problem


class Claim(Struct, frozen=True):
    folder: Folder
    source: Source  # As it is in the config, or as it will be but for `include`.
    word: str  # What `include` calls the skill.
    path: str | None = None  # In the repository, if that is known.
    lock_hash: str = ""
    keys: dict[str, str] = {}  # The source's table, if it is new.
    contested: bool = False  # Another source offers the name too.

    @property
    def key(self) -> str:
        return key_for(self.folder.name)

    @property
    def is_subscribed(self) -> bool:
        return not self.keys and self.source.selection.takes(self.word, self.path or "")


def find_claims(
    plan: Plan, own: list[Folder], locks: dict[str, LockEntry], *, named: bool
) -> tuple[list[Claim], list[Problem]]:
    """Find each folder's source. One that no lock file lists has none, unless the person `named` it."""
    rivals: dict[str, list[tuple[Source, Offer]]] = {}
    for skill in plan.store.candidates:
        if skill.source and skill.offer and not skill.offer.fault:
            rivals.setdefault(key_of(skill), []).append((skill.source, skill.offer))
    sources, claims, problems = _Sources(plan.site), [], []
    for folder in own:
        entry, offered = locks.get(folder.name), rivals.get(key_for(folder.name), [])
        if any(source.scope == "managed" for source, _ in offered):
            continue
        if entry and entry.address:
            try:
                if not sources.is_managed(entry):
                    claims.append(sources.claim(folder, entry, offered))
            except SyncdError as error:
                cause = error.problem
                message = f"<skill> stays your own: {cause.message}"
                problems.append(skill_problem(cause.code, message, cause.remedy, cause.level, folder.name))
        elif offered and named:
            source, offer = offered[0]
            claims.append(Claim(folder, source, offer.name, offer.path))
        elif folder.receipt_fault and named:
            message = f"{folder.name} stays your own, as no source is known to offer it."
            remedy = f"Run `syncd sync` and try again, or delete {folder.path}/{RECEIPT}."
            problems.append(Problem("not-adopted", message, remedy, skill=folder.name))
        elif entry:
            message = "<skill> stays your own, as it did not come from a git repository."
            problems.append(skill_problem("not-adopted", message, "It gets no updates.", "note", folder.name))
    return claims, problems


def subscribing(claims: list[Claim]) -> Edit:
    """The edit that makes the config take these skills."""

    def edit(document: Any) -> None:
        words: dict[str, list[str]] = {}
        for claim in claims:
            if claim.keys:
                document.setdefault("sources", {}).setdefault(claim.source.table, dict(claim.keys))
            if not claim.is_subscribed and (claim.keys or claim.source.selection.include):
                words.setdefault(claim.source.table, []).append(claim.word)
            if claim.contested:
                document.setdefault("prefer", {})[claim.key] = claim.source.name
        for name, new in words.items():
            table = document["sources"][name]
            table["include"] = list(dict.fromkeys([*table.get("include", []), *new]))

    return edit


class _Sources:
    """The source for each address in the lock files: one of the person's if it fits, else a new one."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._location_of = cache(self._locate)
        self._new: dict[tuple[str, str, str], Source] = {}

    def is_managed(self, entry: LockEntry) -> bool:
        """Whether a managed source takes this skill. Until it is fetched, it offers nothing."""
        repository, path = self._location_of(entry.address).repository, entry.path or ""
        return any(
            (source.scope, source.repository) == ("managed", repository)
            and _reaches(source, path)
            and source.selection.takes(key_for(entry.name), path)
            for source in self._site.config.sources.values()
        )

    def claim(self, folder: Folder, entry: LockEntry, offered: list[tuple[Source, Offer]]) -> Claim:
        location, ref, pin = self._location_of(entry.address), entry.ref or "", entry.pinned_ref
        claim = partial(Claim, folder, lock_hash=entry.skill_folder_hash)
        for source, offer in offered:
            its_ref, its_pin = source.versioning
            at_its_version = ref in ("", its_ref) and pin in ("", its_pin or its_ref)
            if source.repository == location.repository and at_its_version:
                return claim(source, offer.name, offer.path, contested=source is not offered[0][0])
        word, path = key_for(entry.name), entry.path or ""
        sources = self._site.config.sources.values()
        siblings = [source for source in sources if source.repository == location.repository]
        if known := next((source for source in siblings if _fits(source, ref, pin, path)), None):
            return claim(known, word, entry.path, contested=bool(offered))
        # A source that has not been fetched yet offers nothing, but will.
        contested = bool(offered) or any(source.selection.takes(word, path) for source in siblings)
        revision = {key: value for key, value in (("ref", ref), ("pin", pin)) if value}
        keys = location.keys | (revision if "url" in location.keys else {})
        return claim(self._new_source(location, ref, pin), word, entry.path, keys=keys, contested=contested)

    def _locate(self, address: str) -> Location:
        # As a git source, a checkout can have edits merged. A linked folder cannot.
        text = parse_address(address).url if os.path.exists(f"{address}/.git") else address
        return locate(self._site.paths, text, self._site.config.timeout)

    def _new_source(self, location: Location, ref: str, pin: str) -> Source:
        if (key := (location.repository, ref, pin)) not in self._new:
            name = location.free_name({*self._site.config.sources, *(new.name for new in self._new.values())})
            self._new[key] = Source(name=name, scope="team", table=name)
        return self._new[key]


def _reaches(source: Source, path: str) -> bool:
    """Whether a path lies in the part of the repository that a source reads, as its config alone tells."""
    return not source.selection.plugins and lies_in(path, source.selection.path)


def _fits(source: Source, ref: str, pin: str, path: str) -> bool:
    """Whether a source could take the skill at this path, at that version and for every agent."""
    its_ref, its_pin = source.versioning
    as_pinned = (its_pin or its_ref) == pin if pin else not its_pin
    return (
        _reaches(source, path)
        and ref in ("", its_ref)
        and as_pinned
        and source.scope != "managed"
        and source.agents is None
    )
