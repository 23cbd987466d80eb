"""What systemd and launchd have in common: starting syncd as this shell would, and running their tools."""

import os
import re
import shlex
import subprocess
import sys

from msgspec import Struct

from syncd.agents.detect import variables
from syncd.config.paths import Paths
from syncd.service.ssh_agent import agent_variables
from syncd.util.files import read_bytes
from syncd.util.problems import Problem, SyncdError, UsageError

_PLACES = "HOME XDG_CONFIG_HOME XDG_CONFIG_DIRS XDG_CACHE_HOME XDG_STATE_HOME XDG_DATA_HOME"
_OWN = "SYNCD_CLAUDE_MANAGED_DIR PYTHONPATH PYTHONUSERBASE"
_GIT = "GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_SSH GIT_SSH_COMMAND GIT_SSH_VARIANT"
_CERTIFICATES = "GIT_SSL_CAINFO GIT_SSL_CAPATH GIT_SSL_CERT GIT_SSL_KEY SSL_CERT_FILE SSL_CERT_DIR"
_PROXIES = "http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY"
_CREDENTIAL_STORES = "GH_CONFIG_DIR GLAB_CONFIG_DIR GCM_CREDENTIAL_STORE GNUPGHOME PASSWORD_STORE_DIR"
CARRIED = " ".join((_PLACES, _OWN, _GIT, _CERTIFICATES, _PROXIES, _CREDENTIAL_STORES)).split()

# Ways to log in that a unit file must not hold, because other programs can read it.
_SECRETS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "GIT_CONFIG_COUNT")
_PASSWORD = re.compile(r"://[^/\s]*@|^[^/\s]+:[^/\s]*@|\bsshpass\b")


class Launch(Struct, frozen=True):
    command: list[str]
    environment: dict[str, str]
    withheld: list[str] = []  # Variables of this shell that the service lacks, since they hold secrets.


def plan_launch(paths: Paths) -> Launch:
    """Work out the command and the environment with which the service is to start."""
    shell = {name: os.environ[name] for name in (*CARRIED, *variables()) if os.environ.get(name)}
    with_password = [name for name, value in shell.items() if _PASSWORD.search(value)]
    environment = {name: value for name, value in shell.items() if name not in with_password}
    # A relative entry would mean another folder to the service.
    environment["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isabs, os.get_exec_path())))
    environment["SYNCD_CONFIG"] = paths.config
    environment |= agent_variables(paths)
    command = [*syncd_command(), "daemon"]
    for name, value in [("The path of syncd", command[0]), *environment.items()]:
        if re.search("[\x00-\x1f\x7f\ud800-\udfff]", value):
            raise UsageError(
                "service-environment",
                f"{name} cannot go in a service's file: it holds control characters or is not UTF-8.",
                "Change or unset it, then run `syncd service install` again.",
            )
    withheld = with_password + [name for name in _SECRETS if os.environ.get(name)]
    return Launch(command, dict(sorted(environment.items())), withheld)


def syncd_command() -> list[str]:
    """Give the command that starts syncd. Its script keeps its path across upgrades, unlike Python."""
    script = os.path.abspath(sys.argv[0])
    if os.path.basename(script) == "syncd" and os.path.isfile(script) and os.access(script, os.X_OK):
        return [script]
    return [sys.executable, "-P", "-m", "syncd"]  # -P: never a folder named syncd in the current one.


def installation_problems() -> list[Problem]:
    """Warn if syncd runs from a cache that uv or pipx may clean."""
    if not re.search(r"/archive-v\d+/|/(\.cache|Caches)/pipx/|/pipx/\.cache/", sys.prefix):
        return []
    message = f"The service runs syncd from a cache ({sys.prefix}), and will stop when that is cleaned."
    remedy = "Install syncd with `uv tool install` or `pipx install`, then run `syncd service install` again."
    return [Problem("temporary-install", message, remedy)]


def template(name: str) -> bytes:
    package = os.path.dirname(os.path.realpath(__file__))
    packaged = f"{package}/units/{name}"  # A wheel has it here; a checkout has it at its root.
    return read_bytes(packaged if os.path.exists(packaged) else f"{package}/../../service-units/{name}")


def try_tool(*command: str) -> subprocess.CompletedProcess[str]:
    """Run a manager's tool. One that is missing or hangs reads as one that failed."""
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=120
        )
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]}: {error.strerror}")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", f"{command[0]} did not answer")


def why_failed(done: subprocess.CompletedProcess[str]) -> str:
    """Say why a command failed. Empty if it did not."""
    if done.returncode == 0:
        return ""
    return " ".join((done.stderr or done.stdout).split()).rstrip(".") or f"exit status {done.returncode}"


def run_tool(*command: str) -> str:
    """Run a manager's tool and give its output, or raise."""
    done = try_tool(*command)
    if cause := why_failed(done):
        remedy = "`syncd service logs` may say more, and `syncd daemon` runs the same thing in a terminal."
        raise SyncdError("service-manager", f"`{shlex.join(command)}` failed: {cause}.", remedy)
    return done.stdout
