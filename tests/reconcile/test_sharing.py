"""A store that is moved, kept in dotfiles, shared by two homes or seen from a container."""

import os
import shutil

import pytest

from syncd.config.paths import find_paths
from syncd.reconcile import observe
from syncd.sources.fetch import fetch_sources
from syncd.sync import SyncOptions, run_pass
from syncd.workspace import Home as HomePlace
from tests.support.home import Home, codes, snapshot, write
from tests.support.repo import skill_md, skills, write_files


@pytest.fixture
def repo(home, make_repo):
    repo = make_repo("team", skills("x", "y"))
    home.run("subscribe", repo.url)
    return repo


def second_home(tmp_path, config, **links):
    other = Home(tmp_path, "other")
    other.configure(config)
    for name, target in links.items():
        (other.path / f".{name}").symlink_to(target)
    return other


def test_the_work_area_follows_a_moved_store(home, repo, make_repo):
    write_files(home.path / "mine", {"z/SKILL.md": skill_md("z")})
    home.run("subscribe", home.path / "mine")
    home.run("subscribe", make_repo("few", skills("w")).url, "--agent", "claude-code")
    write(home.claude / "w/notes.md", "Mine.")
    for name in ("x", "y"):
        write(home.store / name / "SKILL.md", skill_md(name, "My edit.\n"))
    home.run("disable", "x")
    home.run("reset", "y")
    for place in ("dotfiles", "elsewhere"):
        (home.path / place).mkdir()
        home.store.resolve().rename(home.path / place / "skills")
        home.store.unlink(missing_ok=True)
        home.store.symlink_to(home.path / place / "skills")
        foreseen, done = home.json("sync", "--dry-run"), home.json("sync")
        assert (foreseen["changes"], foreseen["problems"]) == (done["changes"], done["problems"])
        assert "relocated" in [problem["code"] for problem in done["problems"]]
        assert "relocated" not in [problem["code"] for problem in home.json("sync")["problems"]]
        assert [entry["name"] for entry in home.json("restore")["trash"]] == ["y"]
    home.run("enable", "x")
    home.run("restore", "y")
    assert home.states() == {"w": "edited", "x": "edited", "y": "edited", "z": "current"}
    assert all((home.claude / name / "SKILL.md").exists() for name in "wxyz")


def test_a_pull_that_brings_newer_skills_is_not_undone(home, repo, tmp_path):
    repo.commit(skills("x", "new", body="Newer.\n"))
    laptop = second_home(tmp_path, repo.table())
    laptop.run("sync")
    for name in ("x", "new"):
        shutil.rmtree(home.store / name, ignore_errors=True)
        shutil.copytree(laptop.store / name, home.store / name)
    before = snapshot(home.store)
    assert codes(home.json("sync", "--offline")) == ["not-fetched"]
    assert codes(home.json("sync")) == []
    assert snapshot(home.store) == before
    assert home.states() == dict.fromkeys(("new", "x", "y"), "current")


@pytest.mark.parametrize("change", [skills("x", body="Newer.\n"), {"skills/y": None}])
def test_a_home_leaves_alone_what_another_fetched_first(home, repo, tmp_path, change):
    other = second_home(tmp_path, repo.table(), agents=home.path / ".agents")
    other.run("sync")
    repo.commit(change)
    assert home.json("sync")["changes"]
    before = snapshot(home.store)
    other.run("sync", "--offline")
    other.run("sync")
    assert snapshot(home.store) == before


def test_a_fetch_that_ends_during_a_pass_undoes_nothing(home, repo, tmp_path, monkeypatch):
    other = second_home(tmp_path, repo.table(), agents=home.path / ".agents")
    other.run("sync")
    repo.commit(skills("x", body="Newer.\n"))
    other.run("sync")
    before, read_catalog = snapshot(home.store), observe.catalog_of

    def read_and_then_fetch(source, *arguments):
        catalog = read_catalog(source, *arguments)
        fetch_sources(find_paths(), [source], 30)
        return catalog

    monkeypatch.setattr(observe, "catalog_of", read_and_then_fetch)
    run_pass(HomePlace(find_paths()), SyncOptions())
    assert snapshot(home.store) == before


def test_a_home_keeps_the_skills_of_another_homes_sources(home, repo, make_repo, tmp_path):
    other = second_home(tmp_path, make_repo("own", skills("z")).table(), agents=home.path / ".agents")
    for each in (other, home, other):
        each.run("sync")
        assert home.installed() == ["x", "y", "z"]


def test_a_container_keeps_the_links_and_copies_of_its_host(home, repo, make_repo, tmp_path):
    home.add_agents(".trae")
    home.configure(f'[agents]\ncopy = ["trae"]\n{repo.table()}')
    home.run("sync")
    container = second_home(tmp_path, make_repo("own", skills("z")).table())
    for folder in (".claude", ".trae"):  # As a mount would show them.
        shutil.copytree(home.path / folder, container.path / folder, symlinks=True)
    container.run("sync")
    container.run("unsubscribe", "own")
    for folder in (".claude", ".trae"):
        assert sorted(os.listdir(container.path / folder / "skills")) == ["x", "y"]


@pytest.mark.parametrize("content", [None, "", "# Nothing yet.\n"])
def test_a_lost_managed_config_removes_nothing(home, make_repo, content):
    write(home.managed_config, make_repo("policy", skills("m")).table())
    home.run("sync")
    home.managed_config.unlink() if content is None else write(home.managed_config, content)
    assert codes(home.json("sync")) == ["no-config"]
    assert home.installed() == ["m"]
    write(home.managed_config, "[sources]\n")
    home.run("sync")
    assert home.installed() == []


def test_a_managed_source_removes_without_a_hold(home, make_repo):
    repo = make_repo("policy", skills(*"abcdef"))
    write(home.managed_config, repo.table())
    home.run("sync")
    repo.commit({f"skills/{name}": None for name in "abcde"})
    home.run("sync")
    assert home.installed() == ["f"]


def test_a_container_keeps_its_hosts_link_to_a_skill_that_it_had_too(home, repo, tmp_path):
    container = second_home(tmp_path, "")
    shutil.copytree(home.path / ".claude", container.path / ".claude", symlinks=True)
    (container.claude / "y").unlink()
    container.run("subscribe", repo.url)
    container.run("unsubscribe", "team")
    container.run("sync")
    assert os.listdir(container.claude) == ["x"]
