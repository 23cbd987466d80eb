"""An entry of the trash returns to where it came from."""

import pytest

from tests.faults.driver import run
from tests.support.home import Home, write
from tests.support.macos import drop_ds_store
from tests.support.repo import skill_md, skills

BOX = '[agents]\ncopy = ["box"]\n[agents.custom]\nbox = "~/box/.agents/skills"\n'


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("place", [".agents", "box/.agents"])
def test_an_agents_folder_that_is_named_like_the_store(home, make_repo, tmp_path, place, moved):
    home.add_agents("box/.agents/skills")
    home.configure(make_repo("team", skills("x")).table() + BOX)
    run(home, "sync")
    write(home.path / place / "skills/x/SKILL.md", skill_md("x", "Mine.\n"))
    run(home, "reset", "x")
    if moved:
        home.path.rename(tmp_path / "moved")
        home = Home(tmp_path, "moved")
    run(home, "restore", "x")
    assert "Mine." in (home.path / place / "skills/x/SKILL.md").read_text()
    assert ("Mine." in home.read("x")) == (place == ".agents")


def test_stray_files_change_nothing(home, make_repo):
    home.configure(make_repo("team", skills("x")).table())
    run(home, "sync")
    write(home.store / "x/SKILL.md", skill_md("x", "Mine.\n"))
    run(home, "reset", "x")
    drop_ds_store(home.path)
    run(home, "restore", "x")
    assert "Mine." in home.read("x") and home.states() == {"x": "edited"}


def test_the_trash_is_found_after_the_store_has_moved(home, make_repo):
    home.configure(make_repo("team", skills("x")).table())
    run(home, "sync")
    write(home.store / "x/SKILL.md", skill_md("x", "Mine.\n"))
    run(home, "reset", "x")
    home.add_agents("dotfiles")
    home.store.symlink_to(home.store.rename(home.path / "dotfiles/skills"))
    assert [entry["name"] for entry in run(home, "restore").json["trash"]] == ["x"]
    run(home, "restore", "x")
    assert "Mine." in home.read("x")


def test_a_name_that_the_trash_lacks_is_a_usage_error(home):
    assert run(home, "restore", "x", status=[2]).codes == ["not-in-trash"]


def test_an_edited_copy_returns_as_the_persons_own_where_the_agent_now_gets_links(home, make_repo):
    home.add_agents(".kiro")  # It still gets copies.
    table = make_repo("team", skills("x")).table()
    home.configure(f'{table}[agents]\ncopy = ["claude"]\n')
    run(home, "sync")
    write(home.claude / "x/SKILL.md", skill_md("x", "Mine.\n"))
    home.configure(table)
    run(home, "sync")
    assert (home.claude / "x").is_symlink()
    run(home, "restore", "x")
    run(home, "sync")
    assert "Mine." in (home.claude / "x/SKILL.md").read_text() and "Mine." not in home.read("x")
