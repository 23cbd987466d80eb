"""Checking the home's sources, each at its interval, and early when there is a reason."""

import random
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from syncd.config.model import DEFAULT_INTERVAL, Config, GitSource
from syncd.daemon.reporting import as_problem
from syncd.daemon.schedule import Schedule, Task, longest_wait, next_wait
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
_STALE_SECONDS = 86400
_CATCH_UP_SECONDS = (1, 5)  # Lets a new connection settle, and spreads an office that got it together.


class Finished(NamedTuple):
    problems: CheckResult
    commits: dict[str, str]  # By source, for those that were reached.
    has_new_catalog: bool = False  # Also at the same commit, as when a repository that it points to moved.


@dataclass(eq=False)
class Check(Task[Finished]):
    """Fetches the sources that share a repository and an interval, and so one request."""

    fetcher: "Fetcher"
    sources: tuple[GitSource, ...]
    interval: float
    hurried_at: float = 0
    result = Finished({}, {})  # The latest.

    def start(self, wait: float | None = None) -> None:
        state = self.schedule.paths.state
        retry_in = max(health_of(state, source).retry_at for source in self.sources) - time.time()
        if (wait or 0) < retry_in:  # The host may have named that moment to a whole office.
            wait = retry_in + random.uniform(*_CATCH_UP_SECONDS)
        super().start(wait)

    def work(self) -> Finished:
        paths, config = self.schedule.paths, self.fetcher.config
        try:
            catalogs = self._catalogs()
            fetched = fetch_sources(paths, self.sources, config.timeout)
            reached = {name: result.commit for name, result in fetched.items() if not result.problem}
            fetch_bases(paths, config, [base for base in self.fetcher.lost_bases if base.source in reached])
            problems = {name: result.problem for name, result in fetched.items()}
            return Finished(problems, reached, bool(self._catalogs() - catalogs))
        except Exception as error:
            names = [source.name for source in self.sources]
            return Finished(dict.fromkeys(names, as_problem(error, f"fetch {names[0]}")), {})

    def finish(self, result: Finished) -> float:
        self.result = result
        self.fetcher.awaited -= result.problems.keys()
        # One source with a wrong ref must not slow the others of its repository.
        self.failures = self.failures + 1 if all(result.problems.values()) else 0
        return next_wait(self.interval, self.failures, offline=self.is_offline)

    def has_news(self, latest: Report) -> bool:
        _, commits, has_new_catalog = self.result
        applied = {(name, record.commit) for name, record in latest.ledger.sources.items()}
        was_missed = not _missing_in(latest).isdisjoint(commits)
        return has_new_catalog or was_missed or not applied.issuperset(commits.items())

    @property
    def is_offline(self) -> bool:
        return any(problem and problem.code in _NETWORK_FAULTS for problem in self.result.problems.values())

    def _catalogs(self) -> set[tuple[int, ...]]:
        mirror = Mirror(self.schedule.paths.cache, self.sources[0].repository)
        return {identity(entry.path) for entry in entries(f"{mirror.path}/catalogs")}


class Fetcher:
    """Keeps a check on the schedule for each of the config's repositories."""

    config: Config  # Set before there is any check.

    def __init__(self, schedule: Schedule) -> None:
        self.missing = Missing()
        self.lost_bases: list[LostBase] = []  # Old versions that merges wait for.
        self.awaited: set[str] = set()  # The sources that the latest pass asked for, until they are checked.
        self._schedule = schedule
        self._checks: dict[tuple[str, float], Check] = {}

    def follow(self, config: Config) -> None:
        """Check a config's sources from now on: at once if they are new or changed."""
        self.config = config
        groups: dict[tuple[str, float], tuple[GitSource, ...]] = {}
        for source in config.git_sources.values():
            if source.interval:
                key = (source.repository, source.interval)
                groups[key] = (*groups.get(key, ()), source)
        for key, check in list(self._checks.items()):
            if groups.get(key) != check.sources:
                self._checks.pop(key).retire()
        for key, group in groups.items():
            if key not in self._checks:
                self._checks[key] = Check(self._schedule, self, group, key[1])
                self._checks[key].start()

    def after_pass(self, report: Report) -> None:
        """Hurry the checks of sources that the cache lacks or lags behind in."""
        self.lost_bases = report.lost_bases
        self.awaited = self.missing.to_check(_missing_in(report), self.results)
        self.hurry(self.awaited)

    def check_now(self) -> None:
        for check in self._checks.values():
            check.start()

    def hurry(self, names: Collection[str]) -> None:
        """Check these sources soon, but spaced so that a busy disk cannot flood a host."""
        for check in self._checks.values():
            if any(source.name in names for source in check.sources):
                now = time.monotonic()
                if check.hurried_at <= now:  # Else one is still to come.
                    check.hurried_at = max(now, check.hurried_at + _HURRY_SECONDS)
                check.start(min(check.hurried_at - now, max(check.due - time.time(), 0)))

    def network_returned(self) -> None:
        for check in self._checks.values():
            if check.is_offline and check.due > time.time() + max(_CATCH_UP_SECONDS):
                check.start(random.uniform(*_CATCH_UP_SECONDS))

    def clock_jumped(self) -> None:
        for check in self._checks.values():
            left = check.due - time.time()
            longest = longest_wait(check.interval, check.failures, offline=check.is_offline)
            on_time = 0 < left <= longest and not check.is_offline
            check.start(left if on_time else random.uniform(*_CATCH_UP_SECONDS))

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
        """How the latest check of each source ended."""
        return dict(item for check in self._checks.values() for item in check.result.problems.items())

    def stale_sources(self) -> Iterator[Problem]:
        """Report the sources that have failed for over a day."""
        reached = _reached(self.results)
        for name, source in self.config.scheduled_sources.items():
            if name in reached:
                continue
            if 0 < health_of(self._schedule.paths.state, source).failing_since < time.time() - _STALE_SECONDS:
                message = f"Source {name} could not be updated for over a day."
                yield Problem("stale", message, "`syncd status` says why.", source=name)


def _reached(results: CheckResult) -> set[str]:
    return {name for name, problem in results.items() if problem is None}


def _missing_in(report: Report) -> set[str]:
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
        new = (missing - self._before) & results.keys()
        wanted = new | ((missing & _reached(results)) - self._tried)
        self._before, self._tried = missing, (self._tried & missing) | wanted
        return wanted
