"""Pushes, edits, config changes and faults in any order. `--hypothesis-profile=long` tries many more."""

import json
import re
import shutil
import tempfile
from itertools import count

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.faults import disk
from tests.faults.driver import at_step, die, moves, no_exchange, run, run_out_of_space
from tests.support.home import Home, write
from tests.support.repo import Repo, skill_md

SOURCES = st.sampled_from(["one", "two"])
NAMES = st.sampled_from(["a", "b"])
PLACES = st.sampled_from(["store", "store", "copies"])
EDITS = st.sampled_from(["at the end", "by upstream's line", "new file"])
NOTE = re.compile(rb"<note \d+>")


def release(name, number, *, with_power=False):
    """Every file names the version, and one is named after it, so that any mixture shows."""
    header = f"allowed-tools: Tool{number}\n" * with_power
    return {
        f"skills/{name}": None,
        f"skills/{name}/SKILL.md": skill_md(name, f"\nVersion {number}.\n\nOne.\nTwo.\nThree.\n", header),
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


class Machine(RuleBasedStateMachine):
    def __init__(self, root):
        super().__init__()
        self.root = tempfile.mkdtemp(dir=root)
        self.home = Home(self.root)
        self.numbers = count(1)
        self.notes = set()  # All that the person has written.
        self.own = {}  # The contents of their own folders.
        self.newest = {}  # By source and name.
        self.plain = set()  # Those of them that have no power.
        self.unaccepted = {}  # The source of each version that has a power.
        self.new_sources = set()  # Their first sync accepts powers.
        self.calm = True  # Since the last whole pass, nothing has happened that may take a skill away.
        self.order, self.keys, self.disabled, self.copying = ["one", "two"], {}, set(), True

    @initialize(atomic=st.sampled_from([True, True, False]))
    def start(self, atomic):
        self.atomic, self.faults = atomic, [] if atomic else [no_exchange]
        self.home.add_agents(".claude", disk.COPIES)
        self.repos = {source: Repo(f"{self.root}/{source}") for source in self.order}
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
        if with_power and source in self.order and source not in self.new_sources:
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
        else:
            changed = f"{text}{note}\n" if how == "at the end" else text.replace("Version", f"{note}Version")
            write(folder / "SKILL.md", changed)

    @rule(name=st.sampled_from(["b", "own"]))
    def make_own_skill(self, name):
        if not (self.home.store / name).exists():
            write(self.home.store / name / "SKILL.md", skill_md(name, self._note()))
            self.own[name] = disk.contents(self.home.store / name)
            self.calm = False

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
            self.new_sources.add(source)
            self._accept(source)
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
        self.calm, self.new_sources = True, set()
        disk.assert_tidy(self.home)
        disk.assert_settled(self.home, self.faults)
        for row in run(self.home, "list", status=None).json["skills"]:
            if row["state"] in ("current", "edited"):
                self._assert_current(row)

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

    def _assert_current(self, row):
        place = self.home.store if (self.home.store / row["name"]).exists() else self.home.work / "limited"
        files = disk.contents(place / row["name"])
        name = json.loads(files[".syncd.json"][0])["path"].removeprefix("skills/")
        assert version_of(files) == self.newest[row["source"], name], "a skill is behind"

    def _sync(self, faults, status):
        before = disk.offered(self.home)
        result = run(self.home, "sync", faults=[*self.faults, *faults], status=status)
        self.calm &= self.atomic or not result.struck
        now = disk.offered(self.home)
        for key, files in before.items() if self.calm else ():
            assert now.get(key), f"{key} is missing"
            assert notes_in(files) <= notes_in(now[key]), f"{key} no longer has an edit"

    def _push(self, source, name, *options, with_power=False):
        number = next(self.numbers)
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


def test_any_sequence_keeps_the_guarantees(tmp_path):
    chosen = settings(
        max_examples=settings().max_examples // 10,
        stateful_step_count=20,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(tmp_path), settings=chosen)
