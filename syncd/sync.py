"""What one sync is, for the command, projects and the daemon: fetch without the lock, then pass under it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import Config, GitSource, UnlockedSource
from syncd.config.paths import Paths
from syncd.content.files import join
from syncd.content.offers import Linked
from syncd.git import blobs
from syncd.git.linked import supplied_address
from syncd.git.mirror import Mirror
from syncd.git.remote import Remote
from syncd.git.tree import Commit
from syncd.projects.lockfile import LOCK
from syncd.projects.project import Project, committed_against_policy
from syncd.reconcile.engine import preview
from syncd.reconcile.observe import observe
from syncd.reconcile.plan import NO_OPTIONS, PassOptions, scanner_for
from syncd.reconcile.report import UNFETCHED, LostBase, Report
from syncd.reconcile.site import Site, store_lock
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import Fetched, fetch_sources, source_problem, with_remote
from syncd.store.ledger import read_ledger, remember_project
from syncd.store.receipt import Receipt
from syncd.store.version import committed_blobs
from syncd.util.files import is_within
from syncd.util.problems import Problem, SyncdError, problem_of
from syncd.util.text import some
from syncd.workspace import Home, pass_over_kinds

_RECOVERIES = 3


class SyncOptions(Struct, frozen=True, kw_only=True):
    fetch: Literal["all", "missing", "nothing"] = "all"
    dry_run: bool = False
    unattended: bool = False
    for_pass: PassOptions = NO_OPTIONS
    keep_lock: bool = False  # Never write a project's lock.
    update: frozenset[str] | None = None  # The project's sources to move to their newest commits.
    tips: Mapping[tuple[str, str], str] = {}  # Commits that were just fetched, by repository and revision.
    receipts: Mapping[str, Receipt] = {}  # For a dry run: those that moving the lock would have written.


def run_pass(where: Home | Project, options: SyncOptions) -> Report:
    """Lock, load the config, and pass. The config is read last, as a command may be changing it."""
    with where.locked():
        return pass_over(where, where.site(unattended=options.unattended), options)


def pass_over(where: Home | Project, site: Site, options: SyncOptions) -> Report:
    """Run a pass over the skills, and then over each other kind. Unless it is a dry run, hold their lock."""
    report = pass_over_kinds(where, site, options.for_pass, preview if options.dry_run else where.reconcile)
    report.problems += committed_against_policy(site)
    return report


def sync_home(paths: Paths, options: SyncOptions, fetched: dict[str, Fetched] | None = None) -> Report:
    """Sync the home. `fetched` is the result of the fetch, if the caller has done that part."""
    home = Home(paths)
    return _sync(home, home.load(), options, fetched)


def sync_project(project: Project, options: SyncOptions) -> Report:
    """Bring a project to its lock. Trouble is reported, not raised, and leaves its skills as they are."""
    try:
        if options.keep_lock:
            config, report = project.load_pinned(), Report(dry_run=options.dry_run)
        else:
            from syncd.projects.locking import move_lock  # Late, as a sync of the home needs none of it.

            online = options.fetch == "all"
            config, report, receipts = move_lock(
                project, options.update, options.tips, online=online, dry_run=options.dry_run
            )
            options = replace(options, receipts=receipts)
        report.add(_sync(project, config, options))
        _report_unlocked(project, config, report)
        paths, by_a_person = project.paths, not (options.dry_run or options.unattended)
        if by_a_person and project.root not in read_ledger(paths, paths.work).projects:
            with store_lock(paths.work):
                remember_project(paths, project.root)
    except (SyncdError, OSError) as error:
        return _after_failure(project, error, dry_run=options.dry_run)
    return report


def _sync(
    where: Home | Project, config: Config, options: SyncOptions, fetched: dict[str, Fetched] | None = None
) -> Report:
    paths = where.paths
    sources = {
        name: source
        for name, source in config.git_sources.items()
        if options.fetch != "nothing" and not isinstance(source, UnlockedSource)
    }
    if fetched is None:
        due = sources.values() if options.fetch == "all" else ()
        fetched = fetch_sources(paths, due, config.timeout, dry_run=options.dry_run) if due else {}
    if options.dry_run:
        return _dry_run(where, config, options, fetched)
    report = run_pass(where, options)
    # A cache that was damaged, or deleted along the way, costs one more fetch, and a merge's base another.
    lost: list[LostBase] = []
    for _ in range(_RECOVERIES):
        reachable = sources.keys() - {name for name, result in fetched.items() if result.problem}
        missing = [sources[name] for name in report.unfetched & reachable]
        lost = [base for base in report.lost_bases if base.source in reachable and base not in lost]
        if not (missing or lost):
            break
        fetched |= fetch_sources(paths, missing, config.timeout)
        fetched |= fetch_bases(paths, config, _with_commits(where, lost))
        earlier, report = report, run_pass(where, options)
        notes = [problem for problem in earlier.problems if problem.level == "note"]
        report.changes[:0] = earlier.changes
        report.problems[:0] = [note for note in notes if note not in report.problems]
    return with_failures(report, fetched)


def _dry_run(
    where: Home | Project, config: Config, options: SyncOptions, fetched: dict[str, Fetched]
) -> Report:
    """Plan for the fetched commits. It fetches a merge's lost base too, or it would foresee a conflict."""
    commits = {name: tip.commit for name, tip in fetched.items()}
    options = replace(options, for_pass=replace(options.for_pass, commits=commits))
    site = replace(where.site(config), receipts=options.receipts)
    report = pass_over(where, site, options)
    reachable = {name for name, result in fetched.items() if not result.problem}
    if lost := [base for base in report.lost_bases if base.source in reachable]:
        fetched = fetched | fetch_bases(where.paths, config, _with_commits(where, lost), dry_tips=commits)
        report = pass_over(where, site, options)
    return with_failures(report, fetched)


def with_failures(report: Report, fetched: dict[str, Fetched]) -> Report:
    """Add the fetches that failed, in place of what the pass said of their missing files."""
    failures = [result.problem for result in fetched.values() if result.problem]
    failed = {problem.source for problem in failures}
    rest = [each for each in report.problems if not (each.source in failed and each.code in UNFETCHED)]
    return replace(report, problems=list(dict.fromkeys(failures + rest)))


def _with_commits(where: Home | Project, lost: list[LostBase]) -> Iterator[LostBase]:
    """Give a base whose committed receipt names no commit those of earlier locks, until it is found."""
    from syncd.projects.merging import formerly_locked  # Few syncs have lost a base.

    for base in lost:
        if base.receipt.commit or isinstance(where, Home):
            yield base
            continue
        git_dir = Mirror(where.paths.cache, base.receipt.repository).path
        wanted = set(committed_blobs(base.receipt, base.paths))
        for commit in dict.fromkeys(formerly_locked(where.checkout, base.source)):
            yield replace(base, receipt=replace(base.receipt, commit=commit))
            if wanted <= blobs.sizes_of(git_dir, wanted).keys():
                break


def fetch_bases(
    paths: Paths, config: Config, lost: Iterable[LostBase], *, dry_tips: Mapping[str, str] | None = None
) -> dict[str, Fetched]:
    """Fetch again the files that merges need. Gives the sources for which that failed.

    A dry run records no tips, so it gives the commits that it fetched.
    """
    failed: dict[str, Fetched] = {}
    for base in lost:
        source = config.git_sources.get(base.source)
        if source is None or source.repository != base.receipt.repository:
            continue
        wanted = committed_blobs(base.receipt, base.paths)
        mirror = Mirror(paths.cache, source.repository)

        try:
            if not blobs.are_sound(mirror.path, base.upstream, wanted):
                mirror.doubt()
                failed |= fetch_sources(paths, [source], config.timeout, dry_run=bool(dry_tips))
            tip = dry_tips[source.name] if dry_tips else None
            linked = catalog_of(source, paths.cache, paths.store, tip).linked
            fetch = partial(_fetch_base, source, base.receipt, wanted, linked)
            with_remote(paths.cache, source, config.timeout, fetch, rebuild=False)
        except (SyncdError, OSError) as error:
            problem = problem_of(error, "write to the cache")
            if problem.code not in ("no-ref", "git"):  # A force-push took it, and the conflict stands.
                failed[source.name] = Fetched(problem=source_problem(source, problem))
    return {name: result for name, result in failed.items() if result.problem}


def _fetch_base(
    source: GitSource, receipt: Receipt, wanted: list[str], linked: dict[str, Linked], remote: Remote
) -> None:
    """Ask the repository that each file came from: the source's own, or one that it points to."""
    by_folder: dict[str | None, set[str]] = {}
    for path, file in receipt.committed.items():
        if file.blob in wanted:
            origin = receipt.copies.get(path, join(receipt.path, path))
            folder = max((folder for folder in linked if is_within(origin, folder)), key=len, default=None)
            by_folder.setdefault(folder, set()).add(file.blob)
    for folder, its_blobs in by_folder.items():
        if folder is None:
            Commit(remote.mirror.path, remote.commit(receipt.commit), remote.blobs).require(its_blobs)
        elif absent := its_blobs - blobs.sizes_of(remote.mirror.path, its_blobs).keys():
            remote.at(supplied_address(source, linked[folder].url).url).blobs(absent)


def _report_unlocked(project: Project, config: Config, report: Report) -> None:
    """Say which sources the lock lacks, in place of saying that they were not fetched."""
    unlocked = [name for name, source in config.sources.items() if isinstance(source, UnlockedSource)]
    if unlocked:
        rest = [each for each in report.problems if each.code != "not-fetched" or each.source not in unlocked]
        message = f"{project.lock_path} has no commit for {some(unlocked)}."
        remedy = "Run `syncd sync` in the project while online."
        report.problems = [*rest, Problem("not-locked", message, remedy)]


def _after_failure(project: Project, error: SyncdError | OSError, *, dry_run: bool) -> Report:
    """Clear up after a project that was deleted; else report the error, and still keep its edits."""
    from syncd.projects.keeping import keep_edits
    from syncd.reconcile.apply.remains import clear_remains

    if project.is_gone and not project.has_manifest:
        clear_remains(project.root, project.checkout.git_dir, f"{project.root}/{LOCK}")
        return Report(dry_run=dry_run)
    problems = [problem_of(error, f"sync {project.root}")]
    if not dry_run:  # A merge that has gone wrong is just when people run `git clean`.
        with suppress(SyncdError, OSError), project.locked():
            skills = project.frozen_site()
            for site in skills, *project.other_sites(skills, read_ledger(project.paths, project.work)):
                found = observe(site, scanner_for(site), {})
                problems += keep_edits(site, found, store_lock(project.paths.work))
    return Report(problems=problems, dry_run=dry_run)
