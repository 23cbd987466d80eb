"""Switching a skill off and on."""

from typing import Any

from syncd.actions.configure import Settings
from syncd.base.problems import Problem, UsageError
from syncd.config.edit import Edit, set_listed
from syncd.config.load import find_agent_id
from syncd.config.model import Config
from syncd.config.places import Places
from syncd.projects.project import sites_here
from syncd.reconcile.lookup import candidates_named, unknown_skill
from syncd.reconcile.passes import survey
from syncd.reconcile.report import Report
from syncd.skills.naming import skill_name


def switch(places: Places, word: str, agent_words: tuple[str, ...], *, on: bool) -> Report:
    name, surveys = skill_name(word), [survey(site) for site in sites_here(places)]
    config, candidates = surveys[-1].site.config, candidates_named(surveys[-1], word)
    agents = [find_agent_id(agent, config.agents.custom) for agent in agent_words]
    listed = name in config.disabled or any(name in names for names in config.agents.disabled.values())
    if not candidates and not listed:
        if candidates_named(surveys[0], word):
            raise UsageError(
                "project-skill", f"{name} is this project's.", "List it under `disabled` in syncd.toml."
            )
        raise unknown_skill(word, surveys)
    if not on and candidates and candidates[0].scope == "managed":
        message = f"{name} is a managed skill, set in {places.managed_config}."
        raise UsageError("managed", message, "Ask whoever looks after this machine to change it.")
    if on and agents and name in config.disabled:
        remedy = f"Run `syncd enable {name}`, then `syncd disable {name} --agent A` for the others."
        raise UsageError("disabled-for-all", f"{name} is switched off for every agent.", remedy)

    settings = Settings(places)
    report = settings.change(lambda now: _edit(now, name, agents, on=on))
    if on and name in settings.load().disabled:
        message = f"{places.managed_config} switches {name} off too."
        report.problems.append(Problem("managed", message, "Ask whoever looks after this machine."))
    return report


def _edit(config: Config, name: str, agents: list[str], *, on: bool) -> Edit:
    def edit(document: Any) -> None:
        written = document.get("agents", {}).get("disabled", {})
        spellings = {find_agent_id(word, config.agents.custom): word for word in written}
        chosen = agents or (list(spellings) if on else [])
        lists = [("agents", "disabled", spellings.get(agent, agent)) for agent in chosen]
        for keys in lists if agents else [("disabled",), *lists]:
            set_listed(keys, name, lambda word: skill_name(word) == name, listed=not on)(document)

    return edit
