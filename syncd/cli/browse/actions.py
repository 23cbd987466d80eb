"""The screen's calls to the commands' actions. Each blocks, and so runs off the screen's thread."""

from contextlib import suppress

from msgspec import Struct

from syncd.actions import settle
from syncd.actions.compare import Comparison, compare
from syncd.actions.locate import locate
from syncd.cli.comparisons import comparison_lines
from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.projects.project import current_project
from syncd.reconcile.report import Report
from syncd.util.problems import SyncdError


class HeldSkill(Struct, frozen=True):
    name: str
    comparison: Comparison
    lines: list[str]  # As `diff` prints them.


def subscribed_source(paths: Paths, word: str) -> str | None:
    """Give the name of the source that a name or an address stands for. None if it is not subscribed."""
    config, project = load_config(paths), current_project(paths)
    sources = list(config.sources.values())
    with suppress(SyncdError):  # Every command reports a broken project.
        sources += project.load().sources.values() if project else ()
    if named := [source.name for source in sources if source.name.lower() == word.lower()]:
        return named[0]
    location = locate(paths, word, config.timeout)
    same = [source for source in sources if source.repository == location.repository]
    if path := location.keys.get("path"):
        same = [source for source in same if source.selection.path == path]
    return same[0].name if same else None


def read_hold(paths: Paths, name: str) -> HeldSkill:
    comparison = compare(paths, name)
    return HeldSkill(name, comparison, list(comparison_lines(comparison)))


def approve(paths: Paths, shown: HeldSkill) -> Report:
    """Approve the update that was shown. Meanwhile `diff` in another terminal may have shown a newer one."""
    remedy = "Press Enter on it to read it again."
    if compare(paths, shown.name, note=False) != shown.comparison:
        message = f"The update of {shown.name} has changed since it was shown, so it was not approved."
        raise SyncdError("changed-since-diff", message, remedy)
    return settle.approve(paths, [shown.name])
