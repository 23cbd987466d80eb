import click

from syncd.cli.command import common_options, current_call, examples_text
from syncd.cli.serving import serve


@click.command("daemon", epilog=examples_text("daemon", "daemon --quiet &"))
@common_options
def daemon() -> int:
    """Keep syncing, in the foreground.

    It checks each source on its schedule, and repairs links and skills as soon as they change. SIGHUP
    checks the sources now, and SIGTERM stops it. `syncd service install` runs it in the background.
    """
    call = current_call()
    if call.as_json:
        raise click.UsageError("The daemon has no --json. `syncd status --json` describes it.")
    return serve(call.paths, quiet=call.quiet)
