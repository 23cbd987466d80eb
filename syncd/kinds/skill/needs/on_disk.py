"""The needs of skills that syncd does not adapt: the person's own, and a local source's."""

import os
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote

from msgspec.structs import replace

from syncd.content.files import EXECUTABLE, REGULAR, SKILL_MD, join, normal
from syncd.content.limits import SKILL_MD_BYTES
from syncd.content.litter import PACKAGES
from syncd.content.needs import Lack, Needs, Reason, Start
from syncd.content.offers import Offer
from syncd.git.tree import Tree
from syncd.kinds.skill.needs.layout import plugin_root
from syncd.kinds.skill.needs.references import ROOT_VARIABLE, is_searched, leaves, leaving
from syncd.util.files import is_within, read_bytes, walk

_RELATIVE = (Start.FILE, Start.FILE_OR_SKILL, Start.SKILL)


def paths_out_of(folder: str) -> set[str]:
    """The paths above a skill that its files name, each from its folder. They need not exist."""
    found = set()
    for path, entry in walk(folder, lambda inner: posixpath.basename(inner) not in (".git", *PACKAGES)):
        with suppress(OSError):
            if entry.is_file() and is_searched(path, EXECUTABLE if os.access(entry, os.X_OK) else REGULAR):
                for reference in leaving(path, read_bytes(entry.path, SKILL_MD_BYTES)):
                    starts = {
                        Start.FILE: [posixpath.dirname(path)],
                        Start.FILE_OR_SKILL: [posixpath.dirname(path), ""],
                        Start.SKILL: [""],
                    }.get(reference.start, [])
                    paths = [posixpath.normpath(join(start, unquote(reference.text))) for start in starts]
                    there = [named for named in paths if os.path.exists(f"{folder}/{named}")]
                    found.update((there or paths)[:1])
    return {named for named in found if leaves("", named) and named.strip("./") and "\0" not in named}


def with_local_lacks(tree: Tree, root: str, offers: list[Offer], known: Mapping[str, Offer]) -> list[Offer]:
    """A local source's offers, with what each SKILL.md names outside its folder. `known` is by key.

    A script needs no look, as it finds its neighbours through the link.
    """
    names = {offer.path: offer.name for offer in offers}
    result = []
    for offer in offers:
        marker = join(offer.path, SKILL_MD)
        if offer.fault or marker not in tree.files:
            result.append(offer)
            continue
        if (key := tree.stamp(marker)) in known:
            references = known[key].references.get(SKILL_MD, ())
        else:
            references = leaving(SKILL_MD, read_bytes(f"{root}/{marker}", SKILL_MD_BYTES))
        lacks = set()
        for reference in references:
            named = unquote(reference.text)
            if reference.start in _RELATIVE and not _leads_to_a_skill(offer.path, named, names):
                path = normal(offer.path, named)
            elif reference.start is Start.PLUGIN:
                path = normal(plugin_root(tree, offer.path), ROOT_VARIABLE.sub(".", named))
            else:
                continue
            if path and not is_within(offer.path, path) and os.path.exists(f"{root}/{path}"):
                lacks.add(Lack(path, Reason.LOCAL))
        kept = {SKILL_MD: references} if references else {}
        result.append(replace(offer, key=key, references=kept, needs=Needs(lacks=tuple(sorted(lacks)))))
    return result


def _leads_to_a_skill(skill: str, named: str, names: Mapping[str, str]) -> bool:
    """Whether a path stays in the skill, or leads to a neighbour that keeps its folder's name."""
    if not leaves("", named):
        return True
    name = posixpath.normpath(named).removeprefix("../").partition("/")[0]
    return names.get(join(posixpath.dirname(skill), name)) == name
