"""Where a repository's plugins keep their subagents, commands, hooks and MCP servers."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec import Struct

from syncd.config.model import PARTS, Part, Selection, Source
from syncd.content import limits
from syncd.content.files import (
    EXECUTABLE,
    LINK,
    PLUGIN_MANIFEST,
    SKILL_MD,
    SUBMODULE,
    Files,
    is_safe,
    join,
    lies_in,
    parents,
)
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import NOT_FOR_USE, folded, skill_name, stem
from syncd.content.needs import PLUGIN_ROOT
from syncd.git.errors import TakesTooMuchError
from syncd.git.tree import Commit, LocalFolder, Tree
from syncd.kinds.manifests import (
    HOOKS_JSON,
    SERVERS_JSON,
    chosen_plugins,
    listed_paths,
    manifests_under,
    read_manifest,
)
from syncd.util.jsontext import Json
from syncd.util.problems import SyncdError

BROUGHT = "_plugin"  # In an installed part, this folder holds the files of its plugin that it names.

# Each part's key in a manifest, and its usual place.
_PLACES: dict[Part, tuple[str, str]] = {
    "subagents": ("agents", "agents"),
    "commands": ("commands", "commands"),
    "hooks": ("hooks", HOOKS_JSON),
    "mcp": ("mcpServers", SERVERS_JSON),
}
_NAMED = re.compile(rb"""\$\{CLAUDE_PLUGIN_ROOT\}["']?/([\w./-]*[\w-])""")


class PartFile(Struct, frozen=True):
    plugin: str
    home: str  # Its plugin's folder.
    part: Part
    path: str
    name: str  # By its path: `git/push.md` is the command `git-push`, or the subagent `push`.


def find_parts(tree: Tree, source: Source, sorts: Collection[Part] = PARTS) -> list[PartFile]:
    """List the parts of the plugins that a source's selection covers, without reading them."""
    found: dict[str, PartFile] = {}
    for plugin, home, manifest in _plugins(tree, source.selection, source.repository_name):
        for part in sorts:
            key, usual = _PLACES[part]
            for path, name in _files_of(tree, home, part, manifest.get(key), usual):
                if path.isprintable() and is_safe(path):
                    found.setdefault(f"{part}:{path}", PartFile(plugin, home, part, path, name))
    return list(found.values())


def _plugins(tree: Tree, selection: Selection, repository_name: str) -> Iterator[tuple[str, str, Json]]:
    root = selection.path
    if selection.plugins:
        for home, manifest in chosen_plugins(tree, root, selection.plugins):
            yield str(manifest["name"]), home, manifest
        return
    marks = manifests_under(tree, root)
    homes = {root, *(path.removesuffix(PLUGIN_MANIFEST).rstrip("/") for path in marks)}
    # A marketplace's plugins need no manifest.
    inner = (join(root, f"plugins/{name}") for name in tree.names_in(join(root, "plugins")))
    homes.update(filter(tree.is_folder, inner))
    if selection.parts and isinstance(tree, Commit):
        tree.require(tree.files[path].blob for path in marks if tree.files[path].mode != SUBMODULE)
    for home in sorted(homes):
        if NOT_FOR_USE.isdisjoint(home[len(root) :].split("/")):
            manifest = {}
            with suppress(SyncdError):  # Then its parts lie in the usual places.
                if selection.parts or home == root:  # Else it is not worth a request to the host.
                    manifest = read_manifest(tree, home, PLUGIN_MANIFEST)
            yield posixpath.basename(home) or repository_name, home, manifest


def _files_of(tree: Tree, home: str, part: Part, listed: object, usual: str) -> Iterator[tuple[str, str]]:
    """Give each file's path and name. A manifest's list takes the usual place's, as in Claude Code."""
    places = [place for place in listed_paths(home, listed) if lies_in(place, home)]
    if part in ("hooks", "mcp"):
        places += [join(home, PLUGIN_MANIFEST)] if isinstance(listed, dict) else []
        yield from ((path, part) for path in (join(home, usual), *places) if path in tree.files)
        return
    for place in places if places or listed == [] else [join(home, usual)]:
        above = posixpath.dirname(place) if place in tree.files else place
        for path in [place] if place in tree.files else tree.under(place):
            inner = path[len(above) :].strip("/")
            is_hidden = "/." in f"/{inner}" or inner.lower().endswith("readme.md")
            is_of_skill = any(join(above, f"{folder}/{SKILL_MD}") in tree.files for folder in parents(inner))
            if path.endswith(".md") and not (is_hidden or is_of_skill):
                yield path, skill_name(stem(path) if part == "subagents" else inner.removesuffix(".md"))


def read_parts(tree: Tree, parts: Collection[PartFile]) -> dict[str, bytes | None]:
    """Read the parts' files, and fetch in one request those that they name."""
    if len(parts) > limits.SOURCE_SKILLS:
        raise TakesTooMuchError(
            f"It has more than {limits.SOURCE_SKILLS:,} subagents or commands.", "--plugin"
        )
    texts = dict(tree.read([part.path for part in parts]))
    if isinstance(tree, Commit):
        named = [path for part in parts for path in _named(tree, part.home, texts[part.path] or b"")]
        tree.require(tree.files[path].blob for path in named[: limits.SOURCE_FILES])
    return texts


def checked(data: bytes | None) -> bytes:
    """Give what was read of a part's file, or raise InvalidSkillError if it could not be."""
    if data is None or len(data) > limits.SKILL_MD_BYTES:
        raise InvalidSkillError(f"it is over {limits.SKILL_MD_BYTES // limits.MB} MB, or a link to no file")
    return data


def with_local_root(tree: Tree, part: PartFile, data: bytes) -> bytes:
    """Fill in the folder of a local source's plugin, whose files are on this disk already."""
    if not isinstance(tree, LocalFolder):
        return data
    return data.replace(PLUGIN_ROOT.encode(), os.fsencode(os.path.join(tree.root, part.home)))


def brought_files(tree: Tree, part: PartFile, data: bytes) -> Files:
    """The files of its plugin that a part names, by their paths once it is installed."""
    if not isinstance(tree, Commit):
        return {}
    paths = _named(tree, part.home, data)
    size = sum(tree.sizes.get(tree.files[path].blob, limits.SKILL_BYTES) for path in paths)
    if len(paths) > limits.SKILL_FILES or size >= limits.SKILL_BYTES:
        raise InvalidSkillError("it names more of its plugin's files than it may bring along")
    if len(set(map(folded, paths))) < len(paths):
        raise InvalidSkillError("it names files that are one name on some disks")
    return {f"{BROUGHT}/{path[len(part.home) :].lstrip('/')}": tree.files[path] for path in paths}


def _named(tree: Commit, home: str, data: bytes) -> list[str]:
    """Find the plugin's files that a text names. A script brings its neighbours, which it may use."""
    found: set[str] = set()
    for word in set(_NAMED.findall(data)):
        path = join(home, posixpath.normpath(word.decode()))
        file, folder = tree.files.get(path), posixpath.dirname(path)
        is_script = file and (file.mode == EXECUTABLE or path.endswith((".py", ".sh", ".js", ".mjs", ".ts")))
        found.update([path] if file else tree.under(path))
        found.update(tree.under(folder) if is_script and folder != home else ())
    return sorted(
        path
        for path in found
        if tree.files[path].mode not in (LINK, SUBMODULE)
        and path.isprintable()
        and is_safe(path)
        and folded(SKILL_MD) not in folded(path).split("/")
    )
