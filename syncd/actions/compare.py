"""Showing a person's edit, the two sides of a conflict, a held update, or what a source would bring."""

from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.configure import find_source
from syncd.actions.settle import clashes_in, has_edits, is_held, note_as_shown
from syncd.config.model import GitSource
from syncd.config.paths import Paths
from syncd.content.files import LINK, REGULAR, File, Files, NoBlob, blob_id, differing
from syncd.content.ignoring import Ignoring
from syncd.content.offers import Offer
from syncd.content.power import CODE_KINDS, Power, PowerKind
from syncd.content.secrets import key_lines
from syncd.git.history import UpstreamCommit, commits_touching
from syncd.git.mirror import Mirror
from syncd.kinds.skill.powers import runs_commands
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.chronicle import paths_of
from syncd.reconcile.holds import Given, is_installed
from syncd.reconcile.plan import PassOptions, Plan, make_plan
from syncd.reconcile.plan_store import for_its_place, offered_version
from syncd.reconcile.steps import Remove
from syncd.sources.fetch import fetch_one
from syncd.store.clashes import Clash
from syncd.store.folder import Folder
from syncd.store.patches import FilePatch, Sides, code_first, patches
from syncd.store.state import is_private
from syncd.store.version import Version, read_base
from syncd.util.problems import Problem, SyncdError
from syncd.workspace import find_named, plans_here

_CONTEXT = 3
_UPDATE_TITLES = {"held": "The held update", "conflict": "Upstream's change", "pending": "The update"}


class Section(Struct, frozen=True):
    title: str
    files: list[FilePatch] = []  # Code first.

    @property
    def patch(self) -> str:
        return "".join(file.text() for file in self.files)


class ShownClash(Struct, frozen=True):
    title: str
    lines: list[str]


class Comparison(Struct, frozen=True):
    name: str
    state: str
    source: str = ""
    project: str = ""
    powers: list[str] = []  # The new ones.
    run_by: list[str] = []  # The grants that run its changed code.
    commits: list[UpstreamCommit] = []
    update: Section | None = None
    is_removal: bool = False
    clashes: list[ShownClash] = []
    edits: list[Section] = []

    @property
    def sections(self) -> list[Section]:
        return [self.update, *self.edits] if self.update else self.edits


def compare(paths: Paths, word: str, *, note: bool = True) -> Comparison:
    """Compare a skill's versions. With `note`, a held update counts as shown, for `approve`."""
    named = find_named(plans_here(paths), word)
    plan, candidate = max(named, key=lambda pair: (is_held(pair[1]), has_edits(*pair)))
    if note and is_held(candidate):
        note_as_shown(plan.site, candidate)
    return _compared(plan, candidate)


def awaiting(paths: Paths) -> list[Comparison]:
    """Compare every skill that is held or in conflict. The holds count as shown."""
    return _awaiting(plans_here(paths))


def of_source(paths: Paths, word: str) -> tuple[list[Comparison], list[Problem]]:
    """What awaits a decision in a source, and what else its ref would bring now."""
    plans = plans_here(paths)
    site = next((plan for plan in reversed(plans) if word in plan.site.config.sources), plans[0]).site
    source = find_source(site.config, word)
    found = _awaiting(plans, source.name)
    if not isinstance(source, GitSource):
        return found, []
    source = replace(source, pin="")
    try:
        commit = fetch_one(paths, source, site.config.timeout, dry_run=True)
    except SyncdError as error:
        if not found:
            raise
        return found, [replace(error.problem, level="warning")]  # Deciding needs no network.
    shown = {each.name for each in found if each.project == site.project}
    for plan in (plan for plan in plans if plan.site.project == site.project):
        config = replace(plan.site.config, sources=plan.site.config.sources | {source.name: source})
        options = PassOptions({source.name: commit}, given=Given(welcome=plan.welcome))
        newer = make_plan(replace(plan.site, config=config), options)
        known = {each.identity: each.offer for each in plan.store.candidates if each.name in shown}
        found += _to_come(newer, source, known)
    return found, []


def _awaiting(plans: list[Plan], source: str | None = None) -> list[Comparison]:
    found = []
    for plan in reversed(plans):
        for candidate in plan.store.candidates:
            if source not in (None, candidate.identity[0]):
                continue
            if is_held(candidate):
                note_as_shown(plan.site, candidate)
            if is_held(candidate) or (candidate.is_live and clashes_in(plan, candidate.name)):
                found.append(_compared(plan, candidate))
    return found


def _to_come(
    plan: Plan, source: GitSource, shown: Mapping[tuple[str, str], Offer | None]
) -> Iterator[Comparison]:
    """The updates in a plan, other than those that are shown as they are for a decision."""
    for candidate in plan.store.candidates:
        offer, folder = candidate.offer, candidate.folder
        if candidate.source is not source or candidate.state in ("disabled", "shadowed", "invalid"):
            continue
        if candidate.identity in shown:
            known = shown[candidate.identity]
            if (known and known.files) == (offer and offer.files):
                continue
        if not (offer and folder and is_installed(offer, folder)):
            yield _with_upstream(plan, candidate, "pending")
    for step in plan.store.steps:
        if isinstance(step, Remove) and step.change.source == source.name and step.is_reported:
            update = Section("The update removes this skill")
            yield Comparison(
                step.change.skill, "pending", source.name, plan.site.project, update=update, is_removal=True
            )


def _compared(plan: Plan, candidate: Candidate) -> Comparison:
    """Show both sides of a skill: any update that waits, the person's edits, and where the two clash."""
    folder, edits = candidate.folder, []
    if folder and folder.edits:
        edits.append(Section("Your edit", _since_install(plan.site.paths.cache, folder, _as_found(folder))))
    return replace(
        _with_upstream(plan, candidate, candidate.state),
        clashes=[_shown(clash, folder) for clash in clashes_in(plan, candidate.name)],
        edits=edits + _of_copies(plan, candidate) + _of_files(plan, candidate),
    )


def _with_upstream(plan: Plan, candidate: Candidate, state: str) -> Comparison:
    """Show upstream's side of a skill. It has an update only in the states that have a title for one."""
    site, folder, source = plan.site, candidate.folder, candidate.source
    update, commits, title = None, [], _UPDATE_TITLES.get(state)
    if candidate.removal_held:
        update = Section(f"{title or 'The held update'} removes this skill")
    elif title and source:
        git_dir = Mirror(site.paths.cache, source.repository).path
        offered = for_its_place(site, candidate, offered_version(site, candidate, git_dir))
        was = folder.receipt if folder else None
        files = _since_install(site.paths.cache, folder, offered)
        update = Section(f"{title} ({candidate.commit[:10]})", files)
        where = paths_of(site.kind, was, offered.receipt)
        [commits] = commits_touching(git_dir, was.commit if was else "", candidate.commit, [where])
    gained = [power for power in candidate.gained if power.kind != PowerKind.UPDATE]
    return Comparison(
        name=candidate.name,
        state=state,
        source=candidate.identity[0],
        project=site.project,
        powers=[str(power) for power in sorted(gained, key=lambda power: power.kind in CODE_KINDS)],
        run_by=_run_by(candidate, gained),
        commits=commits,
        update=update,
        is_removal=candidate.removal_held,
    )


def _run_by(candidate: Candidate, gained: list[Power]) -> list[str]:
    """The grants that make changed files runnable, other than those listed as new."""
    if not candidate.offer or all(power.kind != PowerKind.RUNNABLE for power in gained):
        return []
    if grants := sorted(filter(runs_commands, candidate.offer.powers)):
        return [str(grant) for grant in grants if grant not in gained]
    return [] if any(power.kind == PowerKind.CALLER for power in gained) else ["a grant of your own"]


def _shown(clash: Clash, folder: Folder | None) -> ShownClash:
    """The hunks that clash, with a few lines around them."""
    title = f"Clash in {clash.path}"
    if folder and is_private(folder.path, clash.path):
        return ShownClash(title, ["(not shown: it is a private file)"])
    if clash.marked is None:
        cause = "it cannot be merged line by line" if clash.theirs else "upstream has no such file now"
        return ShownClash(title, [f"({cause})"])
    lines = _without_keys(clash.marked, b"").decode(errors="replace").replace("\r\n", "\n").split("\n")
    shown, start = set[int](), 0
    for number, line in enumerate(lines):
        if line.startswith("<<<<<<< "):
            start = number
        elif line.startswith(">>>>>>> "):
            shown.update(range(max(start - _CONTEXT, 0), min(number + _CONTEXT + 1, len(lines) - 1)))
    hunks = []
    for number in sorted(shown):
        hunks += [lines[number]] if number - 1 in shown else [f"@@ line {number + 1} @@", lines[number]]
    return ShownClash(title, hunks or ["(the two merge into frontmatter that agents cannot read)"])


def _of_copies(plan: Plan, candidate: Candidate) -> list[Section]:
    """Show how agents' edited copies differ from the store."""
    sections = []
    for served in plan.agent_folders:
        for copy in served.agent_folder.copies:
            if copy.name == candidate.name and copy.edits and candidate.folder:
                given = _as_found(copy).receipt.files  # State stays in the store, and the copy links to it.
                files = given | {
                    path: file
                    for path, file in candidate.folder.files.items()
                    if path in given and given[path].mode != LINK
                }
                store = replace(_as_found(copy), files=files, disk_path=candidate.folder.path)
                if layout := served.layouts.get(copy.name):
                    written = {blob_id(data): data for data in layout.written.values()}
                    mirror = Mirror(plan.site.paths.cache, store.receipt.repository).path
                    store = replace(store, files=given, inline=written, git_dir=mirror, within=layout.within)
                patch = _between(store, _as_found(copy))
                sections.append(Section(f"{served.agent.row.name}'s copy, against the store", patch))
    return sections


def _of_files(plan: Plan, candidate: Candidate) -> list[Section]:
    """Show the edits to agents' generated files, and any update with which they do not merge."""
    sections = []
    for served in plan.agent_folders:
        if file := served.files.edited.get(candidate.name):
            newer, whose = served.files.conflicts.get(candidate.name), f"{served.agent.row.name}'s file"
            base = served.files.bases.get(file.written)
            if newer and base:
                sections.append(Section(f"The update of {whose}", _of_text(file.path, base, newer)))
            edited = _without_keys(file.content, base or newer)
            sections.append(Section(f"Your edit to {whose}", _of_text(file.path, base or newer, edited)))
    return sections


def _of_text(path: str, before: bytes | None, after: bytes) -> list[FilePatch]:
    file = File(REGULAR, NoBlob.NOT_NEEDED)
    return patches([Sides(path.lstrip("/"), file, file, before, after)])


def _as_found(folder: Folder) -> Version:
    assert folder.receipt
    return Version(folder.receipt, folder.files, disk_path=folder.path)


def _since_install(cache_folder: str, folder: Folder | None, after: Version) -> list[FilePatch]:
    """Compare a version with what was installed in a folder, before any edit."""
    if folder is None or folder.receipt is None:
        return _patch({}, {}, after)
    base = folder.receipt.files
    paths = base.keys() & differing(base, after.files)
    untouched = {path for path in paths if folder.files.get(path) == base[path]}
    before = _as_found(folder).read(untouched) | read_base(folder.receipt, paths - untouched, cache_folder)
    if len(before) < len(paths) and not after.disk_path:
        # The base is gone, so show what `reset` would change.
        shown = {path: file for path, file in folder.files.items() if path in base}
        return _between(replace(_as_found(folder), files=shown), after)
    return _patch(base, before, after)


def _between(before: Version, after: Version) -> list[FilePatch]:
    """Compare two versions. `before` is on the disk, so its private files and keys are kept back too."""
    paths = before.files.keys() & differing(before.files, after.files)
    contents = {path: _without_keys(data, b"") for path, data in before.read(paths).items()}
    return _patch(
        before.files, contents, after, {path for path in paths if is_private(before.disk_path, path)}
    )


def _patch(
    files: Files, contents: dict[str, bytes], after: Version, private: Collection[str] = ()
) -> list[FilePatch]:
    """Compare files with a later version. One on the disk shows no ignored file, private file or key."""
    paths = differing(files, after.files)
    new_contents = after.read(after.files.keys() & paths)
    changes, ignoring = [], Ignoring(after.disk_path, after.receipt.path, after.receipt.ignores)
    for path in paths:
        if after.disk_path and path not in after.receipt.files and ignoring.ignores(path):
            continue
        new, before, now = after.files.get(path), contents.get(path), new_contents.get(path)
        is_hidden = path in private or bool(after.disk_path and new and is_private(after.disk_path, path))
        now = _without_keys(now, before) if after.disk_path and now else now
        changes.append(Sides(path, files.get(path), new, before, now, is_hidden))
    return code_first(patches(changes))


def _without_keys(mine: bytes, public: bytes | None) -> bytes:
    if b"\0" in mine[:8000]:
        return mine
    secret = key_lines(mine, public or b"")
    lines = enumerate(mine.split(b"\n"))
    return b"\n".join(b"(not shown: this line holds a key)" if at in secret else line for at, line in lines)
