"""A throwaway home, and the real command run inside it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.crashes import assert_no_crash_in

COMMAND = [sys.executable, "-m", "syncd"]


class Home:
    """The home folder is `root/home`. The system-wide config lies beside it, in `root/etc`."""

    def __init__(self, root, name="home"):
        self.path = Path(root) / name
        self.store = self.path / ".agents/skills"
        self.work = self.path / ".agents/.syncd"
        self.claude = self.path / ".claude/skills"
        self.cache = self.path / ".cache/syncd"
        self.state = self.path / ".local/state/syncd"
        self.config = self.path / ".config/syncd/config.toml"
        self.managed_config = Path(root) / "etc/syncd/config.toml"
        # Built from nothing, so that no variable of the real session leads a test to the real home.
        self.env = {
            "HOME": str(self.path),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "XDG_CONFIG_HOME": str(self.path / ".config"),
            "XDG_CACHE_HOME": str(self.path / ".cache"),
            "XDG_STATE_HOME": str(self.path / ".local/state"),
            "XDG_DATA_HOME": str(self.path / ".local/share"),
            "XDG_CONFIG_DIRS": str(Path(root) / "etc"),
            "XDG_RUNTIME_DIR": str(Path(root) / "run"),
            "SYNCD_CLAUDE_MANAGED_DIR": str(Path(root) / "etc/claude-code"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(root),
        }
        if "PYTHONPATH" in os.environ:
            self.env["PYTHONPATH"] = os.environ["PYTHONPATH"]
        (Path(root) / "run").mkdir(mode=0o700, parents=True, exist_ok=True)
        write(self.path / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")

    def add_agents(self, *folders):
        for folder in folders:
            (self.path / folder).mkdir(parents=True, exist_ok=True)

    def configure(self, text):
        write(self.config, text)

    def run(self, *arguments, status=0, cwd=None, env=None):
        """Run syncd and check its exit status, unless that is None."""
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=cwd or self.path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            timeout=120,
        )
        done.text = done.stdout + done.stderr
        assert_no_crash_in(done.text)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.text}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def states(self, **options):
        """Each name's state: that of its first candidate, which is the winner if there is one."""
        return {row["name"]: row["state"] for row in reversed(self.json("list", **options)["skills"])}

    def installed(self):
        return sorted(os.listdir(self.store)) if self.store.exists() else []

    def read(self, name, path="SKILL.md"):
        return (self.store / name / path).read_text()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def codes(result):
    return [problem["code"] for problem in result["problems"]]


def snapshot(*folders):
    """Changes if anything in the folders is written, replaced, added or removed."""
    found = {}
    for folder in folders:
        for parent, inner, files in os.walk(folder):
            for name in inner + files:
                status = os.lstat(f"{parent}/{name}")
                found[f"{parent}/{name}"] = (status.st_ino, status.st_mode, status.st_mtime_ns)
    return found


def eventually(condition, seconds=30):
    """Wait for something that another process does. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
