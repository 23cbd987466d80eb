"""Whether skills are being kept current, and what stands in the way."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from syncd.agents.table import CLAUDE
from syncd.config.address import Address
from syncd.config.load import load_config
from syncd.config.model import FolderSource, GitSource, Source
from syncd.config.paths import Paths
from syncd.diagnostics.inventory import problems_of, skills_in_place
from syncd.projects.project import committed_against_policy, current_project
from syncd.reconcile.plan import Plan
from syncd.reconcile.site import Site
from syncd.service.presence import DaemonState, neglected_sources, running_daemon, stalls
from syncd.sources.health import health_of, sources_waiting, waiting_since
from syncd.store import history
from syncd.store.folder import read_folder
from syncd.store.layout import Store
from syncd.store.ledger import read_ledger
from syncd.store.scan import Scanner
from syncd.util.problems import Problem, UsageError
from syncd.util.text import count, some
from syncd.workspace import of_skills, plans_here


class SourceStatus(Struct, frozen=True):
    """How one source is doing. Times are in seconds since the epoch."""

    name: str
    repository: str
    scope: str
    ref: str | None
    pinned: bool
    commit: str | None
    skills: int
    last_check: float | None
    last_success: float | None
    next_check: float | None
    last_error: str | None
    manual: bool
    is_folder: bool
    project: str | None
    behind: bool  # An update is not live, or its last check failed and there may be one.
    behind_seconds: int


class Week(Struct, frozen=True):
    """What upstream changed in the last seven days."""

    updates: int
    skills: int
    added: int  # Lines.
    removed: int


class Status(Struct, frozen=True):
    daemon: DaemonState | None
    sources: list[SourceStatus]
    skills: int
    agents: list[str]
    problems: list[Problem]
    this_week: Week | None = None
    is_config_broken: bool = False


def current_status(paths: Paths) -> Status:
    """Gather the state of the daemon, the sources and what waits, without the network."""
    daemon = running_daemon(paths)
    problems = stalls(daemon) + daemon.problems if daemon else []
    try:
        plans = plans_here(paths)
    except UsageError as error:
        return _without_config(paths, daemon, [error.problem, *problems])
    home, *projects = of_skills(plans)
    if daemon:
        problems += neglected_sources(daemon, paths, home.site.config)
    for plan in plans:
        problems += problems_of(plan)
    if home.site.config.pushed_sources:
        from syncd.actions.publish.automatic import not_sent

        unsent = list(not_sent(home))
        explained = {problem.skill for problem in unsent}
        problems = [each for each in problems if each.code != "edited" or each.skill not in explained]
        problems += unsent
    sources = []
    for plan in (home, *projects):
        site = plan.site
        own = [other for other in plans if other.site.project == site.project]
        sources += _of_store(paths, site.store, site.project, site.config.sources, own, daemon)
    for plan in projects:
        problems += [*_overridden(home.site), *_suggest_committing(plan.site)]
        problems += committed_against_policy(plan.site)
    problems += _suggest_adopting(home)
    skills = skills_in_place(plans)
    agents = [agent.row.name for agent in home.site.agents if not agent.excluded]
    return Status(daemon, sources, skills, agents, list(dict.fromkeys(problems)), _this_week(paths))


def _without_config(paths: Paths, daemon: DaemonState | None, problems: list[Problem]) -> Status:
    """Give the status while a config is broken, from the ledgers and any sound managed config."""
    managed: dict[str, Source] = {}
    with suppress(UsageError):
        managed = load_config(paths, {}).sources
    sources = _of_store(paths, Store(paths.store, paths.work), "", managed, [], daemon)
    with suppress(UsageError):
        if project := current_project(paths):
            sources += _of_store(paths, Store(project.store, project.work), project.root, {}, [], daemon)
    skills = sum(source.skills for source in sources)
    return Status(daemon, sources, skills, [], list(dict.fromkeys(problems)), is_config_broken=True)


def _of_store(
    paths: Paths,
    store: Store,
    project: str,
    configured: dict[str, Source],
    plans: list[Plan],
    daemon: DaemonState | None,
) -> list[SourceStatus]:
    """Describe the sources of the home or a project. With no `plans`, go by its ledger and its store."""
    skills = next(iter(of_skills(plans)), None)
    records = (skills.found.ledger if skills else read_ledger(paths, store.work)).sources
    sources = dict(configured)
    if skills is None or skills.site.config.is_blank:
        for name in sorted(records.keys() - sources.keys()):
            record = records[name]
            if record.commit:
                address = Address(record.repository, record.repository)
                sources[name] = GitSource(name=name, scope=record.scope, address=address)
            else:
                sources[name] = FolderSource(name=name, scope=record.scope, root=record.repository)
    if skills:
        live = Counter(each.source.name for each in skills.store.candidates if each.is_live and each.source)
    else:
        live = Counter(read_folder(path, Scanner()).source for path in store.live_paths())
    waiting = {name for plan in plans for name in sources_waiting(plan.problems)}
    waiting.update(
        change.source
        for plan in plans
        for change in plan.pending
        if change.action in ("install", "update", "merge", "remove")
    )
    since = waiting_since(paths.state, store.live)
    rows = []
    for name, source in sources.items():
        health, (ref, pin) = health_of(paths.state, source), source.versioning
        starts = [health.failing_since] if health.error else []
        if name in (waiting if plans else since):
            starts.append(since.get(name) or health.checked or time.time())
        rows.append(
            SourceStatus(
                name=name,
                repository=source.repository,
                scope=source.scope,
                ref=ref or None,
                pinned=bool(pin),
                commit=(records[name].commit or None) if name in records else None,
                skills=live[name],
                last_check=health.checked or None,
                last_success=health.succeeded or None,
                next_check=daemon.next_checks.get(name) if daemon and not project else None,
                last_error=health.error.message if health.error else None,
                manual=isinstance(source, GitSource) and source.interval is None,
                is_folder=isinstance(source, FolderSource),
                project=project or None,
                behind=bool(starts),
                behind_seconds=max(0, round(time.time() - min(starts))) if starts else 0,
            )
        )
    return rows


def _overridden(home: Site) -> Iterator[Problem]:
    """Find the project's skills that Claude Code passes over for a personal or managed one."""
    from syncd.diagnostics.agent_view import AgentView
    from syncd.diagnostics.doctor import hidden_in_project

    for agent in home.agents:
        if agent.id == CLAUDE:
            yield from hidden_in_project(AgentView(home, nested=False), agent)


def _suggest_adopting(home: Plan) -> Iterator[Problem]:
    """Point to the skills that agents hold in their own folders, or that another installer put here."""
    own = [folder for folder in home.found.folders if folder.is_skill and not folder.receipt]
    if not own and not any(agent_folder.others for agent_folder in home.found.agent_folders):
        return
    from syncd.actions.adopt.choices import Obstacles, find_unmanaged
    from syncd.actions.adopt.installer import read_locks

    obstacles, (locks, _) = Obstacles(home, named=False), read_locks(home.site.paths)
    names = {folder.name for folder in own if folder.name in locks and locks[folder.name].address}
    for key, copies in find_unmanaged(home).items():
        if (skills := [copy for copy in copies if copy.folder.is_skill]) and not obstacles.of(key, skills):
            names.add(skills[0].folder.name)
    if names:
        message = f"syncd could look after {count(len(names), 'more skill')}: {some(sorted(names), 3)}."
        remedy = "`syncd adopt --dry-run` shows how, and `syncd adopt` does it."
        yield Problem("adoptable", message, remedy, "note")


def _suggest_committing(site: Site) -> Iterator[Problem]:
    config = site.config
    if config.commit is None and config.git_sources:
        message = "Git does not see this project's skills, so a clone without syncd has none."
        remedy = (
            f"To commit them, put `commit = true` at the top of {os.path.basename(config.path)} and run "
            "`syncd sync`. `commit = false` keeps them hidden."
        )
        yield Problem("not-committed", message, remedy, "note")


def _this_week(paths: Paths) -> Week | None:
    events = history.recent(paths.state, None, since=time.time() - 7 * 86400)
    sizes = [event.size for event in events if event.size]
    names = {event.change.skill for event in events if event.size}
    added, removed = sum(size.added for size in sizes), sum(size.removed for size in sizes)
    return Week(len(sizes), len(names), added, removed) if sizes else None
