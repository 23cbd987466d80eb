import random

import msgspec
import pytest

from syncd.content.needs import Reference, Rewrite, Start
from syncd.content.rewriting import rewrite, with_rewrites, without_rewrites
from syncd.kinds.skill.needs.meeting import rewrites_for

PATHS = {
    Reference(Start.FILE, "../../a.md"): "_needs/a.md",
    Reference(Start.FILE, "./../../a.md"): "_needs/a.md",
    Reference(Start.FILE_OR_SKILL, "../02-gate/SKILL.md"): "../gate/SKILL.md",
    Reference(Start.SKILL, "../../b.md"): "_needs/b.md",
    Reference(Start.PLUGIN, "${CLAUDE_PLUGIN_ROOT}/go.sh"): "${CLAUDE_SKILL_DIR}/_needs/go.sh",
    Reference(Start.PLUGIN, "$CLAUDE_PLUGIN_ROOT/go.sh"): "${CLAUDE_SKILL_DIR}/_needs/go.sh",
}
PIECES = [
    b"[a](../../a.md)",
    b"[a](./../../a.md)",
    b"../02-gate/SKILL.md.",
    b"${SKILL_DIR}/../../b.md",
    b'"${CLAUDE_PLUGIN_ROOT}/go.sh"',
    b"$CLAUDE_PLUGIN_ROOT/go.sh",
    b"../../../a.md",
    b"my_needs/a.md",
    b"\xff\xc3",
    "é文".encode(),
]
HEADER = b"---\nname: a\n---\n"


def lines(rng, pieces=PIECES):
    end = rng.choice([b"\n", b"\r\n"])
    return [b"%d " % n + b" ".join(rng.choices(pieces, k=rng.randrange(4))) + end for n in range(12)]


def installed(original):
    rewrites = rewrites_for(original, PATHS, explain=True)
    stored = msgspec.json.decode(msgspec.json.encode(rewrites), type=tuple[Rewrite, ...])
    return rewrite(original, stored), stored


@pytest.mark.parametrize("seed", range(60))
def test_rewriting_is_idempotent_and_reversible(seed):
    original = HEADER + b"".join(lines(random.Random(seed), [*PIECES, b"../gate/SKILL.md", b"_needs/a.md"]))
    data, rewrites = installed(original)
    assert data != original
    assert installed(data) == (data, ())
    assert without_rewrites(data, original, rewrites) == original
    assert with_rewrites(original, original, rewrites) == data


@pytest.mark.parametrize("seed", range(60))
def test_an_edit_is_carried_both_ways(seed):
    rng = random.Random(seed)
    original = HEADER + b"".join(lines(rng))
    data, rewrites = installed(original)
    changed, removed, added = rng.sample(range(-12, 0, 2), 3)

    def edit(text):
        rows = text.splitlines(keepends=True)
        rows[changed], rows[removed], rows[added] = b"Now " + rows[changed], b"", rows[added] + b"New.\n"
        return b"".join(rows)

    assert without_rewrites(edit(data), original, rewrites) == edit(original)
    assert with_rewrites(edit(original), original, rewrites) == edit(data)
    assert with_rewrites(edit(data), original, rewrites) == edit(data)


def test_a_path_that_the_person_uses_again_is_restored_too():
    original = HEADER + b"[a](../../a.md)\n"
    data, rewrites = installed(original)
    assert (
        without_rewrites(data + b"See _needs/a.md.\n", original, rewrites) == original + b"See ../../a.md.\n"
    )
