import pytest

from syncd.kinds.skill import triggers


# Each form in the next two tables was given to the agent, and the file reached the model.
@pytest.mark.parametrize(
    "text",
    [
        *["see @~/f now", "@/home/me/f", "@../home/f", "@a/../../home/f", '@"~/f"', "`x @~/f y`", "見。@~/f"],
        *["```\n@~/f\n```", "@~/f#L1-2", "@~/f.", "<!-- @~/f -->", "@${CLAUDE_SKILL_DIR}/../../../f"],
        "@${CLAUDE_PROJECT_DIR}/../home/f",
    ],
)
def test_files_that_claude_code_reads(text):
    assert [path[-2:] for path in triggers.claude_references(text)] == ["/f"]


@pytest.mark.parametrize(
    "text", ["see @~/f now", "@/home/me/f", "@../home/f", "see $9@~/f", "@~/f.", "見@~/f"]
)
def test_files_that_opencode_reads(text):
    assert [path[-2:] for path in triggers.opencode_references(text)] == ["/f"]


@pytest.mark.parametrize(
    "text", ['@/etc/passwd"', '@/etc/passwd#"a', "(@/etc/passwd..'", "@/lib/../etc/passwd", "@$1~/f", "@~/"]
)
def test_a_path_dressed_as_a_code_sample_still_counts(text):
    assert triggers.claude_references(text) | triggers.opencode_references(text)


@pytest.mark.parametrize(
    "text",
    [
        *["me@example.com", "git@host:/srv/a.git", "npm i @types/node @scope/a@~1.2", "@dataclass", "`@~/f`"],
        *[
            '@app.get("/a/../b")',
            "@Component({...})",
            "@docs/a.md",
            "@${CLAUDE_SKILL_DIR}/a.md",
            "@$ARGUMENTS",
        ],
        *["import a from '@/providers/a';", "from @/components/button", "@@ -1 +1 @@", "@ /etc", "@..."],
    ],
)
def test_text_that_names_no_file_outside(text):
    assert triggers.claude_references(text) | triggers.opencode_references(text) == set()


@pytest.mark.parametrize(
    "command",
    [
        "ls",
        ": a; ls",
        ", $(ls)",
        ": > f",
        "- ls",
        "and ls",
        "macro | ls",
        "(ls)",
        "# a\nls",
        "**/run",
        "(a) |\nls",
        "(a) || ls",
        "(a)\n| b |\n| c",
    ],
)
def test_opencode_runs_what_follows_a_code_span(command):
    assert triggers.opencode_commands(f"`a!`{command}`b`") == {command}


@pytest.mark.parametrize(
    "prose", [", ", " and ", ": Division by zero\n  - ", ") to allow ", " macro with ", " (a) |\n| b ("]
)
def test_prose_that_can_start_no_program(prose):
    assert triggers.opencode_commands(f"`a!`{prose}`b`") == set()
