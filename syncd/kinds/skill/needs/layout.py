"""Where things lie in a repository: the target of a reference, and the skill or plugin that holds it."""

import posixpath
from collections.abc import Mapping
from urllib.parse import unquote

from syncd.config.model import Selection
from syncd.content.files import LINK, PLUGIN_MANIFEST, SKILL_MD, SUBMODULE, File, join, normal, parents
from syncd.content.needs import Reference, Start
from syncd.git.tree import Commit, Tree
from syncd.kinds.skill.needs.names import installed_names
from syncd.kinds.skill.needs.references import ROOT_VARIABLE, SUPPORT_FOLDERS
from syncd.util.files import is_within

MOST_LOOKS = 300_000  # At references and files, for a whole source.
_IMPORT_ENDINGS = (".js", ".ts", ".mjs", ".py")


def plugin_root(tree: Tree, skill: str) -> str:
    """The folder of a skill's plugin: the nearest with a manifest, or else the one that has `skills`."""
    above = [skill, *reversed(parents(skill)), ""]
    for folder in above:
        if join(folder, PLUGIN_MANIFEST) in tree.files:
            return folder
    return next((posixpath.dirname(folder) for folder in above if posixpath.basename(folder) == "skills"), "")


def subagents(tree: Tree, plugin: str) -> list[str]:
    """The files of a plugin's subagents."""
    if not plugin and not tree.is_folder(".claude-plugin"):
        return []
    folder = join(plugin, "agents")
    return [path for path in tree.under(folder) if path.endswith(".md") and not path.endswith("/README.md")]


def support_folders(tree: Tree, plugin: str) -> list[str]:
    """The folders at a plugin's root that its skills' text may name with no `../`."""
    if not tree.is_folder(join(plugin, ".claude-plugin")):
        return []
    return [folder for folder in SUPPORT_FOLDERS if tree.is_folder(join(plugin, folder))]


class RepositoryLayout:
    """Answers where a commit's paths lead, and which skill each belongs to."""

    def __init__(self, tree: Commit, names: Mapping[str, str], selection: Selection) -> None:
        """`names` has every skill that was found, by folder. Of two with one name, the first gets it."""
        self.tree = tree
        self._looks = 0
        self._entries: dict[str, list[str]] = {}
        self.selection = selection
        self._subagent_names: dict[str, dict[str, str]] = {}
        self.folders = {name: folder for folder, name in reversed(list(names.items()))}
        # No path can lead to a skill that loses its name, so what is needed of that one is copied.
        self.names = {folder: name for name, folder in self.folders.items()}

    def may_look_at(self, count: int) -> bool:
        """Count work against the source's limit. Many skills that share many needs reach it first."""
        self._looks += count
        return self._looks <= MOST_LOOKS

    def target(self, reference: Reference, origin: str, skill: str) -> tuple[str, str] | None:
        """The folder that a reference starts from and the path that it leads to, if the repository has it."""
        named = unquote(reference.text)
        if reference.start is Start.SKILL:
            # Some plugins take the skill's variable for their own root.
            starts = [skill] if named.startswith(".") else [skill, plugin_root(self.tree, skill)]
        elif reference.start in (Start.FILE, Start.FILE_OR_SKILL):
            starts = [posixpath.dirname(path) for path in (origin, self.real(origin) or origin)]
            starts += [skill] if reference.start is Start.FILE_OR_SKILL and is_within(origin, skill) else []
        else:
            starts, named = [plugin_root(self.tree, skill)], ROOT_VARIABLE.sub("", named).lstrip("/")
        for start in starts:
            path = normal(start, named)
            if path is not None and self.has(path):
                return start, path
        return None

    def imported(self, reference: Reference, origin: str, skill: str) -> str | None:
        """The path that a script means. An import may leave out the file's ending."""
        stem = reference.text.removesuffix(".js")
        for text in (reference.text, *(stem + ending for ending in _IMPORT_ENDINGS)):
            if found := self.target(Reference(reference.start, text), origin, skill):
                return found[1]
        return None

    def subagent_names(self, skill: str) -> dict[str, str]:
        """The installed name of each subagent in a skill's plugin, by its `plugin:name`."""
        plugin = plugin_root(self.tree, skill)
        if plugin not in self._subagent_names:
            homes = dict.fromkeys(subagents(self.tree, plugin), plugin)
            self._subagent_names[plugin] = installed_names(self.tree, homes, self.selection)
        return self._subagent_names[plugin]

    def sibling_name(self, skill: str, name: str) -> str:
        """The installed name of the skill that its plugin calls `name`, if that plugin has one."""
        plugin = plugin_root(self.tree, skill)
        folders = (
            join(plugin, f"skills/{name}"),
            join(posixpath.dirname(skill), name),
            self.folders.get(name),
        )
        known = (folder for folder in folders if folder is not None and folder in self.names)
        return next((self.names[folder] for folder in known if plugin_root(self.tree, folder) == plugin), "")

    def entries(self, folder: str) -> list[str]:
        """The names of what lies directly in a folder."""
        if folder not in self._entries:
            self._entries[folder] = sorted(self.tree.names_in(folder))
        return self._entries[folder]

    def nearest(self, path: str) -> str:
        """The longest beginning of a path that the repository has."""
        return next((folder for folder in (path, *reversed(parents(path))) if self.has(folder)), "")

    def has(self, path: str) -> bool:
        return path in self.tree.files or self.real(path) is not None

    def real(self, path: str) -> str | None:
        return path if self.tree.is_folder(path) else self.tree.follow(path)

    def owner(self, path: str) -> str | None:
        """The innermost skill that holds a path. One at the root would hold all, so has only its SKILL.md."""
        folders = (path, *reversed(parents(path)), *([""] if path == SKILL_MD else []))
        return next((folder for folder in folders if path and folder in self.names), None)

    def file(self, path: str) -> File | None:
        """The file that a path leads to, through any links."""
        file = self.tree.files.get(self.tree.follow(path) or "")
        return file if file and file.mode not in (LINK, SUBMODULE) else None
