"""Pushing edits once they have stopped changing, on the scheduler's threads."""

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from syncd.daemon.fetcher import Fetcher
from syncd.daemon.reporting import as_problem, log, log_changes
from syncd.daemon.schedule import Schedule, Task, next_wait
from syncd.reconcile.report import Report
from syncd.reconcile.site import home_site
from syncd.util.problems import Problem

if TYPE_CHECKING:
    from syncd.actions.publish.automatic import EditedSkill

_REST_SECONDS = 30.0  # Or the source's interval, if that is shorter.


@dataclass
class _Waiting:
    """When to push one version of an edit."""

    due: float  # On the monotonic clock.
    tries: int = 0


class Pusher(Task[Report | None]):
    """Pushes the edits that are due. Its result is None unless something was tried."""

    def __init__(self, schedule: Schedule, fetcher: Fetcher) -> None:
        super().__init__(schedule)
        self.problems: list[Problem] = []
        self._fetcher = fetcher
        self._has_tried = False  # In its latest run.
        self._waiting: dict[str, _Waiting] = {}  # Only `work` writes it.

    def after_pass(self, report: Report) -> None:
        scheduled = {name for name, source in self._fetcher.config.pushed_sources.items() if source.interval}
        if self._waiting or scheduled & report.edited:
            self.start()

    def work(self) -> Report | None:
        try:
            return self._push()
        except Exception as error:
            self._waiting = {}  # The next pass starts afresh.
            log.error("%s", as_problem(error, "push edits").message)
            return None

    def finish(self, result: Report | None) -> float | None:
        self._has_tried = result is not None
        if result:
            log_changes(result.changes)
            self._fetcher.hurry(result.unfetched)
            self.problems = result.problems
        elif not self._waiting:
            self.problems = []
        due = min((waiting.due for waiting in self._waiting.values()), default=math.inf)
        return max(due - time.monotonic(), 1) if due < math.inf else None

    def has_news(self, latest: Report) -> bool:
        return self._has_tried

    def _push(self) -> Report | None:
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

        report = push_edits(home_site(self.schedule.paths, self._fetcher.config, unattended=True), is_due)
        failed = {problem.skill for problem in report.problems if problem.level == "error"}
        for edit, waiting in tried:
            waiting.due, waiting.tries = math.inf, waiting.tries + 1
            if edit.source.interval and (
                edit.candidate.name in failed or edit.source.name in report.unfetched
            ):
                waiting.due = time.monotonic() + next_wait(edit.source.interval, waiting.tries, offline=True)
        self._waiting = seen
        return report if tried else None
