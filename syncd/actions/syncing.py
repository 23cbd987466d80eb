"""What `syncd sync` does: the home, any edits to push, and then the project."""

from msgspec.structs import replace

from syncd.actions.adopt.settled import Adopter
from syncd.config.paths import Paths
from syncd.projects.lockfile import pinned, read_sides
from syncd.projects.project import Project, current_project
from syncd.reconcile.plan import PassOptions
from syncd.reconcile.report import Report
from syncd.sources.fetch import Fetched
from syncd.sync import SyncOptions, sync_home, sync_project
from syncd.util.problems import UsageError


def sync_here(
    paths: Paths,
    fetched: dict[str, Fetched] | None,
    *,
    dry_run: bool,
    offline: bool,
    locked: bool,
    update: bool,
    sources: tuple[str, ...],
) -> Report:
    """Sync the home and the current project.

    `fetched` is the home's fetch, if that is done. `update` moves the project's lock: for the
    `sources` that the person named, or else for all.
    """
    project = current_project(paths)
    if project is None and (locked or update):
        message = f"--{'locked' if locked else 'update'} is for projects, and there is no syncd.toml here."
        raise UsageError("no-project", message, "Run it in the project, or run plain `syncd sync`.")
    options = SyncOptions(fetch="nothing" if offline else "all", dry_run=dry_run, keep_lock=locked)
    # These two are about the project, so a fault in its files stops them before anything changes.
    if project and locked:
        from syncd.projects.locking import check_lock

        project.site()
        check_lock(project, online=not offline)
    if project and update:
        options = replace(options, update=_to_update(project, sources))
    adopting = PassOptions(adopt=Adopter(dry_run=dry_run, may_wait=True).choose)
    report = sync_home(paths, replace(options, for_pass=adopting), fetched)
    if report.edited and not offline:
        from syncd.actions.publish.automatic import push_with_sync  # Most syncs find no edit.

        push_with_sync(paths, report)
    if project:
        report.add(sync_project(project, options))
    return report


def _to_update(project: Project, words: tuple[str, ...]) -> frozenset[str]:
    """The names of the sources to move. Raises for a fault in the project's files."""
    config = project.load()
    read_sides(project.lock_path)
    project.site(pinned(config, {}))
    if not words:
        return frozenset(config.sources)
    from syncd.actions.configure import find_source

    return frozenset(find_source(config, word).name for word in words)
