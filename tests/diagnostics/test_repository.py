import pytest

from tests.diagnostics.layout import described, of_code
from tests.support.home import codes, snapshot
from tests.support.repo import Link, Repo, skill_md, skills, write_files


def test_the_working_tree_is_checked_as_it_is(home, make_repo):
    repo = make_repo("team", skills("a", "b", "deleted") | {".gitignore": "build/\n"})
    write_files(repo.path, {"skills/deleted": None, "build/junk/SKILL.md": ""})
    assert home.run("doctor", repo.path).stdout == "Checked 2 skills: no problems.\n"

    write_files(repo.path, {"skills/a/SKILL.md": b"\xff", "skills/new/SKILL.md": ""})
    before = snapshot(repo.path, home.path)
    result = home.json("doctor", ".", cwd=repo.path, status=1)
    assert [(problem["code"], problem["skill"]) for problem in result["problems"]] == [
        ("invalid", "a"),
        ("invalid", "new"),
    ]
    assert snapshot(repo.path, home.path) == before


def test_what_would_not_install_is_an_error(home, tmp_path):
    files = {
        "a/SKILL.md": skill_md("same"),
        "b/SKILL.md": skill_md("same", "Differs.\n"),
        "c/SKILL.md": Link("../missing.md"),
        ".claude-plugin/plugin.json": "{",
    }
    write_files(tmp_path / "plain", files)
    result = home.json("doctor", tmp_path / "plain", status=1)
    assert sorted(codes(result)) == ["bad-manifest", "duplicate-name", "invalid"]
    assert {problem["level"] for problem in result["problems"]} == {"error"}
    assert codes(home.json("doctor", tmp_path / "plain/.claude-plugin", status=1)) == ["no-skills"]
    home.run("doctor", tmp_path / "missing", status=2)


def test_what_installs_with_a_blemish_is_no_error(home, make_repo):
    files = {
        "skills/colon/SKILL.md": "---\nname: colon\ndescription: Use when: asked\n---\n",
        "skills/long/SKILL.md": described("long", 1600),
        "skills/links/SKILL.md": skill_md("links"),
        "skills/links/shared.md": Link("../../shared.md"),
        "skills/links/outside.md": Link("/nowhere"),
        "shared.md": "Shared.",
    }
    result = home.json("doctor", make_repo("team", files).path / "skills")
    assert sorted(codes(result)) == ["dropped", "dropped-link", "long-description", "mended"]
    assert "dropped by GitHub Copilot, Pi," in of_code(result, "mended")[0]["message"]
    assert of_code(result, "dropped-link")[0]["message"].endswith(": outside.md.")
    assert of_code(result, "dropped-link")[0]["remedy"] == "If that matters, commit the files."


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("dropped", {"skills/x/SKILL.md": described("x", 1200)}),
        ("mended", {"skills/x/SKILL.md": "---\nname: x\ndescription: Use when: asked\n---\n"}),
        ("missing-file", {"skills/x/SKILL.md": skill_md("x", "Read [it](references/gone.md).\n")}),
        ("dropped-link", {"skills/a/outside.md": Link("/nowhere")}),
        ("conflict-markers", {"skills/a/run.py": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"}),
        ("invisible", {"skills/a/more.md": "Plain\U000e0041\U000e0042"}),
        ("invisible", {"skills/a/more.md": "Pla\u200bin"}),
        ("mended", {"skills/x/skill.md": skill_md("x")}),
        ("passed-over", {"examples/x/SKILL.md": skill_md("x")}),
    ],
)
def test_strict_fails_on_what_otherwise_passes(home, make_repo, code, files):
    repo = make_repo("team", skills("a", body="Heading\n=======\n\n <<<<<<< an example\n"))
    home.run("doctor", repo.path, "--strict")
    write_files(repo.path, files)
    home.run("doctor", repo.path)
    problems = home.json("doctor", repo.path, "--strict", status=1)["problems"]
    assert [problem["code"] for problem in problems if problem["level"] == "error"] == [code]


def test_base_says_what_a_branch_changes(home, make_repo):
    steps = "".join(f"Step {number} of the release.\n" for number in range(20))
    runs = {"skills/runs/SKILL.md": skill_md("runs", "!`sh go.sh`\n"), "skills/runs/go.sh": "date\n"}
    repo = make_repo("team", skills("plain", "old") | skills("ship", body=steps) | runs)
    repo.git("branch", "work")
    repo.commit(skills("only-on-main"))
    repo.git("switch", "work")
    assert "No skill is added" in home.run("doctor", repo.path, "--base", "main").stdout
    repo.commit({"skills/old": None, "skills/ship": None} | skills("release", body=steps))
    granting = skill_md("plain", header="allowed-tools: Bash\n")
    write_files(repo.path, skills("new", body="Unlike any other skill that was ever here.\n" * 4))
    write_files(repo.path, {"skills/plain/SKILL.md": granting, "skills/runs/go.sh": "id\n"})
    found = home.json("doctor", repo.path, "--base", "main")["base"]
    assert (found["added"], found["removed"], found["renamed"]) == (["new"], ["old"], {"ship": "release"})
    assert list(found["powers"]) == ["plain", "runs"]
    assert "plain gains allowed-tools: Bash" in home.run("doctor", repo.path, "--base", "main").stdout
    assert "Fetch it first" in home.run("doctor", repo.path, "--base", "origin/main", status=2).text
    home.run("doctor", "--strict", status=2)


def test_base_works_in_a_worktree_of_a_sha256_repository(home, tmp_path):
    repo = Repo(tmp_path / "modern", skills("old"), object_format="sha256")
    fork = repo.git("rev-parse", "HEAD")
    repo.git("worktree", "add", "-b", "topic", str(tmp_path / "topic"))
    repo.commit(skills("later"))
    write_files(tmp_path / "topic", skills("new"))
    base = home.json("doctor", tmp_path / "topic", "--base", "main")["base"]
    assert (base["commit"], base["added"], base["removed"]) == (fork, ["new"], [])
    assert (
        "git was not found"
        in home.run("doctor", repo.path, "--base", "main", env={"PATH": ""}, status=1).text
    )
