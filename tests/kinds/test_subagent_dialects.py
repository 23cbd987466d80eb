import json
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from syncd.content.files import blob_id
from syncd.content.limits import InvalidSkillError
from syncd.content.power import PowerKind
from syncd.content.receipt_comment import GeneratedFrom, read_comment, with_receipt
from syncd.kinds.subagent import model, tools
from syncd.kinds.subagent.dialects import DIALECTS, render
from syncd.kinds.subagent.handler import generate

OTHERS = sorted(DIALECTS.keys() - {"claude-code"})
TEXT = st.lists(st.text() | st.sampled_from(["---", "\n---\n", '"""', "\\", ": ", "\x1b", "\r"])).map("".join)


def subagent(more="", name="helper", prompt="Help with the task."):
    return model.parse(f"---\nname: {name}\ndescription: Use: always\n{more}\n---\n{prompt}".encode(), "a.md")


def header(rendered):
    """The frontmatter, cut at the first `---` as Claude Code cuts it."""
    return yaml.safe_load(rendered.data.decode().split("---")[1])


def granted(agent, rendered):
    """In Claude Code's names."""
    fields = header(rendered)
    if agent == "opencode":
        assert next(iter(fields["permission"].items())) == ("*", "deny")
        return {tool for tool, key in tools.OPENCODE.items() if key in fields["permission"]}
    if agent == "github-copilot":
        names = {tool: tool for tool in tools.COMMON} | {"Write": "Edit", "WebFetch": "web_fetch"}
    else:
        names = tools.GEMINI if agent == "gemini-cli" else tools.QWEN
    assert fields["tools"] or agent != "qwen-code"
    return {tool for tool, name in names.items() if name in fields["tools"]}


ENTRIES = st.lists(
    st.sampled_from([*tools.COMMON, "Bash(git diff:*)", "Write(docs/**)", "Agent", "mcp__a__b"])
)


@given(st.none() | ENTRIES, ENTRIES, st.sampled_from([json.dumps, ", ".join, " ".join]))
def test_a_limit_never_widens(allowed, denied, spell):
    if allowed is None and not denied:
        return
    lines = f"disallowedTools: {spell(denied)}\n" + ("" if allowed is None else f"tools: {spell(allowed)}")
    forbidden = {entry.partition("(")[0] for entry in denied}
    most = set(tools.COMMON if allowed is None else allowed)
    if "Write" in most:
        most.add("Edit")
    for agent in OTHERS:
        rendered = render(subagent(lines), agent)
        if not rendered.refusal:
            assert agent != "codex"
            assert granted(agent, rendered) <= most - forbidden


@pytest.mark.parametrize("agent", sorted(set(OTHERS) - {"codex"}))
@pytest.mark.parametrize(
    "lines",
    [
        "tools: Read, Grep, Bash(git diff:*)",
        "tools: [Read, Grep",
        "tools: Read, Grep, Write, Bash\ndisallowedTools: [write, 'Ba*'",
        "tools: Read, Grep, Edit, Write\npermissionMode: plan",
    ],
)
def test_a_reader_keeps_its_tools_and_no_more(agent, lines):
    assert granted(agent, render(subagent(lines), agent)) == {"Read", "Grep"}


def test_what_is_left_out_is_named():
    rendered = render(subagent("tools: Read, Bash(git diff:*)\nmaxTurns: 3"), "gemini-cli")
    assert rendered.left_out == ("Bash(git diff:*)", "maxTurns")


def test_opencode_still_asks_before_a_command():
    assert header(render(subagent("tools: Bash"), "opencode"))["permission"]["bash"] == "ask"


@pytest.mark.parametrize("agent", OTHERS)
@pytest.mark.parametrize(
    "lines", ["hooks: {PreToolUse: [{matcher: Bash}]}", "isolation: worktree", "tools: Agent"]
)
def test_refused_where_it_would_lose_a_guard_or_every_tool(agent, lines):
    assert render(subagent(lines), agent).refusal


@pytest.mark.parametrize(
    ("agent", "name"),
    [
        ("claude-code", "Explore"),
        ("codex", "worker"),
        ("gemini-cli", "generalist"),
        ("gemini-cli", "审查"),
        ("github-copilot", "task"),
        ("opencode", "Build"),
        ("qwen-code", "main"),
        ("qwen-code", "x" * 51),
    ],
)
def test_names_that_an_agent_cannot_take(agent, name):
    assert "name" in render(subagent(name=name), agent).refusal


def test_only_claude_code_gets_its_own_fields():
    full = subagent("model: sonnet\ncolor: blue\nmaxTurns: 3\nhooks: {Stop: []}\npermissionMode: acceptEdits")
    assert header(render(full, "claude-code")) == {
        "name": "helper",
        "description": "Use: always",
        "model": "sonnet",
        "color": "blue",
        "maxTurns": 3,
        "hooks": {"Stop": []},
        "permissionMode": "acceptEdits",
    }
    for agent in set(OTHERS) - {"codex"}:
        assert header(render(full, agent)).keys() - {"mode"} == {"name", "description"}


def test_placeholders_are_filled_in_or_escaped():
    marker = b"---\ndescription: Helps.\n---\nRun ${CLAUDE_PLUGIN_ROOT}/x in ${DIR}."
    assert generate("claude-code", "helper", marker, "/p").data.endswith(b"Run /p/_plugin/x in ${DIR}.\n")
    for agent in ("gemini-cli", "qwen-code"):
        assert generate(agent, "helper", marker, "/p").data.endswith(b"Run /p/_plugin/x in $\\{DIR}.\n")


@given(TEXT, TEXT, st.builds(GeneratedFrom, TEXT, TEXT, TEXT, TEXT))
def test_any_text_and_receipt_read_back(description, prompt, origin):
    description, prompt = f"<{description}>", f"Instructions: {prompt}."
    made = model.Subagent("helper", description, prompt, None, {}, "")
    for agent in DIALECTS:
        plain = render(made, agent).data
        data = with_receipt(plain, origin, blob_id(plain))
        if agent == "codex":
            fields = tomllib.loads(data.decode())
            assert fields["developer_instructions"] == f"{prompt}\n"
        else:
            fields = yaml.safe_load(data.decode().split("---")[1])
        assert fields["description"] == description
        found = read_comment(data)
        assert (found.origin, found.content, found.is_edited) == (origin, plain, False)
        assert read_comment(data + b"More.").is_edited


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_quoted_receipt_is_not_the_files_own(agent):
    comment = with_receipt(b"More.", GeneratedFrom(*"abcd"), "0" * 40).decode()
    assert read_comment(comment.encode())
    assert read_comment(render(subagent(prompt=comment), agent).data) is None


def test_a_receipt_survives_an_editor():
    plain = render(subagent(), "opencode").data
    data = with_receipt(plain, GeneratedFrom(*"abcd"), blob_id(plain))
    for edited in (data.replace(b"\n", b"\r\n"), data.replace(b"---\n", b"---\nmodel: a/b\n", 1)):
        assert read_comment(edited).is_edited


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        ("tools: Bash\npermissionMode: plan\nmcpServers: [github]", set()),
        ("hooks: {Stop: [{hooks: [{command: x}]}]}", {PowerKind.HOOKS}),
        ("mcpServers:\n  - db: {command: x}", {PowerKind.MCP}),
        ("mcpServers:\n  db: {command: x}", {PowerKind.MCP}),
        ("permissionMode: bypassPermissions", {PowerKind.TOOL}),
    ],
)
def test_powers(lines, kinds):
    assert {power.kind for power in model.powers(subagent(lines))} == kinds


def test_named_after_its_file_if_need_be():
    assert model.parse(b"---\ndescription: d\n---\nText", "agents/My Helper.agent.md").name == "my-helper"


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"# A readme",
        b"---\ndescription: d\n---\n",
        b"---\ndescription: d\n<<: {tools: Read}\n---\nText",
        b"---\ndescription: d\ntools: {write: false}\n---\nText",
    ],
)
def test_invalid(data):
    with pytest.raises(InvalidSkillError, match=r"^its? (?!SKILL)"):
        model.parse(data, "a.md")
