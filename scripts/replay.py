"""Replay a repository's history through `syncd sync`, commit by commit, approving whatever is held.

Usage: python scripts/replay.py REPOSITORY
After each commit the result must equal a fresh install, or it exits 1.
It works on a clone, in throwaway homes.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.faults import disk
from tests.faults.driver import run
from tests.support.home import Home


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def subscriber(root, name, clone):
    home = Home(root, name)
    home.add_agents(".claude")
    home.configure(f'[sources.replayed]\nurl = "file://{clone}"\nref = "syncd-replay"\n')
    return home


def installed(home, leaving_out):
    """A receipt may name any commit at which the skill had its files, and what adapting replaced there."""
    found = {key: files for key, files in disk.offered(home).items() if key[1] not in leaving_out}
    for files in found.values():
        files[".syncd.json"] = json.loads(files[".syncd.json"][0]) | {"commit": "", "originals": {}}
    return found


def approve_what_is_held(home, commit, problems, totals):
    held = [problem for problem in problems if problem["code"] == "held"]
    for problem in held:
        print(f"{commit[:10]} {problem['message']}")
        if problem["skill"]:
            for power in run(home, "diff", problem["skill"], status=(0, 3)).json["powers"]:
                print(f"{'':10}   {power[:200]!r}")
        totals["skill updates held for powers" if problem["skill"] else "mass removals held"] += 1
    totals["commits with a hold"] += bool(held)
    return run(home, "approve", "--source", "replayed").json["changes"] if held else []


def replay(root, clone):
    home, totals = subscriber(root, "home", clone), Counter()
    for commit in git("-C", clone, "rev-list", "--first-parent", "--reverse", "HEAD"):
        git("-C", clone, "update-ref", "refs/heads/syncd-replay", commit)
        result = run(home, "sync", status=(0, 3)).json
        changes = result["changes"] + approve_what_is_held(home, commit, result["problems"], totals)
        actions = [change["action"] for change in changes if not change["agent"]]
        totals.update(["commits", *["commits that changed a skill"] * bool(actions), *actions])

        # Where upstream broke a skill, the last good version stays, which a fresh install never had.
        broken = {problem["skill"] for problem in result["problems"] if problem["code"] == "invalid"}
        totals["commits with an invalid skill"] += bool(broken)
        fresh = subscriber(root, "fresh", clone)
        run(fresh, "sync")
        ours, theirs = installed(home, broken), installed(fresh, broken)
        differing = sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key))
        assert not differing, f"{commit} differs from a fresh install: {differing}"
        assert not disk.trashed(home), f"{commit} took something for an edit"
        disk.assert_tidy(home)
        shutil.rmtree(fresh.path)
    for what, number in totals.items():
        print(f"{number:6,} {what}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", help="a path or URL that git can clone")
    repository = parser.parse_args().repository
    with tempfile.TemporaryDirectory(prefix="syncd-replay-") as folder:
        root = os.path.realpath(folder)
        clone = f"{root}/upstream.git"
        git("clone", "--quiet", "--bare", "--", repository, clone)
        git("-C", clone, "config", "uploadpack.allowFilter", "true")  # As the large hosts do.
        replay(root, clone)


if __name__ == "__main__":
    main()
