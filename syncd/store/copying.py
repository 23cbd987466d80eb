"""Copying a person's folder whole, for where it cannot be moved."""

import os

from syncd.store.area import Area
from syncd.store.swap import copy_durably


def staged_copy(area: Area, folder: str) -> str:
    """The path of a durable copy in the area's staging folder."""
    copy = f"{area.new_slot(area.staging)}/{os.path.basename(folder)}"
    copy_durably(folder, copy)
    return copy
