"""Adding a source. Its fetch starts before catalogs and the pass are imported."""

from __future__ import annotations

import os
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.configure import ConfigEditor, editor_for, own_source
from syncd.actions.locate import Location, if_no_git_host, locate
from syncd.config.address import is_same_repository
from syncd.config.edit import Edit, remove_source, set_source
from syncd.config.model import PARTS, Config, GitSource, Selection, Source
from syncd.config.paths import Paths
from syncd.content.files import normal
from syncd.content.naming import skill_name
from syncd.git.runner import Chores
from syncd.sources.fetch import fetch_one, linked_pins_for
from syncd.util.problems import Problem, SyncdError, UsageError, did_you_mean
from syncd.util.text import some

if TYPE_CHECKING:
    from syncd.content.offers import Catalog
    from syncd.reconcile.holds import Given
    from syncd.reconcile.report import Report


class SubscribeRequest(Struct, frozen=True):
    source: str
    name: str = ""
    ref: str = ""
    path: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    scope: str = ""
    trust: bool = False
    push: bool = False
    verbatim: bool | None = None
    only: bool = False  # Its choices replace those made before, and do not add to them.
    project: bool = False
    commit: bool | None = None  # Whether the project is to commit its skills, if the person says.


class Subscription(Struct, frozen=True):
    name: str  # Empty if it came to nothing.
    report: Report
    catalog: Catalog
    is_unchanged: bool = False  # The config said all of that already.
    repository: str = ""


class Preview(Struct, frozen=True):
    """A source as a request would set it up, and what it would offer."""

    source: Source
    catalog: Catalog
    request: SubscribeRequest  # With any skill that its address names.
    location: Location | None  # None: the request names a source that the config has.


def preview(paths: Paths, request: SubscribeRequest) -> Preview:
    return _try_out(editor_for(paths, project=request.project), request, dry_run=True)


def subscribe(
    paths: Paths, request: SubscribeRequest, meanwhile: Chores = (), *, shown: Catalog | None = None
) -> Subscription:
    """Add a source, or add to one. The config is written only once the source has proved usable.

    `shown` is the preview that the person agreed to, if they saw one.
    """
    editor = editor_for(paths, project=request.project)
    tried = _try_out(editor, request, dry_run=False, meanwhile=meanwhile)
    source, catalog, request = tried.source, tried.catalog, tried.request
    if shown and shown.commit != catalog.commit:
        message = f"{source.name} has changed since it was shown, so nothing was installed."
        raise SyncdError("changed-since-diff", message, "Look at it again, then subscribe.")
    _require_skills(source, catalog, request)
    cannot_narrow = _takes_all(source.selection) and not _takes_all(request)
    if cannot_narrow:
        asked = replace(source.selection, include=request.include, plugins=request.plugins)
        part = replace(source, selection=asked)
        _require_skills(part, _catalog(paths, part, catalog.commit), request)
    config = editor.load()
    before, commit, notes = config.sources.get(source.name), None, list[Problem]()
    had = _catalog_before(paths, before, source, catalog) if before else None
    if editor.project:
        from syncd.actions.committing import whether_to_commit

        commit, notes = whether_to_commit(editor.project, config, source, catalog, request.commit)
    name, report = _install(editor, tried, _consent(tried, before, had), commit)
    if name is None:
        return Subscription("", report, catalog)
    if cannot_narrow and not report.changes:
        report.problems.append(_taken_whole(name, request))
    if before and _is_bare(request) and not _takes_all(before.selection):
        report.problems.append(_was_narrow(before, request, is_widened=_takes_all(source.selection)))
    report.problems += notes
    return Subscription(name, report, catalog, before == source and request.commit is None, source.repository)


def _try_out(
    editor: ConfigEditor, request: SubscribeRequest, *, dry_run: bool, meanwhile: Chores = ()
) -> Preview:
    """Find the source, fetch it and catalogue it. The config stays as it is."""
    paths, config, location = editor.paths, editor.read(), None
    include, exclude = _tidied(request.include), _tidied(request.exclude)
    if request.source in config.sources and not request.name:
        own_source(paths, config, request.source)  # Raises for a managed one.
    else:
        root = editor.project.root if editor.project else ""
        location = locate(paths, request.source, config.timeout, root)
        include += (location.skill,) if location.skill else ()
    request = replace(request, include=include, exclude=exclude)
    name, edit = _edit(config, request, location)
    source = editor.after(edit).sources[name]
    try:
        if isinstance(source, GitSource) and source.pin and request.plugins:
            linked = linked_pins_for(paths, source, config.timeout, dry_run=dry_run)
            source = replace(source, linked_pins=linked)
        commit = fetch_one(paths, source, config.timeout, dry_run=dry_run, meanwhile=meanwhile)
    except SyncdError as error:
        raise (if_no_git_host(source.address, error) if isinstance(source, GitSource) else error) from None
    return Preview(source, _catalog(paths, source, commit), request, location)


def _install(
    editor: ConfigEditor, tried: Preview, given: Given, commit: bool | None
) -> tuple[str | None, Report]:
    """Write the source to the config, and sync. Gives its name, or None if it had to be taken out again."""
    source, catalog = tried.source, tried.catalog
    name, is_new = source.name, False

    def edit(document: Any) -> None:
        nonlocal name, is_new
        config = editor.load()  # Another command may have taken the name during the fetch.
        name, add_source = _edit(config, tried.request, tried.location)
        is_new = name not in config.sources
        if commit is not None:
            document["commit"] = commit
        add_source(document)
        if isinstance(source, GitSource) and source.linked_pins:
            set_source(source.table, {"linked_pins": source.linked_pins})(document)

    tips = {(source.repository, source.revision): catalog.commit} if isinstance(source, GitSource) else {}
    report = editor.change(edit, given, tips)
    if name in report.unfetched:  # The pass found that upstream renamed a chosen skill, and lacks its files.
        fetch_one(editor.paths, source, editor.load().timeout)
        report, first = editor.change(lambda _: None, given), report
        report.changes[:0] = first.changes
    failed = any(problem.level == "error" and problem.code == "disk" for problem in report.problems)
    if is_new and failed and not any(change.source == name for change in report.changes):
        editor.change(remove_source(name))
        return None, report
    return name, report


def _catalog_before(paths: Paths, before: Source, source: Source, catalog: Catalog) -> Catalog | None:
    """What the source's earlier choices take of the same commit. None if that cannot be told."""
    if before.selection == source.selection:
        return catalog
    with suppress(SyncdError):
        return _catalog(paths, replace(source, selection=before.selection), catalog.commit)
    return None


def _consent(tried: Preview, before: Source | None, had: Catalog | None) -> Given:
    """The powers that subscribing accepts: all of a new source, else those of skills named or newly taken."""
    from syncd.reconcile.holds import Given

    source, names = tried.source, set(tried.request.include)
    if before is None:
        return Given(added=frozenset({source.name}))
    if had:  # Or else the others wait for `approve`.
        names |= {offer.name for offer in tried.catalog.offers} - {offer.name for offer in had.offers}
    parts = [
        part for part in PARTS if source.selection.asks_for(part) and not before.selection.asks_for(part)
    ]
    return Given(
        asked_for=frozenset((source.name, name) for name in names),
        parts=frozenset((source.name, part) for part in parts),
    )


def _takes_all(chosen: Selection | SubscribeRequest) -> bool:
    return not chosen.include and not chosen.plugins


def _is_bare(request: SubscribeRequest) -> bool:
    """Whether it gives only the source, and no choice or setting."""
    return request == SubscribeRequest(request.source, request.name, project=request.project)


def _taking_only(name: str, chosen: Selection | SubscribeRequest, *, project: bool) -> str:
    """The command that has a source take just what is chosen."""
    words = ["syncd", "subscribe", name, "--only"]
    options = {"skill": chosen.include, "plugin": chosen.plugins, "exclude": chosen.exclude}
    for option, values in options.items():
        words += [word for value in values for word in (f"--{option}", value)]
    return shlex.join([*words, "--project"] if project else words)


def _was_narrow(before: Source, request: SubscribeRequest, *, is_widened: bool) -> Problem:
    name, had = before.name, before.selection
    chosen = some([*had.include, *had.plugins])
    if is_widened:
        message = f"{name} took only {chosen}. Its address alone asks for every skill, so it takes all now."
        remedy = f"To go back, run `{_taking_only(name, had, project=request.project)}`."
        return Problem("taken-whole", message, remedy, "warning", source=name)
    everything = _taking_only(name, Selection(exclude=had.exclude), project=request.project)
    remedy = f"To take every skill, run `{everything}`."
    return Problem("taken-in-part", f"{name} still takes only {chosen}.", remedy, "note", source=name)


def _taken_whole(name: str, request: SubscribeRequest) -> Problem:
    wanted = some([*request.include, *request.plugins])
    return Problem(
        "taken-whole",
        f"{name} is taken whole, so it has {wanted} already, and the rest stays.",
        f"To take nothing else, run `{_taking_only(name, request, project=request.project)}`.",
        "note",
        source=name,
    )


def _tidied(words: tuple[str, ...]) -> tuple[str, ...]:
    """Drop the `./` and the last slash with which a shell completes the name of a folder."""
    return tuple(os.path.normpath(word) if "/" in word else word for word in words)


def _catalog(paths: Paths, source: Source, commit: str) -> Catalog:
    from syncd.sources.catalog import catalog_of

    return catalog_of(source, paths.cache, paths.store, commit)


def _require_skills(source: Source, catalog: Catalog, request: SubscribeRequest) -> None:
    for problem in catalog.problems:
        # A name that the config had before is left to the pass, which may find that upstream renamed it.
        if problem.code == "no-such-skill" and problem.skill in map(skill_name, request.include):
            known = [*catalog.passed_over.values(), *(offer.name for offer in catalog.offers)]
            remedy = did_you_mean(problem.skill, known, "--list shows its skills.")
            raise SyncdError(problem.code, f"{source.repository}: {problem.message}", remedy)
    may_be_empty = isinstance(source, GitSource) and source.push
    if all(offer.doubtful for offer in catalog.offers) and not (source.selection.parts or may_be_empty):
        where = " under ".join(filter(None, (source.repository, source.selection.path)))
        remedy = "A skill is a folder with a file named SKILL.md. Check --ref and --path."
        if catalog.passed_over:
            remedy = f"Check --skill and --exclude. It has: {some(catalog.passed_over.values())}."
        details = "".join(f" {problem.message}" for problem in catalog.problems)
        raise SyncdError("no-skills", f"Found no skills to install in {where}.{details}", remedy)


def _edit(config: Config, request: SubscribeRequest, location: Location | None) -> tuple[str, Edit]:
    """The source's name and the edit. Subscribing again to a place adds to its source, and makes no rival."""
    known = _subscribed(config, request, location) if location else config.sources[request.source]
    given = {key: getattr(request, key) for key in ("ref", "path", "scope", "trust", "push")}
    keys = (location.keys if location else {}) | {key: value for key, value in given.items() if value}
    if "ref" in keys:  # Asking for a ref is asking to follow it.
        keys["pin"] = keys["linked_pins"] = None
    if request.verbatim is not None:
        keys["verbatim"] = request.verbatim or None
    keys |= _lists(request, known)
    if location and _is_bare(request):  # An address asks for the whole repository.
        keys["include"] = keys["plugins"] = None
    if known:
        return known.name, set_source(known.table, keys)
    assert location
    name = request.name or location.free_name(config.sources)
    return name, set_source(name, keys)


def _lists(request: SubscribeRequest, known: Source | None) -> dict[str, list[str] | None]:
    """The lists that a request changes in its source's table. None removes one."""
    before = known.selection if known and not request.only else Selection()
    pairs = {
        "include": (before.include, request.include),
        "exclude": (before.exclude, request.exclude),
        "plugins": (before.plugins, request.plugins),
        "with": (known.selection.parts if known else (), request.parts),
        "agents": (sorted(known.agents or ()) if known else (), request.agents),
    }
    lists: dict[str, list[str] | None] = dict.fromkeys(
        ("include", "exclude", "plugins") if request.only else ()
    )
    lists |= {key: list(dict.fromkeys([*old, *new])) for key, (old, new) in pairs.items() if new}
    if not set(before.exclude).isdisjoint(request.include):  # Asking for it takes that back.
        excluded = lists.get("exclude") or dict.fromkeys(before.exclude)
        lists["exclude"] = [word for word in excluded if word not in request.include] or None
    if known and not request.only and _takes_all(before):  # Asking for one skill must not remove the rest.
        lists["include"] = lists["plugins"] = None
    return lists


def _subscribed(config: Config, request: SubscribeRequest, location: Location) -> Source | None:
    """The source that the person has for this place already."""
    named = config.sources.get(request.name)
    if named and (not is_same_repository(named.repository, location.repository) or named.scope == "managed"):
        message = f"There is already a source called {named.name}, for {named.repository}."
        raise UsageError("name-taken", message, "Choose another --name.")
    if request.name:
        return named
    path = normal("", (request.path or location.keys.get("path", "")).strip("/"))
    for source in config.sources.values():
        is_same = is_same_repository(source.repository, location.repository) and source.selection.path == path
        if is_same and source.scope != "managed":
            return source
    return None
