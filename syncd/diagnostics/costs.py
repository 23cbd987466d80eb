"""What each listed skill says of itself, and the room that it takes in Claude Code's listing."""

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.table import CLAUDE
from syncd.content.naming import key_for
from syncd.diagnostics import budget
from syncd.diagnostics.agent_view import AgentView
from syncd.diagnostics.facts import read_facts
from syncd.diagnostics.inventory import ListedSkill
from syncd.reconcile.plan import Plan


class Listing(Struct, frozen=True):
    """Claude Code's whole listing, with what syncd does not manage. Sizes are in characters."""

    used: int
    budget: int
    without_description: int  # Skills.


def describe(plans: list[Plan], rows: list[ListedSkill]) -> tuple[list[ListedSkill], Listing | None]:
    """Add descriptions and costs to the rows, which takes reading every skill."""
    view = AgentView(plans[0].site, nested=False)
    sizes = budget.listing_sizes(view)
    bare = budget.without_description(sizes, view.claude)
    listing = Listing(sum(sizes.values()), budget.listing_budget(view.claude), len(bare))
    # A skill that Claude Code gets within one of syncd's plugins has that plugin's prefix there.
    unclaimed = {key_for(name.rpartition(":")[2]): name for name in sizes if ":" in name}
    unclaimed |= {key_for(name): name for name in sizes}
    summaries = {
        (plan.site.kind.name, *skill.identity): skill.offer.summary
        for plan in plans
        for skill in plan.store.candidates
        if skill.offer
    }
    described = []
    for row in rows:
        is_listed = row.kind == "skill" and CLAUDE in row.agents
        name = unclaimed.pop(key_for(row.name), "") if is_listed else ""
        description = summaries.get((row.kind, row.source or "", row.path), "")
        if row.folder and row.kind == "skill":
            description = read_facts(row.folder).summary or description
        described.append(
            replace(row, description=description, cost=sizes.get(name, 0), loses_description=name in bare)
        )
    return described, listing if view.claude else None
