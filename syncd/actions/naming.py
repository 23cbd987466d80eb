"""Settling a name that two sources offer: choosing one of them, or giving one another name."""

from collections.abc import Collection
from typing import Any

from syncd.actions.configure import editor_for, find_source, own_source
from syncd.config.edit import Edit, set_listed, set_source
from syncd.config.load import find_agent_id
from syncd.config.model import Config, matches
from syncd.config.paths import Paths
from syncd.content.naming import skill_name
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan
from syncd.reconcile.report import Report
from syncd.util.problems import UsageError
from syncd.util.text import some
from syncd.workspace import candidates_named, plans_here, unknown_skill


def prefer(paths: Paths, word: str, source_word: str, *, project: bool = False) -> Report:
    """Give a name to one source, whatever their order."""
    editor = editor_for(paths, project=project)
    rivals = _rivals(_plans(paths, project), word)
    chosen = _offered_by(rivals, editor.load(), source_word)
    if chosen is not rivals[0] and rivals[0].scope == "managed":
        message = f"{chosen.name} is a managed skill, set in {paths.managed_config}."
        raise UsageError("managed", message, _renaming(chosen))
    if any(rival.source is None for rival in rivals):
        raise UsageError("own-skill", f"Your own folder has the name {chosen.name}.", _renaming(chosen))

    def edit(document: Any) -> None:
        table = document.setdefault("prefer", {})
        key = next((written for written in table if skill_name(written) == chosen.name), chosen.name)
        table[key] = chosen.identity[0]

    return editor.change(lambda _: edit)


def rename(paths: Paths, word: str, new_word: str, source_word: str = "", *, project: bool = False) -> Report:
    """Install a source's skill under another name. Its edits and the person's choices go with it."""
    editor, plans = editor_for(paths, project=project), _plans(paths, project)
    chosen, new = _offered_by(_rivals(plans, word), editor.load(), source_word), skill_name(new_word)
    source_name, path = chosen.identity
    if not new:
        raise UsageError("usage", f"`{new_word}` cannot be a name.", "Use letters, digits and hyphens.")
    if new != chosen.name and any(candidates_named(plan, new) for plan in plans):
        raise UsageError("name-taken", f"There is already a skill called {new}.", "Choose another name.")

    def decide(config: Config) -> Edit:
        source = own_source(paths, config, source_name)
        if matches(chosen.name, config.managed_disabled):
            message = f"{paths.managed_config} switches {chosen.name} off."
            raise UsageError("managed", message, "Ask whoever looks after this machine.")

        def edit(document: Any) -> None:
            table = dict(document["sources"][source.table].get("rename", {}))
            earlier = [old for old, name in table.items() if skill_name(name) == chosen.name]
            key = path if path in earlier else next(iter(earlier), chosen.name)
            table[key] = new
            table = {old: name for old, name in table.items() if old != name}
            set_source(source.table, {"rename": table or None})(document)
            _carry_choices(config, document, chosen.name, new)

        return edit

    return editor.change(decide)


def _carry_choices(config: Config, document: Any, old: str, new: str) -> None:
    """List the new name wherever the old one is off or on request. Another skill may still have that."""
    lists: dict[tuple[str, ...], Collection[str]] = {
        ("disabled",): config.disabled,
        ("on_request",): config.on_request,
    }
    for word in document.get("agents", {}).get("disabled", {}):
        lists["agents", "disabled", word] = config.agents.disabled[find_agent_id(word, config.agents.custom)]
    for keys, entries in lists.items():
        if matches(old, entries) and not matches(new, entries):
            set_listed(keys, new, new.__eq__, listed=True)(document)


def _plans(paths: Paths, project: bool) -> list[Plan]:
    return [plan for plan in plans_here(paths) if bool(plan.site.project) == project]


def _rivals(plans: list[Plan], word: str) -> list[Candidate]:
    if rivals := [candidate for plan in plans for candidate in candidates_named(plan, word)]:
        return rivals
    raise unknown_skill(word, plans)


def _offered_by(rivals: list[Candidate], config: Config, source_word: str) -> Candidate:
    """The candidate of the source that is named, or else of the only source."""
    name = rivals[0].name
    by_source = {rival.source.name: rival for rival in reversed(rivals) if rival.source}
    if not by_source:
        message = f"{name} is your own, and no source offers it."
        raise UsageError("own-skill", message, "Rename its folder, and the `name` in its SKILL.md.")
    sources = some(sorted(by_source), 10)
    if not source_word and len(by_source) > 1:
        raise UsageError("usage", f"Several sources offer {name}: {sources}.", "Choose one with --source.")
    source = find_source(config, source_word).name if source_word else next(iter(by_source))
    if source not in by_source:
        raise UsageError("unknown-skill", f"{source} does not offer {name}.", f"It comes from: {sources}.")
    return by_source[source]


def _renaming(skill: Candidate) -> str:
    return f"`syncd rename {skill.name} NEW --source {skill.identity[0]}` lets both live."
