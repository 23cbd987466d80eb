"""What lets a skill act without asking. A power is a line of text: the same line, the same power."""

import json
import re
from collections.abc import Collection, Iterable

from syncd.base.cache import digest
from syncd.skills import frontmatter
from syncd.skills.consent import HUMAN_ONLY
from syncd.skills.files import EXECUTABLE, Files, is_markdown
from syncd.skills.frontmatter import Document
from syncd.skills.yamltext import Value

_TOOL = re.compile(r"[^\s,()]++(?:\((?:[^()]|\([^()]*+\))*+\))?|[()]")
_SHELL_TOOL = re.compile(r"(?i)allowed-tools: (\*$|[\[\"']*(bash|powershell|shell|monitor))")
_INLINE_SHELL = re.compile(r"(?<![^\s\ufeff])!`([^`]+)`")
_SHELL_BLOCK = re.compile(r"```!(.*?)(?:```|\Z)", re.DOTALL)
# Tag characters and bidi controls, as UTF-8. The only tags in everyday use spell three British flags.
_INVISIBLE = re.compile(rb"\xf3\xa0[\x80\x81].|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]", re.DOTALL)
_FLAGS = [
    ("\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f").encode()
    for region in ("gbeng", "gbsct", "gbwls")
]


def is_plugin(files: Files) -> bool:
    return any(path.lower().partition("/")[0] == ".claude-plugin" for path in files)


def in_document(document: Document) -> set[str]:
    """The powers of one Markdown file that an agent runs as a prompt."""
    powers: set[str] = set()
    for fields in _readings(document):
        if hooks := fields.get("hooks"):
            powers.add(f"hooks: {json.dumps(hooks, sort_keys=True, ensure_ascii=False)}")
        powers.update(f"allowed-tools: {tool}" for tool in _tools(fields.get("allowed-tools", "")))
    if "!`" in document.body or "```!" in document.body:
        commands = _INLINE_SHELL.findall(document.body) + _SHELL_BLOCK.findall(document.body)
        powers.update(f"inline shell: {command.strip()}" for command in commands if command.strip())
    return powers


def invisible_text(chunks: Iterable[bytes]) -> str:
    """A digest of the invisible characters in a stream of UTF-8; empty if there are none."""
    found, carried = "", b""
    for chunk in chunks:
        data, carried = carried + chunk, chunk[-3:]
        if b"\xf3" in data:
            for flag in _FLAGS:
                data = data.replace(flag, b"")
        if not data.isascii() and (hidden := _INVISIBLE.findall(data)):
            found = digest(found, hidden)
    return found


def of_skill(
    files: Files, prompts: set[str], invisible: dict[str, str], *, human_only: bool
) -> frozenset[str]:
    """All of a skill's powers, given those of its prompts and its invisible text by file."""
    powers = set(prompts)
    if is_plugin(files):
        powers.add("plugin manifest: .claude-plugin")
    if _runs_commands(powers):
        powers.update(
            f"runnable file: {path} ({file.blob})"
            for path, file in files.items()
            if file.mode == EXECUTABLE or not is_markdown(path)
        )
    powers.update(f"invisible Unicode: {path} ({found})" for path, found in invisible.items() if found)
    return frozenset(powers | {HUMAN_ONLY} if human_only else powers)


def _runs_commands(powers: Collection[str]) -> bool:
    return any(not power.startswith("allowed-tools") or _SHELL_TOOL.match(power) for power in powers)


def _readings(document: Document) -> list[dict[str, Value]]:
    """Every way that some agent could read the frontmatter."""
    readings = [document.fields]
    merged = document.fields.get("<<")
    readings += [
        item for item in (merged if isinstance(merged, list) else [merged]) if isinstance(item, dict)
    ]
    # Claude Code ends the frontmatter at the first `---`, even in the middle of a line.
    written = document.header if document.fields else document.body.removeprefix("---")
    if "---" in written and (document.fields or document.body.startswith("---")):
        readings.append(frontmatter.parse(f"---\n{written.partition('---')[0]}\n---\n".encode()).fields)
    return readings


def _tools(value: Value) -> list[str]:
    if isinstance(value, str):
        return _TOOL.findall(value)
    if isinstance(value, list):
        return [tool for item in value for tool in _tools(item)]
    return [f"{key}: {json.dumps(item)}" for key, item in value.items()]
