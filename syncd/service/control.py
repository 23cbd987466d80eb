"""Installing the service, seeing that it works, and removing it."""

import os
import sys
import time
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.load import load_config
from syncd.config.model import Config
from syncd.config.paths import Paths
from syncd.service import ssh_agent
from syncd.service.launch import Launch, installation_problems, plan_launch
from syncd.service.launchd import Launchd
from syncd.service.presence import DaemonState, already_running, running_daemon
from syncd.service.systemd import Systemd
from syncd.util.files import replace_file
from syncd.util.problems import Problem, SyncdError

Manager = Launchd | Systemd
START_SECONDS = 15
FETCH_SECONDS = 60


class StartedService(Struct, frozen=True):
    pid: int
    fetched: list[str]  # By the service itself, in its own environment.
    problems: list[Problem]


def find_manager(paths: Paths) -> Manager:
    return Launchd(paths) if sys.platform == "darwin" else Systemd()


def require_manager(manager: Manager) -> None:
    if cause := manager.why_unavailable():
        raise SyncdError(
            "no-service-manager",
            f"No {manager.name} answers for this user: {cause}.",
            "Run `syncd daemon` instead, from a container's entry point or any supervisor, "
            "or run `syncd sync` from cron.",
        )


def install(paths: Paths, manager: Manager) -> StartedService:
    """Write the service's file, start it, and wait until it has fetched each source."""
    config = load_config(paths)
    launch = plan_launch(paths)
    require_manager(manager)
    if (other := running_daemon(paths)) and not manager.is_active():
        raise already_running(other)
    replace_file(manager.path, manager.render(launch).encode())
    ssh_agent.link_shell_agent(paths)
    since = time.time()
    manager.start()
    state = _await_fetches(paths, config, since)
    fetched = [name for name, problem in state.checked.items() if problem is None]
    problems = _unfetched(config, state, launch) + state.problems + installation_problems() + manager.advice()
    return StartedService(state.pid, fetched, problems)


def uninstall(paths: Paths, manager: Manager) -> bool:
    """Remove the service, and say whether there was one. Skills and config stay."""
    if not os.path.lexists(manager.path):
        return False
    manager.remove()
    with suppress(FileNotFoundError):
        os.unlink(ssh_agent.link_path(paths))
    return True


def _await_fetches(paths: Paths, config: Config, since: float) -> DaemonState:
    wanted = set(config.scheduled_sources)
    began = last_seen = time.monotonic()
    while True:
        state, now = running_daemon(paths), time.monotonic()
        if state and state.started >= since:
            last_seen = now
            has_fetched = state.passes and wanted <= set(state.checked)
            if has_fetched or now > began + config.timeout + FETCH_SECONDS:
                return state
        elif now > last_seen + START_SECONDS:
            message = "The service is installed, but its daemon is not running."
            raise SyncdError("service-not-running", message, "`syncd service logs` shows why.")
        time.sleep(0.05)


def _unfetched(config: Config, state: DaemonState, launch: Launch) -> list[Problem]:
    problems = []
    for name, source in config.git_sources.items():
        if source.interval is None:
            message = f'The service will not fetch {name}: its interval is "manual".'
            problems.append(Problem("manual", message, "`syncd sync` fetches it.", "note", source=name))
        elif name not in state.checked:
            message = f"The service has not finished fetching {name}."
            remedy = "Check later with `syncd service status`."
            problems.append(Problem("unconfirmed", message, remedy, "error", source=name))
        elif failure := state.checked[name]:
            message = f"The service could not fetch {name}. {failure.message}"
            remedy = f"{failure.remedy} {_differences(launch)}"
            problems.append(replace(failure, message=message, remedy=remedy, level="error", source=name))
    return problems


def _differences(launch: Launch) -> str:
    lacks = "cannot ask for a password"
    if launch.withheld:
        lacks += f" and is not given this shell's {', '.join(launch.withheld)}"
    return (
        f"If `syncd sync` works here, note that the service {lacks}: keep the login in a git credential "
        "helper, in git's config or in an SSH agent, then run `syncd service install` again."
    )
