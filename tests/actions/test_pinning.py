import shutil

import pytest

from tests.support.home import codes
from tests.support.repo import skills


@pytest.fixture
def repo(home, make_repo):
    repo = make_repo("team", skills("a", body="!`echo 1`\n"))
    repo.git("tag", "v1")
    home.run("subscribe", repo.url, "--ref", "main")
    return repo


def test_rollback_steps_back_through_versions_and_stays(home, repo):
    assert codes(home.json("rollback", "team", status=2)) == ["no-history"]
    for files in (skills("a", body="2\n"), skills("a", body="3\n"), {"README.md": "No skill changes."}):
        repo.commit(files)
        home.run("sync")
    home.run("rollback", "team")
    assert home.read("a").endswith("2\n")
    shutil.rmtree(home.cache)
    home.run("rollback", "team")
    home.run("sync")
    assert home.read("a").endswith("!`echo 1`\n")
    home.run("unpin", "team")
    assert home.read("a").endswith("3\n")
    assert 'ref = "main"' in home.config.read_text()


def test_pin_stays_at_what_is_installed_or_at_a_ref(home, repo):
    installed = repo.head
    repo.commit(skills("b"))
    assert home.json("pin", "team")["commit"] == installed
    assert home.json("sync")["changes"] == []
    assert codes(home.json("pin", "team", "nope", status=1)) == ["no-ref"]
    assert home.json("pin", "team", "main")["commit"] == repo.head
    assert home.installed() == ["a", "b"]
    home.run("pin", "team", "v1")
    assert home.installed() == ["a"]


def test_subscribing_to_a_ref_ends_a_pin(home, repo):
    home.run("pin", "team")
    repo.commit(skills("b"))
    assert codes(home.json("subscribe", repo.url, "--ref", "nope", status=1)) == ["no-ref"]
    home.run("subscribe", repo.url, "--ref", "main")
    assert home.installed() == ["a", "b"]
