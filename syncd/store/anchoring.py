"""Anchoring: spelling out a skill's own folder in the paths that adapting led there.

An offer is the same on every machine, so it names that folder by a variable that only Claude Code expands.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from syncd.content.files import EXECUTABLE, SKILL_MD, File, Files, blob_id
from syncd.content.needs import PROJECT_ROOT, SCRIPT_ENDINGS, SKILL_FOLDER, Rewrite
from syncd.content.rewriting import FRONTMATTER, decode, rewrite, unrewrite
from syncd.content.shell_text import Quoting, spot_at
from syncd.store.receipt import Portable
from syncd.store.version import Version
from syncd.util.files import is_within

_NEEDS_NO_QUOTES = re.compile(r"[\w.@+%/-]+")
_SAFE_IN_QUOTES = re.compile(r"[\w.@+%/ -]+")
_REST_OF_PATH = re.compile(r"(?:[\w.@+%/-]*[\w/])?", re.ASCII)


def can_be_spelled(folder: str, home: str) -> bool:
    """Whether its path is safe in YAML, in prose and, with double quotes at most, in a shell."""
    return bool(_SAFE_IN_QUOTES.fullmatch(folder) or _NEEDS_NO_QUOTES.fullmatch(_below(home, folder)))


def anchored(version: Version, folder: str, home: str) -> Version:
    """Spell out `folder`, which may begin with PROJECT_ROOT, in a version's rewritten paths.

    The version may have been anchored elsewhere before.
    """
    old = version.receipt
    portable = old.portable or {
        path: Portable(old.files[path], rewrites)
        for path, rewrites in old.rewrites.items()
        if any(_is_site_bound(each) for each in rewrites)
    }
    texts = version.read(portable)
    plain = {path: text for path, data in texts.items() if (text := unrewrite(data, old.rewrites[path]))}
    if not portable or plain.keys() != portable.keys():
        return version
    spelled = {
        path: tuple(_spelled_out(portable[path].rewrites, path, decode(data), folder, home, old.files))
        for path, data in plain.items()
    }
    is_explained = any(each.new.startswith(SKILL_FOLDER) for found in spelled.values() for each in found)
    files, rewrites, inline = dict(old.files), dict(old.rewrites), dict(version.inline)
    for path, data in plain.items():
        rewrites[path] = tuple(each for each in spelled[path] if each.old or is_explained)
        data = rewrite(data, rewrites[path])
        files[path] = File(files[path].mode, blob_id(data))
        inline[files[path].blob] = data
    receipt = replace(old, files=files, rewrites=rewrites, portable=portable, anchor=folder)
    return replace(version, receipt=receipt, files=files, inline=inline)


def _is_site_bound(each: Rewrite) -> bool:
    """Whether it leads a path through the variable, or adds the line that explains the variable."""
    return each.new.startswith(SKILL_FOLDER) or not each.old


def _spelled_out(
    rewrites: tuple[Rewrite, ...], path: str, text: str, folder: str, home: str, files: Files
) -> Iterator[Rewrite]:
    below_home, by_git = _below(home, folder), folder.startswith(PROJECT_ROOT)
    header = FRONTMATTER.match(text) if path == SKILL_MD else None
    # Claude Code matches such a grant with no command that has a `$(` in it.
    is_granted = header and re.search(r"Bash\([^)]*CLAUDE_PLUGIN_ROOT", header[0])
    is_kept = is_granted if by_git else not can_be_spelled(folder, home)
    for each in rewrites:
        if is_kept or not each.new.startswith(SKILL_FOLDER):
            yield each
        elif _NEEDS_NO_QUOTES.fullmatch(below_home):
            before = text[max(0, each.offset - 1) : each.offset]
            start = "" if below_home == folder else _home_after(before, home)
            yield replace(each, new=start + below_home + each.new.removeprefix(SKILL_FOLDER))
        else:
            yield _quoted(each, text, folder, files, has_grants=bool(header and "Bash(" in header[0]))


def _quoted(each: Rewrite, text: str, folder: str, files: Files, *, has_grants: bool) -> Rewrite:
    """Spell out a folder that needs quotes in a command. Only a shell can spell out PROJECT_ROOT."""
    rest = _REST_OF_PATH.match(text, each.offset + len(each.old))
    assert rest  # It may be empty.
    old, place = each.old + rest[0], each.new.removeprefix(SKILL_FOLDER) + rest[0]
    file = files.get(place.lstrip("/"))
    is_script = bool(file and (file.mode == EXECUTABLE or place.endswith(SCRIPT_ENDINGS)))
    spot = spot_at(text, each.offset, each.offset + len(old), is_script=is_script)
    if folder.startswith(PROJECT_ROOT):
        # A grant such as `Bash(python3:*)` takes a `$(` only in an argument that is quoted whole.
        if not spot or spot.is_run_unasked or (has_grants and not spot.is_argument):
            return each
        if spot.quoting is Quoting.SINGLE:
            return each
    quote = spot.quote if spot and spot.quote else _quote_for_grant(text, each.offset)
    return Rewrite(each.offset, old, quote + folder + place + quote)


def _quote_for_grant(text: str, offset: int) -> str:
    """The quote that a path needs in a `Bash(...)` grant to match a quoted command. Empty outside a grant."""
    before, grant, inside = text[text.rfind("\n", 0, offset) + 1 : offset].rpartition("Bash(")
    if not grant or re.search(r"""[)"']""", inside):
        return ""
    return r"\"" if before.count('"') % 2 else '"'  # The grant's own YAML string may be in quotes.


def _below(home: str, folder: str) -> str:
    return folder.removeprefix(home) if is_within(folder, home) else folder


def _home_after(character: str, home: str) -> str:
    """Spell the home so that a shell takes it as one word after this character, even if it has spaces."""
    if _NEEDS_NO_QUOTES.fullmatch(home) or character == "'":
        return home
    return {'"': "$HOME", "=": '"$HOME"', ":": '"$HOME"'}.get(character, "~")
