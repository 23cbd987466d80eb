"""Staying at a commit, going back to one, and following a ref again."""

from msgspec.structs import replace

from syncd.actions.configure import ConfigEditor, own_source
from syncd.config.edit import set_source
from syncd.config.model import GitSource
from syncd.config.paths import Paths
from syncd.projects.project import current_project
from syncd.reconcile.report import Report
from syncd.sources.fetch import fetch_one, fetch_sources, linked_pins_for
from syncd.store.ledger import SourceRecord, read_ledger
from syncd.sync import with_failures
from syncd.util.problems import UsageError


def pin(paths: Paths, word: str, ref: str = "") -> tuple[str, Report]:
    """Keep a source at a commit. Gives that commit, and what changed."""
    source, record = _git_source(paths, word)
    return _pin(paths, source, ref or record.commit or source.revision or "HEAD", record.followed)


def rollback(paths: Paths, word: str) -> tuple[str, Report]:
    source, record = _git_source(paths, word)
    if not record.past:
        message = f"No earlier version of {source.name} has been installed here."
        raise UsageError("no-history", message, f"Name a commit or a tag: `syncd pin {source.name} REF`.")
    return _pin(paths, source, *record.past_versions[-1])


def unpin(paths: Paths, word: str) -> Report:
    source, _ = _git_source(paths, word)
    editor = ConfigEditor(paths)
    fetched = fetch_sources(paths, [replace(source, pin="")], editor.load().timeout)
    return with_failures(editor.change(set_source(source.table, {"pin": None, "linked_pins": None})), fetched)


def _git_source(paths: Paths, word: str) -> tuple[GitSource, SourceRecord]:
    config, project = ConfigEditor(paths).load(), current_project(paths)
    if project and word not in config.sources and word in project.load().sources:
        remedy = "Move it with `syncd sync --update`, or take an earlier syncd.lock from git."
        raise UsageError("project-source", f"{word} is this project's, and stays at its lock.", remedy)
    source = own_source(paths, config, word)
    if not isinstance(source, GitSource):
        message = f"{source.name} is a local folder, which is linked as it is."
        raise UsageError("not-git", message, "Subscribe to its file:// URL to follow commits instead.")
    return source, read_ledger(paths, paths.work).sources.get(source.name, SourceRecord())


def _pin(paths: Paths, source: GitSource, revision: str, linked: dict[str, str]) -> tuple[str, Report]:
    editor = ConfigEditor(paths)
    config = editor.after(set_source(source.table, {"pin": revision, "linked_pins": linked}))
    pinned = config.git_sources[source.name]
    linked = linked_pins_for(paths, pinned, config.timeout)
    commit = fetch_one(paths, replace(pinned, linked_pins=linked), config.timeout)
    return commit, editor.change(set_source(source.table, {"pin": commit, "linked_pins": linked or None}))
