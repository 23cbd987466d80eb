"""Full, read-only and separate file systems, all real."""

import os
import shutil
from itertools import count

import pytest

from tests.faults import disk, mounts, scenes
from tests.faults.disk import COPIES, COPYING
from tests.faults.driver import at_step, die, run, unprivileged
from tests.faults.mounts import with_own_mounts
from tests.faults.scenes import MINE, SYNC, edit, version
from tests.support.repo import skills

PAGE = 4096


def leave_free(folder, size):
    filler = folder / "filler"
    filler.unlink(missing_ok=True)
    status = os.statvfs(folder)
    filler.write_bytes(bytes(max(0, status.f_bavail * status.f_frsize - size)))
    return filler


def assert_merged(folder):
    text = (folder / "SKILL.md").read_text()
    assert "Version 2" in text
    assert MINE in text


@pytest.mark.parametrize("full", [".agents", ".cache", "."])
@with_own_mounts
def test_a_full_disk_leaves_skills_whole_and_says_so(home, make_repo, full):
    settings = (home.path / ".gitconfig").read_text()
    mounts.tmpfs(home.path / full, "1m")
    (home.path / ".gitconfig").write_text(settings)
    home.add_agents(".claude")
    repo = scenes.installed(home, make_repo)
    edit(home.store / "a")
    repo.commit(version(2))
    before, seen = disk.offered(home), []
    for pages in range(100):
        filler = leave_free(home.path / full, pages * PAGE)
        result = run(home, "sync", status=(0, 1))
        seen.append(disk.offered(home))
        assert MINE in home.read("a")
        if result.status == 0:
            break
        assert "disk" in result.codes, result
    assert_merged(home.store / "a")
    assert len(seen) > 3
    for now in seen:
        disk.assert_whole(now, before, seen[-1])
    filler.unlink()
    assert len(disk.trashed(home)) == 1
    disk.assert_tidy(home)
    disk.assert_settled(home)


@with_own_mounts
def test_a_skill_that_does_not_fit_holds_up_no_other(home, make_repo):
    mounts.tmpfs(home.path / ".agents", "1m")
    home.configure(make_repo("team", skills("a", "b") | {"skills/a/large": bytes(2_000_000)}).table())
    assert run(home, "sync", status=[1]).codes == ["disk"]
    assert home.installed() == ["b"]
    disk.assert_tidy(home)


@pytest.mark.parametrize("folder", [".agents", ".cache", ".codeium"])
@with_own_mounts
def test_a_read_only_mount_is_reported_and_outlived(home, make_repo, folder):
    home.add_agents(COPIES)
    mounts.bind(home.path / folder)
    repo = scenes.installed(home, make_repo, COPYING)
    edit(home.store / "a")
    run(home, *SYNC)
    repo.commit(version(2))
    before = disk.offered(home)
    mounts.set_access(home.path / folder, "ro")
    assert "disk" in run(home, "sync", status=[1]).codes
    now = disk.offered(home)
    mounts.set_access(home.path / folder, "rw")
    run(home, "sync")
    disk.assert_whole(now, before, disk.offered(home))
    assert_merged(home.store / "a")
    assert_merged(home.path / COPIES / "a")
    disk.assert_tidy(home)


@pytest.mark.parametrize("folder", [".", "a"])
def test_a_merge_that_may_not_go_live_leaves_nothing_behind(home, make_repo, folder):
    scenes.merge(home, make_repo)
    before = disk.offered(home)
    (home.store / folder).chmod(0o555)
    for _ in range(2):
        assert "disk" in run(home, *SYNC, faults=[unprivileged], status=[1]).codes
    assert disk.offered(home) == before
    assert disk.parked(home) == disk.trashed(home) == []
    (home.store / folder).chmod(0o755)
    run(home, *SYNC, faults=[unprivileged])
    assert_merged(home.store / "a")


def test_read_only_folders_inside_a_skill_stop_nothing(home, make_repo):
    scenes.update(home, make_repo)
    (home.store / "a/node_modules/x").mkdir(parents=True)
    (home.store / "a/node_modules/x/index.js").write_text("1")
    (home.store / "a/node_modules/x").chmod(0o555)
    run(home, *SYNC, faults=[unprivileged])
    assert home.read("a", "node_modules/x/index.js") == "1"
    assert "Version 2" in home.read("a")
    disk.assert_tidy(home)


@pytest.mark.parametrize("separate", [mounts.tmpfs, mounts.bind])
@with_own_mounts
def test_copies_on_another_mount_are_merged_trashed_and_restored(home, make_repo, separate):
    separate(home.path / ".codeium")
    scenes.merge_into_a_copy(home, make_repo)
    copy = home.path / COPIES / "a"
    os.mkfifo(copy / "pipe")
    run(home, *SYNC)
    assert_merged(copy)
    assert ["Version 1" in (path / "SKILL.md").read_text() for path in disk.trashed(home)] == [True]
    run(home, "reset", "a")
    assert MINE not in (copy / "SKILL.md").read_text()
    run(home, "restore", "a")
    assert_merged(copy)
    assert sorted(os.listdir(copy.parent)) == ["a", "b"]
    disk.assert_tidy(home)
    disk.assert_settled(home)


@with_own_mounts
def test_neighbouring_agents_on_another_mount_keep_their_own_edits(home, make_repo):
    mounts.tmpfs(home.path / "disk")
    home.add_agents("disk/one", "disk/two")
    agents = '[agents]\ncopy = ["one", "two"]\ncustom = { one = "~/disk/one", two = "~/disk/two" }\n'
    scenes.installed(home, make_repo, agents)
    edit(home.path / "disk/two/a")
    run(home, "disable", "a")
    run(home, "enable", "a")
    assert MINE in (home.path / "disk/two/a/SKILL.md").read_text()
    assert MINE not in (home.path / "disk/one/a/SKILL.md").read_text()


@with_own_mounts
def test_links_are_kept_in_a_folder_that_is_a_mount_point(home, make_repo):
    mounts.tmpfs(home.claude)
    repo = scenes.installed(home, make_repo)
    home.configure(repo.table(more='agents = ["claude-code"]'))
    run(home, *SYNC)
    assert (home.claude / "a").resolve() == home.work / "limited/a"


@with_own_mounts
def test_a_store_that_is_a_mount_point_is_refused_and_left_alone(home, make_repo):
    scenes.merge(home, make_repo)
    before = disk.offered(home)
    mounts.bind(home.store)
    assert "mount-point" in run(home, *SYNC, status=[1]).codes
    assert disk.offered(home) == before
    assert disk.parked(home) == []


@with_own_mounts
def test_a_project_whose_git_folder_is_another_mount(home, make_repo):
    project = make_repo("project", {"syncd.toml": make_repo("team", skills("a")).table()})
    mounts.bind(project.path / ".git")
    home.run("sync", cwd=project.path)
    assert (project.path / ".agents/skills/a/SKILL.md").exists()


def bake_into_an_image(home):
    """As in a container: overlayfs cannot rename a folder that comes from a lower layer."""
    layers, agents = home.path.parent / "layers", home.path / ".agents"
    mounts.tmpfs(layers)
    shutil.copytree(agents, layers / "lower", symlinks=True)
    for name in ("upper", "work"):
        (layers / name).mkdir()
    options = f"lowerdir={layers}/lower,upperdir={layers}/upper,workdir={layers}/work,redirect_dir=off"
    mounts.mount("-t", "overlay", "-o", options, "overlay", agents)


@with_own_mounts
def test_skills_from_a_container_image_are_merged_and_removed(home, make_repo):
    repo = scenes.installed(home, make_repo)
    bake_into_an_image(home)
    edit(home.store / "a")
    repo.commit(version(2) | {"skills/b": None})
    run(home, "sync")
    assert_merged(home.store / "a")
    assert home.installed() == ["a"]
    disk.assert_tidy(home)
    disk.assert_settled(home)


@with_own_mounts
def test_a_kill_while_a_skill_leaves_an_image_loses_nothing(home, make_repo):
    scenes.merge(home, make_repo)
    before = disk.offered(home)["store", "a"]
    for number in count():
        bake_into_an_image(home)
        fault = at_step(number, die, counting=lambda event, path: path.startswith(str(home.store)))
        if not run(home, *SYNC, faults=[fault], status=None).struck:
            break
        now = disk.contents(home.store / "a")
        assert now == before or "SKILL.md" not in now, "agents are offered part of a skill"
        run(home, *SYNC)
        assert "Version 2" in home.read("a")
        assert MINE.encode() in disk.kept_bytes(home)
        disk.assert_tidy(home)
        mounts.unmount(home.path / ".agents")
    assert number > 5
