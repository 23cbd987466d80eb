"""Carrying a person's edits into a new version. Nothing here writes to a skill."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from syncd.content.files import LINK, File, Files, blob_id, inlined, parents
from syncd.content.limits import InvalidSkillError
from syncd.content.naming import folded
from syncd.content.needs import Rewrite
from syncd.git import runner
from syncd.git.errors import GitError
from syncd.kinds.protocol import Kind
from syncd.store.clashes import LABELS, Clash, Resolution, Side, markers_in
from syncd.store.folder import Folder
from syncd.store.version import Version, read_base
from syncd.util.files import scratch_folder

_BOM = b"\xef\xbb\xbf"


class Merged(Struct, frozen=True):
    version: Version  # With a conflict, the person's version, under the wanted name.
    clashes: list[Clash] = []
    lost_bases: list[str] = []  # Those of the conflicts that files from the host might yet settle.

    @property
    def conflicts(self) -> list[str]:
        return [clash.path for clash in self.clashes]


class Texts(Struct, frozen=True):
    """The three versions of a file."""

    base: bytes | None  # None if both sides added it, or it is lost.
    mine: bytes
    theirs: bytes
    old_rewrites: Sequence[Rewrite] = ()  # The base's.
    new_rewrites: Sequence[Rewrite] = ()  # Upstream's.


class _Text(Struct, frozen=True):
    data: bytes
    is_clean: bool


def merge(folder: Folder, theirs: Version, cache_folder: str) -> Merged:
    """Merge a folder's edits into a version. Its `resolution` settles what clashes."""
    mine = as_named(folder, theirs.receipt.name, cache_folder)
    base, outdated = mine.receipt.files, folder.outdated
    files: Files = {}
    contested = []
    for path in sorted(base.keys() | mine.files.keys() | theirs.files.keys()):
        sides = base.get(path), (base if path in outdated else mine.files).get(path), theirs.files.get(path)
        settled, file = _without_reading(*sides, is_marker=path == folder.kind.marker)
        if not settled:
            contested.append(path)
        elif file:
            files[path] = file

    textual = [
        path for path in contested if _is_file(mine.files.get(path)) and _is_file(theirs.files.get(path))
    ]
    based = [path for path in textual if _is_file(base.get(path))]
    bases = read_base(mine.receipt, based, cache_folder, folder.kind) if based else {}
    ours, upstream = mine.read(textual), theirs.read(textual)
    inline, clashes = theirs.inline | mine.inline, []
    resolution = folder.resolution or Resolution()
    for path in contested:
        clash = Clash(path, mine.files.get(path), theirs.files.get(path))
        merged: bytes | Clash = clash
        if path in ours and path in upstream:
            original = bases.get(path, inline.get(base[path].blob)) if path in based else None
            rewrites = mine.receipt.rewrites.get(path, ()), theirs.receipt.rewrites.get(path, ())
            versions = Texts(original, ours[path], upstream[path], *rewrites)
            merged = merge_file(folder.kind, clash, versions, resolution)
        if isinstance(merged, bytes):
            has_own_mode = path not in base or mine.files[path].mode != base[path].mode
            files[path] = inlined(inline, (mine if has_own_mode else theirs).files[path].mode, merged)
        elif merged.marked is not None or not resolution.side:
            clashes.append(merged)
        elif file := (merged.mine if resolution.side == "mine" else merged.theirs):
            files[path] = file
    in_the_way = _clashing(files, theirs.files)
    if resolution.side:
        files = _without_losers(files, in_the_way, resolution.side)
    else:
        clashes += [Clash(path, files[path], None) for path in in_the_way]
    if clashes:
        return Merged(mine, clashes, [path for path in based if not (path in bases and path in upstream)])
    return Merged(replace(theirs, files=files, inline=inline))


def merge_file(kind: Kind, clash: Clash, texts: Texts, resolution: Resolution) -> bytes | Clash:
    """Merge one file that both sides changed, or give its clash with the markers in place."""
    if b"\0" in texts.mine or b"\0" in texts.theirs:
        return clash
    merged = _merge_rewritten(kind, clash.path, texts, resolution.side)
    if merged.is_clean and (texts.base is not None or resolution.side):
        return merged.data
    clash = replace(clash, marked=merged.data, own_markers=markers_in(texts.mine) + markers_in(texts.theirs))
    typed = resolution.texts.get(clash)
    if typed is None or not clash.is_settled_by(typed) or _breaks(kind, clash.path, typed, [texts.theirs]):
        return clash
    return typed


def _breaks(kind: Kind, path: str, merged: bytes, texts: list[bytes]) -> bool:
    """Both sides adding one key, say, merges line by line into YAML that agents drop."""
    if path != kind.marker:
        return False
    is_sound = kind.handler().is_sound
    return not is_sound(merged) and all(map(is_sound, texts))


def _without_losers(files: Files, in_the_way: list[str], side: Side) -> Files:
    """Drop the person's files that stand in upstream's way, or those of upstream that they block."""
    if side == "theirs":
        return {path: file for path, file in files.items() if path not in in_the_way}
    own = {path: files[path] for path in in_the_way}
    return own | {
        path: file for path, file in files.items() if not _clashing(own | {path: file}, {path: file})
    }


def as_named(folder: Folder, name: str, cache_folder: str) -> Version:
    """An installed skill as it stands, edits and all, under a name that may be new."""
    assert folder.receipt
    receipt, kind, marker = folder.receipt, folder.kind, folder.kind.marker
    mine = Version(replace(receipt, name=name), folder.files, disk_path=folder.path, link=folder.link)
    if name == receipt.name or not _is_file(folder.files.get(marker)) or marker not in receipt.files:
        return mine
    with suppress(InvalidSkillError):
        written = mine.read([marker]).get(marker, b"")
        unedited = blob_id(written) == receipt.files[marker].blob
        base = old = written if unedited else read_base(receipt, [marker], cache_folder, kind).get(marker)
        written, base = kind.handler().renamed(written, name), base and kind.handler().renamed(base, name)
        files = folder.files | {marker: replace(folder.files[marker], blob=blob_id(written))}
        mine = replace(mine, files=files, inline={blob_id(data): data for data in (written, base) if data})
        if base and old:
            from syncd.content.rewriting import shifted  # Few passes rename.

            before = receipt.files[marker]
            changed = receipt.files | {marker: replace(before, blob=blob_id(base))}
            receipt = replace(mine.receipt, files=changed, originals={marker: before} | receipt.originals)
            if rewrites := receipt.rewrites.get(marker):
                receipt = replace(receipt, rewrites=receipt.rewrites | {marker: shifted(rewrites, old, base)})
            mine = replace(mine, receipt=receipt)
    return mine


def _without_reading(
    base: File | None, mine: File | None, theirs: File | None, *, is_marker: bool
) -> tuple[bool, File | None]:
    """Whether ids alone settle a file, and if so what it becomes."""
    if mine in (base, theirs) or (mine is None and (theirs != base or is_marker)):
        return True, theirs
    if theirs == base:
        return True, mine
    if not (mine and theirs and _is_file(mine) and _is_file(theirs)):
        return False, None
    mode = theirs.mode if base and mine.mode == base.mode else mine.mode
    if base and mine.blob == base.blob:
        return True, File(mode, theirs.blob)
    return theirs.blob in (mine.blob, base and base.blob), File(mode, mine.blob)


def _is_file(file: File | None) -> bool:
    return file is not None and file.mode != LINK


def _clashing(files: Files, theirs: Files) -> list[str]:
    """The person's files that stand where upstream now has a folder, or a name that differs only in case."""
    names = {folded(path) for path in theirs if path in files}
    folders = {folded(parent) for path in theirs if path in files for parent in parents(path)}
    return [
        path
        for path in files
        if path not in theirs
        and (folded(path) in folders or not names.isdisjoint(map(folded, [path, *parents(path)])))
    ]


def _merge_rewritten(kind: Kind, path: str, texts: Texts, side: Side | None) -> _Text:
    """Merge as if no path had been rewritten."""
    from syncd.content.rewriting import unrewrite, with_rewrites, without_rewrites  # Few passes merge.

    old, new = texts.old_rewrites, texts.new_rewrites
    base, theirs = unrewrite(texts.base or b"", old), unrewrite(texts.theirs, new)
    if base is None or theirs is None:  # An agent's copy starts from the store's edited file.
        return _merge_text(kind, path, [texts.mine, texts.base or b"", texts.theirs], side)
    merged = _merge_text(kind, path, [without_rewrites(texts.mine, base, old), base, theirs], side)
    return replace(merged, data=merged.data and with_rewrites(merged.data, theirs, new))


def _merge_text(kind: Kind, path: str, texts: list[bytes], side: Side | None) -> _Text:
    """The texts are the person's, the base and upstream's."""
    # An editor that changes the line endings or adds a BOM has not changed every line.
    crlf, has_bom = [b"\r\n" in text for text in texts], texts[2].startswith(_BOM)
    texts = [b"" if b"\0" in text else text.removeprefix(_BOM) for text in texts]
    if mixed := len(set(crlf)) > 1:
        texts = [text.replace(b"\r\n", b"\n") for text in texts]
    merged, is_clean = _merge_lines(texts, side)
    is_clean = is_clean and not _breaks(kind, path, merged, texts)
    if mixed and crlf[2 if crlf[0] == crlf[1] else 0]:
        merged = merged.replace(b"\n", b"\r\n")
    return _Text(_BOM + merged if has_bom else merged, is_clean)


def _merge_lines(texts: list[bytes], side: Side | None) -> tuple[bytes, bool]:
    """The merged text, and whether it is free of markers."""
    options = ["--stdout", "--quiet", *(word for label in LABELS for word in ("-L", label))]
    options += {"mine": ["--ours"], "theirs": ["--theirs"], None: []}[side]
    with scratch_folder({str(number): text for number, text in enumerate(texts)}) as folder:
        command = ["merge-file", *options, *(f"{folder}/{number}" for number in range(len(texts)))]
        try:
            return runner.run(None, *command), True
        except GitError:  # Its exit status is the number of conflicts.
            return runner.run(None, *command, ok=range(128)), False
