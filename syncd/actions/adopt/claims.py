"""Which source each of the person's folders belongs to, and how the config has to change for that."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.adopt.installer import LockEntry
from syncd.actions.locate import Location, locate
from syncd.config.address import parse_address
from syncd.config.edit import Edit
from syncd.config.model import Config, Source, exact_pattern
from syncd.content.files import RECEIPT
from syncd.content.naming import key_for
from syncd.content.offers import Catalog, Offer
from syncd.reconcile.plan import Plan
from syncd.reconcile.resolve import key_of
from syncd.reconcile.site import Site
from syncd.store.folder import Folder
from syncd.util.problems import Problem, SyncdError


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
    """A folder that no lock file lists is taken over only if the person `named` it."""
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
                claims.append(sources.claim(folder, entry, offered))
            except SyncdError as error:
                message = f"{folder.name} stays your own: {error.problem.message}"
                problems.append(replace(error.problem, message=message, skill=folder.name))
        elif offered and named:
            source, offer = offered[0]
            claims.append(Claim(folder, source, offer.name, offer.path))
        elif folder.receipt_fault and named:
            message = f"{folder.name} stays your own, as no source is known to offer it."
            remedy = f"Run `syncd sync` and try again, or delete {folder.path}/{RECEIPT}."
            problems.append(Problem("not-adopted", message, remedy, skill=folder.name))
        elif entry:
            message = f"{folder.name} stays your own, as it did not come from a git repository."
            problems.append(Problem("not-adopted", message, "It gets no updates.", "note", folder.name))
    return claims, problems


def subscribing(claims: list[Claim]) -> Edit:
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


def corrected(claims: list[Claim], catalog: Catalog) -> Iterator[Claim]:
    """Upstream may have renamed a skill since, or may use its name twice."""
    names = catalog.passed_over | {offer.path: offer.name for offer in catalog.offers if not offer.fault}
    first = {name: path for path, name in reversed(names.items())}
    for claim in claims:
        if claim.path in names and claim.path is not None and not claim.is_subscribed:
            name = names[claim.path]
            yield replace(claim, word=name if first[name] == claim.path else exact_pattern(claim.path))
        else:
            yield claim


class _Sources:
    """The source for each address in the lock files: one of the person's if it fits, else a new one."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._location_of = cache(self._locate)
        self._new: dict[tuple[str, str, str], Source] = {}

    def claim(self, folder: Folder, entry: LockEntry, offered: list[tuple[Source, Offer]]) -> Claim:
        location, ref = self._location_of(entry.address), entry.ref or ""
        pin = entry.pinned_ref
        claim = Claim(
            folder, Source(name="", scope="team"), key_for(entry.name), entry.path, entry.skill_folder_hash
        )
        for source, offer in offered:
            its_ref, its_pin = source.versioning
            at_its_version = ref in ("", its_ref) and pin in ("", its_pin or its_ref)
            if source.repository == location.repository and at_its_version:
                contested = source is not offered[0][0]
                return replace(claim, source=source, word=offer.name, path=offer.path, contested=contested)
        claim = replace(claim, contested=bool(offered))
        if known := _fitting(self._site.config, location, ref, pin, entry.path or ""):
            return replace(claim, source=known)
        # A source that has not been fetched yet offers nothing, but will.
        sources = self._site.config.sources.values()
        siblings = (source for source in sources if source.repository == location.repository)
        if any(source.selection.takes(claim.word, entry.path or "") for source in siblings):
            claim = replace(claim, contested=True)
        revision = {key: value for key, value in (("ref", ref), ("pin", pin)) if value}
        keys = location.keys | (revision if "url" in location.keys else {})
        return replace(claim, source=self._new_source(location, ref, pin), keys=keys)

    def _locate(self, address: str) -> Location:
        # As a git source, a checkout can have edits merged. A linked folder cannot.
        text = parse_address(address).url if os.path.exists(f"{address}/.git") else address
        return locate(self._site.paths, text, self._site.config.timeout)

    def _new_source(self, location: Location, ref: str, pin: str) -> Source:
        if (key := (location.repository, ref, pin)) not in self._new:
            name = location.free_name({*self._site.config.sources, *(new.name for new in self._new.values())})
            self._new[key] = Source(name=name, scope="team", table=name)
        return self._new[key]


def _fitting(config: Config, location: Location, ref: str, pin: str, path: str) -> Source | None:
    for source in config.sources.values():
        selection = source.selection
        reaches = not selection.plugins and f"{path}/".startswith(f"{selection.path}/".lstrip("/"))
        its_ref, its_pin = source.versioning
        same = source.repository == location.repository and ref in ("", its_ref)
        as_pinned = (its_pin or its_ref) == pin if pin else not its_pin
        if same and as_pinned and reaches and source.scope != "managed" and source.agents is None:
            return source
    return None
