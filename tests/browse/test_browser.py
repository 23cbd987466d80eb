import json
import shutil
import threading

import pytest

from syncd.cli import switches
from syncd.cli.browse import browser
from tests.browse.driving import browsing, piloted
from tests.support.home import snapshot, write
from tests.support.repo import skill_md, skills


def deploy(grant, body="Ship it.\n"):
    return {"skills/deploy/SKILL.md": skill_md("deploy", body, f"allowed-tools: {grant}\n")}


@pytest.fixture
def team(home, make_repo):
    home.add_agents(".codex")
    repo = make_repo("team", skills("deploy", "review", "review-docs"))
    home.run("subscribe", repo.url)
    return repo


@piloted
async def test_it_groups_by_source_and_plugin_and_shows_what_is_unmanaged(home, make_repo):
    home.add_agents(".codex")
    files = {
        "plugins/ops/.claude-plugin/plugin.json": "{}",
        "plugins/ops/skills/page/SKILL.md": skill_md("page"),
    }
    home.run("subscribe", make_repo("team", files | skills("review")).url)
    write(home.store / "mine/SKILL.md", skill_md("mine"))
    home.run("sync")
    write(home.path / "dotfiles/notes/SKILL.md", skill_md("notes"))
    (home.claude / "notes").symlink_to(home.path / "dotfiles/notes")
    (home.claude / "gone").symlink_to("nowhere")
    write(home.path / ".claude/agents/critic.md", skill_md("critic"))
    plugin = home.path / ".claude/plugins/cache/kit"
    write(plugin / "skills/lint/SKILL.md", skill_md("lint"))
    write(plugin / "hooks/hooks.json", '{"hooks": {"Stop": []}}')
    registry = {"plugins": {"kit@shop": [{"installPath": str(plugin)}]}}
    write(home.path / ".claude/plugins/installed_plugins.json", json.dumps(registry))
    write(home.path / ".claude/settings.json", '{"enabledPlugins": {"kit@shop": true}}')
    before = snapshot(home.path / ".agents", home.path / ".claude", home.state)
    async with browsing() as ui:
        assert ui.rows == [
            "▾ team 2 54",
            "review ● ● 29",
            "▾ ops 1 25",
            "page ● ● 25",
            "▾ Your own 1 25",
            "mine ● ● 25",
            "▾ ~/.claude/skills 2 27",
            "gone broken link · ·",
            "notes link ● · 27",
            "▾ Claude Code's subagents 1",
            "critic subagent ● ·",
            "▾ Claude Code's plugins 2 29",
            "▾ kit@shop 2 29",
            "kit:lint ● · 29",
            "Stop hook ● ·",
        ]
        await ui.sees("135 of 8,000")
        await ui.press(*"gone")
        await ui.sees("Link to nowhere")
        await ui.press("escape", *"notes", "tab")
        await ui.sees("Link to ~/dotfiles/notes", "`syncd adopt` brings it in")
    assert snapshot(home.path / ".agents", home.path / ".claude", home.state) == before


@piloted
async def test_the_page_has_the_text_the_powers_and_the_last_change(home, make_repo):
    repo = make_repo("team", deploy("Bash(git:*)", "# Steps\n\nFirst **tag** it.\n"))
    home.run("subscribe", repo.url)
    repo.commit(deploy("Bash(git:*)", "# Steps\n\nFirst **tag** it.\n\nWait.\n"))
    repo.git("commit", "--quiet", "--amend", "--message=Slow [b]down")
    home.run("sync")
    home.run("disable", "deploy")
    async with browsing() as ui:
        await ui.sees("Steps First tag it.", "Powers allowed-tools: Bash(git:*)", "Changed updated")
        await ui.sees("1 file, +2 -0", "Slow [b]down (Test)")


@piloted
async def test_typing_filters_and_a_space_between_words_switches_nothing(home, team):
    config = home.config.read_text()
    async with browsing() as ui:
        await ui.press(*"REV", "space", *"docs")
        assert ui.rows == ["▾ team 1 39", "review-docs ● ● 39"]
        await ui.press("x")
        await ui.sees("Nothing matches")
        await ui.press("tab", "enter", "down", "escape")
        assert len(ui.rows) == 4
        await ui.press("home", "enter")
        assert ui.rows == ["▸ team 3 97"]
        await ui.press(*"helps")  # Only in the descriptions, and under a folded heading.
        assert len(ui.rows) == 4
    assert home.config.read_text() == config


@piloted
async def test_space_switches_a_skill_and_the_total_follows(home, team):
    async with browsing() as ui:
        await ui.sees("97 of 8,000")
        await ui.press("down", "space")
        await ui.sees("Switched off review", "68 of 8,000", "review off · ·")
        assert home.installed() == ["deploy", "review-docs"]
        await ui.press("space")
        await ui.sees("97 of 8,000", "review ● ●")
    assert home.states()["review"] == "current"


@piloted
async def test_a_key_keeps_a_skill_out_of_the_listing_and_a_mark_shows_it(home, team):
    home.add_agents(".gemini")
    async with browsing() as ui:
        await ui.sees("97 of 8,000", "^o on request")
        await ui.press("down", "ctrl+o")
        await ui.sees(
            "Took review out", "such skills in Gemini CLI", "68 of 8,000", "review on request ● ● ●"
        )
        assert "disable-model-invocation: true" in home.read("review")
        await ui.press(*"request")
        assert len(ui.rows) == 2
        await ui.press("ctrl+o")
        await ui.sees("Put review back", "97 of 8,000")
        await ui.press("escape", "home", "ctrl+o")
        await ui.sees("Take 3 skills out of the model's listing?")
        await ui.press("y")
        await ui.sees("Took 3 skills out", " 0 of 8,000")


@piloted
async def test_a_large_store_is_listed_before_the_agents_folders_are_read(home, team, monkeypatch):
    team.commit(deploy("Bash") | skills(*(f"s{number}" for number in range(400))))
    home.run("sync", status=3)
    go_on, load = threading.Event(), browser.load_installed
    monkeypatch.setattr(browser, "load_installed", lambda *given: go_on.wait(60) and load(*given))
    async with browsing() as ui:
        try:
            await ui.sees("deploy held review", "Reading the agents' folders")
            await ui.press(*"docs")
            await ui.sees("Helps with review-docs")
        finally:
            go_on.set()
        await ui.sees("review-docs ● ●", "of 8,000", "1 held update")
        assert len(ui.rows) == 2


@piloted
async def test_switching_for_one_agent(home, team):
    async with browsing() as ui:
        await ui.press("right")
        await ui.sees("space off for Claude Code")
        await ui.press("space")
        await ui.sees("deploy · ●", "space on for Claude Code", "Unlinked deploy")
        assert not (home.claude / "deploy").exists()
        await ui.press("space")
        await ui.sees("deploy ● ●")


@piloted
async def test_a_heading_switches_only_what_it_shows_and_asks_first(home, team):
    async with browsing() as ui:
        await ui.press(*"review", "home", "space")
        await ui.sees("Switch off 2 skills?")
        await ui.press("escape")
        await ui.press("space")
        await ui.sees("Switch off 2 skills? review review-docs")
        assert len(home.installed()) == 3
        await ui.press("y")
        await ui.sees("Switched off 2 skills")
    assert home.installed() == ["deploy"]


@piloted
async def test_an_actions_problem_is_shown_with_its_remedy(home, team):
    home.run("disable", "deploy")
    async with browsing() as ui:
        await ui.press("right", "space")
        await ui.sees("deploy is switched off for every agent", "syncd enable 'deploy'")


@piloted
async def test_the_screen_answers_while_an_action_waits(home, team, monkeypatch):
    go_on, switch = threading.Event(), switches.switch
    monkeypatch.setattr(switches, "switch", lambda *given: go_on.wait(60) and switch(*given))
    async with browsing() as ui:
        await ui.press("space", "space", *"docs")
        await ui.sees("Working…", "Helps with review-docs")
        go_on.set()
        await ui.sees("Switched off deploy")
    assert home.states()["deploy"] == "disabled"


@piloted
async def test_reading_and_approving_a_hold(home, team):
    team.commit(deploy("Bash(git push:*)", "Always push.\n"))
    home.run("sync", status=3)
    async with browsing() as ui:
        await ui.sees("1 held update", "Gains allowed-tools: Bash(git push:*)")
        await ui.press("enter")
        await ui.sees("+Always push.", "y approve")
        await ui.press("enter", "space", "escape")
        assert home.states()["deploy"] == "held"
        await ui.press("enter")
        await ui.sees("+Always push.")
        await ui.press("y")
        await ui.sees("Updated deploy", "Powers allowed-tools: Bash(git push:*)")
    assert "Always push." in home.read("deploy")


@pytest.mark.parametrize("read_elsewhere", [False, True])
@piloted
async def test_only_the_update_that_was_shown_is_approved(home, team, read_elsewhere):
    team.commit(deploy("Bash(git push:*)", "Push.\n"))
    home.run("sync", status=3)
    async with browsing() as ui:
        await ui.press("enter")
        await ui.sees("+Push.")
        team.commit(deploy("Bash(git push:*)", "Force-push.\n"))
        home.run("sync", status=3)
        if read_elsewhere:
            home.run("diff", "deploy")
        await ui.press("y")
        await ui.sees("has changed since it was shown")
    assert home.states()["deploy"] == "held"
    home.run("approve", "deploy", status=0 if read_elsewhere else 1)


@pytest.mark.parametrize("by_address", [False, True])
@piloted
async def test_a_subscribed_source_is_shown_alone(home, team, make_repo, by_address):
    other = make_repo("other", skills("pdf"))
    home.run("subscribe", other.url)
    async with browsing(other.url if by_address else "other") as ui:
        assert ui.rows == ["▾ other 1 23", "pdf ● ● 23"]
        await ui.sees("120 of 8,000")


@pytest.mark.parametrize("size", [(80, 24), (30, 8), (4, 3)])
@piloted
async def test_every_key_on_an_empty_home_of_any_size(size):
    async with browsing(size=size) as ui:
        await ui.press(
            "down", "end", "space", "enter", "right", "pageup", "shift+down", "?", "escape", "ctrl+r"
        )
        if size == (80, 24):
            await ui.sees("No skills yet")


@piloted
async def test_many_agents_become_a_count(home, team):
    home.add_agents(".cursor", ".gemini", ".roo", ".continue", ".kiro", ".trae", ".junie")
    home.run("sync")
    async with browsing(size=(80, 24)) as ui:
        assert ui.rows[1] == "deploy 9/9 29"


@piloted
async def test_a_projects_skills_are_shown_and_left_to_its_manifest(home, team, make_repo, monkeypatch):
    project = make_repo("app", {"README.md": "An app.\n"})
    home.run("subscribe", make_repo("tools", skills("lint")).url, "--project", cwd=project.path)
    monkeypatch.chdir(project.path)
    async with browsing() as ui:
        assert ui.rows[4:] == ["▾ tools (this project) 1 25", "lint ● ● 25"]
        await ui.press("end", "space")
        await ui.sees("Run `syncd disable NAME --project`")
        await ui.press("ctrl+o")
        await ui.sees("is the project's. Run `syncd enable NAME --on-request --project`")


@piloted
async def test_a_skill_that_is_deleted_while_the_screen_is_open(home, team):
    async with browsing() as ui:
        shutil.rmtree(home.store / "review")
        await ui.press("down")
        await ui.sees("review skill")
        home.run("disable", "review")
        await ui.press("ctrl+r")
        await ui.sees("review off", "Helps with review.")
