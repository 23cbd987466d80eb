"""Keeping remembered projects at their locks, on the scheduler's threads so that no repair waits for them."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from syncd.config.model import CommittedSource
from syncd.daemon.reporting import as_problem
from syncd.daemon.schedule import Schedule, Task, Worker, next_wait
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
class _Followed(Task):
    project: Project
    files: object = None  # How its manifest and lock last looked.
    # When the folders that hold its skills and links had last changed, as its latest sync began.
    # Empty if there may be more to notice than that.
    folders: dict[str, int] = field(default_factory=dict)
    is_doubted: bool = False  # Something happened in the home since, whose config and agents it shares.
    ended: float = 0  # On the monotonic clock.
    problems: list[Problem] = field(default_factory=list)


class Projects(Worker[_Followed, Report]):
    threads = "projects"
    delay = 0.5  # For the checkout, or the deletion, that changed the lock to finish.

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._followed: dict[str, _Followed] = {}
        self._touched: set[str] = set()

    def touch(self, entry: str) -> None:
        """Note that something in a watched folder changed. Safe from any thread."""
        self._touched.add(entry)

    def follow(self, watch_list: WatchList) -> None:
        """Watch each remembered project, and sync those whose files or skills changed."""
        touched = [self._touched.pop() for _ in range(len(self._touched))]
        projects = remembered_projects(self._paths)
        for root in self._followed.keys() - {project.root for project in projects}:
            self.retire(self._followed.pop(root))
        for project in projects:
            followed = self._followed.setdefault(project.root, _Followed(project))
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
                self.start(followed)

    def revisit(self, older_than: float) -> None:
        """Sync the idle projects whose last sync is this old, if anything in them may have changed."""
        for followed in self._followed.values():
            is_idle = not followed.job and followed.ended + older_than <= time.monotonic()
            if is_idle and not _is_unchanged(followed):
                self.start(followed)

    def retry_now(self) -> None:
        """Cut short the wait of each project whose last sync failed."""
        for followed in self._followed.values():
            if followed.failures:
                self.start(followed)

    @property
    def all_seen(self) -> bool:
        return all(followed.ended for followed in self._followed.values())

    @property
    def problems(self) -> list[Problem]:
        return [problem for followed in self._followed.values() for problem in followed.problems]

    def work(self, task: _Followed) -> Report:
        project, task.is_doubted, task.folders = task.project, False, {}
        try:
            if not project.has_manifest:
                return Report()
            task.folders = _change_times(_folders_of(project))
            return sync_project(project, SyncOptions(fetch="missing", unattended=True, keep_lock=True))
        except Exception as error:
            return Report(problems=[as_problem(error, f"sync {project.root}")])

    def finish(self, task: _Followed, result: Report) -> float | None:
        task.problems, task.ended = result.problems, time.monotonic()
        failed = any(problem.level == "error" for problem in result.problems)
        task.failures = task.failures + 1 if failed else 0
        return next_wait(300, task.failures, offline=True) if failed else None


def _is_unchanged(followed: _Followed) -> bool:
    is_known = bool(followed.folders) and not followed.is_doubted
    return is_known and followed.folders == _change_times(followed.folders)


def _folders_of(project: Project) -> set[str]:
    """Its stores and agents' folders. None of them if it has a local source, which may change anywhere."""
    with suppress(SyncdError, OSError):  # The sync reports it.
        skills = project.site(unattended=True)
        if all(isinstance(source, CommittedSource) for source in skills.config.folder_sources.values()):
            sites = skills, *project.part_sites(skills, read_ledger(project.paths, project.work))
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
