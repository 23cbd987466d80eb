"""Changing a config and applying the change, as one step.

The pass is imported late, so that `subscribe` can start its fetch first.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from syncd.config.address import parse_address
from syncd.config.edit import Edit, edited_text
from syncd.config.load import load_config
from syncd.config.model import Config, Source
from syncd.config.paths import Paths
from syncd.config.reading import parse_toml, read_table, read_text
from syncd.util.files import replace_file
from syncd.util.problems import UsageError, did_you_mean
from syncd.util.text import some

if TYPE_CHECKING:
    from syncd.projects.project import Project
    from syncd.reconcile.holds import Given
    from syncd.reconcile.report import Report
    from syncd.workspace import Home


class ConfigEditor:
    """The person's config, or a project's."""

    def __init__(self, paths: Paths, project: "Project | None" = None) -> None:
        self.paths = paths
        self.project = project
        self.path = project.config_path if project else paths.config
        self.work = project.work if project else paths.work
        # Unlike `load`, this does not ask whether the store follows this config.
        self.read: Callable[..., Config] = project.load if project else partial(load_config, paths)

    @property
    def where(self) -> "Home | Project":
        from syncd.workspace import Home

        return self.project or Home(self.paths)

    def load(self, table: dict[str, Any] | None = None) -> Config:
        return self.where.load(table)

    def after(self, edit: Edit) -> Config:
        """The config as it would be after an edit."""
        table = read_table(self.path)
        edit(table)
        return self.read(table)

    def write(self, edit: Edit) -> Config:
        """Write the edit to the file. Call with the store's lock held."""
        from syncd.store.ledger import strand_sources

        old, new = read_text(self.path), edited_text(self.path, edit)
        config = self.load(parse_toml(new, self.path))
        if new != old:
            if not parse_toml(old, self.path):
                strand_sources(self.paths, self.work)
            # A person's URLs may hold credentials. A project's may not.
            replace_file(self.path, new.encode(), mode=0o666 if self.project else 0o600)
        return config

    def change(
        self,
        edit: Edit,
        given: "Given | None" = None,
        tips: Mapping[tuple[str, str], str] | None = None,
        first: Callable[[], None] = lambda: None,
    ) -> "Report":
        """Edit the config and apply it. `first` and then `edit` run under the lock, as commands may race."""
        from syncd.reconcile.holds import Given
        from syncd.reconcile.plan import PassOptions
        from syncd.sync import SyncOptions, pass_over, sync_project

        where = self.where
        options = SyncOptions(for_pass=PassOptions(given=given or Given()), tips=tips or {})
        with where.locked():
            first()
            config = self.write(edit)
            if not self.project:
                return pass_over(where, where.site(config), options)
        return sync_project(self.project, options)


def editor_for(paths: Paths, *, project: bool) -> ConfigEditor:
    """The editor of the person's config, or of the syncd.toml of the current checkout."""
    if not project:
        return ConfigEditor(paths)
    from syncd.projects.lockfile import read_lock
    from syncd.projects.project import project_at

    if found := project_at(paths, "."):
        read_lock(found.lock_path)  # A fault in it must stop the command before the manifest changes.
        return ConfigEditor(paths, found)
    raise UsageError(
        "no-project", "This folder is not in a git repository.", "Run `git init`, or drop --project."
    )


def find_source(config: Config, word: str) -> Source:
    """The source with this name, or else the only one with this address."""
    named = [source for name, source in config.sources.items() if name.lower() == word.lower()]
    with suppress(UsageError):
        repository = os.path.abspath(word) if os.path.isdir(word) else parse_address(word).repository
        named = named or [source for source in config.sources.values() if source.repository == repository]
    if word in config.sources or len(named) == 1:
        return config.sources.get(word) or named[0]
    known = f"The sources are: {some(config.sources, 20)}." if config.sources else "There are no sources yet."
    raise UsageError(
        "unknown-source", f"No source is called `{word}`.", did_you_mean(word, config.sources, known)
    )


def own_source(paths: Paths, config: Config, word: str) -> Source:
    """Find a source that the person may change, which a managed one is not."""
    source = find_source(config, word)
    if source.scope == "managed":
        message = f"{source.name} is a managed source, set in {paths.managed_config}."
        raise UsageError("managed", message, "Ask whoever looks after this machine to change it.")
    return source
