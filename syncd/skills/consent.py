"""Comparing a version's powers with the ones that the person accepted."""

from collections.abc import Collection

from syncd.base.text import some

# Kept among the powers, though it is the reverse of one: losing it is the gain.
# `human only: except in X` stands beside it where a skill that is not adapted tells only some agents.
HUMAN_ONLY = "human only"


def gained(powers: frozenset[str], accepted: Collection[str]) -> list[str]:
    added = powers.difference(accepted)
    new = sorted(power for power in added if not power.startswith(HUMAN_ONLY))
    has_new_gap = any(power.startswith(f"{HUMAN_ONLY}:") for power in added)
    if HUMAN_ONLY in accepted and (HUMAN_ONLY not in powers or has_new_gap):
        new.append("no longer human-only: the model may start it by itself")
    return new


def summary(powers: Collection[str]) -> str:
    """The kinds of power, without the detail."""
    return some(sorted({power.partition(":")[0] for power in powers} - {HUMAN_ONLY}))
