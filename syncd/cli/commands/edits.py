"""Commands for edits, held updates and the trash. Each imports its own action, to start fast."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from syncd.cli.changes import report_result
from syncd.cli.command import Call, command
from syncd.cli.completion import (
    skill_argument,
    skill_names,
    skills_argument,
    source_option,
    trashed_names,
)
from syncd.cli.output import Result, clock_time, table

if TYPE_CHECKING:
    from syncd.actions.compare import Comparison


@command("diff", "diff", "diff review", "diff --source acme", busy=True)
@click.argument("skill", required=False, shell_complete=skill_names)
@source_option(help="What awaits you there, and what else it would bring if unpinned or updated.")
def diff(call: Call, skill: str | None, source: str | None) -> Result:
    """Show all that awaits a decision, or one skill's edit, conflict or held update."""
    from syncd.actions import compare
    from syncd.cli.comparisons import comparison_lines, decision_lines

    if skill and source:
        raise click.UsageError("Name a skill or a source, not both.")
    if skill:
        comparison = compare.compare(call.paths, skill)
        ending = (
            ["", f"Take it with `syncd approve {comparison.name}`."] if comparison.state == "held" else []
        )
        return Result(_fields(comparison), lambda: [*comparison_lines(comparison), *ending], is_answer=True)
    found, problems = compare.of_source(call.paths, source) if source else (compare.awaiting(call.paths), [])
    nothing = f"Source {source} would bring nothing new." if source else "Nothing awaits a decision."
    data: dict[str, object] = {"skills": list(map(_fields, found))}
    return Result(data, lambda: decision_lines(found) if found else [nothing], problems, is_answer=True)


def _fields(comparison: "Comparison") -> dict[str, object]:
    fields = {key: value for key, value in asdict(comparison).items() if key not in ("update", "edits")}
    return fields | {"sections": [{"title": each.title, "patch": each.patch} for each in comparison.sections]}


@command("approve", "approve deploy", "approve --source acme")
@skills_argument
@source_option(default="", help="All that it has on hold.")
def approve(call: Call, skills: tuple[str, ...], source: str) -> Result:
    """Let a held update through. Read it first with `syncd diff SKILL`."""
    from syncd.actions import settle

    if not skills and not source:
        raise click.UsageError("Name a skill, or a source with --source.")
    return report_result(call, settle.approve(call.paths, skills, source))


@command("resolve", "resolve review", "resolve review --mine")
@skill_argument
@click.option("--mine", is_flag=True, help="Where the two clash, keep your lines.")
@click.option("--theirs", is_flag=True, help="Where the two clash, take upstream's.")
def resolve(call: Call, skill: str, mine: bool, theirs: bool) -> Result:
    """Settle a conflict. Every change that merges is kept, from both sides.

    With no option, $VISUAL or $EDITOR opens a scratch copy of the files that clash.
    """
    from syncd.actions import settle

    if mine and theirs:
        raise click.UsageError("Give --mine or --theirs, not both.")
    return report_result(
        call, settle.resolve(call.paths, skill, "mine" if mine else "theirs" if theirs else None)
    )


@command("reset", "reset review")
@skill_argument
def reset(call: Call, skill: str) -> Result:
    """Take upstream's version of a skill. Your edit goes to the trash."""
    from syncd.actions import settle

    return report_result(call, settle.reset(call.paths, skill))


@command("restore", "restore", "restore review")
@click.argument("skill", required=False, shell_complete=trashed_names)
def restore(call: Call, skill: str | None) -> Result:
    """List the trash, or bring a skill back from it.

    SKILL is a name, for its newest entry, or an entry's id. Whatever has the name now goes to the trash.
    """
    from syncd.actions import restore as actions

    if skill:
        return report_result(call, actions.restore(call.paths, skill))
    entries = actions.trash_entries(call.paths)

    def text() -> Iterable[str]:
        rows = [
            (entry.note.name, clock_time(entry.note.time), entry.note.reason, entry.id) for entry in entries
        ]
        return table(("SKILL", "WHEN", "WHY", "ID"), rows) if rows else ["The trash is empty."]

    trash = [asdict(entry.note) | {"id": entry.id, "path": entry.path} for entry in entries]
    return Result({"trash": trash}, text, is_answer=True)
