"""The size of the skill listing that Claude Code gives its model, against the room that it allows."""

import math
import os
from collections import Counter
from contextlib import suppress

from syncd.agents.table import CLAUDE
from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.content import frontmatter
from syncd.content.files import SKILL_MD
from syncd.content.limits import InvalidSkillError
from syncd.content.offers import Catalog
from syncd.diagnostics.agent_view import AgentView
from syncd.diagnostics.claude import Claude
from syncd.diagnostics.facts import Facts
from syncd.kinds.known import SUBAGENTS
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, home_site
from syncd.util.files import read_bytes
from syncd.util.problems import Problem
from syncd.util.text import count

LONGEST_SUMMARY = 1536
_USUAL_FRACTION = 0.01
# Characters in a whole context window, as Claude Code reckons: of 200,000 tokens, and of a million.
_SMALL_WINDOW, _LARGE_WINDOW = 800_000, 3_000_000
_FIXED_BUDGET = "SLASH_COMMAND_TOOL_CHAR_BUDGET"
_MOST_NAMED = 5


def longest_summary(claude: Claude | None) -> int:
    return int(_positive(claude.setting("skillListingMaxDescChars") if claude else None) or LONGEST_SUMMARY)


def entry_size(name: str, summary: str, longest: int = LONGEST_SUMMARY) -> int:
    return len(f"- {name}: {summary[:longest]}\n" if summary else f"- {name}\n")


def listing_sizes(view: AgentView) -> dict[str, int]:
    """Measure each skill's line in Claude Code's listing, by name. Empty without Claude Code."""
    if not (claude := view.claude):
        return {}
    overrides, longest = claude.merged("skillOverrides"), longest_summary(claude)
    return {
        skill.name: entry_size(
            skill.name, "" if overrides.get(skill.name) == "name-only" else skill.facts.summary, longest
        )
        for skill in view.visible_skills(claude.agent)
        if skill.is_offered
    }


def listing_budget(claude: Claude | None) -> int:
    """Give the characters that the listing may take with 200,000 tokens. Zero without Claude Code."""
    fixed, fraction = _limits(claude)
    return round(fixed or fraction * _SMALL_WINDOW) if claude else 0


def without_description(sizes: dict[str, int], claude: Claude | None) -> set[str]:
    """Estimate which skills are listed by name only. Every name stays, and descriptions fill what is left."""
    room = listing_budget(claude) - sum(entry_size(name, "") for name in sizes)
    bare = set()
    for name, size in sizes.items():
        needed = size - entry_size(name, "")
        if needed <= room:
            room -= needed
        elif needed:
            bare.add(name)
    return bare


def _limits(claude: Claude | None) -> tuple[float | None, float]:
    """Read the fixed budget, if one is set, and the fraction of the context window."""
    if not claude:
        return None, _USUAL_FRACTION
    fixed = _positive(claude.merged("env").get(_FIXED_BUDGET, os.environ.get(_FIXED_BUDGET)))
    return fixed, _positive(claude.setting("skillListingBudgetFraction")) or _USUAL_FRACTION


def overflow(sizes: dict[str, int], claude: Claude | None, remedy: str) -> list[Problem]:
    """Warn if a listing is over budget. With no `claude` to ask, its default settings count."""
    fixed, fraction = _limits(claude)
    total, small, large = sum(sizes.values()), fraction * _SMALL_WINDOW, fraction * _LARGE_WINDOW
    if total <= (fixed or small):
        return []
    if fixed:
        budget = f"{fixed:,.0f}, which {_FIXED_BUDGET} sets"
    else:
        rest = f"or {large:,.0f} with a million" if total > large else "though it fits with a million"
        budget = f"{fraction * 100:g}% of the context window: about {small:,.0f} with 200,000 tokens, {rest}"
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_NAMED]
    message = (
        f"Claude Code's listing of {count(len(sizes), 'skill')} takes {total:,} characters, "
        f"over its budget of {budget}. Skills beyond it are listed by name only. "
        f"The largest: {', '.join(f'{name} ({sizes[name]:,})' for name in largest)}."
    )
    return [Problem("listing-budget", message, remedy)]


def listing_overflow(view: AgentView) -> list[Problem]:
    remedy = (
        "`syncd list --verbose` shows the costs. Make room with `syncd disable SKILL` or "
        "`syncd enable --on-request SKILL`, or raise `skillListingBudgetFraction` in Claude Code's settings."
    )
    return overflow(listing_sizes(view), view.claude, remedy)


def subagent_overflow(home: Site, view: AgentView) -> list[Problem]:
    """Warn if subagents take more room than Claude Code allows skills. It never shortens their listing."""
    sizes: dict[str, int] = {}
    for agent in (agent for agent in home.for_kind(SUBAGENTS).agents if agent.id == CLAUDE):
        for file in view.subagent_files(agent):
            with suppress(InvalidSkillError):
                summary = frontmatter.parse(read_bytes(file.path)).text("description")
                sizes.setdefault(file.name, entry_size(file.name, summary, len(summary)))
    total, budget = sum(sizes.values()), listing_budget(view.claude)
    if total <= budget:
        return []
    message = (
        f"Claude Code's listing of {count(len(sizes), 'subagent')} adds {total:,} characters "
        f"to each request, more than the {budget:,} that it allows for skills."
    )
    remedy = "Run `syncd disable NAME`, or take fewer with `syncd subscribe SOURCE --only --plugin NAME`."
    return [Problem("listing-budget", message, remedy)]


def overflow_after(paths: Paths, report: Report, catalog: Catalog) -> list[Problem]:
    """Warn of an overflow, if the report's changes gave Claude Code more to list."""
    arrived = {change.skill for change in report.changes if change.action in ("install", "link", "copy")}
    if not arrived:
        return []
    site = home_site(paths, load_config(paths))
    view = AgentView(site, nested=False)
    view.search.known = _just_installed(report, catalog)
    problems = [] if arrived.isdisjoint(listing_sizes(view)) else listing_overflow(view)
    has_subagents = any(change.kind == "subagent" for change in report.changes)
    return problems + (subagent_overflow(site, view) if has_subagents else [])


def _just_installed(report: Report, catalog: Catalog) -> dict[str, Facts]:
    """Give what the catalog has read of the new skills, by path. Reading again adds 2 to 4% to an install."""
    uses = Counter(offer.name for offer in catalog.offers)
    files = {offer.name: offer.files.get(SKILL_MD) for offer in catalog.offers if uses[offer.name] == 1}
    known = {}
    for change in report.changes:
        is_new = (change.action, change.kind, change.commit) == ("install", "skill", catalog.commit)
        head = catalog.heads.get(file.blob) if is_new and (file := files.get(change.skill)) else None
        if head and head.is_portable and head.summary:
            known[change.path] = Facts(change.skill, head.summary)
    return known


def _positive(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 < number < math.inf else None
