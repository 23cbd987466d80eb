"""Who gets each name, and which agents are to see it. Pure."""

from enum import IntEnum

from msgspec.structs import replace

from syncd.config.model import SCOPES, Config
from syncd.content import power
from syncd.content.naming import folded, key_for
from syncd.reconcile.candidate import Candidate, Place
from syncd.reconcile.moves import with_new_names
from syncd.reconcile.site import Site


class Rank(IntEnum):
    """Who gets a name, strongest first, as docs/sources.md lists them."""

    MANAGED = 1
    OWN_FOLDER = 2
    PREFERRED = 3
    PERSONAL = 4
    TEAM = 5


def rank(site: Site, candidates: list[Candidate]) -> list[Candidate]:
    """Give each candidate its state and place. They come back by name, with each name's winner first."""
    site = with_new_names(site, {old: skill.name for skill in candidates for old in skill.former_names})
    rivals: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        rivals.setdefault(claim_of(candidate), []).append(candidate)
    decided = []
    for name in sorted(rivals):
        ranked = _strongest_first(site, rivals[name])
        decided += sorted(_decide(site, ranked), key=lambda candidate: not candidate.is_live)
    return decided


def key_of(candidate: Candidate) -> str:
    """The name to look it up under. A person's `Review` and a source's `review` are one to most agents."""
    return candidate.name if candidate.source else key_for(candidate.name)


def claim_of(candidate: Candidate) -> str:
    """The name as rivals compare it. To macOS, `straße` and `strasse` are one folder."""
    return folded(key_of(candidate))


def _rank_of(site: Site, candidate: Candidate) -> Rank:
    if candidate.source is None:
        return Rank.OWN_FOLDER
    if candidate.scope == "managed":
        return Rank.MANAGED
    if _is_preferred(site.config, candidate):
        return Rank.PREFERRED
    return Rank.PERSONAL if candidate.scope == "personal" else Rank.TEAM


def _strongest_first(site: Site, rivals: list[Candidate]) -> list[Candidate]:
    """Sort by rank. Within one, the store's folder or the preferred source leads, then the config's order."""
    order = list(site.config.sources)

    def key(candidate: Candidate) -> tuple[Rank, bool, int]:
        source = candidate.source
        leads = _is_preferred(site.config, candidate) if source else _is_in_store(candidate, site)
        position = order.index(source.name) if source and source.name in order else len(order)
        return _rank_of(site, candidate), not leads, position

    return sorted(rivals, key=key) if len(rivals) > 1 else rivals


def _is_preferred(config: Config, candidate: Candidate) -> bool:
    return candidate.source is not None and config.prefer.get(candidate.name) == candidate.source.name


def _is_in_store(candidate: Candidate, site: Site) -> bool:
    return candidate.folder is not None and candidate.folder.path == f"{site.store.live}/{candidate.name}"


def _decide(site: Site, ranked: list[Candidate]) -> list[Candidate]:
    decided: list[Candidate] = []
    winner = None
    for candidate in ranked:
        name = key_of(candidate)
        # Two spellings of the person's own both stay where they lie.
        is_second_own = winner and not winner.source and _is_in_store(candidate, site)
        if candidate.source is None and (winner is None or is_second_own):
            candidate = _own(site, name, candidate)
        elif _is_switched_off(site, name, candidate):
            candidate = replace(candidate, state="disabled", reason="it is switched off")
        elif winner:
            reason = _why_it_lost(candidate, winner, site.config)
            candidate = replace(candidate, state="shadowed", reason=reason)
        else:
            candidate = _sourced(site, name, candidate, alone=len(ranked) == 1)
        if winner is None and candidate.is_live:
            winner = candidate
        decided.append(candidate)
    return decided


def _is_switched_off(site: Site, name: str, candidate: Candidate) -> bool:
    if candidate.source is None or candidate.scope == "managed":
        return False
    return site.config.is_disabled(name) or candidate.stays_parked


def _own(site: Site, name: str, candidate: Candidate) -> Candidate:
    # Even when it is switched off, the person's folder is not ours to move. Only its links go.
    candidate = replace(candidate, place="store")
    if site.config.is_disabled(name):
        everyone = frozenset(agent.id for agent in site.agents)
        return replace(candidate, state="disabled", reason="it is switched off", denied=everyone)
    reason = "your own folder comes before all but managed sources"
    if site.project:
        reason = "the project commits it"
    return replace(candidate, state="local", reason=reason, denied=_denied(site, name, candidate))


def _sourced(site: Site, name: str, candidate: Candidate, *, alone: bool) -> Candidate:
    if candidate.offer and candidate.offer.fault:
        candidate = replace(candidate, state="invalid", reason=candidate.offer.fault)
    elif candidate.gained:
        candidate = replace(candidate, state="held", reason=power.why_held(candidate.gained))
    elif candidate.removal_held:
        candidate = replace(candidate, state="held", reason="upstream removed it")
    else:
        reason = "nothing else has the name" if alone else "it ranks first"
        candidate = replace(candidate, reason=reason)
    if not candidate.usable_offer and not candidate.folder and not candidate.last_live:
        return candidate
    denied = _denied(site, name, candidate)
    return replace(candidate, place=_place(site, candidate, denied), denied=denied)


def _denied(site: Site, name: str, candidate: Candidate) -> frozenset[str]:
    only = candidate.source.agents if candidate.source else None
    denied = set() if only is None else {agent.id for agent in site.agents} - only
    if site.config.agents.disabled and candidate.scope != "managed":
        denied.update(agent.id for agent in site.agents if site.config.is_disabled(name, agent.id))
    return candidate.provided_to | denied


def _place(site: Site, candidate: Candidate, denied: frozenset[str]) -> Place:
    """Choose where a winner lies. The store is live for any agent that is not known to ignore it."""
    assert candidate.source
    if candidate.source.agents is not None:
        return "limited"
    may_read = (agent for agent in site.agents if not agent.row.is_measured or site.store.live in agent.reads)
    return "limited" if denied and any(agent.id in denied for agent in may_read) else "store"


def _why_it_lost(loser: Candidate, winner: Candidate, config: Config) -> str:
    if winner.source is None:
        return "your own folder has the name"
    name = winner.source.name
    if loser.source and loser.source.name == name:
        return f"{winner.offer.path if winner.offer else winner.name} comes first in the same repository"
    if SCOPES.index(winner.scope) < SCOPES.index(loser.scope):
        return f"{name} is {winner.scope}, which comes before {loser.scope}"
    return f"`prefer` names {name}" if _is_preferred(config, winner) else f"{name} is listed first"
