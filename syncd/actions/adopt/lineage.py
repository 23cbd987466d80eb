"""The versions that some skills have had, from one walk through their repository's history."""

from msgspec import Struct

from syncd.content.files import LINK, File, Files, join, parents
from syncd.git import blobs
from syncd.git.tree import Commit

MOST_COMMITS = 2000
_MOST_VERSIONS = 200
_ABSENT, _FOLDER = "000000", "040000"  # Modes.


class Past(Struct):
    commit: str  # One that has this version.
    files: Files
    tree: str = ""  # Git's id of the folder, once it is traced.


class Lineage:
    """One folder of a repository, newest version first."""

    def __init__(self, tree: Commit, commit: str, root: str, on_disk: Files) -> None:
        self.root = root
        files = {path[len(root) :].removeprefix("/"): tree.files[path] for path in tree.under(root)}
        # Installers put a link's content in its place, so there it is the target's history that counts.
        self.targets: dict[str, str] = {}
        for path, file in on_disk.items():
            linked = any(part in files and files[part].mode == LINK for part in (*parents(path), path))
            if linked and file.mode != LINK and (target := tree.follow(join(root, path))) in tree.files:
                self.targets[path] = target
        files |= {path: tree.files[target] for path, target in self.targets.items()}
        self.versions = [Past(commit, files)]

    def step_back(self, parent: str, path: str, before: File) -> None:
        """Undo one change that a commit made to `parent`. An empty `path` is the folder itself."""
        past = self.versions[-1]
        if past.commit != parent:
            if len(self.versions) == _MOST_VERSIONS:
                return
            self.versions.append(past := Past(parent, dict(past.files), past.tree))
        if not path:
            past.tree = before.blob if before.mode == _FOLDER else ""
        elif before.mode == _ABSENT:
            past.files.pop(path, None)
        else:
            past.files[path] = before


def trace(git_dir: str, tip: str, lineages: list[Lineage]) -> None:
    """Add the earlier versions to each."""
    from syncd.git.repo import open_repo

    names = blobs.sha1_names(git_dir)
    by_root: dict[str, list[Lineage]] = {}
    by_target: dict[str, list[tuple[Lineage, str]]] = {}
    for lineage in lineages:
        by_root.setdefault(lineage.root, []).append(lineage)
        for link, target in lineage.targets.items():
            by_target.setdefault(target, []).append((lineage, link))
    with open_repo(git_dir) as repo:
        for parent, path, old, new in repo.changes(tip, [*by_root, *by_target], MOST_COMMITS):
            before = File(old.mode, names.get(old.blob, old.blob))
            if _FOLDER in (old.mode, new.mode):
                places = [(lineage, "") for lineage in by_root.get(path, [])]
            else:
                above = (lineage for root in ("", *parents(path)) for lineage in by_root.get(root, []))
                places = [(lineage, path[len(lineage.root) :].removeprefix("/")) for lineage in above]
                places += by_target.get(path, [])
            for lineage, place in places:
                lineage.step_back(parent, place, before)
        for lineage in lineages:
            # No change gives the newest version's id, or any of the repository's root.
            for past in lineage.versions[:1] if lineage.root else lineage.versions:
                past.tree = repo.id_at(past.commit, lineage.root)
