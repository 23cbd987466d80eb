"""The files that cannot run by themselves, and whether a command names one."""

import re
from fnmatch import fnmatchcase

from syncd.content.files import EXECUTABLE, LINK, OPENAI_YAML, File, is_markdown
from syncd.content.naming import folded

EVERY_FILE = "./*"
_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|avif|svg|ico|bmp|pdf|mp[34]|mov|wav|webm|[ot]tf|woff2?)$")
_PAPERWORK = re.compile(
    r"(^|/)((un)?licen[cs]e|copying|notice|authors|changelog|readme|ofl)(-[\w-]+)?(\.txt|\.rst)?$"
    r"|(^|/)\.git(ignore|keep)$"
)
_DATA = re.compile(r"\.(jsonl?|[ct]sv|txt|rst)$")
_DATA_FOLDERS = ("evals/", "references/")
# A tool finds these without being told, and runs what they say.
_READ_BY_TOOLS = re.compile(r"package|composer|deno|[jt]sconfig|requirements|constraints|cmakelists|/\.")
_WORD = re.compile(r"[\w.*?/\[\]-]+")


def is_passive(path: str, file: File) -> bool:
    """Whether it is text, an image, a licence or the like, which runs only if a command names it."""
    name = folded(path)
    if file.mode == EXECUTABLE:
        return False
    if is_markdown(name):
        return True
    is_data = name.startswith(_DATA_FOLDERS) and _DATA.search(name) and not _READ_BY_TOOLS.search(name)
    is_known = name == OPENAI_YAML or is_data or _MEDIA.search(name) or _PAPERWORK.search(name)
    return bool(is_known) and file.mode != LINK


def may_be_passive(name: str) -> bool:
    """Whether a file of this folded name is passive in some folder."""
    if "." not in name:
        return bool(_PAPERWORK.match(name))
    is_known = is_markdown(name) or OPENAI_YAML.endswith(f"/{name}")
    return is_known or any(kind.search(name) for kind in (_MEDIA, _PAPERWORK, _DATA))


def paths_in(commands: str) -> set[str]:
    """The words that could be paths or patterns. A variable may be any folder, so it becomes `.`."""
    text = re.sub(r"""["']""", "", folded(commands)).replace(":*", "*")
    return set(_WORD.findall(re.sub(r"\$\w+|\$\{\w+\}|\)(?=/)", ".", text)))


def is_named(path: str, commands: str, words: set[str]) -> bool:
    """Whether folded commands name a file. Other than Markdown, a pattern or its folder names it too."""
    *folders, name = folded(path).split("/")
    if name in commands:
        return True
    if is_markdown(name):
        return False
    for word in words:
        *way, last = word.rstrip("/").split("/")
        if last in folders or (is_pattern(word) and fnmatchcase(name, last) and _may_lead(way, folders)):
            return True
    return False


def is_pattern(word: str) -> bool:
    """Whether a word is a pattern for files. A lone `*` stands for any argument, and `/*` opens a comment."""
    return ("*" in word or "?" in word) and bool(re.search(r"[\w.]/.*[*?]|[*?].*\w|\w[*?]", word))


def _may_lead(way: list[str], folders: list[str]) -> bool:
    """Whether the folders before a pattern may lead to a file's. The last may be the skill's own."""
    if not way or way[-1] in (".", "..") or "*" in way[-1] or way[-2:-1] in (["skills"], [".."]):
        return True
    return any(fnmatchcase(folder, way[-1]) for folder in folders)
