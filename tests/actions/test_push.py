"""A person's own repository, with `push = true`, between two machines."""

import os
import random

import pytest

from syncd.content import limits
from tests.daemon.conftest import installed_copy  # noqa: F401
from tests.daemon.running import Daemon
from tests.support.home import Home, codes, eventually, write
from tests.support.repo import Repo, skill_md

KEY = "ghp_" + "q7Zr2LmX9vB4nK8sT1wY6cH3jD5fG0pAeU2i"
BODY = "".join(f"line {number}\n" for number in range(30))
FILE = "trunk:skills/notes/SKILL.md"


@pytest.fixture
def mine(home, tmp_path):
    """An empty repository that refuses a forced push, and whose default branch has an unusual name."""
    repo = Repo(tmp_path / "mine")
    repo.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    for key in "core.bare", "receive.denyNonFastForwards", "uploadpack.allowFilter", "core.logAllRefUpdates":
        repo.git("config", key, "true")
    return repo


@pytest.fixture
def laptop(home, mine, tmp_path):
    """A second machine. Both subscribed while the repository was empty, and now have the skill."""
    laptop = Home(tmp_path, "laptop")
    for machine in home, laptop:
        machine.run("subscribe", mine.url, "--push")
    write(home.store / "notes/SKILL.md", skill_md("notes", BODY))
    home.run("publish", "notes")
    laptop.run("sync")
    return laptop


def edit(machine, old, new):
    write(machine.store / "notes/SKILL.md", machine.read("notes").replace(f"{old}\n", f"{new}\n"))


def hook(repo, script):
    write(repo.path / ".git/hooks/pre-receive", f"#!/bin/sh\n{script}\n")
    (repo.path / ".git/hooks/pre-receive").chmod(0o755)


def test_a_skill_is_first_sent_by_publish_and_then_its_edits_travel(home, mine, laptop):
    assert mine.git("log", "--format=%s", "trunk") == "Add the notes skill"
    assert home.states() == laptop.states() == {"notes": "current"}
    write(home.store / "diary/SKILL.md", skill_md("diary"))
    write(home.store / "notes/run.log", "state")
    edit(home, "line 1", "first")
    assert codes(home.json("status"))[-2:] == ["not-pushed", "only-here"]
    assert "Would push notes to mine." in home.run("sync", "--dry-run").stdout
    home.run("sync", "--offline")
    assert "first" not in mine.git("show", FILE)
    assert home.run("sync").stdout.startswith("Pushed notes to mine.\n")
    (home.store / "notes/run.log").unlink()
    assert mine.git("ls-tree", "-r", "--name-only", "trunk") == "skills/notes/SKILL.md"
    assert [problem["message"] for problem in home.json("status")["problems"]] == [
        "On this machine only: diary."
    ]
    laptop.run("sync")
    assert laptop.read("notes") == home.read("notes")


@pytest.mark.parametrize(
    "text",
    [
        "",
        b"\xff",
        skill_md("notes", "<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"),
    ],
    ids=["empty", "not-text", "markers"],
)
def test_a_broken_edit_stays_here_and_its_repair_travels(home, mine, laptop, text):
    write(home.store / "notes/SKILL.md", text)
    assert "is not pushed" in home.run("sync", status=1).text
    assert "is not pushed" in home.run("status", status=1).text
    assert mine.git("log", "--format=%s", "trunk") == "Add the notes skill"
    write(home.store / "notes/SKILL.md", skill_md("notes", "Mended.\n"))
    home.run("sync")
    assert "Mended." in mine.git("show", FILE)


def test_a_new_skill_that_no_machine_could_install_is_not_pushed(home, mine, laptop):
    write(home.store / "deep/SKILL.md", skill_md("deep"))
    write(home.store / "deep" / ("a/" * (limits.PATH_DEPTH + 1)) / "b.md", "")
    assert codes(home.json("publish", "deep", status=2)) == ["invalid"]
    assert mine.git("log", "--format=%s", "trunk") == "Add the notes skill"


def test_edits_on_both_machines_merge_or_are_an_ordinary_conflict(home, mine, laptop):
    edit(home, "line 1", "home")
    edit(laptop, "line 20", "laptop")
    for machine in home, laptop, home:
        machine.run("sync")
    assert home.read("notes") == laptop.read("notes") == mine.git("show", FILE) + "\n"
    assert {"home", "laptop"} <= set(home.read("notes").split())
    edit(home, "line 9", "this")
    edit(laptop, "line 9", "that")
    home.run("sync")
    laptop.run("sync", status=None)
    assert {"conflict", "not-pushed"} <= set(codes(laptop.json("status", status=None)))
    laptop.run("resolve", "notes", "--mine")
    laptop.run("sync")
    assert "that" in mine.git("show", FILE)


def test_a_push_that_loses_a_race_is_merged_and_tried_again(home, mine, laptop):
    before = mine.head
    edit(laptop, "line 20", "laptop")
    laptop.run("sync")
    theirs = mine.head
    mine.git("update-ref", "refs/heads/trunk", before)
    hook(mine, f'rm "$0"; env -u GIT_QUARANTINE_PATH git update-ref refs/heads/trunk {theirs}')
    edit(home, "line 1", "home")
    home.run("sync")
    assert mine.git("rev-parse", "trunk~") == theirs
    assert {"home", "laptop"} <= set(mine.git("show", FILE).split())


def test_a_line_that_is_edited_again_during_its_push_is_no_conflict(home, mine, laptop):
    hook(mine, f'rm "$0"; echo second >> "{home.store}/notes/SKILL.md"')
    edit(home, "line 29", "line 29\nfirst")
    home.run("sync")
    home.run("sync", "--dry-run")
    home.run("sync")
    assert mine.git("show", FILE).endswith("first\nsecond")


def test_what_is_withheld_or_refused_shows_in_status(home, mine, laptop):
    write(home.store / "notes/.env", "secret")
    write(home.store / "notes/more.md", "More.")
    edit(home, "line 1", "Read more.md and .env")
    edit(home, "line 20", f"token {KEY}")
    home.run("sync")
    assert "more.md" in mine.git("show", FILE) and KEY not in mine.git("log", "-p", "trunk")
    assert mine.git("ls-tree", "-r", "--name-only", "trunk") == "skills/notes/SKILL.md"
    assert codes(home.json("status")) == ["left-out", "only-here"]
    home.run("publish", "notes", "--add=more.md")
    edit(home, f"token {KEY}", "harmless")
    hook(mine, "echo No. >&2; exit 1")
    home.run("sync", status=1)
    assert codes(home.json("status", status=None)) == ["push"]
    hook(mine, "")
    (home.store / "notes/.env").unlink()
    home.run("sync")
    assert codes(home.json("status")) == []


def test_a_power_that_the_person_adds_waits_only_on_their_other_machine(home, laptop):
    edit(home, "line 1", "!`date`")
    home.run("sync")
    laptop.run("sync", status=None)
    assert (home.states(), laptop.states()) == ({"notes": "current"}, {"notes": "held"})


def test_only_a_personal_source_pushes(home, mine, make_repo):
    home.run("subscribe", mine.url, "--push", "--scope", "team", status=2)
    project = make_repo("project", {"README.md": ""}).path
    assert "cannot set" in home.run("subscribe", mine.url, "--push", "--project", cwd=project, status=2).text
    write(home.managed_config, mine.table(more="push = true"))
    assert "only for a personal source" in home.run("sync", status=2).text


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNCD_TEST_SEEDS", "1"))))
def test_two_daemons_converge_through_edits_and_outages(home, mine, laptop, installed_copy, seed):  # noqa: F811
    chance, machines, written = random.Random(seed), [home, laptop], []
    ways = {}
    for machine in machines:  # Each reaches the repository by a link of its own, which an outage removes.
        way = ways[machine] = machine.path / "way"
        way.symlink_to(mine.path)
        with (machine.path / ".gitconfig").open("a") as config:
            config.write(f'[url "file://{way}"]\ninsteadOf = {mine.url}\n')
        machine.configure(f'interval = "1s"\nnotify = false\n{machine.config.read_text()}')
    daemons = {machine: Daemon(machine, {"PYTHONPATH": str(installed_copy)}) for machine in machines}
    try:
        for step in range(10):
            machine = chance.choice(machines)
            if chance.random() < 0.3:
                ways[machine].unlink() if ways[machine].exists() else ways[machine].symlink_to(mine.path)
            daemon = daemons[machine].ready()
            daemon.pause()  # Or this test's own read and write could straddle a merge, and undo it.
            written.append(f"written-{step}")
            anchor = f"line {5 + 20 * machines.index(machine)}"
            edit(machine, anchor, f"{anchor}\n{written[-1]}")
            daemon.resume()
            until = daemon.state["passes"] + chance.choice([0, 1, 3])
            eventually(lambda daemon=daemon, until=until: daemon.reload() or daemon.state["passes"] >= until)
        for way in ways.values():
            if not way.exists():
                way.symlink_to(mine.path)
        eventually(lambda: home.read("notes") == laptop.read("notes") == mine.git("show", FILE) + "\n", 90)
    finally:
        for daemon in daemons.values():
            daemon.stop()
    assert sorted(word for word in home.read("notes").split() if word in written) == sorted(written)
    # Every commit that the branch has ever been at is still in its history.
    assert mine.git("reflog", "--format=%H", "trunk") == mine.git("rev-list", "trunk")
    assert home.states() == laptop.states() == {"notes": "current"}


def test_paths_that_installing_spelled_out_travel_as_they_were_written(home, make_repo):
    text = skill_md("notes", "Run `sh ${CLAUDE_PLUGIN_ROOT}/scripts/go.sh`.\n" + BODY)
    files = {".claude-plugin/plugin.json": '{"name": "kit"}', "scripts/go.sh": "date\n"}
    repo = make_repo("mine", files | {"skills/notes/SKILL.md": text})
    repo.git("config", "receive.denyCurrentBranch", "updateInstead")
    home.run("subscribe", repo.url, "--push")
    assert str(home.store) in home.read("notes")
    for old, new in ("line 9", "first"), ("first", "second"):
        edit(home, old, new)
        home.run("sync")
    assert (repo.path / "skills/notes/SKILL.md").read_text() == text.replace("line 9\n", "second\n")
    assert home.states() == {"notes": "current"}


@pytest.mark.parametrize("target", ["{home}/own.md", "new.md"])
def test_a_file_that_became_a_link_to_what_others_lack_stays_here(home, mine, laptop, target):
    file, target = home.store / "notes/conf.md", target.format(home=home.path)
    write(file, "Shared.")
    home.run("publish", "notes", "--add=conf.md")
    write(file.parent / target, "Mine.")
    file.unlink()
    file.symlink_to(target)
    edit(home, "line 1", "first")
    assert "left-out" in codes(home.json("sync"))
    assert "first" in mine.git("show", FILE) and mine.git("show", "trunk:skills/notes/conf.md") == "Shared."
    assert os.readlink(file) == target


@pytest.mark.parametrize(
    ("theirs", "own", "is_pushed"),
    [
        (("line 1", "!`date`"), "mine", False),
        (("line 20", "theirs"), "mine", False),
        (("line 1", "theirs"), f"token {KEY}", False),
        (("line 20", "mine"), "mine", False),
        (("line 1", "theirs"), "mine", True),
    ],
    ids=["held", "conflict", "withheld", "same", "merges"],
)
def test_a_dry_run_foresees_the_push_after_upstreams_change(home, laptop, theirs, own, is_pushed):
    edit(laptop, *theirs)
    laptop.run("sync")
    edit(home, "line 20", own)
    dry, real = (home.json("sync", *options, status=None) for options in (["--dry-run"], []))
    for report in dry, real:
        assert ("push" in [change["action"] for change in report["changes"]]) == is_pushed
    said = [[each for each in report["problems"] if each["level"] != "note"] for report in (dry, real)]
    assert said[0] == said[1]
