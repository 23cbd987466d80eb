"""The items of the picker, and the request that subscribes to some of them."""

from collections import Counter
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.subscribe import Preview, SubscribeRequest, preview
from syncd.cli.browse.model import Inventory, Item, in_order
from syncd.cli.browse.reading import kind_name, markers_of, plugin_finder, read_offer, tree_of
from syncd.config.load import load_config
from syncd.config.model import GitSource, exact_pattern
from syncd.config.paths import Paths
from syncd.content.offers import Offer
from syncd.diagnostics.agent_view import AgentView
from syncd.diagnostics.budget import entry_size, listing_budget, listing_sizes, longest_summary
from syncd.diagnostics.facts import facts_of
from syncd.git.tree import Commit, Tree
from syncd.kinds.known import PART_KINDS, SKILLS
from syncd.kinds.protocol import Kind
from syncd.kinds.skill.plugins import marketplace_plugins
from syncd.reconcile.observe import taken_parts
from syncd.reconcile.site import home_site
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import with_remote
from syncd.util.problems import SyncdError

_PARTS_OF: dict[str, tuple[str, ...]] = {"command": ("commands",)} | {
    kind.name: kind.parts for kind in PART_KINDS
}


class Offered(Struct, frozen=True):
    request: SubscribeRequest  # For all that is listed.
    found: Preview
    inventory: Inventory
    marketplace: frozenset[str]  # The plugins that `--plugin` can name.

    def request_for(self, ticked: list[Item]) -> SubscribeRequest:
        """Ask for the whole source or whole plugins where that is what is ticked, and else by name."""
        kinds = {"skill", *(item.kind for item in ticked)}
        parts = {part for kind in kinds for part in _PARTS_OF.get(kind, ())}
        request = replace(self.request, parts=tuple(sorted(parts)))
        usable = [item for item in self.inventory.items if item.kind in kinds and not item.obstacle]
        if len(ticked) == len(usable):
            return request
        plugins = {item.plugin for item in ticked}
        if plugins <= self.marketplace and len(ticked) == sum(item.plugin in plugins for item in usable):
            return replace(request, plugins=tuple(sorted(plugins)))
        uses = Counter(item.name for item in self.inventory.items)
        names = (item.name if uses[item.name] == 1 else exact_pattern(item.path) for item in ticked)
        return replace(request, include=tuple(names))


def offers_of(paths: Paths, found: Preview) -> dict[str, list[Offer]]:
    """List what subscribing would install, by kind. That includes the subagents that its skills need."""
    skills = [offer for offer in found.catalog.offers if not offer.doubtful]
    needed = tuple(path for offer in skills for path in offer.mentions.subagents)
    source = replace(found.source, selection=replace(found.source.selection, needed=needed))
    offers = {SKILLS.name: skills}
    for kind in PART_KINDS:
        is_asked_for = kind.is_asked_for(source)
        if is_asked_for or (needed and kind.comes_unasked):
            catalog = catalog_of(source, paths.cache, paths.store, found.catalog.commit, kind)
            if kind.comes_unasked:
                catalog = taken_parts(catalog, source, is_asked_for=is_asked_for)
            offers[kind.name] = catalog.offers
    return offers


def load_offered(paths: Paths, request: SubscribeRequest) -> Offered:
    """Fetch a source, and list its skills and the parts that the request names. It installs nothing."""
    found, site = preview(paths, request), home_site(paths, load_config(paths))
    source, view = found.source, AgentView(site)
    tree, marketplace = _with_marketplace(paths, found, site.config.timeout)
    plugin_of, sizes = plugin_finder(tree, source.selection.path), listing_sizes(view)

    def item_of(kind: Kind, offer: Offer) -> Item:
        is_taken = kind is SKILLS and offer.name in sizes
        return Item(
            name=offer.name,
            source=source.name,
            plugin=plugin_of(offer.path),
            kind=kind_name(kind, offer),
            path=offer.path,
            state="invalid" if offer.fault else "",
            reason=offer.fault or ("you have a skill of this name already" if is_taken else ""),
            description=offer.summary,
            has_powers=bool(offer.powers),
            obstacle=f"{offer.name} cannot be installed: {offer.fault}." if offer.fault else "",
            read=partial(read_offer, paths, source, offer, kind),
        )

    offers, items = offers_of(paths, found), []
    skills = [offer for offer in offers[SKILLS.name] if not offer.is_companion]
    for offer, marker in zip(skills, markers_of(paths, source, skills, SKILLS), strict=True):
        facts = facts_of(marker)
        is_listed = view.claude and not (offer.fault or facts.human_flags or "paths" in facts.keys)
        cost = entry_size(offer.name, facts.summary, longest_summary(view.claude)) if is_listed else 0
        items.append(replace(item_of(SKILLS, offer), description=facts.summary, cost=cost))
    for kind in PART_KINDS if request.parts else ():
        items += [item_of(kind, offer) for offer in offers.get(kind.name, ())]
    problems = [problem for problem in found.catalog.problems if problem.level != "note"]
    inventory = Inventory(in_order(items), {}, sum(sizes.values()), listing_budget(view.claude), problems)
    return Offered(request, found, inventory, marketplace)


def _with_marketplace(paths: Paths, found: Preview, timeout: float) -> tuple[Tree, frozenset[str]]:
    """Give the source's files and its marketplace's plugins, fetching that manifest if need be."""
    source, commit = found.source, found.catalog.commit
    root = source.selection.path
    with suppress(SyncdError):  # Its skills can still be ticked.
        if isinstance(source, GitSource):
            with_remote(
                paths.cache,
                source,
                timeout,
                lambda remote: marketplace_plugins(Commit(remote.mirror.path, commit, remote.blobs), root),
                rebuild=False,
            )
        tree = tree_of(paths, source, commit)
        return tree, frozenset(marketplace_plugins(tree, root))
    return tree_of(paths, source, commit), frozenset()
