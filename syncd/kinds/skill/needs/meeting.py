"""From examined offers to offers with their needs met, and the skills that those bring."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from syncd.config.model import Selection
from syncd.content.files import SKILL_MD, File, Files, blob_id, join
from syncd.content.needs import SKILL_FOLDER, Lack, Needs, Reason, Reference, Rewrite
from syncd.content.offers import Offer, Others
from syncd.content.rewriting import rewrite
from syncd.git.tree import Commit
from syncd.kinds.skill import powers
from syncd.kinds.skill.needs.closure import Closure
from syncd.kinds.skill.needs.gathering import MOST_ROUNDS, Gatherer, Load
from syncd.kinds.skill.needs.layout import RepositoryLayout, plugin_root
from syncd.kinds.skill.needs.rewriting import rewrites_for
from syncd.util.cache import digest

NewTexts = dict[str, dict[Reference, str]]  # The new text of each reference, by place.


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
    paths = {folder: _new_paths(load) for folder, load in loads.items()}
    texts = _read(tree, (_file(loads[folder], place) for folder in paths for place in paths[folder]), offers)
    met = {folder: _met(layout, load, paths[folder], texts, absent) for folder, load in loads.items()}
    skills = [_with_mentioned(met.get(offer.path, offer), layout) for offer in offers]
    return skills + _companion_offers(tree, loads.values())


def _load(layout: RepositoryLayout, offer: Offer) -> Load:
    closure = Closure(layout, offer.path, offer.files)
    for place, references in offer.references.items():
        closure.follow(place, join(offer.path, place), references)
    return Load(offer, closure)


def _new_paths(load: Load) -> NewTexts:
    paths: NewTexts = {}
    for route in load.closure.routes:
        if route.target not in load.closure.refused:
            paths.setdefault(route.place, {})[route.reference] = route.text
    if _uses_variable(paths):
        paths.setdefault(SKILL_MD, {})
    return paths


def _uses_variable(paths: NewTexts) -> bool:
    return any(text.startswith(SKILL_FOLDER) for texts in paths.values() for text in texts.values())


def _file(load: Load, place: str) -> File:
    return load.files.get(place) or load.offer.files[place]


def _read(tree: Commit, files: Iterable[File], offers: list[Offer]) -> dict[str, bytes]:
    """By blob, with what adapting wrote."""
    adapted = {blob: data for offer in offers for blob, data in offer.rewritten.items()}
    wanted = sorted({file.blob for file in files} - adapted.keys())
    return adapted | {blob: b"".join(chunks) for blob, chunks in tree.stream(wanted)}


def _met(
    layout: RepositoryLayout,
    load: Load,
    paths: NewTexts,
    texts: Mapping[str, bytes],
    absent: Mapping[str, Reason],
) -> Offer:
    offer, closure = load.offer, load.closure
    copies = {place: file for place, file in load.files.items() if not place.startswith("../")}
    files, originals, written = offer.files | copies, dict(offer.originals), dict(offer.rewritten)
    rewrites: dict[str, tuple[Rewrite, ...]] = {}
    for place, new_paths in paths.items():
        before = files[place]
        explain = place == SKILL_MD and _uses_variable(paths)
        if found := rewrites_for(texts[before.blob], new_paths, explain=explain):
            data = rewrite(texts[before.blob], found)
            rewrites[place], files[place] = found, File(before.mode, blob_id(data))
            written[files[place].blob] = data
            originals.setdefault(place, before)
    invisible = {place: found for place, found in load.invisible.items() if place in copies}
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
    return replace(
        offer,
        files=files,
        originals=originals,
        rewritten=written,
        size=offer.size + sum(layout.tree.sizes[file.blob] for file in copies.values()),
        powers=powers.of_skill(copies, set(offer.powers), invisible),
        needs=needs,
        # It now depends on more than its own files, so no later commit may take it for known.
        key=digest(offer.key, load.files, needs),
    )


def _companions(load: Load) -> dict[str, Files]:
    """By folder in the repository."""
    companions: dict[str, Files] = {}
    for place, file in load.files.items():
        if place.startswith("../"):
            _, name, path = place.split("/", 2)
            companions.setdefault(join(load.offer.path.rpartition("/")[0], name), {})[path] = file
    return companions


def _companion_offers(tree: Commit, loads: Iterable[Load]) -> list[Offer]:
    """A companion's code is a power if a skill that needs it runs commands unasked."""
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
            offers[folder] = Offer(
                name,
                folder,
                files=files,
                size=size,
                powers=found,
                key=digest(folder, files),
                is_companion=True,
            )
    return [offers[folder] for folder in sorted(offers)]


def _with_mentioned(offer: Offer, layout: RepositoryLayout) -> Offer:
    """Add what the skill only names, and so does not get unasked."""
    called = tuple(name for name in offer.mentions.commands if name in layout.folders and name != offer.name)
    servers = offer.mentions.servers
    if servers and join(plugin_root(layout.tree, offer.path), ".mcp.json") not in layout.tree.files:
        servers = ()
    return replace(offer, needs=replace(offer.needs, called=called, servers=servers))
