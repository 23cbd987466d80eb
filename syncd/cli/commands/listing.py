"""The `list` command: skills against agents, and with --all what agents have besides."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import TextWrapper
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict, replace

from syncd.cli.agent_names import agent_alias, agent_headings, agent_name
from syncd.cli.changes import NO_SKILLS
from syncd.cli.command import Call, command
from syncd.cli.completion import source_option
from syncd.cli.output import COLOURS, Result, Styled, fill, indented, padded, styled, terminal_width, width_of
from syncd.diagnostics.inventory import ListedSkill, list_skills, skills_in_place, unapplied
from syncd.reconcile.plan import Plan
from syncd.util.problems import UsageError, did_you_mean
from syncd.util.text import count, one_line, some
from syncd.workspace import of_skills, plans_here

if TYPE_CHECKING:
    from syncd.diagnostics.claude import ListedPlugin
    from syncd.diagnostics.costs import Listing
    from syncd.diagnostics.unmanaged import SkillsFolder, UnmanagedItem, UnmanagedParts

_EXCEPTIONS = ("conflict", "held", "invalid", "edited", "shadowed")
_COST_WIDTH = len("1,536*")
_ROOM_FOR_NAMES = 36  # Agents' headings are shortened to leave this much.
_LEAST_FOR_NAMES = 20
_PIPE_WIDTH = 80
_ROWS_PER_HEADING = 40
_MOST_UNGROUPED = 20
_MOST_SYNCED = 5  # More of syncd's own links than this would only repeat the main list.


@command("list", "list", "list pdf forms", "list --source acme", "list --all")
@click.argument("words", metavar="[WORD]...", nargs=-1)
@source_option(help="Only this source's.")
@click.option(
    "--all", "everything", is_flag=True, help="Also agents' folders, commands, subagents and plugins."
)
def listing(call: Call, words: tuple[str, ...], source: str | None, everything: bool) -> Result:
    """Show or search skills, and which agents get them.

    A skill matches if its name or description has every WORD. With a WORD, --source or --verbose,
    each skill gets a row with its cost in Claude Code's listing.
    """
    if everything and (words or source):
        raise click.UsageError("--all goes with neither a WORD nor --source.")
    plans = plans_here(call.paths)
    rows = [row for plan in plans for row in list_skills(plan)]
    agents = list(dict.fromkeys(agent.id for plan in plans for agent in plan.site.agents))
    known = {name for plan in plans for name in plan.site.config.sources}
    if source and source not in known:
        remedy = did_you_mean(source, sorted(known), "`syncd status` shows the sources.")
        raise UsageError("unknown-source", f"No source is called `{source}`.", remedy)

    data: dict[str, object] = {"in_place": skills_in_place(plans)}
    if words or source or call.verbose:
        from syncd.diagnostics.costs import describe  # This brings in the YAML parser.

        rows, whole = describe(plans, rows)
        rows = [row for row in rows if row.has_words(words) and source in (None, row.source)]
        lines = _in_detail(rows, agents, whole, with_descriptions=bool(words))
        data["listing"] = whole
    else:
        lines = _overview(rows, agents)
    data["skills"] = [row for row in rows if row.kind == "skill"]
    data["parts"] = [row for row in rows if row.kind != "skill"]

    def text() -> list[str]:
        if words or source:
            return list(lines) if rows else ["Nothing matches. `syncd list` shows every skill."]
        return [*lines, *_wrap(_tally(plans, rows))] if rows else [NO_SKILLS]

    # Listing succeeds whatever it finds, so a source that cannot be read is only a warning here.
    problems = [replace(problem, level="warning") for plan in plans for problem in plan.found.problems]
    problems += [problem for plan in plans for problem in unapplied(plan)]
    if not everything:
        return Result(data, text, problems, is_answer=True)
    from syncd.diagnostics.unmanaged import find_unmanaged_parts  # This brings in the YAML parser.

    rest = find_unmanaged_parts(of_skills(plans))
    return Result(
        data | asdict(rest),
        lambda: [*text(), *_unmanaged(rest, verbose=call.verbose)],
        problems + rest.problems,
        is_answer=True,
    )


def _tally(plans: list[Plan], rows: Sequence[ListedSkill]) -> str:
    """Give the count that `status` gives, and account for the rows beyond it."""
    skills, in_place = [row for row in rows if row.kind == "skill"], skills_in_place(plans)
    others = Counter(row.state for row in skills if row.state in ("disabled", "shadowed"))
    more = [f"{number:,} {state}" for state, number in others.items()]
    if (rest := len(skills) - in_place - others.total()) > 0:
        more.append(f"{rest:,} that syncd does not serve")
    return f"{count(in_place, 'skill')} in place" + (f", besides {', '.join(more)}." if more else ".")


def _overview(rows: Sequence[ListedSkill], agents: Sequence[str]) -> Iterator[str]:
    """Show a short list as rows. Of a long one, show the exceptions as rows and the rest as names."""
    if len(rows) <= _MOST_UNGROUPED:
        yield from _matrix(rows, agents)
        return
    if exceptions := [row for row in rows if row.state in _EXCEPTIONS]:
        yield from _matrix(exceptions, agents)
        yield ""
    for title, block in _blocks([row for row in rows if row.state not in _EXCEPTIONS]):
        groups: dict[str, list[str]] = {}
        for row in block:
            reach = f" for {_in_words(row, agents, 3)}" if 0 < len(row.agents) < len(agents) else ""
            groups.setdefault(_state(row) + reach, []).append(one_line(row.name))
        is_rest = any((_title(row), row.kind) == (title, block[0].kind) for row in exceptions)
        noun = f"more {block[0].kind}" if is_rest else block[0].kind
        yield styled(f"{one_line(title)}: {count(len(block), noun)}", bold=True)
        for label, names in sorted(groups.items(), key=lambda group: len(group[1])):
            yield from _wrap(f"{one_line(label)}: {', '.join(names)}", "  ", "    ")
        yield ""
    yield "`syncd list WORD` searches. `syncd list --verbose` adds each skill's cost."


def _in_detail(
    rows: Sequence[ListedSkill], agents: Sequence[str], whole: Listing | None, *, with_descriptions: bool
) -> Iterator[str]:
    yield from _matrix(rows, agents, costs=bool(whole), descriptions=with_descriptions)
    if whole:
        key = (
            "COST is in characters of Claude Code's listing, "
            f"which takes {whole.used:,} of a budget of {whole.budget:,}."
        )
        if whole.without_description:
            key += (
                f" * loses its description, as do about {whole.without_description:,} in all, until you "
                "use it more than others. `syncd enable --on-request SKILL` makes room."
            )
        yield from _wrap(key)


def _blocks(rows: Sequence[ListedSkill]) -> list[tuple[str, list[ListedSkill]]]:
    """Group rows by source and kind, under their titles."""
    blocks: dict[tuple[str, str], list[ListedSkill]] = {}
    for row in sorted(rows, key=lambda row: (row.project is not None, row.source is None, row.source or "")):
        blocks.setdefault((_title(row), row.kind), []).append(row)
    return [(title, block) for (title, _), block in blocks.items()]


def _matrix(
    rows: Sequence[ListedSkill], agents: Sequence[str], *, costs: bool = False, descriptions: bool = False
) -> Iterator[str]:
    """Show a block of skills for each source, with a column for each agent."""
    terminal = terminal_width()
    longest = max(width_of(one_line(row.name)) for row in rows)
    state_width = max(len("conflict"), *(len(_state(row)) for row in rows))
    cost_heading = f"{'COST ':>{_COST_WIDTH}} " if costs else ""
    room = (terminal or _PIPE_WIDTH) - state_width - len(cost_heading) - 4
    usual, most = room - min(longest, _ROOM_FOR_NAMES), room - min(longest, _LEAST_FOR_NAMES)
    headings = agent_headings(agents, {64: usual, 8: usual, 5: usual, 3: usual, 2: most})
    header = " ".join(headings.values()) if headings or not agents else "AGENTS"
    name_width = max(min(longest, room - len(header) if headings else _ROOM_FOR_NAMES), len("SKILL"))
    heading = f"{'SKILL':{name_width}}  {'STATE':{state_width}}  {cost_heading}{header}"
    for title, block in _blocks(rows):
        total = sum(row.cost or 0 for row in block)
        yield from _wrap(
            f"{one_line(title)}: {count(len(block), block[0].kind)}"
            + (f", costing {total:,}" if total else "")
        )
        for number, row in enumerate(block):
            if number % _ROWS_PER_HEADING == 0:
                yield styled(heading.rstrip(), bold=True)
            name = one_line(row.name)
            if terminal and width_of(name) > name_width:
                yield name  # Never cut, as people copy it. A pipe gets whole rows.
                name = ""
            state = styled(_state(row).ljust(state_width), COLOURS.get(row.state))
            cost = f"{_cost(row):>{_COST_WIDTH}} " if costs else ""
            reach = _marks(row, headings) if headings else one_line(_in_words(row, agents))
            yield Styled(f"{padded(name, name_width)}  {state}  {cost}{reach}".rstrip())
            if descriptions and row.description:
                yield from _excerpt(row.description)
        yield ""
    if headings:
        short = [
            f"{label}={agent}"
            for agent, label in headings.items()
            if label not in (agent, agent_alias(agent))
        ]
        yield from _wrap("  ".join(["+ the agent gets it.", *short]))


def _state(row: ListedSkill) -> str:
    if not row.on_request:
        return row.state
    return "on request" if row.state == "current" else f"{row.state}, on request"


def _cost(row: ListedSkill) -> str:
    return (f"{row.cost:,}" if row.cost else "-") + ("*" if row.loses_description else " ")


def _wrap(text: str, lead: str = "", hanging: str = "") -> list[str]:
    """Break a line to fit the terminal, and for a pipe too."""
    return fill(text, terminal_width() or _PIPE_WIDTH, lead, hanging)


def _excerpt(description: str) -> list[str]:
    """Give the start of a description, in two indented lines."""
    width, indent = terminal_width() or _PIPE_WIDTH, "    "
    wrapper = TextWrapper(width, indent, indent, break_long_words=False, break_on_hyphens=False, max_lines=2)
    return wrapper.wrap(one_line(" ".join(description.split())))


def _title(row: ListedSkill) -> str:
    if row.project:
        return f"This project, from {row.source}" if row.source else "This project's own"
    return f"From {row.source} ({row.scope})" if row.source else "Your own"


def _marks(row: ListedSkill, headings: dict[str, str]) -> str:
    return " ".join(
        ("+" if agent in row.agents else ".").ljust(len(label)) for agent, label in headings.items()
    )


def _in_words(row: ListedSkill, agents: Sequence[str], most: int = 1) -> str:
    missing = [agent for agent in agents if agent not in row.agents]
    if len(missing) >= len(row.agents):
        return some(row.agents, most + 1) or "none"
    return f"all but {some(missing, most)}" if missing else f"all {len(agents)}"


def _unmanaged(found: UnmanagedParts, *, verbose: bool) -> Iterator[str]:
    """Show the sections that --all adds."""
    bodies = {
        "Skills in agents' and projects' folders": [
            line for folder in found.folders for line in _folder(folder, verbose)
        ],
        "Legacy commands": list(_files(found.commands, verbose)),
        "Subagents": list(_files(found.subagents, verbose)),
        "Plugins": [line for plugin in found.plugins for line in _plugin(plugin, verbose)],
    }
    for title, lines in bodies.items():
        yield from ("", styled(title, bold=True), *(lines or ["  None."]))


def _folder(folder: SkillsFolder, verbose: bool) -> Iterator[str]:
    readers = some(map(agent_name, folder.agents), 7)
    yield from indented(1, f"{folder.path}{_arrow(folder.link)} ({folder.scope}; read by {readers})")
    synced = [item for item in folder.skills if item.state == "synced"]
    summarise = len(synced) > _MOST_SYNCED and not verbose
    for item in folder.skills:
        if item.state != "synced" or not summarise:
            yield from indented(2, item.name + _arrow(item.link) + _remark(item))
    if summarise:
        kind = "links" if synced[0].link else "copies"
        yield from indented(2, f"{len(synced):,} {kind} that syncd keeps; --verbose shows them.")


def _remark(item: UnmanagedItem) -> str:
    if item.state == "broken":
        return " (broken link)"
    if item.state == "synced":
        return " (syncd's link)" if item.link else " (syncd's copy)"
    return " (link)" if item.link else ""


def _files(items: list[UnmanagedItem], verbose: bool) -> Iterator[str]:
    """Give each file a line. Where a folder has many with nothing to remark, only name them."""
    plain: dict[str, list[UnmanagedItem]] = {}
    for item in items:
        if verbose or item.reason or item.link:
            yield from _file(item)
        else:
            plain.setdefault(f"{os.path.dirname(item.path)} ({item.scope})", []).append(item)
    for folder, group in plain.items():
        if len(group) > _MOST_SYNCED:
            yield from indented(1, f"{folder}: {', '.join(item.name for item in group)}")
        else:
            yield from (line for item in group for line in _file(item))


def _file(item: UnmanagedItem) -> list[str]:
    state = f"; {item.state}: {item.reason}" if item.reason else ""
    return indented(1, f"{item.name} ({item.scope}{state}) {item.path}{_arrow(item.link)}")


def _plugin(plugin: ListedPlugin, verbose: bool) -> Iterator[str]:
    state = "enabled" if plugin.enabled else "not enabled"
    yield from indented(1, f"{plugin.id} {plugin.version} ({plugin.scope}; {state})")
    parts = {
        "skill": plugin.skills,
        "command": plugin.commands,
        "subagent": plugin.subagents,
        "hook event": plugin.hooks,
        "MCP server": plugin.mcp_servers,
    }
    for noun, names in parts.items():
        if names:
            yield from indented(2, f"{count(len(names), noun)}: {some(names, len(names) if verbose else 10)}")


def _arrow(link: str | None) -> str:
    return f" -> {link}" if link else ""
