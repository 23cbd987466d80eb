"""Carrying a person's edits into a new version. Nothing here writes to a skill."""

from collections.abc import Sequence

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
    contested: dict[str, Clash] = {}
    for path in sorted(base.keys() | mine.files.keys() | theirs.files.keys()):
        own = base.get(path) if path in outdated else mine.files.get(path)
        result = _merge_ids(folder.kind, path, base.get(path), own, theirs.files.get(path))
        if isinstance(result, Clash):
            contested[path] = result
        elif result:
            files[path] = result

    textual = [path for path, clash in contested.items() if _is_file(clash.mine) and _is_file(clash.theirs)]
    based = [path for path in textual if _is_file(base.get(path))]
    bases = read_base(mine.receipt, based, cache_folder, folder.kind) if based else {}
    ours, upstream = mine.read(textual), theirs.read(textual)
    inline, clashes = theirs.inline | mine.inline, []
    resolution = folder.resolution or Resolution()
    for path, clash in contested.items():
        merged: bytes | Clash = clash
        if path in ours and path in upstream:
            original = bases.get(path, inline.get(base[path].blob)) if path in based else None
            rewrites = mine.receipt.rewrites.get(path, ()), theirs.receipt.rewrites.get(path, ())
            versions = Texts(original, ours[path], upstream[path], *rewrites)
            merged = merge_file(folder.kind, clash, versions, resolution)
        if isinstance(merged, bytes):
            mode = _merged_mode(base.get(path), mine.files[path], theirs.files[path])
            files[path] = inlined(inline, mode, merged)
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
    """Whether merging made sound markers into one that agents drop, as when both sides add one key."""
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
    before, text = receipt.files[marker], mine.read([marker]).get(marker, b"")
    base = (
        text if blob_id(text) == before.blob else read_base(receipt, [marker], cache_folder, kind).get(marker)
    )
    try:
        new_text = kind.handler().renamed(text, name)
        new_base = base and kind.handler().renamed(base, name)
    except InvalidSkillError:
        return mine
    inline: dict[str, bytes] = {}
    files = folder.files | {marker: inlined(inline, folder.files[marker].mode, new_text)}
    if base and new_base:  # The receipt follows, or the new name would count as an edit.
        from syncd.content.rewriting import shifted  # Few passes rename.

        upstream = receipt.files | {marker: inlined(inline, before.mode, new_base)}
        receipt = replace(receipt, files=upstream, originals={marker: before} | receipt.originals)
        if rewrites := receipt.rewrites.get(marker):
            receipt = replace(
                receipt, rewrites=receipt.rewrites | {marker: shifted(rewrites, base, new_base)}
            )
    return replace(mine, receipt=replace(receipt, name=name), files=files, inline=inline)


def _merge_ids(
    kind: Kind, path: str, base: File | None, mine: File | None, theirs: File | None
) -> File | Clash | None:
    """Merge a file without reading it. Gives what it becomes, None if it goes, or else a clash."""
    if mine in (base, theirs) or (mine is None and (theirs != base or path == kind.marker)):
        return theirs
    if theirs == base:
        return mine
    if mine and theirs and _is_file(mine) and _is_file(theirs):
        if base and mine.blob == base.blob:
            return File(_merged_mode(base, mine, theirs), theirs.blob)
        if theirs.blob == mine.blob or (base and theirs.blob == base.blob):
            return File(_merged_mode(base, mine, theirs), mine.blob)
    return Clash(path, mine, theirs)


def _merged_mode(base: File | None, mine: File, theirs: File) -> str:
    return theirs.mode if base and mine.mode == base.mode else mine.mode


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
    """Merge the person's text, the base and upstream's, whatever their line endings and BOMs."""
    # An editor that changes the line endings or adds a BOM has not changed every line.
    mine_crlf, base_crlf, theirs_crlf = (b"\r\n" in text for text in texts)
    bom = _BOM if texts[-1].startswith(_BOM) else b""
    texts = [b"" if b"\0" in text else text.removeprefix(_BOM) for text in texts]
    if is_mixed := not (mine_crlf == base_crlf == theirs_crlf):
        texts = [text.replace(b"\r\n", b"\n") for text in texts]
    merged = _merge_lines(texts, side)
    wants_crlf = theirs_crlf if mine_crlf == base_crlf else mine_crlf
    data = merged.data.replace(b"\n", b"\r\n") if is_mixed and wants_crlf else merged.data
    return _Text(bom + data, merged.is_clean and not _breaks(kind, path, merged.data, texts))


def _merge_lines(texts: list[bytes], side: Side | None) -> _Text:
    options = ["--stdout", "--quiet", *(word for label in LABELS for word in ("-L", label))]
    options += {"mine": ["--ours"], "theirs": ["--theirs"], None: []}[side]
    with scratch_folder({str(number): text for number, text in enumerate(texts)}) as folder:
        command = ["merge-file", *options, *(f"{folder}/{number}" for number in range(len(texts)))]
        try:
            return _Text(runner.run(None, *command), is_clean=True)
        except GitError:  # Its exit status is the number of conflicts.
            return _Text(runner.run(None, *command, ok=range(128)), is_clean=False)
