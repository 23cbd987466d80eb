"""The screen for a source that is not subscribed: read, tick skills or whole plugins, and subscribe."""

from functools import partial
from typing import ClassVar

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text
from textual import work

from syncd.actions.subscribe import Preview, SubscribeRequest, Subscription, preview, subscribe
from syncd.cli.browse.details import budget_bar, command_output, counted, powers_text
from syncd.cli.browse.frame import ListScreen
from syncd.cli.browse.model import Heading, Item, Row, items_in, usable_in
from syncd.cli.browse.offered import load_offered, offers_of
from syncd.cli.browse.reading import kind_name
from syncd.cli.command import Call
from syncd.config.model import PARTS, FolderSource
from syncd.content.offers import Offer
from syncd.kinds.known import KINDS
from syncd.util.text import one_line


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
