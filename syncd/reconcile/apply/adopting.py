"""Carrying out transfers, so that no agent ever misses a skill and `restore` can undo each adoption."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from syncd.agents.table import CLAUDE
from syncd.content.files import RECEIPT, SKILL_MD, Files
from syncd.content.litter import remove_vacant
from syncd.content.naming import key_for
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site
from syncd.reconcile.transfers import (
    Convert,
    EditConfig,
    FollowPublished,
    MoveIn,
    PutBack,
    Relocate,
    TakeOver,
    Transfer,
    Unmanaged,
    changes_of,
    is_converted,
    is_placeholder,
    notes_of,
)
from syncd.store import swap
from syncd.store.folder import is_own_skill, read_folder
from syncd.store.layout import Store
from syncd.store.receipt import Receipt, encode
from syncd.store.scan import Scanner
from syncd.store.staging import RaceError
from syncd.store.trash import Entry, Trash, Undo
from syncd.util.files import read_bytes, remove_tree, replace_file
from syncd.util.problems import Problem, disk_problem, skill_problem

_Adoption = TypeVar("_Adoption")


def set_receipts(receipts: Mapping[str, Receipt | None]) -> None:
    """Replace the receipts of these folders. None makes one the person's own. Hold the store's lock.

    This is for a command whose config or lock may change only once the receipts have.
    """
    for folder, receipt in receipts.items():
        if receipt:
            replace_file(f"{folder}/{RECEIPT}", encode(receipt), mode=0o666)
        else:
            os.unlink(f"{folder}/{RECEIPT}")


class Transferrer:
    """Applies one pass's transfers. An adoption that fails stops no other."""

    def __init__(self, site: Site) -> None:
        self.site = site  # Its config follows the steps' edits.
        self._report = Report()
        self._store = site.store
        self._trash = Trash(site.store.work)
        self._run = os.urandom(4).hex()
        self._done: list[Transfer] = []
        self._tied_to: dict[str, str] = {}  # `MoveIn.tied_to`, by key.
        self._taken_over: dict[str, Entry] = {}  # Their copies in the trash, by upstream's name.

    def apply(self, steps: Iterable[Transfer]) -> None:
        for step in steps:
            match step:
                case EditConfig():
                    self.site = step.run(self.site, self._report)
                case Relocate() if step.is_possible:
                    _relocate(step)
                    self._done.append(step)
                case PutBack():
                    from syncd.reconcile.apply.restoring import put_back  # Only `restore` needs it.

                    put_back(self._store, step)
                    self._done.append(step)
                case FollowPublished():
                    with suppress(OSError):  # The folder stays the person's, and the pass says so.
                        self._follow(step)
                case MoveIn():
                    self._attempt(self._move_in, step, step.key)
                case Convert():
                    self._attempt(self._convert, step, step.name)
                case TakeOver():
                    self._attempt(self._take_over, step, step.receipt.name)

    def finish(self, report: Report) -> None:
        """Do what had to wait for the rest of the pass, and add the transfers to its report."""
        for step in self._done:
            if isinstance(step, Convert):
                self._attempt(self._retire_command, step, step.name)
        for problem in list(report.problems):
            if problem.code == "trashed" and problem.skill in self._taken_over:
                # So that `restore NAME` undoes the adoption, and not just the merge that followed it.
                self._trash.renew(self._taken_over[problem.skill])
                report.problems.remove(problem)
        report.changes[:0] = changes_of(self.site, self._done)
        report.problems[:0] = self._report.problems + notes_of(self.site, self._done)

    def _attempt(self, action: Callable[[_Adoption], None], step: _Adoption, name: str) -> None:
        try:
            action(step)
        except (RaceError, FileNotFoundError, FileExistsError):
            message = "<skill> changed while it was being adopted, so a copy stays where it is."
            remedy = "Run `syncd adopt` again."
            self._report.problems.append(skill_problem("busy", message, remedy, "warning", name))
        except OSError as error:
            self._report.problems.append(disk_problem(error, f"adopt {name}", name))

    def _keep(self, path: str, origin: str, key: str, undo: Undo) -> Entry:
        """Put in the trash a part of what `restore` needs to undo the adoption of one name."""
        batch = f"{self._run}/{self._tied_to.get(key) or key}"
        return self._trash.put(path, origin, "adopt", batch, replace(undo, key=key))

    def _note_move(self, origin: str, to: str, key: str) -> Entry:
        """Put a link in the trash to stand for a folder that lives on in the store."""
        undo = Undo(role="moved", skill=os.path.basename(to))
        return self._keep(self._store.staged_link("link", to), origin, key, undo)

    def _move_in(self, step: MoveIn) -> None:
        self._tied_to[step.key] = step.tied_to
        live = step.holder
        if step.mover:
            live = f"{self._store.live}/{step.name}"
            self._move(step, step.mover, live)
            self._done.append(step)
        for unmanaged, files in step.duplicates:
            displaced = _give_way(unmanaged, live, files)
            self._done.append(step)
            self._keep(displaced, unmanaged.path, step.key, Undo(role="duplicate"))
            self._release(unmanaged.agent_folder.store, displaced, step.key)

    def _move(self, step: MoveIn, mover: Unmanaged, to: str) -> None:
        store = self._store
        os.makedirs(store.live, exist_ok=True)
        copies = [mover, *(copy for copy, _ in step.duplicates)]
        if any(is_placeholder(to, copy.agent_folder.path) for copy in copies):
            os.unlink(to)
        if read_folder(mover.path, Scanner()).receipt:  # From a `cp -r`. In the store it would count.
            os.unlink(f"{mover.path}/{RECEIPT}")
        if not step.holder and swap.same_mount(mover.path, store.live):
            entry = self._note_move(mover.path, to, step.key)
            try:
                _trade_places(mover, to)
            except OSError:
                self._trash.forget(entry)
                raise
            return

        # With a copy in the store first, the name is never vacant in either place.
        files = Scanner().scan(mover.path).files
        incoming = store.staged_copy(mover.path)
        if Scanner().scan(incoming).files != files:
            raise RaceError
        for origin, parked in store.put_in_place(incoming, to, [step.holder] if step.holder else []).items():
            self._keep(parked, origin, step.key, Undo(role="replaced"))
            store.drop(parked)
        self._note_move(mover.path, to, step.key)
        displaced = _give_way(mover, to, files)
        if swap.same_mount(displaced, store.live) and swap.exchange(to, displaced):
            # The original is live after all. Its copy goes, unless a write reached that meanwhile.
            if Scanner().scan(displaced).files != files:
                self._trash.put(displaced, to, "replaced")
            mover.agent_folder.store.drop(displaced)
        else:
            self._release(mover.agent_folder.store, displaced, step.key)

    def _release(self, store: Store, displaced: str, key: str) -> None:
        """Let go of a displaced folder. One that was only copied stays, as a program may be writing."""
        if os.path.lexists(displaced):
            slot = store.new_slot(f"{store.work}/adopted")
            os.rename(displaced, f"{slot}/{os.path.basename(displaced)}")
            message = f"{key} was copied, not moved. The original is in {slot}."
            self._report.problems.append(Problem("copied", message, "Delete it when you like.", "note", key))
        store.drop(displaced)

    def _convert(self, step: Convert) -> None:
        if not is_converted(self.site, step):
            staged = self._store.new_slot(self._store.staging)
            for path, data in step.files.items():
                replace_file(f"{staged}/{path}", data, mode=os.stat(step.path).st_mode & 0o666)
            self._store.put_in_place(staged, f"{self._store.live}/{step.name}")
        self._done.append(step)

    def _retire_command(self, step: Convert) -> None:
        """Move a converted command to the trash, if Claude Code can now reach the skill."""
        folder = next(agent.real_path for agent in self.site.agents if agent.id == CLAUDE)
        if os.path.isfile(f"{folder}/{step.name}/{SKILL_MD}") and read_bytes(step.path) == step.original:
            self._keep(step.path, step.path, step.name, Undo(role="command", skill=step.name))
            with suppress(FileNotFoundError):  # From another disk it was copied.
                os.unlink(step.path)

    def _take_over(self, step: TakeOver) -> None:
        name, installer_change = step.receipt.name, step.installer_change
        path = f"{self._store.live}/{name}"
        if not is_own_skill(path):  # It failed to move.
            return
        copy = self._keep(self._store.staged_copy(path), path, key_for(name), step.undo)
        self._taken_over[step.undo.skill] = copy
        skill_md = f"{path}/{SKILL_MD}"
        # A file that was edited meanwhile stays as it is, and so does one that a link leads to.
        if installer_change and not os.path.islink(skill_md) and read_bytes(skill_md) == installer_change.old:
            replace_file(skill_md, installer_change.new)
        self._give_receipt(step.receipt, path)
        self._done.append(step)

    def _follow(self, step: FollowPublished) -> None:
        if step.receipt and step.pushed_from:
            self._give_receipt(step.receipt, step.pushed_from)
        elif step.receipt:
            name, path = step.receipt.name, f"{self._store.live}/{step.receipt.name}"
            if step.was_changed:
                entry = self._trash.put(self._store.staged_copy(path), path, "replaced")
                message = f"{name} was merged with changes. As you had it, it is in the trash ({entry.id})."
                remedy = f"`syncd restore {name}` brings it back."
                self._report.problems.append(Problem("trashed", message, remedy, "note", name))
            self._give_receipt(step.receipt, path)
            self._done.append(step)
        os.unlink(step.record)

    def _give_receipt(self, receipt: Receipt, folder: str) -> None:
        staged = f"{self._store.new_slot(self._store.staging)}/{RECEIPT}"
        replace_file(staged, encode(receipt), mode=0o666)
        os.rename(staged, f"{folder}/{RECEIPT}")


def _relocate(step: Relocate) -> None:
    os.makedirs(os.path.dirname(step.to), exist_ok=True)
    if swap.same_mount(os.path.dirname(step.path), os.path.dirname(step.to)):
        step.store.move(step.path, step.to)
    else:
        os.rename(step.store.staged_copy(step.path), step.to)
        remove_tree(step.path)


def _trade_places(unmanaged: Unmanaged, to: str) -> None:
    """Put a folder in the store and its link in its place, in one step. Open files stay good."""
    with suppress(FileNotFoundError):
        remove_vacant(to)
    if not unmanaged.needs_link:
        os.rename(unmanaged.path, to)
        return
    target = os.path.relpath(to, unmanaged.agent_folder.path)
    os.symlink(target, to)
    try:
        if swap.exchange(unmanaged.path, to):
            return
    except OSError:
        os.unlink(to)
        raise
    os.unlink(to)
    os.rename(unmanaged.path, to)
    os.symlink(target, unmanaged.path)


def _give_way(unmanaged: Unmanaged, live: str, files: Files) -> str:
    """Put a link to `live` in a folder's place, and say where the folder is parked."""
    store, name = unmanaged.agent_folder.store, os.path.basename(live)
    target = os.path.relpath(live, store.live)
    if name != unmanaged.folder.name:
        _link_if_vacant(target, f"{store.live}/{name}")
        displaced = store.park(unmanaged.path)
        _link_if_vacant(target, f"{store.live}/{name}")  # On a disk that ignores case, it is vacant only now.
    else:
        displaced = store.exchange(unmanaged.path, store.staged_link(name, target))
    if Scanner().scan(displaced).files == files:
        return displaced
    if os.path.islink(unmanaged.path):
        remove_tree(store.exchange(unmanaged.path, displaced))
    else:
        os.rename(displaced, unmanaged.path)
    raise RaceError


def _link_if_vacant(target: str, path: str) -> None:
    with suppress(FileExistsError):
        os.symlink(target, path)
