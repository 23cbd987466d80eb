"""Edits that travel by themselves, to a source with `push = true`."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from syncd.actions.publish.commit import BehindError, push_draft, with_identity
from syncd.actions.publish.draft import Draft, subject_of_edit
from syncd.actions.publish.sharing import left_out_notes
from syncd.actions.settle import copies_of
from syncd.config.load import load_config
from syncd.config.model import GitSource
from syncd.config.paths import Paths
from syncd.content.limits import InvalidSkillError
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.plan import PassOptions, Plan, make_plan
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, home_site
from syncd.sources.fetch import fetch_sources
from syncd.store.history import Change
from syncd.sync import SyncOptions, sync_home
from syncd.util import activity, cache
from syncd.util.problems import Problem, SyncdError, problem_of, skill_problem
from syncd.util.text import some

_ROUNDS = 4  # Of pushing and merging, while another machine keeps getting there first.


class EditedSkill(Struct, frozen=True):
    """A skill with changes to files that its repository has."""

    candidate: Candidate
    source: GitSource
    version: frozenset[str]  # Stands for what each of those files holds.


class _Outcome(Struct, frozen=True):
    """How the latest try at pushing a skill went."""

    version: frozenset[str] = frozenset()
    problems: list[Problem] = []
    new_files: list[str] = []  # Named by a pushed edit, and not sent with it.


def edits_of(plan: Plan) -> Iterator[EditedSkill]:
    for candidate in plan.store.candidates:
        source, stored = candidate.source, candidate.folder
        if not (isinstance(source, GitSource) and source.push and stored and candidate.is_live):
            continue
        changed = [
            cache.digest(path, folder.files[path])
            for folder in (stored, *copies_of(plan, candidate))
            for path in folder.edits
            if folder.receipt and path in folder.receipt.files
        ]
        if changed:
            yield EditedSkill(candidate, source, frozenset(changed))


def push_with_sync(paths: Paths, report: Report) -> None:
    """Push every edit now, and add that to the report of the sync that found them."""
    unreachable = {
        problem.source for problem in report.problems if problem.level == "error" and not problem.skill
    }
    wanted = (report.edited & load_config(paths).pushed_sources.keys()) - unreachable
    if wanted and report.dry_run:
        _foresee(home_site(paths, load_config(paths)), wanted, report)
        return
    for _ in range(_ROUNDS if wanted else 0):
        site = home_site(paths, load_config(paths))
        pushed = push_edits(site, lambda edit: edit.source.name in wanted)
        report.changes += pushed.changes
        if pushed.changes or pushed.unfetched:
            after = sync_home(paths, SyncOptions(fetch="all" if pushed.unfetched else "missing"))
            report.changes += after.changes
            earlier = [problem for problem in report.problems if problem.code != "edited"]
            report.problems = list(dict.fromkeys(earlier + after.problems))
        if not pushed.unfetched:
            report.problems += pushed.problems
            return
    if wanted:
        message = "Some edits were not pushed, as their branch kept changing."
        report.problems.append(Problem("busy", message, "Run `syncd sync` again.", "error"))


def _foresee(site: Site, names: set[str], report: Report) -> None:
    """Add to a dry run what these sources would get. It moved no tip, so their commits are asked for anew."""
    sources = [site.config.sources[name] for name in sorted(names)]
    fetched = fetch_sources(site.paths, sources, site.config.timeout, dry_run=True)
    commits = {name: tip.commit for name, tip in fetched.items() if not tip.problem}
    pushed = push_edits(site, lambda edit: edit.source.name in commits, dry_tips=commits)
    report.changes += pushed.changes
    report.problems += [*(tip.problem for tip in fetched.values() if tip.problem), *pushed.problems]


def push_edits(
    site: Site, is_due: Callable[[EditedSkill], bool], *, dry_tips: Mapping[str, str] | None = None
) -> Report:
    """Push the edits that are due. `unfetched` gives the sources that must be fetched and merged first.

    A dry run gives the commits that the sync would have merged by now, by source.
    """
    dry_run = dry_tips is not None
    plan, report = make_plan(site, PassOptions(commits=dry_tips or {})), Report(dry_run=dry_run)
    for edit in filter(is_due, edits_of(plan)):
        name, source = edit.candidate.name, edit.source
        if _obstacle(edit):
            continue
        new_files = _outcome(site, name).new_files
        try:
            subject = replace(subject_of_edit(plan, edit.candidate), is_automatic=True, dry_run=dry_run)
            activity.note(f"Pushing to {source.name}")
            draft = with_identity(subject, partial(push_draft, subject))
        except BehindError:
            report.unfetched.add(source.name)
            continue
        except InvalidSkillError as error:
            problems = [Problem("invalid", f"It is invalid: {error}.", "Correct it.", "error")]
        except (SyncdError, OSError) as error:
            problems = [problem_of(error, "read it")]
        else:
            problems = _withheld(edit, draft)
            new_files = sorted({*new_files, *draft.unsent})
            report.changes += [Change("push", name, source.name, draft.commit)] if draft.changes else []
        problems = [_about(edit, problem) for problem in problems]
        report.problems += [*problems, *_new_files(edit.candidate, new_files)]
        if not dry_run:
            cache.save(_outcome_path(site, name), _Outcome(edit.version, problems, new_files), lasting=True)
    return report


def not_sent(plan: Plan) -> Iterator[Problem]:
    """What the person's other machines lack, and why."""
    for edit in edits_of(plan):
        outcome = _outcome(plan.site, edit.candidate.name)
        if obstacle := _obstacle(edit):
            yield _about(edit, obstacle)
        elif outcome.problems and edit.version <= outcome.version:
            yield from outcome.problems
        else:
            remedy = "The daemon pushes it once it has stopped changing, and `syncd sync` does at once."
            yield _about(edit, Problem("not-pushed", "It has not been tried yet.", remedy, "note"))
    candidates = plan.store.candidates
    for candidate in candidates:
        yield from _new_files(candidate, _outcome(plan.site, candidate.name).new_files)
    if own := [skill.name for skill in candidates if skill.source is None and skill.is_skill]:
        remedy = f"`syncd publish NAME --to {next(iter(plan.site.config.pushed_sources))}` sends one."
        yield Problem("only-here", f"On this machine only: {some(own, 20)}.", remedy, "note")


def _obstacle(edit: EditedSkill) -> Problem | None:
    """What the person has to settle before an edit can travel."""
    candidate = edit.candidate
    if edit.source.pin:
        return Problem("not-pushed", "The source is pinned.", f"Run `syncd unpin {edit.source.name}`.")
    if candidate.state not in ("current", "edited") or not candidate.offer or candidate.offer.is_command:
        state = (
            f"Its state is `{candidate.state}`." if candidate.state != "edited" else "It is no skill there."
        )
        return Problem("not-pushed", state, f"See `syncd why {shlex.quote(candidate.name)}`.")
    return None


def _withheld(edit: EditedSkill, draft: Draft) -> list[Problem]:
    """The private changes to files that the repository has. New files are not expected to travel."""
    known = draft.offer.files if draft.offer else {}
    left_out = {path: reason for path, reason in draft.left_out.items() if path in known}
    command = f"syncd publish {shlex.quote(edit.candidate.name)} --add PATH"
    return [replace(note, level="warning") for note in left_out_notes(left_out, command)]


def _new_files(candidate: Candidate, named: list[str]) -> Iterator[Problem]:
    folder, name = candidate.folder, candidate.name
    if named and folder and (paths := [path for path in folder.carried if path in named]):
        options = shlex.join(f"--add={path}" for path in paths)
        message = f"<skill> names new files that are on this machine only: {some(paths)}."
        yield skill_problem(
            "only-here", message, f"`syncd publish <skill> {options}` sends them.", "warning", name
        )


def _about(edit: EditedSkill, problem: Problem) -> Problem:
    name, source = edit.candidate.name, edit.source.name
    extent = "not all" if problem.code == "left-out" else "not"
    message = f"Your edit of {name} is {extent} pushed to {source}. {problem.message}"
    return replace(problem, message=message, skill=name, source=source)


def _outcome(site: Site, name: str) -> _Outcome:
    return cache.load(_outcome_path(site, name), _Outcome, lasting=True) or _Outcome()


def _outcome_path(site: Site, name: str) -> str:
    return f"{site.paths.state}/health/pushed-{cache.digest(name)}"
