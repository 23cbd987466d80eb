"""Working out a catalog from a commit or a folder, reusing whatever an earlier one knew."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from syncd.config.model import PARTS, CommittedSource, Part, Selection, Source
from syncd.content.files import LINK, SKILL_MD, inlined, is_safe, parents
from syncd.content.naming import skill_name
from syncd.content.offers import Catalog, Offer, Others
from syncd.git.linked import LinkedCommit
from syncd.git.tree import Tree
from syncd.kinds.parts import PartFile, find_parts
from syncd.kinds.skill import commands
from syncd.kinds.skill.discovery import Discovery, discover
from syncd.kinds.skill.needs.names import own_names
from syncd.util.cache import digest
from syncd.util.problems import Problem
from syncd.util.text import count, printable, some


def catalog(tree: Tree, source: Source, earlier: Catalog | None) -> Catalog:
    selection, earlier = source.selection, earlier or Catalog("", [])
    found = discover(tree, selection, source.repository_name, earlier.heads)
    known = {offer.key: offer for offer in earlier.offers if offer.key}
    offers = outlines(found, source)
    result = Catalog(tree.id, [], problems=list(found.problems), heads=found.heads, skipped=found.skipped)
    if isinstance(tree, LinkedCommit):
        # A pass with nothing to do may load this module, and needs none of these.
        from syncd.kinds.skill.examine import examine
        from syncd.kinds.skill.needs.meeting import with_needs

        examined = partial(examine, tree, known=known, selection=selection)
        offers = with_needs(tree, examined(offers), _others(found, source), examined, selection)
        names = {offer.path: offer.name for offer in offers if not (offer.doubtful or offer.is_companion)}
        for index, offer in enumerate(offers):
            if offer.files and offer.path in found.nested:
                offers[index] = _with_links(offer, found.nested[offer.path], names)
        result = replace(result, skills=found.fingerprints, linked=tree.linked)
    elif not isinstance(source, CommittedSource):
        from syncd.kinds.skill.needs.on_disk import with_local_lacks

        offers = with_local_lacks(tree, source.repository, offers, known)
        if selection.rename:
            message = "A linked folder is never changed, so `rename` leaves its skills' `name` as it is."
            remedy = "Most agents go by that. Change it in SKILL.md."
            result.problems.append(Problem("linked-rename", message, remedy))
    taken = {offer.path for offer in offers if not offer.doubtful}
    left = (skill for skill in found.skills if not skill.selected and skill.path not in taken)
    passed_over = {printable(skill.path): skill.name for skill in left}
    result = _with_parts(replace(result, offers=offers, passed_over=passed_over), tree, source)
    return _without_plugins_names(result, tree, source)


def outlines(found: Discovery, source: Source) -> list[Offer]:
    """Make an offer of each chosen skill, with its name and path and as yet no files."""
    offers = []
    for skill in found.skills:
        name, path, fault = source.selection.name_for(skill.name, skill.path), skill.path, skill.head.fault
        if not name:
            name, fault = "unnamed", "neither its frontmatter nor its folder gives it a name"
        if printable(path) != path:
            path, fault = printable(path), "the name of its folder holds control characters or is not UTF-8"
        if not is_safe(path):
            fault = f"it lies at the unsafe path {path}"
        if skill.selected or skill.head.fault:
            outline = Offer(name, path, skill.head.summary, fault=fault, doubtful=not skill.selected)
            offers.append(replace(outline, inner=found.nested.get(skill.path, {})))
    return offers


def _others(found: Discovery, source: Source) -> Others:
    selection = source.selection
    left = [skill for skill in found.skills if not skill.selected and not skill.head.fault]
    spare = [replace(skill, selected=True) for skill in left if selection.allows(skill.name, skill.path)]
    excluded = [skill for skill in left if not selection.allows(skill.name, skill.path)]
    names = {skill.path: selection.name_for(skill.name, skill.path) for skill in excluded}
    return Others(outlines(replace(found, skills=spare), source), names)


def _with_links(outer: Offer, inner: dict[str, str], names: dict[str, str]) -> Offer:
    """Make the SKILL.md of each skill inside this one a link to where that skill is installed on its own.

    Codex and OpenCode search within skills. They pass over such a link, or see that it is the same skill.
    """
    # An offer that was known from an earlier commit has that one's links.
    files = {path: file for path, file in outer.files.items() if path not in outer.inner}
    linked = {path: folder for path, folder in inner.items() if folder in names}
    rewritten = dict(outer.rewritten)
    for path, folder in linked.items():
        target = f"{'../' * (len(parents(path)) + 1)}{names[folder]}/{SKILL_MD}"
        files[path] = inlined(rewritten, LINK, target.encode())
    return replace(outer, files=files, rewritten=rewritten, inner=linked)


def _with_parts(catalog: Catalog, tree: Tree, source: Source) -> Catalog:
    """Add the commands that are asked for, and a list of every part."""
    selection = source.selection
    found = [] if selection.only else find_parts(tree, source)
    if not found:
        return catalog
    asked = [part for part in found if selection.asks_for(part.part)]
    every_command = [part for part in asked if part.part == "commands"]
    taken = [part for part in every_command if selection.takes(part.name, part.path)]
    by_plugin: dict[str, dict[str, list[str]]] = {}
    for part in found:
        by_plugin.setdefault(part.plugin, {}).setdefault(part.part, []).append(part.name)
    subagents = [part for part in found if part.part == "subagents"]
    offers = [*catalog.offers, *commands.offers(tree, source, taken, subagents)]
    needed = {path for offer in offers for path in offer.mentions.subagents}
    others = [part for part in found if part.path in needed or selection.asks_for(part.part)]
    problems = _unsettled(catalog.problems, tree, selection, asked) if catalog.problems else []
    # A hook or a server is installed with the whole of its plugin.
    whole = {part.home for part in asked if part.part in ("hooks", "mcp")}
    watched = [part.path for part in others] + [path for home in sorted(whole) for path in tree.under(home)]
    return replace(
        catalog,
        offers=offers,
        passed_over=catalog.passed_over | {part.path: part.name for part in set(every_command) - set(taken)},
        problems=[*problems, *_not_taken(Counter(part.part for part in set(found) - set(others)))],
        parts=by_plugin,
        parts_key=digest([tree.files[path] for path in watched]) if watched else "",
    )


def _unsettled(
    problems: list[Problem], tree: Tree, selection: Selection, parts: list[PartFile]
) -> list[Problem]:
    """Drop the problems about a name that no skill has, where one of these parts has it."""
    own = own_names(tree, [part.path for part in parts if part.part == "subagents"])
    names = set()
    for part in parts:
        name = skill_name(own[part.path]) if part.path in own else part.name
        names |= {name, selection.name_for(name, part.path)}
    return [
        it for it in problems if it.code not in ("no-such-skill", "unused-rename") or it.skill not in names
    ]


def _without_plugins_names(catalog: Catalog, tree: Tree, source: Source) -> Catalog:
    """Drop the problems about a name that no skill has, where a plugin that is asked for has it."""
    missing = [problem for problem in catalog.problems if problem.code == "no-such-skill"]
    if not (missing and (source.selection.asks_for("hooks") or source.selection.asks_for("mcp"))):
        return catalog
    from syncd.kinds.plugin import handler  # Few sources name a plugin.

    unrenamed = replace(source, selection=replace(source.selection, rename={}))
    names = {offer.name for offer in handler.catalog(tree, unrenamed, None).offers}
    return replace(
        catalog, problems=[it for it in catalog.problems if it not in missing or it.skill not in names]
    )


def _not_taken(counts: Counter[Part]) -> Iterator[Problem]:
    """Tell of the parts that are not installed, if there are any."""
    words = {
        "subagents": count(counts["subagents"], "subagent"),
        "commands": count(counts["commands"], "command"),
        "hooks": "hooks",
        "mcp": "MCP servers",
    }
    if left := [part for part in PARTS if counts[part]]:
        verb = "is" if counts.total() == 1 and left[0] in ("subagents", "commands") else "are"
        message = (
            f"It also has {some([words[part] for part in left], len(PARTS))}, which {verb} not installed."
        )
        options = " ".join(f"--with {part}" for part in left)
        remedy = f"To take {'it' if verb == 'is' else 'them'}, subscribe again with `{options}`."
        yield Problem("plugin-extras", message, remedy, "note")
