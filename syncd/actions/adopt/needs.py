"""A skill moves to the store with the folders beside it that it needs, or stays where it works."""

import os
from collections.abc import Callable, Iterator
from functools import cache

from syncd.reconcile.plan import Plan
from syncd.reconcile.transfers import MoveIn, Unmanaged
from syncd.util.problems import Problem
from syncd.util.text import one_line


class _MustStayError(Exception):
    """Its text completes "It stays where it is, as ..."."""


def with_needs(
    plan: Plan, choices: list[MoveIn], choice_for: Callable[[Unmanaged], MoveIn | None]
) -> tuple[list[MoveIn], list[Problem]]:
    """The choices that break nothing, each after its needs. `choice_for` says how another folder would go."""
    paths_out_of = cache(plan.site.kind.paths_out_of or (lambda _: set[str]()))
    settled = {path: choice for choice in choices for path in _leaving(choice)}
    taken: dict[str, MoveIn] = {}
    problems = []

    def bring(choice: MoveIn, group: dict[str, MoveIn]) -> None:
        if other := group.get(choice.key) or taken.get(choice.key):
            if not _leaving(choice) <= _leaving(other):
                raise _MustStayError(f"another agent's {choice.name} takes that name in the store")
            return
        group[choice.key] = choice
        for tied, why in _tied_to(choice.mover, plan.site.store.live, paths_out_of) if choice.mover else ():
            its_choice = settled.get(tied.path) or choice_for(tied)
            if its_choice is None or tied.path not in _leaving(its_choice):
                raise _MustStayError(f"{why} {tied.path}, which cannot move")
            bring(its_choice, group)

    for choice in choices:
        group: dict[str, MoveIn] = {}
        try:
            bring(choice, group)
        except _MustStayError as error:
            path = choice.mover.path if choice.mover else choice.name
            message = f"{path} stays where it is, as {one_line(str(error))}."
            remedy = "It works as before. To share it, put what it needs inside its folder."
            problems.append(Problem("not-adopted", message, remedy, skill=choice.key))
        else:
            taken |= dict(reversed(group.items()))
    return list(taken.values()), problems


def _leaving(choice: MoveIn) -> set[str]:
    return {
        unmanaged.path for unmanaged in (choice.mover, *(copy for copy, _ in choice.duplicates)) if unmanaged
    }


def _tied_to(
    mover: Unmanaged, store: str, paths_out_of: Callable[[str], set[str]]
) -> Iterator[tuple[Unmanaged, str]]:
    """The folders that have to move with one, each with the reason."""
    agent_folder = mover.agent_folder
    for named in sorted(paths_out_of(mover.path)):
        name = named.split("/")[1]
        way = named if name == ".." else f"../{name}"  # A script may make the rest of the path.
        now, then = (
            os.path.normpath(f"{place}/{mover.folder.name}/{way}") for place in (agent_folder.path, store)
        )
        is_copy = any(copy.path == now for copy in agent_folder.copies)
        is_reached_still = now == mover.path or os.path.realpath(now) == os.path.realpath(then)
        if not os.path.exists(now) or is_copy or is_reached_still:
            continue
        if name not in agent_folder.others:
            raise _MustStayError(f"it needs {now}, which cannot move")
        yield Unmanaged(agent_folder, agent_folder.others[name]), "it needs"
    if not mover.needs_link:  # Its old path ends.
        for other in agent_folder.others.values():
            names = {named.split("/")[1] for named in paths_out_of(other.path)} if other.is_skill else set()
            if mover.folder.name in names and not os.path.islink(other.path):
                yield Unmanaged(agent_folder, other), "it is needed by"
