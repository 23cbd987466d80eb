"""What a catalog of skills says of its plugins' other parts."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from syncd.config.model import PARTS, Part, Selection, Source
from syncd.content import frontmatter
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import skill_name
from syncd.content.offers import Catalog
from syncd.git.tree import Tree
from syncd.kinds.parts import PartFile, find_parts
from syncd.kinds.skill import commands
from syncd.util.cache import digest
from syncd.util.problems import Problem
from syncd.util.text import count, some


def with_parts(catalog: Catalog, tree: Tree, source: Source) -> Catalog:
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
    names = set(_names(tree, selection, asked)) if catalog.problems else set()
    problems = [problem for problem in catalog.problems if not _is_settled_by(problem, names)]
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


def _names(tree: Tree, selection: Selection, parts: list[PartFile]) -> Iterator[str]:
    """What `include` and `rename` may call these."""
    texts = dict(tree.read([part.path for part in parts if part.part == "subagents"]))
    for part in parts:
        try:
            name = skill_name(frontmatter.parse(texts.get(part.path) or b"").text("name")) or part.name
        except InvalidSkillError:
            name = part.name
        yield from (name, selection.name_for(name, part.path))


def _is_settled_by(problem: Problem, names: set[str]) -> bool:
    """Whether a name that no skill has turns out to be that of another part."""
    return problem.code in ("no-such-skill", "unused-rename") and problem.skill in names


def _not_taken(counts: Counter[Part]) -> Iterator[Problem]:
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
