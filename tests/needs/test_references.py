import pytest

from syncd.kinds.skill.needs.missing import missing
from syncd.kinds.skill.needs.names import mentions, named_subagents
from syncd.kinds.skill.needs.references import computed_paths, is_searched, leaving


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[x](../../a.md#top)", ["file ../../a.md"]),
        ("[x]: ./../a%20b.md", ["file ./../a%20b.md"]),
        ("Read ../../a.md.", ["file-or-skill ../../a.md"]),
        ("**../../a.md**", ["file-or-skill ../../a.md"]),
        ("请看../../a.md文件", ["file-or-skill ../../a.md"]),
        ("`../lists/day-*.md`", ["file-or-skill ../lists/"]),
        ("{baseDir}/../b/x.py", ["skill ../b/x.py"]),
        ('"${CLAUDE_SKILL_DIR}"/../b', ["skill ../b"]),
        ("Bash(${CLAUDE_PLUGIN_ROOT}/go.sh:*)", ["plugin ${CLAUDE_PLUGIN_ROOT}/go.sh"]),
        ("$CLAUDE_PLUGIN_ROOT/bin/${tool}", ["plugin $CLAUDE_PLUGIN_ROOT/bin/"]),
        ("---\nhooks:\n  a: $CLAUDE_PLUGIN_ROOT/h\n---\n", ["hook $CLAUDE_PLUGIN_ROOT/h"]),
        ("~/.claude/skills/b/bin/x", ["installed b/bin/x"]),
        ("https://example.invalid/a/../b $HOME/../c src/.../d $CLAUDE_PLUGIN_ROOTS/e", []),
        ("[x](references/a.md)", []),
    ],
)
def test_references_in_markdown(text, expected):
    assert [f"{found.start} {found.text}" for found in leaving("SKILL.md", text.encode())] == expected


def test_a_link_that_stays_in_the_skill_is_no_reference():
    assert leaving("references/a.md", b"[back](../SKILL.md)") == ()


@pytest.mark.parametrize(
    "code",
    [
        'sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "_shared"))',
        'x = Path(__file__).parent.parent.parent.joinpath("_shared")',
        'HERE = Path(__file__).parent\nPACK: Path = HERE.parents[1]\nload(PACK / "_shared")',
        'os.path.join(os.path.dirname(__file__), "..",\n  "..", "_shared")',
        'join(dirname(dirname(dirname(abspath(__file__)))), "_shared")',
        '. "$(dirname "$0")/../../_shared"',
        'PACK="$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)"\nls "${PACK}/_shared"',
        'ls "${0%/*}/../../_shared"',
        "require(path.join(__dirname, '..', '..', '_shared'))",
        "const here = dirname(fileURLToPath(import.meta.url))\nread(here + '/../../_shared')",
    ],
)
def test_paths_that_scripts_work_out(code):
    assert computed_paths(code) == {"../../_shared"}


@pytest.mark.parametrize(
    ("path", "mode", "expected"),
    [
        ("a/b.md", "100644", True),
        ("bin/run", "100755", True),
        ("README.md", "100644", False),
        ("scripts/test_a.py", "100644", False),
        ("a.xsd", "100644", False),
        ("a.md", "120000", False),
    ],
)
def test_which_files_are_searched(path, mode, expected):
    assert is_searched(path, mode) is expected


def test_mentions():
    text = (
        b"Run /grill, not /usr/bin or a/b. Ask p:judge and the code-worker. A reviewer calls mcp__db__query."
    )
    subagents = {f"agents/{name}.md": name for name in ("judge", "code-worker", "reviewer", "work")}
    found = mentions(text, named_subagents(text, subagents))
    assert found.commands == ("grill",)
    assert found.subagents == ("agents/code-worker.md", "agents/judge.md")
    assert found.servers == ("db",)


def test_files_that_exist_nowhere():
    text = (
        b"[a](here.md) [b](gone.md#top) [c](https://example.invalid/x.md) [d](../../../../out.md)\n"
        b"`scripts/gone.py --all` `src/theirs.py` `[e](sample.md)` ${CLAUDE_PLUGIN_ROOT}/bin/go.sh\n"
        b"```\n[f](sample.md)\n${CLAUDE_SKILL_DIR}/gone.sh\n```\n"
    )
    there = {"p/skills/a/here.md", "p/bin/go.sh"}
    found = missing("p/skills/a/SKILL.md", text, skill="p/skills/a", plugin="p", exists=there.__contains__)
    assert found == ["../../../../out.md", "gone.md", "gone.sh", "scripts/gone.py"]
