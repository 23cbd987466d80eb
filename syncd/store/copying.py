"""Copying a person's folder whole, for where it cannot be moved."""

import os
import shutil

from syncd.store.area import Area
from syncd.store.swap import make_durable


def on_one_disk(one: str, other: str) -> bool:
    return os.lstat(one).st_dev == os.lstat(other).st_dev


def staged_copy(area: Area, folder: str) -> str:
    """The path of a durable copy in the area's staging folder."""
    copy = f"{area.new_slot(area.staging)}/{os.path.basename(folder)}"
    written = [copy]

    def copy_file(source: str, target: str) -> None:
        if os.path.isfile(source):  # A socket or a pipe holds no bytes.
            written.append(shutil.copy2(source, target))

    shutil.copytree(folder, copy, symlinks=True, copy_function=copy_file)
    make_durable(area.staging, written)
    return copy
