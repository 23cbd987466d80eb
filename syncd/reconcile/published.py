"""A person's skill that they published becomes its source's once that offers it."""

import os
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from syncd.base.cache import digest
from syncd.base.files import entries, read_bytes, replace_file
from syncd.reconcile.observe import Found
from syncd.reconcile.takeover import Takeover, accept_powers, hand_over
from syncd.sources.offers import Offer
from syncd.store.area import Area
from syncd.store.copying import staged_copy
from syncd.store.trash import Trash


def await_merge(area: Area, takeover: Takeover) -> None:
    """Call with the store's lock held."""
    replace_file(f"{area.work}/published/{digest(takeover.receipt.name)}.json", msgspec.json.encode(takeover))


def take_over_merged(area: Area, found: Found) -> bool:
    """Whether any folder changed hands. One that cannot stays the person's, and the pass says so."""
    changed = False
    for entry in entries(f"{area.work}/published"):
        with suppress(OSError, msgspec.DecodeError):
            takeover = msgspec.json.decode(read_bytes(entry.path), type=Takeover)
            receipt = takeover.receipt
            path, catalog = f"{area.live}/{receipt.name}", found.catalogs.get(receipt.source)
            offers = [one for one in catalog.offers if not one.fault] if catalog else []
            offer = next(
                (one for one in offers if receipt.path == one.path or receipt.name == one.name), None
            )
            if offer is None:
                continue
            if any(one.path == path and one.is_skill and not one.receipt for one in found.folders):
                _take_over(area, replace(takeover, receipt=replace(receipt, path=offer.path)), offer)
                changed = True
            os.unlink(entry.path)
    return changed


def _take_over(area: Area, takeover: Takeover, offer: Offer) -> None:
    path = f"{area.live}/{takeover.receipt.name}"
    if os.path.islink(path):
        return
    if offer.committed != takeover.receipt.files:  # What was merged is not what the person sent.
        Trash(area.work).put(staged_copy(area, path), path, "replaced")
    accept_powers(area, [takeover])
    hand_over(area, takeover.receipt)
