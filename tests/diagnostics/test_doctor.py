import json
from pathlib import Path

from tests.diagnostics.layout import SEVEN, described, install_plugin, of_code, put_skill
from tests.support.home import codes, write
from tests.support.repo import skill_md, skills


def test_a_healthy_home_lacks_only_the_service(home, make_repo):
    home.add_agents(*SEVEN)
    home.run("subscribe", make_repo("team", skills("a", "b")).url)
    assert codes(home.json("doctor")) == ["no-service"]
    write(Path(home.json("service", "install", "--print")["path"]), "")
    assert codes(home.json("doctor")) == ["service-not-running"]


def test_each_finding_names_the_thing_and_has_a_remedy(home, make_repo):
    home.add_agents(*SEVEN)
    project = make_repo("app", {".claude/skills/commit/SKILL.md": skill_md("commit", "Theirs.\n")})
    put_skill(home.claude / "commit")
    for folder in (home.store, home.path / ".codex/skills"):
        put_skill(folder / "double")
    put_skill(home.store / "fancy", header=f"model: big\nwhen_to_use: {'x' * 1530}\n")
    write(home.store / "marked/SKILL.md", "\ufeff" + skill_md("marked"))
    (home.claude / "gone").symlink_to("/nowhere")
    result = home.json("doctor", cwd=project.path)
    expected = {
        "broken-link": "skills/gone is a link to /nowhere",
        "seen-twice": "double is seen twice by Codex",
        "dropped": "is dropped by Codex, Pi, as its SKILL.md starts with a byte order mark",
        "hides-project": "In Claude Code, the personal commit",
        "extra-fields": "fancy has fields that not every agent knows: model, when_to_use",
        "long-description": "take 1,547 characters",
        "project-not-synced": "(commit)",
    }
    for code, words in expected.items():
        assert any(words in problem["message"] for problem in of_code(result, code)), code
    assert all(problem["remedy"] for problem in result["problems"])


def test_a_skill_that_a_plugin_also_brings_is_seen_twice(home):
    put_skill(home.claude / "review")
    install_plugin(home, skills("review"))
    assert codes(home.json("doctor")) == ["seen-twice"]


def test_exit_status_tells_decisions_from_errors(home, make_repo):
    team = make_repo("team", skills("a"))
    home.run("subscribe", team.url)
    team.commit({"skills/a/SKILL.md": skill_md("a", header="allowed-tools: Bash\n")})
    home.run("sync", status=3)
    assert "held" in codes(home.json("doctor", status=3))
    home.run("list")
    home.run("why", "a")
    team.path.rename(team.path.with_name("moved"))
    home.run("sync", status=1)
    assert "error" in home.run("doctor", status=1).stdout


def test_a_subscribe_that_overflows_the_listing_says_so(home, make_repo):
    assert codes(home.json("subscribe", make_repo("small", skills("a")).url)) == []
    large = make_repo("large", {f"s{n}/SKILL.md": described(f"s{n}", 900 + n) for n in range(10)})
    (problem,) = of_code(home.json("subscribe", large.url), "listing-budget")
    assert "The largest: s9 (916), s8" in problem["message"]
    assert of_code(home.json("doctor"), "listing-budget") == [problem]
    home.add_agents(".codex")
    assert codes(home.json("subscribe", make_repo("other", skills("b")).url, "--agent", "codex")) == []

    assert not of_code(home.json("doctor", env={"SLASH_COMMAND_TOOL_CHAR_BUDGET": "20000"}), "listing-budget")
    write(home.path / ".claude/settings.json", json.dumps({"skillListingBudgetFraction": 0.02}))
    assert not of_code(home.json("doctor"), "listing-budget")


def test_subscribe_and_doctor_measure_every_sort_of_skill_alike(home, make_repo):
    files = {f"s{n}/SKILL.md": described(f"s{n}", 900) for n in range(10)}
    headers = {
        "when": "when_to_use: On Mondays.\n",
        "human": "disable-model-invocation: true\n",
        "paths": "paths: src/**\n",
        "licensed": "license: MIT\n",
    }
    files |= {f"{name}/SKILL.md": skill_md(name, header=header) for name, header in headers.items()}
    files |= {"bare/SKILL.md": "Its first line.\n", "deep/er/s1/SKILL.md": described("s1", 20)}
    (problem,) = of_code(home.json("subscribe", make_repo("team", files).url), "listing-budget")
    assert "13 skills" in problem["message"]
    assert of_code(home.json("doctor"), "listing-budget") == [problem]
