from collections.abc import Iterator

import click
from msgspec.structs import asdict, replace

from syncd.cli.command import Call, command
from syncd.cli.matrix import matrix
from syncd.cli.output import Result
from syncd.insight.inventory import rows_of, surveys_here, unapplied
from syncd.reconcile.passes import Survey


@command("list", "list", "list --all")
@click.option(
    "--all", "everything", is_flag=True, help="Also agents' folders, commands, subagents and plugins."
)
def list_skills(call: Call, everything: bool) -> Result:
    """Show skills against agents: your own, each source's, and the current project's."""
    surveys = surveys_here(call.places)
    rows = [row for seen in surveys for row in rows_of(seen)]
    agents = list(dict.fromkeys(agent.id for seen in surveys for agent in seen.site.agents))

    def text() -> Iterator[str]:
        yield from (
            matrix(rows, agents) if rows else ["No skills yet. Add some with `syncd subscribe OWNER/REPO`."]
        )

    # Listing succeeds whatever it finds, so a source that cannot be read is only a warning here.
    problems = [replace(one, level="warning") for seen in surveys for one in seen.found.problems]
    problems += [problem for seen in surveys for problem in unapplied(seen)]
    result = Result({"skills": rows}, text, problems, is_answer=True)
    return _with_the_rest(result, surveys, call.verbose) if everything else result


def _with_the_rest(result: Result, surveys: list[Survey], verbose: bool) -> Result:
    from syncd.cli.scattered import sections  # These bring in the YAML parser.
    from syncd.insight.scattered import scattered

    rest = scattered(surveys)
    return Result(
        result.data | asdict(rest),
        lambda: [*result.text(), *sections(rest, verbose=verbose)],
        result.problems + rest.problems,
        is_answer=True,
    )
