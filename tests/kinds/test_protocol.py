"""A kind that the pass has never heard of is synced by it all the same."""

import re
from pathlib import Path

import syncd
from syncd.config.load import load_config
from syncd.config.paths import find_paths
from syncd.content.offers import Catalog, Offer
from syncd.kinds.protocol import Handler, Kind
from syncd.reconcile.engine import reconcile
from syncd.reconcile.site import home_site
from syncd.sources import catalog, fetch
from tests.support.repo import skills


class Notes(Handler):
    """Each file in `notes` is stored as a folder, and agents get a copy of that."""

    marker = "NOTE.txt"

    def catalog(self, tree, source, earlier):
        files = {path: tree.files[path] for path in tree.under("notes")}
        tree.require({file.blob for file in files.values()})
        offers = [
            Offer(path[len("notes/") :], path, files={self.marker: file}) for path, file in files.items()
        ]
        return Catalog(tree.id, offers, {}, [], {})

    def is_sound(self, marker):
        return True

    def powers_of(self, files, contents):
        return frozenset()


def test_another_kind_is_installed_merged_copied_and_removed_beside_the_skills(home, make_repo, monkeypatch):
    repo = make_repo("team", skills("plan") | {"notes/plan": "a\nb\nc\n", "notes/old": "x\n"})
    home.configure(repo.table(more='with = ["hooks"]'))
    home.run("sync")
    paths = find_paths()
    notes = Kind(
        "note", Notes.marker, Notes, parts=("hooks",), agent_paths=lambda row: ("~/.claude/notes", "")
    )
    site = home_site(paths, load_config(paths)).for_kind(notes)
    monkeypatch.setattr(catalog, "OTHER_KINDS", [notes])

    def sync():
        fetch.fetch_sources(paths, site.config.sources.values(), 30)
        report = reconcile(site)
        assert [problem for problem in report.problems if problem.level != "note"] == []
        return report.changes

    sync()
    served = home.path / ".claude/notes"
    assert (served / "old/NOTE.txt").read_text() == "x\n"
    with open(f"{site.store.live}/plan/NOTE.txt", "w") as note:
        note.write("mine\nb\nc\n")
    repo.commit({"notes/plan": "a\nb\ntheirs\n", "notes/old": None})
    sync()
    assert (served / "plan/NOTE.txt").read_text() == "mine\nb\ntheirs\n"
    assert not (served / "old").exists()
    assert sync() == []
    assert home.json("sync")["changes"] == []
    assert home.states() == {"plan": "current"}


def test_a_sync_with_nothing_to_do_loads_no_handler(home, make_repo):
    home.configure(make_repo("team", skills("plan")).table())
    profile = {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "yaml.loader" in home.run("sync", env=profile).stderr
    assert "yaml.loader" not in home.run("sync", env=profile).stderr


def test_the_pass_names_no_particular_kind():
    def naming(pattern, *places):
        root = Path(syncd.__file__).parent
        paths = [path for place in places for path in root.glob(place)]
        return [str(path.relative_to(root)) for path in paths if re.search(pattern, path.read_text())]

    parts = r'\b(PLUGINS|SUBAGENTS|PLUGIN_MANIFEST|SUBAGENT_MD)\b|"(plugin|subagent)"'
    assert naming(parts, "kinds/known.py")
    assert not naming(parts, "reconcile/**/*.py", "store/*.py", "sources/*.py", "projects/*.py")
    assert not naming(parts, "sync.py", "workspace.py")
    assert not naming(r"\bSKILLS\b", "reconcile/**/*.py", "sync.py", "workspace.py")
