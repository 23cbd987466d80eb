import pytest

from tests.support.home import codes, write
from tests.support.repo import skill_md, skills


@pytest.fixture
def repo(make_repo):
    return make_repo("team", skills("a", "b", "c"))


@pytest.mark.parametrize(
    ("options", "status", "code"),
    [
        (["--ref", "nope"], 1, "no-ref"),
        (["--path", "nope"], 1, "no-skills"),
        (["--skill", "a", "--skill", "nope"], 1, "no-such-skill"),
        (["--skill", "z*"], 1, "no-skills"),
        (["--agent", "nope"], 2, "config"),
        (["--name", "no/slashes"], 2, "config"),
        (["--project"], 2, "no-project"),
    ],
)
def test_a_failure_leaves_the_config_as_it_was(home, repo, options, status, code):
    home.configure("# Mine.\nnotify = false\n")
    assert codes(home.json("subscribe", repo.url, *options, status=status)) == [code]
    assert home.config.read_text() == "# Mine.\nnotify = false\n"
    assert home.installed() == []


def test_subscribing_again_adds_to_the_source(home, repo):
    home.run("subscribe", repo.url, "--skill", "a")
    home.run("subscribe", f"{repo.url}/", "--skill", "b")
    assert home.installed() == ["a", "b"]
    home.run("subscribe", repo.url)
    assert home.installed() == ["a", "b", "c"]
    assert home.json("subscribe", repo.url, "--skill", "a")["changes"] == []
    assert home.config.read_text().count("[sources.") == 1


def test_a_name_is_never_taken_over(home, repo, make_repo):
    other = make_repo("acme/team", skills("d"))
    home.run("subscribe", repo.url)
    assert codes(home.json("subscribe", other.url, "--name", "team", status=2)) == ["name-taken"]
    assert home.json("subscribe", other.url)["source"] == "acme-team"


def test_a_linked_config_keeps_its_link_and_comments(home, repo):
    real = home.path / "dotfiles/syncd.toml"
    write(real, "# Mine.\ninterval = 300 # Often.\n")
    home.config.parent.mkdir(parents=True)
    home.config.symlink_to(real)
    home.run("subscribe", repo.url)
    home.run("unsubscribe", repo.url)
    assert home.config.is_symlink()
    assert real.read_text().strip() == "# Mine.\ninterval = 300 # Often."


def test_list_installs_nothing(home, repo):
    repo.commit({"skills/a/SKILL.md": skill_md("a", header="allowed-tools: Read\n")})
    listed = home.json("subscribe", repo.url, "--list")["skills"]
    assert [(skill["name"], skill["powers"]) for skill in listed] == [
        ("a", ["allowed-tools: Read"]),
        ("b", []),
        ("c", []),
    ]
    assert not home.config.exists()
    assert not home.store.parent.exists()


def test_leaving_keeps_only_the_persons_skills(home, repo):
    write(home.store / "mine/SKILL.md", skill_md("mine"))
    home.run("subscribe", repo.url)
    home.run("disable", "a")
    assert "Did you mean `team`?" in home.run("unsubscribe", "teem", status=2).stderr
    home.run("unsubscribe", "team")
    assert [path.parent.name for path in home.path.rglob("SKILL.md")] == ["mine"]
    assert [path.name for path in home.claude.iterdir()] == ["mine"]
    assert not list(home.cache.rglob("*.pack"))


def test_an_empty_repository_is_called_empty(home, make_repo):
    assert "It is empty" in home.run("subscribe", make_repo("new").url, status=1).stderr


def test_asking_for_one_skill_of_a_whole_source_says_how_to_narrow_it(home, repo):
    home.run("subscribe", repo.url)
    shown = home.run("subscribe", repo.url, "--skill", "a").text
    assert shown.startswith("Already subscribed to team.")
    assert home.installed() == ["a", "b", "c"]
    assert codes(home.json("subscribe", repo.url, "--skill", "nope", status=1)) == ["no-such-skill"]
    home.run(*shown.split("`")[1].split()[1:])
    assert home.installed() == ["a"]


def test_asking_for_an_excluded_skill_brings_it(home, repo):
    home.run("subscribe", repo.url, "--exclude", "a", "--exclude", "b")
    assert codes(home.json("subscribe", repo.url, "--skill", "a")) == []
    assert home.installed() == ["a", "c"]


def granted(*names):
    return {f"skills/{name}/SKILL.md": skill_md(name, header="allowed-tools: Bash\n") for name in names}


def test_subscribing_anew_accepts_powers_and_editing_the_config_does_not(home, repo):
    home.run("subscribe", repo.url)
    repo.commit(granted("a"))
    home.run("sync", status=3)
    home.run("subscribe", repo.url, status=3)
    config = home.config.read_text()
    home.configure("[sources]\n")
    home.run("sync")
    home.configure(config)
    home.run("sync", status=3)
    assert home.states()["a"] == "held"
    home.run("unsubscribe", "team")
    assert codes(home.json("subscribe", repo.url)) == ["powers-accepted"]
    assert "Bash" in home.read("a")


def test_asking_for_a_skill_accepts_its_powers_and_no_others(home, repo):
    home.run("subscribe", repo.url, "--skill", "a*")
    repo.commit(granted("a2", "b"))
    home.run("sync", status=3)
    assert "powers-accepted" in codes(home.json("subscribe", repo.url, "--skill", "b*", status=3))
    assert home.states() == {"a": "current", "a2": "held", "b": "current"}


def test_a_managed_source_whose_config_is_gone_can_be_unsubscribed(home, repo):
    write(home.managed_config, repo.table())
    home.run("sync")
    home.managed_config.unlink()
    home.run("sync", status=None)
    assert home.installed() == ["a", "b", "c"]
    home.run("unsubscribe", "team")
    assert home.installed() == []


def test_a_new_source_that_the_disk_refuses_is_taken_out_again(home, repo):
    write(home.store.parent / ".syncd/staging", "In the way.\n")
    result = home.json("subscribe", repo.url, status=1)
    assert (result["source"], set(codes(result))) == (None, {"disk"})
    assert "team" not in home.config.read_text()


def test_subscribing_again_follows_a_chosen_skill_that_upstream_renamed(home, repo):
    repo.git("config", "uploadpack.allowFilter", "true")
    body = "".join(f"Step {number}.\n" for number in range(30))
    repo.commit({"skills/a/SKILL.md": skill_md("a", body), "skills/a/notes.md": body * 500})
    home.run("subscribe", repo.url, "--skill", "a")
    repo.git("mv", "skills/a", "skills/z")
    repo.commit({"skills/z/SKILL.md": skill_md("z", body), "skills/z/more.md": body * 400})
    home.run("subscribe", repo.url, "--skill", "b")
    assert home.installed() == ["b", "z"]


@pytest.mark.parametrize(
    ("earlier", "installed"),
    [
        ([], []),
        (["--skill", "a", "--with", "hooks", "--exclude", "ops-plugin"], ["a"]),
        (["--skill", "ops-plugin", "--with", "hooks"], []),
        (["--with", "hooks"], ["a", "b", "c"]),
    ],
)
def test_a_plugin_is_chosen_by_its_name(home, repo, earlier, installed):
    hooks = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
    repo.commit({".claude-plugin/plugin.json": '{"name": "ops"}', "hooks/hooks.json": hooks})
    if earlier:
        home.run("subscribe", repo.url, *earlier)
    home.run("subscribe", repo.url, "--skill", "ops-plugin", "--with", "hooks")
    assert home.installed() == installed
    assert [(row["name"], row["state"]) for row in home.json("list")["parts"]] == [("ops-plugin", "current")]
    assert codes(home.json("sync")) == []
    home.configure(repo.table(more='include = ["ops-plugin"]\nwith = ["hooks"]'))
    assert codes(home.json("sync")) == []
    assert codes(home.json("subscribe", repo.url, "--skill", "web-plugin", status=1)) == ["no-such-skill"]
