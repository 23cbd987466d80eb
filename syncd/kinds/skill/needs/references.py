"""The paths in a skill's files that may lead out of it. A script's are found by reading, never by running."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from syncd.content.files import EXECUTABLE, LINK, is_markdown, join
from syncd.content.needs import SCRIPT_ENDINGS, Reference, Start
from syncd.content.rewriting import FRONTMATTER, decode

PATH_CHARACTER = r"[\w.@+%/-]"
_PATH = rf"{PATH_CHARACTER}{{0,500}}"
ROOT_VARIABLE = re.compile(r"\$(?:\{CLAUDE_PLUGIN_ROOT\}|CLAUDE_PLUGIN_ROOT\b)")

# Each of the first three starts with plain text, which makes searching fast.
_UPWARD = re.compile(rf"\.\./{_PATH}")
_FROM_ROOT = re.compile(rf"{ROOT_VARIABLE.pattern}(?:/{_PATH})?")
_INSTALLED = re.compile(rf"\.(?:claude|agents)/skills/({_PATH})")
_AFTER_SKILL_FOLDER = re.compile(r"""(?i)(?:skill[_-]?(?:dir|root|path)|baseDir)[}>]?["']?/$""")
_AFTER_PATH = re.compile(r"[A-Za-z0-9_./\\~$-]$")
_NEARBY = rf"(?:\]\(<?|`(?=[\w./-]+\.\w+`))(?!\.?\.?/\.\./|\.\./|/|\w+:)({PATH_CHARACTER}{{1,500}})"
_ANY_PATH = r"(?<![\w.-])[\w-]{1,100}(?:/[\w.-]{1,100}){1,10}"
_HOOKS = r"(?m)^hooks:.*(?:\n(?:[ \t#-].*|\r?$))*"
_FROM_SKILL = re.compile(rf"\{{(?:baseDir|(?<=\$\{{)CLAUDE_SKILL_DIR)\}}/(\w{_PATH})")
_COMMENT = r"(?m)^[ \t]*(?:#|//).*"
# A path into any other folder, such as `docs` or `src`, is as likely to mean the project that is worked on.
SUPPORT_FOLDERS = ("assets", "references", "scripts", "skills", "templates")
TEST_FOLDERS = {"test", "tests", "__tests__", "fixtures", "node_modules"}

# For the paths in scripts.
_ITSELF = "\0"  # Stands for the script's own name.
_ORIGINS = {
    "__file__": _ITSELF,
    "__filename": _ITSELF,
    "import.meta.url": _ITSELF,
    "BASH_SOURCE": _ITSELF,
    "$0": _ITSELF,
    "${0": _ITSELF,
    "__dirname": ".",
    "__dir__": ".",
    "import.meta.dir": ".",
    "import.meta.dirname": ".",
    "PSScriptRoot": ".",
}
_MOST_NAMES = 60
_MOST_USES = 200
_MOST_STEPS = 40
_STEP = r"""(?x)
      \.parents\[(?P<parents>\d)\]
    | (?P<parent>\.parent\b|%/\*)
    | (?:\s*[/,+]\s*|\.joinpath\(\s*)["']/?(?P<quoted>[\w./-]{1,200})["']
    | /(?P<bare>[\w./-]{1,200})
    | \.(?:resolve|absolute)\(\) | \[0\] | :-\$0 | [)}"'] | [^\n&]{0,20}&&\s*pwd(?:\ -P)?
"""
_ASSIGNED = r"\s*(?:(?:export|const|let|var|local|readonly)\s+)*\$?(\w+)(?:: ?\w+)?\s*=(?!=)"
_WRITTEN = r"""\.\./(?<=[\s"'`=]\.\./)[\w./-]{1,300}"""  # As in `require("../x")`.
# What may lie beside the script, as in `require("./x")` and `import x`.
_IMPORTED = r"""["']\./([\w./-]{1,300})|(?m:^[ \t]*(?:from|import) \.?([\w.]{1,300}))"""


def is_searched(path: str, mode: str) -> bool:
    """Whether a file can have needs. What a README, log or test names is not needed to use the skill."""
    folder, _, name = path.lower().rpartition("/")
    if mode == LINK or name.startswith(("readme", "changelog")):
        return False
    if is_markdown(name):
        return True
    is_script = name.endswith(SCRIPT_ENDINGS) or (mode == EXECUTABLE and "." not in name)
    is_test = name.startswith("test_") or ".test." in name or not TEST_FOLDERS.isdisjoint(folder.split("/"))
    return is_script and not is_test


def leaving(path: str, data: bytes) -> tuple[Reference, ...]:
    """The references in one of a skill's own files, less those that stay inside the skill."""
    if is_markdown(path) and not (b"../" in data or b"PLUGIN_ROOT" in data or b"/skills/" in data):
        return ()
    folder = posixpath.dirname(path)
    return tuple(
        reference
        for reference in every(path, decode(data), nearby=False)
        if reference.start is not Start.FILE or leaves(folder, reference.text)
    )


def leaves(folder: str, path: str) -> bool:
    """Whether a path, taken from a folder in a skill, goes above that skill."""
    return f"{posixpath.normpath(posixpath.join(folder, path))}/".startswith("../")


def every(path: str, text: str, *, nearby: bool) -> list[Reference]:
    """Find each reference in a file, once. `nearby` adds links and imports that do not lead upward."""
    if is_markdown(path):
        found = {reference for _, reference in located(text, nearby=nearby)}
        if any(ROOT_VARIABLE.fullmatch(reference.text.rstrip("/")) for reference in found):
            found |= {
                Reference(Start.MAYBE_PLUGIN, named.rstrip(".")) for named in re.findall(_ANY_PATH, text)
            }
    else:
        if "../" in text or "PLUGIN_ROOT" in text:
            text = re.sub(_COMMENT, "", text)
        found = {Reference(Start.FILE, named) for named in computed_paths(text)}
        if "../" in text:
            found |= {Reference(Start.FILE_OR_SKILL, named) for named in re.findall(_WRITTEN, text)}
        found |= {reference for _, reference in _from_root(text)}
        for named, module in re.findall(_IMPORTED, text) if nearby else ():
            found.add(Reference(Start.FILE, named or module.replace(".", "/").lstrip("/")))
    if "/skills/" in text:
        found |= {Reference(Start.INSTALLED, _trimmed(match, 1)) for match in _INSTALLED.finditer(text)}
    return sorted(found)


def located(text: str, *, nearby: bool) -> Iterator[tuple[int, Reference]]:
    """The references in Markdown that can be rewritten, each with its offset."""
    yield from _from_root(text)
    for match in _UPWARD.finditer(text):
        offset, named = match.start(), _trimmed(match)
        if text.endswith("./", 0, offset) and not text.endswith("../", 0, offset):
            offset, named = offset - 2, f"./{named}"
        before = text[max(0, offset - 20) : offset]
        if before.endswith(("](", "](<", "]: ")):
            yield offset, Reference(Start.FILE, named)
        elif not _AFTER_PATH.match(before[-1:]):
            yield offset, Reference(Start.FILE_OR_SKILL, named)
        elif _AFTER_SKILL_FOLDER.search(before):
            yield offset, Reference(Start.SKILL, named)
    for match in re.finditer(_NEARBY, text) if nearby else ():
        yield match.start(1), Reference(Start.FILE, _trimmed(match, 1))


def bare_paths(text: str, folders: Iterable[str] = SUPPORT_FOLDERS) -> Iterator[tuple[int, Reference]]:
    """Each path that begins with one of these folders or follows the skill's variable, with its offset."""
    for match in _FROM_SKILL.finditer(text):
        yield match.start(1), Reference(Start.SKILL, _trimmed(match, 1))
    for folder in (folder for folder in folders if f"{folder}/" in text):  # Quicker than its pattern.
        for match in re.finditer(rf"{folder}/(?<![\w./~$@+%-]{folder}/){_PATH}", text):
            if posixpath.splitext(named := _trimmed(match))[1] and ".." not in named:
                yield match.start(), Reference(Start.BARE, named)


def not_its_own(
    path: str, data: bytes, folders: Sequence[str], own: Collection[str]
) -> tuple[Reference, ...]:
    """The bare paths in one of a skill's Markdown files that lead to none of its `own` files."""
    signs = (b"baseDir}/", b"SKILL_DIR}/", *(f"{folder}/".encode() for folder in folders))
    if not (folders and any(sign in data for sign in signs)):
        return ()
    found = {reference for _, reference in bare_paths(decode(data), folders)}
    starts = ("", posixpath.dirname(path))
    return tuple(sorted(bare for bare in found if all(join(start, bare.text) not in own for start in starts)))


def _from_root(text: str) -> Iterator[tuple[int, Reference]]:
    if "CLAUDE_PLUGIN_ROOT" not in text:
        return
    header = FRONTMATTER.match(text)
    hooks = re.search(_HOOKS, header[0]) if header else None
    for match in _FROM_ROOT.finditer(text):
        in_hook = hooks and hooks.start() <= match.start() < hooks.end()
        yield match.start(), Reference(Start.HOOK if in_hook else Start.PLUGIN, _trimmed(match))


def _trimmed(match: re.Match[str], group: int = 0) -> str:
    """A path without the end of its sentence. A pattern, such as `bin/run-*`, stands for its folder."""
    folder, slash, name = match[group].rpartition("/")
    if not slash:
        return name.rstrip(".")
    is_pattern = re.match(r"\*(?!\*)|[{$]|<(?![/b])", match.string[match.end() : match.end() + 2])
    if is_pattern:
        return folder + slash
    # Chinese and Japanese put no space after a file's name.
    name = re.sub(r"(\.[A-Za-z0-9]+)[^\0-\x7f].*", r"\1", name)
    return folder + slash + (name if name == ".." else name.rstrip("."))


def computed_paths(text: str) -> set[str]:
    """Find the paths that a script works out from its own place, following the variables that hold one."""
    names = [(name, path) for name, path in _ORIGINS.items() if name in text]
    found = set()
    for name, start in names:  # It grows.
        for offset in islice(_uses(text, name), _MOST_USES):
            before = text[max(0, offset - 200) : offset].rpartition("\n")[2]
            climbs = len(re.findall(r"(?<!_)dirname[( ]", before))
            path = _after_steps(posixpath.join(start, *[".."] * climbs), text, offset + len(name))
            found.add(path)
            assigned = re.match(_ASSIGNED, before)
            if assigned and len(names) < _MOST_NAMES and all(assigned[1] != known for known, _ in names):
                names.append((assigned[1], path))
    return {path for path in found if _ITSELF not in path and path.strip("./")}


def _uses(text: str, name: str) -> Iterator[int]:
    offset = text.find(name)
    while offset >= 0:
        end = offset + len(name)
        neighbours = text[offset - 1 : offset] + text[end : end + 1]
        if not any(character.isalnum() or character == "_" for character in neighbours):
            yield offset
        offset = text.find(name, end)


def _after_steps(path: str, text: str, offset: int) -> str:
    """Where the code from `offset` on leads, as in `.parent / "x"` or `)/../x`."""
    pattern = re.compile(_STEP)
    for _ in range(_MOST_STEPS):
        step = pattern.match(text, offset)
        if step is None:
            break
        if step["parents"]:
            path += "/.." * (int(step["parents"]) + 1)
        elif step["parent"]:
            path += "/.."
        elif named := step["quoted"] or step["bare"]:
            path += f"/{named}"
        offset = step.end()
    return posixpath.normpath(path)
