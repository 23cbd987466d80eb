import queue
import threading
import time

import pytest
from apscheduler.executors.pool import ThreadPoolExecutor

from syncd.config.load import load_config
from syncd.config.paths import find_paths
from syncd.daemon.fetcher import Check, Fetcher, Finished
from syncd.daemon.schedule import Schedule, longest_wait, next_wait
from syncd.util.problems import Problem
from tests.support.home import eventually
from tests.support.repo import skills
from tests.support.servers import http_host

OFFLINE = Problem("network", "No route.", "Wait.")


def test_each_source_keeps_its_own_interval_and_a_failing_one_stops_no_other(
    home, make_repo, start, tmp_path
):
    fast, slow, manual = (make_repo(name, skills(name)) for name in ("fast", "slow", "manual"))
    home.configure(
        f'interval = "1h"\n[sources.gone]\nurl = "file://{tmp_path}/gone"\n'
        + fast.table(more='interval = "1s"')
        + slow.table()
        + manual.table(more='interval = "manual"')
    )
    daemon = start()
    eventually(lambda: home.installed() == ["fast", "slow"])
    slow.commit(skills("slow-2"))
    fast.commit(skills("fast-2"))
    eventually((home.claude / "fast-2").exists)
    assert home.installed() == ["fast", "fast-2", "slow"]
    assert set(daemon.state["next_checks"]) == {"fast", "slow", "gone"}
    assert daemon.state["checked"]["gone"]["code"] == "no-repository"


def test_jitter_spreads_checks_without_passing_the_interval():
    waits = [next_wait(300, 0, offline=False) for _ in range(500)]
    assert 240 <= min(waits) < 260 < 280 < max(waits) <= 300


@pytest.mark.parametrize(
    ("interval", "offline", "waits"),
    [
        (300, False, [300, 600, 1200, 2400, 3600, 3600]),
        (300, True, [15, 600, 1200, 2400, 3600, 3600]),
        (86400, True, [15, 600, 1200, 2400, 4800, 9600]),
        (1, True, [1, 2, 4, 8, 16, 16]),
    ],
)
def test_failures_double_the_wait_up_to_a_ceiling(interval, offline, waits):
    assert [longest_wait(interval, failures, offline=offline) for failures in range(1, 7)] == waits
    assert longest_wait(interval, 10**6, offline=offline) == max(interval, waits[-1])


class Scripted(Fetcher):
    """A fetcher whose checks end when and how the test says."""

    def __init__(self):
        self.begun, self.outcomes, self.woken = (queue.SimpleQueue() for _ in range(3))
        self.schedule = Schedule(find_paths(), lambda: self.woken.put(1), lambda: True)
        super().__init__(self.schedule)

    def work(self, check):
        self.begun.put(check)
        return Finished(dict.fromkeys("ab", self.outcomes.get(timeout=30)), {})

    def end(self, problem=None):
        self.outcomes.put(problem)
        self.woken.get(timeout=30)
        return self.schedule.collect()


@pytest.fixture
def scheduled(tmp_path, home, monkeypatch):
    """A fetcher whose one check, for two spellings of a repository, has begun."""
    urls = {"a": f"{tmp_path}/repo", "b": f"file://{tmp_path}/repo"}
    table = {"interval": "1h", "sources": {name: {"url": url} for name, url in urls.items()}}
    fetcher = Scripted()
    monkeypatch.setattr(Check, "work", lambda check: fetcher.work(check))
    fetcher.follow(load_config(find_paths(), table))
    yield fetcher, fetcher.begun.get(timeout=30)
    fetcher.outcomes.put(None)
    fetcher.schedule.stop()


def test_a_returning_network_ends_the_back_off(scheduled):
    fetcher, check = scheduled
    check.failures = 5
    fetcher.end(OFFLINE)
    backed_off = fetcher.next_checks["a"]
    fetcher.network_returned()
    assert fetcher.next_checks["a"] <= time.time() + 5 < backed_off


def test_a_request_during_a_fetch_brings_another_after_it(scheduled):
    fetcher, check = scheduled
    fetcher.check_now()
    assert fetcher.begun.empty()
    fetcher.end()
    assert fetcher.begun.get(timeout=30) is check


def test_a_source_removed_during_its_fetch_is_not_checked_again(scheduled):
    fetcher, _ = scheduled
    fetcher.follow(load_config(find_paths(), {}))
    assert fetcher.end() == []
    assert fetcher.schedule.scheduler.get_jobs() == []


def test_a_clock_set_back_does_not_put_checks_off(scheduled):
    fetcher, check = scheduled
    fetcher.end()
    check.due += 86400
    fetcher.clock_jumped()
    assert fetcher.next_checks["a"] <= time.time() + 3600


def test_checks_that_passes_ask_for_are_spaced(scheduled):
    fetcher, _ = scheduled
    fetcher.end()
    first = time.time()
    fetcher.hurry({"a"})
    fetcher.end()
    for _ in range(10):
        fetcher.hurry({"a"})
    assert first + 2.9 < fetcher.next_checks["a"] <= time.time() + 3


def test_a_host_that_names_a_time_is_left_alone_until_then_even_across_a_restart(home, start, tmp_path):
    asked = []
    with http_host(tmp_path) as host:
        host.intercept = lambda *_: asked.append(1) or (429, ["Retry-After: 3600"], b"")
        home.configure(f'interval = "1s"\n[sources.busy]\nurl = "{host.url}/busy"\n')
        began, daemon = time.time(), start()
        eventually(lambda: daemon.state["checked"])
        requests, passes = len(asked), daemon.state["passes"]
        daemon.reload()
        eventually(lambda: daemon.state["passes"] > passes)
        assert daemon.state["next_checks"]["busy"] > began + 3600
        daemon.stop()
        assert start().state["next_checks"]["busy"] > began + 3600
        assert len(asked) == requests


def test_stopping_while_work_is_being_handed_out_fails_no_thread(monkeypatch):
    failures, handing_out = [], threading.Event()
    monkeypatch.setattr(threading, "excepthook", failures.append)
    submit = ThreadPoolExecutor.submit_job

    def slowly(*arguments):
        handing_out.set()
        time.sleep(0.2)
        submit(*arguments)

    monkeypatch.setattr(ThreadPoolExecutor, "submit_job", slowly)
    schedule = Schedule(find_paths(), lambda: None, lambda: True)
    schedule.scheduler.add_job(list, executor="checks")
    assert handing_out.wait(30)
    schedule.stop()
    assert failures == []
