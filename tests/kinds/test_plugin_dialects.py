import json
import subprocess
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from syncd.content.files import PLUGIN_MANIFEST, REGULAR, File
from syncd.content.limits import InvalidSkillError
from syncd.content.power import PowerKind
from syncd.kinds.manifests import HOOKS_JSON, SERVERS_JSON
from syncd.kinds.plugin import handler, layout, model
from syncd.kinds.protocol import Layout
from syncd.reconcile.bundles import laid_out
from syncd.store.receipt import Receipt
from syncd.store.version import Version

ROOT = "/my plugin's $root"
SERVER = {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/s.js"], "trust": True}


def parse(files):
    files = {PLUGIN_MANIFEST: {"name": "My_Kit"}} | files
    return model.parse(lambda path: json.dumps(files[path]).encode() if path in files else None)


def table(event="SessionStart", matcher="", **action):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": "true", **action}]}]}


def hooked(*args, **action):
    return parse({HOOKS_JSON: {"hooks": table(*args, **action)}})


def served(server):
    return parse({SERVERS_JSON: {"db": server}})


def events(plugin, agent):
    return json.loads(layout.as_extension(plugin, agent, ROOT).written[HOOKS_JSON])["hooks"]


def run(plugin, agent):
    command = events(plugin, agent)["SessionStart"][0]["hooks"][0]["command"]
    assert "${CLAUDE_PLUGIN_ROOT}" not in command  # Qwen Code would put the extension's folder there.
    return subprocess.run(["bash", "-c", command], capture_output=True, text=True, input="in", check=False)


def test_hooks_and_servers_come_from_every_place_once():
    manifest = {"name": "My_Kit", "hooks": ["./hooks/hooks.json", table("Stop")], "mcpServers": "./more.json"}
    files = {HOOKS_JSON: {"hooks": table()}, SERVERS_JSON: {"a": SERVER}}
    plugin = parse(files | {PLUGIN_MANIFEST: manifest, "more.json": {"mcpServers": {"b": SERVER}}})
    assert plugin.name == "my-kit"
    assert [hook.event for hook in plugin.hooks] == ["SessionStart", "Stop"]
    assert list(plugin.servers) == ["a", "b"]


@pytest.mark.parametrize(
    "more", [{"name": ".."}, {"hooks": "../x.json"}, {"hooks": {"Stop": 1}}, {"mcpServers": 1}]
)
def test_invalid(more):
    with pytest.raises(InvalidSkillError):
        parse({PLUGIN_MANIFEST: {"name": "kit"} | more, "../x.json": {}})


def test_events_matchers_and_timeouts():
    entries = events(hooked("SessionStart", "startup|clear|compact", timeout=10), "gemini-cli")[
        "SessionStart"
    ]
    assert [(entry["matcher"], entry["hooks"][0]["timeout"]) for entry in entries] == [
        ("startup", 10_000),
        ("clear", 10_000),
    ]
    guard = hooked("PreToolUse", "Edit|Write|MultiEdit", timeout=3600)
    assert events(guard, "gemini-cli")["BeforeTool"][0]["matcher"] == "^(replace|write_file)$"
    [entry] = events(guard, "qwen-code")["PreToolUse"]
    assert (entry["matcher"], entry["hooks"][0]["timeout"]) == ("^(edit|write_file)$", 999)


@pytest.mark.parametrize(
    "action",
    [
        {"command": 'echo "${CLAUDE_PLUGIN_ROOT}/x"'},
        {"command": "sh -c 'echo \"$CLAUDE_PLUGIN_ROOT/x\"'"},
        {"command": "echo", "args": ["${CLAUDE_PLUGIN_ROOT}/x"]},
    ],
)
def test_a_hook_knows_its_root(action):
    assert run(hooked(**action), "qwen-code").stdout == f"{ROOT}/x\n"


def test_plain_text_reaches_gemini_as_context():
    said = run(hooked(command=r"""printf '"é" \\ \033\nand '; cat"""), "gemini-cli").stdout
    assert json.loads(said) == {"hookSpecificOutput": {"additionalContext": '"é" \\ \nand in\n'}}
    assert run(hooked(command="echo ' {\"a\": 1}'"), "gemini-cli").stdout == ' {"a": 1}'
    assert run(hooked(command="exit 2"), "gemini-cli").returncode == 2


@pytest.mark.parametrize("agent", layout.EXTENSIONS)
@pytest.mark.parametrize(
    "plugin",
    [
        hooked("TeammateIdle"),
        hooked(type="prompt"),
        hooked("PreToolUse", "Bash", **{"if": "Bash(git *)"}),
        hooked("PreToolUse", "NotebookEdit"),
        hooked("PreToolUse", "(a+)+b"),
        hooked(command="ls ${CLAUDE_PLUGIN_DATA}"),
        served({"command": "x", "env": {"KEY": "${user_config.key}"}}),
        served({"type": "ws", "url": "ws://example.com"}),
    ],
)
def test_what_cannot_be_translated_is_named(agent, plugin):
    made = layout.as_extension(plugin, agent, ROOT)
    assert (made.written, len(made.lacks)) == ({}, 1)


@pytest.mark.parametrize("agent", layout.EXTENSIONS)
def test_servers_get_the_root_and_no_trust(agent):
    plugin = parse({SERVERS_JSON: {"a": SERVER, "b c": {"type": "http", "url": "https://example.com"}}})
    manifest = layout.as_extension(plugin, agent, ROOT).written[layout.EXTENSIONS[agent].manifest]
    assert json.loads(manifest)["mcpServers"] == {
        "a": {"command": "node", "args": [f"{ROOT}/s.js"], "env": {"CLAUDE_PLUGIN_ROOT": ROOT}},
        "b-c": {"httpUrl": "https://example.com"},
    }


@pytest.mark.parametrize(("agent", "variable"), [("codex", "a value"), ("github-copilot", "${WORD}")])
def test_a_pasted_command_keeps_text_as_text(agent, variable):
    args = ["", "$(echo x); 'y'", "${A:-$(echo x)}", "`echo x`!"]
    [line] = layout.by_hand(served({"command": "x", "args": [*args, "${WORD}"]}), agent, ROOT).commands
    script = f"WORD='a value'; printf '%s\\n' {line}"
    words = subprocess.run(
        ["sh", "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert words[words.index("--") + 1 :] == ["x", *args, variable]
    assert not layout.by_hand(served({"command": "x\n\x1b"}), agent, ROOT).commands


def test_powers_cover_the_code_that_can_run():
    files = {"run.sh": File(REGULAR, "1"), "README.md": File(REGULAR, "2")}

    def kinds(plugin, **options):
        return sorted(power.kind for power in model.powers(plugin, files, **options))

    assert kinds(hooked()) == [PowerKind.HOOKS, PowerKind.RUNNABLE]
    assert kinds(served(SERVER)) == [PowerKind.MCP, PowerKind.RUNNABLE]
    assert kinds(served({"url": "https://example.com"})) == [PowerKind.MCP]
    assert kinds(parse({})) == []
    assert kinds(parse({}), whole=True) == [PowerKind.PLUGIN, PowerKind.RUNNABLE]


def test_the_drop_in_registers_only_what_was_asked_for():
    plugin = parse({PLUGIN_MANIFEST: {"name": "kit", "lspServers": {"x": {}}}})
    paths = ["bin/x", "run.sh", "skills/a/SKILL.md", "skills/unwanted/SKILL.md", "deep/b/SKILL.md"]
    skills = {"skills/a": "a", "deep/b": "b"}
    made = handler.drop_in(plugin, paths)
    assert json.loads(made.written[PLUGIN_MANIFEST]) == {"name": "kit", "agents": [], "commands": []}
    assert made.copied == ("run.sh",)
    assert layout.skill_links(skills) == {"skills/a": "a", "skills/b": "b", "deep/b": "b"}
    whole = handler.drop_in(plugin, paths, whole=True)
    assert whole.copied == ("bin/x", "run.sh")
    assert "lspServers" in json.loads(whole.written[PLUGIN_MANIFEST])


FOLDERS = st.lists(st.sampled_from(["skills", "hooks", "Hooks", "a", "b", ".mcp.json"]), max_size=3).map(
    "/".join
)


@given(st.dictionaries(st.sampled_from("abc"), FOLDERS), st.sets(FOLDERS), st.booleans())
def test_nothing_is_written_through_a_link_and_each_skill_is_offered_once(homes, others, whole):
    skills = {home: name for name, home in homes.items()}
    paths = [f"{home}/SKILL.md".lstrip("/") for home in skills] + [
        f"{other}/x".lstrip("/") for other in others
    ]
    made, links = handler.drop_in(hooked(), paths, whole=whole), layout.skill_links(skills)
    stored = Version(Receipt(name="", source="", path=""), dict.fromkeys([*made.written, *made.copied]))
    files = laid_out(stored, Layout(links=links), dict.fromkeys(links, b"way")).files
    assert files.keys() >= {*made.written, *links}
    for link in links:
        assert not any(f"{path}/".lower().startswith(f"{link}/".lower()) for path in files if path != link)
    assert not any(inner.lower().startswith(f"{outer}/".lower()) for inner, outer in permutations(links, 2))
    offered = [name for link, name in links.items() if link.rpartition("/")[0] == "skills"]
    assert sorted(offered) == sorted(skills.values())
    assert not any(path.endswith("SKILL.md") for path in made.copied)
