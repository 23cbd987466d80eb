"""What a subscriber would meet in a skill repository, found by the steps that an install takes."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from syncd.agents.table import rows
from syncd.config.model import FolderSource, Selection
from syncd.content import power
from syncd.content.files import LINK, SKILL_MD, SUBMODULE, File, Files, is_markdown, join, mode_of
from syncd.content.needs import Reason
from syncd.content.offers import Offer, Others
from syncd.diagnostics import budget
from syncd.diagnostics.facts import FLAWS, Facts, Flaw, dropped_warning, facts_of, frontmatter_remarks
from syncd.diagnostics.loading_rules import MEASURED
from syncd.git.checkout import find_checkout, tracked_files
from syncd.git.tree import Commit, Tree
from syncd.kinds.skill.cataloguing import outlines
from syncd.kinds.skill.contents import OWNERS_FIXES
from syncd.kinds.skill.discovery import Discovery, discover
from syncd.kinds.skill.examine import examine
from syncd.kinds.skill.needs.layout import plugin_root
from syncd.kinds.skill.needs.meeting import with_needs
from syncd.kinds.skill.needs.missing import missing
from syncd.kinds.skill.needs.references import is_searched
from syncd.kinds.skill.powers import invisible_text
from syncd.store.clashes import CONFLICT_MARKER
from syncd.util.files import walk
from syncd.util.problems import Problem, SyncdError, skill_problem
from syncd.util.text import one_line, some

# Not the joiners, which emoji and several scripts need, nor a byte order mark at the start.
_ZERO_WIDTH = re.compile("\u200b|\u2060|\ufeff".encode())
_STRICT = ("dropped", "mended", "dropped-link", "lacks", "missing-file", "conflict-markers", "invisible")


class Unhashed(str):
    """The path of a working tree's file, in place of a blob id that would take reading it."""


class WorkingTree(Commit):
    """A folder as the commit that it would make."""

    def __init__(self, root: str, paths: list[str]) -> None:
        self.root = root
        self.sizes = {}
        files: Files = {}
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):  # Tracked, and deleted since.
                status = os.lstat(f"{root}/{path}")
                # The only folders that git lists are repositories of their own.
                if mode := SUBMODULE if stat.S_ISDIR(status.st_mode) else mode_of(status.st_mode):
                    files[path], self.sizes[path] = File(mode, Unhashed(path)), status.st_size
        Tree.__init__(self, files)

    def stream(self, wanted: list[str]) -> Iterator[tuple[str, Iterator[bytes]]]:
        return ((path, self._chunks(path)) for path in wanted)

    def _chunks(self, path: str) -> Iterator[bytes]:
        if self.files[path].mode == LINK:
            yield os.fsencode(os.readlink(f"{self.root}/{path}"))
        else:
            with open(f"{self.root}/{path}", "rb") as file:
                yield from iter(partial(file.read, 1 << 16), b"")


def working_tree(folder: str) -> tuple[WorkingTree, str]:
    """Read a folder's whole repository, as links may lead anywhere in it. Give its path there too."""
    folder = os.path.realpath(folder)
    if checkout := find_checkout(folder):
        with suppress(SyncdError):  # Git refuses another user's checkout, as is common in CI.
            paths = [path.rstrip("/") for path in tracked_files(checkout.root, untracked_too=True)]
            tree, within = WorkingTree(checkout.root, paths), folder[len(checkout.root) :].strip("/")
            if tree.under(within):  # Else the checkout ignores the folder, which then stands alone.
                return tree, within
    below = walk(folder, lambda path: os.path.basename(path) not in (".git", ".venv", "node_modules"))
    files = [path for path, entry in below if not entry.is_dir(follow_symlinks=False)]
    return WorkingTree(folder, [path for path in files if os.path.basename(path) != ".git"]), ""


def offers_in(tree: Commit, within: str, name: str) -> tuple[Discovery, list[Offer], dict[str, Offer]]:
    """Catalogue the repository `name`. Give what was found, its skills, and by path each with its needs."""
    source = FolderSource(name="", scope="team", root=name, selection=Selection(path=within))
    found = discover(tree, source.selection, name, {})
    offers = examine(tree, outlines(found, source), {}, source.selection)
    met = {offer.path: offer for offer in with_needs(tree, offers, Others(), list, source.selection)}
    return found, offers, met


def check_repository(folder: str, *, strict: bool = False) -> tuple[int, list[Problem]]:
    """Check a skill repository. Give the number of skills that it offers, and the problems."""
    tree, within = working_tree(folder)
    found, offers, met = offers_in(tree, within, os.path.basename(tree.root))
    problems = list(_of_discovery(tree, found, strict=strict))
    if not offers:
        message = f"Found no skills in {os.path.abspath(folder)}."
        remedy = "A skill is a folder with a file named SKILL.md, outside `tests`, `examples` and the like."
        problems.append(Problem("no-skills", message, remedy, "error"))
    winners: dict[str, Offer] = {}
    sizes = {}
    for offer in offers:
        if offer.fault:
            message = f"{offer.name} ({_place(offer)}) is invalid: {offer.fault}."
            problems.append(
                Problem("invalid", message, "Correct it; it cannot be installed.", "error", offer.name)
            )
        elif (winner := winners.setdefault(offer.name, offer)) is not offer:
            problems.append(_repeated(tree, winner, offer))
        else:
            written, installed = _facts(tree, offer)
            problems += [*_of_skill(offer, written, installed), *_of_needs(tree, met[offer.path])]
            problems += [*_of_text(tree, offer), *_misspelled(tree, offer)]
            problems += frontmatter_remarks(offer.name, written, budget.LONGEST_SUMMARY)
            if not installed.human_flags:
                sizes[offer.name] = budget.entry_size(offer.name, installed.summary)
    if strict:
        problems = [
            replace(problem, level="error") if problem.code in _STRICT else problem for problem in problems
        ]
    remedy = "Shorten the largest descriptions, or have people subscribe to a part with --skill or --plugin."
    return len(offers), problems + budget.overflow(sizes, None, remedy)


def _of_discovery(tree: WorkingTree, found: Discovery, *, strict: bool) -> Iterator[Problem]:
    for problem in found.problems:
        is_broken = problem.code == "bad-manifest"
        yield replace(problem, remedy="Correct the JSON.", level="error") if is_broken else problem
    for skipped in found.skipped:
        if skipped.option == "--plugin" and any(each.code == "plugin-elsewhere" for each in found.problems):
            continue  # That note names them all.
        message = f"Subscribers do not get {skipped}."
        # Submodules and other repositories' plugins hold no skill that is written here.
        if strict and tree.is_folder(skipped.path):
            remedy = "Move it, or give `doctor` only the folder that subscribers use."
            yield Problem("passed-over", message, remedy, "error")
        else:
            yield Problem("passed-over", message, "", "note")


def _place(offer: Offer) -> str:
    return offer.path or "."


def _repeated(tree: WorkingTree, winner: Offer, loser: Offer) -> Problem:
    def content(offer: Offer) -> dict[str, bytes]:
        blobs = {path: file.blob for path, file in offer.files.items()}
        return {path: offer.rewritten.get(blob) or tree.read_blob(blob) for path, blob in blobs.items()}

    is_same = winner.files.keys() == loser.files.keys() and content(winner) == content(loser)
    message = f"{_place(loser)} is never installed, as {_place(winner)} is also called {loser.name}."
    if is_same:
        message += " The two are the same."
    return Problem(
        "duplicate-name", message, "Rename or remove one.", "note" if is_same else "error", loser.name
    )


def _facts(tree: WorkingTree, offer: Offer) -> tuple[Facts, Facts]:
    """Read a skill's SKILL.md as written, and as syncd would install it."""
    installed = offer.files[SKILL_MD]
    written = facts_of(tree.read_blob((offer.originals.get(SKILL_MD) or installed).blob))
    adapted = offer.rewritten.get(installed.blob)
    return written, facts_of(adapted) if adapted else written


def _of_skill(offer: Offer, written: Facts, installed: Facts) -> Iterator[Problem]:
    name = offer.name
    for note in offer.notes:
        if note.code == "submodule":  # An install fetches those.
            continue
        # Their remedies speak to a subscriber, and here the owner is listening.
        remedy = f"If that matters, {OWNERS_FIXES[note.code]}." if note.code in OWNERS_FIXES else note.remedy
        yield skill_problem(note.code, f"In <skill>, {note.message}", remedy, "warning", name)
    remaining = _droppers(installed, name)
    for flaw, agents in remaining.items():
        yield dropped_warning(name, _place(offer), flaw, agents)
    for flaw, agents in _droppers(written, name).items():
        if flaw not in remaining:
            cause, remedy = FLAWS[flaw]
            message = (
                f"syncd mends {name} ({_place(offer)}) as it installs it. "
                f"Installed another way, it is dropped by {some(agents, 7)}, as {cause}."
            )
            yield Problem("mended", message, remedy, skill=name)
    if powers := power.summary(offer.powers):
        message = f"<skill> can act without asking, through: {powers}."
        remedy = "Each subscriber has to approve an update that adds to these."
        yield skill_problem("powers", message, remedy, "note", name)


def _of_text(tree: WorkingTree, offer: Offer) -> Iterator[Problem]:
    marked, hidden = [], []
    for path, file in offer.committed.items():
        if isinstance(file.blob, Unhashed) and b"\0" not in (data := tree.read_blob(file.blob)):
            marked += [path] if CONFLICT_MARKER.search(data) else []
            hidden += [path] if invisible_text([data]) or _ZERO_WIDTH.search(data, 1) else []
    if marked:
        message = f"<skill> has conflict markers in {one_line(some(marked))}."
        remedy = "Finish the merge. If they are an example, indent them."
        yield skill_problem("conflict-markers", message, remedy, "warning", offer.name)
    if hidden:
        message = f"<skill> has invisible Unicode in {one_line(some(hidden))}."
        remedy = "Remove it: a model reads it, and a reviewer does not see it."
        yield skill_problem("invisible", message, remedy, "warning", offer.name)


def _misspelled(tree: WorkingTree, offer: Offer) -> Iterator[Problem]:
    if (marker := tree.marker_of(offer.path)) and marker != join(offer.path, SKILL_MD):
        message = f"syncd renames {one_line(marker)} as it installs it, since agents look for {SKILL_MD}."
        yield Problem("mended", message, f"Rename it to {SKILL_MD}.", skill=offer.name)


def _of_needs(tree: WorkingTree, offer: Offer) -> Iterator[Problem]:
    name, plugin = offer.name, plugin_root(tree, offer.path)
    for lack in (lack for lack in offer.needs.lacks if lack.reason is not Reason.LFS):  # That has a note.
        message = f"Once installed, {name} lacks {one_line(lack.path)}: {lack.reason}."
        yield Problem("lacks", message, "Move it into the skill's folder.", skill=name)
    absent_by_file: dict[str, Iterable[str]] = {}
    for path, file in offer.own_files.items():
        if is_markdown(path) and is_searched(path, file.mode):
            origin = join(offer.path, path)
            absent = missing(
                origin,
                tree.read_blob(file.blob),
                skill=offer.path,
                plugin=plugin,
                exists=lambda named: tree.follow(named) is not None,
            )
            if absent:
                absent_by_file[path] = absent
    if absent_by_file:
        listed = some(dict.fromkeys(named for absent in absent_by_file.values() for named in absent))
        message = one_line(
            f"<skill> names files that exist nowhere: {listed}. See its {some(absent_by_file)}."
        )
        yield skill_problem("missing-file", message, "Add them, or correct the paths.", "warning", name)


def _droppers(facts: Facts, name: str) -> dict[Flaw, list[str]]:
    found: dict[Flaw, list[str]] = {}
    for agent_id, rules in MEASURED.items():
        for flaw in rules.reasons_to_drop(facts, name):
            found.setdefault(flaw, []).append(rows()[agent_id].name)
    return found
