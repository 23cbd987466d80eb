"""The versions that some skills have had, from one walk through their repository's history."""

from contextlib import suppress

from msgspec import Struct

from syncd.content.files import LINK, File, Files, join, parents
from syncd.git import blobs
from syncd.git.tree import Commit

MOST_COMMITS = 2000
_MOST_VERSIONS = 200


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


def trace(git_dir: str, tip: str, lineages: list[Lineage]) -> None:
    """Add the earlier versions to each."""
    from syncd.git.repo import MALFORMED, open_repo

    names = blobs.sha1_names(git_dir)
    paths = [f":(top,literal){path}" for each in lineages for path in (each.root, *each.targets.values())]
    last_seen: dict[Lineage, object] = {}
    with open_repo(git_dir) as repo:
        for commit in repo.iter_commits(tip, paths, first_parent=True, max_count=MOST_COMMITS):
            for lineage in (each for each in lineages if len(each.versions) < _MOST_VERSIONS):
                with suppress(*MALFORMED):  # One odd commit must not cost the versions before it.
                    folder = repo.entry_at(commit, lineage.root)
                    linked = {
                        path: file
                        for path, target in lineage.targets.items()
                        if (file := repo.file_of(repo.entry_at(commit, target)))
                    }
                    if last_seen.get(lineage) == (folder, linked):
                        continue
                    last_seen[lineage] = (folder, linked)
                    found = (repo.files_in(folder) | linked).items()
                    files = {path: File(file.mode, names.get(file.blob, file.blob)) for path, file in found}
                    if files != lineage.versions[-1].files:
                        lineage.versions.append(Past(repo.id_of(commit), files))
                    lineage.versions[-1].tree = "" if folder is None else repo.id_of(folder)
