"""What every command has in common."""

import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from syncd.cli.main import COMMANDS
from tests.support.home import COMMAND, Home, codes, write
from tests.support.repo import skill_md, skills
from tests.support.servers import silent_host

NAMES = [name for group in COMMANDS.values() for name in group]


@pytest.fixture
def repo(home, make_repo):
    repo = make_repo("team", skills(*(f"skill-{number}" for number in range(30))))
    home.run("subscribe", repo.url)
    return repo


def on_terminal(home, *arguments, env=None):
    leader, follower = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *arguments], env=home.env | (env or {}), stdout=follower, stderr=follower
    ):
        os.close(follower)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(leader, 4096):
                shown += chunk
    os.close(leader)
    return shown.decode()


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_help_with_examples(home, name):
    assert "Examples:" in home.run(name, "--help").stdout


def test_mistakes_get_a_suggestion(home, repo):
    assert "Did you mean 'sync'?" in home.run("snyc", status=2).stderr
    assert "--dry-run" in home.run("sync", "--dryrun", status=2).stderr
    for command in ("diff", "reset", "approve", "disable", "why"):
        assert "Did you mean `skill-12`?" in home.run(command, "skil-12", status=2).stderr


def test_json_is_one_object_even_for_a_failure(home):
    assert codes(home.json("subscribe", status=2)) == codes(home.json("nonsense", status=2)) == ["usage"]
    home.configure("not toml")
    (problem,) = json.loads(home.run("--json", "list", status=2).stdout)["problems"]
    assert "line 1" in problem["message"]


@pytest.mark.parametrize(
    ("text", "cause"), [("adopt\xa0= true", "U+00A0"), ("adopt = true\rnotify = true", "bare CR")]
)
def test_an_invisible_fault_in_the_config_is_named(home, text, cause):
    home.configure(text)
    assert cause in home.run("sync", status=2).stderr


def test_the_fixed_json_fields(home, repo):
    row = home.json("list")["skills"][0]
    expected = {"name": "skill-0", "state": "current", "scope": "team", "source": "team", "commit": repo.head}
    assert row.items() >= (expected | {"path": "skills/skill-0", "agents": ["claude-code"]}).items()
    agents = {
        agent["id"]: (agent["detected"], agent["path"], agent["mode"])
        for agent in home.json("agents")["agents"]
    }
    assert agents["claude-code"] == (True, str(home.claude), "link")
    assert agents["codex"] == (False, f"{home.path}/.codex/skills", "native")


def test_a_sync_says_little_unless_asked(home, repo):
    def sync(*options):
        shutil.rmtree(home.store)
        shutil.rmtree(home.claude)
        return home.run("sync", *options).text

    assert sync().splitlines() == [
        "Installed 30 skills from team: skill-0, skill-1, skill-10 and 27 more.",
        "Linked 30 skills for Claude Code.",
    ]
    assert sync("--quiet") == ""
    assert sync("--verbose").count("skill-29") == 2


def test_accepted_powers_are_printed_even_when_quiet(home, make_repo):
    files = {
        f"s{number}/SKILL.md": skill_md(f"s{number}", header="allowed-tools: Bash\n") for number in range(7)
    }
    shown = home.run("subscribe", make_repo("team", files).url, "--quiet").text
    assert all(f"s{number}" in shown for number in range(7))
    assert "Installed" not in shown


def test_colour_and_progress_are_for_terminals(home):
    with silent_host() as port:
        home.configure(f'timeout = "1s"\n[sources.slow]\nurl = "git://127.0.0.1:{port}/x"\n')
        shown = on_terminal(home, "sync")
        assert "Checking slow" in shown
        assert "\x1b[31m" in shown
        assert "\x1b[31m" not in on_terminal(home, "status", env={"NO_COLOR": "1"})
        assert "\x1b" not in home.run("status", status=1).text


@pytest.mark.parametrize("module", ["click", "syncd.sources.fetch"])
def test_ctrl_c_during_start_up_ends_quietly(home, module):
    script = f"""
import os, signal, sys, syncd.__main__
def interrupt(event, details):
    if event == "import" and details[0] == "{module}":
        os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
syncd.__main__.main()
"""
    done = subprocess.run([sys.executable, "-c", script, "sync"], capture_output=True)
    assert (done.stderr, done.returncode) == (b"", -signal.SIGINT)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_command_quietly_and_takes_git_along(home, number):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        url = f"git://127.0.0.1:{server.getsockname()[1]}"
        home.configure(f'[sources.one]\nurl = "{url}/one"\n[sources.two]\nurl = "{url}/two"\n')
        heed = partial(signal.signal, number, signal.SIG_DFL)  # The suite itself may run under nohup.
        with subprocess.Popen([*COMMAND, "sync"], stderr=subprocess.PIPE, preexec_fn=heed) as process:
            connections = [server.accept()[0] for _ in range(2)]
            process.send_signal(number)
            assert (process.communicate()[1].strip(), process.returncode) == (b"", 128 + number)
        for connection in connections:
            connection.settimeout(30)
            with connection, suppress(ConnectionResetError):
                while connection.recv(4096):  # Times out if git is still there.
                    pass


def test_closing_its_terminal_ends_the_daemon(home):
    leader, follower = pty.openpty()
    with subprocess.Popen([*COMMAND, "daemon"], stdout=follower, stderr=follower) as process:
        try:
            os.read(leader, 1)  # It has started.
            os.close(leader)
            process.send_signal(signal.SIGHUP)
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(follower)


def test_a_closed_pipe_ends_quietly(home, repo):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.stderr, done.returncode) == (b"", 1)


def test_an_unexpected_error_goes_to_a_log(home):
    broken = "import syncd.reconcile.plan as p, syncd.__main__ as m; p.observe = None; m.main()"
    done = subprocess.run([sys.executable, "-c", broken, "sync"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "crash.log" in done.stderr
    log = next(home.path.rglob("crash.log"))
    assert "Traceback" in log.read_text()
    log.unlink()


@pytest.mark.parametrize("strict", [{}, {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}])
def test_a_home_with_spaces_and_accents_under_the_c_locale(make_repo, tmp_path, strict):
    home = Home(tmp_path, "Zoë's home")
    home.add_agents(".claude")
    home.env |= {"LANG": "C", "LC_ALL": "C"} | strict
    repo = make_repo("équipe à part", {"é/SKILL.md": skill_md("résumé"), "é/naïve.md": "1\n"})
    home.run("subscribe", repo.url)
    write(home.store / "résumé/mine.md", "Mine.")
    repo.commit({"é/naïve.md": "2\n"})
    assert "résumé" in home.run("sync").stdout
    assert (home.claude / "résumé/naïve.md").read_text() == "2\n"


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(_SYNCD_COMPLETE=bash_source syncd)"; COMP_WORDS=(syncd {0}); '
            'COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _syncd_completion syncd; echo "${{COMPREPLY[@]}}"',
        ),
        (
            "zsh",
            "compdef() {{ :; }}; compadd() {{ echo $completions; }}; "
            "_describe() {{ echo $completions_with_descriptions; }}; "
            'eval "$(_SYNCD_COMPLETE=zsh_source syncd)"; '
            "words=(syncd {0}); CURRENT=$#words; _syncd_completion",
        ),
        ("fish", "_SYNCD_COMPLETE=fish_source syncd | source; complete --do-complete 'syncd {0}'"),
    ],
)
def test_shells_complete_commands_and_skills(home, repo, shell, script):
    if not shutil.which(shell) or (shell, sys.platform) == ("bash", "darwin"):
        pytest.skip(f"no recent {shell}")
    env = home.env | {"PATH": f"{Path(sys.executable).parent}:{home.env['PATH']}"}
    for typed, offered in (("roll", "rollback"), ("diff skill-2", "skill-29")):
        done = subprocess.run([shell, "-c", script.format(typed)], env=env, capture_output=True, text=True)
        assert offered in done.stdout, done.stderr
        assert "skill-3" not in done.stdout


@pytest.mark.parametrize(
    ("word", "meant"),
    {
        "add": "subscribe",
        "install": "subscribe",
        "update": "sync",
        "remove": "unsubscribe",
        "search": "list",
        "show": "why",
    }.items(),
)
def test_another_tools_word_names_the_right_command(home, word, meant):
    assert f"`syncd {meant}" in home.run(word, "x", status=2).stderr
