"""Pushing edits once they have stopped changing, on the scheduler's threads."""

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from syncd.config.model import Config
from syncd.daemon.reporting import as_problem, log
from syncd.daemon.schedule import Schedule, Task, Worker, next_wait
from syncd.reconcile.report import Report
from syncd.reconcile.site import home_site
from syncd.util.problems import Problem

if TYPE_CHECKING:
    from syncd.actions.publish.automatic import EditedSkill

_REST_SECONDS = 30.0  # Or the source's interval, if that is shorter.


@dataclass
class _Waiting:
    """One version of an edit."""

    due: float  # On the monotonic clock.
    tries: int = 0


class Pusher(Worker[Task, Report | None]):
    """Its result is None unless something was tried."""

    _config: Config  # Set before the task first starts.

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self.problems: list[Problem] = []
        self._task = Task()
        self._waiting: dict[str, _Waiting] = {}  # Only the task writes it.

    def after_pass(self, config: Config, report: Report) -> None:
        self._config = config
        if self._waiting or any(
            source.interval and name in report.edited for name, source in config.pushed_sources.items()
        ):
            self.start(self._task)

    def work(self, task: Task) -> Report | None:
        try:
            return self._push(self._config)
        except Exception as error:
            self._waiting = {}  # The next pass starts afresh.
            log.error("%s", as_problem(error, "push edits").message)
            return None

    def finish(self, task: Task, result: Report | None) -> float | None:
        if result or not self._waiting:
            self.problems = result.problems if result else []
        due = min((waiting.due for waiting in self._waiting.values()), default=math.inf)
        return max(due - time.monotonic(), 1) if due < math.inf else None

    def _push(self, config: Config) -> Report | None:
        from syncd.actions.publish.automatic import push_edits  # Few homes push.

        seen: dict[str, _Waiting] = {}
        tried: list[tuple[EditedSkill, _Waiting]] = []

        def is_due(edit: "EditedSkill") -> bool:
            interval, now = edit.source.interval, time.monotonic()
            if not interval:
                return False
            # A conflict that is settled, or an update that is approved, may leave the edit as it was.
            key = f"{edit.candidate.name} {sorted(edit.version)} {edit.candidate.state}"
            waiting = seen[key] = self._waiting.get(key) or _Waiting(now + min(_REST_SECONDS, interval))
            if waiting.due <= now:
                tried.append((edit, waiting))
            return waiting.due <= now

        report = push_edits(home_site(self._paths, config, unattended=True), is_due)
        failed = {problem.skill for problem in report.problems if problem.level == "error"}
        for edit, waiting in tried:
            waiting.due, waiting.tries = math.inf, waiting.tries + 1
            if edit.source.interval and (
                edit.candidate.name in failed or edit.source.name in report.unfetched
            ):
                waiting.due = time.monotonic() + next_wait(edit.source.interval, waiting.tries, offline=True)
        self._waiting = seen
        return report if tried else None
