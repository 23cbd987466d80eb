"""What syncd must remember and cannot work out again: consent, and what was installed before."""

import msgspec
from msgspec import Struct

from syncd.agents.detect import Choices
from syncd.base.files import read_bytes, replace_file
from syncd.base.problems import SyncdError
from syncd.config.model import Scope

FORMAT = 1

Powers = dict[str, frozenset[str]]  # By a skill's path in its repository.


class SourceRecord(Struct, frozen=True, omit_defaults=True):
    repository: str = ""
    formerly: frozenset[str] = frozenset()  # Its earlier names, which parked skills' receipts still bear.
    scope: Scope = "team"
    agents: frozenset[str] | None = None
    settings: str = ""  # These two stand for the keys that, when changed, explain a removal.
    filters: str = ""
    commit: str = ""
    content: str = ""  # Stands for the skills at that commit.
    past: tuple[str, ...] = ()  # Earlier commits with other skills, oldest first.
    accepted: Powers = {}
    once_live: dict[str, tuple[str, ...]] = {}  # By path: versions with other powers, for a rollback.
    stranded: bool = False  # Its config was lost. It stays until it is subscribed or unsubscribed by name.
    held_removals: frozenset[str] = frozenset()
    approved_removals: frozenset[str] = frozenset()


class Ledger(Struct, frozen=True):
    version: int = FORMAT
    config: str = ""  # The file that this store follows.
    sources: dict[str, SourceRecord] = {}
    projects: tuple[str, ...] = ()
    agents: Choices = Choices()  # The config's, for when that is lost.


def read_ledger(work: str) -> Ledger:
    path = f"{work}/ledger.json"
    try:
        ledger = msgspec.json.decode(read_bytes(path), type=Ledger)
    except FileNotFoundError:
        return Ledger()
    except (OSError, ValueError, msgspec.DecodeError) as error:
        remedy = "Restore it from a backup or delete it. Without it, updates with powers wait for approval."
        raise SyncdError("ledger", f"{path} cannot be read: {error}.", remedy) from None
    if ledger.version != FORMAT:
        raise SyncdError("ledger", f"{path} comes from a newer syncd.", "Upgrade syncd.")
    return ledger


def write_ledger(work: str, ledger: Ledger) -> None:
    text = msgspec.json.format(msgspec.json.encode(ledger, order="deterministic"), indent=1)
    replace_file(f"{work}/ledger.json", text + b"\n")
