import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings

from tests.support.crashes import assert_nothing_crashed
from tests.support.home import Home
from tests.support.macos import case_folding, fsevents, mac_paths  # noqa: F401
from tests.support.repo import Repo

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
# Shrinking a sequence of real commands takes hours, so the first failure is printed as it was found.
settings.register_profile("long", deadline=None, database=None, max_examples=5000, phases=[Phase.generate])
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--stand-in", action="append", default=[], help="give every test this macOS fixture")


@pytest.fixture(autouse=True)
def stand_ins(request, home):
    for name in request.config.getoption("--stand-in"):
        request.getfixturevalue(name)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test, and all that it starts, lives in a throwaway home that has Claude Code."""
    home = Home(tmp_path)
    # This checkout, whichever one is installed. Any further home takes it from the environment.
    home.env["PYTHONPATH"] = str(Path(__file__).parents[1])
    home.add_agents(".claude")
    monkeypatch.chdir(home.path)
    with mock.patch.dict(os.environ, home.env, clear=True):
        yield home
    assert_nothing_crashed(tmp_path)


@pytest.fixture
def make_repo(tmp_path, home):
    return lambda name, files=None: Repo(tmp_path / "repos" / name, files)
