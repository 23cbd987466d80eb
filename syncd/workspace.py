"""The home, and the project that the current folder is in. Every list has the home's first."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from msgspec.structs import replace

from syncd.config.load import load_config
from syncd.config.model import Config
from syncd.config.paths import Paths
from syncd.content.naming import key_for
from syncd.kinds.known import BUNDLE_KINDS
from syncd.projects.project import Project, current_project, project_at
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.engine import preview, reconcile
from syncd.reconcile.lacks import with_absent_subagents
from syncd.reconcile.plan import NO_OPTIONS, PassOptions, Plan, make_plan
from syncd.reconcile.rank import key_of
from syncd.reconcile.relocation import with_left_behind
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, followed_config, home_site, other_sites, store_lock
from syncd.reconcile.transfers import EditConfig
from syncd.sources.health import record_waiting
from syncd.store.ledger import Ledger
from syncd.util.problems import UsageError, did_you_mean

_Run = Callable[[Site, PassOptions], Report]


class Home:
    """The person's own config and store. A `Project` has the same methods."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.config_path = paths.config
        self.work = paths.work

    def load(self, table: dict[str, Any] | None = None) -> Config:
        return followed_config(self.paths, table)

    def locked(self) -> AbstractContextManager[None]:
        return store_lock(self.work)

    def site(self, config: Config | None = None, *, unattended: bool = False) -> Site:
        """The site of its skills."""
        return home_site(self.paths, config or load_config(self.paths), unattended=unattended)

    def other_sites(self, site: Site, ledger: Ledger) -> list[Site]:
        """The sites of the other kinds in use, given that of its skills and the ledger of that."""
        return list(other_sites(site, ledger))

    def reconcile(self, site: Site, options: PassOptions) -> Report:
        return reconcile(site, options)


def plans_here(paths: Paths) -> list[Plan]:
    """Plan a pass for each site here. The home's skills come first, and any project's skills last."""
    home = Home(paths)
    plans = _plans(home, home.site())
    if project := current_project(paths):
        try:
            site = project.site()
        except UsageError:  # The project's problem must not stop work on the home.
            try:
                site = project.frozen_site()
            except UsageError:
                return plans
        plans += reversed(_plans(project, site))
    return plans


def _plans(where: Home | Project, site: Site) -> list[Plan]:
    skills = make_plan(with_left_behind(site))
    sites = where.other_sites(site, skills.ledger)
    others = [make_plan(with_left_behind(other), skills.for_others) for other in sites]
    for other in (other for other in others if other.site.kind.comes_unasked):
        unserved = {plan.agent.id: plan.files.refused for plan in other.agent_folders}
        candidates = with_absent_subagents(skills.store.candidates, other.store.candidates, unserved)
        skills = replace(skills, store=replace(skills.store, candidates=candidates))
    return [skills, *others]


def of_skills(plans: list[Plan]) -> list[Plan]:
    return [plan for plan in plans if plan.is_of_skills]


@contextmanager
def locked_plans(paths: Paths) -> Iterator[list[Plan]]:
    """Give `plans_here` while holding the project's lock and the home's."""
    project = current_project(paths)
    with project.locked() if project and not project.is_gone else nullcontext(), store_lock(paths.work):
        yield plans_here(paths)


def reconcile_locked(site: Site, options: PassOptions = NO_OPTIONS, *, dry_run: bool = False) -> Report:
    """Run a command's pass over a plan's site, and keep the kinds in step. Call within `locked_plans`.

    A dry run needs no lock.
    """
    project = project_at(site.paths, site.project) if site.project else None
    run: _Run = preview if dry_run else reconcile
    if project and not dry_run:
        run = partial(project.reconcile, home_lock=nullcontext())
    if site.skills is None:
        return pass_over_kinds(project or Home(site.paths), site, options, run)
    report = run(site, options)
    _relink_skills(report, site.skills, options, run)
    return report


def pass_over_kinds(where: Home | Project, site: Site, options: PassOptions, run: _Run) -> Report:
    """Have `run` pass over the skills, and then over each other kind in use."""
    report = run(site, options)
    if any(isinstance(step, EditConfig) for step in options.transfers):
        site = where.site()
    given = replace(options.given, welcome=report.welcome)
    # Only skills are adopted, and a part may have the name of a skill that is being reset.
    for_others = replace(
        options, given=given, transfers=(), adopt=None, reset=frozenset(), skills=report.foreseen
    )
    for other in where.other_sites(site, report.ledger):
        report.add(run(other, for_others))
    _relink_skills(report, site, options, run)
    if not report.dry_run:
        record_waiting(site.paths.state, site.store.live, report.problems)
    return report


def _relink_skills(report: Report, site: Site, options: PassOptions, run: _Run) -> None:
    """Pass over the skills again if a bundle's copy changed, as its agent gets no link to those in it."""
    loading = {(kind.name, bundling.agent) for kind, bundling in BUNDLE_KINDS.items()}
    if loading.isdisjoint((change.kind, change.agent) for change in report.changes):
        return
    if report.dry_run:
        foreseen = run(site, replace(options, in_bundles=report.in_bundles))
        of_others = [change for change in report.changes if change.kind != site.kind.name]
        report.changes = foreseen.changes + of_others
        return
    again = run(site, PassOptions(options.commits, leave=options.leave))
    made = {change.path for change in report.changes if change.action == "link"}
    undone = made.intersection(change.path for change in again.changes if change.action == "unlink")
    report.changes = [
        change
        for change in report.changes + again.changes
        if change.path not in undone or change.action not in ("link", "unlink")
    ]
    report.add(Report(problems=[problem for problem in again.problems if problem.level == "error"]))


def candidates_in(plans: Iterable[Plan]) -> list[Candidate]:
    return [candidate for plan in plans for candidate in plan.store.candidates]


def candidates_named(plan: Plan, word: str) -> list[Candidate]:
    """Find the candidates for a typed name, the winner first."""
    key = key_for(word)
    return [candidate for candidate in plan.store.candidates if key_of(candidate) == key]


def find_named(plans: list[Plan], word: str) -> list[tuple[Plan, Candidate]]:
    """Find a typed name's candidates, the project's before the home's. Raises if there is none."""
    if named := [(plan, candidate) for plan in reversed(plans) for candidate in candidates_named(plan, word)]:
        return named
    raise unknown_skill(word, plans)


def unknown_skill(word: str, plans: Iterable[Plan]) -> UsageError:
    names = {candidate.name for candidate in candidates_in(plans)}
    remedy = did_you_mean(word, sorted(names), "`syncd list` shows the skills.")
    return UsageError("unknown-skill", f"No skill is called `{word}`.", remedy)
