"""What people read, on a terminal of 80 columns."""

import re

from hypothesis import given
from hypothesis import strategies as st

from syncd.cli import output
from tests.cli.test_command_line import on_terminal
from tests.support.home import write
from tests.support.repo import skill_md, skills

LONG = "a-skill-with-a-rather-long-name-that-fills-half-a-line"
DEEP = "scripts/some-deeply-nested-folder/another-deeply-nested-folder/and-one-more-folder/run.sh"


def subagent(name, header):
    return {
        f"agents/{name}.md": f"---\nname: {name}\ndescription: Helps.\n{header}\n---\nLook at it closely.\n"
    }


@given(
    st.lists(st.sampled_from(["a", " ", "  ", "long-name-here ", "/folder-", "`", "T(", ")"]), max_size=60)
)
def test_wrapping_loses_nothing(parts):
    line = "".join(parts)
    assert "".join(output.fill(line, 30, "    ", "  ")).replace(" ", "") == line.replace(" ", "")


def test_long_names_and_paths_fit_and_break_only_at_a_slash(home, make_repo):
    folder = f"plugins/{LONG}/skills/{LONG}"
    repo = make_repo("team", {f"{folder}/SKILL.md": skill_md(LONG)})
    home.run("subscribe", repo.url)
    header = "allowed-tools: Bash(git push:*) Bash(gh pr merge:*)\n"
    repo.commit(
        {f"{folder}/SKILL.md": skill_md(LONG, "[x](references/gone.md)\n", header), f"{folder}/{DEEP}": "x"}
    )
    shown = ""
    for command in (["sync"], ["diff"], ["approve", LONG], ["log"], ["doctor", str(repo.path)]):
        shown += on_terminal(home, *command, env={"NO_COLOR": "1", "TERM": "dumb"})
    write(home.store / LONG / DEEP, "y")
    shown += on_terminal(home, "publish", LONG, "--dry-run", "--branch", "mine", env={"TERM": "dumb"})
    lines = [line for line in shown.splitlines() if not line.startswith(("---", "+++"))]
    assert [line for line in lines if len(line) > 80] == []
    assert shown.count("a-skill-with") == shown.count(LONG)
    assert shown.count("Bash(gh") == shown.count("Bash(gh pr merge:*)") >= 3
    assert DEEP in re.sub(r"/\s+", "/", shown.partition("Approved for")[2])


def test_a_command_is_silent_about_the_trouble_of_other_sources(home, make_repo):
    home.run("subscribe", make_repo("team", skills("x", "y")).url)
    other = make_repo("other", skills("z")).table(more='include = ["z", "gone"]')
    home.configure(home.config.read_text() + other)
    home.run("sync")
    home.configure(home.config.read_text() + make_repo("new", skills("n")).table())
    assert home.run("disable", "x").text.splitlines()[2:] == [
        "`syncd status` shows 2 warnings about other skills."
    ]


def test_switching_and_renaming_say_what_happened(home, make_repo):
    home.add_agents(".codex")
    home.run("subscribe", make_repo("team", skills("x", "y")).url)
    for command, line in {
        "enable x --on-request": "Took x out of the model's listing.",
        "enable x": "Put x back in the model's listing.",
        "disable x y --agent codex": "Moved 2 skills out of the store that agents share: x, y.",
        "rename x z": "Renamed x to z.",
    }.items():
        assert line in home.run(*command.split()).stdout.splitlines()


def test_the_log_has_a_sources_first_installs_on_one_line(home, make_repo):
    home.run("subscribe", make_repo("team", skills("x", "y", "z")).url)
    assert "x, y" in home.run("log").stdout or "y, z" in home.run("log").stdout  # A second may end between.


def test_doctor_warns_once_of_the_subagents_that_an_agent_cannot_take(home, make_repo):
    home.add_agents(".codex")
    files = {".claude-plugin/plugin.json": '{"name": "p"}'} | subagent("code-judge", "tools: Read")
    home.run("subscribe", make_repo("team", files | skills("x", "y", body="Start p:code-judge.\n")).url)
    [lack] = [problem for problem in home.json("doctor")["problems"] if problem["code"] == "lacks"]
    assert lack["message"].endswith("cannot take. In Codex: x, y.")
    assert "x lacks code-judge" in home.run("why", "x").text


def test_plugins_that_lack_the_same_are_told_of_once_and_their_skills_count_as_served(home, make_repo):
    home.add_agents(".codex", ".copilot")
    hooks = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    files = {}
    for name in "abc":
        files[f"{name}/.claude-plugin/plugin.json"] = f'{{"name": "{name}"}}'
        files[f"{name}/hooks/hooks.json"] = hooks
        files[f"{name}/.mcp.json"] = (
            '{"mcpServers": {"docs": {"type": "http", "url": "https://docs.example.invalid/mcp"}}}'
        )
        files[f"{name}/skills/{name}-skill/SKILL.md"] = skill_md(f"{name}-skill")
    text = home.run("subscribe", make_repo("team", files).url, "--with", "all").text
    assert (text.count("without its hooks"), text.count("codex mcp add")) == (1, 1)
    assert "Checked 3 skills: " in home.run("doctor").text


def test_why_names_what_a_subagent_goes_without(home, make_repo):
    home.add_agents(".gemini")
    files = {".claude-plugin/plugin.json": '{"name": "p"}'} | skills("x")
    files |= subagent("judge", "tools: Read, Bash(git diff:*)\nmaxTurns: 3")
    home.run("subscribe", make_repo("team", files).url, "--with", "subagents")
    claude, gemini = home.run("why", "judge").stdout.splitlines()[-2:]
    assert "without" not in claude
    assert gemini.endswith("without Bash(git diff:*), maxTurns")


def test_skills_with_the_same_trouble_are_told_of_together(home, make_repo):
    files = {f"{name}/SKILL.md": skill_md(name, header="allowed-tools: Bash\nfoo: 1\n") for name in "xyz"}
    team = make_repo("team", files)
    accepted = "Each of 3 can act without asking, through: allowed-tools. They are: x, y, z."
    assert accepted in home.run("subscribe", team.url).text
    checked = home.run("doctor", team.path).text
    assert accepted in checked
    assert "Each of 3 has fields that not every agent knows: foo. They are: x, y, z." in checked

    shadowed = home.run("subscribe", make_repo("other", skills(*"xyz")).url).text
    assert "Each of 3 from source other is shadowed: team is listed first. They are: x, y, z." in shadowed
    assert "`syncd prefer SKILL other`" in shadowed
    assert "`syncd prefer y other`" in home.run("status", "--verbose").text
    problems = home.json("status")["problems"]
    assert [problem["message"].split()[0] for problem in problems if problem["code"] == "shadowed"] == [
        *"xyz"
    ]
    assert set(problems[0]) == {"code", "message", "remedy", "level", "skill", "source"}


def test_a_table_lines_up_wide_letters_and_accents(monkeypatch):
    monkeypatch.setattr(output, "terminal_width", lambda: 20)
    rows = [("日本語", "a"), ("e\u0301", "too long for its column")]
    _, *lines = output.table(("NAME", "TEXT"), rows, squeeze=1)
    assert lines == ["日本語  a", "e\u0301       too long ..."]
