"""The daemon's repair time, idle cost and growth. Linux only: python -m benchmarks.daemon"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.daemon.running import Daemon
from tests.support.home import Home, eventually
from tests.support.repo import Repo, skill_md, skills

PROJECT = Path(__file__).resolve().parent.parent


def status_number(path, field):
    return next(
        int(line.split()[1]) for line in path.read_text().splitlines() if line.startswith(f"{field}:")
    )


def wake_ups(pid):
    fields = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    threads = list(Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(status_number(thread, field) for thread in threads for field in fields)


def footprint(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    notices = [path.read_text() for path in (process / "fdinfo").iterdir()]
    return {
        "passes": daemon.state["passes"],
        "RSS MB": round(status_number(process / "status", "VmRSS") / 1024, 1),
        "threads": status_number(process / "status", "Threads"),
        "descriptors": len(notices),
        "watches": sum(notice.count("inotify wd:") for notice in notices),
        "children": sum(len(path.read_text().split()) for path in process.glob("task/*/children")),
        "cache kB": size_of(daemon.home.cache),
        "state kB": size_of(daemon.home.state) + size_of(daemon.home.work),
    }


def size_of(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*")) // 1000


def settle(daemon):
    passes = None
    while passes != (passes := daemon.state["passes"]):
        time.sleep(2)


def repair(daemon, link):
    """Milliseconds until a deleted link is back."""
    began = time.perf_counter()
    link.unlink()
    while not link.exists():
        if time.perf_counter() > began + 30:
            sys.exit(f"{link} was not repaired. The daemon reports: {daemon.state['problems']}")
        time.sleep(0.001)
    return (time.perf_counter() - began) * 1000


def measure_repairs(daemon, names):
    times = []
    for name in itertools.islice(itertools.cycle(names), 50):
        times.append(repair(daemon, daemon.home.claude / name))
        time.sleep(0.3)
    print(
        f"Repair of a link, 50 times: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
    )


def measure_idling(daemon, seconds):
    settle(daemon)
    before = wake_ups(daemon.process.pid)
    time.sleep(seconds)
    woke = wake_ups(daemon.process.pid) - before
    print(f"Idle for {seconds} s: {woke} wake-ups, {footprint(daemon)['RSS MB']} MB RSS")


def measure_growth(daemon, repo, names, passes):
    # Spread over many links, or the daemon would take this for a fight and back off.
    folders = (daemon.home.claude, daemon.home.path / ".codeium/windsurf/skills")
    links = itertools.cycle([folder / name for folder in folders for name in names])
    rows, updates = [footprint(daemon)], 0
    for goal in range(passes // 5, passes + 1, passes // 5):
        while daemon.state["passes"] < rows[0]["passes"] + goal:
            updates += 1
            update(daemon, repo, names[updates % len(names)], f"Version {updates}.\n")
            for link in itertools.islice(links, 10):
                repair(daemon, link)
        settle(daemon)
        rows.append(footprint(daemon))
    print(f"Growth over {updates} pushed updates, with ten repairs after each:")
    for row in (rows[0].keys(), *(row.values() for row in rows)):
        print("".join(f"{value:>13}" for value in row))


def update(daemon, repo, name, body):
    repo.commit(skills(name, body=body))
    daemon.reload()
    eventually(lambda: body in daemon.home.read(name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=200)
    parser.add_argument("--idle", type=int, default=60, help="seconds")
    parser.add_argument("--passes", type=int, default=5000, help="0 skips the growth run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        home = Home(root)
        home.add_agents(".claude", ".codex", ".cursor", ".codeium/windsurf")
        os.environ.clear()
        os.environ.update(home.env)
        names = [f"skill-{number}" for number in range(options.skills)]
        files = {f"skills/{name}/SKILL.md": skill_md(name, "Do the thing.\n" * 200) for name in names}
        files |= {f"skills/{name}/references/notes.md": f"About {name}.\n" * 200 for name in names}
        repo = Repo(Path(root) / "team", files)
        repo.git("config", "uploadpack.allowFilter", "true")
        home.configure(f'interval = "1h"\n{repo.table()}')
        daemon = Daemon(home, {"PYTHONPATH": str(PROJECT)})
        try:
            eventually(lambda: all((home.claude / name).exists() for name in names), 120)
            measure_idling(daemon, options.idle)
            measure_repairs(daemon, names)
            if options.passes >= 5:
                settle(daemon)
                measure_growth(daemon, repo, names, options.passes)
        finally:
            began = time.perf_counter()
            status = daemon.stop()
        print(f"SIGTERM: exit {status} after {(time.perf_counter() - began) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
