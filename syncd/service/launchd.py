"""The launchd agent. Only launchctl's exit status is used: its manual says that its output may change."""

import os
import plistlib
import time

from syncd.config.paths import Paths
from syncd.service.launch import Launch, run_tool, template, try_tool, why_failed
from syncd.util.problems import Problem

LABEL = "local.syncd"


class Launchd:
    name = "launchd"

    def __init__(self, paths: Paths) -> None:
        self.path = f"{paths.home}/Library/LaunchAgents/{LABEL}.plist"
        self._log = f"{paths.logs}/daemon.log"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{LABEL}"

    def render(self, launch: Launch) -> str:
        job = plistlib.loads(template(f"{LABEL}.plist")) | {
            "ProgramArguments": launch.command,
            "EnvironmentVariables": launch.environment,
            "StandardOutPath": self._log,
            "StandardErrorPath": self._log,
        }
        return plistlib.dumps(job, sort_keys=False).decode()

    def why_unavailable(self) -> str:
        cause = why_failed(try_tool("launchctl", "print", self._domain))
        return cause and f"{cause} (a launchd agent needs you to be logged in at the Mac's screen)"

    def is_active(self) -> bool:
        return try_tool("launchctl", "print", self._target).returncode == 0

    def start(self) -> None:
        os.makedirs(os.path.dirname(self._log), exist_ok=True)
        self._unload()  # launchd reads the file only when it loads the job.
        run_tool("launchctl", "enable", self._target)  # A disabled job cannot be loaded.
        run_tool("launchctl", "bootstrap", self._domain, self.path)

    def remove(self) -> None:
        self._unload()
        os.unlink(self.path)

    def advice(self) -> list[Problem]:
        return []

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        if follow:
            return ["tail", "-n", str(lines), "-F", self._log]
        return ["tail", "-n", str(lines), self._log if os.path.exists(self._log) else os.devnull]

    def _unload(self) -> None:
        if not self.is_active():
            return
        # This may return, even with an error, before the job is gone.
        try_tool("launchctl", "bootout", self._target)
        deadline = time.monotonic() + 15
        while self.is_active():
            if time.monotonic() > deadline:
                run_tool("launchctl", "bootout", self._target)
                return
            time.sleep(0.1)
