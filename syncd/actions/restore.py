"""Bringing something back from the trash."""

import os
from contextlib import suppress

from syncd.actions.adopt import undo
from syncd.actions.adopt.declined import decline
from syncd.actions.configure import Settings
from syncd.actions.here import locked_surveys, run_pass
from syncd.base.files import replace_file
from syncd.base.problems import UsageError, did_you_mean
from syncd.config.places import Places
from syncd.projects.project import current_project
from syncd.reconcile.lookup import candidates_named
from syncd.reconcile.passes import Survey
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, home_site
from syncd.skills.files import RECEIPT
from syncd.store import history, receipt, swap
from syncd.store.area import Area
from syncd.store.copying import staged_copy
from syncd.store.folder import read_folder
from syncd.store.history import Change
from syncd.store.scan import Scanner
from syncd.store.trash import Entry, Trash


def trash_entries(places: Places) -> list[Entry]:
    project = current_project(places)
    return [
        entry
        for work in [*([project.work] if project else []), places.work]
        for entry in Trash(work).entries()
    ]


def restore(places: Places, word: str) -> Report:
    """Restore the entry with this id, or the newest with this name. An adoption is undone whole."""
    with locked_surveys(places) as surveys:
        for seen in surveys:
            trash = Trash(seen.site.area.work)
            entries = trash.entries()
            for entry in entries:
                names = (entry.note.name.lower(), entry.note.undo.get("skill"))
                if word == entry.id or word.lower() in names:
                    if entry.note.undo:
                        site, change = _undo_adoption(seen, trash, undo.batch_of(entry, entries))
                    else:
                        site, change = seen.site, put_back(seen, trash, entry)
                    history.record(places.state, [change])
                    report = Report([change])
                    report.add(run_pass(site))
                    return report
    remedy = did_you_mean(
        word, {entry.note.name for entry in trash_entries(places)}, "`syncd restore` lists it."
    )
    raise UsageError("not-in-trash", f"The trash holds nothing called `{word}`.", remedy)


def _undo_adoption(seen: Survey, trash: Trash, batch: list[Entry]) -> tuple[Site, Change]:
    site = seen.site
    decline(site.area.work, [entry.note.origin for entry in batch])
    for entry in batch:
        role = entry.note.undo["role"]
        if role == "moved":
            undo.move_back(site.area, trash, entry)
        elif role == "command":
            undo.return_command(site.area, trash, entry)
        else:
            put_back(seen, trash, entry)
        if "include" in entry.note.undo:
            site = home_site(site.places, Settings(site.places).write(undo.unsubscribing(entry)))
    return site, Change("restore", batch[-1].note.name, path=batch[-1].note.origin)


def put_back(seen: Survey, trash: Trash, entry: Entry) -> Change:
    """Whatever holds the name goes to the trash in its turn."""
    site, name = seen.site, entry.note.name
    place = os.path.dirname(entry.note.origin)
    # By its last two parts too, as the home may have moved since.
    shelves = [one.path for one in seen.found.shelves if one.path.split("/")[-2:] == place.split("/")[-2:]]
    on_shelf = bool(shelves)
    area = site.area.for_copies(place if place in shelves else shelves[0]) if on_shelf else site.area
    to = f"{area.live}/{name}"
    holders = [path for path in (to, f"{area.limited}/{name}") if os.path.lexists(path)]
    _settle_receipt(seen, entry, holders, copy=on_shelf)

    incoming = _park(area, entry.path)
    if to in holders:
        displaced = [area.exchange(to, incoming), *map(area.park, holders[1:])]
    else:
        displaced = [area.park(path) for path in holders]
        os.makedirs(area.live, exist_ok=True)
        os.rename(incoming, to)
    trash.forget(entry)
    for path in displaced:
        if not any(name in shelf.links for shelf in seen.found.shelves if shelf.path == area.live):
            trash.put(path, to, "replaced")
        area.drop(path)
    return Change("restore", name, path=to, project=site.project)


def _park(area: Area, path: str) -> str:
    """From the trash to the area's file system, whole or not at all."""
    can_rename = swap.same_mount(os.path.dirname(path), area.staging)
    return area.park(path if can_rename else staged_copy(area, path))


def _settle_receipt(seen: Survey, entry: Entry, holders: list[str], *, copy: bool) -> None:
    """Without this, the next pass would merge or remove the folder all over again."""
    was = read_folder(entry.path, Scanner(), copy=copy).receipt
    if was is None or os.path.islink(entry.path):
        return
    sources = {one.source.name for one in candidates_named(seen, was.name) if one.source}
    wanted = any(was.name in plan.copies for plan in seen.shelves) if copy else was.source in sources
    now = read_folder(holders[0], Scanner(), copy=copy).receipt if holders else None
    if not wanted:
        with suppress(FileNotFoundError):
            os.unlink(f"{entry.path}/{RECEIPT}")  # It is the person's own from here on.
    elif entry.note.reason == "merge" and now and now.source == was.source:
        replace_file(f"{entry.path}/{RECEIPT}", receipt.encode(now))
