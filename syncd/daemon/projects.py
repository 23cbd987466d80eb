"""Keeping remembered projects at their locks, on the scheduler's threads so that no repair waits for them."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from syncd.config.model import CommittedSource
from syncd.daemon.reporting import as_problem, log_changes
from syncd.daemon.schedule import Schedule, Task, next_wait
from syncd.daemon.watch_list import WatchList
from syncd.daemon.watcher import identity
from syncd.projects.lockfile import LOCK
from syncd.projects.manifest import MANIFEST
from syncd.projects.project import Project, remembered_projects
from syncd.reconcile.report import Report
from syncd.store.ledger import read_ledger
from syncd.sync import SyncOptions, sync_project
from syncd.util.files import is_within
from syncd.util.problems import Problem, SyncdError


@dataclass(eq=False)
class _ProjectSync(Task[Report]):
    """Brings one project to its lock."""

    threads = "projects"
    delay = 0.5  # For the checkout, or the deletion, that changed the lock to finish.

    project: Project
    files: object = None  # How its manifest and lock last looked.
    # When the folders that hold its skills and links had last changed, as its latest sync began.
    # Empty if there may be more to notice than that.
    folders: dict[str, int] = field(default_factory=dict)
    is_doubted: bool = False  # Something happened in the home since, whose config and agents it shares.
    ended: float = 0  # On the monotonic clock.
    problems: list[Problem] = field(default_factory=list)

    def work(self) -> Report:
        self.is_doubted, self.folders = False, {}
        try:
            if not self.project.has_manifest:
                return Report()
            self.folders = _change_times(_folders_of(self.project))
            return sync_project(self.project, SyncOptions(fetch="missing", unattended=True, keep_lock=True))
        except Exception as error:
            return Report(problems=[as_problem(error, f"sync {self.project.root}")])

    def finish(self, result: Report) -> float | None:
        log_changes(result.changes)
        self.problems, self.ended = result.problems, time.monotonic()
        failed = any(problem.level == "error" for problem in result.problems)
        self.failures = self.failures + 1 if failed else 0
        return next_wait(300, self.failures, offline=True) if failed else None

    def may_have_changed(self) -> bool:
        return self.is_doubted or not self.folders or self.folders != _change_times(self.folders)


class Projects:
    """Starts a project's sync when there is a reason."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._followed: dict[str, _ProjectSync] = {}
        self._touched: set[str] = set()

    def touch(self, entry: str) -> None:
        """Note that something in a watched folder changed. Safe from any thread."""
        self._touched.add(entry)

    def follow(self, watch_list: WatchList) -> None:
        """Watch each remembered project, and sync those whose files or skills changed."""
        touched = [self._touched.pop() for _ in range(len(self._touched))]
        projects = remembered_projects(self._schedule.paths)
        for root in self._followed.keys() - {project.root for project in projects}:
            self._followed.pop(root).retire()
        for project in projects:
            followed = self._followed.setdefault(project.root, _ProjectSync(self._schedule, project))
            followed.is_doubted = True
            paths = [f"{project.root}/{name}" for name in (MANIFEST, LOCK)]
            for path in paths:
                watch_list.file(path)
            # A pass keeps a copy of an edit. What was deleted waits, as the whole project may be going.
            store = os.path.realpath(f"{project.root}/.agents/skills")
            if is_within(store, project.root):
                watch_list.folder(store, "skills")
            is_edited = any(os.path.dirname(entry) == store and os.path.isdir(entry) for entry in touched)
            files = [identity(os.path.realpath(path)) for path in paths]
            if followed.files != files or is_edited:
                followed.files = files
                followed.start()

    def revisit(self, older_than: float) -> None:
        """Sync the idle projects whose last sync is this old, if anything in them may have changed."""
        for followed in self._followed.values():
            is_idle = not followed.job and followed.ended + older_than <= time.monotonic()
            if is_idle and followed.may_have_changed():
                followed.start()

    def retry_now(self) -> None:
        """Cut short the wait of each project whose last sync failed."""
        for followed in self._followed.values():
            if followed.failures:
                followed.start()

    @property
    def all_seen(self) -> bool:
        return all(followed.ended for followed in self._followed.values())

    @property
    def problems(self) -> list[Problem]:
        return [problem for followed in self._followed.values() for problem in followed.problems]


def _folders_of(project: Project) -> set[str]:
    """List a project's stores and agents' folders, unless a local source may change it anywhere."""
    with suppress(SyncdError, OSError):  # The sync reports it.
        skills = project.site(unattended=True)
        if all(isinstance(source, CommittedSource) for source in skills.config.folder_sources.values()):
            sites = skills, *project.other_sites(skills, read_ledger(project.paths, project.work))
            stores = {folder for site in sites for folder in (site.store.live, site.store.limited)}
            served = {folder for site in sites for agent in site.agents for folder in agent.reads}
            return {project.root, *stores, *served}
    return set()


def _change_times(folders: Iterable[str]) -> dict[str, int]:
    times = dict.fromkeys(folders, 0)
    for folder in times:
        with suppress(OSError):
            times[folder] = os.stat(folder).st_ctime_ns
    return times
