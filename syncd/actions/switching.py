"""Switching skills off, on, or on only when the person asks for them, by name, pattern or source."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal

from syncd.actions.configure import editor_for, find_source
from syncd.config.edit import Edit, set_listed
from syncd.config.load import find_agent_id
from syncd.config.model import EXCEPT, Config, GitSource, is_pattern, list_entry, matches, name_or_pattern
from syncd.config.paths import Paths
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import Plan
from syncd.reconcile.rank import key_of
from syncd.reconcile.report import Report
from syncd.util.problems import Problem, UsageError
from syncd.util.text import some
from syncd.workspace import candidates_in, of_skills, plans_here, unknown_skill

Setting = Literal["off", "on", "on-request"]


def switch(
    paths: Paths,
    words: Sequence[str],
    setting: Setting,
    *,
    agent_words: Sequence[str] = (),
    source: str = "",
    project: bool = False,
) -> Report:
    """Switch all of these skills, or none. A pattern is stored as one, to cover those that arrive later.

    With `source`, the words choose among the names that this source has now.
    """
    editor, everywhere = editor_for(paths, project=project), plans_here(paths)
    plans = [plan for plan in everywhere if bool(plan.site.project) == project]
    plans = of_skills(plans) if setting == "on-request" else plans
    config = editor.load()
    agents = [find_agent_id(agent, config.agents.custom) for agent in agent_words]
    wanted = list(dict.fromkeys(map(name_or_pattern, words)))
    if source:
        wanted = _of_source(plans, find_source(config, source).name, wanted)
    holders = _holders(plans)
    chosen = {name: holder for name, holder in holders.items() if matches(name, wanted)}
    lists = [config.disabled, config.on_request, *config.agents.disabled.values()]
    for word in wanted:
        named = [holder for name, holder in chosen.items() if matches(name, [word])]
        if not named and not any(_covers(word, entry) for entries in lists for entry in entries):
            raise _not_found(word, everywhere, project=project)
        _check_it_is_allowed(paths, word, named, setting)
        if setting != "off" and agents and config.is_disabled(word):
            remedy = f"Run `syncd enable '{word}'`, then `syncd disable '{word}' --agent A` for the others."
            raise UsageError("disabled-for-all", f"{word} is switched off for every agent.", remedy)

    # The config may list a skill by a name that upstream has since changed.
    names = [*chosen, *(old for holder in chosen.values() for old in holder.former_names)]
    report = editor.change(_edit(config, wanted, names, agents, setting))
    off = [name for name in chosen or wanted if matches(name, config.managed_disabled)]
    if off and setting != "off":
        message = f"{paths.managed_config} switches {some(off)} off too."
        report.problems.append(Problem("managed", message, "Ask whoever looks after this machine."))
    if setting == "on-request":
        report.problems += _still_listed(chosen)
    return report


def _holders(plans: list[Plan]) -> dict[str, Candidate]:
    """The first candidate for each name."""
    holders: dict[str, Candidate] = {}
    for candidate in candidates_in(plans):
        holders.setdefault(key_of(candidate), candidate)
    return holders


def _of_source(plans: list[Plan], source: str, wanted: list[str]) -> list[str]:
    """The names that a source has. One that it lost to another source is not its to switch."""
    names = [
        name
        for plan in plans
        for name, holder in _holders([plan]).items()
        if holder.identity[0] == source and holder.is_skill
    ]
    for word in wanted or ["*"]:
        if not any(matches(name, [word]) for name in names):
            remedy = f"`syncd list --source {source}` shows its skills."
            raise UsageError("unknown-skill", f"No skill of {source} is called `{word}`.", remedy)
    return sorted({name for name in names if not wanted or matches(name, wanted)})


def _not_found(word: str, plans: list[Plan], *, project: bool) -> UsageError:
    of_project = _holders([plan for plan in plans if plan.site.project])
    if not project and any(matches(name, [word]) for name in of_project):
        remedy = "Add --project, which changes syncd.toml for everyone who works on it."
        return UsageError("project-skill", f"{word} is this project's.", remedy)
    return unknown_skill(word, [plan for plan in plans if bool(plan.site.project) == project])


def _covers(word: str, entry: str) -> bool:
    """Whether a word is this entry of a list in the config, or a pattern that takes it in."""
    if is_pattern(entry) and ("?" in word or "[" in word):  # Those would match the entry's own `*`.
        return word == entry
    return fnmatchcase(entry, word)


def _check_it_is_allowed(paths: Paths, word: str, named: list[Candidate], setting: Setting) -> None:
    if setting == "on" or not named:
        return
    if all(holder.scope == "managed" for holder in named):
        names = some(holder.name for holder in named)
        message = f"{names} is a managed skill, set in {paths.managed_config}."
        raise UsageError("managed", message, "Ask whoever looks after this machine to change it.")
    if setting == "on-request" and not any(isinstance(holder.source, GitSource) for holder in named):
        message = f"{word} is in a folder of your own, which syncd never writes to."
        remedy = "Put `disable-model-invocation: true` in the frontmatter of its SKILL.md."
        raise UsageError("own-skill", message, remedy)


def _edit(config: Config, wanted: list[str], names: list[str], agents: list[str], setting: Setting) -> Edit:
    def edit(document: Any) -> None:
        written = document.get("agents", {}).get("disabled", {})
        spellings = {find_agent_id(word, config.agents.custom): word for word in written}
        chosen = agents or (list(spellings) if setting == "on" else [])
        lists: dict[tuple[str, ...], bool] = {
            ("agents", "disabled", spellings.get(agent, agent)): setting == "off" for agent in chosen
        }
        if not agents:
            lists["disabled",] = setting == "off"
        if not agents and setting != "off":
            lists["on_request",] = setting == "on-request"
        for keys, listed in lists.items():
            (_list if listed else _unlist)(document, keys, wanted, names)

    return edit


def _list(document: Any, keys: tuple[str, ...], words: list[str], names: list[str]) -> None:
    """Put the words in the list at `keys`. `names` are the skills that they stand for."""
    for word in words:
        set_entry(document, keys, word, listed=True)
    for entry in _entries(document, keys):
        if entry.startswith(EXCEPT) and (entry[1:] in names or matches(entry[1:], words)):
            set_entry(document, keys, entry, listed=False)


def _unlist(document: Any, keys: tuple[str, ...], words: list[str], names: list[str]) -> None:
    """Take the words out of the list at `keys`. A wider pattern stays, with exceptions for the `names`."""
    for entry in _entries(document, keys):
        if entry in names or (not entry.startswith(EXCEPT) and any(_covers(word, entry) for word in words)):
            set_entry(document, keys, entry, listed=False)
    left = _entries(document, keys)
    patterns = list(filter(is_pattern, left))
    for entry in left:
        if entry.startswith(EXCEPT) and not matches(entry[1:], patterns):
            set_entry(document, keys, entry, listed=False)
    for name in names:
        if matches(name, patterns):
            set_entry(document, keys, EXCEPT + name, listed=True)


def _entries(document: Any, keys: tuple[str, ...]) -> list[str]:
    for key in keys:
        document = document.get(key, {})
    return list(map(list_entry, document))


def set_entry(document: Any, keys: tuple[str, ...], entry: str, *, listed: bool) -> None:
    """Put an entry in the list at `keys`, or take every spelling of it out."""
    set_listed(keys, entry, lambda written: list_entry(written) == entry, listed=listed)(document)


def _still_listed(chosen: dict[str, Candidate]) -> Iterator[Problem]:
    """Name the skills for which `on_request` cannot work."""
    fixed = [
        name
        for name, holder in chosen.items()
        if not isinstance(holder.source, GitSource) or holder.scope == "managed"
    ]
    if fixed:
        message = f"These stay in the listing, as they are managed or in a folder of your own: {some(fixed)}."
        yield Problem("still-listed", message, "In your own, put `disable-model-invocation: true`.")
    waiting = [name for name, holder in chosen.items() if holder.state in ("held", "conflict", "invalid")]
    if waiting:
        message = f"These stay in the listing until their update goes live: {some(waiting)}."
        yield Problem("still-listed", message, "`syncd status` shows what waits.")
