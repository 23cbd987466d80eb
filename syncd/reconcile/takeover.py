"""Making a person's folder a source's skill, by giving it the receipt of the version that it came from."""

import os
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from syncd.base.files import replace_file
from syncd.skills.files import RECEIPT
from syncd.store.area import Area
from syncd.store.ledger import SourceRecord, read_ledger, write_ledger
from syncd.store.receipt import Receipt, encode


class Takeover(Struct, frozen=True):
    receipt: Receipt
    powers: frozenset[str]  # Those that need no approval. An update with others is held.


def accept_powers(area: Area, takeovers: Iterable[Takeover]) -> None:
    """Before a new source is in the config, this also keeps its first sync from accepting all it offers."""
    ledger = read_ledger(area.work)
    accepted = {name: dict(record.accepted) for name, record in ledger.sources.items()}
    for takeover in takeovers:
        by_path, path = accepted.setdefault(takeover.receipt.source, {}), takeover.receipt.path
        if takeover.powers:
            by_path[path] = takeover.powers | by_path.get(path, frozenset())
    records = {
        name: replace(ledger.sources.get(name, SourceRecord()), accepted=by_path)
        for name, by_path in accepted.items()
    }
    write_ledger(area.work, replace(ledger, sources=records))


def hand_over(area: Area, receipt: Receipt) -> None:
    """The folder stays where it is. From the next pass on, whatever differs from the receipt is an edit."""
    staged = f"{area.new_slot(area.staging)}/{RECEIPT}"
    replace_file(staged, encode(receipt), mode=0o666)
    os.rename(staged, f"{area.live}/{receipt.name}/{RECEIPT}")
