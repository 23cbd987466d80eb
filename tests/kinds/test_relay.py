"""A guard that was written for Claude Code guards Gemini CLI and Qwen Code too."""

import json
import shutil
import subprocess
import sys

import pytest

from syncd.kinds.subagent import tools as names
from tests.support.plugins import GEMINI, QWEN, START, kit
from tests.support.repo import Script

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node, as those agents do")

GUARD = """#!/usr/bin/env python3
import json, sys
call = json.load(sys.stdin)
tool, given = call["tool_name"], call["tool_input"]
assert call["hook_event_name"] == "PreToolUse"
def say(**answer):
    print(json.dumps({"hookSpecificOutput": answer}))
if tool == "Bash" and given.get("command") == "rm x":
    sys.exit(2)
elif given.get("command") == "crash":
    sys.exit(127)
elif given.get("command") == "ls":
    say(updatedInput=given | {"command": "ls -l"})
elif given.get("file_path") == "/app/.env" or given.get("url") == "https://b.example":
    say(permissionDecision="deny", permissionDecisionReason=tool)
elif given.get("path") == "/etc":
    say(permissionDecision="ask")
"""


@pytest.fixture
def ask(home, make_repo):
    table = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": START}]}]}}
    files = kit() | {"hooks/hooks.json": json.dumps(table), "hooks/start": Script(GUARD)}
    home.add_agents(".gemini", ".qwen")
    home.run("subscribe", make_repo("r", files).url, "--with", "hooks")

    def ask(folder, tool, **given):
        [[entry]] = json.loads((home.path / folder / "hooks/hooks.json").read_text())["hooks"].values()
        call = json.dumps({"cwd": "/app", "hook_event_name": "Own", "tool_name": tool, "tool_input": given})
        command = ["bash", "-c", entry["hooks"][0]["command"]]
        done = subprocess.run(command, input=call, capture_output=True, text=True)
        return done.returncode or json.loads(done.stdout)

    return ask


def test_it_refuses_the_same_calls(ask):
    for folder, tools in (GEMINI, names.GEMINI), (QWEN, names.QWEN):
        assert ask(folder, "run_shell_command", command="rm x")["decision"] == "block"
        assert ask(folder, "run_shell_command", command="true") == {}
        assert ask(folder, "run_shell_command", command="crash") == 1
        for claudes, own in tools.items():
            assert ask(folder, own, file_path=".env") == {"decision": "block", "reason": claudes}
    assert ask(GEMINI, "web_fetch", prompt="https://a.example https://b.example")["decision"] == "block"
    assert ask(GEMINI, "glob", dir_path="/etc")["decision"] == "ask"


def test_a_call_that_it_changes_does_not_run_as_it_was(ask):
    said = ask(GEMINI, "run_shell_command", command="ls", dir_path="src")
    assert said["hookSpecificOutput"]["tool_input"] == {"command": "ls -l", "dir_path": "src"}
    said = ask(QWEN, "run_shell_command", command="ls")
    assert said["decision"] == "block" and "ls -l" in said["reason"]


def test_a_guard_is_not_skipped_when_node_is_not_on_the_path(home, ask, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for name in "bash", "readlink", "ps":
        (programs / name).symlink_to(shutil.which(name) or "absent")
    (programs / "python3").symlink_to(sys.executable)
    [[entry]] = json.loads((home.path / QWEN / "hooks/hooks.json").read_text())["hooks"].values()
    line, call = entry["hooks"][0]["command"], {"tool_name": "Bash", "tool_input": {"command": "rm x"}}
    options = {
        "input": json.dumps(call),
        "env": {"PATH": str(programs)},
        "capture_output": True,
        "text": True,
    }
    agent = "child_process.spawnSync('bash', ['-c', process.argv[1]], {stdio: 'inherit'})"
    done = subprocess.run([shutil.which("node"), "-e", agent, line], **options)
    assert json.loads(done.stdout)["decision"] == "block"
    done = subprocess.run(["bash", "-c", line], **options)
    assert done.returncode == 2 and "needs Node" in done.stderr
