"""Planning a pass over a site: observe, pair, rank, plan. It writes only to caches."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from syncd.reconcile import bundles, findings
from syncd.reconcile.candidate import Candidate
from syncd.reconcile.holds import Given
from syncd.reconcile.observe import Found, observe
from syncd.reconcile.pair import pair
from syncd.reconcile.plan_agents import AgentFolderPlan, AgentPlanner
from syncd.reconcile.plan_store import StorePlan, plan_store
from syncd.reconcile.rank import rank
from syncd.reconcile.remember import new_consent, next_ledger
from syncd.reconcile.site import Site
from syncd.reconcile.transfers import MoveIn, Transfer
from syncd.store.clashes import Resolution
from syncd.store.consent import Consent
from syncd.store.folder import Folder
from syncd.store.history import Change
from syncd.store.ledger import Ledger
from syncd.store.scan import Scanner
from syncd.util.cache import digest
from syncd.util.problems import Problem


class PassOptions(Struct, frozen=True):
    """What a command or the daemon asks of one pass, beyond the config."""

    commits: Mapping[str, str] = {}  # By source: plan for these instead of the fetched tips.
    reset: frozenset[str] = frozenset()  # Skills whose edits go to the trash.
    resolutions: Mapping[str, Resolution] = {}  # By the path of a folder with a conflict.
    leave: frozenset[str] = frozenset()  # Live paths not to repair.
    given: Given = Given()
    transfers: Sequence[Transfer] = ()
    in_bundles: frozenset[str] | None = None  # For a dry run: in place of what the disk says of them.
    skills: list[Candidate] | None = None  # Likewise, for another kind's dry run.
    # With `adopt = true`, this chooses more transfers, from the store as the sources' changes leave it.
    adopt: "Callable[[Plan], tuple[list[MoveIn], list[Problem]]] | None" = None


NO_OPTIONS = PassOptions()


class Plan(Struct, frozen=True):
    """Everything that a pass knows before it writes. Commands that only look stop here."""

    site: Site
    found: Found
    store: StorePlan
    agent_folders: list[AgentFolderPlan]
    ledger: Ledger  # As it will be.
    consent: dict[str, Consent]  # What is to be added, by repository.
    problems: list[Problem]
    welcome: frozenset[str] = frozenset()  # The sources that are new.

    @property
    def is_of_skills(self) -> bool:
        return self.site.is_of_skills

    @property
    def for_others(self) -> PassOptions:
        """The options with which to plan the other kinds, after this plan of the skills."""
        return PassOptions(given=Given(welcome=self.welcome))

    @property
    def live(self) -> int:
        """How many skills are live."""
        if not self.is_of_skills:
            return 0
        skills = (each for each in self.store.candidates if each.is_live and each.is_skill)
        return sum(skill.state != "disabled" for skill in skills)

    @property
    def pending(self) -> list[Change]:
        """The changes that applying it would report."""
        steps = [*self.store.steps, *(step for plan in self.agent_folders for step in plan.steps)]
        return [step.change for step in steps if step.is_reported]

    def notes(self) -> Iterator[Problem]:
        """Say what is worth saying once, with the changes that it belongs to."""
        yield from findings.one_time_notes(self.site, self.found, self.store, self.agent_folders)
        if self.site.kind.bundling:
            yield from self.bundle_notes({change.skill for change in self.pending})

    def bundle_notes(self, names: Collection[str]) -> Iterator[Problem]:
        """Say what agents lack of these bundles."""
        for bundle in self.store.candidates:
            if self.site.kind.bundling and bundle.is_live and (name := bundle.name) in names:
                layouts = {
                    plan.agent.id: plan.layouts[name] for plan in self.agent_folders if name in plan.layouts
                }
                yield from bundles.notes(self.site, bundle, layouts)


def make_plan(site: Site, options: PassOptions = NO_OPTIONS, scanner: Scanner | None = None) -> Plan:
    """Read a site from the disk, and plan its pass."""
    scanner = scanner or scanner_for(site)
    return plan_from(site, observe(site, scanner, options.commits), options, scanner)


def plan_from(site: Site, found: Found, options: PassOptions, scanner: Scanner) -> Plan:
    """Plan from `found`, which a dry run may have changed to what an earlier step would leave."""
    if options.resolutions:
        found = _with_resolutions(found, options.resolutions)
    pairing = pair(site, found, options.given)
    store = plan_store(site, rank(site, pairing.candidates), pairing, options.reset)
    links = None
    if site.skills and site.kind.bundling and store.versions:
        skills = options.skills
        if skills is None:
            skills = make_plan(
                site.skills, PassOptions(options.commits, given=options.given)
            ).store.candidates
        links = bundles.SkillLinks(site, store, skills)
    if site.kind.generate:
        from syncd.reconcile.plan_files import plan_file_folders  # Few homes have subagents.

        agent_folders = plan_file_folders(site, found.agent_folders, store, options.reset)
    else:
        planner = AgentPlanner(site, store, scanner, options.reset, links, options.in_bundles)
        agent_folders = planner.plan(found.agent_folders)
    # Offline, a source that was never fetched is no failure.
    problems = [
        replace(problem, level="warning") if problem.code == "not-fetched" else problem
        for problem in found.problems
    ]
    problems += findings.lasting_problems(site, found, store, agent_folders)
    ledger = next_ledger(site, found, store.candidates)
    consent = new_consent(site, found, store.candidates)
    return Plan(site, found, store, agent_folders, ledger, consent, problems, pairing.welcome)


def _with_resolutions(found: Found, resolutions: Mapping[str, Resolution]) -> Found:
    def settled(folders: list[Folder]) -> list[Folder]:
        return [replace(folder, resolution=resolutions.get(folder.path)) for folder in folders]

    agent_folders = [
        replace(
            each,
            copies=settled(each.copies),
            files=[replace(file, resolution=resolutions.get(file.path)) for file in each.files],
        )
        for each in found.agent_folders
    ]
    return replace(found, folders=settled(found.folders), agent_folders=agent_folders)


def scanner_for(site: Site) -> Scanner:
    return Scanner(f"{site.paths.cache}/scans/{digest(site.store.live)}")
