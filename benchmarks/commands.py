"""Every command, on few and many skills and agents: python -m benchmarks.commands"""

import argparse
import shutil
import statistics
import time

from benchmarks import fixtures
from benchmarks.daemon import repair
from benchmarks.fixtures import SYNCD, require, timed
from tests.daemon.running import Daemon
from tests.support.home import Home, write
from tests.support.repo import skill_md, write_files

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


def one_round(root, repo, count, agents):
    """Yields each piece of work with its time."""
    home = Home(root / "round")
    home.add_agents(*fixtures.AGENTS[:agents])

    def run(*arguments, label=None):
        return label or f"`{' '.join(arguments)}`", timed(home, [SYNCD, *arguments])

    yield run("subscribe", repo.url, "--name=team", label="`subscribe`")
    require(len(home.installed()) == count, "Not every skill was installed.")
    yield run("sync", label="`sync`, nothing changed")
    for look in LOOKS:
        yield run(*look)
    first = repo.head
    repo.commit({"skills/skill-1/SKILL.md": skill_md("skill-1", "Changed.\n")})
    yield run("sync", label="`sync`, one skill changed")
    require("Changed." in home.read("skill-1"), "The change did not arrive.")
    yield run("rollback", "team")
    yield run("pin", "team")
    yield run("unpin", "team")
    yield run("disable", "skill-1")
    yield run("enable", "skill-1")
    write(home.store / "skill-2/notes.md", "Mine.")
    yield run("diff", "skill-2")
    yield run("publish", "skill-2")
    yield run("reset", "skill-2")
    yield run("restore", "skill-2")
    repo.commit({"skills/skill-3/SKILL.md": skill_md("skill-3", "!`date`\n")})
    home.run("sync", status=3)
    yield run("approve", "skill-3")
    yield "daemon repairs a link", repair_time(home)
    yield run("unsubscribe", "team")
    write_files(home.claude.parent, fixtures.generated_files(count))
    yield run("adopt")
    require(len(home.installed()) == count, "Not every skill was adopted.")
    repo.git("reset", "--quiet", "--hard", first)
    for branch in repo.git("for-each-ref", "--format=%(refname)", "refs/heads").split():
        repo.git("update-ref", "-d", branch) if branch != "refs/heads/main" else None
    shutil.rmtree(root / "round")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, nargs="+", default=[10, 200, 2000])
    parser.add_argument("--agents", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--runs", type=int, default=5)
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
