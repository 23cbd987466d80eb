"""A plugin's commands, as skills that only a person can start."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from syncd.config.model import Source
from syncd.content import frontmatter
from syncd.content.files import OPENAI_YAML, REGULAR, SKILL_MD, File, blob_id, inlined
from syncd.content.limits import InvalidSkillError
from syncd.content.needs import PLUGIN_ROOT, SKILL_FOLDER, Mentions, Needs, Rewrite
from syncd.content.offers import Offer
from syncd.content.power import HUMAN_ONLY_AGENTS
from syncd.content.rewriting import decode, in_order, rewrite
from syncd.git.tree import Tree
from syncd.kinds import parts
from syncd.kinds.skill import adapt, powers
from syncd.kinds.skill.needs.names import installed_names, name_rewrites, named_subagents, own_names
from syncd.util.cache import digest

_HUMAN_ONLY_POLICY = b"policy:\n  allow_implicit_invocation: false\n"


def as_skill(name: str, command: bytes, *, human_only: bool = False) -> dict[str, bytes]:
    """Make a skill's files of a command. Raises InvalidSkillError."""
    policy = _HUMAN_ONLY_POLICY if human_only else None
    files = {SKILL_MD: command, OPENAI_YAML: policy} if policy else {SKILL_MD: command}
    return files | adapt.adapt(name, frontmatter.parse(command, "file"), policy)


def offers(
    tree: Tree, source: Source, commands: list[parts.PartFile], subagents: list[parts.PartFile]
) -> Iterator[Offer]:
    """Make the offers of `commands`, which may name these `subagents`."""
    if not commands:
        return
    texts, homes = parts.read_parts(tree, commands), {part.path: part.home for part in subagents}
    own = own_names(tree, homes)
    installed = {} if source.selection.verbatim else installed_names(tree, homes, source.selection)
    for part in commands:
        outline = Offer(
            source.selection.name_for(part.name, part.path) or "unnamed", part.path, is_command=True
        )
        try:
            data = parts.checked(texts[part.path])
            named = named_subagents(data, {path: own[path] for path in own if homes[path] == part.home})
            outline = replace(outline, mentions=Mentions(subagents=tuple(sorted(named))))
            yield _offer(tree, part, outline, data, installed)
        except InvalidSkillError as error:
            yield replace(outline, fault=str(error))


def _offer(
    tree: Tree, part: parts.PartFile, outline: Offer, data: bytes, subagents: Mapping[str, str]
) -> Offer:
    data = parts.with_local_root(tree, part, data)
    adapted = as_skill(outline.name, data, human_only=True)
    rewrites = _rewrites(decode(adapted[SKILL_MD]), subagents)
    written = adapted | {SKILL_MD: rewrite(adapted[SKILL_MD], rewrites)}
    inline: dict[str, bytes] = {}
    files = {path: inlined(inline, REGULAR, text) for path, text in written.items()}
    files |= parts.brought_files(tree, part, data)
    return replace(
        outline,
        summary=frontmatter.parse(written[SKILL_MD]).text("description"),
        files=files,
        originals={SKILL_MD: File(REGULAR, blob_id(data)), OPENAI_YAML: None},
        rewritten=inline,
        size=len(data),
        powers=powers.of_contents(files, adapted),
        needs=Needs(rewrites={SKILL_MD: rewrites} if rewrites else {}),
        human_only=HUMAN_ONLY_AGENTS,
        key=digest(outline.name, part.path, files),
    )


def _rewrites(text: str, subagents: Mapping[str, str]) -> tuple[Rewrite, ...]:
    """Lead a command to its plugin's files in its own folder, and to subagents by their installed names."""
    roots = [
        Rewrite(match.start(), match[0], f"{SKILL_FOLDER}/{parts.BROUGHT}")
        for match in re.finditer(re.escape(PLUGIN_ROOT), text)
    ]
    return in_order(text, roots + name_rewrites(text, subagents), explain=bool(roots))
