"""One pass over a site: transfers, then rounds of planning and applying. It uses no network."""

from msgspec.structs import replace

from syncd.git.mirror import Mirror
from syncd.reconcile import chronicle
from syncd.reconcile.apply.adopting import Transferrer
from syncd.reconcile.apply.plans import apply_plan
from syncd.reconcile.observe import observe
from syncd.reconcile.plan import NO_OPTIONS, PassOptions, Plan, make_plan, plan_from, scanner_for
from syncd.reconcile.plan_store import as_applied
from syncd.reconcile.relocation import after_bringing_along, plan_relocation, with_left_behind
from syncd.reconcile.report import UNFETCHED, LostBase, Report
from syncd.reconcile.site import Site
from syncd.reconcile.transfers import MoveIn, changes_of, found_after, notes_of, plan_published
from syncd.store.scan import Scanner
from syncd.store.version import committed_blobs
from syncd.util.problems import Problem

_ROUNDS = 4  # A round that someone else's write got in the way of is done again.


def preview(site: Site, options: PassOptions) -> Report:
    """Report what `reconcile` would do, and change nothing."""
    transfers, problems = [*plan_relocation(site), *options.transfers], list[Problem]()
    site = with_left_behind(site)
    scanner = scanner_for(site)
    found = found_after(site, observe(site, scanner, options.commits), options.transfers)
    published = list(plan_published(site, found))
    plan = plan_from(site, found_after(site, found, published), options, scanner)
    if site.config.adopt and options.adopt:
        steps, problems = options.adopt(replace(plan, store=as_applied(site, plan.store)))
        plan = plan_from(site, found_after(site, plan.found, steps), options, scanner)
        transfers += steps
    changes = changes_of(site, [*transfers, *published])
    # The plan still sees these in their agents' folders, so it would move them a second time.
    moved = {step.name for step in transfers if isinstance(step, MoveIn) and step.mover}
    changes += [
        change
        for change in plan.pending
        if change.skill not in moved or change.action not in ("move", "return")
    ]
    changes = after_bringing_along(site.store, changes)
    report = Report(
        changes, [*notes_of(site, transfers), *plan.notes()], dry_run=True, foreseen=plan.store.candidates
    )
    return _conclude(report, [plan], problems)


def reconcile(site: Site, options: PassOptions = NO_OPTIONS) -> Report:
    """Make the disk agree with the config and the mirrors. Call with the store's lock held."""
    scanner, report = scanner_for(site), Report()
    site.store.tidy()  # First, as what a crash left may be what fills the disk.
    transferrer = Transferrer(site)
    transferrer.apply([*plan_relocation(site), *options.transfers])
    plans, problems = _run_rounds(transferrer, options, scanner, report), list[Problem]()
    if site.config.adopt and options.adopt:
        steps, problems = options.adopt(make_plan(plans[-1].site, options, scanner))
        if steps:
            transferrer.apply(steps)
            plans += _run_rounds(transferrer, options, scanner, report)
    transferrer.finish(report)
    _keep_older_versions(plans[-1])
    scanner.save()
    _conclude(report, plans, problems)
    chronicle.record(site, plans, report.changes)
    return report


def _run_rounds(
    transferrer: Transferrer, options: PassOptions, scanner: Scanner, report: Report
) -> list[Plan]:
    """Plan and apply until nothing gets in the way. Gives each round's plan."""
    site, plans = transferrer.site, []
    for _ in range(_ROUNDS):
        plan = make_plan(site, options, scanner)
        if published := list(plan_published(site, plan.found)):
            transferrer.apply(published)
            plan = make_plan(site, options, scanner)
        report.problems = [problem for problem in report.problems if problem.level != "error"]
        plans.append(plan)
        if not apply_plan(plan, options.leave, scanner, report):
            return plans
    message = (
        "Another program kept changing skills while syncd worked on them, so some were left as they are."
    )
    report.problems.append(Problem("busy", message, "Run `syncd sync` again.", "error"))
    return plans


def _keep_older_versions(plan: Plan) -> None:
    """Have the mirror keep the files of skills that stay behind their source, for a repair or a merge."""
    for candidate in plan.store.candidates:
        if (receipt := candidate.receipt) and candidate.state in ("held", "conflict", "invalid"):
            Mirror(plan.site.paths.cache, receipt.repository).keep(committed_blobs(receipt, receipt.files))


def _conclude(report: Report, plans: list[Plan], not_adopted: list[Problem]) -> Report:
    """Add to a report how things stand after the last of these plans."""
    last = plans[-1]
    explained = {problem.skill for problem in not_adopted}  # These need no hint to run `adopt`.
    lasting = [each for each in last.problems if each.code != "agent-has-own" or each.skill not in explained]
    report.problems = list(dict.fromkeys(report.problems + lasting + not_adopted))
    report.live, report.ledger = last.live, last.ledger
    report.welcome = frozenset(name for plan in plans for name in plan.welcome)
    report.edited = {folder.source for folder in last.found.folders + last.found.copies if folder.edits}
    report.unfetched |= {each.source for each in last.found.problems if each.code in UNFETCHED}
    report.lost_bases = list(last.store.lost_bases)
    bundling = last.site.kind.bundling
    for served in last.agent_folders:
        for copy in served.copies.values():
            receipt = copy.version.receipt
            if copy.lost_bases:
                report.lost_bases.append(LostBase(receipt.source, receipt, copy.lost_bases))
            if bundling and served.agent.id == bundling.agent:
                report.in_bundles |= frozenset(receipt.links.values())
    if not last.is_of_skills:
        report.changes = [replace(change, kind=last.site.kind.name) for change in report.changes]
    return report
