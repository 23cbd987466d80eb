"""The `browse` command. It imports the screen only once there is a terminal to show it on."""

import gc
import os

import click

from syncd.cli.changes import report_result
from syncd.cli.command import Call, command, progress
from syncd.cli.completion import source_names
from syncd.cli.output import Result
from syncd.reconcile.report import Report
from syncd.util.problems import UsageError


@command("browse", "browse", "browse acme", "browse anthropics/skills")
@click.argument("source", default="", shell_complete=source_names)
def browse(call: Call, source: str) -> Result:
    """Read, search, switch and approve skills on one screen.

    With a SOURCE that you have, it shows only that. With any other, such as owner/repo or a git URL,
    it lets you read the skills, tick some and subscribe.
    """
    if call.as_json or not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        cause = "has no JSON form" if call.as_json else "needs a terminal that it can draw on"
        instead = "syncd subscribe SOURCE --list" if source else "syncd list --all"
        raise UsageError("usage", f"`syncd browse` {cause}.", f"`{instead}` prints the skills.")
    from syncd.cli.browse.app import BrowseApp, first_screen
    from syncd.cli.browse.picker import Picker

    with progress(not call.quiet):
        screen = first_screen(call, source)
    gc.freeze()
    gc.set_threshold(100_000)  # Reading a large store makes many objects, and hardly any garbage.
    gc.enable()  # Commands run without it, but this one may stay open for long.
    BrowseApp(screen).run()
    if isinstance(screen, Picker) and screen.subscription:
        from syncd.cli.commands.subscribe import subscribed

        return subscribed(call, screen.subscription)
    if not screen.changes:
        return Result({}, list)
    return report_result(call, Report(screen.changes))
