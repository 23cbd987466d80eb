"""Private, slow and odd hosts."""

import http.server
import os
import shutil
import threading

import pytest

from tests.support.home import codes, write
from tests.support.repo import skill_md, skills
from tests.support.servers import SSHD, http_host, silent_host, ssh_host


@pytest.fixture
def repo(make_repo):
    repo = make_repo("team", skills("a", "b"))
    repo.git("config", "uploadpack.allowFilter", "true")
    return repo


def use_helper(repo, password):
    helper = f"!f() {{ echo username=me; echo password={password}; }}; f"
    repo.git("config", "--global", "credential.helper", helper)


def test_private_repository_over_http_uses_the_credential_helper(home, repo):
    with http_host(repo.path.parent, login="me:sesame") as host:
        use_helper(repo, "sesame")
        home.run("subscribe", f"{host.url}/team")
        repo.commit(skills("a", body="Second.\n"))
        home.run("sync")
        assert "Second." in home.read("a")
        assert f"{host.url}/team" in home.config.read_text()

        use_helper(repo, "expired")
        denied = home.run("sync", status=1)
        assert "Authentication failed" in denied.stderr
        assert "Nothing to do" not in denied.stdout
        assert codes(home.json("status", status=1)) == ["auth"]
        assert home.installed() == ["a", "b"]


def test_without_a_login_git_does_not_prompt(home, repo, tmp_path):
    asker = tmp_path / "ask"
    write(asker, f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    asker.chmod(0o755)
    repo.git("config", "--global", "core.askPass", str(asker))
    with http_host(repo.path.parent, login="me:sesame") as host:
        result = home.json("subscribe", f"{host.url}/team", status=1, env={"SSH_ASKPASS": str(asker)})
    assert codes(result) == ["auth"]
    assert not (tmp_path / "asked").exists()
    assert not home.config.exists()


def test_credentials_in_a_url_stay_in_the_config(home, repo):
    with http_host(repo.path.parent, login="me:s3cret") as host:
        said = home.run("subscribe", host.url.replace("//", "//me:s3cret@") + "/team").text
        wrong = host.url.replace("//", "//s3cret@") + "/other?token=s3cret"
        said += home.run("subscribe", wrong, status=1).text
    for arguments in (["sync"], ["status"], ["status", "--json"], ["list", "--json"], ["log"]):
        said += home.run(*arguments, status=None).text
    assert "s3cret" not in said
    holders = [path for path in home.path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
    assert holders == [home.config]
    assert home.config.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("scheme", ["http", "git", "ssh"])
def test_a_host_that_never_answers_times_out_and_stops_no_other(home, repo, scheme):
    env = {"GIT_SSH_COMMAND": "ssh -F /dev/null"}
    with silent_host() as port:
        dead = f'[sources.dead]\nurl = "{scheme}://127.0.0.1:{port}/x.git"\n'
        home.configure('timeout = "1s"\n' + dead + repo.table())
        result = home.json("sync", status=1, env=env)
    assert [problem["code"] for problem in result["problems"] if problem["source"] == "dead"] == ["timeout"]
    assert f'`timeout = "4s"` at the top of {home.config}' in result["problems"][0]["remedy"]


@pytest.mark.skipif(SSHD is None, reason="sshd is not installed")
def test_private_repository_over_ssh(home, repo, tmp_path):
    keys = tmp_path / "ssh"

    def use_key(name, known_hosts="known_hosts"):
        options = (
            f"-o IdentitiesOnly=yes -o UserKnownHostsFile={keys}/{known_hosts} -o GlobalKnownHostsFile=none"
        )
        repo.git("config", "--global", "core.sshCommand", f"ssh -F /dev/null -i {keys}/{name} {options}")

    with ssh_host(keys) as port:
        url = f"ssh://127.0.0.1:{port}{repo.path}"
        use_key("good", "no_hosts")
        assert codes(home.json("subscribe", url, status=1)) == ["host-key"]
        use_key("bad")  # The server then offers a password prompt.
        assert codes(home.json("subscribe", url, status=1)) == ["auth"]
        use_key("good")
        home.run("subscribe", url)
        repo.commit(skills("c"))
        home.run("sync")
    assert home.installed() == ["a", "b", "c"]


def test_only_what_is_needed_crosses_the_network(home, repo):
    repo.commit({"app/big.bin": os.urandom(2_000_000), "skills/b/data.bin": os.urandom(300_000)})
    with http_host(repo.path.parent) as host:
        home.run("subscribe", f"{host.url}/team")
        assert 300_000 < sum(size for _, size in host.requests) < 400_000

        host.requests.clear()
        home.run("sync")
        assert [b"command=ls-refs" in body for body, _ in host.requests if body] == [True]

        repo.commit(skills("b", body="Second.\n"))
        host.requests.clear()
        home.run("sync")
        assert sum(size for _, size in host.requests) < 10_000
    assert "Second." in home.read("b")


def test_one_repository_under_two_spellings_is_asked_once(home, repo):
    shutil.move(repo.path, f"{repo.path}.git")
    with http_host(repo.path.parent) as host:
        one, two = (
            f'url = "{host.url}/team.git"\ninclude = ["a"]',
            f'url = "{host.url}/team/"\ninclude = ["b"]',
        )
        home.configure(f"[sources.one]\n{one}\n[sources.two]\n{two}\n")
        home.run("sync")
        host.requests.clear()
        home.run("sync")
        assert sum(b"command=ls-refs" in body for body, _ in host.requests) == 1
    assert home.installed() == ["a", "b"]


def test_a_host_that_filters_but_serves_no_single_files(home, repo):
    with http_host(repo.path.parent, protocol_v2=False) as host:
        home.run("subscribe", f"{host.url}/team")
        repo.commit(skills("a", body="Second.\n"))
        home.run("sync")
    assert "Second." in home.read("a")


def test_a_pasted_page_is_split_at_the_real_branch(home, make_repo, tmp_path):
    repo = make_repo("acme/tools", skills("elsewhere"))
    repo.git("switch", "--quiet", "--create", "fix/one")
    repo.commit({"lib/skills/x/SKILL.md": skill_md("x")})
    repo.git("switch", "--quiet", "main")
    with http_host(tmp_path / "repos") as host:
        home.run("subscribe", f"{host.url}/acme/tools/tree/fix/one/lib/skills")
    assert home.installed() == ["x"]
    assert 'ref = "fix/one"\npath = "lib/skills"' in home.config.read_text()


@pytest.mark.parametrize(
    ("typed", "asked"),
    [("acme/team", "https://github.com/acme/team.git"), ("git@host.invalid:acme/team.git",) * 2],
)
def test_short_addresses_reach_the_right_url(home, repo, typed, asked):
    repo.git("config", "--global", f"url.{repo.url}.insteadOf", asked)
    assert home.json("subscribe", typed)["source"] == "team"
    assert home.installed() == ["a", "b"]


def test_a_web_page_in_gits_place_is_called_one(home):
    write(home.path / "docs/info/refs", "<html>\tWelcome</html>\n")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/docs"
            said = home.run("subscribe", url, status=1).stderr
        finally:
            server.shutdown()
    assert "answers as a web site" in said
