"""Many daemons polling one `git daemon` on loopback: python -m benchmarks.fleet

Each daemon has a home of its own and takes about 30 MB. Every phase has a time limit.
"""

import argparse
import os
import signal
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.daemon.running import Daemon
from tests.support.home import Home, eventually
from tests.support.repo import Repo, skills

PROJECT = Path(__file__).resolve().parent.parent
MOST_DAEMONS = 300


@contextmanager
def git_host(folder, port):
    """Yields a list that fills with the time of each request."""
    requests = []
    command = ["git", "daemon", "--listen=127.0.0.1", f"--port={port}", f"--base-path={folder}"]
    command += ["--export-all", "--reuseaddr", "--verbose", "--max-connections=0"]
    host = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)

    def count():
        for line in host.stderr:
            if "Request upload-pack" in line:
                requests.append(time.monotonic())

    try:
        host.stderr.readline()  # It is listening.
        threading.Thread(target=count, daemon=True).start()
        yield requests
    finally:
        os.killpg(host.pid, signal.SIGTERM)
        host.wait()


def has(home, body):
    path = home.claude / "skill-0/SKILL.md"
    return path.exists() and body in path.read_text()


def arrivals(homes, body, limit):
    """Seconds until each home's Claude Code had the new text."""
    began, waiting, times = time.monotonic(), set(homes), []
    while waiting and time.monotonic() < began + limit:
        time.sleep(0.2)
        arrived = {home for home in waiting if has(home, body)}
        times += [time.monotonic() - began] * len(arrived)
        waiting -= arrived
    if waiting:
        raise SystemExit(f"{len(waiting)} of {len(homes)} daemons had not updated after {limit} s.")
    return times


def busiest_second(times):
    return max((sum(start <= other < start + 1 for other in times) for start in times), default=0)


def report(title, times, requests):
    print(
        f"{title}: all {len(times)} updated; first {min(times):.1f} s, "
        f"median {statistics.median(times):.1f} s, "
        f"last {max(times):.1f} s. Busiest second: {busiest_second(times)} daemons, "
        f"{busiest_second(requests)} of {len(requests)} requests."
    )


def start_fleet(stack, root, url, options):
    homes = [Home(root, f"home-{number}") for number in range(options.daemons)]
    daemons = []
    stack.callback(stop_fleet, daemons)
    for home in homes:
        home.add_agents(".claude")
        home.configure(f'interval = {options.interval}\nnotify = false\n[sources.team]\nurl = "{url}"\n')
        daemons.append(Daemon(home, {"PYTHONPATH": str(PROJECT)}))
        if len(daemons) % 2 == 0:  # Two at a time, or they would starve each other of processor time.
            eventually(lambda home=home: has(home, "First"), 60)
    arrivals(homes, "First", 60)
    return homes


def stop_fleet(daemons):
    for daemon in daemons:
        daemon.process.terminate()
    print(f"Exited with status 0: {sum(daemon.stop() == 0 for daemon in daemons)} of {len(daemons)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--daemons", type=int, default=200)
    parser.add_argument("--interval", type=int, default=60, help="seconds")
    options = parser.parse_args()
    if not (1 <= options.daemons <= MOST_DAEMONS and 1 <= options.interval <= 300):
        parser.error(f"give 1 to {MOST_DAEMONS} daemons, and an interval of 1 to 300 s")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
        author = Home(root, "author")
        os.environ.clear()
        os.environ.update(author.env)
        repo = Repo(Path(root) / "host/team", skills(*(f"skill-{n}" for n in range(10)), body="First.\n"))
        repo.git("config", "uploadpack.allowFilter", "true")
        with git_host(repo.path.parent, port) as requests:
            homes = start_fleet(stack, root, f"git://127.0.0.1:{port}/team", options)
            requests.clear()
            repo.commit(skills("skill-0", body="Second.\n"))
            times = arrivals(homes, "Second", 3 * options.interval + 10)
            report(f"A push, at an interval of {options.interval} s", times, requests)
        repo.commit(skills("skill-0", body="Third.\n"))
        time.sleep(options.interval)  # Long enough for every daemon to fail.
        with git_host(repo.path.parent, port) as requests:
            times = arrivals(homes, "Third", 8 * options.interval + 10)
            report(f"After an outage of {options.interval} s", times, requests)


if __name__ == "__main__":
    main()
