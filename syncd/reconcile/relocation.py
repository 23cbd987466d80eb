"""Planning to bring the work area along after the store or an agent's folder has been moved."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from syncd.config.paths import Paths
from syncd.reconcile.site import Site
from syncd.reconcile.transfers import Relocate
from syncd.store.history import Change
from syncd.store.layout import Store
from syncd.store.ledger import read_ledger
from syncd.util.files import entries, is_within

_KEPT = ("parked", "limited", "trash", "published", "adopted", "store", "bases")
_RECORDS = ("ledger.json", "not-adopted.json")


def former_work_areas(paths: Paths) -> list[str]:
    """The work areas that lie beside where this store used to be."""
    usual = f"{os.path.realpath(os.path.dirname(paths.store_link))}/skills"
    found = []
    for store in {usual, *read_ledger(paths, paths.work).stores}:
        work = f"{os.path.realpath(os.path.dirname(store))}/.syncd"
        has_moved = not os.path.lexists(store) or os.path.realpath(store) == paths.store
        if has_moved and work != paths.work and os.path.isdir(work):
            found.append(work)
    return found


def former_stores(site: Site) -> list[Store]:
    """The site's store as it was with each former work area. Only the home follows a store that was moved."""
    store = site.store
    within = store.work.removeprefix(site.paths.work)  # Another kind's lies inside that of the skills.
    works = [] if site.project else former_work_areas(site.paths)
    return [Store(store.live, work + within, store.kind) for work in works]


def with_left_behind(site: Site) -> Site:
    """Have a site read what former work areas hold where it lies now, for looking without a pass."""
    if formers := former_stores(site):
        site = replace(site, store=Store(site.store.live, site.store.work, site.kind))
        site.store.left_behind = formers
    return site


def plan_relocation(site: Site) -> Iterator[Relocate]:
    """Plan to move what former work areas hold into the present one."""
    store = site.store
    yield from _after_agents(site)
    for former in former_stores(site):
        places = [(store, f"{former.work}/{name}", f"{store.work}/{name}") for name in _KEPT]
        for agent in site.agents:
            area = store.for_copies(agent.real_path)
            places.append((area, former.for_copies(agent.real_path).parked, area.parked))
        steps = [
            Relocate(area, entry.path, f"{new}/{entry.name}")
            for area, old, new in places
            for entry in entries(old)
            if not store.is_link_beside(entry.path)
        ]
        steps += [Relocate(store, f"{former.work}/{name}", f"{store.work}/{name}") for name in _RECORDS]
        yield from (step for step in steps if step.is_possible)


def _after_agents(site: Site) -> Iterator[Relocate]:
    """Plan to move an agent's parked copies after its folder."""
    if not any(entries(f"{area.path}/parked") for area in entries(f"{site.store.work}/copies")):
        return
    present = {agent.id: agent.real_path for agent in site.agents}
    for agent_id, before in read_ledger(site.paths, site.store.work).agent_folders.items():
        if agent_id in present and before not in present.values():
            old, new = site.store.for_copies(before), site.store.for_copies(present[agent_id])
            steps = (Relocate(new, entry.path, f"{new.parked}/{entry.name}") for entry in entries(old.parked))
            yield from (step for step in steps if step.is_possible)


def after_bringing_along(store: Store, changes: list[Change]) -> list[Change]:
    """A dry run's changes, as a pass would report them once everything is in the present work area."""
    for former in store.left_behind:
        limited = {f"{store.limited}/{entry.name}" for entry in entries(former.limited)}
        changes = [
            replace(change, path=store.work + change.path.removeprefix(former.work))
            if is_within(change.path, former.work)
            else change
            for change in changes
            if not (change.action == "move" and change.path in limited)
        ]
    return changes
