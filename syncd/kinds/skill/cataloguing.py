"""Working out a catalog from a commit or a folder, reusing whatever an earlier one knew."""

from functools import partial

from msgspec.structs import replace

from syncd.config.model import CommittedSource, Source
from syncd.content.files import is_safe
from syncd.content.offers import Catalog, Offer, Others
from syncd.git.linked import LinkedCommit
from syncd.git.tree import Tree
from syncd.kinds.skill.discovery import Discovery, discover
from syncd.kinds.skill.nesting import with_links
from syncd.kinds.skill.with_parts import with_parts
from syncd.util.problems import Problem
from syncd.util.text import printable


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
        offers = with_links(offers, found.nested)
        result = replace(result, skills=found.markers, linked=tree.linked)
    elif not isinstance(source, CommittedSource):
        from syncd.kinds.skill.needs.on_disk import with_local_lacks

        offers = with_local_lacks(tree, source.repository, offers, known)
        if selection.rename:
            message = "A linked folder is never changed, so `rename` leaves its skills' `name` as it is."
            remedy = "Most agents go by that. Change it in SKILL.md."
            result.problems.append(Problem("linked-rename", message, remedy))
    return with_parts(replace(result, offers=offers, passed_over=_passed_over(found, offers)), tree, source)


def outlines(found: Discovery, source: Source) -> list[Offer]:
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
            offers.append(
                Offer(
                    name,
                    path,
                    skill.head.summary,
                    fault=fault,
                    doubtful=not skill.selected,
                    inner=found.nested.get(skill.path, {}),
                )
            )
    return offers


def _others(found: Discovery, source: Source) -> Others:
    selection = source.selection
    left = [skill for skill in found.skills if not skill.selected and not skill.head.fault]
    spare = [replace(skill, selected=True) for skill in left if selection.allows(skill.name, skill.path)]
    excluded = [skill for skill in left if not selection.allows(skill.name, skill.path)]
    names = {skill.path: selection.name_for(skill.name, skill.path) for skill in excluded}
    return Others(outlines(replace(found, skills=spare), source), names)


def _passed_over(found: Discovery, offers: list[Offer]) -> dict[str, str]:
    taken = {offer.path for offer in offers if not offer.doubtful}
    left = (skill for skill in found.skills if not skill.selected and skill.path not in taken)
    return {printable(skill.path): skill.name for skill in left}
