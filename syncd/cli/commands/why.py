from collections.abc import Iterator

from msgspec.structs import asdict

from syncd.cli.agent_names import agent_name
from syncd.cli.command import Call, command
from syncd.cli.completion import skill_argument
from syncd.cli.output import Result, indented, styled
from syncd.diagnostics.why import AgentAnswer, FoundSkill, ShownCandidate, explain
from syncd.util.text import one_line

_VERBS = {
    "loaded": "loads",
    "varies": "may load",
    "human-only": "human-only:",
    "on-demand": "later loads",
    "hidden": "passes over",
    "dropped": "drops",
    "off": "ignores",
}


@command("why", "why review", "why my-plugin:review")
@skill_argument
def why(call: Call, skill: str) -> Result:
    """Explain who has a name, by which rule, and what each agent loads in the current folder."""
    found = explain(call.paths, skill)

    def text() -> Iterator[str]:
        yield styled(one_line(f"Candidates for {found.name}"), bold=True)
        for shown in found.candidates:
            yield from _candidate_lines(shown)
        yield from ("", styled("In this folder", bold=True))
        width = max((len(agent_name(answer.id)) + 2 for answer in found.agents), default=0)
        for answer in found.agents:
            yield from _answer_lines(answer, found.name, width)
        if not found.agents:
            yield "  No agent was found."

    return Result(asdict(found), text, found.problems, is_answer=True)


def _candidate_lines(shown: ShownCandidate) -> Iterator[str]:
    origin = f"{shown.scope} {shown.kind} {shown.name}"
    if shown.source:
        origin = f"source {shown.source} ({shown.scope})"
    where = " in this project" if shown.source and shown.project else ""
    yield from indented(1, f"{origin}{where}: {shown.reason}", f"{shown.state:10}")
    if shown.folder:
        yield from indented(6, shown.folder)


def _answer_lines(answer: AgentAnswer, name: str, width: int) -> Iterator[str]:
    lines = [_found_line(found, name) for found in answer.found] or [f"nothing: {answer.reason}"]
    for number, line in enumerate(lines):
        yield from indented(1, line, ("" if number else agent_name(answer.id)).ljust(width))


def _found_line(found: FoundSkill, name: str) -> str:
    kind = found.scope if found.kind == "skill" else f"{found.scope} {found.kind}"
    alias = f", as {found.name}" if found.name != name else ""
    reason = f": {found.reason}" if found.reason else ""
    without = f", without {', '.join(found.left_out)}" if found.left_out else ""
    return f"{_VERBS[found.outcome]} {found.folder} ({kind}{alias}){without}{reason}"
