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
from syncd.content.files import RECEIPT, normal
from syncd.content.naming import skill_name
from syncd.git.checkout import tracked_files
from syncd.git.runner import Chores
from syncd.sources.fetch import fetch_one, linked_pins_for
from syncd.util.problems import Problem, SyncdError, UsageError, did_you_mean
from syncd.util.text import some

if TYPE_CHECKING:
    from syncd.content.offers import Catalog
    from syncd.projects.project import Project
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


def preview(paths: Paths, request: SubscribeRequest) -> Preview:
    editor = editor_for(paths, project=request.project)
    return Preview(*_try_out(editor, *_locate(editor, request), dry_run=True))


def subscribe(
    paths: Paths,
    request: SubscribeRequest,
    meanwhile: Chores = (),
    *,
    shown: Catalog | None = None,
) -> Subscription:
    """Add a source, or add to one. The config is written only once the source has proved usable.

    `shown` is the preview that the person agreed to, if they saw one.
    """
    editor = editor_for(paths, project=request.project)
    request, location = _locate(editor, request)
    source, catalog = _try_out(editor, request, location, dry_run=False, meanwhile=meanwhile)
    if shown and shown.commit != catalog.commit:
        message = f"{source.name} has changed since it was shown, so nothing was installed."
        raise SyncdError("changed-since-diff", message, "Look at it again, then subscribe.")
    _require_skills(source, catalog, request)
    asked = replace(source.selection, include=request.include, plugins=request.plugins)
    cannot_narrow = _takes_all(source.selection) and not _takes_all(asked)
    if cannot_narrow:
        part = replace(source, selection=asked)
        _require_skills(part, _catalog(paths, part, catalog.commit), request)
    before = editor.load().sources.get(source.name)
    name, is_new = source.name, False
    commit, told = _whether_to_commit(editor, request, source, is_new=before is None)

    def decide(config: Config) -> Edit:
        nonlocal name, is_new
        name, edit = _edit(config, request, location)
        is_new = name not in config.sources
        if isinstance(source, GitSource) and source.linked_pins:
            edit = _with_linked_pins(edit, source)
        return edit if commit is None else _with_commit(edit, commit)

    given = _consent(paths, request, before, source, catalog)
    tips = {(source.repository, source.revision): catalog.commit} if isinstance(source, GitSource) else {}
    report = editor.change(decide, given, tips)
    if name in report.unfetched:  # The pass found that upstream renamed a chosen skill, and lacks its files.
        fetch_one(paths, source, editor.load().timeout)
        report, first = editor.change(lambda _: set_source(source.table, {}), given), report
        report.changes[:0] = first.changes
    failed = any(problem.level == "error" and problem.code == "disk" for problem in report.problems)
    if is_new and failed and not any(change.source == name for change in report.changes):
        editor.change(lambda _: remove_source(name))
        return Subscription("", report, catalog)
    if cannot_narrow and not report.changes:
        report.problems.append(_taken_whole(name, request))
    if before and _is_bare(request) and not _takes_all(before.selection):
        report.problems.append(_was_narrow(before, request, is_widened=_takes_all(source.selection)))
    report.problems += told
    return Subscription(name, report, catalog, before == source and request.commit is None, source.repository)


def _whether_to_commit(
    editor: ConfigEditor, request: SubscribeRequest, source: Source, *, is_new: bool
) -> tuple[bool | None, list[Problem]]:
    """The project's new `commit`, or None to leave that, and a note on what git will see."""
    project, commit = editor.project, request.commit
    if project is None:
        return None, []
    if commit is None and project.is_new:
        commit = True
    config = project.load()
    will_commit = config.commit if commit is None else commit
    if config.commit and not will_commit:
        return commit, _still_in_git(project)
    if not (will_commit and isinstance(source, GitSource) and (is_new or request.commit)):
        return commit, []
    from syncd.projects.exposure import public_remote

    again = f"syncd subscribe {source.name} --project"
    if request.commit is None and (public := public_remote(project.checkout, source.address)):
        message = f"{source.repository} could not be read without a login, but anyone can read {public}"
        if not project.is_new:
            remedy = "Add --no-commit to keep all its skills out of git, or --commit to publish these too."
            raise UsageError("would-be-public", f"{message}, which commits its skills.", remedy)
        remedy = f"`{again} --commit` commits them all the same."
        return False, [
            Problem("not-committed", f"{message}, so git will not see its skills.", remedy, "note")
        ]
    hidden = [] if config.commit else [other.repository for other in config.git_sources.values()]
    shown = some(dict.fromkeys([source.repository, *hidden]), 10)
    message = (
        f"Your next commit can include the skills of {shown} in full, in .agents: "
        "whoever can read the project can read them."
    )
    return commit, [Problem("committed", message, f"`{again} --no-commit` keeps them out of git.", "note")]


def _still_in_git(project: Project) -> list[Problem]:
    """Warn of the skills that git goes on tracking when a project stops committing them."""
    receipts = tracked_files(project.root, f".agents/skills/*/{RECEIPT}")
    if not (folders := [os.path.dirname(receipt) for receipt in receipts]):
        return []
    message = f"Git still has {some(folders)}. What it tracks stays in the project, and gets no updates."
    remedy = "Remove each with `git rm -r`, then run `syncd sync`. Earlier commits keep their text."
    return [Problem("committed", message, remedy)]


def _with_linked_pins(edit: Edit, source: GitSource) -> Edit:
    def both(document: Any) -> None:
        edit(document)
        set_source(source.table, {"linked_pins": source.linked_pins})(document)

    return both


def _with_commit(edit: Edit, commit: bool) -> Edit:
    def both(document: Any) -> None:
        document["commit"] = commit
        edit(document)

    return both


def _consent(
    paths: Paths, request: SubscribeRequest, before: Source | None, source: Source, catalog: Catalog
) -> Given:
    """The powers that subscribing accepts: all of a new source, else those of skills named or newly taken."""
    from syncd.reconcile.holds import Given

    if before is None:
        return Given(added=frozenset({source.name}))
    names = set(request.include)
    if before.selection != source.selection:
        with suppress(SyncdError):  # Then the others wait for `approve`.
            had = _catalog(paths, replace(source, selection=before.selection), catalog.commit)
            names |= {offer.name for offer in catalog.offers} - {offer.name for offer in had.offers}
    parts = [
        part for part in PARTS if source.selection.asks_for(part) and not before.selection.asks_for(part)
    ]
    return Given(
        asked_for=frozenset((source.name, name) for name in names),
        parts=frozenset((source.name, part) for part in parts),
    )


def _takes_all(selection: Selection) -> bool:
    return not selection.include and not selection.plugins


def _is_bare(request: SubscribeRequest) -> bool:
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


def _locate(editor: ConfigEditor, request: SubscribeRequest) -> tuple[SubscribeRequest, Location]:
    """Find the place, and add to the request any skill that its address names.

    The name of a source stands for its place.
    """
    config = editor.read()
    request = replace(request, include=_tidied(request.include), exclude=_tidied(request.exclude))
    if request.source in config.sources and not request.name:
        source = own_source(editor.paths, config, request.source)
        return request, Location({}, source.repository, [source.name])
    root = editor.project.root if editor.project else ""
    location = locate(editor.paths, request.source, config.timeout, root)
    named = (location.skill,) if location.skill else ()
    return replace(request, include=request.include + named), location


def _tidied(words: tuple[str, ...]) -> tuple[str, ...]:
    """Drop the `./` and the last slash with which a shell completes the name of a folder."""
    return tuple(os.path.normpath(word) if "/" in word else word for word in words)


def _try_out(
    editor: ConfigEditor,
    request: SubscribeRequest,
    location: Location,
    *,
    dry_run: bool,
    meanwhile: Chores = (),
) -> tuple[Source, Catalog]:
    paths = editor.paths
    name, edit = _edit(editor.read(), request, location)
    config = editor.after(edit)
    source = config.sources[name]
    try:
        if isinstance(source, GitSource) and source.pin and request.plugins:
            linked = linked_pins_for(paths, source, config.timeout, dry_run=dry_run)
            source = replace(source, linked_pins=linked)
        commit = fetch_one(paths, source, config.timeout, dry_run=dry_run, meanwhile=meanwhile)
    except SyncdError as error:
        raise (if_no_git_host(source.address, error) if isinstance(source, GitSource) else error) from None
    return source, _catalog(paths, source, commit)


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


def _edit(config: Config, request: SubscribeRequest, location: Location) -> tuple[str, Edit]:
    """The source's name and the edit. Subscribing again to a place adds to its source, and makes no rival."""
    given = {
        "ref": request.ref,
        "path": request.path,
        "scope": request.scope,
        "trust": request.trust,
        "push": request.push,
    }
    values: dict[str, object] = location.keys | {key: value for key, value in given.items() if value}
    known = _subscribed(config, request, location, normal("", str(values.get("path", "")).strip("/")))
    if "ref" in values:  # Asking for a ref is asking to follow it.
        values["pin"] = values["linked_pins"] = None
    before = known.selection if known and not request.only else None
    if request.only:
        values |= dict.fromkeys(("include", "exclude", "plugins"))
    if request.verbatim is not None:
        values["verbatim"] = request.verbatim or None
    lists = {
        "include": (before.include if before else (), request.include),
        "exclude": (before.exclude if before else (), request.exclude),
        "plugins": (before.plugins if before else (), request.plugins),
        "with": (known.selection.parts if known else (), request.parts),
        "agents": (sorted(known.agents or ()) if known else (), request.agents),
    }
    values |= {key: list(dict.fromkeys([*old, *new])) for key, (old, new) in lists.items() if new}
    if before and not set(before.exclude).isdisjoint(request.include):  # Asking for it takes that back.
        excluded = dict.fromkeys([*before.exclude, *request.exclude])
        values["exclude"] = [word for word in excluded if word not in request.include] or None
    if before and _takes_all(before):
        # It takes every skill already, and asking for one must not remove the rest.
        values |= {"include": None, "plugins": None}
    elif location.keys and _is_bare(request):
        values |= {"include": None, "plugins": None}  # An address asks for the whole repository.
    if known:
        return known.name, set_source(known.table, values)
    name = request.name or location.free_name(config.sources)
    return name, set_source(name, values)


def _subscribed(
    config: Config, request: SubscribeRequest, location: Location, path: str | None
) -> Source | None:
    if not location.keys:  # It was given by its name.
        return config.sources[location.names[0]]
    named = config.sources.get(request.name)
    if named and (not is_same_repository(named.repository, location.repository) or named.scope == "managed"):
        message = f"There is already a source called {named.name}, for {named.repository}."
        raise UsageError("name-taken", message, "Choose another --name.")
    if request.name:
        return named
    for source in config.sources.values():
        is_same = is_same_repository(source.repository, location.repository) and source.selection.path == path
        if is_same and source.scope != "managed":
            return source
    return None
