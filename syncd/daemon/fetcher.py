"""Checking the home's sources, each at its interval, and early when there is a reason."""

import random
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from syncd.config.model import DEFAULT_INTERVAL, Config, GitSource
from syncd.daemon.reporting import as_problem
from syncd.daemon.schedule import Schedule, Task, Worker, longest_wait, next_wait
from syncd.daemon.watcher import identity
from syncd.git.mirror import Mirror
from syncd.reconcile.report import LostBase, Report
from syncd.sources.fetch import fetch_sources
from syncd.sources.health import health_of
from syncd.sync import fetch_bases
from syncd.util.files import entries
from syncd.util.problems import Problem

CheckResult = dict[str, Problem | None]  # By source.

_NETWORK_FAULTS = ("network", "timeout")
_HURRY_SECONDS = 3  # Between two checks of one repository that passes ask for.
_CATCH_UP_SECONDS = (1, 5)  # Lets a new connection settle, and spreads an office that got it together.


@dataclass(eq=False)
class Check(Task):
    """The sources that share a repository and an interval, and so one request."""

    sources: tuple[GitSource, ...]
    interval: float
    hurried_at: float = 0
    result: CheckResult = field(default_factory=dict)

    @property
    def is_offline(self) -> bool:
        return any(problem and problem.code in _NETWORK_FAULTS for problem in self.result.values())


class Finished(NamedTuple):
    problems: CheckResult
    commits: dict[str, str]  # By source, for those that were reached.
    has_new_catalog: bool = False  # Also at the same commit, as when a repository that it points to moved.

    def is_news(self, report: Report) -> bool:
        """Whether a pass would now find more than the one that gave this report."""
        applied = {(name, record.commit) for name, record in report.ledger.sources.items()}
        was_missed = not missing_in(report).isdisjoint(self.commits)
        return self.has_new_catalog or was_missed or not applied.issuperset(self.commits.items())


class Fetcher(Worker[Check, Finished]):
    _config: Config  # Set before there is any check.

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self.lost_bases: list[LostBase] = []  # Old versions that merges wait for.
        self._checks: dict[tuple[str, float], Check] = {}

    def follow(self, config: Config) -> None:
        """Check its sources from now on: at once if they are new or changed."""
        self._config = config
        groups: dict[tuple[str, float], tuple[GitSource, ...]] = {}
        for source in config.git_sources.values():
            if source.interval:
                key = (source.repository, source.interval)
                groups[key] = (*groups.get(key, ()), source)
        for key, check in list(self._checks.items()):
            if groups.get(key) != check.sources:
                self.retire(self._checks.pop(key))
        for key, group in groups.items():
            if key not in self._checks:
                self._checks[key] = Check(group, key[1])
                self.start(self._checks[key])

    def start(self, task: Check, wait: float | None = None) -> None:
        retry_in = max(health_of(self._paths.state, source).retry_at for source in task.sources) - time.time()
        if (wait or 0) < retry_in:  # The host may have named that moment to a whole office.
            wait = retry_in + random.uniform(*_CATCH_UP_SECONDS)
        super().start(task, wait)

    def work(self, task: Check) -> Finished:
        try:
            catalogs = self._catalogs(task)
            fetched = fetch_sources(self._paths, task.sources, self._config.timeout)
            reached = {name: result.commit for name, result in fetched.items() if not result.problem}
            lost = [base for base in self.lost_bases if base.source in reached]
            fetch_bases(self._paths, self._config, lost)
            problems = {name: result.problem for name, result in fetched.items()}
            return Finished(problems, reached, bool(self._catalogs(task) - catalogs))
        except Exception as error:
            names = [source.name for source in task.sources]
            return Finished(dict.fromkeys(names, as_problem(error, f"fetch {names[0]}")), {})

    def finish(self, task: Check, result: Finished) -> float:
        task.result = result.problems
        # One source with a wrong ref must not slow the others of its repository.
        task.failures = task.failures + 1 if all(task.result.values()) else 0
        return next_wait(task.interval, task.failures, offline=task.is_offline)

    def check_now(self) -> None:
        for check in self._checks.values():
            self.start(check)

    def hurry(self, names: Collection[str]) -> None:
        """Check these sources soon, but spaced so that a busy disk cannot flood a host."""
        for check in self._checks.values():
            if any(source.name in names for source in check.sources):
                now = time.monotonic()
                if check.hurried_at <= now:  # Else one is still to come.
                    check.hurried_at = max(now, check.hurried_at + _HURRY_SECONDS)
                self.start(check, min(check.hurried_at - now, max(check.due - time.time(), 0)))

    def network_returned(self) -> None:
        for check in self._checks.values():
            if check.is_offline and check.due > time.time() + max(_CATCH_UP_SECONDS):
                self.start(check, random.uniform(*_CATCH_UP_SECONDS))

    def clock_jumped(self) -> None:
        for check in self._checks.values():
            left = check.due - time.time()
            longest = longest_wait(check.interval, check.failures, offline=check.is_offline)
            on_time = 0 < left <= longest and not check.is_offline
            self.start(check, left if on_time else random.uniform(*_CATCH_UP_SECONDS))

    @property
    def is_offline(self) -> bool:
        return any(check.is_offline for check in self._checks.values())

    @property
    def shortest_interval(self) -> float:
        return min((check.interval for check in self._checks.values()), default=DEFAULT_INTERVAL)

    @property
    def next_checks(self) -> dict[str, float]:
        return {source.name: check.due for check in self._checks.values() for source in check.sources}

    @property
    def results(self) -> CheckResult:
        return {name: problem for check in self._checks.values() for name, problem in check.result.items()}

    def _catalogs(self, check: Check) -> set[tuple[int, ...]]:
        mirror = Mirror(self._paths.cache, check.sources[0].repository)
        return {identity(entry.path) for entry in entries(f"{mirror.path}/catalogs")}


def missing_in(report: Report) -> set[str]:
    """The sources of which a pass needed something that their mirrors lack."""
    return report.unfetched | {base.source for base in report.lost_bases}


class Missing:
    """Picks the sources to check early, because a pass needed something that their mirrors lack.

    A check may not help, so one that was tried is repeated only after something else has happened.
    """

    def __init__(self) -> None:
        self._before: set[str] = set()
        self._tried: set[str] = set()

    def disk_changed(self) -> None:
        """Allow another try, as a pull or a second home may have moved the store further still."""
        self._tried.clear()

    def to_check(self, missing: set[str], results: CheckResult) -> set[str]:
        """The sources to check now. One with no entry in the latest `results` is having its first check."""
        reached = {name for name, problem in results.items() if problem is None}
        new = (missing - self._before) & results.keys()
        wanted = new | ((missing & reached) - self._tried)
        self._before, self._tried = missing, (self._tried & missing) | wanted
        return wanted
