"""How trouble travels: as data while work goes on, and as one exception when it cannot."""

from collections.abc import Iterable
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from syncd.util.text import count, some

# error: something failed. decision: the person has to choose. note: shown with the change it belongs to.
Level = Literal["error", "decision", "warning", "note"]
# `--json` prints these and stored records hold them, so a released code keeps its spelling.
Code = Literal[
    "adoptable", "agent-has-own", "ambiguous-ref", "auth", "bad-address", "bad-branch", "bad-lock",
    "bad-manifest", "bad-receipt", "broken-link", "bug", "busy", "by-hand", "changed-since-diff",
    "changed-since-report", "commands-listed", "commit", "committed", "config", "conflict",
    "conflict-markers", "consent", "contested", "copied", "copies-differ", "daemon-running", "daemon-stopped",
    "daemon-stuck", "damaged-file", "disabled-for-all", "disk", "dropped", "dropped-link", "duplicate-name",
    "edited", "extra-fields", "git", "git-ignored", "held", "hides-project", "host-key", "in-store",
    "internal", "invalid", "invisible", "lacks", "large-skill", "ledger", "left-out", "lfs", "linked-rename",
    "listing-budget", "lock-outdated", "long-description", "managed", "managed-committed", "manual", "mended",
    "missing-file", "misspelled-marker", "mount-point", "name-taken", "nested-skill", "network", "no-agents",
    "no-config", "no-conflict", "no-copy", "no-edits", "no-folder", "no-git", "no-history", "no-identity",
    "no-linger", "no-plugin", "no-project", "no-ref", "no-repository", "no-service", "no-service-manager",
    "no-skills", "no-such-file", "no-such-skill", "no-target", "not-adopted", "not-allowed", "not-committed",
    "not-fetched", "not-git", "not-in-trash", "not-live", "not-locked", "not-pushed", "not-reset",
    "not-resolved", "not-restored", "nothing-held", "off-ref", "only-here", "other-config", "other-project",
    "overdue", "own-skill", "passed-over", "pending", "plugin-elsewhere", "plugin-extras", "plugin-lacks",
    "powers", "powers-accepted", "private", "project", "project-gone", "project-not-synced", "project-skill",
    "project-source", "push", "refers-to", "refused", "relocated", "root", "root-files", "seen-twice",
    "service-environment", "service-manager", "service-not-running", "set-aside", "shadowed", "shared-store",
    "single-skill", "stale", "still-listed", "still-visible", "submodule", "subscribed", "taken-in-part",
    "taken-whole", "temporary-install", "thread", "timeout", "too-large", "trashed", "unconfirmed",
    "unknown-agent", "unknown-skill", "unknown-source", "unpinned", "unreachable", "unscheduled", "unsigned",
    "unused-rename", "upgrade", "usage", "watch", "watch-limit", "would-be-public", "write",
]  # fmt: skip


THE_SKILL = "<skill>"  # Stands for the skill's name in a `Template`.


class Template(Struct, frozen=True):
    """A problem's words without its skill's name. Problems with equal templates can be told as one."""

    message: str
    remedy: str


class Problem(Struct, frozen=True):
    code: Code
    message: str
    remedy: str
    level: Level = "warning"
    skill: str = ""
    source: str = ""
    template: Template | UnsetType = UNSET  # Set by `skill_problem`. Unset, it is left out of stored records.


class SyncdError(Exception):
    """Work that could not be done."""

    exit_status = 1

    def __init__(self, code: Code, message: str, remedy: str) -> None:
        super().__init__(message)
        self.problem = Problem(code, message, remedy, "error")


class UsageError(SyncdError):
    """Wrong usage or config, found before anything changed."""

    exit_status = 2


def skill_problem(
    code: Code, message: str, remedy: str, level: Level, skill: str, source: str = ""
) -> Problem:
    """Make a problem that many skills may share. `<skill>` in its words stands for the skill's name."""
    named = message.replace(THE_SKILL, skill, 1), remedy.replace(THE_SKILL, skill)
    return Problem(code, *named, level, skill, source, Template(message, remedy))


def disk_problem(error: OSError, doing: str, skill: str = "") -> Problem:
    where = f" ({error.filename})" if isinstance(error.filename, str) else ""
    return Problem(
        "disk",
        f"Could not {doing}: {error.strerror or error}{where}.",
        "Check the free space and the permissions there, then try again.",
        "error",
        skill,
    )


def problem_of(error: SyncdError | OSError, doing: str) -> Problem:
    return error.problem if isinstance(error, SyncdError) else disk_problem(error, doing)


def as_decisions(problems: list[Problem]) -> list[Problem]:
    """The problems as a person is told them: the skills that one source holds are one decision."""
    held: dict[str, list[Problem]] = {}
    for problem in problems:
        if problem.code == "held" and problem.source:
            held.setdefault(problem.source, []).append(problem)
    decisions = []
    for problem in problems:
        group = held.get(problem.source, []) if problem.code == "held" else []
        if len(group) < 2:
            decisions.append(problem)
        elif problem is group[0]:
            source, names = problem.source, [member.skill for member in group if member.skill]
            rest = [member.message for member in group if not member.skill]
            first = [f"An update of {source} is held for {count(len(names), 'skill')}: {some(names)}."]
            remedy = (
                f"Read it with `syncd diff --source {source}`, then run `syncd approve --source {source}`."
            )
            message = " ".join(first + rest if names else rest)
            decisions.append(Problem("held", message, remedy, problem.level, source=source))
    return decisions


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy that starts with the nearest known word, if one is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean `{nearest[0]}`? {otherwise}" if nearest else otherwise
