"""`syncd adopt`: look and fetch without the lock, then ask a pass for the transfers."""

import os
from functools import cache, cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.adopt.bases import Base, check_claims
from syncd.actions.adopt.choices import STORE, choose, find_unmanaged, tracked_names
from syncd.actions.adopt.claims import Claim, find_claims, subscribing
from syncd.actions.adopt.installer import LockEntry, encode_listings, read_locks, set_in_locks
from syncd.actions.configure import ConfigEditor
from syncd.agents.table import CLAUDE
from syncd.config.load import find_agent_id
from syncd.config.paths import Paths
from syncd.content.files import RECEIPT
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import key_for, skill_name
from syncd.kinds.skill.commands import as_skill
from syncd.reconcile.holds import Given
from syncd.reconcile.plan import PassOptions, Plan, make_plan
from syncd.reconcile.rank import key_of
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, home_site, store_lock
from syncd.reconcile.transfers import Convert, EditConfig, MoveIn, TakeOver, Transfer, is_converted
from syncd.store.consent import write_consent
from syncd.store.folder import Folder, is_own_skill
from syncd.store.trash import Undo
from syncd.util import activity
from syncd.util.files import read_bytes, walk
from syncd.util.problems import Problem, UsageError, did_you_mean
from syncd.workspace import reconcile_locked


class AdoptRequest(Struct, frozen=True, dict=True):
    skills: tuple[str, ...] = ()
    commands: bool = False
    keep: str = ""
    dry_run: bool = False

    @cached_property
    def keys(self) -> set[str]:
        return set(map(key_for, self.skills))

    def covers(self, name: str) -> bool:
        return not self.skills or key_for(name) in self.keys


class _Chosen(Struct, frozen=True):
    steps: list[MoveIn | Convert]
    own: list[Folder]  # The person's folders that will be in the store, where they lie now.
    problems: list[Problem]


def adopt(paths: Paths, request: AdoptRequest) -> Report:
    """Move the person's skills into the store, and subscribe to the repositories that some came from."""
    editor = ConfigEditor(paths)
    plan = make_plan(home_site(paths, editor.load()))
    chosen = _choose(plan, request)
    locks, problems = read_locks(paths)
    claims, doubts = find_claims(plan, chosen.own, locks, named=bool(request.skills))
    bases, failures = check_claims(plan.site, claims, dry_run=request.dry_run)
    problems += doubts + failures + _subscription_notes(bases, dry_run=request.dry_run)
    if request.dry_run:
        site = home_site(paths, editor.after(subscribing([base.claim for base in bases])))
        tips = {base.claim.source.name: base.tip for base in bases if base.tip}
        steps: list[Transfer] = [*chosen.steps, *(_take_over(base, locks) for base in bases)]
        options = PassOptions(commits=tips, given=Given(welcome=plan.welcome), transfers=steps)
        report = reconcile_locked(site, options, dry_run=True)
    else:
        activity.note("Adopting")
        with store_lock(paths.work):
            site = home_site(paths, editor.load())
            plan = make_plan(site)
            chosen = _choose(plan, request)
            bases = [base for base in bases if _is_source_unchanged(site, base.claim)]
            # The config comes before the receipts: a pass would remove a folder whose source it lacks.
            steps = [*chosen.steps, EditConfig(partial(_subscribe, bases))]
            steps += [_take_over(base, locks) for base in bases]
            steps.append(EditConfig(partial(_unlist, request, locks)))
            # This is still the first sync of a source that was new before it got these folders.
            report = reconcile_locked(site, PassOptions(given=Given(welcome=plan.welcome), transfers=steps))
    _add_problems(report, problems + chosen.problems + [note for base in bases for note in base.notes])
    return report


def _add_problems(report: Report, problems: list[Problem]) -> None:
    """Add adopting's own problems, and drop the pass's hints to run `adopt` for what is now explained."""
    hints, both = ("agent-has-own", "shadowed", "bad-receipt"), dict.fromkeys(problems + report.problems)
    explained = {problem.skill for problem in both if problem.level != "note" and problem.code not in hints}
    report.problems = [
        problem for problem in both if problem.code not in hints or problem.skill not in explained
    ]


def _choose(plan: Plan, request: AdoptRequest) -> _Chosen:
    site, named, keep = plan.site, bool(request.skills), request.keep
    groups = find_unmanaged(plan).items()
    unmanaged = {key: group for key, group in groups if any(copy.folder.is_skill for copy in group)}
    commands = _find_commands(site) if request.commands else []
    taken = {*unmanaged, *map(key_of, plan.store.candidates)}
    known = taken | {name for name, _ in commands}
    if unknown := [word for word in request.skills if key_for(word) not in known]:
        remedy = did_you_mean(unknown[0], sorted(known), "`syncd list --all` shows what there is.")
        raise UsageError("unknown-skill", f"No skill is called `{unknown[0]}`.", remedy)
    if keep not in ("", STORE):
        keep = find_agent_id(keep, site.config.agents.custom)
    wanted = {key: group for key, group in unmanaged.items() if request.covers(key)}
    moves, problems = choose(plan, wanted, keep, named=named)
    commands = [(name, path) for name, path in commands if request.covers(name)]
    conversions, more = _conversions(site, commands, taken, named=named)

    own = {
        key_for(folder.name): folder
        for folder in plan.found.folders
        if os.path.dirname(folder.path) == site.store.live
        and not folder.receipt
        and is_own_skill(folder.path)
        and request.covers(folder.name)
    }
    own |= {move.key: move.mover.folder for move in moves if move.mover and move.mover.folder.is_skill}
    return _Chosen([*moves, *conversions], list(own.values()), problems + more)


def _subscription_notes(bases: list[Base], *, dry_run: bool) -> list[Problem]:
    sources = {base.claim.source.name: base.claim.source.repository for base in bases if base.claim.keys}
    verb = "would subscribe" if dry_run else "subscribes"
    return [
        Problem("subscribed", f"This {verb} to {repository}, as {name}.", "", "note", source=name)
        for name, repository in sources.items()
    ]


def _is_source_unchanged(site: Site, claim: Claim) -> bool:
    """Whether the config still fits a claim. Another command may have run while this one fetched."""
    source = site.config.sources.get(claim.source.name)
    return source.repository == claim.source.repository if source else bool(claim.keys)


def _take_over(base: Base, locks: dict[str, LockEntry]) -> TakeOver:
    undo = Undo(role="own", skill=base.upstream_name)
    if not base.claim.is_subscribed:
        undo = replace(undo, table=base.claim.source.table, include=base.claim.word)
    if base.receipt.name in locks:
        undo = replace(undo, locks=encode_listings(locks[base.receipt.name].listings))
    return TakeOver(base.receipt, undo, base.installer_change)


def _subscribe(bases: list[Base], site: Site, report: Report) -> Site:
    """Subscribe to the sources of those folders that have reached the store."""
    claims = [base.claim for base in bases if is_own_skill(f"{site.store.live}/{base.receipt.name}")]
    if not claims:
        return site
    write_consent(site.paths, {claim.source.repository: {} for claim in claims})  # So that it is not new.
    return home_site(site.paths, ConfigEditor(site.paths).write(subscribing(claims)))


def _unlist(request: AdoptRequest, locks: dict[str, LockEntry], site: Site, report: Report) -> Site:
    """Unlist each skill that has a receipt, also where an earlier run gave it that."""
    adopted = (name for name in locks if os.path.exists(f"{site.store.live}/{name}/{RECEIPT}"))
    listings = [listing for name in adopted if request.covers(name) for listing in locks[name].listings]
    report.problems += set_in_locks(listings, listed=False)
    return site


def _find_commands(site: Site) -> list[tuple[str, str]]:
    """List Claude Code's legacy commands, by name and path. `git/push.md` is `git-push`."""
    agent = next((agent for agent in site.agents if agent.id == CLAUDE and not agent.excluded), None)
    if agent is None:
        return []
    root = os.path.realpath(f"{os.path.dirname(agent.path)}/commands")
    paths = sorted(entry.path for _, entry in walk(root) if not entry.is_dir())
    return [
        (skill_name(path[len(root) : -3]), path)
        for path in paths
        if path.endswith(".md")
        and not path.lower().endswith("/readme.md")
        and "/." not in path[len(root) :]
        and not os.path.islink(path)
    ]


def _conversions(
    site: Site, commands: list[tuple[str, str]], taken: set[str], *, named: bool
) -> tuple[list[Convert], list[Problem]]:
    """Make skills of commands, and add their names to `taken`. One that git tracks must be `named`."""
    config, tracked = site.config, cache(tracked_names)
    conversions, problems = [], []
    for name, path in commands:
        if not named and os.path.basename(path) in tracked(os.path.dirname(path)):
            message = f"{path} stays a command, as a git repository tracks it."
            remedy = f"`syncd adopt --commands {name}` converts it all the same."
            problems.append(Problem("not-adopted", message, remedy, skill=name))
            continue
        try:
            original = read_bytes(path)
            files = as_skill(name, original)
        except (OSError, InvalidSkillError) as error:
            problems.append(Problem("not-adopted", f"{path} stays a command: {error}.", "Correct the file."))
            continue
        conversion = Convert(name, path, original, files)
        is_off = config.is_disabled(name) or config.is_disabled(name, CLAUDE)
        if name and not is_off and (name not in taken or is_converted(site, conversion)):
            conversions.append(conversion)
            taken.add(name)
        else:
            message = f"{path} stays a command, as the name `{name}` is not free for a skill."
            problems.append(Problem("not-adopted", message, "Rename the file, then adopt it again."))
    return conversions, problems
