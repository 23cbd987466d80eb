"""syncd beside its peers, whole processes, with no network. Linux: python -m benchmarks.peers [REPOSITORY...]

Needs Node 22.20 or newer, npm and gh on PATH.
"""

import argparse
import os
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks import fixtures
from benchmarks.fixtures import require, timed
from benchmarks.tools import QUIET, TOOLS, install_peers
from tests.support.home import Home

WORK = ("First install", "Nothing changed", "One skill changed")


def offered(home):
    return sorted(path.parent.name for path in home.claude.glob("*/SKILL.md"))


def one_round(root, repo, prefix, times):
    """Every tool does each piece of work in turn, so a slow moment of the machine hits them alike."""
    homes, updates = {}, {}
    for tool, prepare in TOOLS.items():
        home = homes[tool] = Home(root / "homes", tool.replace(" ", "-"))
        home.add_agents(*fixtures.AGENTS[:4])
        install, updates[tool] = prepare(home, repo, prefix)
        times[WORK[0]].setdefault(tool, []).append(timed(home, *install, env=QUIET))
        # The tools disagree about templates and repeated names, and about little else.
        require(len(offered(home)) >= 0.9 * len(offered(homes["syncd"])) > 0, f"{tool} installed too little.")
    updates = {tool: update for tool, update in updates.items() if update}
    for tool, update in updates.items():
        times[WORK[1]].setdefault(tool, []).append(timed(homes[tool], *update, env=QUIET))

    rows = homes["syncd"].json("list")["skills"]
    row = next(row for row in rows if all(row["name"] in offered(home) for home in homes.values()))
    path, mark = Path(row["path"], "SKILL.md"), f"\nChanged after {repo.head}.\n"
    first = repo.head
    repo.commit({path: (repo.path / path).read_bytes() + mark.encode()})
    for tool, update in updates.items():
        times[WORK[2]].setdefault(tool, []).append(timed(homes[tool], *update, env=QUIET))
        require(
            mark in (homes[tool].claude / row["name"] / "SKILL.md").read_text(), f"{tool} did not update."
        )
    repo.git("reset", "--quiet", "--hard", first)
    count = len(offered(homes["syncd"]))
    shutil.rmtree(root / "homes")
    return count


def measure(root, repo, prefix, runs):
    times = {work: {} for work in WORK}
    for _ in range(runs + 1):
        count = one_round(root, repo, prefix, times)
    medians = {
        work: {tool: statistics.median(ms[1:]) for tool, ms in row.items()} for work, row in times.items()
    }
    return f"{repo.path.name} ({count})", medians  # The first round only warms the caches.


def lead(row):
    return min(ms for tool, ms in row.items() if tool != "syncd") / row["syncd"]


def draw(results, path):
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "syncd", "font.size": 9})
    figure, panels = pyplot.subplots(
        1, len(WORK), figsize=(10, 1 + len(results)), sharey=True, layout="constrained"
    )
    for panel, work in zip(panels, WORK, strict=True):
        for place, (tool, colour) in enumerate(zip(TOOLS, ("#0b6bcb", "#777", "#aaa", "#ccc"), strict=True)):
            rows = [
                (index + place / 5, row[work][tool])
                for index, row in enumerate(results.values())
                if tool in row[work]
            ]
            if rows:
                bars = panel.barh(*zip(*rows, strict=True), height=0.18, color=colour, label=tool)
                panel.bar_label(bars, fmt="{:,.0f}", padding=2)
        panel.set(title=work, xlabel="ms, less is better", xmargin=0.2)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks([index + 0.3 for index in range(len(results))], list(results))
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "repositories", nargs="*", type=Path, help="local clones; generated ones if none is given"
    )
    parser.add_argument("--peers", type=Path, default=Path(".peers"), help="where the peers are installed")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--chart", type=Path, help="draw the results in this file; needs matplotlib")
    options = parser.parse_args()
    prefix = options.peers.resolve()
    install_peers(prefix)
    if os.readlink("/proc/self/ns/net") == os.environ.setdefault(
        "OUTER_NET", os.readlink("/proc/self/ns/net")
    ):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp(
            "unshare", ["unshare", "--net", *as_root, sys.executable, "-m", "benchmarks.peers", *sys.argv[1:]]
        )

    with fixtures.scratch() as root:
        repos = [
            fixtures.snapshot_of(path.resolve().as_uri(), root / path.stem) for path in options.repositories
        ]
        repos = repos or [fixtures.generated_repo(root / f"generated-{count}", count) for count in (15, 200)]
        results = dict(measure(root, repo, prefix, options.runs) for repo in repos)
        rows = [
            [name, work, *(row.get(tool, "") for tool in TOOLS), f"{lead(row):.1f}x"]
            for name, medians in results.items()
            for work, row in medians.items()
        ]
        fixtures.print_table(["Repository (skills)", "Work", *TOOLS, "Lead"], rows)
        if options.chart:
            draw(results, options.chart)


if __name__ == "__main__":
    main()
