"""What the screen shows, as data: items under headings, and the filter over them."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import groupby

from msgspec import Struct

from syncd.content.power import Power
from syncd.util.problems import Problem


class Reading(Struct, frozen=True):
    """What is slow to find out about an item, and so is read only when it is shown."""

    markdown: str = ""
    powers: Collection[Power] = ()
    gained: Collection[Power] = ()  # The powers that a held update would add.
    lacks: Sequence[str] = ()
    last_change: Sequence[str] = ()


class Item(Struct, frozen=True, kw_only=True, dict=True):
    """A skill or another part."""

    name: str
    source: str  # The heading that it is under: a source, a folder, or an agent's plugins.
    plugin: str = ""
    kind: str = "skill"
    path: str = ""  # In its repository. For an item without one, on the disk.
    state: str = "current"
    reason: str = ""
    description: str = ""
    agents: Collection[str] = ()  # Those that get it.
    cost: int = 0  # Characters in Claude Code's listing.
    is_off: bool = False  # For every agent.
    off_for: Collection[str] = ()  # The agents that it is switched off for, one by one.
    on_request: bool = False
    can_be_on_request: bool = False
    is_of_project: bool = False
    link: str = ""  # Its target, if it is a link.
    has_powers: bool = False  # Known only in the picker.
    obstacle: str = ""  # Why it cannot be switched or ticked, if it cannot.
    read: Callable[[], Reading] = Reading

    @property
    def key(self) -> tuple[str, ...]:
        return self.source, self.plugin, self.kind, self.name, self.path

    def is_on_for(self, agent: str | None) -> bool:
        return not self.is_off and agent not in self.off_for

    @cached_property
    def searched(self) -> str:
        """The text in which the filter looks for its words."""
        marks = {
            "link": self.link,
            "off": self.state == "disabled",
            "on request": self.on_request,
            "powers": self.has_powers,
        }
        words = [self.name, self.description, self.source, self.plugin, self.kind, self.state]
        words += [mark for mark, applies in marks.items() if applies]
        return "\n".join(words).casefold()


class Heading(Struct, frozen=True):
    """A source, or one plugin of it, with the items that pass the filter."""

    source: str
    plugin: str
    items: list[Item]

    @property
    def key(self) -> tuple[str, ...]:
        return self.source, self.plugin

    @property
    def name(self) -> str:
        return self.plugin or self.source


Row = Heading | Item


class Inventory(Struct, frozen=True):
    """All that a screen lists."""

    items: list[Item]  # Those of one source are together, and within it those of one plugin.
    agents: dict[str, str]  # Their names, by id.
    used: int  # Characters in Claude Code's listing,
    budget: int  # and how many it allows. Zero without Claude Code.
    problems: list[Problem]


def in_order(items: list[Item]) -> list[Item]:
    """Sort each source's items by plugin, kind and name. The sources keep their order."""
    position = {source: number for number, source in enumerate(dict.fromkeys(item.source for item in items))}
    return sorted(
        items,
        key=lambda item: (position[item.source], item.plugin, item.kind != "skill", item.kind, item.name),
    )


def rows_of(items: list[Item], query: str, folded: Collection[tuple[str, ...]]) -> list[Row]:
    """List the items that hold every word of the query, under their headings. A query unfolds them."""
    words = query.casefold().split()
    for word in words:
        items = [item for item in items if word in item.searched]
    hidden = () if words else folded
    rows: list[Row] = []
    for source, of_source in groupby(items, lambda item: item.source):
        heading = Heading(source, "", list(of_source))
        rows.append(heading)
        if heading.key in hidden:
            continue
        for plugin, of_plugin in groupby(heading.items, lambda item: item.plugin):
            inner = Heading(source, plugin, list(of_plugin))
            if plugin:
                rows.append(inner)
            if inner.key not in hidden:
                rows += inner.items
    return rows


def best_match(rows: list[Row], query: str) -> int:
    """Find the row of the item that a query most likely means: by its name, before any description."""
    words = query.casefold().split()

    def rank(number: int) -> tuple[bool, bool, bool]:
        row = rows[number]
        name = row.name.casefold()
        return isinstance(row, Heading), words != [name], not all(word in name for word in words)

    return min(range(len(rows)), key=rank, default=0)


def items_in(row: Row) -> list[Item]:
    return row.items if isinstance(row, Heading) else [row]


def usable_in(row: Row) -> list[Item]:
    """List the items of a row that can be switched or ticked."""
    return [item for item in items_in(row) if not item.obstacle]
