"""What systemd and launchd have in common."""

import os
import shlex
import subprocess

from syncd.util.files import read_bytes
from syncd.util.problems import SyncdError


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
    """Why a command failed; empty if it did not."""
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
