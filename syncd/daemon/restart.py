"""The two reasons to start afresh: syncd changed on disk, or one of its threads died."""

import math
import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import syncd
from syncd.daemon.reporting import log
from syncd.service.launch import syncd_command
from syncd.util.files import walk
from syncd.util.problems import Problem

_BETWEEN_RESTARTS = 600
_RESTARTED_AT = "SYNCD_RESTARTED_AT"  # How one process tells the next.


class Installation:
    """Notices an upgrade. Modules load on first use, so going on would mix two versions."""

    def __init__(self) -> None:
        self.command = syncd_command()
        self._loaded = self._last_seen = _fingerprint()

    def has_changed(self) -> bool:
        return _fingerprint() != self._loaded

    def has_settled(self) -> bool:
        """Whether the files are as they were when this was last asked."""
        before, self._last_seen = self._last_seen, _fingerprint()
        return before == self._last_seen

    def starts(self) -> bool:
        """Whether the files now on disk make a syncd that runs."""
        try:
            trial = subprocess.run([*self.command, "daemon", "--help"], capture_output=True, timeout=60)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return trial.returncode == 0


def _fingerprint() -> int:
    files = []
    for path, entry in walk(os.path.dirname(syncd.__file__), lambda path: not path.endswith("__pycache__")):
        if path.endswith((".py", ".csv")):
            with suppress(OSError):
                files.append((path, entry.stat().st_ino, entry.stat().st_size, entry.stat().st_mtime_ns))
    return hash(frozenset(files))


class Threads:
    """Notices a dead thread, which would leave the daemon deaf to changes or without its schedule."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.problems: list[Problem] = []
        self.restart_at = math.inf  # On the monotonic clock.
        self._wake = wake
        self._earliest = float(os.environ.get(_RESTARTED_AT, "-inf")) + _BETWEEN_RESTARTS
        threading.excepthook = self._on_death

    def _on_death(self, death: threading.ExceptHookArgs) -> None:
        log.error("A thread of the daemon failed.", exc_info=death.exc_value)
        message = f"Part of the daemon failed ({death.exc_type.__name__}), so it may miss changes."
        self.problems = [Problem("thread", message, "It starts afresh within 10 minutes.", "error")]
        self.restart_at = max(time.monotonic(), self._earliest)
        os.environ[_RESTARTED_AT] = str(self.restart_at)
        self._wake()
