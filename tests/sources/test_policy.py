"""`allow` and `signers`."""

import json
import subprocess

import pytest

from syncd.config.address import allow_pattern, parse_address, require_allowed
from syncd.util.problems import SyncdError
from tests.support.home import codes, write
from tests.support.repo import skills


def allow(home, *repos):
    write(home.managed_config, f"allow = {[repo.url for repo in repos]}\n")


@pytest.mark.parametrize(
    ("pattern", "address", "is_allowed"),
    [
        ("github.com/acme/*", "git@github.com:Acme/skills.git", True),
        ("https://github.com/acme/*", "acme/skills", True),
        ("git@git.invalid:acme/*", "https://git.invalid/acme/group/skills.git", True),
        ("*.acme.invalid/*", "https://git.acme.invalid/x", True),
        ("*.acme.invalid/*", "https://other.invalid/x.acme.invalid/y", False),
        ("github.com/acme/*", "acme-labs/skills", False),
        ("github.com/acme/*", "https://github.com/acme/../other/skills", False),
        ("github.com/acme/*", "https://github.com/acme/%2e%2e/other/skills", False),
        ("*/*", "/srv/skills", False),
    ],
)
def test_patterns(pattern, address, is_allowed):
    try:
        require_allowed(parse_address(address), (allow_pattern(pattern),))
    except SyncdError:
        assert not is_allowed
    else:
        assert is_allowed


def test_an_unlisted_repository_is_refused_at_home_and_in_a_project(home, make_repo):
    listed, other = make_repo("listed", skills("a")), make_repo("other", skills("b"))
    allow(home, listed)
    assert codes(home.json("subscribe", other.url, status=1)) == ["not-allowed"]
    app = make_repo("app", {"syncd.toml": listed.table() + other.table()})
    assert "not-allowed" in codes(home.json("sync", cwd=app.path, status=1))
    assert [path.name for path in (app.path / ".agents/skills").iterdir()] == ["a"]
    assert len(list(home.cache.glob("git/*.git"))) == 1


def test_a_source_that_is_no_longer_allowed_keeps_its_skills(home, make_repo):
    repo = make_repo("other", skills("a", body="One.\n"))
    home.run("subscribe", repo.url)
    allow(home)
    repo.commit(skills("a", body="Two.\n"))
    assert codes(home.json("status", status=1)) == ["not-allowed"]
    assert codes(home.json("sync", status=1)) == ["not-allowed"]
    assert "One." in home.read("a")
    allow(home, repo)
    home.run("sync")
    assert "Two." in home.read("a")


def test_a_repository_cannot_bring_in_an_unlisted_one(home, make_repo):
    other = make_repo("other", skills("b"))
    plugins = [{"name": "p", "source": {"source": "url", "url": other.url}}]
    files = {
        ".claude-plugin/marketplace.json": json.dumps({"plugins": plugins}),
        ".gitmodules": f'[submodule "more"]\npath = skills/more\nurl = {other.url}\n',
    }
    listed = make_repo("listed", skills("a") | files)
    listed.git("update-index", "--add", "--cacheinfo", f"160000,{other.head},skills/more")
    listed.git("commit", "--quiet", "--message=Add a submodule")
    allow(home, listed)
    assert "managed config allows" in home.run("subscribe", listed.url, "--plugin", "p", status=1).text
    assert "managed config allows" in home.run("subscribe", listed.url).text
    assert home.installed() == ["a"]
    allow(home, listed, other)
    home.run("sync")
    assert home.installed() == ["a", "b"]
    allow(home, listed)
    assert "managed config allows" in home.run("sync", status=None).text
    assert home.installed() == ["a", "b"]


def test_only_the_managed_config_sets_allow(home, make_repo):
    app = make_repo("app", {"syncd.toml": 'allow = ["*/*"]'})
    assert "cannot set `allow`" in home.run("sync", cwd=app.path, status=1).stderr
    home.configure('allow = ["*/*"]')
    assert "only the managed config" in home.run("sync", status=2).stderr


@pytest.fixture
def signed(home, make_repo, tmp_path):
    """A repository whose tip is signed by the key that `tmp_path/signers` lists."""
    for name in ("listed", "unlisted"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    write(tmp_path / "signers", "test@example.invalid " + (tmp_path / "listed.pub").read_text())
    repo = make_repo("team")
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "user.signingKey", str(tmp_path / "listed"))
    repo.commit(skills("a", body="One.\n"), "-S")
    return repo


def test_a_tip_needs_a_listed_signature_on_itself_or_on_a_tag(home, signed, tmp_path):
    home.configure(signed.table(more=f'signers = "{tmp_path}/signers"'))
    home.run("sync")
    for options in ([], [f"-S{tmp_path}/unlisted"]):
        signed.commit(skills("a", body="Two.\n"), *options)
        assert codes(home.json("sync", status=1)) == ["unsigned"]
        home.run("sync", "--offline")
        assert codes(home.json("status", status=1)) == ["unsigned"]
        assert "One." in home.read("a")
    signed.git("tag", "--message=Release", f"--local-user={tmp_path}/unlisted", "v1")
    home.run("sync", status=1)
    signed.git("tag", "--message=Release", "--sign", "v2")
    home.run("sync")
    assert "Two." in home.read("a")


def test_an_entry_that_follows_a_branch_needs_a_signature_of_its_own(home, signed, make_repo, tmp_path):
    theirs = make_repo("theirs", skills("b", body="One.\n"))
    entry = {"name": "p", "source": {"source": "url", "url": theirs.url}}
    signed.commit({".claude-plugin/marketplace.json": json.dumps({"plugins": [entry]})})
    signed.git("tag", "--message=Release", "--sign", "v1")
    home.configure(signed.table(more=f'signers = "{tmp_path}/signers"\nplugins = ["p"]'))
    assert codes(home.json("sync", status=1)) == ["unsigned"] and not home.installed()
    theirs.git("-c", "gpg.format=ssh", "tag", "--message=Release", f"--local-user={tmp_path}/listed", "v1")
    home.run("sync")
    theirs.commit(skills("b", body="Two.\n"))
    assert codes(home.json("sync", status=1)) == ["unsigned"]
    home.run("pin", "team")
    assert "One." in home.read("b")


def test_what_was_fetched_without_signers_is_checked_too(home, signed, tmp_path):
    home.run("subscribe", signed.url)
    signed.commit(skills("a", "b"))
    home.configure(
        signed.table(more='exclude = ["*"]').replace("team]", "loose]")
        + signed.table(more=f'signers = "{tmp_path}/signers"')
    )
    home.run("sync", status=1)
    home.run("sync", "--offline", status=1)
    assert (home.installed(), "One." in home.read("a")) == (["a"], True)
    (tmp_path / "signers").unlink()
    assert "Cannot read its signers" in home.run("sync", status=1).stderr


def test_a_projects_lock_does_not_move_to_an_unsigned_tip(home, signed, make_repo, tmp_path):
    files = {"syncd.toml": signed.table(more='signers = "keys"'), "keys": (tmp_path / "signers").read_text()}
    app = make_repo("app", files)
    home.run("sync", cwd=app.path)
    first = signed.head
    signed.commit(skills("a", body="Two.\n"))
    assert codes(home.json("sync", "--update", cwd=app.path, status=1)) == ["unsigned"]
    lock = app.path / "syncd.lock"
    assert first in lock.read_text()
    lock.write_text(lock.read_text().replace(first, signed.head))
    assert codes(home.json("sync", cwd=app.path, status=1)) == ["unsigned"]
    assert "One." in (app.path / ".agents/skills/a/SKILL.md").read_text()
