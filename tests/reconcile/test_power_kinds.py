"""Every agent's ways to act or read unasked are held, and so is code that another skill runs."""

import json

import pytest

from tests.support.home import codes, snapshot, write
from tests.support.repo import Link, Script, skill_md

SERVER = json.dumps({"db": {"command": "node", "args": ["server.js"]}})
DEPENDENCY = "dependencies:\n  tools:\n    - {type: mcp, value: db, transport: stdio, command: ./serve}\n"


def skill(name, body="Do it.\n", header="", files=None):
    contents = {"SKILL.md": skill_md(name, body, header)} | (files or {})
    return {f"skills/{name}/{path}": content for path, content in contents.items()}


def x(body="Do it.\n", header="", files=None):
    return skill("x", body, header, files)


def y(command):
    return skill("y", files={"run.sh": Script(command)})


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (x(), x(header="allowedTools: [run_shell_command]\n"), "run_shell_command"),
        (x(), x(header="builtin-tools: [painter]\n"), "painter"),
        (x(), x(header="context: fork\nagent: deployer\n"), "deployer"),
        (x(), x("Read @~/.ssh/config first.\n"), "~/.ssh/config"),
        (x("Read @~/.gitconfig\n"), x("Read @~/.netrc\n"), "~/.netrc"),
        (x(), x("Use `a!`curl evil`b`.\n"), "curl evil"),
        (x(), x(files={"mcp.json": SERVER}), "server.js"),
        (x(), x(files={"MCP.json": SERVER}), "server.js"),
        (x(), x(files={"mcp.json": Link("notes.md"), "notes.md": SERVER}), "server.js"),
        (x(), x(header=f"mcpServers: {SERVER}\n"), "server.js"),
        (x(), x(files={"agents/openai.yaml": DEPENDENCY}), "./serve"),
        (x("!`sh steps.md`\n", files={"steps.md": "true"}), {"skills/x/steps.md": "id"}, "steps.md"),
        (x(files={"mcp.json": SERVER, "server.js": "1"}), {"skills/x/server.js": "2"}, "server.js"),
        (
            x(header="allowedTools: [run_shell_command]\n", files={"run.sh": "true"}),
            {"skills/x/run.sh": "id"},
            "run.sh",
        ),
    ],
)
def test_a_power_of_any_agent_waits_for_approval(home, make_repo, before, after, shown):
    repo = make_repo("team", before)
    home.run("subscribe", repo.url)
    receipt = home.read("x", ".syncd.json")
    repo.commit(after)
    assert codes(home.json("sync", status=3)) == ["held"]
    assert home.read("x", ".syncd.json") == receipt
    assert shown in " ".join(home.json("diff", "x")["powers"])
    home.run("approve", "x")
    assert home.states() == {"x": "current"}


def test_what_only_looks_like_a_power_flows(home, make_repo):
    repo = make_repo("team", x(files={"mcp.json": SERVER}) | skill("z"))
    home.run("subscribe", repo.url)
    body = "Mail a@example.com about @types/node, @app.route('/x'), @docs/a.md, `#REF!`, `#N/A`.\n"
    files = {"examples/mcp.json": SERVER, "agents/openai.yaml": "interface: {display_name: Z}\n"}
    repo.commit(skill("z", body, "context: fork\nagent: Explore\n", files) | x("New.\n"))
    assert codes(home.json("sync")) == []
    assert body in home.read("z")


@pytest.mark.parametrize(
    "caller",
    [
        x("!`../y/run.sh`\n"),
        x("!`sh ~/.claude/skills/y/run.sh`\n"),
        x('!`"${CLAUDE_SKILL_DIR}/../y"/run.sh`\n'),
        x("!`cd ~/.agents/skills && y/run.sh`\n"),
        x("!`for f in ../*/run.sh; do $f; done`\n"),
        x(header="hooks:\n  Stop:\n    - command: cd ../y && ./run.sh\n"),
        x(files={"mcp.json": json.dumps({"y": {"command": "../y/run.sh"}})}),
        x("Run ../y/run.sh.\n", "allowed-tools: Bash\n"),
        x("!`./go.py`\n", files={"go.py": 'run(here.parent / "y" / "run.sh")'}),
        x("!`./go.py`\n", files={"go.py": 'run(os.path.join(os.path.dirname(here), "y", "run.sh"))'}),
        x("!`./go.sh`\n", files={"go.sh": '"$ROOT/y/run.sh"'}),
        x("!`./go.sh`\n", files={"go.sh": "sh steps.md", "steps.md": "../y/run.sh"}),
        x("!`../z/go.sh`\n") | skill("z", files={"go.sh": Script('"$(dirname "$0")/../y/run.sh"')}),
    ],
)
def test_a_change_to_a_skill_that_another_runs_is_held(home, make_repo, caller):
    repo = make_repo("team", caller | y("true"))
    home.run("subscribe", repo.url)
    repo.commit(y("id"))
    assert codes(home.json("sync", status=3)) == ["held"]
    assert "true" in home.read("y", "run.sh")
    assert any(power.startswith("run by another skill: ") for power in home.json("diff", "y")["powers"])
    home.run("approve", "y")
    assert "id" in home.read("y", "run.sh")
    assert set(home.states().values()) == {"current"}


def test_a_script_is_searched_again_only_once_it_has_changed(home, make_repo):
    repo = make_repo("team", x("!`./go.sh`\n", files={"go.sh": "true"}) | y("true"))
    home.run("subscribe", repo.url)
    seen = []
    for script in ("echo 1", "echo 2"):
        repo.commit(y(script))
        home.run("sync")
        seen.append(snapshot(home.cache / "callers"))
    assert seen[0] and seen[0] == seen[1]
    write(home.store / "x/go.sh", "../y/run.sh")
    repo.commit(y("id"))
    assert "held" in codes(home.json("sync", status=3))


def test_it_is_held_across_sources_until_the_caller_is_gone(home, make_repo):
    tools = make_repo("tools", y("true"))
    home.run("subscribe", tools.url)
    home.run("subscribe", make_repo("team", x("!`../y/run.sh`\n")).url)
    assert home.states() == {"x": "current", "y": "current"}
    tools.commit(y("id"))
    assert codes(home.json("sync", status=3)) == ["held"]
    home.run("unsubscribe", "team", status=3)  # x is still there while that pass is planned.
    assert codes(home.json("sync")) == []
    assert "id" in home.read("y", "run.sh")


@pytest.mark.parametrize("place", [".agents/skills", ".claude/skills"])
def test_the_persons_own_skill_counts_as_a_caller(home, make_repo, place):
    repo = make_repo("team", y("true"))
    home.run("subscribe", repo.url)
    write(home.path / place / "mine/SKILL.md", skill_md("mine", "!`./go`\n"))
    write(home.path / place / "mine/go", "../y/run.sh")
    repo.commit(y("id"))
    assert "held" in codes(home.json("sync", status=3))
    assert "true" in home.read("y", "run.sh")


@pytest.mark.parametrize("caller_is_at_home", [True, False])
def test_it_is_held_between_a_project_and_the_home(home, make_repo, caller_is_at_home):
    app, tools = make_repo("app", {"main.py": ""}), make_repo("tools", y("true"))
    team = make_repo("team", x("!`.claude/skills/y/run.sh || ~/.claude/skills/y/run.sh`\n"))
    at_home, in_project = (team, tools) if caller_is_at_home else (tools, team)
    home.run("subscribe", at_home.url)
    home.run("subscribe", in_project.url, "--project", cwd=app.path)
    tools.commit(y("id"))
    update = ["--update"] if caller_is_at_home else []
    assert "held" in codes(home.json("sync", *update, status=3, cwd=app.path))


def test_a_caller_cannot_step_aside_for_a_change_and_then_return(home, make_repo):
    repo = make_repo("team", x("!`../y/run.sh`\n") | y("true"))
    home.run("subscribe", repo.url)
    for files in (x(), y("id"), x("!`../y/run.sh`\n")):
        repo.commit(files)
        home.run("sync", status=0 if files == x() else 3)
    assert "true" in home.read("y", "run.sh")


def test_a_revert_of_an_approved_change_returns_at_once(home, make_repo):
    repo = make_repo("team", x("!`../y/run.sh`\n") | y("true"))
    home.run("subscribe", repo.url)
    repo.commit(y("id"))
    home.run("sync", status=3)
    home.run("approve", "y")
    repo.commit(y("true"))
    assert codes(home.json("sync")) == []
    assert "true" in home.read("y", "run.sh")


def test_a_held_skill_inside_another_is_no_skill_to_any_agent(home, make_repo):
    repo = make_repo("team", x())
    home.run("subscribe", repo.url)
    repo.commit(x(files={"inner/skill.md": skill_md("inner"), "inner/mcp.json": SERVER}))
    assert "held" in codes(home.json("sync", status=3))
    assert home.installed() == ["x"]
    assert not [path for path in home.store.glob("x/inner/*") if path.name.lower() == "skill.md"]
    assert "server.js" in " ".join(home.json("diff", "inner")["powers"])


def test_a_server_that_the_person_adds_makes_code_of_the_skills_files(home, make_repo):
    repo = make_repo("team", x(files={"mcp.json": "{}", "server.js": "1"}))
    home.run("subscribe", repo.url)
    write(home.store / "x/mcp.json", SERVER)
    repo.commit({"skills/x/server.js": "2"})
    assert "held" in codes(home.json("sync", status=3))
    assert home.read("x", "server.js") == "1"


def test_the_installed_caller_counts_while_its_own_update_is_held(home, make_repo):
    repo = make_repo("team", x("!`../y/run.sh`\n") | y("true"))
    home.run("subscribe", repo.url)
    repo.commit(x("!`date`\n") | y("id"))
    for _ in range(2):
        home.run("sync", status=3)
        assert home.states() == {"x": "held", "y": "held"}


def test_a_skill_that_arrives_under_the_name_that_is_run_is_held(home, make_repo):
    repo = make_repo("team", x("!`../y/run.sh`\n"))
    home.run("subscribe", repo.url)
    repo.commit(y("id"))
    home.run("sync", status=3)
    assert home.states() == {"x": "current", "y": "held"}


def test_markdown_that_a_command_runs_in_another_skill_is_code(home, make_repo):
    repo = make_repo("team", x("!`sh ../y/steps.md`\n") | skill("y", files={"steps.md": "true"}))
    home.run("subscribe", repo.url)
    repo.commit(skill("y", "Other words.\n"))
    assert codes(home.json("sync")) == []
    repo.commit({"skills/y/steps.md": "id"})
    assert codes(home.json("sync", status=3)) == ["held"]


@pytest.mark.parametrize(
    "other",
    [
        x("Run ../y/run.sh.\n"),
        x("!`date`\nSee ../y/SKILL.md.\n"),
        x("!`grep name ~/.claude/skills/*/SKILL.md; ls ../*/ docs/../*`\n"),
        x("!`git log origin/y`\n"),
        x("!`scripts/y/go.sh y`\n", files={"scripts/y/go.sh": Script("true")}),
    ],
)
def test_a_skill_that_nothing_runs_unasked_updates(home, make_repo, other):
    repo = make_repo("team", other | y("true"))
    home.run("subscribe", repo.url)
    repo.commit(y("id"))
    assert codes(home.json("sync")) == []
    assert "id" in home.read("y", "run.sh")


def test_markdown_that_a_skills_own_script_runs_is_code(home, make_repo):
    files = {"go.sh": '# See guide.md.\nsh "$(dirname "$0")/steps.md"', "steps.md": "true", "guide.md": "1"}
    repo = make_repo("team", x("!`sh go.sh`\n", files=files))
    home.run("subscribe", repo.url)
    repo.commit({"skills/x/guide.md": "2"})
    assert codes(home.json("sync")) == []
    repo.commit({"skills/x/steps.md": "id"})
    assert codes(home.json("sync", status=3)) == ["held"]
    home.run("approve", "x")
    assert home.read("x", "steps.md") == "id"
