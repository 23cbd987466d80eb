"""Installing, replacing and removing folders, in a store or as an agent's copies."""

import errno
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from syncd.git.errors import GitError
from syncd.git.mirror import Mirror
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.reconcile.steps import AgentStep, Arrival, FileStep, Install, Move, Park, Remove, Replace, Step
from syncd.store.carrying import Carrier
from syncd.store.folder import Folder, read_folder
from syncd.store.layout import Store, as_spelled
from syncd.store.scan import Scanner
from syncd.store.staging import Build, RaceError, stage
from syncd.store.trash import TrashReason, Undo
from syncd.store.writers import is_open_for_writing, working_directories
from syncd.util.files import flush, is_within, remove_tree
from syncd.util.problems import Problem, SyncdError, disk_problem


class Applier:
    """Applies one round of a pass. A step that fails leaves its skill as it was and stops no other."""

    def __init__(self, site: Site, scanner: Scanner, report: Report) -> None:
        self.site = site
        self._scanner = scanner
        self.report = report
        self.moved: dict[str, str] = {}  # Where the folders that gave up their place are parked.
        self._stuck: set[str] = set()  # Places whose newcomer failed, so that their folder stays.
        self._has_failed = False
        self._yielding: Collection[str] = ()
        self._working_directories = cache(working_directories)
        self.failed: set[str] = set()
        self.raced = False

    def apply(self, store: Store, steps: list[Step], yielding: Collection[str] = ()) -> None:
        """Apply one store's steps. `yielding` are the names of links that a copy may replace."""
        if not steps:
            return
        self._yielding = yielding
        builds = {
            id(step): Build(step.version, step.folder if isinstance(step, Replace) else None)
            for step in steps
            if isinstance(step, Install | Replace)
        }
        if builds:
            stage(store, list(builds.values()), self._scanner)
        leaving = {step.folder.path for step in steps if not isinstance(step, Install)}
        for step in sorted(steps, key=_turn):
            try:
                if isinstance(step, Install | Replace):
                    self._install(store, step, builds[id(step)], leaving)
                elif isinstance(step, Move):
                    self._move(store, step, leaving)
                elif not self._depart(store, step):
                    continue
            except (OSError, SyncdError, RaceError, UnicodeEncodeError) as error:
                if isinstance(step, Arrival):
                    self._stuck.add(step.change.path)
                self._has_failed = True
                self._fail(step, error)
            else:
                self.note_done(step)
        with suppress(OSError):
            flush(store.live)  # The new versions are in place for good before the old ones go.
            if not self._has_failed:
                remove_tree(store.carrying)

    def _install(self, store: Store, step: Install | Replace, build: Build, leaving: set[str]) -> None:
        if build.error:
            raise build.error
        if isinstance(step, Install):
            self._put_in_place(store, step, build.path, leaving)
        elif step.folder.link or step.version.link:
            self._put_in_place(store, step, build.path, leaving)
            old = step.folder
            parked = self.moved[old.path] = store.park(self._where(old))
            has_own_bytes = not old.link and self._reread(parked, old).has_own_bytes
            self.discard(store, parked, step, "replaced" if has_own_bytes else None)
        else:
            self._renew(store, step, build, leaving)

    def _move(self, store: Store, step: Move, leaving: set[str]) -> None:
        if as_spelled(step.change.path) == self._where(step.folder):  # Only its case changes.
            self.moved[step.folder.path] = store.park(step.folder.path)
        self._put_in_place(store, step, self._where(step.folder), leaving)
        self.moved[step.folder.path] = step.change.path

    def _put_in_place(self, store: Store, step: Arrival, incoming: str, leaving: set[str]) -> None:
        if step.change.skill in self._yielding and os.path.islink(step.change.path):
            _replace_link(store, step.change.path, incoming)
            return
        holder = step.change.path if step.change.path in leaving else as_spelled(step.change.path)
        gives_way = holder in leaving and holder not in self.moved and os.path.lexists(holder)
        self.moved |= store.put_in_place(incoming, step.change.path, [holder] if gives_way else [])

    def _renew(self, store: Store, step: Replace, build: Build, leaving: set[str]) -> None:
        """Replace a skill's folder by a new version, which takes over the carried files."""
        planned, upstream = step.folder, build.version.receipt
        assert planned.receipt
        replaced = {*planned.receipt.files, *planned.outdated}.difference(planned.ignored) | {*upstream.files}
        real = os.path.realpath(planned.path)
        is_worked_in = any(is_within(folder, real) for folder in self._working_directories())
        carrier = Carrier(store, upstream.name, replaced.union(step.given_up))
        with carrier.across(self._where(planned), build.path):
            self._put_in_place(store, step, build.path, leaving)
            old = self.moved[planned.path] = store.park(self._where(planned))
            is_complete = carrier.hand_over(old, step.change.path)
        now = self._reread(old, planned).facing(upstream)
        # A write to a file that both versions share is live already.
        unshared = [path for path in replaced if not _is_shared(old, step.change.path, path)]
        # A plan may distrust a receipt that does not say so itself.
        receipt = now.receipt and replace(now.receipt, unvetted=planned.receipt.unvetted)
        raced = receipt != planned.receipt or any(
            now.files.get(path) != planned.files.get(path) for path in unshared
        )
        if raced and planned.name == step.change.skill:
            # The folder that has the edit goes live again, and the next round merges it.
            self._take_back(store, step, carrier, old, now)
            raise RaceError
        is_needed = raced or not is_complete or _has_writer(old, unshared)
        if reason := step.trash_reason or ("merge" if is_needed else None):
            carrier.separate(old, step.change.path)
        elif os.path.basename(old) == upstream.name and is_worked_in and carrier.refit(old, step.change.path):
            # A running script's relative paths lead to the old folder, so that is the one to be live.
            self._take_back(store, step, carrier, old, now)
            return
        self.discard(store, old, step, reason)

    def _take_back(self, store: Store, step: Replace, carrier: Carrier, old: str, now: Folder) -> None:
        """Make the `old` folder live again, in place of the one that was built."""
        with carrier.across(step.change.path, old):
            withdrawn = store.exchange(step.change.path, old)
            is_complete = carrier.hand_over(withdrawn, step.change.path)
        found = self._reread(withdrawn, step.folder)
        touched = not is_complete or any(
            found.files[path] not in (step.version.files.get(path), now.files.get(path))
            for path in found.files.keys() & step.version.receipt.files.keys()
            if not _is_shared(withdrawn, step.change.path, path)
        )
        if touched:
            carrier.separate(withdrawn, step.change.path)
        self.discard(store, withdrawn, step, "merge" if touched else None)

    def _depart(self, store: Store, step: Park | Remove) -> bool:
        if step.folder.path in self._stuck and step.folder.path not in self.moved:
            return False
        parked = self.moved[step.folder.path] = store.park(self._where(step.folder))
        if isinstance(step, Park):
            return True
        now = self._reread(parked, step.folder)
        if step.heir and step.heir.receipt and now.receipt and not step.heir.link:
            is_persons = not self._bequeath(store, now, step.heir)
        elif now.receipt:
            is_persons = now.has_own_bytes or _has_writer(parked, now.files)
        else:
            is_persons = not self._is_link_to_a_skill(store, parked)
        self.discard(store, parked, step, step.trash_reason if is_persons else None)
        return True

    def _bequeath(self, store: Store, leftover: Folder, heir: Folder) -> bool:
        """Finish the hand-over of a pass that was cut short. False if `leftover` still has bytes to keep."""
        assert leftover.receipt and heir.receipt
        upstream = {*leftover.receipt.files, *leftover.outdated, *heir.receipt.files}
        carrier = Carrier(store, heir.name, upstream)
        carrier.resume()
        is_complete = carrier.hand_over(leftover.path, heir.path)
        edits = upstream.intersection(leftover.facing(heir.receipt).edits)
        if is_complete and all(leftover.files.get(path) == heir.files.get(path) for path in edits):
            return True
        carrier.separate(leftover.path, heir.path)
        return False

    def _is_link_to_a_skill(self, store: Store, parked: str) -> bool:
        if not os.path.islink(parked):
            return False
        place = os.path.dirname(os.path.normpath(os.path.join(store.live, os.readlink(parked))))
        return place in (self.site.store.live, self.site.store.limited)

    def discard(self, store: Store, parked: str, step: Step | FileStep, reason: TrashReason | None) -> None:
        """Let go of what a step has parked. With a `reason`, it goes to the trash."""
        if reason:
            skill, name = step.change.skill, os.path.basename(parked)
            origin, is_file = f"{store.live}/{name}", isinstance(step, FileStep)
            entry = self.site.trash.put(
                parked, origin, reason, undo=Undo(role="file", skill=skill) if is_file else None
            )
            message = f"{origin if is_file else name}, as you had it, is in the trash ({entry.id})."
            remedy = f"`syncd restore {skill if is_file else name}` brings it back."
            self.report.problems.append(Problem("trashed", message, remedy, "note", skill))
        store.drop(parked)

    def note_done(self, step: AgentStep) -> None:
        if step.is_reported:
            self.report.changes.append(step.change)

    def _where(self, folder: Folder) -> str:
        return self.moved.get(folder.path, folder.path)

    def _reread(self, path: str, like: Folder) -> Folder:
        return read_folder(path, self._scanner, copy=bool(like.receipt and like.receipt.copy), kind=like.kind)

    def _fail(self, step: Step, error: Exception) -> None:
        change = step.change
        if not change.agent:
            self.failed.add(change.skill)
        if isinstance(error, GitError) and isinstance(step, Install | Replace):
            Mirror(self.site.paths.cache, step.version.receipt.repository).doubt()
            self.report.unfetched.add(change.source)
        if isinstance(error, RaceError | FileNotFoundError | FileExistsError):
            self.raced = True
        elif isinstance(error, OSError) and error.errno == errno.EXDEV:
            place = os.path.dirname(change.path)
            message = f"Could not {change.action} {change.skill}: {place} is a mount point."
            remedy = "Mount its parent instead, as syncd builds each skill beside that folder."
            self.report.problems.append(Problem("mount-point", message, remedy, "error", change.skill))
        elif isinstance(error, OSError):
            self.report.problems.append(disk_problem(error, f"{change.action} {change.skill}", change.skill))
        else:
            cause, remedy = "a file's name is not UTF-8.", "Rename that file."
            if isinstance(error, SyncdError):
                cause, remedy = error.problem.message, error.problem.remedy
            message = f"Could not {change.action} {change.skill}: {cause}"
            problem = Problem("write", message, remedy, "error", change.skill, change.source)
            self.report.problems.append(problem)


def _turn(step: Step) -> int:
    """Sort what a crash left first, as its heir may move, then arrivals, so that no name is ever vacant."""
    if isinstance(step, Remove) and step.heir:
        return 0
    return 1 if isinstance(step, Arrival) else 2


def _replace_link(store: Store, link: str, incoming: str) -> None:
    displaced = store.exchange(link, incoming)
    if not os.path.islink(displaced):  # Someone has just put their own there.
        store.exchange(link, displaced)
        raise RaceError
    store.drop(displaced)


def _is_shared(folder: str, other: str, path: str) -> bool:
    try:
        return os.path.samestat(os.lstat(f"{folder}/{path}"), os.lstat(f"{other}/{path}"))
    except OSError:
        return False


def _has_writer(folder: str, paths: Iterable[str]) -> bool:
    """Whether deleting these files would lose what is yet to be written to them."""
    return any(is_open_for_writing(f"{folder}/{path}") for path in paths)
