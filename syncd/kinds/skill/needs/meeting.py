"""From examined offers to offers with their needs met, and the skills that those bring."""

import re
from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from syncd.config.model import Selection
from syncd.content.files import SKILL_MD, Files, join
from syncd.content.needs import SKILL_FOLDER, Lack, Needs, Reason, Reference, Rewrite
from syncd.content.offers import Offer, Others
from syncd.content.rewriting import decode, in_order, rewrite
from syncd.git.tree import Commit
from syncd.kinds.manifests import SERVERS_JSON
from syncd.kinds.skill import powers
from syncd.kinds.skill.needs.closure import COPIES, INERT_SKILL_MD, Closure, NewTexts
from syncd.kinds.skill.needs.gathering import MOST_ROUNDS, Gatherer, Load
from syncd.kinds.skill.needs.layout import RepositoryLayout, plugin_root
from syncd.kinds.skill.needs.names import qualified_names
from syncd.kinds.skill.needs.references import bare_paths, located
from syncd.util.cache import digest

_ANY_SKILL_MD = re.compile(r"([\w<>{}$*-]{1,100}/)SKILL\.md")


def with_needs(
    tree: Commit,
    offers: list[Offer],
    others: Others,
    examine: Callable[[list[Offer]], list[Offer]],
    selection: Selection,
) -> list[Offer]:
    """The offers, then the spare ones and companions that they need. Without needs, git is not asked."""
    spare = {outline.path: outline for outline in others.spare}
    names = {offer.path: offer.name for offer in (*offers, *others.spare)} | others.excluded
    layout = RepositoryLayout(tree, names, selection)
    gatherer, arrived = Gatherer(tree), offers
    loads: dict[str, Load] = {}
    for rounds_left in reversed(range(MOST_ROUNDS)):
        new = [_load(layout, offer) for offer in arrived if offer.references]
        gatherer.gather(new)
        loads |= {load.offer.path: load for load in new}
        wanted = sorted({folder for load in new for folder in load.closure.skills} & spare.keys())
        if not wanted or not rounds_left:
            break
        arrived = examine([spare.pop(folder) for folder in wanted])
        offers = offers + arrived

    absent = dict.fromkeys(spare, Reason.TOO_LARGE) | dict.fromkeys(others.excluded, Reason.EXCLUDED)
    absent |= {offer.path: Reason.INVALID for offer in offers if offer.fault}
    met = {folder: _met(layout, load, absent) for folder, load in loads.items()}
    skills = [_with_mentioned(met.get(offer.path, offer), layout) for offer in offers]
    return skills + _companion_offers(tree, loads.values())


def _load(layout: RepositoryLayout, offer: Offer) -> Load:
    closure = Closure(layout, offer.path, offer.files)
    for place, references in offer.references.items():
        closure.follow(place, join(offer.path, place), references)
    return Load(offer, closure)


def _met(layout: RepositoryLayout, load: Load, absent: Mapping[str, Reason]) -> Offer:
    """Give an offer its copies and rewrites. `absent` says why each skill that is not offered is not."""
    offer, closure = load.offer, load.closure
    copies = {place: file for place, file in load.files.items() if not place.startswith("../")}
    whole = replace(offer, files=offer.files | copies)
    rewrites, changed = _rewrite(layout.tree, whole, closure.new_texts())
    lacks = closure.lacks | {*offer.needs.lacks}
    lacks |= {Lack(folder, absent[folder]) for folder in closure.skills if folder in absent}
    needs = Needs(
        copies={place: layout.real(load.origins[place]) or "" for place in copies},
        rewrites=rewrites,
        skills={folder: layout.names[folder] for folder in sorted(closure.skills) if folder not in absent},
        companions={folder: folder.rpartition("/")[2] for folder in _companions(load)},
        lacks=tuple(sorted(lacks)),
    )
    if needs == replace(offer.needs, called=(), servers=()):
        return offer
    invisible = {place: found for place, found in load.invisible.items() if place in copies}
    return replace(
        whole.with_changed(changed),
        size=offer.size + sum(layout.tree.sizes[file.blob] for file in copies.values()),
        powers=powers.of_skill(copies, set(offer.powers), invisible),
        needs=needs,
        # It now depends on more than its own files, so no later commit may take it for known.
        key=digest(offer.key, load.files, needs),
    )


def _rewrite(
    tree: Commit, offer: Offer, texts: NewTexts
) -> tuple[dict[str, tuple[Rewrite, ...]], dict[str, bytes]]:
    """Put the new texts into an offer's files. Give the rewrites and the new bytes, each by place."""
    uses_variable = any(text.startswith(SKILL_FOLDER) for new in texts.values() for text in new.values())
    if uses_variable:
        texts.setdefault(SKILL_MD, {})
    rewrites, changed = {}, {}
    for place, new in texts.items():
        blob = offer.files[place].blob
        data = offer.rewritten.get(blob) or tree.read_blob(blob)
        if found := rewrites_for(data, new, explain=uses_variable and place == SKILL_MD):
            rewrites[place], changed[place] = found, rewrite(data, found)
    return rewrites, changed


def _companions(load: Load) -> dict[str, Files]:
    """The files of the plain folders that a skill needs beside it, by folder in the repository."""
    companions: dict[str, Files] = {}
    for place, file in load.files.items():
        if place.startswith("../"):
            _, name, path = place.split("/", 2)
            companions.setdefault(join(load.offer.path.rpartition("/")[0], name), {})[path] = file
    return companions


def _companion_offers(tree: Commit, loads: Iterable[Load]) -> list[Offer]:
    """Offer each companion once. Its code is a power if a skill that needs it runs commands unasked."""
    offers: dict[str, Offer] = {}
    for load in loads:
        lines = powers.commands(load.offer.powers)
        for folder, files in _companions(load).items():
            name = folder.rpartition("/")[2]
            invisible = {path: load.invisible.get(f"../{name}/{path}", "") for path in files}
            found = powers.of_skill(files, set(), invisible)
            found |= powers.runnable(files, lines) if lines else set()
            found |= offers[folder].powers if folder in offers else set()
            size = sum(tree.sizes[file.blob] for file in files.values())
            key = digest(folder, files)
            offers[folder] = Offer(
                name, folder, files=files, size=size, powers=found, key=key, is_companion=True
            )
    return [offers[folder] for folder in sorted(offers)]


def _with_mentioned(offer: Offer, layout: RepositoryLayout) -> Offer:
    """Add what the skill only names, and so does not get unasked."""
    called = tuple(name for name in offer.mentions.commands if name in layout.folders and name != offer.name)
    servers = offer.mentions.servers
    if servers and join(plugin_root(layout.tree, offer.path), SERVERS_JSON) not in layout.tree.files:
        servers = ()
    return replace(offer, needs=replace(offer.needs, called=called, servers=servers))


def rewrites_for(data: bytes, paths: Mapping[Reference, str], *, explain: bool) -> tuple[Rewrite, ...]:
    """Find where in a Markdown file the new text of each reference goes."""
    text = decode(data)
    found = [
        _with_pattern(text, Rewrite(offset, reference.text, paths[reference]))
        for offset, reference in (*located(text, nearby=True), *bare_paths(text), *qualified_names(text))
        if reference in paths
    ]
    return in_order(text, found, explain=explain)


def _with_pattern(text: str, rewrite: Rewrite) -> Rewrite:
    """Extend a rewrite to the end of a path such as `i18n/<language>/SKILL.md`, whose copy is renamed."""
    rest = _ANY_SKILL_MD.match(text, rewrite.offset + len(rewrite.old))
    if rest and COPIES in rewrite.new:
        return Rewrite(
            rewrite.offset, rewrite.old + rest[1] + SKILL_MD, rewrite.new + rest[1] + INERT_SKILL_MD
        )
    return rewrite
