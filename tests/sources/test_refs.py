"""Branches, tags and commits, and the mirror that follows them."""

import pytest

from tests.support.home import codes
from tests.support.repo import skills


@pytest.fixture
def repo(make_repo):
    repo = make_repo("team", skills("a", body="One.\n"))
    repo.first = repo.head
    repo.git("tag", "light")
    repo.git("tag", "--annotate", "--message=Release", "v1")
    repo.git("branch", "old/stable")
    repo.commit(skills("a", body="Two.\n"))
    return repo


@pytest.mark.parametrize("ref", ["light", "v1", "old/stable", "refs/tags/v1", 10, 40])
def test_a_ref_is_followed_and_nothing_else(home, repo, ref):
    home.run("subscribe", repo.url, "--ref", repo.first[:ref] if isinstance(ref, int) else ref)
    repo.commit(skills("a", body="Three.\n"))
    assert home.json("sync")["changes"] == []
    assert "One." in home.read("a")
    assert home.json("list")["skills"][0]["commit"] == repo.first


def test_the_default_branch_is_the_remotes(home, repo):
    home.run("subscribe", repo.url)
    repo.git("switch", "--quiet", "old/stable")
    home.run("sync")
    assert "One." in home.read("a")


def test_a_force_push_is_followed(home, repo):
    home.run("subscribe", repo.url)
    repo.commit(skills("a", body="Rewritten.\n"), "--amend")
    home.run("sync")
    assert "Rewritten." in home.read("a")


def test_a_ref_that_is_gone_removes_nothing(home, repo):
    home.run("subscribe", repo.url, "--ref", "old/stable")
    repo.git("branch", "--move", "old/stable", "old/stale")
    result = home.json("sync", status=1)
    assert codes(result) == ["no-ref"]
    assert "Did you mean `old/stale`?" in result["problems"][0]["remedy"]
    assert home.states() == {"a": "current"}


def test_a_failed_source_keeps_its_skills_and_its_last_success(home, repo, make_repo):
    other = make_repo("other", skills("b"))
    home.configure(repo.table() + other.table())
    home.run("sync")
    succeeded = home.json("status")["sources"][0]["last_success"]
    repo.path.rename(repo.path.with_name("moved"))
    other.commit(skills("c"))
    assert codes(home.json("sync", status=1)) == ["no-repository"]
    assert home.installed() == ["a", "b", "c"]
    failing = home.json("status", status=1)["sources"][0]
    assert failing["last_success"] == succeeded < failing["last_check"]
    home.run("sync", "--offline")


def test_a_git_hooks_variables_do_not_redirect_git(home, repo, make_repo):
    hooked = make_repo("hooked", {"file": "x"})
    before = hooked.git("count-objects", "-v")
    env = {"GIT_DIR": f"{hooked.path}/.git", "GIT_OBJECT_DIRECTORY": f"{hooked.path}/.git/objects"}
    home.run("subscribe", repo.url, env=env)
    assert home.installed() == ["a"]
    assert hooked.git("count-objects", "-v") == before


def test_the_mirror_stays_small_and_usable(home, repo):
    repo.git("config", "uploadpack.allowFilter", "true")
    home.run("subscribe", repo.url)
    for number in range(10):
        repo.commit(skills("a", body=f"Version {number}.\n"))
        home.run("sync")
    assert len(list(home.cache.rglob("*.pack"))) < 10
    repo.path.rename(repo.path.with_name("offline"))
    home.run("rollback", "team")
    assert "Version 8." in home.read("a")


def test_missing_git_is_named(home, repo):
    assert codes(home.json("subscribe", repo.url, status=1, env={"PATH": "/nowhere"})) == ["no-git"]
