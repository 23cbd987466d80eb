"""Acting on the current project's skills or the home's, whichever a command is about."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from syncd.config.places import Places
from syncd.projects.project import current_project, project_at, sites_here
from syncd.projects.sync import project_pass
from syncd.reconcile.passes import NO_ORDERS, Orders, Survey, reconcile, survey
from syncd.reconcile.report import Report
from syncd.reconcile.site import Site, store_lock


@contextmanager
def locked_surveys(places: Places) -> Iterator[list[Survey]]:
    """The current project's survey, if there is one, and then the home's, both under their locks."""
    project = current_project(places)
    with ExitStack() as locks:
        for work in [*([project.work] if project else []), places.work]:
            locks.enter_context(store_lock(work))
        yield [survey(site) for site in sites_here(places)]


def run_pass(site: Site, orders: Orders = NO_ORDERS) -> Report:
    project = project_at(site.places, site.project) if site.project else None
    return project_pass(project, site, orders) if project else reconcile(site, orders)
