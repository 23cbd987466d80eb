import os
from collections.abc import Iterator

import click

from syncd.cli.command import Call, command, common_options, examples_text
from syncd.cli.output import Result, prose, relative_time, tilde
from syncd.service import control
from syncd.service.launch import plan_launch, run_tool
from syncd.service.presence import running_daemon, stalls
from syncd.util.problems import Problem
from syncd.util.text import some


@click.group("service", epilog=examples_text("service install", "service logs"))
@common_options
def service() -> None:
    """Run syncd in the background, as a systemd user unit or a launchd agent."""


@command("install", "service install", "service install --print", busy=True)
@click.option("--print", "only_print", is_flag=True, help="Show the unit or plist, and change nothing.")
def install(call: Call, only_print: bool) -> Result:
    """Start the service, now and at each login.

    It checks that it can fetch. It gets this shell's PATH, config, agent folders and SSH agent.
    Run this again when those change.
    """
    manager = control.find_manager(call.paths)
    data: dict[str, object] = {"manager": manager.name, "path": manager.path}
    if only_print:
        unit = manager.render(plan_launch(call.paths))
        return Result(data | {"text": unit}, unit.splitlines, is_answer=True)
    done = control.install(call.paths, manager)

    def text() -> Iterator[str]:
        yield from prose(f"The service is running (pid {done.pid}), from {tilde(manager.path)}.")
        if done.fetched:
            yield from prose(f"It fetched {some(done.fetched, 20)}.")

    return Result(data | {"pid": done.pid, "fetched": done.fetched}, text, done.problems)


@command("uninstall")
def uninstall(call: Call) -> Result:
    """Stop and remove the service. Skills and config stay."""
    removed = control.uninstall(call.paths, control.find_manager(call.paths))
    line = (
        "Removed the service. Your skills stay as they are." if removed else "The service is not installed."
    )
    return Result({"removed": removed}, lambda: [line])


@command("status")
def status(call: Call) -> Result:
    """Show whether the service runs, and whether it can fetch."""
    manager, state = control.find_manager(call.paths), running_daemon(call.paths)
    installed = os.path.lexists(manager.path)
    running = bool(installed and state and manager.is_active())
    problems = [*stalls(state), *state.problems, *filter(None, state.checked.values())] if state else []
    if installed and not running:
        remedy = "`syncd service logs` may say why, and `syncd service install` starts it."
        problems.append(Problem("service-not-running", "The service is not running.", remedy, "error"))

    def text() -> Iterator[str]:
        if installed:
            yield from prose(f"The service is installed for {manager.name}, in {tilde(manager.path)}.")
        else:
            yield "The service is not installed. `syncd service install` sets it up."
        if state:
            who = "It is running" if running else "A daemon is running outside it"
            yield f"{who}: pid {state.pid}, started {relative_time(state.started)}."

    data = {"manager": manager.name, "path": manager.path, "installed": installed, "running": running}
    return Result({**data, "pid": state.pid if state else None}, text, problems, is_answer=True)


@command("logs", "service logs --follow")
@click.option("-n", "--lines", type=click.IntRange(1), default=50, help="How many lines to show (50).")
@click.option("-f", "--follow", is_flag=True, help="Keep showing new lines.")
def logs(call: Call, lines: int, follow: bool) -> Result:
    """Show what the service has logged."""
    if follow and call.as_json:
        raise click.UsageError("--follow cannot go with --json.")
    manager = control.find_manager(call.paths)
    control.require_manager(manager)
    reader = manager.logs_command(lines, follow=follow)
    if follow:
        os.execvp(reader[0], reader)
    found = run_tool(*reader).splitlines()
    return Result({"lines": found}, lambda: found, is_answer=True)


for subcommand in (install, uninstall, status, logs):
    service.add_command(subcommand)
