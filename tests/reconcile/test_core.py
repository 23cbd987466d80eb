"""Pairing, ranking, holds and planning, called directly on made-up findings."""

import random

import pytest
from msgspec.structs import replace

from syncd.config.address import parse_address
from syncd.config.model import SCOPES, Config, GitSource
from syncd.config.paths import find_paths
from syncd.content.files import REGULAR, File
from syncd.content.offers import Catalog, Offer
from syncd.content.power import HUMAN_ONLY_AGENTS, MODEL_START, Power, PowerKind
from syncd.reconcile import holds
from syncd.reconcile.observe import AgentFolder, Found
from syncd.reconcile.pair import pair
from syncd.reconcile.plan import NO_OPTIONS, plan_from
from syncd.reconcile.site import home_site
from syncd.reconcile.steps import Install, Move, Park, Remove, Replace
from syncd.store.consent import Accepted, files_id
from syncd.store.folder import Folder
from syncd.store.ledger import Ledger, SourceRecord
from syncd.store.receipt import Receipt
from syncd.store.scan import Contents, Scanner

HOOK, SHELL = Power(PowerKind.HOOKS, "lint"), Power(PowerKind.SHELL, "date")


def source(name, scope="team", repository=None, **fields):
    address = parse_address(f"https://git.example/{repository or name}/skills")
    return GitSource(name=name, scope=scope, address=address, table=name, **fields)


def site_of(*sources, **fields):
    paths = find_paths()
    ordered = sorted(sources, key=lambda source: SCOPES.index(source.scope))
    return home_site(paths, Config(paths.config, False, {item.name: item for item in ordered}, **fields))


def offer(name, path=None, version="1", **fields):
    return Offer(name, path or name, files={"SKILL.md": File(REGULAR, version)}, **fields)


def installed(site, source, offer):
    receipt = Receipt(
        name=offer.name, source=source.name, repository=source.repository, path=offer.path, files=offer.files
    )
    path = f"{site.store.live}/{offer.name}"
    return Folder(path, offer.name, receipt, Contents(offer.files), source=source.name)


def own(site, name):
    return Folder(f"{site.store.live}/{name}", name)


def found_of(site, offers, folders=(), links=None, ledger=None):
    catalogs = {name: Catalog("c", its, {}, [], {}) for name, its in offers.items()}
    claude = AgentFolder(site.agents[0].real_path, site.agents, site.store, links or {}, [], {})
    ledger = ledger or Ledger()
    return Found(ledger, ledger, catalogs, list(folders), [claude], [])


def plan_of(site, *arguments, **options):
    return plan_from(site, found_of(site, *arguments, **options), NO_OPTIONS, Scanner())


RANKED = ["managed", "own", "preferred", "personal-1", "personal-2", "team-1", "team-2"]


@pytest.mark.parametrize("present", [RANKED[start:] for start in range(len(RANKED))], ids=RANKED)
def test_the_rivals_for_a_name_stand_in_the_documented_order(present):
    scopes = {
        name: "team" if name == "preferred" else name.split("-")[0] for name in present if name != "own"
    }
    listed = sorted(scopes, key=lambda name: name == "preferred")
    site = site_of(*(source(name, scopes[name]) for name in listed), prefer={"ui": "preferred"})
    folders = [own(site, "ui")] if "own" in present else []
    candidates = plan_of(site, {name: [offer("ui")] for name in reversed(listed)}, folders).store.candidates
    assert [candidate.source.name if candidate.source else "own" for candidate in candidates] == present
    assert [candidate.state == "shadowed" for candidate in candidates] == [
        name != present[0] for name in present
    ]


@pytest.mark.parametrize(
    ("name", "repository", "offered", "is_followed"),
    [
        ("team", "team", offer("ui", "web/ui", "2"), True),
        ("team", "team", offer("renamed", "web/ui"), True),
        ("team", "team", offer("ui", "moved/ui"), True),
        ("team", "team", offer("renamed", "moved/ui"), False),
        ("heir", "team", offer("renamed", "web/ui"), True),
        ("other", "other", offer("ui", "web/ui"), False),
    ],
)
def test_a_folder_follows_its_skill(name, repository, offered, is_followed):
    site = site_of(source(name, repository=repository))
    folder = installed(site, source("team"), offer("ui", "web/ui"))
    candidates = pair(site, found_of(site, {name: [offered]}, [folder]), holds.Given()).candidates
    assert [candidate.folder for candidate in candidates if candidate.offer] == [
        folder if is_followed else None
    ]


@pytest.mark.parametrize(
    ("powers", "accepted", "gained"),
    [
        ([], [], []),
        ([HOOK], [], [HOOK]),
        ([HOOK], [Accepted(frozenset([HOOK, SHELL]))], []),
        ([HOOK], [Accepted(frozenset([HOOK])), Accepted()], []),
        ([HOOK, SHELL], [Accepted(frozenset([HOOK])), Accepted(frozenset([SHELL]))], [HOOK]),
        ([HOOK], [Accepted(files=files_id(offer("ui").files))], []),
        ([], [Accepted(human_only=HUMAN_ONLY_AGENTS)], [MODEL_START]),
    ],
)
def test_what_an_offer_gains(powers, accepted, gained):
    team = source("team")
    site = site_of(team)
    found = found_of(site, {"team": [offer("ui", powers=frozenset(powers))]})
    found = replace(found, consent={team.repository: {"ui": tuple(accepted)}})
    assert pair(site, found, holds.Given()).candidates[0].gained == gained


@pytest.mark.parametrize(
    ("dropped", "left", "fields", "is_held"),
    [
        (1, 0, {}, True),
        (4, 1, {}, False),
        (5, 4, {}, True),
        (5, 5, {}, False),
        (5, 0, {"scope": "managed"}, False),
        (5, 0, {"pin": "v1"}, False),
    ],
)
def test_which_removals_wait(dropped, left, fields, is_held):
    team = source("team", **fields)
    site = site_of(team)
    folders = [installed(site, team, offer(f"s{number}")) for number in range(dropped)]
    held = holds.held_removals(site, team, Catalog("c", [], {}, [], {}), SourceRecord(), folders, left)
    assert len(held) == (dropped if is_held else 0)


def random_scene(chance):
    names = list("abcde")
    sources = [source(f"s{number}", chance.choice(SCOPES)) for number in range(3)]
    sources = [
        replace(item, agents=chance.choice([None, None, frozenset(["claude-code"])])) for item in sources
    ]
    prefer = {name: chance.choice(sources).name for name in chance.sample(names, 2)}
    site = site_of(*sources, prefer=prefer, disabled=frozenset(chance.sample(names, 1)))
    offers = {
        item.name: [offer(name, version=chance.choice("12")) for name in chance.sample(names, 3)]
        for item in sources
    }
    owners = {name: chance.choice([None, *sources, source("gone")]) for name in chance.sample(names, 4)}
    return (
        site,
        offers,
        [installed(site, owner, offer(name)) if owner else own(site, name) for name, owner in owners.items()],
    )


def carried_out(site, folders, steps):
    by_path = {folder.path: folder for folder in folders}
    for step in steps:
        if not isinstance(step, Install):
            del by_path[step.folder.path]
    for number, step in enumerate(steps):
        path = (
            f"{site.store.parked}/{number}/{step.folder.name}" if isinstance(step, Park) else step.change.path
        )
        if isinstance(step, Install | Replace):
            receipt = step.version.receipt
            assert path not in by_path
            by_path[path] = Folder(
                path, receipt.name, receipt, Contents(receipt.files), source=receipt.source
            )
        elif isinstance(step, Move | Park):
            assert path not in by_path
            by_path[path] = replace(step.folder, path=path)
    return by_path.values()


def test_any_plan_spares_the_persons_folders_gives_each_name_once_and_leaves_nothing_to_do():
    for seed in range(200):
        site, offers, folders = random_scene(random.Random(seed))
        plan = plan_of(site, offers, folders)
        steps, live = plan.store.steps, [item for item in plan.store.candidates if item.is_live]
        assert all(step.folder.receipt for step in steps if isinstance(step, Replace | Remove)), seed
        assert len({candidate.name for candidate in live}) == len(live), seed
        links = {step.change.skill: step.target for step in plan.agent_folders[0].steps}
        assert links.keys() == {item.name for item in live if item.state != "disabled"}, seed
        again = plan_of(site, offers, carried_out(site, folders, steps), links=links, ledger=plan.ledger)
        assert (again.store.steps, again.pending) == ([], []), seed
