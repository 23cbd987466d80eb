"""The person's own folders that no agent loads, only because of how their SKILL.md is spelled."""

from collections.abc import Iterator
from contextlib import suppress

from syncd.content.files import SKILL_MD
from syncd.reconcile.plan import Plan
from syncd.util.files import entries
from syncd.util.problems import Problem


def misspelled_markers(plans: list[Plan]) -> Iterator[Problem]:
    for found in (plan.found for plan in plans if plan.site.kind.marker == SKILL_MD):
        for folder in (folder for folder in found.folders + found.others if not folder.is_skill):
            with suppress(OSError):
                for entry in entries(folder.path):
                    if entry.name != SKILL_MD and entry.name.lower() == SKILL_MD.lower():
                        message = f"No agent loads {folder.path}, as its {SKILL_MD} is spelled {entry.name}."
                        yield Problem(
                            "misspelled-marker", message, f"Rename it to {SKILL_MD}.", skill=folder.name
                        )
