"""An edit or a new skill, sent to a new branch and followed once it is merged."""

import os
import shutil
from pathlib import Path

import pytest

import syncd
from syncd.actions.publish.run import pull_request_url
from syncd.actions.publish.sharing import mentioned
from syncd.config.address import parse_address
from tests.daemon.running import Daemon
from tests.faults.driver import run
from tests.support.home import Home, eventually, write
from tests.support.repo import Link, Script, skill_md, skills, write_files
from tests.support.servers import http_host

KEY = "ghp_" + "q7Zr2LmX9vB4nK8sT1wY6cH3jD5fG0pAeU2i"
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


def test_the_commit_is_signed_if_asked_and_ignores_a_git_hooks_variables(home, team, make_repo, tmp_path):
    signer = tmp_path / "signer"
    write(signer, "#!/bin/sh\ncat >/dev/null\necho SIGNATURE\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n")
    signer.chmod(0o755)
    hooked = make_repo("hooked", {"file": "x"})
    before = hooked.git("count-objects", "-v")
    env = {
        "GIT_DIR": f"{hooked.path}/.git",
        "GIT_OBJECT_DIRECTORY": f"{hooked.path}/.git/objects",
        "GIT_CONFIG_PARAMETERS": f"'commit.gpgSign=yes' 'gpg.program={signer}'",
    }
    edit(home, "review")
    branch = home.json("publish", "review", env=env)["branch"]
    assert "gpgsig SIGNATURE" in team.git("cat-file", "commit", branch)
    assert hooked.git("count-objects", "-v") == before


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
    write_files(home.store / "review", litter | {"run": Script("true\n")})
    edit(home, "review", "MINE\n", "MINE\n./run\n")
    team.commit(skills("review", body=BODY.replace("five", "5")) | {"skills/review/new.md": "new"})
    shutil.rmtree(home.cache)

    assert publish(home, "review", "--dry-run") and not team.git("branch", "--list", "syncd/*")
    branch = publish(home, "review")
    assert changed(team, branch) == [f"skills/review/{name}" for name in ("SKILL.md", "run")]
    assert team.git("rev-parse", f"{branch}~") == team.head
    assert team.git("show", f"{branch}:skills/review/SKILL.md").endswith("MINE\n./run\ntwo\nthree\nfour\n5")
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
    write_files(home.store / "review", {"a.md": "See lib/c.md\n", "lib/b.md": "B\n", "lib/c.md": "C\n"})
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
    team.commit({".gitignore": "*.out\n/skills/*/out/\n"})
    private = {
        "a.out": "x",
        "out/report.md": "x",
        ".env": "x",
        ".SKILL.md.swp": "x",
        "SKILL.md~": "x",
        "b.log": "x",
        "c.tmp": "x",
    }
    write(home.path / ".config/git/ignore", "*.tmp\n")
    write_files(home.store / "review", private | {".gitignore": "*.log\n", "notes.md": "For all."})
    edit(home, "review", new=" ".join([*private, "notes.md\n"]))
    assert publish(home, "review", "--branch", "mine/notes") == "mine/notes"
    assert changed(team, "mine/notes") == ["skills/review/SKILL.md", "skills/review/notes.md"]
    home.run("publish", "review", "--branch", "main", status=2)


def test_a_teammates_skill_of_the_same_name_does_not_replace_a_published_one(home, team):
    write(home.store / "notes/SKILL.md", skill_md("notes", BODY))
    publish(home, "notes", "--to", "team")
    team.commit(skills("notes", body="Something else.\n"))
    run(home, "sync")
    assert (home.read("notes"), home.states()["notes"]) == (skill_md("notes", BODY), "local")


def sent(home, team, *arguments):
    """The files of the skill that reached the repository, and why the others did not."""
    result = run(home, "publish", *arguments).json
    files = changed(team, result["branch"]) if result["files"] else []
    return [path.split("/", 2)[2] for path in files], result["left_out"]


@pytest.mark.parametrize("name", ["review", "new"])
def test_private_files_stay_even_when_the_text_names_them(home, team, name):
    folder = home.store / name
    private = {"id_rsa": "x", "credentials.json": "{}", "mine.txt": "x", "shut/a.txt": "x", "c.ini": KEY}
    write_files(folder, private | {"a.md": "x", "SKILL.md": skill_md(name, " ".join([*private, "a.md"]))})
    (folder / "mine.txt").chmod(0o600)
    (folder / "shut").chmod(0o700)
    reasons = dict(zip(private, ["private-name"] * 2 + ["private-mode"] * 2 + ["key"], strict=True))
    umask = os.umask(0o022)
    try:
        assert sent(home, team, name, "--to", "team") == (["SKILL.md", "a.md"], reasons)
        said = home.run("publish", name, "--to", "team", "--dry-run").text
    finally:
        os.umask(umask)
    assert all(path in said for path in private) and "--add" in said and KEY not in said


def test_a_umask_that_closes_every_file_makes_none_private(home, team):
    umask = os.umask(0o077)
    try:
        write(home.store / "review/docs/a.md", "x")
        edit(home, "review", new="See docs/a.md.\n")
        assert sent(home, team, "review") == (["SKILL.md", "docs/a.md"], {})
    finally:
        os.umask(umask)


def test_a_changed_line_with_a_key_stays_and_the_other_changes_go(home, team):
    team.commit({"skills/review/config.json": '{"token": ""}\n'})
    run(home, "sync")
    write(home.store / "review/config.json", f'{{"token": "{KEY}"}}\n')
    assert sent(home, team, "review") == ([], {"config.json": "key"})
    edit(home, "review")
    edit(home, "review", "four\n", f"Log in with {KEY}.\n")
    assert sent(home, team, "review") == (["SKILL.md"], {"SKILL.md": "key-lines", "config.json": "key"})
    text = team.git("show", f"{publish(home, 'review')}:skills/review/SKILL.md")
    assert text == skill_md("review", BODY.replace("one", "MINE")).strip()

    write(home.store / "new/SKILL.md", skill_md("new", KEY))
    assert run(home, "publish", "new", "--to", "team", status=(2,)).codes == ["private"]
    assert KEY not in team.git("log", "--all", "--patch")


def test_an_edit_sends_only_the_new_files_that_it_leads_to(home, team):
    team.commit(skills("review", body="Apend to history.md.\n"))
    run(home, "sync")
    edit(home, "review", "Apend to history.md.", "Append to history.md. Run scripts/go.py, and fill out/.")
    used = {
        "scripts/go.py": "from lib import util\n",
        "scripts/lib/__init__.py": "",
        "scripts/lib/util.py": "",
    }
    state = {"history.md": "Mine.", "out/report.md": "Mine.", "run.log": "Mine."}
    write_files(home.store / "review", used | state)
    assert sent(home, team, "review") == (["SKILL.md", *used], dict.fromkeys(state, "not-named"))


def test_add_sends_a_file_anyway_and_a_folder_less_what_is_private(home, team):
    files = {".gitignore": "*.log\n", "a.log": "x", "test.pem": KEY, "docs/a.md": "x", "docs/.env": "x"}
    write_files(home.store / "review", files)
    add = ["--add", "a.log", "--add", home.claude / "review/test.pem", "--add", "docs/"]
    left_out = {".gitignore": "not-named", "docs/.env": "private-name"}
    assert sent(home, team, "review", *add) == (["a.log", "docs/a.md", "test.pem"], left_out)
    for path in ("missing.md", ".syncd.json", home.config):
        assert run(home, "publish", "review", "--add", path, status=(2,)).codes == ["no-such-file"]


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("SKILL.md", "Run ${CLAUDE_SKILL_DIR}/lib/a.py or $DIR/lib/b.ts.", ["lib/a.py", "lib/b.ts"]),
        (
            "SKILL.md",
            "See ~/.claude/skills/x/docs/n.md, [this](docs/my%20notes.md#top)",
            ["docs/my notes.md", "docs/n.md"],
        ),
        ("SKILL.md", "First run it, then read other/n.md and data.py in docs/.", []),
        ("SKILL.md", "Use `run`, then python -m lib.a", ["lib/a.py", "run"]),
        ("docs/n.md", "![](../lib/a.py)", ["lib/a.py"]),
        ("lib/c.py", "from . import (\n    z,\n    a as b,\n)", ["lib/a.py"]),
        ("lib/c.py", "from a import *", ["lib/a.py"]),
        ("lib/c.py", 'open(HERE / "docs" / "n.md")', ["docs/n.md"]),
        ("lib/c.ts", "import { b } from './b'", ["lib/b.ts"]),
    ],
)
def test_what_a_text_leads_to(path, text, found):
    files = {"lib/a.py", "lib/b.ts", "docs/n.md", "docs/my notes.md", "run"}
    assert sorted(mentioned(text.encode(), path, "x", files)) == found


@pytest.mark.parametrize("name", ["v1", "tags/v1", "refs/tags/v1"])
def test_a_tags_name_is_no_branch(home, team, name):
    team.git("tag", "v1")
    edit(home, "review")
    assert run(home, "publish", "review", "--branch", name, status=(2,)).codes == ["bad-branch"]
    assert team.git("branch", "--format=%(refname)") == "refs/heads/main"


def test_the_identity_for_that_host_makes_the_commit(home, team):
    write(home.path / "work.conf", "[user]\nname = Work\nemail = work@example.invalid\n")
    write(home.path / ".gitconfig", f'[includeIf "hasconfig:remote.*.url:{team.url}"]\npath = work.conf\n')
    edit(home, "review")
    assert team.git("log", "-1", "--format=%an", publish(home, "review")) == "Work"


def test_large_and_ignored_files_of_an_edit(home, team):
    large = "line\n" * 300_000
    team.commit({"skills/review/.gitignore": "*.log\n"})
    run(home, "sync")
    write(home.store / "review/a.log", "x")
    assert sent(home, team, "review", "--add", "a.log") == (["a.log"], {})
    write_files(home.store / "review", {"words.txt": large, "out.bin": large})
    edit(home, "review", new="See words.txt and a.log.\n")
    assert sent(home, team, "review") == (
        ["SKILL.md", "words.txt"],
        {"a.log": "ignored", "out.bin": "not-named"},
    )


@pytest.mark.parametrize("name", ["review", "new"])
def test_a_link_that_would_not_work_elsewhere_stays_here(home, team, name):
    folder = home.store / name
    write_files(home.path, {"notes/n.md": "Mine.", ".agents/shared/x.md": "Mine."})
    stray = {
        "home.md": f"{home.path}/notes/n.md",
        "up.md": "../../shared/x.md",
        "absolute.md": f"{folder}/a.md",
        "round.md": f"../{name}/a.md",
        "chain.md": "absolute.md",
        "private.md": ".env",
        "dead.md": "gone.md",
        "loop.d": ".",
    }
    good = {"b.md": "a.md", "docs/c.md": "../b.md"}
    links = {path: Link(target) for path, target in (stray | good).items()}
    write_files(folder, links | {"a.md": "x", ".env": "x", "SKILL.md": skill_md(name, " ".join(links))})
    arguments = name, "--to", "team", "--add", "home.md"
    left_out = dict.fromkeys(stray, "link") | {".env": "private-name"}
    assert sent(home, team, *arguments) == (["SKILL.md", "a.md", *good], left_out)
    merge_and_sync(home, team, publish(home, *arguments))
    assert {path: os.readlink(folder / path) for path in links} == stray | good


def test_a_link_in_place_of_a_folder_or_a_skill_md_sends_nothing(home, team):
    team.commit({"skills/review/docs/a.md": "x"})
    run(home, "sync")
    shutil.move(home.store / "review/docs", home.path / "docs")
    write_files(home.path, {"docs/SKILL.md": skill_md("new")})
    outside = str(home.path / "docs")
    write_files(home.store, {"review/docs": Link(outside), "new/SKILL.md": Link(f"{outside}/SKILL.md")})
    assert sent(home, team, "review", "--add", ".") == ([], {"docs": "link"})
    assert "is a link" in home.run("publish", "new", "--to", "team", status=2).text


@pytest.mark.parametrize("flag", ["", "disable-model-invocation: true\n"])
def test_another_sources_skill_arrives_whole_and_without_adaptations(home, team, make_repo, tmp_path, flag):
    header = f"---\nname: a\ndescription: Does a.\n{flag}---\n"
    body = f"Run `${{CLAUDE_PLUGIN_ROOT}}/bin/y.sh`. Read ../../x.md and ../b/SKILL.md.\n{BODY}"
    files = {".claude-plugin/plugin.json": '{"name": "p"}', "bin/y.sh": "date\n", "x.md": "x"}
    other = make_repo("other", files | skills("b") | {"skills/a/SKILL.md": header + body})
    home.configure(team.table() + other.table(more='rename = { a = "my-a" }'))
    run(home, "sync")
    run(home, "enable", "my-a", "--on-request")
    edit(home, "my-a", new=f"See {home.store}/my-a/_needs/x.md\n")

    said = home.run("publish", "my-a", "--to", "team", "--branch", "new").text
    assert "a lacks" in said and "skills/b" in said
    assert changed(team, "new") == [
        f"skills/a/{path}" for path in ("SKILL.md", "_needs/bin/y.sh", "_needs/x.md")
    ]
    text = team.git("show", "new:skills/a/SKILL.md")
    assert text.startswith(header) and str(tmp_path) not in text
    assert "Run `${CLAUDE_SKILL_DIR}/_needs/bin/y.sh`. Read _needs/x.md and ../b/SKILL.md." in text
    assert "See ${CLAUDE_SKILL_DIR}/_needs/x.md" in text

    team.commit(skills("b"))
    assert run(home, "publish", "my-a", "--to", "team", "--dry-run").codes == []
    shutil.rmtree(home.cache)
    assert run(home, "publish", "my-a", "--to", "team", status=(1,)).codes == ["not-fetched"]
    run(home, "sync", status=(0, 3))
    assert publish(home, "my-a", "--to", "team", "--dry-run")


@pytest.mark.parametrize(
    ("is_managed", "choice", "remedy"),
    [
        (True, 'include = ["review"]', 'administrator to add "skills/notes" to `include`'),
        (True, 'exclude = ["no*"]', "administrator to take notes out of `exclude`"),
        (False, 'exclude = ["no*"]', "take notes out of `exclude`"),
        (False, 'pin = "{head}"', "`pin`"),
    ],
)
def test_a_source_that_will_not_take_a_new_skill_says_how_it_would(home, team, is_managed, choice, remedy):
    home.configure("")
    config = home.managed_config if is_managed else home.config
    write(config, team.table(more=choice.format(head=team.head)))
    write(home.store / "notes/SKILL.md", skill_md("notes", BODY))
    run(home, "sync")
    arguments = "publish", "notes", "--to", "team"
    for options in ["--dry-run"], []:
        result = home.json(*arguments, *options)
        assert [remedy in problem["remedy"] for problem in result["problems"]] == [True]
    assert merge_and_sync(home, team, result["branch"])["notes"] == "local"
    assert remedy in " ".join(home.run(*arguments, status=2).text.split())

    write(config, team.table(more='include = ["review", "skills/notes"]'))
    run(home, "sync")
    assert home.states()["notes"] == "current"
