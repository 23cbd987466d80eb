"""A team, played with real git, whose project commits its skills."""

import json
import shutil
import subprocess

import pytest

from syncd.config.paths import find_paths
from syncd.projects.project import project_at
from syncd.sync import SyncOptions, sync_project
from tests.support.home import Home, codes, snapshot, write
from tests.support.parts import subagent
from tests.support.repo import Repo, skill_md, skills

A = ".agents/skills/a/SKILL.md"


def lines(first="One.", last="Last."):
    return f"{first}\n" + "".join(f"Step {number}.\n" for number in range(8)) + f"{last}\n"


def commit(repo):
    repo.git("add", "--all")
    repo.git("commit", "--quiet", "--message=Skills")


def dirt(repo):
    return repo.git("status", "--porcelain", "--untracked-files=all")


def edit(repo, old, new):
    write(repo.path / A, (repo.path / A).read_text().replace(old, new))


@pytest.fixture
def team(make_repo):
    return make_repo("team", skills("a", "b", body=lines()))


@pytest.fixture
def app(home, team, make_repo):
    app = make_repo("app", {"src/main.py": ""})
    home.run("subscribe", team.url, "--project", cwd=app.path)
    commit(app)
    return app


@pytest.fixture
def teammate(home, app, tmp_path):
    """Makes a new machine, with a clone of the project as it is by then."""

    def join(name="bo"):
        app.git("clone", "--quiet", ".", str(tmp_path / f"{name}-clone"))
        machine = Home(tmp_path, name)
        return machine, Repo(tmp_path / f"{name}-clone")

    return join


def test_a_plain_clone_has_the_skills_and_syncing_it_changes_nothing(app, teammate):
    bo, clone = teammate()
    assert (clone.path / ".claude/skills/a/SKILL.md").read_text() == skill_md("a", lines())
    bo.add_agents(".claude", ".adal")
    bo.configure('[agents]\ncopy = ["claude"]')
    write(bo.managed_config, 'disabled = ["b"]')
    assert codes(bo.json("sync", "--locked", cwd=clone.path)) == ["managed-committed"]
    assert bo.states(cwd=clone.path) == {"a": "current", "b": "current"}
    assert (clone.path / ".adal/skills/a").is_symlink()
    assert not (clone.path / ".adal/skills/b").is_symlink()
    assert "managed-committed" in codes(bo.json("status", cwd=clone.path))
    assert dirt(clone) == ""


def test_an_update_leaves_the_folders_of_other_skills_alone(home, team, app):
    untouched = [app.path / ".agents/skills/b", app.path / ".agents/skills/b/.syncd.json"]
    before = [path.stat().st_ino for path in untouched]
    team.commit(skills("a", body=lines("New.")))
    home.run("sync", "--update", cwd=app.path)
    assert "New." in (app.path / A).read_text()
    assert [path.stat().st_ino for path in untouched] == before


def test_machines_commit_the_same_bytes_whichever_way_they_got_there(home, team, app, teammate):
    bo, clone = teammate()
    bo.add_agents(".adal", ".codex")
    team.commit(skills("a", body="Two.\n"))
    home.run("sync", "--update", cwd=app.path)
    team.commit(skills("c") | {"skills/b": None})
    for machine, repo in ((home, app), (bo, clone)):
        machine.run("sync", "--update", cwd=repo.path)
        commit(repo)
    assert app.git("ls-tree", "-r", "HEAD") == clone.git("ls-tree", "-r", "HEAD")
    assert app.git("ls-files", ".claude").split() == [".claude/skills/a", ".claude/skills/c"]


def test_a_receipt_changes_only_with_its_skill(home, team, app):
    app.git("switch", "--quiet", "--create", "feature")
    team.commit(skills("a", body="Two.\n"))
    home.run("sync", "--update", cwd=app.path)
    assert app.git("diff", "--name-only").split() == [".agents/skills/a/.syncd.json", A, "syncd.lock"]
    commit(app)
    app.git("switch", "--quiet", "main")
    team.commit(skills("b", body="Two.\n"))
    home.run("sync", "--update", cwd=app.path)
    commit(app)
    subprocess.run(["git", "merge", "feature"], cwd=app.path, capture_output=True)
    assert app.git("diff", "--name-only", "--diff-filter=U").split() == ["syncd.lock"]


def test_a_skill_that_stays_behind_the_lock_says_where(home, team, app, teammate):
    first = team.head
    team.commit(skills("a", body="!`date`\n"))
    home.run("sync", "--update", cwd=app.path, status=3)
    commit(app)
    bo, clone = teammate()
    bo.run("sync", cwd=clone.path, status=3)
    rows = bo.json("list", cwd=clone.path)["skills"]
    assert {row["name"]: row["commit"] for row in rows} == {"a": first, "b": team.head}
    bo.run("approve", "a", cwd=clone.path)
    assert first not in (clone.path / ".agents/skills/a/.syncd.json").read_text()


def test_a_new_clone_publishes_a_committed_edit_on_top_of_newer_work(team, app, teammate):
    edit(app, "Last.", "Ours.")
    commit(app)
    team.git("config", "uploadpack.allowFilter", "true")
    team.commit(skills("a", body=lines("Two.")))
    bo, clone = teammate()
    branch = bo.json("publish", "a", cwd=clone.path)["branch"]
    assert team.git("show", f"{branch}:skills/a/SKILL.md") == skill_md("a", lines("Two.", "Ours.")).strip()


def test_an_edit_merges_in_a_new_clone_whose_lock_was_moved_by_hand(team, app, teammate):
    edit(app, "Last.", "Ours.")
    move_lock(app, team.commit(skills("a", body=lines("Two."))))
    commit(app)
    bo, clone = teammate()
    bo.run("sync", cwd=clone.path)
    assert (clone.path / A).read_text() == skill_md("a", lines("Two.", "Ours."))


def test_agents_that_the_manifest_names_are_served_in_every_clone(home, team, app, teammate, make_repo):
    only = make_repo("only", skills("c")).table(more='agents = ["adal"]')
    write(app.path / "syncd.toml", f'commit = true\nagents.copy = ["bob"]\n{team.table()}{only}')
    home.run("sync", cwd=app.path)
    commit(app)
    bo, clone = teammate("cy")
    for path in (".adal/skills/a", ".adal/skills/c", ".bob/skills/a"):
        assert (clone.path / path / "SKILL.md").is_file()
    assert not (clone.path / ".agents/skills/c").exists()
    assert bo.json("sync", "--locked", cwd=clone.path)["changes"] == []
    assert dirt(clone) == ""


def test_carried_files_stay_out_of_git_even_when_a_pull_removes_their_skill(home, team, app, teammate):
    bo, clone = teammate()
    for path in (".env", "__pycache__/x.pyc"):
        write(clone.path / ".agents/skills/a" / path, "Mine.")
    bo.run("sync", cwd=clone.path)
    assert dirt(clone) == ""
    team.commit({"skills/a": None})
    home.run("sync", "--update", cwd=app.path)
    commit(app)
    clone.git("pull", "--quiet")
    bo.run("sync", cwd=clone.path)
    assert (dirt(clone), (clone.path / ".agents/skills/a/.env").read_text()) == ("", "Mine.")


def test_a_new_file_in_a_skill_is_never_staged_whatever_another_worktree_lists(home, team, app):
    other = app.path.with_name("other")
    app.git("worktree", "add", "--quiet", "--detach", str(other))
    home.run("sync", cwd=other)
    team.commit({"skills/a/deep/new.md": "New."})
    home.run("sync", "--update", cwd=app.path)
    for path in (".env", "deep/id_rsa"):
        write(app.path / ".agents/skills/a" / path, "Mine.")
    app.git("add", "--all")
    staged = app.git("diff", "--cached", "--name-only").split()
    assert staged == [".agents/skills/a/.syncd.json", ".agents/skills/a/deep/new.md", "syncd.lock"]


def test_update_moves_one_source_and_merges_a_committed_edit(home, team, app, teammate, make_repo):
    other = make_repo("other", skills("c"))
    home.run("subscribe", other.url, "--project", cwd=app.path)
    edit(app, "Last.", "Ours.")
    commit(app)
    team.commit(skills("a", body=lines("Two.")))
    other.commit(skills("c", body="Newer.\n"))
    bo, clone = teammate()
    bo.run("sync", "--locked", cwd=clone.path)
    assert codes(bo.json("sync", "--update", "teem", cwd=clone.path, status=2)) == ["unknown-source"]
    shutil.rmtree(bo.cache)
    bo.run("sync", "--update", "team", cwd=clone.path)
    assert (clone.path / A).read_text() == skill_md("a", lines("Two.", "Ours."))
    assert other.head not in (clone.path / "syncd.lock").read_text()


def two_branches(home, team, app, how, edited=None):
    """Move the lock on each of two branches, and let git fail to join them."""
    app.git("switch", "--quiet", "--create", "feature")
    team.commit(skills("a", body=lines("Two.")) | {"skills/b/gone.md": "Soon gone."})
    home.run("sync", "--update", cwd=app.path)
    if edited:
        edit(app, *edited)
    commit(app)
    app.git("switch", "--quiet", "main")
    team.commit(skills("a", body=lines("Three.")) | {"skills/b/gone.md": None})
    home.run("sync", "--update", cwd=app.path)
    commit(app)
    assert subprocess.run(["git", *how, "feature"], cwd=app.path, capture_output=True).returncode
    assert "<<<<<<<" in (app.path / "syncd.lock").read_text()
    assert "<<<<<<<" in (app.path / A).read_text()


@pytest.mark.parametrize(
    "how",
    [["merge"], ["merge", "--squash"], ["cherry-pick", "-n"], ["-c", "merge.conflictStyle=diff3", "rebase"]],
)
def test_two_branches_that_both_move_the_lock_merge(home, team, app, how):
    two_branches(home, team, app, how)
    assert "sync --update" in home.run("sync", cwd=app.path, status=1).stderr
    home.add_agents(".adal")
    assert "pending" not in codes(home.json("status", cwd=app.path, status=None))
    foreseen = home.json("sync", "--update", "team", "--dry-run", cwd=app.path)
    done = home.json("sync", "--update", "team", cwd=app.path)
    assert foreseen["changes"] == done["changes"]
    assert codes(foreseen) == ["config"]  # The lock still has its markers.
    app.git("add", "--all")
    assert app.git("write-tree") == app.git("rev-parse", "main^{tree}")
    home.run("sync", "--locked", cwd=app.path)


def test_a_stashed_update_merges_with_a_committed_one(home, team, app):
    team.commit(skills("a", body=lines("Two.")))
    home.run("sync", "--update", cwd=app.path)
    app.git("stash", "--quiet")
    team.commit(skills("a", body=lines("Three.")))
    home.run("sync", "--update", cwd=app.path)
    commit(app)
    assert subprocess.run(["git", "stash", "pop"], cwd=app.path, capture_output=True).returncode
    home.run("sync", "--update", cwd=app.path)
    app.git("add", "--all")
    assert dirt(app) == ""


@pytest.mark.parametrize("how", [["merge"], ["merge", "--squash"]])
def test_a_merge_never_settles_a_conflict_in_an_edit(home, team, app, how):
    two_branches(home, team, app, how, edited=("Last.", "Ours."))
    before = snapshot(app.path / ".agents")
    assert "conflict" in codes(home.json("sync", "--update", cwd=app.path, status=1))
    assert snapshot(app.path / ".agents") == before
    write(app.path / A, skill_md("a", lines("Three.", "Ours.")))
    team.commit({"skills/a/new.md": "New."})
    home.run("sync", "--update", cwd=app.path)
    assert (app.path / A).read_text() == skill_md("a", lines("Three.", "Ours."))
    assert home.states(cwd=app.path) == {"a": "edited", "b": "current"}


def move_lock(repo, commit):
    lock = repo.path / "syncd.lock"
    write(lock, lock.read_text().rpartition("commit = ")[0] + f'commit = "{commit}"\n')


def test_locked_refuses_skills_from_another_commit(home, team, app):
    move_lock(app, team.commit(skills("a", body="Two.\n")))
    before = snapshot(app.path / ".agents")
    assert codes(home.json("sync", "--locked", cwd=app.path, status=2)) == ["lock-outdated"]
    assert snapshot(app.path / ".agents") == before
    home.run("sync", cwd=app.path)
    home.run("sync", "--locked", cwd=app.path)
    app.git("rm", "--quiet", "-rf", ".agents/skills/b")
    assert codes(home.json("sync", "--locked", cwd=app.path, status=2)) == ["lock-outdated"]


def test_locked_refuses_a_commit_off_the_followed_branch(home, team, app, teammate):
    team.git("switch", "--quiet", "--create", "unreviewed")
    move_lock(app, team.commit(skills("a", body="Unreviewed.\n")))
    team.git("switch", "--quiet", "main")
    team.commit({"README.md": ""})
    home.run("sync", cwd=app.path)
    commit(app)
    ci, clone = teammate()
    assert codes(ci.json("sync", "--locked", cwd=clone.path, status=2)) == ["off-ref"]
    team.git("merge", "--quiet", "--no-edit", "unreviewed")
    team.commit({"README.md": "Later."})
    ci.run("sync", "--locked", cwd=clone.path)


def test_what_git_checks_out_is_not_held_and_is_no_consent(home, team, app, teammate):
    bo, clone = teammate()
    bo.run("subscribe", team.url)
    team.commit(skills("a", body="!`date`\n"))
    home.run("sync", "--update", cwd=app.path, status=3)
    assert (app.path / A).read_text() == skill_md("a", lines())
    home.run("sync", "--locked", cwd=app.path, status=2)
    home.run("approve", "a", cwd=app.path)
    commit(app)
    clone.git("pull", "--quiet")
    for _ in range(2):
        bo.run("sync", cwd=clone.path, status=3)
    rows = bo.json("list", cwd=clone.path)["skills"]
    assert [(bool(row["project"]), row["state"]) for row in rows if row["name"] == "a"] == [
        (False, "held"),
        (True, "current"),
    ]
    # A receipt alone shows a reviewer nothing.
    (clone.path / A).unlink()
    bo.run("sync", cwd=clone.path, status=3)
    assert not (clone.path / A).exists()


def test_the_daemon_writes_nothing_that_git_would_show(home, team, app):
    home.add_agents(".adal")
    move_lock(app, team.commit(skills("a", "c", body="Two.\n") | {"skills/b": None}))
    (app.path / ".claude/skills/a").unlink()
    commit(app)
    options = SyncOptions(fetch="missing", unattended=True, keep_lock=True)
    sync_project(project_at(find_paths(), str(app.path)), options)
    assert dirt(app) == ""
    assert not (app.path / ".adal/skills/c").is_symlink()
    assert "pending" in codes(home.json("status", cwd=app.path))


def test_unsubscribing_in_a_new_clone_removes_the_skills(app, teammate):
    bo, clone = teammate()
    bo.run("unsubscribe", "team", cwd=clone.path)
    commit(clone)
    assert clone.git("ls-files").split() == ["src/main.py", "syncd.lock", "syncd.toml"]


def test_an_existing_project_moves_when_its_file_says_so(home, team, make_repo):
    app = make_repo("old", {"syncd.toml": team.table(), ".gitignore": ".claude\n"})
    home.run("subscribe", make_repo("other", skills("c")).url, "--project", cwd=app.path)
    commit(app)
    assert app.git("ls-files", ".agents") == ""
    assert codes(home.json("status", cwd=app.path)) == ["not-committed"]
    write(app.path / "syncd.toml", "commit = true\n" + (app.path / "syncd.toml").read_text())
    assert codes(home.json("sync", cwd=app.path)) == ["git-ignored"]
    (app.path / ".gitignore").unlink()
    commit(app)
    assert {A, ".claude/skills/c"} < set(app.git("ls-files").split())
    assert codes(home.json("status", cwd=app.path)) == []
    assert str(home.path) not in json.dumps(app.git("show"))


def test_status_says_where_claude_code_prefers_a_personal_skill(home, app, make_repo):
    home.run("subscribe", make_repo("mine", skills("a", body="Mine.\n")).url)
    problems = home.json("status", cwd=app.path)["problems"]
    assert [(problem["code"], problem["skill"]) for problem in problems] == [("hides-project", "a")]


def test_subagents_and_plugins_are_committed_too(home, make_repo, tmp_path):
    def worker(body):
        return f"---\nname: worker\ndescription: Works.\npermissionMode: acceptEdits\n---\n{body}\n"

    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/x.sh"}]}]}}
    files = {
        ".claude-plugin/plugin.json": '{"name": "kit"}',
        "agents/worker.md": worker("Run ${CLAUDE_PLUGIN_ROOT}/x.sh."),
        "hooks/hooks.json": json.dumps(hooks),
        "skills/b/SKILL.md": skill_md("b", "Run ${CLAUDE_PLUGIN_ROOT}/x.sh.\n"),
        "x.sh": "true\n",
    }
    kit, app = make_repo("kit", skills("a") | files), make_repo("app", {"README.md": ""})
    home.run("subscribe", kit.url, "--project", "--with", "all", cwd=app.path)
    commit(app)
    assert {".claude/agents/worker.md", ".claude/skills/kit-plugin/hooks/hooks.json"} < set(
        app.git("ls-files").split()
    )
    assert str(app.path) not in app.git("show")
    app.git("clone", "--quiet", ".", str(tmp_path / "clone"))
    bo, clone = Home(tmp_path, "bo"), Repo(tmp_path / "clone")
    bo.add_agents(".codex")
    bo.run("sync", "--locked", cwd=clone.path)
    assert dirt(clone) == ""
    kit.commit({"agents/worker.md": worker("Newer.")})
    bo.run("sync", "--update", cwd=clone.path)
    assert "Newer." in (clone.path / ".claude/agents/worker.md").read_text()
    app.git("clone", "--quiet", ".", str(tmp_path / "third"))
    Home(tmp_path, "cy").run("unsubscribe", "kit", cwd=tmp_path / "third")
    commit(third := Repo(tmp_path / "third"))
    assert third.git("ls-files").split() == ["README.md", "syncd.lock", "syncd.toml"]


@pytest.mark.parametrize("more", ["", 'agents = ["claude-code"]'])
def test_a_clone_keeps_copilot_from_running_a_subagent_without_its_limits(home, make_repo, more):
    files = {
        ".claude-plugin/plugin.json": '{"name": "kit"}',
        "agents/editor.md": subagent("editor", "tools: Read, Edit\n"),
        "agents/reader.md": subagent("reader", "disallowedTools: Write, Edit, Bash\n"),
    }
    table = make_repo("kit", files).table(more=f'with = ["subagents"]\n{more}')
    app = make_repo("app", {"syncd.toml": f"commit = true\n{table}"})
    home.configure('[agents]\nexclude = ["github-copilot"]\n')
    home.run("sync", cwd=app.path)
    app.git("add", "--all")
    assert "tools: []" in app.git("show", ":.github/agents/editor.agent.md")
    tools = app.git("show", ":.github/agents/reader.agent.md").partition("tools: ")[2].splitlines()[0]
    assert "Read" in tools and "Bash" not in tools
    assert not home.json("sync", "--locked", cwd=app.path)["changes"]


def test_locked_offline_passes_only_what_it_can_check(team, app, teammate):
    ci, clone = teammate()
    assert codes(ci.json("sync", "--locked", "--offline", cwd=clone.path, status=2)) == ["not-fetched"]
    ci.run("sync", "--locked", cwd=clone.path)
    ci.run("sync", "--locked", "--offline", cwd=clone.path)
    move_lock(clone, team.commit(skills("a", body="Two.\n")))
    ci.run("sync", "--locked", "--offline", cwd=clone.path, status=2)


@pytest.mark.parametrize("path", [".claude/skills/a", ".claude/agents/aide.md", ".bob/skills/a"])
def test_locked_refuses_to_make_what_agents_should_have_in_git(home, make_repo, path):
    files = {".claude-plugin/plugin.json": '{"name": "kit"}', "agents/aide.md": subagent("aide")}
    table = make_repo("kit", skills("a") | files).table(more='with = ["subagents"]')
    app = make_repo("app", {"syncd.toml": f'commit = true\nagents.copy = ["bob"]\n{table}'})
    home.run("sync", cwd=app.path)
    commit(app)
    app.git("rm", "--quiet", "-r", path)
    commit(app)
    assert path in home.run("sync", "--locked", cwd=app.path, status=2).stderr
    assert dirt(app) == ""
    app.commit({".gitignore": ".claude\n.bob\n"})
    home.run("sync", "--locked", cwd=app.path)
    assert dirt(app) == ""


def test_a_project_moves_over_while_another_worktree_still_hides_its_skills(home, team, make_repo, tmp_path):
    app = make_repo("app", {"x": ""})
    home.run("subscribe", team.url, "--project", "--no-commit", cwd=app.path)
    commit(app)
    app.git("worktree", "add", "--quiet", "--detach", str(other := tmp_path / "other"))
    home.run("sync", cwd=other)
    write(app.path / ".agents/skills/a/.env", "Mine.")
    write(own := app.path / ".claude/skills/.gitignore", "*.log\n")
    assert "worktree (other)" in home.run("subscribe", "team", "--project", "--commit", cwd=app.path).text
    assert own.read_text() == "*.log\n"
    own.unlink()
    assert "git-ignored" not in codes(home.json("sync", cwd=app.path))
    commit(app)
    tracked = app.git("ls-files")
    assert A in tracked and ".claude/skills/a" in tracked
    assert ".env" not in tracked and ".gitignore" not in tracked
    assert app.git("-C", str(other), "status", "--porcelain") == ""
    app.git("worktree", "remove", str(other))
    home.run("sync", cwd=app.path)
    assert not list(app.path.glob("*/skills/.gitignore"))
