"""What `enable --on-request` and `browse` say about the agents that list every skill."""

from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.reconcile.site import home_site
from syncd.util.problems import Problem
from syncd.util.text import some


def agents_that_still_list(paths: Paths) -> list[Problem]:
    from syncd.diagnostics.loading_rules import loading_rules_of  # It brings in the YAML parser.

    agents = [agent for agent in home_site(paths, load_config(paths)).agents if not agent.excluded]
    listing = [agent for agent in agents if not loading_rules_of(agent.id).human_flag]
    if not listing:
        return []
    message = f"The model may still see such skills in {some([agent.row.name for agent in listing], 10)}."
    remedy = f"`syncd disable SKILL --agent {listing[0].id}` takes a skill away from an agent."
    return [Problem("still-listed", message, remedy, "note")]
