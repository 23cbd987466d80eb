"""Root in a person's home: refusing such a run, and explaining the files that one left."""

import os
import pwd
import shlex
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from syncd.config.paths import Paths, find_paths
from syncd.util.files import entries, is_within
from syncd.util.problems import Problem, UsageError

_ROOT = 0
_FROM_THE_DISK = ("disk", "write", "ledger", "consent")  # Their own remedies would mislead.
_MAY_BE_REFUSALS = (*_FROM_THE_DISK, "config", "git", "no-repository", "no-folder", "bad-receipt", "bad-lock")


def checked_paths(config: str | None = None) -> Paths:
    """Find the paths that a command works with. Raises if root would write in another user's place."""
    paths = find_paths(config)
    _refuse_root_in_anothers_place(paths)
    return paths


def _refuse_root_in_anothers_place(paths: Paths) -> None:
    """Refuse to run as root in a person's home or project: they could not change what root writes."""
    if os.geteuid() != _ROOT or (path := _anothers_place(paths)) is None:
        return
    owner = _owner(path)
    user = account.pw_name if (account := _account(owner)) else f"user {owner}"
    raise UsageError(
        "root",
        f"syncd is running as root, but {path} belongs to {user}, who could not change what root writes.",
        f"Run it as {user}: without sudo, or with `--user {owner}` for a container. "
        "For root's own skills, use `sudo -i`, or set HOME to root's own folder.",
    )


def explain_roots_files(paths: Paths, problems: list[Problem]) -> list[Problem]:
    """Where a failure may come from files that root left, give the one remedy for that."""
    if os.geteuid() == _ROOT or not any(problem.code in _MAY_BE_REFUSALS for problem in problems):
        return problems
    folders = sorted({_topmost(paths, folder) for folder in _written(paths) if _holds_roots(folder)})
    if not folders:
        return problems
    command = f"sudo chown -Rh {os.geteuid()}:{os.getegid()} {shlex.join(folders)}"
    message = "Some of syncd's files belong to root, as after a run with sudo."
    cause = Problem("root-files", message, f"Take them back with `{command}`.", "error")
    return [replace(each, remedy="") if each.code in _FROM_THE_DISK else each for each in problems] + [cause]


def _anothers_place(paths: Paths) -> str | None:
    """Find a folder that is not root's. In a container, root may be the person, in a home with no account."""
    if sudoer := os.environ.get("SUDO_UID"):
        from syncd.projects.project import current_project

        project = current_project(paths)
        for path in [paths.home, *([project.root] if project else [])]:
            if _owner(path) != _ROOT and str(_owner(path)) == sudoer:
                return path
    if os.path.exists(paths.work):  # Whoever has been using syncd here.
        return paths.work if _owner(paths.work) != _ROOT else None
    account = _account(_owner(paths.home))
    if not account or account.pw_uid == _ROOT:
        return None
    return paths.home if os.path.realpath(account.pw_dir) == os.path.realpath(paths.home) else None


def _written(paths: Paths) -> Iterator[str]:
    """List the folders that a run of syncd writes to."""
    from syncd.agents.detect import AgentChoices, detected_agents
    from syncd.projects.project import current_project

    agents = detected_agents(paths.home, paths.store, AgentChoices())
    config_folder = os.path.dirname(paths.config)
    config = config_folder if os.path.basename(config_folder) == "syncd" else paths.config
    folders = [config, paths.data, paths.cache, paths.state, paths.store, paths.work]
    folders += [agent.real_path for agent in agents]
    yield from (path for path in folders if _is_below_home(paths, path))
    if project := current_project(paths):
        inside = [".agents", *(path for agent in agents for path in agent.row.project.split())]
        yield from (f"{project.root}/{path}" for path in [*inside, "syncd.lock"])
        yield f"{project.checkout.git_dir}/syncd"


def _holds_roots(path: str) -> bool:
    """Say whether root owns anything in a folder. What a link leads to may rightly be root's."""
    pending = [path]
    while pending:
        path = pending.pop()
        try:
            if os.lstat(path).st_uid == _ROOT:
                return True
            if not os.path.islink(path):
                pending += [entry.path for entry in entries(path)]
        except OSError:
            continue
    return False


def _topmost(paths: Paths, path: str) -> str:
    """Climb to the highest folder that root made on the way to a path, such as ~/.cache."""
    while _is_below_home(paths, parent := os.path.dirname(path)) and _owner(parent) == _ROOT:
        path = parent
    return path


def _is_below_home(paths: Paths, path: str) -> bool:
    homes = {paths.home, os.path.realpath(paths.home)}
    return path not in homes and any(is_within(path, home) for home in homes)


def _owner(path: str) -> int:
    """Give a path's owner, or root if it is missing."""
    with suppress(OSError):
        return os.stat(path).st_uid
    return _ROOT


def _account(user: int) -> pwd.struct_passwd | None:
    with suppress(KeyError):
        return pwd.getpwuid(user)
    return None
