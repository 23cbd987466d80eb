"""The daemon's offline pass: the config in force, watches to match it, then the same pass as `sync`."""

import math
import os
import time
from contextlib import suppress
from typing import Any

from syncd.actions.adopt.settled import Adopter
from syncd.agents.detect import find_agents
from syncd.config.load import load_config
from syncd.config.model import Config
from syncd.config.paths import Paths, find_paths
from syncd.config.reading import read_table
from syncd.daemon.interference import Removals, Repairs
from syncd.daemon.projects import Projects
from syncd.daemon.watch_list import WatchList
from syncd.daemon.watcher import Watcher
from syncd.kinds.managers import manager_files
from syncd.reconcile.plan import PassOptions
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, home_site
from syncd.service.presence import record_path
from syncd.store.ledger import Ledger, read_ledger
from syncd.sync import SyncOptions, run_pass
from syncd.util.problems import Problem, SyncdError
from syncd.workspace import Home


class HomeSync(Home):
    def __init__(self, paths: Paths, watcher: Watcher, projects: Projects) -> None:
        super().__init__(paths)
        self.config: Config | None = None  # The last good one.
        self.again_at = math.inf  # When something that was put off is due, on the monotonic clock.
        self.removals = Removals()
        self._watcher = watcher
        self._projects = projects
        self._repairs = Repairs()
        self._sites: list[Site] = []  # Of the latest pass.
        self._good_table: dict[str, Any] = {}  # What the person's file held when it last made sense.
        self._config_problems: list[Problem] = []

    @property
    def problems(self) -> list[Problem]:
        return self._config_problems + self._watcher.problems + self._repairs.problems

    def prepare(self) -> None:
        """Load the config and renew the watches, so that the pass sees a change or a watch hears it."""
        for _ in range(5):
            self._watcher.may_be_outdated = False
            self.paths = find_paths(self.paths.config)  # A managed config may have appeared.
            self._load_config()
            if not self._watcher.follow(self._watch_list().folders):
                break

    def run(self) -> Report:
        self.again_at = math.inf
        if self.config is None:
            return Report()
        self._repairs.before_pass()
        paused = self._repairs.paused()
        # Adopting is one more way to fight over a path, so it pauses with the repairs.
        adopter = Adopter() if self.config.adopt and not (paused or self._config_problems) else None
        for_pass = PassOptions(leave=frozenset(paused), adopt=adopter.choose if adopter else None)
        report = run_pass(self, SyncOptions(unattended=True, for_pass=for_pass))
        self.removals.after_pass(self._sites)
        if self._config_problems:  # The file is broken, not missing.
            report.problems = [problem for problem in report.problems if problem.code != "no-config"]
        self.again_at = min(paused.values(), default=math.inf)
        if adopter and (wait := adopter.again_in(report)) is not None:
            self.again_at = time.monotonic() + wait
        self._repairs.record(report.changes)
        return report

    def site(self, config: Config | None = None, *, unattended: bool = False) -> Site:
        """The site of the home's skills, under the last good config."""
        self._load_config()
        return super().site(config or self.config, unattended=unattended)

    def other_sites(self, site: Site, ledger: Ledger) -> list[Site]:
        self._sites = [site, *super().other_sites(site, ledger)]
        return self._sites[1:]

    def _load_config(self) -> None:
        try:
            table = read_table(self.paths.config)
            self.config, self._good_table, self._config_problems = load_config(self.paths, table), table, []
        except SyncdError as error:
            with suppress(SyncdError):  # The person's mistake must not hold up the managed config.
                config = load_config(self.paths, self._good_table)
                if self.config or config.sources:
                    self.config = config
            if self.config is None:
                meanwhile = "nothing is synced"
            elif self.config.is_blank:
                meanwhile = "only the managed sources are synced"
            else:
                meanwhile = "the last good config stays in force"
            remedy = f"{error.problem.remedy} Until then, {meanwhile}."
            self._config_problems = [Problem("config", error.problem.message, remedy, "error")]

    def _watch_list(self) -> WatchList:
        paths, watch_list = self.paths, WatchList(self.paths.home)
        watch_list.file(paths.config)
        watch_list.file(paths.managed_config)
        watch_list.path(record_path(paths))
        if self.config is None:
            return watch_list
        watch_list.folder(paths.store_link, "skills")
        watch_list.folder(f"{paths.work}/limited", "skills")
        agents = find_agents(paths.home, paths.store, self.config.agents)
        for agent in agents:
            for home in agent.homes:
                watch_list.path(home)
            for path in manager_files(agent):
                watch_list.file(path)
            if agent.detected and not agent.excluded:
                watch_list.folder(agent.path, "skills" if agent.mode == "copy" else None)
        makes_copies = any(agent.detected and agent.mode == "copy" and not agent.excluded for agent in agents)
        for source in self.config.folder_sources.values():
            is_copied = makes_copies or source.selection.parts  # A link shows an edit by itself.
            folder = os.path.join(source.root, source.selection.path)
            watch_list.folder(folder, "skills" if is_copied else "layout")
        watch_list.file(paths.ledger)  # It lists the projects.
        with suppress(SyncdError, OSError):  # The pass reports a ledger that cannot be read.
            self._projects.follow(watch_list)
            skills = home_site(paths, self.config)
            for site in super().other_sites(skills, read_ledger(paths, paths.work)):
                for folder in site.store.live, *(agent.path for agent in site.agents if not agent.excluded):
                    watch_list.folder(folder, "skills" if folder == site.store.live else None)
                for agent in site.agents if site.kind.bundling else ():
                    # Not the person's own extensions.
                    for name in read_ledger(paths, site.store.work).served:
                        watch_list.folder(f"{agent.path}/{name}", "skills")
        return watch_list
