"""The `Handler` for subagents. The store keeps each as its author wrote it, with the files that it names."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from syncd.config.model import FolderSource, Source
from syncd.content import frontmatter, receipt_comment
from syncd.content.files import SUBAGENT_MD, Files, blob_id
from syncd.content.limits import InvalidSkillError
from syncd.content.needs import Needs
from syncd.content.offers import Catalog, Offer
from syncd.content.power import Power
from syncd.content.rewriting import decode, rewrite
from syncd.git.tree import Tree
from syncd.kinds import parts
from syncd.kinds.protocol import Generated, Handler
from syncd.kinds.skill import powers
from syncd.kinds.skill.needs.subagents import installed_names, name_rewrites
from syncd.kinds.subagent import dialects, model
from syncd.util.cache import digest

_parse = lru_cache(maxsize=1024)(model.parse)  # Each agent's dialect starts from the same one.


def catalog(tree: Tree, source: Source, earlier: Catalog | None) -> Catalog:
    """Offer the subagents that are asked for or needed. The pass narrows that to what live skills need."""
    selection, offers = source.selection, []
    found = parts.find_parts(tree, source, ["subagents"])
    wanted = [part for part in found if selection.asks_for("subagents") or part.path in selection.needed]
    plugins = set() if selection.verbatim else {part.home for part in wanted}
    texts = parts.read_parts(tree, wanted)
    homes = {part.path: part.home for part in found if part.home in plugins}
    installed = installed_names(tree, homes, selection)
    for part in wanted:
        try:
            data = parts.checked(texts[part.path])
            if frontmatter.parse(data).written is not None and not receipt_comment.read_comment(data):
                offers.append(_with_names(_offer(tree, source, part, data), installed))
        except InvalidSkillError as error:
            offers.append(Offer(part.name or "unnamed", part.path, fault=str(error)))
    return Catalog(tree.id, offers, {part.path: part.name for part in found if part.path not in texts})


def _offer(tree: Tree, source: Source, part: parts.PartFile, data: bytes) -> Offer:
    if isinstance(source, FolderSource):  # Its plugin's files are on this disk already.
        data = data.replace(parts.PLUGIN_ROOT.encode(), os.fsencode(os.path.join(source.root, part.home)))
    subagent, marker = _parse(data, part.path), parts.as_file(data)
    files = {SUBAGENT_MD: marker} | parts.brought_files(tree, part, data)
    return Offer(
        subagent.name,
        part.path,
        subagent.description[:200],
        files,
        rewritten={marker.blob: data},
        powers=powers_of(files, {SUBAGENT_MD: data}),
        key=digest(subagent.name, part.path, files),
    )


def _with_names(offer: Offer, installed: Mapping[str, str]) -> Offer:
    """Have a subagent call others by their installed names."""
    original = offer.files[SUBAGENT_MD]
    data = offer.rewritten[original.blob]
    if not (rewrites := tuple(name_rewrites(decode(data), installed))):
        return offer
    data = rewrite(data, rewrites)
    return replace(
        offer,
        files=offer.files | {SUBAGENT_MD: parts.as_file(data)},
        originals={SUBAGENT_MD: original},
        rewritten={blob_id(data): data},
        needs=Needs(rewrites={SUBAGENT_MD: rewrites}),
        key=digest(offer.key, rewrites),
    )


def generate(agent_id: str, name: str, marker: bytes, folder: str) -> Generated:
    """Make an agent's file for the subagent that is installed in `folder` under this name."""
    try:
        subagent = model.with_root(replace(_parse(marker, name), name=name), f"{folder}/{parts.BROUGHT}")
    except InvalidSkillError as error:
        return Generated(refusal=str(error))
    result = dialects.render(subagent, agent_id)
    if not result.refusal:
        return result
    stand_in = dialects.render(model.stand_in(name, result.refusal), agent_id)
    return Generated(stand_in.file_name, stand_in.data, result.refusal)


def powers_of(files: Files, contents: Mapping[str, bytes]) -> frozenset[Power]:
    with suppress(InvalidSkillError):
        own = model.powers(_parse(contents.get(SUBAGENT_MD, b""), SUBAGENT_MD))
        lines = powers.commands(own)
        brought = {path: file for path, file in files.items() if path != SUBAGENT_MD}
        return own | powers.runnable(brought, lines) if lines else own
    return frozenset()


class SubagentHandler(Handler):
    """Only the agents' files bear the installed name, so the marker is never renamed."""

    catalog = staticmethod(catalog)
    is_sound = staticmethod(frontmatter.is_sound)
    powers_of = staticmethod(powers_of)
