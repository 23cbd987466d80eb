import os

import pytest


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """A killed process loses nothing that it wrote, so flushing would only slow these tests."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
