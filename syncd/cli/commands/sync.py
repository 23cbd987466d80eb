import click

from syncd.cli import early
from syncd.cli.command import Call, command
from syncd.cli.output import Result
from syncd.config.load import load_config
from syncd.sources.fetch import fetch_sources


@command(
    "sync", "sync", "sync --dry-run", "sync --update acme", "sync --locked     # in a project's CI", busy=True
)
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--offline", is_flag=True, help="Use only what has been fetched already.")
@click.option("--locked", is_flag=True, help="Fail unless the project is as its syncd.lock says.")
@click.option("--update", is_flag=True, help="Move syncd.lock to the newest commit of SOURCE, or of all.")
def sync(
    call: Call, sources: tuple[str, ...], dry_run: bool, offline: bool, locked: bool, update: bool
) -> Result:
    """Fetch every source and bring each agent up to date.

    Inside a project with a syncd.toml, also install the commits in its syncd.lock.
    """
    if sources and not update:
        raise click.UsageError("A SOURCE goes only with --update.")
    if update and (locked or offline):
        raise click.UsageError(f"--update cannot go with --{'locked' if locked else 'offline'}.")
    fetched = None
    if not (offline or locked or update):  # The last two check the project before anything changes.
        config = load_config(call.paths)
        fetched = fetch_sources(
            call.paths, config.sources.values(), config.timeout, dry_run=dry_run, meanwhile=early.FOR_SYNC
        )
    from syncd.actions.syncing import sync_here
    from syncd.cli.changes import report_result

    report = sync_here(
        call.paths, fetched, dry_run=dry_run, offline=offline, locked=locked, update=update, sources=sources
    )
    return report_result(call, report, about_all=True)
