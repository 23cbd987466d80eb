import os
import shutil
import socket
import tempfile
import time

from syncd.config.paths import find_paths
from syncd.reconcile.site import store_lock
from syncd.service.presence import running_daemon
from tests.daemon.running import silent_host
from tests.support.home import eventually, snapshot
from tests.support.repo import skills


def test_it_tells_systemd_that_it_is_ready(team, start):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(30)
        daemon = start({"NOTIFY_SOCKET": f"{folder}/notify"})
        assert "READY=1" in systemd.recv(4096).decode().splitlines()
        assert daemon.stop() == 0
        heard = ""
        while "STOPPING=1" not in heard:
            heard += systemd.recv(4096).decode()
        assert "STATUS=" in heard


def test_a_second_daemon_is_refused_even_after_the_state_is_deleted(home, daemon):
    assert str(daemon.process.pid) in home.run("daemon", status=1).text
    shutil.rmtree(home.state)
    assert "already running" in home.run("daemon", status=1).text
    assert eventually(lambda: running_daemon(find_paths())).pid == daemon.process.pid


def test_a_killed_daemon_is_seen_to_be_gone_and_can_be_replaced(home, daemon, start):
    assert list(running_daemon(find_paths()).next_checks) == ["team"]
    daemon.process.kill()
    daemon.process.wait()
    before = snapshot(home.path)
    assert running_daemon(find_paths()) is None
    assert snapshot(home.path) == before
    assert start().process.pid == running_daemon(find_paths()).pid


def test_sigterm_in_mid_fetch_ends_git_and_is_no_failure(home, start):
    with silent_host() as (server, url):
        home.configure(f'timeout = "1h"\n[sources.slow]\nurl = "{url}"\n')
        daemon = start()
        with server.accept()[0] as connection:
            assert daemon.stop() == 0
            connection.settimeout(30)
            while connection.recv(4096):  # Ends once no git holds the other end.
                pass
    assert not list(home.state.glob("health/[0-9a-f]*"))


def test_sigterm_ends_a_daemon_that_waits_for_another_pass(home, daemon):
    with store_lock(find_paths().work):
        daemon.reload()
        assert daemon.stop() == 0


def test_a_broken_config_leaves_the_last_good_one_in_force(home, daemon, team):
    good = home.config.read_text()
    home.configure("intervall = 5")
    assert "intervall" in eventually(lambda: daemon.problem("config"))["message"]
    team.commit(skills("new"))
    daemon.reload()
    eventually((home.claude / "new").exists)
    home.configure(good)
    eventually(lambda: not daemon.problem("config"))


def test_started_with_a_broken_config_it_waits_for_a_good_one(home, team, start):
    home.configure("[sources")
    assert start().problem("config")
    home.configure(team.table())
    eventually((home.claude / "pdf").exists)


def test_a_pass_that_fails_does_not_end_it(home, team, start):
    (home.path / ".agents").write_text("in the way")
    daemon = start()
    eventually(lambda: daemon.state["checked"])
    os.unlink(home.path / ".agents")
    eventually((home.claude / "pdf").exists)


def test_after_an_upgrade_it_becomes_the_new_version_once_that_runs(
    home, team, start, installed_copy, tmp_path
):
    package = shutil.copytree(installed_copy / "syncd", tmp_path / "installed/syncd")
    daemon = start({"PYTHONPATH": str(package.parent)})
    (package / "__init__.py").write_text("half an upgrade")
    daemon.reload()
    eventually(lambda: daemon.problem("upgrade"))
    (package / "__init__.py").write_text('__version__ = "99"\n')
    team.commit(skills("new"))
    daemon.reload()
    eventually((home.claude / "new").exists)
    assert daemon.state["version"] == "99"


def test_a_scheduled_check_is_enough_to_notice_an_upgrade(home, team, start, installed_copy, tmp_path):
    package = shutil.copytree(installed_copy / "syncd", tmp_path / "installed/syncd")
    home.configure(team.table(more='interval = "1s"'))
    daemon = start({"PYTHONPATH": str(package.parent)})
    eventually(lambda: daemon.state["checked"] and home.installed())
    passes = None
    while passes != (passes := daemon.state["passes"]):  # A pass would notice it too.
        time.sleep(1.5)
    (package / "__init__.py").write_text('__version__ = "99"\n')
    eventually(lambda: daemon.state.get("version") == "99")
