"""The needs that are not met once every name has its winner, and what the person is told of them. Pure."""

from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from syncd.config.model import GitSource
from syncd.content.needs import Lack, Reason
from syncd.reconcile.candidate import Candidate
from syncd.util.problems import Problem, skill_problem
from syncd.util.text import one_line, some

_ASK_THE_OWNER = "Ask the repository's owner to move it into the skill's folder."
_BY_STATE = {"disabled": Reason.DISABLED, "held": Reason.HELD, "invalid": Reason.INVALID}
_REMEDIES = {
    Reason.EXCLUDED: "`syncd subscribe SOURCE --only` takes everything, less any new --exclude.",
    Reason.INVALID: "Ask the repository's owner to correct it.",
    Reason.LFS: "Ask the repository's owner to commit it without LFS.",
    Reason.IN_OUTER: "Run that script from there.",
    Reason.VERBATIM: "Run `syncd subscribe SOURCE --no-verbatim`.",
    Reason.LOCAL: "Move it into the skill's folder, or subscribe to the folder's repository by its URL.",
    Reason.DISABLED: "`syncd enable` switches it on.",
    Reason.HELD: "`syncd status` shows what waits.",
    Reason.REFUSED: "`syncd why SUBAGENT` says which agent, and why.",
    Reason.TAKEN: "`syncd prefer NAME SOURCE` gives this one the name. Or rename the other.",
    Reason.LIMITED: "Switch both off for the same agents, or neither.",
}


def with_absent_subagents(
    skills: list[Candidate], subagents: list[Candidate], unserved: Mapping[str, Collection[str]]
) -> list[Candidate]:
    """Note on each skill the subagents that it needs in vain. `unserved` has their names, by agent."""
    by_identity = {subagent.identity: subagent for subagent in subagents}

    def absent(skill: Candidate) -> Iterator[Lack]:
        agents = unserved.keys() - skill.denied
        for path in skill.offer.mentions.subagents if skill.offer else ():
            if (subagent := by_identity.get((skill.identity[0], path))) is None:
                continue
            if not subagent.is_live:
                yield Lack(path, _BY_STATE.get(subagent.state, Reason.TAKEN))
            elif not agents.isdisjoint(subagent.denied - subagent.provided_to):
                yield Lack(path, Reason.DISABLED)
            elif any(subagent.name in unserved[agent] for agent in agents):
                yield Lack(path, Reason.REFUSED)

    return [
        replace(skill, absent_subagents=lacks) if (lacks := list(absent(skill))) else skill
        for skill in skills
    ]


class Lacks:
    """Finds what each skill needs and does not get."""

    def __init__(self, candidates: list[Candidate]) -> None:
        self._candidates = candidates
        self._by_identity = {candidate.identity: candidate for candidate in candidates}
        self._winners = {candidate.name: candidate for candidate in reversed(candidates) if candidate.is_live}

    def of(self, skill: Candidate) -> list[Lack]:
        if not (skill.offer and skill.is_live):
            return []
        needs, lacks = skill.offer.needs, {*skill.offer.needs.lacks, *skill.absent_subagents}
        if skill.gained and skill.folder:
            waiting = needs.copies.keys() - skill.folder.files.keys()
            lacks.update(Lack(needs.copies[place], Reason.HELD) for place in waiting)
        for path, name in (needs.skills | needs.companions).items():
            if reason := self._why_absent(skill, path, name):
                lacks.add(Lack(path, reason))
        if skill.source and skill.source.selection.exclude:
            for path in skill.offer.mentions.subagents:
                if not skill.source.selection.allows(_subagent_name(path), path):
                    lacks.add(Lack(path, Reason.EXCLUDED))
        return sorted(lacks)

    def problems(
        self, names: Collection[str] | None = None, *, but: Reason | None = None
    ) -> Iterator[Problem]:
        """A warning for each skill with lacks. With `names`, only for those and the skills that need them."""
        for skill in self._candidates:
            if skill.offer is None:
                continue
            needs, subagents = skill.offer.needs, skill.offer.mentions.subagents
            if not (subagents or needs.lacks or needs.copies or needs.skills or needs.companions):
                continue
            concerned = {skill.name, *needs.skills.values(), *needs.companions.values()}
            if names is not None and concerned.isdisjoint(names):
                continue
            by_reason: dict[Reason, list[str]] = {}
            for lack in self.of(skill):
                # A subagent goes by its name, which is what `why` takes.
                shown = _subagent_name(lack.path) if lack.reason == Reason.REFUSED else lack.path
                by_reason.setdefault(lack.reason, []).append(one_line(shown))
            if names is not None:
                by_reason.pop(Reason.LFS, None)  # The offer has a note of its own for that.
            if but:
                by_reason.pop(but, None)
            for reason, paths in by_reason.items():
                message = f"<skill> lacks {some(paths)}: {reason}."
                remedy = _REMEDIES.get(reason, _ASK_THE_OWNER)
                yield skill_problem("lacks", message, remedy, "warning", skill.name, skill.identity[0])

    def uninstalled_calls(self, names: Collection[str]) -> Iterator[Problem]:
        """Note the skills and MCP servers that these only name, and that their source does not take."""
        known = {candidate.name for candidate in self._candidates}
        for skill in self._candidates:
            source, offer = skill.source, skill.usable_offer
            if not (offer and isinstance(source, GitSource) and skill.is_live and skill.name in names):
                continue
            if absent := [name for name in offer.needs.called if name not in known]:
                message = f"<skill> refers to skills that are not installed: {some(absent)}."
                options = " ".join(f"--skill {name}" for name in absent)
                remedy = f"`syncd subscribe {source.name} {options}` adds them."
                if source.selection.exclude:
                    remedy = _REMEDIES[Reason.EXCLUDED].replace("SOURCE", source.name)
                yield skill_problem("refers-to", message, remedy, "note", skill.name, source.name)
            if offer.needs.servers and not source.selection.asks_for("mcp"):
                message = f"<skill> uses tools of MCP servers: {some(offer.needs.servers)}."
                remedy = f"`syncd subscribe {source.name} --with mcp` adds its plugin's."
                yield skill_problem("refers-to", message, remedy, "note", skill.name, source.name)

    def _why_absent(self, skill: Candidate, path: str, name: str) -> Reason | None:
        needed, winner = self._by_identity.get((skill.identity[0], path)), self._winners.get(name)
        if needed and needed.state == "disabled":
            return Reason.DISABLED
        if winner is None:
            return Reason.HELD if needed and needed.state == "held" else Reason.TAKEN
        is_same = needed and needed.offer and winner.offer and needed.offer.files == winner.offer.files
        if not (winner is needed or is_same):
            return Reason.TAKEN
        is_apart = (skill.place, winner.place) == ("store", "limited")
        return Reason.LIMITED if is_apart or winner.denied - skill.denied else None


def _subagent_name(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".md")
