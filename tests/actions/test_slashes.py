"""A shell completes the name of a folder with a slash."""

import pytest

from tests.support.home import codes, write
from tests.support.repo import skill_md, skills


@pytest.fixture
def repo(make_repo):
    return make_repo("team", skills("a", "b"))


@pytest.mark.parametrize("word", ["a/", "./a/", "skills/a/", "./skills/a/"])
def test_rename_takes_a_name_or_a_path(home, repo, word):
    home.run("subscribe", repo.url)
    home.run("rename", word, "new/")
    assert home.installed() == ["b", "new"]


@pytest.mark.parametrize("word", ["a/", "skills/a/", "./skills/a/"])
@pytest.mark.parametrize(("option", "installed"), [("--skill", "a"), ("--exclude", "b")])
def test_subscribe_chooses_by_a_name_or_a_path(home, repo, word, option, installed):
    assert codes(home.json("subscribe", repo.url, option, word)) == []
    assert home.installed() == [installed]


def test_another_spelling_of_a_path_makes_no_second_source(home, repo):
    for path in ("skills", "skills/", "./skills/"):
        assert home.json("subscribe", repo.url, "--path", path)["source"] == "team"


def test_an_edit_is_shown_given_up_and_restored(home, repo):
    home.run("subscribe", repo.url)
    write(home.store / "a/SKILL.md", skill_md("a", "Mine.\n"))
    assert "+Mine." in home.run("diff", "a/").stdout
    assert home.run("why", "a/").stdout == home.run("why", "a").stdout
    assert home.json("log", "a/")["events"]
    home.run("reset", "a/")
    home.run("restore", "a/")
    assert "Mine." in home.read("a")


def test_a_skill_is_switched_and_preferred(home, repo):
    home.run("subscribe", repo.url)
    home.run("disable", "a/")
    assert home.installed() == ["b"]
    home.run("enable", "a/")
    home.run("prefer", "a/", "team")
    home.run("prefer", "a/", "--forget")
    assert home.installed() == ["a", "b"]


def test_an_agents_own_folder_is_found(home):
    write(home.claude / "mine/SKILL.md", skill_md("mine"))
    assert codes(home.json("publish", "mine/", status=2)) == ["not-adopted"]
    home.run("adopt", "mine/")
    assert home.installed() == ["mine"]
