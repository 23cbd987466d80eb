"""What holds for every command that only looks."""

import json
import os
import subprocess
from contextlib import suppress

import pytest

from tests.diagnostics.layout import SEVEN, install_plugin, put_skill
from tests.support.home import COMMAND, codes, snapshot, write
from tests.support.repo import skills

COMMANDS = (("list", "--all"), ("why", "a"), ("doctor",))


def test_nothing_changes_even_where_a_sync_would_repair(home, make_repo):
    team = make_repo("team", skills("a"))
    home.run("subscribe", team.url)
    (home.claude / "a").unlink()
    team.path.rename(team.path.with_name("unreachable"))
    before = snapshot(home.path)
    for command in COMMANDS:
        assert "pending" in codes(home.json(*command))
    assert snapshot(home.path) == before


@pytest.mark.parametrize(
    "damage",
    [
        b"{\xff",
        b"[" * 100_000,
        json.dumps(
            {
                "plugins": {"a": 1, "b": [None, {"installPath": "/\0"}], "c": {"installPath": "/nowhere"}},
                "enabledPlugins": [],
                "skillOverrides": {"a": {}},
                "skillListingBudgetFraction": "nan",
                "skillListingMaxDescChars": 1e999,
                "env": 3,
            }
        ),
    ],
    ids=["not JSON", "too deep", "wrong types"],
)
def test_damaged_files_of_other_programs_are_reported(home, damage):
    put_skill(home.claude / "a")
    for name in ("settings.json", "plugins/installed_plugins.json"):
        write(home.path / ".claude" / name, damage)
    for command in COMMANDS:
        assert set(codes(home.json(*command))) == {"damaged-file"}


def test_odd_entries_stay_text(home):
    home.add_agents(*SEVEN)
    put_skill(home.store / "a", header='"\\e[31mkey": 1\n')
    write(home.store / "\x1b[2Jodd\nname/SKILL.md", '---\nname: a\ndescription: "\\e[2J"\n---\n')
    with suppress(OSError):  # APFS refuses such a name.
        write(home.claude / os.fsdecode(b"latin\xe9") / "SKILL.md", b"\xe9")
    (home.store / "loop").symlink_to("loop")
    (home.store / "a/up").symlink_to("..")
    (home.claude / "pipe").mkdir()
    os.mkfifo(home.claude / "pipe/SKILL.md")
    write(home.path / ".claude/agents/\x1b[2J.md", "---\nname: [\n")
    manifest = {"name": 1, "skills": [2, "../../..", "\0"], "hooks": [{"\x1b[2J": []}, 4], "commands": {}}
    install_plugin(home, {".claude-plugin/plugin.json": json.dumps(manifest), ".mcp.json": "[]"})
    for command in COMMANDS:
        text = home.run(*command, "--verbose").text
        assert "\x1b" not in text
        assert "\\x1b[2Jodd\\nname" in text


@pytest.mark.parametrize("command", COMMANDS)
def test_the_current_folder_may_have_been_deleted(home, tmp_path, command):
    put_skill(home.claude / "a")
    (gone := tmp_path / "gone").mkdir()
    shell = ["sh", "-c", 'rmdir "$0" && exec "$@"', gone]
    done = subprocess.run([*shell, *COMMAND, *command], cwd=gone, env=home.env, capture_output=True)
    assert done.returncode == 0, done.stderr
