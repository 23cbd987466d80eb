"""Names for the shell to complete, and the parameters that several commands take them in."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import click

from syncd.cli.root_user import checked_paths
from syncd.config.paths import Paths
from syncd.util.problems import SyncdError

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(names: Callable[[Paths], Iterable[str]]) -> Completer:
    """Make a completion, which never fails aloud."""

    def complete(context: click.Context, _: click.Parameter, start: str) -> list[str]:
        with suppress(SyncdError, OSError):
            paths = checked_paths(context.meta.get("syncd.config"))
            return sorted({name for name in names(paths) if name.startswith(start) and name.isprintable()})
        return []

    return complete


@_completer
def skill_names(paths: Paths) -> Iterable[str]:
    from syncd.diagnostics.inventory import list_skills
    from syncd.workspace import plans_here

    return (row.name for plan in plans_here(paths) for row in list_skills(plan))


@_completer
def source_names(paths: Paths) -> Iterable[str]:
    from syncd.config.load import load_config

    return load_config(paths).sources


@_completer
def agent_ids(paths: Paths) -> Iterable[str]:
    from syncd.agents.table import rows

    return rows()


@_completer
def trashed_names(paths: Paths) -> Iterable[str]:
    from syncd.store.trash import Trash

    return (entry.note.name for entry in Trash(paths.work).entries())


skill_argument = click.argument("skill", shell_complete=skill_names)
skills_argument = click.argument("skills", nargs=-1, metavar="[SKILL]...", shell_complete=skill_names)
source_option = partial(click.option, "--source", metavar="NAME", shell_complete=source_names)
