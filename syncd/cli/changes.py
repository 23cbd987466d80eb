"""A report of changes, in a few lines."""

from collections.abc import Iterable, Iterator, Mapping

from syncd.cli.agent_names import agent_name
from syncd.cli.command import Call
from syncd.cli.output import Result, prose, tilde
from syncd.reconcile.report import Report
from syncd.store.history import Change
from syncd.util.problems import Problem
from syncd.util.text import count, some

NO_SKILLS = "No skills yet. Add some with `syncd subscribe OWNER/REPO`."
# The problems that every pass finds again, until someone acts.
_LASTING = (
    "held",
    "conflict",
    "edited",
    "shadowed",
    "set-aside",
    "invalid",
    "agent-has-own",
    "bad-receipt",
    "no-such-skill",
    "unused-rename",
    "unknown-source",
    "no-config",
)
# By action: what was done, and what a dry run would do. What it was done to follows, or stands at `{}`.
_VERBS = {
    "install": ("Installed", "install"),
    "update": ("Updated", "update"),
    "merge": ("Merged your edits into", "merge your edits into"),
    "repair": ("Repaired", "repair"),
    "rename": ("Renamed", "rename"),
    "reset": ("Reset", "reset"),
    "resolve": ("Settled the conflict in", "settle the conflict in"),
    "remove": ("Removed", "remove"),
    "restore": ("Restored", "restore"),
    "shadow": ("Put away", "put away"),
    "disable": ("Switched off", "switch off"),
    "set-aside": ("Set aside", "set aside"),
    "return": ("Brought back", "bring back"),
    "move": ("Moved", "move"),
    "adopt": ("Adopted", "adopt"),
    "push": ("Pushed", "push"),
    "keep": ("Kept {} as your own", "keep {} as your own"),
    "lock": ("Wrote", "write"),
    "link": ("Linked", "link"),
    "unlink": ("Unlinked", "unlink"),
    "copy": ("Copied", "copy"),
    "uncopy": ("Removed the copy of", "remove the copy of"),
}
# After these, "from SOURCE" would say something else.
_WITHOUT_SOURCE = ("rename", "reset", "resolve", "move", "repair")


def report_result(
    call: Call,
    report: Report,
    heading: str = "",
    *,
    about: str | None = None,
    about_all: bool = False,
    verbs: Mapping[str, str] = {},
    **more: object,
) -> Result:
    """Make a command's result of a report. `more` adds fields to the JSON.

    Unless it is `about_all`, its text has the lasting problems only of the skills that changed, and of the
    source that it is `about`. `verbs` has its own words for some actions.
    """
    changed = {change.skill for change in report.changes if change.skill}

    def is_concerned(problem: Problem) -> bool:
        return about_all or problem.level == "error" or problem.skill in changed or problem.source == about

    elsewhere = [problem for problem in report.problems if _is_lasting(problem) and not is_concerned(problem)]

    def text() -> Iterator[str]:
        if heading:
            yield from prose(heading)
        for changes in _grouped(report.changes, verbs):
            yield from prose(_sentence(changes, verbs, dry_run=report.dry_run, verbose=call.verbose))
        levels = {problem.level for problem in report.problems if problem not in elsewhere}
        if not (report.changes or heading or levels & {"error", "decision"}):
            if report.live or (report.ledger.sources and not report.problems):
                yield f"Nothing to do: {count(report.live, 'skill')} in place."
            elif not report.problems:
                yield NO_SKILLS

    data = {"changes": report.changes, **more}
    return Result(data, text, report.problems, is_answer=report.dry_run, elsewhere=elsewhere)


def _is_lasting(problem: Problem) -> bool:
    is_about_a_source = problem.level == "warning" and bool(problem.source) and not problem.skill
    return problem.code in _LASTING or is_about_a_source


def _grouped(changes: list[Change], verbs: Mapping[str, str]) -> Iterable[list[Change]]:
    """Gather the changes that one sentence can tell."""
    groups: dict[tuple[str, ...], list[Change]] = {}
    for change in changes:
        key = change.project, change.kind, change.action, _origin(change, verbs)
        groups.setdefault(key, []).append(change)
    return groups.values()


def _origin(change: Change, verbs: Mapping[str, str]) -> str:
    """Give the words that name a change's source, where they belong in its sentence."""
    if not change.source or change.agent or change.action in _WITHOUT_SOURCE or change.action in verbs:
        return ""
    return f" to {change.source}" if change.action == "push" else f" from {change.source}"


def _sentence(changes: list[Change], verbs: Mapping[str, str], *, dry_run: bool, verbose: bool) -> str:
    first, action, kind = changes[0], changes[0].action, changes[0].kind
    done, to_do = _VERBS.get(action, (action.capitalize(), action))
    before, _, after = (f"Would {to_do}" if dry_run else verbs.get(action, done)).partition(" {}")
    names = list(dict.fromkeys(change.skill for change in changes))
    agents = [agent_name(agent) for agent in dict.fromkeys(change.agent for change in changes) if agent]
    where = f" for {some(agents, 7)}" if agents else _origin(first, verbs)
    if first.project and first.skill:
        where += " in this project"
    what, listed = count(len(names), kind), ""
    if len(names) == 1 and action == "rename" and action not in verbs:
        what = f"a {kind} to {first.skill}"
    elif len(names) == 1:
        what = ("" if kind == "skill" else f"the {kind} ") + (first.skill or tilde(first.path))
    elif verbose or not agents:
        listed = f": {some(names, len(names) if verbose or dry_run else 3)}"
    return f"{before} {what}{where}{after}{listed}."
