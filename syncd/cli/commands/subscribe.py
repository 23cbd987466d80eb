import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from syncd.actions import subscribe as actions
from syncd.cli import early
from syncd.cli.command import Call, command
from syncd.cli.completion import agent_ids, source_names
from syncd.cli.output import Result, described, table
from syncd.config.model import ALL_PARTS, PARTS
from syncd.util.text import count, some

if TYPE_CHECKING:
    from syncd.content.offers import Catalog


@command(
    "subscribe",
    "subscribe anthropics/skills --list",
    "subscribe anthropics/skills --skill pdf --skill 'doc*'",
    "subscribe git@github.com:acme/skills.git --ref stable",
    "subscribe acme --only --skill review --skill deploy",
    "subscribe ~/src/my-skills --scope personal",
    busy=True,
)
@click.argument("source")
@click.option("--name", default="", help="What to call the source.")
@click.option("--ref", default="", help="A branch, tag or commit, instead of the default branch.")
@click.option("--path", default="", help="Look for skills only below this folder of the repository.")
@click.option("--skill", "include", multiple=True, metavar="GLOB", help="Take only these skills.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these skills out.")
@click.option(
    "--plugin", "plugins", multiple=True, metavar="NAME", help="Take a marketplace plugin's skills."
)
@click.option(
    "--with",
    "parts",
    multiple=True,
    type=click.Choice([*PARTS, ALL_PARTS], case_sensitive=False),
    metavar="PART",
    help="Also take subagents, commands, hooks, mcp or all.",
)
@click.option(
    "--agent", "agents", multiple=True, metavar="ID", shell_complete=agent_ids, help="Serve only these."
)
@click.option(
    "--scope", type=click.Choice(["team", "personal"], case_sensitive=False), help="Personal wins a name."
)
@click.option("--trust", is_flag=True, help="Never hold this source's updates for gaining powers.")
@click.option("--push", is_flag=True, help="It is your own repository: push your edits to it.")
@click.option("--only", is_flag=True, help="Replace its earlier --skill, --plugin and --exclude.")
@click.option("--verbatim/--no-verbatim", default=None, help="Install its files without adapting them.")
@click.option("--project", is_flag=True, help="Add it to this git repository's syncd.toml.")
@click.option("--commit/--no-commit", default=None, help="Whether git is to see the project's skills.")
@click.option("--list", "only_list", is_flag=True, help="Show its skills, and install nothing.")
def subscribe(call: Call, only_list: bool, scope: str | None, **options: Any) -> Result:
    """Add a repository or folder of skills, and sync it.

    SOURCE is owner/repo on GitHub, any git URL, the web address of a folder in a repository,
    a local folder, or the name of a source that you have.
    """
    request = actions.SubscribeRequest(scope=scope or "", **options)
    if request.commit is not None and not request.project:
        raise click.UsageError("--commit and --no-commit need --project.")
    if only_list:
        found = actions.preview(call.paths, request)
        return _offers(found.catalog, found.source.repository, verbose=call.verbose)
    return subscribed(call, actions.subscribe(call.paths, request, meanwhile=early.FOR_SUBSCRIBE))


def subscribed(call: Call, done: actions.Subscription) -> Result:
    """Make the result of a subscription, for this command and for `browse`."""
    from syncd.cli.changes import report_result
    from syncd.diagnostics.budget import overflow_after

    done.report.problems += overflow_after(call.paths, done.report, done.catalog)
    if not done.name:
        return report_result(call, done.report, source=None)
    verb = "Already subscribed" if done.is_unchanged else "Subscribed"
    heading = f"{verb} to {done.name}{_hosted(done.repository)}."
    return report_result(call, done.report, heading, about=done.name, source=done.name)


@command("unsubscribe", "unsubscribe acme", "unsubscribe acme --keep", "unsubscribe --all")
@click.argument("names", nargs=-1, metavar="[SOURCE]...", shell_complete=source_names)
@click.option("--keep", is_flag=True, help="Leave its skills as your own, without updates.")
@click.option("--all", "everything", is_flag=True, help="Every source that is not managed.")
@click.option("--project", is_flag=True, help="Remove it from this git repository's syncd.toml.")
def unsubscribe(call: Call, names: tuple[str, ...], keep: bool, everything: bool, project: bool) -> Result:
    """Remove a source, its skills and its cache. Skills that you edited go to the trash."""
    if bool(names) == everything:
        raise click.UsageError("Name a SOURCE, or give --all.")
    from syncd.actions.unsubscribe import unsubscribe
    from syncd.cli.changes import report_result

    gone, report = unsubscribe(call.paths, names, keep=keep, project=project)
    return report_result(
        call, report, f"Unsubscribed from {some(gone)}." if gone else "There are no sources."
    )


def _hosted(repository: str) -> str:
    """Name the host, which a short address leaves to GH_HOST."""
    return "" if os.path.isabs(repository) else f" at {repository}"


def _offers(catalog: "Catalog", repository: str, *, verbose: bool) -> Result:
    from syncd.content import power

    listed = (offer for offer in catalog.offers if not (offer.doubtful or offer.is_companion))
    offers = sorted(listed, key=lambda offer: offer.name)

    def text() -> Iterator[str]:
        rows = []
        for offer in offers:
            description = f"invalid: {offer.fault}" if offer.fault else " ".join(offer.summary.split())
            rows.append((offer.name, power.summary(offer.powers), description))
        yield from described(("SKILL", "POWERS", "DESCRIPTION"), rows)
        if catalog.parts:
            counts = [
                (plugin, *(str(len(parts.get(part, ())) or "") for part in PARTS))
                for plugin, parts in catalog.parts.items()
            ]
            yield from ("", *table(("PLUGIN", *map(str.upper, PARTS)), counts))
        if verbose:
            yield from (f"Passed over {skipped}." for skipped in catalog.skipped)
        yield f"{count(len(offers), 'skill')}{_hosted(repository)}. Nothing was installed."
        if catalog.skipped and not verbose:
            yield f"--verbose names {len(catalog.skipped):,} more that were passed over."

    skills = [
        {
            "name": offer.name,
            "path": offer.path,
            "description": offer.summary,
            "powers": sorted(map(str, offer.powers)),
            "invalid": offer.fault or None,
        }
        for offer in offers
    ]
    passed_over = [
        {"path": skipped.path, "reason": skipped.reason, "option": skipped.how or None}
        for skipped in catalog.skipped
    ]
    return Result(
        {"changes": [], "skills": skills, "plugins": catalog.parts, "passed_over": passed_over},
        text,
        catalog.problems,
        is_answer=True,
    )
