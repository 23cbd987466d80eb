"""Switching skills, as `enable`, `disable` and `browse` do it and tell of it."""

from collections.abc import Sequence

from syncd.actions import switching
from syncd.actions.switching import Setting
from syncd.config.load import load_config
from syncd.config.paths import Paths
from syncd.reconcile.report import Report
from syncd.reconcile.site import home_site
from syncd.util.problems import Problem
from syncd.util.text import some

# By setting and action. The flags of `on_request` reach a skill as an update does.
VERBS: dict[Setting, dict[str, str]] = {
    "off": {"move": "Moved {} out of the store that agents share"},
    "on": {
        "move": "Moved {} back into the store that agents share",
        **dict.fromkeys(("update", "merge"), "Put {} back in the model's listing"),
    },
    "on-request": dict.fromkeys(("update", "merge"), "Took {} out of the model's listing"),
}


def switch(
    paths: Paths,
    words: Sequence[str],
    setting: Setting,
    agents: Sequence[str] = (),
    *,
    source: str = "",
    project: bool = False,
) -> Report:
    report = switching.switch(paths, words, setting, agent_words=agents, source=source, project=project)
    if setting == "on-request":
        report.problems += _agents_that_still_list(paths)
    return report


def _agents_that_still_list(paths: Paths) -> list[Problem]:
    from syncd.diagnostics.loading_rules import loading_rules_of

    agents = [agent for agent in home_site(paths, load_config(paths)).agents if not agent.excluded]
    listing = [agent for agent in agents if not loading_rules_of(agent.id).human_flag]
    if not listing:
        return []
    message = f"The model may still see such skills in {some([agent.row.name for agent in listing], 10)}."
    remedy = f"`syncd disable SKILL --agent {listing[0].id}` takes a skill away from an agent."
    return [Problem("still-listed", message, remedy, "note")]
