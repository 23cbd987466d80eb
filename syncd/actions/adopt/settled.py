"""`adopt = true`: adopting new skills unasked, once they have stopped changing."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from syncd.reconcile.plan import Plan, make_plan
from syncd.reconcile.report import Report
from syncd.reconcile.transfers import MoveIn, Unmanaged
from syncd.util import jsontext
from syncd.util.files import is_real_folder, read_bytes, replace_file, walk
from syncd.util.problems import Problem

SETTLE_SECONDS = 2.0
_GIVE_UP_SECONDS = 3600  # How long a folder with no SKILL.md may yet become a skill.


class Adopter:
    """Chooses what a pass adopts unasked. Its `choose` is for `PassOptions.adopt`."""

    def __init__(self, *, dry_run: bool = False, may_wait: bool = False) -> None:
        self._dry_run = dry_run  # It shows what would be adopted once everything has settled.
        self._may_wait = may_wait  # With no later pass to count on, wait once for what is nearly settled.
        self._waits: list[float] = []

    def choose(self, plan: Plan) -> tuple[list[MoveIn], list[Problem]]:
        from syncd.actions.adopt.choices import choose, find_unmanaged  # Few adopters are ever asked.

        declined, groups = _declined(plan.site.store.work), find_unmanaged(plan).items()
        wanted = {key: group for key, group in groups if declined.isdisjoint(copy.path for copy in group)}
        if self._dry_run:
            return choose(plan, wanted)
        ready, self._waits = {}, []
        for key, unmanaged_folders in wanted.items():
            timed = [(unmanaged, _wait_for(unmanaged)) for unmanaged in unmanaged_folders]
            self._waits += [wait for _, wait in timed if wait]
            if not any(wait and unmanaged.folder.is_skill for unmanaged, wait in timed):
                ready[key] = unmanaged_folders
        if self._may_wait and any(wait <= SETTLE_SECONDS for wait in self._waits):
            self._may_wait = False
            time.sleep(SETTLE_SECONDS)
            return self.choose(make_plan(plan.site))
        return choose(plan, ready)

    def again_in(self, report: Report) -> float | None:
        """In how many seconds another pass is due, if the one that gave `report` left something unsettled."""
        retries = [SETTLE_SECONDS for problem in report.problems if problem.code == "busy"]
        return min(self._waits + retries, default=None)


def decline(work: str, paths: Iterable[str]) -> None:
    """Note folders that the person took back with `restore`, to leave them alone from now on."""
    still_there = (path for path in _declined(work) if is_real_folder(path))
    replace_file(f"{work}/not-adopted.json", jsontext.encode({*still_there, *paths}))


def _declined(work: str) -> set[str]:
    try:
        return jsontext.decode(read_bytes(f"{work}/not-adopted.json"), set[str])
    except (OSError, ValueError):
        return set()


def _wait_for(unmanaged: Unmanaged) -> float:
    """In how many seconds to look at a folder again. Zero if there is nothing to wait for."""
    quiet = abs(time.time() - _last_change(unmanaged.path))
    if unmanaged.folder.is_skill:
        return max(SETTLE_SECONDS - quiet, 0)
    # Nothing watches inside an agent's folder, so look again, ever less often.
    return max(SETTLE_SECONDS, quiet / 4) if quiet < _GIVE_UP_SECONDS else 0


def _last_change(folder: str) -> float:
    """The newest change time in a folder. Unpacking an archive cannot set that one back."""
    newest = 0.0
    for path in (folder, *(entry.path for _, entry in walk(folder))):
        with suppress(OSError):
            newest = max(newest, os.lstat(path).st_ctime)
    return newest
