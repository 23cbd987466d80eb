"""Removing sources, with their skills or without."""

from collections.abc import Sequence
from typing import Any

from syncd.actions.configure import ConfigEditor, editor_for, own_source
from syncd.config.edit import remove_source
from syncd.config.model import GitSource, Source
from syncd.config.paths import Paths
from syncd.git.mirror import Mirror
from syncd.projects.hiding import hide_from_git
from syncd.projects.project import Project, current_project
from syncd.reconcile.apply.adopting import set_receipts
from syncd.reconcile.plan import make_plan
from syncd.reconcile.report import Report
from syncd.store.history import Change, forget_content
from syncd.store.ledger import read_ledger, release_source
from syncd.util.problems import Problem, UsageError
from syncd.util.text import some


def unsubscribe(
    paths: Paths, words: Sequence[str], *, keep: bool = False, project: bool = False
) -> tuple[list[str], Report]:
    """Remove these sources, or with no words all of the person's. Give their names, and the report.

    With `keep`, their live skills stay as the person's own.
    """
    editor = _editor_with(paths, words, project=project)
    config = editor.load()
    # A source whose config was lost is known only to the ledger.
    records = read_ledger(paths, editor.work).sources
    stranded = [name for name in words or records if name in records and name not in config.sources]
    sources = [own_source(paths, config, word) for word in words if word not in stranded]
    if not words:
        sources = [source for source in config.sources.values() if source.scope != "managed"]
        stranded = [name for name in stranded if records[name].scope != "managed"]
    names = list(dict.fromkeys([*(source.name for source in sources), *stranded]))
    if keep and words:
        _check_they_can_stay(sources)
    kept: list[Change] = []

    def let_go() -> None:
        if keep:  # Before the config changes, so that no crash leaves the skills to be removed.
            kept.extend(_keep(editor, names))
        if stranded:
            editor.write(lambda document: document.setdefault("sources", {}))
        for name in stranded:
            release_source(paths, editor.work, name)

    def edit(document: Any) -> None:
        for source in sources:
            remove_source(source.table)(document)

    report = editor.change(edit, first=let_go)
    report.changes[:0] = kept
    if editor.project:
        report.problems += _hidden_from_git(editor.project, kept)
    else:
        repositories = {source.repository for source in sources if isinstance(source, GitSource)}
        repositories.update(records[name].repository for name in stranded if records[name].commit)
        _discard_cache(paths, repositories - {other.repository for other in editor.load().sources.values()})
        if not keep:
            forget_content(paths.state, names)
    return names, report


def _editor_with(paths: Paths, words: Sequence[str], *, project: bool) -> ConfigEditor:
    """The person's config, unless only the current project has these sources."""
    editor, current = editor_for(paths, project=project), current_project(paths)
    if not words or not current or current.fault():
        return editor
    only_there = current.load().sources.keys() - editor.load().sources.keys()
    return ConfigEditor(paths, current) if only_there.issuperset(words) else editor


def _check_they_can_stay(sources: list[Source]) -> None:
    for source in sources:
        if not isinstance(source, GitSource):
            message = f"The skills of {source.name} are only links to {source.repository}, which stays."
            raise UsageError("not-git", message, "Drop --keep.")


def _keep(editor: ConfigEditor, sources: list[str]) -> list[Change]:
    """Make the live skills of these sources the person's own."""
    site = editor.where.site(editor.load())
    plan = make_plan(site)
    if editor.project:  # Without receipts, only what is hidden by then stays so.
        hide_from_git(editor.project.checkout, site, plan.found)
    folders = [
        candidate.folder
        for candidate in plan.store.candidates
        if candidate.is_live and candidate.folder and candidate.identity[0] in sources
    ]
    folders = [folder for folder in folders if not folder.link]
    set_receipts({folder.path: None for folder in folders})
    return [
        Change("keep", folder.name, folder.source, path=folder.path, project=site.project)
        for folder in folders
    ]


def _hidden_from_git(project: Project, kept: list[Change]) -> list[Problem]:
    """Name the kept skills that git still does not see."""
    if not (hidden := project.checkout.ignored([f"{project.store}/{change.skill}" for change in kept])):
        return []
    message = (
        f"Git still does not see {some(hidden)}, and `git clean -x` would delete what it does not track."
    )
    return [Problem("not-committed", message, "`git add --force PATH` commits a skill.", "note")]


def _discard_cache(paths: Paths, repositories: set[str]) -> None:
    for repository in repositories:
        mirror = Mirror(paths.cache, repository)
        with mirror.lock():
            mirror.discard()
