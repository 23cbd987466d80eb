from collections.abc import Iterator

from syncd.base.text import count
from syncd.cli.command import Call, command
from syncd.cli.output import Result
from syncd.cli.tables import table
from syncd.insight.inventory import rows_of, surveys_here


@command("list", "list")
def list_skills(call: Call) -> Result:
    """Show skills against agents."""
    rows = [row for seen in surveys_here(call.places) for row in rows_of(seen)]

    def text() -> Iterator[str]:
        cells = [(row.name, row.state, row.source or "", " ".join(row.agents)) for row in rows]
        yield from table(("SKILL", "STATE", "SOURCE", "AGENTS"), cells, squeeze=(3, 2))
        yield f"{count(len(rows), 'skill')}."

    return Result({"skills": rows}, text, is_answer=True)
