"""What a repository's working tree changes for subscribers, against an earlier commit."""

import os
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from syncd.content.covering import uncovered
from syncd.content.files import SKILL_MD, blob_id
from syncd.content.offers import Offer
from syncd.content.power import MODEL_START, Power
from syncd.diagnostics.repository import Unhashed, offers_in, working_tree
from syncd.git.checkout import find_checkout
from syncd.git.errors import GitError
from syncd.git.repo import open_repo
from syncd.git.similarity import unique_matches
from syncd.git.tree import Commit
from syncd.util.problems import UsageError


class Proposal(Struct, frozen=True):
    commit: str  # The one that it is compared with.
    added: list[str]
    removed: list[str]
    renamed: dict[str, str]  # From the old name to the new.
    powers: dict[str, list[str]]  # Those gained, by skill.


def compare_with(folder: str, ref: str) -> Proposal:
    """Compare a folder with the commit at which it left `ref`."""
    checkout = find_checkout(folder)
    if checkout is None:
        raise UsageError("not-git", f"{folder} is not in a git repository.", "Drop --base.")
    commit = _branch_point(checkout.root, ref)
    tree, within = working_tree(folder)
    base = Commit(checkout.git_dir, commit, None)
    name = os.path.basename(tree.root)
    old = _by_name(base, os.path.realpath(folder)[len(checkout.root) :].strip("/"), name)
    new = _by_name(tree, within, name)

    gone, come = old.keys() - new.keys(), new.keys() - old.keys()
    renamed = unique_matches(
        {name: _text(base, old[name]) for name in gone}, {name: _text(tree, new[name]) for name in come}
    )
    renamed |= {was: now for was in gone for now in come if old[was].path == new[now].path}
    earlier = old | {now: old[was] for was, now in renamed.items()}
    powers = {name: _gained(tree, offer, earlier.get(name)) for name, offer in sorted(new.items())}
    return Proposal(
        commit,
        sorted(come.difference(renamed.values())),
        sorted(gone.difference(renamed)),
        dict(sorted(renamed.items())),
        {name: sorted(map(str, gained)) for name, gained in powers.items() if gained},
    )


def _branch_point(root: str, ref: str) -> str:
    with open_repo(root) as repo:
        try:
            commit = repo.commit(f"{ref}^{{commit}}")
        except GitError:
            remedy = "Fetch it first. A checkout in CI has only one commit unless it is asked for more."
            raise UsageError("no-ref", f"This clone has no commit called `{ref}`.", remedy) from None
        with suppress(GitError):  # A shallow clone may lack the history that joins the two.
            [commit] = repo.merge_base("HEAD", commit)
        return repo.id_of(commit)


def _by_name(tree: Commit, within: str, name: str) -> dict[str, Offer]:
    _, offers, met = offers_in(tree, within, name)
    return {offer.name: met[offer.path] for offer in reversed(offers) if not offer.fault}


def _text(tree: Commit, offer: Offer) -> bytes:
    return tree.read_blob(offer.committed[SKILL_MD].blob)


def _gained(tree: Commit, offer: Offer, before: Offer | None) -> set[Power]:
    powers = {
        replace(power, content=blob_id(tree.read_blob(power.content)))
        if isinstance(power.content, Unhashed)
        else power
        for power in offer.powers
    }
    if before is None:
        return powers
    return uncovered(powers, before.powers) | (
        {MODEL_START} if before.human_only - offer.human_only else set()
    )
