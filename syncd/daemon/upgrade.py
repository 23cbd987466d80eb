"""Noticing that syncd changed on disk. Modules load on first use, so going on would mix two versions."""

import os
import subprocess
from contextlib import suppress

import syncd
from syncd.service.launch import syncd_command


class Installation:
    def __init__(self) -> None:
        self.command = syncd_command()
        self._loaded = self._last_seen = _fingerprint()

    def has_changed(self) -> bool:
        return _fingerprint() != self._loaded

    def has_settled(self) -> bool:
        """Whether the files are as they were when this was last asked."""
        before, self._last_seen = self._last_seen, _fingerprint()
        return before == self._last_seen

    def starts(self) -> bool:
        """Whether the files now on disk make a syncd that runs."""
        try:
            trial = subprocess.run([*self.command, "daemon", "--help"], capture_output=True, timeout=60)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return trial.returncode == 0


def _fingerprint() -> int:
    files = []
    for parent, folders, names in os.walk(os.path.dirname(syncd.__file__)):
        folders[:] = [folder for folder in folders if folder != "__pycache__"]
        for name in names:
            if name.endswith((".py", ".csv")):
                with suppress(OSError):
                    status = os.stat(f"{parent}/{name}")
                    files.append((parent, name, status.st_ino, status.st_size, status.st_mtime_ns))
    return hash(frozenset(files))
