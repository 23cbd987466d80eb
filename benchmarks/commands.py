"""Every command, on few and many skills and agents: python -m benchmarks.commands"""

import argparse
import json
import shutil
import statistics
import time
from functools import partial

from benchmarks import fixtures
from benchmarks.daemon import repair
from benchmarks.fixtures import SYNCD, require, timed
from tests.daemon.running import Daemon
from tests.support.home import Home, write
from tests.support.repo import Repo, Script, skill_md, skills, write_files

LOOKS = (
    ["--help"],
    ["list"],
    ["list", "--all"],
    ["status"],
    ["agents"],
    ["log"],
    ["why", "skill-1"],
    ["doctor"],
)


def repair_time(home):
    daemon = Daemon(home)
    try:
        daemon.ready()
        time.sleep(2)  # For its first check of the source.
        return repair(daemon, home.claude / "skill-4")
    finally:
        daemon.stop()


def plugin_files(count):
    """What makes a plugin of the repository, with a subagent and a command for every ten skills."""
    hook = {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh"}
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "team"}),
        "hooks/hooks.json": json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}),
        "hooks/stop.sh": Script("#!/bin/sh\n"),
    }
    for name in (f"{part}-{number}" for part in ("agent", "command") for number in range(count // 10)):
        files[f"{name.partition('-')[0]}s/{name}.md"] = skill_md(name)
    return files


def timed_run(home, *arguments, label=None, cwd=None):
    return label or f"`{' '.join(arguments)}`", timed(home, [SYNCD, *arguments], cwd=cwd)


def everyday(home, repo, count):
    run = partial(timed_run, home)
    yield run("subscribe", repo.url, "--name=team", label="`subscribe`")
    require(len(home.installed()) == count, "Not every skill was installed.")
    yield run("sync", label="`sync`, nothing changed")
    for look in LOOKS:
        yield run(*look)
    repo.commit({"skills/skill-1/SKILL.md": skill_md("skill-1", "Changed.\n")})
    yield run("sync", label="`sync`, one skill changed")
    require("Changed." in home.read("skill-1"), "The change did not arrive.")
    yield run("rollback", "team")
    yield run("pin", "team")
    yield run("unpin", "team")
    yield run("disable", "skill-1")
    yield run("enable", "skill-1")
    yield run("enable", "skill-5", "--on-request")
    yield run("rename", "skill-6", "renamed")
    require("renamed" in home.installed(), "The skill was not renamed.")
    yield "daemon repairs a link", repair_time(home)


def edits_and_holds(home, repo):
    run = partial(timed_run, home)
    write(home.store / "skill-2/notes.md", "Mine.")
    yield run("diff", "skill-2")
    yield run("publish", "skill-2")
    yield run("reset", "skill-2")
    yield run("restore", "skill-2")
    write(home.store / "skill-1/SKILL.md", skill_md("skill-1", "Mine.\n"))
    repo.commit(skills("skill-1", body="Theirs.\n"))
    home.run("sync", status=3)
    yield run("resolve", "skill-1", "--theirs")
    require("Theirs." in home.read("skill-1"), "The conflict was not settled.")
    repo.commit(skills("skill-3", body="!`date`\n"))
    home.run("sync", status=3)
    yield run("approve", "skill-3")


def whole_plugin(home, repo, count):
    run = partial(timed_run, home)
    repo.commit(plugin_files(count))
    yield run("subscribe", "team", "--with", "all")
    require(any(home.path.glob(".claude/**/stop.sh")), "The plugin was not delivered.")
    yield run("sync", label="`sync` with all, nothing changed")
    repo.commit(skills("skill-7", body="Changed.\n"))
    yield run("sync", label="`sync` with all, one skill changed")
    require("Changed." in home.read("skill-7"), "The change did not arrive.")
    yield run("unsubscribe", "team")


def committed_project(home, repo):
    project = Repo(home.path / "app", {"main.py": ""})
    run = partial(timed_run, home, cwd=project.path)
    yield run("subscribe", repo.url, "--project", label="`subscribe --project`")
    project.git("add", "--all")
    project.git("commit", "--quiet", "--message=Add skills")
    yield run("sync", label="`sync` in a project")
    yield run("sync", "--locked")
    repo.commit(skills("skill-8", body="Changed.\n"))
    yield run("sync", "--update")
    require("skill-8/SKILL.md" in project.git("status", "--short"), "The change did not arrive.")


def one_round(root, repo, count, agents):
    """Yields each piece of work with its time."""
    home, first = Home(root / "round"), repo.head
    home.add_agents(*fixtures.AGENTS[:agents])
    yield from everyday(home, repo, count)
    yield from edits_and_holds(home, repo)
    yield from whole_plugin(home, repo, count)
    write_files(home.claude.parent, fixtures.generated_files(count))
    yield timed_run(home, "adopt")
    require(len(home.installed()) == count, "Not every skill was adopted.")
    home = Home(root / "round", "colleague")
    home.add_agents(*fixtures.AGENTS[:agents])
    yield from committed_project(home, repo)
    repo.git("reset", "--quiet", "--hard", first)
    for branch in repo.git("for-each-ref", "--format=%(refname)", "refs/heads").split():
        if branch != "refs/heads/main":
            repo.git("update-ref", "-d", branch)
    shutil.rmtree(root / "round")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, nargs="+", default=[10, 200, 2000])
    parser.add_argument("--agents", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    times = {}
    cells = [(count, agents) for agents in options.agents for count in options.skills]
    with fixtures.scratch() as root:
        repos = {count: fixtures.generated_repo(root / f"repo-{count}", count) for count in options.skills}
        for count, agents in cells * options.runs:
            for work, ms in one_round(root, repos[count], count, agents):
                times.setdefault(work, {}).setdefault((count, agents), []).append(ms)
    headings = ["ms", *(f"{count:,} × {agents}" for count, agents in cells)]  # noqa: RUF001
    fixtures.print_table(
        headings, [[work, *map(statistics.median, row.values())] for work, row in times.items()]
    )


if __name__ == "__main__":
    main()
