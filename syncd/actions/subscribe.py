"""Adding and removing sources."""

from msgspec import Struct

from syncd.actions.configure import Settings, own_source
from syncd.actions.locate import Location, locate
from syncd.base.problems import SyncdError, UsageError, did_you_mean
from syncd.base.text import some
from syncd.config.edit import Edit, remove_source, set_source
from syncd.config.model import Config, Source
from syncd.config.places import Places
from syncd.projects.project import current_project, project_at
from syncd.reconcile.report import Report
from syncd.sources.catalog import catalog_of
from syncd.sources.fetch import fetch_one
from syncd.sources.mirror import Mirror
from syncd.sources.offers import Catalog


class Request(Struct, frozen=True):
    source: str
    name: str = ""
    ref: str = ""
    path: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    scope: str = ""
    trust: bool = False
    project: bool = False


def look_before_subscribing(places: Places, request: Request) -> Catalog:
    settings = settings_for(places, project=request.project)
    return _try_out(settings, request, _locate(settings, request), dry_run=True)[1]


def subscribe(places: Places, request: Request) -> tuple[str, Report]:
    """The source's name, and what changed. The config is written only once the source has proved usable."""
    settings = settings_for(places, project=request.project)
    location = _locate(settings, request)
    source, catalog = _try_out(settings, request, location, dry_run=False)
    _require_skills(source, catalog)
    names: list[tuple[str, bool]] = []

    def decide(config: Config) -> Edit:
        name, edit = _edit(config, request, location)
        names.append((name, name not in config.sources))
        return edit

    report = settings.change(decide)
    name, is_new = names[0]
    failed = any(problem.level == "error" and problem.code == "disk" for problem in report.problems)
    if is_new and failed and not any(change.source == name for change in report.changes):
        settings.change(lambda _: remove_source(name))
        return "", report
    return name, report


def unsubscribe(places: Places, word: str, *, project: bool = False) -> Report:
    settings = settings_for(places, project=project)
    here = current_project(places)
    if here and word not in settings.load().sources and word in here.load().sources:
        settings = Settings(places, here)
    if report := settings.forget_stranded(word):
        return report
    source = own_source(places, settings.load(), word)
    report = settings.change(lambda _: remove_source(source.table))
    still_used = {other.repository for other in settings.load().sources.values()}
    if source.address and not settings.project and source.repository not in still_used:
        mirror = Mirror(places.cache, source.repository)
        with mirror.lock():
            mirror.discard()
    return report


def settings_for(places: Places, *, project: bool) -> Settings:
    if not project:
        return Settings(places)
    if found := project_at(places, "."):
        return Settings(places, found)
    raise UsageError(
        "no-project", "This folder is not in a git repository.", "Run `git init`, or drop --project."
    )


def _locate(settings: Settings, request: Request) -> Location:
    root = settings.project.root if settings.project else ""
    return locate(settings.places, request.source, settings.load().timeout, root)


def _try_out(
    settings: Settings, request: Request, location: Location, *, dry_run: bool
) -> tuple[Source, Catalog]:
    places = settings.places
    name, edit = _edit(settings.load(), request, location)
    config = settings.after(edit)
    source = config.sources[name]
    commit = fetch_one(places, source, config.timeout, dry_run=dry_run)
    return source, catalog_of(source, places.cache, places.store, commit)


def _require_skills(source: Source, catalog: Catalog) -> None:
    for problem in catalog.problems:
        if problem.code == "no-such-skill":
            known = [*catalog.passed_over.values(), *(offer.name for offer in catalog.offers)]
            remedy = did_you_mean(problem.message.split("`")[1], known, "--list shows its skills.")
            raise SyncdError(problem.code, f"{source.repository}: {problem.message}", remedy)
    if all(offer.doubtful for offer in catalog.offers):
        where = (
            f"{source.repository} under {source.selection.path}"
            if source.selection.path
            else source.repository
        )
        remedy = "A skill is a folder with a file named SKILL.md. Check --ref and --path."
        if catalog.passed_over:
            remedy = f"Check --skill and --exclude. It has: {some(catalog.passed_over.values())}."
        details = "".join(f" {problem.message}" for problem in catalog.problems)
        raise SyncdError("no-skills", f"Found no skills to install in {where}.{details}", remedy)


def _edit(config: Config, request: Request, location: Location) -> tuple[str, Edit]:
    """Subscribing again to the same place adds to that source, instead of making a rival."""
    given = {"ref": request.ref, "path": request.path, "scope": request.scope, "trust": request.trust}
    values: dict[str, object] = location.keys | {key: value for key, value in given.items() if value}
    known = _subscribed(config, request, location, str(values.get("path", "")).strip("/"))
    values |= {"pin": None} if "ref" in values else {}  # Asking for a ref is asking to follow it.
    before = known.selection if known else None
    lists = {
        "include": (before.include if before else (), request.include),
        "exclude": (before.exclude if before else (), request.exclude),
        "plugins": (before.plugins if before else (), request.plugins),
        "agents": (sorted(known.agents or ()) if known else (), request.agents),
    }
    values |= {key: list(dict.fromkeys([*old, *new])) for key, (old, new) in lists.items() if new}
    if known and before and not before.include and not before.plugins:
        # It takes every skill already, and asking for one must not remove the rest.
        values |= {"include": None, "plugins": None}
    elif request == Request(request.source, request.name, project=request.project):
        values |= {"include": None, "plugins": None}  # Asking for the whole repository.
    if known:
        return known.name, set_source(known.table, values)
    name = request.name or location.free_name(config.sources)
    return name, set_source(name, values)


def _subscribed(config: Config, request: Request, location: Location, path: str) -> Source | None:
    named = config.sources.get(request.name)
    if named and (named.repository != location.repository or named.scope == "managed"):
        message = f"There is already a source called {named.name}, for {named.repository}."
        raise UsageError("name-taken", message, "Choose another --name.")
    if request.name:
        return named
    same = (one for one in config.sources.values() if one.repository == location.repository)
    return next((one for one in same if one.scope != "managed" and one.selection.path == path), None)
