"""The cache and the state folder may be damaged or deleted at any moment."""

import shutil
from itertools import count

import pytest

from tests.faults import disk, scenes
from tests.faults.driver import at_step, die, run, run_out_of_space
from tests.faults.scenes import MINE, SYNC, edit, version

DAMAGE = {
    "deleted": lambda data: None,
    "emptied": lambda data: b"",
    "garbled": lambda data: data[: len(data) // 3] + bytes(byte ^ 0x55 for byte in data[len(data) // 3 :]),
}
PARTS = ["objects/pack/*.pack", "objects/pack/*.idx", "shallow", "HEAD", "config", "refs/*/*", "tips"]


def mirror(home):
    (path,) = home.cache.glob("git/*.git")
    return path


def damage(paths, change):
    paths = [path for path in paths if path.is_file()]
    assert paths
    for path in paths:
        data = change(path.read_bytes())
        path.unlink()
        if data is not None:
            path.write_bytes(data)


def delete_cache_and_state(home):
    for folder in (home.cache, home.state):
        shutil.rmtree(folder, ignore_errors=True)


def awaiting_a_merge(home, make_repo):
    scenes.installed(home, make_repo).commit(version(2))
    edit(home.store / "a")


def assert_one_sync_merges(home):
    run(home, "sync")
    assert "Version 2" in home.read("a")
    assert MINE in home.read("a")
    assert home.installed() == ["a", "b"]
    disk.assert_tidy(home)


@pytest.mark.parametrize("fetched", [False, True], ids=["before-the-fetch", "after-it"])
@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_mirror_is_rebuilt_within_one_sync(home, make_repo, how, fetched):
    awaiting_a_merge(home, make_repo)
    if fetched:
        scenes.fetch(home)
    saved = disk.Saved(home)
    for part in PARTS:
        saved.restore()
        damage(mirror(home).glob(part), DAMAGE[how])
        assert_one_sync_merges(home)


@pytest.mark.parametrize("how", DAMAGE)
def test_with_every_record_damaged_an_offline_pass_changes_nothing(home, make_repo, how):
    awaiting_a_merge(home, make_repo)
    before = disk.offered(home)
    damage([*home.cache.rglob("*"), *home.state.rglob("*")], DAMAGE[how])
    run(home, *SYNC)
    assert disk.offered(home) == before
    assert_one_sync_merges(home)


def test_bytes_that_are_not_the_commits_are_never_installed(home, make_repo):
    repo = scenes.installed(home, make_repo)
    right, wrong = (repo.git("rev-parse", f"HEAD:skills/a/{name}") for name in ("same.txt", "run.sh"))
    # Git trusts its index and its loose objects, and serves whatever they lead to.
    shutil.rmtree(mirror(home) / "objects")
    shutil.copytree(repo.path / ".git/objects", mirror(home) / "objects")
    loose = {blob: mirror(home) / "objects" / blob[:2] / blob[2:] for blob in (right, wrong)}
    damage([loose[right]], lambda _: loose[wrong].read_bytes())
    (home.store / "a/same.txt").unlink()
    run(home, "sync")
    assert home.read("a", "same.txt") == "Never changes.\n"


def test_an_edited_copy_is_merged_after_the_cache_is_deleted(home, make_repo):
    scenes.merge_into_a_copy(home, make_repo)
    delete_cache_and_state(home)
    run(home, "sync")
    assert (home.path / disk.COPIES / "a/SKILL.md").read_text() == home.read("a") + MINE


def test_stale_git_locks_are_cleared(home, make_repo):
    awaiting_a_merge(home, make_repo)
    folder = mirror(home)
    locks = [folder / f"{name}.lock" for name in ("shallow", "config", "packed-refs", "HEAD")]
    locks += [ref.with_suffix(".lock") for ref in folder.glob("refs/*/*")]
    for lock in locks:
        lock.touch()
    (folder / "witness").touch()
    assert_one_sync_merges(home)
    assert not any(lock.exists() for lock in locks)
    assert (folder / "witness").exists(), "the mirror was fetched afresh instead"


@pytest.mark.parametrize("fault", ["deletion", "kill", "no-space"])
def test_a_fault_at_each_step_of_a_fetching_sync(home, make_repo, fault):
    awaiting_a_merge(home, make_repo)
    action = {"deletion": lambda: delete_cache_and_state(home), "kill": die, "no-space": run_out_of_space}
    saved, before = disk.Saved(home), disk.offered(home)
    run(home, "sync")
    after = disk.offered(home)

    def uses_the_cache(event, path):
        return event == "git" or path.startswith((str(home.cache), str(home.state)))

    for number in count():
        saved.restore()
        faults = [at_step(number, action[fault], counting=uses_the_cache)]
        result = run(home, "sync", faults=faults, status=None)
        if not result.struck:
            break
        disk.assert_whole(now := disk.offered(home), before, after)
        assert result.status or now == after, "it reported success, and is behind"
        assert_one_sync_merges(home)
    assert number > 10
