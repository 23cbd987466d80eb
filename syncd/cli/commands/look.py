"""The `status`, `agents` and `doctor` commands. Each imports what it alone needs, to start fast."""

from collections import Counter
from collections.abc import Iterator

import click
from msgspec.structs import asdict

from syncd import __version__
from syncd.agents.detect import Agent, find_agents
from syncd.cli.command import Call, command
from syncd.cli.output import Result, prose, relative_time, table, tilde
from syncd.util.text import count, some

_HOW = {"link": "links", "copy": "copies", "native": "reads the store"}


@command("status", "status")
def status(call: Call) -> Result:
    """Show whether the daemon runs, how each source is doing, and what awaits a decision."""
    from syncd.diagnostics.status import SourceStatus, current_status

    found = current_status(call.paths)
    daemon = found.daemon

    def row(source: SourceStatus) -> tuple[str, ...]:
        name = source.name + (" (project)" if source.project else "")
        if source.is_folder:
            return name, str(source.skills), "local folder", "-", "-"
        commit = (source.commit or "-")[:10] + (" (pinned)" if source.pinned and not source.project else "")
        commit += " (behind)" if source.behind else ""
        following = "manual" if source.manual else "-"
        if source.next_check:
            following = relative_time(source.next_check)
        return name, str(source.skills), commit, relative_time(source.last_success), following

    def text() -> Iterator[str]:
        if daemon:
            yield f"The daemon is running (process {daemon.pid}, started {relative_time(daemon.started)})."
        else:
            yield "The daemon is not running. `syncd service install` keeps skills current."
        if not found.is_config_broken:
            yield from prose(f"{count(found.skills, 'skill')} for {some(found.agents, 7) or 'no agent yet'}.")
        if week := found.this_week:
            size = f"+{week.added:,} -{week.removed:,} lines"
            updates = f"{count(week.updates, 'update')} to {count(week.skills, 'skill')}"
            yield from prose(f"This week: {updates}, {size}. See `syncd log --since 7d`.")
        if found.sources:
            headings = ("SOURCE", "SKILLS", "COMMIT", "LAST SUCCESS", "NEXT CHECK")
            yield ""
            yield from table(headings, map(row, found.sources), squeeze=0)
        if found.problems:
            yield ""

    running = {"running": bool(daemon), "pid": daemon and daemon.pid, "started": daemon and daemon.started}
    data = asdict(found) | {"daemon": running, "version": __version__}
    return Result(data, text, found.problems, is_config_broken=found.is_config_broken)


@command("agents", "agents", "agents --all")
@click.option("--all", "everyone", is_flag=True, help="Also the agents that are not on this machine.")
def agents(call: Call, everyone: bool) -> Result:
    """Show the agents found on this machine, and how each is served."""
    from syncd.config.load import load_config

    paths = call.paths
    known = find_agents(paths.home, paths.store, load_config(paths).agents)
    shown = [agent for agent in known if everyone or agent.detected]

    def text() -> Iterator[str]:
        rows = [(agent.id, _served(agent), agent.row.evidence, tilde(agent.path)) for agent in shown]
        headings = ("AGENT", "SERVED BY", "EVIDENCE", "OWN FOLDER")
        if rows:
            yield from table(headings, rows)
        else:
            yield "No agent was found."
        if not everyone:
            yield f"{len(known) - len(shown)} more are known but not installed; --all shows them."

    data = [
        {
            "id": agent.id,
            "name": agent.row.name,
            "detected": agent.detected,
            "path": agent.path,
            "mode": agent.mode,
            "evidence": agent.row.evidence,
            "excluded": agent.excluded,
        }
        for agent in known
    ]
    return Result({"agents": data}, text, is_answer=True)


def _served(agent: Agent) -> str:
    if not agent.detected:
        return "not found"
    return "excluded" if agent.excluded else _HOW[agent.mode]


@command("doctor", "doctor", "doctor .", "doctor . --strict --base origin/main")
@click.argument("path", required=False, type=click.Path(exists=True, file_okay=False))
@click.option("--strict", is_flag=True, help="With PATH: also fail on what installs with a flaw.")
@click.option("--base", default="", metavar="REF", help="With PATH: say what has changed since REF.")
def doctor(call: Call, path: str | None, strict: bool, base: str) -> Result:
    """Find what keeps skills from working, and say what to do about it.

    With PATH, check that skill repository instead, as it is on disk. Errors give exit status 1,
    so this suits its CI.
    """
    if (strict or base) and not path:
        raise click.UsageError("--strict and --base go only with a PATH.")
    lines = []
    more: dict[str, object] = {}
    if path and base:
        from syncd.diagnostics.proposal import compare_with

        found = more["base"] = compare_with(path, base)
        lines += [f"Adds {name}." for name in found.added] + [f"Removes {name}." for name in found.removed]
        lines += [f"Renames {was} to {now}." for was, now in found.renamed.items()]
        lines += [f"{name} gains {power}" for name, powers in found.powers.items() for power in powers]
        lines = lines or ["No skill is added, removed or renamed, and none gains a power."]
    if path:
        from syncd.diagnostics.repository import check_repository

        skills, problems = check_repository(path, strict=strict)
        checked = count(skills, "skill")
    else:
        from syncd.diagnostics.doctor import check_machine

        checkup = check_machine(call.paths)
        skills, problems, more["in_place"] = checkup.found, checkup.problems, checkup.in_place
        checked = count(checkup.in_place, "skill")
        if skills > checkup.in_place:
            checked += f" and {skills - checkup.in_place:,} that syncd does not serve"
    levels = Counter(problem.level for problem in problems)
    tally = [count(levels[name], name) for name in ("error", "decision", "warning", "note") if levels[name]]
    line = f"Checked {checked}: {', '.join(tally) or 'no problems'}."
    return Result(
        {"skills": skills, **more},
        lambda: [part for each in (*lines, line) for part in prose(each)],
        problems,
    )
