"""Writing and removing generated files in an agent's folder. They are staged and parked as folders are."""

import os
from collections.abc import Iterable

from syncd.reconcile.apply.folders import Applier
from syncd.reconcile.plan_agents import AgentFolderPlan
from syncd.reconcile.steps import FileStep
from syncd.store.layout import Store
from syncd.store.loose import LooseFile, read_loose
from syncd.store.staging import RaceError
from syncd.store.swap import make_durable
from syncd.util.files import entries, remove_tree, replace_file
from syncd.util.problems import disk_problem


def keep_bases(store: Store, plans: Iterable[AgentFolderPlan]) -> None:
    """Keep what edited files held at first, before the store moves on and can no longer tell."""
    bases = {blob: data for plan in plans for blob, data in plan.files.bases.items()}
    kept = {entry.name for entry in entries(store.bases)}
    for blob in bases.keys() - kept:
        replace_file(f"{store.bases}/{blob}", bases[blob])
    for blob in kept - bases.keys():
        remove_tree(f"{store.bases}/{blob}")


def apply_files(applier: Applier, store: Store, steps: list[FileStep]) -> None:
    """Apply the steps for one agent's folder."""
    staged = _stage(store, {step.change.path: step.data for step in steps if step.data is not None})
    leaving = {step.old.path: step for step in steps if step.old and step.data is None}
    # A file that gives up its place to another trades places with it, so that the name is never vacant.
    for step in sorted(steps, key=lambda step: step.data is None):
        change = step.change
        try:
            if step.data is not None:
                _write(applier, store, step, staged[change.path], leaving.pop(change.path, None))
            elif step.old and step.old.path in leaving:
                _retire(applier, store, step, store.park(step.old.path))
        except (RaceError, FileExistsError, FileNotFoundError):
            applier.raced = True
        except OSError as error:
            applier.report.problems.append(disk_problem(error, f"update {change.path}", change.skill))
        else:
            applier.note_done(step)


def _stage(store: Store, arriving: dict[str, bytes]) -> dict[str, str]:
    if not arriving:
        return {}
    slot = store.new_slot(store.staging)
    staged = {path: f"{slot}/{os.path.basename(path)}" for path in arriving}
    for path, data in arriving.items():
        with open(staged[path], "xb") as file:
            file.write(data)
    make_durable(slot, list(staged.values()))
    return staged


def _write(applier: Applier, store: Store, step: FileStep, staged: str, yielding: FileStep | None) -> None:
    path, old = step.change.path, step.old
    holder = step if old and old.path == path else yielding
    if holder:
        assert holder.old
        parked = store.exchange(path, staged)
        if not _is_unchanged(parked, holder.old):
            # The file that has the edit goes live again, and the next round merges it.
            store.drop(store.exchange(path, parked))
            if not holder.old.is_edited:
                replace_file(f"{applier.site.store.bases}/{holder.old.written}", holder.old.content)
            raise RaceError
        _retire(applier, store, holder, parked)
    else:
        _create(store, staged, path)
    if old and holder is not step:
        _retire(applier, store, step, store.park(old.path))


def _retire(applier: Applier, store: Store, step: FileStep, parked: str) -> None:
    assert step.old
    if not step.parks:
        reason = step.trash_reason if _is_unchanged(parked, step.old) else "replaced"
        applier.discard(store, parked, step, reason)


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
