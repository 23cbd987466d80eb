"""The real `syncd daemon`, started in a throwaway home."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.support.home import COMMAND, eventually


class Daemon:
    def __init__(self, home, env=None, wrapper=()):
        self.home = home
        self.log = home.path.with_suffix(".log")
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*wrapper, *COMMAND, "daemon"],
                env=home.env | (env or {}),
                cwd=home.path,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def state(self):
        """What it has published, or nothing yet."""
        assert self.process.poll() is None, self.log.read_text()
        with suppress(FileNotFoundError):
            state = json.loads((self.home.state / "daemon.json").read_text())
            if state["pid"] == self.process.pid:
                return state
        return {"passes": 0, "problems": [], "checked": {}, "next_checks": {}}

    def ready(self):
        eventually(lambda: self.state["passes"])
        return self

    def problem(self, code):
        return next((problem for problem in self.state["problems"] if problem["code"] == code), None)

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.resume()
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()


@contextmanager
def silent_host():
    """Accepts connections on loopback and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server, f"git://127.0.0.1:{server.getsockname()[1]}/slow"
