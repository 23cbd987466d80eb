"""One claim on a name: a source's offer, an installed folder, or both."""

from typing import Literal

from msgspec import Struct

from syncd.config.model import Scope, Source
from syncd.content.needs import Lack, Needs
from syncd.content.offers import Offer
from syncd.content.power import Power
from syncd.store.clashes import Clash
from syncd.store.folder import Folder
from syncd.store.receipt import Receipt

State = Literal["current", "edited", "conflict", "held", "shadowed", "disabled", "invalid", "local"]
Place = Literal["store", "limited", "parked"]


class Candidate(Struct, frozen=True):
    """One claim on a name: a source's offer, a folder on the disk, or both."""

    name: str
    source: Source | None  # None: the person's own.
    offer: Offer | None = None  # None too where the source cannot be read, or its removal is held.
    folder: Folder | None = None
    commit: str = ""  # The offer's.
    gained: list[Power] = []  # The offer's powers that nobody accepted.
    granted: list[Power] = []  # Those that this pass accepts, and so has to print.
    is_approved: bool = False  # Whether it is `approve` that grants them.
    last_live: Receipt | None = None  # Of a held skill whose folder is gone.
    removal_held: bool = False
    stays_parked: bool = False
    former_names: tuple[str, ...] = ()  # Those that upstream gave it before.
    provided_to: frozenset[str] = frozenset()  # The agents that have it in a plugin of their own.

    # What `rank` and `plan` make of it.
    state: State = "current"
    reason: str = ""
    place: Place = "parked"
    denied: frozenset[str] = frozenset()  # The detected agents that are not to see it.
    clashes: list[Clash] = []
    absent_subagents: list[Lack] = []  # Known only once the subagents are planned too.

    @property
    def conflicts(self) -> list[str]:
        return [clash.path for clash in self.clashes]

    @property
    def identity(self) -> tuple[str, str]:
        """Its source, and its path there."""
        path = self.offer.path if self.offer else self.folder.identity[1] if self.folder else self.name
        return self.source.name if self.source else "", path

    @property
    def receipt(self) -> Receipt | None:
        return self.folder.receipt if self.folder else None

    @property
    def scope(self) -> Scope:
        return self.source.scope if self.source else "personal"

    @property
    def is_skill(self) -> bool:
        """Whether agents load it. Not so for a companion, or for a stray file that takes up a name."""
        if self.offer:
            return not self.offer.is_companion
        return not self.folder or self.folder.is_skill

    @property
    def needs_beside(self) -> set[str]:
        """The names of the skills and companions that its paths expect next to its folder."""
        needs, receipt = self.offer.needs if self.offer else Needs(), self.folder and self.folder.receipt
        return {*needs.skills.values(), *needs.companions.values(), *(receipt.companions if receipt else ())}

    @property
    def is_live(self) -> bool:
        return self.place != "parked"

    @property
    def usable_offer(self) -> Offer | None:
        return self.offer if self.offer and not self.offer.fault and not self.gained else None

    @property
    def owner(self) -> str:
        return f"source {self.source.name}" if self.source else "your own folder"
