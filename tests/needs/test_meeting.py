import json
import subprocess
import sys
from pathlib import Path

import pytest

from syncd.config.model import Selection
from syncd.content.needs import Reason
from syncd.content.offers import Offer, Others
from syncd.content.power import PowerKind
from syncd.content.rewriting import rewrite
from syncd.git import runner
from syncd.git.tree import Commit
from syncd.kinds.skill.discovery import discover
from syncd.kinds.skill.examine import examine
from syncd.kinds.skill.needs import closure, gathering, layout
from syncd.kinds.skill.needs.meeting import with_needs
from tests.support.repo import Link, Script, skill_md, skills

CHECKER = Path(__file__).parents[2] / "scripts/check_needs.py"
GO = Script('#!/bin/sh\ncat "$(dirname "$0")/../data/word.txt"\n')


def examined(repo):
    tree = Commit(f"{repo.path}/.git", repo.head, None)
    outlines = [Offer(skill.name, skill.path) for skill in discover(tree, Selection(), "r", {}).skills]
    return tree, examine(tree, outlines, {}, Selection())


@pytest.fixture
def offer_a(make_repo):
    def offer(body, files, header="", **options):
        tree, offers = examined(make_repo("r", {"skills/a/SKILL.md": skill_md("a", body, header)} | files))
        met = with_needs(tree, offers, Others(), list, Selection(**options))
        return next(offer for offer in met if offer.name == "a")

    return offer


def text(offer, path="SKILL.md"):
    return offer.rewritten[offer.files[path].blob].decode()


def lacks(offer):
    return {lack.path: lack.reason for lack in offer.needs.lacks}


def check(home, repo):
    listing = home.path / "listing.json"
    listing.write_text(json.dumps(home.json("list")))
    done = subprocess.run([sys.executable, CHECKER, repo.path, home.path, listing], capture_output=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_a_linked_file_comes_and_follows_upstream(home, make_repo):
    repo = make_repo("r", skills("a", body="[d](../../lists/done.md)\n") | {"lists/done.md": "One\n"})
    home.run("subscribe", repo.url)
    assert "[d](_needs/lists/done.md)" in home.read("a")
    repo.commit({"lists/done.md": "Two\n"})
    home.run("sync")
    assert (home.claude / "a/_needs/lists/done.md").read_text() == "Two\n"
    assert home.states() == {"a": "current"}


def test_a_path_becomes_a_need_when_upstream_adds_its_target(home, make_repo):
    repo = make_repo("r", skills("a", body="[d](../../done.md)\n"))
    home.run("subscribe", repo.url)
    repo.commit({"done.md": "One\n"})
    home.run("sync")
    assert home.read("a", "_needs/done.md") == "One\n"


@pytest.mark.parametrize(("option", "expected"), [("include", ["gate", "plan"]), ("exclude", ["plan"])])
def test_another_skill_comes_unless_it_is_excluded(home, make_repo, option, expected):
    files = {"01-plan/SKILL.md": skill_md("plan", "[g](../02-gate/SKILL.md)\n")}
    repo = make_repo("r", files | {"02-gate/SKILL.md": skill_md("gate")})
    home.configure(repo.table(more='include = ["plan"]' if option == "include" else 'exclude = ["gate"]'))
    home.run("sync")
    assert home.installed() == expected
    assert "[g](../gate/SKILL.md)" in home.read("plan")


def test_the_checker_finds_broken_paths_and_wrong_bytes(home, make_repo):
    repo = make_repo("r", skills("a", body="[d](../../d.txt)\n") | {"d.txt": "One\n"})
    home.run("subscribe", repo.url)
    found = check(home, repo)
    assert (found["rewritten_skills"], found["wrong_rewrites"], found["broken_skills"]) == (1, 0, 0)
    (home.store / "a/_needs/d.txt").write_text("Other\n")
    assert check(home, repo)["wrong_rewrites"] == 1
    (home.store / "a/SKILL.md").write_text((repo.path / "skills/a/SKILL.md").read_text())
    assert check(home, repo)["broken_skills"] == 1


def test_a_plugins_script_runs_from_anywhere_and_adapting_again_changes_nothing(home, make_repo):
    header = "allowed-tools: Bash(${CLAUDE_PLUGIN_ROOT}/scripts/go.sh:*)\n"
    skill = skill_md("a", '"${CLAUDE_PLUGIN_ROOT}/scripts/go.sh" now\n', header)
    repo = make_repo("r", {"p/skills/a/SKILL.md": skill, "p/scripts/go.sh": GO, "p/data/word.txt": "ran"})
    home.run("subscribe", repo.url)
    installed = home.read("a")
    assert f"allowed-tools: Bash({home.store}/a/_needs/p/scripts/go.sh:*)" in installed
    command = installed.splitlines()[-1]
    assert subprocess.check_output(command, shell=True, cwd="/") == b"ran"

    files = {str(path.relative_to(home.store)): path for path in home.store.rglob("*") if path.is_file()}
    tree, offers = examined(make_repo("again", {name: path.read_text() for name, path in files.items()}))
    assert with_needs(tree, offers, Others(), list, Selection()) == offers


def test_a_hook_keeps_the_plugins_variable(offer_a):
    header = "hooks:\n  Stop: ${CLAUDE_PLUGIN_ROOT}/go.sh\n"
    offer = offer_a("${CLAUDE_PLUGIN_ROOT}/go.sh\n", {"go.sh": GO}, header)
    assert text(offer).endswith("\n${CLAUDE_SKILL_DIR}/_needs/go.sh\n")
    assert "Stop: ${CLAUDE_PLUGIN_ROOT}/_needs/go.sh" in text(offer)
    assert "is the folder that holds" in text(offer)
    assert "_needs/go.sh" in {power.subject for power in offer.powers if power.kind == PowerKind.RUNNABLE}


@pytest.mark.parametrize(
    ("body", "files", "copies"),
    [
        ("[x](../../a.md)", {"a.md": "[b](d/b.md)", "d/b.md": "[a](../a.md)"}, ["a.md", "d/b.md"]),
        ("[x](../../README.md)", {"README.md": "[b](b.md)", "b.md": ""}, ["README.md"]),
        ("../../d/*.md", {"d/a.md": "", "d/b.md": "", "e.md": ""}, ["d/a.md", "d/b.md"]),
        ("[x](../../a%20b.md)", {"a b.md": ""}, ["a b.md"]),
        ("../../l.md", {"l.md": Link("d/a.md"), "d/a.md": ""}, ["l.md"]),
        ("../../s/a.py", {"s/a.py": "import b", "s/b.py": ""}, ["s/a.py", "s/b.py"]),
        ("../../a.py", {"a.py": "import b", "b.py": "", "c.py": ""}, ["a.py", "b.py"]),
        ("../../examples/x", {"examples/x/SKILL.md": skill_md("x")}, ["examples/x/SKILL.copy.md"]),
        (
            "../../z/z/b/x.md",
            skills("b") | {"z/z/b/SKILL.md": skill_md("b"), "z/z/b/x.md": ""},
            ["z/z/b/x.md"],
        ),
        ("cd $CLAUDE_PLUGIN_ROOT; s/a.sh", {"s/a.sh": "", "s/b": "", "t/c": ""}, ["s/a.sh", "s/b"]),
        ("Use `${CLAUDE_PLUGIN_ROOT}` in README.md", {"README.md": ""}, []),
        ("../ ../../ ../../../r/a.md ../../%2e%2e/r/a.md $CLAUDE_PLUGIN_ROOT/../r/a.md", {"a.md": ""}, []),
        ("../../out/r/a.md ../../abs", {"out": Link(".."), "abs": Link("/"), "a.md": ""}, []),
    ],
)
def test_what_is_copied(offer_a, body, files, copies):
    offer = offer_a(body, files)
    assert sorted(offer.needs.copies) == [f"_needs/{path}" for path in copies]
    assert bool(offer.needs.rewrites) == bool(copies)


def test_a_pattern_for_copied_skills_ends_in_their_new_name(offer_a):
    offer = offer_a("../../examples/x-<n>/SKILL.md", {"examples/x-1/SKILL.md": skill_md("x")})
    assert text(offer).endswith("\n_needs/examples/x-<n>/SKILL.copy.md")
    assert "_needs/examples/x-1/SKILL.copy.md" in offer.files


def test_a_copy_leads_back_to_skills_and_can_be_rebuilt(offer_a):
    original = "[a](skills/a/SKILL.md) [b](skills/2/SKILL.md)"
    offer = offer_a("../../x.md", {"x.md": original, "skills/2/SKILL.md": skill_md("b")})
    assert text(offer, "_needs/x.md") == "[a](../SKILL.md) [b](../../b/SKILL.md)"
    assert rewrite(original.encode(), offer.needs.rewrites["_needs/x.md"]).decode() == text(
        offer, "_needs/x.md"
    )
    assert offer.needs.skills == {"skills/2": "b"}


@pytest.mark.parametrize(
    ("path", "companions", "lacking"),
    [
        ('parents[2] / "_shared"', ["_shared", "lib"], {}),
        ('parents[2] / "_shared" / "x.py"', ["_shared"], {}),
        ('parents[2] / "_shared" / "y.py"', ["_shared", "lib"], {}),
        ('parents[2] / "lib" / "made-later.log"', ["lib"], {}),
        ('parents[2] / ".hidden"', [], {"skills/.hidden": Reason.NOT_BESIDE}),
        ('parents[3] / "tools"', [], {"tools": Reason.NOT_BESIDE}),
        ('parents[2] / "2" / "x.py"', [], {"skills/2": Reason.RENAMED}),
        ('parents[2] / "nothing"', [], {}),
    ],
)
def test_what_a_script_names(offer_a, path, companions, lacking):
    files = {f"{folder}/x.py": "" for folder in ("skills/lib", "skills/.hidden", "tools")}
    files |= {"skills/_shared/x.js": "require('../lib/x')", "skills/2/SKILL.md": skill_md("b")}
    files |= {"skills/_shared/x.py": "", "skills/_shared/y.py": "run('./x.js')"}
    offer = offer_a("", files | {"skills/a/scripts/run.py": f"Path(__file__).{path}"})
    assert (sorted(offer.needs.companions.values()), lacks(offer)) == (companions, lacking)
    assert not offer.rewritten


@pytest.mark.parametrize(
    ("files", "options", "reason"),
    [
        ({"d/a": ""}, {"verbatim": True}, Reason.VERBATIM),
        ({f"d/{n}": "" for n in range(6)}, {}, Reason.TOO_LARGE),
        ({"d/a": "x" * 101}, {}, Reason.TOO_LARGE),
        ({"d/.syncd.json": "{}"}, {}, Reason.UNSAFE),
        ({"d": Link("/")}, {}, Reason.NOT_A_FILE),
    ],
)
def test_a_need_that_cannot_come_is_lacking(offer_a, monkeypatch, files, options, reason):
    monkeypatch.setattr(closure, "MOST_FILES", 5)
    monkeypatch.setattr(gathering, "MOST_BYTES", 100)
    offer = offer_a("[d](../../d)", files, **options)
    assert (lacks(offer), list(offer.files), offer.rewritten) == ({"d": reason}, ["SKILL.md"], {})


def test_a_folders_name_never_enters_a_command_as_code(make_repo):
    files = {"$(id)/skills/a/SKILL.md": skill_md("a", "${CLAUDE_PLUGIN_ROOT}/go.sh"), "$(id)/go.sh": GO}
    [offer] = with_needs(*examined(make_repo("r", files)), Others(), list, Selection())
    assert (lacks(offer), offer.rewritten) == ({"$(id)/go.sh": Reason.UNSAFE}, {})


def test_a_long_chain_ends(offer_a):
    offer = offer_a("../../0.md", {f"{n}.md": f"[next]({n + 1}.md)" for n in range(50)})
    assert lacks(offer) == {f"{gathering.MOST_ROUNDS}.md": Reason.TOO_LARGE}


def test_needs_that_multiply_meet_the_sources_limit(make_repo, monkeypatch):
    monkeypatch.setattr(layout, "MOST_LOOKS", 200)
    web = " ".join(f"[x]({n}.md)" for n in range(10))
    files = skills(*"abcdef", body="../../0.md") | {f"{n}.md": web for n in range(10)}
    offers = with_needs(*examined(make_repo("r", files)), Others(), list, Selection())
    assert {reason for offer in offers for reason in lacks(offer).values()} == {Reason.TOO_LARGE}


def test_without_needs_git_is_asked_nothing(make_repo, monkeypatch):
    tree, offers = examined(make_repo("r", skills("a", "b", body="import x from '../utils'\n")))
    monkeypatch.delattr(runner, "run")
    monkeypatch.delattr(runner, "started")
    assert with_needs(tree, offers, Others(), list, Selection()) == offers


def test_a_skill_named_as_a_command_is_only_reported(offer_a):
    offer = offer_a("Run /b, /a or /clear.", skills("b"))
    assert (offer.needs.called, offer.needs.skills) == (("b",), {})
