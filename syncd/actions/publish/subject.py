"""Which folder a person means to publish, and to which source."""

import os
import shlex

from msgspec import Struct

from syncd.actions.configure import find_source
from syncd.actions.settle import has_edits
from syncd.base.problems import UsageError
from syncd.base.text import some
from syncd.config.model import Source
from syncd.config.places import Places
from syncd.projects.project import sites_here
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.lookup import candidates_named, unknown_skill
from syncd.reconcile.passes import Survey, survey
from syncd.reconcile.site import Site
from syncd.store.folder import Folder


class Subject(Struct, frozen=True):
    site: Site  # The one that has the source.
    source: Source
    folder: Folder
    is_edit: bool  # Of the source's own skill. Otherwise the skill is new to it.


def find_subject(places: Places, word: str, to: str) -> Subject:
    surveys = [survey(site) for site in sites_here(places)]
    named = [(seen, one) for seen in surveys for one in candidates_named(seen, word) if one.folder]
    if not named:
        raise _not_installed(word, surveys)
    seen, candidate = max(named, key=lambda pair: (pair[1].is_live, has_edits(*pair)))
    assert candidate.folder
    site, source = seen.site, candidate.source
    if to:
        site = next((one.site for one in surveys if to in one.site.config.sources), surveys[-1].site)
        source = find_source(site.config, to)
    if source is None or source.address is None:
        known = [name for one in surveys for name, other in one.site.config.sources.items() if other.address]
        cause = f"{source.name} is a local folder" if source else f"{candidate.name} is your own skill"
        remedy = f"Name one with --to: {some(known, 20)}." if known else "Subscribe to one first."
        raise UsageError("no-target", f"There is no repository to publish to: {cause}.", remedy)
    if candidate.source and candidate.source.repository == source.repository:
        return Subject(seen.site, candidate.source, _edited(seen, candidate, candidate.folder), True)
    if not candidate.folder.is_skill:
        raise UsageError("invalid", f"{candidate.folder.path} is no skill.", "Give it a SKILL.md.")
    return Subject(site, source, candidate.folder, False)


def _edited(seen: Survey, candidate: Candidate, stored: Folder) -> Folder:
    """The store's folder, unless the edit was made to an agent's copy."""
    copies = [one for shelf in seen.found.shelves for one in shelf.copies if one.name == candidate.name]
    edited = [folder for folder in (stored, *copies) if folder.edits]
    if any(folder.files != edited[0].files for folder in edited):
        message = f"{candidate.name} has different edits in {some(folder.path for folder in edited)}."
        raise UsageError("copies-differ", message, "Make them the same, then publish again.")
    return edited[0] if edited else stored


def _not_installed(word: str, surveys: list[Survey]) -> UsageError:
    for shelf in surveys[-1].found.shelves:
        if word in shelf.others and not os.path.islink(path := shelf.others[word].path):
            remedy = f"Run `syncd adopt {shlex.quote(word)}` first."
            return UsageError("not-adopted", f"{path} is not in the store.", remedy)
    return unknown_skill(word, surveys)
