"""What a home or a project must remember about its sources, and cannot work out again.

A home's ledger lies outside the store. So it outlasts a store that is moved or deleted, and two homes
that share a store do not take each other's sources for ones that were dropped.
"""

import os
import re

from msgspec import Struct
from msgspec.structs import replace

from syncd.agents.detect import AgentChoices
from syncd.config.model import Scope
from syncd.config.paths import Paths
from syncd.content.naming import Moves
from syncd.content.offers import SkillFingerprint
from syncd.content.power import HUMAN_ONLY_AGENTS, Power, PowerKind
from syncd.store.consent import Accepted, Consent
from syncd.store.receipt import Receipt
from syncd.util import jsontext
from syncd.util.files import read_bytes, replace_file
from syncd.util.problems import SyncdError

FORMAT = 2
KINDS_FOLDER = "kinds"  # In a work area, it holds those of the kinds other than skills.


class Hold(Struct, frozen=True, omit_defaults=True):
    """An update that waits for approval."""

    reported: frozenset[Power]  # What the person was last told that it gains.
    live: Receipt | None = None  # The version that stays meanwhile, in case its folder is deleted.


class SourceRecord(Struct, frozen=True, omit_defaults=True):
    """What the ledger remembers of one source."""

    repository: str = ""
    formerly: frozenset[str] = frozenset()  # Its earlier names, which parked skills' receipts still bear.
    scope: Scope = "team"
    agents: frozenset[str] | None = None
    settings: str = ""  # These two stand for the keys that, when changed, explain a removal.
    filters: str = ""
    wishes: str = ""  # Stands for all that the config asks of this source's skills.
    commit: str = ""
    content: str = ""  # Stands for the skills at that commit.
    past: tuple[str, ...] = ()  # Earlier commits with other skills, oldest first.
    followed: dict[str, str] = {}  # The commit of each ref that a marketplace's entry follows,
    past_followed: dict[int, dict[str, str]] = {}  # and the same for those of `past` that had any, by index.
    kept: frozenset[str] = frozenset()  # The commits of skills that stay as they are, as in a conflict.
    needed: frozenset[str] = frozenset()  # The paths of the subagents that its live skills need.
    subagents: dict[str, frozenset[str]] = {}  # Those that each skill needs, live or not, by its path.
    stranded: bool = False  # Its config was lost. It stays until it is subscribed or unsubscribed by name.
    holds: dict[str, Hold] = {}  # By a skill's path in its repository, as are the next three.
    held_removals: frozenset[str] = frozenset()
    approved_removals: frozenset[str] = frozenset()
    skills: dict[str, SkillFingerprint] = {}  # By path, all that it had at `commit`, to tell a move.
    moves: Moves = {}
    old_consent: Consent = {}  # From format 1, until a pass has moved it to where consent is kept.

    @property
    def past_versions(self) -> list[tuple[str, dict[str, str]]]:
        return [(commit, self.past_followed.get(index, {})) for index, commit in enumerate(self.past)]


class Ledger(Struct, frozen=True):
    version: int = FORMAT
    config: str = ""  # The file that this home follows.
    stores: frozenset[str] = frozenset()  # Every real path that a home's store has had.
    sources: dict[str, SourceRecord] = {}
    projects: tuple[str, ...] = ()
    agents: AgentChoices = AgentChoices()  # These four are the configs', for when one of those is lost.
    disabled: frozenset[str] = frozenset()
    managed_disabled: frozenset[str] = frozenset()
    prefer: dict[str, str] = {}
    served: frozenset[str] = frozenset()  # The skills that agents may have been given a link to, or a copy.
    borrowed: dict[str, str] = {}  # Links that were there before their skill, with their targets, by path.
    agent_folders: dict[str, str] = {}  # Where each agent was last served, so that a move can be told.


def read_ledger(paths: Paths, work: str) -> Ledger:
    """The ledger of the home or project that has this work area."""
    path = _path(paths, work)
    if ledger := _read(path):
        return ledger
    ledger = _read(f"{work}/ledger.json") or Ledger()  # Where format 1 kept a home's.
    if not ledger.config or ledger.config == paths.config or os.path.exists(ledger.config):
        return ledger
    # It may be another home's, whose sources are not ours to remove.
    sources = {name: replace(record, stranded=True) for name, record in ledger.sources.items()}
    return replace(ledger, sources=sources)


def write_ledger(paths: Paths, work: str, ledger: Ledger) -> None:
    replace_file(_path(paths, work), jsontext.encode(ledger))


def strand_sources(paths: Paths, work: str) -> None:
    """Keep the known sources' skills under a new config. Call before that is written, with the lock held."""
    ledger = read_ledger(paths, work)
    records = {name: replace(old, stranded=old.scope != "managed") for name, old in ledger.sources.items()}
    if records != ledger.sources:
        write_ledger(paths, work, replace(ledger, sources=records))


def release_source(paths: Paths, work: str, name: str) -> None:
    """Let the next pass remove a source that only the ledger still knows. Call with the lock held."""
    ledger = read_ledger(paths, work)
    # As a managed one, it would go on waiting for the managed config to come back.
    released = replace(ledger.sources[name], stranded=False, scope="team")
    write_ledger(paths, work, replace(ledger, sources=ledger.sources | {name: released}))


def note_sources(paths: Paths, work: str, repositories: dict[str, str]) -> None:
    """Record sources whose skills came by git, so that a pass may remove them. Call with the lock held."""
    ledger = read_ledger(paths, work)
    records = {name: SourceRecord(repository) for name, repository in repositories.items()} | ledger.sources
    if records != ledger.sources:
        write_ledger(paths, work, replace(ledger, sources=records))


def remember_project(paths: Paths, root: str) -> None:
    """Add a project to those that the daemon follows. Call with the home's lock held."""
    ledger = read_ledger(paths, paths.work)
    others = [other for other in ledger.projects if os.path.isdir(other) and other != root]
    write_ledger(paths, paths.work, replace(ledger, projects=(*others, root)))


def _path(paths: Paths, work: str) -> str:
    if os.path.dirname(work) == f"{paths.work}/{KINDS_FOLDER}":
        return f"{paths.data}/{KINDS_FOLDER}/{os.path.basename(work)}.json"
    return paths.ledger if work == paths.work else f"{work}/ledger.json"


def _read(path: str) -> Ledger | None:
    try:
        data = read_bytes(path)
        ledger = jsontext.decode(data, Ledger)
        if ledger.version == 1:
            ledger = _upgraded(ledger, jsontext.decode(data, _Ledger1))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        remedy = "Restore it from a backup, or delete it, which loses no skill and no approval."
        raise SyncdError("ledger", f"{path} cannot be read: {error}.", remedy) from None
    if ledger.version != FORMAT:
        raise SyncdError("ledger", f"{path} comes from a newer syncd.", "Upgrade syncd.")
    return ledger


class _Record1(Struct):
    accepted: dict[str, list[str]] = {}  # Each power as a line of text.
    once_live: dict[str, list[str]] = {}


class _Ledger1(Struct):
    sources: dict[str, _Record1] = {}


_KINDS_1 = {
    "hooks": PowerKind.HOOKS,
    "allowed-tools": PowerKind.TOOL,
    "inline shell": PowerKind.SHELL,
    "plugin manifest": PowerKind.PLUGIN,
    "runnable file": PowerKind.RUNNABLE,
    "invisible Unicode": PowerKind.INVISIBLE,
}
_AGENTS_1 = {"human only: except in Claude Code": "claude-code", "human only: except in Codex": "codex"}


def _upgraded(ledger: Ledger, old: _Ledger1) -> Ledger:
    sources = {}
    for name, record in old.sources.items():
        consent = {
            path: (
                *(Accepted(files=files) for files in record.once_live.get(path, ())),
                _accepted_1(record.accepted.get(path, [])),
            )
            for path in record.accepted | record.once_live
        }
        sources[name] = replace(ledger.sources[name], old_consent=consent)
    return replace(ledger, version=FORMAT, sources=sources)


def _accepted_1(lines: list[str]) -> Accepted:
    powers = set()
    for line in lines:
        label, _, subject = line.partition(": ")
        if kind := _KINDS_1.get(label):
            file = re.fullmatch(r"(?s)(.*) \((\w+)\)", subject)
            is_file = kind in (PowerKind.RUNNABLE, PowerKind.INVISIBLE)
            powers.add(Power(kind, file[1], file[2]) if file and is_file else Power(kind, subject))
    untold = {_AGENTS_1.get(line) for line in lines}
    return Accepted(frozenset(powers), HUMAN_ONLY_AGENTS - untold if "human only" in lines else frozenset())
