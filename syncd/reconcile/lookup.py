"""Finding the skill that a person named."""

from collections.abc import Iterable

from syncd.base.problems import UsageError, did_you_mean
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.passes import Survey
from syncd.reconcile.resolve import key_of
from syncd.skills.naming import key_for


def candidates_named(seen: Survey, word: str) -> list[Candidate]:
    """The winner first."""
    key = key_for(word)
    return [candidate for candidate in seen.store.candidates if key_of(candidate) == key]


def unknown_skill(word: str, surveys: Iterable[Survey]) -> UsageError:
    names = {candidate.name for seen in surveys for candidate in seen.store.candidates}
    remedy = did_you_mean(word, sorted(names), "`syncd list` shows the skills.")
    return UsageError("unknown-skill", f"No skill is called `{word}`.", remedy)
