"""Which installed skills run another skill's files unasked, whoever wrote them."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from msgspec import Struct

from syncd.content import limits, passive
from syncd.content.files import EXECUTABLE, REGULAR, SKILL_MD, File, Files, NoBlob, blob_id, is_markdown
from syncd.content.litter import BY_PRODUCTS
from syncd.content.naming import folded
from syncd.content.power import Power, PowerKind
from syncd.kinds.protocol import Installed
from syncd.kinds.skill import powers
from syncd.util.cache import CacheFile, Memo, digest
from syncd.util.files import read_bytes

_SCRIPT = re.compile(
    r"(?i)(\.(sh|bash|zsh|fish|py|[cm]?[jt]s|rb|pl|php|lua|ps1)|(hooks|mcp|plugin)\.json|(^|/)[^./]+)$"
)
_WAY_OUT = re.compile(r"\.\.|skills|skill_(dir|root)|plugin_root")
_PATH = r"[\w*?.-]++(?:/[\w*?.-]++)*+"
# As in `../y/run.sh`, `skills/y/run.sh`, `join(here, "..", "y")` and `here.parent / "y"`.
_AFTER_SKILLS_FOLDER = re.compile(
    r"(?:\.\.|skills|parent(?:s\[\d\])?)"
    r"""(?:["']?/++(?:\./++)*+["']?|["']? ?[/,] ?["'])"""
    r"(?=([\w*?][\w*?./-]{0,255}))"
)
# As in `$ROOT/y/run.sh` and `join(dirname(here), "y/run.sh")`. Any variable may be the skills folder.
_BELOW_A_VARIABLE = re.compile(
    r"""(?:(?:\$\w++|[)}])["']?/|[\w)\]]\s*+[,/+]\s*+["']/?)(?=(\w[\w.-]{0,99}/[\w*?./-]{1,255}))"""
)
_JOINT = re.compile(r"""/?["']\s*+[,/+]\s*+["']/?""")

# For telling a script's code from what only speaks of a file.
_COMMENT = re.compile(r"(?m)^[ \t]*+(#|//).*")
_BLOCK_COMMENT = re.compile(r"(?ms)^[ \t]*+/\*.*?(?:\*/|\Z)")
_HAS_BLOCK_COMMENTS = re.compile(r"(?i)\.([cm]?[jt]s|php)$")
# A quoted pattern for `unzip` picks among an archive's members.
_ARCHIVE_MEMBERS = re.compile(r"""(?m)^([ \t]*+unzip[ \t][^\n;&|`(]{0,200}?[ \t])["'][\w./*?-]++["']""")
# Words and punctuation, up to a quote, a variable, a bracket or an operator.
_WORDS = re.compile(r"[\w ./,:;!?-]++")
_SENTENCE_WORDS = 7
_SIGN_OF_PROSE = re.compile(r"(?i)\b(the|an|that)\s|[a-z][.,:] [a-z]")
_MARKDOWN_AFTER_A_WORD = re.compile(r"(?i)(?<=[\w,:;.] )[\w/-][\w./-]*?\.md\b")
_RUNNER = (
    r"(?<![\w.])(?:(?:ba|da|z|t?c|k|fi|pw)?sh|source|eval\w*|exec\w*|spawn\w*|popen|subprocess|xargs|cp|mv|cat"
    r"|python[\d.]*|node|deno|bun|ruby|perl|php|lua|awk|sed|npx|uvx?)(?![a-z])|(?<![^\s;\"'`])\.(?=\s)"
)
_MAY_RUN = re.compile(
    rf"(?i){_RUNNER}|system\(|\b(do|make)\b|(?<![^\s;\"'`])(--?\w|\./)|(?<!\|)\|(?!\|)|\$\(|[<>]"
)
_MARKDOWN = re.compile(r"(?i)(?<![\w.-])[\w.-]{1,255}?\.md\b")
# What stands before a path that a shell runs, reads or keeps in a variable.
_TAKES_A_PATH = re.compile(rf"(?i)(?:(?:{_RUNNER})(?: +\S+){{0,4}} +|[=<] *|\bfor \w+ in .*)\S*$")


class _Script(Struct, frozen=True, array_like=True):
    """What one script names."""

    in_skills_folder: set[str]  # Paths that start with a skill's name.
    below_a_variable: set[str]  # Paths that may.
    passive: set[str]


class Callers:
    """The skills that run commands or are run by one that does, with the paths that each names."""

    def __init__(self, installed: Iterable[Installed], cache_file: CacheFile) -> None:
        # Searching a thousand scripts takes seconds, and every update of any skill asks about them.
        scripts = Memo(cache_file, _Script)
        self._paths: dict[str, set[str]] = {}
        waiting = [(skill, _commands(skill)) for skill in installed]
        self._links = {skill.name: powers.named_by_links(skill.files) for skill, _ in waiting}
        running = [(skill, commands) for skill, commands in waiting if commands]
        while running:
            skill, commands = running.pop()
            if (skill, commands) in waiting:
                waiting.remove((skill, commands))
                named = _paths_named(skill, commands, scripts)
                self._paths.setdefault(skill.name, set()).update(named)
                names = {path.partition("/")[0] for path in named}
                running += [(other, its) for other, its in waiting if _inside(other.name, names)]
        scripts.save()

    def gained(self, name: str, changed: Files) -> set[Power]:
        """A skill's changed files that another skill would run, and that skill."""
        gained: set[Power] = set()
        for caller, named in self._paths.items():
            inside = _inside(name, named)
            if inside and caller == name:  # Its other files are among its own powers.
                texts = {path: file for path, file in changed.items() if passive.is_passive(path, file)}
                gained |= powers.runnable(texts, inside)
            elif inside and (files := powers.runnable(changed, inside + self._links.get(name, []))):
                gained |= files | {Power(PowerKind.CALLER, caller)}
        return gained


def _commands(skill: Installed) -> list[str]:
    live = skill.powers
    if live is None:
        files = skill.files or _listing(skill.path)
        live = powers.of_contents(files, dict(_read(skill.path, powers.readers(files))))
    return powers.commands(live | skill.accepted)


def _paths_named(skill: Installed, commands: list[str], known: Memo[_Script]) -> set[str]:
    """The paths in a skill's commands, scripts and prompts that may start with a skill's name.

    Under its own name are the passive files that it may run, which are then read as scripts.
    """
    files = skill.files or _listing(skill.path)
    named = {path for command in commands for path in _in_command(command, files)}
    for _, data in _read(skill.path, powers.prompts(files)):
        named |= _in_text(data.decode(errors="replace"))
    own, unread = _passive_named(folded("\n".join(commands))), set(files)
    own_folders = _folders_of(files)
    while scripts := {
        path
        for path in unread
        if files[path].mode == EXECUTABLE or _SCRIPT.search(path) or folded(os.path.basename(path)) in own
    }:
        unread -= scripts
        for path, data in _read(skill.path, scripts):
            script = known.get(digest(path, blob_id(data)), partial(_search_script, path, data))
            named |= script.in_skills_folder
            named |= {below for below in script.below_a_variable if below.split("/")[0] not in own_folders}
            own |= script.passive
    return named | {f"{folded(skill.name)}/{name}" for name in own}


def _inside(name: str, named: set[str]) -> list[str]:
    """What follows the skill's name, in those paths that start with it."""
    name, parts = folded(name), (path.partition("/") for path in named)
    # `fnmatchcase` compiles and keeps whatever it is given, and most of these are plain names.
    return [
        rest for first, _, rest in parts if first == name or (_is_pattern(first) and fnmatchcase(name, first))
    ]


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def _read(folder: str, wanted: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for path in wanted:
        with suppress(OSError):
            if os.path.isfile(whole := f"{folder}/{path}"):
                yield path, read_bytes(whole, limits.SKILL_MD_BYTES)


def _listing(folder: str) -> Files:
    """The files of a folder that the pass does not scan, without their blobs."""
    files = {}
    for parent, folders, names in os.walk(folder):
        prefix = f"{parent}/"[len(folder) + 1 :]
        is_deepest = prefix.count("/") >= limits.PATH_DEPTH
        folders[:] = [] if is_deepest else set(folders) - BY_PRODUCTS - {".git"}
        for name in names:
            with suppress(OSError):
                is_executable = os.stat(f"{parent}/{name}").st_mode & stat.S_IXUSR
                files[prefix + name] = File(EXECUTABLE if is_executable else REGULAR, NoBlob.NOT_NEEDED)
    return files


def _in_command(command: str, own: Files) -> set[str]:
    """Find the paths that a command may run, each from each of its folders on, as `cd` can hide the start."""
    plain = folded(re.sub(r"""["'\\]""", "", command))
    if not _WAY_OUT.search(plain):
        return set()
    own_folders = _folders_of(own)
    found = set(_AFTER_SKILLS_FOLDER.findall(plain))
    for path in re.findall(rf"/?{_PATH}", re.sub("/+", "/", plain)):
        parts = path.split("/")
        goes_up = ".." in parts
        for index, part in enumerate(parts if len(parts) > 1 else ()):
            if part in own_folders and not goes_up:
                break
            if part.strip(".") and not re.search(r"[*?]", part):
                found.add("/".join(parts[index : index + 20]))
    return {path for path in found if not _only_looks(path)}


def _in_text(text: str) -> set[str]:
    """What follows a way to the skills folder. A link to another skill's Markdown runs nothing."""
    paths = {folded(path).rstrip(".") for path in _AFTER_SKILLS_FOLDER.findall(text)}
    return {path for path in paths if not is_markdown(path) and not path.startswith(("*", "?"))}


def _search_script(path: str, data: bytes) -> _Script:
    """What follows a variable or a way to the skills folder. A script can run Markdown too."""
    text = data.decode(errors="replace")
    code = folded(_code_of(path, text))
    after = {named for named in _AFTER_SKILLS_FOLDER.findall(code) if named[0] not in "*?"}
    below = set(_BELOW_A_VARIABLE.findall(_JOINT.sub("/", code)))
    return _Script(
        _in_text(text) | {named for named in after if not _only_looks(named)},
        {named for named in below if not _only_looks(named)},
        _passive_named(code),
    )


def _folders_of(files: Files) -> set[str]:
    return {folded(path).partition("/")[0] for path in files}


def _passive_named(code: str) -> set[str]:
    """The names and patterns that may stand for a passive file, in whatever folder."""
    names = set(re.findall(r"[\w.-]+", code)) - {folded(SKILL_MD)}
    paths = passive.paths_in(_JOINT.sub("/", code))
    words = [path for path in paths if passive.is_pattern(path) and not path.endswith("/*/")]  # Only folders.
    patterns = {word for word in words if re.search(r"/|\*\.\w", word) and not is_markdown(word)}
    return patterns | set(filter(passive.may_be_passive, names))


def _only_looks(path: str) -> bool:
    """Whether a path is for listing skills or reading their text, as `skills/*/SKILL.md` is."""
    name, _, rest = path.partition("/")
    return rest == folded(SKILL_MD) or (_is_pattern(name) and (not rest or is_markdown(rest)))


def _code_of(path: str, text: str) -> str:
    """The part of a script that can name a file to run, without its comments and sentences."""
    if _HAS_BLOCK_COMMENTS.search(path):
        text = _BLOCK_COMMENT.sub("", text)
    text = _ARCHIVE_MEMBERS.sub(r"\1", _COMMENT.sub("", text))
    if is_markdown(path):  # Even if a shell is given it, its links and prose run no other page.
        return _MARKDOWN.sub(_if_given_to_a_command, text)
    return "\n".join(map(_without_mentions, text.split("\n")))


def _if_given_to_a_command(name: re.Match[str]) -> str:
    before = name.string[max(name.start() - 200, 0) : name.start()].rpartition("\n")[2]
    return name[0] if _TAKES_A_PATH.search(before) else ""


def _without_mentions(line: str) -> str:
    """Drop the Markdown files that stand in the middle of a sentence, as in a message for the model."""
    if ".md" not in line or len(line) > 1000 or _MAY_RUN.search(line):
        return line
    return _WORDS.sub(_unless_sentence, line)


def _unless_sentence(words: re.Match[str]) -> str:
    is_sentence = len(words[0].split()) >= _SENTENCE_WORDS and _SIGN_OF_PROSE.search(words[0])
    return _MARKDOWN_AFTER_A_WORD.sub("", words[0]) if is_sentence else words[0]
