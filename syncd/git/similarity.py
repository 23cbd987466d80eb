"""Which new file is which old one under another name, as git's rename detection scores them."""

import os
import re
from collections.abc import Mapping

from syncd.git import runner
from syncd.util.files import replace_file, scratch_folder

_LEAD = 10  # Points, of 100, by which a match must beat every other to count as unique.


def unique_matches(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, str]:
    """For each old key, the new key whose text is at least half the same, if no other comes close."""
    scores = _scores(old, new) if old and new else {}
    return {
        was: now
        for (was, now), score in scores.items()
        if not any(
            (pair[0] == was) != (pair[1] == now) and score - rival < _LEAD for pair, rival in scores.items()
        )
    }


def _scores(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[tuple[str, str], int]:
    scores, keys = {}, list(new)
    with scratch_folder({f"new/{number}": new[key] for number, key in enumerate(keys)}) as folder:
        for was, text in old.items():  # One at a time, as git reports only the best origin of each file.
            replace_file(f"{folder}/old/text", text, durable=False)
            options = ("--no-index", "--name-status", "--find-copies", "-l0", "-z")
            listing = runner.run(None, "diff", *options, f"{folder}/old", f"{folder}/new", ok=(0, 1))
            for score, path in re.findall(rb"[RC](\d+)\0[^\0]*\0([^\0]*)\0", listing):
                scores[was, keys[int(os.path.basename(path))]] = int(score)
    return scores
