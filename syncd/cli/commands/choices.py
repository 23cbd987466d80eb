"""Commands that choose which skills, and which version of a source."""

from typing import Any

import click

from syncd.actions import naming, pinning
from syncd.actions.switching import Setting
from syncd.cli.changes import report_result
from syncd.cli.command import Call, command
from syncd.cli.completion import agent_ids, skill_argument, skills_argument, source_names, source_option
from syncd.cli.output import Result
from syncd.cli.switches import VERBS, switch
from syncd.reconcile.report import Report

_agents = click.option(
    "--agent", "agents", multiple=True, metavar="ID", shell_complete=agent_ids, help="Only for this agent."
)
_source = click.argument("source", shell_complete=source_names)
_of_source = source_option(default="", help="Only of this source.")
_project = click.option("--project", is_flag=True, help="In this git repository's syncd.toml.")


@command(
    "disable", "disable pdf docx", "disable 'azure-*'", "disable --source acme", "disable pdf --agent codex"
)
@skills_argument
@_of_source
@_agents
@_project
def disable(call: Call, **options: Any) -> Result:
    """Switch skills off, for all agents or some. Your edits are kept.

    SKILL may be a pattern, which also covers skills that arrive later. With --source, it is the
    skills that the source has now, or those of them that match.
    """
    return _switch(call, "off", **options)


@command("enable", "enable pdf docx", "enable --source acme", "enable deploy --on-request")
@skills_argument
@_of_source
@click.option("--on-request", is_flag=True, help="Keep it out of the model's listing, and callable.")
@_agents
@_project
def enable(call: Call, on_request: bool, **options: Any) -> Result:
    """Switch skills on again, by name, pattern or source."""
    if on_request and options["agents"]:
        raise click.UsageError("--on-request is for every agent, so it cannot go with --agent.")
    return _switch(call, "on-request" if on_request else "on", **options)


def _switch(
    call: Call, setting: Setting, skills: tuple[str, ...], source: str, agents: tuple[str, ...], project: bool
) -> Result:
    if not (skills or source):
        raise click.UsageError("Name a SKILL, or a source with --source.")
    report = switch(call.paths, skills, setting, agents, source=source, project=project)
    return report_result(call, report, verbs=VERBS[setting])


@command("prefer", "prefer review acme", "prefer review --forget")
@skill_argument
@click.argument("source", default="", shell_complete=source_names)
@click.option("--forget", is_flag=True, help="Leave the name to the order of the sources again.")
@_project
def prefer(call: Call, skill: str, source: str, forget: bool, project: bool) -> Result:
    """Choose the source that gets a name which several offer."""
    if bool(source) == forget:
        raise click.UsageError("Name a SOURCE, or give --forget.")
    if forget:
        report = naming.forget_preference(call.paths, skill, project=project)
        return report_result(call, report, f"No source is preferred for {skill} now.")
    report = naming.prefer(call.paths, skill, source, project=project)
    return report_result(call, report, f"{source} has the name {skill}.")


@command("rename", "rename review acme-review --source acme", "rename legal/skills/review legal-review")
@skill_argument
@click.argument("new", default="")
@_of_source
@click.option("--forget", is_flag=True, help="SKILL is a new name that no skill gets any more: drop it.")
@_project
def rename(call: Call, skill: str, new: str, source: str, forget: bool, project: bool) -> Result:
    """Install a source's skill under another name. Your edits go with it.

    Where a source has two skills of one name, give the path in its repository as SKILL.
    """
    if bool(new) == forget:
        raise click.UsageError("Give a NEW name, or --forget.")
    if forget:
        report = naming.forget_rename(call.paths, skill, source, project=project)
        return report_result(call, report, f"Dropped the new name {skill}.")
    report = naming.rename(call.paths, skill, new, source, project=project)
    heading = "" if report.changes else f"{skill} has its new name."  # It may be switched off.
    return report_result(call, report, heading, verbs={"rename": f"Renamed {skill} to"})


@command("pin", "pin acme", "pin acme v1.2", busy=True)
@_source
@click.argument("ref", default="")
def pin(call: Call, source: str, ref: str) -> Result:
    """Keep a source at one commit: the installed one, or the one that REF names now."""
    return _pinned(call, source, *pinning.pin(call.paths, source, ref))


@command("rollback", "rollback acme", busy=True)
@_source
def rollback(call: Call, source: str) -> Result:
    """Go back to the version of a source that was installed before this one, and stay there."""
    return _pinned(call, source, *pinning.rollback(call.paths, source))


@command("unpin", "unpin acme", busy=True)
@_source
def unpin(call: Call, source: str) -> Result:
    """Let a pinned source follow its branch again."""
    report = pinning.unpin(call.paths, source)
    return report_result(call, report, f"{source} gets updates again.", about=source)


def _pinned(call: Call, source: str, commit: str, report: Report) -> Result:
    heading = f"{source} stays at {commit[:10]} until `syncd unpin {source}`."
    return report_result(call, report, heading, about=source, commit=commit)
