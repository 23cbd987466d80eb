"""Which of syncd's files in a project git is to see, and which go in `.git/info/exclude`."""

import os

from msgspec import Struct

from syncd.content.files import RECEIPT, parents
from syncd.git.checkout import Checkout, tracked_files
from syncd.reconcile.observe import Found
from syncd.reconcile.site import Site
from syncd.store.folder import Folder
from syncd.store.loose import read_loose
from syncd.util.files import is_within, walk
from syncd.util.problems import Problem
from syncd.util.text import some


class _Visibility(Struct):
    shown: list[str] = []
    hidden: list[str] = []
    guarded: dict[str, set[str]] = {}  # Shared folders, each with the only files that git is to see in it.

    def add(self, folder: Folder, *, is_shared: bool) -> None:
        """Of a shared folder, git sees the receipt and what that lists. The rest is this machine's."""
        if not (is_shared and folder.receipt):
            self.hidden.append(folder.path)
            return
        files = self.guarded[folder.path] = {RECEIPT, *folder.receipt.files}
        inner = {parent for path in files for parent in parents(path)}
        for path, entry in walk(folder.path, inner.__contains__):
            if path not in inner:
                (self.shown if path in files else self.hidden).append(entry.path)


def _is_to_commit(site: Site, folder: Folder) -> bool:
    """Whether it is from a repository that the project commits. One that another branch left may be private.

    A link to a local folder never is, as it names this machine's paths.
    """
    source = site.config.sources.get(folder.source) if site.config.commit and not folder.link else None
    return bool(source and folder.receipt and folder.receipt.repository == source.repository)


def _still_hidden(checkout: Checkout, site: Site, found: Found) -> set[str]:
    """What was hidden of folders that have lost their receipt, to `--keep` or a pull. It may be private."""
    own = tuple(f"{folder.path}/" for folder in found.folders if not folder.receipt)
    before = checkout.hidden().get(checkout.name, set()) - site.untouchable if own else ()
    return {path for path in before if f"{path}/".startswith(own) and os.path.lexists(path)}


def _visibility(checkout: Checkout, site: Site, found: Found) -> _Visibility:
    """Sort what a pass made. Nothing is shown unless the project commits its skills."""
    still_hidden, store = _still_hidden(checkout, site, found), site.store
    paths = _Visibility(hidden=list(still_hidden))
    shared = set()  # The names under which git is to see what agents get.
    for folder in found.folders:
        if store.is_parked(folder.path):
            continue
        if folder.receipt:
            is_shared = _is_to_commit(site, folder) and not is_within(folder.path, store.work)
            paths.add(folder, is_shared=is_shared)
        else:
            is_shared = folder.path not in still_hidden
        if is_shared:
            shared.add(folder.name)
    # A limited skill moves to the store when it becomes the person's own.
    limited = [path for path in paths.hidden if is_within(path, store.limited)]
    paths.hidden += (store.live + path.removeprefix(store.limited) for path in limited)
    # A pull that commits a skill where ours was leaves our receipt behind.
    paths.hidden += filter(os.path.exists, (f"{path}/{RECEIPT}" for path in site.untouchable))
    for agent_folder in found.agent_folders:
        is_shared = agent_folder.path in site.shared_folders
        for name in agent_folder.links:
            is_shown = is_shared and name in shared
            (paths.shown if is_shown else paths.hidden).append(f"{agent_folder.path}/{name}")
        for file in agent_folder.files:
            is_shown = is_shared and os.path.dirname(file.path) == agent_folder.path
            (paths.shown if is_shown and file.origin.name in shared else paths.hidden).append(file.path)
        for copy in agent_folder.copies:
            is_shown = is_shared and os.path.dirname(copy.path) == agent_folder.path
            paths.add(copy, is_shared=is_shown and copy.name in shared)
    return paths


def hide_from_git(checkout: Checkout, site: Site, found: Found) -> list[Problem]:
    """Hide what is not to be committed, and warn of files that are, and that `git add` would pass over."""
    paths = _visibility(checkout, site, found)
    hidden = {path for path in paths.hidden if not is_within(path, (site.skills or site).store.work)}
    block = "" if site.is_of_skills else f" {site.kind.name}s"
    checkout.hide(hidden, paths.guarded, block)
    # Worktrees share the exclude file, and one at another commit may hide what this one is to commit.
    shown = {*paths.shown, *paths.guarded}
    masked = {name: shown & theirs for name, theirs in checkout.hidden().items() if name != checkout.name}
    for place in {site.store.live, site.store.limited, *(folder.path for folder in found.agent_folders)}:
        inside = {path for each in masked.values() for path in each if os.path.dirname(path) == place}
        checkout.show(place, inside, block)
    if not (ignored := checkout.ignored(paths.shown)):
        return []
    message = (
        f"Git ignores {some(ignored)} in {checkout.root}, so a clone would lack some of its skills' files."
    )
    remedy = "`git check-ignore --verbose PATH` shows the rule. Change it, or use `git add --force PATH`."
    if others := some(name for name, theirs in masked.items() if _holds_any(theirs, checkout, ignored)):
        remedy = f"Another worktree ({others}) hides those paths. Use `git add --force PATH`."
    return [Problem("git-ignored", message, remedy)]


def _holds_any(places: set[str], checkout: Checkout, paths: list[str]) -> bool:
    return any(is_within(f"{checkout.root}/{path}", place) for path in paths for place in places)


def committed_by_syncd(checkout: Checkout, site: Site) -> frozenset[str]:
    """Those of the tracked entries that are syncd's: what has a receipt, its links, and what is gone."""
    places = {site.store.live, *site.shared_folders}
    tracked = [path for path in site.untouchable if os.path.dirname(path) in places]
    folders = (f":(literal){os.path.relpath(place, checkout.root)}" for place in places)
    files = {f"{checkout.root}/{path}" for path in tracked_files(checkout.root, *folders)}

    def is_our_file(path: str) -> bool:
        if os.path.dirname(path) == site.store.live or path not in files:
            return False
        if not os.path.islink(path):
            return not os.path.exists(path) or bool(site.kind.generate and read_loose(path))
        return site.store.is_our_link(path, os.readlink(path))

    return frozenset(path for path in tracked if f"{path}/{RECEIPT}" in files or is_our_file(path))
