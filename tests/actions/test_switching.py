import os
import shlex
import tomllib

import pytest

from tests.support.home import codes, write
from tests.support.repo import skill_md, skills


@pytest.fixture
def team(home, make_repo):
    repo = make_repo("team", skills("x", "x-ray", "y"))
    home.run("subscribe", repo.url)
    return repo


def test_a_pattern_is_stored_as_one_and_covers_later_skills(home, team):
    home.run("disable", "X*")
    assert tomllib.loads(home.config.read_text())["disabled"] == ["x*"]
    team.commit(skills("xylo"))
    home.run("sync")
    assert home.installed() == ["y"]
    home.run("enable", "x*")
    assert home.installed() == ["x", "x-ray", "xylo", "y"]


def listed(home, key="disabled"):
    return tomllib.loads(home.config.read_text()).get(key, [])


def test_a_skill_comes_on_as_an_exception_to_a_pattern(home, team):
    home.run("disable", "*")
    home.run("enable", "x", "y")
    team.commit(skills("later"))
    home.run("sync")
    assert (home.installed(), listed(home)) == (["x", "y"], ["*", "!x", "!y"])
    home.run("disable", "x*")
    assert (home.installed(), listed(home)) == (["y"], ["*", "!y", "x*"])
    home.run("enable", "*")
    assert (home.installed(), listed(home)) == (["later", "x", "x-ray", "y"], [])


def test_a_source_comes_on_and_a_pattern_still_covers_the_others(home, team, make_repo):
    home.run("subscribe", make_repo("late", skills("xylo")).url)
    home.run("disable", "x*")
    home.run("disable", "*", "--agent", "claude")
    home.run("enable", "--source", "team")
    assert home.installed() == sorted(os.listdir(home.claude)) == ["x", "x-ray", "y"]


def test_a_skill_is_listed_again_as_an_exception_to_a_pattern(home, team):
    home.run("enable", "x*", "--on-request")
    home.run("enable", "x")
    assert ["invocation" in home.read(name) for name in ("x", "x-ray")] == [False, True]


def test_an_exception_follows_a_skill_to_its_new_name(home, team):
    home.run("disable", "*")
    home.run("enable", "x", "y")
    home.run("rename", "y", "mine")
    team.commit({"skills/x/SKILL.md": skill_md("theirs")})
    home.run("sync")
    assert home.installed() == ["mine", "theirs"]


@pytest.mark.parametrize("policy", ['disabled = ["x*"]', 'agents.disabled.claude = ["x*"]'])
def test_an_exception_does_not_lift_a_managed_pattern(home, team, policy):
    write(home.managed_config, policy)
    own = 'disabled = ["!x"]\nagents.disabled.claude = ["!x"]\n'
    home.configure(own + home.config.read_text())
    home.run("sync")
    assert os.listdir(home.claude) == ["y"]


def test_on_request_is_not_held_where_a_script_names_the_files_that_it_changes(home, team):
    text = skill_md("z", header="allowed-tools: Bash\n")
    script = "cat SKILL.md agents/openai.yaml\n"
    team.commit(
        {"skills/z/SKILL.md": text, "skills/z/run.sh": script, "skills/z/agents/openai.yaml": "a: b\n"}
    )
    home.run("sync", status=3)
    home.run("approve", "z")
    home.run("enable", "z", "--on-request")
    assert "disable-model-invocation" in home.read("z")
    team.commit({"skills/z/agents/openai.yaml": "a: c\n"})
    home.run("sync", status=3)


def commands_in(problem):
    return [
        shlex.split(command)[1:] for command in problem["remedy"].split("`") if command.startswith("syncd")
    ]


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("stale", ['prefer = { x = "gone" }\n{}', '{}rename = { gone = "z" }\n'])
def test_a_choice_that_names_nothing_is_mended_by_either_command(home, team, stale, which):
    home.configure(stale.replace("{}", team.table()))
    [problem] = home.json("sync")["problems"]
    home.run(*({"SKILL": "y", "SOURCE": "team"}.get(word, word) for word in commands_in(problem)[which]))
    assert home.json("sync")["problems"] == []
    assert "gone" not in home.config.read_text()


def test_forget_refuses_what_is_not_there_to_forget(home, team):
    home.run("rename", "x", "z")
    home.run("rename", "z", "--forget", status=2)
    home.run("prefer", "y", "--forget", status=2)


@pytest.mark.parametrize(("which", "more"), [(0, ["new"]), (1, [])])
def test_two_skills_of_one_name_in_one_source_are_told_apart_by_path(home, team, which, more):
    team.commit({"skills/more/x/SKILL.md": skill_md("x", "Second.\n")})
    [problem] = home.json("sync")["problems"]
    assert home.json(*commands_in(problem)[which])["problems"] == []
    assert home.installed() == [*more, "x", "x-ray", "y"]
    assert "Second." not in home.read("x")


def test_only_its_address_widens_a_source_and_the_way_back_is_given(home, team):
    home.run("subscribe", "team", "--only", "--skill", "x*", "--exclude", "x-ray")
    [note] = home.json("subscribe", "team")["problems"]
    assert home.installed() == ["x"]
    [warning] = home.json("subscribe", team.url)["problems"]
    assert home.installed() == ["x", "y"]
    home.run(*commands_in(warning)[0])
    assert home.installed() == ["x"]
    home.run(*commands_in(note)[0])
    assert home.installed() == ["x", "y"]


def test_a_pattern_for_one_agent(home, team):
    home.run("disable", "x*", "--agent", "claude-code")
    assert os.listdir(home.claude) == ["y"]
    home.run("enable", "x*")
    assert sorted(os.listdir(home.claude)) == ["x", "x-ray", "y"]


def test_a_pattern_enables_what_was_disabled_by_name(home, team):
    for name in ("x", "x-ray", "y"):
        home.run("disable", name)
    home.run("enable", "x*")
    assert home.installed() == ["x", "x-ray"]


def test_a_pattern_that_matches_nothing_is_a_mistake(home, team):
    assert codes(home.json("disable", "z*", status=2)) == ["unknown-skill"]


def test_a_pattern_leaves_managed_skills_on(home, team, make_repo):
    write(home.managed_config, make_repo("policy", skills("x-rules")).table())
    home.run("sync")
    assert codes(home.json("disable", "x-ru*", status=2)) == ["managed"]
    home.run("disable", "x*")
    assert home.installed() == ["x-rules", "y"]


def test_several_names_are_switched_together_or_not_at_all(home, team):
    home.run("disable", "x", "typo", status=2)
    assert home.installed() == ["x", "x-ray", "y"]
    home.run("disable", "x", "y")
    assert home.installed() == ["x-ray"]


def test_a_source_is_switched_without_the_names_that_it_lost(home, team, make_repo):
    home.run("subscribe", make_repo("late", skills("x", "z", "zz")).url)
    home.run("disable", "--source", "late")
    assert home.installed() == ["x", "x-ray", "y"]
    home.run("enable", "zz*", "--source", "late")
    assert home.installed() == ["x", "x-ray", "y", "zz"]


def test_on_request_is_no_edit_and_comes_back_without_a_hold(home, team):
    home.add_agents(".gemini")
    home.configure(home.config.read_text() + 'hold = "all"\n')
    before = home.read("x")
    assert "such skills in Gemini CLI." in home.run("enable", "x", "--on-request").stdout
    assert tomllib.loads(home.config.read_text())["on_request"] == ["x"]
    assert "disable-model-invocation: true" in home.read("x")
    assert "allow_implicit_invocation: false" in home.read("x", "agents/openai.yaml")
    assert home.states()["x"] == "current"
    assert home.json("publish", "x")["files"] == []
    home.run("enable", "x")
    assert (home.read("x"), (home.store / "x/agents").exists()) == (before, False)


def test_on_request_keeps_edits_and_updates_and_is_not_published(home, team):
    write(home.store / "x/SKILL.md", home.read("x").replace("description: ", "description: Mine. "))
    home.run("enable", "x", "--on-request")
    team.commit({"skills/x/SKILL.md": (team.path / "skills/x/SKILL.md").read_text() + "\nMore.\n"})
    home.run("sync")
    assert all(text in home.read("x") for text in ("Mine.", "More.", "disable-model-invocation"))
    home.run("publish", "x", "--branch", "mine")
    sent = team.git("diff", "HEAD", "mine")
    assert "Mine." in sent
    assert "invocation" not in sent
    home.run("enable", "x")
    assert ("Mine." in home.read("x"), "invocation" in home.read("x")) == (True, False)


def test_a_command_tells_only_what_it_caused(home, team, make_repo):
    team.commit({"skills/y/SKILL.md": "---\nname: y\ndescription: Y.\nallowed-tools: Bash\n---\n"})
    home.run("sync", status=3)
    lines = home.run("disable", "x", status=3).text.splitlines()
    assert lines[2:] == ["`syncd status` shows 1 decision about other skills."]
    assert codes(home.json("enable", "x", status=3)) == ["held"]


def test_prefer_and_rename_settle_a_name(home, team, make_repo):
    home.run("subscribe", make_repo("late", {"x/SKILL.md": "---\nname: x\ndescription: Late.\n---\n"}).url)
    home.run("prefer", "y", "late", status=2)
    home.run("prefer", "x", "late")
    assert "Late." in home.read("x")
    home.run("rename", "x", "late-x", status=2)
    home.run("rename", "x", "y", "--source", "late", status=2)
    home.run("rename", "x", "late-x", "--source", "late")
    home.run("rename", "late-x", "other")
    assert home.installed() == ["other", "x", "x-ray", "y"]
    assert tomllib.loads(home.config.read_text())["sources"]["late"]["rename"] == {"x": "other"}


@pytest.mark.parametrize(
    "choice", [("disable", "x*"), ("disable", "x", "--agent", "claude"), ("enable", "x", "--on-request")]
)
def test_a_renamed_skill_stays_as_it_was_switched(home, team, choice):
    home.add_agents(".claude")
    home.run(*choice)
    home.run("rename", "x", "z")
    served = home.claude / "z/SKILL.md"
    assert not served.exists() or "disable-model-invocation: true" in served.read_text()


def test_a_new_name_does_not_get_round_a_managed_config(home, team):
    write(home.managed_config, 'disabled = ["x"]')
    assert codes(home.json("rename", "x", "z", status=2)) == ["managed"]


def test_the_commands_that_a_shadowed_skill_names_work(home, team, make_repo):
    [problem] = home.json("subscribe", make_repo("late", skills("x", body="Late.\n")).url)["problems"]
    commands = problem["remedy"].split("`")[1::2]
    assert len(commands) == 2
    for command in commands:
        home.run(*command.split()[1:])
    assert "Late." in home.read("new") and "Late." not in home.read("x")


def test_only_narrows_a_source_that_is_given_by_name(home, team):
    assert "`syncd subscribe team --only --skill y`" in home.run("subscribe", team.url, "--skill", "y").stdout
    home.run("subscribe", "team", "--only", "--skill", "y")
    assert home.installed() == ["y"]
    home.run("subscribe", "team", "--skill", "x")
    assert home.installed() == ["x", "y"]


def test_unsubscribing_leaves_none_of_the_sources_text_in_the_log(home, team, make_repo):
    other = make_repo("other", skills("z"))
    home.run("subscribe", other.url)
    team.commit(skills("x", body="Confidential.\n"))
    other.commit(skills("z", body="Public.\n"))
    home.run("sync")
    assert "Confidential." in home.run("log", "-p").stdout
    home.run("unsubscribe", "team")
    shown = home.run("log", "-p").stdout
    assert "Public." in shown and "Confidential." not in shown and shown.count("Change (Test)") == 1
    assert len(os.listdir(home.state / "patches")) == 1


def test_keep_leaves_the_skills_as_ones_own(home, team, make_repo):
    write(home.store / "x/SKILL.md", home.read("x") + "Mine.\n")
    home.run("subscribe", make_repo("late", skills("z")).url)
    home.run("unsubscribe", "team", "--keep")
    home.run("unsubscribe", "--all")
    assert home.states() == {"x": "local", "x-ray": "local", "y": "local"}
    assert (home.claude / "x/SKILL.md").read_text().endswith("Mine.\n")
    assert not list(home.cache.rglob("*.pack"))


def test_skills_that_are_off_still_count_for_what_commands_say(home, team):
    home.run("disable", "*")
    assert "Nothing to do: 0 skills in place." in home.run("sync").text
    assert "y has its new name." in home.run("rename", "y", "z").text
