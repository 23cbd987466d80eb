"""What the person should hear about the state that a pass leaves. Pure."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from syncd.config.model import Source, exact_pattern
from syncd.content import power
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.lacks import Lacks
from syncd.reconcile.observe import Found
from syncd.reconcile.plan_agents import AgentFolderPlan, agents_reached
from syncd.reconcile.plan_store import StorePlan
from syncd.reconcile.rank import claim_of
from syncd.reconcile.site import Site
from syncd.reconcile.steps import Install, Replace
from syncd.sources.fetch import source_problem
from syncd.util.problems import Code, Level, Problem, did_you_mean, skill_problem
from syncd.util.text import count, some

_ABOUT_EDITS = "Updates are merged into them. `syncd diff SKILL` shows them."
_LIST_HUMAN_ONLY = ("gemini-cli", "opencode")  # They have no way to keep a skill from the model.


def lasting_problems(
    site: Site, found: Found, store: StorePlan, agent_folders: list[AgentFolderPlan]
) -> Iterator[Problem]:
    """What stays true until someone acts."""
    # A held skill whose folder and old files are both gone keeps its name, though it is not live.
    holders = [candidate for candidate in store.candidates if candidate.is_live or candidate.last_live]
    winners = {claim_of(holder): holder for holder in reversed(holders)}
    held_removals: dict[str, list[str]] = {}
    newly_found: dict[str, list[Candidate]] = {}
    for candidate in store.candidates:
        if candidate.removal_held and candidate.source and candidate.state == "held":
            held_removals.setdefault(candidate.source.name, []).append(candidate.name)
        elif candidate.state == "held" and _is_newly_found(candidate):
            newly_found.setdefault(candidate.identity[0], []).append(candidate)
        elif candidate.state == "shadowed":
            if candidate.is_skill or not candidate.source:  # Those that need a companion tell of its loss.
                yield from _shadowed(site, candidate, winners[claim_of(candidate)])
        else:
            yield from _of_state(candidate)
    for source, held in newly_found.items():
        yield from _of_state(held[0]) if len(held) == 1 else [_held_together(source, held)]
    for source, names in held_removals.items():
        message = f"An update of {source} would remove {count(len(names), 'skill')}: {some(names)}."
        remedy = f"They stay for now. If that is meant, run `syncd approve --source {source}`."
        yield Problem("held", message, remedy, "decision", source=source)
    yield from (problem for problem in _of_catalogs(site, found) if problem.level != "note")
    yield from _unknown_preferred(site)
    for plan in agent_folders:
        yield from _of_agent_folder(plan)
    yield from _visibility(site, store, agent_folders)
    yield from _without_config(site, store)


def _unknown_preferred(site: Site) -> Iterator[Problem]:
    for skill, source in sorted(site.config.prefer.items()):
        if source not in site.config.sources:
            command = f"syncd prefer {skill}{' --project' if site.project else ''}"
            choices = f"`{command} SOURCE` chooses anew, and `{command} --forget` drops the choice."
            message = f"You prefer {source} for {skill}, but no source is called that."
            yield Problem("unknown-source", message, did_you_mean(source, site.config.sources, choices))


def _is_newly_found(candidate: Candidate) -> bool:
    """Whether it is a new skill, or only an unchanged one's needs wait. An upgrade of syncd may find many."""
    offer, receipt = candidate.offer, candidate.folder.receipt if candidate.folder else candidate.last_live
    if offer is None or receipt is None:
        return offer is not None
    return bool(offer.needs.copies) and offer.own_files == receipt.committed


def _held_together(source: str, held: list[Candidate]) -> Problem:
    gained = power.summary({gain for candidate in held for gain in candidate.gained})
    message = (
        f"New skills or needed files of {source} are held, as they bring powers ({gained}): "
        f"{some(candidate.name for candidate in held)}. What is installed stays live."
    )
    remedy = f"Read them with `syncd diff --source {source}`, then run `syncd approve --source {source}`."
    return Problem("held", message, remedy, "decision", source=source)


def _without_config(site: Site, store: StorePlan) -> Iterator[Problem]:
    """Report the sources whose skills stay although no config names them."""
    sources = {candidate.source.name: candidate.source for candidate in store.candidates if candidate.source}
    kept = sorted(sources.keys() - site.config.sources.keys())
    if managed := [name for name in kept if sources[name].scope == "managed"]:
        message = (
            f"{site.paths.managed_config} is missing or empty, "
            f"so the skills of {some(managed)} stay without updates."
        )
        remedy = "Restore the file. To remove its skills, leave just `[sources]` in it."
        yield Problem("no-config", message, remedy)
    if own := [name for name in kept if name not in managed]:
        lack = "is missing or empty" if site.config.is_blank else "was lost and begun anew"
        message = f"{site.config.path} {lack}, so the skills of {some(own)} stay without updates."
        command = f"syncd unsubscribe {_as_argument(site, 'NAME')}"
        yield Problem("no-config", message, f"Restore the file, subscribe again, or run `{command}`.")


def one_time_notes(
    site: Site, found: Found, store: StorePlan, agent_folders: list[AgentFolderPlan]
) -> Iterator[Problem]:
    """What is worth saying once, with the change that it belongs to."""
    changed = {step.change.skill for step in store.steps if isinstance(step, Install | Replace)}
    arrived = {step.change.skill for step in store.steps if isinstance(step, Install)}
    if store.steps:
        lacks = Lacks(store.candidates)
        yield from lacks.problems({step.change.skill for step in store.steps})
        yield from lacks.uninstalled_calls(arrived)
    yield from _needed_and_leaving(store)
    for problem in _of_catalogs(site, found):
        if problem.level == "note" and problem.source not in found.ledger.sources:
            yield problem
    listing = [agent.row.name for agent in site.agents if agent.id in _LIST_HUMAN_ONLY]
    if listing and any(
        each.offer and each.offer.is_command and each.name in arrived for each in store.candidates
    ):
        message = f"Commands are skills that only you start, but the model in {some(listing)} sees them too."
        yield Problem("commands-listed", message, "`syncd disable NAME` switches one off.", "note")
    for candidate in store.candidates:
        source, offer = candidate.source, candidate.usable_offer
        if source and offer and candidate.granted:
            yield _granted(candidate, source)
        if offer and candidate.is_live and candidate.name in changed:
            for note in offer.notes:
                yield _common(candidate, note.code, f"In <skill>, {note.message}", note.remedy, "note")
    yield from _refusals(changed, agent_folders)


def _needed_and_leaving(store: StorePlan) -> Iterator[Problem]:
    """Warn when a subagent that a live skill needs is switched off."""
    leaving = {step.change.skill for step in store.steps if step.change.action == "disable"}
    for part in (candidate for candidate in store.candidates if candidate.name in leaving):
        if part.source and part.identity[1] in part.source.selection.needed:
            message = f"A skill of {part.source.name} needs {part.name}, which is now switched off."
            yield _about(part, "lacks", message, "`syncd doctor` names the skill.")


def _refusals(changed: set[str], agent_folders: list[AgentFolderPlan]) -> Iterator[Problem]:
    """Name the subagents that arrive or change, and that an agent does not get."""
    for plan in agent_folders:
        by_reason: dict[str, list[str]] = {}
        for name in sorted(changed & plan.files.refused.keys()):
            by_reason.setdefault(plan.files.refused[name], []).append(name)
        if lines := [f"{some(names)} ({reason})" for reason, names in by_reason.items()]:
            message = f"{plan.agent.row.name} does not get {'; '.join(lines)}."
            yield Problem("refused", message, "`syncd why NAME` shows what each agent gets.", "note")


def _granted(candidate: Candidate, source: Source) -> Problem:
    if candidate.is_approved:
        subjects: dict[str, list[str]] = {}
        for each in candidate.granted:
            if each.kind != power.PowerKind.UPDATE:
                subjects.setdefault(power.LABELS[each.kind], []).append(each.subject[:200])
        powers = "; ".join(f"{label}: {some(named, 10)}" for label, named in subjects.items())
        message = f"Approved for {candidate.name}: {powers or 'no new power'}."
        return _about(candidate, "powers-accepted", message, "", "note")
    message = f"<skill> can act without asking, through: {power.summary(candidate.granted)}."
    remedy = "These are accepted now." + ("" if source.trust else " An update that adds to them will wait.")
    return _common(candidate, "powers-accepted", message, remedy, "note")


def _about(candidate: Candidate, code: Code, message: str, remedy: str, level: Level = "warning") -> Problem:
    return Problem(code, message, remedy, level, candidate.name, candidate.identity[0])


def _common(candidate: Candidate, code: Code, message: str, remedy: str, level: Level = "warning") -> Problem:
    """Make a problem that many skills may share, with `<skill>` for the name."""
    return skill_problem(code, message, remedy, level, candidate.name, candidate.identity[0])


def _conflict(name: str, message: str, source: str = "") -> Problem:
    remedy = f"See the clash with `syncd diff {name}`, and settle it with `syncd resolve {name}`."
    return Problem("conflict", message, remedy, "decision", name, source)


def _of_catalogs(site: Site, found: Found) -> Iterator[Problem]:
    for name, catalog in found.catalogs.items():
        for problem in catalog.problems:
            # A catalog does not know what its source is called.
            remedy = re.sub(r"\bSOURCE\b", _as_argument(site, name), problem.remedy)
            yield source_problem(site.config.sources[name], replace(problem, remedy=remedy))


def _as_argument(site: Site, source: str) -> str:
    return f"{source} --project" if site.project else source


def _of_state(candidate: Candidate) -> Iterator[Problem]:
    name, state, folder = candidate.name, candidate.state, candidate.folder
    if state == "conflict":
        message = f"{name}: {candidate.reason} ({some(candidate.conflicts)}). Your version stays live."
        yield _conflict(name, message, candidate.identity[0])
    elif state == "held":
        message = f"<skill> is held: {candidate.reason}." + (" The old version stays live." if folder else "")
        remedy = "Read it with `syncd diff <skill>`, then run `syncd approve <skill>`."
        yield _common(candidate, "held", message, remedy, "decision")
    elif state == "invalid" and candidate.offer:
        path = candidate.offer.path or "."
        message = f"{name} ({path} in {candidate.owner}) is invalid: {candidate.reason}."
        staying = " The last good version stays." if folder else ""
        yield _about(candidate, "invalid", message, f"Ask the repository's owner to correct it.{staying}")
    elif state == "edited":
        yield _common(candidate, "edited", "<skill> has your edits.", _ABOUT_EDITS, "note")
    elif folder and folder.receipt_fault:
        message = f"The receipt in {folder.path} {folder.receipt_fault}, so the folder counts as your own."
        remedy = f"`syncd adopt {shlex.quote(name)}` resumes its updates."
        yield _about(candidate, "bad-receipt", message, remedy)


def _shadowed(site: Site, loser: Candidate, winner: Candidate) -> Iterator[Problem]:
    name = loser.name
    source = _as_argument(site, loser.identity[0])
    renaming = f"`syncd rename <skill> NEW --source {source}` lets both live."
    if loser.source is None:
        message = f"Your own {name} is set aside in {site.store.parked}, as {winner.owner} has the name."
        yield _about(loser, "set-aside", message, "It comes back when that skill leaves.")
    elif winner.source is None:
        message = f"<skill> from {loser.owner} is not installed, as your own folder has the name."
        remedy = f"`syncd adopt <skill>` takes the folder over and keeps your changes. {renaming}"
        yield _common(loser, "shadowed", message, remedy)
    elif not _identical(loser, winner) and site.config.prefer.get(name) != winner.source.name:
        remedy = f"`syncd prefer <skill> {source}` gives it the name. {renaming}"
        if winner.source.name == loser.identity[0]:  # Only their paths tell them apart.
            path = loser.identity[1]
            remedy = (
                f"`syncd rename {shlex.quote(path)} NEW --source {source}` lets both live. "
                f"`syncd subscribe {source} --exclude {shlex.quote(exact_pattern(path))}` leaves it out."
            )
        elif winner.scope == "managed":
            remedy = renaming
        yield _common(loser, "shadowed", f"<skill> from {loser.owner} is shadowed: {loser.reason}.", remedy)


def _identical(loser: Candidate, winner: Candidate) -> bool:
    if (loser.folder and loser.folder.edits) or not (loser.offer and winner.offer):
        return False
    return bool(loser.offer.files) and loser.offer.files == winner.offer.files


def _of_agent_folder(plan: AgentFolderPlan) -> Iterator[Problem]:
    agent = plan.agent.row.name
    for name in plan.files.edited.keys() - plan.files.conflicts.keys():
        yield Problem("edited", f"{agent}'s file for {name} has your edits.", _ABOUT_EDITS, "note", name)
    for name in plan.files.conflicts:
        message = f"Your edit to {agent}'s file for {name} does not merge. Your version stays live."
        yield _conflict(name, message)
    for name in plan.blocked:
        own = f"{plan.agent_folder.path}/{name}"
        remedy = f"`syncd adopt {shlex.quote(name)}` shows how to choose. Or rename one of them."
        if taken := plan.agent_folder.taken:
            own = taken.get(name, f"{name} in {plan.agent_folder.path}")
            remedy = "Remove or rename one of them."
        message = f"{agent} keeps its own {own}, and so does not get the synced one."
        yield Problem("agent-has-own", message, remedy, skill=name)
    for name, outcome in plan.copies.items():
        if outcome.conflicts:
            message = f"Your edit to {agent}'s copy of {name} does not merge ({some(outcome.conflicts)})."
            yield _conflict(name, message)


def _visibility(site: Site, store: StorePlan, agent_folders: list[AgentFolderPlan]) -> Iterator[Problem]:
    """Report the limits that cannot work, because agents read each other's folders."""
    leaks: dict[str, list[str]] = {}
    misses: dict[str, list[str]] = {}
    excluded = {agent.id for agent in site.agents if agent.excluded}
    for candidate in store.candidates:
        if not candidate.is_live or not (candidate.denied or excluded or candidate.place == "limited"):
            continue
        reached = {agent.id for agent in agents_reached(site, candidate, agent_folders)}
        for agent in site.agents:
            barred = agent.id in candidate.denied or agent.excluded
            if barred and agent.id in reached:
                leaks.setdefault(agent.id, []).append(candidate.name)
            elif not barred and agent.id not in reached and agent.real_path == site.store.live:
                misses.setdefault(agent.id, []).append(candidate.name)
    for agent in site.agents:
        name = agent.row.name
        if names := leaks.get(agent.id):
            folders = [plan.agent_folder.path for plan in agent_folders if plan.serves.intersection(names)]
            shared = [folder for folder in agent.reads if folder in folders] or [site.store.live]
            message = f"{name} still sees {some(names)}: it reads {some(shared)}."
            remedy = (
                "Switch it off in that agent's own settings, or limit the agents that share the folder too."
            )
            yield Problem("still-visible", message, remedy)
        if names := misses.get(agent.id):
            message = f"{name} cannot get {some(names)}: it reads only the store, which all agents share."
            remedy = "Lift the limit, or give that agent a skills folder of its own."
            yield Problem("unreachable", message, remedy)
