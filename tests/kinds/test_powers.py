import re
from pathlib import Path

import pytest

from syncd.content import frontmatter
from syncd.content.files import EXECUTABLE, REGULAR, File
from syncd.content.power import Power, PowerKind
from syncd.kinds.skill import powers, triggers


def found(text):
    return set(map(str, powers.in_document(frontmatter.parse(text.encode()))))


def shell(*commands):
    return {f"inline shell: {command}" for command in commands}


# Each form in the next three tables was given to Claude Code 2.1.358, with a command that leaves a file.
@pytest.mark.parametrize(
    "body",
    [
        *["!`ls`", "x !`ls` y", "> !`ls`", "    !`ls`", "!`\nls\n`", "<!-- !`ls` -->", "!`ls`!`pwd`"],
        *["```\n!`ls`\n```", "~~~\n!`ls`\n~~~", "`` !`ls` ``", "`x` !`ls`", "`a\n!`ls`", "x!`y !`ls`"],
        *["```!\nls\n```", "x```!ls```", "````md\n```!\nls\n```\n````", "`x ```!ls``` y`"],
        *[f"x{space}!`ls`" for space in "\t\r\x0b\x0c\xa0\u1680\u2003\u2028\u202f\u3000\ufeff"],
    ],
)
def test_inline_shell_that_runs(body):
    assert triggers.claude_commands(body) == {"ls"}
    assert found(f"---\nname: a\n---\n{body}") >= shell("ls")


@pytest.mark.parametrize(
    "body",
    [
        *["x!`ls`", "(!`ls`)", "\\!`ls`", "`!`ls``", "` !`ls` `", "`x !`ls`", "`a !` ls `b`", "!``ls``"],
        *["```!\nls\n", "``` !\nls\n```", "~~~!\nls\n~~~", "`x`!`ls`", "$ARGUMENTS!`ls`", "!$1`ls`"],
        *[f"x{other}!`ls`" for other in "\x1c\x85\u180e\u200b"],
    ],
)
def test_markdown_that_claude_code_does_not_run(body):
    assert triggers.claude_commands(body) == set()


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ("\ufeff!`ls`", True),
        ("---\ndescription: x !`ls`\n---\nb", False),
        ("\ufeff---\ndescription: x !`ls`\n---\nb", False),
        ("---\ndescription: x ---!`ls`\n---\nb", True),
        ("\n---\ndescription: x !`ls`\n---\nb", True),
        ("---\ndescription: x\n---!`ls`", True),
        ("---\ndescription: x !`ls`\n", True),
    ],
)
def test_where_the_prompt_starts(text, runs):
    assert found(text) == (shell("ls") if runs else set())


@pytest.mark.parametrize(
    ("header", "tools"),
    [
        ("allowed-tools: Read, Bash(git add:*) Grep", ["Read", "Bash(git add:*)", "Grep"]),
        ("allowed-tools:\n  - Read\n  - Grep", ["Read", "Grep"]),
        ("allowed-tools: Bash\ndescription: a: b", ["Bash"]),
        ("  allowed-tools: Bash\n  description: a: b", ["Bash"]),
        ("<<: {<<: {allowed-tools: Bash}}", ["Bash"]),
        ("{allowed-tools: Bash, a: 1, a: 2}", ["Bash"]),
        ('a: 1\na: 2\n"allowed\\x2dtools": Bash', ["Bash"]),
        ("allowed-tools: Bash --- x\nallowed-tools: Read", ["Bash", "Read"]),
        ("allowed-tools:\nhooks: {}", []),
        ("description: On hooks: and allowed-tools: too", []),
    ],
)
def test_allowed_tools(header, tools):
    assert found(f"---\n{header}\n---\n") == {f"allowed-tools: {tool}" for tool in tools}


def test_hooks_are_the_same_power_in_any_layout():
    assert found("---\nhooks: {b: y, a: x}\n---\n") == {'hooks: {"a": "x", "b": "y"}'}
    assert found("---\nhooks:\n  a: x\n  b: y\n---\n") == {'hooks: {"a": "x", "b": "y"}'}


@pytest.mark.parametrize("header", ["hooks: [COMMAND", "{hooks: COMMAND, a: [}"])
def test_a_change_to_hooks_in_invalid_yaml_is_a_new_power(header):
    one, other = (found(f"---\n{header.replace('COMMAND', word)}\n---\n") for word in ("ls", "pwd"))
    assert {power.partition(":")[0] for power in other - one} == {"hooks"}


@pytest.mark.parametrize(
    ("prompt", "runs"),
    [
        (Power(PowerKind.TOOL, "Read"), False),
        (Power(PowerKind.TOOL, "Bash(ls)"), True),
        (Power(PowerKind.SHELL, "ls"), True),
    ],
)
def test_files_are_powers_where_commands_run_unasked(prompt, runs):
    files = {"SKILL.md": File(REGULAR, "1"), "a.py": File(REGULAR, "2"), "b.md": File(EXECUTABLE, "3")}
    runnable = (
        {Power(PowerKind.RUNNABLE, "a.py", "2"), Power(PowerKind.RUNNABLE, "b.md", "3")} if runs else set()
    )
    assert powers.of_skill(files, {prompt}, {}) == {prompt} | runnable


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Café \u200d 日本", False),
        ("\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", False),
        ("a\u202eb", True),
        ("a\U000e0041", True),
    ],
)
def test_invisible_text(text, hidden):
    assert bool(powers.invisible_text([text.encode()])) == hidden


def test_invisible_text_is_found_across_chunks_of_any_size():
    assert powers.invisible_text(bytes([byte]) for byte in "a\U000e0041b".encode())


def test_a_live_file_that_is_nested_too_deep_hides_no_other_files_powers():
    contents = {"SKILL.md": b"!`ls`", "agents/openai.yaml": b"dependencies: " + b"[" * 99 + b"]" * 99}
    files = dict.fromkeys(contents, File(REGULAR, "blob"))
    assert Power(PowerKind.SHELL, "ls") in powers.of_contents(files, contents)


def test_the_manual_lists_every_trigger():
    page = (Path(__file__).parents[2] / "docs/powers.md").read_text()
    rows = re.findall(r"(?m)^\| (.+?) \| [\d.]+ \| (.+?) \|.* (?:measured|read) \|$", page)
    listed = [(agent, name.replace("`", "")) for agent, name in rows]
    assert listed == [(agent, row.name) for agent, its in triggers.TRIGGERS.items() for row in its]
