"""The `Handler` for subagents. The store keeps each as its author wrote it, with the files that it names."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from syncd.config.model import Source
from syncd.content import frontmatter, receipt_comment
from syncd.content.files import REGULAR, SUBAGENT_MD, File, Files, blob_id
from syncd.content.limits import InvalidSkillError
from syncd.content.needs import Needs
from syncd.content.offers import Catalog, Offer
from syncd.content.power import Power
from syncd.content.rewriting import decode, rewrite
from syncd.git.tree import Tree
from syncd.kinds import parts
from syncd.kinds.protocol import Generated, Handler
from syncd.kinds.skill import powers
from syncd.kinds.skill.needs.names import installed_names, name_rewrites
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
            if frontmatter.parse(data, "file").written is not None and not receipt_comment.read_comment(data):
                offers.append(_offer(tree, part, data, installed))
        except InvalidSkillError as error:
            offers.append(Offer(part.name or "unnamed", part.path, fault=str(error)))
    return Catalog(tree.id, offers, {part.path: part.name for part in found if part.path not in texts})


def _offer(tree: Tree, part: parts.PartFile, data: bytes, installed: Mapping[str, str]) -> Offer:
    """The subagent as it is stored, calling others by their `installed` names."""
    data = parts.with_local_root(tree, part, data)
    subagent, original = _parse(data, part.path), File(REGULAR, blob_id(data))
    files = {SUBAGENT_MD: original} | parts.brought_files(tree, part, data)
    key = digest(subagent.name, part.path, files)
    rewrites = tuple(name_rewrites(decode(data), installed))
    stored = rewrite(data, rewrites)
    return Offer(
        subagent.name,
        part.path,
        subagent.description[:200],
        files | {SUBAGENT_MD: File(REGULAR, blob_id(stored))},
        originals={SUBAGENT_MD: original} if rewrites else {},
        rewritten={blob_id(stored): stored},
        powers=powers_of(files, {SUBAGENT_MD: data}),
        needs=Needs(rewrites={SUBAGENT_MD: rewrites} if rewrites else {}),
        key=digest(key, rewrites) if rewrites else key,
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
    return replace(dialects.render(model.stand_in(name, result.refusal), agent_id), refusal=result.refusal)


def powers_of(files: Files, contents: Mapping[str, bytes]) -> frozenset[Power]:
    with suppress(InvalidSkillError):
        own = model.powers(_parse(contents.get(SUBAGENT_MD, b""), SUBAGENT_MD))
        lines = powers.commands(own)
        brought = {path: file for path, file in files.items() if path != SUBAGENT_MD}
        return own | powers.runnable(brought, lines) if lines else own
    return frozenset()


class SubagentHandler(Handler):
    """Reads subagents. Only the agents' files bear the installed name, so the marker is never renamed."""

    catalog = staticmethod(catalog)
    is_sound = staticmethod(frontmatter.is_sound)
    powers_of = staticmethod(powers_of)
