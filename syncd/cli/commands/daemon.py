import logging
import os
import signal
import sys
from contextlib import suppress

import click

from syncd.cli.command import common_options, current_call, examples_text
from syncd.cli.output import prose, tilde
from syncd.daemon.loop import run_daemon
from syncd.util.files import is_same_file
from syncd.util.text import printable, redact

_LARGEST_LOG = 2_000_000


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
    logging.basicConfig(handlers=[_Log(f"{call.paths.logs}/daemon.log")], level=logging.WARNING)
    logging.getLogger("syncd").setLevel(logging.WARNING if call.quiet else logging.INFO)
    if again := run_daemon(call.paths):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload must not kill it as it starts.
        quiet = ["-q"] if call.quiet else []
        os.execv(again[0], [*again, "daemon", f"--config={call.paths.config}", *quiet])
    return 0


class _Log(logging.Handler):
    """Writes to standard error. launchd sends that to a file which nothing else would ever shorten."""

    def __init__(self, launchd_log: str) -> None:
        super().__init__()
        self._launchd_log = launchd_log
        stamp = "" if "JOURNAL_STREAM" in os.environ and not os.isatty(2) else "%(asctime)s "
        self.setFormatter(logging.Formatter(f"{stamp}%(message)s", "%Y-%m-%d %H:%M:%S"))

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            if os.fstat(2).st_size > _LARGEST_LOG and is_same_file(2, self._launchd_log):
                os.ftruncate(2, 0)
                os.lseek(2, 0, os.SEEK_SET)
            text = printable(redact(self.format(record)))
            if os.isatty(2) and not record.exc_info:  # A log file keeps each entry on one line.
                text = "\n".join(prose(tilde(text)))
            click.echo(text, sys.stderr)
