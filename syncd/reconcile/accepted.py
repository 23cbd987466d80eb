"""Reading what the person has accepted, for this site and elsewhere on the machine."""

from collections.abc import Iterator
from contextlib import suppress

from syncd.git.checkout import find_checkout
from syncd.reconcile import moves
from syncd.reconcile.site import Site
from syncd.store.consent import Consent, read_consent, unknown_project_names
from syncd.store.ledger import Ledger, SourceRecord, read_ledger
from syncd.util.files import entries
from syncd.util.problems import SyncdError


def consent_for(site: Site, ledger: Ledger) -> tuple[dict[str, Consent], dict[str, Consent]]:
    """What is accepted, by repository, and the part of that which has yet to be saved."""
    repositories = {source.repository for source in site.config.git_sources.values()}
    repositories.update(record.repository for record in ledger.sources.values() if record.commit)
    stored = {repository: read_consent(site.paths, repository) for repository in repositories}
    consent = {repository: skills for repository, skills in stored.items() if skills is not None}
    unsaved: dict[str, Consent] = {}
    for record in ledger.sources.values():
        for path, versions in record.old_consent.items():
            skills = consent.setdefault(record.repository, {})
            if missing := [version for version in versions if version not in skills.get(path, ())]:
                skills[path] = (*missing, *skills.get(path, ()))
                unsaved.setdefault(record.repository, {})[path] = skills[path]
        if moved := moves.moved_consent(record, consent.get(record.repository, {})):
            consent[record.repository] |= moved
            unsaved.setdefault(record.repository, {}).update(moved)
    return consent, unsaved


def elsewhere_if_new(site: Site, ledger: Ledger) -> list[SourceRecord] | None:
    """In a project's first sync, the sources of the home and of its other projects. Else None.

    A project that has sources in another of its checkouts is not new.
    """
    if not site.project or site.unattended or ledger.sources:
        return None
    if len(unknown_project_names(site.paths, site.known_as)) < len(site.known_as):
        return None
    if any(list(_in_git_folder(site, name)) for name in site.known_as if name.startswith("/")):
        return None
    home = read_ledger(site.paths, site.paths.work)
    records = list(home.sources.values())
    for root in home.projects:
        with suppress(OSError, SyncdError):  # Another project's trouble must not stop this one.
            if checkout := find_checkout(root):
                its_own = list(_in_git_folder(site, checkout.common_dir))
                its_own += read_ledger(site.paths, f"{root}/.agents/.syncd").sources.values()
                if its_own and not checkout.names().isdisjoint(site.known_as):
                    return None
                records += its_own
    return records


def _in_git_folder(site: Site, folder: str) -> Iterator[SourceRecord]:
    """The sources of all of a repository's worktrees."""
    for git_dir in (folder, *(entry.path for entry in entries(f"{folder}/worktrees"))):
        with suppress(OSError, SyncdError):
            yield from read_ledger(site.paths, f"{git_dir}/syncd").sources.values()
