"""What Claude Code's plugin and marketplace manifests say about where plugins and their skills lie."""

import json
import posixpath
from collections.abc import Collection, Iterable

from msgspec import Struct

from syncd.content.files import MARKETPLACE, PLUGIN_MANIFEST, SKILL_MD, join, normal
from syncd.content.naming import skill_name
from syncd.content.offers import Skipped
from syncd.git.linked import LinkedCommit
from syncd.git.tree import Tree
from syncd.util.files import is_within
from syncd.util.jsontext import Json, as_list, as_table
from syncd.util.problems import Problem, SyncdError, did_you_mean
from syncd.util.text import one_line, some

MANIFESTS = (PLUGIN_MANIFEST, MARKETPLACE)
HOOKS_JSON = "hooks/hooks.json"
SERVERS_JSON = ".mcp.json"


class BadManifestError(SyncdError):
    """A manifest that is not valid JSON."""


def listed_paths(home: str, listed: object) -> list[str]:
    """Resolve the paths in a manifest's value against the plugin's folder. They may lead out of it."""
    words = (word for word in as_list(listed) if isinstance(word, str) and word.isprintable())
    return [posixpath.normpath(posixpath.join(home, word.removesuffix(SKILL_MD))) for word in words]


class Places(Struct, frozen=True):
    """Where a source's skills are to be looked for."""

    searched: list[str]
    problems: list[Problem]
    skipped: list[Skipped] = []  # The marketplace's plugins that live in other repositories.


def places_of(tree: Tree, root: str, wanted: Collection[str]) -> Places:
    """Read the manifests, and fetch those of the wanted plugins that live in other repositories."""
    plugins = list(chosen_plugins(tree, root, wanted))
    folders, notes = [], []
    try:
        plugins = plugins or [(root, read_manifest(tree, root, PLUGIN_MANIFEST))]
    except BadManifestError as error:
        remedy = f"{error.problem.remedy} Until then, every skill that it holds is installed."
        return Places([root], [Problem(error.problem.code, error.problem.message, remedy)])
    for home, manifest in plugins:
        # Entries that share the marketplace's root divide its skills between them.
        only_listed = (
            wanted and home == root and marketplace_plugins(tree, root)[manifest["name"]].get("skills")
        )
        listed = [_real(tree, path) for path in paths_in_repository(home, manifest.get("skills") or None)]
        folders += listed or [home]
        if manifest and not only_listed:
            folders += _in_skills_folder(tree, home)
    skipped = [] if wanted else _elsewhere(tree, root)
    if skipped:
        names = some(plugin.value for plugin in skipped)
        message = f"These plugins live in other repositories, and were not fetched: {names}."
        notes.append(Problem("plugin-elsewhere", message, "`--plugin NAME` takes one.", "note"))
    return Places(list(dict.fromkeys(folders)), notes, skipped)


def _in_skills_folder(tree: Tree, home: str) -> list[str]:
    """The real paths of a plugin's `skills/*/`. That folder may be a link, and so may each skill."""
    folder = _real(tree, join(home, "skills"))
    names = sorted(tree.names_in(folder))
    paths = (_real(tree, join(folder, name)) for name in names if not name.startswith("."))
    return [path for path in paths if tree.marker_of(path) in tree.files]


def _real(tree: Tree, path: str) -> str:
    return path if tree.is_folder(path) and path not in tree.files else tree.follow(path) or path


def _elsewhere(tree: Tree, root: str) -> list[Skipped]:
    return [
        Skipped(f"the plugin {one_line(name)}", "it lives in another repository", "--plugin", one_line(name))
        for name, entry in marketplace_if_readable(tree, root).items()
        if _address_in(entry["source"])
    ]


def _address_in(place: object) -> str:
    """The repository that a marketplace entry's `source` names. Empty for any other kind of source."""
    if not isinstance(place, dict) or place.get("source") not in ("github", "url", "git-subdir"):
        return ""
    address = place.get("repo" if place["source"] == "github" else "url")
    return address if isinstance(address, str) else ""


def _fetched(tree: Tree, root: str, name: str, place: Json) -> list[str]:
    """Mount a plugin's own repository at `@NAME`, and give the plugin's folder if it is there."""
    if not isinstance(tree, LinkedCommit):
        message = f"The plugin `{name}` lives in another repository, which a local folder cannot follow."
        raise SyncdError("no-plugin", message, "Subscribe to the marketplace's URL, or to the plugin's.")
    folder = join(root, f"@{skill_name(name)}")
    try:
        if folder not in tree.linked:
            tree.mount(folder, _address_in(place), one_line(str(place.get("sha") or place.get("ref") or "")))
    except SyncdError as error:
        problem = error.problem
        raise SyncdError(problem.code, f"The plugin `{name}`: {problem.message}", problem.remedy) from None
    homes = paths_in_repository(folder, str(place.get("path") or ".").lstrip("/"))
    return [home for home in homes if is_within(home, folder) and tree.is_folder(home)]


def marketplace_plugins(tree: Tree, root: str) -> dict[str, Json]:
    """Read a marketplace's entries by name, each with its whole `source`. Raises BadManifestError."""
    marketplace = read_manifest(tree, root, MARKETPLACE)
    listed = marketplace.get("plugins")
    prefix = as_table(marketplace.get("metadata")).get("pluginRoot")
    plugins = {}
    for entry in listed if isinstance(listed, list) else []:
        if isinstance(entry, dict) and isinstance(entry.get("name"), str):
            source = entry.get("source", "./")
            bare = isinstance(source, str) and prefix and not source.startswith(".")
            plugins[entry["name"]] = entry | {"source": f"{prefix}/{source}" if bare else source}
    return plugins


def marketplace_if_readable(tree: Tree, root: str) -> dict[str, Json]:
    try:
        return marketplace_plugins(tree, root)
    except BadManifestError:
        return {}


def manifests_under(tree: Tree, root: str) -> list[str]:
    return [path for path in tree.under(root) if f"/{path}".endswith(f"/{PLUGIN_MANIFEST}")]


def chosen_plugins(tree: Tree, root: str, wanted: Collection[str]) -> Iterable[tuple[str, Json]]:
    """The folder and the manifest of each wanted plugin. One that lives elsewhere is mounted first."""
    offered = (
        {name.lower(): entry for name, entry in marketplace_plugins(tree, root).items()} if wanted else {}
    )
    for name in wanted:
        if name.lower() not in offered:
            rest = f"It has: {some(offered, 20)}." if offered else f"It has no readable {MARKETPLACE}."
            raise SyncdError(
                "no-plugin", f"It has no plugin called `{name}`.", did_you_mean(name, offered, rest)
            )
        entry = offered[name.lower()]
        place = entry["source"]
        homes = (
            _fetched(tree, root, name, place) if _address_in(place) else paths_in_repository(root, [place])
        )
        if not homes:
            message = f"The plugin `{name}` is not in a folder of a git repository."
            raise SyncdError("no-plugin", message, "Install it in Claude Code, or give its own repository.")
        home = _real(tree, homes[0])
        own = read_manifest(tree, home, PLUGIN_MANIFEST)
        listed = as_list(entry.get("skills"))
        listed += [] if listed and home == root else as_list(own.get("skills"))
        yield home, own | entry | {"skills": listed}


def read_manifest(tree: Tree, folder: str, name: str) -> Json:
    path = join(folder, name)
    if path not in tree.files:
        return {}
    try:
        return as_table(json.loads(tree.read_one(path) or b""))
    except (ValueError, RecursionError):
        remedy = "Ask the repository's owner to correct it."
        raise BadManifestError("bad-manifest", f"Its {path} is not valid JSON.", remedy) from None


def paths_in_repository(home: str, listed: object) -> list[str]:
    return [inside for path in listed_paths(home, listed) if (inside := normal("", path)) is not None]
