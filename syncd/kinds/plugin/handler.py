"""The `Handler` for plugins: those that a commit or a folder offers, as the store is to hold them.

That is as Claude Code loads one from a folder. Other agents run its hooks and servers from the same files.
"""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import ALL_PARTS, Selection, Source
from syncd.content import limits
from syncd.content.files import (
    LINK,
    PLUGIN_MANIFEST,
    RECEIPT,
    REGULAR,
    SKILL_MD,
    Files,
    inlined,
    join,
    lies_in,
    parents,
)
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import NOT_FOR_USE, folded, skill_name
from syncd.content.offers import Catalog, Offer, home_of, plugin_path
from syncd.git.tree import Commit, LocalFolder, Tree
from syncd.kinds.manifests import (
    HOOKS_JSON,
    SERVERS_JSON,
    chosen_plugins,
    manifests_under,
    marketplace_if_readable,
    paths_in_repository,
)
from syncd.kinds.plugin import model
from syncd.kinds.plugin.model import WHOLE, Plugin, ReadFile, as_json
from syncd.kinds.protocol import Handler
from syncd.kinds.skill import contents
from syncd.kinds.skill.discovery import discover
from syncd.util.cache import digest
from syncd.util.files import entries
from syncd.util.jsontext import Json
from syncd.util.problems import Problem
from syncd.util.text import some

_SUFFIX = "-plugin"  # Many a plugin is named after its skill, and both lie in Claude Code's skills folder.
# What else Claude Code would load from a plugin's folder. Subagents and commands are delivered on their own.
_OTHER_PARTS = ("bin", "monitors", "output-styles", "themes", "workflows", ".lsp.json", "settings.json")
_OTHER_KEYS = ("channels", "experimental", "lspServers", "monitors", "outputStyles", "settings", "themes")
_DESCRIPTIVE = ("description", "version", "author", "homepage", "repository", "license", "userConfig")
_NOT_FOR_CLAUDE = ("skills", "source", "strict", "category", "tags")


class PluginFiles(Struct, frozen=True):
    """What to lay down, by path within the folder. No path lies below another."""

    written: dict[str, bytes]
    copied: tuple[str, ...] = ()  # From the same path in the plugin, with its mode.
    left_out: tuple[str, ...] = ()


def catalog(tree: Tree, source: Source, earlier: Catalog | None) -> Catalog:
    """Offer the plugins that have something to run among the parts asked for."""
    selection, repository = source.selection, source.repository_name
    found = list(_plugins(tree, selection))
    wanted_homes = _homes_of_included(tree, selection, repository, [home for home, _ in found])
    offers, passed_over = [], {}
    for home, entry in found:
        plain = skill_name(str(entry.get("name") or home.rpartition("/")[2] or repository))[:56].strip("-")
        name, path = plain.removesuffix(_SUFFIX) + _SUFFIX, plugin_path(home, plain or "unnamed")
        is_taken = selection.allows if home in wanted_homes else selection.takes
        if not is_taken(name, path):
            passed_over[path] = name
            continue
        outline = Offer(selection.name_for(name, path), path, str(entry.get("description") or "")[:200])
        try:
            if offer := _offer(outline, home, entry | {"name": plain}, tree, selection):
                offers.append(offer)
        except InvalidSkillError as error:
            offers.append(replace(outline, fault=str(error)))
    return Catalog(tree.id, offers, passed_over)


def _plugins(tree: Tree, selection: Selection) -> Iterator[tuple[str, Json]]:
    """Each plugin's folder and entry: those that the marketplace lists, and any other with a manifest."""
    root = selection.path
    if selection.plugins:
        yield from chosen_plugins(tree, root, selection.plugins)
        return
    market = marketplace_if_readable(tree, root).values()
    listed = [(home, entry) for entry in market for home in paths_in_repository(root, entry["source"])]
    yield from listed
    homes = set(map(home_of, manifests_under(tree, root)))
    for home in sorted(homes.difference(dict(listed))):
        is_in_another = home and not homes.isdisjoint(["", *parents(home)])
        steps = home[len(root) :].split("/")
        if is_in_another or any(step in NOT_FOR_USE or step.startswith(".") for step in steps):
            continue
        try:
            entry = {"name": model.load(tree.read_one, join(home, PLUGIN_MANIFEST)).get("name")}
        except InvalidSkillError:
            entry = {}  # Reading the whole plugin reports it.
        yield home, entry


def _homes_of_included(tree: Tree, selection: Selection, repository: str, homes: list[str]) -> set[str]:
    """The plugins that come along with a skill that `include` names."""
    skills = discover(tree, selection, repository, {}).skills if selection.include else []
    return {
        max(around, key=len)
        for skill in skills
        if skill.selected and (around := [home for home in homes if lies_in(skill.path, home)])
    }


def _offer(outline: Offer, home: str, entry: Json, tree: Tree, selection: Selection) -> Offer | None:
    """Make a plugin's offer. None if it has nothing to run among the parts asked for."""
    read: dict[str, bytes] = {}

    def noting(path: str) -> bytes | None:
        data = tree.read_one(join(home, path))
        if data is not None:
            read[path] = data
        return data

    whole = ALL_PARTS in selection.parts
    plugin = model.parse(noting, entry)
    if not selection.asks_for("hooks"):
        plugin = replace(plugin, hooks=())
    if not selection.asks_for("mcp"):
        plugin = replace(plugin, servers={})
    if not (plugin.hooks or plugin.servers or whole):
        return None
    inline: dict[str, bytes] = {}  # By blob, for the files that git does not have.
    listed = _files_in(tree, home, read, inline)
    if not (plugin.hooks or plugin.servers or _has_other_parts(plugin, listed, read.get)):
        return None
    made = drop_in(plugin, listed, whole=whole)
    # What was read is stored as a plain file, so that no link can come to mean something else.
    written = {path: data for path, data in read.items() if path in made.copied} | made.written
    copied = {path: listed[path] for path in made.copied if path not in written}
    if isinstance(tree, Commit):
        tree.require(file.blob for file in copied.values())
        if sum(tree.sizes[file.blob] for file in copied.values()) > limits.SKILL_BYTES:
            raise InvalidSkillError(f"it is larger than {limits.SKILL_BYTES // limits.MB} MB")
    files = copied | {path: inlined(inline, REGULAR, data) for path, data in written.items()}
    contents.check_paths(files)
    notes = []
    if made.left_out:
        message = f"these are left out, being no hooks or servers: {some(made.left_out)}."
        notes.append(Problem("plugin-extras", message, "`--with all` gives them to Claude Code.", "note"))
    return replace(
        outline,
        files=files,
        rewritten=inline,
        powers=model.powers_of(files, written),
        notes=tuple(notes),
        key=digest(outline.name, files),
    )


def _files_in(tree: Tree, home: str, read: Iterable[str], inline: dict[str, bytes]) -> Files:
    """A plugin's files. A local one's are links, opening only the folders that syncd has to lay out."""
    if isinstance(tree, Commit):
        return contents.files_of(tree, home)
    assert isinstance(tree, LocalFolder)
    start = len(home) + 1 if home else 0
    markers = [path[start:] for path in tree.under(home) if path.endswith(f"/{SKILL_MD}")]
    opened = {parent for path in (*markers, *read, PLUGIN_MANIFEST, HOOKS_JSON) for parent in parents(path)}

    def paths(within: str) -> Iterator[str]:
        for entry in entries(f"{tree.root}/{join(home, within)}"):
            path = join(within, entry.name)
            if path in opened and entry.is_dir():
                yield from paths(path)
            elif entry.name not in (".git", ".agents", ".claude"):  # These may hold what syncd installs.
                yield path

    targets = {path: os.fsencode(f"{tree.root}/{join(home, path)}") for path in paths("")}
    return {path: inlined(inline, LINK, target) for path, target in targets.items()}


def drop_in(plugin: Plugin, paths: Iterable[str], *, whole: bool = False) -> PluginFiles:
    """Lay out a plugin that has the files `paths`, less its skills, to which each copy gets links.

    Unless `whole`, only hooks, servers and skills load.
    """
    paths = sorted(paths)
    if whole:
        kept = {key: value for key, value in plugin.manifest.items() if key not in _NOT_FOR_CLAUDE}
        written = {WHOLE: b"Claude Code loads every part of this plugin.\n"}
    else:
        kept = {key: value for key, value in plugin.manifest.items() if key in _DESCRIPTIVE}
        events: Json = {}
        for hook in plugin.hooks:
            events.setdefault(hook.event, []).append({"matcher": hook.matcher, "hooks": [hook.action]})
        written = {
            HOOKS_JSON: as_json({"hooks": events}),
            SERVERS_JSON: as_json({"mcpServers": plugin.servers}),
        }
    written[PLUGIN_MANIFEST] = as_json(kept | {"name": plugin.name, "agents": [], "commands": []})
    others = () if whole else _OTHER_PARTS
    # Agents that search this folder would offer any SKILL.md in it.
    skill_folders = {path.rpartition("/")[0] for path in paths if folded(f"/{path}").endswith("/skill.md")}
    taken = {
        folded(path) for path in (*written, *skill_folders, RECEIPT, SKILL_MD, ".claude-plugin", *others)
    }
    above = {folded(parent) for path in written for parent in parents(path)}
    copied = tuple(
        path
        for path in paths
        if folded(path) not in above and taken.isdisjoint(map(folded, (*parents(path), path)))
    )
    present = sorted({path.partition("/")[0] for path in paths}.intersection(others))
    return PluginFiles(written, copied, tuple(present))


def _has_other_parts(plugin: Plugin, paths: Iterable[str], read: ReadFile) -> bool:
    """Whether a plugin has something that only Claude Code loads, and only with all its parts."""
    return (
        any(path.partition("/")[0] in _OTHER_PARTS for path in paths)
        or any(map(plugin.manifest.get, _OTHER_KEYS))
        or "modules" in model.load(read, HOOKS_JSON)
    )


class PluginHandler(Handler):
    """The marker is never renamed: the name in it is the prefix of its skills, which their text relies on."""

    catalog = staticmethod(catalog)
    powers_of = staticmethod(model.powers_of)

    def is_sound(self, marker: bytes) -> bool:
        try:
            model.load({PLUGIN_MANIFEST: marker}.get, PLUGIN_MANIFEST)
        except InvalidSkillError:
            return False
        return True
