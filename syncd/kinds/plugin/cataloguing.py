"""The plugins that a commit or a folder offers: those with something to run among the parts asked for."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import ALL_PARTS, FolderSource, GitSource, Selection
from syncd.content import limits
from syncd.content.files import (
    LINK,
    PLUGIN_MANIFEST,
    REGULAR,
    SKILL_MD,
    File,
    Files,
    blob_id,
    join,
    lies_in,
    parents,
)
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import NOT_FOR_USE, skill_name
from syncd.content.offers import Catalog, Offer, home_of, plugin_path
from syncd.git.linked import LinkedCommit
from syncd.git.tree import LocalFolder, Tree
from syncd.kinds.plugin import folder, model
from syncd.kinds.plugin.model import HOOKS_JSON, Json, Plugin
from syncd.kinds.skill import contents
from syncd.kinds.skill.discovery import discover
from syncd.kinds.skill.plugins import (
    chosen_plugins,
    manifests_under,
    marketplace_if_readable,
    paths_in_repository,
)
from syncd.util.cache import digest
from syncd.util.files import entries, read_bytes
from syncd.util.problems import Problem
from syncd.util.text import some

_SUFFIX = "-plugin"  # Many a plugin is named after its skill, and both lie in Claude Code's skills folder.


class _Contents(Struct, frozen=True):
    files: Files
    inline: dict[str, bytes] = {}  # By blob, for the files that git does not have.


class _Origin(Struct, frozen=True):
    """How to get at a source's files. Paths are from its root."""

    read: Callable[[str], bytes | None]
    listing: Callable[[str, Iterable[str]], _Contents]  # Of a plugin's folder, given the files it has read.
    require: Callable[[Files], None]


def of_commit(tree: LinkedCommit, source: GitSource, earlier: Catalog | None) -> Catalog:
    def read(path: str) -> bytes | None:
        return dict(tree.read([path]))[path]

    def require(files: Files) -> None:
        tree.require(file.blob for file in files.values())
        if sum(tree.sizes[file.blob] for file in files.values()) > limits.SKILL_BYTES:
            raise InvalidSkillError(f"it is larger than {limits.SKILL_BYTES // limits.MB} MB")

    origin = _Origin(read, lambda home, _: _Contents(contents.files_of(tree, home)), require)
    return _catalog(tree.id, tree, origin, source.selection, source.address.name)


def of_folder(source: FolderSource, store: str, earlier: Catalog | None) -> Catalog:
    tree = LocalFolder(source.root, store)

    def read(path: str) -> bytes | None:
        whole = f"{source.root}/{path}"
        return read_bytes(whole, limits.SKILL_MD_BYTES) if os.path.isfile(whole) else None

    origin = _Origin(read, partial(_as_links, source.root, tree), lambda files: None)
    return _catalog("", tree, origin, source.selection, os.path.basename(source.root))


def _catalog(commit: str, tree: Tree, origin: _Origin, selection: Selection, repository: str) -> Catalog:
    found = list(_plugins(tree, selection, origin))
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
            offer = _offer(outline, home, entry | {"name": plain}, origin, selection)
        except InvalidSkillError as error:
            offer = replace(outline, fault=str(error))
        offers += [offer] if offer else []
    return Catalog(commit, offers, passed_over)


def _plugins(tree: Tree, selection: Selection, origin: _Origin) -> Iterator[tuple[str, Json]]:
    """Each plugin's folder and entry: those that the marketplace lists, and any other with a manifest."""
    root = selection.path
    if selection.plugins:
        yield from chosen_plugins(tree, root, selection.plugins)
        return
    market = marketplace_if_readable(tree, root).values()
    listed = [(home, entry) for entry in market for home in paths_in_repository(root, entry["source"])]
    yield from listed
    manifests = manifests_under(tree, root)
    for home in sorted(set(_in_use(map(home_of, manifests), root)).difference(dict(listed))):
        try:
            entry = {"name": model.load(origin.read, join(home, PLUGIN_MANIFEST)).get("name")}
        except InvalidSkillError:
            entry = {}  # Reading the whole plugin reports it.
        yield home, entry


def _in_use(homes: Iterable[str], root: str) -> list[str]:
    """Those that are in use: not inside another plugin, hidden, or among tests and examples."""
    found = set(homes)
    return [
        home
        for home in sorted(found)
        if found.isdisjoint(["", *parents(home)] if home else [])
        and not any(part in NOT_FOR_USE or part.startswith(".") for part in home[len(root) :].split("/"))
    ]


def _homes_of_included(tree: Tree, selection: Selection, repository: str, homes: list[str]) -> set[str]:
    """The plugins that come along with a skill that `include` names."""
    skills = discover(tree, selection, repository, {}).skills if selection.include else []
    return {
        max(around, key=len)
        for skill in skills
        if skill.selected and (around := [home for home in homes if lies_in(skill.path, home)])
    }


def _offer(outline: Offer, home: str, entry: Json, origin: _Origin, selection: Selection) -> Offer | None:
    read: dict[str, bytes] = {}

    def noting(path: str) -> bytes | None:
        data = origin.read(join(home, path))
        if data is not None:
            read[path] = data
        return data

    whole = ALL_PARTS in selection.parts
    plugin = _narrowed(model.parse(noting, entry), selection)
    if not (plugin.hooks or plugin.servers or whole):
        return None
    listed = origin.listing(home, read)
    if not (plugin.hooks or plugin.servers or folder.has_other_parts(plugin, listed.files, read.get)):
        return None
    made = folder.drop_in(plugin, listed.files, whole=whole)
    # What was read is stored as a plain file, so that no link can come to mean something else.
    written = {path: data for path, data in read.items() if path in made.copied} | made.written
    copied = {path: listed.files[path] for path in made.copied if path not in written}
    origin.require(copied)
    files = copied | {path: File(REGULAR, blob_id(data)) for path, data in written.items()}
    contents.check_paths(files)
    notes = []
    if made.left_out:
        message = f"these are left out, being no hooks or servers: {some(made.left_out)}."
        notes.append(Problem("plugin-extras", message, "`--with all` gives them to Claude Code.", "note"))
    return replace(
        outline,
        files=files,
        rewritten=listed.inline | {blob_id(data): data for data in written.values()},
        powers=model.powers_of(files, written),
        notes=tuple(notes),
        key=digest(outline.name, files),
    )


def _narrowed(plugin: Plugin, selection: Selection) -> Plugin:
    return replace(
        plugin,
        hooks=plugin.hooks if selection.asks_for("hooks") else (),
        servers=plugin.servers if selection.asks_for("mcp") else {},
    )


def _as_links(root: str, tree: Tree, home: str, read: Iterable[str]) -> _Contents:
    """A local plugin as links to its entries, opening only the folders that syncd has to lay out."""
    start = len(home) + 1 if home else 0
    markers = [path[start:] for path in tree.under(home) if path.endswith(f"/{SKILL_MD}")]
    opened = {parent for path in (*markers, *read, PLUGIN_MANIFEST, HOOKS_JSON) for parent in parents(path)}

    def paths(within: str) -> Iterator[str]:
        for entry in entries(f"{root}/{join(home, within)}"):
            path = join(within, entry.name)
            if path in opened and entry.is_dir():
                yield from paths(path)
            elif entry.name not in (".git", ".agents", ".claude"):  # These may hold what syncd installs.
                yield path

    targets = {path: os.fsencode(f"{root}/{join(home, path)}") for path in paths("")}
    files = {path: File(LINK, blob_id(target)) for path, target in targets.items()}
    return _Contents(files, {blob_id(target): target for target in targets.values()})
