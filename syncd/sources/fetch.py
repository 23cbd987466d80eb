"""Bringing mirrors up to date. Each repository is on its own: one that fails or stalls stops no other."""

import resource
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from syncd.config.address import require_allowed
from syncd.config.model import GitSource, Source
from syncd.config.paths import Paths
from syncd.git import blobs
from syncd.git.branch import newest_or_empty
from syncd.git.errors import (
    GitError,
    OtherFormatError,
    SilenceError,
    SingleFilesRefusedError,
    Symptom,
    WebPageError,
)
from syncd.git.mirror import FULL_COMMIT, Mirror
from syncd.git.remote import Remote
from syncd.git.runner import Chores
from syncd.sources.health import record_check
from syncd.util import activity
from syncd.util.problems import Problem, SyncdError, problem_of
from syncd.util.text import some

T = TypeVar("T")
_MOST_AT_ONCE = 32
_ADDRESS_SPACE_EACH = 300 << 20  # A fetch has two threads, and glibc sets aside up to 136 MB for one.


class Fetched(Struct, frozen=True):
    commit: str = ""
    problem: Problem | None = None
    is_web_page: bool = False  # That is what answered in git's place.


def fetch_sources(
    paths: Paths,
    sources: Iterable[Source],
    timeout: float,
    *,
    dry_run: bool = False,
    meanwhile: Chores = (),
) -> dict[str, Fetched]:
    """Fetch the git sources among these. A dry run moves no tip, so no later pass acts on what it found."""
    groups: dict[str, list[GitSource]] = {}
    for source in sources:
        if isinstance(source, GitSource):
            groups.setdefault(source.repository, []).append(source)

    activity.note(f"Checking {some(group[0].name for group in groups.values())}")
    fetch = partial(_fetch_repository, paths, timeout=timeout, dry_run=dry_run, meanwhile=meanwhile)
    if len(groups) < 2 or most_at_once() < 2:
        results = list(map(fetch, groups.values()))
    else:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(most_at_once())  # No `with`: Ctrl-C must not wait for a slow host.
        results = list(pool.map(fetch, groups.values()))
        pool.shutdown()
    return {name: fetched for result in results for name, fetched in result.items()}


def most_at_once() -> int:
    """How many repositories may be fetched side by side, given `ulimit -v`."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return _MOST_AT_ONCE
    return max(1, min(_MOST_AT_ONCE, limit // _ADDRESS_SPACE_EACH - 1))


def fetch_one(
    paths: Paths,
    source: Source,
    timeout: float,
    *,
    dry_run: bool = False,
    meanwhile: Chores = (),
) -> str:
    """Fetch a source and return its commit, or raise. A local folder's commit is empty."""
    if not isinstance(source, GitSource):
        return ""
    fetched = fetch_sources(paths, [source], timeout, dry_run=dry_run, meanwhile=meanwhile)[source.name]
    if problem := fetched.problem:
        error_type = WebPageError if fetched.is_web_page else SyncdError
        raise error_type(problem.code, problem.message, problem.remedy)
    return fetched.commit


def linked_pins_for(
    paths: Paths, source: GitSource, timeout: float, *, dry_run: bool = False
) -> dict[str, str]:
    """A pinned source's `linked_pins`, with the newest commit for each entry that has none yet. Or raise."""
    from syncd.sources import catalog

    mirror = Mirror(paths.cache, source.repository)
    if not source.selection.plugins or catalog.outline(mirror, source, source.pin):
        return source.linked_pins
    try:
        fetch_one(paths, source, timeout, dry_run=dry_run)
    except SyncdError as error:
        if error.problem.code != "unpinned":
            raise
        following = replace(source, ref=source.pin, pin="")
        commit = fetch_one(paths, following, timeout, dry_run=dry_run)
        return catalog.catalog_of(following, paths.cache, paths.store, commit).followed | source.linked_pins
    return source.linked_pins


def with_remote(
    cache_folder: str, source: GitSource, timeout: float, work: Callable[[Remote], T], *, rebuild: bool = True
) -> T:
    """Do some work on a source's remote.

    With `rebuild`, a mirror that proves damaged is replaced by a new one, once the work has succeeded there.
    """
    require_allowed(source.address, source.allowed)
    url, mirror = source.address.url, Mirror(cache_folder, source.repository)

    def work_in(target: Mirror) -> T:
        try:
            return work(Remote(target, url, timeout))
        except SingleFilesRefusedError:
            return work(Remote(target, url, timeout, afresh=True))

    def work_in_replacement(*, sha256: bool) -> T:
        with mirror.replacement(sha256=sha256) as fresh:
            return work_in(fresh)

    with mirror.lock(timeout):
        if not rebuild:
            return work(Remote(mirror, url, timeout))
        sha256 = blobs.is_sha256(mirror.path)
        try:
            try:
                mirror.check_if_doubted()
                return work_in(mirror)
            except GitError as error:
                if not (error.is_unexplained and mirror.is_damaged()):
                    raise
            return work_in_replacement(sha256=sha256)
        except OtherFormatError:
            return work_in_replacement(sha256=not sha256)


def source_problem(source: Source, problem: Problem) -> Problem:
    return replace(problem, message=f"Source {source.name}: {problem.message}", source=source.name)


def _fetch_repository(
    paths: Paths, group: list[GitSource], timeout: float, dry_run: bool, meanwhile: Chores
) -> dict[str, Fetched]:
    """Fetch the sources of one repository in turn, and record how each check went."""
    commits: dict[str, str] = {}  # By revision: two spellings of a repository share one request.
    results = {}
    for source in group:
        update = partial(_update, source=source, commits=commits, dry_run=dry_run, meanwhile=meanwhile)
        retry_at = 0.0
        try:
            fetched = Fetched(with_remote(paths.cache, source, timeout, update))
        except SilenceError:
            fetched = Fetched(problem=source_problem(source, SilenceError(timeout, paths.config).problem))
        except (SyncdError, OSError) as error:
            fetched = Fetched(problem=source_problem(source, problem_of(error, "write to the cache")))
            if isinstance(error, GitError):
                fetched = replace(fetched, is_web_page=Symptom.WEB_PAGE in error.symptoms)
                retry_at = error.retry_at
        if not dry_run:
            record_check(paths.state, source, fetched.problem, retry_at)
        results[source.name] = fetched
    return results


def _update(
    remote: Remote, source: GitSource, commits: dict[str, str], dry_run: bool, meanwhile: Chores
) -> str:
    """Fetch a source's commit and catalogue it. The catalog's code is imported late, so git starts first."""
    mirror, revision, chosen = remote.mirror, source.revision, source.selection
    remote.meanwhile = meanwhile
    remote.wants_most_files = not (chosen.path or chosen.plugins or chosen.include or chosen.only)
    if FULL_COMMIT.fullmatch(revision):
        from syncd.sources.catalog import uncatalogued

        watching = remote if chosen.plugins and not (source.pin or dry_run) else None
        if not next(uncatalogued(mirror, source, revision, watching), None):
            return revision
    started = time.time()
    is_first = revision not in commits
    commit = commits.pop(revision, None)  # Popped, so that a retry asks anew.
    commit = commit or (newest_or_empty(remote, revision) if source.push else remote.newest(revision))
    from syncd.sources.catalog import build_missing

    build_missing(remote, source, commit, follows_links=not dry_run)
    if not dry_run:
        mirror.move_tip(revision, commit)
        if is_first:
            mirror.mark_checked(revision, started)
    commits[revision] = commit
    return commit
