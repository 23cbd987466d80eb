"""Each kind of change, cut short at each of its file-system steps in turn."""

from itertools import count

import pytest

from tests.faults import disk, scenes
from tests.faults.driver import any_step, at_step, die, moves, no_exchange, run, run_out_of_space
from tests.faults.scenes import MINE, SYNC


def outside_the_store(event, path):
    return any(part in path for part in ("/copies/", "/trash/", disk.COPIES))


# With the steps to cut each short at. The later ones build and delete as the first do, so only moves differ.
PASSES = {
    scenes.install: any_step,
    scenes.update: any_step,
    scenes.merge: any_step,
    scenes.removal: any_step,
    scenes.removal_of_an_edit: any_step,
    scenes.change_of_winner: any_step,
    scenes.rename: any_step,
    scenes.merge_into_a_copy: outside_the_store,
    scenes.managed_skill_displaces_own: moves,
    scenes.managed_source_leaves: moves,
    scenes.source_narrowed: moves,
    scenes.link_becomes_copy: moves,
    scenes.copy_becomes_link: moves,
}


class Sweep:
    """Knows the home before a command and after it, and runs it again with a fault at each step."""

    def __init__(self, home, command=None, faults=()):
        self._home, self._command, self._faults = home, command or SYNC, faults
        self._saved = disk.Saved(home)
        self.before, self._edited = disk.offered(home), MINE.encode() in disk.kept_bytes(home)
        run(home, *self._command)
        self.after, self._parked = disk.offered(home), disk.parked(home)
        assert self.before != self.after

    def results(self, action, counting=any_step):
        for number in count():
            self._saved.restore()
            faults = [*self._faults, at_step(number, action, counting=counting)]
            result = run(self._home, *self._command, faults=faults, status=None)
            if not result.struck:
                break
            self.assert_nothing_lost()
            yield result
        assert number > 2

    def assert_nothing_lost(self):
        assert not self._edited or MINE.encode() in disk.kept_bytes(self._home), "an edit is gone"

    def assert_next_pass_converges(self):
        run(self._home, *SYNC, faults=self._faults)
        assert disk.offered(self._home) == self.after
        assert disk.parked(self._home) == self._parked
        assert self._edited or not disk.trashed(self._home)
        self.assert_nothing_lost()
        disk.assert_tidy(self._home)


@pytest.mark.parametrize("scene", PASSES)
def test_kill_at_each_step(home, make_repo, scene):
    sweep = Sweep(home, scene(home, make_repo))
    for result in sweep.results(die, PASSES[scene]):
        assert result.killed
        now = disk.offered(home)
        disk.assert_whole(now, sweep.before, sweep.after)
        assert scene is not scenes.rename or now.get(("store", "a")) or now.get(("store", "z"))
        sweep.assert_next_pass_converges()


@pytest.mark.parametrize(("scene", "steps"), [(scenes.merge, any_step), (scenes.change_of_winner, moves)])
def test_failed_write_at_each_step(home, make_repo, scene, steps):
    sweep = Sweep(home, scene(home, make_repo))
    for result in sweep.results(run_out_of_space, steps):
        now = disk.offered(home)
        disk.assert_whole(now, sweep.before, sweep.after)
        assert now == sweep.after or (result.status == 1 and "disk" in result.codes)
        sweep.assert_next_pass_converges()


@pytest.mark.parametrize("scene", [scenes.merge, scenes.change_of_winner])
def test_without_exchange_a_kill_can_leave_a_name_vacant_but_never_mixed(home, make_repo, scene):
    sweep = Sweep(home, scene(home, make_repo), [no_exchange])
    vacant = 0
    for _ in sweep.results(die, moves):
        now = disk.offered(home)
        if ("store", "a") in now:
            disk.assert_whole(now, sweep.before, sweep.after)
        else:
            vacant += 1
        sweep.assert_next_pass_converges()
    assert vacant == 1


@pytest.mark.parametrize("scene", [scenes.reset, scenes.restore])
def test_a_killed_command_happened_or_did_not(home, make_repo, scene):
    sweep = Sweep(home, scene(home, make_repo))
    live_text = sweep.before["store", "a"]["SKILL.md"][0]
    for _ in sweep.results(die, moves):
        disk.assert_whole(disk.offered(home), sweep.before, sweep.after)
        run(home, *SYNC)
        assert disk.offered(home) in (sweep.before, sweep.after)
        assert live_text in disk.kept_bytes(home)
        assert not disk.parked(home)
        sweep.assert_nothing_lost()
        disk.assert_tidy(home)
