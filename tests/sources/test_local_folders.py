import shutil

import pytest

from syncd.content.files import NoBlob
from syncd.git.tree import LocalFolder
from tests.support.home import codes, snapshot, write
from tests.support.repo import skill_md, skills, write_files


@pytest.fixture
def folder(home):
    write_files(
        home.path / "src/mine", {"a/SKILL.md": "No frontmatter.\n", "group/b/SKILL.md": skill_md("b")}
    )
    return home.path / "src/mine"


def test_a_folder_is_linked_live_and_never_written_to(home, folder):
    before = snapshot(folder)
    home.run("subscribe", "src/mine")
    assert 'folder = "~/src/mine"' in home.config.read_text()
    assert (home.claude / "a").resolve() == folder / "a"
    assert home.read("a") == "No frontmatter.\n"
    assert home.json("sync")["changes"] == []
    home.run("unsubscribe", "mine")
    assert home.installed() == list(home.claude.iterdir()) == []
    assert snapshot(folder) == before


def test_skills_that_come_and_go_are_followed(home, folder):
    home.run("subscribe", folder)
    shutil.rmtree(folder / "a")
    (folder / "group").rename(folder / "moved")
    write(folder / "c/SKILL.md", skill_md("c"))
    home.run("sync")
    assert home.installed() == ["b", "c"]
    assert home.read("b") == skill_md("b")


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_missing_folder_removes_nothing(home, folder, leaves_mount_point):
    home.configure('[agents]\ncopy = ["claude"]\n')
    home.run("subscribe", folder)
    folder.rename(folder.with_name("unmounted"))
    if leaves_mount_point:
        folder.mkdir()
    result = home.json("sync", status=1)
    assert (result["changes"], codes(result)) == ([], ["no-folder"])
    assert (home.claude / "b/SKILL.md").read_text() == skill_md("b")


@pytest.mark.parametrize("choice", ['disabled = { codex = ["t"] }', 'copy = ["claude"]'])
def test_what_syncd_puts_in_a_local_source_does_not_come_round_again(home, make_repo, choice):
    home.add_agents(".codex")
    write(home.claude / "mine/SKILL.md", skill_md("mine"))
    home.configure(f"[agents]\n{choice}\n" + make_repo("team", skills("t")).table())
    home.run("sync")
    home.run("subscribe", home.claude, "--scope", "personal")
    assert home.json("sync")["changes"] == []
    assert [row["source"] for row in home.json("list")["skills"] if row["name"] == "t"] == ["team"]


def test_a_url_given_as_a_folder_is_refused_unprinted(home):
    home.configure('[sources.x]\nfolder = "https://me:s3cret@host.invalid/x"\n')
    assert "s3cret" not in home.run("status", status=2).text


def test_a_personal_folder_shadows_a_team_skill_and_gives_it_back(home, folder, make_repo):
    home.run("subscribe", make_repo("team", skills("a")).url)
    home.run("subscribe", folder, "--scope", "personal")
    assert (home.store / "a").is_symlink()
    home.run("disable", "b")
    home.run("enable", "b")
    assert home.read("b") == skill_md("b")
    home.run("unsubscribe", "mine")
    assert home.read("a") == skill_md("a")


def test_a_bare_repository_is_a_git_source(home, make_repo):
    make_repo("team", skills("a")).git("clone", "--quiet", "--bare", ".", str(home.path / "bare"))
    home.run("subscribe", "./bare")
    assert not (home.store / "a").is_symlink()


def test_only_the_edited_skill_gets_another_stamp(home, tmp_path):
    root = tmp_path / "mine"
    write_files(root, skills("a", "b"))
    before = LocalFolder(str(root), str(home.store))
    write_files(root, skills("a", body="A longer text than before.\n"))
    after = LocalFolder(str(root), str(home.store))
    assert [path for path in after.files if after.stamp(path) != before.stamp(path)] == ["skills/a/SKILL.md"]
    assert {file.blob for file in after.files.values()} == {NoBlob.NOT_NEEDED}
