"""Whether a project commits its skills, and what the person who subscribes is told of that."""

import os

from syncd.config.address import Address
from syncd.config.model import Config, GitSource, Source, UnlockedSource
from syncd.content.files import RECEIPT
from syncd.content.offers import Catalog
from syncd.git.checkout import tracked_files
from syncd.projects.exposure import exposure, repositories_of
from syncd.projects.project import Project
from syncd.sources.catalog import catalog_of
from syncd.util.problems import Problem, SyncdError, UsageError
from syncd.util.text import some


def whether_to_commit(
    project: Project,
    config: Config,
    source: Source,
    catalog: Catalog,
    asked: bool | None,
) -> tuple[bool | None, list[Problem]]:
    """The project's new `commit`, or None to leave that, and a note on what git will see."""
    commit = True if asked is None and project.is_new else asked
    will_commit = config.commit if commit is None else commit
    if not will_commit:
        return commit, _still_in_git(project) if config.commit else []
    if not isinstance(source, GitSource):
        return commit, []
    added = repositories_of(source, catalog) - _locked_repositories(project, source.name)
    if not (added or asked):
        return commit, []
    again = f"syncd subscribe {source.name} --project"
    if not asked and (message := exposure(project.checkout, added)):
        if not project.is_new:
            remedy = "Add --no-commit to keep all its skills out of git, or --commit to publish these too."
            raise UsageError("would-be-public", f"{message}, which commits its skills.", remedy)
        message += ", so git will not see its skills."
        remedy = f"`{again} --commit` commits them all the same."
        return False, [Problem("not-committed", message, remedy, "note")]
    hidden = [] if config.commit else [other.repository for other in config.git_sources.values()]
    shown = some(dict.fromkeys([source.repository, *hidden]), 10)
    message = (
        f"Your next commit can include the skills of {shown} in full, in .agents: "
        "whoever can read the project can read them."
    )
    return commit, [Problem("committed", message, f"`{again} --no-commit` keeps them out of git.", "note")]


def _locked_repositories(project: Project, name: str) -> set[Address]:
    """Find where the text comes from that the project has of a source already, at its locked commit."""
    source = project.load_pinned().git_sources.get(name)
    if source is None or isinstance(source, UnlockedSource):
        return set()
    try:
        return repositories_of(source, catalog_of(source, project.paths.cache, project.paths.store))
    except SyncdError:  # The cache lacks that commit, so its other repositories are asked again.
        return {source.address}


def _still_in_git(project: Project) -> list[Problem]:
    """Warn of the skills that git goes on tracking when a project stops committing them."""
    receipts = tracked_files(project.root, f".agents/skills/*/{RECEIPT}")
    if not (folders := [os.path.dirname(receipt) for receipt in receipts]):
        return []
    message = f"Git still has {some(folders)}. What it tracks stays in the project, and gets no updates."
    remedy = "Remove each with `git rm -r`, then run `syncd sync`. Earlier commits keep their text."
    return [Problem("committed", message, remedy)]
