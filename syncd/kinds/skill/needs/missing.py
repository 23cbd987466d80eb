"""The files that a skill's Markdown names and that exist nowhere."""

import posixpath
import re
from collections.abc import Callable
from urllib.parse import unquote

from syncd.content.files import normal
from syncd.content.rewriting import decode
from syncd.kinds.skill.needs.references import PATH_CHARACTER, ROOT_VARIABLE

_FILE = rf"({PATH_CHARACTER}{{1,500}}\.[A-Za-z]\w{{0,9}})"
_FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)")
_CODE = re.compile(r"`[^`\n]*`")
_LINK = re.compile(rf"\]\((?!/){_FILE}[)#]")
# Other paths in code are as likely to mean the project that the skill works on.
_OWN = re.compile(rf"`(?=(?:\./)?(?:scripts|references|assets)/){_FILE}[` ]")
_FROM_SKILL = re.compile(rf"(?:\$\{{CLAUDE_SKILL_DIR\}}|\{{baseDir\}})/{_FILE}")
_FROM_PLUGIN = re.compile(rf"{ROOT_VARIABLE.pattern}/{_FILE}")


def missing(path: str, data: bytes, *, skill: str, plugin: str, exists: Callable[[str], bool]) -> list[str]:
    """List the missing files as `data` spells them. Every other path is from the repository's root."""
    text, folder = decode(data), posixpath.dirname(path)
    prose = _FENCED.sub("", text)
    searches = (
        (_LINK.findall(_CODE.sub("", prose)), (folder, skill)),
        (_OWN.findall(prose), (folder, skill, plugin, "")),
        (_FROM_SKILL.findall(text), (skill,)),
        (_FROM_PLUGIN.findall(text), (plugin,)),
    )

    def is_there(start: str, named: str) -> bool:
        target = normal(start, unquote(named))
        return target is not None and exists(target)

    paths = ((named, starts) for found, starts in searches for named in found)
    return sorted({named for named, starts in paths if not any(is_there(start, named) for start in starts)})
