"""The daemon's process: its log, and starting afresh. It needs no click, which holds 1 MB."""

import logging
import os
import signal
import sys
from contextlib import suppress

from syncd.cli.root_user import checked_paths
from syncd.config.paths import Paths
from syncd.daemon.loop import run_daemon
from syncd.util.files import is_same_file
from syncd.util.text import printable, redact

_LARGEST_LOG = 2_000_000


def serve(paths: Paths, *, quiet: bool) -> int:
    """Run the daemon until it is stopped, and give its exit status."""
    logging.basicConfig(handlers=[_Log(f"{paths.logs}/daemon.log")], level=logging.WARNING)
    logging.getLogger("syncd").setLevel(logging.WARNING if quiet else logging.INFO)
    if again := run_daemon(paths):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload must not kill it as it starts.
        command = [*again, "daemon", *(["-q"] if quiet else [])]
        os.execve(again[0], command, os.environ | {"SYNCD_CONFIG": paths.config})
    return 0


def serve_without_options() -> int:
    """Run `syncd daemon` as a service starts it, with no command line to parse."""
    try:
        return serve(checked_paths(), quiet=False)
    except Exception as error:
        from syncd.cli.main import show_error

        return show_error(error, as_json=False)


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
                from syncd.cli.output import prose, tilde

                text = "\n".join(prose(tilde(text)))
            if sys.stderr:
                sys.stderr.write(f"{text}\n")
