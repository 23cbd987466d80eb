"""Bringing in the skills that agents and other tools hold."""

from syncd.actions.adopt.settled import adopt_settled

__all__ = ["adopt_settled"]
