"""Background work: APScheduler runs it, and each result returns to the daemon's own thread."""

import queue
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from syncd.config.paths import Paths
from syncd.daemon.watcher import RETRY_SECONDS
from syncd.git.runner import Stopped
from syncd.reconcile.report import Report
from syncd.service.ssh_agent import follow_agent
from syncd.sources.fetch import most_at_once

R = TypeVar("R")  # A task's result.


def longest_wait(interval: float, failures: int, *, offline: bool) -> float:
    if not failures:
        return interval
    if offline and failures == 1:
        return min(interval, 15)  # Most often the network was about to come up.
    first = min(interval, 300) if offline else interval
    ceiling = max(interval, min(interval * 16, 3600))
    return min(first * 2.0 ** min(failures - 1, 20), ceiling)


def next_wait(interval: float, failures: int, *, offline: bool) -> float:
    """Seconds until the next try. Jitter only shortens that, so a push is found within one interval."""
    return longest_wait(interval, failures, offline=offline) * random.uniform(0.5 if failures else 0.8, 1)


class Schedule:
    """The one scheduler, which all tasks share."""

    def __init__(self, paths: Paths, wake: Callable[[], None], may_run: Callable[[], bool]) -> None:
        """`wake` is called when there is a result to collect. Work is put off unless it `may_run`."""
        self.paths, self.wake, self.may_run = paths, wake, may_run
        self.running: set[Task[Any]] = set()
        self.ended: queue.SimpleQueue[tuple[Task[Any], Any]] = queue.SimpleQueue()  # With their results.
        self.scheduler = BackgroundScheduler(
            timezone=UTC,
            # Apart, so that a slow host keeps no project waiting.
            executors={"checks": ThreadPoolExecutor(most_at_once()), "projects": ThreadPoolExecutor(4)},
            job_defaults={"misfire_grace_time": None},
        )
        self.scheduler.start()

    def collect(self) -> "list[Task[Any]]":
        """Finish the tasks that have ended since the last call, and give them."""
        finished = []
        for task, result in [self.ended.get() for _ in range(self.ended.qsize())]:
            if not task.is_retired:
                again, task.again, task.job = task.again, False, None
                wait = task.finish(result)
                if again or wait is not None:
                    task.start(None if again else wait)
                finished.append(task)
        return finished

    def stop(self) -> None:
        # APScheduler's thread fails if it is shut down while it hands out a job, so wait for that first.
        self.scheduler.pause()
        self.scheduler.remove_all_jobs()
        self.scheduler.shutdown(wait=False)


@dataclass(eq=False)
class Task(ABC, Generic[R]):
    """Work that the scheduler runs, never twice at once. Only `work` runs on the scheduler's threads."""

    threads = "checks"
    delay = 0.0  # Seconds from a request to its run.

    schedule: Schedule
    _: KW_ONLY
    due: float = 0  # On the wall clock.
    job: str | None = None  # Set from when it is scheduled until its result is in.
    again: bool = False  # Asked for while it was running, perhaps too late to count.
    is_retired: bool = False
    failures: int = 0

    @abstractmethod
    def work(self) -> R:
        """Carry out the task. A failure is a result too."""

    @abstractmethod
    def finish(self, result: R) -> float | None:
        """Take in a result. Gives the seconds until the task is to run again, if it is."""

    def has_news(self, latest: Report) -> bool:
        """Whether a pass would now find more than the one that gave this report."""
        return False

    def start(self, wait: float | None = None) -> None:
        """Set or move the task's time. One that is running is marked to run `again`."""
        if self._cancel():
            self._add_job(self.delay if wait is None else wait)
        else:
            self.again = True

    def retire(self) -> None:
        """Never run the task again, and ignore any result that is still to come."""
        self.is_retired = True
        self._cancel()

    def _add_job(self, wait: float) -> None:
        self.due = time.time() + wait
        when = datetime.fromtimestamp(self.due, UTC)
        self.job = self.schedule.scheduler.add_job(self._run, "date", run_date=when, executor=self.threads).id

    def _cancel(self) -> bool:
        """Take the task off the schedule. False if it has started."""
        try:
            if self.job:
                self.schedule.scheduler.remove_job(self.job)
        except JobLookupError:
            return False
        return True

    def _run(self) -> None:
        if not self.schedule.may_run():
            self._add_job(RETRY_SECONDS)
            return
        self.schedule.running.add(self)
        with suppress(Stopped):
            follow_agent(self.schedule.paths)
            self.schedule.ended.put((self, self.work()))
            self.schedule.wake()
        self.schedule.running.discard(self)
