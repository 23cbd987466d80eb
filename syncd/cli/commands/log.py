"""`syncd log`: what changed and when, in upstream's words."""

import time
from collections.abc import Iterator
from itertools import zip_longest

import click
from msgspec.structs import asdict

from syncd.cli.command import Call, command
from syncd.cli.completion import skill_names, source_option
from syncd.cli.output import Result, clock_time, indented, styled, tilde
from syncd.cli.patches import commit_line, patch_lines, size_text
from syncd.config import durations
from syncd.content.naming import key_for
from syncd.store import history
from syncd.store.history import Event
from syncd.util.text import one_line

_USUAL_LIMIT = 50
_COMMITS_SHOWN = 5


@command("log", "log", "log review -p", "log --source acme --since 7d")
@click.argument("skill", required=False, shell_complete=skill_names)
@source_option(help="Only this source's.")
@click.option("--since", metavar="TIME", help="Only the last while, such as 7d or 12h.")
@click.option("-p", "--patch", is_flag=True, help="Add upstream's patch to each update.")
@click.option(
    "-n", "--limit", type=click.IntRange(1), metavar="N", help="How many; 50 unless this or --since is given."
)
def log(
    call: Call, skill: str | None, source: str | None, since: str | None, patch: bool, limit: int | None
) -> Result:
    """Show what changed and when, oldest first, with upstream's commits."""
    start = 0.0
    if since is not None:
        if (seconds := durations.seconds(since)) is None:
            raise click.BadParameter("Give a time up to a year, such as 7d or 12h.", param_hint="--since")
        start = time.time() - seconds
    most = limit or (None if since else _USUAL_LIMIT)
    state = call.paths.state
    events = history.recent(state, most, skill, source=source, since=start)
    if skill and not events:
        events = history.recent(state, most, key_for(skill), source=source, since=start)
    patches = [history.read_patch(state, event) if patch else None for event in events]

    def text() -> Iterator[str]:
        if not events:
            yield (
                "No change is on record for that." if skill or source or since else "Nothing has changed yet."
            )
        heading, alike = None, []
        for (event, following), its_patch in zip(zip_longest(events, events[1:]), patches, strict=True):
            if _heading(event) != heading:
                heading = _heading(event)
                yield styled(heading, bold=True)
            alike.append(event.change.skill)
            if following and _differ_only_in_name(event, following):
                continue
            yield from _change(event, alike)
            alike = []
            # Changes in a row that the same commits made share one list of them.
            if patch or not following or (_heading(following), following.commits) != (heading, event.commits):
                yield from _commits(event, verbose=call.verbose)
            yield from patch_lines(its_patch or "")

    data = [
        asdict(event) | asdict(event.change) | {"patch": its_patch}
        for event, its_patch in zip(events, patches, strict=True)
    ]
    for fields in data:
        del fields["change"]
    return Result({"events": data}, text, is_answer=True)


def _heading(event: Event) -> str:
    change = event.change
    where = (change.agent or change.source, change.commit[:10], tilde(change.project))
    return one_line("  ".join(filter(None, (clock_time(event.time), *where))))


def _differ_only_in_name(first: Event, second: Event) -> bool:
    """Whether two events can share a line, as a source's first installs do."""
    has_more = any(each.note or each.formerly or each.size or each.commits for each in (first, second))
    what = {(_heading(each), each.change.action, each.change.kind) for each in (first, second)}
    return len(what) == 1 and not has_more


def _change(event: Event, names: list[str]) -> list[str]:
    change, name = event.change, ", ".join(names)
    if change.kind != "skill":
        name = f"{change.kind}{'s' if names[1:] else ''} {name}"
    details = [
        event.formerly and f"was {event.formerly}",
        size_text(event.size) if event.size else "",
        event.note,
    ]
    detail = ", ".join(filter(None, details))
    return indented(1, name + (f": {detail}" if detail else ""), f"{change.action:9} ")


def _commits(event: Event, *, verbose: bool) -> Iterator[str]:
    shown = event.commits if verbose else event.commits[:_COMMITS_SHOWN]
    yield from (line for commit in reversed(shown) for line in indented(2, commit_line(commit)))
    if len(shown) < len(event.commits):
        yield f"    And {len(event.commits) - len(shown)} earlier; --verbose shows them."
