"""Each agent gets each skill, once."""

import os
import shutil

import pytest

from tests.support.home import Home, codes, snapshot, write
from tests.support.repo import skill_md, skills


@pytest.fixture
def repo(make_repo):
    return make_repo("team", skills("a", "b"))


def held_by(home, folder):
    path = home.path / folder / "skills"
    return sorted(os.listdir(path)) if path.exists() else []


def agents_of(home, name):
    return next(row["agents"] for row in home.json("list")["skills"] if row["name"] == name)


def test_only_detected_agents_that_need_links_get_them(home, repo):
    home.add_agents(".codex", ".gemini", ".trae")
    home.run("subscribe", repo.url)
    assert os.readlink(home.claude / "a") == "../../.agents/skills/a"
    assert [held_by(home, folder) for folder in (".trae", ".codex", ".gemini")] == [["a", "b"], [], []]
    assert agents_of(home, "a") == ["claude-code", "codex", "gemini-cli", "trae"]
    ours = {".agents", ".cache", ".config", ".gitconfig", ".local"}
    assert set(os.listdir(home.path)) - ours == {".claude", ".codex", ".trae", ".gemini"}


def test_variables_move_an_agent_and_may_end_its_reading_the_store(home, repo):
    home.add_agents("claude-work", "copilot-work")
    env = {"CLAUDE_CONFIG_DIR": f"{home.path}/claude-work", "COPILOT_HOME": f"{home.path}/copilot-work"}
    home.run("subscribe", repo.url, env=env)
    assert [held_by(home, folder) for folder in ("claude-work", "copilot-work", ".claude")] == [
        ["a", "b"],
        ["a", "b"],
        [],
    ]


def test_links_work_from_and_into_dotfiles(home, repo):
    for link, real in ((home.claude, "dotfiles/deep/claude"), (home.store, "dotfiles/store")):
        home.add_agents(real, link.parent)
        link.symlink_to(home.path / real)
    home.run("subscribe", repo.url)
    assert (home.claude / "a/SKILL.md").read_text() == skill_md("a")
    assert home.claude.is_symlink()
    assert home.store.is_symlink()


def test_a_folder_that_is_the_store_gets_no_links(home, repo):
    home.claude.symlink_to("../.agents/skills")
    assert {change["action"] for change in home.json("subscribe", repo.url)["changes"]} == {"install"}
    assert not (home.store / "a").is_symlink()
    assert agents_of(home, "a") == ["claude-code"]


def test_agents_that_share_a_folder_are_served_once(home, repo):
    home.add_agents(".trae", ".claude/skills")
    (home.path / ".trae/skills").symlink_to(home.claude)
    assert sum(change["action"] == "link" for change in home.json("subscribe", repo.url)["changes"]) == 2
    assert agents_of(home, "a") == ["claude-code", "trae"]


def test_only_our_kind_of_link_is_touched(home, repo):
    home.add_agents(".claude/skills", ".codex/skills", "elsewhere")
    (home.claude / "alias").symlink_to(home.store / "a")
    (home.claude / "foreign").symlink_to(home.path / "elsewhere")
    (home.claude / "dangling").symlink_to("nowhere")
    (home.claude / "b").symlink_to("../../../old/home/.agents/skills/b")
    (home.claude / "never-ours").symlink_to(home.store / "never-ours")
    (home.path / ".codex/skills/a").symlink_to("../../.agents/skills/a")
    write(home.path / ".codex/skills/.system/x/SKILL.md", skill_md("x"))
    home.run("subscribe", repo.url)
    assert held_by(home, ".claude") == ["alias", "b", "dangling", "foreign", "never-ours"]
    assert (home.claude / "b/SKILL.md").exists()
    assert held_by(home, ".codex") == [".system"]


def test_an_agents_own_folder_stays(home, repo):
    write(home.claude / "a/SKILL.md", skill_md("a", "Mine.\n"))
    before = snapshot(home.claude / "a")
    assert codes(home.json("subscribe", repo.url)) == ["agent-has-own"]
    rows = [(row["state"], row["agents"]) for row in home.json("list")["skills"] if row["name"] == "a"]
    assert rows == [("current", []), ("local", ["claude-code"])]
    home.run("unsubscribe", "team")
    assert snapshot(home.claude / "a") == before


def test_exclude_link_and_custom(home, repo):
    home.add_agents(".codex", ".my-agent")
    home.run("subscribe", repo.url)
    choices = 'exclude = ["Claude"]\nlink = ["codex"]\ncustom = { mine = "~/.my-agent/skills" }'
    home.configure(f"[agents]\n{choices}\n{repo.table()}")
    home.run("sync")
    assert [held_by(home, folder) for folder in (".claude", ".codex", ".my-agent")] == [
        [],
        ["a", "b"],
        ["a", "b"],
    ]


def test_a_limited_source_stays_out_of_the_store(home, repo):
    home.add_agents(".codex", ".trae", ".gemini")
    home.run("subscribe", repo.url, "--agent", "claude", "--agent", "codex")
    repo.commit(skills("a", body="New.\n"))
    home.run("sync")
    assert home.installed() == held_by(home, ".trae") == held_by(home, ".gemini") == []
    assert "New." in (home.path / ".codex/skills/a/SKILL.md").read_text()
    assert agents_of(home, "a") == ["claude-code", "codex"]


def test_disabling_for_one_agent_leaves_the_others_served(home, repo):
    home.add_agents(".codex", ".trae")
    home.run("subscribe", repo.url)
    home.run("disable", "a", "--agent", "claude")
    home.run("disable", "b", "--agent", "codex")
    assert (home.installed(), held_by(home, ".claude"), held_by(home, ".codex")) == (["a"], ["b"], [])
    assert [(home.path / ".trae/skills" / name / "SKILL.md").exists() for name in "ab"] == [True, True]
    home.run("enable", "a")
    home.run("enable", "b", "--agent", "codex")
    assert home.installed() == held_by(home, ".claude") == ["a", "b"]


def test_a_limit_that_cannot_work_is_reported(home, repo):
    home.add_agents(".config/opencode", ".config/zed")
    result = home.json("subscribe", repo.url, "--agent", "claude-code", "--agent", "zed")
    assert sorted(codes(result)) == ["still-visible", "unreachable"]
    assert "OpenCode still sees a, b" in str(result)


def test_disabling_the_persons_own_skill_moves_nothing(home):
    home.add_agents(".codex")
    write(home.store / "mine/SKILL.md", skill_md("mine"))
    home.run("sync")
    assert codes(home.json("disable", "mine")) == ["still-visible"]
    assert (home.installed(), held_by(home, ".claude")) == (["mine"], [])


class TestCopies:
    @pytest.fixture(autouse=True)
    def copying(self, home, repo):
        repo.commit(skills("a", body="1\n2\n3\n4\n5\n"))
        write(home.store / "mine/SKILL.md", skill_md("mine"))
        home.run("subscribe", repo.url)
        home.configure('[agents]\ncopy = ["claude-code"]\n' + repo.table())
        home.run("sync")

    def test_they_follow_the_store(self, home, repo):
        repo.commit(skills("a", body="New.\n") | {"skills/b": None})
        write(home.store / "mine/more.md", "More.")
        home.run("sync")
        assert not any(path.is_symlink() for path in home.claude.iterdir())
        assert held_by(home, ".claude") == ["a", "mine"]
        assert (home.claude / "a/SKILL.md").read_text() == skill_md("a", "New.\n")
        assert (home.claude / "mine/more.md").read_text() == "More."
        assert home.json("sync")["changes"] == []

    def test_an_edit_merges_conflicts_and_resets(self, home, repo):
        copy = home.claude / "a/SKILL.md"
        write(copy, skill_md("a", "mine\n2\n3\n4\n5\n"))
        repo.commit(skills("a", body="1\n2\n3\n4\ntheirs\n"))
        home.run("sync")
        assert copy.read_text() == skill_md("a", "mine\n2\n3\n4\ntheirs\n")
        repo.commit(skills("a", body="clash\n2\n3\n4\ntheirs\n"))
        home.run("sync", status=3)
        assert home.states()["a"] == "conflict"
        assert "-clash\n+mine" in home.run("diff", "a").stdout
        home.run("reset", "a")
        assert copy.read_text() == home.read("a")
        home.run("restore", "a", status=3)
        assert "mine" in copy.read_text()

    def test_an_edited_copy_returns_with_its_skill(self, home):
        write(home.claude / "a/notes.md", "Mine.")
        home.run("disable", "a")
        assert held_by(home, ".claude") == ["b", "mine"]
        home.run("enable", "a")
        assert (home.claude / "a/notes.md").read_text() == "Mine."

    def test_going_back_to_links_trashes_only_edits(self, home, repo):
        write(home.claude / "a/notes.md", "Mine.")
        home.configure(repo.table())
        home.run("sync")
        assert all(path.is_symlink() for path in home.claude.iterdir())
        assert [entry["name"] for entry in home.json("restore")["trash"]] == ["a"]

    def test_a_copy_that_a_person_made_is_theirs(self, home):
        shutil.rmtree(home.claude / "b")
        shutil.copytree(home.store / "b", home.claude / "b")
        home.run("unsubscribe", "team")
        assert held_by(home, ".claude") == ["b", "mine"]

    def test_an_edit_survives_a_renamed_source_a_lost_config_and_a_moved_home(self, home, repo, tmp_path):
        write(home.claude / "a/notes.md", "Mine.")
        home.configure("")
        assert home.json("sync")["changes"] == []
        home.configure('[agents]\ncopy = ["claude-code"]\n' + repo.table("renamed"))
        home.run("sync")
        home.run("disable", "a")
        home.path.rename(tmp_path / "moved")
        moved = Home(tmp_path, "moved")
        moved.run("enable", "a")
        assert (moved.claude / "a/notes.md").read_text() == "Mine."


def test_an_edited_copy_follows_a_skill_that_moves_within_a_local_source(home):
    home.add_agents(".trae")
    home.configure('[agents]\ncopy = ["trae"]\n')
    write(home.path / "mine/skills/x/SKILL.md", skill_md("x"))
    home.run("subscribe", home.path / "mine")
    write(home.path / ".trae/skills/x/notes.md", "Mine.")
    (home.path / "mine/skills/web").mkdir()
    (home.path / "mine/skills/x").rename(home.path / "mine/skills/web/x")
    assert codes(home.json("sync")) == []
    assert (home.path / ".trae/skills/x/notes.md").read_text() == "Mine."
