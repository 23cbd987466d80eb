"""The systemd user unit. `Launchd` has the same methods."""

import os
import re

from platformdirs.unix import Unix

from syncd.service.launch import Launch, run_tool, template, try_tool, why_failed
from syncd.util.problems import Problem

UNIT = "syncd.service"
_SYSTEMCTL = ("systemctl", "--user")


class Systemd:
    name = "systemd"

    def __init__(self) -> None:
        self.path = f"{Unix().user_config_dir}/systemd/user/{UNIT}"

    def render(self, launch: Launch) -> str:
        lines = [f"Environment={_quote(f'{name}={value}')}" for name, value in launch.environment.items()]
        lines.append(f"ExecStart={_command_line(launch.command)}")
        text = template(UNIT).decode()
        body = re.sub(r"(?m)^ExecStart=.*", lambda _: "\n".join(lines), text[text.index("[Unit]") :])
        return f"# Written by `syncd service install`. Add to it with: systemctl --user edit syncd\n\n{body}"

    def why_unavailable(self) -> str:
        """Say why this user's service manager does not answer. Empty if it does."""
        return why_failed(try_tool(*_SYSTEMCTL, "show", "--property=Version"))

    def is_active(self) -> bool:
        return try_tool(*_SYSTEMCTL, "is-active", "--quiet", UNIT).returncode == 0

    def start(self) -> None:
        """Start the service afresh from its file, now and at each login."""
        # By path, since systemd does not look where an XDG_CONFIG_HOME set in a shell's profile points.
        run_tool(*_SYSTEMCTL, "enable", "--force", self.path)
        run_tool(*_SYSTEMCTL, "daemon-reload")
        run_tool(*_SYSTEMCTL, "restart", UNIT)

    def remove(self) -> None:
        """Stop the service, and delete its file."""
        if self.why_unavailable():
            wanted = f"{os.path.dirname(self.path)}/default.target.wants/{UNIT}"
            if os.path.islink(wanted):
                os.unlink(wanted)
            os.unlink(self.path)
            return
        stop = run_tool if self.is_active() else try_tool  # Stopping fails for a unit that was never loaded.
        stop(*_SYSTEMCTL, "stop", UNIT)
        try_tool(*_SYSTEMCTL, "disable", UNIT)
        if os.path.lexists(self.path):  # `disable` removes it if it is a link.
            os.unlink(self.path)
        run_tool(*_SYSTEMCTL, "daemon-reload")
        try_tool(*_SYSTEMCTL, "reset-failed", UNIT)

    def advice(self) -> list[Problem]:
        shown = try_tool("loginctl", "show-user", str(os.getuid()), "--property=Linger")
        if shown.stdout.strip() != "Linger=no":
            return []
        message = "The service runs only while you are logged in."
        return [Problem("no-linger", message, "To keep it running, run `loginctl enable-linger`.", "note")]

    def logs_command(self, lines: int, *, follow: bool) -> list[str]:
        command = ["journalctl", f"--user-unit={UNIT}", "--no-pager", f"--lines={lines}"]
        return [*command, "--follow"] if follow else command


def _command_line(command: list[str]) -> str:
    if re.search(r"[\"'\\]", command[0]):  # systemd refuses these in a program's path, however quoted.
        command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
    # Variables are expanded in arguments, but not in the program's path.
    words = [command[0], *(argument.replace("$", "$$") for argument in command[1:])]
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
