"""The parts of the screen: the list, the page of text beside it, and a dialog."""

import asyncio
import io
from collections.abc import Callable
from functools import cache
from typing import ClassVar

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from syncd.cli.agent_names import agent_headings
from syncd.cli.browse.model import Heading, Inventory, Item, Row, items_in
from syncd.cli.output import COLOURS
from syncd.util.text import one_line

_COST_WIDTH = 6
_MARGIN = 2  # A space, and the scroll bar.
_ROOM_FOR_NAMES = 29  # Agents' headings are shortened to leave this much.
_LEAST_FOR_NAMES = 21
_CURSOR = Style(bgcolor="#264f78", bold=True)
_SHORT_TAGS = {"command": "cmd", "subagent": "sub", "MCP server": "MCP", "on request": "req"}
_STATE_WORDS = {"current": "", "local": "", "disabled": "off"}
_THEME = Theme(
    {
        **{f"markdown.h{level}": "bold" for level in range(3, 7)},
        "markdown.h1": "bold underline",
        "markdown.h2": "bold underline",
        "markdown.code": "cyan",
        "markdown.block_quote": "italic",
    }
)
_SETTLE = 0.04  # Seconds. A held key passes over rows faster than this, and none of those is read.


class RowTable(ScrollView, can_focus=False):
    """The list: rows against agents. Only the rows in sight are drawn, so its length costs nothing."""

    DEFAULT_CSS = "RowTable { overflow: hidden scroll; scrollbar-size-vertical: 1; }"

    class Moved(Message):
        """The cursor is on another row."""

    def __init__(self, mark: Callable[[Row], Text]) -> None:
        super().__init__()
        self._mark = mark
        self._agents: tuple[str, ...] = ()
        self._cost_width = 0
        self.rows: list[Row] = []
        self.cursor = 0
        self.agent: str | None = None  # The chosen column, if one is.

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, inventory: Inventory, rows: list[Row], cursor: int) -> None:
        self.rows, self._agents = rows, tuple(inventory.agents)
        self._cost_width = _COST_WIDTH if inventory.budget else 0
        self.virtual_size = Size(0, len(rows) + 1)
        self._go_to(cursor)

    @property
    def labels(self) -> dict[str, str]:
        """Give the heading of each agent's column. Empty if there is no room for columns."""
        return _labels(self._agents, self.size.width - _MARGIN - self._cost_width)

    def choose_agent(self, step: int) -> None:
        choices = [None, *self._agents]
        position = choices.index(self.agent) if self.agent in choices else 0
        self.agent = choices[(position + step) % len(choices)]
        self.refresh()

    def move_by(self, key: str) -> None:
        """Move the cursor, if the key is one that does."""
        page, whole = self.size.height - 2, len(self.rows)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -whole, "end": whole}
        if key in steps:
            self._go_to(self.cursor + steps[key])

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            self._go_to(self.scroll_offset.y + offset.y - 1)

    def _go_to(self, number: int) -> None:
        self.cursor = max(0, min(number, len(self.rows) - 1))
        self._scroll_to_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def _scroll_to_cursor(self) -> None:
        """Keep the cursor in sight with the row above it, below the line of headings."""
        if self.size.height:
            self.scroll_to_region(Region(0, max(0, self.cursor - 1), 1, 3), animate=False, immediate=True)

    def render_line(self, y: int) -> Strip:
        number, style = self.scroll_offset.y + y - 1, self.rich_style
        if y == 0:
            line = self._headings()
        elif number < len(self.rows):
            line = self._line(self.rows[number])
            if number == self.cursor:
                style += _CURSOR
        else:
            line = Text()
        return Strip(line.render(self.app.console)).adjust_cell_length(self.size.width).apply_style(style)

    def _headings(self) -> Text:
        columns = Text()
        for agent, label in self.labels.items():
            columns.append(" ").append(label, "reverse" if agent == self.agent else "dim")
        if self._agents and not self.labels:
            columns.append(" agents", "dim")
        return self._spread(Text(), Text(), columns + self._cost_cell("cost"))

    def _cost_cell(self, text: str) -> Text:
        return Text(text.rjust(self._cost_width), "dim") if self._cost_width else Text()

    def _line(self, row: Row) -> Text:
        cost = sum(item.cost for item in items_in(row))
        figure = f"{cost // 1000}k" if cost > 9999 else f"{cost:,}"
        costs = self._cost_cell(figure if cost else "")
        if isinstance(row, Heading):
            indent, style = ("  ", "bold") if row.plugin else (" ", "bold blue")
            name = Text.assemble(indent, self._mark(row), (one_line(row.name), style))
            return self._spread(name, Text(f" {len(row.items):,}", "dim"), costs)
        indent, is_off = "   " if row.plugin else " ", row.state in ("disabled", "shadowed")
        name = Text.assemble(indent, self._mark(row), (one_line(row.name), "dim" if is_off else ""))
        columns = Text.assemble(self._reach(row), costs) if self._agents or cost else Text()
        is_tight = name.cell_len + _tags(row, {}).cell_len + columns.cell_len + _MARGIN > self.size.width
        return self._spread(name, _tags(row, _SHORT_TAGS if is_tight else {}), columns)

    def _reach(self, item: Item) -> Text:
        """Mark the agents that get an item, or count them where there are no columns."""
        if self._agents and not self.labels:
            return Text(f"{len(item.agents)}/{len(self._agents)}".rjust(len(" agents")), "dim")
        marks = Text()
        for agent, label in self.labels.items():
            mark, style = ("●", "green") if agent in item.agents else ("·", "dim")
            marks.append(f" {mark.center(cell_len(label))}", style)
        return marks

    def _spread(self, name: Text, tags: Text, columns: Text) -> Text:
        """Fill a line, with the columns at its end. A long name gives way to its tags."""
        room = max(1, self.size.width - _MARGIN - columns.cell_len)
        name.truncate(max(room - tags.cell_len, room // 2, 1), overflow="ellipsis")
        line = Text.assemble(name, tags)
        line.truncate(room, overflow="ellipsis", pad=True)
        return Text.assemble(line, columns)


@cache
def _labels(agents: tuple[str, ...], room: int) -> dict[str, str]:
    usual, most = room - _ROOM_FOR_NAMES, room - _LEAST_FOR_NAMES
    return agent_headings(agents, {8: usual, 3: usual, 2: most})


def _tags(item: Item, shorter: dict[str, str]) -> Text:
    tags = [
        (_STATE_WORDS.get(item.state, item.state), COLOURS.get(item.state, "dim")),
        ("on request" if item.on_request else "", "dim"),
        ("link" if item.link else "", "cyan"),
        ("powers" if item.has_powers else "", "yellow"),
        (item.kind if item.kind != "skill" else "", "dim"),
    ]
    return Text.assemble(*((f" {shorter.get(word, word)}", style) for word, style in tags if word))


class Page(ScrollView, can_focus=False):
    """A scrolling page of text that is read and laid out off the screen's thread."""

    DEFAULT_CSS = "Page { overflow: hidden scroll; scrollbar-size-vertical: 1; padding-left: 1; }"

    def __init__(self, compose: Callable[[], RenderableType] = str) -> None:
        super().__init__()
        self._compose_text = compose
        self.lines: list[Strip] = []

    def show(self, compose: Callable[[], RenderableType]) -> None:
        self._compose_text = compose
        self._lay_out(from_top=True)

    def on_resize(self) -> None:
        if self._room != self.virtual_size.width:
            self._lay_out(from_top=False)

    @property
    def _room(self) -> int:
        return self.size.width - 2

    @work(exclusive=True)
    async def _lay_out(self, *, from_top: bool) -> None:
        if self.lines:
            await asyncio.sleep(_SETTLE)
        if (width := self._room) <= 0:
            return
        self.lines = await asyncio.to_thread(_lines, self._compose_text, width)
        self.virtual_size = Size(width, len(self.lines))
        if from_top:
            self.scroll_home(animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        number = self.scroll_offset.y + y
        line = self.lines[number] if number < len(self.lines) else Strip([])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)


def _lines(compose: Callable[[], RenderableType], width: int) -> list[Strip]:
    console = Console(width=width, file=io.StringIO(), theme=_THEME, markup=False, emoji=False)
    return [Strip(line) for line in console.render_lines(compose(), pad=False)]


def key_hints(hints: dict[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold #ffa62b"), f" {does}") for key, does in hints.items())


class Dialog(Screen[bool]):
    """A page over the list. It gives whether the person agreed, never by the key that opened it."""

    BINDINGS: ClassVar = [
        Binding("escape,q", "dismiss(False)"),
        Binding("y", "agree"),
        Binding("space", "turn"),
    ]

    def __init__(self, title: str, compose: Callable[[], RenderableType], agree_to: str = "") -> None:
        super().__init__()
        self._heading, self._agree_to = one_line(title), agree_to
        self.page = Page(compose)
        self.page.can_focus = True

    def compose(self) -> ComposeResult:
        hints = {"y": self._agree_to} if self._agree_to else {}
        yield Static(Text(self._heading, "bold"), classes="bar")
        yield self.page
        yield Static(key_hints(hints | {"↑↓": "scroll", "esc": "back"}), classes="bar")

    def action_agree(self) -> None:
        if self._agree_to and self.page.lines:  # Not before it is on the screen.
            self.dismiss(True)

    def action_turn(self) -> None:
        self.page.scroll_page_down(animate=False)
