"""People, other commands and the daemon, all writing while a pass does."""

import os
import tomllib
from itertools import count

import pytest

from tests.daemon.running import Daemon
from tests.faults import disk, scenes
from tests.faults.driver import Child, at_step, no_exchange, run
from tests.faults.scenes import MINE, SYNC, edit, version
from tests.support.home import eventually, write
from tests.support.repo import skill_md, skills

LATE = "Written during the pass.\n"


def append(folder):
    edit(folder, LATE, "same.txt")


def save_like_an_editor(folder):
    (folder / "swap").write_text((folder / "SKILL.md").read_text() + LATE)
    os.replace(folder / "swap", folder / "SKILL.md")


def add_a_file(folder):
    (folder / "notes.txt").write_text(LATE)


def racing(home, folder, change, faults=()):
    """Make the change just before each step of a pass in turn, for as long as the folder is there."""
    saved, witness = disk.Saved(home), home.path / "changed"

    def act():
        if folder.is_dir():
            change(folder)
            witness.touch()

    def in_the_skills_places(event, path):
        return event in ("os.rename", "os.link", "exchange") or "/SKILL.md" in path

    for number in count():
        saved.restore()
        fault = at_step(number, act, counting=in_the_skills_places)
        if not run(home, *SYNC, faults=[*faults, fault]).struck:
            break
        if witness.exists():
            yield
    assert number > 2


def text_of(folder):
    return b"".join(data for data, _ in disk.contents(folder).values()).decode()


@pytest.mark.parametrize(
    ("scene", "change", "faults"),
    [
        (scenes.update, append, []),
        (scenes.update, save_like_an_editor, []),
        (scenes.update, add_a_file, [no_exchange]),
        (scenes.merge, save_like_an_editor, []),
    ],
)
def test_an_edit_that_races_the_swap_ends_up_live_in_the_new_version(home, make_repo, scene, change, faults):
    scene(home, make_repo)
    for _ in racing(home, home.store / "a", change, faults):
        text = text_of(home.store / "a")
        assert LATE in text
        assert "Version 2" in text
        assert "echo 2" in text
        assert (MINE in text) == (scene is scenes.merge)
        disk.assert_tidy(home)


@pytest.mark.parametrize("scene", [scenes.removal, scenes.change_of_winner, scenes.rename])
def test_an_edit_that_races_a_departure_is_kept(home, make_repo, scene):
    scene(home, make_repo)
    for _ in racing(home, home.store / "a", add_a_file):
        assert LATE.encode() in disk.kept_bytes(home)


def test_a_folder_made_during_an_install_is_not_replaced(home, make_repo):
    def make_own(store):
        if not (store / "a").exists():
            write(store / "a/SKILL.md", skill_md("a", LATE))
        else:
            add_a_file(store / "a")

    scenes.install(home, make_repo)
    home.store.mkdir(parents=True)
    for _ in racing(home, home.store, make_own):
        assert LATE in text_of(home.store / "a")


def test_syncs_and_subscribes_race_each_other_and_the_daemon(home, make_repo):
    team = scenes.installed(home, make_repo, 'interval = "1s"\nnotify = false\n')
    edit(home.store / "a")
    names = ["c", "d", "e", "f"]
    repos = [make_repo(name, skills(name)) for name in names]
    daemon = Daemon(home)
    try:
        team.commit(version(2))
        eventually(lambda: "Version 2" in home.read("a"))
        team.commit(version(3))
        commands = [("subscribe", repo.url) for repo in (*repos, repos[0])] + [("sync",)] * 4
        results = [child.wait() for child in [Child(home, *command) for command in commands]]
        assert [result for result in results if result.status] == []
        assert not daemon.problem("internal")
    finally:
        daemon.stop()
    assert len(tomllib.loads(home.config.read_text())["sources"]) == 5
    assert home.installed() == sorted(os.listdir(home.claude)) == ["a", "b", *names]
    assert home.read("a") == version(3)["skills/a/SKILL.md"] + MINE
    assert len(disk.trashed(home)) == 2, "each update is merged once"
    disk.assert_settled(home)
    disk.assert_tidy(home)
