"""Pushes, edits, config changes, daily life and faults in any order.

`--hypothesis-profile=long` tries many more.
"""

import json
import os
import re
import shutil
import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.faults import disk
from tests.faults.driver import at_step, die, moves, no_exchange, run, run_out_of_space
from tests.support.home import Home, write
from tests.support.macos import drop_ds_store
from tests.support.repo import Repo, skill_md
from tests.support.servers import http_host

SOURCES = st.sampled_from(["one", "two"])
NAMES = st.sampled_from(["a", "b"])
PLACES = st.sampled_from(["store", "store", "copies"])
EDITS = st.sampled_from(["at the end", "by upstream's line", "new file"])
NOTE = re.compile(rb"<note \d+>")
IGNORED = "state/"
HOST_ERRORS = {
    "down": (503, [], b""),
    "gone": (404, [], b""),
    "login": (401, ['WWW-Authenticate: Basic realm="git"'], b""),
    "login page": (200, ["Content-Type: text/html"], b"<html>Sign in</html>"),
    "high load": (
        200,
        ["Content-Type: application/x-git-upload-pack-result"],
        b"000dpackfile\n001f\3aborting due to high load\n",
    ),
}


def release(name, number, *, with_power=False):
    """Every file names the version, and one is named after it, so that any mixture shows."""
    header = f"allowed-tools: Tool{number}\n" * with_power
    return {
        f"skills/{name}": None,
        f"skills/{name}/SKILL.md": skill_md(name, f"\nVersion {number}.\n\nOne.\nTwo.\nThree.\n", header),
        f"skills/{name}/.gitignore": f"{IGNORED}\n",
        f"skills/{name}/data/version.txt": f"Version {number}.\n",
        f"skills/{name}/only-{number}.txt": f"Version {number}.\n",
    }


def version_of(files):
    found = {path: re.findall(rb"Version (\d+)\.", data) for path, (data, _) in files.items()}
    number = int(found["SKILL.md"][0])
    expected = {path: [b"%d" % number] for path in ("SKILL.md", "data/version.txt", f"only-{number}.txt")}
    assert {path: numbers for path, numbers in found.items() if numbers} == expected, "a skill is mixed"
    return number


def notes_in(files):
    return {note for data, _ in (files or {}).values() for note in NOTE.findall(data)}


def identities(folders):
    receipts = [json.loads(path.read_text()) for folder in folders for path in folder.glob(".syncd.json")]
    return {(receipt["source"], receipt["path"]) for receipt in receipts}


class Machine(RuleBasedStateMachine):
    """One home, whose person edits skills and the config."""

    def __init__(self, root):
        super().__init__()
        self.root = tempfile.mkdtemp(dir=root)
        self.home = Home(self.root)
        self.numbers = count(1)
        self.notes = set()  # All that the person has written.
        self.own = {}  # The contents of their own folders.
        self.newest = {}  # By source and name.
        self.releases = {}  # By source and name: each number, and whether it has a power.
        self.plain = set()  # Those of them that have no power.
        self.unaccepted = {}  # The source of each version that has a power.
        self.calm = True  # Since the last whole pass, nothing has happened that may take a skill away.
        self.order, self.keys, self.disabled, self.copying = ["one", "two"], {}, set(), True

    @initialize(atomic=st.sampled_from([True, True, False]))
    def start(self, atomic):
        self.atomic, self.faults = atomic, [] if atomic else [no_exchange]
        self.home.add_agents(".claude", disk.COPIES)
        self.repos = {source: self._repo(source) for source in self.order}
        for source, name in (("one", "a"), ("two", "a"), ("two", "b")):
            self._push(source, name)
        self._configure()
        self.sync()
        self.edit("store", "a", "at the end")
        self.edit("copies", "b", "new file")

    def teardown(self):
        try:
            if hasattr(self, "repos"):
                self.sync()
                self.nothing_is_lost()
                self.skills_are_whole_and_accepted()
        finally:
            shutil.rmtree(self.root, ignore_errors=True)

    @rule(source=SOURCES, name=NAMES, force=st.booleans(), with_power=st.sampled_from([False, False, True]))
    def push(self, source, name, force, with_power):
        number = self._push(source, name, *["--amend"] * force, with_power=with_power)
        if force:  # The host forgets the old commit, too.
            self.repos[source].git("reflog", "expire", "--expire=now", "--all")
            self.repos[source].git("prune")
        if with_power:
            self.unaccepted[number] = source

    @rule(place=PLACES, name=NAMES, how=EDITS)
    def update_an_edited_skill(self, place, name, how):
        """Chance alone seldom lines these up."""
        self.edit(place, name, how)
        for source in self.repos:
            self.push(source, name, force=False, with_power=False)
        self.sync()

    @rule(source=SOURCES, name=NAMES)
    def gain_a_power(self, source, name):
        self.push(source, name, force=False, with_power=True)
        self.sync()

    @rule(source=SOURCES, name=NAMES)
    def remove_upstream(self, source, name):
        self.repos[source].commit({f"skills/{name}": None})
        self.newest.pop((source, name), None)
        self.plain.discard((source, name))
        self.calm = False

    @rule(place=PLACES, name=NAMES, how=EDITS)
    def edit(self, place, name, how):
        folder = disk.places(self.home)[place] / name
        if not (folder / ".syncd.json").exists():
            return
        note, text = self._note(), (folder / "SKILL.md").read_text()
        if how == "new file":
            write(folder / f"mine/{next(self.numbers)}.txt", note)
        elif how == "at the end" or "Version" not in text:  # A copy of an own skill has none.
            write(folder / "SKILL.md", f"{text}{note}\n")
        else:
            write(folder / "SKILL.md", text.replace("Version", f"{note}Version"))

    @rule(name=st.sampled_from(["b", "own"]))
    def make_own_skill(self, name):
        if not (self.home.store / name).exists():
            write(self.home.store / name / "SKILL.md", skill_md(name, self._note()))
            self.own[name] = disk.contents(self.home.store / name)
            self.calm = False

    @rule()
    def adopt(self):
        name = f"made-{next(self.numbers)}"
        write(self.home.claude / name / "SKILL.md", skill_md(name, self._note()))
        self.own[name], self.calm = disk.contents(self.home.claude / name), False
        self._as_its_dry_run_says("adopt")

    @rule(reviewed=st.booleans())
    def publish(self, reviewed):
        if "one" not in self.order:
            return
        number = next(self.numbers)
        name = f"sent-{number}"
        for path, text in release(name, number).items():
            if text:
                write(self.home.store / path.removeprefix("skills/"), text)
        self.calm = False
        self.sync()
        command, refs = ("publish", name, "--to", "one"), self.repos["one"].git("show-ref")
        planned = run(self.home, *command, "--dry-run", status=(0, 3)).json
        assert self.repos["one"].git("show-ref") == refs, "a dry run pushed"
        sent = run(self.home, *command, status=(0, 3)).json
        assert sent["files"] and all(planned[key] == sent[key] for key in ("files", "branch"))
        self.repos["one"].git("merge", "--quiet", sent["branch"])
        self.newest["one", name], self.calm = number, False  # Its source may be limited to some agents.
        if reviewed:
            self._push("one", name)
        self.sync()

    @rule(
        change=st.sampled_from(["reorder", "subscription", "rename", "limit", "disable", "copying"]),
        source=SOURCES,
        name=NAMES,
    )
    def change_config(self, change, source, name):
        if change == "reorder":
            self.order.reverse()
        elif change == "subscription" and source in self.order:
            self.order.remove(source)
        elif change == "subscription":
            self.order.append(source)
        elif change == "disable":
            self.disabled ^= {name}
        elif change == "copying":
            self.copying = not self.copying
        else:
            line = f'rename = {{ a = "a-{source}" }}' if change == "rename" else 'agents = ["windsurf"]'
            self.keys[source] = self.keys.get(source, set()) ^ {line}
        self._configure()
        self.calm = False

    @rule()
    def delete_cache_and_state(self):
        for folder in (self.home.cache, self.home.state):
            shutil.rmtree(folder, ignore_errors=True)

    @rule(source=SOURCES)
    def approve(self, source):
        self._accept(source)
        run(self.home, "approve", "--source", source, faults=self.faults, status=(0, 2, 3))

    @rule(name=NAMES)
    def reset(self, name):
        run(self.home, "reset", name, faults=self.faults, status=None)

    @rule(source=SOURCES, name=NAMES, step=st.integers(0, 16), fault=st.sampled_from([die, run_out_of_space]))
    def interrupted_update(self, source, name, step, fault):
        self._push(source, name)
        self.interrupted_sync(step, fault)

    @rule(step=st.integers(0, 8), fault=st.sampled_from([die, run_out_of_space]))
    def interrupted_sync(self, step, fault):
        self._sync([at_step(step, fault, counting=moves)], None)

    @rule()
    def sync(self):
        self._sync([], (0, 3))
        self.calm = True
        disk.assert_tidy(self.home)
        disk.assert_settled(self.home, self.faults)
        waiting = identities(self.home.work.glob("copies/*/parked/*/*"))
        assert waiting.isdisjoint(identities((self.home.path / disk.COPIES).glob("*"))), "an edit is stranded"
        for row in run(self.home, "list", status=None).json["skills"]:
            self._check(row)

    @invariant()
    def nothing_is_lost(self):
        assert self.notes <= set(NOTE.findall(disk.kept_bytes(self.home))), "a person's bytes are gone"
        assert {name: disk.contents(self.home.store / name) for name in self.own} == self.own

    @invariant()
    def skills_are_whole_and_accepted(self):
        for (place, name), files in disk.offered(self.home).items():
            assert files or (disk.places(self.home)[place] / name).is_symlink()
            if files and b"Version" in files["SKILL.md"][0]:
                assert version_of(files) not in self.unaccepted, "a power went live without approval"

    def _repo(self, source):
        return Repo(f"{self.root}/{source}")

    def _live(self, name):
        return (self.home.store if (self.home.store / name).exists() else self.home.work / "limited") / name

    def _check(self, row):
        if row["state"] not in ("current", "edited"):
            return
        files = disk.contents(self._live(row["name"]))
        name = json.loads(files[".syncd.json"][0])["path"].removeprefix("skills/")
        assert version_of(files) == self.newest[row["source"], name], "a skill is behind"
        copy = disk.contents(self.home.path / disk.COPIES / row["name"])
        edits = [data for path, (data, _) in (*files.items(), *copy.items()) if not path.startswith(IGNORED)]
        assert row["state"] == "current" or NOTE.search(b"".join(edits)), "a skill has a false edit"

    def _sync(self, faults, status):
        before = disk.offered(self.home)
        if faults or 1 in status:
            result = run(self.home, "sync", faults=[*self.faults, *faults], status=status)
        else:
            result = self._as_its_dry_run_says("sync")
        self.calm &= self.atomic or not result.struck
        now = disk.offered(self.home)
        for key, files in before.items() if self.calm else ():
            assert now.get(key), f"{key} is missing"
            assert notes_in(files) <= notes_in(now[key]), f"{key} no longer has an edit"
        return result

    def _as_its_dry_run_says(self, *command):
        before = disk.offered(self.home)
        dry = run(self.home, *command, "--dry-run", faults=self.faults, status=(0, 3))
        assert disk.offered(self.home) == before, "a dry run wrote"
        real = run(self.home, *command, faults=self.faults, status=(0, 3))
        planned, made = (sorted(map(str, result.json["changes"])) for result in (dry, real))
        assert planned == made, "the dry run is not the real plan"
        return real

    def _push(self, source, name, *options, with_power=False, number=None):
        number = number or next(self.numbers)
        self.releases.setdefault((source, name), {})[number] = with_power
        self.repos[source].commit(release(name, number, with_power=with_power), *options)
        # A skill that is new, or was held until now, may take the name from another.
        self.calm &= (source, name) in self.plain
        self.plain = self.plain - {(source, name)} if with_power else self.plain | {(source, name)}
        self.newest[source, name] = number
        return number

    def _accept(self, source):
        self.unaccepted = {number: owner for number, owner in self.unaccepted.items() if owner != source}

    def _note(self):
        self.notes.add((note := f"<note {next(self.numbers)}>").encode())
        return note

    def _configure(self):
        tables = [
            self.repos[name].table(more="\n".join(sorted(self.keys.get(name, ())))) for name in self.order
        ]
        self.home.configure(
            f"disabled = {sorted(self.disabled)}\n{disk.COPYING * self.copying}{''.join(tables)}"
        )


class LivedIn(Machine):
    """The same, with skills that keep state, Finder, dotfiles, a second home and a host that fails."""

    def __init__(self, root):
        super().__init__(root)
        self.cleanup = ExitStack()
        self.host = self.cleanup.enter_context(http_host(self.root))
        self.logs = {}  # The files that skills keep open, by their first note.
        self.were_live = set()  # Versions.
        self.other = None  # A second home on the same store.
        self.known_to_other = set()  # Sources. Its first sync of any other accepts powers.

    def teardown(self):
        with self.cleanup:
            super().teardown()

    @rule(name=NAMES, ignored=st.booleans())
    def open_a_log(self, name, ignored):
        folder = self.home.store / name
        if (folder / ".syncd.json").exists():
            path, note = folder / f"{IGNORED * ignored}{next(self.numbers)}.log", self._note()
            write(path, note)
            self.logs[note.encode()] = self.cleanup.enter_context(open(path, "ab", buffering=0))  # noqa: SIM115

    @rule()
    def write_to_the_logs(self):
        for log in self.logs.values():
            log.write(self._note().encode())

    @rule(name=NAMES, ignored=st.booleans(), step=st.integers(0, 6), replaces=st.booleans())
    def update_a_running_skill(self, name, ignored, step, replaces):
        """In the middle of the pass it appends to its log, and may save a file by renaming."""
        self.sync()
        self.open_a_log(name, ignored)
        folder = self.home.store / name
        notes = {f"<note {next(self.numbers)}>".encode(): log for log in self.logs.values()}
        saved, done = f"<note {next(self.numbers)}>", Path(self.root, f"saved-{next(self.numbers)}")

        def work():
            for note, log in notes.items():
                log.write(note)
            if replaces and (folder / ".syncd.json").exists():
                write(folder / IGNORED / "saving", saved)
                os.rename(folder / IGNORED / "saving", folder / IGNORED / done.name)
                done.touch()

        for source in self.repos:
            self.push(source, name, force=False, with_power=False)
        if self._sync([at_step(step, work, counting=moves)], (0, 3)).struck:
            self.notes |= notes.keys() | ({saved.encode()} if done.exists() else set())
        self.sync()
        self.write_to_the_logs()

    @rule()
    def browse_in_finder(self):
        drop_ds_store(self.home.path)

    @rule(source=SOURCES, name=NAMES, back=st.integers(2, 3))
    def revert(self, source, name, back):
        if earlier := list(self.releases.get((source, name), {}).items())[-back:]:
            number, with_power = earlier[0]
            self._push(source, name, with_power=with_power, number=number)
            self.sync()

    @rule(source=SOURCES, name=NAMES)
    def approve_and_revert(self, source, name):
        for _ in range(2):
            self.gain_a_power(source, name)
            self.approve(source)
            self.sync()
        self.revert(source, name, back=2)

    @rule(inner=st.booleans())
    def move_the_store_into_dotfiles(self, inner):
        link = self.home.store if inner else self.home.store.parent
        real, moved = link.resolve(), self.home.path / f"dotfiles-{next(self.numbers)}" / link.name
        if not real.exists():
            return
        moved.parent.mkdir()
        real.rename(moved)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(moved)
        self.home.work = self.home.store.resolve().parent / ".syncd"
        self.calm = False  # Links to limited skills dangle until the pass.
        self.sync()

    @rule()
    def move_the_store_away(self):
        self.sync()
        for folder in (self.home.work.parent, self.home.path / ".agents"):
            if os.path.lexists(folder):
                backup = folder.rename(f"{self.root}/backup-{next(self.numbers)}")
                self.notes -= notes_in(disk.contents(backup))
        self.home.work = self.home.path / ".agents/.syncd"
        self.own, self.logs, self.calm = {}, {}, False
        self.sync()

    @rule(source=SOURCES, name=NAMES, with_power=st.booleans())
    def the_other_home_hears_first(self, source, name, with_power):
        self.sync()
        self._sync_the_other_home()
        self.push(source, name, force=False, with_power=with_power)
        self._sync_the_other_home()
        newer = self._versions()
        run(self.home, "sync", "--offline", faults=self.faults, status=(0, 3))
        assert self._versions() == newer, "a home undid the other's update"
        self.sync()
        for home in (self.other, self.home):
            result = run(home, "sync", faults=self.faults, status=(0, 3))
            assert result.json["changes"] == [], "two homes do not settle"

    @rule(error=st.sampled_from(sorted(HOST_ERRORS)), name=NAMES, while_fetching=st.booleans())
    def the_host_fails(self, error, name, while_fetching):
        self.sync()
        objects = disk.without_finders(self.home.cache.glob("git/*/objects/*/*"))
        self._push("two", name)
        self.host.intercept = lambda _, body: (b"want" in body or not while_fetching) and HOST_ERRORS[error]
        try:
            result = self._sync([], (1,) if "two" in self.order else (0, 3))
        finally:
            self.host.intercept = lambda *_: None
        assert "damaged" not in result.output, "the cache is blamed for the host's error"
        assert all(path.exists() for path in objects), "the mirror did not survive the host's error"

    def _repo(self, source):
        repo = super()._repo(source)
        if source == "two":
            repo.url = f"{self.host.url}/two/.git"
        return repo

    def _check(self, row):
        super()._check(row)
        newest = self.newest.get((row["source"], row["path"].removeprefix("skills/")))
        assert row["state"] != "held" or newest not in self.were_live, "accepted bytes are held"
        if row["state"] in ("current", "edited") and not self.other:  # Each home has its own consent.
            self.were_live.add(newest)

    def _sync(self, faults, status):
        before = self._live_logs()
        result = super()._sync(faults, status)
        if self.calm:
            assert before <= self._live_logs(), "a skill now writes to a file that is not live"
        if self.calm and not result.struck:
            trashed = {
                path.lstat().st_ino for entry in disk.trashed(self.home) for path in entry.rglob("*.log")
            }
            live = {os.fstat(self.logs[note].fileno()).st_ino for note in self._live_logs()}
            assert live.isdisjoint(trashed), "a live log is in the trash too"
        return result

    def _live_logs(self):
        places = (self.home.store, self.home.work / "limited")
        live = {path.lstat().st_ino for place in places for path in place.rglob("*.log")}
        return {note for note, log in self.logs.items() if os.fstat(log.fileno()).st_ino in live}

    def _versions(self):
        skills = [path for place in (self.home.store, self.home.work / "limited") for path in place.glob("*")]
        return {path: version_of(disk.contents(path)) for path in skills if (path / ".syncd.json").exists()}

    def _sync_the_other_home(self):
        if not self.other:
            self.other = Home(self.root, "other")
            self.other.add_agents(".claude", self.other.config.parent)
            self.other.config.symlink_to(self.home.config)
            self.other.store.parent.symlink_to(self.home.store.parent)
        for source in set(self.order) - self.known_to_other:
            self._accept(source)
        run(self.other, "sync", faults=self.faults, status=(0, 3))
        self.known_to_other.update(self.order)


@pytest.mark.parametrize("machine", [Machine, LivedIn])
def test_any_sequence_keeps_the_guarantees(tmp_path, machine):
    chosen = settings(
        max_examples=settings().max_examples // 20,
        stateful_step_count=20,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: machine(tmp_path), settings=chosen)


def test_sequences_that_once_failed(tmp_path):
    machine = LivedIn(tmp_path)
    try:
        machine.start(atomic=True)
        # A parked copy has to follow the store.
        machine.change_config("disable", "one", "b")
        machine.sync()
        machine.move_the_store_into_dotfiles(inner=False)
        machine.change_config("disable", "one", "b")
        machine.sync()
        # A held skill shadows another, and has no version left to install.
        machine.delete_cache_and_state()
        machine.push("one", "a", force=False, with_power=True)
        machine.move_the_store_away()
    finally:
        machine.teardown()


@pytest.mark.parametrize("step", range(5, 12))
def test_a_kill_while_an_edited_skill_is_merged_keeps_its_log_live(tmp_path, step):
    machine = LivedIn(tmp_path)
    try:
        machine.start(atomic=True)
        machine.open_a_log("a", ignored=True)
        machine.interrupted_update("one", "a", step, die)
    finally:
        machine.teardown()  # It syncs, and checks.


def test_a_renamed_conflict_is_not_taken_for_another_homes_update(tmp_path):
    machine = LivedIn(tmp_path)
    try:
        machine.start(atomic=True)
        machine.revert("one", "a", back=2)
        machine.delete_cache_and_state()
        machine.move_the_store_into_dotfiles(inner=False)
        machine.update_an_edited_skill("store", "a", "by upstream's line")
        machine.change_config("rename", "one", "a")
    finally:
        machine.teardown()


@pytest.mark.parametrize(
    ("before", "meanwhile"), [("limit", "reorder"), ("limit", "disable"), ("disable", "disable")]
)
def test_a_dry_run_finds_the_work_area_that_a_moved_store_left_behind(tmp_path, before, meanwhile):
    machine = LivedIn(tmp_path)
    try:
        machine.start(atomic=True)
        machine.edit("copies", "a", "new file")
        for source in ("one", "two") if before == "limit" else ("one",):
            machine.change_config(before, source, "a")
        machine.sync()
        machine.change_config(meanwhile, "one", "a")
        machine.move_the_store_into_dotfiles(inner=True)
    finally:
        machine.teardown()


@pytest.mark.parametrize("is_parked", [False, True])
def test_a_dry_run_merges_from_a_base_that_the_cache_has_lost(tmp_path, is_parked):
    machine = Machine(tmp_path)
    try:
        machine.start(atomic=True)
        if is_parked:
            machine.change_config("reorder", "one", "a")
            machine.sync()
            machine.remove_upstream("two", "a")
        for _ in range(3):
            machine.push("one", "a", force=False, with_power=False)
        machine.delete_cache_and_state()
    finally:
        machine.teardown()
