"""A private source's text does not reach a public project unasked."""

import json
import tomllib

import pytest

from syncd.config.address import parse_address
from syncd.projects.exposure import open_url
from tests.support.home import codes, write
from tests.support.parts import subagent
from tests.support.repo import Script, skill_md, skills, write_files
from tests.support.servers import http_host


@pytest.fixture
def hosts(home, team):
    with (home.path / ".gitconfig").open("a") as file:
        file.write('[credential]\nhelper = "!f() { echo username=me; echo password=pw; }; f"\n')
    root = team.path.parent
    with http_host(root) as public, http_host(root, login="me:pw") as private, http_host(root) as down:
        down.intercept = lambda path, body: (502, [], b"")
        yield {"public": public.url, "private": private.url, "down": down.url}


def commits(app):
    is_set = tomllib.loads((app.path / "syncd.toml").read_text())["commit"]
    assert is_set == (".agents" in app.git("status", "--short"))
    return is_set


@pytest.mark.parametrize(
    ("source", "project", "options", "expected"),
    [
        ("private", "public", [], False),
        ("private", "public", ["--commit"], True),
        ("private", "private", [], True),
        ("private", "private", ["--no-commit"], False),
        ("public", "public", [], True),
        ("private", "down", [], False),
        ("private", "down", ["--commit"], True),
        ("public", "down", [], True),
    ],
)
def test_a_new_project_says_what_git_will_see(home, make_repo, hosts, source, project, options, expected):
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts[project]}/app")
    said = home.run("subscribe", f"{hosts[source]}/team", "--project", *options, cwd=app.path).text
    assert commits(app) == expected
    assert ("whoever can read the project can read them" in said) == expected


def test_a_project_that_commits_refuses_it_until_told_which_way(home, make_repo, hosts):
    app = make_repo("app", {"syncd.toml": "commit = true\n"})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    command = ("subscribe", f"{hosts['private']}/team", "--project")
    assert codes(home.json(*command, cwd=app.path, status=2)) == ["would-be-public"]
    assert not app.git("status", "--short")
    home.run(*command, "--commit", cwd=app.path)
    assert commits(app)
    home.run("subscribe", "team", "--project", "--no-commit", cwd=app.path)
    assert not commits(app)
    home.run("subscribe", f"{hosts['public']}/team", "--no-commit", status=2)


@pytest.mark.parametrize("how", ["pushurl", "pushInsteadOf", "include"])
def test_a_remote_is_wherever_git_would_push(home, make_repo, hosts, how):
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts['private']}/app")
    if how == "pushurl":
        app.git("remote", "set-url", "--push", "origin", f"{hosts['public']}/app")
    elif how == "pushInsteadOf":
        app.git("config", f"url.{hosts['public']}.pushInsteadOf", hosts["private"])
    else:
        write(home.path / "remotes", f'[remote "open"]\nurl = {hosts["public"]}/app\n')
        app.git("config", "include.path", str(home.path / "remotes"))
    home.run("subscribe", f"{hosts['private']}/team", "--project", cwd=app.path)
    assert not commits(app)


def test_a_repository_on_this_machine_is_private(home, make_repo, team, hosts):
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    assert "not-committed" in codes(home.json("subscribe", team.url, "--project", cwd=app.path))
    assert not commits(app)


@pytest.fixture
def market(make_repo, hosts):
    """The address of a public marketplace, whose plugin `closed` lives in a private repository."""
    make_repo("more", skills("c"))
    urls = {"open": f"{hosts['public']}/more", "closed": f"{hosts['private']}/team"}
    plugins = [{"name": name, "source": {"source": "url", "url": url}} for name, url in urls.items()]
    make_repo("market", {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})})
    return f"{hosts['public']}/market"


@pytest.mark.parametrize(("plugin", "expected"), [("open", True), ("closed", False)])
def test_a_marketplaces_entry_is_asked_too(home, make_repo, hosts, market, plugin, expected):
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    home.run("subscribe", market, "--plugin", plugin, "--project", cwd=app.path)
    assert commits(app) == expected


def test_a_private_entry_that_is_added_later_is_asked_about_once(home, make_repo, hosts, market):
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    home.run("subscribe", market, "--plugin", "open", "--project", cwd=app.path)
    command = ("subscribe", "market", "--plugin", "closed", "--project")
    assert codes(home.json(*command, cwd=app.path, status=2)) == ["would-be-public"]
    assert not (app.path / ".agents/skills/a").exists()
    home.run(*command, "--commit", cwd=app.path)
    home.run(*command, cwd=app.path)
    assert commits(app)


def test_a_private_entry_on_another_ref_is_asked_about(home, make_repo, hosts):
    def listing(url):
        plugins = [{"name": "kit", "source": {"source": "url", "url": url}}]
        return {".claude-plugin/marketplace.json": json.dumps({"plugins": plugins})}

    make_repo("more", skills("c"))
    market, app = make_repo("market", listing(f"{hosts['public']}/more")), make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    home.run("subscribe", f"{hosts['public']}/market", "--plugin", "kit", "--project", cwd=app.path)
    market.git("switch", "--create", "next")
    market.commit(listing(f"{hosts['private']}/team"))
    market.git("switch", "-")
    result = home.json("subscribe", "market", "--ref", "next", "--project", cwd=app.path, status=2)
    assert codes(result) == ["would-be-public"]


def test_a_source_that_was_only_written_down_is_asked_about(home, make_repo, hosts):
    url = f"{hosts['private']}/team"
    app = make_repo("app", {"syncd.toml": f'commit = true\n[sources.team]\nurl = "{url}"\n'})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    assert codes(home.json("subscribe", url, "--project", cwd=app.path, status=2)) == ["would-be-public"]
    assert not app.git("status", "--short")


@pytest.mark.parametrize("login", ["netrc", "header", "token", "ssh", "rewritten to ssh"])
def test_no_way_to_log_in_makes_a_source_look_public(home, make_repo, team, hosts, tmp_path, login):
    public, private = hosts["public"], hosts["private"]
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{public}/app")
    write_files(tmp_path, {"ssh": Script(f'#!/bin/sh\ncd "{team.path.parent}" && exec sh -c "$2"\n')})
    settings = {
        "header": f'[http "{private}/"]\nextraHeader = Authorization: Basic bWU6cHc=\n',
        "token": f'[url "{private.replace("//", "//me:pw@")}/"]\ninsteadOf = {private}/\n',
        "ssh": f'[http "https://work.invalid"]\nproxy = {public}\n',  # Which refuses to connect.
        "rewritten to ssh": f'[url "git@work.invalid:"]\ninsteadOf = {private}/\ninsteadOf = {public}/\n',
    }
    with (home.path / ".gitconfig").open("a") as file:
        file.write(f"[core]\nsshCommand = {tmp_path}/ssh\n[ssh]\nvariant = simple\n{settings.get(login, '')}")
    if login == "netrc":
        write(home.path / ".netrc", "machine 127.0.0.1 login me password pw\n")
    source = "git@work.invalid:team" if login == "ssh" else f"{private}/team"
    home.run("subscribe", source, "--project", cwd=app.path)
    assert not commits(app)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("git@example.com:acme/x.git", "https://example.com/acme/x"),
        ("ssh://git@example.com:2222/acme/x.git", "https://example.com/acme/x"),
        ("forgejo@example.com:acme/x.git", "https://example.com/acme/x"),
        ("ssh://git@ssh.github.com:443/acme/x.git", "https://github.com/acme/x"),
        ("https://me:pw@example.com:8443/x.git?token=pw", "https://example.com:8443/x.git"),
    ],
)
def test_where_a_stranger_would_read_it(address, expected):
    assert open_url(parse_address(address)) == expected


def test_no_commit_names_what_git_still_has(home, make_repo, team):
    app = make_repo("app", {"x": ""})
    home.run("subscribe", team.url, "--project", cwd=app.path)
    app.commit({})
    assert (
        "Git still has .agents/skills/"
        in home.run("subscribe", "team", "--project", "--no-commit", cwd=app.path).text
    )
    app.git("rm", "-rq", ".agents/skills")
    assert home.json("sync", cwd=app.path)["changes"] and "??" not in app.git("status", "--short")


def addable(app):
    return set(app.git("ls-files", "--others", "--exclude-standard").split())


@pytest.mark.parametrize("options", [[], ["--agent", "claude-code"]])
def test_what_another_branch_hid_stays_hidden(home, make_repo, hosts, options):
    parts = {
        ".claude-plugin/plugin.json": '{"name": "secret"}',
        "agents/secret-aide.md": subagent("secret-aide"),
    }
    make_repo("closed", skills("secret") | parts | {".mcp.json": '{"mcpServers": {"x": {"command": "x"}}}'})
    home.add_agents(".claude")
    app = make_repo("app", {"x": ""})
    app.git("remote", "add", "origin", f"{hosts['public']}/app")
    app.git("switch", "--quiet", "--create", "feature")
    home.run("subscribe", f"{hosts['private']}/closed", "--project", "--with", "all", *options, cwd=app.path)
    app.git("add", "--all")
    app.git("commit", "--quiet", "--message=Skills")
    app.git("switch", "--quiet", "main")
    home.run("subscribe", f"{hosts['public']}/team", "--project", cwd=app.path)
    assert {".agents/skills/a/SKILL.md", ".claude/skills/a"} < addable(app)
    assert not [path for path in addable(app) if "secret" in path]
    assert "`syncd unsubscribe NAME --project`" in home.run("status", cwd=app.path).text
    home.run("unsubscribe", "closed", "--project", cwd=app.path)
    assert not list(app.path.glob(".[ac]*/**/secret*"))


@pytest.mark.parametrize("options", [[], ["--agent", "claude-code"]])
def test_kept_skills_stay_hidden_until_they_are_added(home, make_repo, team, options):
    app = make_repo("app", {"x": ""})
    home.run("subscribe", team.url, "--project", "--no-commit", *options, cwd=app.path)
    assert "git add --force" in home.run("unsubscribe", "team", "--project", "--keep", cwd=app.path).text
    assert addable(app) == {"syncd.lock", "syncd.toml"}
    write(app.path / "syncd.toml", "commit = true\n")
    write(app.path / ".agents/skills/new/SKILL.md", skill_md("new"))
    app.git("add", "--force", ".agents/skills/a")
    home.run("sync", cwd=app.path)
    shown = {".agents/skills/new/SKILL.md", ".claude/skills/new", ".claude/skills/a"}
    assert addable(app) == {"syncd.lock", "syncd.toml", *shown}


def test_a_kept_skills_carried_files_stay_hidden(home, make_repo, team):
    app = make_repo("app", {"x": ""})
    home.run("subscribe", team.url, "--project", cwd=app.path)
    write(app.path / ".agents/skills/a/.env", "Mine.")
    assert codes(home.json("unsubscribe", "team", "--project", "--keep", cwd=app.path)) == []
    assert [path for path in addable(app) if "/a/" in path] == [".agents/skills/a/SKILL.md"]


def test_quiet_still_says_that_git_will_see_the_skills(home, make_repo, team):
    said = home.run("subscribe", team.url, "--project", "--quiet", cwd=make_repo("app", {"x": ""}).path).text
    assert "whoever can read the project can read them" in said
