"""A scrolling page of text that is read and laid out off the screen's thread, and a dialog of one."""

import asyncio
import io
from collections.abc import Callable
from typing import ClassVar

from rich.console import Console, RenderableType
from rich.text import Text
from rich.theme import Theme
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.geometry import Size
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Static

from syncd.util.text import one_line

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


class Page(ScrollView, can_focus=False):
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
