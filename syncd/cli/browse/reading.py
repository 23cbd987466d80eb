"""Reading one item for the page beside the list, and finding which plugin a source's skill belongs to."""

import os
import textwrap
from collections.abc import Callable
from contextlib import suppress

from syncd.cli.browse.model import Reading
from syncd.config.model import FolderSource, Source
from syncd.config.paths import Paths
from syncd.content.files import PLUGIN_MANIFEST, REGULAR, File, blob_id, is_markdown, join, parents
from syncd.content.offers import Offer
from syncd.diagnostics.facts import read_small
from syncd.git import blobs
from syncd.git.mirror import Mirror
from syncd.git.tree import Commit, LocalFolder, Tree
from syncd.kinds.known import SKILLS
from syncd.kinds.manifests import listed_paths, marketplace_plugins
from syncd.kinds.protocol import Kind
from syncd.store.scan import Scanner
from syncd.util.problems import SyncdError

_PLUGIN = f"/{PLUGIN_MANIFEST}"


def read_path(path: str, kind: Kind = SKILLS) -> Reading:
    """Read a folder or a single Markdown file as it is on the disk, edits included."""
    if os.path.isdir(path):
        files = Scanner().scan(path, sparing=True).files
        wanted = {name for name in files if is_markdown(name) or name.endswith((".json", ".yaml"))}
        contents = {name: read_small(f"{path}/{name}") or b"" for name in wanted}
    else:
        contents = {kind.marker: read_small(path) or b""}
        files = {kind.marker: File(REGULAR, blob_id(contents[kind.marker]))}
    powers = kind.handler().powers_of(files, contents)
    return Reading(_as_markdown(contents.get(kind.marker), kind), powers)


def read_offer(paths: Paths, source: Source, offer: Offer, kind: Kind = SKILLS) -> Reading:
    """Read what a source offers, as it would be installed."""
    if isinstance(source, FolderSource) and not offer.files:
        return read_path(join(source.root, offer.path), kind)
    [text] = markers_of(paths, source, [offer], kind)
    return Reading(_as_markdown(text, kind), offer.powers)


def _as_markdown(marker: bytes | None, kind: Kind) -> str:
    """Give the file that describes a thing. A plugin's manifest becomes a block of code."""
    text = (marker or b"").decode(errors="replace")
    return text if is_markdown(kind.marker) else textwrap.indent(text, "    ")


def markers_of(paths: Paths, source: Source, offers: list[Offer], kind: Kind) -> list[bytes | None]:
    """Read each offer's marker, where it has one."""
    ids = [offer.files[kind.marker].blob if kind.marker in offer.files else "" for offer in offers]
    known = {blob: data for offer in offers for blob, data in offer.rewritten.items()}
    if isinstance(source, FolderSource):
        files = (f"{join(source.root, offer.path)}/{kind.marker}" for offer in offers)
        return [known.get(blob) or read_small(file) for blob, file in zip(ids, files, strict=True)]
    known |= blobs.read(Mirror(paths.cache, source.repository).path, list(set(ids) - {"", *known}))
    return [known.get(blob) for blob in ids]


def kind_name(kind: Kind, offer: Offer | None) -> str:
    return "command" if offer and offer.is_command else kind.name


def tree_of(paths: Paths, source: Source, commit: str) -> Tree:
    if isinstance(source, FolderSource):
        return LocalFolder(source.root, paths.store)
    return Commit(Mirror(paths.cache, source.repository).path, commit, None)


def plugin_finder(tree: Tree, root: str) -> Callable[[str], str]:
    """Make a function from a path in a repository to the name of its plugin, which may be empty."""
    homes = [path.removesuffix(_PLUGIN) for path in tree.files if path.endswith(_PLUGIN)]
    names = {home: home.rpartition("/")[2] for home in homes if home != root}
    with suppress(SyncdError):  # Without its marketplace, a plugin goes by its folder.
        for name, entry in reversed(marketplace_plugins(tree, root).items()):
            for home in listed_paths(root or ".", entry["source"]):
                listed = listed_paths(home, entry.get("skills")) if home == (root or ".") else [home]
                names |= dict.fromkeys(listed, name)

    def plugin_of(path: str) -> str:
        return next((names[folder] for folder in (path, *reversed(parents(path))) if folder in names), "")

    return plugin_of
