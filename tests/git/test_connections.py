"""How often a host is asked, and for how much."""

import os

import pytest

from tests.faults.driver import run
from tests.support.repo import skills
from tests.support.servers import SSHD, http_host, ssh_host


@pytest.fixture
def repo(make_repo):
    repo = make_repo("team", skills("a", "b"))
    repo.git("config", "uploadpack.allowFilter", "true")
    return repo


@pytest.fixture
def host(repo):
    with http_host(repo.path.parent) as host:
        yield host


def cost(home, host, *arguments):
    """The connections and the bytes that a command takes."""
    host.connections.clear()
    host.requests.clear()
    home.run(*arguments)
    return len(host.connections), sum(size for _, size in host.requests)


@pytest.mark.parametrize("options", [(), ("--ref", "main")])
def test_one_small_connection_for_each_pass_however_many_refs(home, repo, host, options):
    head = repo.head
    (repo.path / ".git/packed-refs").write_text("".join(f"{head} refs/tags/t{n}\n" for n in range(20_000)))
    costs = [cost(home, host, "subscribe", f"{host.url}/team", *options), cost(home, host, "sync")]
    between = repo.commit(skills("b", body="Second.\n"))
    repo.commit(skills("a", body="Third.\n"))
    costs.append(cost(home, host, "sync"))
    assert [connections for connections, _ in costs] == [1, 1, 1]
    assert max(size for _, size in costs) < 10_000
    assert "Third." in home.read("a")
    (mirror,) = home.cache.glob("git/*.git")
    assert "+Second." in repo.git(f"--git-dir={mirror}", "show", between)


@pytest.mark.parametrize("options", [("--path", "skills/a"), ("--skill", "a")])
def test_one_skill_comes_without_the_rest(home, repo, host, options):
    repo.commit({f"app/{number}": os.urandom(50_000) for number in range(10)})
    assert cost(home, host, "subscribe", f"{host.url}/team", *options)[1] < 10_000


def test_one_skill_comes_without_the_tiny_files_of_a_large_repository(home, repo, host):
    repo.commit({f"app/{number}": os.urandom(1000) for number in range(1500)})
    assert cost(home, host, "subscribe", f"{host.url}/team", "--skill", "a")[1] < 100_000


@pytest.mark.parametrize("options", [("--path", "skills/a"), ("--skill", "a")])
def test_a_pick_from_a_small_repository_is_updated_in_one_connection(home, repo, host, options):
    notes = os.urandom(2000).hex()
    repo.commit({"skills/a/notes.md": notes, "skills/b/notes.md": notes[::-1]})
    assert cost(home, host, "subscribe", f"{host.url}/team", *options)[0] == 2
    changed = {"skills/a/notes.md": f"{notes}.", "skills/b/notes.md": f"{notes[::-1]}."}
    repo.commit(skills("a", "b", body="Second.\n") | changed)
    assert cost(home, host, "sync")[0] == 1
    assert home.read("a", "notes.md") == f"{notes}."
    repo.commit({"skills/a/notes.md": notes * 10})
    assert cost(home, host, "sync")[0] == 2
    assert home.read("a", "notes.md") == notes * 10


def test_a_project_takes_one_connection_to_lock_and_none_after(home, make_repo, host):
    app = make_repo("app", {"main.py": ""})
    home.run("subscribe", f"{host.url}/team", "--project", cwd=app.path)
    assert len(host.connections) == 1
    home.run("sync", cwd=app.path)
    assert len(host.connections) == 1


def test_a_locked_commit_takes_one_connection(home, repo, host):
    assert cost(home, host, "subscribe", f"{host.url}/team", "--ref", repo.head)[0] == 1
    assert home.installed() == ["a", "b"]


def test_a_large_repository_is_filtered_from_then_on(home, repo, host):
    repo.git("config", "core.compression", "0")
    repo.commit({f"app/{number}": os.urandom(500_000) for number in range(24)})
    host.bytes_per_second = 6_000_000
    home.run("subscribe", f"{host.url}/team")
    assert sum(path.stat().st_size for path in home.cache.rglob("*")) < 1_000_000
    repo.commit({"app/0": os.urandom(500_000), **skills("a", body="Second.\n")})
    assert cost(home, host, "sync")[1] < 10_000
    assert "Second." in home.read("a")


def test_a_file_that_shrinks_from_one_that_was_left_out(home, repo, host):
    data = os.urandom(1_100_000)
    repo.commit({"app/data": data})
    home.run("subscribe", f"{host.url}/team")
    repo.commit({"app/data": data[:1_000_000], **skills("a", body="Second.\n")})
    home.run("sync")
    assert "Second." in home.read("a")


@pytest.mark.parametrize(
    ("branch", "keeps_tag", "code"),
    [("v1", True, "ambiguous-ref"), ("v1", False, "ambiguous-ref"), ("refs/tags/v1", False, "no-ref")],
)
def test_a_branch_cannot_stand_in_for_a_tag(home, repo, host, branch, keeps_tag, code):
    repo.git("tag", "--annotate", "--message=Release", "v1")
    home.run("subscribe", f"{host.url}/team", "--ref", "v1")
    repo.git("update-ref", f"refs/heads/{branch}", repo.commit(skills("a", body="Second.\n")))
    if not keeps_tag:
        repo.git("tag", "--delete", "v1")
    assert [problem["code"] for problem in home.json("sync", status=1)["problems"]] == [code]
    assert "Second." not in home.read("a")


@pytest.mark.skipif(SSHD is None, reason="sshd is not installed")
@pytest.mark.parametrize("options", [(), ("--ref", "main")])
def test_one_login_for_each_pass_over_ssh(home, repo, tmp_path, options):
    keys, logins = tmp_path / "ssh", tmp_path / "logins"
    known = f"-o IdentitiesOnly=yes -o UserKnownHostsFile={keys}/known_hosts -o GlobalKnownHostsFile=none"
    repo.git("config", "--global", "ssh.variant", "ssh")  # Or git runs the command once more, to tell.
    repo.git(
        "config", "--global", "core.sshCommand", f"echo >>{logins}; ssh -F /dev/null -i {keys}/good {known}"
    )
    with ssh_host(keys) as port:
        home.run("subscribe", f"ssh://127.0.0.1:{port}{repo.path}", *options)
        home.run("sync")
        repo.commit(skills("a", body="Second.\n"))
        home.run("sync")
    assert logins.read_text() == "\n" * 3
    assert "Second." in home.read("a")


@pytest.mark.parametrize("options", [(), ("--ref", "main"), ("--ref", "main", "--skill", "a")])
def test_force_pushes_are_followed_forwards_and_back(home, repo, host, options):
    first = repo.head
    repo.commit(skills("a", body="Second.\n"))
    home.run("subscribe", f"{host.url}/team", *options)
    repo.commit(skills("a", body="Rewritten.\n"), "--amend")
    home.run("sync")
    assert "Rewritten." in home.read("a")
    repo.git("reset", "--hard", first)
    home.run("sync")
    assert "Do the thing." in home.read("a")


def test_compacting_keeps_the_history_of_twenty_updates(home, repo, host):
    home.run("subscribe", f"{host.url}/team")
    between = []
    for number in range(20):
        between.append(repo.commit(skills("b", body=f"Between {number}.\n")))
        repo.commit(skills("b", body=f"Version {number}.\n"))
        run(home, "sync")
    (mirror,) = home.cache.glob("git/*.git")
    assert len(list(mirror.rglob("*.pack"))) < 10
    assert repo.git(f"--git-dir={mirror}", "show", *between).count("+Between") == 20
