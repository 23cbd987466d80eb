"""The checks that check_systemd.sh runs, as root, inside its virtual machine."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

HOME = Path("/home/me")
ODD = HOME / "odd $HOME 100%h"  # Holds the command, the config and Claude Code.
REPOSITORY = HOME / "team"
LINK = ODD / "claude/skills/review"
SHELL = {
    "HOME": str(HOME),
    "PATH": f"{ODD}/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "XDG_RUNTIME_DIR": "/run/user/1000",
    "XDG_CONFIG_HOME": f"{ODD}/config",
    "CLAUDE_CONFIG_DIR": f"{ODD}/claude",
}


def root(script):
    subprocess.run(["sh", "-ec", script], check=True)


def me(script, status=0):
    done = subprocess.run(
        ["sh", "-ec", script],
        user=1000,
        group=1000,
        env=SHELL,
        cwd=HOME,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert status in (None, done.returncode), f"{script}: exit {done.returncode}\n{done.stdout}"
    return done.stdout.strip()


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)


def unit(name):
    return me(f"systemctl --user show --value --property={name} syncd")


def daemon():
    return json.loads((HOME / ".local/state/syncd/daemon.json").read_text())


def log_in_to_agent():
    said = me("ssh-agent -s")
    SHELL["SSH_AUTH_SOCK"] = re.search(r"SSH_AUTH_SOCK=([^;]+)", said)[1]
    me("ssh-add -q key")
    return int(re.search(r"SSH_AGENT_PID=(\d+)", said)[1])


def push(text):
    me(f"cd team; echo {text} >> skills/review/SKILL.md; git add .; git commit -qm {text}")


def await_delivery(text):
    eventually(lambda: LINK.exists() and text in (LINK / "SKILL.md").read_text())


def configure(interval):
    text = f'interval = "{interval}"\n[sources.team]\nurl = "ssh://me@127.0.0.1{REPOSITORY}"\n'
    (ODD / "config/syncd/config.toml").write_text(text)


def prepare():
    root("""
        useradd -m -u 1000 -p '*' me; loginctl enable-linger me; systemctl start user@1000
        echo 'ListenAddress 127.0.0.1' > /etc/ssh/sshd_config.d/loopback.conf; systemctl restart ssh
    """)
    me("""
        mkdir -p "${PATH%%:*}" "$XDG_CONFIG_HOME/syncd" "$CLAUDE_CONFIG_DIR" .ssh team/skills/review
        ln -s /opt/syncd/bin/syncd "${PATH%%:*}"
        ssh-keygen -q -t ed25519 -N '' -f key; cp key.pub .ssh/authorized_keys
        echo "127.0.0.1 $(cat /etc/ssh/ssh_host_ed25519_key.pub)" > .ssh/known_hosts
        git config --global user.name Me; git config --global user.email me@example.invalid
        git init -qb main team
    """)
    push("first")
    configure("1h")


def check_install():
    said = me("syncd service install", status=1)
    assert "could not fetch team" in said, said
    yield "without the SSH key, install fails and says that the service cannot fetch"

    agent = log_in_to_agent()
    print(me("syncd service install"))
    await_delivery("first")
    assert (unit("ActiveState"), unit("UnitFileState")) == ("active", "enabled")
    yield f"install starts it, with spaces, $ and % in its paths (STATUS={unit('StatusText')})"

    me("syncd service install; syncd service status")
    assert "review" in me("syncd service logs")
    yield "a second install, status and logs"

    os.kill(agent, signal.SIGTERM)
    log_in_to_agent()
    pid = unit("MainPID")
    push("reloaded")
    me("systemctl --user reload syncd")
    await_delivery("reloaded")
    assert unit("MainPID") == pid
    yield "reload fetches in the same process, through the SSH agent of a later login"


def check_running():
    LINK.unlink()
    eventually(LINK.exists)
    yield "a deleted link comes back"

    push("overdue")
    root("date -s '+2 hours' > /dev/null")
    await_delivery("overdue")
    yield "a jump of the clock, as after sleep, brings the overdue check"

    root("systemctl stop ssh")
    me("systemctl --user reload syncd")
    eventually(lambda: daemon()["checked"]["team"] and daemon()["next_checks"]["team"] > time.time() + 200)
    push("online")
    root("systemctl start ssh; ip route add 192.0.2.0/24 dev lo")
    await_delivery("online")
    yield "a new route ends the back-off"

    pid = unit("MainPID")
    os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: unit("MainPID") not in (pid, "0") and unit("ActiveState") == "active")
    yield "it is restarted after kill -9"

    configure("5s")
    for text in ("pushed", "again"):
        push(text)
        await_delivery(text)
    yield "pushes are delivered on schedule"

    pid = unit("MainPID")
    root("""sed -i 's/^__version__.*/__version__ = "99"/' /opt/syncd/lib/*/site-packages/syncd/__init__.py""")
    eventually(lambda: '"version": "99"' in me("cat .local/state/syncd/daemon.json", status=None))
    assert (unit("MainPID"), unit("ActiveState")) == (pid, "active")
    yield "it becomes the new version after an upgrade"

    me("systemctl --user stop syncd")
    assert (unit("Result"), unit("ExecMainStatus")) == ("success", "0")
    root("systemctl restart user@1000")
    eventually(lambda: unit("ActiveState") == "active")
    yield "it stops cleanly, and starts with the user's systemd"


def check_uninstall():
    for where in ("a shell's own XDG_CONFIG_HOME", "~/.config"):
        me("syncd service uninstall; syncd service uninstall")
        assert (unit("LoadState"), unit("ActiveState")) == ("not-found", "inactive")
        assert not me("find . -name syncd.service")
        assert LINK.exists()
        yield f"uninstall from {where} leaves the skills and no unit"
        if SHELL.pop("XDG_CONFIG_HOME", None):
            SHELL["SYNCD_CONFIG"] = f"{ODD}/config/syncd/config.toml"
            me("syncd service install; syncd service install")

    me("""
        mkdir -p .local/bin .config/systemd/user; ln -s /opt/syncd/bin/syncd .local/bin
        cp /opt/syncd/lib/*/site-packages/syncd/service/units/syncd.service .config/systemd/user
        systemctl --user enable --now syncd
    """)
    assert unit("ActiveState") == "active"
    yield "the wheel's unit starts when installed by hand"


def main():
    if "syncd-check" not in Path("/proc/cmdline").read_text().split():
        sys.exit("This changes the whole machine. Run check_systemd.sh, which gives it one of its own.")
    root("systemctl --version | head -1")
    try:
        prepare()
        for checks in (check_install, check_running, check_uninstall):
            for seen in checks():
                print("ok:", seen)
    except Exception:
        root("journalctl --no-pager --lines=60 _UID=1000")
        raise
    print("All checks passed.")


if __name__ == "__main__":
    main()
