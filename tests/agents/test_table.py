import pytest

from syncd.agents.table import known_id, rows


@pytest.mark.parametrize(
    ("word", "agent"),
    [
        ("Claude", "claude-code"),
        ("CLAUDE_CODE", "claude-code"),
        ("gemini", "gemini-cli"),
        ("copilot", "github-copilot"),
        ("IBM Bob", "bob"),
        ("emacs", None),
    ],
)
def test_what_people_call_an_agent(word, agent):
    assert known_id(word) == agent


def test_every_row_is_well_formed():
    for row in rows().values():
        assert {known_id(word) for word in (row.id, row.name, *row.aliases.split())} == {row.id}
        assert len(row.skills.split()) in (1, len(row.home.split())), row
        assert row.skills and row.project, f"{row.id} needs both `skills` and `project`."
        assert all(
            path[0] in "~$" for path in f"{row.home} {row.skills} {row.also} {row.formerly}".split()
        ), row
        assert row.evidence != "custom", row
        assert bool(row.clash and row.climbs) or not row.is_measured, row
        assert row.clash in ("", "user", "project", "both", "varies"), row
        assert row.climbs in ("", "always", "in-git", "never"), row
