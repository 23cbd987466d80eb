"""Which of the agents' own folders move to the store, which give way to what is there, and which stay."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from msgspec.structs import replace

from syncd.content import limits
from syncd.content.files import LINK, SKILL_MD, Files, NoBlob, parents
from syncd.content.naming import key_for
from syncd.git.checkout import find_checkout, tracked_files
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan
from syncd.reconcile.rank import key_of
from syncd.reconcile.transfers import MoveIn, Unmanaged, is_placeholder
from syncd.store.folder import Folder
from syncd.store.scan import Scanner
from syncd.util.files import is_real_folder, is_within, read_bytes
from syncd.util.problems import Problem, SyncdError, UsageError
from syncd.util.text import one_line, some

STORE = "store"  # What `--keep` calls the version that is in the store.


def find_unmanaged(plan: Plan) -> dict[str, list[Unmanaged]]:
    """Find the person's real folders in agents' places, by name. Some may be no skills, or none yet."""
    sources = [os.path.realpath(source.root) for source in plan.site.config.folder_sources.values()]
    # A link in the store may lead to an agent's folder, which is then the store's own.
    linked = {os.path.realpath(folder.path) for folder in plan.found.folders if os.path.islink(folder.path)}
    unmanaged_folders: dict[str, list[Unmanaged]] = {}
    for agent_folder in plan.found.agent_folders:
        if all(agent.excluded for agent in agent_folder.agents):
            continue
        for folder in agent_folder.others.values():
            path = folder.path
            in_use = path in linked or any(is_within(path, root) or is_within(root, path) for root in sources)
            if is_real_folder(path) and not in_use:
                unmanaged_folders.setdefault(key_for(folder.name), []).append(Unmanaged(agent_folder, folder))
    return unmanaged_folders


def choose(
    plan: Plan, unmanaged_folders: dict[str, list[Unmanaged]], keep: str = "", *, named: bool = False
) -> tuple[list[MoveIn], list[Problem]]:
    """Choose the moves that break nothing, each after those of the folders that it needs.

    `keep` settles copies that differ: an agent's id, or `STORE`.
    """
    choices, problems = _choose_alone(plan, unmanaged_folders, keep, named=named)
    if not any(choice.mover for choice in choices):
        return choices, problems
    everything = find_unmanaged(plan)
    paths_out_of = cache(plan.site.kind.paths_out_of or (lambda _: set[str]()))
    settled = {path: choice for choice in choices for path in _leaving(choice)}
    taken: dict[str, MoveIn] = {}

    def bring(choice: MoveIn, group: dict[str, MoveIn]) -> None:
        if other := group.get(choice.key) or taken.get(choice.key):
            if not _leaving(choice) <= _leaving(other):
                raise _MustStayError(f"another agent's {choice.name} takes that name in the store")
            group.setdefault(other.key, other)
            return
        group[choice.key] = choice
        for tied, why in _tied_to(choice.mover, plan.site.store.live, paths_out_of) if choice.mover else ():
            its_choice = settled.get(tied.path) or _choose_needed(plan, everything, tied, named=named)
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
            if len(group) > 1:
                taken |= _tied_together(taken, group)
    return list(taken.values()), problems


def _tied_together(taken: dict[str, MoveIn], group: dict[str, MoveIn]) -> dict[str, MoveIn]:
    """Tie a group's moves, and all that any of them was tied to before, to one key."""
    earlier = {move.tied_to for move in group.values() if move.tied_to}
    one = min(earlier or group)
    moving = [move for move in taken.values() if move.key in group or move.tied_to in earlier]
    return {move.key: replace(move, tied_to=one) for move in moving if move.tied_to != one}


class _MustStayError(Exception):
    """Why a folder cannot move. Its text completes "It stays where it is, as ..."."""


def _leaving(choice: MoveIn) -> set[str]:
    """The folders that a move takes from their agents."""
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


def _choose_needed(
    plan: Plan, everything: dict[str, list[Unmanaged]], needed: Unmanaged, *, named: bool
) -> MoveIn | None:
    """How a folder would move that was not asked for, but that another needs."""
    key = key_for(needed.folder.name)
    if needed.path not in (other.path for other in everything.get(key, [])):
        return None
    if needed.folder.is_skill:
        group = [needed, *(other for other in everything[key] if other.path != needed.path)]
    else:
        group = [replace(needed, folder=replace(needed.folder, is_companion=True))]
    return next(iter(_choose_alone(plan, {key: group}, "", named=named)[0]), None)


def _choose_alone(
    plan: Plan, unmanaged_folders: dict[str, list[Unmanaged]], keep: str, *, named: bool
) -> tuple[list[MoveIn], list[Problem]]:
    """Choose for each name, whatever its folders need."""
    holders = {
        key_of(skill): skill
        for skill in reversed(plan.store.candidates)
        if skill.is_live and skill.folder and not _is_left_by_a_crash(plan, skill.folder)
    }
    choices, problems = [], []
    obstacles = Obstacles(plan, named=named)
    for key, group in unmanaged_folders.items():
        skills = [copy for copy in group if copy.folder.is_skill or copy.folder.is_companion]
        if not skills:
            continue
        if obstacle := obstacles.of(key, skills):
            problems.append(obstacle)
            continue
        copies = [(unmanaged, Scanner().scan(unmanaged.path).files) for unmanaged in skills]
        holder = holders.get(key)
        choice = _as_told(key, holder, copies, keep) if keep else _by_content(key, holder, copies)
        if choice.mover or choice.duplicates:
            choices.append(choice)
        if bool(choice.mover) + len(choice.duplicates) < len(copies):
            settled = {unmanaged.path for unmanaged, _ in choice.duplicates}
            problems.append(_differing(key, holder, [copy for copy in skills if copy.path not in settled]))
    return choices, problems


def _is_left_by_a_crash(plan: Plan, folder: Folder) -> bool:
    return not folder.is_skill and any(
        is_placeholder(folder.path, place.path) for place in plan.found.agent_folders
    )


def _by_content(key: str, holder: Candidate | None, copies: list[tuple[Unmanaged, Files]]) -> MoveIn:
    """Choose only what loses nothing: a copy gives way to an equal one."""
    if holder and holder.folder:
        versions = _versions_of(holder.folder)
        duplicates = [(unmanaged, files) for unmanaged, files in copies if files in versions]
        return MoveIn(key, holder.name, holder.folder.path, None, duplicates)
    if all(files == copies[0][1] for _, files in copies):
        return MoveIn(key, copies[0][0].folder.name, "", copies[0][0], copies[1:])
    return MoveIn(key, key, "", None, [])


def _versions_of(folder: Folder) -> list[Files]:
    """What it holds, and what it was made from: a copy of either adds nothing."""
    if folder.receipt is None or folder.link:
        return [Scanner().scan(folder.path).files]
    held = Scanner().scan(folder.path).files if folder.carried else folder.files
    committed = folder.receipt.committed
    own = {path: file for path, file in committed.items() if path not in folder.receipt.copies}
    return [held, folder.receipt.files, own]


def _as_told(key: str, holder: Candidate | None, copies: list[tuple[Unmanaged, Files]], keep: str) -> MoveIn:
    held = holder.folder.path if holder and holder.folder else ""
    if keep == STORE and holder and holder.folder and holder.folder.is_skill:
        return MoveIn(key, holder.name, held, None, copies)
    mover = next((unmanaged for unmanaged, _ in copies if keep in unmanaged.agent_ids), None)
    if mover is None:
        places = [unmanaged.agent_ids[0] for unmanaged, _ in copies] + ([STORE] if held else [])
        raise UsageError("no-copy", f"`{keep}` has no copy of {key}.", f"Keep one of: {some(places, 20)}.")
    if holder and holder.scope == "managed":
        message = f"{key} comes from the managed {holder.owner}, which outranks your own."
        raise UsageError("managed", message, f"Rename your copy, or give it up with `--keep {STORE}`.")
    return MoveIn(key, mover.folder.name, held, mover, [copy for copy in copies if copy[0] is not mover])


def _differing(key: str, holder: Candidate | None, unmanaged_folders: list[Unmanaged]) -> Problem:
    paths = [unmanaged.path for unmanaged in unmanaged_folders]
    places = [unmanaged.agent_ids[0] for unmanaged in unmanaged_folders]
    if holder and holder.folder:
        paths.append(holder.folder.path)
        places = [STORE] if holder.scope == "managed" else [*places, STORE]
    command = f"syncd adopt {shlex.quote(key)} --keep {places[0]}"
    others = f" (or {', '.join(places[1:])})" if places[1:] else ""
    message = f"The copies of {key} differ, so each stays where it is: {some(paths)}."
    remedy = f"Choose with `{command}`{others}; the rest go to the trash. Or rename one to keep both."
    return Problem("copies-differ", message, remedy, skill=key)


Obstacle = tuple[str, str]  # The cause, and the remedy.


def tracked_names(folder: str) -> set[str]:
    """The entries that git tracks, or tracks something in. Many keep an agent's folder in their dotfiles."""
    with suppress(SyncdError):
        if find_checkout(folder):
            return {file.partition("/")[0] for file in tracked_files(folder)}
    return set()


class Obstacles:
    """Why a folder has to stay with its agent: a move would lose a part of it, or break something else."""

    def __init__(self, plan: Plan, *, named: bool) -> None:
        self._plan = plan
        self._named = named
        self._tracked = cache(tracked_names)

    def of(self, key: str, copies: list[Unmanaged]) -> Problem | None:
        """The first reason why one of a name's folders stays."""
        for copy in copies:
            if found := self._of_settings(key, copy) or self._of_files(copy.path) or self._of_place(copy):
                cause, remedy = found
                message = f"{copy.path} stays where it is, as {cause}."
                return Problem("not-adopted", message, remedy, skill=key)
        return None

    def _of_settings(self, key: str, copy: Unmanaged) -> Obstacle | None:
        config, word, agents = self._plan.site.config, shlex.quote(key), copy.agent_folder.agents
        if any(config.is_disabled(key) or config.is_disabled(key, agent.id) for agent in agents):
            return "the name is switched off", f"Run `syncd enable {word}` first."
        if not self._named and os.path.basename(copy.path) in self._tracked(os.path.dirname(copy.path)):
            return "a git repository tracks it", f"`syncd adopt {word}` moves it all the same."
        return None

    def _of_files(self, folder: str) -> Obstacle | None:
        moved = f"{self._plan.site.store.live}/{os.path.basename(folder)}"
        for path, file in Scanner().scan(folder).files.items():
            if file.blob == NoBlob.UNREADABLE:
                return f"{path} in it cannot be read", "Correct its permissions."
            if file.mode == LINK and _would_break(folder, moved, path):
                return f"moving it would break its link {path}", "Make that link absolute, or a file."
        return None

    def _of_place(self, copy: Unmanaged) -> Obstacle | None:
        """What still uses its old path. That ends if its agent reads the store, and so keeps no link."""
        folder, agents = copy.path, copy.agent_folder.agents
        if any(agent.mode != "native" for agent in agents):
            return None
        if link := self._links_into.get(folder):
            return f"{link} leads into it", "Remove that link first."
        old = "/".join([*agents[0].path.split("/")[-2:], os.path.basename(folder), ""])
        skill_md = f"{folder}/{SKILL_MD}"
        if os.path.isfile(skill_md) and os.fsencode(old) in read_bytes(skill_md, limits.SKILL_MD_BYTES):
            return f"its SKILL.md names its present place, {old}", "Make those paths relative to the skill."
        return None

    @cached_property
    def _links_into(self) -> dict[str, str]:
        """By folder: a link among the agents' skills that leads to it, or below it."""
        entries = (other.path for other in self._plan.found.others)
        targets = {link: os.path.realpath(link) for link in entries if os.path.islink(link)}
        return {folder: link for link, real in targets.items() for folder in (real, *parents(real))}


def _would_break(folder: str, moved: str, link: str) -> bool:
    target = os.path.join(os.path.dirname(link), os.readlink(f"{folder}/{link}"))
    before, after = (os.path.normpath(os.path.join(root, target)) for root in (folder, moved))
    leads_elsewhere = not is_within(before, folder) and os.path.realpath(before) != os.path.realpath(after)
    return leads_elsewhere and os.path.exists(before)
