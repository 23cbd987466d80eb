"""What a command loads. Imports are most of its time."""

import subprocess
import sys

import pytest

from tests.daemon.running import Daemon
from tests.support.repo import Repo, skill_md


def loaded_by(home, code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=home.env,
        cwd=home.path,
        capture_output=True,
        text=True,
        check=True,
    )
    return set(done.stdout.split())


@pytest.mark.parametrize("command", ["sync", "subscribe"])
def test_a_fetch_need_not_wait_for_the_pass_to_load(home, command):
    code = f"import syncd.cli.commands.{command}, syncd.projects.project"  # Root's check looks for a project.
    assert not {"syncd.reconcile.plan", "syncd.sources.catalog"} & loaded_by(home, code)


def test_a_shadowed_skill_costs_an_idle_sync_no_parser(home, tmp_path):
    for name in ("first", "second"):
        home.run("subscribe", Repo(tmp_path / name, {"skills/a/SKILL.md": skill_md("a", name)}).url)
    assert "shadowed" in {row["state"] for row in home.json("list")["skills"]}
    loaded = loaded_by(home, "from syncd.cli.main import run\nassert run(['sync']) == 0")
    assert "syncd.reconcile.engine" in loaded
    assert "yaml" not in loaded


def test_an_update_with_its_commits_and_patch_needs_no_gitpython(home, tmp_path):
    repo = Repo(tmp_path / "team", {"skills/a/SKILL.md": skill_md("a", "old\n")})
    home.run("subscribe", repo.url)
    repo.commit({"skills/a/SKILL.md": skill_md("a", "new\n")})
    code = "from syncd.cli.main import run\nassert [run([word]) for word in ('sync', 'list', 'status')]"
    assert "git" not in loaded_by(home, code)
    assert "+new" in home.run("log", "-p").stdout


def test_the_daemon_that_a_service_starts_does_without_the_command_line_library(home):
    daemon = Daemon(home, {"PYTHONPROFILEIMPORTTIME": "1"}).ready()
    assert daemon.stop() == 0
    loaded = {line.rpartition("|")[2].strip() for line in daemon.log.read_text().splitlines()}
    assert "syncd.daemon.loop" in loaded
    assert "click" not in loaded
