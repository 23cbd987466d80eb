"""Folders that came from a repository, taken over with only their real differences as edits."""

import hashlib
import json
import shutil

import pytest

from tests.faults.driver import run
from tests.support.home import write
from tests.support.parts import subagents
from tests.support.repo import Link, Repo, Script, skill_md, skills, write_files

BODY = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n"
HOOKS = "hooks:\n  Stop: [{hooks: [{type: command, command: date}]}]\n"


@pytest.fixture
def team(make_repo):
    repo = make_repo("team", skills("pdf", "review", "unwanted", body=BODY))
    repo.git("config", "uploadpack.allowFilter", "true")
    return repo


def install(home, repo, name, **fields):
    """As the `skills` installer does: links become files, and metadata.json is left out."""
    source = repo.path / "skills" / name
    shutil.copytree(source, home.store / name, ignore=shutil.ignore_patterns("metadata.json"))
    write_files(home.claude, {name: Link(f"../../.agents/skills/{name}")})
    files = sorted((path for path in source.iterdir() if not path.is_symlink()), key=lambda p: p.name.lower())
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files)).hexdigest()
    path = home.path / ".agents/.skill-lock.json"
    lock = json.loads(path.read_text()) if path.exists() else {"version": 3, "skills": {}}
    entry = {"sourceType": "git", "sourceUrl": repo.url, "skillPath": f"skills/{name}/SKILL.md"}
    lock["skills"][name] = entry | {"skillFolderHash": digest} | fields
    write(path, json.dumps(lock))


def edit(home, name, old, new):
    write(home.store / name / "SKILL.md", home.read(name).replace(old, new))


def states(home):
    return {row["name"]: row["state"] for row in reversed(run(home, "list", status=None).json["skills"])}


def test_a_stale_home_is_updated_and_keeps_its_edits(home, team, make_repo):
    extras = {"skills/pdf/shared.md": Link("../../shared.md"), "skills/pdf/run": Script("true\n")}
    team.commit(extras | {"shared.md": "old\n", "skills/review/metadata.json": "{}"})
    other = make_repo("other", skills("deploy"))
    for repo, name in ((team, "pdf"), (team, "review"), (other, "deploy")):
        install(home, repo, name)
    edit(home, "review", "one\n", "MINE\n")
    team.commit(skills("pdf", "review", body=BODY.replace("seven", "7")) | {"shared.md": "new\n"})

    planned = [change["action"] for change in run(home, "adopt", "--dry-run").json["changes"]]
    assert sorted(planned) == ["adopt", "adopt", "adopt", "merge", "update"]
    assert not home.config.exists() and not (home.store / "pdf/.syncd.json").exists()
    home.run("adopt")
    assert states(home) == {"pdf": "current", "review": "edited", "deploy": "current"}
    assert (home.read("pdf", "shared.md"), home.read("review", "metadata.json")) == ("new\n", "{}")

    team.commit(skills("review", body=BODY.replace("seven", "7").replace("four", "4")))
    run(home, "sync")
    assert home.read("review").endswith("MINE\ntwo\nthree\n4\nfive\nsix\n7\n")


@pytest.mark.parametrize("header", ["", HOOKS])
def test_a_subagent_that_an_adopted_skill_needs_comes_too_unless_it_has_a_power(home, team, header):
    forked = {"skills/pdf/SKILL.md": skill_md("pdf", BODY, "context: fork\nagent: reader\n")}
    team.commit(forked | subagents("reader", header=header) | {".claude-plugin/plugin.json": "{}"})
    install(home, team, "pdf")
    planned, made = (run(home, "adopt", *more, status=(0, 3)).json["changes"] for more in (["--dry-run"], []))
    assert planned == made
    assert (home.path / ".claude/agents/reader.md").exists() == (not header)
    assert not run(home, "sync", status=(3,) if header else (0,)).json["changes"]


@pytest.mark.parametrize("kind", ["sha256", "tree"])
def test_the_hash_tells_an_edit_from_an_older_version(home, team, kind):
    team.commit(skills("pdf", body=BODY.replace("one", "1")))
    tree = {"skillFolderHash": team.git("rev-parse", "HEAD:skills/pdf")}
    install(home, team, "pdf", **(tree if kind == "tree" else {}))
    edit(home, "pdf", "1\n", "one\n")
    team.commit(skills("pdf", body=BODY.replace("one", "1").replace("seven", "7")))
    run(home, "adopt")
    assert home.read("pdf").endswith(BODY.replace("seven", "7"))


def test_without_a_matching_hash_the_closest_version_is_the_base(home, team):
    install(home, team, "pdf", skillFolderHash="")
    edit(home, "pdf", "one\n", "MINE\n")
    team.git("mv", "skills/pdf", "pdf")
    team.commit({"pdf/SKILL.md": skill_md("pdf", BODY.replace("seven", "7"))})
    run(home, "adopt")
    assert home.read("pdf").endswith(BODY.replace("one", "MINE").replace("seven", "7"))


def test_restore_undoes_the_takeover_and_its_subscription(home, team):
    install(home, team, "pdf")
    install(home, team, "review")
    edit(home, "review", "one\n", "MINE\n")
    before = home.read("review")
    team.commit(skills("review", body=BODY.replace("seven", "7")))
    run(home, "adopt")
    assert run(home, "restore", "review").codes == []
    assert (home.read("review"), states(home)) == (before, {"pdf": "current", "review": "local"})
    run(home, "restore", "pdf")
    assert states(home) == {"pdf": "local", "review": "local"} and "team" not in home.config.read_text()


def test_what_cannot_be_followed_stays_and_stops_nothing_else(home, team, make_repo):
    gone = make_repo("gone", skills("deploy", "web"))
    for repo, name in ((gone, "deploy"), (team, "pdf"), (team, "review")):
        install(home, repo, name)
    install(home, gone, "web", sourceType="well-known")
    shutil.rmtree(gone.path)
    team.commit({"skills/review": None})
    run(home, "adopt", status=(1,))
    assert states(home) == {"deploy": "local", "web": "local", "review": "local", "pdf": "current"}
    assert home.config.read_text() == f'[sources.team]\nurl = "{team.url}"\ninclude = ["pdf"]\n'


def test_an_own_source_is_extended_and_a_managed_one_is_not(home, team):
    managed = team.table(more='include = ["unwanted"]')
    write(home.managed_config, managed)
    install(home, team, "pdf")
    run(home, "adopt")
    install(home, team, "review")
    run(home, "adopt")
    assert home.managed_config.read_text() == managed
    assert home.config.read_text().count("[sources.") == 1
    assert (states(home)["pdf"], states(home)["review"]) == ("current", "current")


def test_a_power_gained_since_the_install_is_held(home, team):
    team.commit({"skills/review/SKILL.md": skill_md("review", BODY, HOOKS)})
    install(home, team, "pdf")
    install(home, team, "review")
    team.commit({f"skills/{name}/SKILL.md": skill_md(name, "New.\n", HOOKS) for name in ("pdf", "review")})
    run(home, "adopt", status=(3,))
    assert states(home) == {"pdf": "held", "review": "current"}
    assert "hooks" not in home.read("pdf")


def test_a_lookalike_folder_lets_no_power_in(home, team):
    home.configure(team.table())
    run(home, "sync")
    team.commit(skills("new") | {"skills/new/.claude-plugin/plugin.json": "{}"})
    write(home.store / "new/SKILL.md", skill_md("new"))
    run(home, "sync")
    run(home, "adopt", "new", status=(3,))
    assert states(home)["new"] == "held" and not (home.store / "new/.claude-plugin").exists()


def test_a_shadowing_folder_is_taken_over_only_by_name(home, team):
    write(home.store / "pdf/SKILL.md", skill_md("pdf", BODY + "mine\n"))
    home.configure(team.table())
    run(home, "sync")
    assert run(home, "adopt").codes == ["shadowed"]
    run(home, "adopt", "pdf")
    assert states(home)["pdf"] == "edited" and home.read("pdf").endswith("mine\n")


def test_a_damaged_receipt_is_replaced_and_adapting_is_no_edit(home, team):
    team.commit({"skills/pdf/SKILL.md": BODY})
    home.configure(team.table())
    run(home, "sync")
    write(home.store / "pdf/.syncd.json", "{")
    team.commit({"skills/pdf/SKILL.md": BODY + "eight\n"})
    run(home, "adopt", "pdf")
    assert states(home)["pdf"] == "current" and home.read("pdf").endswith("eight\n")


def test_a_local_folder_is_linked_unless_the_copy_was_edited(home, team):
    shutil.rmtree(team.path / ".git")
    for name in ("pdf", "review"):
        install(home, team, name, sourceType="local", sourceUrl=str(team.path), skillPath=None)
    edit(home, "review", "one\n", "MINE\n")
    write_files(team.path, skills("pdf", body="Newer.\n"))
    assert run(home, "adopt").codes == ["not-adopted", "subscribed"]
    assert "Newer." in home.read("pdf") and "MINE" in home.read("review")


def test_a_damaged_lock_is_reported(home):
    write(home.path / ".local/state/skills/.skill-lock.json", '{"skills": [')
    assert run(home, "adopt").codes == ["bad-lock"]


def test_a_skill_leaves_the_installers_locks_and_returns_to_them(home, team):
    install(home, team, "pdf", installedAt="then")
    install(home, team, "review")
    locks = [home.path / ".agents/.skill-lock.json", home.path / ".local/state/skills/.skill-lock.json"]
    before = json.loads(locks[0].read_text()) | {"dismissed": {"prompt": True}}
    for lock in locks:
        write(lock, json.dumps(before))

    def contents():
        return [json.loads(lock.read_text()) for lock in locks]

    run(home, "adopt", "--dry-run")
    assert contents() == [before] * 2
    run(home, "adopt", "pdf")
    assert contents() == [before | {"skills": {"review": before["skills"]["review"]}}] * 2
    run(home, "restore", "pdf")
    assert contents() == [before] * 2

    run(home, "adopt")
    write(locks[0], json.dumps(before))  # As a run that was killed leaves it.
    run(home, "adopt")
    assert contents() == [before | {"skills": {}}] * 2


AS_AUTHORED = f"""---
name: pdf
# Keep this short.
description: >-
  Reads PDFs,
  and fills forms.
license: "MIT"
allowed-tools: [Read]
metadata:
  version: 1.0
  updated: 2026-01-02
---

{BODY}"""
AS_GH_WRITES = f"""---
allowed-tools:
    - Read
description: Reads PDFs, and fills forms.
license: MIT
metadata:
    github-path: skills/pdf
    github-ref: refs/tags/v1
    github-repo: https://example.invalid/acme/team
    github-tree-sha: 0123abc
    updated: 2026-01-02T00:00:00Z
    version: 1
name: pdf
---
{BODY}"""


def gh_install(home, repo, path="skills/pdf", **fields):
    repo.commit({"skills/pdf": None, f"{path}/SKILL.md": AS_AUTHORED, f"{path}/run": Script("true\n")})
    repo.git("tag", "v1")
    write_files(home.claude / "pdf", {"SKILL.md": AS_GH_WRITES, "run": "true\n"})
    entry = {"sourceType": "github", "sourceUrl": repo.url, "skillPath": f"{path}/SKILL.md"}
    entry |= {"skillFolderHash": repo.git("rev-parse", f"HEAD:{path}")} | fields
    lock = {"version": 3, "skills": {path.removeprefix("skills/"): entry}}
    write(home.path / ".agents/.skill-lock.json", json.dumps(lock))
    repo.commit({f"{path}/SKILL.md": AS_AUTHORED.replace("seven", "7").replace("PDFs", "files")})


@pytest.mark.parametrize("subscribed", [False, True])
def test_a_pinned_gh_install_stays_pinned_and_is_no_edit(home, team, subscribed):
    gh_install(home, team, pinnedRef="v1")
    if subscribed:
        home.configure(team.table())
    run(home, "adopt", *["pdf", "--keep", "claude"] * subscribed)
    run(home, "sync")
    assert (home.read("pdf"), states(home)["pdf"]) == (AS_AUTHORED, "current")
    assert 'pin = "v1"' in home.config.read_text()
    run(home, "restore", "pdf")
    assert (home.claude / "pdf/SKILL.md").read_text() == AS_GH_WRITES


@pytest.mark.parametrize("path", ["skills/pdf", "skills/acme/pdf"])
def test_edits_of_a_gh_install_merge_with_upstreams(home, team, path):
    gh_install(home, team, path)
    write(home.claude / "pdf/SKILL.md", AS_GH_WRITES.replace("one\n", "MINE\n").replace("MIT", "ISC"))
    run(home, "adopt")
    mine = AS_AUTHORED.replace("one\n", "MINE\n").replace('"MIT"', "ISC")
    assert home.read("pdf") == mine.replace("seven", "7").replace("PDFs", "files")


def test_a_pin_holds_back_no_other_skill_of_that_repository(home, team):
    gh_install(home, team, pinnedRef="v1")
    run(home, "adopt")
    install(home, team, "review")
    team.commit(skills("review", body="Newer.\n"))
    run(home, "adopt")
    assert "Newer." in home.read("review") and home.read("pdf") == AS_AUTHORED


def test_a_sha256_repository_is_adopted_from_and_published_to(home, tmp_path):
    repo = Repo(tmp_path / "modern", object_format="sha256")
    repo.commit(skills("pdf", body=BODY) | {"skills/pdf/old.md": "old\n"})
    install(home, repo, "pdf")
    edit(home, "pdf", "one\n", "MINE\n")
    repo.commit(skills("pdf", body=BODY.replace("seven", "7")))
    run(home, "adopt")
    assert home.read("pdf").endswith(BODY.replace("one", "MINE").replace("seven", "7"))
    (home.store / "pdf/old.md").unlink()
    branch = run(home, "publish", "pdf").json["branch"]
    assert repo.git("diff", "--name-status", "main", branch) == "M\tskills/pdf/SKILL.md\nD\tskills/pdf/old.md"


def test_a_skill_at_a_repositorys_root_finds_its_older_version(home, make_repo):
    repo = make_repo("single", {"SKILL.md": skill_md("single", BODY)})
    write(home.store / "single/SKILL.md", skill_md("single", BODY.replace("one", "MINE")))
    repo.commit({"SKILL.md": skill_md("single", BODY.replace("seven", "7"))})
    home.run("subscribe", repo.url)
    run(home, "adopt", "single")
    assert home.read("single").endswith(BODY.replace("one", "MINE").replace("seven", "7"))


def test_a_source_that_offers_the_skill_already_takes_it_over(home, team):
    install(home, team, "pdf")
    edit(home, "pdf", "one\n", "MINE\n")
    home.configure(team.table())
    run(home, "sync")
    run(home, "adopt")
    assert states(home)["pdf"] == "edited"
    assert home.config.read_text() == team.table()


def test_a_lock_entry_with_a_bad_address_stops_no_other(home, team):
    install(home, team, "pdf", sourceUrl=f"{home.path}/gone")
    install(home, team, "review")
    assert "pdf stays your own: There is no folder" in home.run("adopt", status=1).stderr
    assert states(home) == {"pdf": "local", "review": "current"}


def test_a_skill_of_a_managed_source_that_was_never_fetched_gets_no_second_source(home, team):
    install(home, team, "pdf")
    write(home.managed_config, team.table())
    planned, made = (run(home, "adopt", *more).json["changes"] for more in (["--dry-run"], []))
    assert planned == made and not home.config.exists()
