"""Agents' own folders and legacy commands, moved to the store and back."""

import os
import shutil
from itertools import count

import pytest

from syncd.actions.adopt import settled
from syncd.config.paths import find_paths
from syncd.reconcile.plan import PassOptions
from syncd.sync import SyncOptions, run_pass
from syncd.workspace import Home
from tests.faults.driver import at_step, die, no_exchange, run
from tests.faults.mounts import tmpfs, with_own_mounts
from tests.support.home import snapshot, write
from tests.support.macos import drop_ds_store
from tests.support.repo import Link, Repo, skill_md, skills, write_files

WINDSURF = ".codeium/windsurf"


def own(home, agent, name, body="Mine.\n"):
    folder = home.path / agent / "skills" / name
    write(folder / "SKILL.md", skill_md(name, body))
    return folder


def text(folder):
    return (folder / "SKILL.md").read_text()


def states(home):
    return {row["name"]: row["state"] for row in reversed(run(home, "list").json["skills"])}


def test_folders_move_and_identical_copies_collapse(home):
    claude, codex = own(home, ".claude", "notes"), own(home, ".codex", "notes")
    system = own(home, ".codex", ".system")
    write(claude / "__pycache__/x.pyc", "litter")
    before = snapshot(home.claude, home.path / ".codex")
    assert "Would adopt notes" in home.run("adopt", "--dry-run").stdout
    assert (snapshot(home.claude, home.path / ".codex"), home.installed()) == (before, [])

    with open(claude / "log.txt", "w") as in_progress:
        write(codex / "log.txt", "")
        assert "Adopted notes" in home.run("adopt").stdout
        in_progress.write("late")
    assert home.installed() == ["notes"]
    assert home.read("notes", "log.txt") == "late"
    assert os.readlink(claude) == "../../.agents/skills/notes"
    assert os.listdir(codex.parent) == [system.name]
    assert run(home, "adopt").json == {"changes": [], "problems": []}


@pytest.mark.parametrize("config", ["", '[agents]\ncopy = ["claude-code"]\n'])
def test_restore_gives_each_agent_its_folder_back_with_later_edits(home, config):
    home.configure(config)
    folders = [own(home, agent, "notes") for agent in (".claude", ".codex", WINDSURF)]
    run(home, "adopt")
    write(home.store / "notes/later.md", "later")
    run(home, "restore", "notes")
    assert home.installed() == []
    assert all(not folder.is_symlink() and "Mine." in text(folder) for folder in folders)
    assert sorted(os.listdir(folders[0])) == ["SKILL.md", "later.md"]


def test_differing_copies_stay_until_one_is_chosen(home):
    claude, windsurf = own(home, ".claude", "notes", "One.\n"), own(home, WINDSURF, "notes", "Two.\n")
    [problem] = run(home, "adopt").json["problems"]
    assert "syncd adopt notes --keep claude-code" in problem["remedy"]
    assert home.installed() == []
    assert run(home, "adopt", "notes", "--keep", "codex", status=(2,)).codes == ["no-copy"]

    run(home, "adopt", "notes", "--keep", "windsurf")
    assert "Two." in text(claude) and claude.is_symlink() and windsurf.is_symlink()
    run(home, "restore", "notes")
    assert "One." in text(claude) and "Two." in text(windsurf)


@pytest.mark.parametrize(("keep", "state"), [("claude", "edited"), ("store", "current")])
def test_choosing_between_an_agents_copy_and_a_subscribed_skill(home, make_repo, keep, state):
    claude = own(home, ".claude", "pdf")
    home.configure(make_repo("team", skills("pdf")).table())
    run(home, "sync")
    assert run(home, "adopt", "pdf").codes == ["copies-differ"]
    run(home, "adopt", "pdf", "--keep", keep)
    assert states(home) == {"pdf": state}
    assert claude.is_symlink() and ("Mine." in text(claude)) == (keep == "claude")

    run(home, "restore", "pdf")
    assert states(home)["pdf"] in ("current", "local") and "Do the thing." in home.read("pdf")
    assert not claude.is_symlink() and "Mine." in text(claude)


def test_what_a_move_would_break_stays(home):
    home.configure('disabled = ["off"]\n[agents]\nexclude = ["windsurf"]\n')
    write(home.path / ".claude/shared.md", "shared")
    write_files(own(home, ".claude", "linking"), {"shared.md": Link("../../shared.md")})
    folders = [own(home, ".claude", "off"), own(home, WINDSURF, "theirs"), own(home, ".claude", "linked")]
    write_files(home.store, {"linked": Link(str(folders[2]))})
    assert run(home, "adopt").codes.count("not-adopted") == 2
    assert home.installed() == ["linked"]
    assert not any(folder.is_symlink() for folder in folders)
    assert run(home, "adopt", "nothing", status=(2,)).codes == ["unknown-skill"]


def test_legacy_commands_become_skills_and_come_back(home):
    commands = home.path / ".claude/commands"
    write_files(
        commands, {"ship.md": "Ship $ARGUMENTS now.\n", "git/push.md": "Push.\n", "notes.md": "Old.\n"}
    )
    own(home, ".claude", "notes")
    assert run(home, "adopt", "--commands").codes == ["not-adopted"]
    assert home.installed() == ["git-push", "notes", "ship"]
    assert text(home.claude / "ship").startswith("---\nname: ship\ndescription: ")
    assert text(home.claude / "ship").endswith("---\nShip $ARGUMENTS now.\n")
    assert [path.name for path in commands.rglob("*.md")] == ["notes.md"]

    run(home, "restore", "ship")
    assert (commands / "ship.md").read_text() == "Ship $ARGUMENTS now.\n"
    assert home.installed() == ["git-push", "notes"]


def test_a_kill_at_any_step_never_hides_the_skill(home):
    for number in count():
        for folder in (".agents", ".claude", ".codeium"):
            shutil.rmtree(home.path / folder, ignore_errors=True)
        folders = [own(home, agent, "notes") for agent in (".claude", WINDSURF)]
        if not run(home, "adopt", faults=[at_step(number, die)], status=None).struck:
            break
        assert all("Mine." in text(folder) for folder in folders)
        assert run(home, "adopt").codes in ([], ["trashed"])
        assert all(folder.is_symlink() and "Mine." in text(folder) for folder in folders)
    assert number > 10


def test_a_write_that_races_a_collapse_keeps_that_copy(home):
    own(home, ".agents", "notes")
    claude = own(home, ".claude", "notes")
    racer = at_step(0, lambda: write(claude / "new.md", "new"), counting=lambda event, _: event == "exchange")
    assert "busy" in run(home, "adopt", faults=[racer]).codes
    assert not claude.is_symlink() and (claude / "new.md").exists()


def test_a_file_system_that_cannot_exchange(home):
    claude = own(home, ".claude", "notes")
    run(home, "adopt", faults=[no_exchange])
    assert claude.is_symlink() and "Mine." in text(claude)


@with_own_mounts
def test_an_agents_folder_on_another_file_system(home):
    tmpfs(home.path / ".claude")
    claude = own(home, ".claude", "notes")
    with open(claude / "log.txt", "w") as in_progress:
        assert run(home, "adopt").codes == ["copied"]
        in_progress.write("late")
    assert claude.is_symlink() and "Mine." in home.read("notes")
    assert [path.read_text() for path in home.path.glob(".claude/.syncd/**/log.txt")] == ["late"]
    run(home, "restore", "notes")
    assert not claude.is_symlink() and "Mine." in text(claude) and home.installed() == []


def unasked_pass():
    adopter = settled.Adopter()
    report = run_pass(Home(find_paths()), SyncOptions(for_pass=PassOptions(adopt=adopter.choose)))
    return report, adopter.again_in(report)


def test_unasked_adoption_waits_for_quiet_and_respects_a_restore(home, monkeypatch):
    claude = own(home, ".claude", "notes")
    assert unasked_pass()[1] is None
    home.configure("adopt = true\n")
    monkeypatch.setattr(settled, "SETTLE_SECONDS", 1000)
    report, wait = unasked_pass()
    assert not report.changes and 0 < wait <= 1000 and not claude.is_symlink()

    monkeypatch.setattr(settled, "SETTLE_SECONDS", 0)
    report, wait = unasked_pass()
    assert [change.action for change in report.changes] == ["adopt"] and wait is None
    run(home, "restore", "notes")
    assert not unasked_pass()[0].changes and not claude.is_symlink()


def test_a_one_shot_sync_adopts(home):
    home.configure("adopt = true\n")
    own(home, ".codex", "notes")
    run(home, "sync")
    assert home.installed() == ["notes"] and "Mine." in text(home.claude / "notes")


def test_a_folder_that_something_else_needs_in_place_stays(home):
    codex = home.path / ".codex/skills"
    write(codex / "pack/SKILL.md", skill_md("pack"))
    write(codex / "pack/sub/SKILL.md", skill_md("sub"))
    (codex / "sub").symlink_to("pack/sub")
    write(codex / "cx/SKILL.md", skill_md("cx", "Run ~/.codex/skills/cx/go.sh.\n"))
    Repo(home.path / ".claude", {"skills/tracked/SKILL.md": skill_md("tracked")})
    assert {problem["skill"] for problem in home.json("adopt")["problems"]} == {"cx", "pack", "tracked"}
    assert home.installed() == []
    home.run("adopt", "tracked")
    assert home.installed() == ["tracked"]


def test_a_path_that_no_file_can_have_is_no_need(home):
    own(home, ".claude", "attacks", "Try `../../etc/passwd%00.png` and `../x%00`.\n")
    home.run("adopt")
    assert home.installed() == ["attacks"]


def test_adopting_a_name_does_not_approve_its_held_skill(home, make_repo):
    repo = make_repo("team", skills("other"))
    home.run("subscribe", repo.url)
    repo.commit({"skills/new/SKILL.md": skill_md("new", "!`date`\n")})
    write(home.claude / "new/SKILL.md", skill_md("new", "Mine.\n"))
    home.run("sync", status=3)
    home.run("adopt", "new", status=3)
    home.run("reset", "new", status=1)
    assert "date" not in home.read("new")
    home.run("approve", "new")
    home.run("reset", "new")
    assert "date" in home.read("new")


@pytest.mark.parametrize("inner", ["claude/commands", "."])
def test_a_tracked_command_is_converted_only_by_name(home, inner):
    dotfiles = Repo(home.path / "dotfiles", {f"{inner}/{name}.md": "Do.\n" for name in ("ship", "git/push")})
    write(dotfiles.path / inner / "loose.md", "Do.\n")
    (home.path / ".claude/commands").symlink_to(dotfiles.path / inner)
    assert run(home, "adopt", "--commands").codes == ["not-adopted"] * 2
    assert (home.installed(), dotfiles.git("status", "--porcelain")) == (["loose"], "")
    run(home, "adopt", "--commands", "ship")
    assert home.installed() == ["loose", "ship"] and not (dotfiles.path / inner / "ship.md").exists()


def test_a_skills_folder_that_is_a_repository_keeps_its_skills(home):
    repo = Repo(home.claude, {"notes/SKILL.md": skill_md("notes")})
    assert run(home, "adopt").codes == ["not-adopted"] and repo.git("status", "--porcelain") == ""


def test_stray_files_do_not_disturb_undoing_an_adoption(home):
    folders = [own(home, agent, "notes") for agent in (".claude", ".codex")]
    write(command := home.path / ".claude/commands/ship.md", "Ship.\n")
    drop_ds_store(home.path)
    run(home, "adopt", "--commands")
    drop_ds_store(home.path)
    assert run(home, "restore", "notes").codes == run(home, "restore", "ship").codes == []
    assert all(not folder.is_symlink() and "Mine." in text(folder) for folder in folders)
    assert command.read_text() == "Ship.\n"


@pytest.fixture(params=["case_folding", "home"])
def any_disk(request):
    request.getfixturevalue(request.param)


def test_a_name_in_another_case_is_taken_over_and_comes_back(any_disk, home, make_repo):
    write(home.store / "PDF/SKILL.md", skill_md("pdf", "Do the thing.\nMine.\n"))
    home.configure(make_repo("team", skills("pdf")).table())
    run(home, "sync")
    assert run(home, "adopt", "pdf").codes == ["edited"]
    assert (home.installed(), os.listdir(home.claude), states(home)) == (["pdf"], ["pdf"], {"pdf": "edited"})
    assert "Mine." in text(home.claude / "pdf")
    run(home, "restore", "pdf")
    assert (home.installed(), os.listdir(home.claude)) == (["PDF"], ["PDF"])
    assert "Mine." in text(home.claude / "PDF")


@pytest.mark.parametrize("keep", ["claude", "store"])
def test_choosing_between_names_in_another_case(any_disk, home, make_repo, keep):
    own(home, ".claude", "PDF")
    home.configure(make_repo("team", skills("pdf")).table())
    run(home, "sync")
    run(home, "adopt", "pdf", "--keep", keep)
    assert (home.installed(), os.listdir(home.claude)) == (["pdf"], ["pdf"])
    assert ("Mine." in text(home.claude / "pdf")) == (keep == "claude")
    run(home, "restore", "pdf")
    assert "PDF" in os.listdir(home.claude) and "Mine." in text(home.claude / "PDF")
    assert home.installed() == ["pdf"] and "Do the thing." in home.read("pdf")


@pytest.mark.parametrize("agent", [".claude", ".codex"])
@pytest.mark.parametrize("restored", ["a", "b", "shared"])
def test_folders_that_need_each_other_are_restored_together(home, agent, restored):
    place = home.path / agent / "skills"
    for name in ("a", "b"):
        write(place / name / "SKILL.md", skill_md(name, "Read ../shared/x.md\n"))
    write(place / "shared/x.md", "x")
    own(home, agent, "apart")
    run(home, "adopt")
    changes = run(home, "restore", restored).json["changes"]
    assert {change["skill"] for change in changes if change["action"] == "restore"} == {"a", "b", "shared"}
    assert all((place / name / "../shared/x.md").read_text() == "x" for name in ("a", "b"))
    assert home.installed() == ["apart"]


def test_a_deleted_folder_does_not_keep_those_that_moved_with_it_from_being_restored(home):
    for name in ("a", "b", "c"):
        write(home.claude / name / "SKILL.md", skill_md(name, "Read ../shared/x.md\n"))
    write(home.claude / "shared/x.md", "x")
    run(home, "adopt")
    shutil.rmtree(home.store / "b")
    run(home, "restore", "a")
    assert home.installed() == [] and (home.claude / "c/../shared/x.md").exists()
