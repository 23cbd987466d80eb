"""A marketplace's entry that follows a branch stays where a pin or a lock has it."""

import json
import shutil

import pytest

from tests.support.home import Home, codes, write
from tests.support.repo import skills


@pytest.fixture
def theirs(make_repo):
    return make_repo("theirs", skills("a", body="One.\n"))


@pytest.fixture
def market(make_repo, theirs):
    places = {"p": theirs, "q": make_repo("more", skills("b"))}
    plugins = [{"name": name, "source": {"source": "url", "url": repo.url}} for name, repo in places.items()]
    return make_repo("market", {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})})


def test_pin_and_rollback(home, market, theirs):
    home.run("subscribe", market.url, "--plugin", "p")
    theirs.commit(skills("a", body="Two.\n"))
    home.run("sync")
    theirs.commit(skills("a", body="Three.\n"))
    home.run("pin", "market")
    shutil.rmtree(home.cache)
    home.run("sync")
    assert "Two." in home.read("a")
    home.run("rollback", "market")
    assert "One." in home.read("a")
    home.run("unpin", "market")
    assert "Three." in home.read("a") and "pin" not in home.config.read_text().replace(market.url, "")


def test_a_pin_that_leaves_an_entry_out_installs_nothing(home, market):
    home.configure(market.table(more=f'plugins = ["p"]\npin = "{market.head}"'))
    assert codes(home.json("sync", status=1)) == ["unpinned"] and not home.installed()
    home.run("pin", "market")
    assert home.installed() == ["a"]


def test_a_ref_that_is_a_commit_pins_only_the_marketplace(home, market, theirs):
    home.run("subscribe", market.url, "--plugin", "p", "--ref", market.head)
    theirs.commit(skills("a", body="Two.\n"))
    home.run("sync")
    assert "Two." in home.read("a")


def test_two_machines_at_one_lock_get_the_same_files(home, market, theirs, make_repo, tmp_path):
    app = make_repo("app", {"syncd.toml": "commit = false\n"})
    home.run("subscribe", market.url, "--plugin", "p", "--project", cwd=app.path)
    first = theirs.head
    theirs.commit(skills("a", body="Two.\n"))
    home.run("subscribe", market.url, "--plugin", "q", "--project", cwd=app.path)
    app.commit({".agents": None})
    other, clone = Home(tmp_path, "other"), tmp_path / "clone"
    app.git("clone", "--quiet", ".", clone)
    skill, lock = clone / ".agents/skills/a/SKILL.md", clone / "syncd.lock"
    other.run("sync", "--locked", cwd=clone)
    assert "One." in skill.read_text() and (clone / ".agents/skills/b").exists()
    assert not other.json("sync", cwd=clone)["changes"]
    other.run("sync", "--update", cwd=clone)
    assert "Two." in skill.read_text()

    theirs.git("checkout", "--quiet", "-b", "unmerged")
    unmerged = theirs.commit(skills("a", body="Unreviewed.\n"))
    theirs.git("checkout", "--quiet", "main")
    locked = (app.path / "syncd.lock").read_text()
    for text, code in (
        (locked.replace(first, unmerged), "off-ref"),
        (locked.replace(first, ""), "lock-outdated"),
    ):
        write(lock, text)
        assert codes(other.json("sync", "--locked", cwd=clone, status=2)) == [code]


def test_a_pinned_source_takes_another_plugin(home, market, theirs):
    home.run("subscribe", market.url, "--plugin", "p")
    home.run("pin", "market")
    theirs.commit(skills("a", body="Two.\n"))
    home.run("subscribe", "market", "--plugin", "q")
    shutil.rmtree(home.cache)
    home.run("sync")
    assert home.installed() == ["a", "b"] and "One." in home.read("a")


def test_rollbacks_go_further_back_after_a_plugin_was_added(home, market, theirs):
    home.run("subscribe", market.url, "--plugin", "p")
    for body in "Two.\n", "Three.\n":
        theirs.commit(skills("a", body=body))
        home.run("sync")
    home.run("subscribe", "market", "--plugin", "q")
    for body in "Two.", "One.":
        home.run("rollback", "market")
        assert body in home.read("a")
