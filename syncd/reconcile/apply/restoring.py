"""Bringing an entry back from the trash, which may undo a part of an adoption."""

import os
import shutil

from syncd.content.files import RECEIPT
from syncd.content.receipt_comment import with_receipt
from syncd.reconcile.transfers import PutBack, is_placeholder
from syncd.store import receipt, swap
from syncd.store.carrying import carry_back
from syncd.store.folder import is_own_skill, read_folder
from syncd.store.layout import Store, as_spelled
from syncd.store.loose import read_loose
from syncd.store.scan import Scanner
from syncd.store.trash import Entry, Trash
from syncd.util.files import is_real_folder, read_bytes, replace_file
from syncd.util.problems import SyncdError


def put_back(store: Store, step: PutBack) -> None:
    match step.entry.note.undo.role:
        case "moved":
            _move_back(store, step.trash, step.entry)
        case "command":
            _return_command(store, step.trash, step.entry)
        case "file":
            _return_file(step)
        case _:
            _return_folder(step)


def _return_folder(step: PutBack) -> None:
    store, entry = step.store, step.entry
    to, limited = f"{store.live}/{entry.note.name}", f"{store.limited}/{entry.note.name}"
    holders = [as_spelled(path) for path in (to, limited) if os.path.lexists(path)]
    _settle_receipt(step, holders)
    can_rename = swap.same_mount(os.path.dirname(entry.path), store.staging)
    os.makedirs(store.live, exist_ok=True)
    incoming = store.park(entry.path if can_rename else store.staged_copy(entry.path))
    displaced = store.put_in_place(incoming, to, holders)
    step.trash.forget(entry)
    for path in displaced.values():
        name = os.path.basename(path)
        if entry.note.reason in ("merge", "interrupted"):
            carry_back(store, path, to)
        if name not in step.links:
            step.trash.put(path, f"{store.live}/{name}", "replaced")
        store.drop(path)


def _return_file(step: PutBack) -> None:
    """Bring a file back from the trash, as an edit of the present version or else as the person's own."""
    store, entry = step.store, step.entry
    to, data = entry.note.origin, read_bytes(entry.path)
    was, now = read_loose(entry.path), read_loose(to)
    if was:
        data, current = was.content, now or was
        if step.keeps_receipt:
            data = with_receipt(data, current.origin, current.written)
    staged = f"{store.new_slot(store.staging)}/{entry.note.name}"
    replace_file(staged, data, mode=0o666)
    os.makedirs(store.live, exist_ok=True)
    for path in store.put_in_place(staged, to, [to] if os.path.lexists(to) else []).values():
        if not (displaced := read_loose(path)) or displaced.is_edited:
            step.trash.put(path, to, "replaced", undo=entry.note.undo)
        store.drop(path)
    step.trash.forget(entry)


def _settle_receipt(step: PutBack, holders: list[str]) -> None:
    """Correct the entry's receipt, or the pass would merge or remove the folder all over again."""
    entry, is_copy = step.entry, step.store.is_an_agents
    was = read_folder(entry.path, Scanner(), copy=is_copy).receipt
    if was is None or os.path.islink(entry.path):
        return
    now = read_folder(holders[0], Scanner(), copy=is_copy).receipt if holders else None
    if not step.keeps_receipt:
        os.unlink(f"{entry.path}/{RECEIPT}")
    elif entry.note.reason == "merge" and now and now.source == was.source:
        replace_file(f"{entry.path}/{RECEIPT}", receipt.encode(now))


def _move_back(store: Store, trash: Trash, entry: Entry) -> None:
    """Return the store's folder, with any later edits, to the agent that had it."""
    origin, live = entry.note.origin, f"{store.live}/{entry.note.undo.skill}"
    area = store.for_copies(os.path.dirname(origin))
    folder = read_folder(live, Scanner())
    is_copy = read_folder(origin, Scanner(), copy=True).receipt is not None
    never_left = is_real_folder(origin) and not is_copy
    if (folder.is_skill or is_real_folder(live)) and not folder.receipt and not never_left:
        os.makedirs(area.live, exist_ok=True)
        if is_copy:
            area.park(origin)  # The pass clears it away, keeping any edits.
        if swap.same_mount(live, area.live):
            _take_place(live, origin)
        else:
            _take_place(area.staged_copy(live), origin)
            trash.put(live, live, "replaced")
    elif never_left and is_placeholder(live, area.live):
        os.unlink(live)
    elif not never_left:
        message = f"{live} is gone or is no longer your own, so it cannot return to {area.live}."
        raise SyncdError("not-restored", message, "`syncd restore` lists what the trash has of it.")
    trash.forget(entry)


def _take_place(folder: str, origin: str) -> None:
    if os.path.islink(origin) and as_spelled(origin) == origin and swap.exchange(origin, folder):
        os.unlink(folder)
        return
    if os.path.islink(origin):
        os.unlink(origin)
    os.rename(folder, origin)


def _return_command(store: Store, trash: Trash, entry: Entry) -> None:
    origin, live = entry.note.origin, f"{store.live}/{entry.note.undo.skill}"
    if os.path.lexists(origin):
        message = f"There is a new {origin}, which the old one would replace."
        raise SyncdError("not-restored", message, "Rename that file, then restore again.")
    os.makedirs(os.path.dirname(origin), exist_ok=True)
    shutil.move(entry.path, origin)
    trash.forget(entry)
    if is_own_skill(live):
        trash.put(live, live, "replaced")
