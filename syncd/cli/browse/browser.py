"""The screen for what is installed: switch skills off and on, and approve held updates."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import work

from syncd.actions import settle
from syncd.actions.compare import Comparison, compare
from syncd.actions.switching import Setting
from syncd.cli import switches
from syncd.cli.browse.details import command_output
from syncd.cli.browse.frame import ListScreen
from syncd.cli.browse.installed import first_look, load_installed
from syncd.cli.browse.model import Heading, Item, Row, items_in, usable_in
from syncd.cli.changes import report_result
from syncd.cli.command import Call
from syncd.cli.comparisons import comparison_lines
from syncd.reconcile.report import Report
from syncd.util.problems import SyncdError
from syncd.util.text import count

# What is asked before several skills are switched, and what `y` then does.
_QUESTIONS: dict[Setting, tuple[str, str]] = {
    "off": ("Switch off {}?", "switch off"),
    "on": ("Switch on {}?", "switch on"),
    "on-request": ("Take {} out of the model's listing?", "take out"),
}


class Browser(ListScreen):
    KEYS: ClassVar = {
        "space, tab": "Switch off or on. On a heading, all that it shows",
        "ctrl+o": "On request: keep it out of the model's listing, or put it back",
        "← →": "Choose one agent to switch for",
        **ListScreen.KEYS,
        "enter": "Read on a full page, and approve a hold. On a heading, fold",
        "ctrl+r": "Look at the disk again",
    }

    def __init__(self, call: Call, source: str | None = None) -> None:
        self._call = call
        self._load = partial(load_installed, call.paths, source)
        quick = first_look(call.paths, source)
        super().__init__(quick or self._load())
        self._is_first_look = quick is not None
        self._changing: set[str] = set()

    def on_mount(self) -> None:
        if self._is_first_look:
            self.call_after_refresh(self._look_again)

    @work
    async def _look_again(self) -> None:
        await self._reload("Reading the agents' folders…")
        self.point_to_problems()

    def mark(self, row: Row) -> Text:
        if isinstance(row, Heading):
            return super().mark(row)
        return Text("… " if row.name in self._changing else "  ", "yellow")

    def keys_for(self, row: Row | None) -> dict[str, str]:
        keys = {}
        if row and (items := usable_in(row)):
            agent, setting = self._agent_name, self._opposite(items)
            keys["space"] = f"{setting} for {agent}" if agent else f"switch {setting}"
            keys["←→"] = "agent"
            if not agent and (skills := _listable(row)):
                keys["^o"] = "list" if all(item.on_request for item in skills) else "on request"
        if isinstance(row, Item):
            keys["enter"] = "read the hold" if row.state == "held" else "read"
        elif row:
            keys["enter"] = "fold"
        return keys

    @property
    def _agent_name(self) -> str | None:
        return self.inventory.agents.get(self.table.agent) if self.table.agent else None

    def _opposite(self, items: list[Item]) -> Setting:
        """Give the setting that Space switches these to, for the chosen agent."""
        return "off" if any(item.is_on_for(self.table.agent) for item in items) else "on"

    def press(self, key: str) -> None:
        if key in ("left", "right"):
            self.table.choose_agent(1 if key == "right" else -1)
        elif key == "ctrl+r":
            self._look_again()
        elif key == "ctrl+o" and (row := self.table.row):
            if skills := _listable(row):
                self._switch(skills, "on" if all(item.on_request for item in skills) else "on-request")
            else:
                self.say(_why_not_on_request(row), warning=True)

    def toggle(self, row: Row) -> None:
        if items := usable_in(row):
            self._switch(items, self._opposite(items), self.table.agent)
        else:
            self.say(items_in(row)[0].obstacle, warning=True)

    @work
    async def _switch(self, items: list[Item], setting: Setting, agent: str | None = None) -> None:
        names = list(dict.fromkeys(item.name for item in items))
        if not self._changing.isdisjoint(names):
            return
        if len(names) > 1:
            question, verb = _QUESTIONS[setting]
            what = count(len(names), "skill") + (f" for {self.inventory.agents[agent]}" if agent else "")
            if not await self.ask(question.format(what), partial(command_output, names), verb):
                return
        action = partial(switches.switch, self._call.paths, names, setting, [agent] if agent else [])
        await self._change(names, action, switches.VERBS[setting])

    def open(self, row: Row) -> None:
        if isinstance(row, Item) and row.state == "held":
            self._decide(row.name)
        else:
            super().open(row)

    @work(exclusive=True, group="decide")
    async def _decide(self, name: str) -> None:
        if not (shown := await self.attempt("Reading…", partial(compare, self._call.paths, name))):
            return
        title = f"The held update of {name}"
        if await self.ask(title, lambda: command_output(comparison_lines(shown)), "approve"):
            self.run_worker(self._change([name], partial(self._approve, shown)))

    def _approve(self, shown: Comparison) -> Report:
        """Approve the update that was shown. `diff` in another terminal may have shown a newer one since."""
        if compare(self._call.paths, shown.name, note=False) != shown:
            message = f"The update of {shown.name} has changed since it was shown, so it was not approved."
            raise SyncdError("changed-since-diff", message, "Press Enter on it to read it again.")
        return settle.approve(self._call.paths, [shown.name])

    async def _change(
        self, names: list[str], action: Callable[[], Report], verbs: Mapping[str, str] = {}
    ) -> None:
        """Run an action, and show what it did and the problems that it brought."""

        def recorded() -> Report:
            report = action()
            self.changes += report.changes  # In the thread, so that quitting meanwhile does not lose them.
            return report

        known = self.inventory.problems
        self._changing.update(names)
        self.table.refresh()
        report = await self.attempt("Working…", recorded)
        await self._reload()
        self._changing.difference_update(names)
        self.table.refresh()
        if report:
            new = [problem for problem in report.problems if problem not in known]
            notes = [note.message for note in new if note.level == "note" and note.skill in ("", *names)]
            done = " ".join(report_result(self._call, report, verbs=verbs).text())
            self.say(" ".join([done, *notes]).strip())
            if problems := [problem for problem in new if problem.level != "note"]:
                self.show_problems(problems, done)

    async def _reload(self, doing: str = "Working…") -> None:
        if inventory := await self.attempt(doing, self._load):
            self.inventory = inventory
            self.show_rows()


def _listable(row: Row) -> list[Item]:
    """List the skills of a row that can be kept out of the model's listing."""
    return [item for item in usable_in(row) if item.can_be_on_request]


def _why_not_on_request(row: Row) -> str:
    """Say what keeps Ctrl+O from every item of a row."""
    item = next((item for item in items_in(row) if item.can_be_on_request), items_in(row)[0])
    if item.is_of_project and item.can_be_on_request:
        option = "" if item.on_request else " --on-request"
        return f"This one is the project's. Run `syncd enable NAME{option} --project`."
    if item.obstacle and not item.is_of_project:
        return item.obstacle
    return "Only a git source's skill that is switched on can be on request."
