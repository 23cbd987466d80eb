"""What the daemon tells: in its log, on the desktop, and to systemd."""

import logging
import math
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from syncd.config.model import Config
from syncd.reconcile.report import Report
from syncd.store.history import Change
from syncd.util import cache
from syncd.util.problems import Problem, SyncdError, as_decisions, problem_of
from syncd.util.text import one_line, redact, some

log = logging.getLogger("syncd")

_RETRY_SECONDS = 600  # There may be no desktop yet.
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def log_changes(changes: Iterable[Change]) -> None:
    groups: dict[tuple[str, str], list[str]] = {}
    for change in changes:
        where = " ".join(filter(None, (change.agent or change.source, change.project)))
        groups.setdefault((change.action, where), []).append(change.skill)
    for (action, where), skills in groups.items():
        log.info("%s %s%s", action, some(skills), f" ({where})" if where else "")


def log_new_problems(problems: list[Problem], before: set[Problem]) -> None:
    for problem in dict.fromkeys(problems):
        if problem not in before:
            level = logging.INFO if problem.level == "note" else logging.WARNING
            log.log(level, "%s %s", problem.message, problem.remedy)


def as_problem(error: Exception, doing: str) -> Problem:
    """Turn any error into a problem, so that none leaves one pass or one fetch."""
    if isinstance(error, SyncdError | OSError):
        return problem_of(error, doing)
    log.error("Could not %s.", doing, exc_info=error)
    message = f"Could not {doing}: unexpected {type(error).__name__}."
    return Problem("bug", message, "Please report it, with the output of `syncd service logs`.", "error")


class Desktop:
    """Sends one notification for each thing that needs the person, however many passes meet it."""

    def __init__(self, state_folder: str) -> None:
        self._path = f"{state_folder}/notified"
        self._told = cache.load(self._path, frozenset[str]) or frozenset()
        self._news: set[Problem] = set()
        self._failed_at = -math.inf
        self._sending = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def after_pass(self, config: Config, report: Report) -> None:
        """Keep what only one pass reports: powers accepted, and edits that gave way to a managed source."""
        managed = {name for name, source in config.sources.items() if source.scope == "managed"}
        skills = {change.skill for change in report.changes if change.source in managed}
        for problem in report.problems:
            if problem.code == "powers-accepted" or (problem.code == "trashed" and problem.skill in skills):
                self._news.add(problem)

    def tell(self, problems: Iterable[Problem]) -> None:
        """Announce what is new among all that needs the person now. What was resolved may be new again."""
        if not self._sending.acquire(blocking=False):
            return
        current = {_key(problem): problem for problem in (*problems, *self._news)}
        self._news = {problem for problem in self._news if _key(problem) not in self._told}
        self._remember(self._told.intersection(current))
        new = as_decisions([problem for key, problem in current.items() if key not in self._told])
        if new and time.monotonic() > self._failed_at + _RETRY_SECONDS:
            threading.Thread(target=self._send, args=(new, frozenset(current)), daemon=True).start()
        else:
            self._sending.release()

    def stop(self) -> None:
        if process := self._process:
            process.kill()

    def _send(self, new: list[Problem], keys: frozenset[str]) -> None:
        more = f" And {len(new) - 1} more: see `syncd status`." if len(new) > 1 else ""
        body = one_line(redact(f"{new[0].message} {new[0].remedy}"))[:400] + more
        try:
            if self._run(_notification_command("syncd needs you", body)):
                self._remember(keys)
            else:
                self._failed_at = time.monotonic()
        finally:
            self._sending.release()

    def _run(self, command: list[str]) -> bool:
        quiet = subprocess.DEVNULL
        with (
            suppress(OSError, subprocess.TimeoutExpired),
            subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as self._process,
        ):
            try:
                return self._process.wait(30) == 0
            finally:
                self._process.kill()
        return False

    def _remember(self, keys: frozenset[str]) -> None:
        if keys != self._told:
            self._told = keys
            cache.save(self._path, keys)


def _key(problem: Problem) -> str:
    """Identify a problem. A held update that gains more, or another edit in the trash, is a new one."""
    detail = [problem.message] if problem.code in ("held", "trashed") else []
    return cache.digest(problem.code, problem.source, problem.skill, *detail)


def _notification_command(title: str, body: str) -> list[str]:
    """The command that shows a notification. The text goes in as arguments, never as script or markup."""
    if sys.platform == "darwin":
        return ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body]
    import html  # Late, as its table of entities would take half a megabyte for good.

    body = html.escape(body, quote=False)
    if shutil.which("notify-send"):
        return ["notify-send", "--app-name=syncd", "--", title, body.replace("\\", "\\\\")]
    service = "org.freedesktop.Notifications"
    call = ["call", service, "/org/freedesktop/Notifications", service, "Notify", "susssasa{sv}i"]
    return ["busctl", "--user", "--", *call, "syncd", "0", "", title, body, "0", "0", "-1"]


def tell_systemd(**fields: object) -> None:
    """Say how the daemon is doing, if systemd started it."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    message = "\n".join(f"{name}={one_line(str(value))[:500]}" for name, value in fields.items())
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        sender.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
