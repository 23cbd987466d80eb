"""The texts given to systemd and launchd."""

import plistlib
import shutil
import subprocess
from pathlib import Path

import pytest

from syncd.config.paths import find_paths
from syncd.service.launch import Launch, plan_launch, template
from syncd.service.launchd import Launchd
from syncd.service.systemd import Systemd
from syncd.util.problems import UsageError
from tests.support.repo import Script, write_files

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def verify(folder, text):
    unit = Path(folder) / "syncd.service"
    unit.write_text(text)
    command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "syncd.service" not in done.stderr


@needs_systemd
def test_systemd_accepts_the_unit_as_shipped(home, tmp_path):
    write_files(home.path, {".local/bin/syncd": Script("#!/bin/sh\n")})
    verify(tmp_path, template("syncd.service").decode())


@needs_systemd
@pytest.mark.parametrize("folder", ["plain", "a b", "100%h", "$HOME", "o'neil", 'q"\\', "ünï"])
def test_systemd_finds_the_program_in_any_folder(tmp_path, folder):
    write_files(tmp_path, {f"{folder}/syncd": Script("#!/bin/sh\n")})
    launch = Launch([f"{tmp_path}/{folder}/syncd", "daemon"], {"CODEX_HOME": f"/{folder}"})
    verify(tmp_path, Systemd().render(launch))


def test_dollars_are_doubled_in_arguments_only():
    lines = Systemd().render(Launch(["/a $b%/syncd", "$c"], {"X": '/d $e%"\\'})).splitlines()
    assert 'ExecStart="/a $b%%/syncd" "$$c"' in lines
    assert r'Environment="X=/d $e%%\"\\"' in lines
    assert "Type=notify" in lines


def test_the_plist_holds_the_command_and_environment_as_they_are():
    places = find_paths()
    launch = Launch(["/a <b> & $c%/syncd", "daemon"], {"PATH": '/x "y"'})
    assert plistlib.loads(Launchd(places).render(launch).encode()) == {
        "Label": "local.syncd",
        "ProgramArguments": launch.command,
        "EnvironmentVariables": launch.environment,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": 10,
        "StandardOutPath": f"{places.logs}/daemon.log",
        "StandardErrorPath": f"{places.logs}/daemon.log",
    }


def test_the_plist_as_shipped_starts_the_daemon(home):
    write_files(home.path, {".local/bin/syncd": Script('#!/bin/sh\necho "$@" >&2\n')})
    subprocess.run(plistlib.loads(template("local.syncd.plist"))["ProgramArguments"], check=True)
    assert (home.path / "Library/Logs/syncd/daemon.log").read_text() == "daemon\n"


def test_the_service_gets_what_decides_where_things_are(home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home.path / "claude"))
    monkeypatch.setenv("PATH", "/one:.:bin:/two:/one")
    monkeypatch.setenv("UNRELATED", "1")
    environment = plan_launch(find_paths("other.toml")).environment
    assert environment["CLAUDE_CONFIG_DIR"] == str(home.path / "claude")
    assert environment["XDG_STATE_HOME"] == home.env["XDG_STATE_HOME"]
    assert environment["SYNCD_CONFIG"] == str(home.path / "other.toml")
    assert environment["PATH"] == "/one:/two"
    assert "UNRELATED" not in environment


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GH_TOKEN", "s3cret"),
        ("https_proxy", "http://me:s3cret@localhost"),
        ("ALL_PROXY", "me:s3cret@localhost"),
    ],
)
def test_secrets_stay_out_of_the_unit(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    launch = plan_launch(find_paths())
    assert "s3cret" not in Systemd().render(launch)
    assert launch.withheld == [name]


def test_a_value_cannot_add_a_line_to_the_unit(monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "/x\nExecStartPre=/bin/false")
    with pytest.raises(UsageError, match="CODEX_HOME"):
        plan_launch(find_paths())
