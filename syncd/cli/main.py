"""The `syncd` command: its table of commands, and the one boundary where errors become messages."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from syncd import __version__
from syncd.cli.command import common_options, examples_text
from syncd.cli.output import show_failure
from syncd.util.problems import Problem, SyncdError, UsageError, problem_of

# By heading: each command's module under `commands`, loaded only when used, and its line in the help.
COMMANDS = {
    "Keep skills current": {
        "subscribe": ("subscribe", "Add a repository or folder of skills, and sync it."),
        "unsubscribe": ("subscribe", "Remove a source and its skills."),
        "sync": ("sync", "Fetch every source and bring each agent up to date."),
        "service": ("service", "Run syncd in the background, with systemd or launchd."),
        "daemon": ("daemon", "Keep syncing, in the foreground."),
    },
    "Look": {
        "status": ("look", "Show whether all is current, and what needs you."),
        "list": ("listing", "Show or search skills, and which agents get them."),
        "browse": ("browse", "Read, search, switch and approve on one screen."),
        "agents": ("look", "Show the agents found, and how each is served."),
        "log": ("log", "Show what changed and when."),
        "why": ("why", "Explain who has a name, and what each agent loads."),
        "doctor": ("look", "Find what keeps skills from working."),
    },
    "Settle edits and holds": {
        "diff": ("edits", "Show your edit, a conflict or a held update."),
        "approve": ("edits", "Let a held update through."),
        "resolve": ("edits", "Settle a conflict, and keep the rest of your edit."),
        "reset": ("edits", "Take upstream's version, and trash your edit."),
        "restore": ("edits", "List the trash, or bring a skill back from it."),
    },
    "Choose": {
        "disable": ("choices", "Switch skills off, for all agents or some."),
        "enable": ("choices", "Switch them on again, or on only when you ask."),
        "prefer": ("choices", "Choose the source that gets a name."),
        "rename": ("choices", "Install a skill under another name."),
        "pin": ("choices", "Keep a source at one commit."),
        "unpin": ("choices", "Let it follow its branch again."),
        "rollback": ("choices", "Go back to a source's previous version, and stay."),
    },
    "Move in and give back": {
        "adopt": ("adopt", "Bring in skills that agents and other tools hold."),
        "publish": ("publish", "Push a skill or an edit to a new branch of a source."),
    },
}
_TABLE = {name: entry for group in COMMANDS.values() for name, entry in group.items()}
# What other tools call a command, and what does that here.
_ELSEWHERE = {
    "add install": "`syncd subscribe OWNER/REPO` installs skills, and keeps them current.",
    "update upgrade pull": "`syncd sync` brings every source up to date.",
    "remove uninstall rm": "`syncd unsubscribe SOURCE` removes a source, and `syncd disable SKILL` a skill.",
    "search find": "`syncd list WORD` searches your skills, and `syncd browse OWNER/REPO` a repository's.",
    "show info": "`syncd why SKILL` tells where a skill is from, and `syncd browse` shows its text.",
}
_EXAMPLES = examples_text("subscribe anthropics/skills", "service install", "status", "subscribe --help")


class _Commands(click.Group):
    """The commands of `COMMANDS`. A module is imported only when one of its commands is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_TABLE)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _TABLE:
            return None
        module = import_module(f"syncd.cli.commands.{_TABLE[cmd_name][0]}")
        return next(
            value
            for value in vars(module).values()
            if isinstance(value, click.Command) and value.name == cmd_name
        )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _TABLE and not ctx.resilient_parsing:
            for words, remedy in _ELSEWHERE.items():
                if args[0] in words.split():
                    raise UsageError("usage", f"There is no command `{args[0]}`.", remedy)
            raise click.NoSuchCommand(args[0], possibilities=_TABLE, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(11), line) for name, (_, line) in group.items()])


@click.group(cls=_Commands, epilog=_EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="syncd %(version)s", help="Show the version and exit.")
@common_options
def cli() -> None:
    """Keep Agent Skills from git current in every coding agent on this machine."""


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and give its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    as_json = "--json" in arguments
    try:
        return int(cli.main(arguments or ["--help"], "syncd", standalone_mode=False) or 0)
    except SystemExit as stop:  # After a completion, a closed pipe or a signal.
        return int(stop.code or 0)
    except (click.Abort, KeyboardInterrupt):
        return 130
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "syncd"
        if isinstance(error, click.exceptions.NoArgsIsHelpError) and not as_json:
            click.echo(error.format_message(), err=True)
        else:
            usage = Problem("usage", error.format_message(), f"See `{command} --help`.", "error")
            show_failure([usage], as_json)
        return 2
    except Exception as error:
        return show_error(error, as_json=as_json)


def show_error(error: Exception, *, as_json: bool) -> int:
    """Print what ended a command, and give its exit status."""
    problem = problem_of(error, "finish") if isinstance(error, SyncdError | OSError) else _log_crash(error)
    show_failure([problem], as_json)
    return error.exit_status if isinstance(error, SyncdError) else 1


def _log_crash(error: Exception) -> Problem:
    """Write the traceback to a file, and give the problem that points to it."""
    import platform
    import traceback

    from syncd.config.paths import find_paths
    from syncd.util.files import replace_file
    from syncd.util.text import redact

    path = os.path.join(find_paths().logs, "crash.log")
    versions = f"syncd {__version__}, Python {platform.python_version()}, {platform.platform()}\n"
    remedy = f"This is a fault in syncd. Please report it, with {path}."
    try:
        text = redact(versions + "".join(traceback.format_exception(error)))
        replace_file(path, text.encode(errors="backslashreplace"), durable=False)
    except OSError:
        remedy = "This is a fault in syncd. Please report it."
    return Problem(
        "internal", f"Something unexpected went wrong: {type(error).__name__}: {error}", remedy, "error"
    )
