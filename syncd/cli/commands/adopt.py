from typing import Any

import click

from syncd.actions.adopt import run as actions
from syncd.cli.changes import report_result
from syncd.cli.command import Call, command
from syncd.cli.completion import agent_ids, skills_argument
from syncd.cli.output import Result


@command(
    "adopt", "adopt --dry-run", "adopt", "adopt --commands", "adopt review --keep claude-code", busy=True
)
@skills_argument
@click.option("--commands", is_flag=True, help="Also turn Claude Code's legacy commands into skills.")
@click.option(
    "--keep",
    default="",
    metavar="AGENT|store",
    shell_complete=agent_ids,
    help="Where copies differ, keep this one and trash the rest.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be adopted, and change nothing.")
def adopt(call: Call, **options: Any) -> Result:
    """Bring in skills that agents and other tools hold.

    Real folders move from agents' own places to the store. Skills from the `skills` installer are
    subscribed to, with your changes kept as edits, as is a named folder that shadows a subscribed skill.
    `syncd restore SKILL` undoes it.
    """
    request = actions.AdoptRequest(**options)
    if request.keep and not request.skills:
        raise click.UsageError("--keep needs the name of a skill.")
    report = actions.adopt(call.paths, request)
    return report_result(call, report, "" if report.changes or report.problems else "Nothing to adopt.")
