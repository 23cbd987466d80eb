"""Repositories to measure with, and timing a whole process."""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tests.support.home import Home
from tests.support.repo import Repo, Script, skill_md
from tests.support.servers import http_host

SYNCD = str(Path(sys.executable).with_name("syncd"))
AGENTS = [".claude", ".codex", ".cursor", ".codeium/windsurf", ".gemini"]
AGENTS += [".roo", ".continue", ".kiro", ".trae", ".junie"]


@contextmanager
def scratch():
    """A folder that is thrown away, with this process's own git moved into it too."""
    with tempfile.TemporaryDirectory(prefix="syncd-bench-") as folder:
        root = Path(folder).resolve()
        with mock.patch.dict(os.environ, Home(root, "author").env, clear=True):
            yield root


@contextmanager
def distant_host(root):
    """Serves `root` as a host 50 ms away does, at 50 Mbit/s. TCP and TLS each cost a round trip."""
    with http_host(root, delay=0.05) as host:
        host.connection_delay, host.bytes_per_second = 0.1, 50_000_000 // 8
        yield host


def generated_files(count, seed=1):
    """Skills shaped like public ones: a few kB of prose, and often references and a script."""
    pick = random.Random(seed)
    words = ["".join(pick.choices("etaoinshrdlu", k=pick.randint(2, 9))) for _ in range(3000)]

    def prose(lines):
        return "".join(" ".join(pick.choices(words, k=12)) + "\n" for _ in range(lines))

    files = {}
    for number in range(count):
        name = f"skill-{number}"
        files[f"skills/{name}/SKILL.md"] = skill_md(name, prose(pick.randint(20, 200)))
        for part in range(pick.choice([0, 0, 1, 2, 5])):
            files[f"skills/{name}/references/{part}.md"] = prose(pick.randint(20, 200))
        if pick.random() < 0.2:
            files[f"skills/{name}/scripts/run.sh"] = Script(f"#!/bin/sh\n# {prose(1)}")
    return files


def generated_repo(path, count):
    return packed(Repo(path, generated_files(count)))


def snapshot_of(source, path):
    """One commit that holds the files of the newest commit of any repository."""
    repo = Repo(path)
    repo.git("fetch", "--quiet", "--depth=1", source, "HEAD")
    repo.git("read-tree", "--reset", "-u", "FETCH_HEAD")
    (repo.path / ".git/shallow").unlink(missing_ok=True)
    repo.git("commit", "--quiet", "--message=Snapshot")
    return packed(repo)


def packed(repo):
    """As on GitHub: able to filter, and packed, since loose objects are served several times slower."""
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("config", "uploadpack.allowAnySHA1InWant", "true")
    repo.git("repack", "-adq")
    return repo


def timed(home, *commands, env=None, cwd=None):
    """Milliseconds that these commands take, one after the other."""
    os.sync()  # Or one tool would wait for what the last left unwritten.
    began = time.perf_counter()
    for command in commands:
        done = subprocess.run(
            command,
            env=home.env | (env or {}),
            cwd=cwd or home.path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        require(done.returncode == 0, f"{command} failed: {(done.stdout + done.stderr).decode()[-2000:]}")
    return (time.perf_counter() - began) * 1000


def require(condition, complaint):
    if not condition:
        sys.exit(complaint)


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print(
            "| " + " | ".join(f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print(flush=True)
