"""The Textual app, and which screen it starts on."""

from contextlib import suppress
from typing import ClassVar

from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from syncd.actions.locate import locate
from syncd.cli.browse.browser import Browser
from syncd.cli.browse.frame import ListScreen
from syncd.cli.browse.picker import Picker
from syncd.cli.command import Call
from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.projects.project import current_project
from syncd.util.problems import SyncdError

# Black, red, green, yellow, blue, magenta, cyan and white, as the screen shows them.
_COLOURS = TerminalTheme(
    (18, 18, 18),
    (224, 224, 224),
    [
        (18, 18, 18), (244, 112, 103), (107, 196, 109), (218, 170, 63),
        (108, 182, 255), (220, 160, 250), (86, 200, 210), (224, 224, 224),
    ],
)  # fmt: skip


def first_screen(call: Call, word: str) -> ListScreen:
    """Load the browser, or the picker if `word` names a source that is not subscribed."""
    if not word:
        return Browser(call)
    source = _subscribed_source(call.paths, word)
    return Browser(call, source) if source else Picker(call, word)


def _subscribed_source(paths: Paths, word: str) -> str | None:
    """Give the name of the source that a name or an address stands for. None if it is not subscribed."""
    config, project = load_config(paths), current_project(paths)
    sources = list(config.sources.values())
    with suppress(SyncdError):  # Every command reports a broken project.
        sources += project.load().sources.values() if project else ()
    if named := [source.name for source in sources if source.name.lower() == word.lower()]:
        return named[0]
    location = locate(paths, word, config.timeout)
    same = [source for source in sources if source.repository == location.repository]
    if path := location.keys.get("path"):
        same = [source for source in same if source.selection.path == path]
    return same[0].name if same else None


class BrowseApp(App[None]):
    TITLE = "syncd browse"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar = [Binding("ctrl+c", "quit", priority=True)]
    CSS = """
    * { scrollbar-background: $surface; scrollbar-color: $foreground 30%; }
    .bar { height: 1; padding: 0 1; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }
    #filter { width: 1fr; }
    #total { width: auto; padding-left: 1; }
    #panes, Dialog Page { height: 1fr; }
    #status { display: none; max-height: 3; padding: 0 1; background: $surface; }
    #status.warning { color: #daaa3f; }
    RowTable { width: 57%; max-width: 84; }
    Picker RowTable { width: 50%; max-width: 60; }
    Page { width: 1fr; }
    """

    def __init__(self, first: ListScreen) -> None:
        super().__init__()
        self._first = first
        self.animation_level = "none"
        self.ansi_theme_dark = _COLOURS

    def get_default_screen(self) -> Screen[None]:
        return self._first
