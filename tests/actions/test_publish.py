"""An edit or a new skill, sent to a new branch and followed once it is merged."""

import shutil
from pathlib import Path

import pytest

import syncd
from syncd.actions.publish.forge import pull_request_url
from syncd.config.address import parse_address
from tests.daemon.running import Daemon
from tests.faults.driver import run
from tests.support.home import Home, eventually, write
from tests.support.repo import Link, Script, skill_md, skills, write_files
from tests.support.servers import http_host

BODY = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def team(home, make_repo):
    repo = make_repo("team", skills("review", body=BODY) | {"README.md": "Never fetched.\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    home.configure(repo.table())
    run(home, "sync")
    return repo


def edit(home, name, old="one\n", new="MINE\n", path="SKILL.md"):
    write(home.store / name / path, home.read(name, path).replace(old, new))


def publish(home, *arguments):
    return run(home, "publish", *arguments).json["branch"]


def changed(repo, branch):
    return repo.git("diff", "--name-only", f"{branch}~", branch).split()


def merge_and_sync(home, repo, branch):
    repo.git("merge", "--quiet", "--no-edit", branch)
    run(home, "sync")
    return {row["name"]: row["state"] for row in run(home, "list").json["skills"]}


def test_a_teammates_daemon_delivers_a_merged_edit(home, team, tmp_path):
    mate = Home(tmp_path, "mate")
    mate.add_agents(".claude")
    mate.configure(f'interval = "1s"\nnotify = false\n{team.table()}')
    # The daemon restarts when its code changes, so it runs from a copy.
    shutil.copytree(Path(syncd.__file__).parent, tmp_path / "installed/syncd")
    daemon, delivered = (
        Daemon(mate, {"PYTHONPATH": str(tmp_path / "installed")}),
        mate.claude / "review/SKILL.md",
    )
    try:
        eventually(delivered.exists)
        edit(home, "review")
        main = team.head
        said = home.run("publish", "review", "-m", "Say it better").stdout
        branch = team.git("branch", "--list", "syncd/*")
        assert branch in said and team.head == main and "MINE" not in delivered.read_text()
        assert (
            team.git("log", "-1", "--format=%an %ce %s", branch) == "Test test@example.invalid Say it better"
        )
        assert merge_and_sync(home, team, branch) == {"review": "current"}
        eventually(lambda: "MINE" in delivered.read_text())
    finally:
        daemon.stop()


def test_only_the_edit_is_sent_on_top_of_newer_commits(home, team):
    edit(home, "review")
    litter = {"__pycache__/x.pyc": "x", ".DS_Store": "x", ".env": "secret", "copy/.syncd.json": "{}"}
    write_files(home.store / "review", litter | {"run": Script("true\n"), ".gitignore": ".env\n"})
    team.commit(skills("review", body=BODY.replace("five", "5")) | {"skills/review/new.md": "new"})
    shutil.rmtree(home.cache)

    assert publish(home, "review", "--dry-run") and not team.git("branch", "--list", "syncd/*")
    branch = publish(home, "review")
    assert changed(team, branch) == [f"skills/review/{name}" for name in (".gitignore", "SKILL.md", "run")]
    assert team.git("rev-parse", f"{branch}~") == team.head
    assert team.git("show", f"{branch}:skills/review/SKILL.md").endswith("MINE\ntwo\nthree\nfour\n5")
    assert team.git("ls-tree", branch, "skills/review/run").startswith("100755")
    team.git("fsck", "--strict")

    first = team.git("rev-parse", branch)
    assert publish(home, "review") == branch
    edit(home, "review", "two\n", "2\n")
    assert publish(home, "review") != branch and team.git("rev-parse", branch) == first


def test_adaptations_and_renames_stay_at_home(home, team):
    original = f"---\nname: review\ndescription: Use: always\ndisable-model-invocation: true\n---\n{BODY}"
    team.commit({"skills/review/SKILL.md": original})
    home.configure(team.table(more='rename = { review = "ours" }'))
    run(home, "sync")
    edit(home, "ours")
    edit(home, "ours", "policy:", "interface:\n  display_name: R\npolicy:", "agents/openai.yaml")
    branch = publish(home, "ours")
    assert team.git("show", f"{branch}:skills/review/SKILL.md") == original.replace("one\n", "MINE\n").strip()
    assert team.git("show", f"{branch}:skills/review/agents/openai.yaml") == "interface:\n  display_name: R"
    assert merge_and_sync(home, team, branch) == {"ours": "current"}


def test_an_edit_of_linked_content_goes_to_the_links_target(home, team):
    links = {"skills/review/a.md": Link("../../shared/a.md"), "skills/review/lib": Link("../../lib")}
    team.commit(links | {"shared/a.md": BODY, "lib/b.md": BODY})
    run(home, "sync")
    write_files(home.store / "review", {"a.md": "A\n", "lib/b.md": "B\n", "lib/c.md": "C\n"})
    branch = publish(home, "review")
    assert changed(team, branch) == ["lib/b.md", "lib/c.md", "shared/a.md"]
    assert merge_and_sync(home, team, branch) == {"review": "current"}


@pytest.mark.parametrize("more", ["", 'include = ["review"]'])
def test_a_new_skill_is_current_once_merged(home, team, more):
    home.configure(team.table(more=more))
    write(home.store / "notes/SKILL.md", f"---\nallowed-tools: Bash\n---\n{BODY}")
    assert run(home, "publish", "notes", status=(2,)).codes == ["no-target"]
    branch = publish(home, "notes", "--to", "team")
    assert changed(team, branch) == ["skills/notes/SKILL.md"]
    assert run(home, "sync").codes == [] and not (home.store / "notes/.syncd.json").exists()
    assert merge_and_sync(home, team, branch) == {"notes": "current", "review": "current"}


def test_a_new_skill_that_was_changed_in_review_keeps_what_was_sent(home, team):
    write(home.store / "notes/SKILL.md", skill_md("notes", "Mine.\n"))
    publish(home, "notes", "--to", "team")
    team.commit(skills("notes", body="Theirs.\n"))
    assert run(home, "sync").codes == ["trashed"] and "Theirs." in home.read("notes")
    run(home, "restore", "notes")
    assert "Mine." in home.read("notes")


def test_the_followed_branch_is_the_base_even_when_pinned(home, team):
    pinned = team.head
    team.git("switch", "--quiet", "--create", "stable")
    stable = team.commit({"other.md": "x"})
    team.git("switch", "--quiet", "main")
    home.configure(team.table(more=f'ref = "stable"\npin = "{pinned}"'))
    run(home, "sync")
    edit(home, "review")
    assert team.git("rev-parse", f"{publish(home, 'review')}~", "stable").split() == [stable, stable]


def test_refusals_push_nothing(home, team):
    assert run(home, "publish", "review").json["files"] == []
    write(home.store / "mine/SKILL.md", skill_md("review"))
    assert run(home, "publish", "mine", "--to", "team", status=(2,)).codes == ["name-taken"]
    edit(home, "review")
    write_files(team.path, {".git/hooks/pre-receive": Script("#!/bin/sh\nexit 1\n")})
    assert run(home, "publish", "review", status=(1,)).codes == ["push"]
    team.commit(skills("review", body=BODY.replace("one", "theirs")))
    assert run(home, "publish", "review", status=(1,)).codes == ["conflict"]
    assert not team.git("branch", "--list", "syncd/*")
    write(home.path / ".gitconfig", "")
    assert run(home, "publish", "review", status=(2,)).codes == ["no-identity"]


def test_credentials_push_and_are_not_shown(home, team):
    team.git("config", "http.receivepack", "true")
    with http_host(team.path.parent, login="me:hunter2") as host:
        home.configure(f'[sources.team]\nurl = "{host.url.replace("//", "//me:hunter2@")}/team"\n')
        home.run("sync")
        edit(home, "review")
        assert "hunter2" not in home.run("publish", "review").text
    assert changed(team, team.git("branch", "--list", "syncd/*")) == ["skills/review/SKILL.md"]


@pytest.mark.parametrize(
    ("url", "base", "page"),
    [
        ("https://me:token@github.com/acme/s.git", "", "https://github.com/acme/s/pull/new/syncd/x"),
        ("git@github.com:acme/s.git", "v#1", "https://github.com/acme/s/compare/v%231...syncd/x?expand=1"),
        (
            "ssh://me@gitlab.example.com:2222/a/b/s.git",
            "",
            "https://gitlab.example.com/a/b/s/-/merge_requests/new?merge_request%5Bsource_branch%5D=syncd/x",
        ),
        ("https://git.example.com/s.git", "", None),
        ("file:///srv/github/s.git", "", None),
    ],
)
def test_where_to_open_the_pull_request(url, base, page):
    assert pull_request_url(parse_address(url), "syncd/x", base) == page


def test_what_git_would_not_add_stays_private(home, team):
    team.commit({".gitignore": "*.key\n/skills/*/out/\n"})
    private = {
        "a.key": "x",
        "out/report.md": "x",
        ".env": "x",
        ".SKILL.md.swp": "x",
        "SKILL.md~": "x",
        "b.log": "x",
    }
    write_files(home.store / "review", private | {".gitignore": "*.log\n", "notes.md": "For all."})
    assert publish(home, "review", "--branch", "mine/notes") == "mine/notes"
    assert changed(team, "mine/notes") == ["skills/review/.gitignore", "skills/review/notes.md"]
    home.run("publish", "review", "--branch", "main", status=2)


def test_a_teammates_skill_of_the_same_name_does_not_replace_a_published_one(home, team):
    write(home.store / "notes/SKILL.md", skill_md("notes", BODY))
    publish(home, "notes", "--to", "team")
    team.commit(skills("notes", body="Something else.\n"))
    run(home, "sync")
    assert (home.read("notes"), home.states()["notes"]) == (skill_md("notes", BODY), "local")
