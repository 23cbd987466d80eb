"""The texts beside the list and in the dialogs. Whatever they quote is made printable here."""

import math
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from syncd.cli.browse.model import Heading, Inventory, Item, Reading, Row
from syncd.cli.output import COLOURS, Styled, tilde
from syncd.content import frontmatter
from syncd.content.limits import InvalidSkillError
from syncd.content.power import LABELS, Power, PowerKind
from syncd.util.problems import Problem, SyncdError
from syncd.util.text import count, one_line, printable, redact

_MOST_OF_A_KIND = 60  # Characters, beside the list.
_BAR = 10


def describe(row: Row | None, inventory: Inventory, *, whole: bool = False) -> RenderableType:
    """Describe a row. For an item this reads its files, so call it off the screen's thread."""
    if row is None and inventory.items:
        return Text("Nothing matches. Esc clears the filter.", "dim")
    if row is None:
        return Text("No skills yet. Pick some with `syncd browse OWNER/REPO`.")
    return Group(*(_of_heading(row) if isinstance(row, Heading) else _of_item(row, inventory, whole)))


def counted(kinds: Iterable[str]) -> str:
    return ", ".join(count(number, kind) for kind, number in Counter(kinds).items())


def _of_heading(heading: Heading) -> Iterator[RenderableType]:
    yield Text(one_line(heading.name), "bold")
    yield Text(counted(item.kind for item in heading.items))
    if costly := sorted((item for item in heading.items if item.cost), key=lambda item: -item.cost):
        yield Text(f"{sum(item.cost for item in costly):,} characters in the listing")
        yield Text("\nThe largest", "dim")
        yield from (Text(f"{item.cost:>6,}  {one_line(item.name)}") for item in costly[:10])


def _of_item(item: Item, inventory: Inventory, whole: bool) -> Iterator[RenderableType]:
    try:
        reading = item.read()
    except (SyncdError, OSError, InvalidSkillError) as error:
        reading, item = Reading(), replace(item, reason=f"it cannot be read: {error}")
    state = "" if item.state == "current" else item.state
    title = Text.assemble((one_line(item.name), "bold"), (f"  {item.kind}", "dim"))
    yield Text.assemble(title, (f"  {state}", COLOURS.get(item.state, "dim"))) if state else title
    if item.reason and not reading.gained:
        yield Text(one_line(tilde(item.reason[:1].upper() + item.reason[1:].rstrip("."))) + ".", "italic")
    agents = [name for agent, name in inventory.agents.items() if agent in item.agents]
    listing = "left out: on request" if item.on_request else ""
    no_powers = Text("none" if reading.markdown else "")
    facts = {
        "Gains": powers_text(reading.gained, "magenta", whole=whole),
        "Powers": powers_text(reading.powers, "yellow", whole=whole) or no_powers,
        "Lacks": Text("\n".join(map(one_line, reading.lacks)), "red"),
        "Changed": Text("\n".join(map(one_line, reading.last_change))),
        "Agents": Text(one_line(", ".join(agents)) if whole or len(agents) < len(inventory.agents) else ""),
        "Listing": Text(count(item.cost, "character") if whole and item.cost else listing),
        "Path": Text(one_line(tilde(item.path)) if whole or os.path.isabs(item.path) else ""),
        "Link to": Text(one_line(tilde(item.link)), "cyan"),
    }
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in facts.items():
        if text:
            grid.add_row(Text(label), text)
    yield grid
    if reading.markdown:
        yield Rule(style="dim")
        yield from _document(reading.markdown)


def powers_text(powers: Collection[Power], style: str, *, whole: bool = True) -> Text:
    """List powers by kind, grants first. Unless the `whole` list is wanted, long ones are only counted."""
    lines = []
    for kind in sorted({power.kind for power in powers}, key=list(PowerKind).index):
        subjects = sorted({power.subject for power in powers if power.kind == kind})
        listed = ", ".join(subjects)
        if whole and kind in (PowerKind.HOOKS, PowerKind.SHELL):
            lines += [f"{LABELS[kind]}: {subject}" for subject in subjects]
        elif whole or len(listed) <= _MOST_OF_A_KIND:
            lines.append(f"{LABELS[kind]}: {listed}")
        else:
            lines.append(f"{LABELS[kind]} ({len(subjects):,})")
    return Text("\n".join(map(one_line, lines)), style)


def _document(source: str) -> Iterator[RenderableType]:
    from syncd.cli.browse.markdown import rendered  # Slow to import, and the list need not wait for it.

    try:
        document = frontmatter.parse(source.encode())
    except InvalidSkillError:
        yield Text(printable(source))
        return
    if document.written:
        header = Text(printable(document.written.replace("\r\n", "\n").strip()))
        header.highlight_regex(r"(?m)^[\w-]+:", "dim")
        yield header
        yield Rule(style="dim")
    yield rendered(document.body)


def command_output(lines: Iterable[str]) -> Text:
    """Show the lines that a command would print, in their colours."""
    return Text("\n").join(
        Text.from_ansi(line) if isinstance(line, Styled) else Text(printable(line)) for line in lines
    )


def problems_text(problems: Sequence[Problem]) -> Text:
    return Text("\n\n").join(
        Text.assemble(
            (one_line(tilde(redact(problem.message))), COLOURS[problem.level]),
            f"\n{one_line(tilde(redact(problem.remedy)))}".rstrip(),
        )
        for problem in problems
    )


def budget_bar(used: int, budget: int) -> Text:
    if not budget:
        return Text()
    style = "red" if used > budget else "green"
    full = min(_BAR, math.ceil(_BAR * used / budget))
    return Text.assemble(
        ("Claude Code's listing ", "dim"),
        ("━" * full, style),
        ("─" * (_BAR - full), "dim"),
        (f" {used:,}", style),
        f" of {budget:,}",
    )
