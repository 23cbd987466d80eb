"""The daemon: sleep until something happens, run a pass, say how it went."""

import os
import signal
import time
from contextlib import suppress

from msgspec.structs import replace

from syncd import __version__
from syncd.config.paths import Paths
from syncd.daemon import memory
from syncd.daemon.debounce import Debounce
from syncd.daemon.fetcher import Check, Fetcher
from syncd.daemon.home_sync import HomeSync
from syncd.daemon.projects import Projects
from syncd.daemon.pusher import Pusher
from syncd.daemon.reporting import Desktop, as_problem, log, log_changes, log_new_problems, tell_systemd
from syncd.daemon.restart import Installation, Threads
from syncd.daemon.schedule import Schedule
from syncd.daemon.sleep import Sleeper
from syncd.daemon.watcher import RETRY_SECONDS, Watcher
from syncd.git import runner
from syncd.reconcile.report import Report
from syncd.service.presence import DaemonState, record_path, sole_daemon, write_record
from syncd.util.problems import Level, Problem
from syncd.util.text import count

_RESCAN_SECONDS = 3600  # Events are only hints, and there may be no scheduled check to make up for one.
_GRACE_SECONDS = 1.0  # For a pass to finish after SIGTERM. One that is cut short leaves every skill whole.


def run_daemon(paths: Paths) -> list[str] | None:
    """Run until told to stop. To start afresh, as after an upgrade, gives the command to become."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    memory.start_collecting()
    with sole_daemon(paths):
        return Daemon(paths).run()


class Daemon:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._started = time.time()
        self._installation = Installation()
        self._sleeper = Sleeper()
        self._debounce = Debounce()
        self._threads = Threads(self._pass_now)
        self._watcher = Watcher(self._on_change, record_path(paths))
        self._schedule = Schedule(paths, self._sleeper.wake, self._is_same_version)
        self._fetcher = Fetcher(self._schedule)
        self._projects = Projects(self._schedule)
        self._pusher = Pusher(self._schedule, self._fetcher)
        self._home_sync = HomeSync(paths, self._watcher, self._projects)
        self._desktop = Desktop(paths.state)
        self._logged: set[Problem] = set()
        self._had_terminal = os.isatty(2)
        self._passes = 0
        self._pass_at = 0.0  # When the next pass runs even if nothing happens, on the monotonic clock.
        self._latest = Report()  # Of the latest pass,
        self._failures: list[Problem] = []  # what went wrong in it,
        self._has_passed = False  # and whether it got to its end.
        self._stopping = self._reloading = self._upgraded = False

    def run(self) -> list[str] | None:
        signal.signal(signal.SIGTERM, self._on_stop)
        signal.signal(signal.SIGINT, self._on_stop)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.signal(signal.SIGHUP, self._on_reload)
        self._write_record()
        tell_systemd(READY=1, STATUS="Starting")
        log.info("syncd %s is following %s", __version__, self._paths.config)
        try:
            with suppress(KeyboardInterrupt, runner.Stopped):
                while not (self._stopping or self._upgraded or self._threads.restart_at <= time.monotonic()):
                    self._turn()
                self._schedule.stop()
                self._watcher.stop()
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            self._end_children()
        if self._stopping:
            tell_systemd(STOPPING=1)
            return None
        log.info("syncd changed on disk; starting the new version" if self._upgraded else "Starting afresh")
        return self._installation.command

    def _end_children(self) -> None:
        self._desktop.stop()
        runner.stop_all()
        deadline = time.monotonic() + 0.4  # For the threads that started them to collect them.
        while self._schedule.running and time.monotonic() < deadline:
            time.sleep(0.005)

    def _on_stop(self, *_: object) -> None:
        if not self._stopping:
            self._stopping = True
            signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS)

    def _on_reload(self, *_: object) -> None:
        self._reloading = True
        if self._had_terminal and not os.isatty(2):  # The same signal says that the terminal was closed.
            self._on_stop()

    def _pass_now(self) -> None:
        self._pass_at = 0
        self._sleeper.wake()

    def _is_same_version(self) -> bool:
        """Whether syncd is unchanged on disk. If not, the next turn starts the new version."""
        if has_changed := self._installation.has_changed():
            self._pass_now()
        return not has_changed

    def _on_change(self, path: str, urgent: bool) -> None:
        self._projects.touch(path)
        if self._debounce.add(path, urgent=urgent):
            self._sleeper.wake()

    @property
    def _due(self) -> float:
        return min(self._pass_at, self._debounce.due, self._threads.restart_at)

    def _turn(self) -> None:
        """Sleep once, and deal with whatever ended the sleep."""
        wakeup = self._sleeper.sleep(self._due - time.monotonic())
        ended = self._schedule.collect()
        if self._stopping:
            return
        reloading, self._reloading = self._reloading, False
        if wakeup.clock_jumped:
            self._fetcher.clock_jumped()
        if wakeup.network_returned:
            self._fetcher.network_returned()
        if reloading:
            self._fetcher.check_now()
        if reloading or wakeup.clock_jumped:
            self._projects.retry_now()
        self._sleeper.listen_to_network(self._fetcher.is_offline)
        is_rescan = self._pass_at <= time.monotonic()
        if is_rescan or reloading or any(wakeup) or any(task.has_news(self._latest) for task in ended):
            self._watcher.may_be_outdated = True
            self._pass_if_possible()
        elif self._due <= time.monotonic():
            self._pass_if_possible()
        elif ended:
            self._report()
        if reloading or is_rescan or any(isinstance(task, Check) for task in ended):
            self._projects.revisit(0 if reloading else self._fetcher.shortest_interval / 2)

    def _pass_if_possible(self) -> None:
        if self._debounce.clear():
            self._fetcher.missing.disk_changed()
        if self._installation.has_changed():
            self._await_upgrade()
        elif self._home_sync.removals.is_under_way():
            self._pass_at = time.monotonic() + 0.2
        else:
            self._pass()

    def _pass(self) -> None:
        report, failures, self._has_passed = Report(), [], False
        self._write_record(pass_began=time.time())
        try:
            if self._watcher.may_be_outdated or self._failures:
                self._home_sync.prepare()
            if config := self._home_sync.config:
                self._fetcher.follow(config)
                report = self._home_sync.run()
                self._pusher.after_pass(report)
                self._fetcher.after_pass(report)
                if config.notify:
                    self._desktop.after_pass(config, report)
                self._has_passed = True
        except Exception as error:
            failures = [as_problem(error, "finish a pass")]
        self._passes += 1
        failures += self._threads.problems + _of_level("error", report.problems)
        wait = RETRY_SECONDS if failures or self._watcher.problems else _RESCAN_SECONDS
        self._pass_at = min(time.monotonic() + wait, self._home_sync.again_at)
        log_changes(report.changes)
        self._latest, self._failures = replace(report, changes=[]), self._home_sync.problems + failures
        self._report()
        memory.give_back()

    def _await_upgrade(self) -> None:
        self._pass_at = time.monotonic() + 0.5
        if not self._installation.has_settled():
            return
        self._upgraded = self._installation.starts()
        if not self._upgraded:
            self._pass_at = time.monotonic() + RETRY_SECONDS
            message = "syncd changed on disk and no longer starts, so the daemon has paused."
            self._latest, self._has_passed = Report(), False
            self._failures = [Problem("upgrade", message, "Install syncd again.", "error")]
            self._report()

    def _own_problems(self) -> list[Problem]:
        return self._failures + _of_level("error", self._projects.problems)

    def _report(self) -> None:
        """Tell how things stand after the latest pass, and the checks and projects' syncs since."""
        failures = self._own_problems() + list(filter(None, self._fetcher.results.values()))
        found = self._latest.problems + self._projects.problems + self._pusher.problems
        found = [problem for problem in found if problem.code != "not-fetched"]
        decisions = _of_level("decision", found)
        is_all_known = self._has_passed and not self._fetcher.awaited and self._projects.all_seen
        if is_all_known and (config := self._home_sync.config) and config.notify:
            self._desktop.tell([*decisions, *self._fetcher.stale_sources()])
        log_new_problems(failures + found, self._logged)
        self._logged = {*failures, *found}
        self._write_record()
        troubles, skills = failures + decisions, count(self._latest.live, "skill")
        tell_systemd(STATUS=troubles[0].message if troubles else f"Keeping {skills}")

    def _write_record(self, pass_began: float = 0) -> None:
        state = DaemonState(
            pid=os.getpid(),
            started=self._started,
            version=__version__,
            config=self._paths.config,
            passes=self._passes,
            pass_began=pass_began,
            next_checks=self._fetcher.next_checks,
            checked=self._fetcher.results,
            problems=self._own_problems(),
        )
        write_record(self._paths, state)


def _of_level(level: Level, problems: list[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.level == level]
