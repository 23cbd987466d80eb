"""A path from a plugin's root leads to its script in a plain shell, wherever the skill lies."""

import subprocess

import pytest
import yaml

from tests.support.home import Home, codes, snapshot, write
from tests.support.repo import Script, skill_md

GO = "${CLAUDE_PLUGIN_ROOT}/scripts/go.sh"
BODY = f'first\n\nsecond\n\n{GO}\n"{GO}"\nD=${{CLAUDE_PLUGIN_ROOT}}/scripts; "$D"/go.sh\n'
FILES = {
    "skills/a/SKILL.md": skill_md("a", BODY, f"allowed-tools: Bash({GO}:*)\n"),
    "commands/c.md": BODY,
    "scripts/go.sh": Script("#!/bin/sh\necho ran\n"),
}
COMMANDS = 'with = ["commands"]\n'
ROOT = "${CLAUDE_PLUGIN_ROOT}"
SHELL = f"""# It's a comment.
{GO}
sh "{GO}" x
echo "$(sh {GO})"; echo "$(sh "{GO}")"
D={ROOT}/scripts; "$D"/go.sh
test "it's" -a -f {ROOT}/word.txt && "{ROOT}"/scripts/go.sh
"""


def runs(home, folder):
    lines = (folder / "SKILL.md").read_text().splitlines()[-3:]
    script = "\n".join(lines)
    done = subprocess.run(["sh", "-c", script], cwd="/", env=home.env, capture_output=True, text=True)
    return done.stdout == "ran\n" * 3


def edit(file, old, new):
    write(file, file.read_text().replace(old, new))


@pytest.mark.parametrize("name", ["plain", "Ann O'Lee"])
def test_it_follows_a_skill_and_a_command_that_are_limited_edited_and_held(tmp_path, make_repo, name):
    home, repo = Home(tmp_path, name), make_repo("r", FILES)
    home.add_agents(".claude", ".codex")
    home.configure(repo.table(more=COMMANDS))
    home.run("sync")
    for skill in "a", "c":
        assert runs(home, home.store / skill) and "CLAUDE_" not in home.read(skill)
        edit(home.store / skill / "SKILL.md", "first", "mine")
        home.run("disable", skill, "--agent", "codex")
        assert runs(home, home.claude / skill)
    repo.commit({"scripts/go.sh": Script("#!/bin/sh\necho other\n")})
    home.run("sync", status=None)
    home.run("enable", "a", status=None)
    assert home.states()["a"] == "held"
    assert runs(home, home.store / "a") and "mine" in home.read("a")
    before = snapshot(home.store)
    assert not home.json("sync", status=None)["changes"] and snapshot(home.store) == before


def test_it_holds_when_the_store_is_moved(home, make_repo):
    home.run("subscribe", make_repo("r", FILES).url)
    before = home.read("a")
    home.store.symlink_to(home.store.rename(home.path / "elsewhere"))
    assert runs(home, home.store / "a")
    home.run("sync")
    assert home.read("a") == before


def test_publishing_sends_no_path_of_this_machine(home, make_repo):
    repo = make_repo("r", FILES)
    home.run("subscribe", repo.url)
    edit(home.store / "a/SKILL.md", "first", f"{home.store}/a/_needs/scripts/go.sh {home.store}/a/new.sh")
    sent = repo.git("show", home.json("publish", "a")["branch"] + ":skills/a/SKILL.md") + "\n"
    assert sent == FILES["skills/a/SKILL.md"].replace("first", GO + " ${CLAUDE_SKILL_DIR}/new.sh")


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_rewritten_grant_is_no_new_one(home, make_repo, is_edited):
    repo = make_repo("r", FILES)
    home.configure(repo.table(more='hold = "grants"'))
    home.run("sync")
    if is_edited:
        edit(home.store / "a/SKILL.md", "Helps", "Always helps")
    repo.commit({"scripts/go.sh": Script("#!/bin/sh\necho other\n")})
    assert "held" not in codes(home.json("sync"))
    assert "other" in home.read("a", "_needs/scripts/go.sh")


@pytest.mark.parametrize("commit", [False, True])
def test_one_approval_serves_the_home_and_a_project(home, make_repo, commit):
    repo = make_repo("r", FILES)
    table = repo.table(more='hold = "all"')
    app = make_repo("app", {"syncd.toml": "commit = true\n" * commit + table})
    home.configure(table)
    home.run("sync", cwd=app.path)
    repo.commit({"scripts/go.sh": Script("#!/bin/sh\necho ran # again\n")})
    assert "held" in codes(home.json("sync", status=None))
    home.run("approve", "a")
    assert "held" not in codes(home.json("sync", "--update", cwd=app.path))
    folder = app.path / ".agents/skills/a"
    assert "again" in (folder / "_needs/scripts/go.sh").read_text()
    if commit:
        assert "${CLAUDE_SKILL_DIR}/_needs/scripts/go.sh" in (folder / "SKILL.md").read_text()
        assert str(app.path) not in (folder / ".syncd.json").read_text()
    else:
        assert runs(home, folder)


def project_with(home, make_repo, name, body, header="", *, commit=True):
    files = FILES | {"skills/a/SKILL.md": skill_md("a", body, header), "commands/c.md": body, "word.txt": "w"}
    repo = make_repo("r", files)
    app = make_repo(name, {"syncd.toml": "commit = true\n" * commit + repo.table(more=COMMANDS), "src/x": ""})
    home.run("sync", cwd=app.path)
    return repo, app


@pytest.mark.parametrize(("name", "commit"), [("app", True), ("my app", False), ("Ann's $app", False)])
def test_a_command_runs_as_written_from_any_folder_of_a_project(home, make_repo, name, commit):
    body = f"first\n\nDon't wait: run `sh {GO} x`.\n\n```sh\n{SHELL}```\n"
    repo, app = project_with(home, make_repo, name, body, commit=commit)
    edit(app.path / ".agents/skills/a/SKILL.md", "first", "mine")
    repo.commit({"skills/a/SKILL.md": skill_md("a", body + "last\n")})
    home.run("sync", "--update", cwd=app.path)
    root = app.path
    if commit:
        app.commit({})
        root = root.with_name("a teammate's clone")
        app.git("clone", "--quiet", ".", root)
        assert not home.json("sync", "--locked", cwd=root)["changes"]
    for skill in "a", "c":
        text = (root / ".agents/skills" / skill / "SKILL.md").read_text()
        script = text.split("`")[1] + "\n" + text.split("```")[1].removeprefix("sh")
        done = subprocess.run(["sh", "-ec", script], cwd=root / "src", capture_output=True, text=True)
        assert done.stdout == "ran\n" * 7 and "CLAUDE_" not in text
        assert skill == "c" or ("mine" in text and "last" in text)


@pytest.mark.parametrize(("name", "commit"), [("my app", False), ("Ann's app", True)])
def test_a_command_that_is_given_to_another_shell_runs_as_written(home, make_repo, name, commit):
    lines = [
        f'sh -c "sh {GO}"',
        f"sh -c 'sh {GO}'",
        f'bash -euo pipefail -c "{GO} x"',
        f'sh -c "sh \\"{GO}\\""',
        f'echo "$(sh -c "sh {GO}")"',
        f'sh -c "echo $(sh {GO})"',
        f'eval "sh {GO}"',
        f'run.sh() {{ sh "$2"; }}; run.sh -c "{GO}"',
    ]
    _, app = project_with(home, make_repo, name, "\n".join(["```sh", *lines, "```\n"]), commit=commit)
    script = (app.path / ".agents/skills/a/SKILL.md").read_text().split("```")[1].removeprefix("sh")
    done = subprocess.run(["bash", "-c", script], cwd=app.path / "src", capture_output=True, text=True)
    assert done.stdout == "ran\n" * len(lines)


@pytest.mark.parametrize(
    ("body", "header"),
    [
        (f"`{GO} x`", f"allowed-tools: Bash({GO}:*)\n"),
        (f'`sh "{ROOT}"/scripts/go.sh`', "allowed-tools: Bash(sh:*)\n"),
        (f"!`{GO}`", ""),
        (f"Read {ROOT}/word.txt, [it]({GO}) and @{GO}.", ""),
        (f'```python\nrun("{GO}")\n```', ""),
        (f"```sh\nsh '{GO}'\npython3 <<'END'\nrun(\"{GO}\")\nEND\n```", ""),
    ],
)
def test_a_committed_path_keeps_the_variable_where_git_cannot_stand_in(home, make_repo, body, header):
    _, app = project_with(home, make_repo, "app", body + "\n", header)
    text = (app.path / ".agents/skills/a/SKILL.md").read_text()
    assert "rev-parse" not in text and "`${CLAUDE_SKILL_DIR}` is the folder" in text


def test_an_argument_is_quoted_whole_as_a_grant_for_its_program_requires(home, make_repo):
    _, app = project_with(home, make_repo, "app", f"`sh {GO} x`\n", "allowed-tools: Bash(sh:*)\n")
    command = '`sh "$(git rev-parse --show-toplevel)/.agents/skills/a/_needs/scripts/go.sh" x`'
    assert command in (app.path / ".agents/skills/a/SKILL.md").read_text()


@pytest.mark.parametrize("grant", [f"Bash({GO}:*)", f'["Read", "Bash({GO}:*)"]', f'Bash("{GO}":*)'])
def test_a_grant_is_quoted_as_its_command_is(home, make_repo, grant):
    _, app = project_with(home, make_repo, "my app", f"`{GO} x`\n", f"allowed-tools: {grant}\n", commit=False)
    _, header, body = (app.path / ".agents/skills/a/SKILL.md").read_text().split("---\n")
    quoted = f'"{app.path}/.agents/skills/a/_needs/scripts/go.sh"'
    assert f"Bash({quoted}:*)" in yaml.safe_load(header)["allowed-tools"] and body == f"`{quoted} x`\n"
