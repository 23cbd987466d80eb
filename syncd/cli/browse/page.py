"""A scrolling page of text that is read and laid out off the screen's thread."""

import asyncio
import io
from collections.abc import Callable

from rich.console import Console, RenderableType
from rich.theme import Theme
from textual import work
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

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
