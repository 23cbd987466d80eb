"""What a pass, or a command that ends in one, has to tell."""

from msgspec import Struct

from syncd.reconcile.candidate import Candidate
from syncd.store.history import Change
from syncd.store.ledger import Ledger
from syncd.store.receipt import Receipt
from syncd.util.problems import Problem

UNFETCHED = ("not-fetched", "git")  # The problems of a source that a fetch may cure.


class LostBase(Struct, frozen=True):
    """Files of an installed version that a merge or a repair needs, and that the mirror lacks."""

    source: str
    receipt: Receipt
    paths: list[str]
    upstream: list[str] = []  # The new version's blobs for them, which a sound mirror has.


class Report(Struct):
    """The changes and problems of one or more passes."""

    changes: list[Change] = []
    problems: list[Problem] = []
    live: int = 0  # How many skills are live afterwards.
    dry_run: bool = False
    unfetched: set[str] = set()  # Sources whose mirror is missing or damaged. A fetch would help,
    lost_bases: list[LostBase] = []  # as `fetch_bases` might with these.
    ledger: Ledger = Ledger()  # As the first pass leaves it, for the passes over the other kinds,
    welcome: frozenset[str] = frozenset()  # as are the sources that it found to be new.
    in_bundles: frozenset[str] = frozenset()  # The skills that an agent loads through bundles afterwards.
    foreseen: list[Candidate] | None = None  # The candidates, as a dry run expects them.
    edited: set[str] = set()  # The sources that have an edited skill.

    def add(self, other: "Report") -> None:
        self.in_bundles |= other.in_bundles
        self.changes += other.changes
        self.problems += [problem for problem in other.problems if problem not in self.problems]
        self.edited |= other.edited
        self.live += other.live
        self.unfetched |= other.unfetched
        self.lost_bases += other.lost_bases
