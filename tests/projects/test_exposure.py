"""A private source's text does not reach a public project unasked."""

import tomllib

import pytest

from tests.support.home import codes
from tests.support.servers import http_host


@pytest.fixture
def hosts(home, team):
    with (home.path / ".gitconfig").open("a") as file:
        file.write('[credential]\nhelper = "!f() { echo username=me; echo password=pw; }; f"\n')
    with http_host(team.path.parent) as public, http_host(team.path.parent, login="me:pw") as private:
        yield {"public": public.url, "private": private.url}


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
