"""Kill syncs at random moments, then poll a skill while it is updated. Exits 1 if a guarantee breaks.

Usage: python scripts/stress.py [--kills N] [--reads N] [--updates N] [--seed N]
It works in a throwaway home under TMPDIR.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.faults import disk
from tests.faults.driver import Child, run
from tests.faults.scenes import MINE, edit
from tests.support.home import Home
from tests.support.repo import Repo, skill_md

NAMES = [f"skill-{number}" for number in range(6)]
EDITED = NAMES[0]
VERSION = re.compile(rb"Version (\d+)\.")


def release(name, number):
    text = f"Version {number}.\n"
    files = {f"references/{index}.txt": text * 50 for index in range(6)} | {f"only-{number}.txt": text}
    return files | {"SKILL.md": skill_md(name, f"{text}\nOne.\nTwo.\nThree.\n")}


class Bench:
    """A home that follows one repository, with a linked agent, a copied one and an edited skill."""

    def __init__(self, root):
        self.home = Home(root)
        os.environ.clear()
        os.environ.update(self.home.env)
        self.home.add_agents(".claude", disk.COPIES)
        self.repo, self.version = Repo(f"{root}/team"), 0
        self.home.configure(disk.COPYING + self.repo.table())
        self.push()
        run(self.home, "sync")
        edit(self.home.store / EDITED)
        run(self.home, "sync")

    def push(self):
        self.version += 1
        files = {
            f"skills/{name}/{path}": text
            for name in NAMES
            for path, text in release(name, self.version).items()
        }
        self.repo.commit({"skills": None} | files)

    def versions(self):
        """Those that are live, after checking that every agent has every skill, whole."""
        offered, numbers = disk.offered(self.home), set()
        assert offered.keys() == {(place, name) for place in disk.places(self.home) for name in NAMES}
        for (place, name), files in offered.items():
            assert files, f"{name} is missing from {place}"
            number = int(VERSION.search(files["SKILL.md"][0])[1])
            expected = release(name, number)
            expected["SKILL.md"] += MINE * (name == EDITED)
            found = {path: data.decode() for path, (data, _) in files.items() if path != ".syncd.json"}
            assert found == expected, f"{name} is mixed in {place}"
            numbers.add(number)
        return numbers

    def converge(self):
        """How long the sync took."""
        started = time.monotonic()
        run(self.home, "sync")
        seconds = time.monotonic() - started
        assert self.versions() == {self.version}, "a whole sync left a skill behind"
        assert not disk.parked(self.home)
        disk.assert_tidy(self.home)
        return seconds


def kill_at_random(bench, kills, chance):
    home, moments, seconds = bench.home, Counter(), 0
    while moments.total() < kills:
        bench.push()
        if not seconds or chance.random() < 0.05:  # The machine's load changes.
            seconds = bench.converge()
            continue
        child = Child(home, "sync")
        time.sleep(chance.uniform(0, seconds))
        os.kill(child.pid, signal.SIGKILL)
        result, live = child.wait(), bench.versions()
        if not result.killed:
            assert (result.status, live) == (0, {bench.version}), result
        elif bench.version in live:
            moments["after the first swap"] += 1
        elif any(home.work.glob(f"staging/*/*/only-{bench.version}.txt")):
            moments["while building"] += 1
        else:
            moments["while fetching or planning"] += 1
        if chance.random() < 0.5:  # Otherwise the next kill lands on what this one left.
            bench.converge()
    bench.converge()
    print(f"{kills:,} kills left no skill missing or mixed: {dict(moments)}")


def poll(paths, stop, reads, misses):
    while not stop.is_set():
        for path in paths * 500:
            try:
                with open(path, "rb", buffering=0) as file:
                    is_whole = file.read().endswith(b"Three.\n")
            except OSError:
                is_whole = False
            if not is_whole:
                misses.value += 1
        reads.value += len(paths) * 500


def read_during_updates(bench, least_reads, least_updates):
    context = multiprocessing.get_context("fork")
    stop, reads, misses = context.Event(), context.RawValue("q"), context.RawValue("q")
    paths = [f"{folder}/{NAMES[1]}/SKILL.md" for folder in disk.places(bench.home).values()]
    reader = context.Process(target=poll, args=(paths, stop, reads, misses), daemon=True)
    reader.start()
    updates = 0
    while reads.value < least_reads or updates < least_updates:
        assert reader.is_alive()
        bench.push()
        bench.converge()
        updates += 1
    stop.set()
    reader.join()
    print(f"{misses.value:,} of {reads.value:,} reads missed during {updates:,} updates")
    assert not misses.value


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for option, default in (("kills", 1000), ("reads", 1_000_000), ("updates", 100), ("seed", 1)):
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="syncd-stress-") as root:
        bench = Bench(os.path.realpath(root))
        kill_at_random(bench, options.kills, random.Random(options.seed))
        read_during_updates(bench, options.reads, options.updates)


if __name__ == "__main__":
    main()
