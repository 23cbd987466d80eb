"""The screen for a source that is not subscribed: read, tick skills or whole plugins, and subscribe."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text
from textual import work

from syncd.actions.subscribe import Preview, SubscribeRequest, Subscription, preview, subscribe
from syncd.cli.browse.details import budget_bar, command_output, counted, powers_text
from syncd.cli.browse.frame import ListScreen
from syncd.cli.browse.model import Heading, Inventory, Item, Row, in_order, items_in, usable_in
from syncd.cli.browse.reading import kind_name, markers_of, plugin_finder, read_offer, tree_of
from syncd.cli.command import Call
from syncd.config.load import load_config
from syncd.config.model import PARTS, FolderSource, GitSource, exact_pattern
from syncd.config.paths import Paths
from syncd.content.files import lies_in
from syncd.content.offers import Offer, home_of
from syncd.diagnostics.agent_view import AgentView
from syncd.diagnostics.budget import entry_size, listing_budget, listing_sizes, longest_summary
from syncd.diagnostics.facts import facts_of
from syncd.git.tree import Commit, Tree
from syncd.kinds.known import KINDS, OTHER_KINDS, PLUGINS, SKILLS
from syncd.kinds.manifests import marketplace_plugins
from syncd.kinds.protocol import Kind
from syncd.reconcile.observe import taken_parts
from syncd.reconcile.site import home_site
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import with_remote
from syncd.util.problems import SyncdError
from syncd.util.text import one_line

_PARTS_OF: dict[str, tuple[str, ...]] = {"command": ("commands",)} | {
    kind.name: kind.parts for kind in OTHER_KINDS
}


class Offered(Struct, frozen=True):
    """What the picker lists of a source."""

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
        if PLUGINS.name in kinds:
            request = replace(request, exclude=self._words_for(self._unticked_plugins_of(ticked)))
        plugins = {item.plugin for item in ticked}
        if plugins <= self.marketplace and len(ticked) == sum(item.plugin in plugins for item in usable):
            return replace(request, plugins=tuple(sorted(plugins)))
        return replace(request, include=self._words_for(ticked))

    def _unticked_plugins_of(self, ticked: list[Item]) -> list[Item]:
        """List the plugins that are not ticked, but would come along with a skill that is."""
        skills = [item.path for item in ticked if item.kind == SKILLS.name]
        others = (item for item in self.inventory.items if item.kind == PLUGINS.name and item not in ticked)
        return [item for item in others if any(lies_in(path, home_of(item.path)) for path in skills)]

    def _words_for(self, items: list[Item]) -> tuple[str, ...]:
        """Give each item's name, or its path where another item has that name too."""
        uses = Counter(item.name for item in self.inventory.items)
        return tuple(item.name if uses[item.name] == 1 else exact_pattern(item.path) for item in items)


def offers_of(paths: Paths, found: Preview) -> dict[str, list[Offer]]:
    """List what subscribing would install, by kind. That includes the subagents that its skills need."""
    skills = [offer for offer in found.catalog.offers if not offer.doubtful]
    needed = tuple(path for offer in skills for path in offer.mentions.subagents)
    source = replace(found.source, selection=replace(found.source.selection, needed=needed))
    offers = {SKILLS.name: skills}
    for kind in OTHER_KINDS:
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
    for kind in OTHER_KINDS if request.parts else ():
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


class Picker(ListScreen):
    KEYS: ClassVar = {
        "space, tab": "Tick or untick. On a heading, all that it shows",
        "ctrl+s": "Subscribe to what is ticked, after a last look",
        "ctrl+p": "Show or hide subagents, commands, hooks and MCP servers",
        **ListScreen.KEYS,
    }

    def __init__(self, call: Call, source: str) -> None:
        self._paths = call.paths
        self._offered = load_offered(call.paths, SubscribeRequest(source))
        super().__init__(self._offered.inventory)
        self.ticked: dict[tuple[str, ...], Item] = {}
        self.subscription: Subscription | None = None

    def mark(self, row: Row) -> Text:
        ticks = [item.key in self.ticked for item in usable_in(row)]
        if any(ticks):
            box = Text("[x] " if all(ticks) else "[-] ", "bold green")
        else:
            box = Text("[ ] " if ticks else "    ", "dim")
        return Text.assemble(super().mark(row) or "  ", box)

    def used(self) -> int:
        return self.inventory.used + sum(item.cost for item in self.ticked.values())

    def keys_for(self, row: Row | None) -> dict[str, str]:
        keys = {"space": "tick", "enter": "fold" if isinstance(row, Heading) else "read"} if row else {}
        if self.ticked:
            keys["ctrl+s"] = f"subscribe ({len(self.ticked):,})"
        if self._offered.found.catalog.parts:
            keys["ctrl+p"] = "parts"
        return keys

    def toggle(self, row: Row) -> None:
        items = {item.key: item for item in usable_in(row)}
        if items.keys() <= self.ticked.keys():
            self.ticked = {key: item for key, item in self.ticked.items() if key not in items}
        else:
            self.ticked |= items
        self.say("" if items else items_in(row)[0].obstacle, warning=True)
        self.table.refresh()

    def leave(self) -> None:
        async def ask_first() -> None:
            names = partial(command_output, [item.name for item in self.ticked.values()])
            if not self.ticked or await self.ask("Leave without subscribing to these?", names, "leave"):
                self.app.exit()

        self.run_worker(ask_first())

    def press(self, key: str) -> None:
        if self.is_busy:
            return
        if key == "ctrl+p":
            self._toggle_parts()
        elif key == "ctrl+s" and self.ticked:
            self._subscribe([item for item in self.inventory.items if item.key in self.ticked])
        elif key == "ctrl+s":
            self.say("Tick a skill or a plugin first, with Space.", warning=True)

    @work
    async def _toggle_parts(self) -> None:
        request = replace(self._offered.request, parts=() if self._offered.request.parts else PARTS)
        if offered := await self.attempt("Fetching…", partial(load_offered, self._paths, request)):
            self._offered, self.inventory = offered, offered.inventory
            self.ticked = {item.key: item for item in self.inventory.items if item.key in self.ticked}
            self.show_rows()

    @work
    async def _subscribe(self, items: list[Item]) -> None:
        request = self._offered.request_for(items)

        def look() -> tuple[Preview, list[tuple[str, Offer]]]:
            shown = preview(self._paths, request)
            offers = offers_of(self._paths, shown)
            named = [(kind_name(kind, offer), offer) for kind in KINDS for offer in offers.get(kind.name, ())]
            return shown, [(kind, offer) for kind, offer in named if not offer.fault]

        def take() -> None:
            self.subscription = subscribe(self._paths, request, shown=shown.catalog)

        if not (seen := await self.attempt("Checking…", look)):
            return
        shown, offers = seen
        what = counted(kind for kind, offer in offers if not offer.is_companion)
        question = f"Subscribe to {what} of {shown.source.name}?"
        if await self.ask(question, partial(self._summary, request, shown, offers), "subscribe"):
            await self.attempt("Subscribing…", take)
        if self.subscription:
            self.app.exit()

    def _summary(
        self, request: SubscribeRequest, shown: Preview, offers: list[tuple[str, Offer]]
    ) -> RenderableType:
        """Say what subscribing installs and accepts. That may be more than is ticked, if a skill needs it."""
        later = "The source is taken whole, so skills that it adds later come too."
        if request.include:
            later = "Skills that the source adds later are not taken."
        elif request.plugins:
            later = f"Taken whole, with any skills that they add later: {', '.join(request.plugins)}."
        lines: list[RenderableType] = [Text(one_line(later)), budget_bar(self.used(), self.inventory.budget)]
        if shown.catalog.commit != self._offered.found.catalog.commit:
            lines.append(Text("The source has changed since you began to read it.", "magenta"))
        named = [
            (offer.name if kind == "skill" else f"{offer.name} ({kind})", offer) for kind, offer in offers
        ]
        if powerful := [(name, offer.powers) for name, offer in named if offer.powers]:
            lines.append(Text("\nSubscribing accepts these powers", "bold"))
        for name, powers in powerful:
            lines += [Text(one_line(name)), Padding(powers_text(powers, "yellow"), (0, 0, 0, 2))]
        if plain := [name for name, offer in named if not offer.powers]:
            label = "Linked from your folder" if isinstance(shown.source, FolderSource) else "Without powers"
            lines += [Text(f"\n{label}", "bold"), Text(one_line(", ".join(plain)))]
        return Group(*lines)
