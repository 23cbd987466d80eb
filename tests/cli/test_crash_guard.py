"""The suite's own guard: a test in which syncd crashes fails, even if it asserts nothing."""

import subprocess
import sys
from pathlib import Path

from tests.support.home import write

CARELESS_TESTS = """
import subprocess
import pytest
from tests.daemon.running import Daemon
from tests.support.home import COMMAND, write

@pytest.fixture(params=["crashing", "sound"])
def env(request, tmp_path):
    if request.param == "crashing":
        write(tmp_path / "fault/sitecustomize.py", "import syncd.reconcile.plan as p; p.observe = None")
    return {"PYTHONPATH": str(tmp_path / "fault")}

def test_command(home, env):
    home.run("sync", status=None, env=env)

def test_process(home, env):
    subprocess.run([*COMMAND, "sync"], env=home.env | env, capture_output=True)

def test_daemon(home, env):
    Daemon(home, env).ready().stop()
"""


def test_a_crash_fails_the_test_that_saw_it(tmp_path):
    write(tmp_path / "test_careless.py", CARELESS_TESTS)
    options = ["-p", "tests.conftest", "-p", "no:cacheprovider", "-rfE", f"--basetemp={tmp_path}/inner"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, tmp_path / "test_careless.py"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    verdicts = [line for line in done.stdout.splitlines() if line.startswith(("FAILED", "ERROR "))]
    failed = {line.partition("::")[2].split()[0] for line in verdicts}
    assert failed == {f"test_{runner}[crashing]" for runner in ("command", "process", "daemon")}, done.stdout
