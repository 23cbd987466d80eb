"""Making rewrites in a text, and carrying a person's edit between the text with them and without."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from syncd.content.needs import SKILL_FOLDER, Rewrite

FRONTMATTER = re.compile(r"\ufeff?---[ \t]*\r?\n.*?^---[ \t]*\r?\n", re.DOTALL | re.MULTILINE)
# For a committed project. Only Claude Code replaces the variable, but every agent says where a skill lies.
_EXPLANATION = f"`{SKILL_FOLDER}` is the folder that holds this SKILL.md. Write it as an absolute path."


def decode(data: bytes) -> str:
    """Text that encodes back to the very same bytes."""
    return data.decode(errors="surrogateescape")


def in_order(text: str, found: list[Rewrite], *, explain: bool) -> tuple[Rewrite, ...]:
    """Sort rewrites, less any that overlap the one before. `explain` adds a line on the skill's variable."""
    if explain and _EXPLANATION not in text and (header := FRONTMATTER.match(text)):
        newline = "\r\n" if header[0].endswith("\r\n") else "\n"
        found = [*found, Rewrite(header.end(), "", _EXPLANATION + newline)]
    rewrites, end = [], 0
    for rewrite in sorted(found, key=lambda rewrite: (rewrite.offset, len(rewrite.old))):
        if rewrite.offset >= end:
            rewrites.append(rewrite)
            end = rewrite.offset + len(rewrite.old)
    return tuple(rewrites)


def rewrite(original: bytes, rewrites: Sequence[Rewrite]) -> bytes:
    """The file as installed. It searches for nothing, so a receipt's rewrites always give the same bytes."""
    return _encode(_spliced(decode(original), rewrites))


def unrewrite(installed: bytes, rewrites: Sequence[Rewrite]) -> bytes | None:
    """The inverse of `rewrite`. None if the file does not have these rewrites."""
    text, inverse = decode(installed), _inverse(rewrites)
    if not all(text.startswith(back.old, back.offset) for back in inverse):
        return None
    return _encode(_spliced(text, inverse))


def with_old_spellings(installed: bytes, rewrites: Sequence[Rewrite]) -> bytes:
    """As `unrewrite`, but of a file that may be edited. Then only its paths are put back, as text."""
    if (plain := unrewrite(installed, rewrites)) is not None:
        return plain
    paths = {rewrite.new: rewrite.old for rewrite in rewrites if rewrite.old and "/" in rewrite.new}
    return _encode(re.sub(_any_of(paths), lambda match: paths.get(match[0], ""), decode(installed)))


def shifted(rewrites: Sequence[Rewrite], before: bytes, after: bytes) -> tuple[Rewrite, ...]:
    """An installed file's rewrites, once another part of it has changed, such as its name."""
    old, new = decode(before), decode(after)
    changed_at = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old)
    )
    growth = len(new) - len(old)
    return tuple(
        replace(rewrite, offset=rewrite.offset + growth) if back.offset >= changed_at else rewrite
        for rewrite, back in zip(rewrites, _inverse(rewrites), strict=True)
    )


def without_rewrites(edited: bytes, original: bytes, rewrites: Sequence[Rewrite]) -> bytes:
    """A person's edit of the installed file, as if they had made it to the original."""
    text = decode(edited)
    for added in (rewrite.new for rewrite in rewrites if not rewrite.old):
        text = text.replace(added, "", 1)
    paths = [rewrite for rewrite in rewrites if rewrite.old]
    before = decode(original)
    return _encode(_carried(text, _spliced(before, paths), before, _inverse(paths)))


def with_rewrites(edited: bytes, original: bytes, rewrites: Sequence[Rewrite]) -> bytes:
    """An edit of the original, such as a merge gives, as if it had been made to the installed file."""
    paths = [rewrite for rewrite in rewrites if rewrite.old]
    before = decode(original)
    text = _carried(decode(edited), before, _spliced(before, paths), paths)
    for added in (rewrite.new for rewrite in rewrites if not rewrite.old):
        if added not in text and (header := FRONTMATTER.match(text)):
            text = header[0] + added + text[header.end() :]
    return _encode(text)


def _inverse(rewrites: Sequence[Rewrite]) -> list[Rewrite]:
    inverse, growth = [], 0
    for rewrite in rewrites:
        inverse.append(Rewrite(rewrite.offset + growth, rewrite.new, rewrite.old))
        growth += len(rewrite.new) - len(rewrite.old)
    return inverse


def _spliced(text: str, rewrites: Sequence[Rewrite]) -> str:
    pieces, end = [], 0
    for rewrite in rewrites:
        pieces += [text[end : rewrite.offset], rewrite.new]
        end = rewrite.offset + len(rewrite.old)
    return "".join(pieces) + text[end:]


def _carried(edited: str, source: str, target: str, paths: Sequence[Rewrite]) -> str:
    """Turn an edit of `source` into one of `target`, which `paths` make of it.

    Two spellings can be rewritten alike, so lines are matched up before any path is searched for.
    """
    if not paths:
        return edited
    from difflib import SequenceMatcher  # Only a merge or a publication gets here.

    # The target's spellings are matched too, and kept, as one of the source's can be a part of one.
    spellings = _any_of({spelling for path in paths for spelling in (path.old, path.new)})
    pattern = re.compile(rf"(?<![\w.-])(?<![a-z0-9.]/)(?:{spellings})(?:(?<=/)|(?![\w-]|\.\w))", re.ASCII)
    numbered = [(source.count("\n", 0, path.offset), path) for path in paths]
    lines, targets = edited.split("\n"), target.split("\n")
    result = []
    for kind, start, end, first, last in SequenceMatcher(None, source.split("\n"), lines).get_opcodes():
        if kind == "equal":
            result += targets[start:end]
        elif first < last:
            replaced = [path for line, path in numbered if start <= line < end]
            result.append(pattern.sub(partial(_respelled, replaced, paths), "\n".join(lines[first:last])))
    return "\n".join(result)


def _respelled(replaced: list[Rewrite], paths: Sequence[Rewrite], found: re.Match[str]) -> str:
    """Spell a path as the `replaced` lines did, using those up in order, or else as the file first does."""
    for path in replaced:
        if path.old == found[0]:
            replaced.remove(path)
            return path.new
    new = next((path.new for path in paths if path.old == found[0]), found[0])
    return found[0] if new.endswith(f":{found[0]}") else new  # A bare name may be a plain word.


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
