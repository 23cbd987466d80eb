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
    SKILL_MD,
    SUBMODULE,
    File,
    Files,
    is_markdown,
    join,
)
from syncd.content.limits import MB, InvalidSkillError
from syncd.content.needs import Lack, Needs, Reason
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
from syncd.kinds.skill.needs.names import mentions, named_subagents, own_names, plugin_prefix, with_prefix
from syncd.kinds.skill.needs.references import is_searched, leaving, not_its_own
from syncd.util.cache import digest
from syncd.util.problems import Problem

_LARGE_ROOT = 10 * MB
_LARGE_ROOT_FILES = 500

FileChunks = Iterable[tuple[str, Iterator[bytes]]]  # Each file's path and chunks.


class _Surroundings(Struct, frozen=True):
    """What a skill's plugin has that the skill may name. Its repr is part of the offer's stored key."""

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
    prefixes = {home: plugin_prefix(tree, home) for home in {around[skill].home for skill in unread}}
    around |= {skill: replace(around[skill], prefix=prefixes[around[skill].home]) for skill in unread}
    stream = tree.stream(
        [offer.files[path].blob for offer, paths in zip(sized, to_read, strict=True) for path in paths]
    )
    offers = []
    for offer, paths in zip(sized, to_read, strict=True):
        contents = zip(paths, (chunks for _, chunks in islice(stream, len(paths))), strict=True)
        try:
            if paths:
                offers.append(_with_content(tree, offer, contents, around[offer.path], names, selection))
            else:
                offers.append(known.get(offer.key, offer))
        except InvalidSkillError as error:
            offers.append(_invalid(offer, str(error)))
            for _ in contents:  # The next skill's files come after these.
                pass
    next(stream, None)  # Frees git for the next request.
    return with_ignores(tree, offers)


def _surroundings(tree: Commit, outlines: list[Offer]) -> dict[str, _Surroundings]:
    """Find each skill's surroundings, by its path. Each plugin is looked at once."""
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
    contents: FileChunks,
    around: _Surroundings,
    names: Mapping[str, str],
    selection: Selection,
) -> Offer:
    """Search a skill's files for powers and needs, and adapt it. `names` has the subagents' own names."""
    readers = powers.readers(offer.files)
    # Claude Code loads a skill that is a plugin as one, and so keeps the prefix.
    prefix = "" if powers.is_plugin(offer.files) else around.prefix
    found: set[Power] = set()
    on_hand, needed = {path: names[path] for path in around.subagents}, set[str]()
    kept, references, invisible, pointers = {}, {}, {}, []
    for path, chunks in contents:
        if tree.sizes[offer.files[path].blob] > limits.SKILL_MD_BYTES:
            if path in readers:
                raise InvalidSkillError(f"{path} is larger than {limits.SKILL_MD_BYTES // MB} MB")
            invisible[path] = powers.invisible_text(chunks) if is_markdown(path) else ""
            continue
        data = b"".join(chunks)
        if is_searched(path, offer.files[path].mode):
            references[path] = leaving(path, data)
            if is_markdown(path):
                references[path] += with_prefix(data, prefix)
                references[path] += not_its_own(path, data, around.support_folders, offer.files)
                needed.update(named_subagents(data, on_hand))
        if data.startswith(LFS_POINTER):
            pointers.append(path)
        if is_markdown(path):
            invisible[path] = powers.invisible_text([data])
        if path in readers and path != SKILL_MD:
            found |= readers[path](data)
        if path in (SKILL_MD, OPENAI_YAML):
            kept[path] = data

    document = frontmatter.parse(kept[SKILL_MD])
    lfs = "these are Git LFS pointers, not the files"
    return replace(
        _adapted(offer, document, kept, selection),
        powers=powers.of_skill(offer.files, found | powers.in_document(document), invisible),
        references={path: named for path, named in references.items() if named},
        needs=Needs(lacks=tuple(Lack(join(offer.path, path), Reason.LFS) for path in pointers)),
        mentions=mentions(kept[SKILL_MD], needed, around.prefix),
        notes=(*offer.notes, note("lfs", pointers, lfs)) if pointers else offer.notes,
    )


def _adapted(
    offer: Offer, document: frontmatter.Document, files: dict[str, bytes], selection: Selection
) -> Offer:
    """Make the changes of adapting and of `on_request` to these of an offer's files."""
    policy = files.get(OPENAI_YAML)
    # Consent goes by what upstream says, so the person's own choice leaves `human_only` as it is.
    human_only = adapt.is_human_only(document, policy)
    is_on_request = not human_only and selection.is_on_request(offer.name, offer.path)
    changed = adapt.adapt(offer.name, document, policy) if is_on_request or not selection.verbatim else {}
    if is_on_request:
        changed |= adapt.on_request(files | changed)
    if OPENAI_YAML in changed and OPENAI_YAML not in offer.files and _is_taken(offer, OPENAI_YAML):
        del changed[OPENAI_YAML]
    told = {
        "claude-code": SKILL_MD in changed or adapt.is_human_only(document, None),
        "codex": adapt.forbids_implicit_use(changed.get(OPENAI_YAML, policy)),
    }
    agents = frozenset(agent for agent, is_told in told.items() if human_only and is_told)
    return replace(offer.with_changed(changed), human_only=agents)


def _is_taken(offer: Offer, path: str) -> bool:
    """Whether a new file could not be made there, on some disk."""
    folder = path.partition("/")[0]
    return any(
        other.lower() in (folder, path)
        or other.lower().startswith(f"{path}/")
        or (other.lower().startswith(f"{folder}/") and not other.startswith(folder))
        for other in offer.files
    )
