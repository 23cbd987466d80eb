"""Working out a catalog from a commit or a folder, reusing whatever an earlier one knew."""

import os
from functools import partial

from msgspec.structs import replace

from syncd.config.model import CommittedSource, FolderSource, GitSource, Source
from syncd.content.offers import Catalog, Offer, Others
from syncd.git.linked import LinkedCommit
from syncd.git.tree import LocalFolder
from syncd.kinds.skill.discovery import Discovery, discover
from syncd.kinds.skill.nesting import with_links
from syncd.kinds.skill.with_parts import with_parts
from syncd.util.problems import Problem
from syncd.util.text import printable


def of_commit(tree: LinkedCommit, source: GitSource, earlier: Catalog | None) -> Catalog:
    # A pass with nothing to do may load this module, and needs none of these.
    from syncd.kinds.skill.examine import examine
    from syncd.kinds.skill.needs.meeting import with_needs

    found = discover(tree, source.selection, source.address.name, earlier.heads if earlier else {})
    known = {offer.key: offer for offer in earlier.offers if offer.key} if earlier else {}
    verbatim = source.selection.verbatim
    examined = partial(examine, tree, known=known, selection=source.selection)
    offers = examined(outlines(found, source))
    offers = with_needs(
        tree, offers, _others(found, source), examined, verbatim=verbatim, name_for=source.selection.name_for
    )
    offers = with_links(offers, found.nested)
    catalog = Catalog(tree.id, offers, _passed_over(found, offers), found.problems, found.heads)
    catalog = replace(catalog, skipped=found.skipped, skills=found.markers, linked=tree.linked)
    return with_parts(catalog, tree, source, source.address.name)


def of_folder(source: FolderSource, store: str, earlier: Catalog | None) -> Catalog:
    tree = LocalFolder(source.root, store)
    found = discover(tree, source.selection, os.path.basename(source.root), earlier.heads if earlier else {})
    problems = found.problems
    if source.selection.rename:
        message = "A linked folder is never changed, so `rename` leaves its skills' `name` as it is."
        problems = [
            *problems,
            Problem("linked-rename", message, "Most agents go by that. Change it in SKILL.md."),
        ]
    offers = outlines(found, source)
    if not isinstance(source, CommittedSource):
        from syncd.kinds.skill.needs.on_disk import with_local_lacks

        known = {offer.key: offer for offer in earlier.offers} if earlier else {}
        offers = with_local_lacks(tree, source.root, offers, known)
    catalog = Catalog("", offers, _passed_over(found, offers), problems, found.heads, skipped=found.skipped)
    return with_parts(catalog, tree, source, os.path.basename(source.root))


def outlines(found: Discovery, source: Source) -> list[Offer]:
    offers = []
    for skill in found.skills:
        name, path, fault = source.selection.name_for(skill.name, skill.path), skill.path, skill.head.fault
        if not name:
            name, fault = "unnamed", "neither its frontmatter nor its folder gives it a name"
        if printable(path) != path:
            path, fault = printable(path), "the name of its folder holds control characters or is not UTF-8"
        if not {".", "..", ".git"}.isdisjoint(path.lower().split("/")):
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
