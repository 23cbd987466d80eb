"""The `Handler` for plugins."""

from collections.abc import Iterable, Mapping

from syncd.content.files import PLUGIN_MANIFEST
from syncd.content.limits import InvalidSkillError
from syncd.kinds.plugin import cataloguing, model
from syncd.kinds.protocol import Installed, RunByOthers
from syncd.util.cache import CacheFile

of_commit = cataloguing.of_commit
of_folder = cataloguing.of_folder
powers_of = model.powers_of


def run_by_others(installed: Iterable[Installed], cache_file: CacheFile) -> RunByOthers:
    return lambda name, changed: set()  # Each runs from a folder of its own.


def adapt_again(name: str, originals: Mapping[str, bytes]) -> list[bytes]:
    return []


def renamed(marker: bytes, name: str, /) -> bytes:
    return marker  # Its name there is the prefix of its skills, which their text relies on.


def is_sound(marker: bytes) -> bool:
    try:
        model.load({PLUGIN_MANIFEST: marker}.get, PLUGIN_MANIFEST)
    except InvalidSkillError:
        return False
    return True
