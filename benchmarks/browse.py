"""Time `syncd browse` on a terminal: python -m benchmarks.browse [SKILLS]. Linux only."""

import os
import pty
import select
import statistics
import subprocess
import sys
import termios
import time
from pathlib import Path

from benchmarks.fixtures import AGENTS, SYNCD, generated_repo, print_table, require, scratch
from tests.support.home import Home

RUNS = 5
TYPED = "helps skill-19"


def cpu_ms(process):
    """Of the process's threads and of the children that it has waited for."""
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


def ms_until(terminal, text, began, seen):
    while text.encode() not in seen:
        require(select.select([terminal], [], [], 60)[0], f"{text} never came: {seen[-500:]}")
        seen.extend(os.read(terminal, 65536))
    return (time.perf_counter() - began) * 1000


def drain(terminal):
    while select.select([terminal], [], [], 0.3)[0]:
        os.read(terminal, 65536)


def measure(home, *arguments):
    """Give the time and CPU time until the list shows, until its columns do, and for one key and its page."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    streams, began = dict.fromkeys(("stdin", "stdout", "stderr"), theirs), time.perf_counter()
    env = home.env | {"TERM": "xterm-256color"}
    process = subprocess.Popen([SYNCD, "browse", *arguments], env=env, cwd=home.path, **streams)
    try:
        seen = bytearray()
        opening = ms_until(ours, "skill-10", began, seen), cpu_ms(process)
        opening += ms_until(ours, "listing", began, seen), cpu_ms(process)
        drain(ours)
        before, keys = cpu_ms(process), []
        for length, letter in enumerate(TYPED, 1):
            began = time.perf_counter()
            os.write(ours, letter.encode())
            keys.append(ms_until(ours, f"{TYPED[:length]}▏", began, bytearray()))
            drain(ours)
        return *opening, statistics.median(keys), (cpu_ms(process) - before) / len(TYPED)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def medians(home, *arguments):
    runs = [measure(home, *arguments) for _ in range(RUNS)]
    return map(statistics.median, zip(*runs, strict=True))


def main():
    with scratch() as root:
        repo, home = generated_repo(root / "skills", int(sys.argv[1]) if sys.argv[1:] else 2000), Home(root)
        home.add_agents(*AGENTS)
        rows = [("Picker, fetched before", *medians(home, repo.url))]
        home.run("subscribe", repo.url)
        time.sleep(2)  # Files that are younger are read afresh by every command.
        home.run("sync")
        rows.append(("Installed", *medians(home)))
    print_table(("Screen", "List, ms", "CPU", "Columns, ms", "CPU", "One key, ms", "CPU"), rows)


if __name__ == "__main__":
    main()
