import pytest

from tests.diagnostics.layout import SEVEN, enterprise, install_plugin, put_skill
from tests.support.home import write
from tests.support.parts import subagents
from tests.support.repo import skill_md, skills


def answers(home, name, **options):
    return {agent["id"]: agent for agent in home.json("why", name, **options)["agents"]}


def loads(home, name, **options):
    return {agent: answer["loads"] for agent, answer in answers(home, name, **options).items()}


def test_every_candidate_comes_with_the_rule_that_decided(home, make_repo):
    repos = [make_repo(name, skills("review", "other", body=name)) for name in ("team", "mine", "picky")]
    more = ("", 'scope = "personal"', 'exclude = ["review"]')
    home.configure("".join(repo.table(more=keys) for repo, keys in zip(repos, more, strict=True)))
    home.run("sync")
    candidates = home.json("why", "Review")["candidates"]
    assert [(entry["source"], entry["scope"], entry["state"]) for entry in candidates] == [
        ("mine", "personal", "current"),
        ("team", "team", "shadowed"),
        ("picky", "team", "disabled"),
    ]
    assert "comes before team" in candidates[1]["reason"]
    assert "Did you mean `review`?" in home.run("why", "reveiw", status=2).stderr


def test_each_agent_has_its_own_rule_between_personal_and_project(home, make_repo):
    home.add_agents(*SEVEN)
    project = make_repo(
        "app", {"syncd.toml": "[sources]\n", ".claude/skills/x/SKILL.md": skill_md("x"), "a/b": ""}
    )
    mine, theirs = put_skill(home.store / "x", "Mine.\n"), str(project.path / ".claude/skills/x")
    home.run("sync", cwd=project.path)
    found = answers(home, "x", cwd=project.path)
    assert {agent: answer["loads"] for agent, answer in found.items()} == {
        "claude-code": [mine],
        "codex": [theirs, mine],
        "opencode": [theirs, mine],
        **{agent: [theirs] for agent in ("gemini-cli", "github-copilot", "pi", "qwen-code")},
    }
    assert [agent for agent, answer in found.items() if answer["varies"]] == ["opencode"]
    assert "personal comes before project" in home.run("why", "x", cwd=project.path).stdout
    below = loads(home, "x", cwd=project.path / "a")
    assert (below["pi"], below["gemini-cli"]) == ([theirs], [mine])


def test_disabled_limited_and_human_only_skills(home, make_repo):
    home.add_agents(*SEVEN)
    human = {"human/SKILL.md": skill_md("human", header="disable-model-invocation: true\n")}
    team, narrow = make_repo("team", skills("off", "some") | human), make_repo("narrow", skills("few"))
    choices = 'disabled = ["off"]\n[agents]\ndisabled = { codex = ["some"] }\n'
    home.configure(choices + team.table() + narrow.table(more='agents = ["claude-code"]'))
    home.run("sync")
    assert not any(loads(home, "off").values())
    some = answers(home, "some")
    assert [(agent, entry["reason"]) for agent, entry in some.items() if not entry["loads"]] == [
        ("codex", "it is switched off for this agent")
    ]
    few = answers(home, "few")
    assert [agent for agent, entry in few.items() if entry["loads"]] == ["claude-code", "opencode"]
    assert "limited to claude-code, but" in few["opencode"]["found"][0]["reason"]
    assert [agent for agent, paths in loads(home, "human").items() if paths] == ["gemini-cli", "opencode"]


def test_claude_code_weighs_enterprise_nested_plugin_and_command(home, make_repo):
    project = make_repo(
        "app", {"web/.claude/skills/x/SKILL.md": skill_md("x"), ".claude/commands/x.md": "Go."}
    )
    put_skill(home.claude / "x")
    winner = put_skill(enterprise(home) / "skills/x")
    plugin = install_plugin(home, skills("x"))
    claude = answers(home, "x", cwd=project.path)["claude-code"]
    assert [
        (entry["name"], entry["kind"], entry["scope"], entry["outcome"]) for entry in claude["found"]
    ] == [
        ("x", "skill", "enterprise", "loaded"),
        ("x", "skill", "personal", "hidden"),
        ("web:x", "skill", "nested", "on-demand"),
        ("x", "command", "project", "hidden"),
        ("tools:x", "skill", "plugin", "loaded"),
    ]
    assert claude["loads"] == [winner, str(plugin / "skills/x")]
    install_plugin(home, {}, enabled=False)
    assert loads(home, "tools:x") == {"claude-code": []}


def test_an_agent_that_drops_a_skill_says_why(home):
    home.add_agents(".codex", ".gemini")
    write(home.store / "x/SKILL.md", "---\ndescription: Has no name.\n---\n")
    found = answers(home, "x")
    assert found["codex"]["loads"] == [str(home.store / "x")]
    assert [(entry["outcome"], entry["reason"]) for entry in found["gemini-cli"]["found"]] == [
        ("dropped", "it has no `name`")
    ]


def test_a_copy_is_no_further_candidate(home, make_repo):
    home.configure('[agents]\ncopy = ["claude-code"]\n' + make_repo("team", skills("x")).table())
    home.run("sync")
    result = home.json("why", "x")
    assert [entry["source"] for entry in result["candidates"]] == ["team"]
    assert result["agents"][0]["loads"] == [str(home.claude / "x")]


@pytest.mark.parametrize("address", ["path", "url"])
@pytest.mark.parametrize("body", ["Start kit:worker.\n", "Work alone.\n"])
def test_a_subagent_that_is_not_asked_for_comes_with_the_command_that_takes_it(
    home, make_repo, address, body
):
    manifest = {".claude-plugin/plugin.json": '{"name": "kit"}'}
    repo = make_repo("kit", manifest | skills("a", body=body) | subagents("worker", "idle"))
    home.run("subscribe", getattr(repo, address))
    (shown,) = home.json("why", "idle")["candidates"]
    assert (shown["source"], shown["kind"], shown["state"]) == ("kit", "subagent", "disabled")
    assert "`syncd subscribe kit --with subagents` takes it" in shown["reason"]
    home.run("subscribe", "kit", "--with", "subagents")
    assert [shown["state"] for shown in home.json("why", "idle")["candidates"]] == ["current"]


def test_a_name_that_was_given_up_points_to_the_new_one(home, make_repo):
    home.configure(make_repo("team", skills("old")).table(more='rename = { old = "new" }'))
    home.run("sync")
    (shown,) = home.json("why", "old")["candidates"]
    assert (shown["state"], shown["reason"]) == ("renamed", "you renamed it to new")


def test_an_agent_that_cannot_have_it_here_says_why(home, make_repo):
    home.add_agents(".gemini", ".codeium/windsurf")
    home.run("subscribe", make_repo("team", subagents("helper")).url, "--with", "subagents")
    assert answers(home, "helper")["windsurf"]["reason"] == "syncd gives it no subagents"
    project = make_repo("app", {"syncd.toml": make_repo("lint", skills("x")).table(), "a/b": ""})
    home.run("sync", cwd=project.path)
    assert "in the project's root" in answers(home, "x", cwd=project.path / "a")["gemini-cli"]["reason"]
