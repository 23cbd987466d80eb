"""Settling a name that two sources offer: choosing one of them, or giving one another name."""

from collections.abc import Collection
from typing import Any

from syncd.actions.configure import editor_for, find_source, own_source
from syncd.actions.switching import set_entry
from syncd.config.edit import set_source
from syncd.config.load import find_agent_id
from syncd.config.model import EXCEPT, Config, Source, matches
from syncd.config.paths import Paths
from syncd.content.files import normal
from syncd.content.naming import skill_name
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan
from syncd.reconcile.report import Report
from syncd.util.problems import UsageError
from syncd.util.text import some
from syncd.workspace import candidates_in, candidates_named, plans_here, unknown_skill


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

    return editor.change(edit)


def forget_preference(paths: Paths, word: str, *, project: bool = False) -> Report:
    """Leave a name to the order of the sources again."""
    editor = editor_for(paths, project=project)
    editor.load()  # The edit counts on a valid config.

    def edit(document: Any) -> None:
        table = document.get("prefer", {})
        if not (keys := [written for written in table if skill_name(written) == skill_name(word)]):
            known = f"One is for: {some(table, 10)}." if table else "There is nothing to forget."
            raise UsageError("usage", f"No source is preferred for `{word}`.", known)
        for key in keys:
            del table[key]

    return editor.change(edit)


def rename(paths: Paths, word: str, new_word: str, source_word: str = "", *, project: bool = False) -> Report:
    """Install a source's skill under another name. Its edits and the person's choices go with it.

    `word` is its name, or its path in the repository.
    """
    editor, plans = editor_for(paths, project=project), _plans(paths, project)
    everything = candidates_in(plans)
    rivals = [skill for skill in everything if skill.source and skill.identity[1] == normal("", word)]
    if not rivals or any(candidates_named(plan, word) for plan in plans):
        rivals = _rivals(plans, word)
    chosen, new = _offered_by(rivals, editor.load(), source_word), skill_name(new_word)
    source_name, path = chosen.identity
    namesakes = [skill for skill in everything if skill.owner == chosen.owner and skill.name == chosen.name]
    if not new:
        raise UsageError("usage", f"`{new_word}` cannot be a name.", "Use letters, digits and hyphens.")
    if new != chosen.name and any(candidates_named(plan, new) for plan in plans):
        raise UsageError("name-taken", f"There is already a skill called {new}.", "Choose another name.")

    def edit(document: Any) -> None:
        config = editor.load()
        source = own_source(paths, config, source_name)
        if matches(chosen.name, config.managed_disabled):
            message = f"{paths.managed_config} switches {chosen.name} off."
            raise UsageError("managed", message, "Ask whoever looks after this machine.")
        table = _renames(document, source, without=new if source_name in _unused_in(plans, new) else None)
        earlier = [old for old, name in table.items() if skill_name(name) == chosen.name]
        key = path if len(namesakes) > 1 or path in earlier else next(iter(earlier), chosen.name)
        table[key] = new
        table = {old: name for old, name in table.items() if old != name}
        set_source(source.table, {"rename": table or None})(document)
        _carry_choices(config, document, chosen.name, new)

    return editor.change(edit)


def forget_rename(paths: Paths, word: str, source_word: str = "", *, project: bool = False) -> Report:
    """Drop a new name that no skill gets, as when upstream has removed the skill."""
    editor, new = editor_for(paths, project=project), skill_name(word)
    names = _unused_in(_plans(paths, project), new)
    if source_word:
        names &= {find_source(editor.load(), source_word).name}
    if not names:
        remedy = f"To give a skill its name back, run `syncd rename {new} OLD`."
        raise UsageError("usage", f"`{word}` is not a new name that lacks a skill.", remedy)
    sources = [own_source(paths, editor.load(), name) for name in names]

    def edit(document: Any) -> None:
        for source in sources:
            set_source(source.table, {"rename": _renames(document, source, without=new) or None})(document)

    return editor.change(edit)


def _unused_in(plans: list[Plan], new: str) -> set[str]:
    """The sources whose `rename` has this new name for a skill that they lack."""
    problems = (problem for plan in plans for problem in plan.problems)
    return {problem.source for problem in problems if (problem.code, problem.skill) == ("unused-rename", new)}


def _renames(document: Any, source: Source, *, without: str | None) -> dict[str, str]:
    """A source's `rename` as it is written, less the entries for the new name `without`."""
    table = document["sources"][source.table].get("rename", {})
    return {old: new for old, new in table.items() if skill_name(new) != without}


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
            set_entry(document, keys, new, listed=True)
        elif EXCEPT + old in entries and matches(new, entries):
            set_entry(document, keys, EXCEPT + new, listed=True)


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
