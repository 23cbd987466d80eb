"""The names of a plugin's subagents: in their files, behind the plugin's prefix, and once installed."""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

import msgspec

from syncd.config.model import Selection
from syncd.content import frontmatter
from syncd.content.files import PLUGIN_MANIFEST, join
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import skill_name, stem
from syncd.content.needs import Rewrite, Start
from syncd.git.tree import Tree
from syncd.kinds.skill.needs.references import qualified_names


class _Manifest(msgspec.Struct):
    name: str


def own_names(tree: Tree, paths: Collection[str]) -> dict[str, str]:
    """What each subagent calls itself, by its file."""
    names = {path: stem(path) for path in paths}
    for path, data in tree.read(paths) if paths else ():
        with suppress(InvalidSkillError):
            name = frontmatter.parse(data or b"").text("name")
            names[path] = name if skill_name(name) else stem(path)
    return names


def plugin_prefixes(tree: Tree, homes: Iterable[str]) -> dict[str, str]:
    """What each plugin puts before its parts' names, by its folder."""
    manifests = {join(home, PLUGIN_MANIFEST): home for home in homes}
    prefixes = {home: posixpath.basename(home) for home in manifests.values()}
    present = [path for path in manifests if path in tree.files]
    for path, data in tree.read(present) if present else ():
        with suppress(ValueError, RecursionError):
            prefixes[manifests[path]] = msgspec.json.decode(data or b"", type=_Manifest).name
    return prefixes


def installed_names(tree: Tree, homes: Mapping[str, str], selection: Selection) -> dict[str, str]:
    """Each subagent's installed name, by its `plugin:name`. `homes` has the plugin's folder, by file."""
    prefixes = plugin_prefixes(tree, homes.values())
    own = own_names(tree, homes)
    installed = {path: selection.name_for(skill_name(name), path) for path, name in own.items()}
    spellings = [*((path, stem(path)) for path in own), *own.items()]  # A file's name yields to a real one.
    return {f"{prefixes[homes[path]]}:{name}": installed[path] for path, name in spellings if installed[path]}


def name_rewrites(text: str, installed: Mapping[str, str]) -> list[Rewrite]:
    return [
        Rewrite(offset, reference.text, installed[reference.text])
        for offset, reference in (qualified_names(text) if installed else ())
        if reference.text in installed and reference.start is Start.QUALIFIED
    ]
