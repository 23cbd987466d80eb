"""What the browser and the picker share: the filter, the list, the page beside it, and running an action."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from syncd.cli.browse.details import budget_bar, describe, problems_text
from syncd.cli.browse.model import Heading, Inventory, Item, Row, best_match, rows_of
from syncd.cli.browse.widgets import Dialog, Page, RowTable, key_hints
from syncd.store.history import Change
from syncd.util.problems import Problem, SyncdError, problem_of
from syncd.util.text import count, one_line

T = TypeVar("T")
_SCROLLS = {"shift+up": -3, "shift+down": 3}


class ListScreen(Screen[None]):
    """A subclass says how rows are marked, what the keys are, and what they do."""

    AUTO_FOCUS = ""  # Every key comes to the screen, and so in the order in which it was pressed.
    KEYS: ClassVar = {
        "letters": "Filter by name, description, source, plugin, kind or state",
        "↑ ↓": "Move. So do Page Up, Page Down, Home and End",
        "enter": "Read on a full page. On a heading, fold or unfold",
        "shift+↑ ↓": "Scroll the page beside the list",
        "esc": "Clear the filter, or else quit",
    }

    def __init__(self, inventory: Inventory) -> None:
        super().__init__()
        self.inventory = inventory
        self.folded: set[tuple[str, ...]] = set()
        self.search = ""
        self.is_typing = False  # Then Space belongs to the filter.
        self.filter = Static(id="filter")
        self.table, self.page = RowTable(self.mark), Page()
        self.total, self.status = Static(id="total"), Static(id="status")
        self.hints = Static(classes="bar")
        self.changes: list[Change] = []  # For the command to print afterwards.
        self._turn = asyncio.Lock()

    def mark(self, row: Row) -> Text:
        """Give what stands before a row's name."""
        if isinstance(row, Item):
            return Text()
        return Text("▸ " if row.key in self.folded and not self.search.strip() else "▾ ", "dim")

    @property
    def is_busy(self) -> bool:
        return self._turn.locked()

    def used(self) -> int:
        """Count the characters of Claude Code's listing, for the bar at the top."""
        return self.inventory.used

    def keys_for(self, row: Row | None) -> dict[str, str]:
        """Name the keys that matter most on a row."""
        raise NotImplementedError

    def toggle(self, row: Row) -> None:
        """Do what Space does."""
        raise NotImplementedError

    def press(self, key: str) -> None:
        """Act on a key that only this screen has."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield Horizontal(self.filter, self.total, classes="bar")
        yield Horizontal(self.table, self.page, id="panes")
        yield self.status
        yield self.hints

    def on_mount(self) -> None:
        self.show_rows()
        self.point_to_problems()

    def point_to_problems(self) -> None:
        self.say(_summary(self.inventory), warning=True)

    def show_rows(self, *, to_best_match: bool = False) -> None:
        """Fill the list again. The cursor stays on its row, unless it is to follow the filter."""
        rows, current = rows_of(self.inventory.items, self.search, self.folded), self.table.row
        if current is None or to_best_match:
            cursor = best_match(rows, self.search)
        else:
            key = current.key
            cursor = next((number for number, row in enumerate(rows) if row.key == key), self.table.cursor)
        self.table.show(self.inventory, rows, cursor)

    def show_bars(self) -> None:
        total = budget_bar(self.used(), self.inventory.budget)
        if total != self.total.content:  # Its width may change, and laying out the screen takes time.
            self.total.update(total)
        if self.search:
            caret = "▏" if self.is_typing else ""
            self.filter.update(Text.assemble(("/ ", "dim"), self.search, caret), layout=False)
        else:
            self.filter.update(Text("Type to filter", "dim"), layout=False)
        hints = self.keys_for(self.table.row) | {"?": "help", "esc": "clear" if self.search else "quit"}
        if self.is_typing:
            hints = {"tab" if key == "space" else key: does for key, does in hints.items()}
        self.hints.update(key_hints(hints), layout=False)

    def say(self, message: str, *, warning: bool = False) -> None:
        self.status.update(Text(one_line(message)))
        self.status.set_class(warning, "warning")
        self.status.display = bool(message)

    async def attempt(self, doing: str, action: Callable[[], T]) -> T | None:
        """Run an action off the screen's thread, after those before it. If it fails, show why."""
        async with self._turn:
            self.say(doing)
            try:
                return await asyncio.to_thread(action)
            except (SyncdError, OSError) as error:
                self.show_problems([problem_of(error, "finish")])
            finally:
                self.say("")
        return None

    async def ask(self, question: str, compose: Callable[[], RenderableType], agree_to: str) -> bool:
        """Show a page and wait for the answer. Not once typing has begun, as a `y` would agree unread."""
        return not self.is_typing and await self.app.push_screen_wait(Dialog(question, compose, agree_to))

    def show_problems(self, problems: list[Problem], done: str = "") -> None:
        title = done or count(len(problems), "problem")
        self.app.push_screen(Dialog(title, partial(problems_text, problems)))

    def on_row_table_moved(self) -> None:
        self.page.show(partial(describe, self.table.row, self.inventory))
        self.show_bars()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        key, row = event.key, self.table.row
        if key in ("question_mark", "f1"):
            self._help()
        elif key == "escape" and not self.search:
            self.leave()
        elif (search := self._edited(event)) is not None:
            self._filter_by(search)
        else:
            self.is_typing = False
            if row and key in ("space", "tab"):
                self.toggle(row)
            elif row and key == "enter":
                self.open(row)
            elif key in _SCROLLS:
                self.page.scroll_relative(y=_SCROLLS[key], animate=False)
            else:
                self.table.move_by(key)
                self.press(key)
            self.show_bars()

    def on_paste(self, event: events.Paste) -> None:
        self._filter_by(self.search + one_line(event.text.strip()))

    def _edited(self, event: events.Key) -> str | None:
        """Give the filter as a key leaves it. None if the key is not for the filter."""
        if event.key in ("escape", "ctrl+u") or (event.key == "slash" and not self.search):
            return ""
        if event.key == "backspace":
            return self.search[:-1]
        if event.is_printable and event.character and (self.is_typing or event.key != "space"):
            return self.search + event.character
        return None

    def _filter_by(self, search: str) -> None:
        self.search, self.is_typing = search, bool(search)
        self.show_rows(to_best_match=bool(search))

    def leave(self) -> None:
        self.app.exit()

    def open(self, row: Row) -> None:
        if isinstance(row, Heading):
            self.folded ^= {row.key}
            self.show_rows()
        else:
            self.app.push_screen(Dialog(row.source, partial(describe, row, self.inventory, whole=True)))

    def _help(self) -> None:
        keys = [Text.assemble((key.ljust(12), "bold"), does) for key, does in self.KEYS.items()]
        agents = [
            Text.assemble((label.ljust(12), "bold"), one_line(self.inventory.agents[agent]))
            for agent, label in self.table.labels.items()
        ]
        parts = [problems_text(self.inventory.problems), Text("\n").join(keys), Text("\n").join(agents)]
        self.app.push_screen(Dialog("Help", lambda: Text("\n\n").join(filter(None, parts))))


def _summary(inventory: Inventory) -> str:
    """Point to what needs the person, if anything does."""
    held = sum(item.state == "held" for item in inventory.items)
    others = sum(problem.code != "held" for problem in inventory.problems)
    parts = [f"{count(held, 'held update')}: type `held` to see."] if held else []
    if others:
        parts.append(f"{count(others, 'problem')}: press ? to read.")
    return "  ".join(parts)
