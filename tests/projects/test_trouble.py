"""A project in a bad way is the project's problem alone."""

import os
import shutil
import sys
from itertools import count

import pytest

from tests.faults.driver import at_step, run
from tests.support.home import codes, snapshot, write
from tests.support.repo import skill_md, skills


@pytest.mark.parametrize(
    ("name", "cause"), [("syncd.lock", "conflict markers"), ("syncd.toml", "merge conflict")]
)
def test_conflict_markers_do_not_stop_the_home(home, app, make_repo, name, cause):
    other = make_repo("other", skills("c"))
    home.run("subscribe", other.url)
    other.commit(skills("c", body="Two.\n"))
    sound = (app.path / name).read_text()
    write(app.path / name, f"<<<<<<< HEAD\n{sound}=======\n{sound}>>>>>>> theirs\n")
    before = snapshot(app.path / ".agents", app.path / ".claude")

    assert cause in home.run("sync", cwd=app.path, status=1).stderr
    assert home.read("c") == skill_md("c", "Two.\n")
    write(home.store / "c/SKILL.md", skill_md("c", "Mine.\n"))
    for line in (
        "list",
        "why c",
        "diff c",
        "reset c",
        "restore c",
        "disable c",
        "enable c",
        "unsubscribe other",
    ):
        assert cause in home.run(*line.split(), cwd=app.path).stderr
    assert sorted(home.states(cwd=app.path)) == ["a", "b"]
    assert codes(home.json("subscribe", other.url, "--project", cwd=app.path, status=2)) == ["config"]
    assert snapshot(app.path / ".agents", app.path / ".claude") == before

    write(app.path / name, sound)
    assert home.json("sync", cwd=app.path) == {"changes": [], "problems": []}


@pytest.mark.skipif(sys.platform == "darwin", reason="its disks take only UTF-8 names")
def test_a_path_that_is_not_utf8(home, team, make_repo):
    app = make_repo(os.fsdecode(b"caf\xe9"), {".claude/skills/c/SKILL.md": skill_md("c")})
    home.run("subscribe", team.url, "--project", cwd=app.path)
    write(app.path / ".agents/skills/a/SKILL.md", skill_md("a", "Mine.\n"))
    for line in (
        "sync",
        "status",
        "list",
        "log",
        "doctor",
        "why a",
        "diff a",
        "reset a",
        "restore",
        "restore a",
    ):
        home.run(*line.split(), cwd=app.path)
    assert home.states(cwd=app.path) == {"a": "edited", "b": "current", "c": "local"}
    assert home.json("sync", cwd=app.path)["changes"] == []


def test_a_project_deleted_at_any_step_of_a_sync_stays_deleted(home, team, shared, tmp_path):
    folder = tmp_path / "clone"
    for step in count(0, 2):
        shared.git("clone", "--quiet", ".", str(folder))
        faults = [lambda: os.chdir(folder), at_step(step, lambda: shutil.rmtree(folder))]
        result = run(home, "sync", faults=faults, status=None)
        if not result.struck:
            break
        assert not folder.exists(), (step, list(folder.rglob("*")))
    assert step > 10


def test_a_worktree_whose_repository_moved_says_so(home, shared, team, tmp_path):
    shared.git("worktree", "add", "--quiet", str(tmp_path / "worktree"))
    home.run("sync", cwd=tmp_path / "worktree")
    shared.path.rename(tmp_path / "moved")
    home.run("subscribe", team.url, cwd=tmp_path / "worktree")
    assert "git worktree repair" in home.run("sync", cwd=tmp_path / "worktree", status=1).stderr
    write(home.store / "a/SKILL.md", skill_md("a", "Mine.\n"))
    home.run("reset", "a", cwd=tmp_path / "worktree")
    assert sorted(os.listdir(tmp_path / "worktree/.agents/skills")) == ["a", "b"]
    assert not shared.path.exists()


def test_a_timeout_in_the_manifest_says_where_it_belongs(home, make_repo):
    app = make_repo("app", {"syncd.toml": 'timeout = "2m"\n'})
    [problem] = home.json("sync", cwd=app.path, status=None)["problems"]
    assert "cannot set `timeout`" in problem["message"]
    assert str(home.config) in problem["remedy"]


@pytest.mark.parametrize(("key", "may_move"), [("commit", True), ("adopt", False)])
def test_a_key_in_a_sources_table_is_sent_to_the_top_only_if_it_may_stand_there(
    home, make_repo, team, key, may_move
):
    app = make_repo("app", {"syncd.toml": team.table(more=f"{key} = true")})
    [problem] = home.json("sync", cwd=app.path, status=None)["problems"]
    assert ("above the first [table]" in problem["remedy"]) == may_move
