"""Stray files, odd disks and odd folders, none of which may change what a pass does."""

import errno
import fcntl
import os
import shutil
import sys

import pytest

from syncd.store import swap
from syncd.util.files import remove_tree, walk
from tests.faults import disk, scenes
from tests.faults.driver import at_step, run
from tests.support.home import codes, write
from tests.support.repo import skill_md, skills


@pytest.mark.parametrize("stray", [".DS_Store", "._a", "Thumbs.db", "0 notes.txt"])
def test_stray_files_in_the_work_area_change_nothing(home, make_repo, tmp_path, stray):
    def litter():
        for folder, inner, names in os.walk(home.work):
            inner[:] = [] if "SKILL.md" in names else inner
            if "SKILL.md" not in names:
                write(home.path / folder / stray, "Stray.")

    write(tmp_path / "local/d/SKILL.md", skill_md("d"))
    tables = make_repo("team", skills("a", "b")).table()
    tables += make_repo("few", skills("c")).table(more='agents = ["claude-code"]')
    home.configure(tables)
    home.run("subscribe", tmp_path / "local")
    home.run("sync")
    scenes.edit(home.store / "a")
    scenes.edit(home.store / "b")
    home.run("reset", "a")
    home.run("disable", "b")
    litter()
    assert home.json("sync")["changes"] == []
    assert home.states() == {"a": "current", "b": "disabled", "c": "current", "d": "current"}
    home.run("restore", "a")
    home.run("enable", "b")
    litter()
    assert home.json("sync")["changes"] == []
    assert home.installed() == ["a", "b", "d"]
    assert all(scenes.MINE in home.read(name) for name in "ab")


def test_a_folder_that_holds_only_a_stray_file_is_vacant(home, make_repo):
    write(home.store / "a/.DS_Store", "x")
    scenes.installed(home, make_repo)
    assert home.states()["a"] == "current"


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_by_a_folder_called_syncd_is_the_persons(home, make_repo, exists):
    scenes.installed(home, make_repo)
    target = home.path / "src/syncd/folders/notes"
    if exists:
        write(target / "SKILL.md", skill_md("notes"))
    (home.store / "notes").symlink_to(target)
    home.run("sync")
    assert (home.store / "notes").readlink() == target


def test_a_disk_that_refuses_a_full_flush_is_still_written(tmp_path, monkeypatch):
    asked = []

    def refuse(descriptor, command):
        asked.append(command)
        raise OSError(errno.ENOTSUP, "not supported")

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    write(tmp_path / "from/file", "Text.")
    swap.copy_durably(str(tmp_path / "from"), str(tmp_path / "to"))
    assert ((tmp_path / "to/file").read_text(), asked) == ("Text.", [51])


def test_a_name_that_differs_only_in_case_is_the_persons(case_folding, home, make_repo):
    write(home.store / "PDF/SKILL.md", skill_md("PDF", "Mine."))
    write(home.claude / "Docx/SKILL.md", skill_md("Docx", "Mine."))
    home.configure(make_repo("team", skills("pdf", "docx")).table())
    assert sorted(codes(home.json("sync"))) == ["agent-has-own", "shadowed"]
    assert home.json("sync")["changes"] == []
    assert sorted(os.listdir(home.claude)) == ["Docx", "PDF"]

    write(home.managed_config, make_repo("policy", skills("pdf")).table())
    home.run("sync")
    assert (home.installed(), sorted(os.listdir(home.claude))) == (["docx", "pdf"], ["Docx", "pdf"])
    write(home.managed_config, "[sources]\n")
    home.run("sync")
    assert (home.claude / "PDF/SKILL.md").read_text().endswith("Mine.")


def test_a_parked_copy_follows_a_moved_work_area(home, make_repo):
    home.add_agents(disk.COPIES)
    scenes.installed(home, make_repo, disk.COPYING)
    scenes.edit(home.path / disk.COPIES / "a")
    home.run("disable", "a")
    (home.path / "dotfiles").mkdir()
    home.store.parent.symlink_to(home.store.parent.rename(home.path / "dotfiles/.agents"))
    home.run("enable", "a")
    assert scenes.MINE in (home.path / disk.COPIES / "a/SKILL.md").read_text()


def test_a_parked_copy_follows_its_agents_folder(home, make_repo):
    scenes.installed(home, make_repo, '[agents]\ncopy = ["claude-code"]\n')
    scenes.edit(home.claude / "a")
    home.run("disable", "a")
    moved = home.claude.parent.rename(home.path / "elsewhere")
    home.run("enable", "a", env={"CLAUDE_CONFIG_DIR": str(moved)})
    assert scenes.MINE in (moved / "skills/a/SKILL.md").read_text()


def test_looking_sees_the_work_area_that_a_moved_store_left_behind(home, make_repo):
    scenes.installed(home, make_repo)
    scenes.edit(home.store / "a")
    home.add_agents(".codex")
    home.run("disable", "a", "--agent", "codex")
    (home.path / "dotfiles").mkdir()
    home.store.symlink_to(home.store.rename(home.path / "dotfiles/skills"))
    assert home.states()["a"] == "edited"
    assert scenes.MINE.strip() in home.run("diff", "a", status=None).stdout


def nest(folder, name, depth=1100):
    descriptor = os.open(folder, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir(name, dir_fd=descriptor)
        descriptor, outer = os.open(name, os.O_RDONLY, dir_fd=descriptor), descriptor
        os.close(outer)
    os.close(os.open("deepest", os.O_CREAT, dir_fd=descriptor))
    os.close(descriptor)


@pytest.mark.parametrize("name", ["d", "longer"])  # With the second, the path is longer than a system allows.
def test_very_deep_folders_are_carried_and_trashed(home, make_repo, name):
    home.add_agents(disk.COPIES)
    scenes.update(home, make_repo, disk.COPYING)
    nest(home.store / "a", name)
    write(home.store / "own/SKILL.md", skill_md("own"))
    nest(home.store / "own", name)
    try:
        home.run("sync")
        assert "Version 2" in home.read("a")
        assert (home.store / "a").joinpath(*[name] * 100).is_dir()
        assert not disk.trashed(home)
        home.run("unsubscribe", "team")
        assert disk.trashed(home)[0].joinpath(*[name] * 100).is_dir()
    finally:
        remove_tree(str(home.path / ".agents"))
    assert not (home.path / ".agents").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="The path is too long elsewhere.")
def test_very_deep_folders_are_copied(tmp_path):
    (tmp_path / "from").mkdir()
    nest(tmp_path / "from", "d")
    swap.copy_durably(str(tmp_path / "from"), str(tmp_path / "to"))
    assert [path for path, _ in walk(str(tmp_path / "to"))][-1] == "d/" * 1100 + "deepest"
    for name in ("from", "to"):
        remove_tree(str(tmp_path / name))


@pytest.mark.parametrize("with_cache", [False, True])
def test_a_skill_deleted_while_its_update_is_held_returns(home, make_repo, with_cache):
    repo = scenes.installed(home, make_repo)
    before = disk.contents(home.store / "a")
    repo.commit({"skills/a/SKILL.md": skill_md("renamed", header="allowed-tools: Bash\n")})
    home.run("sync", status=3)
    for folder in [home.store / "a", home.cache] if with_cache else [home.store / "a"]:
        shutil.rmtree(folder)
    home.run("sync", status=3)
    assert (disk.contents(home.claude / "a"), home.states()["a"]) == (before, "held")


def test_an_agent_removed_during_a_pass_is_not_made_again(home, make_repo):
    scenes.install(home, make_repo)
    removal = at_step(
        0, lambda: shutil.rmtree(home.claude.parent), counting=lambda _, path: "/staging" in path
    )
    assert run(home, *scenes.SYNC, faults=[removal]).struck
    assert (home.installed(), home.claude.parent.exists()) == (["a"], False)
