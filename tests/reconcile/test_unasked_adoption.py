"""`adopt = true` in a home that has other kinds than skills."""

from syncd.actions.adopt import settled
from syncd.config.paths import find_paths
from syncd.reconcile.plan import PassOptions
from syncd.sync import SyncOptions, run_pass
from syncd.workspace import Home
from tests.support.home import write
from tests.support.parts import WITH, subagents
from tests.support.plugins import kit
from tests.support.repo import skill_md, skills, write_files


def unasked_pass():
    adopter = settled.Adopter()
    report = run_pass(Home(find_paths()), SyncOptions(for_pass=PassOptions(adopt=adopter.choose)))
    return report, adopter.again_in(report)


def test_a_new_skill_is_looked_at_again_in_a_home_with_subagents(home, make_repo, monkeypatch):
    home.configure("adopt = true\n" + make_repo("team", skills("a") | subagents("helper")).table() + WITH)
    home.run("sync")
    write(home.claude / "notes/SKILL.md", skill_md("notes"))
    monkeypatch.setattr(settled, "SETTLE_SECONDS", 1000)
    assert unasked_pass()[1]


def test_a_persons_own_plugin_stays_where_it_is(home, make_repo, monkeypatch):
    home.add_agents(".gemini")
    home.configure("adopt = true\n" + make_repo("team", kit()).table() + 'with = ["hooks"]\n')
    home.run("sync")
    places = home.claude / "mine", home.path / ".gemini/extensions/other"
    for place in places:
        write_files(place, {".claude-plugin/plugin.json": '{"name": "mine"}'})
    monkeypatch.setattr(settled, "SETTLE_SECONDS", 0)
    report, _ = unasked_pass()
    assert (report.changes, report.problems) == ([], [])
    assert all(place.is_dir() and not place.is_symlink() for place in places)
