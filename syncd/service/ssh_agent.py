"""A way to the SSH agent that outlives a login.

Many agents listen at a new path after each login. The service is then given a link as its SSH_AUTH_SOCK,
and a pattern for such paths; the daemon points the link at a successor once the agent behind it is gone.
"""

import glob
import os
import re
import socket
import stat
import threading
from contextlib import suppress

from syncd.config.paths import Paths

PATTERN_VARIABLE = "SYNCD_SSH_AGENTS"
# The end of a path that changes with each login, and the same as a pattern.
_PER_LOGIN = {
    r"ssh-[^/]+/agent\.\d+": "ssh-*/agent.*",  # OpenSSH, started or forwarded.
    r"agent/s\.[^/]+": "agent/s.*",  # OpenSSH from 10.1.
    r"agent\.\d+": "agent.*",  # WezTerm.
    r"vscode-ssh-auth-[^/]+": "vscode-ssh-auth-*",
    r"auth-agent\d+/listener\.sock": "auth-agent*/listener.sock",  # Tailscale.
}
_relinking = threading.Lock()


def agent_variables(paths: Paths) -> dict[str, str]:
    """Give the variables by which the service reaches the agent that this shell uses."""
    path = os.environ.get("SSH_AUTH_SOCK", "")
    if not os.path.isabs(path) or "/com.apple.launchd." in path:
        return {}  # launchd gives each job the current path of its own agent.
    for ending, pattern in _PER_LOGIN.items():
        if found := re.fullmatch(f"(.*/){ending}", path):
            return {"SSH_AUTH_SOCK": link_path(paths), PATTERN_VARIABLE: glob.escape(found[1]) + pattern}
    return {"SSH_AUTH_SOCK": path}


def link_path(paths: Paths) -> str:
    return f"{paths.state}/ssh-agent"


def link_shell_agent(paths: Paths) -> None:
    if PATTERN_VARIABLE in agent_variables(paths):
        _point(link_path(paths), os.environ["SSH_AUTH_SOCK"])


def follow_agent(paths: Paths) -> None:
    """If the linked agent is gone, link the newest one of the same kind that this user runs."""
    pattern = os.environ.get(PATTERN_VARIABLE)
    if not pattern:
        return
    with _relinking, suppress(OSError):
        if not _is_own_agent(link_path(paths)):
            successors = list(filter(_is_own_agent, glob.glob(pattern)))
            if successors:
                _point(link_path(paths), max(successors, key=os.path.getmtime))
            else:  # Anyone may take over a dead path in a shared folder.
                os.unlink(link_path(paths))


def _is_own_agent(path: str) -> bool:
    try:
        status = os.stat(path)
        if not stat.S_ISSOCK(status.st_mode) or status.st_uid != os.getuid():
            return False
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            probe.connect(os.path.realpath(path))
    except OSError:
        return False
    return True


def _point(link: str, target: str) -> None:
    os.makedirs(os.path.dirname(link), exist_ok=True)
    with suppress(FileNotFoundError):
        os.unlink(link)
    os.symlink(target, link)
