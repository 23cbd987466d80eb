"""A dry run reports the changes that the real run then makes, where a folder changes hands."""

import json

import pytest

from tests.actions.test_adopt_installed import install
from tests.faults.driver import run
from tests.support.home import snapshot, write
from tests.support.plugins import kit
from tests.support.repo import skill_md, skills


def assert_same_plan(home, *command, status=0):
    """Gives the actions, by skill."""
    folders = [home.path / name for name in (".agents", ".claude", ".codex", ".codeium", ".config")]
    before = snapshot(*folders)
    dry = run(home, *command, "--dry-run", status=[status]).json
    assert snapshot(*folders) == before
    real = run(home, *command, status=[status]).json
    assert sorted(map(str, dry["changes"])) == sorted(map(str, real["changes"]))
    warnings = [sorted(p["code"] for p in ran["problems"] if p["level"] != "note") for ran in (dry, real)]
    assert warnings[0] == warnings[1]
    return {(change["skill"], change["action"]) for change in real["changes"]}


@pytest.mark.parametrize("agents", ["", '[agents]\ncopy = ["windsurf"]\n'])
@pytest.mark.parametrize("command", ["sync", "adopt"])
def test_adopting_agents_folders(home, make_repo, command, agents):
    home.add_agents(".codeium/windsurf", ".codex")
    team = make_repo("team", skills("old"))
    home.configure(f"adopt = true\n{team.table()}{agents}")
    run(home, "sync")
    if command == "sync":
        team.commit(skills("same", "differs"))
    for agent, name in [
        ("codex", "a"),
        ("claude", "b"),
        ("codex", "b"),
        ("codex", "old"),
        ("claude", "same"),
    ]:
        write(home.path / f".{agent}/skills/{name}/SKILL.md", skill_md(name))
    write(home.claude / "differs/SKILL.md", skill_md("differs", "Mine.\n"))
    actions = assert_same_plan(home, command)
    assert actions >= {("a", "adopt"), ("a", "link"), ("b", "adopt"), ("old", "adopt"), ("same", "adopt")}
    assert (("differs", "adopt") in actions) == (command == "adopt")


@pytest.mark.parametrize("review", ["", "Added in review.\n"])
def test_following_a_published_skill_once_it_is_merged(home, make_repo, review):
    team = make_repo("team", skills("other"))
    home.configure(team.table())
    write(home.store / "notes/SKILL.md", skill_md("notes"))
    run(home, "sync")
    team.git("merge", "--quiet", run(home, "publish", "notes", "--to", "team").json["branch"])
    team.commit({"skills/notes/SKILL.md": skill_md("notes") + review})
    assert assert_same_plan(home, "sync") == {("notes", "adopt"), *[("notes", "update")] * bool(review)}


@pytest.mark.parametrize("agents", ["", '[agents]\ncopy = ["claude-code"]\n'])
def test_converting_a_command(home, agents):
    home.configure(agents)
    write(home.path / ".claude/commands/review.md", "Review the change.\n")
    actions = assert_same_plan(home, "adopt", "--commands")
    assert actions == {("review", "adopt"), ("review", "copy" if agents else "link")}


@pytest.mark.parametrize("place", [".agents", ".claude"])
@pytest.mark.parametrize("is_behind", [False, True])
def test_taking_over_an_installed_skill(home, make_repo, place, is_behind):
    team = make_repo("team", skills("notes"))
    if is_behind:
        team.commit({"skills/notes/SKILL.md": skill_md("notes") + "Newer.\n"})
    write(home.path / place / "skills/notes/SKILL.md", skill_md("notes"))
    entry = {"sourceType": "git", "source": team.url, "skillPath": "skills/notes/SKILL.md"}
    write(home.path / ".agents/.skill-lock.json", json.dumps({"version": 3, "skills": {"notes": entry}}))
    actions = assert_same_plan(home, "adopt")
    assert ("notes", "adopt") in actions and (("notes", "update") in actions) == is_behind


@pytest.mark.parametrize("place", [".agents", ".claude"])
@pytest.mark.parametrize("has_power", [False, True])
def test_taking_over_from_a_source_that_was_never_synced(home, make_repo, place, has_power):
    team = make_repo("team", skills("notes", "review"))
    header = "allowed-tools: Bash\n" * has_power
    team.commit(
        {f"skills/{name}/SKILL.md": skill_md(name, "Newer.\n", header) for name in ("notes", "review")}
    )
    home.configure(team.table())
    write(home.path / place / "skills/notes/SKILL.md", skill_md("notes"))
    entry = {"sourceType": "git", "source": team.url, "skillPath": "skills/notes/SKILL.md"}
    write(home.path / ".agents/.skill-lock.json", json.dumps({"version": 3, "skills": {"notes": entry}}))
    actions = assert_same_plan(home, "adopt", status=3 if has_power else 0)
    assert {("notes", "adopt"), ("review", "install")} <= actions
    assert (("notes", "update") in actions) != has_power  # It gains that power, as any adopted skill would.


def test_links_and_copies_trading_places(home, make_repo):
    home.add_agents(".codeium/windsurf")
    table = make_repo("team", skills("notes")).table()
    home.configure(table)
    run(home, "sync")
    home.configure(f'[agents]\ncopy = ["windsurf"]\n{table}')
    assert assert_same_plan(home, "sync") == {("notes", "copy")}
    home.configure(table)
    assert ("notes", "link") in assert_same_plan(home, "sync")


def test_copies_that_give_way_as_a_plugin_takes_their_skills(home, make_repo):
    repo = make_repo("team", kit())
    home.configure(f'{repo.table()}[agents]\ncopy = ["claude"]\n')
    run(home, "sync")
    home.configure(repo.table(more='with = ["all"]\ntrust = true'))
    assert {("a", "uncopy"), ("b", "uncopy")} <= assert_same_plan(home, "sync")


def test_adopting_a_skill_that_a_plugin_then_links_to(home, make_repo):
    repo = make_repo("team", kit())
    install(home, repo, "a")
    run(home, "subscribe", repo.url, "--with", "all", status=None)
    assert {("a", "adopt"), ("kit-plugin", "copy")} <= assert_same_plan(home, "adopt")
