"""Skills with needs through their life: installed, edited, merged, published, held and adopted."""

import shutil
import subprocess
import sys

import pytest

from tests.faults.driver import run
from tests.support.home import Home, codes, write
from tests.support.repo import Script, skill_md, skills, write_files

BODY = "first\nsecond\nRead [d](../../lists/done.md).\nthird\nfourth\nRun ${CLAUDE_PLUGIN_ROOT}/go.sh\n"
LINKED = skills("a", body=BODY) | {
    "lists/done.md": "[a](../skills/a/SKILL.md)\n\nOne\n",
    "go.sh": Script("true\n"),
}
HOOK = "hooks:\n  Stop: python scripts/run.py\n"
AS_A_PLUGIN = {"p/.claude-plugin/plugin.json": '{"name": "kit"}', "p/agents/worker.md": "Work.\n"}


def pack(at="skills/", header="", word="one"):
    script = "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__)%s.parents[2] / '_shared'))\n"
    return {
        f"{at}a/SKILL.md": skill_md("a", header=header),
        f"{at}a/scripts/run.py": script % "" + "import common\n",
        f"{at}a/scripts/real.py": script % ".resolve()" + "import common\n",
        f"{at}_shared/common.py": f"print('{word}')\n",
    }


def said(*folders):
    scripts = [folder / "a/scripts" / name for folder in folders for name in ("run.py", "real.py")]
    return {subprocess.check_output([sys.executable, "-B", script], text=True).strip() for script in scripts}


def edit(file, old, new):
    assert old in file.read_text()
    write(file, file.read_text().replace(old, new))


def lacks(home, name="a"):
    row = next(row for row in run(home, "list").json["skills"] if row["name"] == name)
    return {lack["path"]: lack["reason"] for lack in row["lacks"]}


def subscribed(home, make_repo, files, more=""):
    repo = make_repo("r", files)
    home.configure(repo.table(more=more))
    run(home, "sync")
    return repo


@pytest.mark.parametrize("more", ["", 'agents = ["claude-code"]', '[agents]\ncopy = ["claude-code"]'])
def test_a_shared_folder_comes_follows_upstream_and_goes(home, make_repo, more):
    repo = subscribed(home, make_repo, pack() | skills("b"), more)
    assert said(home.claude) == {"one"}
    assert (home.states(), lacks(home)) == ({"a": "current", "b": "current"}, {})
    assert not run(home, "sync").json["changes"]
    repo.commit(pack(word="two"))
    run(home, "sync")
    assert said(home.claude) == {"two"}
    repo.commit({"skills/a": None})
    run(home, "sync")
    assert [path.name for path in home.claude.iterdir()] == ["b"]


@pytest.mark.parametrize("in_project", [False, True])
def test_a_skill_that_is_off_for_one_agent_keeps_what_it_needs_beside_it(home, make_repo, in_project):
    files = pack() | skills("a", body="[b](../b/SKILL.md)") | skills("b")
    home.add_agents(".codex", ".qwen")
    table, root = make_repo("r", files).table(), make_repo("app").path if in_project else home.path
    config = root / "syncd.toml" if in_project else home.config
    limited = root / ".agents/syncd/limited" if in_project else home.work / "limited"

    def sync_without(*names):
        write(config, "commit = true\n" * in_project + table + f"[agents.disabled]\ncodex = {list(names)}\n")
        assert not home.json("sync", cwd=root)["problems"]
        assert not home.json("sync", cwd=root)["changes"]

    for names in ["a"], ["a", "b"], ["a"]:
        sync_without(*names)
        for folder in root / ".claude/skills", root / ".qwen/skills":
            assert said(folder) == {"one"}
            assert (folder / "a/../b/SKILL.md").exists() and (folder / "b/SKILL.md").exists()
    sync_without()
    assert not [*limited.iterdir(), *(root / ".qwen/skills").iterdir()]


def test_a_shared_folder_that_runs_unasked_is_held(home, make_repo):
    repo = subscribed(home, make_repo, pack(header=HOOK))
    repo.commit(pack(header=HOOK, word="two"))
    assert codes(home.json("sync", status=None)) == ["held"]
    assert said(home.store) == {"one"}
    assert "+print('two')" in home.run("diff", "_shared", status=None).text
    home.run("approve", "_shared")
    assert said(home.store) == {"two"}


def test_a_held_skill_keeps_the_folder_that_its_update_drops(home, make_repo):
    repo = subscribed(home, make_repo, pack())
    repo.commit(
        {"skills/a/scripts": None, "skills/_shared": None, "skills/a/SKILL.md": skill_md("a", header=HOOK)}
    )
    home.run("sync", status=None)
    assert said(home.claude) == {"one"}
    home.run("approve", "a")
    assert home.installed() == ["a"]


def test_a_shared_folder_never_replaces_another_and_all_four_commands_say_so(home, make_repo):
    write(home.store / "_shared/mine.txt", "Mine")
    assert "a lacks skills/_shared" in home.run("subscribe", make_repo("r", pack()).url).text
    assert [path.name for path in (home.store / "_shared").iterdir()] == ["mine.txt"]
    assert list(lacks(home)) == ["skills/_shared"]
    assert "lacks" in codes(home.json("why", "a"))
    assert "lacks" in codes(home.json("doctor", status=None))
    assert codes(home.json("sync")) == []


@pytest.mark.parametrize(
    ("more", "reason"),
    [('exclude = ["b"]', "excluded"), ("verbatim = true\nrename = {b = 'c'}", "verbatim")],
)
def test_a_skill_that_cannot_be_reached_is_lacking(home, make_repo, more, reason):
    subscribed(home, make_repo, skills("a", body="[b](../b/SKILL.md)") | skills("b"), more)
    [found] = lacks(home).values()
    assert reason in found


def test_switching_off_a_needed_skill_names_those_that_need_it(home, make_repo):
    repo = make_repo("r", skills("a", body="[b](../b/SKILL.md) or /c") | skills("b", "c"))
    assert f"subscribe {repo.path.name} --skill c" in home.run("subscribe", repo.url, "--skill", "a").text
    assert (home.claude / "a/../b/SKILL.md").exists()
    assert [row["state"] for row in home.json("why", "b")["candidates"]] == ["current"]
    assert "a lacks skills/b: that is switched off" in home.run("disable", "b").text


def test_a_plugins_server_is_named_with_the_option_that_adds_it(home, make_repo):
    files = {"p/skills/a/SKILL.md": skill_md("a", "Call mcp__db__query."), "p/.mcp.json": "{}"}
    repo = make_repo("r", AS_A_PLUGIN | files | skills("b", body="Call mcp__other__query."))
    problems = home.json("subscribe", repo.url)["problems"]
    [note] = [problem for problem in problems if problem["code"] == "refers-to"]
    assert (note["skill"], f"subscribe {repo.path.name} --with mcp" in note["remedy"]) == ("a", True)


@pytest.mark.parametrize(("word", "lacking"), [("one", []), ("two", ["skills/_shared"])])
def test_two_sources_share_a_folder_only_if_it_is_the_same(home, make_repo, word, lacking):
    files = {path.replace("/a/", "/b/"): content for path, content in pack(word=word).items()}
    home.configure(make_repo("r", pack()).table() + make_repo("s", files | skills("b")).table())
    assert codes(home.json("sync")) == ["lacks"] * len(lacking)
    assert (lacks(home), list(lacks(home, "b"))) == ({}, lacking)


def test_an_lfs_pointer_is_lacking(home, make_repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    subscribed(home, make_repo, LINKED | {"skills/a/model.bin": pointer})
    assert list(lacks(home)) == ["skills/a/model.bin"]


def test_a_local_source_lacks_what_lies_outside_its_skills(home, tmp_path):
    body = "[b](../b/SKILL.md) [d](../../done.md) [n](../../nowhere.md)"
    write_files(tmp_path / "local", skills("a", body=body) | skills("b") | {"done.md": ""})
    home.run("subscribe", tmp_path / "local")
    assert list(lacks(home)) == ["done.md"]


@pytest.mark.parametrize("more", ["", '[agents]\ncopy = ["claude-code"]'])
def test_an_edit_merges_as_if_nothing_was_rewritten(home, make_repo, more):
    repo = subscribed(home, make_repo, LINKED, more)
    edit(home.claude / "a/SKILL.md", "Read [d]", "Always read [d]")
    edit(home.claude / "a/_needs/lists/done.md", "One", "Mine")
    repo.commit(
        skills("a", body=BODY.replace("first", "FIRST"))
        | {"lists/done.md": "Top\n" + LINKED["lists/done.md"]}
    )
    run(home, "sync")
    assert home.states() == {"a": "edited"}
    assert "FIRST\nsecond\nAlways read [d](_needs/lists/done.md)" in (home.claude / "a/SKILL.md").read_text()
    assert (home.claude / "a/_needs/lists/done.md").read_text() == "Top\n[a](../../SKILL.md)\n\nMine\n"


def test_an_edit_of_the_very_line_survives_its_first_rewriting_and_a_rename(home, make_repo):
    repo = subscribed(home, make_repo, LINKED, "verbatim = true")
    edit(home.store / "a/SKILL.md", "Read [d]", "Always read [d]")
    home.configure(repo.table())
    run(home, "sync")
    assert "Always read [d](_needs/lists/done.md)" in home.read("a")
    home.configure(repo.table(more="rename = {a = 'longer'}"))
    repo.commit({"lists/done.md": None})
    run(home, "sync")
    assert "Always read [d](../../lists/done.md)" in home.read("longer")
    assert home.states() == {"longer": "edited"}


def test_an_edit_is_published_as_if_nothing_was_rewritten(home, make_repo):
    repo = subscribed(home, make_repo, LINKED)
    edit(home.store / "a/SKILL.md", "Read [d]", "Read [n](_needs/lists/new.md) and [d]")
    edit(home.store / "a/_needs/lists/done.md", "One", "Mine")
    write(home.store / "a/_needs/lists/new.md", "New\n")
    (home.store / "a/_needs/go.sh").unlink()
    branch = run(home, "publish", "a").json["branch"]
    assert repo.git("diff", "--name-only", "main", branch).split() == [
        "lists/done.md",
        "lists/new.md",
        "skills/a/SKILL.md",
    ]
    repo.git("merge", "--quiet", branch)
    expected = skill_md("a", BODY.replace("Read [d]", "Read [n](../../lists/new.md) and [d]"))
    assert (repo.path / "skills/a/SKILL.md").read_text() == expected
    assert (repo.path / "lists/done.md").read_text() == "[a](../skills/a/SKILL.md)\n\nMine\n"
    run(home, "sync")
    run(home, "sync")
    assert home.states() == {"a": "current"}


def test_an_edit_to_a_shared_folder_is_published(home, make_repo):
    repo = subscribed(home, make_repo, pack())
    edit(home.store / "_shared/common.py", "one", "mine")
    branch = run(home, "publish", "_shared").json["branch"]
    assert repo.git("diff", "--name-only", "main", branch) == "skills/_shared/common.py"


@pytest.mark.parametrize("is_plugin", [True, False])
def test_a_plugins_skill_may_name_its_supporting_files_from_the_root(home, make_repo, is_plugin):
    body = "`%sscripts/go.sh`, %s/x.md, not scripts/own.sh, my/scripts/go.sh or docs/a.md\n"
    files = {
        "p/skills/a/SKILL.md": skill_md("a", body % ("", "skills/b")),
        "p/skills/b/SKILL.md": skill_md("b"),
    }
    others = ("scripts/go.sh", "scripts/own.sh", "skills/a/scripts/own.sh", "skills/b/x.md", "docs/a.md")
    subscribed(
        home, make_repo, files | {f"p/{path}": "" for path in others} | (AS_A_PLUGIN if is_plugin else {})
    )
    assert home.read("a") == skill_md("a", body % (("_needs/p/", "../b") if is_plugin else ("", "skills/b")))


def test_a_plugins_skill_may_take_its_own_variable_for_the_root(home, make_repo):
    body = "{baseDir}/%stool/run.py {baseDir}/own/ {baseDir}/none.md\n"
    files = {"p/skills/a/SKILL.md": skill_md("a", body % ""), "p/tool/run.py": ""}
    subscribed(home, make_repo, AS_A_PLUGIN | files | {"p/own/x": "", "p/skills/a/own/x": ""})
    assert home.read("a") == skill_md("a", body % "_needs/p/")
    assert (home.store / "a/_needs/p/tool/run.py").exists()


def test_a_comment_in_a_script_is_no_need(home, make_repo):
    subscribed(home, make_repo, skills("a") | {"skills/a/run.py": "# See ../../notes.md\n", "notes.md": ""})
    assert lacks(home) == {}


def test_a_subagent_gets_its_installed_name_and_publishing_restores_the_prefix(home, make_repo):
    body = "Start `kit:worker`.\n\nNot other:worker.\n"
    repo = subscribed(
        home, make_repo, AS_A_PLUGIN | {"p/skills/a/SKILL.md": skill_md("a", body, "agent: kit:worker\n")}
    )
    assert home.read("a") == skill_md("a", body.replace("kit:", ""), "agent: worker\n")
    edit(home.store / "a/SKILL.md", "Start", "Now start")
    edit(home.store / "a/SKILL.md", "Not other:worker.\n", "Not other:worker.\nA worker works.\n")
    published = repo.git("show", f"{run(home, 'publish', 'a').json['branch']}:p/skills/a/SKILL.md")
    assert published == skill_md(
        "a", body.replace("Start", "Now start") + "A worker works.", "agent: kit:worker\n"
    )


def test_needs_with_powers_that_are_newly_met_wait_as_one_decision(home, make_repo):
    files = {f"skills/{name}/SKILL.md": skill_md(name, "../../go.sh\n", HOOK) for name in "bc"}
    repo = subscribed(home, make_repo, LINKED | files, "verbatim = true")
    home.configure(repo.table())
    assert codes(home.json("sync", status=None)) == ["held"]
    assert home.states() == {"a": "current", "b": "held", "c": "held"}
    assert (home.claude / "b/SKILL.md").exists()
    assert list(lacks(home, "b")) == ["go.sh"]
    home.run("approve", "--source", "r")
    assert (home.claude / "c/_needs/go.sh").exists()


def test_a_project_has_the_same_bytes_on_every_machine(home, make_repo, tmp_path):
    repo, trees = (
        make_repo("r", LINKED | pack("more/skills/") | {"more/skills/a/SKILL.md": skill_md("b")}),
        [],
    )
    for name in ("one", "two"):
        machine, project = Home(tmp_path, name), make_repo(f"{name}-project", {"file": ""})
        machine.run("subscribe", repo.url, "--project", cwd=project.path)
        store = project.path / ".agents/skills"
        trees.append(
            {path.relative_to(store): path.read_bytes() for path in store.rglob("*") if path.is_file()}
        )
        assert (store / "_shared/common.py").exists()
        assert ".agents/skills/_shared/common.py" in project.git("status", "--porcelain", "--untracked-files")
    assert trees[0] == trees[1]


@pytest.mark.parametrize("names", [(), ("a",)])
def test_a_hand_copied_pack_still_runs_once_adopted(home, names):
    write_files(home.claude, pack("") | {"unrelated/file": ""})
    assert home.json("adopt", *names, "--dry-run")["changes"] == home.json("adopt", *names)["changes"]
    home.run("sync")
    assert home.installed() == ["_shared", "a"]
    assert said(home.claude, home.store) == {"one"}
    home.run("restore", "a")
    assert said(home.claude) == {"one"}


@pytest.mark.parametrize(
    ("beside", "in_store"),
    [
        ({}, {"_shared/common.py": "Another"}),
        ({"a/SKILL.md": skill_md("a", "[n](../../notes.md)"), "../notes.md": ""}, {}),
        ({"a/SKILL.md": skill_md("a", "[n](../notes.md)"), "notes.md": ""}, {}),
    ],
)
def test_a_skill_whose_needs_cannot_move_stays(home, beside, in_store):
    write_files(home.claude, pack("") | beside)
    write_files(home.store, in_store)
    assert "not-adopted" in codes(home.json("adopt", status=None))
    assert not (home.claude / "a").is_symlink()
    assert not (home.claude / "_shared").is_symlink()


def test_skills_that_share_a_folder_leave_an_agent_without_links_together(home):
    files = {
        path.replace("a/", "b/", 1): content for path, content in pack("").items() if path.startswith("a/")
    }
    write_files(home.path / ".codex/skills", pack("") | files | {"b/SKILL.md": skill_md("b")})
    home.run("adopt", "a")
    assert home.installed() == ["_shared", "a", "b"]
    assert said(home.store) == {"one"}


def test_a_copy_of_upstream_gives_way_to_the_skill_with_its_needs(home, make_repo):
    repo = make_repo("r", LINKED)
    shutil.copytree(repo.path / "skills/a", home.claude / "a")
    home.run("subscribe", repo.url)
    home.run("adopt")
    assert (home.claude / "a/_needs/lists/done.md").exists()


def test_an_edited_hand_copy_gets_its_needs_when_it_is_taken_over(home, make_repo):
    write(home.store / "a/SKILL.md", skill_md("a", BODY.replace("Read", "Always read")))
    subscribed(home, make_repo, LINKED)
    home.run("adopt", "a")
    assert "Always read [d](_needs/lists/done.md)" in home.read("a")


def test_doctor_names_files_that_exist_nowhere_or_cannot_come(home, make_repo):
    files = skills("b", body="[x](references/gone.md)") | {
        "skills/b/run.py": "Path(__file__).parents[2] / 'lists'"
    }
    problems = home.json("doctor", make_repo("r", LINKED | files).path, status=None)["problems"]
    assert [(problem["skill"], problem["code"]) for problem in problems] == [
        ("b", "lacks"),
        ("b", "missing-file"),
    ]
