"""Subagents and commands, from a source to each agent's folder."""

import json
import os
import shutil

import pytest

from tests.support.home import codes, snapshot, write
from tests.support.parts import FOLDERS, WITH, subagent, subagents
from tests.support.repo import Repo, Script, skill_md, skills, write_files

READ_ONLY = "tools: Read, Grep, Glob\n"
HOOK = "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: echo hi\n"


@pytest.fixture
def files(home):
    """Gives the file of a subagent in each agent that has one, by the agent's id."""
    home.add_agents(*(os.path.dirname(folder) for folder in FOLDERS.values()))
    return lambda name: {
        agent: path for agent, folder in FOLDERS.items() for path in (home.path / folder).glob(f"{name}.*")
    }


def rows(home, **options):
    return {row["name"]: row for row in reversed(home.json("list", **options)["parts"])}


def edit(path, old="One.", new="Mine."):
    path.write_text(path.read_text().replace(old, new))


def test_parts_come_only_when_asked_for_and_go_completely(home, make_repo, files):
    repo = make_repo("team", skills("plan") | subagents("helper") | {"commands/ship.md": "Ship it.\n"})
    said = home.run("subscribe", repo.url).text
    assert "1 subagent, 1 command" in said and "--with subagents --with commands" in said
    assert not files("helper") and not (home.work / "kinds").exists()

    home.run("subscribe", repo.url, "--with", "subagents", "--with", "commands")
    assert files("helper").keys() == FOLDERS.keys()
    assert not any(path.is_symlink() for path in files("helper").values())
    assert home.states() == {"plan": "current", "ship": "current"}
    assert rows(home)["helper"]["agents"] == sorted(FOLDERS)
    before = snapshot(home.work, *(home.path / folder for folder in FOLDERS.values()))
    quiet = home.run("sync", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "yaml.loader" not in quiet.stderr
    assert before == snapshot(home.work, *(home.path / folder for folder in FOLDERS.values()))

    home.configure(repo.table())
    assert codes(home.json("sync")) == []
    assert not files("helper") and home.installed() == ["plan"]


def test_an_agent_that_cannot_keep_a_limit_is_named_and_gets_nothing(home, make_repo, files):
    repo = make_repo("team", subagents("helper"))
    home.run("subscribe", repo.url, "--with", "subagents")
    repo.commit(subagents("helper", header=READ_ONLY))
    assert "Codex does not get helper (its tools are limited" in home.run("sync").text
    assert files("helper").keys() == FOLDERS.keys() - {"codex"}
    assert codes(home.json("sync")) == []


def test_an_edit_is_merged_and_a_conflict_keeps_it(home, make_repo, files):
    repo = make_repo("team", subagents("helper"))
    home.run("subscribe", repo.url, "--with", "subagents")
    mine = files("helper")["codex"]
    edit(mine)
    assert rows(home)["helper"]["state"] == "edited"
    assert "+Mine." in home.run("diff", "helper").text
    repo.commit({"agents/helper.md": subagent("helper").replace("Three.", "Theirs.")})
    home.run("sync")
    assert "Mine." in mine.read_text() and "Theirs." in mine.read_text()

    repo.commit({"agents/helper.md": subagent("helper").replace("One.", "Clash.")})
    assert "conflict" in codes(home.json("sync", status=None))
    assert "Mine." in mine.read_text() and "Clash." in files("helper")["opencode"].read_text()
    repo.commit({"agents/helper.md": subagent("helper").replace("Three.", "Later.")})
    home.run("sync")
    assert "Mine." in mine.read_text() and "Later." in mine.read_text()

    home.run("reset", "helper")
    assert "Mine." not in mine.read_text()
    home.run("restore", "helper")
    assert "Mine." in mine.read_text()


def test_an_edit_outlasts_being_switched_off_renamed_and_removed(home, make_repo, files):
    repo = make_repo("team", subagents("helper"))
    home.run("subscribe", repo.url, "--with", "subagents")
    edit(files("helper")["claude-code"])
    home.run("disable", "helper")
    assert not files("helper")
    repo.commit({"agents/helper.md": subagent("helper").replace("Three.", "Theirs.")})
    home.run("sync")
    (home.path / "dotfiles").mkdir()
    home.store.mkdir(exist_ok=True)
    home.store.symlink_to(home.store.rename(home.path / "dotfiles/skills"))
    home.run("enable", "helper")
    home.configure(repo.table(more=WITH + 'rename = { helper = "aide" }'))
    home.run("sync")
    text = files("aide")["claude-code"].read_text()
    assert "Mine." in text and "Theirs." in text and 'name: "aide"' in text and not files("helper")

    home.run("unsubscribe", "team")
    assert not files("aide")
    home.run("restore", "aide")
    home.run("sync")
    assert list(files("aide")) == ["claude-code"] and "Mine." in files("aide")["claude-code"].read_text()


def test_the_persons_own_files_are_left_alone_and_keep_their_names(home, make_repo, files):
    own = {".claude/agents/helper.md": "Mine.\n", ".qwen/agents/other.md": subagent("helper")}
    write_files(home.path, own)
    result = home.json("subscribe", make_repo("team", subagents("helper")).url, "--with", "subagents")
    assert codes(result).count("agent-has-own") == 2 and "qwen-code" not in files("helper")
    copy = home.path / ".gemini/agents/mine.md"
    write(copy, files("helper")["gemini-cli"].read_text().replace('name: "helper"', "name: mine"))
    home.run("unsubscribe", "team")
    assert {path: (home.path / path).read_text() for path in own} == own and copy.exists()


def test_agents_that_share_a_folder_get_no_file_that_one_cannot_read(home, make_repo, files):
    (home.path / ".claude/agents").mkdir()
    (home.path / ".config/opencode/agents").symlink_to(home.path / ".claude/agents")
    home.run("subscribe", make_repo("team", subagents("helper")).url, "--with", "subagents")
    assert files("helper").keys() == FOLDERS.keys() - {"claude-code", "opencode"}


def test_a_power_is_accepted_when_asked_for_and_held_when_gained(home, make_repo, files):
    repo = make_repo("team", skills("plan") | subagents("helper") | subagents("hooked", header=HOOK))
    home.configure(repo.table(more=WITH))
    assert "powers-accepted" in codes(home.json("sync"))
    repo.commit(subagents("helper", header=HOOK))
    assert "held" in codes(home.json("sync", status=None))
    assert "echo hi" not in files("helper")["claude-code"].read_text()
    files("helper")["claude-code"].unlink()
    home.run("sync", status=None)
    assert "echo hi" not in files("helper")["claude-code"].read_text()
    assert "+hooks:" in home.run("diff", "helper").text
    home.run("approve", "helper")
    assert "echo hi" in files("helper")["claude-code"].read_text()


def test_filters_precedence_log_and_rollback_work_as_for_skills(home, make_repo, files):
    first = make_repo("first", skills("plan") | subagents("helper", "extra", "spare"))
    second = make_repo("second", {"agents/helper.md": subagent("helper").replace("One.", "Second.")})
    limits = 'include = ["helper", "ex*"]\nexclude = ["extra"]\nagents = ["codex"]\n'
    home.configure(first.table(more=WITH + limits) + second.table(more=WITH))
    assert codes(home.json("sync")) == ["shadowed"]
    assert list(files("helper")) == ["codex"] and not files("extra") and not files("spare")
    first.commit({"agents/helper.md": subagent("helper").replace("One.", "Newer.")})
    home.run("sync")
    assert {event["kind"] for event in home.json("log", "helper")["events"]} == {"subagent"}
    home.run("rollback", "first")
    assert "One." in files("helper")["codex"].read_text()
    home.configure('prefer = { helper = "second" }\n' + home.config.read_text())
    assert codes(home.json("sync")) == []
    assert "Second." in files("helper")["codex"].read_text()


def test_approving_a_skill_brings_its_subagents_at_once(home, make_repo, files):
    repo = make_repo("team", {".claude-plugin/plugin.json": '{"name": "kit"}'} | skills("audit"))
    home.run("subscribe", repo.url)
    granted = skill_md("audit", "Start `kit:critic`.\n", header="allowed-tools: Bash\n")
    repo.commit({"skills/audit/SKILL.md": granted} | subagents("critic"))
    home.run("sync", status=3)
    assert not files("critic")
    home.run("approve", "audit")
    assert files("critic").keys() == FOLDERS.keys()


def test_a_skill_brings_the_subagents_that_it_names_with_their_scripts(home, make_repo, files):
    plugin = {
        ".claude-plugin/plugin.json": '{"name": "audit"}',
        "skills/audit/SKILL.md": skill_md("audit", "Start `audit:audit-worker`.\n"),
        "agents/audit-worker.md": subagent("audit-worker") + "Run ${CLAUDE_PLUGIN_ROOT}/scripts/go.sh\n",
        "scripts/go.sh": Script("echo go\n"),
    }
    plugin |= subagents("unrelated")
    repo = make_repo("team", {f"plugins/audit/{path}": text for path, text in plugin.items()} | skills("b"))
    home.run("subscribe", repo.url)
    assert files("audit-worker").keys() == FOLDERS.keys() and not files("unrelated")
    assert os.access(files("audit-worker")["claude-code"].read_text().split()[-1], os.X_OK)
    home.run("disable", "audit")
    assert not files("audit-worker")
    home.run("enable", "audit")
    assert files("audit-worker")
    home.configure(repo.table(more='exclude = ["audit-worker"]'))
    lacks = home.json("list")["skills"][0]["lacks"]
    assert [lack["path"] for lack in lacks] == ["plugins/audit/agents/audit-worker.md"]
    assert "held" not in codes(home.json("sync")) and not files("audit-worker")


def test_a_command_is_a_human_only_skill_whose_edits_merge(home, make_repo):
    text = "Ship $ARGUMENTS.\n\nOne.\n\nThree.\nSee ${CLAUDE_PLUGIN_ROOT}/notes.md\n"
    repo = make_repo("team", {"commands/git/ship.md": text, "notes.md": "Notes.\n"})
    home.run("subscribe", repo.url, "--with", "commands")
    assert "disable-model-invocation: true" in home.read("git-ship")
    assert "allow_implicit_invocation: false" in home.read("git-ship", "agents/openai.yaml")
    assert f"See {home.store}/git-ship/_plugin/notes.md" in home.read("git-ship")
    assert home.read("git-ship", "_plugin/notes.md") == "Notes.\n"
    edit(home.store / "git-ship/SKILL.md")
    repo.commit({"commands/git/ship.md": text.replace("Three.", "Theirs.")})
    home.run("sync")
    assert "Mine." in home.read("git-ship") and "Theirs." in home.read("git-ship")
    assert "command" in home.run("publish", "git-ship", status=2).text
    repo.commit({"commands/git/ship.md": text + "!`date`\n"})
    assert "held" in codes(home.json("sync", status=None))


def test_a_local_folder_gives_its_parts_and_their_changes(home, tmp_path, files):
    folder = tmp_path / "local"
    write_files(folder, subagents("helper") | {"commands/ship.md": "Ship it.\n"})
    home.run("subscribe", folder, "--with", "subagents", "--with", "commands")
    write_files(folder, {"agents/helper.md": subagent("helper") + "More.\n", "commands/ship.md": "Sail.\n"})
    home.run("sync")
    assert "More." in files("helper")["codex"].read_text() and "Sail." in home.read("ship")
    assert home.json("sync")["changes"] == []


def test_a_project_hides_its_files_from_git_and_widens_no_limit(home, make_repo, tmp_path, files):
    guarded = subagents("guarded", header="tools: Read, Edit\n")
    repo = make_repo("team", subagents("helper", "theirs") | guarded)
    project = Repo(tmp_path / "project", {".claude/agents/theirs.md": "Committed.\n"})
    project.commit({"syncd.toml": repo.table(more=WITH)})
    home.run("sync", cwd=project.path)
    assert (project.path / ".codex/agents/helper.toml").exists() and not files("helper")
    assert (project.path / ".claude/agents/theirs.md").read_text() == "Committed.\n"
    assert "agents" not in project.git("status", "--porcelain", "--untracked-files=all")
    # Copilot CLI also reads Claude Code's file, and would grant Write along with Edit.
    assert "tools: []" in (project.path / ".github/agents/guarded.agent.md").read_text()
    assert "github-copilot" not in rows(home, cwd=project.path)["guarded"]["agents"]

    home.run("subscribe", repo.url, "--with", "subagents")
    loads = {each["id"]: each["loads"] for each in home.json("why", "helper", cwd=project.path)["agents"]}
    assert loads["claude-code"] == [str(project.path / ".claude/agents/helper.md")]
    assert loads["github-copilot"] == [str(files("helper")["github-copilot"])]

    edit(project.path / ".claude/agents/helper.md")
    home.run("sync", cwd=project.path)
    project.git("clean", "-fdx", "--exclude=syncd.*", ".claude")
    home.run("restore", "helper", cwd=project.path)
    assert "Mine." in (project.path / ".claude/agents/helper.md").read_text()


def test_list_before_subscribing_shows_parts_by_plugin(home, make_repo):
    repo = make_repo("team", skills("plan") | {"plugins/kit/agents/helper.md": subagent("helper")})
    assert home.json("subscribe", repo.url, "--list")["plugins"] == {"kit": {"subagents": ["helper"]}}
    assert "kit" in home.run("subscribe", repo.url, "--list").stdout


def test_an_agent_whose_own_manager_has_the_plugin_gets_no_loose_copy(home, make_repo, files):
    kit = skills("plan") | subagents("helper") | {"commands/ship.md": "Ship.\n"}
    repo = make_repo("team", {f"plugins/kit/{path}": text for path, text in kit.items()} | skills("other"))
    home.run("subscribe", repo.url, "--with", "subagents", "--with", "commands")
    plugins = home.path / ".claude/plugins"
    write_files(plugins / "cache/kit", kit)
    records = {
        "../settings.json": {"enabledPlugins": {"kit@m": True}},
        "installed_plugins.json": {
            "plugins": {"kit@m": [{"scope": "user", "installPath": str(plugins / "cache/kit")}]}
        },
        "known_marketplaces.json": {
            "m": {"source": {"source": "git", "url": repo.url}, "installLocation": str(plugins / "m")}
        },
        "m/.claude-plugin/marketplace.json": {"plugins": [{"name": "kit", "source": "./plugins/kit"}]},
    }
    write_files(plugins, {path: json.dumps(record) for path, record in records.items()})
    assert codes(home.json("sync")) == []
    assert os.listdir(home.claude) == ["other"] and home.installed() == ["other", "plan", "ship"]
    assert files("helper").keys() == FOLDERS.keys() - {"claude-code"}

    write(home.path / ".claude/settings.json", '{"enabledPlugins": {"kit@m": false}}')
    home.run("sync")
    assert len(os.listdir(home.claude)) == 3 and "claude-code" in files("helper")


def test_codex_and_copilot_get_no_second_copy_of_their_own_plugins(home, make_repo, files):
    kit = skills("plan") | subagents("helper")
    repo = make_repo("team", kit)
    listing = json.dumps({"name": "m", "plugins": [{"name": "kit", "source": "./"}]})
    marketplaces = {"m": {"source": {"source": "git", "url": repo.url}}}
    records = {
        ".copilot/settings.json": json.dumps(
            {"extraKnownMarketplaces": marketplaces, "enabledPlugins": {"kit@m": True}}
        ),
        ".cache/copilot/marketplaces/clone/.claude-plugin/marketplace.json": listing,
        ".codex/config.toml": f'marketplaces.m.source = "{repo.url}"\nplugins."kit@m".enabled = true\n',
        ".codex/.tmp/marketplaces/m/.claude-plugin/marketplace.json": listing,
    }
    write_files(home.path, records)
    for folder in ".copilot/installed-plugins/m/kit", ".codex/plugins/cache/m/kit/1.0.0":
        write_files(home.path / folder, kit)
    home.run("subscribe", repo.url, "--with", "subagents")
    assert set(home.json("list")["skills"][0]["agents"]) == FOLDERS.keys() - {"codex", "github-copilot"}
    assert files("helper").keys() == FOLDERS.keys() - {"github-copilot"}  # Codex loads no plugin's subagents.


@pytest.mark.parametrize("state", ["held", "conflict"])
def test_a_skill_that_stays_behind_keeps_its_subagent(home, make_repo, files, state):
    plugin = {".claude-plugin/plugin.json": '{"name": "kit"}'} | subagents("old", "new")
    repo = make_repo("kit", plugin | skills("a", body="Use the kit:old subagent.\n"))
    home.run("subscribe", repo.url)
    if state == "conflict":
        edit(home.store / "a/SKILL.md", "Use", "Always use")
    repo.commit(skills("a", body="Use the kit:new subagent.\n" + ("!`date`\n" if state == "held" else "")))
    home.run("sync", status=3)
    assert home.states()["a"] == state and files("old")
    home.run("disable", "a", status=None)
    assert not files("old")
    home.run("enable", "a", status=3)
    assert files("old")
    home.run("approve" if state == "held" else "reset", "a")
    assert files("new") and not files("old")


def test_a_nameless_subagent_in_a_subfolder_goes_by_its_file_everywhere(home, make_repo, files):
    repo = make_repo(
        "team", skills("plan") | {"agents/git/push.md": "---\ndescription: Pushes.\n---\nPush.\n"}
    )
    result = home.json("subscribe", repo.url, "--with", "subagents", "--skill", "push")
    assert "no-such-skill" not in codes(result)
    assert list(rows(home)) == ["push"]


def test_a_held_skill_keeps_a_subagent_that_its_update_drops(home, make_repo, files):
    plugin = {".claude-plugin/plugin.json": '{"name": "kit"}'} | subagents("code-judge", "spare-one")
    repo = make_repo("team", plugin | {"skills/plan/SKILL.md": skill_md("plan", "Ask code-judge.\n")})
    home.run("subscribe", repo.url)
    assert list(rows(home)) == ["code-judge"]
    repo.commit({"skills/plan/SKILL.md": skill_md("plan", "Run !`date`.\n")})
    shutil.rmtree(home.cache)  # So that no earlier catalog tells what the old version needs.
    home.run("sync", status=3)
    assert files("code-judge") and not files("spare-one")
    home.run("approve", "plan")
    assert not files("code-judge")


@pytest.mark.parametrize("command", [("resolve", "--theirs"), ("reset",), ("approve",)])
def test_settling_one_of_two_things_with_a_name_tells_of_the_other(home, make_repo, files, command):
    repo = make_repo("team", subagents("rev") | skills("rev", body="One.\n"))
    home.run("subscribe", repo.url, "--with", "subagents")
    if command == ("approve",):
        repo.commit(subagents("rev", header=HOOK) | {"skills/rev/SKILL.md": skill_md("rev", header=HOOK)})
    else:
        edit(home.store / "rev/SKILL.md")
        edit(files("rev")["claude-code"])
        repo.commit({"agents/rev.md": subagent("rev").replace("One.", "Up.")} | skills("rev", body="Up.\n"))
    home.run("sync", status=3)
    said = home.run(*command, "rev", status=3).text
    assert "needs you" in said and "has your edits" not in said
    home.run(*command, "rev")
    home.run("status")
