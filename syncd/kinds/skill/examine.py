"""From skills found in a commit to offers: checked against the limits, adapted and searched for powers."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.model import Selection
from syncd.content import frontmatter, limits
from syncd.content.files import (
    LINK,
    OPENAI_YAML,
    PLUGIN_MANIFEST,
    REGULAR,
    SKILL_MD,
    SUBMODULE,
    File,
    Files,
    blob_id,
    is_markdown,
    join,
)
from syncd.content.frontmatter import Document
from syncd.content.limits import MB, InvalidSkillError
from syncd.content.needs import Lack, Needs, Reason, Reference
from syncd.content.offers import Offer
from syncd.content.power import Power
from syncd.git.errors import TakesTooMuchError
from syncd.git.tree import Commit
from syncd.kinds.skill import adapt, powers
from syncd.kinds.skill.contents import (
    LFS_POINTER,
    LFS_POINTER_SIZES,
    gather,
    ignore_blobs,
    note,
    with_ignores,
)
from syncd.kinds.skill.needs.layout import plugin_root, subagents, support_folders
from syncd.kinds.skill.needs.mentions import mentions, named_subagents, with_prefix
from syncd.kinds.skill.needs.references import is_searched, leaving, not_its_own
from syncd.kinds.skill.needs.subagents import own_names, plugin_prefixes
from syncd.util.cache import digest
from syncd.util.problems import Problem

_LARGE_ROOT = 10 * MB
_LARGE_ROOT_FILES = 500


class _Surroundings(Struct, frozen=True):
    """What a skill's plugin has that the skill may name."""

    subagents: Files
    support_folders: list[str]
    home: str
    manifest: File | None
    prefix: str = ""  # Known only once the manifest is read.


def examine(
    tree: Commit, outlines: list[Offer], known: Mapping[str, Offer], selection: Selection
) -> list[Offer]:
    """Fill in offers that have only a name and a path. `known` holds an earlier commit's, by key."""
    if selection.on_request:  # It may list a former name, which was not known when these were examined.
        known = {key: offer for key, offer in known.items() if offer.path not in selection.moves}
    listed, total, around = [], 0, _surroundings(tree, outlines)
    for outline in outlines:
        listed.append(_with_files(tree, outline, around[outline.path]))
        if (total := total + len(listed[-1].files)) > limits.SOURCE_FILES:
            raise TakesTooMuchError(
                f"Its skills hold more than {limits.SOURCE_FILES:,} files in all.", "--skill"
            )
    wanted = [file for offer in listed for file in offer.files.values()]
    wanted += [file for offer in listed if not offer.fault for file in around[offer.path].subagents.values()]
    wanted += filter(None, {each.manifest for each in around.values()})
    tree.require({file.blob for file in wanted if file.mode != SUBMODULE} | ignore_blobs(tree, listed))
    sized = [_with_size(tree, offer) for offer in listed]
    if sum(offer.size for offer in sized) > limits.SOURCE_BYTES:
        message = f"Its skills hold more than {limits.SOURCE_BYTES // MB:,} MB in all."
        raise TakesTooMuchError(message, "--skill")

    to_read = [[] if offer.fault or offer.key in known else _paths_to_read(tree, offer) for offer in sized]
    unread = [offer.path for offer, paths in zip(sized, to_read, strict=True) if paths]
    names = own_names(tree, {path for skill in unread for path in around[skill].subagents})
    prefixes = plugin_prefixes(tree, {around[skill].home for skill in unread})
    around |= {skill: replace(around[skill], prefix=prefixes[around[skill].home]) for skill in unread}
    stream = tree.stream(
        [offer.files[path].blob for offer, paths in zip(sized, to_read, strict=True) for path in paths]
    )
    offers = []
    for offer, paths in zip(sized, to_read, strict=True):
        contents = zip(paths, (chunks for _, chunks in islice(stream, len(paths))), strict=True)
        try:
            offers.append(
                _with_content(tree, offer, contents, around[offer.path], names, selection)
                if paths
                else known.get(offer.key, offer)
            )
        except InvalidSkillError as error:
            offers.append(_invalid(offer, str(error)))
            for _ in contents:
                pass
    next(stream, None)  # Frees git for the next request.
    return with_ignores(tree, offers)


def _surroundings(tree: Commit, outlines: list[Offer]) -> dict[str, _Surroundings]:
    """By skill. Each plugin is looked at once."""
    plugins = {outline.path: plugin_root(tree, outline.path) for outline in outlines}
    found = {
        plugin: _Surroundings(
            {path: tree.files[path] for path in subagents(tree, plugin)},
            support_folders(tree, plugin),
            plugin,
            tree.files.get(join(plugin, PLUGIN_MANIFEST)),
        )
        for plugin in set(plugins.values())
    }
    return {
        skill: replace(found[plugin], support_folders=[]) if plugin == skill else found[plugin]
        for skill, plugin in plugins.items()
    }


def _invalid(offer: Offer, fault: str) -> Offer:
    return Offer(offer.name, offer.path, offer.summary, fault=fault)


def _with_files(tree: Commit, offer: Offer, around: _Surroundings) -> Offer:
    if offer.fault:
        return offer
    try:
        files, notes = gather(tree, offer.path, offer.inner)
    except InvalidSkillError as error:
        return _invalid(offer, str(error))
    key = digest(offer.name, offer.path, files, notes, around)
    return replace(offer, files=files, notes=tuple(notes), key=key)


def _with_size(tree: Commit, offer: Offer) -> Offer:
    size = sum(tree.sizes[file.blob] for file in offer.files.values())
    if size > limits.SKILL_BYTES:
        return _invalid(offer, f"it is larger than {limits.SKILL_BYTES // MB} MB")
    if offer.path or (size < _LARGE_ROOT and len(offer.files) < _LARGE_ROOT_FILES):
        return replace(offer, size=size)
    message = f"the whole repository is the skill: {len(offer.files):,} files, {size / MB:.0f} MB."
    remedy = "If it is more than a skill, subscribe to a folder in it with --path."
    return replace(offer, size=size, notes=(*offer.notes, Problem("large-skill", message, remedy, "note")))


def _paths_to_read(tree: Commit, offer: Offer) -> list[str]:
    sidecars = powers.sidecars(offer.files)
    return [
        path
        for path, file in offer.files.items()
        if file.mode != LINK
        and (
            is_markdown(path)
            or path in sidecars
            or is_searched(path, file.mode)
            or tree.sizes[file.blob] in LFS_POINTER_SIZES
        )
    ]


def _with_content(
    tree: Commit,
    offer: Offer,
    contents: Iterable[tuple[str, Iterator[bytes]]],
    around: _Surroundings,
    subagent_names: Mapping[str, str],
    selection: Selection,
) -> Offer:
    plugin, sidecars = powers.is_plugin(offer.files), powers.sidecars(offer.files)
    kept: dict[str, bytes] = {}
    prompts: set[Power] = set()
    references: dict[str, tuple[Reference, ...]] = {}
    invisible, pointers = {}, []
    on_hand, needed = {path: subagent_names[path] for path in around.subagents}, set[str]()
    for path, chunks in contents:
        is_prompt = powers.is_prompt(path, plugin=plugin)
        if tree.sizes[offer.files[path].blob] > limits.SKILL_MD_BYTES:
            if is_prompt or path in sidecars:
                raise InvalidSkillError(f"{path} is larger than {limits.SKILL_MD_BYTES // MB} MB")
            invisible[path] = powers.invisible_text(chunks) if is_markdown(path) else ""
            continue
        data = b"".join(chunks)
        if is_searched(path, offer.files[path].mode):
            needed.update(named_subagents(data, on_hand) if is_markdown(path) else ())
            # Claude Code loads a skill that is a plugin as one, and so keeps the prefix.
            prefix = around.prefix if is_markdown(path) and not plugin else ""
            references[path] = leaving(path, data) + with_prefix(data, prefix)
            references[path] += not_its_own(path, data, around.support_folders, offer.files)
        if data.startswith(LFS_POINTER):
            pointers.append(path)
        if is_markdown(path):
            invisible[path] = powers.invisible_text([data])
        if path in sidecars:
            prompts |= powers.in_sidecar(sidecars[path], data)
        if path in (SKILL_MD, OPENAI_YAML):
            kept[path] = data
        elif is_prompt and data.strip():
            prompts |= powers.in_document(frontmatter.parse(data.decode(errors="replace").encode()))

    document = frontmatter.parse(kept[SKILL_MD])
    # Consent goes by what upstream says, so the person's own choice leaves `human_only` as it is.
    human_only = adapt.is_human_only(document, kept.get(OPENAI_YAML))
    changed = _adapted(offer, document, kept, selection, human_only=human_only)
    installed = kept | changed
    told = {
        "claude-code": SKILL_MD in changed or adapt.is_human_only(document, None),
        "codex": adapt.is_human_only(replace(document, fields={}), installed.get(OPENAI_YAML)),
    }
    lfs = "these are Git LFS pointers, not the files"
    return replace(
        offer,
        files=offer.files | {path: File(_mode(offer, path), blob_id(data)) for path, data in changed.items()},
        originals={path: offer.files.get(path) for path in changed},
        rewritten={blob_id(data): data for data in changed.values()},
        powers=powers.of_skill(offer.files, prompts | powers.in_document(document), invisible),
        human_only=frozenset(agent for agent, is_told in told.items() if human_only and is_told),
        references={path: found for path, found in references.items() if found},
        needs=Needs(lacks=tuple(Lack(join(offer.path, path), Reason.LFS) for path in pointers)),
        mentions=mentions(kept[SKILL_MD], needed, around.prefix),
        notes=(*offer.notes, note("lfs", pointers, lfs)) if pointers else offer.notes,
    )


def _adapted(
    offer: Offer, document: Document, files: dict[str, bytes], selection: Selection, *, human_only: bool
) -> dict[str, bytes]:
    """The files that adapting and `on_request` change, by path."""
    is_on_request = not human_only and selection.is_on_request(offer.name, offer.path)
    if selection.verbatim and not is_on_request:
        return {}
    changed = adapt.adapt(offer.name, document, files.get(OPENAI_YAML))
    if is_on_request:
        changed |= adapt.on_request(files | changed)
    if OPENAI_YAML in changed and OPENAI_YAML not in offer.files and _is_taken(offer, OPENAI_YAML):
        del changed[OPENAI_YAML]
    return changed


def _mode(offer: Offer, path: str) -> str:
    return offer.files[path].mode if path in offer.files else REGULAR


def _is_taken(offer: Offer, path: str) -> bool:
    """Whether a new file could not be made there, on some disk."""
    folder = path.partition("/")[0]
    return any(
        other.lower() in (folder, path)
        or other.lower().startswith(f"{path}/")
        or (other.lower().startswith(f"{folder}/") and not other.startswith(folder))
        for other in offer.files
    )
