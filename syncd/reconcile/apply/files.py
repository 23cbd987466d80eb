"""Writing and removing generated files in an agent's folder. They are staged and parked as folders are."""

import os
from collections.abc import Iterable

from syncd.reconcile.plan_agents import AgentFolderPlan
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.reconcile.steps import FileStep
from syncd.reconcile.transfers import PutBack
from syncd.store.layout import Store
from syncd.store.loose import LooseFile, read_loose, with_receipt
from syncd.store.staging import RaceError
from syncd.store.swap import make_durable
from syncd.store.trash import TrashReason, Undo
from syncd.util.files import entries, read_bytes, remove_tree, replace_file
from syncd.util.problems import Problem, disk_problem


def keep_bases(store: Store, plans: Iterable[AgentFolderPlan]) -> None:
    """Keep what edited files held at first, before the store moves on and can no longer tell."""
    bases = {blob: data for plan in plans for blob, data in plan.files.bases.items()}
    kept = {entry.name for entry in entries(store.bases)}
    for blob in bases.keys() - kept:
        replace_file(f"{store.bases}/{blob}", bases[blob])
    for blob in kept - bases.keys():
        remove_tree(f"{store.bases}/{blob}")


def return_file(step: PutBack) -> None:
    """Bring a file back from the trash, as an edit of the present version or else as the person's own."""
    store, entry = step.store, step.entry
    to, data = entry.note.origin, read_bytes(entry.path)
    was, now = read_loose(entry.path), read_loose(to)
    if was:
        current = now or was
        data = (
            with_receipt(was.content, current.origin, current.written) if step.keeps_receipt else was.content
        )
    staged = f"{store.new_slot(store.staging)}/{entry.note.name}"
    replace_file(staged, data, mode=0o666)
    os.makedirs(store.live, exist_ok=True)
    for path in store.put_in_place(staged, to, [to] if os.path.lexists(to) else []).values():
        if not (displaced := read_loose(path)) or displaced.is_edited:
            step.trash.put(path, to, "replaced", undo=entry.note.undo)
        store.drop(path)
    step.trash.forget(entry)


class FileApplier:
    def __init__(self, site: Site, store: Store, report: Report) -> None:
        self._site, self._store, self._report = site, store, report

    def apply(self, steps: list[FileStep]) -> bool:
        """Apply the steps. True if someone else's write got in the way of one."""
        staged, raced = self._stage(steps), False
        leaving = {step.old.path: step for step in steps if step.old and step.data is None}
        # A file that gives up its place to another trades places with it, so that the name is never vacant.
        for step in sorted(steps, key=lambda step: step.data is None):
            try:
                if step.data is not None:
                    self._write(step, staged[step.change.path], leaving.pop(step.change.path, None))
                elif step.old and step.old.path in leaving:
                    self._retire(step, self._store.park(step.old.path))
            except (RaceError, FileExistsError, FileNotFoundError):
                raced = True
            except OSError as error:
                change = step.change
                self._report.problems.append(disk_problem(error, f"update {change.path}", change.skill))
            else:
                self._report.changes += [step.change] if step.is_reported else []
        return raced

    def _stage(self, steps: list[FileStep]) -> dict[str, str]:
        arriving = {step.change.path: step.data for step in steps if step.data is not None}
        if not arriving:
            return {}
        slot = self._store.new_slot(self._store.staging)
        staged = {path: f"{slot}/{os.path.basename(path)}" for path in arriving}
        for path, data in arriving.items():
            with open(staged[path], "xb") as file:
                file.write(data)
        make_durable(slot, list(staged.values()))
        return staged

    def _write(self, step: FileStep, staged: str, yielding: FileStep | None) -> None:
        path, old = step.change.path, step.old
        holder = step if old and old.path == path else yielding
        if holder:
            assert holder.old
            parked = self._store.exchange(path, staged)
            if not _is_unchanged(parked, holder.old):
                # The file that has the edit goes live again, and the next round merges it.
                self._discard(self._store.exchange(path, parked), step, None)
                if not holder.old.is_edited:
                    replace_file(f"{self._site.store.bases}/{holder.old.written}", holder.old.content)
                raise RaceError
            self._retire(holder, parked)
        else:
            _create(self._store, staged, path)
        if old and holder is not step:
            self._retire(step, self._store.park(old.path))

    def _retire(self, step: FileStep, parked: str) -> None:
        assert step.old
        if not step.parks:
            self._discard(parked, step, step.trash_reason if _is_unchanged(parked, step.old) else "replaced")

    def _discard(self, parked: str, step: FileStep, reason: TrashReason | None) -> None:
        if reason:
            name, origin = step.change.skill, f"{self._store.live}/{os.path.basename(parked)}"
            entry = self._site.trash.put(parked, origin, reason, undo=Undo(role="file", skill=name))
            message = f"{origin}, as you had it, is in the trash ({entry.id})."
            remedy = f"`syncd restore {name}` brings it back."
            self._report.problems.append(Problem("trashed", message, remedy, "note", name))
        self._store.drop(parked)


def _create(store: Store, staged: str, path: str) -> None:
    try:
        os.link(staged, path)  # Unlike a rename, it cannot replace a file that has just appeared.
    except FileExistsError:
        raise
    except OSError:
        store.put_in_place(staged, path)


def _is_unchanged(path: str, planned: LooseFile) -> bool:
    now = read_loose(path)
    return now is not None and (now.content, now.written) == (planned.content, planned.written)
