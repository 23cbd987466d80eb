"""Background work: APScheduler runs it, and each result returns to the daemon's own thread."""

import queue
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from syncd.config.paths import Paths
from syncd.daemon.watcher import RETRY_SECONDS
from syncd.git.runner import Stopped
from syncd.service.ssh_agent import follow_agent
from syncd.sources.fetch import most_at_once


@dataclass(eq=False, kw_only=True)
class Task:
    """Work that the scheduler runs, never twice at once."""

    due: float = 0  # On the wall clock.
    job: str = ""  # Set from when it is scheduled until its result is in.
    again: bool = False  # Asked for while it was running, perhaps too late to count.
    is_retired: bool = False
    failures: int = 0


T = TypeVar("T", bound=Task)
R = TypeVar("R")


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
    """The one scheduler, which all workers share."""

    def __init__(self, paths: Paths, wake: Callable[[], None], may_run: Callable[[], bool]) -> None:
        """`wake` is called when there is a result to collect. Work is put off unless it `may_run`."""
        self.paths, self.wake, self.may_run = paths, wake, may_run
        self.running: set[Task] = set()
        self.scheduler = BackgroundScheduler(
            timezone=UTC,
            # Apart, so that a slow host keeps no project waiting.
            executors={"checks": ThreadPoolExecutor(most_at_once()), "projects": ThreadPoolExecutor(4)},
            job_defaults={"misfire_grace_time": None},
        )
        self.scheduler.start()

    def stop(self) -> None:
        # APScheduler's thread fails if it is shut down while it hands out a job, so wait for that first.
        self.scheduler.pause()
        self.scheduler.remove_all_jobs()
        self.scheduler.shutdown(wait=False)


class Worker(ABC, Generic[T, R]):
    """One sort of task. Only `work` runs on the scheduler's threads."""

    threads = "checks"
    delay = 0.0  # Seconds from a request to its run.

    def __init__(self, schedule: Schedule) -> None:
        self._paths = schedule.paths
        self._schedule = schedule
        self._ended: queue.SimpleQueue[tuple[T, R]] = queue.SimpleQueue()

    @abstractmethod
    def work(self, task: T) -> R:
        """Carry out a task. A failure is a result too."""

    @abstractmethod
    def finish(self, task: T, result: R) -> float | None:
        """Take in a result. Gives the seconds until the task is to run again, if it is."""

    def start(self, task: T, wait: float | None = None) -> None:
        """Set or move a task's time. One that is running is marked to run `again`."""
        if self._cancel(task):
            self._add_job(task, self.delay if wait is None else wait)
        else:
            task.again = True

    def retire(self, task: T) -> None:
        """Never run a task again, and ignore any result that is still to come."""
        task.is_retired = True
        self._cancel(task)

    def collect(self) -> list[R]:
        """Finish the tasks that have ended since the last call, and give their results."""
        results = []
        for task, result in [self._ended.get() for _ in range(self._ended.qsize())]:
            if not task.is_retired:
                again, task.again, task.job = task.again, False, ""
                wait = self.finish(task, result)
                if again or wait is not None:
                    self.start(task, None if again else wait)
                results.append(result)
        return results

    def _add_job(self, task: T, wait: float) -> None:
        task.due = time.time() + wait
        when, add = datetime.fromtimestamp(task.due, UTC), self._schedule.scheduler.add_job
        task.job = add(self._run, "date", [task], run_date=when, executor=self.threads).id

    def _cancel(self, task: T) -> bool:
        """Take a task off the schedule. False if it has started."""
        try:
            if task.job:
                self._schedule.scheduler.remove_job(task.job)
        except JobLookupError:
            return False
        return True

    def _run(self, task: T) -> None:
        if not self._schedule.may_run():
            self._add_job(task, RETRY_SECONDS)
            return
        self._schedule.running.add(task)
        with suppress(Stopped):
            follow_agent(self._paths)
            self._ended.put((task, self.work(task)))
            self._schedule.wake()
        self._schedule.running.discard(task)
